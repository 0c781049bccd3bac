//! Gibbs's kernel with a length-scale field for each input.

use core::marker::PhantomData;

use super::base::Base;
use super::gibbs::{for_base, overlap};
use super::{Kernel, Point};
use crate::field::Fields;
use crate::number::{Lift, Number};
use crate::vector::{Input, check_length, each};
use crate::{Result, operators};

/// Πᵢ √(2 ℓᵢ(x) ℓᵢ(y)/Sᵢ) · base(r), with Sᵢ = ℓᵢ(x)² + ℓᵢ(y)² and r² = Σ 2 (xᵢ − yᵢ)²/Sᵢ.
///
/// [`Gibbs`](super::Gibbs) with a length-scale field for each input, at the cost of a division for each.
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

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(lengthscales: F, _: B) -> Self {
        Self { lengthscales, shape: PhantomData }
    }
}

impl<X: Input, F: Fields<X>, B: Base> Kernel for GibbsPerInput<X, F, B> {
    type Input = X;
    /// x and each ℓᵢ(x).
    type Shape = (X, X);

    fn least_variance(&self) -> Result<X::Item> {
        Ok(Number::of(1.0))
    }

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
        overlap.sqrt() * B::at_squared(squared)
    }

    #[inline(always)]
    fn diagonal<N: Lift<X::Item>>(&self, _: &Point<Self, N>) -> N {
        N::of(1.0)
    }
}

operators!([X, F, B] GibbsPerInput<X, F, B>);
