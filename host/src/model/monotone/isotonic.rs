//! The nearest values that are monotone.

use super::grid::{lines, stride};

/// The rising sequence that is nearest in weighted squares: neighbours that are out of order are pooled.
fn rising(items: impl Iterator<Item = (f64, f64)>) -> impl Iterator<Item = f64> {
    let mut pools: Vec<(f64, f64, usize)> = Vec::new();
    for (mut mean, mut weight) in items {
        let mut count = 1;
        while let Some(before) = pools.pop_if(|before| before.0 > mean) {
            mean += (before.0 - mean) * before.1 / (before.1 + weight);
            (weight, count) = (weight + before.1, count + before.2);
        }
        pools.push((mean, weight, count));
    }
    pools.into_iter().flat_map(|(mean, _, count)| std::iter::repeat_n(mean, count))
}

/// Makes the values monotone along one input after another. With several, Dykstra's corrections lead to the nearest
/// values that are monotone along all, and [`enforce`] does away with what is left.
pub fn project(values: &mut [f64], weights: &[f64], shape: &[usize], directions: &[i32]) {
    let inputs: Vec<usize> = (0..shape.len()).filter(|&input| directions[input] != 0).collect();
    let mut corrections = vec![vec![0.0; values.len()]; inputs.len()];
    for _ in 0..if inputs.len() == 1 { 1 } else { 50 } {
        for (&input, corrections) in inputs.iter().zip(&mut corrections) {
            let (step, sign) = (stride(shape, input), f64::from(directions[input]));
            for first in lines(shape, input) {
                let places = (0..shape[input]).map(|knot| first + knot * step);
                let wanted: Vec<f64> =
                    places.clone().map(|place| values[place] + corrections[place]).collect();
                let found = rising(
                    wanted.iter().zip(places.clone()).map(|(value, place)| (sign * value, weights[place])),
                );
                for ((place, wanted), found) in places.zip(&wanted).zip(found) {
                    (values[place], corrections[place]) = (sign * found, wanted - sign * found);
                }
            }
        }
    }
}

/// Raises each value to the greatest that must not be above it. That along one input keeps the order along the others.
pub fn enforce(values: &mut [i32], shape: &[usize], directions: &[i32]) {
    for input in (0..shape.len()).filter(|&input| directions[input] != 0) {
        for first in lines(shape, input) {
            let (mut greatest, count) = (i32::MIN, shape[input]);
            for knot in (0..count).map(|knot| if directions[input] > 0 { knot } else { count - 1 - knot }) {
                let value = &mut values[first + knot * stride(shape, input)];
                greatest = greatest.max(*value);
                *value = greatest;
            }
        }
    }
}
