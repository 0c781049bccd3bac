//! Where inducing points begin, as coordinates for the optimiser.

use kriglet::vector::squared_distance;

use super::job::{Fit, Job};
use crate::Result;
use crate::spread::{centres, least};

fn standardised(job: &Job, row: impl Fn(usize) -> f64) -> Vec<f64> {
    job.inputs.iter().enumerate().map(|(input, axis)| (row(input) - axis.mean) / axis.std).collect()
}

/// The rows nearest to `count` cluster centres. A row is always a valid input, which a centre may not be.
pub fn clustered(job: &Job, count: usize) -> Vec<f64> {
    let rows: Vec<Vec<f64>> = (0..job.inputs[0].values.len())
        .map(|row| standardised(job, |input| job.inputs[input].values[row]))
        .collect();
    let nearest =
        |centre: Vec<f64>| rows[least(rows.iter().map(|row| squared_distance(row, &centre)))].clone();
    centres(&rows, count).into_iter().flat_map(nearest).collect()
}

/// The rows that leave at most `tolerance` of the noise unexplained, or the best `most` of them.
pub fn greedy(job: &Job, fit: &Fit, most: usize, tolerance: f64) -> Result<Vec<f64>> {
    const ROWS: usize = 4_000;
    let x = job.subset(ROWS).x;
    let rows = fit.learner.prior.pivots(fit.coordinates().0, x.as_ref(), most, tolerance)?.0;
    Ok(rows
        .into_iter()
        .flat_map(|row| standardised(job, |input| x[(row, input)] + job.frame.used[input].1))
        .collect())
}
