//! The exact GP that is conditioned on the device.

use core::f64::consts::TAU;

use heapless::VecView;

use super::posterior::{Scratch, load};
use super::{Output, Posterior, Prediction, Reading, Storage, factor};
use crate::field::Field;
use crate::kernel::{Kernel, Point, Scalar};
use crate::mean::{self, Mean};
use crate::number::Float;
use crate::vector::{Shape, dot};
use crate::{Error, Range, Result};

/// The least share of a reading's prior variance that may be left once the others are known, in units of
/// the number type's epsilon. Rounding moves a variance by a few such units.
const LEAST_PIVOT: f64 = 200.0;
/// The most that rounding may be expected to move a mean, in standard deviations.
const MEAN_TOLERANCE: f64 = 0.05;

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
        let before = self.len();
        let outcome = appends(self).and_then(|()| {
            self.solve_weights();
            self.check_weights()
        });
        if outcome.is_err() {
            self.truncate(before);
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
        let noise = noise.map_or_else(|| self.noise.at::<T>(x), Ok)?;
        let pivot = (query.variance + noise.square()).finite()?;
        if pivot <= T::ZERO {
            return Err(Error::NotPositiveDefinite { point: row });
        }
        if pivot < T::of(LEAST_PIVOT * T::EPSILON) * self.kernel.diagonal::<T>(&query.point) {
            return Err(Error::Imprecise { point: row });
        }
        let (entries, reciprocal) = (entries.as_flattened(), pivot.sqrt().recip());
        let expected = self.output[0].mean.at::<T>(x) + dot(&entries, &self.whitened.as_flattened());
        let whitened = (y - expected) * reciprocal;
        whitened.square().finite()?;

        self.readings.push(Reading { x: *x, y }).map_err(|_| Error::Full)?;
        if row % 4 == 0 {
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

    /// Large weights of opposite sign cancel in the mean and leave their rounding errors behind. Those add
    /// up like ε √(k(x, x) Σ wᵢ² k(xᵢ, xᵢ)), which must be small beside the tightest error bar.
    fn check_weights(&self) -> Result {
        let Some(last) = self.readings.last() else { return Ok(()) };
        let like = self.kernel.point::<T>(&last.x)?;
        let (mut spread, mut tightest) = (T::ZERO, T::ZERO);
        let rows = factor::reciprocal_diagonal(self.factor, self.len()).zip(self.weights.as_flattened());
        for (row, (reciprocal, &weight)) in rows.enumerate() {
            let block = self.points.get(row / 2 * Self::WIDTH..).unwrap_or_default();
            let variance = self.kernel.diagonal::<T>(&load::<K, T>(&like, block, row));
            spread = spread + weight * variance * weight;
            tightest = tightest.clip(variance * reciprocal * reciprocal, T::of(f64::INFINITY));
        }
        let limit = T::of(MEAN_TOLERANCE / T::EPSILON).square();
        if spread * tightest <= limit { Ok(()) } else { Err(Error::Imprecise { point: self.len() - 1 }) }
    }
}
