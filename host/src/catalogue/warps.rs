//! The warps that bend each input on its own.

use std::rc::Rc;

use kriglet::Range;
use kriglet::number::Number;
use kriglet::warp::{self, Curves};

use super::erased::{AnyCurve, AnyWarp, List};
use super::facts::CurveFacts;
use super::unknowns::{Belief, Guess};
use super::{Built, Call, Code, Entry, Scope, build, networks, wrappers};
use crate::Result;
use crate::expr::Expr;
use crate::trace::Trace;

type Made = Result<(AnyCurve, Code)>;

pub const CURVES: &[Entry<AnyCurve, CurveFacts>] = &[
    Entry {
        name: "box_cox",
        parameters: &["power"],
        build: |call| {
            let power =
                call.number("power", Guess::real(Trace::of(1.0), 1.0, Belief::shape(0.0, 1.5, 6.0)))?;
            made(warp::BoxCox::new(power)?, call, "warp::BoxCox")
        },
        facts: CurveFacts { follows_origin: false, domain: Some(Range::Positive) },
        trials: &[("box_cox($r)", "box_cox")],
    },
    Entry {
        name: "log",
        parameters: &["shift"],
        build: log,
        facts: CurveFacts { follows_origin: true, domain: Some(Range::Finite) },
        trials: &[("log($z)", "log")],
    },
    Entry {
        name: "beta_cdf",
        parameters: &["alpha", "beta"],
        build: |call| {
            let (alpha, beta) = (call.number("alpha", bend())?, call.number("beta", bend())?);
            made(warp::BetaCdf::new(alpha, beta)?, call, "warp::BetaCdf")
        },
        facts: CurveFacts { follows_origin: false, domain: Some(Range::ClosedUnit) },
        trials: &[("beta_cdf($p, $p)", "beta_cdf")],
    },
    Entry {
        name: "kumaraswamy",
        parameters: &["a", "b"],
        build: |call| {
            let (a, b) = (call.number("a", bend())?, call.number("b", bend())?);
            made(warp::Kumaraswamy::new(a, b)?, call, "warp::Kumaraswamy")
        },
        facts: CurveFacts { follows_origin: false, domain: Some(Range::ClosedUnit) },
        trials: &[("kumaraswamy($p, $p)", "kumaraswamy")],
    },
    Entry {
        name: "probit",
        parameters: &[],
        build: |_| Ok((AnyCurve::new(warp::Probit), Code::unit("warp::Probit"))),
        facts: CurveFacts { follows_origin: false, domain: Some(Range::OpenUnit) },
        trials: &[("probit()", "probit")],
    },
    Entry {
        name: "sinusoidal",
        parameters: &["amplitude", "frequency"],
        build: sinusoidal,
        facts: CurveFacts { follows_origin: false, domain: None },
        trials: &[("sinusoidal($r, $r)", "sinusoidal")],
    },
    Entry {
        name: "rescale",
        parameters: &["from", "to"],
        build: |call| {
            let (from, to) = range(call)?;
            made(warp::Rescale::new(from, to)?, call, "warp::Rescale")
        },
        facts: CurveFacts { follows_origin: true, domain: None },
        trials: &[("rescale(-1, $p)", "rescale")],
    },
    Entry {
        name: "extended",
        parameters: &["warp", "from", "to"],
        build: extended,
        facts: CurveFacts { follows_origin: true, domain: None },
        trials: &[("extended(probit(), 0.001, 0.99)", "extended(box_cox, 0.2, 0.8)")],
    },
];

/// How far below the data a logarithm's pole is, in spans.
pub const POLE: Belief = Belief { low: -20.0, high: 6.0, ..Belief::shape(-2.0, 3.0, 0.0) };

/// The `warp` argument of `warped`, and the scope of the kernel under it.
pub fn warp(call: &Call) -> Result<(Built<AnyWarp>, Scope)> {
    let (typed, scope) = (call.typed_or("warp", "kumaraswamy")?, &call.scope.inside(None));
    if networks::mixes_inputs(&typed) {
        let warp = build(networks::WARPS, "warp", &typed, scope)?;
        let after = scope.after(&warp.value, false)?;
        return Ok((warp, after));
    }
    let each = call.for_each_input("warp", &typed)?;
    let curve = |(input, expr)| {
        build(CURVES, "warp of one input", expr, &Scope { curve_of: Some(input), ..scope.clone() })
    };
    let curves: Vec<_> = each.iter().enumerate().map(curve).collect::<Result<_>>()?;
    let single = (curves.len() == 1).then(|| curves[0].expr.clone());
    let rescales = curves.iter().all(|curve| matches!(curve.expr.as_call(), Some(("rescale", _))));
    let Built { value, code, expr } = Built::per_input(curves);
    let warp = Built { value: input_by_input(value), code, expr: single.unwrap_or(expr) };
    let after = scope.after(&warp.value, true)?.inside(rescales.then_some("rescale"));
    Ok((warp, after))
}

pub fn input_by_input(curves: List<AnyCurve>) -> AnyWarp {
    AnyWarp(Rc::new(move |x| curves.at_each::<List, Trace>(x)))
}

fn made(curve: impl warp::Curve<Trace> + 'static, call: &Call, path: &'static str) -> Made {
    Ok((AnyCurve::new(curve), call.code(path, &[Code::float()])))
}

fn input(call: &Call) -> usize {
    call.scope.curve_of.expect("a curve is built for one input")
}

/// A shape that leaves the input as it is at 1.
fn bend() -> Guess {
    Guess::positive(1.0, Belief::shape(0.0, 1.0, 4.0))
}

fn log(call: &mut Call) -> Made {
    let (axis, origin) = (call.scope.axis(input(call)), call.scope.origin(input(call)));
    let shift = call.number("shift", Guess::above(-axis.low, axis.span(), POLE).or(0.0).less(-origin))?;
    made(warp::Log::new(shift)?, call, "warp::Log")
}

fn sinusoidal(call: &mut Call) -> Made {
    let span = call.scope.axis(input(call)).span();
    let amplitude =
        call.number("amplitude", Guess::real(Trace::of(0.0), span / 30.0, Belief::shape(0.2, 3.0, 20.0)))?;
    let frequency =
        call.number("frequency", Guess::positive(1.0 / span, Belief::size(0.0, -3.0, 6.0).with_scale(-0.5)))?;
    made(warp::Sinusoidal::new(amplitude, frequency)?, call, "warp::Sinusoidal")
}

fn range(call: &mut Call) -> Result<(Trace, Trace)> {
    wrappers::pin_range(call);
    let place = call.scope.place(input(call), Belief::PLACE);
    Ok((call.number("from", place.clone())?, call.number("to", place)?))
}

fn extended(call: &mut Call) -> Made {
    let typed = call.for_each_input("warp", &call.required("warp")?)?.swap_remove(input(call));
    if typed.mentions("extended") {
        return Err(call.error("warp", "the warp is extended already"));
    }
    let curve = build(CURVES, "warp of one input", &typed, &call.scope)?;
    let (curve, (from, to)) = (call.part("warp", curve), range(call)?);
    let code = call.code("warp::Extended", &[Code::float(), call.codes[0].ty()]);
    Ok((AnyCurve::new(warp::Extended::new(curve, from, to)?), code))
}

/// Whether every warp in the expression can take its input relative to an origin.
pub fn follows_origin(warp: &Expr<Trace>) -> bool {
    let curves = CURVES.iter().map(|entry| (entry.name, entry.facts.follows_origin));
    let layers = networks::WARPS.iter().map(|entry| (entry.name, entry.facts.follows_origin));
    curves.chain(layers).all(|(name, follows)| follows || !warp.mentions(name))
}
