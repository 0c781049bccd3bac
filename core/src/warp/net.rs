//! Small tanh networks, for deep kernel learning.

use super::Warp;
use crate::number::Lift;
use crate::vector::{Input, Vector, affine, each};
use crate::{Range, Result};

/// One affine layer: weights · x + bias.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Dense<W, B> {
    weights: W,
    bias: B,
}

impl<W: Vector<Item: Input<Item = B::Item>>, B: Input> Dense<W, B> {
    /// Takes a row of weights and a bias for each output.
    pub fn new(weights: W, bias: B) -> Result<Self> {
        Range::MatchingLength.require("bias", bias.count() == weights.count())?;
        Range::Finite.check("bias", &bias)?;
        weights.as_ref().iter().try_for_each(|row| Range::Finite.check("weights", row))?;
        Ok(Self { weights, bias })
    }

    #[doc(hidden)]
    pub const fn unchecked(weights: W, bias: B) -> Self {
        Self { weights, bias }
    }
}

#[cfg(feature = "nalgebra")]
impl<T: crate::number::Real, const IN: usize, const OUT: usize> Dense<[[T; IN]; OUT], [T; OUT]> {
    /// The layer `weights * x + bias`.
    pub fn from_matrix(
        weights: nalgebra::SMatrix<T, OUT, IN>,
        bias: nalgebra::SVector<T, OUT>,
    ) -> Result<Self> {
        Self::new(
            core::array::from_fn(|row| weights.data.0.map(|column| crate::vector::item(&column, row))),
            bias.data.0[0],
        )
    }
}

impl<X: Input, W: Vector<Item = X>, B: Input<Item = X::Item>> Warp<X> for Dense<W, B> {
    type Output = B;

    #[inline]
    fn apply<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<B::With<N>> {
        let rows = self.weights.as_ref().iter().zip(each(&self.bias));
        B::try_collect(rows.map(|(weights, bias)| affine::<X, N>(bias, weights, x).finite()))
    }
}

/// A hidden layer, then tanh, then the rest of the network: a last [`Dense`] layer, or another `Net`.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Net<Hidden, Rest>(pub Hidden, pub Rest);

impl<X: Input, Hidden: Warp<X>, Rest: Warp<Hidden::Output>> Warp<X> for Net<Hidden, Rest> {
    type Output = Rest::Output;

    #[inline]
    fn apply<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<<Rest::Output as Vector>::With<N>> {
        self.1.apply::<N>(&Hidden::Output::collect(each(&self.0.apply::<N>(x)?).map(N::tanh)))
    }

    fn check(&self) -> Result {
        self.0.check().and(self.1.check())
    }
}
