//! Where inducing points begin, as coordinates for the optimiser.

use faer::Mat;
use kriglet::vector::squared_distance;

use super::job::{Fit, Job};
use crate::Result;
use crate::gp::{Against, Prior};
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
    let rows = fit
        .learner
        .prior
        .pivots(fit.coordinates().0, x.as_ref(), most, tolerance, Against::NoiseAndTheRest)?
        .0;
    Ok(rows
        .into_iter()
        .flat_map(|row| standardised(job, |input| x[(row, input)] + job.frame.used[input].1))
        .collect())
}

/// Points across a box that leave at most `tolerance` of the noise unexplained there, or the best `most`. The box has a
/// range for each input that is used, in the data's units.
pub fn covering(prior: &Prior, ranges: &[[f64; 2]], most: usize, tolerance: f64) -> Result<Mat<f64>> {
    const CANDIDATES: usize = 1_000;
    // A little of the spread is pressed onto the faces of the box, where points are needed most.
    let place = |row: usize, input: usize| {
        let (share, [low, high]) =
            (1.1 * kriglet::parts::scattered::<f64>(row as u32, input) - 0.05, ranges[input]);
        (low + share * (high - low)).clamp(low, high) - prior.frame.used[input].1
    };
    let refused = prior.points(&[], Mat::from_fn(CANDIDATES.max(most), ranges.len(), place).as_ref()).faults;
    let rows: Vec<usize> =
        (0..CANDIDATES.max(most)).filter(|row| refused.iter().all(|fault| fault.0 != *row)).collect();
    let at = |rows: &[usize]| Mat::from_fn(rows.len(), ranges.len(), |row, input| place(rows[row], input));
    if rows.is_empty() {
        return Err(refused[0].1.into());
    }
    let pivots =
        prior.pivots(&[], at(&rows).as_ref(), most.min(rows.len()), tolerance, Against::NoiseAndTheRest)?.0;
    Ok(at(&Vec::from_iter(pivots.iter().map(|&pivot| rows[pivot]))))
}
