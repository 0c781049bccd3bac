//! Targets that never change. They have no likelihood to maximise, and would shrink a shared noise to nothing.

use faer::Mat;

use super::job::Job;
use super::{Fitted, Lesson, Options, Summary};
use crate::Result;
use crate::catalogue::{Axis, Unknowns};
use crate::expr::{Expr, Form};
use crate::gp::{Learner, Prior, Spec, WeightedPoints};
use crate::table::Dataset;

/// The error bar, as a share of the value: the least that single precision can honour.
const RESOLUTION: f64 = 1e-5;

pub fn never_changes(target: &Axis) -> bool {
    target.low == target.high
}

fn size(target: &Axis) -> f64 {
    if target.low == 0.0 { 1.0 } else { target.low.abs() }
}

/// The target's mean and scale, in a model with this noise.
fn output(target: &Axis, noise: f64) -> (Expr, f64) {
    (Expr::call("constant", [Expr::number(target.low)]), RESOLUTION * size(target) / noise)
}

/// Fits data in which at least one target is constant.
pub fn fit<'a>(data: &Dataset, job: Job<'a>, summary: Summary) -> Result<(Fitted, Option<Lesson<'a>>)> {
    let (dead, live): (Vec<usize>, Vec<usize>) =
        (0..job.targets.len()).partition(|&output| never_changes(&job.targets[output]));
    let names = data.targets.names();
    let (mut fitted, lesson) =
        if live.is_empty() { (all(&job, summary)?, None) } else { beside(data, job, live)? };
    fitted.summary.note(dead.iter().map(|&output| {
        format!("the target is constant in `{}`, so the model predicts that value everywhere", names[output])
    }));
    Ok((fitted, lesson))
}

fn all(job: &Job, summary: Summary) -> Result<Fitted> {
    // The kernel goes unused, but a mistake in it is still a mistake.
    if let Some(kernel) = &job.options.kernel {
        let spread = vec![Axis::new(vec![0.0, 1.0]); job.targets.len()];
        let (spec, unknowns) =
            (job.options.spec(kernel.clone(), Expr::name("constant"), spread.len()), Unknowns::new(false, 0));
        Learner::new(&spec, &job.frame, &job.inputs, &spread, unknowns, true)?;
    }
    let least = RESOLUTION * size(&job.targets[0]);
    let typed =
        job.options.noise.clone().filter(|noise| matches!(noise.form, Form::Number(std) if std > 0.0));
    let spec = Spec {
        kernel: Expr::number(0.0),
        noise: typed.unwrap_or_else(|| Expr::number(least)),
        outputs: job.targets.iter().map(|target| output(target, least)).collect(),
    };
    // One point that carries no weight is all that such a model needs.
    let (x, weights) = (job.batch.x.subrows(0, 1).to_owned(), Mat::zeros(1, job.targets.len()));
    let inducing = Some(WeightedPoints { x, weights, factor: Mat::identity(1, 1) });
    Ok(Fitted { spec, frame: job.frame.clone(), jitter: None, inducing, average: vec![], summary })
}

/// Fits the `live` targets alone, and puts the constant ones back among them.
fn beside<'a>(data: &Dataset, job: Job<'a>, live: Vec<usize>) -> Result<(Fitted, Option<Lesson<'a>>)> {
    let typed = live.iter().filter(|_| !job.options.knees.is_empty());
    let knees = typed.map(|&output| job.frame.knee(output).unwrap_or(f64::INFINITY)).collect();
    let options = Options { knees, ..job.options.clone() };
    let read = data.select(&Vec::from_iter(
        (0..data.inputs.len()).filter(|&row| live.iter().any(|&output| !job.batch.y[(row, output)].is_nan())),
    ));
    let (fitted, lesson) = super::fit(&Dataset { targets: read.targets.only(&live), ..read }, &options)?;
    let constants = Constants { job, live };
    let fitted = constants.put_back(fitted)?;
    let lesson = lesson.map(|Lesson { job, fit, wider, recipe, notes, .. }| Lesson {
        job: job.under(constants.job.options),
        fit,
        wider,
        recipe,
        notes,
        constants: Some(constants),
    });
    Ok((fitted, lesson))
}

/// The constant targets that a fit left out.
pub struct Constants<'a> {
    /// That of all the targets.
    job: Job<'a>,
    live: Vec<usize>,
}

impl Constants<'_> {
    pub fn put_back(&self, mut fitted: Fitted) -> Result<Fitted> {
        let Self { job, live } = self;
        let points = Prior::new(&fitted.spec, job.frame.clone())?.points(&[], job.subset(1_000).x.as_ref());
        let noise = Axis::new(points.noise().to_vec()).mean.max(RESOLUTION * job.targets[live[0]].std);
        let place = |output: usize| live.iter().position(|&live| live == output);
        for spec in fitted.average.iter_mut().map(|member| &mut member.1).chain([&mut fitted.spec]) {
            let spelt = |(number, target)| {
                place(number).map_or_else(|| output(target, noise), |place| spec.outputs[place].clone())
            };
            spec.outputs = job.targets.iter().enumerate().map(spelt).collect();
        }
        let knee = |output| place(output).map_or(job.frame.knee(output), |place| fitted.frame.knee(place));
        fitted.frame.knees = (0..job.targets.len()).map(knee).collect();
        if let Some(WeightedPoints { weights, .. }) = &mut fitted.inducing {
            *weights = Mat::from_fn(weights.nrows(), job.targets.len(), |row, output| {
                place(output).map_or(0.0, |place| weights[(row, place)])
            });
        }
        Ok(fitted)
    }
}
