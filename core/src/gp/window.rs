//! Letting readings go, and moving those that stay.

use super::factor::{self, Removal};
use super::posterior::Scratch;
use super::saved::{self, Saved};
use super::{Gp, Prior, Reading, Verdict, Watch, points, rounding};
use crate::field::Field;
use crate::kernel::{Kernel, Point, stored_point};
use crate::mean::Mean;
use crate::number::{Float, Lift, Number, Working};
use crate::vector::{Shape, Vector, each};
use crate::{Error, Range, Result};

/// What a full [`Gp`] does with one more reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum WhenFull {
    /// Fails with [`Error::Full`].
    Refuse,
    /// Forgets the oldest reading: a sliding window, which follows drift.
    DropOldest,
    /// Forgets the [least informative](Gp::least_informative) reading, which keeps the inputs covered.
    DropLeastInformative,
}

impl<T: Float, P: Prior<OUTPUTS, Float = T>, const PAIRS: usize, const OUTPUTS: usize>
    Gp<'_, P, PAIRS, OUTPUTS>
{
    /// The GP, with this way of taking a reading once it is full. It starts as [`WhenFull::Refuse`].
    #[must_use]
    #[inline(always)]
    pub fn when_full(self, when_full: WhenFull) -> Self {
        Self { when_full, ..self }
    }

    /// The index of the reading that the next one would replace, if any.
    #[inline(always)]
    pub fn leaving(&self) -> Option<usize> {
        match self.when_full {
            _ if self.len() < self.capacity() => None,
            WhenFull::Refuse => None,
            WhenFull::DropOldest => (!self.is_empty()).then_some(0),
            WhenFull::DropLeastInformative => self.least_informative(),
        }
    }

    /// Learns from a reading unless the `watch` finds it an outlier. After a change, it starts again from this one.
    pub fn observe_watched(
        &mut self,
        watch: &mut Watch<T>,
        x: &P::Input,
        y: &[T; OUTPUTS],
    ) -> Result<Verdict> {
        watch.screen(&self.posterior().predict_each(x)?, y, |has_changed| {
            let before = *self.memory.tally;
            if has_changed {
                self.clear();
            }
            self.observe_each(x, y, None).inspect_err(|_| *self.memory.tally = before)
        })
    }

    /// The index of the reading that adds least information to those older than it, in O(n). That is the one whose
    /// variance, given them, is the smallest multiple of its noise's.
    pub fn least_informative(&self) -> Option<usize> {
        let rows = self.readings().zip(factor::reciprocal_diagonal::<T>(self.memory.factor));
        // With no noise at all, the variance alone decides.
        let redundancy = rows
            .map(|(reading, reciprocal)| (T::Working::of(1e-18) + Lift::lift(reading.noise)) * reciprocal);
        redundancy
            .enumerate()
            .reduce(|most, next| if next.1 > most.1 { next } else { most })
            .map(|(index, _)| index)
    }

    /// Forgets reading number `index`, counted from the oldest, in O(n²).
    pub fn remove(&mut self, index: usize) -> Result {
        Range::ReadingIndex.require("index", index < self.len())?;
        let like = stored_point(self.prior.kernel(), self.reading(index).ok_or(Error::Full)?.x)?;
        self.start_removal(index, &like);
        self.truncate(self.len() - 1);
        self.count_strain(&like);
        Ok(())
    }

    /// A window's tally errs high, and counts readings that have left, so it is counted again before it stops an answer.
    #[inline(always)]
    pub(super) fn review_strain(&mut self, like: &Point<P::Kernel>) {
        if self.when_full != WhenFull::Refuse && self.check_precision().is_err() {
            self.count_strain(like);
        }
    }

    /// Works the tally's strain out from the readings that are held now. `like` is any point.
    #[inline(never)]
    fn count_strain(&mut self, like: &Point<P::Kernel>) {
        let (mut strain, width) = (T::Working::of(0.0), <P::Kernel as Kernel>::Shape::width::<T>(like));
        let rows = factor::reciprocal_diagonal::<T>(self.memory.factor).zip(&*self.memory.whitened);
        for (row, ((reciprocal, whitened), reading)) in rows.zip(self.readings()).enumerate() {
            let words = points::words_of(self.memory.points, width, row).unwrap_or_default();
            let point =
                points::load_with::<P::Kernel, T, T::Working>(like, words, |_, word| Lift::lift(word));
            let noise = T::Working::lift(reading.noise).square();
            let unit =
                rounding::strain_of_a_surprise(reciprocal, noise, self.prior.kernel().diagonal(&point));
            whitened.iter().for_each(|&z| strain = strain + unit * T::Working::lift(z).square());
        }
        self.memory.tally.strain = strain.float();
    }

    /// Moves all that follows a reading up by one, which leaves the last row stale. `like` is any point.
    pub(super) fn start_removal(
        &mut self,
        gone: usize,
        like: &Point<P::Kernel>,
    ) -> Removal<T, PAIRS, OUTPUTS> {
        let (len, width) = (self.len(), <P::Kernel as Kernel>::Shape::width::<T>(like));
        let (size, points) = (self.memory.sizes.reading(), self.memory.points.as_flattened_mut());
        for row in gone + 1..len {
            let start = |row: usize| row / 2 * 2 * width + row % 2;
            (0..width).for_each(|place| copy(points, start(row) + 2 * place, start(row - 1) + 2 * place));
        }
        ((gone + 1) * size..len * size).for_each(|word| copy(self.memory.readings, word, word - size));
        Removal::new(self.memory.factor, self.memory.whitened.get_mut(..len).unwrap_or_default(), gone)
    }

    /// Takes `by` off every reading's input, so that firmware can restart its clock before the clock runs out of
    /// digits. It fits the readings again, in O(n³): their rounding changes, and the factor has to match it.
    ///
    /// Fails with [`Error::DependsOnPosition`] unless the kernel, the noise and the means are the same everywhere
    /// along each input that moves. Fails with [`Error::Imprecise`] if a reading would land so far out that it lost
    /// its digits: [remove](Self::remove) it first.
    pub fn shift_origin(&mut self, by: &P::Input) -> Result {
        Range::Finite.check("by", by)?;
        let prior = &self.prior;
        let is_uniform = |input: usize| {
            prior.kernel().is_stationary_along(input)
                && prior.noise().is_constant_along(input)
                && prior.outputs().iter().all(|output| output.mean.is_constant_along(input))
        };
        if let Some(input) = each(by).enumerate().position(|(input, by)| by != T::ZERO && !is_uniform(input))
        {
            return Err(Error::DependsOnPosition { input });
        }
        for (index, reading) in self.readings().enumerate() {
            let moved = P::Input::collect::<T>(each(&reading.x).zip(each(by)).map(|(x, by)| x - by));
            let (x, kernel) = (moved.as_ref(), prior.kernel());
            let point = stored_point(kernel, x)?;
            let variance = kernel.diagonal(&<P::Kernel as Kernel>::Shape::map(&point, &mut T::Working::lift));
            let tightest = T::Working::lift(reading.noise).square() + rounding::least_variance::<T>(variance);
            if !rounding::spares_input(kernel, (x, &point, variance), tightest) {
                return Err(Error::Imprecise { point: index });
            }
        }
        let (len, size) = (self.len(), self.memory.sizes.reading());
        for reading in self.memory.readings.chunks_exact_mut(size.max(1)).take(len) {
            reading.iter_mut().zip(each(by)).for_each(|(x, by)| *x = *x - by);
        }
        self.refit(len)
    }

    /// Builds the points and the factor from the first `len` readings, which were admitted once and so leave the tally
    /// as it is. If the prior has no value at one, it ends with no readings.
    #[inline(never)]
    fn refit(&mut self, len: usize) -> Result {
        self.memory.tally.len = 0;
        let outcome = (0..len).try_for_each(|index| {
            let mut scratch = Scratch::<T, PAIRS>::new();
            let row = self.prepare(self.reading(index).ok_or(Error::Full)?, &mut scratch)?;
            self.append(row);
            Ok(())
        });
        outcome.inspect_err(|_| self.clear())
    }

    /// The readings as bytes, to be written out in chunks of any size.
    ///
    /// `fingerprint` names the model and its units, and [`restore`](Self::restore) asks for the same. `stamp` is any
    /// value that must be kept with them, such as the clock's origin.
    pub fn save(&self, fingerprint: u32, stamp: u64) -> Saved<'_> {
        self.memory.sizes.saved(self.memory.readings, self.len(), fingerprint, stamp)
    }

    /// Takes the readings that were [saved](Self::save), fits them in O(n³), and gives their stamp. `read` fills a
    /// buffer from an offset in the saved bytes.
    ///
    /// It reads everything three times: to check the bytes, to admit each reading as [`observe`](Self::observe) would,
    /// and to keep them. If either of the first two fails, the GP keeps its own readings. If the third fails or
    /// differs, it ends with none.
    pub fn restore<E>(
        &mut self,
        fingerprint: u32,
        mut read: impl FnMut(usize, &mut [u8]) -> core::result::Result<(), E>,
    ) -> Result<u64> {
        let read = &mut |offset, into: &mut [u8]| read(offset, into).is_ok();
        let checked = saved::check::<T>(self.memory.sizes.form::<T>(fingerprint), read)?;
        self.memory.readings.get(..checked.words).ok_or(saved::MISMATCHED)?;
        let (before, len) = (*self.memory.tally, self.len());
        if let Err(error) = self.fit_saved(checked, read) {
            *self.memory.tally = before;
            return self.refit(len).and(Err(error));
        }
        let readings = self.memory.readings.get_mut(..checked.words).unwrap_or_default();
        checked.load(readings, read).inspect_err(|_| self.clear())
    }

    /// Builds all but the list of readings from saved ones, so that the GP's own are still there if one is refused.
    #[inline(never)]
    fn fit_saved(&mut self, checked: saved::Checked, read: saved::Read<'_>) -> Result {
        self.clear();
        let (sizes, mut words) = (self.memory.sizes, checked.words(read));
        for _ in 0..checked.words / sizes.reading().max(1) {
            let x = P::Input::try_collect::<T>((0..sizes.inputs).map(|_| words.next()))?;
            let y = <[T; OUTPUTS]>::try_collect((0..OUTPUTS).map(|_| words.next()))?;
            let (x, noise, mut scratch) = (x.as_ref(), words.next()?, Scratch::<T, PAIRS>::new());
            let row = self.prepare(Reading { x, y: &y, noise }, &mut scratch)?;
            *self.memory.tally = self.admit(x, &row, self.posterior().noise(x)?)?;
            let like = row.point.clone();
            self.append(row);
            self.review_strain(&like);
        }
        words.finish()
    }
}

#[inline(always)]
fn copy<T: Copy>(words: &mut [T], from: usize, to: usize) {
    if let Some((word, slot)) = words.get(from).copied().zip(words.get_mut(to)) {
        *slot = word;
    }
}
