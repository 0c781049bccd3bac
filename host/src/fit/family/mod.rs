//! Learns the curve that the units of a product share, and how each differs from it.
//!
//! The model's mean is the shared curve, and its kernel is that of a new unit's own part. No reading narrows that, so its
//! error bars are those of a unit that has not been calibrated.

mod joint;
mod plan;

use faer::Mat;
pub use plan::{Family, Setting};
use rayon::prelude::*;

use super::job::{Fit, Job};
use super::optimise::{Effort, minimise};
use super::{Fault, Fitted, Options, Progress, Summary, WILD, subset_with_extremes};
use crate::expr::{Expr, Form, exact};
use crate::gp::{Against, BOUNDLESS, Prior, Spec, WeightedPoints, factor_and_inverse, product};
use crate::table::{self, Dataset};
use crate::{Advice, Error, Note, Refusal, Result, Special, limits};
use joint::{Joint, Solved};

/// With fewer, too little is known of how units differ.
const FEWEST_UNITS: usize = 3;
/// The rows that the kernel is learned from, and those that the plan is chosen among.
const SEARCH_ROWS: usize = 900;
const PLAN_ROWS: usize = 400;
const MOST_POINTS: usize = 200;

/// The family's model, and the readings that it learned from, without the column of units.
pub fn fit(all: &Dataset, column: &str, options: &Options) -> Result<(Fitted, Dataset)> {
    options.check()?;
    limits::FAMILY_ROWS.check(all.inputs.len())?;
    Special::Family.refuse(&[
        (options.fixed, "be fixed, but `fixed(…)` pins a kernel's values"),
        (all.noise.is_some(), "take a column of noise"),
        (all.gaps() > 0, "learn from rows that lack an output"),
        (options.folds.is_some(), "hold rows out"),
    ])?;
    let place = table::find(all.inputs.names(), column).map_err(Error::Input)?;
    let others: Vec<usize> = (0..all.inputs.names().len())
        .filter(|other| *other != place && !all.optional.contains(other))
        .collect();
    let mut serials = all.inputs.columns()[place].clone();
    serials.sort_by(f64::total_cmp);
    serials.dedup();
    if serials.len() < FEWEST_UNITS || others.is_empty() || all.inputs.len() < 3 * serials.len() {
        return Err(Error::Fit(format!(
            "a family needs an input, and sweeps of at least {FEWEST_UNITS} units with several readings each, but `{column}` names {} in {} rows",
            serials.len(),
            all.inputs.len()
        )));
    }
    let (mut kept, mut faults, mut earlier) =
        (all.without_copies().unwrap_or_else(|| all.clone()), Vec::new(), None);
    loop {
        let units: Vec<usize> = kept.inputs.columns()[place]
            .iter()
            .map(|own| serials.partition_point(|other| other < own))
            .collect();
        let data = Dataset::new(kept.inputs.only(&others), kept.targets.clone(), None)?;
        let job = Job::new(&data, options)?;
        if job.targets.iter().any(super::constant::never_changes) {
            return Err(
                Refusal::NotFor { model: Special::Family, what: "have a target that never changes" }.into()
            );
        }
        let (fit, kernel) = best_kernel(&job, &units, earlier.take())?;
        let (theta, ratio) = (fit.coordinates().0, fit.coordinates().1[0].exp());
        let solved = Joint { learner: &fit.learner, batch: &job.batch, units: &units }.solve(theta, ratio)?;
        let wild = wildest(&solved);
        if !wild.is_empty() && !options.keep_all && 10 * (faults.len() + wild.len()) < all.inputs.len() {
            faults.extend(wild.iter().map(|&(row, output)| Fault {
                place: kept.inputs.describe(row),
                inputs: data.inputs.columns().iter().map(|column| column[row]).collect(),
                output,
                value: data.targets.columns()[output][row],
            }));
            kept = kept
                .select(&Vec::from_iter((0..units.len()).filter(|row| wild.iter().all(|own| own.0 != *row))));
            earlier = Some(kernel);
            continue;
        }

        // The shared curve is the average of the units that were seen, so it is off by a share of their spread.
        let (share, common) = (ratio * (1.0 + 1.0 / serials.len() as f64), fit.spec());
        let (log_likelihood, (inducing, left)) =
            (solved.log_likelihood, shared_curve(&job, &fit, solved, share)?);
        let mut spec =
            Spec { kernel: Form::Product(vec![Expr::number(share), common.kernel.clone()]).into(), ..common };
        if let Form::Number(noise) = &mut spec.noise.form {
            *noise = noise.hypot(left);
        }
        let candidates = data.select(&subset_with_extremes(&data.inputs, PLAN_ROWS, options.seed));
        let plan = plan::plan(&Prior::new(&spec, job.frame.clone())?, &candidates)?;
        let mut summary = Summary {
            rows: units.len(),
            log_marginal_likelihood: log_likelihood + job.frame.log_stretch(&job.batch.y),
            family: Some(Family { column: all.inputs.names()[place].clone(), units: serials.len(), plan }),
            notes: job.notes.clone(),
            ..Summary::default()
        };
        let left_out =
            |&column: &usize| format!("column `{}` holds text, and is left out", all.inputs.names()[column]);
        summary
            .notes
            .extend(all.optional.iter().map(|column| Note::advising(left_out(column), Advice::TakeColumnIn)));
        let named = |fault: &Fault| format!("left out a fault: {} reads {}", fault.place, exact(fault.value));
        summary.notes.extend(faults.iter().map(|fault| Note::advising(named(fault), Advice::KeepFaults)));
        summary.faults = faults;
        let inducing = Some(inducing);
        return Ok((
            Fitted { spec, frame: job.frame, jitter: None, inducing, average: vec![], summary },
            data,
        ));
    }
}

/// The likeliest of the kernels, or the `earlier` one again. Its last coordinate is ln ρ.
fn best_kernel(job: &Job, units: &[usize], earlier: Option<Expr>) -> Result<(Fit, Expr)> {
    let lengths = |spans: f64| Expr::list(job.inputs.iter().map(|axis| Expr::number(spans * axis.span())));
    // Units differ mostly in offset and gain, then in a gentle bend, and least in their details.
    let sum = |parts: &[(&str, f64)]| {
        let parts = parts.iter().map(|&(name, spans)| Expr::call(name, [lengths(spans)]));
        Expr::from(Form::Sum([Expr::name("linear")].into_iter().chain(parts).collect()))
    };
    let usual = || vec![sum(&[("rbf", 3.0), ("rbf", 0.5)]), sum(&[("rbf", 3.0), ("matern52", 1.0)])];
    let kernels = earlier.or(job.options.kernel.clone()).map_or_else(usual, |own| vec![own]);
    let rows = job.subset_rows(SEARCH_ROWS);
    let (batch, units) = (job.batch.select(&rows), Vec::from_iter(rows.iter().map(|&row| units[row])));
    job.options.tell(Progress::Planned(kernels.len()));
    let fit = |kernel: Expr| {
        let noise = job.options.noise().unwrap_or_else(|| Expr::name("constant"));
        let learner = job.learner(&job.options.spec(kernel.clone(), noise, job.targets.len()), true)?;
        let mut bounds = job.bounds(&learner, &learner.start());
        bounds.iter_mut().zip([-25.0, 5.0]).for_each(|(bound, end)| bound.push(end));
        let (mut joint, start) = (
            Joint { learner: &learner, batch: &batch, units: &units },
            [learner.start(), vec![-5.0]].concat(),
        );
        let solution = minimise(&mut joint, &start, &bounds, Effort { evaluations: 200, tolerance: 0.02 })?;
        job.options.tell(Progress::Done("a family"));
        Ok((Fit { learner, solution }, kernel))
    };
    let fits = kernels.into_par_iter().map(fit).collect::<Result<Vec<_>>>()?;
    let cost = |(fit, _): &(Fit, Expr)| fit.solution.value.cost;
    Ok(fits.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("there is a kernel"))
}

/// The rows and outputs of the readings that the others explain least, if those are wild. One fault also makes its
/// neighbours look wrong, but less so.
fn wildest(Solved { weights, precision, .. }: &Solved) -> Vec<(usize, usize)> {
    let cells = (0..weights.nrows()).flat_map(|row| (0..weights.ncols()).map(move |output| (row, output)));
    let distance =
        |&(row, output): &(usize, usize)| weights[(row, output)].abs() / precision[(row, row)].sqrt();
    let furthest = cells.clone().map(|cell| distance(&cell)).fold(0.0, f64::max);
    cells.filter(|cell| distance(cell) > WILD.max(0.7 * furthest)).collect()
}

/// The shared curve at the fewest points that hold it, for a kernel that is `share` times the fit's. Also gives the
/// usual size of what they leave out.
fn shared_curve(
    job: &Job,
    fit: &Fit,
    Solved { common, weights, points, .. }: Solved,
    share: f64,
) -> Result<(WeightedPoints, f64)> {
    let (x, rows) = (&job.batch.x, job.batch.len());
    let whole = Mat::from_fn(rows, rows, |i, j| common[(i.max(j), i.min(j))]);
    let curve = product(whole.as_ref(), weights.as_ref());
    let most = job.options.points.unwrap_or(MOST_POINTS).min(rows);
    let (pivots, features) =
        fit.learner.prior.pivots(fit.coordinates().0, x.as_ref(), most, 1e-3, Against::Noise)?;
    let (size, noise) = (pivots.len(), crate::spread::median(points.noise()));
    let normal = product(features.transpose(), features.as_ref())
        + Mat::<f64>::identity(size, size) * (1e-2 * noise * noise);
    let inverse = factor_and_inverse(normal)?.1;
    let mut weights = inverse.transpose() * (&inverse * (features.transpose() * &curve));
    let left = (&features * &weights - &curve).norm_l2() / ((rows * curve.ncols()) as f64).sqrt();
    let upper = Mat::from_fn(size, size, |i, j| features[(pivots[j], i)]);
    upper.solve_upper_triangular_in_place(&mut weights);
    let factor = Mat::<f64>::identity(size, size) * BOUNDLESS;
    Ok((WeightedPoints { x: job.batch.select(&pivots).x, weights: weights / share, factor }, left))
}
