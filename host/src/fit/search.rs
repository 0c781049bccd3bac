//! The search: on the target as it is and, where that shows promise, on a logarithmic scale too.
//!
//! On each scale it [climbs](super::climb) to the best single kernel. The scales are compared by the `mean` and `std`
//! that a user would get, and on the better one it [averages](super::average) the models that it cannot tell apart.

use super::average;
use super::climb::Climb;
use super::descent::{finish, widening};
use super::features;
use super::job::{Fit, Job};
use super::recipe::Recipe;
use super::validate::{Folds, HeldOut};
use super::{Summary, knees};
use crate::Result;
use crate::table::Dataset;

const ROUNDS: usize = 5;
/// A scale that is so many nats behind the other, for each row, is given up unless the rows are few.
const HOPELESS: f64 = 0.02;

/// What a search ends with.
pub struct Found<'a> {
    pub job: Job<'a>,
    /// The best single kernel.
    pub fit: Fit,
    /// What its variances are still to be multiplied by.
    pub wider: f64,
    /// What it is made of, unless it was named.
    pub recipe: Option<Recipe>,
    /// The models to average and their weights, if there are several.
    pub average: Vec<(f64, Fit)>,
}

pub fn best<'a>(data: &Dataset, plain: Job<'a>, summary: &mut Summary) -> Result<Found<'a>> {
    let (folds, options) = (Folds::of(&plain), plain.options);
    let warped =
        knees::promising(data, &plain)?.map(|knees| Job::with_knees(data, options, knees)).transpose()?;
    let mut jobs: Vec<Job> = [plain].into_iter().chain(warped).collect();
    let peaks = jobs.iter().map(features::peaks).collect::<Result<Vec<_>>>()?;
    // The scales are compared row by row, so they get the same rows.
    let marked: Vec<usize> = peaks.iter().flatten().flat_map(|peak| peak.rows.clone()).collect();
    jobs.iter_mut().for_each(|job| job.marked = marked.clone());
    let start = |(job, peaks)| Climb::new(job, peaks, folds);
    let mut climbs = jobs.into_iter().zip(peaks).map(start).collect::<Result<Vec<_>>>()?;
    for _ in 0..ROUNDS {
        climbs.iter_mut().try_for_each(Climb::advance)?;
        if let [plain, warped] = &mut climbs[..]
            && !plain.is_small()
        {
            let lead = (warped.promise() - plain.promise()) / plain.batch.len() as f64;
            if lead < -HOPELESS {
                warped.give_up();
            } else if lead > HOPELESS && warped.beats(plain) {
                plain.give_up();
            }
        }
    }
    climbs.iter_mut().for_each(Climb::settle);
    let winner = climbs.iter().rposition(|climb| climb.beats(&climbs[0])).unwrap_or(0);
    let average = average::of(&mut climbs[winner])?;

    for (index, climb) in climbs.iter().enumerate() {
        summary.leaderboard.extend(climb.leaderboard(index == winner, average.is_some())?);
    }
    summary.leaderboard.extend(average.as_ref().and_then(|average| average.candidate.clone()));
    summary.leaderboard.sort_by(|a, b| a.held_out.nlpd.total_cmp(&b.held_out.nlpd));
    let failures: Vec<&String> = climbs.iter().flat_map(|climb| &climb.failures).collect();
    let note = |first| format!("the search could not fit {} of its models, such as {first}", failures.len());
    summary.note(failures.first().map(note));

    let climb = climbs.swap_remove(winner);
    let (leader, rows) = (climb.leader().clone(), climb.job.batch.len());
    let notes = [
        (leader.held_out.is_none(), "there are too few rows to compare models on held-out ones, so they were compared by their likelihood alone".into()),
        (climb.batch.len() < rows, format!("models were compared on {} of the {rows} rows, chosen by the seed", climb.batch.len())),
        (
            folds == Folds::Runs && options.folds.is_none(),
            "neighbouring rows are nearly the same, as in a fast log, so rows were held out in runs and not at random".into(),
        ),
    ];
    summary.note(notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)));
    summary.folds = leader.held_out.as_ref().map(|_| folds);
    summary.features = leader.recipe.features(&climb.job);
    summary.rounding =
        climb.job.rounding.filter(|_| leader.fit.learner.least_noise > 0.0 && climb.batch.noise.is_none());
    let wider = widening(&climb.job, leader.held_out.as_ref().map_or(1.0, HeldOut::overconfidence));
    let (fit, average) = (finish(&climb.job, leader.fit)?, average.map(|average| average.members));
    Ok(Found {
        job: climb.job,
        fit,
        wider,
        recipe: Some(leader.recipe),
        average: average.unwrap_or_default(),
    })
}
