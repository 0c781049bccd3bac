//! Finds a period in unevenly spaced data. A likelihood has too many peaks in the period to search blindly.

use std::f64::consts::TAU;

use faer::linalg::solvers::SolveLstsq;
use faer::{Col, Mat, c64};

use super::Axis;

/// Frequencies tried for each cycle across the data.
const OVERSAMPLING: usize = 5;
/// Below this many cycles, a period cannot be told from a trend.
const FEWEST_CYCLES: usize = 2;
/// White noise reaches about 12 times the median power, at one frequency in thousands.
const CLEAR: f64 = 20.0;

/// A peak of the periodogram.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub period: f64,
    /// Whether it stands well above the frequencies around it.
    pub clear: bool,
}

/// The strongest clear peak once a smooth trend is removed, or else the strongest of all.
pub fn strongest_period(input: &Axis, target: &Axis) -> Option<Peak> {
    let position: Vec<f64> = input.values.iter().map(|x| (x - input.low) / input.span()).collect();
    let mut distinct = position.clone();
    distinct.sort_by(f64::total_cmp);
    distinct.dedup();
    if distinct.len() < 8 {
        return None;
    }
    let basis = Mat::from_fn(position.len(), 3, |row, power| (2.0 * position[row] - 1.0).powi(power as i32));
    let y = Col::from_fn(position.len(), |row| (target.values[row] - target.mean) / target.std);
    let residual = &y - &basis * basis.qr().solve_lstsq(&y);

    let mut sums = vec![c64::ZERO; OVERSAMPLING * distinct.len() / 2];
    for (position, &residual) in position.iter().zip(residual.iter()) {
        let (step, mut wave) = (c64::cis(TAU * position / OVERSAMPLING as f64), c64::from(residual));
        for sum in &mut sums {
            (*sum, wave) = (*sum + wave, wave * step);
        }
    }
    let power: Vec<f64> = sums.iter().map(c64::norm_sqr).collect();
    let is_peak = |&bin: &usize| power[bin] > power[bin - 1] && power[bin] >= power[bin + 1];
    let mut peaks: Vec<usize> = (FEWEST_CYCLES * OVERSAMPLING..power.len() - 1).filter(is_peak).collect();
    peaks.sort_by(|&a, &b| power[b].total_cmp(&power[a]));
    let is_clear =
        |bin: usize| power[bin] > CLEAR * crate::spread::median(&power[bin / 2..(2 * bin).min(power.len())]);
    let clear = peaks.iter().take(20).find(|&&bin| is_clear(bin));
    if let Some(cycles) = clear.is_none().then(|| slow_cycles(&position, &y)).flatten() {
        return Some(Peak { period: input.span() / cycles, clear: false });
    }
    let bin = *clear.or(peaks.first())?;
    // The top of the parabola through the three bins.
    let [before, at, after] = [power[bin - 1], power[bin], power[bin + 1]];
    let frequency = (bin as f64 + 0.5 * (after - before) / (2.0 * at - before - after)) / OVERSAMPLING as f64;
    Some(Peak { period: input.span() / frequency, clear: is_clear(bin) })
}

/// The cycles of a sine that is too slow for the periodogram, if one explains most of the standardised `y`.
fn slow_cycles(position: &[f64], y: &Col<f64>) -> Option<f64> {
    let unexplained = |cycles: f64| {
        let wave = |row: usize| c64::cis(TAU * cycles * position[row]);
        let basis = Mat::from_fn(y.nrows(), 3, |row, column| [1.0, wave(row).re, wave(row).im][column]);
        ((y - &basis * basis.qr().solve_lstsq(y)).squared_norm_l2() / y.nrows() as f64, cycles)
    };
    let tried = crate::spread::grid(0.5, FEWEST_CYCLES as f64 + 0.5, 41).into_iter().map(unexplained);
    tried.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 < 0.5).map(|best| best.1)
}
