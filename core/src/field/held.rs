//! A field that stays flat beyond the data.

use super::Field;
use crate::number::Lift;
use crate::vector::{Input, each};
use crate::{Range, Result};

/// A field at x clamped to a box, so that a trend seen in the data is not carried beyond it.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Held<X, F> {
    field: F,
    from: X,
    to: X,
}

impl<X: Input, F: Field<X>> Held<X, F> {
    /// Takes the box's corners, with `from` ≤ `to` for each input.
    pub fn new(field: F, from: X, to: X) -> Result<Self> {
        Range::Finite.check("from", &from)?;
        Range::Finite.check("to", &to)?;
        Range::NonNegative.require("to - from", each(&from).zip(each(&to)).all(|(from, to)| from <= to))?;
        Ok(Self { field, from, to })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(field: F, from: X, to: X) -> Self {
        Self { field, from, to }
    }
}

impl<X: Input, F: Field<X>> Field<X> for Held<X, F> {
    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<N> {
        let limits = self.from.lifted::<N>().zip(self.to.lifted());
        self.field.at(&X::collect(each(x).zip(limits).map(|(x, (from, to)): (N, _)| x.clip(from, to))))
    }

    fn is_constant_along(&self, input: usize) -> bool {
        self.field.is_constant_along(input)
    }

    fn check(&self, name: &'static str, range: Range) -> Result {
        self.field.check(name, range)
    }
}
