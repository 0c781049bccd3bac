//! Fits Gaussian processes with non-stationary kernels, exports them for microcontrollers, and proves under
//! QEMU that the chip gives the host's answers. The `kriglet` command is a thin layer on this crate.
//!
//! ```
//! use kriglet_host::table::{Dataset, Rows};
//! use kriglet_host::{Model, export, fit};
//!
//! let x: Vec<f64> = (0..40).map(|step| f64::from(step) / 8.0).collect();
//! let y = x.iter().map(|x| x.sin() + 0.05 * (97.0 * x * x).sin()).collect();
//! let data = Dataset::new(Rows::from_columns(&["x"], vec![x])?, Rows::from_columns(&["y"], vec![y])?, None)?;
//!
//! let model = Model::fit(&data, &fit::Options { kernel: Some("matern52".parse()?), ..Default::default() })?;
//! let answer = model.predict(&Rows::new(&["x"], &[[2.0]])?)?[0].outputs[0];
//! assert!((answer.mean - 2f64.sin()).abs() < 2.0 * answer.std);
//!
//! let source = export::Export::new(&model, export::Options::default())?.rust();
//! assert!(source.contains("pub fn predict"));
//! # Ok::<(), kriglet_host::Error>(())
//! ```
//!
//! Data flows one way, and no stage imports a later one: [`table`], [`expr`], [`catalogue`], [`gp`], [`fit`],
//! [`model`], [`export`], [`emulator`]. [`report`] reads a model, and [`budget`] is a loop over the stages.

pub mod budget;
pub mod catalogue;
pub mod emulator;
mod error;
pub mod export;
pub mod expr;
pub mod files;
pub mod fit;
pub mod gp;
pub mod limits;
pub mod model;
mod note;
mod refusal;
pub mod report;
mod spread;
pub mod table;
mod trace;

pub use error::{Error, Result};
pub use model::Model;
pub use note::{Advice, Note};
pub use refusal::{NoTable, Refusal, Special};
