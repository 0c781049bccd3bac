//! The arcsine kernel, under its two names.

use super::angle::{Direction, NEARLY_PARALLEL, arcsine_between, direction};
use super::linear::weighted;
use super::{Kernel, Point, Warped};
use crate::number::{Lift, Number, Real};
use crate::vector::{Input, dot, input, put};
use crate::warp::Dense;
use crate::{Range, Result, operators};

/// (2/π) asin(s(x,y)/√((1 + s(x,x))(1 + s(y,y)))), with s(x,y) = bias + Σ weightᵢ xᵢ yᵢ.
///
/// An infinitely wide layer of sigmoids: it changes fast near the origin and levels off far from it.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Mlp<X: Input> {
    weight: X,
    bias: X::Item,
}

impl<X: Input> Mlp<X> {
    /// Fails if `bias` or a weight is negative.
    pub fn new(weight: X, bias: X::Item) -> Result<Self> {
        Range::NonNegative.check("weight", &weight)?;
        Range::NonNegative.check("bias", [bias])?;
        Ok(Self { weight, bias })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(weight: X, bias: X::Item) -> Self {
        Self { weight, bias }
    }
}

impl<T: Real, const D: usize> Mlp<[T; D]> {
    /// `neural_net` with Σ = diag(bias, weight…), which is this kernel with both doubled.
    pub fn neural_net(weight: [T; D], bias: T) -> Result<Self> {
        Self::new(weight.map(|weight| weight + weight), bias + bias)
    }
}

impl<X: Input> Kernel for Mlp<X> {
    type Input = X;
    type Shape = Direction<X>;

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<Self, N>> {
        direction::<X, N>(N::lift(self.bias), &weighted::<X, N>(x, &self.weight), N::of(1.0))
    }

    /// No cosine with a point exceeds the length of its direction, which is √(1 − factor²).
    #[inline(always)]
    fn is_delicate(&self, a: &Point<Self>) -> bool {
        a.1.square() < X::Item::of(1.0 - NEARLY_PARALLEL * NEARLY_PARALLEL)
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, a: &Point<Self, N>, b: &Point<Self, N>) -> N {
        arcsine_between::<X, N>(a, b, N::of(1.0))
    }

    #[inline(always)]
    fn diagonal<N: Lift<X::Item>>(&self, ((bias, weighted), factor): &Point<Self, N>) -> N {
        (bias.square() + dot(weighted, weighted)).arcsine(factor.square())
    }
}

operators!([X: Input] Mlp<X>);

/// The arcsine kernel with s(x,y) = 2 x̃ᵀΣỹ and x̃ = (1, x), for `D` inputs and `E` = `D` + 1.
///
/// With Σ = LLᵀ this is an [`Mlp`] on Lᵀx̃. For a diagonal Σ, [`Mlp::neural_net`] is cheaper.
pub type NeuralNet<T, const D: usize, const E: usize> =
    Warped<[T; D], Mlp<[T; E]>, Dense<[[T; D]; E], [T; E]>>;

#[cfg(feature = "nalgebra")]
impl<T: Real + 'static, const D: usize, const E: usize> NeuralNet<T, D, E> {
    /// Fails unless `sigma` is symmetric and positive semi-definite.
    pub fn from_sigma(sigma: nalgebra::SMatrix<T, E, E>) -> Result<Self> {
        const { assert!(E == D + 1, "Σ has one more row than there are inputs") };
        let mut rows: [[T; E]; E] = sigma.into();
        factor_sigma(rows.as_flattened_mut(), E)?;
        let layer = Dense::new(
            rows.map(|row| core::array::from_fn(|column| input(&row, column + 1))),
            rows.map(|row| row[0]),
        )?;
        Warped::new(Mlp::neural_net([T::of(1.0); E], T::of(0.0))?, layer)
    }
}

/// Overwrites Σ, stored row by row, with an upper triangular U such that Σ = UᵀU. Σ may be singular.
pub fn factor_sigma<T: Real>(sigma: &mut [T], size: usize) -> Result {
    let zero = T::of(0.0);
    let valid = |holds| Range::SemiDefinite.require("sigma", holds);
    Range::MatchingLength.require("sigma", size > 0 && size.checked_mul(size) == Some(sigma.len()))?;
    Range::Finite.check("sigma", &sigma)?;
    let at = |sigma: &[T], row: usize, column: usize| input(&sigma, row * size + column);
    valid((0..size).all(|i| (0..i).all(|j| at(sigma, i, j) == at(sigma, j, i))))?;
    for i in 0..size {
        let rounding = T::of(64.0 * T::EPSILON) * at(sigma, i, i);
        for j in 0..size {
            let explained = (0..i).fold(zero, |sum, k| sum + at(sigma, k, i) * at(sigma, k, j));
            put(sigma, i * size + j, if j < i { zero } else { at(sigma, i, j) - explained });
        }
        let pivot = at(sigma, i, i);
        valid(pivot >= -rounding)?;
        for j in i..size {
            let entry = at(sigma, i, j);
            // A direction with no variance left cannot covary with another.
            valid(pivot > rounding || j == i || entry.square() <= rounding * at(sigma, j, j))?;
            put(sigma, i * size + j, if pivot > rounding { entry / Number::sqrt(pivot) } else { zero });
        }
    }
    Ok(())
}
