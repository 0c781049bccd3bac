//! Gaussian-process regression with non-stationary kernels, for microcontrollers.
//!
//! Compose a [kernel], lend a [`Gp`] some [`Storage`], feed it readings and ask for a mean with its
//! error bar. Nothing here allocates, panics or keeps global state, in `f32` or in `f64`.
//!
//! ```
//! use kriglet::{Gp, field::LogLinear, kernel::Gibbs};
//!
//! // A curve that grows smoother from left to right, read with a noise of 0.05.
//! let kernel = 4.0 * Gibbs::new(LogLinear::new(-0.5, [0.4])?)?;
//! let mut storage = <kriglet::storage![f32, capacity = 32]>::new();
//! let mut gp = Gp::new(kernel, 0.05, &mut storage)?;
//! for (x, y) in [(0.0, 0.1), (0.5, 1.2), (1.0, 1.7), (3.0, 2.0)] {
//!     gp.observe(&[x], y)?;
//! }
//! let answer = gp.predict(&[0.75])?;
//! assert!((answer.mean - 1.5).abs() < 2.0 * answer.std);
//! # Ok::<(), kriglet::Error>(())
//! ```
//!
//! A [`Gp`] can also [slide over](WhenFull) an endless stream, and an [`Adaptive`] one absorbs it. Both give [`Slopes`],
//! [choose](Posterior::choose) where to measure next, and can be [`Saved`]. A [`Drifting`] one keeps a curve while its
//! offset wanders. A [`SelfTuning`] one starts from nothing, and can [tune settings](SelfTuning::ask) within limits.
//!
//! A model exported by the `kriglet` command is a [form] in flash: a table of polynomial pieces, or a [`Posterior`].
//!
//! # Features
//!
//! | feature | adds |
//! |---|---|
//! | `nalgebra` (default) | `SVector` inputs, and fixed-size matrices for slopes, covariances, Σ and network layers |
//! | `defmt` | `defmt::Format` on errors, predictions, kernels, fields and warps |
//! | `fpu` | float arithmetic, on a target with a soft-float ABI whose chip has an FPU |
#![no_std]
// A panic that only the optimiser removes comes back at another `opt-level`.
#![deny(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::unreachable
)]

pub mod classes;
pub mod deployed;
mod error;
pub mod field;
pub mod form;
mod gp;
pub mod kernel;
mod machine;
pub mod mean;
pub mod number;
pub mod vector;
pub mod warp;

pub use error::{Error, Range, Result};
pub use form::grid::Found;
#[cfg(feature = "nalgebra")]
pub use gp::JointPrediction;
pub use gp::{
    Adaptive, Best, Drift, Drifting, Exact, Goal, Gp, GpView, Inducing, Learned, Output, Parts, Posterior,
    Prediction, Prior, Reading, Rule, Saved, SelfTuning, Setup, Slopes, Storage, Tuning, Verdict, Watch,
    WeightRoom, WhenFull, adaptive_state, blob, drifting_state, factor,
};
pub use kernel::Kernel;

/// The forms in which a [`Posterior`] holds what its readings say. They appear in its type, and need no naming.
pub mod evidence {
    pub use crate::gp::adaptive::Adapted;
    pub use crate::gp::evidence::{Evidence, Weights, Whitened};
}

/// For macros, generated code and the host.
#[doc(hidden)]
pub mod parts {
    pub use crate::gp::adaptive::state_from;
    pub use crate::gp::decide::expected_gain;
    pub use crate::gp::drifting::Timed;
    pub use crate::gp::evidence::{Halved, Packing};
    pub use crate::gp::sample::{sample_row, sample_scratch};
    pub use crate::gp::saved::HEADER_BYTES as SAVED_HEADER_BYTES;
    pub use crate::gp::self_tuning::{USUAL_LENGTH, USUAL_NOISE, bent, scattered};
    pub use crate::gp::storage::{Exactly, Holds, StorageView, Tally, storage_bytes};
    pub use crate::gp::{Formats, GROUPS};
}

/// This crate's source, so that an installed `kriglet` command can build firmware with no checkout.
#[cfg(all(feature = "source", not(target_os = "none")))]
#[doc(hidden)]
pub mod source {
    pub const MANIFEST: &str = include_str!("../Cargo.toml");
    pub const BUILD_SCRIPT: &str = include_str!("../build.rs");
    pub static FILES: include_dir::Dir<'_> = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
}
