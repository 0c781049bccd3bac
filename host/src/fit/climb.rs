//! Finds the best single kernel on one scale: a stationary baseline, and then one change at a time.

use rayon::prelude::*;

use super::descent::{SEARCH_ROWS, descend, efforts, search_rows, widening};
use super::features::{self, Peak};
use super::job::{Fit, Job};
use super::recipe::{self, Recipe, Step};
use super::validate::{FEWEST_TO_HOLD_OUT, FOLDS, Folds, Forecast, HeldOut, Plan};
use super::{Candidate, Progress};
use crate::Result;
use crate::gp::Batch;

/// What each further learned value must add to the log likelihood before a model is worth validating.
pub const PRICE: f64 = 2.0;
/// The candidates that are validated in a round before it is given up.
const VALIDATED: usize = 3;

/// A model that was fitted to the search's rows.
#[derive(Clone)]
pub struct Tried {
    pub recipe: Recipe,
    pub fit: Fit,
    /// For each fold, once it has been validated.
    pub forecasts: Vec<Forecast>,
    pub held_out: Option<HeldOut>,
    /// Whether it was validated as a candidate for the lead, and not just as part of an average.
    is_contender: bool,
}

pub struct Climb<'a> {
    pub job: Job<'a>,
    /// The rows that models are compared on.
    pub batch: Batch,
    /// There is none for a table too short to hold rows out.
    pub plan: Option<Plan>,
    pub tried: Vec<Tried>,
    leader: usize,
    /// Those that are still worth a try.
    steps: Vec<Step>,
    has_ended: bool,
    pub failures: Vec<String>,
}

/// Fits a recipe from `fresh` starts, and from where a `parent` ended.
pub fn fit_recipe(
    job: &Job,
    batch: &Batch,
    recipe: &Recipe,
    fresh: usize,
    parent: Option<&Fit>,
) -> Result<Fit> {
    descend(job, &recipe.learner(job)?, batch, fresh, parent, efforts(job, batch.len())[0])
}

impl<'a> Climb<'a> {
    /// Starts from the baseline.
    pub fn new(job: Job<'a>, peaks: Vec<Peak>, folds: Folds) -> Result<Self> {
        let (batch, mut steps) = (search_rows(&job, SEARCH_ROWS), recipe::steps(&job));
        steps.extend((!peaks.is_empty()).then_some(Step::Peaks(peaks)));
        let plan = (batch.len() >= FEWEST_TO_HOLD_OUT).then(|| Plan::new(&job, &batch, folds)).transpose()?;
        let mut climb =
            Self { job, batch, plan, tried: vec![], leader: 0, steps, has_ended: false, failures: vec![] };
        climb.job.options.tell(Progress::Planned(1));
        climb.tried.push(climb.try_out(Recipe::default(), climb.job.options.starts.unwrap_or(2), None)?);
        climb.validate(0).map(|()| climb)
    }

    /// Whether there are so few rows that everything can be tried.
    pub fn is_small(&self) -> bool {
        self.batch.len() <= 120
    }

    /// Tries each step from the leader. The climb ends when none is clearly better.
    pub fn advance(&mut self) -> Result<()> {
        if self.has_ended {
            return Ok(());
        }
        let (before, Tried { recipe, fit, .. }) = (self.leader, self.leader());
        let jumps = features::jumps(&self.job, fit, &self.batch, &recipe.jumps)?;
        let ranked =
            self.round(self.steps.iter().cloned().chain(jumps.into_iter().map(Step::Jumps)).collect());
        // Larger sets keep the steps that showed promise.
        let (least_gain, most) = if self.batch.len() > 500 { (0.0, 6) } else { (-4.0 * PRICE, 9) };
        if !self.is_small() {
            let promising = ranked
                .into_iter()
                .filter(|(gain, step)| *gain > least_gain && !matches!(step, Step::Jumps(_)));
            self.steps = promising.map(|ranked| ranked.1).take(most).collect();
        }
        self.has_ended = self.leader == before;
        Ok(())
    }

    /// The best evidence of any model so far.
    pub fn promise(&self) -> f64 {
        self.tried.iter().map(|tried| self.evidence(tried)).fold(f64::MIN, f64::max)
    }

    /// Whether its leader is better than that of a `rival` on another scale. The likelihood flatters a scale whose skew
    /// `mean` and `std` cannot convey, so many held-out rows must bear it out, and few must not speak against it.
    pub fn beats(&self, rival: &Self) -> bool {
        let (ours, theirs) = (self.leader(), rival.leader());
        let gain = self.evidence(ours) - rival.evidence(theirs);
        match ours
            .held_out
            .as_ref()
            .zip(theirs.held_out.as_ref())
            .map(|(ours, theirs)| ours.gain_over(theirs))
        {
            Some((held_out_gain, error)) => {
                gain + held_out_gain > PRICE && held_out_gain > if self.is_small() { -error } else { error }
            }
            None => gain > PRICE,
        }
    }

    pub fn give_up(&mut self) {
        self.has_ended = true;
    }

    pub fn leader(&self) -> &Tried {
        &self.tried[self.leader]
    }

    fn try_out(&self, recipe: Recipe, fresh: usize, parent: Option<&Fit>) -> Result<Tried> {
        let fit = fit_recipe(&self.job, &self.batch, &recipe, fresh, parent);
        self.job.options.tell(Progress::Done(&recipe.describe(&self.job)));
        Ok(Tried { recipe, fit: fit?, forecasts: vec![], held_out: None, is_contender: false })
    }

    /// Fits each of these that is new, or that does better from the leader's values than it did before. Gives
    /// where each is among those that were tried.
    pub fn try_all(&mut self, recipes: &[(Recipe, bool)]) -> Vec<Option<usize>> {
        self.job.options.tell(Progress::Planned(recipes.len()));
        let attempt = |(recipe, is_far): &(Recipe, bool)| {
            let parent = Some(self.leader()).filter(|leader| recipe.can_start_from(&leader.recipe));
            self.try_out(recipe.clone(), usize::from(*is_far), parent.map(|leader| &leader.fit))
        };
        let outcomes: Vec<Result<Tried>> = recipes.par_iter().with_max_len(1).map(attempt).collect();
        let keep = |(outcome, (recipe, _)): (Result<Tried>, &(Recipe, bool))| {
            let tried = outcome.map_err(|error| self.fail(recipe, error)).ok()?;
            let place =
                self.tried.iter().position(|earlier| earlier.recipe == *recipe).unwrap_or(self.tried.len());
            match self.tried.get_mut(place) {
                None => self.tried.push(tried),
                Some(earlier)
                    if earlier.held_out.is_none()
                        && tried.fit.solution.value.cost < earlier.fit.solution.value.cost =>
                {
                    *earlier = tried
                }
                Some(_) => {}
            }
            Some(place)
        };
        outcomes.into_iter().zip(recipes).map(keep).collect()
    }

    fn fail(&mut self, recipe: &Recipe, error: crate::Error) {
        self.failures.push(format!("`{}`: {error}", recipe.describe(&self.job)));
    }

    /// Predicts held-out rows with one of those that were tried, unless that is done or there are none.
    fn validate(&mut self, index: usize) -> Result<()> {
        let (job, tried) = (&self.job, &mut self.tried[index]);
        let Some(plan) = self.plan.as_ref().filter(|_| tried.held_out.is_none()) else { return Ok(()) };
        let (effort, name) = (efforts(job, self.batch.len())[1], tried.recipe.describe(job));
        job.options.tell(Progress::Planned(FOLDS));
        tried.forecasts = plan.run(job, &tried.fit, effort, || job.options.tell(Progress::Done(&name)))?;
        tried.held_out = Some(plan.errors_of(&tried.forecasts, 1.0)?);
        Ok(())
    }

    /// The same, with any failure noted.
    pub fn validates(&mut self, index: usize) -> bool {
        self.validate(index).map_err(|error| self.fail(&self.tried[index].recipe.clone(), error)).is_ok()
    }

    /// The log likelihood and log prior, in the targets' own units, less the price of the values that it took.
    fn evidence(&self, tried: &Tried) -> f64 {
        let values = tried.fit.learner.unknowns.len() as f64 + tried.recipe.placed_values(&self.job);
        self.job.frame.log_stretch(&self.batch.y) - tried.fit.solution.value.cost - PRICE * values
    }

    /// Moves the lead to the first clear improvement, if there is one. Gives each step with its gain, best first.
    fn round(&mut self, steps: Vec<Step>) -> Vec<(f64, Step)> {
        let after = |step: Step| Some(((self.leader().recipe.after(&step)?, step.is_far()), step));
        let (recipes, steps): (Vec<_>, Vec<Step>) = steps.into_iter().filter_map(after).unzip();
        let places = self.try_all(&recipes);
        let to_beat = self.evidence(self.leader());
        let gain = |(place, step): (Option<usize>, Step)| {
            Some((self.evidence(&self.tried[place?]) - to_beat, place?, step))
        };
        let mut ranked: Vec<_> = places.into_iter().zip(steps).filter_map(gain).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let unvalidated: Vec<_> = ranked
            .iter()
            .filter(|ranked| ranked.0 > 0.0 && self.tried[ranked.1].held_out.is_none())
            .take(VALIDATED)
            .collect();
        for &(gain, place, ref step) in unvalidated {
            // Held-out rows that bring their own noise say nothing of the model's.
            let follows_known_noise =
                matches!(step, Step::Noise(_)) && self.batch.noise.is_some() && gain > PRICE;
            if self.validates(place)
                && (follows_known_noise || self.is_clearly_better(&self.tried[place], self.leader()))
            {
                self.leader = place;
                break;
            }
        }
        ranked.into_iter().map(|(gain, _, step)| (gain, step)).collect()
    }

    /// A change must predict held-out rows better, and its two gains together must be twice the standard error. Held-out
    /// rows alone are too noisy a judge: a few readings in the tails decide most of their score.
    fn is_clearly_better(&self, one: &Tried, other: &Tried) -> bool {
        let gain = self.evidence(one) - self.evidence(other);
        match one.held_out.as_ref().zip(other.held_out.as_ref()).map(|(ours, theirs)| ours.gain_over(theirs))
        {
            Some((held_out_gain, error)) => held_out_gain > 1.0 && held_out_gain + gain > 2.0 * error,
            None => gain > PRICE,
        }
    }

    /// Ends the climb. A model that was passed over on the way wins after all, if it is simpler and the leader is not clearly better.
    pub fn settle(&mut self) {
        let size = |&index: &usize| self.tried[index].fit.learner.unknowns.len();
        let is_equal = |index: &usize| {
            let other = &self.tried[*index];
            other.held_out.is_some()
                && size(index) < size(&self.leader)
                && self.evidence(self.leader()) <= self.evidence(other)
                && !self.is_clearly_better(self.leader(), other)
        };
        self.leader = (0..self.tried.len()).filter(is_equal).min_by_key(size).unwrap_or(self.leader);
        self.tried.iter_mut().for_each(|tried| tried.is_contender = tried.held_out.is_some());
    }

    /// Each contender, with its error bars widened as they would be if it were kept.
    pub fn leaderboard(&self, has_won: bool, is_averaged: bool) -> Result<Vec<Candidate>> {
        let candidate = |(index, tried): (usize, &Tried)| {
            let wider = widening(&self.job, tried.held_out.as_ref()?.overconfidence());
            Some(self.plan.as_ref()?.errors_of(&tried.forecasts, wider).map(|held_out| Candidate {
                chosen: has_won && index == self.leader && !is_averaged,
                stands_in: has_won && index == self.leader && is_averaged,
                character: tried.recipe.character(&self.job),
                ..Candidate::new(
                    &self.job,
                    &self.batch,
                    tried.recipe.describe(&self.job),
                    &tried.fit,
                    held_out.score(),
                )
            }))
        };
        self.tried.iter().enumerate().filter(|(_, tried)| tried.is_contender).filter_map(candidate).collect()
    }
}
