//! Prediction from stored points, weights and a factor.

use heapless::VecView;

use super::factor;
use crate::field::Field;
use crate::kernel::{Inputs, Kernel, Point, Scalar, finite_point};
use crate::mean::Mean;
use crate::number::{Float, Lanes, Lift};
use crate::vector::{Input, Shape, finite_input};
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
/// It holds at most 4 × `BLOCKS` points. A prediction with variance keeps one number for each on the stack.
#[derive(Debug)]
pub struct Posterior<'a, K: Kernel, F, M, const BLOCKS: usize, const OUTPUTS: usize = 1> {
    pub(super) kernel: &'a K,
    pub(super) noise: &'a F,
    pub(super) outputs: &'a [Output<Scalar<K>, M>; OUTPUTS],
    pub(super) len: usize,
    /// For each block of four points, each number of the kernel's [`Point`] in turn.
    pub(super) points: &'a [[Scalar<K>; 4]],
    pub(super) weights: &'a [[[Scalar<K>; 4]; OUTPUTS]],
    pub(super) factor: &'a [Scalar<K>],
}

/// An input that has passed its checks, with the kernel's work on it done.
pub(super) struct Query<K: Kernel> {
    pub x: Inputs<K, Scalar<K>>,
    pub point: Point<K>,
}

pub(super) type Scratch<T, const BLOCKS: usize> = heapless::Vec<[T; 4], BLOCKS>;

impl<'a, T, K, F, M, const BLOCKS: usize, const OUTPUTS: usize> Posterior<'a, K, F, M, BLOCKS, OUTPUTS>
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
        points: &'a [[T; 4]],
        weights: &'a [[[T; 4]; OUTPUTS]],
        factor: &'a [T],
    ) -> Self {
        Self { kernel, noise, outputs, len, points, weights, factor }
    }

    /// The mean of each output at `x`, in O(n).
    #[inline]
    pub fn mean_each(&self, x: &K::Input) -> Result<[T; OUTPUTS]> {
        Ok(self.evaluate(x, None)?.1)
    }

    /// The mean and both standard deviations of each output at `x`, in O(n²).
    #[inline]
    pub fn predict_each(&self, x: &K::Input) -> Result<[Prediction<T>; OUTPUTS]> {
        let mut scratch = Scratch::<T, BLOCKS>::new();
        let (query, means) = self.evaluate(x, Some(&mut scratch))?;
        let latent = self.latent_variance(&query.point, &mut scratch)?.clip(T::ZERO, T::of(f64::INFINITY));
        let (std, latent_std) = ((latent + self.noise.at::<T>(&query.x)?.square()).sqrt(), latent.sqrt());
        let mut answers = [Prediction { mean: T::ZERO, std, latent_std }; OUTPUTS];
        for ((answer, mean), Output { scale, .. }) in answers.iter_mut().zip(means).zip(self.outputs) {
            *answer = Prediction { mean, std: (*scale * std).finite()?, latent_std: *scale * latent_std };
        }
        Ok(answers)
    }

    /// k(x, x) − kᵀK⁻¹k, which rounding may take below zero. Turns the covariances k into L⁻¹k.
    #[inline(always)]
    pub(super) fn latent_variance(&self, point: &Point<K>, covariances: &mut [[T; 4]]) -> Result<T> {
        if self.factor.len() < factor::len(covariances.len()) {
            return Err(Error::NoFactor);
        }
        (self.kernel.diagonal::<T>(point) - factor::solve(self.factor, covariances)).finite()
    }

    /// The means at `x`, and its covariances with the stored points if there is somewhere to keep them.
    ///
    /// Never inlined, so that the means and the full prediction share one copy of the kernel's code.
    #[inline(never)]
    pub(super) fn evaluate(
        &self,
        x: &K::Input,
        mut covariances: Option<&mut VecView<[T; 4]>>,
    ) -> Result<(Query<K>, [T; OUTPUTS])> {
        let x = finite_input(x)?;
        let point = finite_point(self.kernel, &x)?;
        let (width, query) = (K::Shape::width::<T>(&point), K::Shape::map(&point, &mut Lanes::<T>::lift));
        let mut sums = [Lanes([T::ZERO; 4]); OUTPUTS];
        let mut add = |block: Lanes<T>, weights: &[[T; 4]; OUTPUTS]| {
            for (sum, &weights) in sums.iter_mut().zip(weights) {
                *sum = *sum + Lanes(weights) * block;
            }
            covariances.as_mut().map_or(Ok(()), |kept| kept.push(block.0).map_err(|_| Error::Full))
        };

        let stored = |block: usize| {
            let points = self.points.get(block * width..(block + 1) * width);
            points.zip(self.weights.get(block)).ok_or(Error::Full)
        };
        let in_lanes = if self.kernel.is_delicate(&point) { 0 } else { self.len / 4 };
        for block in 0..in_lanes {
            let (points, weights) = stored(block)?;
            let mut points = points.iter();
            let points = K::Shape::map(&point, &mut |_: T| Lanes(points.next().copied().unwrap_or([T::ZERO; 4])));
            add(self.kernel.pair(&query, &points), weights)?;
        }
        // One at a time, a last part-filled block costs only what it holds.
        let mut covariances = [T::ZERO; 4];
        for index in 4 * in_lanes..self.len {
            let (points, weights) = stored(index / 4)?;
            covariances[index % 4] = self.kernel.pair(&point, &load::<K, T>(&point, points, index));
            if index % 4 == 3 || index + 1 == self.len {
                add(Lanes(core::mem::replace(&mut covariances, [T::ZERO; 4])), weights)?;
            }
        }

        let mut means = [T::ZERO; OUTPUTS];
        for ((mean, sum), output) in means.iter_mut().zip(sums).zip(self.outputs) {
            *mean = (output.mean.at::<T>(&x) + output.scale * sum.total()).finite()?;
        }
        Ok((Query { x, point }, means))
    }
}

/// The point in one lane of the block that `points` starts with. `like` is any point of the same kernel.
#[inline(always)]
pub(super) fn load<K: Kernel, T: Float>(like: &Point<K, T>, points: &[[T; 4]], lane: usize) -> Point<K, T> {
    let mut stored = points.iter();
    K::Shape::map(like, &mut |_: T| stored.next().map_or(T::ZERO, |values| values[lane % 4]))
}

impl<T, K, F, M, const BLOCKS: usize> Posterior<'_, K, F, M, BLOCKS>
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
