//! The further fits that a report makes, and its verdict.

use rayon::prelude::*;

use super::curves::Slice;
use crate::catalogue::Axis;
use crate::expr::{Expr, rounded};
use crate::fit::{self, Options, Score, Tradeoff};
use crate::table::Dataset;
use crate::{Model, Result};

/// The rows that the further fits use.
const ROWS: usize = 1_000;
/// The inputs that get slices.
const MOST_INPUTS: usize = 12;
/// A ratio from which a change across the range is worth a mention.
const NOTABLE: f64 = 1.5;

pub struct Evidence<'a> {
    pub model: &'a Model,
    pub readings: Dataset,
    /// The inputs that vary, the one that matters most first.
    pub inputs: Vec<usize>,
    pub baseline: Option<Model>,
    /// For each reading and output, the leave-one-out error and its expected size.
    pub errors: Vec<Vec<(f64, f64)>>,
    pub regions: Vec<Region>,
    pub tradeoffs: Vec<Tradeoff>,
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

fn stationary(data: &Dataset) -> Result<Model> {
    Model::fit(data, &Options { kernel: Some(Expr::name("matern52")), ..Options::default() })
}

fn regions(data: &Dataset, input: usize) -> Vec<Region> {
    const FEWEST_ROWS: usize = 15;
    let (along, mut order) = (&data.inputs.columns()[input], (0..data.inputs.len()).collect::<Vec<_>>());
    order.sort_by(|&a, &b| along[a].total_cmp(&along[b]));
    let count = (order.len() / (FEWEST_ROWS * data.inputs.names().len())).min(4);
    let region = |rows: &[usize]| {
        let model = stationary(&data.select(rows)).ok().filter(|model| !model.inputs()[input].ignored)?;
        let slice = Slice::new(&model, input, 0.0).ok()?;
        let [lengthscale, amplitude, noise] = [slice.lengthscale(), slice.amplitude(), slice.noise()]
            .map(|curve| crate::spread::median(&curve));
        Some(Region {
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
        order.par_chunks(order.len().div_ceil(count)).filter_map(region).collect()
    }
}

impl<'a> Evidence<'a> {
    pub fn new(model: &'a Model) -> Result<Self> {
        let readings = model.readings();
        let data = readings.select(&fit::subset_with_extremes(&readings.inputs, ROWS, 0));
        let varying = (0..model.inputs().len()).filter(|&input| !model.inputs()[input].ignored);
        let swing = |input| Ok((Axis::new(Slice::new(model, input, 0.0)?.mean(0, 0.0)), input));
        let mut swings: Vec<(Axis, usize)> = varying.map(swing).collect::<Result<_>>()?;
        swings.sort_by(|a, b| (b.0.high - b.0.low).total_cmp(&(a.0.high - a.0.low)));
        let inputs: Vec<usize> = swings.into_iter().map(|swing| swing.1).take(MOST_INPUTS).collect();

        let like = Options::default().starting_from(model);
        let sizes = [4, 8, 16, 32, 64]
            .into_iter()
            .filter(|&points| 2 * points <= data.inputs.len())
            .map(Some)
            .chain([None]);
        let tradeoffs = sizes
            .filter_map(|points| fit::tradeoff(&data, &Options { points, ..like.clone() }).ok())
            .collect();
        Ok(Self {
            model,
            baseline: stationary(&data).ok(),
            errors: model.leave_one_out()?,
            regions: regions(&data, inputs[0]),
            readings,
            inputs,
            tradeoffs,
        })
    }

    /// The first output's leave-one-out score.
    pub fn score(model: &Model) -> Option<Score> {
        Some(Score::of(&model.leave_one_out().ok()?.iter().map(|errors| errors[0]).collect::<Vec<_>>()))
    }

    /// A headline, and the sentences behind it.
    pub fn verdict(&self) -> Result<(&'static str, Vec<String>)> {
        let mut changes = Vec::new();
        for &input in &self.inputs {
            let slice = Slice::new(self.model, input, 0.0)?;
            let curves = [
                (slice.lengthscale(), "smoothness", ["sharpest", "smoothest"], "length-scale"),
                (slice.amplitude(), "size of the swings", ["smallest", "largest"], "amplitude"),
                (slice.noise(), "noise", ["lowest", "highest"], "standard deviation"),
            ];
            for (curve, what, [least, most], measure) in curves {
                let [low, high] = [1.0, -1.0].map(|sign| {
                    crate::spread::least(
                        curve.iter().map(|value| if value.is_nan() { f64::MAX } else { sign * value }),
                    )
                });
                let (ratio, at) = (curve[high] / curve[low], |index: usize| rounded(slice.x[index], 4));
                let sentence = || {
                    format!(
                        "The {what} changes with {}: it is {least} near {} and {most} near {}, where the {measure} is {} times as large.",
                        slice.name,
                        at(low),
                        at(high),
                        rounded(ratio, 2)
                    )
                };
                changes.extend((ratio.is_finite() && ratio > NOTABLE).then(|| (ratio, what, sentence())));
            }
        }
        changes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let only_noise = changes.iter().all(|change| change.1 == "noise");
        let mut sentences: Vec<String> = changes.iter().take(5).map(|change| change.2.clone()).collect();

        let board = &self.model.summary().leaderboard;
        let searched = board
            .iter()
            .find(|candidate| candidate.chosen)
            .zip(board.iter().find(|candidate| candidate.description == "matern52"));
        let scores = searched.map(|(chosen, baseline)| (chosen.held_out, baseline.held_out));
        let scores = scores.or_else(|| Self::score(self.model).zip(Self::score(self.baseline.as_ref()?)));
        let gain = scores.map_or(0.0, |(ours, baseline)| baseline.nlpd - ours.nlpd);
        if let Some((ours, baseline)) = scores {
            let against = format!(
                "its NLPD is {:.3}, against {:.3} for a stationary Matérn, and lower is better",
                ours.nlpd, baseline.nlpd
            );
            sentences.push(format!(
                "On readings that it had not seen, {against}. Its 95% intervals held {:.0}% of them.",
                100.0 * ours.coverage
            ));
        }
        let noises = Axis::new(self.regions.iter().map(|region| region.noise).collect());
        // A trend's variance grows with distance, which is no change in the data's character.
        let about_a_trend = searched.is_some_and(|(chosen, _)| {
            chosen
                .description
                .split_once(", ")
                .is_some_and(|(base, rest)| base != "mlp" && rest == "plus a trend")
        });
        let headline = match () {
            () if changes.is_empty() && searched.is_none() && noises.high > 2.0 * NOTABLE * noises.low => {
                sentences.push("Stationary fits to separate regions disagree about the noise. Fit without --kernel to search for a better model.".into());
                "This model is stationary, but the data may not be."
            }
            () if about_a_trend => {
                sentences.drain(..changes.len().min(5));
                "The data looks stationary about a linear trend."
            }
            () if changes.is_empty() => {
                "The data looks stationary: its smoothness, size and noise are the same throughout."
            }
            () if gain <= 0.0 => {
                "This model is non-stationary, but the data gives no clear evidence for that."
            }
            () if only_noise => "The data is non-stationary in its noise alone.",
            () => "The data is non-stationary.",
        };
        Ok((headline, sentences))
    }
}
