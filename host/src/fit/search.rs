//! Fits one kernel, or searches for the best: a stationary baseline, then one change at a time.

use std::sync::Arc;

use rayon::prelude::*;

use super::job::{Fit, Job};
use super::optimise::Effort;
use super::recipe::{self, Recipe, Step};
use super::validate::{FEWEST_TO_HOLD_OUT, FOLDS, Folds, HeldOut, Plan};
use super::{Candidate, EXACT_ROWS, Progress, Summary, inducing, starts};
use crate::Result;
use crate::gp::{Batch, Learner};

/// The rows that models are compared on. The winner is then fitted to all of them.
const SEARCH_ROWS: usize = 1_000;
const SPARSE_SEARCH_ROWS: usize = 2_000;
/// The most points that a fit chooses to keep by itself.
const MOST_POINTS: usize = 512;
/// What each further learned value must add to the log likelihood before a model is worth validating.
const PRICE: f64 = 2.0;
/// The candidates that are validated in a round before it is given up.
const VALIDATED: usize = 3;
const ROUNDS: usize = 5;

fn thorough(rows: usize) -> Effort {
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
fn descend(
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
fn finish(job: &Job, mut fit: Fit, notes: &mut Vec<String>) -> Result<Fit> {
    let rows = job.batch.len();
    if job.points.is_none() && !job.compresses_itself() {
        let effort =
            if rows > SEARCH_ROWS / 2 { Effort { evaluations: 40, tolerance: 0.05 } } else { thorough(rows) };
        return job.descend(&fit.learner, &job.batch, &fit.solution.at, effort);
    }
    if job.compresses_itself() {
        fit.solution.at.extend(inducing::greedy(job, &fit, MOST_POINTS, 0.02)?);
    }
    let points = fit.coordinates().1.len() / job.inputs.len();
    if job.compresses_itself() {
        notes.push(format!("there are more than {EXACT_ROWS} rows, so the model is held at {points} inducing points; --points sets that"));
    }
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

fn search_rows(job: &Job, most: usize) -> Batch {
    job.subset(if job.points.is_some() { SPARSE_SEARCH_ROWS } else { most })
}

struct Entrant {
    description: String,
    fit: Fit,
    held_out: HeldOut,
}

impl Entrant {
    fn new(job: &Job, plan: &Plan, description: String, fit: Fit, effort: Effort) -> Result<Self> {
        job.options.tell(Progress::Planned(FOLDS));
        let held_out = plan.run(job, &fit, effort, || job.options.tell(Progress::Done(&description)))?;
        Ok(Self { description, fit, held_out })
    }

    fn candidate(&self, job: &Job, chosen: bool) -> Candidate {
        let points =
            job.points.unwrap_or(if job.compresses_itself() { MOST_POINTS } else { job.batch.len() });
        Candidate {
            description: self.description.clone(),
            log_marginal_likelihood: self.fit.solution.value.log_likelihood,
            held_out: self.held_out.score(),
            parameters: self.fit.learner.unknowns.len(),
            bytes: self.fit.bytes(points),
            chosen,
        }
    }
}

/// Fits the kernel that the user named.
pub fn one(job: &Job, summary: &mut Summary) -> Result<Fit> {
    let learner = job.named_learner()?;
    learner.prior.points(&learner.start(), job.batch.x.as_ref()).checked()?;
    let batch = search_rows(job, if job.compresses_itself() { SEARCH_ROWS } else { usize::MAX });
    // A stationary kernel has few optima, and the probes tell them apart.
    let plain = learner.unknowns.iter().all(|unknown| !unknown.belief.regularised) && job.points.is_none();
    let count = job.options.starts.unwrap_or(if plain {
        1
    } else if batch.len() > 500 {
        2
    } else {
        4
    });
    job.options.tell(Progress::Planned(1));
    let fit = descend(job, &learner, &batch, count, None, thorough(batch.len()))?;
    job.options.tell(Progress::Done("the kernel"));
    let mut wider = 1.0;
    if job.options.folds.is_some() || (job.options.cautious && batch.len() >= FEWEST_TO_HOLD_OUT) {
        let plan = Plan::new(job, &batch)?;
        let entrant = Entrant::new(job, &plan, "as given".into(), fit.clone(), efforts(job, batch.len())[1])?;
        (summary.folds, summary.leaderboard) = (Some(plan.folds), vec![entrant.candidate(job, true)]);
        wider = if job.options.cautious { widening(job, entrant.held_out.overconfidence()) } else { 1.0 };
    }
    let fit = if batch.len() == job.batch.len() { fit } else { finish(job, fit, &mut summary.notes)? };
    Ok(widened(fit, wider, summary))
}

/// Widening moves values off their bounds, so those are noted first.
fn widened(fit: Fit, factor: f64, summary: &mut Summary) -> Fit {
    summary.notes.extend(fit.bounds_reached());
    fit.inflated(factor)
}

/// The log likelihood and log prior, less the price of the values that it took.
fn evidence(fit: &Fit) -> f64 {
    -fit.solution.value.cost - PRICE * fit.learner.unknowns.len() as f64
}

/// A change must predict held-out rows better, and its two gains together must be twice the standard error.
/// Held-out rows alone are too noisy a judge: a few readings in the tails decide most of their score.
fn is_clear(evidence_gain: f64, held_out_gain: f64, error: f64) -> bool {
    held_out_gain > 1.0 && held_out_gain + evidence_gain > 2.0 * error
}

/// A model that was passed over on the way wins after all, if it is simpler and the leader is not clearly better.
fn simplest_equal(entrants: &[Entrant], leader: usize) -> usize {
    let (ahead, size) = (&entrants[leader], |entrant: &Entrant| entrant.fit.learner.unknowns.len());
    let is_equal = |&index: &usize| {
        let (other, gain) = (&entrants[index], evidence(&ahead.fit) - evidence(&entrants[index].fit));
        let (held_out_gain, error) = ahead.held_out.gain_over(&other.held_out);
        size(other) < size(ahead) && gain <= 0.0 && !is_clear(gain, held_out_gain, error)
    };
    (0..entrants.len()).filter(is_equal).min_by_key(|&index| size(&entrants[index])).unwrap_or(leader)
}

/// The factor by which a model's variances are widened. A variance estimated from few rows is itself unsure,
/// as in Student's t. On top of that comes the overconfidence that held-out rows showed, trusted by their number.
fn widening(job: &Job, overconfidence: f64) -> f64 {
    let rows = job.batch.len() as f64;
    (1.0 + 4.0 / rows + (10.0 / rows).powi(2)) * overconfidence.powf(rows / (rows + 30.0))
}

pub fn best(job: &Job, summary: &mut Summary) -> Result<Fit> {
    let batch = search_rows(job, SEARCH_ROWS);
    let [screen, refit] = efforts(job, batch.len());
    let fit_recipe = |recipe: Recipe, fresh: usize, parent: Option<&Fit>| {
        let learner =
            job.learner(&job.options.spec(recipe.kernel(job), recipe.noise(job), job.targets.len()), true)?;
        let fit = descend(job, &learner, &batch, fresh, parent, screen);
        job.options.tell(Progress::Done(&recipe.describe(job)));
        fit
    };
    job.options.tell(Progress::Planned(1));
    let (mut recipe, baseline) =
        (Recipe::BASELINE, fit_recipe(Recipe::BASELINE, job.options.starts.unwrap_or(2), None)?);
    if batch.len() < FEWEST_TO_HOLD_OUT {
        // No rows can be held out, so a warp must earn its place by the likelihood alone.
        let warps = ["log", "kumaraswamy"].into_iter().filter_map(|warp| recipe.after(Step::Warp(warp)));
        let warped: Vec<Fit> =
            warps.map(|recipe| fit_recipe(recipe, 1, Some(&baseline))).collect::<Result<_>>()?;
        let best = warped
            .into_iter()
            .fold(baseline, |best, fit| if evidence(&fit) > evidence(&best) + PRICE { fit } else { best });
        summary.notes.push(
            "there are too few rows to compare models on held-out ones, so this is a simple one with wide error bars".into(),
        );
        return Ok(widened(best, widening(job, 1.0), summary));
    }
    if batch.len() < job.batch.len() {
        summary.notes.push(format!(
            "models were compared on {} of the {} rows, chosen by the seed",
            batch.len(),
            job.batch.len()
        ));
    }
    let plan = Plan::new(job, &batch)?;
    if plan.folds == Folds::Runs && job.options.folds.is_none() {
        summary.notes.push("neighbouring rows are nearly the same, as in a fast log, so rows were held out in runs and not at random".into());
    }
    let mut entrants = vec![Entrant::new(job, &plan, recipe.describe(job), baseline, refit)?];
    let failed = |recipe: Recipe, error: crate::Error| format!("`{}`: {error}", recipe.describe(job));
    let (mut leader, mut steps, mut failures) = (0, recipe::steps(job), Vec::new());

    for _ in 0..ROUNDS {
        let parent = entrants[leader].fit.clone();
        let next: Vec<(Step, Recipe)> =
            steps.iter().filter_map(|&step| Some((step, recipe.after(step)?))).collect();
        job.options.tell(Progress::Planned(next.len()));
        let screened = |&(step, recipe): &(Step, Recipe)| {
            let fresh = usize::from(step == Step::Base("mlp"));
            let fit = fit_recipe(recipe, fresh, Some(&parent).filter(|_| fresh == 0));
            fit.map(|fit| (evidence(&fit) - evidence(&parent), step, recipe, fit))
                .map_err(|error| failed(recipe, error))
        };
        let mut ranked = Vec::new();
        for outcome in next.par_iter().with_max_len(1).map(screened).collect::<Vec<_>>() {
            match outcome {
                Ok(candidate) => ranked.push(candidate),
                Err(failure) => failures.push(failure),
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        // Small sets can afford to try everything again. Large ones keep the steps that showed promise.
        if batch.len() > 500 {
            steps = ranked.iter().filter(|ranked| ranked.0 > 0.0).map(|ranked| ranked.1).take(6).collect();
        }
        let before = leader;
        ranked.retain(|ranked| {
            ranked.0 > 0.0 && entrants.iter().all(|tried| tried.description != ranked.2.describe(job))
        });
        for (gain, step, candidate, fit) in ranked.into_iter().take(VALIDATED) {
            let entrant = match Entrant::new(job, &plan, candidate.describe(job), fit, refit) {
                Ok(entrant) => entrant,
                Err(error) => {
                    failures.push(failed(candidate, error));
                    continue;
                }
            };
            let (held_out_gain, error) = entrant.held_out.gain_over(&entrants[leader].held_out);
            entrants.push(entrant);
            // Held-out rows that bring their own noise say nothing of the model's.
            let follows_known_noise = matches!(step, Step::Noise(_)) && batch.noise.is_some() && gain > PRICE;
            if follows_known_noise || is_clear(gain, held_out_gain, error) {
                (leader, recipe) = (entrants.len() - 1, candidate);
                break;
            }
        }
        if leader == before {
            break;
        }
    }

    let note = |first| format!("the search could not fit {} of its models, such as {first}", failures.len());
    summary.notes.extend(failures.first().map(note));
    let leader = simplest_equal(&entrants, leader);
    let wider = widening(job, entrants[leader].held_out.overconfidence());
    summary.folds = Some(plan.folds);
    summary.leaderboard =
        entrants.iter().enumerate().map(|(index, entrant)| entrant.candidate(job, index == leader)).collect();
    summary.leaderboard.sort_by(|a, b| a.held_out.nlpd.total_cmp(&b.held_out.nlpd));
    let fit = finish(job, entrants.swap_remove(leader).fit, &mut summary.notes)?;
    Ok(widened(fit, wider, summary))
}
