//! Prediction from stored points, weights and a factor.

use heapless::VecView;

use super::factor;
use crate::field::Field;
use crate::kernel::{Kernel, Point, Scalar, finite_point};
use crate::mean::Mean;
use crate::number::{Float, Lanes, Lift};
use crate::vector::{Input, Shape, Vector, each, finite_input};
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

/// One of the outputs that share a [`Posterior`]'s kernel and factor: mean + scale · f(x).
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Output<T, M> {
    /// The prior mean, in the output's units.
    pub mean: M,
    /// The output's units for each unit of the kernel and the noise.
    pub scale: T,
}

/// A conditioned GP that only predicts: an exported model in flash, or a view of a [`Gp`](super::Gp).
///
/// It holds at most 2 × `PAIRS` points. A prediction with variance keeps one number for each on the stack.
#[derive(Debug)]
pub struct Posterior<'a, K: Kernel, F, M, const PAIRS: usize, const OUTPUTS: usize = 1> {
    pub(super) kernel: &'a K,
    pub(super) noise: &'a F,
    pub(super) outputs: &'a [Output<Scalar<K>, M>; OUTPUTS],
    pub(super) len: usize,
    /// For each pair of points, each number of the kernel's [`Point`] in turn. An odd point out is paired
    /// with any other, whose weight is zero.
    pub(super) points: &'a [[Scalar<K>; 2]],
    pub(super) weights: &'a [[[Scalar<K>; 2]; OUTPUTS]],
    pub(super) factor: &'a [Scalar<K>],
}

/// What the stored points say about one input.
pub(super) struct Solved<K: Kernel, const OUTPUTS: usize> {
    pub means: [Scalar<K>; OUTPUTS],
    /// k(x, x) − kᵀK⁻¹k, which rounding may take below zero.
    pub variance: Scalar<K>,
    pub point: Point<K>,
}

type Kept<'a, K> = (&'a mut VecView<[Scalar<K>; 2]>, &'a mut Option<Point<K>>);
pub(super) type Scratch<T, const PAIRS: usize> = heapless::Vec<[T; 2], PAIRS>;

impl<'a, T, K, F, M, const PAIRS: usize, const OUTPUTS: usize> Posterior<'a, K, F, M, PAIRS, OUTPUTS>
where
    T: Float,
    K: Kernel<Input: Input<Item = T>>,
    F: Field<K::Input>,
    M: Mean<K::Input>,
{
    /// For generated code. With an empty `factor` only the means can be asked for.
    #[doc(hidden)]
    pub const fn from_parts(
        (kernel, noise): (&'a K, &'a F),
        outputs: &'a [Output<T, M>; OUTPUTS],
        len: usize,
        points: &'a [[T; 2]],
        weights: &'a [[[T; 2]; OUTPUTS]],
        factor: &'a [T],
    ) -> Self {
        Self { kernel, noise, outputs, len, points, weights, factor }
    }

    /// The mean of each output at `x`, in O(n).
    #[inline]
    pub fn mean_each(&self, x: &K::Input) -> Result<[T; OUTPUTS]> {
        self.evaluate(x, None)
    }

    /// The mean and both standard deviations of each output at `x`, in O(n²).
    #[inline]
    pub fn predict_each(&self, x: &K::Input) -> Result<[Prediction<T>; OUTPUTS]> {
        let mut scratch = Scratch::<T, PAIRS>::new();
        let Solved { means, variance, .. } = self.solve(x, &mut scratch)?;
        let latent = variance.if_less(T::ZERO, || T::ZERO, || variance);
        let noise: T = self.noise.at(&K::Input::collect(each(x)))?;
        let (std, latent_std) = ((latent + noise.square()).sqrt(), latent.sqrt());
        let mut answers = [Prediction { mean: T::ZERO, std, latent_std }; OUTPUTS];
        for ((answer, mean), Output { scale, .. }) in answers.iter_mut().zip(means).zip(self.outputs) {
            *answer = Prediction { mean, std: (*scale * std).finite()?, latent_std: *scale * latent_std };
        }
        Ok(answers)
    }

    /// Leaves L⁻¹k in `scratch`, for the covariances k of `x` with the stored points.
    #[inline(always)]
    pub(super) fn solve(&self, x: &K::Input, scratch: &mut Scratch<T, PAIRS>) -> Result<Solved<K, OUTPUTS>> {
        let mut point = None;
        let means = self.evaluate(x, Some((scratch, &mut point)))?;
        let point = point
            .filter(|_| self.factor.len() >= factor::len(factor::blocks(self.len)))
            .ok_or(Error::NoFactor)?;
        let explained = factor::solve(self.factor, scratch.as_flattened_mut());
        Ok(Solved { means, variance: (self.kernel.diagonal::<T>(&point) - explained).finite()?, point })
    }

    /// The means at `x`. If there is somewhere to `keep` them, also its covariances and its point.
    ///
    /// Never inlined, so that the means and the full prediction share one copy of the kernel's code.
    #[inline(never)]
    fn evaluate(&self, x: &K::Input, keep: Option<Kept<'_, K>>) -> Result<[T; OUTPUTS]> {
        let x = finite_input(x)?;
        let point = finite_point(self.kernel, &x)?;
        let mut means = [T::ZERO; OUTPUTS];
        means.iter_mut().zip(self.outputs).for_each(|(mean, output)| *mean = output.mean.at(&x));
        let mut covariances = keep.map(|(covariances, kept)| {
            *kept = Some(point.clone());
            covariances
        });
        let mut keep =
            |pair| covariances.as_mut().map_or(Ok(()), |kept| kept.push(pair).map_err(|_| Error::Full));

        let (pairs, width) = (self.len.div_ceil(2), K::Shape::width::<T>(&point));
        // A kernel that keeps nothing about its points still has pairs to step through.
        let points = if width == 0 { self.weights.as_flattened() } else { self.points };
        let stored = points.chunks_exact(width.max(1)).zip(self.weights.get(..pairs).ok_or(Error::Full)?);
        let mut sums = [Lanes([T::ZERO; 2]); OUTPUTS];
        let mut add = |covariance: Lanes<T>, weights: &[[T; 2]; OUTPUTS]| {
            sums.iter_mut()
                .zip(weights)
                .for_each(|(sum, &weights)| *sum = *sum + Lanes(weights) * covariance);
            keep(covariance.0)
        };
        if self.kernel.is_delicate(&point) {
            // A copy keeps `point` in registers for the usual path, and a hidden count keeps this loop small.
            let query = point.clone();
            for (stored, weights) in stored.take(core::hint::black_box(pairs)) {
                add(
                    Lanes([
                        one_lane(self.kernel, &query, stored, 0),
                        one_lane(self.kernel, &query, stored, 1),
                    ]),
                    weights,
                )?;
            }
        } else {
            let query = K::Shape::map(&point, &mut Lanes::<T>::lift);
            for (stored, weights) in stored {
                let mut stored = stored.iter();
                let stored =
                    K::Shape::map(&point, &mut |_: T| Lanes(stored.next().copied().unwrap_or([T::ZERO; 2])));
                add(self.kernel.pair(&query, &stored), weights)?;
            }
        }
        if pairs % 2 == 1 {
            keep([T::ZERO; 2])?;
        }
        for ((mean, sum), output) in means.iter_mut().zip(sums).zip(self.outputs) {
            *mean = (*mean + output.scale * sum.total()).finite()?;
        }
        Ok(means)
    }
}

/// Out of line, so that this seldom-used path takes no registers from the usual one.
#[inline(never)]
fn one_lane<K: Kernel<Input: Input<Item = T>>, T: Float>(
    kernel: &K,
    query: &Point<K>,
    stored: &[[T; 2]],
    lane: usize,
) -> T {
    kernel.pair(query, &load::<K, T>(query, stored, lane))
}

/// The point in one lane of the pair that `points` starts with. `like` is any point of the same kernel.
#[inline(always)]
pub(super) fn load<K: Kernel, T: Float>(like: &Point<K, T>, points: &[[T; 2]], lane: usize) -> Point<K, T> {
    let mut stored = points.get(..K::Shape::width::<T>(like)).unwrap_or_default().iter();
    K::Shape::map(like, &mut |_: T| stored.next().map_or(T::ZERO, |values| values[lane % 2]))
}

impl<T, K, F, M, const PAIRS: usize> Posterior<'_, K, F, M, PAIRS>
where
    T: Float,
    K: Kernel<Input: Input<Item = T>>,
    F: Field<K::Input>,
    M: Mean<K::Input>,
{
    /// The mean at `x`, in O(n).
    #[inline]
    pub fn mean(&self, x: &K::Input) -> Result<T> {
        self.mean_each(x).map(|[mean]| mean)
    }

    /// The mean and both standard deviations at `x`, in O(n²).
    #[inline]
    pub fn predict(&self, x: &K::Input) -> Result<Prediction<T>> {
        self.predict_each(x).map(|[answer]| answer)
    }
}
