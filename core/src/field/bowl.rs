//! Fields that are least at a centre and grow away from it.

use super::Field;
use crate::number::Lift;
use crate::vector::{Input, each, is_zero_at, sum};
use crate::{Range, Result};

/// a + Σ bᵢ (xᵢ − centerᵢ)², which is a + b ‖x − center‖² when the bᵢ are equal.
pub type Quadratic<X> = Bowl<X, false>;
/// a + √Σ bᵢ² (xᵢ − centerᵢ)², which is a + b ‖x − center‖ when the bᵢ are equal.
pub type Cone<X> = Bowl<X, true>;

/// A [`Quadratic`] or a [`Cone`].
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Bowl<X: Input, const POINTED: bool> {
    a: X::Item,
    b: X,
    center: X,
}

impl<X: Input, const POINTED: bool> Bowl<X, POINTED> {
    /// Takes a positive `a`, and a non-negative `b` for each input.
    pub fn new(a: X::Item, b: X, center: X) -> Result<Self> {
        Range::Positive.check("a", [a])?;
        Range::NonNegative.check("b", &b)?;
        Range::Finite.check("center", &center)?;
        Ok(Self { a, b, center })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(a: X::Item, b: X, center: X) -> Self {
        Self { a, b, center }
    }
}

impl<X: Input, const POINTED: bool> Field<X> for Bowl<X, POINTED> {
    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<N> {
        let offsets = each(x).zip(self.center.lifted::<N>()).map(|(x, center): (N, N)| x - center);
        let terms = offsets.zip(self.b.lifted::<N>());
        let rise = if POINTED {
            sum(terms.map(|(offset, b)| (b * offset).square())).sqrt()
        } else {
            sum(terms.map(|(offset, b)| b * offset * offset))
        };
        Ok(N::lift(self.a) + rise)
    }

    fn is_constant_along(&self, input: usize) -> bool {
        is_zero_at(&self.b, input)
    }
}
