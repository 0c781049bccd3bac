//! Ask and tell: finds the best setting in a box, and keeps other outputs within their limits on the way.

use super::SelfTuning;
use super::fit::scattered;
use crate::gp::{Goal, Prediction, Reading};
use crate::number::Float;
use crate::vector::{Vector, input, item, squared_distance};
use crate::{Error, Range, Result};

/// The settings that one [`ask`](SelfTuning::ask) compares.
const CANDIDATES: u32 = 500;
/// The steps of [`refine`](SelfTuning::refine) that one [`tell`](SelfTuning::tell) takes at most, for each output.
const STEPS: usize = 60;
/// A setting is safe if it is expected to be so many standard deviations within each limit.
const CAUTION: f64 = 3.0;
/// An output may be flat and then rise steeply, which no reading warns of. So it is taken to be able to cover the way
/// from its safest reading to its limit within this share of the box, on top of what the GP expects.
const STRIDE: f64 = 0.25;
/// The first trials keep this share of that way in reserve, which leaves room to move along a limit. Half of the reserve
/// is given up by so many readings.
const RESERVE: f64 = 0.45;
const HALF_GIVEN_UP: f64 = 14.0;

/// What to tune for.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Tuning<T, const D: usize, const OUTPUTS: usize> {
    /// Which way the first output is better.
    pub goal: Goal,
    /// The least and the greatest value that each output may have. An infinite one is no limit.
    pub limits: [[T; 2]; OUTPUTS],
    /// A setting that is known to be within the limits, which is the first to be tried.
    pub start: [T; D],
}

/// The best setting that has been tried.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Best<T, const D: usize, const OUTPUTS: usize> {
    /// The setting.
    pub x: [T; D],
    /// What each output is expected to be there, which evens out the noise of a lucky trial.
    pub expected: [Prediction<T>; OUTPUTS],
}

fn greater<T: Float>(a: T, b: T) -> T {
    if a < b { b } else { a }
}

impl<T: Float, const D: usize, const OUTPUTS: usize> Tuning<T, D, OUTPUTS> {
    fn allows(&self, y: &[T; OUTPUTS]) -> bool {
        y.iter().zip(&self.limits).all(|(y, [low, high])| (low..=high).contains(&y))
    }
}

impl<T: Float, const D: usize, const CAPACITY: usize, const OUTPUTS: usize>
    SelfTuning<T, D, CAPACITY, OUTPUTS>
{
    fn check(&self, tuning: &Tuning<T, D, OUTPUTS>) -> Result {
        self.is_intact().then_some(()).ok_or(Error::Damaged)?;
        Range::Increasing.require("limits", tuning.limits.iter().all(|[low, high]| low < high))?;
        Range::ClosedUnit.check("start, as a share of its range", self.setup().within(&tuning.start))
    }

    fn allowed<'a>(
        &'a self,
        tuning: &'a Tuning<T, D, OUTPUTS>,
    ) -> impl Iterator<Item = &'a Reading<T, [T; D], OUTPUTS>> + Clone {
        self.readings.iter().filter(|reading| tuning.allows(&reading.y))
    }

    /// The best setting so far that kept within the limits, if any did.
    pub fn best(&self, tuning: &Tuning<T, D, OUTPUTS>) -> Result<Option<Best<T, D, OUTPUTS>>> {
        self.check(tuning)?;
        let mut best: Option<(T, Best<T, D, OUTPUTS>)> = None;
        for &Reading { x, .. } in self.allowed(tuning) {
            let expected = self.predict(&x)?;
            let merit = tuning.goal.signed(item(&expected, 0).mean);
            if best.is_none_or(|(most, _)| most < merit) {
                best = Some((merit, Best { x, expected }));
            }
        }
        Ok(best.map(|best| best.1))
    }

    /// The setting to try next: of some hundreds near those that were within the limits, the safe one that promises most.
    /// It is the start until a trial has been within the limits.
    pub fn ask(&self, tuning: &Tuning<T, D, OUTPUTS>) -> Result<[T; D]> {
        let Some(best) = self.best(tuning)? else { return Ok(tuning.start) };
        let (setup, mut others) = (self.setup(), self.allowed(tuning).cycle());
        let room = |output: usize, side: usize| {
            let limit = item(&item(&tuning.limits, output), side);
            self.allowed(tuning).map(|own| (input(&own.y, output) - limit).abs()).fold(T::ZERO, greater)
        };
        let rooms: [[T; 2]; OUTPUTS] = core::array::from_fn(|output| [room(output, 0), room(output, 1)]);
        let reserve =
            T::of(RESERVE) / (T::of(1.0) + (T::count(self.readings.len()) / T::of(HALF_GIVEN_UP)).powi(4));
        // Each tell takes some steps, so each ask has new candidates.
        let (first, mut chosen) = (self.turn.wrapping_mul(CANDIDATES), (T::of(-1.0), best.x));
        for count in 0..CANDIDATES {
            let draw = |axis: usize| scattered::<T>(first.wrapping_add(count), axis);
            let centre = setup.within(others.next().filter(|_| count % 2 == 1).map_or(&best.x, |own| &own.x));
            let reach = (T::of(1.0) - T::of(6.0) * draw(D)).exp2();
            let within =
                <[T; D]>::collect((0..D).map(|at| {
                    (input(&centre, at) + reach * (draw(at) - T::of(0.5))).clip(T::ZERO, T::of(1.0))
                }));
            let x = <[T; D]>::collect(
                within
                    .iter()
                    .zip(&self.inputs)
                    .map(|(&share, &[low, high])| (low + share * (high - low)).clip(low, high)),
            );
            let distances = self.allowed(tuning).map(|own| -squared_distance(&setup.within(&own.x), &within));
            let (strides, expected) =
                (distances.fold(T::of(-1e9), greater).sqrt() / T::of(STRIDE), self.predict(&x)?);
            let is_safe =
                |((answer, &[low, high]), &[below, above]): ((&Prediction<T>, &[T; 2]), &[T; 2])| {
                    let is_clear = |gap: T, room: T| {
                        let doubt = ((T::of(CAUTION) * answer.std).square()
                            + (room * strides.pow(T::of(1.25))).square())
                        .sqrt();
                        !gap.is_finite() || gap > room * reserve + doubt
                    };
                    is_clear(answer.mean - low, below) && is_clear(high - answer.mean, above)
                };
            let gain = item(&expected, 0).expected_improvement(tuning.goal, item(&best.expected, 0).mean);
            if chosen.0 < gain && expected.iter().zip(&tuning.limits).zip(&rooms).all(is_safe) {
                chosen = (gain, x);
            }
        }
        Ok(chosen.1)
    }

    /// Takes the outputs of a trial, and then refines the kernel's values for a bounded number of steps.
    pub fn tell(&mut self, x: &[T; D], y: &[T; OUTPUTS]) -> Result {
        self.observe(x, y)?;
        for _ in 0..STEPS * OUTPUTS {
            if !self.refine()? {
                break;
            }
        }
        Ok(())
    }
}
