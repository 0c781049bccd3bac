//! Mean functions, and the scales of outputs that share a kernel.

use kriglet::mean::Linear;
use kriglet::number::Number;

use super::erased::AnyField;
use super::unknowns::{Belief, Guess};
use super::{Built, Code, Entry, Scope, build, fields};
use crate::Result;
use crate::expr::Expr;
use crate::trace::Trace;

const LEVEL: Belief = Belief::size(0.0, -1e3, 1e3);

const MEANS: &[Entry<AnyField>] = &[
    Entry {
        name: "zero",
        parameters: &[],
        build: |_| Ok((AnyField::constant(Trace::of(0.0)), Code::unit("mean::Zero"))),
        facts: (),
        trials: &[],
    },
    Entry {
        name: "constant",
        parameters: &["level"],
        build: |call| {
            let level = call.number("level", height(&call.scope, Trace::of(0.0)))?;
            Ok((AnyField::constant(level), call.code("mean::Constant", &[Code::float()])))
        },
        facts: (),
        trials: &[],
    },
    Entry {
        name: "linear",
        parameters: &["intercept", "slope"],
        build: |call| {
            let (intercept, slope) =
                fields::plane(call, ["intercept", "slope"], (call.scope.target.std, LEVEL), height)?;
            Ok((AnyField::mean(Linear::new(intercept, slope)?), call.code_on_input("mean::Linear")))
        },
        facts: (),
        trials: &[],
    },
];

fn height(scope: &Scope, offset: Trace) -> Guess {
    Guess::real(Trace::of(scope.target.mean) - offset, scope.target.std, LEVEL)
}

/// The mean of the scope's target.
pub fn mean(expr: &Expr<Trace>, scope: &Scope) -> Result<Built<AnyField>> {
    build(MEANS, "mean function", expr, &scope.sized("mean", 1.0, LEVEL))
}

/// The learned scale of an output that is expected to be `ratio` times the first.
pub fn output_scale(scope: &Scope, ratio: f64) -> Trace {
    scope.unknowns.borrow_mut().learn("output scale", None, &Guess::positive(ratio, Belief::SIZE))
}
