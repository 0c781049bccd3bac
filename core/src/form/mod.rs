//! The forms in which a chip holds a trained model. `kriglet export` picks one and writes it as constants.
//!
//! | form | holds | work for one answer |
//! |---|---|---|
//! | a [table](table::Table) | polynomial pieces of the mean and both standard deviations | a search and a few multiplications |
//! | a kernel sum, which is a [`Posterior`](crate::Posterior) | points, weights and a factor | O(n²) in its points |
//! | a [grid](grid::Grid), for a monotone model | values with straight lines between them | a search and a few multiplications |

pub mod grid;
mod sum;
pub mod table;
mod target;

pub use sum::{Calibrated, Quickened};
pub use target::{TargetWarp, Unwarped, from_log_scale};

use crate::number::Float;
use crate::{Prediction, Result, Slopes};

/// Gives a model's answers for `D` inputs.
pub trait Form<const D: usize, const OUTPUTS: usize> {
    /// What it takes and gives.
    type Float: Float;

    /// The mean of each output at `x`.
    fn means(&self, x: &[Self::Float; D]) -> Result<[Self::Float; OUTPUTS]>;

    /// The mean and both standard deviations of each output at `x`.
    fn predictions(&self, x: &[Self::Float; D]) -> Result<[Prediction<Self::Float>; OUTPUTS]>;
}

/// A [`Form`] that also gives gradients.
pub trait Sloped<const D: usize, const OUTPUTS: usize>: Form<D, OUTPUTS> {
    /// Each output's prediction at `x`, with its gradients.
    fn gradients(&self, x: &[Self::Float; D]) -> Result<[Slopes<Self::Float, D>; OUTPUTS]>;
}

/// A [`Form`] that knows how its answers at different inputs go together, which only a kernel sum does.
pub trait Joint<const D: usize, const OUTPUTS: usize>: Form<D, OUTPUTS> {
    /// One random function's values at the `inputs`, which are left in `scratch`.
    fn random_function<'s>(
        &self,
        output: usize,
        inputs: impl ExactSizeIterator<Item = [Self::Float; D]>,
        random: impl FnMut() -> u32,
        scratch: &'s mut [Self::Float],
    ) -> Result<&'s mut [Self::Float]>;
}

impl<F: Form<D, OUTPUTS>, const D: usize, const OUTPUTS: usize> Form<D, OUTPUTS> for &F {
    type Float = F::Float;

    #[inline(always)]
    fn means(&self, x: &[F::Float; D]) -> Result<[F::Float; OUTPUTS]> {
        F::means(self, x)
    }

    #[inline(always)]
    fn predictions(&self, x: &[F::Float; D]) -> Result<[Prediction<F::Float>; OUTPUTS]> {
        F::predictions(self, x)
    }
}

impl<F: Sloped<D, OUTPUTS>, const D: usize, const OUTPUTS: usize> Sloped<D, OUTPUTS> for &F {
    #[inline(always)]
    fn gradients(&self, x: &[F::Float; D]) -> Result<[Slopes<F::Float, D>; OUTPUTS]> {
        F::gradients(self, x)
    }
}

impl<F: Joint<D, OUTPUTS>, const D: usize, const OUTPUTS: usize> Joint<D, OUTPUTS> for &F {
    #[inline(always)]
    fn random_function<'s>(
        &self,
        output: usize,
        inputs: impl ExactSizeIterator<Item = [F::Float; D]>,
        random: impl FnMut() -> u32,
        scratch: &'s mut [F::Float],
    ) -> Result<&'s mut [F::Float]> {
        F::random_function(self, output, inputs, random, scratch)
    }
}
