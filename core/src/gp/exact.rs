//! The exact GP that is conditioned on the device.

use core::f64::consts::TAU;

use heapless::VecView;

use super::posterior::{Scratch, load};
use super::{Output, Posterior, Prediction, Reading, Storage, factor, rounding};
use crate::field::Field;
use crate::kernel::{Kernel, Point, Scalar};
use crate::mean::{self, Mean};
use crate::number::Float;
use crate::vector::{Shape, dot};
use crate::{Error, Range, Result};

/// An exact GP over borrowed [`Storage`], which takes readings one at a time.
///
/// Each reading extends a Cholesky factor in place, in O(n²). `PAIRS` is the capacity in pairs,
/// [`factor::pairs`]`(capacity)`, and is inferred from the storage.
pub struct Gp<'s, K: Kernel, const PAIRS: usize, F = Scalar<K>, M = mean::Zero> {
    kernel: K,
    noise: F,
    output: [Output<Scalar<K>, M>; 1],
    readings: &'s mut VecView<Reading<K::Input, Scalar<K>>>,
    points: &'s mut [[Scalar<K>; 2]],
    /// L⁻¹(y − mean).
    whitened: &'s mut [[Scalar<K>; 2]; PAIRS],
    /// K⁻¹(y − mean).
    weights: &'s mut [[Scalar<K>; 2]; PAIRS],
    factor: &'s mut [Scalar<K>],
    /// The largest ratio of a reading's prior variance to that of the error bar there.
    sharpness: Scalar<K>,
}

impl<'s, T, K, F, const D: usize, const PAIRS: usize> Gp<'s, K, PAIRS, F>
where
    T: Float,
    K: Kernel<Input = [T; D]>,
    F: Field<[T; D]>,
{
    /// A GP with a mean of zero and no readings. `noise` is the standard deviation of a reading: a number
    /// of 0 or more, or any [field](crate::field).
    pub fn new<const N: usize, const WIDTH: usize, const FACTOR: usize>(
        kernel: K,
        noise: F,
        storage: &'s mut Storage<T, D, N, WIDTH, PAIRS, FACTOR>,
    ) -> Result<Self> {
        Gp::with_mean(kernel, noise, mean::Zero, storage)
    }
}

impl<'s, T, K, F, M, const D: usize, const PAIRS: usize> Gp<'s, K, PAIRS, F, M>
where
    T: Float,
    K: Kernel<Input = [T; D]>,
    F: Field<[T; D]>,
    M: Mean<[T; D]>,
{
    const WIDTH: usize = size_of::<Point<K>>() / size_of::<T>();

    /// Like [`new`](Gp::new), with a [mean function](crate::mean).
    pub fn with_mean<const N: usize, const WIDTH: usize, const FACTOR: usize>(
        kernel: K,
        noise: F,
        mean: M,
        storage: &'s mut Storage<T, D, N, WIDTH, PAIRS, FACTOR>,
    ) -> Result<Self> {
        const { assert!(Self::WIDTH <= WIDTH, "this kernel needs a larger `width = …` in `storage!`") };
        noise.check("noise", Range::NonNegative)?;
        let Storage { readings, points, whitened, weights, factor } = storage;
        let output = [Output { mean, scale: T::of(1.0) }];
        let mut gp = Self {
            kernel,
            noise,
            output,
            readings,
            points: points.as_flattened_mut(),
            whitened,
            weights,
            factor,
            sharpness: T::ZERO,
        };
        gp.clear();
        Ok(gp)
    }

    /// Adds the reading `y` at `x`.
    pub fn observe(&mut self, x: &[T; D], y: T) -> Result {
        self.transact(|gp| gp.append(x, y, None))
    }

    /// Adds a reading whose own noise is known. That takes the place of the GP's noise for this reading.
    pub fn observe_with_noise(&mut self, x: &[T; D], y: T, noise: T) -> Result {
        Range::NonNegative.check("noise", [noise])?;
        self.transact(|gp| gp.append(x, y, Some(noise)))
    }

    /// Adds all the readings, or none if one fails. Half the work of adding them one by one.
    pub fn observe_all(&mut self, readings: impl IntoIterator<Item = ([T; D], T)>) -> Result {
        self.transact(|gp| readings.into_iter().try_for_each(|(x, y)| gp.append(&x, y, None)))
    }

    /// Forgets every reading.
    pub fn clear(&mut self) {
        self.truncate(0);
        self.sharpness = T::ZERO;
    }

    /// The mean at `x`, in O(n).
    pub fn mean(&self, x: &[T; D]) -> Result<T> {
        self.posterior().mean(x)
    }

    /// The mean and both standard deviations at `x`, in O(n²).
    pub fn predict(&self, x: &[T; D]) -> Result<Prediction<T>> {
        self.posterior().predict(x)
    }

    /// The log density of the readings under the model. Higher is better when comparing kernels.
    pub fn log_marginal_likelihood(&self) -> T {
        let terms = factor::reciprocal_diagonal(self.factor, self.len()).zip(self.whitened.as_flattened());
        terms.fold(T::ZERO, |sum, (reciprocal, z)| {
            sum + reciprocal.ln() - T::of(0.5) * (z.square() + T::of(TAU).ln())
        })
    }

    /// The GP as it stands, for predicting and sampling.
    #[inline(always)]
    pub fn posterior(&self) -> Posterior<'_, K, F, M, PAIRS> {
        let weights = self.weights.as_chunks().0;
        Posterior::from_parts(
            (&self.kernel, &self.noise),
            &self.output,
            self.len(),
            self.points,
            weights,
            self.factor,
        )
    }

    /// The readings, oldest first.
    pub fn readings(&self) -> &[Reading<[T; D], T>] {
        self.readings
    }

    /// The number of readings.
    pub fn len(&self) -> usize {
        self.readings.len()
    }

    /// Whether there are no readings.
    pub fn is_empty(&self) -> bool {
        self.readings.is_empty()
    }

    /// The most readings that the storage holds.
    pub fn capacity(&self) -> usize {
        self.readings.capacity()
    }

    /// Runs `append`s and brings the weights up to date, or undoes them. An append never changes earlier
    /// rows, so undoing it is exact.
    fn transact(&mut self, appends: impl FnOnce(&mut Self) -> Result) -> Result {
        let (len, sharpness) = (self.len(), self.sharpness);
        let outcome = appends(self).and_then(|()| {
            self.solve_weights();
            self.check_weights()
        });
        if outcome.is_err() {
            self.truncate(len);
            self.sharpness = sharpness;
        }
        outcome
    }

    /// Extends the factor by one row, and leaves the weights behind.
    fn append(&mut self, x: &[T; D], y: T, noise: Option<T>) -> Result {
        let row = self.len();
        if self.readings.is_full() {
            return Err(Error::Full);
        }
        let mut entries = Scratch::<T, PAIRS>::new();
        let query = self.posterior().solve(x, &mut entries)?;
        let usual_noise: T = self.noise.at(x)?;
        let pivot = (query.variance + noise.unwrap_or(usual_noise).square()).finite()?;
        if pivot <= T::ZERO {
            return Err(Error::NotPositiveDefinite { point: row });
        }
        let (entries, reciprocal) = (entries.as_flattened(), pivot.sqrt().recip());
        let expected = self.output[0].mean.at::<T>(x) + dot(&entries, &self.whitened.as_flattened());
        let whitened = (y - expected) * reciprocal;
        let surprise = whitened.square().finite()?;

        // The tightest error bar near this reading, which with no noise at all only the pivot can stand for.
        // A surprising reading makes the mean steeper than the prior expects, so its input counts for more.
        let tightest = if usual_noise > T::ZERO { pivot.clip(T::ZERO, usual_noise.square()) } else { pivot };
        let sharpness = self.kernel.diagonal::<T>(&query.point) / tightest;
        if !(rounding::spares_variance(sharpness)
            && rounding::spares_input(&self.kernel, x, &query.point, tightest / (T::of(1.0) + surprise)))
        {
            return Err(Error::Imprecise { point: row });
        }
        self.sharpness = sharpness.clip(self.sharpness, T::of(f64::INFINITY));

        self.readings.push(Reading { x: *x, y }).map_err(|_| Error::Full)?;
        if row.is_multiple_of(4) {
            let block = factor::len(row / 4)..factor::len(row / 4 + 1);
            self.factor.get_mut(block).unwrap_or_default().fill(T::ZERO);
        }
        factor::set_row(self.factor, row, entries.iter().copied(), reciprocal);
        let mut slots = self.points.iter_mut().skip(row / 2 * Self::WIDTH).map(|pair| &mut pair[row % 2..]);
        K::Shape::visit(&query.point, |value: T| {
            slots.next().into_iter().for_each(|slots| slots.fill(value))
        });
        self.whitened.as_flattened_mut().get_mut(row).into_iter().for_each(|slot| *slot = whitened);
        Ok(())
    }

    fn truncate(&mut self, len: usize) {
        for row in len..self.len().min(4 * factor::blocks(len)) {
            factor::set_row(self.factor, row, core::iter::repeat(T::ZERO), T::ZERO);
        }
        self.readings.truncate(len);
        self.whitened.as_flattened_mut().get_mut(len..).unwrap_or_default().fill(T::ZERO);
        self.solve_weights();
    }

    fn solve_weights(&mut self) {
        let blocks = factor::blocks(self.len());
        *self.weights = *self.whitened;
        factor::solve_transposed(
            self.factor,
            self.weights.as_flattened_mut().get_mut(..4 * blocks).unwrap_or_default(),
        );
    }

    fn check_weights(&self) -> Result {
        let Some(last) = self.readings.last() else { return Ok(()) };
        let like = self.kernel.point::<T>(&last.x)?;
        let mut spread = T::ZERO;
        for (row, &weight) in self.weights.as_flattened().iter().enumerate().take(self.len()) {
            let pair = self.points.get(row / 2 * Self::WIDTH..).unwrap_or_default();
            spread = spread + weight * self.kernel.diagonal::<T>(&load::<K, T>(&like, pair, row)) * weight;
        }
        if rounding::spares_mean(spread, self.sharpness) {
            Ok(())
        } else {
            Err(Error::Imprecise { point: self.len() - 1 })
        }
    }
}
