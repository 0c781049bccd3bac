//! Readings that share their inputs may share an error too, as when a setting is made once and read many times.

use std::collections::HashMap;

use super::Model;
use crate::Result;
use crate::expr::{Expr, Form};
use crate::fit::Options;
use crate::table::{Dataset, Rows};

/// With fewer settings, their own errors cannot be told from the curve.
const FEWEST_SETTINGS: usize = 5;
/// A setting's own variance must be this many times that of its repeats, before they count as one reading. What their
/// average then leaves out of the noise is at most a tenth of it.
const DOMINANT: f64 = 4.0;

/// One row for each setting, with the average of its readings, if the readings of a setting agree far better than the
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
    if data.noise.is_some() || settings.len() < FEWEST_SETTINGS || 4 * repeats < settings.len() {
        return Ok(None);
    }
    let averages = |y: &Vec<f64>| {
        settings.iter().map(|rows| rows.iter().map(|&row| y[row]).sum::<f64>() / rows.len() as f64).collect()
    };
    let averages: Vec<Vec<f64>> = data.targets.columns().iter().map(averages).collect();
    let firsts = data.select(&settings.iter().map(|rows| rows[0]).collect::<Vec<_>>());
    let averaged = Dataset { targets: Rows::from_columns(data.targets.names(), averages.clone())?, ..firsts };

    let sample = averaged.select(&crate::fit::subset_with_extremes(&averaged.inputs, 400, seed));
    let model =
        Model::learn(&sample, &Options { kernel: Some(Expr::name("matern52")), seed, ..Options::default() })?;
    let Form::Number(noise) = model.noise().form else { return Ok(None) };
    let is_dominant = |((y, averages), output): ((&Vec<f64>, &Vec<f64>), &super::Output)| {
        let squares = settings
            .iter()
            .zip(averages)
            .flat_map(|(rows, average)| rows.iter().map(move |&row| (y[row] - average).powi(2)));
        (output.scale * noise).powi(2) > DOMINANT * squares.sum::<f64>() / repeats as f64
    };
    Ok(data.targets.columns().iter().zip(&averages).zip(model.outputs()).all(is_dominant).then_some(averaged))
}
