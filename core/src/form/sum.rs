//! The kernel sum as a form.

use super::{Form, Joint, Sloped};
use crate::evidence::Evidence;
use crate::number::Float;
use crate::{Posterior, Prediction, Prior, Result, Slopes, blob};

impl<T, P, E, const D: usize, const CAPACITY: usize, const OUTPUTS: usize> Form<D, OUTPUTS>
    for Posterior<'_, P, E, CAPACITY, OUTPUTS>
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

impl<T, P, E, const D: usize, const CAPACITY: usize, const OUTPUTS: usize> Sloped<D, OUTPUTS>
    for Posterior<'_, P, E, CAPACITY, OUTPUTS>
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

impl<T, P, E, const D: usize, const CAPACITY: usize, const OUTPUTS: usize> Joint<D, OUTPUTS>
    for Posterior<'_, P, E, CAPACITY, OUTPUTS>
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
        self.draw(output, inputs, random, scratch)
    }
}

/// One unit's kernel sum from a blob, with the golden model that it takes its kernel from.
#[derive(Clone, Copy, Debug)]
pub struct Calibrated<'a, G, T, const CAPACITY: usize> {
    /// The golden model's posterior.
    pub golden: &'a G,
    /// The unit.
    pub unit: blob::Unit<'a, T, CAPACITY>,
}

impl<T, P, E, const D: usize, const GOLDEN: usize, const CAPACITY: usize, const OUTPUTS: usize>
    Form<D, OUTPUTS> for Calibrated<'_, Posterior<'_, P, E, GOLDEN, OUTPUTS>, T, CAPACITY>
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

/// An export's kernel sum twice over. Each takes flash only if the firmware calls on it.
#[derive(Clone, Copy, Debug)]
pub struct Quickened<Q, F> {
    /// With its factor in 16 bits, for means and predictions.
    pub quick: Q,
    /// With the whole factor, for slopes and random functions.
    pub full: F,
}

impl<Q: Form<D, OUTPUTS>, F, const D: usize, const OUTPUTS: usize> Form<D, OUTPUTS> for Quickened<Q, F> {
    type Float = Q::Float;

    #[inline(always)]
    fn means(&self, x: &[Q::Float; D]) -> Result<[Q::Float; OUTPUTS]> {
        self.quick.means(x)
    }

    #[inline(always)]
    fn predictions(&self, x: &[Q::Float; D]) -> Result<[Prediction<Q::Float>; OUTPUTS]> {
        self.quick.predictions(x)
    }
}

impl<Q, F, const D: usize, const OUTPUTS: usize> Sloped<D, OUTPUTS> for Quickened<Q, F>
where
    Q: Form<D, OUTPUTS>,
    F: Sloped<D, OUTPUTS, Float = Q::Float>,
{
    #[inline(always)]
    fn gradients(&self, x: &[Q::Float; D]) -> Result<[Slopes<Q::Float, D>; OUTPUTS]> {
        self.full.gradients(x)
    }
}

impl<Q, F, const D: usize, const OUTPUTS: usize> Joint<D, OUTPUTS> for Quickened<Q, F>
where
    Q: Form<D, OUTPUTS>,
    F: Joint<D, OUTPUTS, Float = Q::Float>,
{
    #[inline(always)]
    fn random_function<'s>(
        &self,
        output: usize,
        inputs: impl ExactSizeIterator<Item = [Q::Float; D]>,
        random: impl FnMut() -> u32,
        scratch: &'s mut [Q::Float],
    ) -> Result<&'s mut [Q::Float]> {
        self.full.random_function(output, inputs, random, scratch)
    }
}
