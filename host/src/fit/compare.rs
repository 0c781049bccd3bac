//! What compressing a model, or sharing its kernel, costs in held-out accuracy.

use serde::{Deserialize, Serialize};

use super::job::{Job, subset};
use super::validate::{Folds, HeldOut, Plan, Score};
use super::{Options, Summary, search};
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
    let folds = options.folds.unwrap_or(Folds::suited_to(&Job::new(data, options)?.batch));
    let (data, quiet) = (
        data.select(&subset(data.inputs.len(), ROWS, options.seed)),
        Options { folds: None, cautious: false, ..options.clone() },
    );
    let fit = search::one(&Job::new(&data, &quiet)?, &mut Summary::default())?;
    let options = Options { folds: Some(folds), ..quiet };
    let job = Job::new(&data, &options)?;
    let held_out =
        Plan::new(&job, &job.batch)?.run(&job, &fit, search::efforts(&job, job.batch.len())[1], || ())?;
    let points = job.points.unwrap_or(job.batch.len());
    Ok((held_out.clone(), Tradeoff { points, bytes: fit.bytes(points), held_out: held_out.score() }))
}

/// Cross-validates the kernel that the options name, on up to a thousand rows. With the same seed, any two
/// calls use the same rows and the same folds.
pub fn tradeoff(data: &Dataset, options: &Options) -> Result<Tradeoff> {
    Ok(held_out(data, options)?.1)
}

pub(super) fn sharing(data: &Dataset, options: &Options, spec: &Spec) -> Result<Vec<Sharing>> {
    let options = options.with_values(spec);
    let options = Options {
        folds: Some(options.folds.unwrap_or(Folds::suited_to(&Job::new(data, &options)?.batch))),
        ..options
    };
    let shared = held_out(data, &options)?.0;
    let output = |(output, name): (usize, &String)| {
        // In the first output's units, the shared values are the right start for this one.
        let (scale, column) = (spec.outputs[output].1, &data.targets.columns()[output]);
        let targets =
            crate::table::Rows::from_columns(&[name], vec![column.iter().map(|y| y / scale).collect()])?;
        let Score { nlpd, rmse, coverage } =
            held_out(&Dataset { targets, ..data.clone() }, &options)?.1.held_out;
        Ok(Sharing {
            output: name.clone(),
            shared: shared.of_output(output),
            alone: Score { nlpd: nlpd + scale.ln(), rmse: rmse * scale, coverage },
        })
    };
    data.targets.names().iter().enumerate().map(output).collect()
}
