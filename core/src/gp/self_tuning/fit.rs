//! One output's GP, and the search for its values.

use super::Setup;
use crate::Result;
use crate::gp::posterior::Scratch;
use crate::gp::storage::{self, StorageView, Tally};
use crate::gp::{Exact, Output, Parts, Prediction, Reading, factor};
use crate::kernel::Matern52;
use crate::mean::{Constant, Zero};
use crate::number::{Float, Number, Working, polynomial};
use crate::vector::{Vector, input, item};

/// What is searched for: each input's ln length-scale in spans of its range, each input's bend, and first in the last row
/// ln (noise / amplitude). The mean and the amplitude follow from those.
pub type Values<T, const D: usize> = [[T; D]; 3];

/// Where the logarithm of a length-scale in spans starts, and is held near while readings are few.
pub const USUAL_LENGTH: f64 = 0.0;
/// The same for the noise, beside the amplitude.
pub const USUAL_NOISE: f64 = -4.0;
/// A search starts with steps of this size, and is over when all are below the last.
const STEPS: [f64; 2] = [0.5, 0.03];

pub fn usual<T: Float, const D: usize>() -> Values<T, D> {
    [USUAL_LENGTH, 0.0, USUAL_NOISE].map(|value| [T::of(value); D])
}

/// How far a place `u` is from the middle of its range, in length-scales at the middle, if the length-scale is
/// e^(`bend` · u) times that. `u` is in spans, and the bend stops half a span outside the range.
pub fn bent<N: Number>(u: N, bend: N) -> N {
    let within = u.clip(N::of(-1.0), N::of(1.0));
    let (turn, slope) = (bend * within, (-bend * within).exp());
    let series = || within * polynomial!(turn; 1.0, -0.5, 1.0 / 6.0, -1.0 / 24.0);
    turn.abs().if_less(N::of(0.05), series, || (N::of(1.0) - slope) / bend) + (u - within) * slope
}

/// The `count`th of a sequence of points that fills the unit cube evenly, along one of its axes.
pub fn scattered<T: Float>(count: u32, axis: usize) -> T {
    // The fractions of the roots of the first primes.
    const TURNS: [u32; 8] = [
        0x6A09_E667,
        0xBB67_AE85,
        0x3C6E_F372,
        0xA54F_F53A,
        0x510E_527F,
        0x9B05_688C,
        0x1F83_D9AB,
        0x5BE0_CD19,
    ];
    let turn = item(&TURNS, axis % 8).wrapping_mul(1 + 22 * (axis / 8) as u32);
    T::count((count.wrapping_mul(turn) >> 8) as usize) * T::of(1.0 / 16_777_216.0)
}

#[derive(Clone)]
#[repr(C)]
pub struct Fit<T: Float, const D: usize, const CAPACITY: usize> {
    pub mean: T,
    pub amplitude: T,
    /// Minus the log likelihood and the log prior, less a constant.
    cost: T,
    /// The next change to try in each value, and in all the length-scales at once.
    steps: Values<T, D>,
    joint_step: T,
    points: [[T; D]; CAPACITY],
    whitened: [[T; 1]; CAPACITY],
    factor: [[T::Entry; CAPACITY]; CAPACITY],
}

/// What a [`Fit`] is made from.
#[derive(Clone, Copy)]
pub struct Data<'a, T, const D: usize, const OUTPUTS: usize> {
    pub setup: &'a Setup<T, D, OUTPUTS>,
    pub readings: &'a [Reading<T, [T; D], OUTPUTS>],
    pub output: usize,
}

impl<T: Float, const D: usize, const OUTPUTS: usize> Data<'_, T, D, OUTPUTS> {
    /// An input as the kernel takes it, which has length-scales of 1.
    #[inline(never)]
    fn warped(&self, [lengths, bends, _]: &Values<T, D>, x: &[T; D]) -> [T; D] {
        let within = self.setup.within(x);
        <[T; D]>::collect(
            (0..D).map(|at| {
                bent(input(&within, at) - T::of(0.5), input(bends, at)) * (-input(lengths, at)).exp()
            }),
        )
    }
}

impl<T: Float, const D: usize, const CAPACITY: usize> Fit<T, D, CAPACITY> {
    pub const EMPTY: Self = Self {
        mean: T::ZERO,
        amplitude: T::ZERO,
        cost: T::ZERO,
        steps: [[T::ZERO; D]; 3],
        joint_step: T::ZERO,
        points: [[T::ZERO; D]; CAPACITY],
        whitened: [[T::ZERO]; CAPACITY],
        factor: bytemuck::zeroed(),
    };

    /// The noise as a share of the amplitude.
    pub fn noise(values: &Values<T, D>) -> T {
        input(&values[2], 0).exp()
    }

    /// Fits all the readings afresh with these values, in O(n³).
    #[inline(never)]
    pub fn condition<const OUTPUTS: usize>(
        &mut self,
        data: Data<'_, T, D, OUTPUTS>,
        values: &Values<T, D>,
    ) -> Result {
        const { assert!(CAPACITY >= 8 && CAPACITY.is_multiple_of(2), "the capacity must be even, and at least 8") };
        let (ys, count) = (
            data.readings.iter().map(|reading| input(&reading.y, data.output)),
            T::count(data.readings.len()),
        );
        let ([low, high], one, half) = (item(&data.setup.outputs, data.output), T::of(1.0), T::of(0.5));
        let (centre, guess) =
            (ys.clone().next_back().unwrap_or(half * (low + high)), T::of(0.25) * (high - low));
        let spread = ys
            .clone()
            .map(|y| (y - centre).abs())
            .fold(T::of(1e-18) * guess, |a, b| if a < b { b } else { a });

        // Beside the readings it solves for a column of ones, which gives the likeliest mean.
        let (mut both, noise) = ([[T::ZERO; 2]; CAPACITY], Self::noise(values));
        let storage = StorageView {
            tally: &mut { Tally::EMPTY },
            readings: &mut heapless::Vec::<_, 1, u32>::new(),
            points: self.points.as_flattened_mut().as_chunks_mut().0,
            whitened: &mut both,
            factor: self.factor.as_flattened_mut(),
        };
        let prior = Parts {
            kernel: Matern52::unchecked([one; D]),
            noise: |_: &[T; D]| noise,
            outputs: [Output { mean: Zero, scale: one }; 2],
        };
        let (mut gp, mut scratch) = (Exact::<_, CAPACITY, 2>::on_view(prior, storage), Scratch::new());
        for (reading, y) in data.readings.iter().zip(ys) {
            let row = gp.prepare(
                &data.warped(values, &reading.x),
                &[(y - centre) / spread, one],
                noise,
                &mut scratch,
            )?;
            gp.append(row);
        }
        let diagonal = factor::reciprocal_diagonal::<T>(self.factor.as_flattened()).take(data.readings.len());
        let volume = diagonal.fold(T::ZERO, |sum, reciprocal| sum - reciprocal.float().ln());
        let [pull, weight] = both
            .iter()
            .fold([T::ZERO, T::of(1e-9)], |[pull, weight], &[y, one]| [pull + y * one, weight + one * one]);
        let (shift, mut squares) = (pull / weight, T::of(1e-12));
        for (slot, [y, one]) in self.whitened.iter_mut().zip(both) {
            *slot = [y - shift * one];
            squares = squares + slot[0].square();
        }

        // The guess at the amplitude soon fades, and a few readings leave it unsure, which widens it.
        let (spare, guessed) =
            (if count < T::of(2.0) { one } else { count - one }, (T::of(2.0) - T::of(2.0) * count).exp2());
        let seen = spread * (squares * (one + T::of(8.0) / (one + count.square())) / spare).sqrt();
        self.amplitude = (seen + guess * if guessed < one { guessed } else { one }).finite()?;
        self.whitened.iter_mut().for_each(|[z]| *z = *z * (spread / self.amplitude));
        self.mean = (centre + spread * shift).finite()?;
        let misfit = if data.readings.len() < 3 { T::ZERO } else { volume + half * count * squares.ln() };
        self.cost = (misfit + Self::penalty(values, count)).finite()?;
        Ok(())
    }

    /// Minus the log prior. Only the bends' stays as readings come in, since a few dozen say little of those.
    fn penalty([lengths, bends, noise]: &Values<T, D>, count: T) -> T {
        let squares = |values: &[T; D], usual: f64| {
            values.iter().fold(T::ZERO, |sum, &value| sum + (value - T::of(usual)).square())
        };
        let fading = squares(lengths, USUAL_LENGTH) + (input(noise, 0) - T::of(USUAL_NOISE)).square();
        T::of(2.0) * fading
            / (T::of(1.0) + (count * T::of(0.125)).square() + (count * T::of(1.0 / 15.0)).powi(6))
            + T::of(0.2) * squares(bends, 0.0)
    }

    pub fn predict<const OUTPUTS: usize>(
        &self,
        data: Data<'_, T, D, OUTPUTS>,
        values: &Values<T, D>,
        x: &[T; D],
    ) -> Result<Prediction<T>> {
        let (outputs, noise) =
            ([Output { mean: Constant::unchecked(self.mean), scale: self.amplitude }], Self::noise(values));
        let prior =
            Parts { kernel: Matern52::unchecked([T::of(1.0); D]), noise: |_: &[T; D]| noise, outputs };
        let (points, factor) = (self.points.as_flattened().as_chunks().0, self.factor.as_flattened());
        storage::posterior::<_, CAPACITY, 1>(prior, data.readings.len(), points, &self.whitened, factor)
            .predict(&data.warped(values, x))
    }

    pub fn restart_search(&mut self) {
        (self.steps, self.joint_step) = ([[T::of(STEPS[0]); D]; 3], T::of(STEPS[0]));
    }

    pub fn is_settled(&self, bends: bool) -> bool {
        let [lengths, of_bends, noise] = &self.steps;
        let steps = lengths
            .iter()
            .chain(of_bends.iter().filter(|_| bends))
            .chain(noise.first())
            .chain([&self.joint_step]);
        steps.into_iter().all(|step| step.abs() < T::of(STEPS[1]))
    }

    /// Tries one change, which `turn` picks, and keeps it only if it is better. It needs no gradient, and so no inverse.
    pub fn refine<const OUTPUTS: usize>(
        &mut self,
        data: Data<'_, T, D, OUTPUTS>,
        values: &mut Values<T, D>,
        turn: u32,
    ) -> Result {
        let singles = if data.setup.bends { 2 * D } else { D };
        let (round, mut tried) = (turn / (singles as u32 + 3), *values);
        let (moved, least_noise) =
            ((turn % (singles as u32 + 3)) as usize, T::of(0.5) * T::of(600.0 * T::EPSILON + 1e-10).ln());
        let single = match moved.checked_sub(singles) {
            None => Some(moved),
            Some(0) => Some(2 * D),
            // A smoother curve takes a larger amplitude, and so less noise beside that.
            Some(1) => {
                tried[0].iter_mut().for_each(|length| *length = *length + self.joint_step);
                tried[2].iter_mut().for_each(|noise| *noise = *noise - T::of(2.0) * self.joint_step);
                None
            }
            // A leap, out of the flat ground where everything is noise or nothing is.
            Some(_) => {
                let length = |axis| T::of(4.0) * scattered::<T>(round + 1, axis + 1) - T::of(2.8);
                tried = [
                    <[T; D]>::collect((0..D).map(length)),
                    [T::ZERO; D],
                    [T::of(-4.0) * scattered::<T>(round + 1, 0) - T::of(0.5); D],
                ];
                None
            }
        };
        let steps = self.steps.as_flattened();
        tried
            .as_flattened_mut()
            .iter_mut()
            .zip(steps)
            .skip(single.unwrap_or(3 * D))
            .take(1)
            .for_each(|(value, step)| *value = *value + *step);
        for (row, [low, high]) in tried.iter_mut().zip([
            [T::of(-5.0), T::of(6.0)],
            [T::of(-4.0), T::of(4.0)],
            [least_noise, T::of(3.0)],
        ]) {
            row.iter_mut().for_each(|value| *value = value.clip(low, high));
        }

        let before = self.cost;
        let is_better = self.condition(data, &tried).is_ok() && self.cost < before - T::of(1e-4);
        let step = match single {
            Some(single) => self.steps.as_flattened_mut().get_mut(single),
            None => (moved == singles + 1).then_some(&mut self.joint_step),
        };
        match step {
            Some(step) if is_better => *step = (*step * T::of(2.0)).clip(T::of(-2.0), T::of(2.0)),
            Some(step) => *step = *step * T::of(if step.abs() < T::of(STEPS[1]) { -1.0 } else { -0.6 }),
            None if is_better => self.restart_search(),
            None => {}
        }
        *values = if is_better { tried } else { *values };
        // The same values and readings give the same bits again, so a second factor is not needed.
        if is_better { Ok(()) } else { self.condition(data, values) }
    }
}
