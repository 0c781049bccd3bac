//! The C functions that are written from the core's own formulas, by tracing them.

use kriglet::classes::{squared_excess, to_probabilities};
use kriglet::field::Field;
use kriglet::kernel::Kernel;
use kriglet::mean::{Linear, Mean};
use kriglet::number::{EXP2_SERIES, Number, layers, series, tuned};
use kriglet::vector::sum;
use kriglet::warp::{Curve, Probit};

use super::function::Parameter::{InFlash, List, One};
use super::function::{Answer, Arrays, Function, Parameter};
use super::literal::CFloat;
use crate::Result;
use crate::catalogue::{self, Scope, Unknowns};
use crate::export::form::sum::Sum;
use crate::expr::{Expr, Form};
use crate::trace::{Folded, Trace, record, slopes, take_guards};

/// The names of the constants in a model's expression, after the calls and the arguments that they stand in.
type Names = Vec<(Trace, String)>;

fn name_values(expr: &Expr<Trace>, name: &str, names: &mut Names) {
    match &expr.form {
        Form::Number(value) => names.push((*value, name.into())),
        Form::Name(_) => {}
        Form::List(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| name_values(item, &format!("{name}_{index}"), names));
        }
        Form::Sum(parts) | Form::Product(parts) => {
            parts.iter().for_each(|part| name_values(part, "variance", names))
        }
        Form::Call(call, arguments) => {
            for (key, value) in arguments {
                name_values(value, &key.as_ref().map_or(name.into(), |key| format!("{call}_{key}")), names);
            }
        }
    }
}

fn written(float: CFloat, trace: impl FnOnce() -> Result<(Vec<Function>, Names)>) -> Result<String> {
    record(|| {
        let (functions, names) = trace()?;
        let folded =
            if float == CFloat::Float { Folded::new::<f32>(&names) } else { Folded::new::<f64>(&names) };
        let mut arrays = Arrays::default();
        let functions: Vec<String> =
            functions.iter().map(|function| function.write(&folded, float, &mut arrays)).collect();
        Ok(arrays.definitions().chain(functions).collect::<Vec<_>>().join("\n\n"))
    })
}

fn function(
    name: &'static str,
    comment: &'static str,
    parameters: Vec<Parameter>,
    answer: Answer,
) -> Function {
    Function { comment, name, is_hot: false, parameters, answer }
}

fn hot(function: Function) -> Function {
    Function { is_hot: true, ..function }
}

fn of_one(
    name: &'static str,
    comment: &'static str,
    argument: &'static str,
    formula: fn(Trace) -> Trace,
) -> Function {
    let x = Trace::inputs(1)[0];
    function(name, comment, vec![One(argument, x)], Answer::Returned(formula(x)))
}

/// The polynomials within the primitives.
pub fn polynomials() -> Result<String> {
    let exp2 = || {
        of_one("exp2_series", "2^x, for |x| up to a half.", "x", |x| series(x, EXP2_SERIES.map(Trace::of)))
    };
    Ok(written(CFloat::Double, || Ok((vec![exp2()], vec![])))? + "\n\n" + &single_polynomials()?)
}

fn single_polynomials() -> Result<String> {
    written(CFloat::Float, || {
        let functions = vec![
            of_one("log2_series", "log2(1 + z)/z - 1.", "z", |z| {
                series(z, tuned::LOG2_SERIES.map(Trace::of))
            }),
            of_one("sine_series", "sin(2 pi x)/x, where z is x squared.", "z", |z| {
                series(z, tuned::SINE_SERIES.map(Trace::of))
            }),
            of_one(
                "arcsine_near_zero",
                "(2/pi) asin x, for |x| up to a half.",
                "x",
                tuned::arcsine_near_zero,
            ),
            of_one(
                "arcsine_of_gap",
                "(2/pi) asin(1 - gap), for a gap up to a half.",
                "gap",
                tuned::arcsine_of_gap,
            ),
            of_one("erfc_f32", "erfc x.", "x", tuned::erfc),
        ];
        Ok((
            functions
                .into_iter()
                .enumerate()
                .map(|(index, own)| Function { is_hot: index < 4, ..own })
                .collect(),
            vec![],
        ))
    })
}

/// The expected improvement.
pub fn gain(float: CFloat) -> Result<String> {
    written(float, || {
        let [lead, spread] = std::array::from_fn(|_| Trace::inputs(1)[0]);
        let answer = Answer::Returned(kriglet::parts::expected_gain(lead, spread));
        let comment = "How far a value is expected to beat the best, where falling short counts as zero.";
        Ok((
            vec![function("expected_gain", comment, vec![One("lead", lead), One("spread", spread)], answer)],
            vec![],
        ))
    })
}

/// What turns so many `outputs` of log-odds into probabilities.
pub fn classes(float: CFloat, outputs: usize) -> Result<String> {
    written(float, || {
        let ([x, middle, per_span, excess], log_odds) =
            (std::array::from_fn(|_| Trace::inputs(1)[0]), Trace::inputs(outputs));
        let mut probabilities = [&[Trace::of(0.0)], &log_odds[..]].concat();
        to_probabilities(&mut probabilities, excess);
        let functions = vec![
            function(
                "squared_excess",
                "The square of how many spans x lies beyond the readings.",
                vec![One("x", x), One("middle", middle), One("per_span", per_span)],
                Answer::Returned(squared_excess(x, middle, per_span)),
            ),
            function(
                "to_probabilities",
                "Each class's probability. They fade to equal as the sum of the squared excesses reaches 1.",
                vec![List("log_odds", log_odds), One("excess", excess)],
                Answer::List("probabilities", probabilities),
            ),
        ];
        Ok((functions, vec![]))
    })
}

/// The kernel, the noise and the means with their slopes, and what else a kernel sum needs.
pub fn of_sum(own: &Sum) -> Result<String> {
    let float = CFloat::inner(own.format.precision);
    written(float, || {
        let (mut functions, names) = prior(own)?;
        let squashed = if float == CFloat::Float { "tanh_f32" } else { "tanh_f64" };
        functions.insert(0, of_one(squashed, "tanh x.", "x", layers::tanh));
        functions.extend(target_scale().into_iter().chain([
            plane(own.prior.frame.used.len()),
            of_one("normal_quantile", "The inverse of the normal distribution function.", "share", |share| {
                Curve::<Trace>::at(&Probit, share).expect("an input is checked only when it is known")
            }),
        ]));
        Ok((functions, names))
    })
}

fn prior(own: &Sum) -> Result<(Vec<Function>, Names)> {
    let (frame, traced) = (&own.prior.frame, |expr: &Expr| expr.map(&mut |&value| Trace::of(value)));
    let scope = Scope::new(&frame.columns, &frame.used, None, Unknowns::new(false, 0));
    let kernel = catalogue::kernel(&traced(&own.spec.kernel), &scope)?;
    let noise = catalogue::noise(&traced(&own.spec.noise), &scope)?;
    let means = own.spec.outputs.iter().map(|(mean, _)| catalogue::mean(&traced(mean), &scope));
    let (means, mut names) = (means.collect::<Result<Vec<_>>>()?, Names::new());
    name_values(&kernel.expr, "variance", &mut names);
    name_values(&noise.expr, "noise", &mut names);
    means.iter().for_each(|mean| name_values(&mean.expr, "mean", &mut names));

    let [x, direction] = [(); 2].map(|()| Trace::inputs(scope.inputs()));
    take_guards();
    let point = kernel.value.point(&x)?;
    // The tuned primitives do not all pass a NaN on.
    sum(point.iter().copied()).finite()?;
    let (point_guards, noise, noise_guards) = (take_guards(), noise.value.at(&x)?, take_guards());
    let means = means.iter().map(|mean| mean.value.at(&x)).collect::<kriglet::Result<Vec<Trace>>>()?;
    let [a, a_slopes, b] = [(); 3].map(|()| Trace::inputs(point.len()));
    let (pair, diagonal) = (kernel.value.pair(&a, &b), kernel.value.diagonal(&a));

    let seeded = |values: &[Trace], slopes: &[Trace]| {
        Vec::from_iter(values.iter().copied().zip(slopes.iter().copied()))
    };
    let of_query = slopes(seeded(&x, &direction), &[&point[..], &[noise], &means].concat());
    let of_pair = slopes(seeded(&a, &a_slopes), &[pair, diagonal]);
    // A list in C has at least one item.
    let padded = |list: &[Trace]| if list.is_empty() { vec![Trace::of(0.0)] } else { list.to_vec() };
    let list = |name, values: &[Trace]| List(name, values.to_vec());
    let functions = vec![
        function(
            "point_at",
            "The point at x: all that the kernel needs to know about one input.",
            vec![list("x", &x)],
            Answer::Guarded("kept", padded(&point), point_guards),
        ),
        hot(function(
            "load_point",
            "A stored point. Every second number belongs to the other point of its pair.",
            vec![InFlash("stored", b.clone(), 2)],
            Answer::List("kept", padded(&b)),
        )),
        hot(function(
            "covariance",
            "The kernel: the covariance of two points.",
            vec![list("a", &a), list("b", &b)],
            Answer::Returned(pair),
        )),
        function("variance_of", "The variance of a point.", vec![list("a", &a)], Answer::Returned(diagonal)),
        function(
            "noise_at",
            "The standard deviation of a reading about the function.",
            vec![list("x", &x)],
            Answer::Guarded("noise", vec![noise], noise_guards),
        ),
        function(
            "prior_means",
            "What each output is expected to be, far from the readings.",
            vec![list("x", &x)],
            Answer::List("means", means),
        ),
        function(
            "slopes_along",
            "The slopes of the point, then of the noise and then of each prior mean, in one direction.",
            vec![list("x", &x), list("direction", &direction)],
            Answer::List("slopes", of_query),
        ),
        hot(function(
            "covariance_slope",
            "The slope of the covariance, as the first point moves.",
            vec![list("a", &a), list("a_slopes", &a_slopes), list("b", &b)],
            Answer::Returned(of_pair[0]),
        )),
        function(
            "variance_slope",
            "The slope of a point's variance.",
            vec![list("a", &a), list("a_slopes", &a_slopes)],
            Answer::Returned(of_pair[1]),
        ),
    ];
    Ok((functions, names))
}

/// A unit's prior mean.
fn plane(inputs: usize) -> Function {
    let (coefficients, x) = (Trace::inputs(1 + inputs), Trace::inputs(inputs));
    let mean = Linear::unchecked(coefficients[0], catalogue::List(coefficients[1..].to_vec())).at(&x);
    let parameters = vec![InFlash("plane", coefficients, 1), List("x", x)];
    function(
        "plane_at",
        "A unit's prior mean, from its intercept and its slopes.",
        parameters,
        Answer::Returned(mean),
    )
}

/// From a target's logarithmic scale to its own units.
fn target_scale() -> [Function; 3] {
    let (knee, [warped, warped_slopes]) = (Trace::inputs(1)[0], [(); 2].map(|()| Trace::inputs(3)));
    let plain = kriglet::form::from_log_scale(knee, [warped[0], warped[1], warped[2]]);
    let plain_slopes = slopes(warped.iter().copied().zip(warped_slopes.iter().copied()), &plain);
    [
        function(
            "mean_off_scale",
            "A mean on a logarithmic scale, in the target's own units.",
            vec![One("knee", knee), One("place", warped[0])],
            Answer::Returned(plain[0]),
        ),
        function(
            "answer_off_scale",
            "A mean, std and latent_std on a logarithmic scale, in the target's own units.",
            vec![One("knee", knee), List("warped", warped.clone())],
            Answer::List("plain", plain.into()),
        ),
        function(
            "slopes_off_scale",
            "The slopes of those three.",
            vec![One("knee", knee), List("warped", warped), List("warped_slopes", warped_slopes)],
            Answer::List("plain", plain_slopes),
        ),
    ]
}
