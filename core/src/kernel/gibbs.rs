//! Gibbs's kernel, in Paciorek's form for any base: a length-scale that varies with the input.

use core::f64::consts::SQRT_2;
use core::marker::PhantomData;

use super::base::{self, Base};
use super::{Kernel, Point};
use crate::field::Field;
use crate::number::{Lift, Number};
use crate::vector::{Input, One, squared_distance, times};
use crate::{Range, Result, operators};

/// (2 ℓ(x) ℓ(y)/S)^(d/2) · base(r), with S = ℓ(x)² + ℓ(y)² and r² = 2 ‖x − y‖²/S.
///
/// For curves that are sharp in one place and smooth in another. The power d/2 matters: with the square
/// root of the one-input formula, the kernel is not valid in more dimensions.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Gibbs<X, F, B = base::Rbf> {
    lengthscale: F,
    shape: PhantomData<(X, B)>,
}

impl<X: Input, F: Field<X>> Gibbs<X, F> {
    /// On the RBF base, with one length-scale field for all inputs.
    pub fn new(lengthscale: F) -> Result<Self> {
        Self::with_base(lengthscale, base::Rbf)
    }
}

impl<X: Input, F: Field<X>, B: Base + Copy> Gibbs<X, F, B> {
    /// On another base, such as [`base::Matern52`].
    pub fn with_base(lengthscale: F, base: B) -> Result<Self> {
        lengthscale.check("lengthscale", Range::Positive)?;
        Ok(Self::unchecked(lengthscale, base))
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(lengthscale: F, _: B) -> Self {
        Self { lengthscale, shape: PhantomData }
    }
}

/// x scaled so that a squared distance over S is the base's s².
#[inline(always)]
pub(super) fn for_base<X: Input, B: Base, N: Number>(x: &X::With<N>) -> X::With<N> {
    times::<X, N>(x, N::of(SQRT_2 * B::SCALE))
}

/// 2 ℓ(x) ℓ(y)/S and 1/S.
#[inline(always)]
pub(super) fn overlap<N: Number>(a: N, b: N) -> (N, N) {
    let inverse = (a.square() + b.square()).recip();
    ((a + a) * b * inverse, inverse)
}

/// x^(d/2).
#[inline(always)]
fn half_power<N: Number>(x: N, d: u32) -> N {
    match d {
        1 => x.sqrt(),
        _ if d.is_multiple_of(2) => x.powi(d / 2),
        _ => x.powi(d / 2) * x.sqrt(),
    }
}

impl<X: Input, F: Field<X>, B: Base> Kernel for Gibbs<X, F, B> {
    type Input = X;
    /// x and ℓ(x).
    type Shape = (X, One);

    fn is_stationary_along(&self, input: usize) -> bool {
        self.lengthscale.is_constant_along(input)
    }

    fn least_variance(&self) -> Result<X::Item> {
        Ok(Number::of(1.0))
    }

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<Self, N>> {
        Ok((for_base::<X, B, N>(x), self.lengthscale.at::<N>(x)?.squarable()))
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, (x, x_scale): &Point<Self, N>, (y, y_scale): &Point<Self, N>) -> N {
        let (apart, (overlap, inverse)) = (squared_distance::<N>(x, y), overlap(*x_scale, *y_scale));
        half_power(overlap, x.as_ref().len() as u32) * B::at_squared(apart * inverse)
    }

    #[inline(always)]
    fn diagonal<N: Lift<X::Item>>(&self, _: &Point<Self, N>) -> N {
        N::of(1.0)
    }
}

operators!([X, F, B] Gibbs<X, F, B>);
