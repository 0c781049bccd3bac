//! Gaussian processes: one that learns on the device, and one frozen in flash.

pub mod blob;
mod exact;
pub mod factor;
mod posterior;
mod rounding;
mod sample;
mod storage;

pub use exact::Gp;
pub use posterior::{Output, Posterior, Prediction};
pub use storage::{Reading, Storage};
