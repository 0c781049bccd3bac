//! Prediction from stored points, a factor and what the readings say.

use core::mem::MaybeUninit;

use super::covariances::{RUN, covariances};
use super::factor::{self, Solution};
use super::points::Points;
use super::{Evidence, Prior};
use crate::field::Field;
use crate::kernel::{Inputs, Kernel, Point, stored_point, working_input};
use crate::machine::{Filling, PerPoint};
use crate::mean::Mean;
use crate::number::{Float, Lift, Number, Working};
use crate::vector::{AsInput, Shape, Vector, each};
use crate::{Error, Result};

/// What a GP expects at one input.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Prediction<T> {
    /// The expected value.
    pub mean: T,
    /// The standard deviation of a new reading, noise included.
    pub std: T,
    /// The standard deviation of the function itself.
    pub latent_std: T,
}

impl<T: Float> Prediction<T> {
    pub(crate) const ZERO: Self = Self { mean: T::ZERO, std: T::ZERO, latent_std: T::ZERO };
}

/// A conditioned GP that only predicts: an exported model in flash, or a view of one that learns.
///
/// It holds at most `CAPACITY` points. A prediction with variance keeps one number for each on the stack.
pub struct Posterior<'a, P: Prior<OUTPUTS>, E, const CAPACITY: usize, const OUTPUTS: usize = 1> {
    pub(super) prior: P,
    pub(super) len: usize,
    pub(super) points: &'a Points<P::Float>,
    pub(super) factor: &'a [<P::Float as Float>::Entry],
    pub(super) evidence: E,
}

/// What the stored points say about one input.
pub(super) struct Solved<'v, K: Kernel, T: Float, const OUTPUTS: usize> {
    pub point: Point<K>,
    /// k(x, x).
    pub prior_variance: T::Working,
    /// L⁻¹k.
    pub v: Solution<'v, T>,
    /// k(x, x) − v·v, with any noise that was asked for. Rounding may take it below zero.
    pub unexplained: T::Working,
    /// That, and what the evidence leaves open.
    pub variance: T::Working,
    pub means: [T::Working; OUTPUTS],
}

/// An input with its covariances, before the solve.
struct Query<'v, K: Kernel, T: Float, const OUTPUTS: usize> {
    point: Point<K>,
    prior_variance: T::Working,
    k: &'v mut [T],
    means: [T::Working; OUTPUTS],
}

/// Room for an input's covariances.
#[derive(Debug)]
pub(super) struct Scratch<T, const CAPACITY: usize>(MaybeUninit<PerPoint<T, CAPACITY>>);

impl<T, const CAPACITY: usize> Scratch<T, CAPACITY> {
    #[inline(always)]
    pub const fn new() -> Self {
        Self(MaybeUninit::uninit())
    }
}

impl<T: Copy, const CAPACITY: usize> Scratch<T, CAPACITY> {
    /// The room with `value` for each of so many points, rounded up to whole blocks. The rest is not touched.
    #[inline(always)]
    pub fn filled(&mut self, points: usize, value: T) -> &mut [T] {
        let mut room = Filling::new(PerPoint::pairs(&mut self.0));
        room.extend(0..2 * factor::blocks(points), |_| [value; 2]);
        room.finish().as_flattened_mut()
    }
}

/// An input's means as far as any weights give them, its point, and such of its covariances as there was room for.
type Evaluated<'v, K, T, const OUTPUTS: usize> =
    ([<T as Float>::Working; OUTPUTS], Point<K>, &'v mut [[T; 2]]);

impl<'a, T, P, E, const CAPACITY: usize, const OUTPUTS: usize> Posterior<'a, P, E, CAPACITY, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T>,
    E: Evidence<T, OUTPUTS>,
{
    /// For generated code. With an empty `factor` only the means can be asked for.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn from_parts(
        prior: P,
        len: usize,
        points: &'a Points<T>,
        factor: &'a [T::Entry],
        evidence: E,
    ) -> Self {
        Self { prior, len, points, factor, evidence }
    }

    /// The mean of each output at `x`: in O(n) from [`Weights`](super::Weights), and otherwise in O(n²).
    #[inline]
    pub fn mean_each(&self, x: &impl AsInput<P::Input>) -> Result<[T; OUTPUTS]> {
        let means = match self.evidence.weights() {
            Some(_) => {
                let mut run = Scratch::<T, { 2 * RUN }>::new();
                self.evaluate(
                    &P::Input::collect(each(&x.values())),
                    if T::Working::IS_FLOAT { PerPoint::pairs(&mut run.0) } else { &mut [] },
                )?
                .0
            }
            None => self.solve(x.values(), None, &mut Scratch::<T, CAPACITY>::new())?.means,
        };
        let mut floats = [T::ZERO; OUTPUTS];
        for (float, mean) in floats.iter_mut().zip(means) {
            *float = mean.float().finite()?;
        }
        Ok(floats)
    }

    /// The mean and both standard deviations of each output at `x`, in O(n²).
    #[inline]
    pub fn predict_each(&self, x: &impl AsInput<P::Input>) -> Result<[Prediction<T>; OUTPUTS]> {
        let mut scratch = Scratch::<T, CAPACITY>::new();
        let query = self.query(x.values(), &mut scratch)?;
        let whole = query.prior_variance.float().finite()?;
        let (means, variance) = match self.evidence.unexplained(self.factor, query.k, whole) {
            Some(variance) => (query.means, variance),
            None => {
                let Solved { means, variance, .. } = self.solved(query, whole);
                (means, variance)
            }
        };
        self.scaled(means, self.deviations(x.values(), variance)?)
    }

    /// For the host: an input's point, as this chip would store it.
    #[doc(hidden)]
    pub fn point(&self, x: &[T]) -> Result<Point<P::Kernel>> {
        stored_point(self.prior.kernel(), x)
    }

    /// The noise at `x`.
    #[inline(always)]
    pub(super) fn noise(&self, x: &[T]) -> Result<T::Working> {
        self.prior.noise().at(&working_input::<P::Input, T>(x))
    }

    /// The standard deviations of a reading and of the function, in the kernel's units.
    #[inline(always)]
    pub(super) fn deviations(&self, x: &[T], variance: T::Working) -> Result<[T::Working; 2]> {
        let zero = T::Working::of(0.0);
        let latent = variance.if_less(zero, || zero, || variance);
        Ok([(latent + self.noise(x)?.square()).sqrt(), latent.sqrt()])
    }

    #[inline(always)]
    pub(super) fn scaled(
        &self,
        means: [T::Working; OUTPUTS],
        [std, latent_std]: [T::Working; 2],
    ) -> Result<[Prediction<T>; OUTPUTS]> {
        let mut answers = [Prediction::ZERO; OUTPUTS];
        for ((answer, mean), output) in answers.iter_mut().zip(means).zip(self.prior.outputs()) {
            let scaled = |std: T::Working| (T::Working::lift(output.scale) * std).float();
            *answer = Prediction {
                mean: mean.float().finite()?,
                std: scaled(std).finite()?,
                latent_std: scaled(latent_std),
            };
        }
        Ok(answers)
    }

    /// Solves for `x` in `scratch`, as a reading with this variance of `noise` or else as the function.
    #[inline(always)]
    pub(super) fn solve<'v>(
        &self,
        x: &[T],
        noise: Option<T::Working>,
        scratch: &'v mut Scratch<T, CAPACITY>,
    ) -> Result<Solved<'v, P::Kernel, T, OUTPUTS>> {
        let query = self.query(x, scratch)?;
        let whole =
            noise.map_or(query.prior_variance, |noise| query.prior_variance + noise).float().finite()?;
        Ok(self.solved(query, whole))
    }

    #[inline(always)]
    fn query<'v>(
        &self,
        x: &[T],
        scratch: &'v mut Scratch<T, CAPACITY>,
    ) -> Result<Query<'v, P::Kernel, T, OUTPUTS>> {
        let (means, point, k) =
            self.evaluate(&P::Input::collect(each(&x)), PerPoint::pairs(&mut scratch.0))?;
        if self.factor.is_empty() && self.len > 0 {
            return Err(Error::NoFactor);
        }
        let prior_variance: T::Working =
            self.prior.kernel().diagonal(&<P::Kernel as Kernel>::Shape::map::<T, _>(&point, &mut Lift::lift));
        Ok(Query { point, prior_variance, k: k.as_flattened_mut(), means })
    }

    /// `whole` is the query's variance, with any noise.
    #[inline(always)]
    fn solved<'v>(
        &self,
        query: Query<'v, P::Kernel, T, OUTPUTS>,
        whole: T,
    ) -> Solved<'v, P::Kernel, T, OUTPUTS> {
        let Query { point, prior_variance, k, mut means } = query;
        let (v, unexplained) = factor::solve(self.factor, k, whole);
        let mut variance = unexplained;
        if let Some((sums, open)) = self.evidence.project(&v) {
            self.add_scaled(&mut means, sums);
            variance = open.map_or(variance, |open| variance + open);
        }
        Solved { point, prior_variance, v, unexplained, variance, means }
    }

    #[inline(always)]
    fn add_scaled(&self, means: &mut [T::Working; OUTPUTS], sums: [T::Working; OUTPUTS]) {
        for ((mean, sum), output) in means.iter_mut().zip(sums).zip(self.prior.outputs()) {
            *mean = *mean + sum * Lift::lift(output.scale);
        }
    }

    /// Never inlined, so that the means and the full prediction share one copy of the kernel's code.
    #[inline(never)]
    fn evaluate<'v>(
        &self,
        x: &Inputs<P::Kernel, T>,
        room: &'v mut [MaybeUninit<[T; 2]>],
    ) -> Result<Evaluated<'v, P::Kernel, T, OUTPUTS>> {
        let (kernel, weights) = (self.prior.kernel(), self.evidence.weights());
        let point = stored_point(kernel, x.as_ref())?;
        let mut means = [T::Working::of(0.0); OUTPUTS];
        for (mean, output) in means.iter_mut().zip(self.prior.outputs()) {
            *mean = output.mean.at(&working_input::<P::Input, T>(x.as_ref()));
        }
        let stored = (self.points, &self.evidence.formats(), self.len.div_ceil(2));
        let (sums, kept) = covariances(kernel, &point, stored, weights, room)?;
        if weights.is_some() {
            self.add_scaled(&mut means, sums);
        }
        Ok((means, point, kept))
    }
}

impl<T: Float, P: Prior<Float = T>, E: Evidence<T, 1>, const CAPACITY: usize> Posterior<'_, P, E, CAPACITY> {
    /// The mean at `x`.
    #[inline]
    pub fn mean(&self, x: &impl AsInput<P::Input>) -> Result<T> {
        self.mean_each(x).map(|[mean]| mean)
    }

    /// The mean and both standard deviations at `x`, in O(n²).
    #[inline]
    pub fn predict(&self, x: &impl AsInput<P::Input>) -> Result<Prediction<T>> {
        self.predict_each(x).map(|[answer]| answer)
    }
}
