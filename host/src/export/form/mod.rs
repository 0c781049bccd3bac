//! The forms that a model can take on a chip. Each is built from a model, replays the chip's arithmetic on the host,
//! and knows its cost.

pub mod grid;
pub mod sum;
pub mod table;

use kriglet::Prediction;

use super::Chip;
use super::format::Format;
use crate::Result;

/// The chip's answers at a row of inputs in the data's units, before they are rounded for the interface.
pub type Replayed<'a> = dyn Fn(&[f64]) -> kriglet::Result<Vec<Prediction<f64>>> + Sync + 'a;

/// What a model is expected to take of a chip, worked out with no compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Estimate {
    /// Code and constants.
    pub flash_bytes: usize,
    /// For one prediction.
    pub cycles: u64,
}

impl Estimate {
    /// To two digits, which is as many as it has.
    pub(crate) fn rounded(self) -> Self {
        let two_digits = |count: u64| count.next_multiple_of(10u64.pow(count.max(10).ilog10() - 1));
        Self { flash_bytes: two_digits(self.flash_bytes as u64) as usize, cycles: two_digits(self.cycles) }
    }
}

pub trait ChipForm {
    fn format(&self) -> &Format;

    /// What it is, in a few words.
    fn describe(&self) -> String;

    /// The size of its arrays.
    fn constant_bytes(&self) -> usize;

    fn estimate(&self, chip: Chip) -> Estimate;

    /// Runs the core's own code on the host.
    fn replay(&self) -> Result<Box<Replayed<'_>>>;
}

/// A form that agrees with the host.
pub struct Checked<F> {
    pub form: F,
    /// The largest error that was found, as a share of the host's `std`.
    pub error: f64,
}
