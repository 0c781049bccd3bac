//! Fractional Brownian motion.

use super::{Kernel, Point};
use crate::number::Lift;
use crate::vector::{Input, One, dot, squared_distance};
use crate::{Range, Result, operators};

/// ½ (‖x‖^2H + ‖y‖^2H − ‖x − y‖^2H): a drift from zero at the origin, which is a random walk at H = ½.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Fbm<X: Input> {
    hurst: X::Item,
}

impl<X: Input> Fbm<X> {
    /// Takes 0 < `hurst` ≤ 1. Beyond that the formula is not a covariance.
    pub fn new(hurst: X::Item) -> Result<Self> {
        Range::UpToOne.check("hurst", [hurst])?;
        Ok(Self { hurst })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(hurst: X::Item) -> Self {
        Self { hurst }
    }
}

impl<X: Input> Kernel for Fbm<X> {
    type Input = X;
    /// x and ‖x‖^2H.
    type Shape = (X, One);

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<Self, N>> {
        let squared_norm: N = dot(x, x);
        // No distance between two points can overflow if twice their norms cannot.
        (N::of(4.0) * squared_norm).finite()?;
        Ok((x.clone(), squared_norm.pow(N::lift(self.hurst))))
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(
        &self,
        (x, x_variance): &Point<Self, N>,
        (y, y_variance): &Point<Self, N>,
    ) -> N {
        N::of(0.5) * (*x_variance + *y_variance - squared_distance::<N>(x, y).pow(N::lift(self.hurst)))
    }

    fn diagonal<N: Lift<X::Item>>(&self, (_, variance): &Point<Self, N>) -> N {
        *variance
    }
}

operators!([X: Input] Fbm<X>);
