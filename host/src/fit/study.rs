//! Makes smaller models from a finished fit, and scores them all on the same held-out rows.

use std::sync::{Arc, Mutex};

use super::constant::Constants;
use super::deep::{self, Deep};
use super::descent::{SEARCH_ROWS, efforts, widening};
use super::examples::Examples;
use super::job::{Fit, Job};
use super::optimise::Effort;
use super::recipe::{Recipe, Step};
use super::validate::{FEWEST_TO_HOLD_OUT, FOLDS, Folds, Forecast, HeldOut, Plan};
use super::{EXACT_ROWS, Fitted, Progress, Summary, inducing, starts};
use crate::Result;
use crate::gp::Batch;
use crate::table::Dataset;

/// The rows that models are compared on, and as many of those as need to be held out.
const STUDIED_ROWS: usize = 50_000;
const HELD_OUT_ROWS: usize = 2_500;
const FEW_POINTS: usize = 64;
/// With fewer rows a network has nothing to add to a few points.
const FEWEST_FOR_A_NETWORK: usize = 40;

/// A finished fit.
pub struct Lesson<'a> {
    pub(super) job: Job<'a>,
    pub(super) fit: Fit,
    pub(super) wider: f64,
    pub(super) recipe: Option<Recipe>,
    /// Those that hold for this fit alone.
    pub(super) notes: Vec<crate::Note>,
    pub(super) constants: Option<Constants<'a>>,
}

/// A kind of smaller model. Its size is its number of points, or a network's number of hidden units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// The fit's own kernel, or that with an RBF as its base if few points hold that better.
    Same,
    /// An RBF and nothing else, which has the least code.
    Plain,
    /// A deep kernel, whose network is trained on the fit's answers or else on the readings.
    Deep { on_answers: bool, mean_only: bool },
}

impl Shape {
    pub fn is_deep(self) -> bool {
        matches!(self, Self::Deep { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Design {
    pub shape: Shape,
    /// The most that the variance may be, as a multiple of the noise's. Narrow arithmetic needs that to be low.
    pub most_variance: f64,
}

impl From<Shape> for Design {
    fn from(shape: Shape) -> Self {
        Self { shape, most_variance: f64::INFINITY }
    }
}

/// How much time an attempt gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Care {
    /// Enough to measure its size, and no rows are held out.
    Sketch,
    /// A small part of the search's.
    Quick,
    Thorough,
}

pub struct Attempt {
    pub fitted: Fitted,
    pub description: String,
    pub parameters: usize,
    /// There is none for a sketch, or with too few rows.
    pub held_out: Option<HeldOut>,
}

/// The readings on one scale of the targets.
struct Scale<'a> {
    job: Job<'a>,
    plan: Option<Plan>,
}

pub struct Study<'a> {
    lesson: Lesson<'a>,
    summary: Summary,
    plan: Option<Plan>,
    /// The fit itself, without each fold.
    forecasts: Vec<Forecast>,
    /// The targets as they are, if the fit warped them.
    unwarped: Option<Scale<'a>>,
    /// The fit's answers without each fold, and then with all the rows, once they have been asked for.
    answers: [Mutex<Option<Arc<Examples>>>; FOLDS + 1],
}

impl<'a> Study<'a> {
    /// `data` and `summary` are those of the lesson's model.
    pub fn new(lesson: Lesson<'a>, data: &Dataset, summary: &Summary) -> Result<Self> {
        let job = &lesson.job;
        let folds = summary.folds.unwrap_or_else(|| Folds::of(job));
        let plan = |job: &Job| {
            let plan = || Ok(Plan::new(job, &job.subset(STUDIED_ROWS), folds)?.holding_out(HELD_OUT_ROWS));
            (job.batch.len() >= FEWEST_TO_HOLD_OUT).then(plan).transpose() as Result<_>
        };
        let mut unwarped = None;
        if job.frame.is_warped() && job.options.knees.is_empty() && lesson.constants.is_none() {
            let job = Job { marked: job.marked.clone(), ..Job::new(data, job.options)? };
            unwarped = Some(Scale { plan: plan(&job)?, job });
        }
        let (plan, mut summary) = (plan(job)?, summary.clone());
        summary.notes.retain(|note| !lesson.notes.contains(note));
        summary.folds = summary.folds.or(plan.as_ref().map(|_| folds));
        // So many rows leave a kernel's few values the same without a fold.
        let effort = match job.batch.len() {
            rows if rows > SEARCH_ROWS => Effort { evaluations: 0, tolerance: 0.0 },
            rows => efforts(job, rows)[1],
        };
        let forecasts = plan.as_ref().map_or(Ok(vec![]), |plan| plan.run(job, &lesson.fit, effort, || ()))?;
        Ok(Self { lesson, summary, plan, forecasts, unwarped, answers: Default::default() })
    }

    /// The shapes that are worth a try, those with points first.
    pub fn shapes(&self, mean_only: bool) -> Vec<Shape> {
        let Some(recipe) = &self.lesson.recipe else { return vec![Shape::Same] };
        let is_plain = self.unwarped.is_none() && smoothed(recipe) == smoothed(&Recipe::default());
        let deep = [true, false].map(|on_answers| Shape::Deep { on_answers, mean_only });
        let deep = deep.into_iter().filter(|_| self.lesson.job.batch.len() >= FEWEST_FOR_A_NETWORK);
        [Shape::Same].into_iter().chain((!is_plain).then_some(Shape::Plain)).chain(deep).collect()
    }

    /// The weights of a network with so many hidden units.
    pub fn network_weights(&self, units: usize) -> usize {
        deep::layers(&self.lesson.job, units).windows(2).map(|layer| (layer[0] + 1) * layer[1]).sum()
    }

    /// The fit's own kernel in a few words, and the number of values that it learns.
    pub fn describe(&self) -> (String, usize) {
        let Lesson { job, fit, recipe, .. } = &self.lesson;
        (recipe.as_ref().map_or("as given".into(), |recipe| recipe.describe(job)), fit.learner.unknowns.len())
    }

    /// How the fit itself predicts the held-out rows.
    pub fn whole(&self) -> Result<Option<HeldOut>> {
        self.plan.as_ref().map(|plan| plan.errors_of(&self.forecasts, self.lesson.wider)).transpose()
    }

    pub fn attempt(&self, design: Design, size: usize, care: Care) -> Result<Attempt> {
        let options = self.lesson.job.options;
        options.require_noise()?;
        options.tell(Progress::Planned(1));
        let mut attempt = match design.shape {
            Shape::Deep { on_answers, mean_only } => {
                self.deep(on_answers, mean_only, design.most_variance, size, care)
            }
            _ => self.compressed(design, size, care),
        }?;
        options.tell(Progress::Done(&attempt.description));
        if design.shape != Shape::Same {
            attempt.fitted.summary.features.clear();
        }
        if let Some(constants) = &self.lesson.constants {
            attempt.fitted = constants.put_back(attempt.fitted)?;
        }
        Ok(attempt)
    }

    fn compressed(
        &self,
        Design { shape, most_variance }: Design,
        points: usize,
        care: Care,
    ) -> Result<Attempt> {
        let Lesson { job, fit: whole, recipe, .. } = &self.lesson;
        let (job, plan) = match &self.unwarped {
            Some(Scale { job, plan }) if shape == Shape::Plain => (job, plan),
            _ => (job, &self.plan),
        };
        let job = &Job { most_variance, is_hurried: points > FEW_POINTS, ..job.clone() };
        let batch = job.subset(EXACT_ROWS.max(20 * points));
        let effort = self.effort(batch.len(), points, care);
        let descend = |other: Option<Recipe>| {
            let learner = other.as_ref().map_or(Ok(whole.learner.clone()), |recipe| recipe.learner(job))?;
            let theta = match shape {
                Shape::Plain => {
                    starts::probed(&learner, &job.subset(300), 1, job.options.seed).swap_remove(0)
                }
                _ => starts::inherited(&learner, whole)[..learner.unknowns.len()].to_vec(),
            };
            // A few points do best in the middles of clusters, and many where the others leave the most unexplained.
            let places = match points <= FEW_POINTS && 4 * points <= batch.len() {
                true => inducing::clustered(job, points),
                false => {
                    inducing::greedy(job, &Fit::unevaluated(learner.clone(), theta.clone()), points, 0.0)?
                }
            };
            let start = [theta, places].concat();
            Ok::<_, crate::Error>((job.descend(&learner, &batch, &start, effort)?, start, other))
        };
        let smooth = recipe.as_ref().map(smoothed).filter(|smooth| Some(smooth) != recipe.as_ref());
        let (fit, start, other) = match (shape, smooth) {
            (Shape::Plain, _) => descend(Some(smoothed(&Recipe::default())))?,
            (_, Some(smooth)) if points <= 2 * FEW_POINTS => {
                let (own, smooth) = rayon::join(|| descend(None), || descend(Some(smooth)));
                std::cmp::min_by(own?, smooth?, |a, b| {
                    a.0.solution.value.cost.total_cmp(&b.0.solution.value.cost)
                })
            }
            _ => descend(None)?,
        };
        // Values and points that were learned with a fold in sight would flatter the model, unless the rows are very many.
        let refit = |fold: usize, training: &Batch| {
            if job.batch.len() > EXACT_ROWS {
                return Ok(fit.clone());
            }
            let (mut start, values) = (start.clone(), fit.learner.unknowns.len());
            if shape == Shape::Same {
                start[..values]
                    .copy_from_slice(&starts::inherited(&fit.learner, &self.forecasts[fold].refit)[..values]);
            }
            job.descend(&fit.learner, training, &start, effort)
        };
        let validate = |plan| Ok((plan, Plan::run_with(plan, job, refit)?));
        let forecasts: Result<_> = plan.as_ref().filter(|_| care != Care::Sketch).map(validate).transpose();
        let (held_out, wider) = self.calibrated(forecasts?, care)?;
        let kernel = other.map_or_else(|| self.describe().0, |recipe| recipe.describe(job));
        Ok(Attempt {
            fitted: Fitted::new(job, &fit, wider, self.summary.clone())?,
            description: format!("{kernel}, at {} points", fit.points()),
            parameters: fit.learner.unknowns.len(),
            held_out,
        })
    }

    /// Each size gets about the same time, which grows with the rows as that of the search does.
    fn effort(&self, rows: usize, points: usize, care: Care) -> Effort {
        let searched = (3 * self.lesson.job.batch.len() / 2).clamp(300, SEARCH_ROWS) as f64;
        let affordable = 5e2 * searched * searched / (rows * points * (points + 60)) as f64;
        let (evaluations, tolerance) = match care {
            Care::Sketch => (affordable.min(20.0), 2e-4),
            Care::Quick => (affordable.min(100.0), 1e-4),
            Care::Thorough => ((3.0 * affordable).min(200.0), 2e-5),
        };
        Effort { evaluations: evaluations as usize, tolerance: 0.01 + tolerance * rows as f64 }
    }

    /// The score once the variances are multiplied by what the held-out rows call for, and that factor. Few points
    /// can leave error bars too wide as well as too narrow, which a thorough attempt corrects too.
    fn calibrated(
        &self,
        forecasts: Option<(&Plan, Vec<Forecast>)>,
        care: Care,
    ) -> Result<(Option<HeldOut>, f64)> {
        let job = &self.lesson.job;
        let Some((plan, forecasts)) = forecasts else { return Ok((None, self.lesson.wider)) };
        let ratio_at =
            |wider: f64| Ok::<_, crate::Error>(wider * plan.errors_of(&forecasts, wider)?.variance_ratio());
        let wider = match care {
            _ if job.options.kernel.is_some() && !job.options.cautious => 1.0,
            // A network fits its own rows so closely that most others look wild at first, and count for too little.
            Care::Thorough => widening(job, 1.0) * (0..4).try_fold(1.0, |wider, _| ratio_at(wider))?.max(0.2),
            _ => widening(job, ratio_at(1.0)?.max(1.0)),
        };
        Ok((Some(plan.errors_of(&forecasts, wider)?), wider))
    }

    /// Each fold's network starts afresh, since one that had seen the fold would remember it.
    fn deep(
        &self,
        on_answers: bool,
        mean_only: bool,
        most_variance: f64,
        units: usize,
        care: Care,
    ) -> Result<Attempt> {
        let (job, noise) = (&Job { most_variance, ..self.lesson.job.clone() }, self.usual_errors()?);
        let (steps, evaluations) = if care == Care::Sketch { (60, 5) } else { (3_000, 30) };
        let learn = |fold: usize, batch: &Batch| {
            let examples = match on_answers && care != Care::Sketch {
                true => self.answers(fold, batch, &noise)?,
                false => Arc::new(Examples::of_readings(job, batch, &noise)),
            };
            let deep = Deep::train(job, &examples, units, steps, noise[0], mean_only)?;
            Ok((deep.fit(batch, Effort { evaluations, tolerance: 0.1 })?, deep))
        };
        let validate = |plan| Ok((plan, Plan::run_with(plan, job, |fold, batch| Ok(learn(fold, batch)?.0))?));
        let forecasts: Result<_> =
            self.plan.as_ref().filter(|_| care != Care::Sketch).map(validate).transpose();
        let (held_out, wider) = self.calibrated(forecasts?, care)?;
        let learned: Result<_> = learn(FOLDS, &job.subset(STUDIED_ROWS));
        let (fit, deep) = learned?;
        let sizes = deep::layers(job, units);
        let widths: Vec<String> = sizes[1..sizes.len() - 1].iter().map(usize::to_string).collect();
        Ok(Attempt {
            parameters: self.network_weights(units) + fit.learner.unknowns.len(),
            fitted: Fitted::new(job, &deep.widened(fit, wider)?, wider, self.summary.clone())?,
            description: format!(
                "a {} network, trained on the {}",
                widths.join(" × "),
                if on_answers { "best model's answers" } else { "readings" }
            ),
            held_out,
        })
    }

    /// For each output, the fit's usual `std` at a reading, on the scale that it learns on.
    fn usual_errors(&self) -> Result<Vec<f64>> {
        let Lesson { job, fit, .. } = &self.lesson;
        let (batch, exact) = (job.subset(SEARCH_ROWS), (fit.coordinates().0, &[][..]));
        let answers = job.posterior_of(&fit.learner.prior, exact, &batch)?.predict(batch.x.as_ref(), None);
        let answers = answers.into_iter().collect::<Result<Vec<_>, _>>()?;
        let usual = |output: usize| {
            (answers.iter().map(|row| row[output].std.powi(2)).sum::<f64>() / answers.len() as f64).sqrt()
        };
        Ok((0..job.targets.len()).map(usual).collect())
    }

    fn answers(&self, fold: usize, batch: &Batch, noise: &[f64]) -> Result<Arc<Examples>> {
        let slot = || self.answers[fold].lock().expect("nothing panics while it is held");
        if let Some(known) = slot().clone() {
            return Ok(known);
        }
        let examples = Arc::new(Examples::of_answers(&self.lesson.job, &self.lesson.fit, batch, noise)?);
        Ok(slot().insert(examples).clone())
    }
}

fn smoothed(recipe: &Recipe) -> Recipe {
    recipe.after(&Step::Base("rbf")).unwrap_or_else(|| recipe.clone())
}
