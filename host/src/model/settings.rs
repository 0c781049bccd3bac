//! Readings that share their inputs may share an error too, as when a setting is made once and read many times.

use std::collections::HashMap;

use super::Model;
use crate::Result;
use crate::expr::{Expr, Form};
use crate::fit::Options;
use crate::table::{Dataset, Rows};

/// With fewer settings, their own errors cannot be told from the curve.
const FEWEST_SETTINGS: usize = 5;
/// A table that is mostly single readings needs so many repeats to show their scatter.
const FEWEST_REPEATS: usize = 8;
/// The settings' averages must scatter by this many times the variance that their repeats account for,
const BEYOND_CHANCE: f64 = 3.0;
/// and a setting's own variance must be this share of that of its repeats, before they count as one reading.
const NOTABLE: f64 = 0.5;

/// One row for each setting, with the average of its readings, if the readings of a setting agree better than the
/// settings do. Counted one by one, they would pass for proof that the curve is known and the noise is small.
pub fn averaged(data: &Dataset, seed: u64) -> Result<Option<Dataset>> {
    let (mut places, mut settings) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for row in 0..data.inputs.len() {
        let key: Vec<u64> =
            data.inputs.columns().iter().map(|column| (column[row] + 0.0).to_bits()).collect();
        let place = *places.entry(key).or_insert(settings.len());
        settings.resize(settings.len().max(place + 1), vec![]);
        settings[place].push(row);
    }
    let repeats = data.inputs.len() - settings.len();
    if data.noise.is_some()
        || settings.len() < FEWEST_SETTINGS
        || (4 * repeats < settings.len() && repeats < FEWEST_REPEATS)
    {
        return Ok(None);
    }
    let read = |y: &[f64], rows: &[usize]| {
        rows.iter().map(|&row| y[row]).filter(|y| !y.is_nan()).collect::<Vec<_>>()
    };
    let average = |read: Vec<f64>| read.iter().sum::<f64>() / read.len() as f64;
    let averages = |y: &Vec<f64>| settings.iter().map(|rows| average(read(y, rows))).collect();
    let averages: Vec<Vec<f64>> = data.targets.columns().iter().map(averages).collect();
    let firsts = data.select(&settings.iter().map(|rows| rows[0]).collect::<Vec<_>>());
    let averaged = Dataset { targets: Rows::with_gaps(data.targets.names(), averages.clone())?, ..firsts };

    let sample = averaged.select(&crate::fit::subset_with_extremes(&averaged.inputs, 400, seed));
    let model =
        Model::learn(&sample, &Options { kernel: Some(Expr::name("matern52")), seed, ..Options::default() })?;
    let Form::Number(noise) = model.noise().form else { return Ok(None) };
    let left_by_averaging =
        settings.iter().map(|rows| 1.0 / rows.len() as f64).sum::<f64>() / settings.len() as f64;
    let scatter = |((y, averages), output): ((&Vec<f64>, &Vec<f64>), &super::Output)| {
        let squares = settings
            .iter()
            .zip(averages)
            .flat_map(|(rows, average)| read(y, rows).into_iter().map(move |y| (y - average).powi(2)));
        squares.sum::<f64>() / repeats as f64 / (output.scale * noise).powi(2)
    };
    // The variance of the repeats, as a share of that of the averages.
    let scatter =
        data.targets.columns().iter().zip(&averages).zip(model.outputs()).map(scatter).fold(0.0, f64::max);
    let is_shared = scatter * (BEYOND_CHANCE * left_by_averaging).max(NOTABLE + left_by_averaging) < 1.0;
    Ok(is_shared.then_some(Dataset { wider: 1.0 + scatter * (1.0 - left_by_averaging), ..averaged }))
}

/// Whether a model of the averages has error bars that cover the readings themselves. It does not if the averages only
/// seemed to scatter, because the plain model that judged them could not follow their curve.
pub fn covers(model: &Model, data: &Dataset, seed: u64) -> Result<bool> {
    let sample = data.select(&crate::fit::subset_with_extremes(&data.inputs, 2_000, seed));
    let answers = model.predict(&sample.inputs)?;
    let of_output = |(output, y): (usize, &Vec<f64>)| {
        let read = answers.iter().map(|answer| answer.outputs[output]).zip(y).filter(|(_, y)| !y.is_nan());
        read.clone().map(|(answer, y)| ((y - answer.mean) / answer.std).powi(2)).sum::<f64>()
            <= 1.2 * read.count() as f64
    };
    Ok(sample.targets.columns().iter().enumerate().all(of_output))
}
