//! The linear and polynomial kernels.

use super::Kernel;
use crate::number::Lift;
use crate::vector::{Input, dot, inlined, with_parameters};
use crate::{Range, Result, operators};

/// bias + Σ slopeᵢ (xᵢ − offsetᵢ)(yᵢ − offsetᵢ): a plane whose height and slopes are unknown.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Linear<X: Input> {
    bias: X::Item,
    slope: X,
    offset: X,
}

impl<X: Input> Linear<X> {
    /// Fails if `bias` or a slope is negative: they are variances.
    pub fn new(bias: X::Item, slope: X, offset: X) -> Result<Self> {
        Range::NonNegative.check("bias", [bias])?;
        Range::NonNegative.check("slope", &slope)?;
        Range::Finite.check("offset", &offset)?;
        Ok(Self { bias, slope, offset })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(bias: X::Item, slope: X, offset: X) -> Self {
        Self { bias, slope, offset }
    }
}

/// x scaled so that the dot product of two such points is Σ weightᵢ xᵢ yᵢ.
#[inline(always)]
pub(super) fn weighted<X: Input, N: Lift<X::Item>>(x: &X::With<N>, weight: &X) -> X::With<N> {
    with_parameters(x, weight, inlined!(|x: N, weight: N| weight.sqrt() * x))
}

impl<X: Input> Kernel for Linear<X> {
    type Input = X;
    type Shape = X;

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<X::With<N>> {
        Ok(weighted::<X, N>(&with_parameters(x, &self.offset, N::sub), &self.slope))
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, a: &X::With<N>, b: &X::With<N>) -> N {
        N::lift(self.bias) + dot(a, b)
    }
}

operators!([X: Input] Linear<X>);

/// (bias + Σ slopeᵢ xᵢ yᵢ)^degree: a polynomial whose coefficients are unknown.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Polynomial<X: Input> {
    degree: u32,
    bias: X::Item,
    slope: X,
}

impl<X: Input> Polynomial<X> {
    /// Fails if `degree` is 0, or if `bias` or a slope is negative.
    pub fn new(degree: u32, bias: X::Item, slope: X) -> Result<Self> {
        Range::AtLeastOne.require("degree", degree >= 1)?;
        Range::NonNegative.check("bias", [bias])?;
        Range::NonNegative.check("slope", &slope)?;
        Ok(Self { degree, bias, slope })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(degree: u32, bias: X::Item, slope: X) -> Self {
        Self { degree, bias, slope }
    }
}

impl<X: Input> Kernel for Polynomial<X> {
    type Input = X;
    type Shape = X;

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<X::With<N>> {
        Ok(weighted::<X, N>(x, &self.slope))
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, a: &X::With<N>, b: &X::With<N>) -> N {
        (N::lift(self.bias) + dot(a, b)).powi(self.degree)
    }
}

operators!([X: Input] Polynomial<X>);
