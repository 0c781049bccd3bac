//! Learns a model from readings: one kernel that is named, or the best that a search finds.

mod compare;
mod constant;
mod exact;
mod inducing;
mod job;
mod optimise;
mod recipe;
mod search;
mod sparse;
mod starts;
mod validate;

use std::sync::Arc;

pub use compare::{Coarsening, Sharing, Spent, Tradeoff, tradeoff};
pub(crate) use exact::leave_one_out;
pub use job::Likelihood;
pub(crate) use job::subset_with_extremes;
pub(crate) use validate::{FEWEST_TO_HOLD_OUT, WILD};
pub use validate::{Folds, Score};

use serde::{Deserialize, Serialize};

use crate::expr::{Expr, Form};
use crate::gp::{Frame, Inducing, Prior, Spec};
use crate::table::Dataset;
use crate::{Error, Result};
use job::Job;

/// Above this many rows a fit holds the model at inducing points, even if it was not asked to.
pub const EXACT_ROWS: usize = 2_500;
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
    /// Told what the fit is working on.
    pub progress: Option<Listener>,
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

/// One model that was tried and held-out rows were predicted with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// The model in a few words.
    pub description: String,
    /// Its log marginal likelihood on the rows that the search used.
    pub log_marginal_likelihood: f64,
    /// How well it predicted rows that it had not seen.
    pub held_out: Score,
    /// The number of values that it learns.
    pub parameters: usize,
    /// The size of its constants in single precision.
    pub bytes: usize,
    /// Whether it is the model that was kept.
    pub chosen: bool,
}

/// What a fit found, besides the model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The number of rows that the model is conditioned on.
    pub rows: usize,
    /// Of all the rows. For a compressed model it is a lower bound.
    pub log_marginal_likelihood: f64,
    /// How rows were held out, if any were.
    pub folds: Option<Folds>,
    /// The models that were compared, best first.
    pub leaderboard: Vec<Candidate>,
    /// For each of several outputs, what sharing the kernel cost it.
    pub sharing: Vec<Sharing>,
    /// What the model takes of its budget, if it had one.
    pub budget: Option<Spent>,
    /// What the user should know, such as ignored columns and parameters on a bound.
    pub notes: Vec<String>,
}

/// A model with all its values.
pub(crate) struct Fitted {
    pub spec: Spec,
    pub frame: Frame,
    /// The jitter, if it is not for the model to find.
    pub jitter: Option<f64>,
    pub inducing: Option<Inducing>,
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

    pub(crate) fn with_values(&self, spec: &Spec) -> Self {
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
            ..self.clone()
        }
    }

    fn tell(&self, progress: Progress) {
        self.progress.iter().for_each(|tell| tell(progress));
    }
}

pub(crate) fn fit(data: &Dataset, options: &Options) -> Result<Fitted> {
    if options.points == Some(0) || options.starts == Some(0) {
        return Err(Error::Fit("--points and --starts must be at least 1".into()));
    }
    options.points.map_or(Ok(()), |points| crate::limits::INDUCING_POINTS.check(points))?;
    options.starts.map_or(Ok(()), |starts| crate::limits::STARTS.check(starts))?;
    let rows = data.inputs.len();
    if !options.fixed && rows < FEWEST_ROWS {
        return Err(Error::Fit(format!(
            "too few rows: a fit needs {FEWEST_ROWS} different ones and there are {rows}; --fixed needs only one"
        )));
    }
    let job = Job::new(data, options)?;
    let mut summary = Summary { rows, notes: job.notes.clone(), ..Summary::default() };
    if options.fixed && (options.kernel.is_none() || options.noise.is_none()) {
        return Err(Error::Fit("--fixed learns nothing, so it needs both --kernel and --noise".into()));
    }
    if !options.fixed && job.targets.iter().any(constant::never_changes) {
        return constant::fit(data, job, summary);
    }
    if job.points.is_some()
        && options.noise.as_ref().is_some_and(|noise| matches!(noise.form, Form::Number(0.0)))
    {
        return Err(Error::Fit(
            "inducing points cannot pass through every reading, so they need a noise above 0".into(),
        ));
    }
    let (spec, places) = match &options.kernel {
        Some(_) if options.fixed && job.points.is_none() && options.folds.is_none() => {
            (job.named_learner()?.resolve(&[]), vec![])
        }
        kernel => {
            let winner = if kernel.is_some() {
                search::one(&job, &mut summary)
            } else {
                search::best(&job, &mut summary)
            }?;
            let (theta, places) = winner.coordinates();
            (winner.learner.resolve(theta), places.to_vec())
        }
    };
    if job.targets.len() > 1 && !options.fixed {
        match compare::sharing(data, options, &spec) {
            Ok(sharing) => summary.sharing = sharing,
            Err(reason) => {
                summary.notes.push(format!("the cost of sharing a kernel was not measured: {reason}"))
            }
        }
    }
    let mut inducing = None;
    if !places.is_empty() {
        let z = sparse::positions(&places, &job.inputs, &job.frame);
        let (basis, bound) = sparse::condition(&Prior::new(&spec, job.frame.clone())?, &[], &job.batch, z)?;
        (inducing, summary.log_marginal_likelihood) = (Some(basis), bound);
    }
    Ok(Fitted { spec, frame: job.frame, jitter: options.fixed.then_some(0.0), inducing, summary })
}
