//! Checks every cell of a table densely, in the chip's arithmetic.

use rayon::prelude::*;

use super::knots::Fitter;
use super::source::Source;
use super::spline::indices;
use super::stored::Arrays;
use crate::Result;
use crate::export::agreement::{Bounds, miss};

/// A place where the table uses more of the tolerance than it may.
pub struct Fault {
    pub place: Vec<f64>,
    pub miss: f64,
    /// The share of the tolerance that rounding took there, in the mean.
    pub rounding: f64,
}

/// The places along one input. Among the readings most fall between floats, so the rounding of the input counts too.
fn places(source: &Source, fitter: &Fitter, input: usize) -> Vec<f64> {
    let ([low, high], reach, count) = (source.range(input), &source.reach[input], fitter.plan.checks);
    if reach.is_binary {
        return reach.ends.into();
    }
    let across = |pair: &[super::spline::Knot]| {
        let (from, to, is_step) = (pair[0].at, pair[1].at, pair[1].repeats == 4);
        let last = is_step.then(|| source.format.precision.next(to, -1.0));
        (0..count).map(move |step| from + (to - from) * step as f64 / count as f64).chain(last)
    };
    let all = fitter.knots[input].windows(2).flat_map(across).chain([reach.ends[1]]);
    all.map(|x| if (low..=high).contains(&x) { x } else { source.format.precision.carried(x) }).collect()
}

/// The largest share of the tolerance that the table takes, and the places where that is too much. `exact` is the same
/// table with no rounding.
pub fn check(
    source: &Source,
    fitter: &Fitter,
    table: &dyn Arrays,
    exact: &dyn Arrays,
) -> Result<(f64, Vec<Fault>)> {
    const BATCH: usize = 1 << 15;
    let axes: Vec<Vec<f64>> = (0..source.inputs()).map(|input| places(source, fitter, input)).collect();
    let (shape, precision) = (axes.iter().map(Vec::len).collect::<Vec<_>>(), source.format.precision);
    let cells: usize = shape.iter().product();
    let place = |point: usize| match point.checked_sub(cells) {
        Some(reading) => source.readings[reading].clone(),
        None => indices(&shape, point).iter().zip(&axes).map(|(&index, axis)| axis[index]).collect(),
    };
    let judge = |(place, bounds): (Vec<f64>, Vec<Bounds>)| {
        let passed: Vec<f64> = place.iter().map(|&x| precision.carried(x)).collect();
        let Ok(answers) = table.answers(&passed).and_then(|answers| precision.carried_answers(answers))
        else {
            return Fault { place, miss: f64::INFINITY, rounding: f64::INFINITY };
        };
        let (miss, mut rounding) = (miss(&answers, &bounds, source.format.mean_only), 0.0f64);
        if miss > fitter.plan.limit {
            for ((chip, exact), [[low, high], ..]) in
                answers.iter().zip(exact.answers(&place).into_iter().flatten()).zip(bounds)
            {
                rounding = rounding.max(2.0 * (chip.mean - exact.mean).abs() / (high - low));
            }
        }
        Fault { place, miss, rounding }
    };
    // A unit's readings may lie beyond its golden model's reach.
    let is_reached = |place: &Vec<f64>| {
        place.iter().zip(&source.reach).all(|(&x, reach)| reach.ends[0] <= x && x <= reach.ends[1])
    };
    let (count, mut worst, mut faults) = (cells + source.readings.len(), 0.0f64, Vec::new());
    for start in (0..count).step_by(BATCH) {
        let beside_steps = |place: Vec<f64>| {
            place
                .into_iter()
                .enumerate()
                .map(|(input, x)| fitter.lattice.beside_steps(input, x, precision.carried(x)))
                .collect()
        };
        let places: Vec<Vec<f64>> =
            (start..count.min(start + BATCH)).map(place).filter(is_reached).map(beside_steps).collect();
        let bounds = source.bounds(&places)?;
        let judged: Vec<Fault> = places.into_par_iter().zip(bounds).map(judge).collect();
        worst = judged.iter().fold(worst, |worst, fault| worst.max(fault.miss));
        faults.extend(judged.into_iter().filter(|fault| fault.miss > fitter.plan.limit));
    }
    Ok((worst, faults))
}
