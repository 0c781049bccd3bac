//! Scores a model on rows that it has not seen.

use std::f64::consts::TAU;

use kriglet::Prediction;
use kriglet::vector::squared_distance;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::job::{Fit, Job};
use super::optimise::Effort;
use crate::catalogue::Axis;
use crate::gp::{Batch, Frame, mixed};
use crate::spread::{centres, least};
use crate::{Error, Result};

pub const FOLDS: usize = 5;
/// With fewer rows than this, none can be held out.
pub const FEWEST_TO_HOLD_OUT: usize = 2 * FOLDS;
/// A reading this many standard deviations from its prediction is more likely a fault than noise.
pub const WILD: f64 = 5.0;

/// How rows are held out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Folds {
    /// Rows at random: for queries among the readings.
    Random,
    /// Runs of neighbouring rows: for a fast log, in which each row gives the next away.
    Runs,
    /// Regions of the input space: for queries in gaps between the readings.
    Blocks,
    /// Later rows from earlier ones: for forecasting.
    Forward,
}

/// How well held-out rows were predicted, averaged over the outputs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Score {
    /// The mean negative log density of a reading, in the target's units. Lower is better.
    pub nlpd: f64,
    /// The root of the mean squared error.
    pub rmse: f64,
    /// The share of readings inside the 95% interval.
    pub coverage: f64,
}

/// The rows to fit and the rows to predict, for each fold.
pub struct Plan {
    frame: Frame,
    splits: Vec<(Batch, Batch)>,
    /// The held-out rows come in stretches of about this many that are not independent.
    stretch: usize,
}

impl Folds {
    /// Those that were asked for, or else those that suit the rows.
    pub(super) fn of(job: &Job) -> Self {
        job.options.folds.unwrap_or_else(|| if is_fast_log(&job.batch) { Self::Runs } else { Self::Random })
    }
}

/// Whether every input and target barely moves from one row to the next.
fn is_fast_log(batch: &Batch) -> bool {
    const FEWEST_ROWS: usize = 100;
    const CORRELATION: f64 = 0.95;
    let creeps = |column: faer::ColRef<'_, f64>| {
        let axis = Axis::new(column.iter().copied().filter(|y| !y.is_nan()).collect());
        let steps: f64 = axis.values.windows(2).map(|pair| ((pair[1] - pair[0]) / axis.std).powi(2)).sum();
        1.0 - steps / (2.0 * axis.values.len() as f64) > CORRELATION
    };
    batch.len() >= FEWEST_ROWS && batch.x.col_iter().chain(batch.y.col_iter()).all(creeps)
}

impl Plan {
    pub fn new(job: &Job, batch: &Batch, folds: Folds) -> Result<Self> {
        const STRETCHES: usize = 8 * FOLDS;
        let rows = batch.len();
        if rows < FEWEST_TO_HOLD_OUT {
            return Err(Error::Fit(format!(
                "too few rows to hold any out: that takes {FEWEST_TO_HOLD_OUT} and there are {rows}"
            )));
        }
        let (fold_of, stretch): (Vec<usize>, usize) = match folds {
            Folds::Random => {
                let mut fold_of: Vec<usize> = (0..rows).map(|row| row % FOLDS).collect();
                fold_of.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(job.options.seed));
                (fold_of, 1)
            }
            Folds::Runs => (
                (0..rows).map(|row| row / rows.div_ceil(STRETCHES) % FOLDS).collect(),
                rows.div_ceil(STRETCHES),
            ),
            // The first half is only ever fitted.
            Folds::Forward => (
                (0..rows).map(|row| (2 * FOLDS * row / rows).checked_sub(FOLDS).unwrap_or(FOLDS)).collect(),
                rows.div_ceil(STRETCHES),
            ),
            Folds::Blocks => {
                let row = |row: usize| {
                    job.inputs
                        .iter()
                        .enumerate()
                        .map(|(input, axis)| batch.x[(row, input)] / axis.std)
                        .collect()
                };
                let places: Vec<Vec<f64>> = (0..rows).map(row).collect();
                let mut blocks = centres(&places, 3 * FOLDS);
                blocks.sort_by(|a, b| a[0].total_cmp(&b[0]));
                let block =
                    |place: &Vec<f64>| least(blocks.iter().map(|centre| squared_distance(place, centre)));
                (places.iter().map(|place| block(place) % FOLDS).collect(), rows.div_ceil(STRETCHES))
            }
        };
        let split = |fold: usize| {
            let (held, mut rest): (Vec<usize>, Vec<usize>) = (0..rows).partition(|&row| fold_of[row] == fold);
            rest.retain(|row| folds != Folds::Forward || held.first().is_some_and(|first| row < first));
            (!held.is_empty() && !rest.is_empty()).then(|| (batch.select(&rest), batch.select(&held)))
        };
        Ok(Self { frame: job.frame.clone(), splits: (0..FOLDS).filter_map(split).collect(), stretch })
    }

    /// The plan with only as many folds as it takes to hold out so many rows.
    pub fn holding_out(mut self, rows: usize) -> Self {
        self.splits.truncate(rows.div_ceil(self.splits.first().map_or(1, |split| split.1.len())));
        self
    }

    /// Fits the model again without each fold, and predicts that fold.
    pub fn run(&self, job: &Job, fit: &Fit, effort: Effort, done: impl Fn() + Sync) -> Result<Vec<Forecast>> {
        self.run_with(job, |_, training| {
            job.descend(&fit.learner, training, &fit.solution.at, effort).inspect(|_| done())
        })
    }

    /// Predicts each fold with what `refit` makes of its number and of the other rows.
    pub fn run_with(
        &self,
        job: &Job,
        refit: impl Fn(usize, &Batch) -> Result<Fit> + Sync,
    ) -> Result<Vec<Forecast>> {
        let fold = |(number, (training, held)): (usize, &(Batch, Batch))| {
            let refit = refit(number, training)?;
            let answers = job.posterior(&refit, training)?.predict(held.x.as_ref(), held.noise.as_deref());
            Ok(Forecast { answers: answers.into_iter().collect::<Result<_, _>>()?, refit })
        };
        self.splits.par_iter().enumerate().map(fold).collect()
    }

    /// The errors of an average of models, in the targets' own units, with its variances `wider` times as large.
    /// `weights` gives those of the models from their fits to one fold's other rows.
    pub fn errors(
        &self,
        models: &[&[Forecast]],
        weights: impl Fn(&[&Fit]) -> Vec<f64>,
        wider: f64,
    ) -> Result<HeldOut> {
        let mut errors = Vec::new();
        for (fold, (_, held)) in self.splits.iter().enumerate() {
            let weights = weights(&models.iter().map(|model| &model[fold].refit).collect::<Vec<_>>());
            for (row, output) in
                (0..held.len()).flat_map(|row| (0..held.y.ncols()).map(move |output| (row, output)))
            {
                let answer = mixed(
                    weights.iter().copied().zip(models.iter().map(|model| model[fold].answers[row][output])),
                );
                let (warp, y) = (self.frame.warp(output), held.y[(row, output)]);
                errors.push(match y.is_nan() || answer.mean.is_nan() {
                    true => (f64::NAN, f64::NAN),
                    false => {
                        let answer =
                            warp.prediction(Prediction { std: answer.std * wider.sqrt(), ..answer })?;
                        (warp.unwarp(y) - answer.mean, answer.std)
                    }
                });
            }
        }
        Ok(HeldOut { errors, outputs: self.frame.knees.len(), stretch: self.stretch })
    }

    /// The same for one model.
    pub fn errors_of(&self, model: &[Forecast], wider: f64) -> Result<HeldOut> {
        self.errors(&[model], |_| vec![1.0], wider)
    }
}

/// A model that was fitted without one fold, and its answers for each row of that fold.
#[derive(Clone)]
pub struct Forecast {
    pub refit: Fit,
    answers: Vec<Vec<Prediction<f64>>>,
}

/// Each held-out reading's error and predicted standard deviation, row by row. An output that a row lacks has NaN.
#[derive(Clone, Debug)]
pub struct HeldOut {
    pub errors: Vec<(f64, f64)>,
    outputs: usize,
    stretch: usize,
}

fn surprise(&(error, std): &(f64, f64)) -> f64 {
    std.ln() + 0.5 * (TAU.ln() + (error / std).powi(2))
}

impl Score {
    /// The score of some errors, each with its predicted standard deviation. Those that are NaN do not count.
    pub fn of(errors: &[(f64, f64)]) -> Self {
        let errors: Vec<(f64, f64)> = errors.iter().copied().filter(|error| !error.0.is_nan()).collect();
        let mean = |term: &dyn Fn(&(f64, f64)) -> f64| {
            (errors.iter().map(term).sum::<f64>() / errors.len() as f64).min(f64::MAX)
        };
        Self {
            nlpd: mean(&surprise),
            rmse: mean(&|(error, _)| error * error).sqrt(),
            coverage: mean(&|(error, std)| f64::from(error.abs() <= 1.96 * std)),
        }
    }
}

impl HeldOut {
    pub fn score(&self) -> Score {
        Score::of(&self.errors)
    }

    pub fn of_output(&self, output: usize) -> Score {
        Score::of(&self.errors.iter().copied().skip(output).step_by(self.outputs).collect::<Vec<_>>())
    }

    /// The logarithm of the RMSE, averaged over the outputs so that their units do not matter.
    pub fn log_error(&self) -> f64 {
        (0..self.outputs).map(|output| self.of_output(output).rmse.ln()).sum::<f64>() / self.outputs as f64
    }

    /// The factor by which the predicted variances fell short, if they did.
    pub fn overconfidence(&self) -> f64 {
        self.variance_ratio().max(1.0)
    }

    /// The squared errors over the predicted variances. A wild reading counts only as a surprising one, or it alone
    /// would set every error bar.
    pub fn variance_ratio(&self) -> f64 {
        let read = self.errors.iter().filter(|error| !error.0.is_nan());
        let squares = read.clone().map(|(error, std)| (error / std).abs().min(WILD).powi(2));
        squares.sum::<f64>() / read.count() as f64
    }

    /// What `other` would lose on each reading, on average, if these predictions were right.
    pub fn divergence(&self, other: &Self) -> f64 {
        let pairs = self.errors.iter().zip(&other.errors).filter(|pair| !pair.0.0.is_nan());
        let lost = |(&(ours, std), &(theirs, other)): (&(f64, f64), &(f64, f64))| {
            (other / std).ln() + 0.5 * ((std.hypot(ours - theirs) / other).powi(2) - 1.0)
        };
        pairs.clone().map(lost).sum::<f64>() / pairs.count() as f64
    }

    /// The log density gained over `other` in all, and the standard error of that.
    pub fn gain_over(&self, other: &Self) -> (f64, f64) {
        // One row that `other` misses badly would otherwise swell the standard error, and so hide every other gain.
        const MOST_GAIN: f64 = 0.5 * WILD * WILD;
        let gains: Vec<f64> = other
            .errors
            .iter()
            .zip(&self.errors)
            .map(
                |(theirs, ours)| {
                    if ours.0.is_nan() { 0.0 } else { (surprise(theirs) - surprise(ours)).min(MOST_GAIN) }
                },
            )
            .collect();
        let stretches = Axis::new(
            gains.chunks(self.stretch * self.outputs).map(|stretch| stretch.iter().sum()).collect(),
        );
        let count = stretches.values.len() as f64;
        (stretches.mean * count, stretches.std * count.sqrt())
    }
}
