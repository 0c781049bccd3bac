//! The errors of every stage.

use std::path::{Path, PathBuf};

use crate::expr::Spot;
use crate::limits::Limit;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message gives the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A table or a model file does not hold what is needed.
    #[error("{0}")]
    Input(String),
    /// An expression is malformed, or describes no valid kernel.
    #[error("{message}{}", spot.as_ref().map(|spot| format!("\n{spot}")).unwrap_or_default())]
    Expression {
        /// What is wrong.
        message: String,
        /// Where.
        spot: Option<Spot>,
    },
    /// Input is past a stated [limit](crate::limits).
    #[error("there are more {} than the limit of {}", .0.what, .0.most)]
    TooLarge(Limit),
    /// The kernel has no answer at one row of the inputs.
    #[error("row {}: {cause}", row + 1)]
    Row {
        /// The row, from 0.
        row: usize,
        /// Why.
        cause: kriglet::Error,
    },
    /// Other options would avoid this.
    #[error(transparent)]
    Refused(#[from] crate::Refusal),
    /// The core refused a call.
    #[error(transparent)]
    Core(#[from] kriglet::Error),
    /// No model could be fitted, or none meets what was asked.
    #[error("{0}")]
    Fit(String),
    /// The model cannot be exported as asked.
    #[error("{0}")]
    Export(String),
    /// A table cannot agree with the host in this arithmetic, however many pieces it has.
    #[error("rounding in {0} is too coarse for a table of this model")]
    Rounding(crate::export::Arithmetic),
    /// A compiler or QEMU is missing or failed.
    #[error("{0}")]
    Tool(String),
    /// The firmware faulted, or gave other answers than the host.
    #[error("{0}")]
    Firmware(String),
}

/// Names the file that an I/O error is about.
pub(crate) fn at(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}

/// "; did you mean `x`?" for the nearest candidate, or the candidates themselves if none is near.
pub(crate) fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 30;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase());
    match candidates.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) >= 0.5 => format!("; did you mean `{nearest}`?"),
        Some(_) => {
            format!("; the choices are `{}`", candidates[..candidates.len().min(MOST_LISTED)].join("`, `"))
        }
        None => String::new(),
    }
}
