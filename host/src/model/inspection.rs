//! Whether one unit of a production line is good.

use super::Model;
use crate::expr::rounded;
use crate::{Refusal, Result};

/// What a unit's own readings say of it.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// The furthest that a reading is from what the others predict, over all the outputs.
    pub largest_error: f64,
    /// Why the unit fails, if it does.
    pub defect: Option<Defect>,
}

/// Why a unit fails.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant and its fields")]
pub enum Defect {
    #[error("{missing} of its {expected} readings are missing")]
    MissingReadings { missing: usize, expected: usize },
    #[error("it has one reading, and no other to check that against")]
    OneReading,
    #[error("a leave-one-out error of `{output}` is {}, above the {limit} allowed", rounded(*error, 4))]
    TooFar { output: String, error: f64, limit: f64 },
}

impl Model {
    /// Judges a unit that was made with [`like`](Self::like). `limits` has the largest error allowed for each output,
    /// or one for all, and with none the unit passes. `missing` counts the readings that were taken but gave no value:
    /// they cannot show that the unit is good, so they fail it.
    pub fn inspect(&self, limits: &[f64], missing: usize) -> Result<Inspection> {
        let (rows, outputs) = (self.leave_one_out()?, self.outputs().len());
        if ![0, 1, outputs].contains(&limits.len()) {
            return Err(Refusal::UnitLimits { outputs }.into());
        }
        let largest = |output: usize| rows.iter().map(|row| row[output].0.abs()).fold(0.0, f64::max);
        let errors: Vec<f64> = (0..outputs).map(largest).collect();
        let mut checks = errors.iter().zip(limits.iter().cycle()).zip(self.outputs());
        let defect = if limits.is_empty() {
            None
        } else if missing > 0 {
            Some(Defect::MissingReadings { missing, expected: self.readings().complete_rows() + missing })
        } else if self.summary().rows < 2 {
            Some(Defect::OneReading)
        } else {
            let worst = checks.find(|((error, limit), _)| error > limit);
            worst.map(|((&error, &limit), output)| Defect::TooFar {
                output: output.name.clone(),
                error,
                limit,
            })
        };
        Ok(Inspection { largest_error: errors.iter().copied().fold(0.0, f64::max), defect })
    }
}
