//! A network's weights in 16 bits. A layer is stored so whenever its weights are whole numbers of one step.

use crate::expr::{Argument, Expr, Form};

/// Whether a network of so many weights saves more in its table than the loop over that takes.
pub fn is_worthwhile(weights: usize) -> bool {
    weights > 64
}

/// The least power of two in which the largest of the weights takes 16 bits.
fn step(weights: &[f64]) -> f64 {
    let largest = weights.iter().fold(0.0, |largest: f64, weight| largest.max(weight.abs()));
    (largest / f64::from(i16::MAX)).log2().ceil().max(-100.0).exp2()
}

/// One layer's weights as whole numbers and their step, if that loses nothing.
pub fn exactly(weights: &[f64]) -> Option<(Vec<i16>, f64)> {
    let step = step(weights);
    let whole =
        |weight: &f64| Some((weight / step) as i16).filter(|&whole| f64::from(whole) * step == *weight);
    Some((weights.iter().map(whole).collect::<Option<_>>()?, step))
}

fn numbers(arguments: &[Argument<f64>], wanted: &str) -> Vec<f64> {
    let mut numbers = Vec::new();
    let typed = arguments.iter().filter(|argument| argument.0.as_deref() == Some(wanted));
    typed.for_each(|argument| _ = argument.1.map(&mut |&number| numbers.push(number)));
    numbers
}

/// The weights and the hidden units of the networks in a fitted expression that are large enough to be tables.
pub fn size(expr: &Expr) -> (usize, usize) {
    let add = |a: (usize, usize), b: (usize, usize)| (a.0 + b.0, a.1 + b.1);
    match &expr.form {
        Form::Call(name, arguments) if name == "net" => match numbers(arguments, "weights").len() {
            weights if is_worthwhile(weights) => {
                (weights, numbers(arguments, "hidden").iter().sum::<f64>() as usize)
            }
            _ => (0, 0),
        },
        Form::Call(_, arguments) => arguments.iter().map(|argument| size(&argument.1)).fold((0, 0), add),
        Form::List(items) | Form::Sum(items) | Form::Product(items) => {
            items.iter().map(size).fold((0, 0), add)
        }
        Form::Number(_) | Form::Name(_) => (0, 0),
    }
}

/// The expression with the weights of each `net` rounded to 16 bits, from the layer with this number on.
pub fn rounded(expr: &Expr, first_layer: usize) -> Expr {
    let each = |items: &[Expr]| items.iter().map(|item| rounded(item, first_layer)).collect();
    let form = match &expr.form {
        Form::List(items) => Form::List(each(items)),
        Form::Sum(terms) => Form::Sum(each(terms)),
        Form::Product(factors) => Form::Product(each(factors)),
        Form::Call(name, arguments) => {
            let numbers = |wanted| numbers(arguments, wanted);
            let argument = |(key, value): &(Option<String>, Expr)| match (name.as_str(), key.as_deref()) {
                ("net", Some("weights")) => {
                    // A field has one output, and does not say so.
                    let widths = [numbers("hidden"), vec![numbers("out").pop().unwrap_or(1.0)]].concat();
                    let widths: Vec<usize> = widths.into_iter().map(|width| width as usize).collect();
                    let weights = round_layers(numbers("weights"), &widths, first_layer);
                    (key.clone(), Expr::list(weights.into_iter().map(Expr::number)))
                }
                _ => (key.clone(), rounded(value, first_layer)),
            };
            Form::Call(name.clone(), arguments.iter().map(argument).collect())
        }
        form => form.clone(),
    };
    form.into()
}

/// `flat` lists each unit's weights and then its bias, for layers of these widths.
fn round_layers(mut flat: Vec<f64>, widths: &[usize], first_layer: usize) -> Vec<f64> {
    if !is_worthwhile(flat.len()) {
        return flat;
    }
    let mut earlier = &mut flat[..];
    for (layer, &width) in widths.iter().enumerate().skip(first_layer).rev() {
        let row = layer.checked_sub(1).map_or(earlier.len() / width, |before| widths[before] + 1);
        let own;
        (earlier, own) = earlier.split_at_mut(earlier.len() - row * width);
        let step = step(&own.chunks(row).flat_map(|unit| &unit[..row - 1]).copied().collect::<Vec<_>>());
        for weight in own.chunks_mut(row).flat_map(|unit| &mut unit[..row - 1]) {
            *weight = (*weight / step).round() * step;
        }
    }
    flat
}
