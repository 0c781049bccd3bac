//! Averages the models that the readings cannot tell apart.

use super::climb::{Climb, PRICE, Tried};
use super::descent::widening;
use super::job::Fit;
use super::optimise::Evaluation;
use super::validate::HeldOut;
use super::{AVERAGED_INPUTS, Candidate, recipe};
use crate::Result;

/// The likelihood overstates how well it can rank models that are all a little wrong, so it is divided by a third
/// of the rows, or this at most.
const MOST_TEMPER: f64 = 8.0;
/// A model with less than this share of the best one's weight is left out.
const LEAST_SHARE: f64 = 0.1;
/// In nats for each reading.
const NO_DIFFERENCE: f64 = 0.005;

pub struct Averaged {
    /// The weights add up to 1.
    pub members: Vec<(f64, Fit)>,
    /// Its line of the leaderboard, unless no rows could be held out.
    pub candidate: Option<Candidate>,
}

/// The weights of these members, from their `fits` to the same rows.
fn weights(climb: &Climb, members: &[usize], fits: &[&Fit]) -> Vec<f64> {
    let merit = |(&member, fit): (&usize, &&Fit)| {
        let values =
            fit.learner.unknowns.len() as f64 + PRICE * climb.tried[member].recipe.placed_values(&climb.job);
        // Readings that bring their own noise have the same likelihood whatever the model's, which only the cost judges.
        let Evaluation { cost, log_likelihood, .. } = fit.solution.value;
        (if climb.batch.noise.is_some() { -cost } else { log_likelihood } - values)
            / (climb.batch.len() as f64 / 3.0).min(MOST_TEMPER)
    };
    let merits: Vec<f64> = members.iter().zip(fits).map(merit).collect();
    let best = merits.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = merits.iter().map(|merit| (merit - best).exp()).sum();
    merits.iter().map(|merit| (merit - best).exp() / total).collect()
}

fn weighted(climb: &Climb, members: &[usize]) -> Vec<(f64, usize)> {
    let fits: Vec<&Fit> = members.iter().map(|&member| &climb.tried[member].fit).collect();
    weights(climb, members, &fits).into_iter().zip(members.iter().copied()).collect()
}

/// The average, unless a table could not hold one or a single model will do.
pub fn of(climb: &mut Climb) -> Result<Option<Averaged>> {
    let job = &climb.job;
    if job.options.one_kernel
        || job.inputs.len() > AVERAGED_INPUTS
        || job.points.is_some()
        || climb.batch.len() < job.batch.len()
    {
        return Ok(None);
    }
    // Few rows leave the most open, and cost the least to fit.
    let (most, others) = if climb.is_small() { (16, recipe::with_sloped_noise(job)) } else { (5, vec![]) };
    let is_new = |recipe: &recipe::Recipe| climb.tried.iter().all(|tried| tried.recipe != *recipe);
    climb.try_all(&others.into_iter().filter(is_new).map(|recipe| (recipe, true)).collect::<Vec<_>>());
    let mut ranked = weighted(climb, &Vec::from_iter(0..climb.tried.len()));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let least = LEAST_SHARE * ranked[0].0;
    let likely = ranked.into_iter().filter(|ranked| ranked.0 > least).map(|ranked| ranked.1);
    let members: Vec<usize> = likely.filter(|&member| climb.validates(member)).take(most).collect();
    if members.len() < 2 {
        return Ok(None);
    }

    let (climb, members) = (&*climb, weighted(climb, &members));
    let places: Vec<usize> = members.iter().map(|member| member.1).collect();
    let forecasts: Vec<_> = places.iter().map(|&member| &climb.tried[member].forecasts[..]).collect();
    let errors = |wider| {
        climb
            .plan
            .as_ref()
            .map(|plan| plan.errors(&forecasts, |fits| weights(climb, &places, fits), wider))
            .transpose()
    };
    let held_out = errors(1.0)?;
    // An average's table takes more pieces than one kernel's, so it must differ, and on many rows it must do better.
    let is_needless = |(ours, leader): (&HeldOut, &HeldOut)| {
        ours.divergence(leader) < NO_DIFFERENCE || (!climb.is_small() && ours.gain_over(leader).0 <= 0.0)
    };
    if held_out.as_ref().zip(climb.leader().held_out.as_ref()).is_some_and(is_needless) {
        return Ok(None);
    }
    let wider = widening(&climb.job, held_out.as_ref().map_or(1.0, HeldOut::overconfidence));
    let candidate = errors(wider)?.map(|held_out| {
        let Tried { recipe, fit, .. } = climb.leader();
        let description = format!("an average of {} around {}", members.len(), recipe.describe(&climb.job));
        Candidate {
            chosen: true,
            character: recipe.character(&climb.job),
            ..Candidate::new(&climb.job, &climb.batch, description, fit, held_out.score())
        }
    });
    let member = |(weight, member): (f64, usize)| {
        (weight, climb.tried[member].fit.clone().inflated(wider * climb.job.wider))
    };
    Ok(Some(Averaged { members: members.into_iter().map(member).collect(), candidate }))
}
