//! Runs the core's formulas on the host, fast and with gradients, without writing any of them again.
//!
//! A [`Trace`] is a number that records what is done to it. One pass of a kernel over traces leaves a graph
//! of primitives, which [`gradient`] extends in reverse mode. A [`Program`] is part of that graph in
//! straight-line form. A [`Machine`] runs it over tiles of the covariance matrix with SIMD, and its
//! [`Formula`](formula::Formula) runs it on any other number type, such as a chip's. [`Folded`] is the graph as C is
//! written from it.

mod chunk;
mod folded;
mod formula;
mod forward;
mod graph;
mod machine;
mod op;
mod program;
mod reverse;

pub use chunk::{Chunk, LANES};
pub use folded::Folded;
pub use forward::slopes;
pub use graph::{Guard, Id, Neuron, Node, Trace, Whole, groups, record, take_guards};
pub use machine::{Machine, TILE, add_into, total, with_simd};
pub use op::Op;
pub use program::Program;
pub use reverse::gradient;
