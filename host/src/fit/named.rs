//! Fits one kernel, with no search.

use super::descent::{SEARCH_ROWS, descend, efforts, finish, search_rows, thorough, widening};
use super::job::{Fit, Job};
use super::validate::{FEWEST_TO_HOLD_OUT, FOLDS, Folds, Plan};
use super::{Candidate, Progress, Summary};
use crate::Result;

/// Fits the kernel that the user named. Also gives what its variances are still to be multiplied by.
pub fn fit(job: &Job, summary: &mut Summary) -> Result<(Fit, f64)> {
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
        let (folds, name) = (Folds::of(job), "as given");
        let plan = Plan::new(job, &batch, folds)?;
        job.options.tell(Progress::Planned(FOLDS));
        let forecasts =
            plan.run(job, &fit, efforts(job, batch.len())[1], || job.options.tell(Progress::Done(name)))?;
        if job.options.cautious {
            wider = widening(job, plan.errors_of(&forecasts, 1.0)?.overconfidence());
        }
        let candidate =
            Candidate::new(job, &batch, name.into(), &fit, plan.errors_of(&forecasts, wider)?.score());
        (summary.folds, summary.leaderboard) = (Some(folds), vec![Candidate { chosen: true, ..candidate }]);
    }
    Ok((if batch.len() == job.batch.len() { fit } else { finish(job, fit)? }, wider))
}
