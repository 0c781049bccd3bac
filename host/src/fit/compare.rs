//! What compressing a model, or sharing its kernel, costs in held-out accuracy.

use serde::{Deserialize, Serialize};

use super::job::{Job, subset};
use super::validate::{Folds, HeldOut, Plan, Score};
use super::{Options, Summary, descent, named};
use crate::Result;
use crate::gp::Spec;
use crate::table::Dataset;

/// The rows that a comparison is made on.
const ROWS: usize = 1_000;

/// A model's accuracy at one size.
#[derive(Clone, Copy, Debug)]
pub struct Tradeoff {
    /// The points that it keeps.
    pub points: usize,
    /// The size of its constants in single precision.
    pub bytes: usize,
    /// How well it predicts rows that it has not seen.
    pub held_out: Score,
}

/// What a model takes of its budget, and what that cost.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spent {
    /// The chip that it was measured for.
    pub chip: String,
    /// Whether it was measured for the mean alone.
    pub mean_only: bool,
    /// Code and constants, as linked.
    pub flash_bytes: usize,
    /// The estimate of the most cycles, if cycles were limited.
    pub cycles: Option<u64>,
    /// Its score, unless there were too few rows to hold any out.
    pub held_out: Option<Score>,
    /// The score of the exact model on the same rows.
    pub unlimited: Option<Score>,
    /// If the budget went to a table, how closely that follows the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coarsening: Option<Coarsening>,
}

/// The error that a table's mean may have: the larger of the two.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Coarsening {
    /// In the units of each output, or one for all, or none.
    pub errors: Vec<f64>,
    /// As a multiple of the model's `std`.
    pub share: f64,
}

/// One output's score with the kernel that all outputs share, and with that kernel's values fitted to it alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sharing {
    /// The output.
    pub output: String,
    /// With the shared kernel.
    pub shared: Score,
    /// With its own.
    pub alone: Score,
}

fn held_out(data: &Dataset, options: &Options) -> Result<(HeldOut, Tradeoff)> {
    let folds = Folds::of(&Job::new(data, options)?);
    let (data, quiet) = (
        data.select(&subset(data.inputs.len(), ROWS, options.seed)),
        Options { folds: None, cautious: false, ..options.clone() },
    );
    let job = Job::new(&data, &quiet)?;
    let fit = named::fit(&job, &mut Summary::default())?.0;
    let plan = Plan::new(&job, &job.batch, folds)?;
    let held_out =
        plan.errors_of(&plan.run(&job, &fit, descent::efforts(&job, job.batch.len())[1], || ())?, 1.0)?;
    let points = job.points.unwrap_or(job.batch.len());
    Ok((held_out.clone(), Tradeoff { points, bytes: fit.bytes(points), held_out: held_out.score() }))
}

/// Cross-validates the kernel that the options name, on up to a thousand rows. With the same seed, any two
/// calls use the same rows and the same folds.
pub fn tradeoff(data: &Dataset, options: &Options) -> Result<Tradeoff> {
    Ok(held_out(&data.opting_for(&[]), options)?.1)
}

/// `options` name the shared kernel, with its values.
pub(super) fn sharing(data: &Dataset, options: &Options, spec: &Spec) -> Result<Vec<Sharing>> {
    let options = Options { folds: Some(Folds::of(&Job::new(data, options)?)), ..options.clone() };
    let shared = held_out(data, &options)?.0;
    let output = |(output, name): (usize, &String)| {
        // In the first output's units, the shared values are the right start for this one.
        let (knee, column) = (options.knees[output], &data.targets.columns()[output]);
        let scale = if knee.is_finite() { 1.0 } else { spec.outputs[output].1 };
        let targets =
            crate::table::Rows::with_gaps(&[name], vec![column.iter().map(|y| y / scale).collect()])?;
        let (alone, options) = (
            Dataset { targets, ..data.clone() }.of_output(0),
            Options { knees: vec![knee], ..options.clone() },
        );
        let Score { nlpd, rmse, coverage } = held_out(&alone, &options)?.1.held_out;
        Ok(Sharing {
            output: name.clone(),
            shared: shared.of_output(output),
            alone: Score { nlpd: nlpd + scale.ln(), rmse: rmse * scale, coverage },
        })
    };
    data.targets.names().iter().enumerate().map(output).collect()
}
