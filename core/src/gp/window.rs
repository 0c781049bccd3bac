//! Letting readings go, and moving those that stay.

use super::factor::{self, Removal};
use super::posterior::Scratch;
use super::saved::{self, Form, Kind, Saved};
use super::storage::Tally;
use super::{Exact, Prior, Reading, Verdict, Watch, points, rounding};
use crate::kernel::{Inputs, Kernel, Point, ShapeOf, lifted, stored_point};
use crate::number::{Float, Lift, Number, Working};
use crate::vector::{AsInput, Shape, Vector, each, input, put};
use crate::{Error, Range, Result};

/// What a full [`Gp`](super::Gp) does with one more reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum WhenFull {
    /// Fails with [`Error::Full`].
    Refuse,
    /// Forgets the oldest reading: a sliding window, which follows drift.
    DropOldest,
    /// Forgets the [least informative](Exact::least_informative) reading, which keeps the inputs covered.
    DropLeastInformative,
}

impl<T: Float, P: Prior<OUTPUTS, Float = T>, const CAPACITY: usize, const OUTPUTS: usize>
    Exact<'_, P, CAPACITY, OUTPUTS>
{
    /// The GP, with this way of taking a reading once it is full. It starts as [`WhenFull::Refuse`].
    #[must_use]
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
        x: &impl AsInput<P::Input>,
        y: &[T; OUTPUTS],
    ) -> Result<Verdict> {
        watch.screen(&self.posterior().predict_each(x)?, y, |has_changed| {
            if has_changed {
                self.vet_as_first(x.values(), y)?;
                self.clear();
            }
            self.observe_each(x, y, None)
        })
    }

    /// Fails if a GP with no readings would refuse this one.
    #[inline(never)]
    fn vet_as_first(&mut self, x: &[T], y: &[T; OUTPUTS]) -> Result {
        let before = core::mem::replace(self.storage.tally, Tally::EMPTY);
        let outcome = self
            .posterior()
            .noise(x)
            .and_then(|noise| self.admit(x, &self.prepare(x, y, noise.float(), &mut Scratch::new())?, noise));
        *self.storage.tally = before;
        outcome.map(drop)
    }

    /// The index of the reading that adds least information to those older than it, in O(n). That is the one whose
    /// variance, given them, is the smallest multiple of its noise's.
    pub fn least_informative(&self) -> Option<usize> {
        let rows = self.readings().zip(factor::reciprocal_diagonal::<T>(self.storage.factor));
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
        let missing = Error::InvalidParameter { name: "index", range: Range::ReadingIndex };
        let like =
            stored_point(self.prior.kernel(), self.storage.readings.get(index).ok_or(missing)?.x.as_ref())?;
        self.start_removal(index, &like);
        self.truncate(self.len() - 1);
        self.count_strain(&like);
        Ok(())
    }

    /// A window's running strain is too high, partly because it includes readings that have left. If it is high enough to
    /// withhold answers, this works it out afresh first.
    #[inline(always)]
    pub(super) fn review_strain(&mut self, like: &Point<P::Kernel>) {
        if self.when_full != WhenFull::Refuse && self.check_precision().is_err() {
            self.count_strain(like);
        }
    }

    /// Works the strain out from the readings that are held now. `like` is any point, and only gives their shape.
    #[inline(never)]
    fn count_strain(&mut self, like: &Point<P::Kernel>) {
        let (mut strain, width) = (T::Working::of(0.0), ShapeOf::<P::Kernel>::width::<T>(like));
        let rows = factor::reciprocal_diagonal::<T>(self.storage.factor).zip(&*self.storage.whitened);
        for (row, ((reciprocal, whitened), reading)) in rows.zip(self.readings()).enumerate() {
            let words = points::words_of(self.storage.points, width, row).unwrap_or_default();
            let point =
                points::load_with::<P::Kernel, T, T::Working>(like, words, |_, word| Lift::lift(word));
            let noise = T::Working::lift(reading.noise).square();
            let unit =
                rounding::strain_of_a_surprise(reciprocal, noise, self.prior.kernel().diagonal(&point));
            whitened.iter().for_each(|&z| strain = strain + unit * T::Working::lift(z).square());
        }
        self.storage.tally.strain = strain.float();
    }

    /// Moves everything after reading number `gone` up by one. The last row of the factor is then out of date.
    pub(super) fn start_removal(
        &mut self,
        gone: usize,
        like: &Point<P::Kernel>,
    ) -> Removal<T, CAPACITY, OUTPUTS> {
        let (len, width) = (self.len(), ShapeOf::<P::Kernel>::width::<T>(like));
        let points = self.storage.points.as_flattened_mut();
        for row in gone + 1..len {
            let start = |row: usize| row / 2 * 2 * width + row % 2;
            for place in 0..width {
                put(points, start(row - 1) + 2 * place, input(&points, start(row) + 2 * place));
            }
        }
        // heapless's `remove` could panic, and calls a `memmove` that often goes a byte at a time.
        let mut later = self.storage.readings.iter_mut().skip(gone);
        if let Some(first) = later.next() {
            later.fold(first, |slot, next| {
                slot.clone_from(next);
                next
            });
        }
        self.storage.readings.pop();
        Removal::new(self.storage.factor, self.storage.whitened.get_mut(..len).unwrap_or_default(), gone)
    }

    /// Takes `by` off every reading's input, so that firmware can restart its clock before the clock runs out of
    /// digits. It fits the readings again, in O(n³): their rounding changes, and the factor has to match it.
    ///
    /// Fails with [`Error::DependsOnPosition`] unless the kernel, the noise and the means are the same everywhere
    /// along each input that moves. Fails with [`Error::Imprecise`] if a reading would land so far out that it lost
    /// its digits: [remove](Self::remove) it first.
    pub fn shift_origin(&mut self, by: &impl AsInput<P::Input>) -> Result {
        let (by, prior) = (&by.values(), &self.prior);
        Range::Finite.check("by", by)?;
        let depends = |(input, by)| (by != T::ZERO && !prior.is_stationary_along(input)).then_some(input);
        if let Some(input) = each::<T>(by).enumerate().find_map(depends) {
            return Err(Error::DependsOnPosition { input });
        }
        let moved = |x: &Inputs<P::Kernel, T>| {
            P::Input::collect::<T>(each(x).zip(each(by)).map(|(x, by): (T, T)| x - by))
        };
        for (index, reading) in self.readings().enumerate() {
            let moved = moved(&reading.x);
            let (x, kernel) = (moved.as_ref(), prior.kernel());
            let point = stored_point(kernel, x)?;
            let variance = kernel.diagonal(&lifted::<P::Kernel, T::Working>(&point));
            let tightest = T::Working::lift(reading.noise).square() + rounding::least_variance::<T>(variance);
            if !rounding::spares_input(kernel, (x, &point, variance), tightest) {
                return Err(Error::Imprecise { point: index });
            }
        }
        self.storage.readings.iter_mut().for_each(|reading| reading.x = moved(&reading.x));
        self.refit()
    }

    /// Builds the points and the factor again from the readings. They have been checked before, so they are not checked
    /// again. If the prior has no value at one of them, the GP is left empty.
    #[inline(never)]
    fn refit(&mut self) -> Result {
        self.storage.tally.len = 0;
        while let Some(Reading { x, y, noise }) = self.storage.readings.get(self.storage.tally.len as usize) {
            let mut scratch = Scratch::<T, CAPACITY>::new();
            let row = self.prepare(x.as_ref(), y, *noise, &mut scratch).inspect_err(|_| self.clear())?;
            self.append(row);
        }
        Ok(())
    }
}

impl<T, P, const D: usize, const CAPACITY: usize, const OUTPUTS: usize> Exact<'_, P, CAPACITY, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
{
    /// The readings as bytes, to be written out in chunks of any size.
    ///
    /// `fingerprint` names the model and its units, and [`restore`](Self::restore) asks for the same. `stamp` is any
    /// value that must be kept with them, such as the clock's origin.
    pub fn save(&self, fingerprint: u32, stamp: u64) -> Saved<'_> {
        Saved::of_readings(self.storage.readings, fingerprint, stamp)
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
        let checked = saved::check::<T>(Form::new::<T>(Kind::Readings, fingerprint, D, OUTPUTS), read)?;
        let (before, count) = (*self.storage.tally, checked.words.div_ceil(D + OUTPUTS + 1));
        if count > self.capacity() {
            return Err(saved::MISMATCHED);
        }
        let last = self.fit_saved(count, checked.words(read)).or_else(|error| {
            *self.storage.tally = before;
            self.refit().and(Err(error))
        })?;
        let readings = &mut *self.storage.readings;
        let stamp = readings
            .resize(count, bytemuck::Zeroable::zeroed())
            .or(Err(Error::Damaged))
            .and_then(|()| checked.load(readings, read))
            .inspect_err(|_| self.clear())?;
        last.inspect(|like| self.review_strain(like));
        Ok(stamp)
    }

    /// Fits the saved readings without adding them to the list, so that the GP's own are still there if one is refused.
    /// It gives the last one's point.
    #[inline(never)]
    fn fit_saved(&mut self, count: usize, mut words: saved::Words<'_>) -> Result<Option<Point<P::Kernel>>> {
        *self.storage.tally = Tally::EMPTY;
        let mut last = None;
        for _ in 0..count {
            let Reading::<T, [T; D], OUTPUTS> { x, y, noise } = words.next()?;
            let mut scratch = Scratch::<T, CAPACITY>::new();
            let row = self.prepare(&x, &y, noise, &mut scratch)?;
            *self.storage.tally = self.admit(&x, &row, self.posterior().noise(&x)?)?;
            last = Some(row.point.clone());
            self.append(row);
        }
        words.finish().map(|_| last)
    }
}
