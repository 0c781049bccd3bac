//! Finds what is too sudden or too small for a smooth kernel to follow: jumps, and narrow peaks.

use faer::{Col, Mat};
use rayon::prelude::*;

use super::Options;
use super::climb::fit_recipe;
use super::job::{Fit, Job};
use super::recipe::Recipe;
use crate::Result;
use crate::gp::{Batch, Posterior, invert_lower};
use crate::spread::median;

/// A sudden change between two neighbouring settings of an input.
#[derive(Clone, Debug, PartialEq)]
pub struct Jump {
    pub input: usize,
    pub between: [f64; 2],
    /// In the kernel's units.
    pub size: f64,
}

/// A short stretch of an input, where the readings leave the curve that they follow elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub struct Peak {
    pub input: usize,
    pub between: [f64; 2],
    /// The furthest that they go, in the kernel's units.
    pub size: f64,
    /// Enough of its readings to show its shape.
    pub rows: Vec<usize>,
}

const MOST_JUMPS: usize = 8;
const MOST_PEAKS: usize = 3;
/// With fewer settings on one side of it, a jump cannot be told from a bend.
const SIDE: usize = 3;

/// What a place must add to the log likelihood, when it was picked from so many.
pub fn price_of_a_place(rows: usize) -> f64 {
    3.0 + (rows as f64).ln()
}

fn in_order(x: &Mat<f64>, input: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..x.nrows()).collect();
    order.sort_by(|&a, &b| x[(a, input)].total_cmp(&x[(b, input)]));
    order
}

/// Sets of the `known` jumps with any more that would explain much of what the fit finds surprising.
///
/// Whitened by the fit's own factor, the readings are white noise if the fit is right. A jump at each gap is then one
/// direction among them, and those that hold the most are picked in turn, as in least squares.
pub fn jumps(job: &Job, fit: &Fit, batch: &Batch, known: &[Jump]) -> Result<Vec<Vec<Jump>>> {
    let (prior, theta) = (&fit.learner.prior, fit.coordinates().0);
    let batch = batch.groups().swap_remove(0).batch;
    let (rows, points) = (batch.len(), prior.points(theta, batch.x.as_ref()).checked()?);
    let (mut factor, mut whitening) = (Mat::zeros(rows, rows), Mat::zeros(rows, rows));
    let mut surprises = prior.condition(theta, &points, &batch, None, &mut factor)?.residuals;
    factor.solve_lower_triangular_in_place(&mut surprises);
    invert_lower(whitening.as_mut(), factor.as_ref());

    let mut candidates: Vec<(Jump, Col<f64>)> = Vec::new();
    for input in 0..job.inputs.len() {
        let (mut direction, mut own) = (Col::zeros(rows), Vec::new());
        for pair in in_order(&batch.x, input).windows(2).rev() {
            direction += whitening.col(pair[1]);
            let between = [pair[0], pair[1]].map(|row| batch.x[(row, input)] + job.frame.used[input].1);
            own.extend(
                (between[0] < between[1]).then(|| (Jump { input, between, size: 0.0 }, direction.clone())),
            );
        }
        let inner = own.len().saturating_sub(2 * (SIDE - 1));
        candidates.extend(own.into_iter().skip(SIDE - 1).take(inner));
    }
    let (whole, values) = (surprises.squared_norm_l2(), (rows * batch.outputs().count()) as f64);
    let (mut found, mut best) = (known.to_vec(), (0.0, known.len()));
    while found.len() < MOST_JUMPS {
        candidates.retain(|(jump, _)| {
            found.iter().all(|other| (other.input, other.between) != (jump.input, jump.between))
        });
        let held = |(_, direction): &(Jump, Col<f64>)| {
            (direction.transpose() * &surprises).squared_norm_l2() / direction.squared_norm_l2()
        };
        let Some((jump, direction)) = candidates.iter().max_by(|a, b| held(a).total_cmp(&held(b))).cloned()
        else {
            break;
        };
        let (length, unit) = (direction.norm_l2(), &direction / direction.norm_l2());
        let along = unit.transpose() * &surprises;
        surprises -= &unit * &along;
        candidates.par_iter_mut().for_each(|(_, other)| *other -= &unit * (unit.transpose() * &*other));
        found.push(Jump { size: along.norm_max() / length, ..jump });
        let price = price_of_a_place(rows) * (found.len() - known.len()) as f64;
        let gain = 0.5 * values * (whole / surprises.squared_norm_l2()).ln() - price;
        best = if gain > best.0 { (gain, found.len()) } else { best };
    }
    // A fit that strains to follow one jump leaves ripples that look like more, so fewer are offered too.
    let counts = (known.len() + 1..=best.1)
        .filter(|&count| count == best.1 || (count - known.len()).is_power_of_two());
    Ok(counts.map(|count| found[..count].to_vec()).collect())
}

/// The stretches in which a stationary model of a sample misses far more than it does elsewhere. It looks at every
/// row, or at very many, since the search's own sample may have none of a narrow peak's.
pub fn peaks(job: &Job) -> Result<Vec<Peak>> {
    const FITTED_ROWS: usize = 300;
    const SEEN_ROWS: usize = 200_000;
    let options = Options { seed: job.options.seed, ..Options::default() };
    let exact = Job { options: &options, points: None, ..job.clone() };
    let (fitted, seen) = (job.subset_rows(FITTED_ROWS), job.subset_rows(SEEN_ROWS));
    let (sample, batch) = (job.batch.select(&fitted), job.batch.select(&seen));
    let fit = fit_recipe(&exact, &sample, &Recipe::default(), 1, None)?;
    let posterior = Posterior::exact(&fit.learner.prior, fit.coordinates().0, &sample, None)?.0;

    let mut means = posterior.means(batch.x.as_ref());
    for (row, answers) in fitted.iter().zip(exact.posterior(&fit, &sample)?.leave_one_out(&sample)) {
        if let Ok(place) = seen.binary_search(row) {
            means.row_mut(place).iter_mut().zip(answers?).for_each(|(mean, answer)| *mean = answer.mean);
        }
    }
    let points = fit.learner.prior.points(fit.coordinates().0, sample.x.subrows(0, 1));
    let miss = |row: usize| {
        let each = (0..means.ncols())
            .map(|output| (batch.y[(row, output)] - means[(row, output)]) / points.scale(output)[0]);
        each.map(f64::abs).fold(0.0, f64::max)
    };
    let mut misses: Vec<f64> = (0..batch.len()).map(miss).collect();
    let usual = (median(&misses) / 0.6745).max(fit.learner.least_noise).max(1e-3 * points.noise()[0]);
    let orders: Vec<Vec<usize>> = (0..job.inputs.len()).map(|input| in_order(&batch.x, input)).collect();

    let mut peaks = Vec::new();
    for _ in 0..2 * MOST_PEAKS {
        let of_input = |(input, order): (usize, &Vec<usize>)| {
            let (gain, stretch) = loudest(&order.iter().map(|&row| misses[row] / usual).collect::<Vec<_>>());
            (gain, input, order[stretch].to_vec())
        };
        let Some((gain, input, mut rows)) =
            orders.iter().enumerate().map(of_input).max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            break;
        };
        if gain < 3.0 * price_of_a_place(batch.len()) {
            break;
        }
        let between =
            [rows[0], rows[rows.len() - 1]].map(|row| batch.x[(row, input)] + job.frame.used[input].1);
        rows.sort_by(|&a, &b| misses[b].total_cmp(&misses[a]));
        // Where only some readings are far out, it is the noise that is larger.
        let (size, is_whole) = (misses[rows[0]], misses[rows[rows.len() / 2]] > 4.0 * usual);
        rows.iter().for_each(|&row| misses[row] = usual);
        let shown = shown(&rows).map(|row| seen[row]).collect();
        peaks.extend((is_whole && between[0] < between[1]).then_some(Peak {
            input,
            between,
            size,
            rows: shown,
        }));
    }
    peaks.truncate(MOST_PEAKS);
    Ok(peaks)
}

/// The first of these rows, which are the worst missed, and some of the rest.
fn shown(rows: &[usize]) -> impl Iterator<Item = usize> {
    const EACH: usize = 30;
    let (worst, rest) = rows.split_at(EACH.min(rows.len()));
    worst.iter().chain(rest.iter().step_by(rest.len() / EACH + 1)).copied()
}

/// The run of `misses`, in standard deviations, that gains the most log likelihood from a wider spread of its own, if it
/// is under a fifth of them. No one miss counts for much.
fn loudest(misses: &[f64]) -> (f64, std::ops::Range<usize>) {
    const WIDER: f64 = 5.0;
    const MOST_GAIN: f64 = 10.0;
    let (mut best, mut start, mut sum) = ((0.0, 0..0), 0, 0.0);
    for (index, miss) in misses.iter().enumerate() {
        if sum <= 0.0 {
            (start, sum) = (index, 0.0);
        }
        sum += (0.5 * miss * miss * (1.0 - WIDER.powi(-2)) - WIDER.ln()).min(MOST_GAIN);
        best = if sum > best.0 { (sum, start..index + 1) } else { best };
    }
    if 5 * best.1.len() < misses.len() { best } else { (0.0, 0..0) }
}
