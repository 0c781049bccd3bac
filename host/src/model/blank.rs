//! A model with no readings, which is to learn everything on the chip.

use faer::Mat;
use kriglet::parts::{USUAL_LENGTH, USUAL_NOISE};

use super::Model;
use crate::expr::Expr;
use crate::fit::{Blank, Fitted, Options, Summary};
use crate::gp::{BOUNDLESS, Frame, Spec, WeightedPoints};
use crate::table::{self, Dataset, Rows};
use crate::{Error, Refusal, Result, Special, limits};

impl Model {
    /// The prior of a [`kriglet::SelfTuning`] GP. Each input needs one of the options' ranges, and an output may have one
    /// as a guess. A kernel of `matern52` keeps each length-scale the same along its input.
    pub fn blank(inputs: &[String], outputs: &[String], options: &Options) -> Result<Self> {
        let is_stationary = options.kernel.as_ref().is_some_and(|kernel| kernel.to_string() == "matern52");
        Special::Blank.refuse(&[
            (inputs.is_empty() || outputs.is_empty(), "do without an input or a target"),
            (options.kernel.is_some() && !is_stationary, "have another kernel than its own or `matern52`"),
            (
                options.noise.is_some() || options.mean.is_some() || options.fixed,
                "be given a noise or a mean, which it learns",
            ),
            (
                !options.monotone.is_empty() || options.unit.is_some() || options.drift.is_some(),
                "be monotone, drift, or be a family's",
            ),
            (options.points.is_some() || !options.knees.is_empty(), "have points or a knee"),
        ])?;
        limits::BLANK_INPUTS.check(inputs.len())?;
        let mut ranges = vec![None; inputs.len() + outputs.len()];
        for (name, [low, high]) in &options.ranges {
            // A float must be able to tell ten thousand places in it apart.
            if !(high - low > 1e-3 * low.abs().max(high.abs()) && (1e-20..1e20).contains(&(high - low))) {
                return Err(Error::Input(format!(
                    "the range of `{name}` must be finite, and wide beside its distance from zero; take an offset off it"
                )));
            }
            ranges[table::find(&[inputs, outputs].concat(), name).map_err(Error::Input)?] =
                Some([*low, *high]);
        }
        let given = |(range, name): (&Option<[f64; 2]>, &String)| {
            range.ok_or_else(|| Refusal::NoRange { column: name.clone() }.into())
        };
        let spans = ranges.iter().zip(inputs).map(given).collect::<Result<Vec<_>>>()?;
        let guesses: Vec<[f64; 2]> =
            ranges[inputs.len()..].iter().map(|range| range.unwrap_or([-2.0, 2.0])).collect();

        // The box's two far corners stand where a model has its readings, and say nothing.
        let columns = |names: &[String], ends: &[[f64; 2]]| {
            Rows::from_columns(names, ends.iter().map(|ends| ends.to_vec()).collect())
        };
        let corners = Dataset::new(columns(inputs, &spans)?, columns(outputs, &guesses)?, None)?;
        let lengths =
            Expr::list(spans.iter().map(|[low, high]| Expr::number(USUAL_LENGTH.exp() * (high - low))));
        let output = |&[low, high]: &[f64; 2]| {
            (Expr::call("constant", [Expr::number(low.midpoint(high))]), (high - low) / 4.0)
        };
        let spec = Spec {
            kernel: Expr::call("matern52", [lengths]),
            noise: Expr::number(USUAL_NOISE.exp()),
            outputs: guesses.iter().map(output).collect(),
        };
        let frame = Frame {
            columns: inputs.to_vec(),
            used: (0..inputs.len()).map(|input| (input, 0.0)).collect(),
            knees: vec![],
            is_log_odds: false,
        };
        let x = Mat::from_fn(1, inputs.len(), |_, input| spans[input][0]);
        let inducing = Some(WeightedPoints {
            x,
            weights: Mat::zeros(1, outputs.len()),
            factor: Mat::full(1, 1, BOUNDLESS),
        });
        let summary = Summary { blank: Some(Blank { bends: !is_stationary }), ..Summary::default() };
        Self::of(Fitted { spec, frame, jitter: None, inducing, average: vec![], summary }, &corners, options)
    }
}
