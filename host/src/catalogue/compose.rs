//! Sums, products, and the variances that a fit gives them.

use kriglet::kernel::{Constant, Product, Sum};

use super::erased::{AnyKernel, List};
use super::facts::Variance;
use super::kernels::KERNELS;
use super::unknowns::{Belief, Guess};
use super::{Built, Code, Scope, bind, find, wrappers};
use crate::Result;
use crate::expr::{Expr, Form};
use crate::trace::Trace;

/// Builds a whole kernel or a term of a sum. In a fit it gets a learned variance if it has none.
pub fn kernel(expr: &Expr<Trace>, scope: &Scope) -> Result<Built<AnyKernel>> {
    if !scope.learning || has_variance(expr) {
        return part(expr, scope);
    }
    let mut factors = match &expr.form {
        Form::Product(factors) => factors.clone(),
        _ => vec![expr.clone()],
    };
    let variance = learned_variance(None, expr, scope);
    factors.insert(0, Expr::number(variance).pinned());
    part(&Form::Product(factors).into(), scope)
}

/// Builds a kernel as it stands.
pub fn part(expr: &Expr<Trace>, scope: &Scope) -> Result<Built<AnyKernel>> {
    let (expr, pinned) = expr.unpinned();
    let scope = &scope.pinned_if(pinned);
    match &expr.form {
        Form::Number(typed) => {
            let variance =
                if scope.learning { learned_variance(Some(typed.value()), expr, scope) } else { *typed };
            let constant = Constant::<List>::new(variance).map_err(|cause| expr.error(cause.to_string()))?;
            let code = Code::new("kernel::Constant", &[&scope.input_type()], vec![Code::number(variance)]);
            Ok(Built { value: AnyKernel::new(constant), code, expr: Expr::number(variance) })
        }
        Form::Sum(terms) => {
            let terms = terms.iter().map(|term| kernel(term, scope)).collect::<Result<_>>()?;
            Ok(combine(terms, Form::Sum, ("kernel::Sum", '+'), |a, b| AnyKernel::new(Sum(a, b))))
        }
        Form::Product(factors) => {
            let factors = wrappers::anchored(factors, scope);
            // The first factor that can carry the target's units does, and the others are of order one.
            let carrier = factors.iter().position(has_variance);
            let factor = |(index, factor)| {
                part(
                    factor,
                    &Scope { unit: if Some(index) == carrier { scope.unit } else { 1.0 }, ..scope.clone() },
                )
            };
            let factors = factors.iter().enumerate().map(factor).collect::<Result<_>>()?;
            Ok(combine(factors, Form::Product, ("kernel::Product", '*'), |a, b| {
                AnyKernel::new(Product(a, b))
            }))
        }
        _ => {
            let (entry, mut call) = bind(KERNELS, "kernel", expr, scope)?;
            if let Some(wrapped) = wrappers::for_kernel(&entry.facts, &call)? {
                return part(&wrapped, scope);
            }
            if wrappers::needs_true_inputs(&entry.facts, &call) {
                call.scope = scope.without_origin();
                return wrappers::shifted_back(entry.run(call)?, scope);
            }
            entry.run(call)
        }
    }
}

fn learned_variance(typed: Option<f64>, of: &Expr<Trace>, scope: &Scope) -> Trace {
    let name = format!("variance of {}", leading_name(of).unwrap_or("a term"));
    scope.unknowns.borrow_mut().learn(
        &name,
        typed,
        &Guess::positive(scope.unit, Belief::VARIANCE).in_role("variance"),
    )
}

/// The kernel that a wrapper is about.
fn wrapped(expr: &Expr<Trace>) -> Option<&Expr<Trace>> {
    find(KERNELS, expr).filter(|entry| entry.facts.variance == Variance::OfItsKernel)?;
    let (_, arguments) = expr.unpinned().0.as_call()?;
    let kernel = arguments
        .iter()
        .enumerate()
        .find(|(position, (key, _))| key.as_deref().map_or(*position == 0, |key| key == "kernel"));
    kernel.map(|(_, (_, kernel))| kernel)
}

fn leading_name(expr: &Expr<Trace>) -> Option<&str> {
    match &expr.unpinned().0.form {
        Form::Product(factors) => factors.iter().find_map(leading_name),
        _ => wrapped(expr).map_or(expr.unpinned().0.as_call().map(|(name, _)| name), leading_name),
    }
}

fn has_variance(expr: &Expr<Trace>) -> bool {
    match &expr.unpinned().0.form {
        Form::Number(_) | Form::Sum(_) => true,
        Form::Product(factors) => factors.iter().any(has_variance),
        _ if find(KERNELS, expr).is_some_and(|entry| entry.facts.variance == Variance::Own) => true,
        _ => wrapped(expr).is_some_and(has_variance),
    }
}

fn combine(
    parts: Vec<Built<AnyKernel>>,
    form: fn(Vec<Expr<Trace>>) -> Form<Trace>,
    (path, symbol): (&'static str, char),
    join: fn(AnyKernel, AnyKernel) -> AnyKernel,
) -> Built<AnyKernel> {
    let expr = form(parts.iter().map(|part| part.expr.clone()).collect()).into();
    let pairs = parts.into_iter().map(|part| (part.value, part.code));
    let joined = pairs.reduce(|a, b| (join(a.0, b.0), Code::operator(path, symbol, a.1, b.1)));
    let (value, code) = joined.expect("the parser makes no empty sum or product");
    Built { value, code, expr }
}
