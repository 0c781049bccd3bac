//! The exact GP that is conditioned on the device.

use core::f64::consts::TAU;

use super::factor::{self, Entry, Removal, Solution};
use super::posterior::Scratch;
use super::storage::{Memory, Tally};
use super::{
    Output, Parts, Posterior, Prediction, Prior, Reading, Storage, Weights, WhenFull, Whitened, points,
    rounding,
};
use crate::field::Field;
use crate::kernel::{Kernel, Point};
use crate::mean::{self, Mean};
use crate::number::{Float, Lift, Number, Working};
use crate::{Error, Range, Result};

/// An exact GP over borrowed [`Storage`], which takes readings and gives them up one at a time.
///
/// Each of those updates a Cholesky factor in place, in O(n²). `PAIRS` is the capacity in pairs,
/// [`factor::pairs`]`(capacity)`, and is inferred from the storage.
pub struct Gp<'s, P: Prior<OUTPUTS>, const PAIRS: usize, const OUTPUTS: usize = 1> {
    pub(super) prior: P,
    pub(super) when_full: WhenFull,
    pub(super) memory: Memory<'s, P::Float, OUTPUTS>,
}

/// A reading as the factor's next row, before anything has changed.
pub(super) struct Row<'v, K: Kernel, T: Float, const OUTPUTS: usize> {
    pub point: Point<K>,
    prior_variance: T::Working,
    entries: Solution<'v, T>,
    /// The reading's variance, given the earlier ones.
    pivot: T::Working,
    /// 1/√`pivot`.
    reciprocal: T::Working,
    whitened: [T; OUTPUTS],
    /// The sum of the squares of `whitened`.
    surprise: T::Working,
}

impl<'s, T, K, F, M, const D: usize, const PAIRS: usize> Gp<'s, Parts<K, F, M>, PAIRS>
where
    T: Float,
    K: Kernel<Input = [T; D]>,
    F: Field<[T; D]>,
    M: Mean<[T; D]>,
{
    /// Like [`new`](Gp::new), with a [mean function](crate::mean).
    pub fn with_mean<const WORDS: usize, const N: usize, const WIDTH: usize>(
        kernel: K,
        noise: F,
        mean: M,
        storage: &'s mut Storage<T, PAIRS, WORDS, N, D, WIDTH>,
    ) -> Result<Self> {
        Self::with_prior(Parts { kernel, noise, outputs: [Output { mean, scale: T::of(1.0) }] }, storage)
    }
}

impl<'s, T, K, F, const D: usize, const PAIRS: usize> Gp<'s, Parts<K, F, mean::Zero>, PAIRS>
where
    T: Float,
    K: Kernel<Input = [T; D]>,
    F: Field<[T; D]>,
{
    /// A GP with a mean of zero and no readings. `noise` is the standard deviation of a reading: a number
    /// of 0 or more, or any [field](crate::field).
    pub fn new<const WORDS: usize, const N: usize, const WIDTH: usize>(
        kernel: K,
        noise: F,
        storage: &'s mut Storage<T, PAIRS, WORDS, N, D, WIDTH>,
    ) -> Result<Self> {
        Self::with_mean(kernel, noise, mean::Zero, storage)
    }
}

impl<'s, T, P, const D: usize, const PAIRS: usize, const OUTPUTS: usize> Gp<'s, P, PAIRS, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
{
    /// Like [`new`](Gp::new), for any prior and any number of outputs.
    pub fn with_prior<const WORDS: usize, const N: usize, const WIDTH: usize>(
        prior: P,
        storage: &'s mut Storage<T, PAIRS, WORDS, N, D, WIDTH, OUTPUTS>,
    ) -> Result<Self> {
        prior.noise().check("noise", Range::NonNegative)?;
        prior.outputs().iter().try_for_each(|output| Range::Positive.check("scale", [output.scale]))?;
        let mut gp = Self::resume(prior, storage);
        gp.clear();
        Ok(gp)
    }

    /// Carries on from what a GP with the same prior left in `storage`.
    #[inline(always)]
    pub fn resume<const WORDS: usize, const N: usize, const WIDTH: usize>(
        prior: P,
        storage: &'s mut Storage<T, PAIRS, WORDS, N, D, WIDTH, OUTPUTS>,
    ) -> Self {
        const {
            let fits = size_of::<Point<P::Kernel>>() <= WIDTH * size_of::<T>();
            assert!(fits, "this kernel needs a larger `width = …` in `storage!`")
        };
        Self::from_parts(prior, storage.memory())
    }
}

impl<T: Float, P: Prior<Float = T>, const PAIRS: usize> Gp<'_, P, PAIRS> {
    /// Adds the reading `y` at `x`. If the storage is full, it does as [`when_full`](Self::when_full) says.
    pub fn observe(&mut self, x: &P::Input, y: T) -> Result {
        self.observe_each(x, &[y], None)
    }

    /// Adds a reading whose own noise is known. That takes the place of the GP's noise for this reading.
    pub fn observe_with_noise(&mut self, x: &P::Input, y: T, noise: T) -> Result {
        self.observe_each(x, &[y], Some(noise))
    }

    /// Adds all the readings, or none if one fails. It drops no earlier reading to make room.
    pub fn observe_all(&mut self, readings: impl IntoIterator<Item = (P::Input, T)>) -> Result {
        let before = *self.memory.tally;
        let outcome = readings.into_iter().try_for_each(|(x, y)| self.learn(x.as_ref(), &[y], None, None));
        if outcome.is_err() {
            // A new row never changes earlier ones, so this is exact.
            self.truncate(before.len as usize);
            *self.memory.tally = before;
        }
        outcome
    }

    /// The mean at `x`, in O(n²). [`with_weights`](Self::with_weights) gives many in O(n) each.
    pub fn mean(&self, x: &P::Input) -> Result<T> {
        self.check_precision()?;
        self.posterior().mean(x)
    }

    /// The mean and both standard deviations at `x`, in O(n²). Like [`mean`](Self::mean), it first
    /// [checks its precision](Self::check_precision).
    pub fn predict(&self, x: &P::Input) -> Result<Prediction<T>> {
        self.check_precision()?;
        self.posterior().predict(x)
    }

    /// The log density of the readings under the model. Higher is better when comparing kernels.
    pub fn log_marginal_likelihood(&self) -> T {
        let scale = self.prior.outputs()[0].scale;
        let terms = factor::reciprocal_diagonal::<T>(self.memory.factor).zip(self.memory.whitened.iter());
        terms.take(self.len()).fold(T::ZERO, |sum, (reciprocal, [z])| {
            sum + (reciprocal.float() / scale).ln() - T::of(0.5) * (z.square() + T::of(TAU).ln())
        })
    }
}

impl<'s, T: Float, P: Prior<OUTPUTS, Float = T>, const PAIRS: usize, const OUTPUTS: usize>
    Gp<'s, P, PAIRS, OUTPUTS>
{
    /// For the host, whose sizes are known only at run time.
    #[doc(hidden)]
    #[inline(always)]
    pub fn from_parts(prior: P, memory: Memory<'s, T, OUTPUTS>) -> Self {
        Self { prior, when_full: WhenFull::Refuse, memory }
    }

    /// Adds a reading of every output, with its own `noise` in the kernel's units if that is known.
    #[inline]
    pub fn observe_each(&mut self, x: &P::Input, y: &[T; OUTPUTS], noise: Option<T>) -> Result {
        self.learn(x.as_ref(), y, noise, self.leaving())
    }

    /// Forgets every reading.
    pub fn clear(&mut self) {
        *self.memory.tally = Tally::EMPTY;
    }

    /// Fails with [`Error::Imprecise`] while the readings fit the kernel so badly that rounding may be large beside the
    /// error bars. A window takes such readings, since it has to follow a step change, and recovers as they leave.
    #[inline(always)]
    pub fn check_precision(&self) -> Result {
        let Tally { strain, sharpness, .. } = *self.memory.tally;
        let is_sound = rounding::spares_mean::<T>(Lift::lift(strain), Lift::lift(sharpness));
        is_sound.then_some(()).ok_or(Error::Imprecise { point: self.len().saturating_sub(1) })
    }

    /// The GP as it stands, for predicting, slopes, sampling and choosing. It answers whatever
    /// [`check_precision`](Self::check_precision) says.
    #[inline(always)]
    pub fn posterior(&self) -> Posterior<'_, &P, Whitened<'_, T, OUTPUTS>, PAIRS, OUTPUTS> {
        let Memory { points, whitened, factor, .. } = &self.memory;
        super::storage::posterior(&self.prior, self.len(), points, whitened, factor)
    }

    /// The same, with means in O(n). It solves for the `weights` once, in O(n²), and lends them to the result.
    pub fn with_weights<'w>(
        &'w self,
        weights: &'w mut [[[T; 2]; OUTPUTS]; PAIRS],
    ) -> Posterior<'w, &'w P, Weights<'w, T, OUTPUTS>, PAIRS, OUTPUTS> {
        let weights = Weights::new(self.posterior().solve_weights(weights), ());
        Posterior::from_parts(&self.prior, self.len(), self.memory.points, self.memory.factor, weights)
    }

    /// Reading number `index`, from the oldest.
    #[inline(always)]
    pub(super) fn reading(&self, index: usize) -> Option<Reading<'_, T>> {
        let (size, inputs) = (self.memory.sizes.reading(), self.memory.sizes.inputs);
        let (&noise, rest) = self.memory.readings.get(index * size..(index + 1) * size)?.split_last()?;
        rest.split_at_checked(inputs).map(|(x, y)| Reading { x, y, noise })
    }

    /// The readings, oldest first.
    pub fn readings(&self) -> impl Iterator<Item = Reading<'_, T>> {
        (0..self.len()).map_while(|index| self.reading(index))
    }

    /// The number of readings.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.capacity().min(self.memory.tally.len as usize)
    }

    /// Whether there are no readings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The most readings that the storage holds.
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.memory.sizes.capacity
    }

    /// Adds a reading, in place of the one that is `leaving`. All that can fail comes before the first write.
    #[inline]
    fn learn(&mut self, x: &[T], y: &[T; OUTPUTS], noise: Option<T>, leaving: Option<usize>) -> Result {
        let len = self.len();
        if len == self.capacity() && leaving.is_none() {
            return Err(Error::Full);
        }
        noise.map_or(Ok(()), |noise| Range::NonNegative.check("noise", [noise]))?;
        let (mut scratch, usual_noise) = (Scratch::<T, PAIRS>::new(), self.posterior().noise(x)?);
        let noise = noise.unwrap_or(usual_noise.float());
        let row = self.prepare(Reading { x, y, noise }, &mut scratch)?;
        *self.memory.tally = self.admit(x, &row, usual_noise)?;

        let like = row.point.clone();
        let index = match leaving {
            Some(leaving) => self.replace(leaving, row),
            None => self.append(row),
        };
        let size = self.memory.sizes.reading();
        let slots = self.memory.readings.get_mut(index * size..).unwrap_or_default();
        if let Some((inputs, rest)) = slots.split_at_mut_checked(x.len()) {
            inputs.iter_mut().zip(x).for_each(|(slot, x)| *slot = *x);
            if let Some((outputs, [own, ..])) = rest.split_first_chunk_mut() {
                (*outputs, *own) = (*y, noise);
            }
        }
        self.review_strain(&like);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn prepare<'v>(
        &self,
        Reading { x, y, noise }: Reading<'_, T>,
        scratch: &'v mut Scratch<T, PAIRS>,
    ) -> Result<Row<'v, P::Kernel, T, OUTPUTS>> {
        let solved = self.posterior().solve(x, Some(T::Working::lift(noise).square()), scratch)?;
        // Below this `admit` refuses. Readings that it once let in must go in again, however they round.
        let (pivot, least) = (solved.unexplained, rounding::least_variance::<T>(solved.prior_variance));
        let reciprocal = pivot.if_less(least, || least, || pivot).sqrt().recip();
        let (mut whitened, mut surprise) = ([T::ZERO; OUTPUTS], T::Working::of(0.0));
        for (((slot, y), mean), output) in
            whitened.iter_mut().zip(y).zip(solved.means).zip(self.prior.outputs())
        {
            let z = (T::Working::lift(y.finite()?) - mean) * reciprocal / Lift::lift(output.scale);
            (*slot, surprise) = (z.float(), surprise + z.square());
        }
        surprise.float().finite()?;
        let (point, prior_variance, entries) = (solved.point, solved.prior_variance, solved.v);
        Ok(Row { point, prior_variance, entries, pivot, reciprocal, whitened, surprise })
    }

    /// The tally with this row in it, unless the row would break the factor or drown in rounding.
    #[inline(always)]
    pub(super) fn admit(
        &self,
        x: &[T],
        row: &Row<'_, P::Kernel, T, OUTPUTS>,
        usual_noise: T::Working,
    ) -> Result<Tally<T>> {
        let (&Row { pivot, prior_variance: variance, surprise, .. }, tally) = (row, *self.memory.tally);
        let (zero, one, point) = (T::Working::of(0.0), T::Working::of(1.0), self.len());
        if pivot <= variance * Number::of(4.0 * T::EPSILON) {
            return Err(Error::NotPositiveDefinite { point });
        }
        // The tightest error bar near this reading, which with no noise at all only the pivot can stand for.
        let usual = usual_noise.square();
        let tightest = if usual > zero && usual < pivot { usual } else { pivot };
        let (own, most): (_, T::Working) = (one + variance / tightest, Lift::lift(tally.sharpness));
        let sharpness = if own > most { own } else { most };
        let own_strain = surprise * rounding::strain_of_a_surprise(row.reciprocal, tightest, variance);
        let strain = own_strain + Lift::lift(tally.strain);
        // A window has to ride out a step change, and withholds its answers instead. It refuses only a reading so wild
        // that its rounding would outlast it. A surprising reading also makes the mean steeper than the prior
        // expects, so its input counts for more.
        let (load, leeway) = match self.when_full {
            WhenFull::Refuse => (strain, tightest / (one + surprise)),
            _ => (surprise, tightest),
        };
        let is_sound = tightest >= rounding::least_variance::<T>(variance)
            && rounding::spares_mean::<T>(load, sharpness)
            && rounding::spares_input(self.prior.kernel(), (x, &row.point, variance), leeway);
        is_sound
            .then_some(Tally { sharpness: sharpness.float(), strain: strain.float(), ..tally })
            .ok_or(Error::Imprecise { point })
    }

    /// Writes a row after the last, and gives its index.
    #[inline(always)]
    pub(super) fn append(&mut self, row: Row<'_, P::Kernel, T, OUTPUTS>) -> usize {
        let (index, pivot) = (self.len(), factor::pivot::<T>(row.reciprocal, row.entries.power));
        if index.is_multiple_of(4) {
            factor::truncate::<T>(self.memory.factor, index);
        }
        factor::set_row(self.memory.factor, index, row.entries.entries, Entry::<T>::in_row, pivot);
        self.finish(index, &row.point, row.whitened)
    }

    /// Removes a reading and writes a row last. The row goes through the removal with the others, so it needs no
    /// room of its own.
    #[inline(never)]
    fn replace(&mut self, leaving: usize, row: Row<'_, P::Kernel, T, OUTPUTS>) -> usize {
        let (len, Solution { entries, power }) = (self.len(), row.entries);
        let mut removal: Removal<T, PAIRS, OUTPUTS> = self.start_removal(leaving, &row.point);
        entries.iter_mut().for_each(|entry| *entry = entry.in_row());
        let pivot = factor::pivot::<T>(row.reciprocal, power);
        let whitened = removal.move_up(self.memory.factor, len, entries, pivot, row.whitened);
        self.finish(len - 1, &row.point, whitened)
    }

    #[inline(always)]
    fn finish(&mut self, index: usize, point: &Point<P::Kernel>, whitened: [T; OUTPUTS]) -> usize {
        points::store::<P::Kernel, T>(self.memory.points, index, point);
        self.memory.whitened.get_mut(index).into_iter().for_each(|slot| *slot = whitened);
        self.memory.tally.len = index as u32 + 1;
        index
    }

    pub(super) fn truncate(&mut self, len: usize) {
        factor::truncate::<T>(self.memory.factor, len);
        self.memory.tally.len = len as u32;
    }
}
