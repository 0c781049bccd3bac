//! The least and the greatest value that an output's mean may have.

use kriglet::Prediction;

use super::{Model, Output};
use crate::expr::{exact, rounded};
use crate::fit::WILD;
use crate::{Error, Result};

impl Output {
    /// Its bounds, of which an open one is infinite.
    pub fn limits(&self) -> [f64; 2] {
        [self.bounds[0].unwrap_or(f64::NEG_INFINITY), self.bounds[1].unwrap_or(f64::INFINITY)]
    }

    pub(crate) fn held(&self, mean: f64) -> f64 {
        let [low, high] = self.limits();
        mean.clamp(low, high)
    }
}

impl Model {
    /// Whether any output has a bound.
    pub fn is_bounded(&self) -> bool {
        self.outputs().iter().any(|output| output.bounds != [None; 2])
    }

    /// What is guaranteed of the means, everywhere and on every chip, in words.
    pub fn guarantees(&self) -> Vec<String> {
        let first = &self.outputs()[0].name;
        let monotone = self
            .monotone()
            .into_iter()
            .map(|(input, direction)| direction.claim(first, &self.inputs()[input].name));
        let bounded = |Output { name, bounds, .. }: &Output| match bounds.map(|end| end.map(exact)) {
            [Some(low), Some(high)] => Some(format!("`{name}` stays between {low} and {high}")),
            [Some(low), None] => Some(format!("`{name}` is never below {low}")),
            [None, high] => Some(format!("`{name}` is never above {}", high?)),
        };
        monotone.chain(self.outputs().iter().filter_map(bounded)).collect()
    }

    /// Moves each output's mean within its bounds.
    pub(crate) fn hold(&self, answers: &mut [Prediction<f64>]) {
        answers
            .iter_mut()
            .zip(self.outputs())
            .for_each(|(answer, output)| answer.mean = output.held(answer.mean));
    }

    /// Fails if the readings lie beyond a bound by more than their noise explains.
    pub(super) fn check_bounds(&self) -> Result<()> {
        if !self.is_bounded() {
            return Ok(());
        }
        let readings = self.readings();
        let answers = self.predict(&readings.inputs)?;
        for (number, (output, y)) in self.outputs().iter().zip(readings.targets.columns()).enumerate() {
            let beyond = |row: usize| {
                ((y[row] - output.held(y[row])).abs() / answers[row].outputs[number].std).max(0.0)
            };
            let (row, total) = (
                crate::spread::least((0..y.len()).map(|row| -beyond(row))),
                (0..y.len()).map(|row| beyond(row).powi(2)).sum::<f64>(),
            );
            // Readings at a bound scatter beyond it half the time.
            if beyond(row) > WILD
                || total > WILD * WILD + (0..y.len()).filter(|&row| beyond(row) > 0.0).count() as f64 * 2.0
            {
                return Err(Error::Fit(format!(
                    "the readings contradict the bound of {} on `{}`: at {} it reads {}, where the noise is about {}",
                    exact(output.held(y[row])),
                    output.name,
                    readings.inputs.values(row),
                    exact(y[row]),
                    rounded(answers[row].outputs[number].std, 2),
                )));
            }
        }
        Ok(())
    }
}
