//! Learns a classifier: a kernel, some inducing points, and their weights for each class's log-odds.
//!
//! A chip works out only the mean of the log-odds, which makes a classifier small. What their variance would do to the
//! probabilities is left to one factor, which is fitted to held-out rows.

mod bound;
mod scores;

use std::sync::Arc;

use faer::Mat;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
pub use scores::{Calibration, Classes, Trial};

use super::job::{Fit, Job};
use super::optimise::{Effort, minimise};
use super::sparse::positions;
use super::validate::FOLDS;
use super::{Fitted, Options, Progress, Summary, inducing};
use crate::expr::Expr;
use crate::gp::{LOG_ODDS_STD, Learner, Spec, WeightedPoints, lower_part, product};
use crate::spread::least;
use crate::table::{Dataset, Rows};
use crate::{Refusal, Result, Special, limits};
use bound::{BIAS, Basis, Belief, Bound};
use scores::HeldOut;

/// The first has the least code.
const KERNELS: [&str; 3] = ["rbf", "matern32", "mlp"];
/// The kernels are compared at so many points.
const CONTEST_POINTS: usize = 16;
const SIZES: [usize; 7] = [4, 8, 16, 32, 64, 128, 256];
/// The rows that the kernel and the points are learned from, and those that the weights are.
const SEARCH_ROWS: usize = 2_000;
const WEIGHED_ROWS: usize = 50_000;
/// A log loss that is no further above the best is as good.
const AS_WELL: f64 = 0.005;

/// Readings of classes, and the classifiers that have been fitted to them.
pub struct Classifier<'a> {
    /// The readings, with a column of zeros and ones for each class but the first.
    pub data: Dataset,
    job: Job<'a>,
    column: String,
    labels: Vec<String>,
    classes: Vec<usize>,
    /// The rows, in an order in which any first few have each class in proportion.
    order: Vec<usize>,
    tried: Vec<Tried>,
}

struct Tried {
    trial: Trial,
    fit: Fit,
    held_out: HeldOut,
    sharpness: f64,
}

/// The labels that occur, and each row's place among them.
fn classes_of(data: &Dataset) -> Result<(Vec<String>, Vec<usize>)> {
    let (all, column) = (data.targets.labels(0), data.targets.names()[0].clone());
    let (places, mut counts) =
        (data.targets.columns()[0].iter().map(|&place| place as usize), vec![0; all.len()]);
    places.clone().for_each(|place| counts[place] += 1);
    let seen: Vec<usize> = (0..all.len()).filter(|&place| counts[place] > 0).collect();
    let lone = places.clone().enumerate().find(|&(_, place)| counts[place] == 1);
    let most = limits::OUTPUTS.most + 1;
    Err(match (&seen[..], lone) {
        (&[only], _) => Refusal::OneClass { column, label: all[only].clone() },
        _ if seen.len() > most => Refusal::TooManyClasses { column, labels: seen.len(), most },
        (_, Some((row, place))) => {
            Refusal::LoneLabel { place: data.inputs.describe(row), column, label: all[place].clone() }
        }
        _ => {
            let classes = places.map(|place| seen.partition_point(|&other| other < place)).collect();
            return Ok((seen.iter().map(|&place| all[place].clone()).collect(), classes));
        }
    }
    .into())
}

/// Each class's rows are shuffled and spread evenly, after two of each so that a rare one is in every subset.
fn stratified(classes: &[usize], count: usize, seed: u64) -> Vec<usize> {
    let (mut rng, mut places) = (Xoshiro256PlusPlus::seed_from_u64(seed), Vec::new());
    for class in 0..count {
        let mut rows: Vec<usize> = (0..classes.len()).filter(|&row| classes[row] == class).collect();
        rows.shuffle(&mut rng);
        places.extend(
            rows.iter()
                .enumerate()
                .map(|(rank, &row)| (rank.saturating_sub(1) as f64 / rows.len() as f64, row)),
        );
    }
    places.sort_by(|a, b| a.0.total_cmp(&b.0));
    places.into_iter().map(|place| place.1).collect()
}

impl<'a> Classifier<'a> {
    /// Compares the kernels, and then tries the best with more and fewer points, or with those in the options.
    pub fn search(data: &Dataset, options: &'a Options) -> Result<Self> {
        let mut own = Self::new(data, options)?;
        let (most, kernels) = (
            own.order.len().min(SEARCH_ROWS),
            options.kernel.clone().map_or(KERNELS.map(Expr::name).into(), |own| vec![own]),
        );
        let points = options.points.unwrap_or(CONTEST_POINTS.max(2 * own.labels.len())).min(most);
        options.tell(Progress::Planned(kernels.len()));
        let first = |kernel: &Expr| {
            let spec = Spec { noise: Expr::number(LOG_ODDS_STD).pinned(), ..Spec::of_kernel(kernel) };
            let learner = own.job.learner(&spec, true)?;
            // The more inputs there are, the further apart two rows are.
            let longer = 0.5 * (own.job.inputs.len() as f64).ln();
            let start = learner
                .unknowns
                .iter()
                .map(|own| own.start + if own.typed { 0.0 } else { longer * own.belief.per_log_scale });
            own.attempt(kernel.to_string(), &learner, &start.collect::<Vec<_>>(), points)
        };
        own.tried = kernels.par_iter().map(first).collect::<Result<_>>()?;
        // Held-out rows are too few to tell kernels apart alone, and the bound too loose.
        let merit = |Tried { trial, fit, .. }: &Tried| trial.log_loss + fit.solution.value.cost / most as f64;
        let best = least(own.tried.iter().map(merit));
        own.tried.swap(0, best);
        let sizes = SIZES.into_iter().filter(|_| options.points.is_none());
        for size in sizes.clone().filter(|&size| size > points && size <= most / 2) {
            let before = own.least_loss();
            if own.try_with(size)? > before - AS_WELL {
                break;
            }
        }
        for size in sizes.rev().filter(|&size| size < points) {
            if own.try_with(size)? > own.least_loss() + AS_WELL {
                break;
            }
        }
        Ok(own)
    }

    fn new(data: &Dataset, options: &'a Options) -> Result<Self> {
        options.check()?;
        options.points.map_or(Ok(()), |points| limits::CLASSIFIER_POINTS.check(points))?;
        Special::Classifier.refuse(&[
            (options.noise.is_some() || data.noise.is_some(), "take a noise"),
            (options.mean.is_some(), "take a mean function"),
            (options.fixed, "be fixed, but `fixed(…)` pins a kernel's values"),
            (!options.knees.is_empty(), "take a knee"),
            (!options.monotone.is_empty() || !options.bounds.is_empty(), "be made monotone or bounded"),
            (
                options.drift.is_some() || !options.ranges.is_empty(),
                "drift, or answer for a wider range than its readings",
            ),
            (options.unit.is_some(), "be fitted to a family of units"),
            (options.folds.is_some_and(|folds| folds != super::Folds::Random), "hold rows out but at random"),
        ])?;
        let ((labels, classes), column) = (classes_of(data)?, data.targets.names()[0].clone());
        let with = |targets| Dataset::new(data.inputs.clone(), targets, None);
        // Its spread is where a kernel's variance starts.
        let typical = (0..classes.len()).map(|row| if row % 2 == 0 { 3.0 } else { -3.0 }).collect();
        let job = Job::new(&with(Rows::from_columns(&[&column], vec![typical])?)?, options)?;
        let names: Vec<String> = labels[1..].iter().map(|label| format!("log_odds_{label}")).collect();
        let marks =
            (1..labels.len()).map(|own| classes.iter().map(|&class| f64::from(class == own)).collect());
        let (data, order) = (
            with(Rows::from_columns(&names, marks.collect())?)?,
            stratified(&classes, labels.len(), options.seed),
        );
        Ok(Self { data, job, column, labels, classes, order, tried: vec![] })
    }

    fn rows(&self, rows: &[usize]) -> (Mat<f64>, Vec<usize>) {
        (self.job.batch.select(rows).x, rows.iter().map(|&row| self.classes[row]).collect())
    }

    fn descend(
        &self,
        learner: &Arc<Learner>,
        start: &[f64],
        rows: &[usize],
        evaluations: usize,
    ) -> Result<(Fit, Vec<Belief>)> {
        let ((x, classes), inputs) = (self.rows(rows), &self.job.inputs);
        let beliefs = Belief::fresh(
            self.labels.len(),
            rows.len(),
            (start.len() - learner.unknowns.len()) / inputs.len(),
        );
        let mut bound =
            Bound { learner, inputs, x: &x, classes: &classes, beliefs, least_cost: f64::INFINITY };
        let effort = Effort { evaluations, tolerance: 0.05 + 2e-4 * rows.len() as f64 };
        let solution = minimise(&mut bound, start, &self.job.bounds(learner, start), effort)?;
        Ok((Fit { learner: learner.clone(), solution }, bound.beliefs))
    }

    fn basis(&self, fit: &Fit) -> Result<Basis> {
        let (theta, places) = fit.coordinates();
        Basis::new(&fit.learner.prior, theta, positions(places, &self.job.inputs, &self.job.frame))
    }

    /// A column for each class: the weights of its log-odds against the first class, and last their bias.
    fn weights(&self, beliefs: &[Belief]) -> Mat<f64> {
        Mat::from_fn(beliefs[0].mean.nrows(), self.labels.len(), |point, class| match beliefs {
            [only] => class as f64 * only.mean[point],
            all => all[class].mean[point] - all[0].mean[point],
        })
    }

    /// Each fold learns the kernel and the points again, so that its held-out rows have little say in them.
    fn attempt(&self, kernel: String, learner: &Arc<Learner>, theta: &[f64], points: usize) -> Result<Tried> {
        let (mut rows, places) = (
            self.order[..self.order.len().min(SEARCH_ROWS)].to_vec(),
            inducing::clustered(&self.job, points),
        );
        rows.sort_by_key(|&row| self.classes[row]);
        let fit = self.descend(learner, &[theta, &places].concat(), &rows, 120)?.0;
        let fold = |fold: usize| {
            let part = |is_held: bool| {
                Vec::from_iter(
                    (0..rows.len()).filter(|at| (at % FOLDS == fold) == is_held).map(|at| rows[at]),
                )
            };
            let (own, beliefs) = self.descend(learner, &fit.solution.at, &part(false), 25)?;
            let (x, classes) = self.rows(&part(true));
            let v = self.basis(&own)?.features(&learner.prior, own.coordinates().0, &x)?.v;
            let scores = product(v.as_ref(), self.weights(&beliefs).as_ref());
            Ok(Vec::from_iter(
                classes.into_iter().zip(scores.row_iter().map(|row| row.iter().copied().collect())),
            ))
        };
        let folds = (0..FOLDS.min(rows.len())).into_par_iter().map(fold).collect::<Result<Vec<_>>>()?;
        let held_out = HeldOut(folds.concat());
        let sharpness = held_out.sharpness();
        let [log_loss, errors] = held_out.scores(sharpness);
        self.job.options.tell(Progress::Done(&kernel));
        Ok(Tried {
            trial: Trial { kernel, points, log_loss, errors, chosen: false },
            fit,
            held_out,
            sharpness,
        })
    }

    /// Tries the best kernel with so many points, unless that has been done, and gives its log loss.
    pub fn try_with(&mut self, points: usize) -> Result<f64> {
        if let Some(place) = self.ladder().find(|&place| self.trial(place).points == points) {
            return Ok(self.trial(place).log_loss);
        }
        self.job.options.tell(Progress::Planned(1));
        let Tried { trial, fit, .. } = &self.tried[0];
        let tried = self.attempt(trial.kernel.clone(), &fit.learner, fit.coordinates().0, points)?;
        let loss = tried.trial.log_loss;
        self.tried.push(tried);
        Ok(loss)
    }

    /// Makes the kernel with the least code the one that is tried from now on, if it is not and may beat this log loss.
    pub fn turn_to_least_code(&mut self, to_beat: f64) -> bool {
        let place = self.tried.iter().position(|tried| tried.trial.kernel == KERNELS[0]);
        let place = place.filter(|&place| place > 0 && self.trial(place).log_loss < to_beat - AS_WELL);
        place.inspect(|&place| self.tried.swap(0, place)).is_some()
    }

    /// The places of the trials of the best kernel.
    fn ladder(&self) -> impl Iterator<Item = usize> {
        (0..self.tried.len()).filter(|&place| self.trial(place).kernel == self.trial(0).kernel)
    }

    pub fn trial(&self, place: usize) -> &Trial {
        &self.tried[place].trial
    }

    fn least_loss(&self) -> f64 {
        self.ladder().map(|place| self.trial(place).log_loss).fold(f64::INFINITY, f64::min)
    }

    /// The place of the smallest trial that is as good as any of up to `most` points. There must be such a trial.
    pub fn best_within(&self, most: usize) -> usize {
        let allowed = || self.ladder().filter(|&place| self.trial(place).points <= most);
        let least = allowed().map(|place| self.trial(place).log_loss).fold(f64::INFINITY, f64::min);
        let as_good = allowed().filter(|&place| self.trial(place).log_loss <= least + AS_WELL);
        as_good.min_by_key(|&place| self.trial(place).points).expect("a trial is so small")
    }

    /// The trial at this place, with its weights from all the rows.
    pub fn fitted(&self, place: usize) -> Result<Fitted> {
        let Tried { fit, held_out, sharpness, trial } = &self.tried[place];
        let ((x, classes), basis) =
            (self.rows(&self.order[..self.order.len().min(WEIGHED_ROWS)]), self.basis(fit)?);
        let features = basis.features(&fit.learner.prior, fit.coordinates().0, &x)?;
        let mut beliefs = Belief::fresh(self.labels.len(), classes.len(), trial.points);
        beliefs.iter_mut().try_for_each(|belief| belief.settle(&features, &classes).map(drop))?;
        let weights = self.weights(&beliefs).subcols(1, self.labels.len() - 1) * *sharpness;
        let outputs = weights
            .row(trial.points)
            .iter()
            .map(|bias| (Expr::call("constant", [Expr::number(BIAS * bias)]), 1.0));
        let spec = Spec { outputs: outputs.collect(), ..fit.spec() };
        let weights = product(basis.inverse.transpose(), weights.subrows(0, trial.points));

        let mark = |(other, tried): (usize, &Tried)| Trial { chosen: other == place, ..tried.trial.clone() };
        let mut trials: Vec<Trial> = self.tried.iter().enumerate().map(mark).collect();
        trials.sort_by(|a, b| a.log_loss.total_cmp(&b.log_loss));
        let (column, labels) = (self.column.clone(), self.labels.clone());
        let mut summary = Summary {
            rows: classes.len(),
            log_marginal_likelihood: fit.solution.value.log_likelihood,
            classes: Some(Classes {
                column,
                labels,
                trials,
                confusion: held_out.confusion(),
                calibration: held_out.calibration(*sharpness),
            }),
            notes: self.job.notes.clone(),
            ..Summary::default()
        };
        summary.note(
            (classes.len() < self.order.len())
                .then(|| format!("a classifier learns from {WEIGHED_ROWS} of the rows, taken at random")),
        );
        let inducing =
            Some(WeightedPoints { x: basis.z, weights, factor: lower_part(basis.factor.as_ref()) });
        Ok(Fitted { spec, frame: self.job.frame.clone(), jitter: None, inducing, average: vec![], summary })
    }
}
