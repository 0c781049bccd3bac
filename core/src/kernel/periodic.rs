//! The periodic kernel.

use super::base::{self, Base};
use super::radial::in_lengthscales;
use super::{Kernel, Point};
use crate::number::{Lift, Number};
use crate::vector::{Input, each, squared_distance};
use crate::{Error, Range, Result, operators};

/// exp(−2 Σ sin²(π (xᵢ − yᵢ)/periodᵢ)/lengthscaleᵢ²): for a pattern that repeats exactly.
///
/// This is an RBF on each input wound round a circle, so the sines are taken once for each point. The
/// sum runs over the inputs: a sine of the Euclidean distance is not valid beyond one input.
///
/// In `f32`, an input beyond 16,384 periods has too few digits left for its phase, and fails with
/// [`Error::Imprecise`].
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Periodic<X> {
    lengthscale: X,
    period: X,
}

impl<X: Input> Periodic<X> {
    /// Takes a positive length-scale, which has no unit, and a positive period for each input.
    pub fn new(lengthscale: X, period: X) -> Result<Self> {
        Range::Positive.check("lengthscale", &lengthscale)?;
        Range::Positive.check("period", &period)?;
        Ok(Self { lengthscale, period })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(lengthscale: X, period: X) -> Self {
        Self { lengthscale, period }
    }
}

/// Refuses an input that is so many periods from zero that its phase has too few digits. A GP's own check, which nudges
/// the input, could miss that by moving a whole period. The subtraction here rounds to 1 beyond the limit, so the limit
/// follows the precision of each number type.
#[inline(always)]
fn has_a_phase<N: Number>(turns: N) -> Result {
    let below_one = N::of(1.0) - N::of(1.0 / 2048.0) / (N::of(1.0) + turns.abs());
    below_one.require(Range::OpenUnit, Error::Imprecise { point: 0 }).map(drop)
}

impl<X: Input> Kernel for Periodic<X> {
    type Input = X;
    type Shape = (X, X);

    fn is_stationary_along(&self, _: usize) -> bool {
        true
    }

    fn least_variance(&self) -> Result<X::Item> {
        Ok(Number::of(1.0))
    }

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<Self, N>> {
        let turns = X::collect(each(x).zip(self.period.lifted::<N>()).map(|(x, period)| x / period));
        each(&turns).try_for_each(has_a_phase)?;
        let (cos, sin) =
            (X::collect(each(&turns).map(N::cos_turns)), X::collect(each(&turns).map(N::sin_turns)));
        let unit = N::of(base::Rbf::SCALE);
        Ok((in_lengthscales(&cos, &self.lengthscale, unit), in_lengthscales(&sin, &self.lengthscale, unit)))
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, a: &Point<Self, N>, b: &Point<Self, N>) -> N {
        base::Rbf::at_squared(squared_distance::<N>(&a.0, &b.0) + squared_distance(&a.1, &b.1))
    }

    #[inline(always)]
    fn diagonal<N: Lift<X::Item>>(&self, _: &Point<Self, N>) -> N {
        N::of(1.0)
    }
}

operators!([X] Periodic<X>);
