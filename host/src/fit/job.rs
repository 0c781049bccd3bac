//! One data set, prepared for fitting any number of models to it.

use std::sync::Arc;

use faer::Mat;
use rand::SeedableRng;
use rand::seq::index;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::exact::Exact;
use super::optimise::{self, Bounds, Effort, Evaluation, Objective, Solution};
use super::sparse::{self, Sparse};
use super::{EXACT_ROWS, Options, rounding};
use crate::catalogue::{Axis, Unknowns};
use crate::expr::Expr;
use crate::gp::{Average, Batch, Frame, Learner, Posterior, Prior, Spec};
use crate::table::{Dataset, Rows};
use crate::{Error, Result, limits};

/// The rows that starting values are worked out from.
const SAMPLE_ROWS: usize = 2_500;

#[derive(Clone)]
pub struct Job<'a> {
    pub options: &'a Options,
    pub frame: Frame,
    /// A sample of each column that is used. It has the extremes of the inputs.
    pub inputs: Vec<Axis>,
    pub targets: Vec<Axis>,
    pub batch: Batch,
    /// The number of inducing points that was asked for, if it is fewer than the rows.
    pub points: Option<usize>,
    /// The step that the first target is rounded to, if that shows.
    pub rounding: Option<f64>,
    /// Rows that tell of something small, and that every subset therefore has.
    pub marked: Vec<usize>,
    /// How many times as much a new reading varies as the rows do.
    pub wider: f64,
    /// The most that a compressed model's variance may be, as a multiple of its noise's.
    pub most_variance: f64,
    /// Whether a compressed model has too many points for its values to be learned to the end.
    pub is_hurried: bool,
    pub notes: Vec<crate::Note>,
}

/// A model at its best coordinates: θ, and then any inducing points.
#[derive(Clone)]
pub struct Fit {
    pub learner: Arc<Learner>,
    pub solution: Solution,
}

/// Up to `most` of so many rows, chosen by the seed and left in order.
pub fn subset(rows: usize, most: usize, seed: u64) -> Vec<usize> {
    let mut chosen =
        index::sample(&mut Xoshiro256PlusPlus::seed_from_u64(seed), rows, most.min(rows)).into_vec();
    chosen.sort_unstable();
    chosen
}

/// Such a subset, with the rows that hold each column's least and greatest value.
pub fn subset_with_extremes(rows: &Rows, most: usize, seed: u64) -> Vec<usize> {
    let mut chosen = subset(rows.len(), most, seed);
    for column in rows.columns() {
        chosen.extend([1.0, -1.0].map(|sign| crate::spread::least(column.iter().map(|x| sign * x))));
    }
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}

/// The ends of an input, unless it only ever has those two values.
pub fn free_range(axis: &Axis) -> Option<[f64; 2]> {
    axis.values.iter().any(|&x| x != axis.low && x != axis.high).then_some([axis.low, axis.high])
}

impl<'a> Job<'a> {
    pub fn new(data: &Dataset, options: &'a Options) -> Result<Self> {
        let knee = |output: usize| {
            options.knees.get(output).or(options.knees.first()).copied().filter(|knee| knee.is_finite())
        };
        Self::with_knees(data, options, (0..data.targets.names().len()).map(knee).collect())
    }

    pub fn with_knees(data: &Dataset, options: &'a Options, knees: Vec<Option<f64>>) -> Result<Self> {
        let rows = subset_with_extremes(&data.inputs, SAMPLE_ROWS, options.seed);
        let sample = |column: &Vec<f64>| Axis::new(rows.iter().map(|&row| column[row]).collect());
        let (mut notes, mut used, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        for (number, axis) in data.inputs.columns().iter().map(sample).enumerate() {
            if axis.low == axis.high && !options.fixed {
                notes.push(
                    format!("column `{}` is constant, and is ignored", data.inputs.names()[number]).into(),
                );
            } else {
                used.push((number, Frame::origin(&axis)));
                inputs.push(axis);
            }
        }
        if used.is_empty() {
            return Err(Error::Fit(
                "every input column is constant, so there is nothing for the target to depend on".into(),
            ));
        }
        let frame = Frame { columns: data.inputs.names().to_vec(), used, knees, is_log_odds: false };
        let batch = Batch::new(data, &frame)?;
        let target = |column: faer::ColRef<'_, f64>| {
            let whole = Axis::new(column.iter().copied().filter(|y| !y.is_nan()).collect());
            let values =
                rows.iter().map(|&row| if column[row].is_nan() { whole.mean } else { column[row] }).collect();
            Axis { values, ..whole }
        };
        let targets: Vec<Axis> = batch.y.col_iter().map(target).collect();
        let rounding = rounding::step(&inputs, &targets[0]);
        let points = options.points.filter(|&points| points < batch.len());
        if options.fixed && points.is_none() {
            limits::EXACT_POINTS.check(batch.len())?;
        }
        Ok(Self {
            options,
            frame,
            inputs,
            targets,
            batch,
            points,
            rounding,
            marked: vec![],
            wider: data.wider,
            most_variance: f64::INFINITY,
            is_hurried: false,
            notes,
        })
    }

    /// The same job under options that ask for the same.
    pub fn under<'b>(self, options: &'b Options) -> Job<'b> {
        Job {
            options,
            frame: self.frame,
            inputs: self.inputs,
            targets: self.targets,
            batch: self.batch,
            points: self.points,
            rounding: self.rounding,
            marked: self.marked,
            wider: self.wider,
            most_variance: self.most_variance,
            is_hurried: self.is_hurried,
            notes: self.notes,
        }
    }

    /// Whether there are too many rows to keep them all, and nobody has said how many points to keep.
    pub fn compresses_itself(&self) -> bool {
        self.points.is_none() && self.batch.len() > EXACT_ROWS && !self.options.fixed
    }

    pub fn subset(&self, most: usize) -> Batch {
        self.batch.select(&self.subset_rows(most))
    }

    pub fn subset_rows(&self, most: usize) -> Vec<usize> {
        let mut rows = [subset(self.batch.len(), most, self.options.seed), self.marked.clone()].concat();
        rows.sort_unstable();
        rows.dedup();
        rows
    }

    pub fn learner(&self, spec: &Spec, all_priors: bool) -> Result<Arc<Learner>> {
        let unknowns = Unknowns::new(all_priors, self.options.seed);
        let mut learner =
            Learner::new(spec, &self.frame, &self.inputs, &self.targets, unknowns, !self.options.fixed)?;
        // Rounding has a variance of step²/12. It counts twice: in a new reading, and in a curve that follows the steps.
        learner.least_noise = self
            .rounding
            .filter(|_| all_priors && learner.learns_noise)
            .map_or(0.0, |step| step / 6f64.sqrt());
        // The very shortest tables have no readings to give back.
        learner.noise_lift =
            if all_priors { (0.4 * (self.batch.len() as f64 - 3.0)).clamp(0.0, 2.0) } else { 0.0 };
        Ok(Arc::new(learner))
    }

    /// The model that the options name.
    pub fn named_learner(&self) -> Result<Arc<Learner>> {
        let kernel = self.options.kernel.clone().unwrap_or_else(|| Expr::name("matern52"));
        let noise = self.options.noise().unwrap_or_else(|| Expr::name("constant"));
        self.learner(&self.options.spec(kernel, noise, self.targets.len()), self.options.cautious)
    }

    pub fn objective<'b>(
        &'b self,
        learner: &'b Learner,
        batch: &'b Batch,
        coordinates: usize,
    ) -> Box<dyn Objective + 'b> {
        match batch.has_gaps() {
            true => Box::new(Grouped {
                job: self,
                learner,
                batches: batch.groups().into_iter().map(|group| group.batch).collect(),
            }),
            false => self.group_objective(learner, batch, coordinates),
        }
    }

    fn group_objective<'b>(
        &'b self,
        learner: &'b Learner,
        batch: &'b Batch,
        coordinates: usize,
    ) -> Box<dyn Objective + 'b> {
        if coordinates > learner.unknowns.len() {
            Box::new(Sparse { learner, batch, inputs: &self.inputs, most_variance: self.most_variance })
        } else {
            Box::new(Exact::new(learner, batch))
        }
    }

    /// Inducing points stay within the data. Along an input with two values, such as a level, they stay put.
    pub fn bounds(&self, learner: &Learner, start: &[f64]) -> Bounds {
        let range = |axis: &Axis| Some(free_range(axis)?.map(|end| (end - axis.mean) / axis.std));
        let ranges: Vec<Option<[f64; 2]>> = self.inputs.iter().map(range).collect();
        let places = start[learner.unknowns.len()..]
            .iter()
            .zip(ranges.iter().cycle())
            .map(|(&at, range)| range.unwrap_or([at; 2]));
        let all =
            learner.unknowns.iter().map(|unknown| [unknown.belief.low, unknown.belief.high]).chain(places);
        let (low, high) = all.map(|[low, high]| (low, high)).unzip();
        [low, high]
    }

    /// The nearest optimum: of the exact likelihood, or of the bound if `start` has inducing points.
    pub fn descend(
        &self,
        learner: &Arc<Learner>,
        batch: &Batch,
        start: &[f64],
        effort: Effort,
    ) -> Result<Fit> {
        if effort.evaluations == 0 {
            return Ok(Fit::unevaluated(learner.clone(), start.to_vec()));
        }
        let (mut objective, mut bounds) =
            (self.objective(learner, batch, start.len()), self.bounds(learner, start));
        let mut solution = optimise::minimise(&mut *objective, start, &bounds, effort)?;
        let stepwise: Vec<usize> =
            (0..learner.unknowns.len()).filter(|&index| learner.unknowns[index].belief.stepwise).collect();
        for &coordinate in stepwise.iter().chain(&stepwise) {
            solution = optimise::scan(&mut *objective, solution, coordinate, &bounds);
            solution = optimise::minimise(&mut *objective, &solution.at, &bounds, effort)?;
        }
        if learner.unknowns.iter().any(|unknown| unknown.belief.kinked) {
            for (index, _) in learner.unknowns.iter().enumerate().filter(|(_, unknown)| unknown.belief.kinked)
            {
                bounds.iter_mut().for_each(|bound| bound[index] = solution.at[index]);
            }
            solution = optimise::minimise(&mut *objective, &solution.at, &bounds, effort)?;
        }
        Ok(Fit { learner: learner.clone(), solution })
    }

    /// What [`sparse::condition`] is to guard with.
    pub fn guard(&self) -> Option<f64> {
        self.is_hurried.then_some(self.most_variance)
    }

    /// What the fit makes of these readings.
    pub fn posterior(&self, fit: &Fit, batch: &Batch) -> Result<Average> {
        self.posterior_of(&fit.learner.prior, fit.coordinates(), batch)
    }

    pub fn posterior_of(
        &self,
        prior: &Prior,
        (theta, places): (&[f64], &[f64]),
        batch: &Batch,
    ) -> Result<Average> {
        let mut average = Average::default();
        if places.is_empty() {
            return average.add(1.0, prior, theta, batch).map(|()| average);
        }
        let z: Mat<f64> = sparse::positions(places, &self.inputs, &self.frame);
        Ok(Posterior::compressed(prior, theta, sparse::condition(prior, theta, batch, z, self.guard())?.0)?
            .into())
    }
}

/// Outputs that were read at different rows are independent, so their likelihoods add.
struct Grouped<'a> {
    job: &'a Job<'a>,
    learner: &'a Learner,
    batches: Vec<Batch>,
}

impl Objective for Grouped<'_> {
    fn evaluate(&mut self, at: &[f64]) -> Result<Evaluation> {
        // Each group counts the prior, which should count once.
        let (mut gradient, spare) = (vec![0.0; at.len()], 1.0 - self.batches.len() as f64);
        let cost = spare * self.learner.penalty(&at[..self.learner.unknowns.len()], &mut gradient);
        gradient.iter_mut().for_each(|slope| *slope *= spare);
        self.batches.iter().try_fold(Evaluation { cost, log_likelihood: 0.0, gradient }, |mut sum, batch| {
            let own = self.job.group_objective(self.learner, batch, at.len()).evaluate(at)?;
            crate::trace::add_into(&mut sum.gradient, &own.gradient);
            Ok(Evaluation {
                cost: sum.cost + own.cost,
                log_likelihood: sum.log_likelihood + own.log_likelihood,
                ..sum
            })
        })
    }
}

impl Fit {
    /// A model at these coordinates, whose likelihood nobody has asked for.
    pub fn unevaluated(learner: Arc<Learner>, at: Vec<f64>) -> Self {
        let value = Evaluation { cost: f64::INFINITY, log_likelihood: f64::NEG_INFINITY, gradient: vec![] };
        Self { learner, solution: Solution { at, value } }
    }

    /// The model with every value spelled out.
    pub fn spec(&self) -> Spec {
        self.learner.resolve(self.coordinates().0)
    }

    /// The number of inducing points, which is 0 for an exact model.
    pub fn points(&self) -> usize {
        self.coordinates().1.len() / self.learner.prior.frame.used.len()
    }

    /// θ, and the coordinates of the inducing points.
    pub fn coordinates(&self) -> (&[f64], &[f64]) {
        self.solution.at.split_at(self.learner.unknowns.len())
    }

    /// The same model with all its variances `factor` times as large.
    pub fn inflated(mut self, factor: f64) -> Self {
        super::starts::inflate(&self.learner, &mut self.solution.at, factor);
        self
    }

    /// The size of the model's constants in single precision, if it keeps so many points.
    pub fn bytes(&self, points: usize) -> usize {
        let prior = &self.learner.prior;
        size_of::<f32>() * kriglet::blob::SumSizes::new(points, prior.width, prior.outputs, true).numbers()
    }

    pub fn bounds_reached(&self) -> impl Iterator<Item = String> {
        self.learner.unknowns.iter().zip(&self.solution.at).filter_map(|(unknown, &at)| {
            let ends = [("lower", unknown.belief.low), ("upper", unknown.belief.high)];
            let (side, _) = ends
                .into_iter()
                .find(|(_, bound)| (at - bound).abs() < 1e-6 && unknown.belief.low < unknown.belief.high)?;
            Some(format!("`{}` ended on its {side} bound", unknown.name))
        })
    }
}
