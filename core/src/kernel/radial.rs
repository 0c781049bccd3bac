//! The RBF and Matérn kernels.

use super::Kernel;
use super::base::{self, Base};
use crate::number::{Lift, Number};
use crate::vector::{AsInput, Input, distance, inlined, squared_distance, with_parameters};
use crate::{Range, Result, operators};

/// exp(−r²/2): for curves that are smooth to every order.
pub type Rbf<X> = Radial<X, base::Rbf>;
/// exp(−r): for curves that are continuous but jagged.
pub type Matern12<X> = Radial<X, base::Matern12>;
/// (1 + √3 r) exp(−√3 r): for curves with a slope but no curvature.
pub type Matern32<X> = Radial<X, base::Matern32>;
/// (1 + √5 r + 5r²/3) exp(−√5 r): the usual first choice for measured curves.
pub type Matern52<X> = Radial<X, base::Matern52>;

/// A [`Base`] at r² = Σ ((xᵢ − yᵢ)/lengthscaleᵢ)².
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Radial<X, B> {
    pub(super) lengthscale: X,
    base: core::marker::PhantomData<B>,
}

impl<X: Input, B: Base> Radial<X, B> {
    /// Takes one positive length-scale for each input.
    pub fn new(lengthscale: impl AsInput<X>) -> Result<Self> {
        let lengthscale = lengthscale.into_input();
        Range::Positive.check("lengthscale", &lengthscale)?;
        Ok(Self::unchecked(lengthscale))
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(lengthscale: X) -> Self {
        Self { lengthscale, base: core::marker::PhantomData }
    }
}

/// x in length-scales, times `unit`.
#[inline(always)]
pub(crate) fn in_lengthscales<X: Input, N: Lift<X::Item>>(
    x: &X::With<N>,
    lengthscale: &X,
    unit: N,
) -> X::With<N> {
    with_parameters(x, lengthscale, inlined!(|x: N, lengthscale: N| x * (unit / lengthscale)))
}

impl<X: Input, B: Base> Kernel for Radial<X, B> {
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
        Ok(in_lengthscales(x, &self.lengthscale, N::of(B::SCALE)))
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, a: &X::With<N>, b: &X::With<N>) -> N {
        B::at(squared_distance(a, b), inlined!(|| distance(a, b)))
    }

    #[inline(always)]
    fn diagonal<N: Lift<X::Item>>(&self, _: &X::With<N>) -> N {
        N::of(1.0)
    }
}

operators!([X, B] Radial<X, B>);
