//! What the names in an expression mean.
//!
//! Each entry reads its arguments and calls a constructor of the core. That one function yields the object
//! that the host computes with, the values that a fit may learn, the expression with every value filled in,
//! and the Rust source of the export.

mod call;
mod code;
mod compose;
mod erased;
mod fields;
mod kernels;
mod means;
mod networks;
mod scope;
mod spectrum;
mod unknowns;
mod warps;
mod wrappers;

pub use code::Style;
pub(crate) use code::{Code, literal};
pub(crate) use compose::kernel;
pub(crate) use erased::List;
pub(crate) use fields::noise;
pub(crate) use means::{mean, output_scale};
pub(crate) use scope::{Axis, Sample, Scope};
pub(crate) use spectrum::strongest_period;
pub(crate) use unknowns::{Unknown, Unknowns};

use crate::error::suggest;
use crate::expr::Expr;
use crate::trace::Trace;
use crate::{Error, Result};
use call::Call;

/// The kinds of entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A covariance function.
    Kernel,
    /// The envelope of a locally stationary kernel.
    Envelope,
    /// A positive function of the input.
    Field,
    /// A change of input.
    Warp,
}

/// Every entry, with the names of its parameters in order.
pub fn entries() -> Vec<(Kind, &'static str, &'static [&'static str])> {
    fn list<T>(kind: Kind, table: &[Entry<T>]) -> Vec<(Kind, &'static str, &'static [&'static str])> {
        table.iter().map(|entry| (kind, entry.name, entry.parameters)).collect()
    }
    [
        list(Kind::Kernel, kernels::KERNELS),
        list(Kind::Envelope, kernels::ENVELOPES),
        list(Kind::Field, fields::FIELDS),
        list(Kind::Warp, warps::CURVES),
        list(Kind::Warp, networks::WARPS),
    ]
    .concat()
}

/// A part of a model in its three forms.
#[derive(Clone)]
pub(crate) struct Built<T> {
    pub value: T,
    pub code: Code,
    /// With every value filled in, and every wrapper that was added.
    pub expr: Expr<Trace>,
}

struct Entry<T> {
    name: &'static str,
    parameters: &'static [&'static str],
    build: fn(&mut Call) -> Result<(T, Code)>,
}

const fn entry<T>(
    name: &'static str,
    parameters: &'static [&'static str],
    build: fn(&mut Call) -> Result<(T, Code)>,
) -> Entry<T> {
    Entry { name, parameters, build }
}

/// The entry that `expr` calls, with its arguments bound. `what` is the kind of thing expected there.
fn bind<'a, T>(
    table: &'a [Entry<T>],
    what: &str,
    expr: &Expr<Trace>,
    scope: &Scope,
) -> Result<(&'a Entry<T>, Call)> {
    let (expr, pinned) = expr.unpinned();
    let Some((name, _)) = expr.as_call() else { return Err(expr.error(format!("expected a {what} here"))) };
    let Some(entry) = table.iter().find(|entry| entry.name == name) else {
        let hint = suggest(name, table.iter().map(|entry| entry.name));
        return Err(expr.error(format!("`{name}` is not a {what}{hint}")));
    };
    Ok((entry, Call::new(entry.name, entry.parameters, expr, scope.pinned_if(pinned))?))
}

impl<T> Entry<T> {
    fn run(&self, mut call: Call) -> Result<Built<T>> {
        match (self.build)(&mut call) {
            Ok((value, code)) => Ok(Built { value, code, expr: call.resolved() }),
            Err(Error::Core(cause)) => Err(call.refused(cause)),
            Err(other) => Err(other),
        }
    }
}

fn build<T>(table: &[Entry<T>], what: &str, expr: &Expr<Trace>, scope: &Scope) -> Result<Built<T>> {
    let (entry, call) = bind(table, what, expr, scope)?;
    entry.run(call)
}
