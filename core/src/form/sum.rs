//! The kernel sum as a form.

use super::{Form, Joint, Sloped};
use crate::evidence::Evidence;
use crate::number::Float;
use crate::{Error, Posterior, Prediction, Prior, Result, Slopes, blob};

impl<T, P, E, const D: usize, const PAIRS: usize, const OUTPUTS: usize> Form<D, OUTPUTS>
    for Posterior<'_, P, E, PAIRS, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
    E: Evidence<T, OUTPUTS>,
{
    type Float = T;

    #[inline(always)]
    fn means(&self, x: &[T; D]) -> Result<[T; OUTPUTS]> {
        self.mean_each(x)
    }

    #[inline(always)]
    fn predictions(&self, x: &[T; D]) -> Result<[Prediction<T>; OUTPUTS]> {
        self.predict_each(x)
    }
}

impl<T, P, E, const D: usize, const PAIRS: usize, const OUTPUTS: usize> Sloped<D, OUTPUTS>
    for Posterior<'_, P, E, PAIRS, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
    E: Evidence<T, OUTPUTS>,
{
    #[inline(always)]
    fn gradients(&self, x: &[T; D]) -> Result<[Slopes<T, D>; OUTPUTS]> {
        self.slopes_each(x)
    }
}

impl<T, P, E, const D: usize, const PAIRS: usize, const OUTPUTS: usize> Joint<D, OUTPUTS>
    for Posterior<'_, P, E, PAIRS, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
    E: Evidence<T, OUTPUTS>,
{
    #[inline(always)]
    fn random_function<'s>(
        &self,
        output: usize,
        inputs: impl ExactSizeIterator<Item = [T; D]>,
        random: impl FnMut() -> u32,
        scratch: &'s mut [T],
    ) -> Result<&'s mut [T]> {
        // The values are at the start of the scratch space.
        let count = self.draw(output, inputs, random, scratch)?.len();
        scratch.get_mut(..count).ok_or(Error::Full)
    }
}

/// One unit's kernel sum from a blob, with the golden model that it takes its kernel from.
#[derive(Clone, Copy, Debug)]
pub struct Calibrated<'a, G, T, const PAIRS: usize> {
    /// The golden model's posterior.
    pub golden: &'a G,
    /// The unit.
    pub unit: blob::Unit<'a, T, PAIRS>,
}

impl<T, P, E, const D: usize, const GOLDEN: usize, const PAIRS: usize, const OUTPUTS: usize> Form<D, OUTPUTS>
    for Calibrated<'_, Posterior<'_, P, E, GOLDEN, OUTPUTS>, T, PAIRS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
    E: Evidence<T, OUTPUTS>,
{
    type Float = T;

    #[inline(always)]
    fn means(&self, x: &[T; D]) -> Result<[T; OUTPUTS]> {
        self.unit.mean_each(self.golden, x)
    }

    #[inline(always)]
    fn predictions(&self, x: &[T; D]) -> Result<[Prediction<T>; OUTPUTS]> {
        self.unit.predict_each(self.golden, x)
    }
}
