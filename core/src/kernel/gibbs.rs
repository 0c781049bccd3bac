//! Gibbs's kernel, in Paciorek's form for any base: a length-scale that varies with the input.

use core::f64::consts::SQRT_2;
use core::marker::PhantomData;

use super::base::{self, Base};
use super::{Kernel, Point};
use crate::field::{Field, Fields};
use crate::number::{Lift, Number};
use crate::vector::{Input, One, check_length, each, squared_distance, times};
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

    #[doc(hidden)]
    pub const fn unchecked(lengthscale: F, _: B) -> Self {
        Self { lengthscale, shape: PhantomData }
    }
}

/// x scaled so that a squared distance over S is the base's s².
#[inline(always)]
fn for_base<X: Input, B: Base, N: Number>(x: &X::With<N>) -> X::With<N> {
    times::<X, N>(x, N::of(SQRT_2 * B::SCALE))
}

/// 2 ℓ(x) ℓ(y)/S and 1/S.
#[inline(always)]
fn overlap<N: Number>(a: N, b: N) -> (N, N) {
    let inverse = (a.square() + b.square()).recip();
    ((a + a) * b * inverse, inverse)
}

impl<X: Input, F: Field<X>, B: Base> Kernel for Gibbs<X, F, B> {
    type Input = X;
    /// x and ℓ(x).
    type Shape = (X, One);

    fn is_stationary_along(&self, input: usize) -> bool {
        self.lengthscale.is_constant_along(input)
    }

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<Self, N>> {
        Ok((for_base::<X, B, N>(x), self.lengthscale.at::<N>(x)?.squarable()))
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, (x, x_scale): &Point<Self, N>, (y, y_scale): &Point<Self, N>) -> N {
        let apart: N = squared_distance(x, y);
        let (overlap, inverse) = overlap(*x_scale, *y_scale);
        let prefactor = match x.as_ref().len() as u32 {
            1 => overlap.sqrt(),
            inputs if inputs % 2 == 0 => overlap.powi(inputs / 2),
            inputs => overlap.powi(inputs / 2) * overlap.sqrt(),
        };
        let squared = apart * inverse;
        prefactor
            * B::at(
                squared,
                #[inline(always)]
                || squared.sqrt(),
            )
    }

    #[inline(always)]
    fn diagonal<N: Lift<X::Item>>(&self, _: &Point<Self, N>) -> N {
        N::of(1.0)
    }
}

operators!([X, F, B] Gibbs<X, F, B>);

/// Πᵢ √(2 ℓᵢ(x) ℓᵢ(y)/Sᵢ) · base(r), with Sᵢ = ℓᵢ(x)² + ℓᵢ(y)² and r² = Σ 2 (xᵢ − yᵢ)²/Sᵢ.
///
/// [`Gibbs`] with a length-scale field for each input, at the cost of a division for each.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct GibbsPerInput<X, F, B> {
    lengthscales: F,
    shape: PhantomData<(X, B)>,
}

impl<X: Input, F: Fields<X>, B: Base + Copy> GibbsPerInput<X, F, B> {
    /// Takes one field for each input.
    pub fn new(lengthscales: F, base: B) -> Result<Self> {
        check_length::<X>("lengthscale", lengthscales.len())?;
        lengthscales.check("lengthscale")?;
        Ok(Self::unchecked(lengthscales, base))
    }

    #[doc(hidden)]
    pub const fn unchecked(lengthscales: F, _: B) -> Self {
        Self { lengthscales, shape: PhantomData }
    }
}

impl<X: Input, F: Fields<X>, B: Base> Kernel for GibbsPerInput<X, F, B> {
    type Input = X;
    /// x and each ℓᵢ(x).
    type Shape = (X, X);

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<Self, N>> {
        let lengthscales =
            (0..x.as_ref().len()).map(|input| self.lengthscales.at(input, x).map(N::squarable));
        Ok((for_base::<X, B, N>(x), X::try_collect(lengthscales)?))
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, a: &Point<Self, N>, b: &Point<Self, N>) -> N {
        let by_input = each(&a.0).zip(each(&b.0)).zip(each(&a.1).zip(each(&b.1)));
        let terms = by_input.map(|((x, y), (x_scale, y_scale)): ((N, N), (N, N))| {
            let (overlap, inverse) = overlap(x_scale, y_scale);
            (overlap, (x - y).square() * inverse)
        });
        let (overlap, squared) =
            terms.reduce(|a, b| (a.0 * b.0, a.1 + b.1)).unwrap_or((N::of(1.0), N::of(0.0)));
        overlap.sqrt()
            * B::at(
                squared,
                #[inline(always)]
                || squared.sqrt(),
            )
    }

    #[inline(always)]
    fn diagonal<N: Lift<X::Item>>(&self, _: &Point<Self, N>) -> N {
        N::of(1.0)
    }
}

operators!([X, F, B] GibbsPerInput<X, F, B>);
