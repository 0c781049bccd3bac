//! What a network is trained on: the readings, or a larger model's answers at and between them.

use faer::Mat;
use kriglet::vector::squared_distance;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::job::{Fit, Job, subset};
use crate::Result;
use crate::gp::Batch;

/// The most readings that a model is asked at, and the places between them that it is asked at too.
const ASKED_READINGS: usize = 4_000;
const BETWEEN: usize = 6_000;
/// Those places are on lines from a reading to one of so many of its nearest.
const NEIGHBOURS: usize = 12;
/// How many times as much they weigh, in all, as the readings do.
const WEIGHT_BETWEEN: f64 = 3.0;

/// Inputs and targets, each in standard deviations from its mean.
pub struct Examples {
    pub x: Mat<f64>,
    pub y: Mat<f64>,
    /// The precision of each target, which is zero where a row lacks it.
    pub weights: Mat<f64>,
    /// The precision of the prior on a weight, for each input of its layer.
    pub decay: f64,
}

fn standardised(job: &Job, x: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(x.nrows(), x.ncols(), |row, input| {
        (x[(row, input)] + job.frame.used[input].1 - job.inputs[input].mean) / job.inputs[input].std
    })
}

impl Examples {
    /// `noise` is each output's usual error, and `trust` the share of its weight that each row keeps.
    fn new(job: &Job, x: &Mat<f64>, y: &Mat<f64>, noise: &[f64], trust: &[f64], decay: f64) -> Self {
        let mut weights = Mat::zeros(y.nrows(), y.ncols());
        for (output, target) in job.targets.iter().enumerate() {
            // On a logarithmic scale half of the weight goes by the error in the target's own units.
            let stretch = |&place: &f64| job.frame.warp(output).warp_noise(place, 1.0).powi(-2);
            let usual = target.values.iter().map(stretch).sum::<f64>() / target.values.len() as f64;
            for row in (0..y.nrows()).filter(|&row| !y[(row, output)].is_nan()) {
                let share = trust[row] * (1.0 + stretch(&y[(row, output)]) / usual) / 2.0;
                weights[(row, output)] = share * (target.std / noise[output]).powi(2);
            }
        }
        let y = Mat::from_fn(y.nrows(), y.ncols(), |row, output| match y[(row, output)] {
            y if y.is_nan() => 0.0,
            y => (y - job.targets[output].mean) / job.targets[output].std,
        });
        Self { x: standardised(job, x), y, weights, decay }
    }

    pub fn of_readings(job: &Job, batch: &Batch, noise: &[f64]) -> Self {
        Self::new(job, &batch.x, &batch.y, noise, &vec![1.0; batch.len()], 0.2)
    }

    /// The answers of a `teacher` that has seen only this batch. They have no noise to overfit, so they need less of a
    /// prior. Where the teacher is less sure than at the nearby reading, its answer counts for less.
    pub fn of_answers(job: &Job, teacher: &Fit, batch: &Batch, noise: &[f64]) -> Result<Self> {
        let readings = batch.select(&subset(batch.len(), ASKED_READINGS, job.options.seed)).x;
        let (between, from) = between(job, &readings);
        let x = faer::concat![[readings], [between]];
        let answers = job.posterior(teacher, batch)?.predict(x.as_ref(), None).into_iter();
        let answers = answers.collect::<Result<Vec<_>, _>>()?;
        let each = batch.len() as f64 / readings.nrows() as f64;
        let trust = |(answers_between, &from): (&Vec<kriglet::Prediction<f64>>, &usize)| {
            let sureness = (answers[from][0].std / answers_between[0].std).min(1.0);
            WEIGHT_BETWEEN * batch.len() as f64 / BETWEEN as f64 * sureness.powi(4)
        };
        let trust: Vec<f64> = vec![each; readings.nrows()]
            .into_iter()
            .chain(answers[readings.nrows()..].iter().zip(&from).map(trust))
            .collect();
        let y = Mat::from_fn(x.nrows(), job.targets.len(), |row, output| answers[row][output].mean);
        Ok(Self::new(job, &x, &y, noise, &trust, 0.04))
    }
}

/// Places where a query is likely to be, each with the reading that it is near. Inputs often move together, so places
/// drawn from the whole of their ranges would spend the network on what never happens.
fn between(job: &Job, readings: &Mat<f64>) -> (Mat<f64>, Vec<usize>) {
    let rows: Vec<Vec<f64>> =
        standardised(job, readings).row_iter().map(|row| row.iter().copied().collect()).collect();
    let nearest = |own: &Vec<f64>| {
        let mut others: Vec<(f64, usize)> =
            rows.iter().map(|row| squared_distance(own, row)).zip(0..).collect();
        let last = NEIGHBOURS.min(others.len() - 1);
        others.select_nth_unstable_by(last, |a, b| a.0.total_cmp(&b.0));
        others[..=last].iter().map(|other| other.1).collect()
    };
    let neighbours: Vec<Vec<usize>> = rows.iter().map(nearest).collect();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(job.options.seed);
    let from: Vec<usize> = (0..BETWEEN).map(|place| place % rows.len()).collect();
    let line = |&from: &usize| {
        (neighbours[from][rng.random_range(0..neighbours[from].len())], rng.random_range(-0.5..0.75))
    };
    let lines: Vec<(usize, f64)> = from.iter().map(line).collect();
    let ranges: Vec<_> = job.inputs.iter().map(super::job::free_range).collect();
    let places = Mat::from_fn(BETWEEN, readings.ncols(), |place, input| {
        let (start, (to, share), origin) =
            (readings[(from[place], input)], lines[place], job.frame.used[input].1);
        ranges[input].map_or(start, |[low, high]| {
            (start + share * (readings[(to, input)] - start)).clamp(low - origin, high - origin)
        })
    });
    (places, from)
}
