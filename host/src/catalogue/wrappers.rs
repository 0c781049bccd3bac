//! The wrappers that a fit adds, so that the data's units do not matter and answers beyond it stay honest.

use kriglet::Range;
use kriglet::kernel::Warped;
use kriglet::number::Number;
use kriglet::warp::Shift;

use super::erased::{AnyCurve, AnyKernel, List};
use super::facts::{KernelFacts, Origin, Rescaling, Scaling, Zero};
use super::unknowns::{Belief, Guess};
use super::warps::{self, CURVES, POLE};
use super::{Built, Call, Code, Scope, bind, find, networks};
use crate::Result;
use crate::expr::{Expr, Form};
use crate::trace::Trace;

/// The share of the unit interval that is left free at each end when the data is mapped into it.
const MARGIN: f64 = 0.01;

fn pinned(value: Trace) -> Expr<Trace> {
    Expr::number(value).pinned()
}

fn rescale(from: Trace, to: Trace) -> Expr<Trace> {
    Expr::call("rescale", [pinned(from), pinned(to)])
}

fn learn(scope: &Scope, what: &str, input: usize, guess: Guess) -> Trace {
    scope.unknowns.borrow_mut().learn(&format!("rescale.{what}[{}]", scope.slots[input].name), None, &guess)
}

/// A wrapper's `from` and `to` describe the data, so they are never learned. Left out, they are its range.
pub fn pin_range(call: &mut Call) {
    for (parameter, high) in [("from", false), ("to", true)] {
        let end = |input| {
            Expr::number(Trace::of(if high {
                call.scope.axis(input).high
            } else {
                call.scope.axis(input).low
            }))
        };
        let usual = call.in_a_fit(Expr::list((0..call.scope.inputs()).map(end)));
        if let Some(value) = call.typed(parameter).cloned().or(usual) {
            call.retype(parameter, value.pinned());
        }
    }
}

/// A network can map distant inputs to the same features, and its tanh stops moving beyond the data, which
/// would leave the error bars small there. A broad Matérn on the inputs themselves rules both out.
pub fn anchored(factors: &[Expr<Trace>], scope: &Scope) -> Vec<Expr<Trace>> {
    let is_deep = |factor: &Expr<Trace>| {
        bind(super::kernels::KERNELS, "", factor, scope).is_ok_and(|(_, call)| {
            call.typed("warp")
                .and_then(|warp| find(networks::WARPS, warp))
                .is_some_and(|warp| warp.facts.folds)
        })
    };
    let mut kernels = factors.iter().filter(|factor| !matches!(factor.unpinned().0.form, Form::Number(_)));
    let alone = scope.learning && kernels.next().is_some_and(is_deep) && kernels.next().is_none();
    let reach =
        |input| Expr::number(Trace::of(2.0 * scope.axis(input).span() * (scope.inputs() as f64).sqrt()));
    let anchor = alone.then(|| Expr::call("matern52", [Expr::list((0..scope.inputs()).map(reach)).pinned()]));
    factors.iter().cloned().chain(anchor).collect()
}

/// The kernel inside the wrappers that it needs, if it needs any.
pub fn for_kernel(facts: &KernelFacts, call: &Call) -> Result<Option<Expr<Trace>>> {
    Ok(match facts.scaling {
        _ if !call.scope.learning => None,
        Scaling::IntoItsWarp => into_domain(call)?,
        Scaling::Rescaled(how) if call.scope.inside != Some("rescale") => {
            how(call).map(|how| rescaled(call, how))
        }
        Scaling::Rescaled(_) | Scaling::Own => None,
    })
}

fn rescaled(call: &Call, Rescaling { zero, learns_widths }: Rescaling) -> Expr<Trace> {
    let scope = &call.scope;
    let curve = |input: usize| {
        let axis = scope.axis(input);
        let (mean, mut width) = (Trace::of(axis.mean), Trace::of(axis.std));
        let from = match zero {
            Zero::Mean => mean,
            Zero::Learned => {
                learn(scope, "from", input, Guess::real(mean, axis.std, Belief::shape(0.0, 1.0, 4.0)))
            }
            Zero::BelowData => Trace::of(axis.low - MARGIN * axis.span()),
        };
        if learns_widths {
            // Only the ratios of the widths matter, so a prior keeps them from drifting together until f32
            // loses them in `to - from`.
            let guess = Guess::positive(axis.std, Belief { low: -4.0, ..Belief::shape(0.0, 3.0, 9.0) });
            width = learn(
                scope,
                "width",
                input,
                guess.in_role(format!("relative {}", super::kernels::lengthscale_role(scope, input))),
            );
        }
        rescale(from, from + width)
    };
    Expr::call("warped", [call.as_typed(), Expr::list((0..scope.inputs()).map(curve))])
}

pub fn has_numbers(expr: &Expr<Trace>) -> bool {
    let mut found = false;
    expr.map(&mut |_| found = true);
    found
}

/// Maps the data into the domain of each bounded curve, and extends the curve beyond the data.
fn into_domain(call: &Call) -> Result<Option<Expr<Trace>>> {
    let (typed, scope) = (call.typed_or("warp", "kumaraswamy")?, &call.scope);
    if networks::mixes_inputs(&typed) {
        return Ok(None);
    }
    let (mut curves, mut rescales) = (call.for_each_input("warp", &typed)?, vec![None; scope.inputs()]);
    let mut changed = false;
    for (input, (curve, mapping)) in curves.iter_mut().zip(&mut rescales).enumerate() {
        let (axis, (entry, bound)) = (scope.axis(input), bind(CURVES, "warp of one input", curve, scope)?);
        let Some(domain) = entry.facts.domain else { continue };
        let (mut low, mut high) = (Trace::of(axis.low), Trace::of(axis.low + axis.span()));
        let as_typed = domain == Range::Finite
            || (bound.has_arguments() && domain.contains(low) && domain.contains(high));
        if !as_typed {
            let margin = Trace::of(axis.span() * MARGIN / (1.0 - 2.0 * MARGIN));
            let (from, to) = match domain {
                Range::Positive => {
                    (low - learn(scope, "from", input, Guess::positive(axis.span(), POLE)), high)
                }
                _ => (low - margin, high + margin),
            };
            *mapping = Some(rescale(from, to));
            (low, high) = (((low - from) / (to - from)).settled(), ((high - from) / (to - from)).settled());
        }
        (*curve, changed) = (Expr::call("extended", [curve.clone(), pinned(low), pinned(high)]), true);
    }
    let mut inner = call.clone();
    inner.retype("warp", Expr::list(curves));
    let inner = inner.as_typed();
    if rescales.iter().all(Option::is_none) {
        return Ok(changed.then_some(inner));
    }
    let rescales = rescales
        .into_iter()
        .map(|mapping| mapping.unwrap_or_else(|| rescale(Trace::of(0.0), Trace::of(1.0))));
    Ok(Some(Expr::call("warped", [inner, Expr::list(rescales)])))
}

/// Whether a kernel depends on where zero is, while its inputs are measured from another origin.
pub fn needs_true_inputs(facts: &KernelFacts, call: &Call) -> bool {
    let depends_on_zero = match facts.origin {
        Origin::Followed => false,
        Origin::AddedBack => true,
        Origin::AsItsWarp => call.typed("warp").is_some_and(|warp| !warps::follows_origin(warp)),
    };
    depends_on_zero && call.scope.slots.iter().any(|slot| slot.origin != 0.0)
}

/// The kernel with each input's origin added back on. The expression does not show it, as it changes nothing.
pub fn shifted_back(kernel: Built<AnyKernel>, scope: &Scope) -> Result<Built<AnyKernel>> {
    let origins = (0..scope.inputs()).map(|input| scope.origin(input));
    let curves =
        origins.clone().map(|origin| Ok(AnyCurve::new(Shift::new(origin)?))).collect::<Result<_>>()?;
    let shifts = Code::array(
        origins
            .map(|origin| Code::new("warp::Shift", &[Code::float()], vec![Code::number(origin)]))
            .collect(),
    );
    let code = Code::new(
        "kernel::Warped",
        &[&scope.input_type(), kernel.code.ty(), shifts.ty()],
        vec![kernel.code.clone(), shifts.clone()],
    );
    let value = AnyKernel::new(Warped::<List, _, _>::new(kernel.value, warps::input_by_input(List(curves)))?);
    Ok(Built { value, code, expr: kernel.expr })
}
