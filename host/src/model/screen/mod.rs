//! Finds the readings that are faults: outliers, error codes and overload values.
//!
//! A reading is wild if a model of the others puts it far out, and its neighbours do not lead up to it either. The
//! first finds faults that hide each other. The second spares a peak or a step that the model is too plain to follow.

mod neighbours;

use std::collections::HashMap;

use kriglet::form::TargetWarp;

use super::Model;
use crate::Result;
use crate::catalogue::Axis;
use crate::expr::Expr;
use crate::fit::{self, Options};
use crate::spread::median;
use crate::table::{Dataset, Rows};

/// With fewer rows, a tenth of them is not one reading.
const FEWEST_ROWS: usize = 12;
/// The rows that the model of the others is fitted to.
const FITTED_ROWS: usize = 400;
/// Chance puts a reading this many standard deviations out once in two billion.
const FAR: f64 = 6.2;

/// One output's reading in one row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub row: usize,
    pub output: usize,
}

/// The readings that are wild, in order. An output has none if that would be more than about a tenth of its own.
pub fn wild_cells(data: &Dataset, seed: u64) -> Result<Vec<Cell>> {
    let mut wild = Vec::new();
    for output in 0..data.targets.names().len() {
        let (rows, alone) = (data.rows_with(output..output + 1), data.of_output(output));
        if rows.len() < FEWEST_ROWS {
            continue;
        }
        let mut own = Vec::new();
        for scale in [Some(&alone), logarithmic(&alone)?.as_ref()].into_iter().flatten() {
            own.extend(
                Some(Screen::new(scale, seed).wild()?)
                    .filter(|own| own.len() <= rows.len().div_ceil(9))
                    .into_iter()
                    .flatten(),
            );
        }
        wild.extend(own.into_iter().map(|row| Cell { row: rows[row], output }));
    }
    wild.sort_unstable();
    wild.dedup();
    Ok(wild)
}

/// The readings on a logarithmic scale, if they span decades. A fault among the small ones shows only there.
fn logarithmic(data: &Dataset) -> Result<Option<Dataset>> {
    const RATIO: f64 = 20.0;
    let y = &data.targets.columns()[0];
    let mut sizes = y.clone();
    sizes.sort_by(f64::total_cmp);
    let [low, high] = [sizes[sizes.len() / 9], sizes[sizes.len() - 1 - sizes.len() / 9]];
    let (least, most) = (low.abs().min(high.abs()), low.abs().max(high.abs()));
    if data.noise.is_some() || low * high <= 0.0 || most < RATIO * least {
        return Ok(None);
    }
    let warped = y.iter().map(|&y| TargetWarp::Log { knee: least }.warp(y)).collect();
    Ok(Some(Dataset { targets: Rows::from_columns(data.targets.names(), vec![warped])?, ..data.clone() }))
}

/// Those of the `cells` that a model which has not seen them puts far out.
pub fn still_far(model: &Model, data: &Dataset, cells: &[Cell]) -> Result<Vec<Cell>> {
    let rows: Vec<usize> = cells.iter().map(|cell| cell.row).collect();
    let (x, frame) = (model.framed(&data.inputs.select(&rows))?, &model.posterior.prior.frame);
    let mut far = Vec::new();
    for (&cell, answers) in
        cells.iter().zip(model.warped_answers(x.as_ref(), |posterior, x| posterior.predict(x, None)))
    {
        let (answer, y) = (answers?[cell.output], data.targets.columns()[cell.output][cell.row]);
        far.extend(
            ((frame.warp(cell.output).warp(y) - answer.mean).abs() > FAR * answer.std).then_some(cell),
        );
    }
    Ok(far)
}

/// Readings of one output.
struct Screen<'a> {
    data: &'a Dataset,
    y: &'a [f64],
    /// Each row's inputs, in standard deviations.
    places: Vec<Vec<f64>>,
    /// The rows, sorted by their first input.
    order: Vec<usize>,
    /// Whether each row has a value that keeps recurring, in a target where that is rare.
    is_code: Vec<bool>,
    seed: u64,
}

impl<'a> Screen<'a> {
    fn new(data: &'a Dataset, seed: u64) -> Self {
        let (y, columns) = (&data.targets.columns()[0], data.inputs.columns());
        let stds: Vec<f64> =
            columns.iter().map(|column| Axis::new(column.clone()).std.max(f64::MIN_POSITIVE)).collect();
        let places = (0..y.len())
            .map(|row| columns.iter().zip(&stds).map(|(column, std)| column[row] / std).collect())
            .collect();
        let mut counts = HashMap::new();
        y.iter().for_each(|y| *counts.entry(y.to_bits()).or_insert(0usize) += 1);
        let usual = median(&y.iter().map(|y| counts[&y.to_bits()] as f64).collect::<Vec<_>>());
        let is_code = y.iter().map(|y| counts[&y.to_bits()] as f64 >= 3.0 * usual).collect();
        let mut order: Vec<usize> = (0..y.len()).collect();
        order.sort_by(|&a, &b| columns[0][a].total_cmp(&columns[0][b]));
        Self { data, y, places, order, is_code, seed }
    }

    fn wild(&self) -> Result<Vec<usize>> {
        const ROUNDS: usize = 4;
        let mut sorted = self.y.to_vec();
        sorted.sort_by(f64::total_cmp);
        let [low, high] = [sorted[sorted.len() / 8], sorted[sorted.len() - 1 - sorted.len() / 8]];
        let codes = self.is_code.iter().filter(|&&is_code| is_code).count();
        // A model cannot even be fitted until the grossest are set aside. Most of these are taken back.
        let is_suspect = |(&y, &is_code): (&f64, &bool)| {
            (is_code && 8 * codes <= sorted.len()) || !(2.0 * low - high..=2.0 * high - low).contains(&y)
        };
        let mut is_out: Vec<bool> = self.y.iter().zip(&self.is_code).map(is_suspect).collect();
        for round in 0..=ROUNDS {
            let Some(errors) = self.errors(&is_out)? else { break };
            let distances: Vec<f64> = errors.iter().map(|(error, std)| (error / std).abs()).collect();
            // Faults that are still in have widened the model's noise, and the median shows by how much.
            let narrower = (median(&distances) / 0.6745).min(1.0);
            let is_far = |row: usize| {
                distances[row] > FAR * if is_out[row] || round == ROUNDS { 1.0 } else { 0.7 * narrower }
            };
            let far: Vec<usize> = (0..self.y.len()).filter(|&row| is_far(row)).collect();
            let mut next = vec![false; self.y.len()];
            self.unsupported(&far, &errors).into_iter().for_each(|row| next[row] = true);
            if next == is_out || round == ROUNDS {
                // Only a reading that was left out of the model has been judged by the others alone.
                return Ok((0..next.len()).filter(|&row| next[row] && distances[row] > FAR).collect());
            }
            // A fault that was still in has bent the model towards those beside it, so none is taken back yet.
            let found_more = next.iter().zip(&is_out).any(|(&is_wild, &was_out)| is_wild && !was_out);
            is_out
                .iter_mut()
                .zip(next)
                .for_each(|(is_out, is_wild)| *is_out = is_wild || (*is_out && found_more));
        }
        Ok(vec![])
    }

    /// What each reading is off by, and the `std` of that, under a model of the others that are not out. There is no
    /// such model if they are too few or never change.
    fn errors(&self, is_out: &[bool]) -> Result<Option<Vec<(f64, f64)>>> {
        let kept: Vec<usize> = (0..is_out.len()).filter(|&row| !is_out[row]).collect();
        let sample = fit::subset_with_extremes(&self.data.inputs.select(&kept), FITTED_ROWS, self.seed);
        let fitted: Vec<usize> = sample.into_iter().map(|index| kept[index]).collect();
        let is_flat = |same: &dyn Fn(usize, usize) -> bool| fitted.iter().all(|&row| same(row, fitted[0]));
        if 2 * kept.len() < is_out.len()
            || is_flat(&|a, b| self.y[a] == self.y[b])
            || is_flat(&|a, b| self.places[a] == self.places[b])
        {
            return Ok(None);
        }
        let data = self.data.select(&fitted);
        let options = Options {
            kernel: Some(Expr::name("matern52")),
            starts: Some(1),
            seed: self.seed,
            ..Options::default()
        };
        let model = Model::learn(&data, &options)?;
        let answers = model.predict(&self.data.inputs)?;
        let own_noise = self.data.noise.as_ref().map(|noise| &noise.columns()[0]);
        let error = |(row, answer): (usize, super::Answer)| {
            let answer = answer.outputs[0];
            (
                self.y[row] - answer.mean,
                own_noise.map_or(answer.std, |noise| answer.latent_std.hypot(noise[row])),
            )
        };
        let mut errors: Vec<(f64, f64)> = answers.into_iter().enumerate().map(error).collect();
        fitted.iter().zip(model.leave_one_out()?).for_each(|(&row, left_out)| errors[row] = left_out[0]);
        Ok(Some(errors))
    }
}
