//! What the names in an expression mean.
//!
//! Each entry reads its arguments and calls a constructor of the core. That one function yields the object
//! that the host computes with, the values that a fit may learn, the expression with every value filled in,
//! and the Rust source of the export.

mod call;
mod code;
mod compose;
mod erased;
mod facts;
mod fields;
mod kernels;
mod means;
mod networks;
mod scope;
pub(crate) mod short;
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

/// What tests and documents need to know of an entry.
#[derive(Clone, Copy, Debug)]
pub struct Listing {
    /// Its kind.
    pub kind: Kind,
    /// Its name in an expression.
    pub name: &'static str,
    /// The names of its parameters, in order.
    pub parameters: &'static [&'static str],
    /// The ways in which every test tries it: each a template for random instances, and a form to fit on two inputs.
    ///
    /// In a template `$P` is a positive number, `$Z` one that may be zero, `$R` a real, and `$U` one in (0, 1].
    /// In lower case each is a list with a value for each input. `$K`, `$S` and `$F` are a kernel, a stationary
    /// kernel and a field, `$[2d+n]` is that many reals for d inputs, `$L` is d length-scales, and `$M` is a Σ.
    pub trials: &'static [(&'static str, &'static str)],
}

/// Every entry.
pub fn entries() -> Vec<Listing> {
    fn list<T, F>(kind: Kind, table: &[Entry<T, F>]) -> Vec<Listing> {
        table
            .iter()
            .map(|&Entry { name, parameters, trials, .. }| Listing { kind, name, parameters, trials })
            .collect()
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

struct Entry<T, Facts = ()> {
    name: &'static str,
    parameters: &'static [&'static str],
    build: fn(&mut Call) -> Result<(T, Code)>,
    /// One of the types in [`facts`].
    facts: Facts,
    /// See [`Listing::trials`].
    trials: &'static [(&'static str, &'static str)],
}

/// The entry that `expr` calls, if it is in the table.
fn find<'a, T, F>(table: &'a [Entry<T, F>], expr: &Expr<Trace>) -> Option<&'a Entry<T, F>> {
    let (name, _) = expr.unpinned().0.as_call()?;
    table.iter().find(|entry| entry.name == name)
}

/// The entry that `expr` calls, with its arguments bound. `what` is the kind of thing expected there.
fn bind<'a, T, F>(
    table: &'a [Entry<T, F>],
    what: &str,
    expr: &Expr<Trace>,
    scope: &Scope,
) -> Result<(&'a Entry<T, F>, Call)> {
    let (expr, pinned) = expr.unpinned();
    let Some((name, _)) = expr.as_call() else { return Err(expr.error(format!("expected a {what} here"))) };
    let Some(entry) = find(table, expr) else {
        let hint = suggest(name, table.iter().map(|entry| entry.name));
        return Err(expr.error(format!("`{name}` is not a {what}{hint}")));
    };
    Ok((entry, Call::new(entry.name, entry.parameters, expr, scope.pinned_if(pinned))?))
}

impl<T, F> Entry<T, F> {
    fn run(&self, mut call: Call) -> Result<Built<T>> {
        match (self.build)(&mut call) {
            Ok((value, code)) => Ok(Built { value, code, expr: call.resolved() }),
            Err(Error::Core(cause)) => Err(call.refused(cause)),
            Err(other) => Err(other),
        }
    }
}

fn build<T, F>(table: &[Entry<T, F>], what: &str, expr: &Expr<Trace>, scope: &Scope) -> Result<Built<T>> {
    let (entry, call) = bind(table, what, expr, scope)?;
    entry.run(call)
}
