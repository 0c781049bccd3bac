//! Learns which targets may suit a logarithmic scale, and the knee of each.

use rayon::prelude::*;

use super::Options;
use super::climb::{PRICE, fit_recipe};
use super::job::{Job, subset_with_extremes};
use super::recipe::Recipe;
use crate::Result;
use crate::table::Dataset;

const ROWS: usize = 200;
/// Over a smaller ratio than this, a logarithm is too near a straight line to matter.
const LEAST_RATIO: f64 = 3.0;

/// Each target's knee, if a logarithmic scale suits any of them better than a plain one under a stationary model.
/// A noise or a mean that was typed is in the target's own units, and rules that out.
pub fn promising(data: &Dataset, plain: &Job) -> Result<Option<Vec<Option<f64>>>> {
    let Options { noise, mean, knees, seed, .. } = plain.options;
    if noise.is_some()
        || mean.is_some()
        || !knees.is_empty()
        || plain.rounding.is_some()
        || (data.noise.is_some() && data.gaps() > 0)
    {
        return Ok(None);
    }
    let of_output = |output: usize| {
        let data = data.of_output(output);
        knee(
            &data.select(&subset_with_extremes(&data.inputs, ROWS, *seed)),
            &Options { seed: *seed, ..Options::default() },
        )
    };
    let knees: Vec<Option<f64>> = (0..plain.targets.len()).map(of_output).collect::<Result<_>>()?;
    Ok(knees.iter().any(Option::is_some).then_some(knees))
}

fn knee(data: &Dataset, options: &Options) -> Result<Option<f64>> {
    let y = &data.targets.columns()[0];
    let sizes = y.iter().map(|y| y.abs()).filter(|&size| size > 0.0);
    let (least, most) = (sizes.clone().fold(f64::MAX, f64::min), sizes.fold(0.0, f64::max));
    let varies = |column: &Vec<f64>| column.iter().any(|&x| x != column[0]);
    if most < LEAST_RATIO * least || !data.inputs.columns().iter().any(varies) {
        return Ok(None);
    }
    let evidence = |knee: Option<f64>| -> Result<(f64, Option<f64>)> {
        let job = Job::with_knees(data, options, vec![knee])?;
        let fit = fit_recipe(&job, &job.batch, &Recipe::default(), 1, None)?;
        Ok((
            job.frame.log_stretch(&job.batch.y) - fit.solution.value.cost - PRICE * f64::from(knee.is_some()),
            knee,
        ))
    };
    let best = |knees: Vec<Option<f64>>| {
        let all = knees.into_par_iter().map(evidence).collect::<Result<Vec<_>>>()?;
        Ok::<_, crate::Error>(all.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).and_then(|best| best.1))
    };
    // Readings at or across zero have a place only while the knee stays above the least of the others.
    let has_one_sign = y.iter().all(|&other| other * y[0] > 0.0);
    let [low, high] = [if has_one_sign { least / 10.0 } else { least }, most / LEAST_RATIO].map(f64::ln);
    let count = (((high - low) / 10f64.ln()).ceil() as usize + 1).clamp(2, 8);
    let coarse = crate::spread::grid(low, high, count).into_iter().map(|log| Some(log.exp()));
    let Some(knee) = best(coarse.chain([None]).collect())? else { return Ok(None) };
    let step = (high - low) / (3 * (count - 1)) as f64;
    best([-step, 0.0, step].map(|step| Some((knee.ln() + step).max(low).exp())).to_vec())
}
