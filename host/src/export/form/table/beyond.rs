//! A bound on the error bars past a table's reach.
//!
//! No posterior is wider than its prior, so the bound is the prior's standard deviation, with the distance between the
//! prior's mean and the one that the table holds on to. It is a power of the input's size.
//! The error bars of an average, or of a warped target, depend on the mean too, so the bound also covers those themselves.

use kriglet::Prediction;
use kriglet::number::Ranked;

use super::lattice::Lattice;
use super::source::{Source, thinned};
use super::spline::{crossed, indices};
use crate::export::agreement::Reference;
use crate::gp::{Answers, Posterior};

/// Allows for the places that are not looked at.
const MARGIN: f64 = 1.2;

/// For each output, the base-2 logarithm of the bound, and what that grows by each time that an input doubles.
pub fn bounds(source: &Source, lattice: &Lattice) -> Vec<[f64; 2]> {
    let (outputs, shape) = (source.model.outputs().len(), lattice.shape());
    let is_at_edge = |&point: &usize| {
        indices(&shape, point).iter().zip(&shape).any(|(&at, length)| at == 0 || at + 1 == *length)
    };
    let edge: Vec<usize> = (0..shape.iter().product()).filter(is_at_edge).collect();
    let held = |output: usize| {
        let means = &lattice.layers[output * lattice.layers.len() / outputs].goals.values;
        [f64::min, f64::max].map(|pick| edge.iter().map(|&point| means[point].value).fold(f64::NAN, pick))
    };
    let held: Vec<[f64; 2]> = (0..outputs).map(held).collect();
    // Past a float's last octave, the growth so far is taken to go on.
    let needs: Vec<Vec<f64>> =
        (0..256).map_while(|octaves| needed(source, lattice, &held, octaves)).collect();
    let line = |output: usize| {
        let Some((first, later)) = needs.split_first() else { return [0.0; 2] };
        let growth =
            later.iter().zip(1..).map(|(need, octaves)| (need[output] - first[output]) / f64::from(octaves));
        [first[output], growth.fold(0.0, f64::max)]
    };
    (0..outputs).map(line).collect()
}

/// The logarithm of each output's bound where no input is more octaves out than this, unless no float is so far.
fn needed(source: &Source, lattice: &Lattice, held: &[[f64; 2]], octaves: i32) -> Option<Vec<f64>> {
    let size = |input: usize| {
        let own = source.reach[input].ends.map(Ranked::octave).into_iter().max().unwrap_or(0);
        libm::ldexp(2.0, own - 1.0.octave() + octaves)
    };
    if octaves > 0 && (0..source.inputs()).all(|input| size(input) > 2.0 * f64::from(f32::MAX)) {
        return None;
    }
    let along = |input: usize| {
        let (reach, near) =
            (&source.reach[input], if octaves == 0 { 240 / source.inputs().pow(2) } else { 5 });
        let out = |(end, sign): (f64, f64)| {
            let steps = (0..if octaves == 0 { 8 } else { 1 })
                .map(move |step| end + (sign * size(input) - end) / f64::from(1 << step));
            steps.map(|x| x.clamp(reach.domain[0], reach.domain[1]))
        };
        thinned(&lattice.axes[input], near)
            .into_iter()
            .chain(reach.ends.into_iter().zip([-1.0, 1.0]).flat_map(out))
            .collect()
    };
    let axes: Vec<Vec<f64>> = (0..source.inputs()).map(along).collect();
    let is_out = |place: &Vec<f64>| {
        place.iter().zip(&source.reach).any(|(&x, reach)| x <= reach.ends[0] || reach.ends[1] <= x)
    };
    let x = source.framed(&crossed(&axes).filter(is_out).collect::<Vec<_>>());
    let (model, frame) = (source.model, source.model.frame());
    let mut guesses = frame.unwarped(model.warped_answers(x.as_ref(), Posterior::before_readings));
    if frame.is_warped() || !model.members().is_empty() {
        guesses.extend(model.reference_at(x.as_ref()));
    }
    let of_output = |(output, held): (usize, &[f64; 2])| {
        let at = |guess: &Answers| {
            let Ok(Prediction { mean, std, .. }) = guess.as_ref().map(|guess| guess[output]) else {
                return f64::MAX;
            };
            let apart = held.iter().map(|held| (held - mean).abs()).fold(0.0, f64::max);
            (MARGIN * std.hypot(source.coarsening.error(output, std)).hypot(apart / 2.0))
                .clamp(f64::MIN_POSITIVE, f64::MAX)
        };
        guesses.iter().map(at).fold(0.0, f64::max).log2()
    };
    Some(held.iter().enumerate().map(of_output).collect())
}
