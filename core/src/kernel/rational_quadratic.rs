//! The rational quadratic kernel.

use core::f64::consts::LOG2_E;

use super::Kernel;
use super::radial::in_lengthscales;
use crate::number::{Lift, Number};
use crate::vector::{Input, dot, squared_distance};
use crate::{Range, Result, operators};

/// (1 + r²/(2α))^(−α): a mixture of RBFs over many length-scales, which becomes one RBF as α grows.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RationalQuadratic<X: Input> {
    lengthscale: X,
    alpha: X::Item,
}

impl<X: Input> RationalQuadratic<X> {
    /// Takes one positive length-scale for each input, and a positive `alpha`.
    pub fn new(lengthscale: X, alpha: X::Item) -> Result<Self> {
        Range::Positive.check("lengthscale", &lengthscale)?;
        Range::Positive.check("alpha", [alpha])?;
        Ok(Self { lengthscale, alpha })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(lengthscale: X, alpha: X::Item) -> Self {
        Self { lengthscale, alpha }
    }
}

impl<X: Input> Kernel for RationalQuadratic<X> {
    type Input = X;
    type Shape = X;

    fn is_stationary_along(&self, _: usize) -> bool {
        true
    }

    fn least_variance(&self) -> Result<X::Item> {
        Ok(Number::of(1.0))
    }

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<X::With<N>> {
        let point = in_lengthscales(x, &self.lengthscale, (N::of(0.5) / N::lift(self.alpha)).sqrt());
        // The tail is still well above zero where a squared distance overflows, so none may.
        (N::of(4.0) * dot(&point, &point)).finite()?;
        Ok(point)
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, a: &X::With<N>, b: &X::With<N>) -> N {
        let (z, one): (N, N) = (squared_distance(a, b), N::of(1.0));
        let rounded = one + z;
        // A large α would magnify what 1 + z rounds away, so the logarithm gets it back.
        let lost = (z - (rounded - one)) * rounded.recip();
        (N::lift(self.alpha) * (rounded.log2() + lost * N::of(LOG2_E))).exp2_neg()
    }

    #[inline(always)]
    fn diagonal<N: Lift<X::Item>>(&self, _: &X::With<N>) -> N {
        N::of(1.0)
    }
}

operators!([X: Input] RationalQuadratic<X>);
