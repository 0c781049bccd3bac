//! The failures that another choice of options would avoid. Each says only what is wrong: the caller knows what its own
//! user can change, and words that.

use std::time::Duration;

use crate::Error;
use crate::export::Chip;

/// Why the options do not suit the data, the model or each other.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant and its fields")]
pub enum Refusal {
    #[error("{place}: `{cell}` can be read in two ways")]
    Ambiguous { place: String, cell: String, is_date: bool },
    #[error("{table}: there are no rows of numbers")]
    NoRows { table: String },
    #[error("with no readings, `{column}` needs the range that it will have")]
    NoRange { column: String },
    #[error("a model with no readings has nothing to export until it learns")]
    NothingLearned,
    #[error("`{column}` is `{label}` in every row, so there are no classes to tell apart")]
    OneClass { column: String, label: String },
    #[error(
        "{place}: no other row has `{label}` in `{column}`, and a class needs at least two; mend the label, or add rows"
    )]
    LoneLabel { place: String, column: String, label: String },
    #[error("`{column}` has {labels} different labels, and a classifier takes {most} at most")]
    TooManyClasses { column: String, labels: usize, most: usize },
    #[error("{model} cannot {what}")]
    NotFor { model: Special, what: &'static str },
    #[error(
        "there must be one pair of bounds, or one for each of the {outputs} outputs, each with the lower first"
    )]
    Bounds { outputs: usize },

    #[error("a fit needs at least 1 point and 1 start")]
    NoPointsOrStarts,
    #[error("there must be one positive knee, or one for each of the {outputs} outputs")]
    Knees { outputs: usize },
    #[error("too few rows: a fit needs {needed} different ones and there are {rows}")]
    TooFewRows { rows: usize, needed: usize },
    #[error("a fixed model learns nothing, so it needs both a kernel and a noise")]
    FixedButIncomplete,
    #[error("a budget limits the flash or the cycles, and chooses the points itself")]
    BudgetOrPoints,
    #[error("no model fits: the smallest takes {flash_bytes} bytes{} on an {chip}",
        cycles.map(|cycles| format!(" and {cycles} cycles")).unwrap_or_default())]
    BudgetTooSmall { flash_bytes: usize, cycles: Option<u64>, chip: Chip, mean_only: bool },
    #[error("there must be one limit, or one for each of the {outputs} outputs")]
    UnitLimits { outputs: usize },

    #[error("there must be one positive tolerance, or one for each of the {outputs} outputs")]
    Tolerances { outputs: usize },
    #[error("only a table can be exported in this way, but {obstacle}")]
    NeedsTable { obstacle: NoTable, has_tolerance: bool },
    #[error("{0}")]
    TableFailed(Box<Error>),
    #[error("{table}, and {sum}")]
    BothFormsFailed { table: Box<Error>, sum: Box<Error> },
    #[error("a kernel sum of the model's {points} points needs at least {} KiB, and an {chip} has at most {} KiB of flash",
        bytes.div_ceil(1024), chip.flash_bytes() / 1024)]
    SumTooLarge { points: usize, bytes: usize, chip: Chip, mean_only: bool, could_be_table: bool },
    #[error("no kernel sum agrees with the host, even in f64: the noise is too small for this kernel")]
    NoSumAgrees,
    #[error("a choice of float ABI is only for Arm")]
    FloatAbiOnRiscV,
    #[error("{} is not from an earlier export", .0.display())]
    ForeignFile(std::path::PathBuf),

    #[error("a model that keeps learning needs its standard deviations")]
    LearningFromMeans,
    #[error("C source cannot keep learning on the device, but the C library can")]
    LearningInCSource,
    #[error("a unit on top of a golden model cannot keep learning")]
    LearningOnTop,
    #[error("only a model on inducing points can adapt")]
    AdaptingUncompressed,
    #[error("the step must be a multiple of the readings' range, of 0 or more")]
    Step,
    #[error("readings need a model that learns")]
    ReadingsWithoutLearning,
    #[error("the firmware did not finish within {} s", .0.as_secs_f64())]
    TimedOut(Duration),
}

/// Why an export cannot be a table.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant and its fields")]
pub enum NoTable {
    #[error("a kernel sum was asked for")]
    SumAsked,
    #[error("a model that keeps learning is a kernel sum")]
    Learns,
    #[error("the model has {inputs} inputs where a table takes {most} at most")]
    TooManyInputs { inputs: usize, most: usize },
}

/// The kinds of model that cannot do all that others can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Special {
    #[error("a classifier")]
    Classifier,
    #[error("a monotone model")]
    Monotone,
    #[error("a family's model")]
    Family,
    #[error("a model that drifts")]
    Drifting,
    #[error("a model with no readings")]
    Blank,
}

impl Special {
    pub(crate) fn can_learn(self) -> bool {
        matches!(self, Self::Drifting | Self::Blank)
    }

    /// Fails with the first of these things that is asked for.
    pub(crate) fn refuse(self, asked: &[(bool, &'static str)]) -> crate::Result<()> {
        let first = asked.iter().find(|(is_asked, _)| *is_asked);
        first.map_or(Ok(()), |&(_, what)| Err(Refusal::NotFor { model: self, what }.into()))
    }
}
