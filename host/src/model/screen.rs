//! Finds the readings that are faults: outliers, error codes and overload values.
//!
//! A reading is wild if a model of the others puts it far out, and its neighbours do not lead up to it either. The
//! first finds faults that hide each other. The second spares a peak or a step that the model is too plain to follow.

use std::collections::HashMap;

use kriglet::vector::squared_distance;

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
/// The most distances that are worked out, to find neighbours.
const MOST_DISTANCES: usize = 2_000_000_000;

/// The rows that are wild in any output, in order. There are none if that would be more than about a tenth of them.
pub fn wild_rows(data: &Dataset, seed: u64) -> Result<Vec<usize>> {
    let (rows, mut wild) = (data.inputs.len(), Vec::new());
    for (name, y) in data.targets.names().iter().zip(data.targets.columns()).filter(|_| rows >= FEWEST_ROWS) {
        let alone = Dataset { targets: Rows::from_columns(&[name], vec![y.clone()])?, ..data.clone() };
        wild.extend(Screen::new(&alone, seed).wild()?);
    }
    wild.sort_unstable();
    wild.dedup();
    Ok(if wild.len() <= rows.div_ceil(9) { wild } else { vec![] })
}

/// Those of the `rows` that a model which has not seen them puts far out.
pub fn still_far(model: &Model, data: &Dataset, rows: &[usize]) -> Result<Vec<usize>> {
    let mut far = Vec::new();
    for (&row, answer) in
        rows.iter().zip(if rows.is_empty() { vec![] } else { model.predict(&data.inputs.select(rows))? })
    {
        let mut outputs = answer.outputs.iter().zip(data.targets.columns());
        far.extend(outputs.any(|(answer, y)| (y[row] - answer.mean).abs() > FAR * answer.std).then_some(row));
    }
    Ok(far)
}

/// Readings of one output.
struct Screen<'a> {
    data: &'a Dataset,
    y: &'a [f64],
    /// Each row's inputs, in standard deviations.
    places: Vec<Vec<f64>>,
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
        Self { data, y, places, is_code, seed }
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
            self.unsupported(far, &errors).into_iter().for_each(|row| next[row] = true);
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

    /// The `count` nearest rows that `counts`, nearest first.
    fn nearest(&self, row: usize, count: usize, counts: impl Fn(usize) -> bool) -> Vec<usize> {
        let others = (0..self.y.len()).filter(|&other| other != row && counts(other));
        let mut all: Vec<(f64, usize)> =
            others.map(|other| (squared_distance(&self.places[row], &self.places[other]), other)).collect();
        let order = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        if all.len() > count {
            all.select_nth_unstable_by(count, order);
            all.truncate(count);
        }
        all.sort_by(order);
        all.into_iter().map(|near| near.1).collect()
    }

    /// Those of the `far` rows that their neighbours do not lead up to.
    fn unsupported(&self, far: Vec<usize>, errors: &[(f64, f64)]) -> Vec<usize> {
        /// The rows around that show how much the readings usually change there.
        const AROUND: usize = 12;
        /// A reading may differ from a neighbour by this many times what those around it do.
        const USUAL_STEPS: f64 = 3.0;
        if far.len().saturating_mul(self.y.len()) > MOST_DISTANCES {
            return far.into_iter().filter(|&row| self.is_code[row]).collect();
        }
        let is_far = |row: usize| far.binary_search(&row).is_ok();
        let beside: Vec<Vec<usize>> =
            far.iter().map(|&row| self.nearest(row, 2 * self.places[0].len(), |_| true)).collect();
        let reach_of = |&row: &usize| {
            let around = self.nearest(row, AROUND, |other| !is_far(other));
            let step_of = |&one: &usize| {
                let others = around.iter().filter(|&&other| other != one);
                let apart =
                    |&&other: &&usize| squared_distance::<f64>(&self.places[one], &self.places[other]);
                others
                    .min_by(|a, b| apart(a).total_cmp(&apart(b)))
                    .map_or(f64::NAN, |&other| (self.y[one] - self.y[other]).abs())
            };
            let steps: Vec<f64> = around.iter().map(step_of).collect();
            // Past the end of the others the model can only guess, so the steepest step there is allowed for.
            let is_past_the_end = self.places[row].iter().enumerate().any(|(input, &at)| {
                let along = || around.iter().map(|&other| self.places[other][input]);
                along().all(|other| other < at) || along().all(|other| other > at)
            });
            let usual = if is_past_the_end {
                steps.iter().copied().fold(0.0, f64::max)
            } else {
                median(&steps).max(steps.first().map_or(0.0, |nearest| nearest / 2.0))
            };
            // At a step's edge the model misses by far more than the reading differs from those on its own side.
            (USUAL_STEPS * usual).max(errors[row].0.abs() / 4.0)
        };
        let reaches: Vec<f64> = far.iter().map(reach_of).collect();

        // The step that leads up to each far row. That row then leads up to the next, also on a rise that steepens,
        // unless it is a code: a run of those would all follow.
        let mut arrivals: Vec<Option<f64>> = vec![None; far.len()];
        let arrival_at = |index: usize, arrivals: &[Option<f64>]| {
            beside[index].iter().find_map(|&other| {
                let before = far
                    .binary_search(&other)
                    .map_or(Some(0.0), |at| arrivals[at].filter(|_| !self.is_code[other]))?;
                let step = self.y[far[index]] - self.y[other];
                let carries_on = (0.0..=USUAL_STEPS).contains(&(step / before));
                (step.abs() <= reaches[index] || carries_on).then_some((index, step))
            })
        };
        while let Some((index, step)) = (0..far.len())
            .filter(|&index| arrivals[index].is_none())
            .find_map(|index| arrival_at(index, &arrivals))
        {
            arrivals[index] = Some(step);
        }

        // Far rows that lie side by side are a real feature if, for the most part, each lies between its neighbours.
        let mut groups: Vec<usize> = (0..far.len()).collect();
        fn root(groups: &mut [usize], mut index: usize) -> usize {
            while groups[index] != index {
                (groups[index], index) = (groups[groups[index]], groups[index]);
            }
            index
        }
        for (index, beside) in beside.iter().enumerate() {
            for other in beside.iter().filter_map(|other| far.binary_search(other).ok()) {
                let joined = root(&mut groups, other);
                groups[joined] = root(&mut groups, index);
            }
        }
        let mut bends: HashMap<usize, Vec<f64>> = HashMap::new();
        for (index, (&row, beside)) in far.iter().zip(&beside).enumerate() {
            let between = beside.iter().map(|&other| self.y[other]).sum::<f64>() / beside.len() as f64;
            let bend = if self.is_code[row] { 1.0 } else { ((self.y[row] - between) / errors[row].0).abs() };
            bends.entry(root(&mut groups, index)).or_default().push(bend);
        }
        let is_feature: HashMap<usize, bool> =
            bends.iter().map(|(&group, bends)| (group, bends.len() >= 4 && median(bends) < 0.25)).collect();
        let is_wild = |&index: &usize| !is_feature[&root(&mut groups, index)] && arrivals[index].is_none();
        (0..far.len()).filter(is_wild).map(|index| far[index]).collect()
    }
}
