//! Gaussian processes: those that learn on the device, and one frozen in flash.

pub(crate) mod adaptive;
pub mod blob;
mod covariances;
pub(crate) mod decide;
pub(crate) mod drifting;
pub(crate) mod evidence;
mod exact;
pub mod factor;
#[cfg(feature = "nalgebra")]
mod matrices;
mod points;
mod posterior;
mod prior;
mod rounding;
pub(crate) mod sample;
pub(crate) mod saved;
pub(crate) mod self_tuning;
mod slopes;
pub(crate) mod storage;
mod view;
mod window;

pub use adaptive::{Adaptive, Inducing, adaptive_state};
pub use decide::{Goal, Rule, Verdict, Watch};
pub use drifting::{Drift, Drifting, drifting_state};
use evidence::{Evidence, Weights, Whitened};
pub use exact::{Exact, Gp};
#[cfg(feature = "nalgebra")]
pub use matrices::JointPrediction;
pub use points::{Formats, GROUPS};
pub use posterior::{Posterior, Prediction};
pub use prior::{Output, Parts, Prior};
pub use saved::Saved;
pub use self_tuning::{Best, Learned, SelfTuning, Setup, Tuning};
pub use slopes::{Slopes, WeightRoom};
pub use storage::{Reading, Storage};
pub use view::GpView;
pub use window::WhenFull;
