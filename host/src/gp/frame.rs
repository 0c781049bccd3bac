//! From the data's own columns and units to the numbers that a GP sees, and back.

use faer::Mat;
use kriglet::form::TargetWarp;

use super::Answers;
use crate::Result;
use crate::catalogue::Axis;
use crate::table::Rows;

/// Which columns a model uses, the origin that it measures each from, and the scales of its targets.
#[derive(Clone, Debug)]
pub struct Frame {
    pub columns: Vec<String>,
    pub used: Vec<(usize, f64)>,
    /// For each target in turn. Any past the end are plain.
    pub knees: Vec<Option<f64>>,
    /// Whether the outputs are a classifier's log-odds.
    pub is_log_odds: bool,
}

/// Log-odds have no error bars, and are given this `std` so that a chip can be held to them. Errors of 5% of it move no
/// probability by as much as 0.01.
pub const LOG_ODDS_STD: f64 = 0.38;

impl Frame {
    /// A round number among values that sit far from zero, such as timestamps, or else zero. So far out,
    /// taking it off is exact.
    pub fn origin(&Axis { low, high, .. }: &Axis) -> f64 {
        let middle = low.midpoint(high);
        if high == low {
            return low;
        }
        // A power of two, so that the origin has few bits and is a float wherever it can be.
        let step = ((high - low) / 2.0).log2().floor().exp2();
        if middle.abs() > 4.0 * (high - low) { (middle / step).round() * step } else { 0.0 }
    }

    /// The inputs as the programs take them.
    pub fn select(&self, rows: &Rows) -> Result<Mat<f64>> {
        let columns = self
            .used
            .iter()
            .map(|&(number, _)| rows.column(&self.columns[number]))
            .collect::<Result<Vec<_>>>()?;
        Ok(Mat::from_fn(rows.len(), columns.len(), |row, input| columns[input][row] - self.used[input].1))
    }

    pub fn knee(&self, output: usize) -> Option<f64> {
        self.knees.get(output).copied().flatten()
    }

    pub fn is_warped(&self) -> bool {
        self.knees.iter().any(Option::is_some)
    }

    pub fn warp<T: kriglet::number::Float>(&self, output: usize) -> TargetWarp<T> {
        self.knee(output).map_or(TargetWarp::Plain, |knee| TargetWarp::Log { knee: T::of(knee) })
    }

    /// What the log likelihood of warped targets gains as that of the targets themselves.
    pub fn log_stretch(&self, warped: &Mat<f64>) -> f64 {
        let of_output = |(output, column): (usize, faer::ColRef<'_, f64>)| {
            let places = column.iter().filter(|place| !place.is_nan());
            places.map(|&place| self.warp(output).warp_noise(place, 1.0).ln()).sum::<f64>()
        };
        warped.col_iter().enumerate().filter(|&(output, _)| self.knee(output).is_some()).map(of_output).sum()
    }

    /// A GP's answers in the targets' own units.
    pub fn unwarped(&self, mut answers: Vec<Answers>) -> Vec<Answers> {
        for answer in answers.iter_mut().flatten().flatten().take_while(|_| self.is_log_odds) {
            (answer.std, answer.latent_std) = (LOG_ODDS_STD, 0.0);
        }
        let row = |row: Answers| {
            row?.into_iter()
                .enumerate()
                .map(|(output, answer)| self.warp(output).prediction(answer))
                .collect()
        };
        if self.is_warped() { answers.into_iter().map(row).collect() } else { answers }
    }
}
