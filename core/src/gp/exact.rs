//! The exact GP that learns on the device.

use core::f64::consts::TAU;
use core::fmt;

use super::factor::{self, Entry, Removal, Solution};
use super::posterior::Scratch;
use super::storage::{Holds, StorageView, Tally, check_width};
use super::{
    Output, Parts, Posterior, Prediction, Prior, Reading, Storage, WeightRoom, Weights, WhenFull, Whitened,
    points, rounding,
};
use crate::field::Field;
use crate::kernel::{Inputs, Kernel, Point, Scalar};
use crate::mean::{self, Mean};
use crate::number::{Float, Lift, Number, Working};
use crate::vector::{AsInput, Vector, each};
use crate::{Error, Range, Result};

/// A GP with the kernel `K`, which keeps up to `CAPACITY` readings in borrowed [`Storage`].
///
/// `F` is the type of the noise and `M` that of the mean. Leave them out for a plain number and a mean of zero.
///
/// ```
/// use kriglet::{Gp, kernel::Matern52};
///
/// #[derive(Debug)]
/// struct Sensor<'s> {
///     offset: Gp<'s, Matern52<[f32; 1]>, 32>,
/// }
///
/// let mut storage = <kriglet::storage![f32, capacity = 32]>::new();
/// let mut sensor = Sensor { offset: Gp::new(Matern52::new([2.0])?, 0.05, &mut storage)? };
/// sensor.offset.observe(&[21.5], 0.3)?;
/// # Ok::<(), kriglet::Error>(())
/// ```
pub type Gp<'s, K, const CAPACITY: usize, F = Scalar<K>, M = mean::Zero, const OUTPUTS: usize = 1> =
    Exact<'s, Parts<K, F, M, OUTPUTS>, CAPACITY, OUTPUTS>;

/// A [`Gp`] with any [`Prior`], such as one that an export keeps in flash.
///
/// It takes readings and gives them up one at a time. Each of those updates a Cholesky factor in place, in O(n²).
pub struct Exact<'s, P: Prior<OUTPUTS>, const CAPACITY: usize, const OUTPUTS: usize = 1> {
    pub(super) prior: P,
    pub(super) when_full: WhenFull,
    pub(super) storage: StorageView<'s, P::Float, Inputs<P::Kernel, P::Float>, OUTPUTS>,
}

impl<P: Prior<OUTPUTS>, const CAPACITY: usize, const OUTPUTS: usize> fmt::Debug
    for Exact<'_, P, CAPACITY, OUTPUTS>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gp")
            .field("len", &self.len())
            .field("capacity", &self.capacity())
            .field("when_full", &self.when_full)
            .finish()
    }
}

#[cfg(feature = "defmt")]
impl<P: Prior<OUTPUTS>, const CAPACITY: usize, const OUTPUTS: usize> defmt::Format
    for Exact<'_, P, CAPACITY, OUTPUTS>
{
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(
            f,
            "Gp {{ len: {}, capacity: {}, when_full: {} }}",
            self.len(),
            self.capacity(),
            self.when_full
        );
    }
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

impl<'s, T: Float, K: Kernel<Input = [T; D]>, F: Field<[T; D]>, const D: usize, const CAPACITY: usize>
    Gp<'s, K, CAPACITY, F>
{
    /// A GP with a mean of zero and no readings. `noise` is the standard deviation of a reading: a number
    /// of 0 or more, or any [field](crate::field).
    ///
    /// Fails with [`Error::NoiseTooSmall`] if it is clear already that no reading could be taken with this noise.
    pub fn new<const PAIRS: usize, const FACTOR: usize>(
        kernel: K,
        noise: F,
        storage: &'s mut Storage<T, CAPACITY, D, 1, impl Holds<K>, PAIRS, FACTOR>,
    ) -> Result<Self> {
        Self::with_mean(kernel, noise, mean::Zero, storage)
    }
}

impl<'s, T, K, F, M, const D: usize, const CAPACITY: usize> Gp<'s, K, CAPACITY, F, M>
where
    T: Float,
    K: Kernel<Input = [T; D]>,
    F: Field<[T; D]>,
    M: Mean<[T; D]>,
{
    /// Like [`new`](Exact::new), with a mean: a plain number, or a [function](crate::mean).
    pub fn with_mean<const PAIRS: usize, const FACTOR: usize>(
        kernel: K,
        noise: F,
        mean: M,
        storage: &'s mut Storage<T, CAPACITY, D, 1, impl Holds<K>, PAIRS, FACTOR>,
    ) -> Result<Self> {
        Self::with_prior(Parts { kernel, noise, outputs: [Output { mean, scale: T::of(1.0) }] }, storage)
    }
}

impl<'s, T, P, const D: usize, const CAPACITY: usize, const OUTPUTS: usize> Exact<'s, P, CAPACITY, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
{
    /// Like [`new`](Exact::new), for any prior and any number of outputs.
    pub fn with_prior<const PAIRS: usize, const FACTOR: usize>(
        prior: P,
        storage: &'s mut Storage<T, CAPACITY, D, OUTPUTS, impl Holds<P::Kernel>, PAIRS, FACTOR>,
    ) -> Result<Self> {
        prior.noise().check("noise", Range::NonNegative)?;
        for Output { mean, scale } in prior.outputs() {
            mean.check().and(Range::Positive.check("scale", [*scale]))?;
        }
        let least = rounding::least_variance::<T>(Lift::lift(prior.kernel().least_variance()?));
        if prior
            .noise()
            .plain()
            .is_some_and(|noise| noise > T::ZERO && T::Working::lift(noise).square() < least)
        {
            let remedy = match size_of::<T>() {
                4 => {
                    "use f64, or give a mean and a smaller variance: f32 needs a noise of 0.8% of the kernel's std"
                }
                _ => "give a mean and a smaller variance, or allow more noise",
            };
            return Err(Error::NoiseTooSmall { remedy });
        }
        storage.clear();
        Ok(Self::resume(prior, storage))
    }

    /// Carries on from what a GP with the same prior left in `storage`.
    #[inline(always)]
    pub fn resume<Slot: Holds<P::Kernel>, const PAIRS: usize, const FACTOR: usize>(
        prior: P,
        storage: &'s mut Storage<T, CAPACITY, D, OUTPUTS, Slot, PAIRS, FACTOR>,
    ) -> Self {
        const { check_width(size_of::<Point<P::Kernel>>() / size_of::<T>(), size_of::<Slot>() / size_of::<T>()) };
        Self::on_view(prior, storage.as_mut_view())
    }
}

impl<T: Float, P: Prior<Float = T>, const CAPACITY: usize> Exact<'_, P, CAPACITY> {
    /// Adds the reading `y` at `x`. If the storage is full, it does as [`when_full`](Self::when_full) says.
    pub fn observe(&mut self, x: &impl AsInput<P::Input>, y: T) -> Result {
        self.observe_each(x, &[y], None)
    }

    /// Adds a reading whose own noise is known. That takes the place of the GP's noise for this reading.
    pub fn observe_with_noise(&mut self, x: &impl AsInput<P::Input>, y: T, noise: T) -> Result {
        self.observe_each(x, &[y], Some(noise))
    }

    /// Adds all the readings, or none if one fails. It drops no earlier reading to make room.
    pub fn observe_all(&mut self, readings: impl IntoIterator<Item = (impl AsInput<P::Input>, T)>) -> Result {
        let before = *self.storage.tally;
        let outcome = readings.into_iter().try_for_each(|(x, y)| self.learn(x.values(), &[y], None, None));
        if outcome.is_err() {
            // A new row never changes earlier ones, so this is exact.
            self.truncate(before.len as usize);
            self.storage.readings.truncate(before.len as usize);
            *self.storage.tally = before;
        }
        outcome
    }

    /// The mean at `x`, in O(n²). [`with_weights`](Self::with_weights) gives many in O(n) each.
    pub fn mean(&self, x: &impl AsInput<P::Input>) -> Result<T> {
        self.check_precision()?;
        self.posterior().mean(x)
    }

    /// The mean and both standard deviations at `x`, in O(n²). Like [`mean`](Self::mean), it first
    /// [checks its precision](Self::check_precision).
    pub fn predict(&self, x: &impl AsInput<P::Input>) -> Result<Prediction<T>> {
        self.check_precision()?;
        self.posterior().predict(x)
    }

    /// The log density of the readings under the model. Higher is better when comparing kernels.
    pub fn log_marginal_likelihood(&self) -> T {
        let scale = self.prior.outputs()[0].scale;
        let terms = factor::reciprocal_diagonal::<T>(self.storage.factor).zip(self.storage.whitened.iter());
        terms.take(self.len()).fold(T::ZERO, |sum, (reciprocal, [z])| {
            sum + (reciprocal.float() / scale).ln() - T::of(0.5) * (z.square() + T::of(TAU).ln())
        })
    }
}

impl<'s, T: Float, P: Prior<OUTPUTS, Float = T>, const CAPACITY: usize, const OUTPUTS: usize>
    Exact<'s, P, CAPACITY, OUTPUTS>
{
    /// Like [`resume`](Self::resume), for a program whose sizes are known only at run time. `CAPACITY` then only has to
    /// be as large as that of the storage.
    pub fn on_view(prior: P, storage: StorageView<'s, T, Inputs<P::Kernel, T>, OUTPUTS>) -> Self {
        Self { prior, when_full: WhenFull::Refuse, storage }
    }

    /// Adds a reading of every output, with its own `noise` in the kernel's units if that is known.
    #[inline]
    pub fn observe_each(&mut self, x: &impl AsInput<P::Input>, y: &[T; OUTPUTS], noise: Option<T>) -> Result {
        self.learn(x.values(), y, noise, self.leaving())
    }

    /// Forgets every reading.
    pub fn clear(&mut self) {
        *self.storage.tally = Tally::EMPTY;
        self.storage.readings.clear();
    }

    /// Fails with [`Error::Imprecise`] while the readings fit the kernel so badly that rounding may be large beside the
    /// error bars. A window takes such readings, since it has to follow a step change, and recovers as they leave.
    #[inline(always)]
    pub fn check_precision(&self) -> Result {
        let Tally { strain, sharpness, .. } = *self.storage.tally;
        let is_sound = rounding::spares_mean::<T>(Lift::lift(strain), Lift::lift(sharpness));
        is_sound.then_some(()).ok_or(Error::Imprecise { point: self.len().saturating_sub(1) })
    }

    /// The GP as it stands, for predicting, slopes, sampling and choosing. It answers whatever
    /// [`check_precision`](Self::check_precision) says.
    #[inline(always)]
    pub fn posterior(&self) -> Posterior<'_, &P, Whitened<'_, T, OUTPUTS>, CAPACITY, OUTPUTS> {
        let StorageView { points, whitened, factor, .. } = &self.storage;
        super::storage::posterior(&self.prior, self.len(), points, whitened, factor)
    }

    /// The same, with means in O(n). It works out a weight for each reading once, in O(n²), and keeps them in `room`.
    pub fn with_weights<'w>(
        &'w self,
        room: &'w mut WeightRoom<T, CAPACITY, OUTPUTS>,
    ) -> Posterior<'w, &'w P, Weights<'w, T, OUTPUTS>, CAPACITY, OUTPUTS> {
        let weights = Weights::new(self.posterior().solve_weights(room), ());
        Posterior::from_parts(&self.prior, self.len(), self.storage.points, self.storage.factor, weights)
    }

    /// The readings, oldest first.
    pub fn readings(&self) -> core::slice::Iter<'_, Reading<T, Inputs<P::Kernel, T>, OUTPUTS>> {
        self.storage.readings.iter()
    }

    /// The number of readings.
    pub fn len(&self) -> usize {
        self.capacity().min(self.storage.tally.len as usize)
    }

    /// Whether there are no readings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The most readings that the storage holds.
    pub fn capacity(&self) -> usize {
        self.storage.whitened.len()
    }

    /// Adds a reading, in place of the one that is `leaving`. All that can fail comes before the first write.
    #[inline]
    fn learn(&mut self, x: &[T], y: &[T; OUTPUTS], noise: Option<T>, leaving: Option<usize>) -> Result {
        let len = self.len();
        if len == self.capacity() && leaving.is_none() {
            return Err(Error::Full);
        }
        noise.map_or(Ok(()), |noise| Range::NonNegative.check("noise", [noise]))?;
        let (mut scratch, usual_noise) = (Scratch::<T, CAPACITY>::new(), self.posterior().noise(x)?);
        let noise = noise.unwrap_or(usual_noise.float());
        let row = self.prepare(x, y, noise, &mut scratch)?;
        *self.storage.tally = self.admit(x, &row, usual_noise)?;

        let like = row.point.clone();
        match leaving {
            Some(leaving) => self.replace(leaving, row),
            None => self.append(row),
        }
        let reading = Reading { x: P::Input::collect(each(&x)), y: *y, noise };
        self.storage.readings.push(reading).or(Err(Error::Damaged))?;
        self.review_strain(&like);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn prepare<'v>(
        &self,
        x: &[T],
        y: &[T; OUTPUTS],
        noise: T,
        scratch: &'v mut Scratch<T, CAPACITY>,
    ) -> Result<Row<'v, P::Kernel, T, OUTPUTS>> {
        let solved = self.posterior().solve(x, Some(T::Working::lift(noise).square()), scratch)?;
        // `admit` refuses a new reading whose pivot is this small. A reading that is being fitted again must not fail,
        // however it rounds this time, so its pivot is raised to the limit.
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

    /// Gives the tally with this row counted, or refuses the row if it would break the factor or lose too much to rounding.
    #[inline(always)]
    pub(super) fn admit(
        &self,
        x: &[T],
        row: &Row<'_, P::Kernel, T, OUTPUTS>,
        usual_noise: T::Working,
    ) -> Result<Tally<T>> {
        let (&Row { pivot, prior_variance: variance, surprise, .. }, tally) = (row, *self.storage.tally);
        let (zero, one, point) = (T::Working::of(0.0), T::Working::of(1.0), self.len());
        if pivot <= variance * Number::of(4.0 * T::EPSILON) {
            return Err(Error::NotPositiveDefinite { point });
        }
        // The smallest variance that an answer near this reading can have is that of the noise. With no noise, the
        // pivot stands in for it.
        let usual = usual_noise.square();
        let tightest = if usual > zero && usual < pivot { usual } else { pivot };
        let (own, most): (_, T::Working) = (one + variance / tightest, Lift::lift(tally.sharpness));
        let sharpness = if own > most { own } else { most };
        let own_strain = surprise * rounding::strain_of_a_surprise(row.reciprocal, tightest, variance);
        let strain = own_strain + Lift::lift(tally.strain);
        // A GP that keeps every reading refuses this one if all of them together would lose too much to rounding. A
        // surprising reading also makes the mean steeper, so an error in its input is allowed less `leeway`.
        //
        // A window must be able to follow a jump, so it judges this reading alone. While all its readings together are
        // too much, `check_precision` withholds its answers.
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

    /// Writes a row after the last.
    #[inline(always)]
    pub(super) fn append(&mut self, row: Row<'_, P::Kernel, T, OUTPUTS>) {
        let (index, pivot) = (self.len(), factor::pivot::<T>(row.reciprocal, row.entries.power));
        if index.is_multiple_of(4) {
            factor::truncate::<T>(self.storage.factor, index);
        }
        factor::set_row::<T, _>(self.storage.factor, index, row.entries.entries, Entry::<T>::in_row, pivot);
        self.finish(index, &row.point, row.whitened);
    }

    /// Removes one reading and adds `row`. The removal moves every later row up by one, and the new row is treated as the
    /// last of those, so a full factor needs no spare row.
    #[inline(never)]
    fn replace(&mut self, leaving: usize, row: Row<'_, P::Kernel, T, OUTPUTS>) {
        let (len, Solution { entries, power }) = (self.len(), row.entries);
        let mut removal: Removal<T, CAPACITY, OUTPUTS> = self.start_removal(leaving, &row.point);
        entries.iter_mut().for_each(|entry| *entry = entry.in_row());
        let pivot = factor::pivot::<T>(row.reciprocal, power);
        let whitened = removal.move_up(self.storage.factor, len, entries, pivot, row.whitened);
        self.finish(len - 1, &row.point, whitened);
    }

    #[inline(always)]
    fn finish(&mut self, index: usize, point: &Point<P::Kernel>, whitened: [T; OUTPUTS]) {
        points::store::<P::Kernel, T>(self.storage.points, index, point);
        self.storage.whitened.get_mut(index).into_iter().for_each(|slot| *slot = whitened);
        self.storage.tally.len = index as u32 + 1;
    }

    pub(super) fn truncate(&mut self, len: usize) {
        factor::truncate::<T>(self.storage.factor, len);
        self.storage.tally.len = len as u32;
    }
}
