//! What the rest of the catalogue must know about each entry. None of it has a default, so a new entry that leaves
//! something out does not compile.
//!
//! Whether a kernel is stationary is not here, because the core's own kernel says that.

use kriglet::Range;

use super::Call;

pub struct KernelFacts {
    pub origin: Origin,
    pub variance: Variance,
    pub scaling: Scaling,
}

/// An input far from zero, such as a timestamp, reaches a kernel with an origin taken off it. This says how the kernel
/// still gives the same answers.
pub enum Origin {
    /// It uses only differences of inputs, or it takes the origin off its own positions with `Scope::place`.
    Followed,
    /// It depends on where zero is, so the origin is added back in front of it.
    AddedBack,
    /// That depends on its `warp`.
    AsItsWarp,
}

/// Whether a kernel sets its own size. A fit multiplies one that does not by a learned variance.
#[derive(PartialEq)]
pub enum Variance {
    Missing,
    Own,
    /// It has one if its `kernel` does.
    OfItsKernel,
}

/// How a fit makes a kernel work in any units.
pub enum Scaling {
    /// Its own parameters take up the units.
    Own,
    /// It is put behind `rescale` warps, for the calls that this gives a [`Rescaling`] for.
    Rescaled(fn(&Call) -> Option<Rescaling>),
    /// The data is mapped into the domain of its `warp`.
    IntoItsWarp,
}

pub struct Rescaling {
    pub zero: Zero,
    /// Whether each input's unit is learned, because the kernel has no parameter for each input.
    pub learns_widths: bool,
}

/// Where a [`Rescaling`] puts zero.
pub enum Zero {
    Mean,
    Learned,
    BelowData,
}

pub struct FieldFacts {
    /// Whether it keeps rising or falling beyond the data. A fit then holds it flat there.
    pub trends: bool,
    /// The parameters that count or number something, and so have no unit.
    pub counts: &'static [&'static str],
}

/// For a warp of one input.
pub struct CurveFacts {
    /// Whether it takes the origin off its own positions. See [`Origin`].
    pub follows_origin: bool,
    /// The inputs that it takes, unless it takes all. It is `Range::Finite` if its own parameters set the limit.
    pub domain: Option<Range>,
}

/// For a warp that mixes the inputs.
pub struct LayerFacts {
    /// Whether it takes the origin off its own positions. See [`Origin`].
    pub follows_origin: bool,
    /// Whether it can map distant inputs to one place.
    pub folds: bool,
}
