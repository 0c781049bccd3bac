//! What the user should know of a call that succeeded.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// One thing that was noticed or decided. A model file keeps only its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Note {
    /// What happened.
    pub text: String,
    /// What the caller could do about it, if anything. The caller words that for its own user.
    #[serde(skip)]
    pub advice: Option<Advice>,
}

/// A choice that would change what a [`Note`] reports.
#[derive(Clone, Debug, PartialEq)]
pub enum Advice {
    /// Keep the readings that look like faults.
    KeepFaults,
    /// Name the inputs, without this column.
    LeaveColumnOut,
    /// Name the inputs, with this column.
    TakeColumnIn,
    /// Choose the number of inducing points.
    SetPoints,
    /// Export it to adapt.
    Adapt,
    /// The budget is far too small.
    RaiseBudget {
        /// The bytes of flash that would do, if they are limited and any budget would.
        flash_bytes: Option<usize>,
        /// The cycles, likewise.
        cycles: Option<u64>,
    },
    /// Export with the options that the budget was measured for, and no others.
    ExportAsBudgeted {
        /// The chip's name.
        chip: String,
        /// Whether it was for the mean alone.
        mean_only: bool,
    },
    /// Ask for a table, or allow a tolerance.
    InsistOnTable,
    /// Predict from the model's one kernel, to get the chip's answers.
    PredictFromOneKernel,
    /// Use a smaller window, or fewer inducing points.
    ShrinkState,
    /// Expect smaller jumps in the readings.
    ExpectSmallerSteps,
    /// Export units' blobs for this chip, whichever the firmware runs on.
    WriteBlobsFor(crate::export::Chip),
}

impl Note {
    pub(crate) fn advising(text: impl Into<String>, advice: Advice) -> Self {
        Self { text: text.into(), advice: Some(advice) }
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self { text, advice: None }
    }
}

impl Deref for Note {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Borrow<str> for Note {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}
