//! The entries that come from neural networks and layered GPs.

use faer::{Mat, Side};
use kriglet::kernel::{self, Activation, Erf, Kernel, Relu};
use kriglet::number::Number;
use kriglet::vector::{dot, squared_distance, sum};
use kriglet::{field, warp};
use rand::RngExt;

use super::erased::{AnyField, AnyKernel, AnyWarp, List};
use super::facts::LayerFacts;
use super::kernels::{Made, product_weight};
use super::unknowns::{Belief, Guess};
use super::{Call, Code, Entry, Scope, fields, short};
use crate::Result;
use crate::expr::Expr;
use crate::limits::{INPUTS, WEIGHTS};
use crate::trace::Trace;

pub const WARPS: &[Entry<AnyWarp, LayerFacts>] = &[
    Entry {
        name: "net",
        parameters: &["hidden", "out", "weights"],
        build: |call| {
            let out = call.whole("out", call.in_a_fit(call.scope.inputs().min(2)), 1..=INPUTS.most)?;
            net(call, out, |_| Trace::of(0.0), 1.0)
        },
        facts: LayerFacts { follows_origin: true, folds: true },
        trials: &[("net([2], 2, weights=[$[2d+8]])", "net([3, 2], 2)")],
    },
    Entry {
        name: "latent_gp",
        parameters: &["points", "out", "weights"],
        build: |call| {
            let (scope, out) =
                (call.scope.clone(), call.whole("out", Some(call.scope.inputs()), 1..=INPUTS.most)?);
            let size = |output: usize| if output < scope.inputs() { scope.axis(output).std } else { 1.0 };
            let (layer, code) = gp_layer(call, (0..out).map(size).collect(), |_| Trace::of(0.0))?;
            Ok((AnyWarp::new(warp::LatentGp(layer)), Code::tuple("warp::LatentGp", vec![code])))
        },
        facts: LayerFacts { follows_origin: false, folds: false },
        trials: &[("latent_gp(2, 2, weights=[$L, $[2d+6]])", "latent_gp(4)")],
    },
];

/// A network's weight on products of inputs. Large values make a sharp knee, so they act as a short scale.
const SHARPNESS: Belief = Belief::size(1.0, -14.0, 16.0).with_scale(-2.0);
const BIAS: Belief = Belief::size(0.0, -14.0, 14.0).with_scale(-1.0);

pub fn mixes_inputs(warp: &Expr<Trace>) -> bool {
    super::find(WARPS, warp).is_some()
}

fn arcsine(weight: Vec<Trace>, bias: Trace) -> Made {
    let code = Code::new(
        "kernel::Mlp",
        &[&Code::vector(weight.len())],
        vec![Code::numbers(&weight), Code::number(bias)],
    );
    Ok((AnyKernel::new(kernel::Mlp::new(List(weight), bias)?), code))
}

fn weight_and_bias(call: &mut Call) -> Result<(Vec<Trace>, Trace)> {
    let weight = call.per_input("weight", |scope, input| product_weight(scope, input, SHARPNESS))?;
    Ok((weight.0, call.number("bias", Guess::positive(1.0, BIAS))?))
}

pub fn mlp(call: &mut Call) -> Made {
    let (weight, bias) = weight_and_bias(call)?;
    arcsine(weight, bias)
}

pub fn neural_net(call: &mut Call) -> Made {
    let twice = |value: Trace| (value + value).settled();
    if call.typed("sigma").is_none() {
        let (weight, bias) = weight_and_bias(call)?;
        return arcsine(weight.into_iter().map(twice).collect(), twice(bias));
    }
    if call.typed("weight").or(call.typed("bias")).is_some() {
        return Err(call.error("sigma", "give either `sigma`, or `weight` and `bias`"));
    }
    let (size, rows) = (call.scope.inputs() + 1, sigma_factor(call)?);
    let (layer, layer_code) = dense(rows.iter().map(|row| (row[1..].to_vec(), row[0])).collect())?;
    let (inner, inner_code) = arcsine(vec![Trace::of(2.0); size], Trace::of(0.0))?;
    let code = Code::new(
        "kernel::Warped",
        &[&call.scope.input_type(), inner_code.ty(), layer_code.ty()],
        vec![inner_code.clone(), layer_code.clone()],
    );
    Ok((AnyKernel::new(kernel::Warped::<List, _, _>::new(inner, layer)?), code))
}

/// The rows of U, with Σ = UᵀU. A fit learns U, so that Σ stays valid.
fn sigma_factor(call: &mut Call) -> Result<Vec<Vec<Trace>>> {
    let (size, scope) = (call.scope.inputs() + 1, call.scope.clone());
    let typed = call.required("sigma")?;
    let rows: Vec<_> = Call::items(&typed)
        .unwrap_or_default()
        .iter()
        .map(|row| Call::items(row).unwrap_or_default())
        .collect();
    let number = |entry: &Expr<Trace>| {
        if let crate::expr::Form::Number(value) = entry.unpinned().0.form { Some(value) } else { None }
    };
    let sigma: Vec<Trace> = rows.iter().flatten().filter_map(number).collect();
    if rows.len() != size || sigma.len() != size * size || rows.iter().any(|row| row.len() != size) {
        return Err(call.error(
            "sigma",
            format!("`sigma` must be {size} lists of {size} numbers: the bias, then each input"),
        ));
    }
    let mut factor: Vec<f64> = sigma.iter().map(|entry| entry.value()).collect();
    kernel::factor_sigma(&mut factor, size)?;
    let learning = scope.learning && !rows.iter().flatten().any(|entry| entry.unpinned().1);
    let entry = |row: usize, column: usize| {
        let (start, unit) = (
            factor[row * size + column],
            column.checked_sub(1).map_or(1.0, |input| scope.power(input).sqrt().recip()),
        );
        let guess =
            Guess::real(Trace::of(0.0), unit, Belief { spread: 30.0, ..Belief::size(0.0, -3e3, 3e3) });
        let name = format!("neural_net.sigma factor[{row}, {column}]");
        if learning && row <= column {
            scope.unknowns.borrow_mut().learn(&name, Some(start), &guess)
        } else {
            Trace::of(start)
        }
    };
    let upper: Vec<Vec<Trace>> =
        (0..size).map(|row| (0..size).map(|column| entry(row, column)).collect()).collect();
    let product = |i: usize, j: usize| {
        if learning { sum(upper.iter().map(|row| row[i] * row[j])) } else { sigma[i * size + j] }
    };
    call.note(
        "sigma",
        Expr::list((0..size).map(|i| Expr::list((0..size).map(|j| Expr::number(product(i, j)))))),
    );
    Ok(upper)
}

pub fn wide_net<const TANGENT: bool>(call: &mut Call) -> Made {
    match call.choice("activation", &["relu", "erf"], call.in_a_fit("relu"))? {
        "relu" => wide_net_of::<_, TANGENT>(call, Relu, "kernel::Relu"),
        _ => wide_net_of::<_, TANGENT>(call, Erf, "kernel::Erf"),
    }
}

fn wide_net_of<A: Activation + Copy + 'static, const TANGENT: bool>(
    call: &mut Call,
    activation: A,
    name: &str,
) -> Made {
    let depth = call.whole("depth", call.in_a_fit(2), 1..=32)?;
    call.codes.push(Code::text(format!("[{name}; {depth}]"), format!("[{name}; {depth}]")));
    let weight =
        call.number("weight", Guess::positive(1.0, Belief::size(0.7, -6.0, 6.0).with_scale(-0.5)))?;
    let bias = call.number("bias", Guess::positive(1.0, Belief::size(-1.0, -12.0, 8.0)))?;
    let kernel = kernel::WideNet::<List, _, TANGENT>::new(List(vec![activation; depth]), weight, bias)?;
    let path = if TANGENT { "kernel::NeuralTangent" } else { "kernel::DeepNet" };
    Ok((AnyKernel::new(kernel), call.code(path, &[&call.scope.input_type(), call.codes[0].ty()])))
}

type Dense = warp::Dense<List<List>, List>;
/// One output's weights and bias.
type Row = (Vec<Trace>, Trace);

fn dense(rows: Vec<Row>) -> Result<(Dense, Code)> {
    let (weights, bias): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let codes =
        vec![Code::array(weights.iter().map(|row| Code::numbers(row)).collect()), Code::numbers(&bias)];
    let code = Code::new("warp::Dense", &[codes[0].ty(), codes[1].ty()], codes.clone());
    Ok((warp::Dense::new(List(weights.into_iter().map(List).collect()), List(bias))?, code))
}

/// These layers, given each one's weights as whole numbers of its step.
fn net16(layers: &[Vec<Row>], table: Vec<(Vec<i16>, f64)>) -> Result<(AnyWarp, Code)> {
    let steps: Vec<(u16, Trace)> =
        layers.iter().zip(&table).map(|(rows, table)| (rows.len() as u16, Trace::of(table.1))).collect();
    let weights: Vec<i16> = table.into_iter().flat_map(|table| table.0).collect();
    let bias: Vec<Trace> = layers.iter().flatten().map(|row| row.1).collect();
    let step = |(width, step): &(u16, Trace)| {
        Code::text(format!("(u16, {})", Code::float()), format!("({width}, {:?})", step.value()))
    };
    let codes = vec![
        Code::array(steps.iter().map(step).collect()),
        Code::array(weights.iter().map(|weight| Code::text("i16", weight)).collect()),
        Code::numbers(&bias),
    ];
    let output = Code::vector(layers[layers.len() - 1].len());
    let code =
        Code::new("warp::Net16", &[&output, codes[0].ty(), codes[1].ty(), codes[2].ty()], codes.clone());
    Ok((AnyWarp::new(warp::Net16::<List, _, _, _>::new(List(steps), List(weights), List(bias))?), code))
}

/// The flat list of `count` weights in a model file, or else those that `learn` sets up.
fn weights(
    call: &mut Call,
    count: usize,
    learn: impl FnOnce(&Scope) -> Vec<Trace>,
) -> Result<std::vec::IntoIter<Trace>> {
    WEIGHTS.check(count)?;
    let weights = match call.typed_numbers("weights")? {
        Some(typed) if typed.len() == count => typed.into_iter().map(Trace::of).collect(),
        Some(_) => return Err(call.error("weights", format!("`weights` must list {count} numbers"))),
        None if call.scope.learning => learn(&call.scope),
        None => {
            return Err(call.error(
                "weights",
                "its weights come from a fit, and live in the model file; use that, or fit it",
            ));
        }
    };
    call.note("weights", Expr::list(weights.iter().copied().map(Expr::number)));
    Ok(weights.into_iter())
}

fn take_rows(weights: &mut impl Iterator<Item = Trace>, inputs: usize, outputs: usize) -> Vec<Row> {
    let mut row =
        || (weights.by_ref().take(inputs).collect(), weights.next().expect("the weights were counted"));
    (0..outputs).map(|_| row()).collect()
}

/// A weight with a standard normal prior, which starts at random within `reach` of zero.
fn standard_weight(scope: &Scope, of: &str, reach: f64) -> Trace {
    let mut unknowns = scope.unknowns.borrow_mut();
    let (start, name) = (
        reach * unknowns.rng.random_range(-1.0..1.0),
        format!("{} {of}.weights[{}]", scope.role, unknowns.list.len()),
    );
    unknowns.coordinate(name.trim_start(), Some(start), Belief::shape(0.0, 1.0, 30.0), None)
}

/// `level` gives the bias of the last layer, whose weights start within `reach` of zero.
fn net(call: &mut Call, out: usize, level: impl Fn(&Scope) -> Trace, reach: f64) -> Result<(AnyWarp, Code)> {
    let hidden =
        call.typed_numbers("hidden")?.map_or_else(|| call.typed_or("hidden", "").map(|_| vec![8.0]), Ok)?;
    let mut sizes = vec![call.scope.inputs()];
    for &width in &hidden {
        sizes.push(call.as_whole("hidden", width, 1..=WEIGHTS.most)?);
    }
    if !(1..=16).contains(&hidden.len()) {
        return Err(call.error("hidden", "`hidden` must list from 1 to 16 layers"));
    }
    sizes.push(out);
    call.note("hidden", Expr::list(hidden.iter().map(|&width| Expr::number(Trace::of(width)))));

    let count = sizes.windows(2).map(|layer| (layer[0] + 1) * layer[1]).sum();
    let mut flat = weights(call, count, |scope| {
        let mut flat = Vec::new();
        for (depth, layer) in sizes.windows(2).enumerate() {
            let (first, last) = (depth == 0, depth == sizes.len() - 2);
            for _ in 0..layer[1] {
                // The first layer takes the inputs in their own units, so their centre and spread go into it.
                let gain =
                    |input| if first { 2.0 / scope.length(input) } else { (layer[0] as f64).sqrt().recip() };
                let weight = |input| {
                    Trace::of(gain(input)) * standard_weight(scope, "net", if last { reach } else { 1.0 })
                };
                let row: Vec<Trace> = (0..layer[0]).map(weight).collect();
                let middle = (0..layer[0])
                    .filter(|_| first)
                    .map(|input| row[input] * Trace::of(scope.axis(input).mean));
                let bias = if last {
                    level(scope)
                } else {
                    Trace::of(1.5) * standard_weight(scope, "net", 0.7) - sum(middle)
                };
                flat.extend(row.into_iter().chain([bias]));
            }
        }
        flat
    })?;

    let mut layers: Vec<Vec<Row>> =
        sizes.windows(2).map(|layer| take_rows(&mut flat, layer[0], layer[1])).collect();
    let origin: Vec<Trace> = (0..sizes[0]).map(|input| call.scope.origin(input)).collect();
    layers[0].iter_mut().for_each(|(weights, bias)| *bias = (*bias + dot(weights, &origin)).settled());
    // Weights that are still being learned will not stay whole numbers of a step.
    let can_be_short = call.typed("weights").is_some() && short::is_worthwhile(count);
    let in_16_bits = |rows: &Vec<Row>| {
        short::exactly(&rows.iter().flat_map(|row| &row.0).map(|weight| weight.value()).collect::<Vec<_>>())
    };
    let mut table: Vec<_> = layers.iter().rev().map_while(in_16_bits).filter(|_| can_be_short).collect();
    table.reverse();
    let last = (!table.is_empty()).then(|| net16(&layers.split_off(layers.len() - table.len()), table));
    let layers = layers
        .into_iter()
        .map(|rows| dense(rows).map(|(layer, code)| (AnyWarp::new(layer), code)))
        .chain(last);
    let stack = |rest: (AnyWarp, Code), hidden: (AnyWarp, Code)| {
        (AnyWarp::new(warp::Net(hidden.0, rest.0)), Code::tuple("warp::Net", vec![hidden.1, rest.1]))
    };
    Ok(layers
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .rev()
        .reduce(stack)
        .expect("there are at least two layers"))
}

fn field_level(scope: &Scope) -> Trace {
    scope.unknowns.borrow_mut().learn(&scope.role, None, &fields::log_level(scope, Trace::of(0.0)))
}

fn exponential((log, code): (AnyWarp, Code)) -> (AnyField, Code) {
    (AnyField::new(field::Exp(log)), Code::tuple("field::Exp", vec![code]))
}

pub fn net_field(call: &mut Call) -> fields::Made {
    net(call, 1, field_level, 0.1).map(exponential)
}

pub fn latent_field(call: &mut Call) -> fields::Made {
    gp_layer(call, vec![1.0], field_level).map(exponential)
}

/// A GP layer whose outputs are expected to vary by `sizes` about `level`. Its weights are its length-scales,
/// its points, and then each output's row.
fn gp_layer(call: &mut Call, sizes: Vec<f64>, level: impl Fn(&Scope) -> Trace) -> Result<(AnyWarp, Code)> {
    let (inputs, count) = (call.scope.inputs(), call.whole("points", call.in_a_fit(8), 2..=256)?);
    let mut flat = weights(call, inputs * (count + 1) + sizes.len() * (count + 1), |scope| {
        let (points, spacing) = spread_points(scope, count);
        let learn = |what: String, guess| {
            scope.unknowns.borrow_mut().learn(
                format!("{} latent_gp.{what}", scope.role).trim_start(),
                None,
                &guess,
            )
        };
        let width = |input: usize| spacing * scope.axis(input).std;
        let mut flat: Vec<Trace> = (0..inputs)
            .map(|input| {
                learn(
                    format!("lengthscale[{input}]"),
                    Guess::positive(width(input), Belief::shape(0.0, 0.3, 3.0)),
                )
            })
            .collect();
        for (index, point) in points.iter().enumerate() {
            let place = |input: usize| {
                Guess::real(
                    Trace::of(scope.axis(input).mean + point[input] * scope.axis(input).std),
                    width(input),
                    Belief::shape(0.0, 0.2, 3.0),
                )
            };
            flat.extend((0..inputs).map(|input| learn(format!("points[{index}, {input}]"), place(input))));
        }
        // With weights L⁻ᵀu and a standard normal u, the layer's prior is that of a GP at the points.
        let rbf = kernel::Rbf::new([spacing]).expect("the spacing is positive");
        let gram = Mat::from_fn(count, count, |i, j| {
            let distance = squared_distance::<f64>(&points[i], &points[j]).sqrt();
            rbf.covariance(&[0.0], &[distance]).expect("the points are finite")
                + if i == j { 1e-3 } else { 0.0 }
        });
        let mut inverse = Mat::<f64>::identity(count, count);
        gram.llt(Side::Lower)
            .expect("the jitter keeps it definite")
            .L()
            .solve_lower_triangular_in_place(&mut inverse);
        for &size in &sizes {
            let u: Vec<Trace> = (0..count).map(|_| standard_weight(scope, "latent_gp", 0.05)).collect();
            flat.extend(
                (0..count).map(|i| sum((i..count).map(|j| Trace::of(size * inverse[(j, i)]) * u[j]))),
            );
            flat.push(level(scope));
        }
        flat
    })?;

    let lengthscale: Vec<Trace> = flat.by_ref().take(inputs).collect();
    let mut point =
        || (0..inputs).zip(&mut flat).map(|(input, at)| (at - call.scope.origin(input)).settled()).collect();
    let points: Vec<Vec<Trace>> = (0..count).map(|_| point()).collect();
    let (readout, readout_code) = dense(take_rows(&mut flat, count, sizes.len()))?;
    let input = call.scope.input_type();
    let codes = vec![
        Code::new("kernel::Rbf", &[&input], vec![Code::numbers(&lengthscale)]),
        Code::array(points.iter().map(|point| Code::numbers(point)).collect()),
        readout_code,
    ];
    let code = Code::new("warp::GpLayer", &[&input, codes[1].ty(), codes[2].ty()], codes.clone());
    let layer = warp::GpLayer::new(
        kernel::Rbf::new(List(lengthscale))?,
        List(points.into_iter().map(List).collect()),
        readout,
    )?;
    Ok((AnyWarp::new(layer), code))
}

/// Points that cover the data, in standard deviations from its middle, and a length-scale that joins them up.
fn spread_points(scope: &Scope, count: usize) -> (Vec<Vec<f64>>, f64) {
    let standard = |input: usize, x: f64| (x - scope.axis(input).mean) / scope.axis(input).std;
    let points: Vec<Vec<f64>> = if scope.inputs() == 1 {
        scope
            .axis(0)
            .places((0..count).map(|index| index as f64 / (count - 1) as f64))
            .into_iter()
            .map(|x| vec![standard(0, x)])
            .collect()
    } else {
        let row = |row: usize| {
            (0..scope.inputs()).map(|input| standard(input, scope.axis(input).values[row])).collect()
        };
        crate::spread::centres(&(0..scope.target.values.len()).map(row).collect::<Vec<_>>(), count)
    };
    let nearest = |a: &Vec<f64>| {
        points.iter().map(|b| kriglet::vector::distance(a, b)).filter(|&gap| gap > 0.0).fold(4.0, f64::min)
    };
    let spacing = 1.2 * points.iter().map(nearest).sum::<f64>() / count as f64;
    (points, spacing)
}
