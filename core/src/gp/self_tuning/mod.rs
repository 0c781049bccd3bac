//! A GP that starts from nothing, and learns its own length-scales, amplitude and noise.

mod fit;
mod tuning;

use fit::{Data, Fit, Values};
pub use fit::{USUAL_LENGTH, USUAL_NOISE, bent, scattered};
use heapless::Vec;
pub use tuning::{Best, Tuning};

use super::saved::{self, Saved};
use super::{Prediction, Reading, Verdict, Watch};
use crate::form::Form;
use crate::number::Float;
use crate::vector::{Vector, input, item};
use crate::{Error, Range, Result, machine};

/// All that a [`SelfTuning`] GP knows before its first reading.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Setup<T, const D: usize, const OUTPUTS: usize = 1> {
    /// The least and the greatest value that each input will have.
    pub inputs: [[T; 2]; D],
    /// A guess at the same for each output. It matters only for the first few readings.
    pub outputs: [[T; 2]; OUTPUTS],
    /// Whether each length-scale may grow or shrink along its input.
    pub bends: bool,
}

impl<T: Float, const D: usize, const OUTPUTS: usize> Setup<T, D, OUTPUTS> {
    /// Each input as a share of the way through its range.
    fn within(&self, x: &[T; D]) -> [T; D] {
        <[T; D]>::collect(x.iter().zip(&self.inputs).map(|(&x, &[low, high])| (x - low) / (high - low)))
    }
}

/// What a [`SelfTuning`] GP has learned of one output, in the data's units.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Learned<T, const D: usize> {
    /// What it expects far from all readings.
    pub mean: T,
    /// The standard deviation of the curve about that.
    pub amplitude: T,
    /// The standard deviation of a reading about the curve.
    pub noise: T,
    /// Of a Matérn-5/2, in the middle of each input's range.
    pub lengthscale: [T; D],
    /// The logarithm of how many times longer each is at the top of the range than at the bottom.
    pub bend: [T; D],
}

/// A GP of the last `CAPACITY` readings, which finds its own kernel values. Each output has its own.
///
/// ```
/// use kriglet::{SelfTuning, Setup};
///
/// let mut gp = SelfTuning::<f32, 1, 16>::new(Setup { inputs: [[0.0, 10.0]], outputs: [[0.0, 1.0]], bends: true })?;
/// for step in 0..16u8 {
///     let x = f32::from(step) / 1.5;
///     gp.observe(&[x], &[100.0 * x.sin()])?;
/// }
/// while gp.refine()? {}
/// let [answer] = gp.predict(&[4.4])?;
/// assert!((answer.mean - 100.0 * 4.4_f32.sin()).abs() < 2.0 && answer.std < 5.0);
/// # Ok::<(), kriglet::Error>(())
/// ```
#[derive(Clone)]
#[repr(C)]
pub struct SelfTuning<T: Float, const D: usize, const CAPACITY: usize, const OUTPUTS: usize = 1> {
    inputs: [[T; 2]; D],
    outputs: [[T; 2]; OUTPUTS],
    /// Not a `bool`, because C may own this memory.
    bends: u32,
    /// The steps of the search so far.
    turn: u32,
    values: [Values<T, D>; OUTPUTS],
    readings: Vec<Reading<T, [T; D], OUTPUTS>, CAPACITY, u32>,
    fits: [Fit<T, D, CAPACITY>; OUTPUTS],
}

impl<T: Float, const D: usize, const CAPACITY: usize, const OUTPUTS: usize>
    SelfTuning<T, D, CAPACITY, OUTPUTS>
{
    /// All zeros, so that a `static` of it takes no flash. Call [`start`](Self::start) next.
    pub const EMPTY: Self = Self {
        inputs: [[T::ZERO; 2]; D],
        outputs: [[T::ZERO; 2]; OUTPUTS],
        bends: 0,
        turn: 0,
        values: [[[T::ZERO; D]; 3]; OUTPUTS],
        readings: Vec::new(),
        fits: [Fit::EMPTY; OUTPUTS],
    };

    /// A GP with no readings.
    pub fn new(setup: Setup<T, D, OUTPUTS>) -> Result<Self> {
        let mut gp = Self::EMPTY;
        gp.start(setup).map(|()| gp)
    }

    /// Forgets everything, and starts again in place.
    pub fn start(&mut self, Setup { inputs, outputs, bends }: Setup<T, D, OUTPUTS>) -> Result {
        inputs.iter().chain(&outputs).try_for_each(|range| Range::Increasing.check("a range", range))?;
        (self.inputs, self.outputs, self.bends, self.turn) = (inputs, outputs, bends.into(), 0);
        self.values = [fit::usual(); OUTPUTS];
        machine::forget_items(&mut self.readings);
        self.condition()
    }

    /// Whether it has been started. Only memory that C owns, or [`EMPTY`](Self::EMPTY), can fail this.
    pub fn is_intact(&self) -> bool {
        machine::stated_len(&self.readings) as usize <= CAPACITY
            && self.inputs.iter().all(|[low, high]| low < high)
    }

    /// What it was started with.
    pub fn setup(&self) -> Setup<T, D, OUTPUTS> {
        Setup { inputs: self.inputs, outputs: self.outputs, bends: self.bends != 0 }
    }

    /// The readings, oldest first.
    pub fn readings(&self) -> &[Reading<T, [T; D], OUTPUTS>] {
        &self.readings
    }

    fn condition(&mut self) -> Result {
        let (setup, readings) = (&self.setup(), &self.readings[..]);
        self.fits.iter_mut().zip(&self.values).enumerate().try_for_each(|(output, (fit, values))| {
            fit.restart_search();
            fit.condition(Data { setup, readings, output }, values)
        })
    }

    /// Adds a reading in O(n³), in place of the oldest if it is full. The kernel's values stay until [`refine`](Self::refine).
    pub fn observe(&mut self, x: &[T; D], y: &[T; OUTPUTS]) -> Result {
        /// Further out than this, in spans of its range, an input has too few digits left.
        const FURTHEST: f64 = 100.0;
        self.is_intact().then_some(()).ok_or(Error::Damaged)?;
        x.iter().chain(y).try_for_each(|&value| (value * T::of(1e3)).finite().map(drop))?;
        if !self.setup().within(x).iter().all(|share| share.abs() < T::of(FURTHEST)) {
            return Err(Error::Imprecise { point: self.readings.len() });
        }
        let oldest = self.readings.first().copied().filter(|_| self.readings.is_full());
        let mut carried = Some(Reading { x: *x, y: *y, noise: T::ZERO });
        match oldest {
            Some(_) => self
                .readings
                .iter_mut()
                .rev()
                .for_each(|slot| carried = carried.map(|own| core::mem::replace(slot, own))),
            None => {
                carried.into_iter().try_for_each(|own| self.readings.push(own).or(Err(Error::Damaged)))?
            }
        }
        self.condition().or_else(|error| {
            match oldest {
                Some(mut carried) => {
                    self.readings.iter_mut().for_each(|slot| core::mem::swap(slot, &mut carried))
                }
                None => _ = self.readings.pop(),
            }
            self.condition().and(Err(error))
        })
    }

    /// Like [`Exact::observe_watched`](super::Exact::observe_watched). The first few readings are all taken, since it
    /// cannot yet know what is usual. A change forgets the readings, and keeps the kernel's values.
    pub fn observe_watched(&mut self, watch: &mut Watch<T>, x: &[T; D], y: &[T; OUTPUTS]) -> Result<Verdict> {
        if self.readings.len() < (4 + 4 * D).min(CAPACITY) {
            return self.observe(x, y).map(|()| Verdict::Normal);
        }
        watch.screen(&self.predict(x)?, y, |has_changed| {
            self.observe(x, y)?;
            if has_changed {
                self.readings.clear();
                self.observe(x, y)?;
            }
            Ok(())
        })
    }

    /// One step of the search for better kernel values, which takes at most two fits of one output. Gives whether more
    /// steps are likely to help. A step that finds nothing better changes no answer.
    pub fn refine(&mut self) -> Result<bool> {
        self.is_intact().then_some(()).ok_or(Error::Damaged)?;
        let (setup, output, turn) = (&self.setup(), self.turn as usize % OUTPUTS, self.turn / OUTPUTS as u32);
        let (fit, values) =
            self.fits.get_mut(output).zip(self.values.get_mut(output)).ok_or(Error::Damaged)?;
        fit.refine(Data { setup, readings: &self.readings, output }, values, turn)?;
        self.turn = self.turn.wrapping_add(1);
        Ok(!self.fits.iter().all(|fit| fit.is_settled(setup.bends)))
    }

    /// The mean and both standard deviations of each output at `x`, in O(n²).
    #[inline(never)]
    pub fn predict(&self, x: &[T; D]) -> Result<[Prediction<T>; OUTPUTS]> {
        self.is_intact().then_some(()).ok_or(Error::Damaged)?;
        let (setup, mut answers) = (&self.setup(), [Prediction::ZERO; OUTPUTS]);
        for (output, (answer, (fit, values))) in
            answers.iter_mut().zip(self.fits.iter().zip(&self.values)).enumerate()
        {
            *answer = fit.predict(Data { setup, readings: &self.readings, output }, values, x)?;
        }
        Ok(answers)
    }

    /// Whether it knows little where it gives these `answers`: some output keeps half its amplitude as `latent_std`.
    pub fn is_unlearned(&self, answers: &[Prediction<T>; OUTPUTS]) -> bool {
        answers
            .iter()
            .zip(&self.fits)
            .any(|(answer, fit)| fit.amplitude <= answer.latent_std + answer.latent_std)
    }

    /// What it has learned of one output.
    pub fn learned(&self, output: usize) -> Result<Learned<T, D>> {
        let (fit, values) =
            self.fits.get(output).zip(self.values.get(output)).ok_or(Error::NO_SUCH_OUTPUT)?;
        let length =
            |at: usize| input(&values[0], at).exp() * (item(&self.inputs, at)[1] - item(&self.inputs, at)[0]);
        let (lengthscale, noise) =
            (<[T; D]>::collect((0..D).map(length)), fit.amplitude * Fit::<T, D, CAPACITY>::noise(values));
        Ok(Learned { mean: fit.mean, amplitude: fit.amplitude, noise, lengthscale, bend: values[1] })
    }

    /// Starts one output's search from these length-scales, such as those of an earlier unit.
    pub fn set_lengthscale(&mut self, output: usize, lengthscale: [T; D]) -> Result {
        Range::Positive.check("lengthscale", lengthscale)?;
        let lengths = lengthscale
            .iter()
            .zip(&self.inputs)
            .map(|(&own, &[low, high])| (own / (high - low)).ln().clip(T::of(-5.0), T::of(6.0)));
        self.values.get_mut(output).ok_or(Error::NO_SUCH_OUTPUT)?[0] = <[T; D]>::collect(lengths);
        self.condition()
    }

    /// The kernel's values and the readings as bytes, like [`Exact::save`](super::Exact::save).
    pub fn save(&self, fingerprint: u32, stamp: u64) -> Saved<'_> {
        let values = self.values.as_flattened().as_flattened();
        Saved::new(Self::form(fingerprint), stamp, values).and::<T>(bytemuck::must_cast_slice(&self.readings))
    }

    fn form(fingerprint: u32) -> saved::Form {
        saved::Form::new::<T>(saved::Kind::SelfTuning, fingerprint, D, OUTPUTS)
    }

    /// Takes the state that was [saved](Self::save), like [`Exact::restore`](super::Exact::restore). It must have been started.
    pub fn restore<E>(
        &mut self,
        fingerprint: u32,
        mut read: impl FnMut(usize, &mut [u8]) -> core::result::Result<(), E>,
    ) -> Result<u64> {
        self.is_intact().then_some(()).ok_or(Error::Damaged)?;
        let read = &mut |offset, into: &mut [u8]| read(offset, into).is_ok();
        let checked = saved::check::<T>(Self::form(fingerprint), read)?;
        let numbers = checked
            .words
            .checked_sub(3 * D * OUTPUTS)
            .filter(|numbers| numbers.is_multiple_of(D + OUTPUTS + 1));
        let count = numbers
            .map(|numbers| numbers / (D + OUTPUTS + 1))
            .filter(|&count| count <= CAPACITY)
            .ok_or(saved::MISMATCHED)?;
        let mut words = checked.words(read);
        self.readings.clear();
        let loaded = words.fill(self.values.as_flattened_mut().as_flattened_mut());
        let loaded = loaded.and_then(|()| {
            (0..count).try_for_each(|_| self.readings.push(words.next()?).or(Err(Error::Damaged)))
        });
        let stamp = loaded.and_then(|()| words.finish()).and_then(|stamp| self.condition().map(|()| stamp));
        stamp.or_else(|error| self.start(self.setup()).and(Err(error)))
    }
}

impl<T: Float, const D: usize, const CAPACITY: usize, const OUTPUTS: usize> core::fmt::Debug
    for SelfTuning<T, D, CAPACITY, OUTPUTS>
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("SelfTuning").field("setup", &self.setup()).field("len", &self.readings.len()).finish()
    }
}

impl<T: Float, const D: usize, const CAPACITY: usize, const OUTPUTS: usize> Form<D, OUTPUTS>
    for SelfTuning<T, D, CAPACITY, OUTPUTS>
{
    type Float = T;

    fn means(&self, x: &[T; D]) -> Result<[T; OUTPUTS]> {
        Ok(self.predict(x)?.map(|answer| answer.mean))
    }

    #[inline(always)]
    fn predictions(&self, x: &[T; D]) -> Result<[Prediction<T>; OUTPUTS]> {
        self.predict(x)
    }
}
