//! The fields.

use kriglet::number::Number;
use kriglet::vector::dot;
use kriglet::{Range, field};

use super::erased::{AnyField, List};
use super::facts::FieldFacts;
use super::unknowns::{Belief, Guess};
use super::{Built, Call, Code, Entry, Scope, bind, networks, wrappers};
use crate::Result;
use crate::expr::{Expr, Form};
use crate::trace::Trace;

pub type Made = Result<(AnyField, Code)>;

pub const FIELDS: &[Entry<AnyField, FieldFacts>] = &[
    Entry {
        name: "quadratic",
        parameters: &["a", "b", "center"],
        build: |call| bowl::<false>(call, "field::Quadratic"),
        facts: FieldFacts { trends: true, counts: &[] },
        trials: &[("quadratic($P, $z, $r)", "quadratic")],
    },
    Entry {
        name: "cone",
        parameters: &["a", "b", "center"],
        build: |call| bowl::<true>(call, "field::Cone"),
        facts: FieldFacts { trends: true, counts: &[] },
        trials: &[("cone($P, $z, $r)", "cone")],
    },
    Entry {
        name: "log_linear",
        parameters: &["a", "b"],
        build: log_linear,
        facts: FieldFacts { trends: true, counts: &[] },
        trials: &[("log_linear($R, $r)", "log_linear")],
    },
    Entry {
        name: "steps",
        parameters: &["edges", "values", "along"],
        build: steps,
        facts: FieldFacts { trends: false, counts: &["along"] },
        trials: &[("steps([-1, $U], [$P, $P, $P])", "steps")],
    },
    Entry {
        name: "knots",
        parameters: &["at", "values", "along"],
        build: knots,
        facts: FieldFacts { trends: false, counts: &["along"] },
        trials: &[("knots([-3, 0, $U], [$P, $P, $P])", "knots")],
    },
    Entry {
        name: "latent_gp",
        parameters: &["points", "weights"],
        build: networks::latent_field,
        facts: FieldFacts { trends: false, counts: &["points"] },
        trials: &[("latent_gp(2, weights=[$L, $[2d+3]])", "latent_gp(4)")],
    },
    Entry {
        name: "net",
        parameters: &["hidden", "weights"],
        build: networks::net_field,
        facts: FieldFacts { trends: true, counts: &["hidden"] },
        trials: &[("net([2], weights=[$[2d+5]])", "net([3])")],
    },
    Entry {
        name: "held",
        parameters: &["field", "from", "to"],
        build: held,
        facts: FieldFacts { trends: false, counts: &[] },
        trials: &[("held(log_linear($R, $r), -1, $p)", "held(cone)")],
    },
];

/// How far the logarithm of a piecewise field is expected to wander across the whole of the data.
const WANDER: f64 = 1.5;

/// The noise of a reading, as a standard deviation. Unlike other fields it may be zero.
pub fn noise(expr: &Expr<Trace>, scope: &Scope) -> Result<Built<AnyField>> {
    let scope = scope.sized("noise", scope.target.std, Belief::NOISE);
    match expr.as_call() {
        Some(("varying", [])) => {
            field(&Expr::name(if scope.inputs() == 1 { "knots" } else { "log_linear" }), &scope)
        }
        _ => field_in(Range::NonNegative, expr, &scope),
    }
}

pub fn field(expr: &Expr<Trace>, scope: &Scope) -> Result<Built<AnyField>> {
    field_in(Range::Positive, expr, scope)
}

fn field_in(range: Range, expr: &Expr<Trace>, scope: &Scope) -> Result<Built<AnyField>> {
    let (expr, pinned) = expr.unpinned();
    let scope = &scope.pinned_if(pinned);
    let learn = |start| scope.unknowns.borrow_mut().learn(&scope.role, start, &level(scope));
    let value = match &expr.form {
        Form::Name(name) if name == "constant" && scope.learning => learn(None),
        Form::Number(typed) if !range.contains(*typed) => {
            return Err(expr.error(format!("the {} must be {range}", scope.role)));
        }
        Form::Number(typed) if scope.learning => learn(Some(typed.value())),
        Form::Number(typed) => *typed,
        _ => {
            let (entry, call) = bind(FIELDS, "field", expr, scope)?;
            if entry.facts.trends && scope.learning && scope.inside != Some("held") {
                return field(&Expr::call("held", [call.as_typed()]), scope);
            }
            let built = entry.run(call)?;
            return Ok(if scope.learning { Built { value: built.value.changing(), ..built } } else { built });
        }
    };
    Ok(Built { value: AnyField::constant(value), code: Code::number(value), expr: Expr::number(value) })
}

/// Whether a field was given any value in the data's units. A plain number or a list of fields always is.
pub fn has_units(field: &Expr<Trace>, scope: &Scope) -> bool {
    bind(FIELDS, "", field, scope).map_or(true, |(entry, call)| {
        let mut measured = entry.parameters.iter().filter(|name| !entry.facts.counts.contains(name));
        measured.any(|name| call.typed(name).is_some_and(wrappers::has_numbers))
    })
}

fn level(scope: &Scope) -> Guess {
    Guess::positive(scope.unit, scope.level).in_role(&scope.role)
}

/// The logarithm of a field's usual value, less `offset`.
pub fn log_level(scope: &Scope, offset: Trace) -> Guess {
    Guess::real(Trace::of(scope.unit.ln()) - offset, 1.0, scope.level).in_role(&scope.role)
}

fn bowl<const POINTED: bool>(call: &mut Call, path: &'static str) -> Made {
    let a = call.number("a", level(&call.scope))?;
    let b = call.per_input("b", |scope, input| {
        let belief = Belief {
            per_log_scale: scope.level.per_log_scale,
            ..Belief::size(scope.level.usual - 1.0, -18.0, 9.0)
        };
        Guess::positive(scope.unit / scope.length(input).powi(if POINTED { 1 } else { 2 }), belief)
    })?;
    // Left free, the least value would shrink to nothing on top of a single odd reading.
    for (input, &b) in b.0.iter().enumerate().filter(|(_, b)| call.scope.learning && b.value() > 0.0) {
        let rise = b * Trace::of(call.scope.length(input).powi(if POINTED { 1 } else { 2 })) / a;
        call.scope.unknowns.borrow_mut().hold_near_zero(rise.ln(), 1.5);
    }
    let center = call.per_input("center", |scope, input| {
        scope.place(input, Belief { kinked: POINTED, ..Belief::PLACE }).or(0.0)
    })?;
    Ok((AnyField::new(field::Bowl::<_, POINTED>::new(a, b, center)?), call.code_on_input(path)))
}

/// A plane's slopes, and the guess for its height at zero, which they tilt about the middle of the data.
pub fn plane(
    call: &mut Call,
    names: [&str; 2],
    slope: (f64, Belief),
    height: impl Fn(&Scope, Trace) -> Guess,
) -> Result<(Trace, List)> {
    let b = call.per_input(names[1], |scope, input| {
        Guess::real(Trace::of(0.0), slope.0 / scope.axis(input).std, slope.1)
    })?;
    let inputs = 0..call.scope.inputs();
    let middle: Vec<Trace> = inputs.clone().map(|input| Trace::of(call.scope.axis(input).mean)).collect();
    let origin: Vec<Trace> = inputs.map(|input| call.scope.origin(input)).collect();
    let a = call.number(names[0], height(&call.scope, dot(&b, &middle)).less(-dot::<Trace>(&b, &origin)))?;
    call.codes.reverse();
    Ok((a, b))
}

fn log_linear(call: &mut Call) -> Made {
    let (a, b) = plane(call, ["a", "b"], (1.0, Belief::shape(0.0, 0.7, 6.0)), log_level)?;
    Ok((AnyField::new(field::LogLinear::new(a, b)?), call.code_on_input("field::LogLinear")))
}

/// Increasing places along an input. Each may move up to halfway to its neighbours, so the order holds.
fn places(call: &mut Call, parameter: &str, along: usize, usual: Vec<f64>, stepwise: bool) -> Result<List> {
    let starts = call.typed_numbers(parameter)?.unwrap_or(usual);
    let (axis, origin) = (call.scope.axis(along).clone(), call.scope.origin(along));
    call.numbers(parameter, starts.len(), |index| {
        let towards = |neighbour: Option<&f64>, end: f64| {
            neighbour.map_or(end - starts[index], |next| 0.49 * (next - starts[index])) / axis.std
        };
        let (low, high) =
            (towards(starts[..index].last(), axis.low), towards(starts.get(index + 1), axis.high));
        let belief = Belief {
            low,
            high,
            stepwise,
            kinked: !stepwise,
            regularised: !stepwise,
            ..Belief::shape(0.0, 0.5, 0.0)
        };
        Guess::real(Trace::of(starts[index]), axis.std, belief).less(origin)
    })
}

/// Values whose logarithms a fit expects to wander like a random walk.
fn walk(call: &mut Call, count: usize) -> Result<List> {
    let scope = call.scope.clone();
    let belief = Belief { spread: scope.level.spread * (count as f64).sqrt(), ..scope.level };
    let values =
        call.numbers("values", count, |_| Guess::positive(scope.unit, belief).in_role(&scope.role))?;
    for pair in values.0.windows(2).filter(|_| scope.learning) {
        scope
            .unknowns
            .borrow_mut()
            .hold_near_zero((pair[1] / pair[0]).ln(), WANDER / ((count - 1) as f64).sqrt().sqrt());
    }
    Ok(values)
}

fn steps(call: &mut Call) -> Made {
    let along = call.along(Some(0))?;
    let pieces = call.typed_list("values").map_or(2, |values| values.len());
    let usual = call.scope.axis(along).places((1..pieces).map(|edge| edge as f64 / pieces as f64));
    let edges = places(call, "edges", along, usual, true)?;
    let values = walk(call, edges.0.len() + 1)?;
    call.codes.push(Code::text("usize", along));
    let code = call.code("field::Steps", &[call.codes[0].ty(), call.codes[1].ty()]);
    Ok((AnyField::new(field::Steps::new(edges, values, along)?), code))
}

fn knots(call: &mut Call) -> Made {
    let along = call.along(Some(0))?;
    let count = call.typed_list("values").map_or(6, |values| values.len());
    let usual = call.scope.axis(along).places((0..count).map(|knot| knot as f64 / (count - 1).max(1) as f64));
    let at = places(call, "at", along, usual, false)?;
    let values = walk(call, at.0.len())?;
    call.codes.push(Code::text("usize", along));
    Ok((
        AnyField::new(field::Knots::new(at, values, along)?),
        call.code("field::Knots", &[call.codes[0].ty()]),
    ))
}

fn held(call: &mut Call) -> Made {
    let inner = field(&call.typed_or("field", "log_linear")?, &call.scope.inside(Some("held")))?;
    let inner = call.part("field", inner);
    wrappers::pin_range(call);
    let mut corner = |name| call.per_input(name, |scope, input| scope.place(input, Belief::PLACE));
    let field = field::Held::new(inner, corner("from")?, corner("to")?)?;
    Ok((AnyField::new(field), call.code("field::Held", &[&call.scope.input_type(), call.codes[0].ty()])))
}
