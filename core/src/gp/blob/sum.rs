//! The body of a blob that holds a kernel sum.

use super::{Blob, CORRUPT, Fault, HAS_DEVIATIONS, ON_TOP, Version};
use crate::gp::evidence::AsPublished;
use crate::gp::prior::same_kernel_and_noise;
use crate::gp::{Evidence, Output, Posterior, Prediction, Prior, Weights, factor};
use crate::kernel::Point;
use crate::mean::Linear;
use crate::number::Float;
use crate::{Error, Result};

/// How many numbers each array of a kernel sum has, in a blob or in an export.
#[derive(Clone, Copy, Debug)]
pub struct SumSizes {
    points: usize,
    weights: usize,
    factor: usize,
}

impl SumSizes {
    /// For `len` points, about each of which the kernel keeps `width` numbers.
    #[inline(always)]
    pub const fn new(len: usize, width: usize, outputs: usize, has_factor: bool) -> Self {
        let paired = len.next_multiple_of(2);
        let factor = if has_factor { factor::len(factor::blocks(len)) } else { 0 };
        Self { points: paired * width, weights: paired * outputs, factor }
    }

    /// All of them together.
    pub const fn numbers(self) -> usize {
        self.points + self.weights + self.factor
    }
}

/// The golden model's kernel and noise, with a unit's own means.
struct OwnMeans<'a, P, T: Float, const D: usize, const OUTPUTS: usize>(
    &'a P,
    [Output<T, Linear<[T; D]>>; OUTPUTS],
);

impl<T, P, const D: usize, const OUTPUTS: usize> Prior<OUTPUTS> for OwnMeans<'_, P, T, D, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
{
    same_kernel_and_noise!(P, |self| self.0);
    type Mean = Linear<[T; D]>;

    #[inline(always)]
    fn outputs(&self) -> &[Output<T, Self::Mean>; OUTPUTS] {
        &self.1
    }
}

/// A unit's own posterior.
type Own<'a, P, T, const D: usize, const CAPACITY: usize, const OUTPUTS: usize> =
    Posterior<'a, OwnMeans<'a, P, T, D, OUTPUTS>, Weights<'a, T, OUTPUTS, AsPublished>, CAPACITY, OUTPUTS>;

/// One unit's calibration, borrowed from a blob that has passed its checks.
///
/// Each call takes the golden model again, and the unit does not keep it. The optimiser can then see that
/// there is only the one, and fold its constants into the code.
#[derive(Clone, Copy, Debug)]
pub struct Unit<'a, T, const CAPACITY: usize> {
    blob: Blob<'a>,
    numbers: &'a [T],
}

impl<'a, T: Float, const CAPACITY: usize> Unit<'a, T, CAPACITY> {
    /// Checks a blob against the golden model's `fingerprint`.
    pub fn open(bytes: &'a [u8], fingerprint: u32) -> Result<Self> {
        Self::new(Blob::open(bytes)?.require(Version::Sum, fingerprint)?)
    }

    /// Reads a blob that is known to hold a kernel sum for the golden model.
    #[inline(always)]
    pub fn new(blob: Blob<'a>) -> Result<Self> {
        if blob.header().points as usize > CAPACITY {
            return Err(Error::Blob(Fault::Mismatched));
        }
        Ok(Self { blob, numbers: bytemuck::try_cast_slice(blob.body).or(Err(CORRUPT))? })
    }

    /// The blob that it is read from.
    pub fn blob(&self) -> Blob<'a> {
        self.blob
    }

    /// The mean of each output at `x`.
    #[inline(always)]
    pub fn mean_each<P, E, const D: usize, const GOLDEN: usize, const OUTPUTS: usize>(
        &self,
        golden: &Posterior<'_, P, E, GOLDEN, OUTPUTS>,
        x: &[T; D],
    ) -> Result<[T; OUTPUTS]>
    where
        P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
        E: Evidence<T, OUTPUTS>,
    {
        self.answer(golden, x, |own| own.mean_each(x), |mean| mean)
    }

    /// The mean and both standard deviations of each output at `x`.
    #[inline(always)]
    pub fn predict_each<P, E, const D: usize, const GOLDEN: usize, const OUTPUTS: usize>(
        &self,
        golden: &Posterior<'_, P, E, GOLDEN, OUTPUTS>,
        x: &[T; D],
    ) -> Result<[Prediction<T>; OUTPUTS]>
    where
        P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
        E: Evidence<T, OUTPUTS>,
    {
        self.answer(golden, x, |own| own.predict_each(x), |answer| &mut answer.mean)
    }

    /// Asks the unit's own posterior, and adds the golden mean if the unit is on top of it.
    #[inline(always)]
    fn answer<A, P, E, const D: usize, const GOLDEN: usize, const OUTPUTS: usize>(
        &self,
        golden: &Posterior<'_, P, E, GOLDEN, OUTPUTS>,
        x: &[T; D],
        ask: impl FnOnce(&Own<'_, P, T, D, CAPACITY, OUTPUTS>) -> Result<[A; OUTPUTS]>,
        mean_of: impl Fn(&mut A) -> &mut T,
    ) -> Result<[A; OUTPUTS]>
    where
        P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
        E: Evidence<T, OUTPUTS>,
    {
        let (mut numbers, flags, len) =
            (self.numbers, self.blob.header().flags, self.blob.header().points as usize);
        let width = size_of::<Point<P::Kernel>>() / size_of::<T>();
        let sizes = SumSizes::new(len, width, OUTPUTS, flags & HAS_DEVIATIONS != 0);
        let mut take = |count: usize| numbers.split_off(..count).ok_or(CORRUPT);
        let mut outputs =
            [Output { mean: Linear::unchecked(T::ZERO, [T::ZERO; D]), scale: T::ZERO }; OUTPUTS];
        for (output, golden) in outputs.iter_mut().zip(golden.prior.outputs()) {
            let (&intercept, slope) = take(1 + D)?.split_first().ok_or(CORRUPT)?;
            *output = Output {
                mean: Linear::unchecked(intercept, *slope.first_chunk().ok_or(CORRUPT)?),
                scale: golden.scale,
            };
        }
        let points = take(sizes.points)?.as_chunks().0;
        let (weights, factor) = (take(sizes.weights)?.as_chunks().0.as_chunks().0, take(sizes.factor)?);
        let (prior, factor) = (OwnMeans(&golden.prior, outputs), bytemuck::must_cast_slice(factor));
        let mut answers =
            ask(&Posterior::from_parts(prior, len, points, factor, Weights::new(weights, AsPublished)))?;
        if flags & ON_TOP != 0 {
            for (mean, beneath) in answers.iter_mut().map(mean_of).zip(golden.mean_each(x)?) {
                *mean = (*mean + beneath).finite()?;
            }
        }
        Ok(answers)
    }
}
