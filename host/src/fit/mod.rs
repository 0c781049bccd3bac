//! Learns a model from readings: one kernel that is named, or the best that a search finds.

mod average;
mod classes;
mod climb;
mod compare;
mod constant;
mod deep;
mod descent;
mod exact;
mod examples;
mod family;
mod features;
mod inducing;
mod job;
mod knees;
mod likelihood;
mod named;
mod network;
mod optimise;
mod recipe;
mod rounding;
mod search;
mod sparse;
mod starts;
mod study;
mod summary;
mod validate;

use std::sync::Arc;

pub(crate) use classes::Classifier;
pub use classes::{Calibration, Classes, Trial};
pub use compare::{Coarsening, Sharing, Spent, Tradeoff, tradeoff};
pub(crate) use family::fit as fit_family;
pub use family::{Family, Setting};
pub(crate) use inducing::covering;
pub(crate) use job::subset_with_extremes;
pub use likelihood::Likelihood;
pub(crate) use sparse::condition;
pub(crate) use study::{Attempt, Care, Design, Lesson, Shape, Study};
pub use summary::{Blank, Candidate, Character, Drift, Fault, Feature, Summary};
pub(crate) use validate::{FEWEST_TO_HOLD_OUT, HeldOut, WILD};
pub use validate::{Folds, Score};

use crate::catalogue::Axis;
use crate::expr::{Expr, Form};
use crate::gp::{Frame, Prior, Spec, WeightedPoints};
use crate::table::Dataset;
use crate::{Error, Refusal, Result};
use job::{Fit, Job};

/// Above this many rows a fit holds the model at inducing points, even if it was not asked to.
pub const EXACT_ROWS: usize = 2_500;
/// A search averages models of up to this many inputs, which a table can hold.
pub const AVERAGED_INPUTS: usize = 2;
/// The fewest rows from which anything can be learned.
const FEWEST_ROWS: usize = 3;

/// How to fit. The default searches for the model.
#[derive(Clone, Default)]
pub struct Options {
    /// Fit this kernel alone.
    pub kernel: Option<Expr>,
    /// A number, which is pinned; `constant`; `varying`; or a field.
    pub noise: Option<Expr>,
    /// `zero`, `constant` or `linear`, with or without values. The default is `constant`, or `zero` if `fixed`.
    pub mean: Option<Expr>,
    /// Take the kernel and the noise exactly as typed, and learn nothing.
    pub fixed: bool,
    /// The number of starting points to descend from.
    pub starts: Option<usize>,
    /// The same seed gives the same model.
    pub seed: u64,
    /// How to hold rows out. A search always does, and by default chooses how.
    pub folds: Option<Folds>,
    /// Hold the model at this many inducing points.
    pub points: Option<usize>,
    /// Treat a named kernel as the search treats its own: put priors on all its values, and widen its error
    /// bars if held-out rows show them too narrow.
    pub cautious: bool,
    /// Learn from every row as it is, although some look like faults or share an error.
    pub keep_all: bool,
    /// Keep the best single kernel, and do not average.
    pub one_kernel: bool,
    /// Learn each target, or all of them, on a [logarithmic scale](kriglet::form::TargetWarp) with this knee, or as it is
    /// if that is infinite. With none, a search chooses and a named kernel takes the targets as they are.
    pub knees: Vec<f64>,
    /// The inputs along which the mean must never fall, or never rise.
    pub monotone: Vec<(String, Direction)>,
    /// The least and the greatest mean of each output, or of all. Either may be infinite.
    pub bounds: Vec<[f64; 2]>,
    /// The input that says which unit of a product each row is from. The model is then that of the [`Family`].
    pub unit: Option<String>,
    /// Where inputs will go, if that is wider than the readings.
    pub ranges: Vec<(String, [f64; 2])>,
    /// The input that is time, along which the target's offset [drifts](Drift).
    pub drift: Option<String>,
    /// Told what the fit is working on.
    pub progress: Option<Listener>,
}

/// Which way a monotone mean goes as an input rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// It never falls.
    Increasing = 1,
    /// It never rises.
    Decreasing = -1,
}

impl Direction {
    pub(crate) fn claim(self, output: &str, input: &str) -> String {
        format!(
            "`{output}` never {} as `{input}` rises",
            if self == Self::Increasing { "falls" } else { "rises" }
        )
    }
}

/// What hears of a fit's progress, from any thread.
pub type Listener = Arc<dyn Fn(Progress) + Send + Sync>;

/// A step of a search.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// This many more fits are to be done.
    Planned(usize),
    /// One fit of the model with this description is done.
    Done(&'a str),
}

/// A model with all its values.
pub(crate) struct Fitted {
    pub spec: Spec,
    pub frame: Frame,
    /// The jitter, if it is not for the model to find.
    pub jitter: Option<f64>,
    pub inducing: Option<WeightedPoints>,
    /// The models to average and their weights, or none.
    pub average: Vec<(f64, Spec)>,
    pub summary: Summary,
}

impl Options {
    /// A typed number pins the noise.
    fn noise(&self) -> Option<Expr> {
        self.noise
            .clone()
            .map(|noise| if matches!(noise.form, Form::Number(_)) { noise.pinned() } else { noise })
    }

    fn spec(&self, kernel: Expr, noise: Expr, outputs: usize) -> Spec {
        let mean =
            self.mean.clone().unwrap_or_else(|| Expr::name(if self.fixed { "zero" } else { "constant" }));
        Spec { kernel, noise, outputs: vec![(mean, 1.0); outputs] }
    }

    pub(crate) fn with_values(&self, spec: &Spec, frame: &Frame) -> Self {
        let learned = |expr: &Expr| {
            if matches!(expr.form, Form::Number(_)) { Expr::name("constant") } else { expr.clone() }
        };
        // What the user typed may have pinned values, which a model's expression does not show.
        let typed = |typed: &Option<Expr>| {
            typed
                .clone()
                .filter(|expr| self.fixed || expr.mentions("fixed") || matches!(expr.form, Form::Number(_)))
        };
        Self {
            kernel: typed(&self.kernel).or_else(|| Some(spec.kernel.clone())),
            noise: typed(&self.noise).or_else(|| Some(learned(&spec.noise))),
            cautious: self.cautious || self.kernel.is_none(),
            starts: Some(1),
            knees: frame.knees.iter().map(|knee| knee.unwrap_or(f64::INFINITY)).collect(),
            ..self.clone()
        }
    }

    /// The range of the input with this name, whose readings go from `low` to `high`.
    pub(crate) fn range_of(&self, name: &str, [low, high]: [f64; 2]) -> [f64; 2] {
        let given = self.ranges.iter().filter(|(own, _)| crate::table::find(&[name.to_owned()], own).is_ok());
        given.fold([low, high], |[low, high], (_, ends)| [low.min(ends[0]), high.max(ends[1])])
    }

    /// Fails unless each range is one of a numeric input that varies.
    pub(crate) fn check_ranges(&self, data: &Dataset) -> Result<()> {
        self.ranges.iter().try_for_each(|(name, [low, high])| {
            let column = crate::table::find(data.inputs.names(), name)
                .map_err(|cause| Error::Input(format!("a range is for an input, but among those {cause}")))?;
            let values = &data.inputs.columns()[column];
            let cause = match () {
                () if !(low < high && (high - low).is_finite()) => {
                    "it needs two finite ends, with the lower first"
                }
                () if !data.inputs.labels(column).is_empty() => "it holds labels",
                () if values.iter().all(|&x| x == values[0]) => {
                    "it never changes in the readings, which so say nothing of its effect"
                }
                () => return Ok(()),
            };
            Err(Error::Input(format!("`{name}` cannot have that range, because {cause}")))
        })
    }

    /// The bounds of each of so many outputs, with `None` for an open end.
    pub(crate) fn bounds_for(&self, outputs: usize) -> Result<Vec<[Option<f64>; 2]>> {
        if ![0, 1, outputs].contains(&self.bounds.len()) || !self.bounds.iter().all(|[low, high]| low < high)
        {
            return Err(Refusal::Bounds { outputs }.into());
        }
        let own = |output: usize| self.bounds.get(output).or(self.bounds.first());
        let closed = |ends: &[f64; 2]| ends.map(|end| end.is_finite().then_some(end));
        Ok((0..outputs).map(|output| own(output).map_or([None; 2], closed)).collect())
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.points == Some(0) || self.starts == Some(0) {
            return Err(Refusal::NoPointsOrStarts.into());
        }
        self.points.map_or(Ok(()), |points| crate::limits::INDUCING_POINTS.check(points))?;
        self.starts.map_or(Ok(()), |starts| crate::limits::STARTS.check(starts))
    }

    fn require_noise(&self) -> Result<()> {
        match self.noise.as_ref().is_some_and(|noise| matches!(noise.form, Form::Number(0.0))) {
            true => Err(Error::Fit(
                "inducing points cannot pass through every reading, so they need a noise above 0".into(),
            )),
            false => Ok(()),
        }
    }

    fn tell(&self, progress: Progress) {
        self.progress.iter().for_each(|tell| tell(progress));
    }
}

/// The model and, unless its targets never change, what smaller ones can be made from.
pub(crate) fn fit<'a>(data: &Dataset, options: &'a Options) -> Result<(Fitted, Option<Lesson<'a>>)> {
    options.check()?;
    let outputs = data.targets.names().len();
    if ![0, 1, outputs].contains(&options.knees.len()) || !options.knees.iter().all(|&knee| knee > 0.0) {
        return Err(Refusal::Knees { outputs }.into());
    }
    let rows = (0..outputs).map(|output| data.rows_with(output..output + 1).len()).min().unwrap_or(0);
    if !options.fixed && rows < FEWEST_ROWS {
        return Err(Refusal::TooFewRows { rows, needed: FEWEST_ROWS }.into());
    }
    let job = Job::new(data, options)?;
    let mut summary = Summary { rows: data.inputs.len(), notes: job.notes.clone(), ..Summary::default() };
    if options.fixed && (options.kernel.is_none() || options.noise.is_none()) {
        return Err(Refusal::FixedButIncomplete.into());
    }
    if !options.fixed && job.targets.iter().any(constant::never_changes) {
        return constant::fit(data, job, summary);
    }
    job.points.map_or(Ok(()), |_| options.require_noise())?;
    let search::Found { job, fit, wider, recipe, average } = match &options.kernel {
        Some(_) => {
            let (fit, wider) = match options.fixed && job.points.is_none() && options.folds.is_none() {
                true => (Fit::unevaluated(job.named_learner()?, vec![]), 1.0),
                false => named::fit(&job, &mut summary)?,
            };
            search::Found { job, fit, wider, recipe: None, average: vec![] }
        }
        None => search::best(data, job, &mut summary)?,
    };
    let notes = descent::notes(&job, &fit);
    summary.notes.extend(notes.clone());
    let mut fitted = Fitted::new(&job, &fit, wider, summary)?;
    fitted.average = average.iter().map(|(weight, fit)| (*weight, fit.spec())).collect();
    if job.targets.len() > 1 && !options.fixed {
        let Fitted { spec, summary, .. } = &mut fitted;
        match compare::sharing(data, &options.with_values(spec, &job.frame), spec) {
            Ok(sharing) => summary.sharing = sharing,
            Err(reason) => summary.note([format!("the cost of sharing a kernel was not measured: {reason}")]),
        }
    }
    Ok((fitted, Some(Lesson { job, fit, wider, recipe, notes, constants: None })))
}

impl Fitted {
    /// A fit with its variances `wider` times as large. Any inducing points are conditioned on all the rows.
    fn new(job: &Job, fit: &Fit, wider: f64, mut summary: Summary) -> Result<Self> {
        let (fit, frame) = (fit.clone().inflated(wider * job.wider), job.frame.clone());
        let (spec, places, mut inducing) = (deep::in_16_bits(job, &fit)?, fit.coordinates().1, None);
        if !places.is_empty() {
            let (prior, mut z) =
                (Prior::new(&spec, frame.clone())?, sparse::positions(places, &job.inputs, &frame));
            // Points that are to adapt are needed wherever the inputs will go.
            if job.options.points.is_some() && !job.options.ranges.is_empty() {
                let range = |(&(column, _), axis): (&(usize, f64), &Axis)| {
                    job.options.range_of(&frame.columns[column], [axis.low, axis.high])
                };
                z = covering(
                    &prior,
                    &Vec::from_iter(frame.used.iter().zip(&job.inputs).map(range)),
                    z.nrows(),
                    0.0,
                )?;
            }
            let (mut basis, bound) = condition(&prior, &[], &job.batch, z, None)?;
            if job.is_hurried {
                basis = condition(&prior, &[], &job.batch, basis.x, job.guard())?.0;
            }
            (inducing, summary.log_marginal_likelihood) =
                (Some(basis), bound + frame.log_stretch(&job.batch.y));
        }
        Ok(Self { spec, frame, jitter: job.options.fixed.then_some(0.0), inducing, average: vec![], summary })
    }
}
