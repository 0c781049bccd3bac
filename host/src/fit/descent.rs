//! Takes one model from its starts to its best values, on some rows and then on all.

use std::sync::Arc;

use rayon::prelude::*;

use super::job::{Fit, Job};
use super::optimise::Effort;
use super::{EXACT_ROWS, inducing, starts};
use crate::Result;
use crate::gp::{Batch, Learner};
use crate::{Advice, Note};

/// The rows that models are compared on. The winner is then fitted to all of them.
pub const SEARCH_ROWS: usize = 1_000;
const SPARSE_SEARCH_ROWS: usize = 2_000;
/// The most points that a fit chooses to keep by itself.
pub const MOST_POINTS: usize = 512;

pub fn thorough(rows: usize) -> Effort {
    Effort { evaluations: 2_000, tolerance: 1e-6 * rows as f64 }
}

pub fn efforts(job: &Job, rows: usize) -> [Effort; 2] {
    let tolerance = 0.02 + 2e-4 * rows as f64;
    let [screen, refit] = if job.points.is_some() {
        [400, 60]
    } else if rows > 500 {
        [40, 8]
    } else {
        [100, 30]
    };
    [Effort { evaluations: screen, tolerance }, Effort { evaluations: refit, tolerance }]
}

fn cheapest(fits: Vec<Result<Fit>>) -> Result<Fit> {
    let cost = |fit: &Result<Fit>| fit.as_ref().map_or(f64::INFINITY, |fit| fit.solution.value.cost);
    fits.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("there is at least one start")
}

/// Descends from `count` fresh starts, and from `parent` if there is one.
pub fn descend(
    job: &Job,
    learner: &Arc<Learner>,
    batch: &Batch,
    count: usize,
    parent: Option<&Fit>,
    effort: Effort,
) -> Result<Fit> {
    const PROBE_ROWS: usize = 300;
    let mut all = Vec::from_iter(parent.map(|parent| starts::inherited(learner, parent)));
    if count > 0 {
        let few = job.points.map(|_| job.subset(PROBE_ROWS));
        let places = job.points.map(|points| inducing::clustered(job, points)).unwrap_or_default();
        let probed = starts::probed(learner, few.as_ref().unwrap_or(batch), count, job.options.seed);
        all.extend(probed.into_iter().map(|theta| [theta, places.clone()].concat()));
    }
    cheapest(all.par_iter().map(|start| job.descend(learner, batch, start, effort)).collect())
}

/// Takes a model from the rows that it was chosen on to all of them.
pub fn finish(job: &Job, mut fit: Fit) -> Result<Fit> {
    let rows = job.batch.len();
    if job.points.is_none() && !job.compresses_itself() {
        let effort =
            if rows > SEARCH_ROWS / 2 { Effort { evaluations: 40, tolerance: 0.05 } } else { thorough(rows) };
        return job.descend(&fit.learner, &job.batch, &fit.solution.at, effort);
    }
    if job.compresses_itself() {
        fit.solution.at.extend(inducing::greedy(job, &fit, MOST_POINTS, 0.02)?);
    }
    let points = fit.points();
    // Each stage gets about the same time: many steps on some rows, and then a few on many.
    for (most, work) in [(10_000, 4e9), (200_000, 2e10)].into_iter().take(if rows > 10_000 { 2 } else { 1 }) {
        let batch = job.subset(most);
        let evaluations =
            (work / (batch.len() * points * (points + 60)) as f64 * 4.0).clamp(3.0, 1_500.0) as usize;
        fit = job.descend(
            &fit.learner,
            &batch,
            &fit.solution.at,
            Effort { evaluations, tolerance: 1e-2 + 2e-6 * batch.len() as f64 },
        )?;
    }
    Ok(fit)
}

pub fn search_rows(job: &Job, most: usize) -> Batch {
    job.subset(if job.points.is_some() { SPARSE_SEARCH_ROWS } else { most })
}

/// The factor by which a model's variances are widened. Values that were learned from few rows are themselves unsure.
/// On top of that comes the overconfidence that held-out rows showed, trusted by their number.
pub fn widening(job: &Job, overconfidence: f64) -> f64 {
    let rows = job.batch.len() as f64;
    (1.0 + 7.0 / (rows + 4.0) + (5.0 / rows).powi(4)) * overconfidence.powf(rows / (rows + 30.0))
}

/// What the user should know of a fit. Widening moves values off their bounds, so this comes first.
pub fn notes(job: &Job, fit: &Fit) -> Vec<Note> {
    let compressed = job.compresses_itself().then(|| {
        let points = fit.points();
        let text = format!(
            "there are more than {EXACT_ROWS} rows, so the model is held at {points} inducing points"
        );
        Note::advising(text, Advice::SetPoints)
    });
    compressed.into_iter().chain(fit.bounds_reached().map(Note::from)).collect()
}
