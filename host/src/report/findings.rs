//! The further fits that a report makes.

use rayon::prelude::*;

use super::curves::Slice;
use crate::catalogue::Axis;
use crate::expr::Expr;
use crate::fit::{self, Options, Score, Tradeoff};
use crate::table::Dataset;
use crate::{Model, Result};

/// The rows that the further fits use.
const ROWS: usize = 1_000;
/// The inputs that get slices.
const MOST_INPUTS: usize = 12;

pub struct Findings<'a> {
    pub model: &'a Model,
    pub readings: Dataset,
    /// The inputs that vary, the one that matters most first and the categories last.
    pub inputs: Vec<usize>,
    pub baseline: Option<Model>,
    /// For each reading and output, the leave-one-out error and its expected size.
    pub errors: Vec<Vec<(f64, f64)>>,
    pub regions: Vec<Region>,
    pub tradeoffs: Vec<Tradeoff>,
    /// Why any of those fits is missing.
    pub failures: Vec<String>,
}

/// A stationary fit to one stretch of the leading input.
pub struct Region {
    pub from: f64,
    pub to: f64,
    pub rows: usize,
    pub lengthscale: f64,
    pub amplitude: f64,
    pub noise: f64,
}

fn stationary(data: &Dataset, knees: &[f64]) -> Result<Model> {
    Model::fit(
        data,
        &Options { kernel: Some(Expr::name("matern52")), knees: knees.to_vec(), ..Options::default() },
    )
}

/// A stretch in which the input never changes has no fit.
fn regions(data: &Dataset, input: usize, knees: &[f64]) -> Vec<Result<Region>> {
    const FEWEST_ROWS: usize = 15;
    let (along, mut order) = (&data.inputs.columns()[input], (0..data.inputs.len()).collect::<Vec<_>>());
    order.sort_by(|&a, &b| along[a].total_cmp(&along[b]));
    let count = (order.len() / (FEWEST_ROWS * data.inputs.names().len())).min(4);
    let region = |rows: &[usize]| {
        let model = stationary(&data.select(rows), knees)?;
        let slice = Slice::new(&model, input, 0.0)?;
        let [lengthscale, amplitude, noise] = [slice.lengthscale(), slice.amplitude(), slice.noise()]
            .map(|curve| crate::spread::median(&curve));
        Ok(Region {
            from: along[rows[0]],
            to: along[rows[rows.len() - 1]],
            rows: rows.len(),
            lengthscale,
            amplitude,
            noise,
        })
    };
    if count < 2 {
        vec![]
    } else {
        order
            .par_chunks(order.len().div_ceil(count))
            .filter(|rows| along[rows[0]] < along[rows[rows.len() - 1]])
            .map(region)
            .collect()
    }
}

/// The fits that worked. Each that did not gets a sentence.
fn noting<T>(fits: impl IntoIterator<Item = Result<T>>, what: &str, failures: &mut Vec<String>) -> Vec<T> {
    let noted = |fit: Result<T>| {
        fit.map_err(|error| failures.push(format!("{what} is missing from this page: {error}"))).ok()
    };
    fits.into_iter().filter_map(noted).collect()
}

impl<'a> Findings<'a> {
    pub fn new(model: &'a Model) -> Result<Self> {
        let readings = model.readings();
        let data = readings.select(&fit::subset_with_extremes(&readings.inputs, ROWS, 0));
        let varying = (0..model.inputs().len()).filter(|&input| !model.inputs()[input].ignored);
        let swing = |input| Ok((Axis::new(Slice::new(model, input, 0.0)?.mean(0, 0.0)), input));
        let mut swings: Vec<(Axis, usize)> = varying.map(swing).collect::<Result<_>>()?;
        swings.sort_by(|a, b| (b.0.high - b.0.low).total_cmp(&(a.0.high - a.0.low)));
        swings.sort_by_key(|swing| !model.inputs()[swing.1].labels.is_empty());
        let inputs: Vec<usize> = swings.into_iter().map(|swing| swing.1).take(MOST_INPUTS).collect();

        let like = Options::default().starting_from(model);
        let sizes = [4, 8, 16, 32, 64]
            .into_iter()
            .filter(|&points| 2 * points <= data.inputs.len())
            .map(Some)
            .chain([None]);
        let can_hold_out = data.inputs.len() >= fit::FEWEST_TO_HOLD_OUT;
        let tradeoffs = sizes
            .filter(|_| can_hold_out && model.monotone().is_empty())
            .map(|points| fit::tradeoff(&data, &Options { points, ..like.clone() }));
        let mut failures = Vec::new();
        Ok(Self {
            model,
            tradeoffs: noting(tradeoffs, "A fit at fewer points", &mut failures),
            baseline: noting([stationary(&data, &[])], "The stationary baseline", &mut failures).pop(),
            regions: noting(regions(&data, inputs[0], &like.knees), "A region's fit", &mut failures),
            errors: model.leave_one_out()?,
            readings,
            inputs,
            failures,
        })
    }

    /// The first output's leave-one-out score.
    pub fn score(model: &Model) -> Result<Score> {
        Ok(Score::of(&model.leave_one_out()?.iter().map(|errors| errors[0]).collect::<Vec<_>>()))
    }
}
