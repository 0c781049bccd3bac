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
    #[error("its reading at {place} is {} from what the others predict, which is {stds:.1} times what the family's units show there", rounded(*error, 4))]
    UnlikeTheFamily { place: String, error: f64, stds: f64 },
}

impl Model {
    /// Judges a unit that was made with [`like`](Self::like). `limits` has the largest error allowed for each output,
    /// or one for all, and with none the unit passes. `missing` counts the readings that were taken but gave no value:
    /// they cannot show that the unit is good, so they fail it. A family's unit also fails, with limits or with none, if
    /// a reading is further from what the others predict than the family's units ever are.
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
        let defect = defect.or_else(|| self.unlike_the_family(&rows));
        Ok(Inspection { largest_error: errors.iter().copied().fold(0.0, f64::max), defect })
    }

    fn unlike_the_family(&self, errors: &[Vec<(f64, f64)>]) -> Option<Defect> {
        /// A good unit of nine readings passes this 999 times in 1,000.
        const MOST_STDS: f64 = 3.9;
        self.golden.as_ref()?.summary().family.as_ref()?;
        let cells = errors.iter().enumerate().flat_map(|(row, errors)| {
            errors.iter().map(move |&(error, std)| (row, error.abs(), error.abs() / std))
        });
        let (row, error, stds) =
            cells.filter(|cell| cell.2 > MOST_STDS).max_by(|a, b| a.2.total_cmp(&b.2))?;
        Some(Defect::UnlikeTheFamily { place: self.readings().inputs.values(row), error, stds })
    }
}
