//! Finds the kinks and the steps of a model, which smooth pieces could follow only by crowding around them.

use super::source::{Source, boundary, sorted, thinned};
use super::spline::Knot;
use crate::Result;
use crate::spread::grid;

/// The readings that a corner is looked at from, in the other inputs.
const VIEWS: usize = 12;

/// The first value past each place where a formula takes another branch, as at the edge of a `steps` field.
fn branch_points(source: &Source, input: usize) -> Vec<f64> {
    let branches = |x: f64| {
        let framed = source.framed(&[source.moved(input, x)]);
        let x: Vec<f64> = framed.row(0).iter().copied().collect();
        source
            .model
            .posteriors()
            .iter()
            .flat_map(|posterior| posterior.prior.branches(&x))
            .collect::<Vec<_>>()
    };
    let [low, high] = source.reach[input].ends;
    let (scan, mut found) =
        (sorted(grid(low, high, 200).into_iter().chain(thinned(&source.settings[input], 200))), vec![]);
    for pair in scan.windows(2) {
        let (mut from, last) = (pair[0], branches(pair[1]));
        // Rounding can make a branch flicker, so the search between two places is bounded.
        for _ in 0..16 {
            let first = branches(from);
            if first == last {
                break;
            }
            from = boundary(from, pair[1], |x| branches(x) == first)[1];
            found.push(from);
        }
    }
    found
}

/// The corners along one input that are too large for the tolerance to hide, each where the model has it.
pub fn corners(source: &Source, input: usize) -> Result<Vec<Knot>> {
    let ([low, high], carried) = (source.reach[input].ends, |x| source.format.precision.carried(x));
    // A rough kernel has a kink at each of its points, which in more inputs is no line that knots could follow.
    let basis = &source.model.posterior.basis.x;
    let offset = source.framed(&[vec![0.0; source.inputs()]])[(0, input)];
    let points = (0..basis.nrows()).filter(|_| source.inputs() == 1).map(|row| basis[(row, input)] - offset);
    let branches = branch_points(source, input);
    let mut places =
        sorted(branches.iter().copied().chain(points).filter(|&x| low < carried(x) && carried(x) < high));
    // Of those that share a float, a step must stay where it is.
    places.dedup_by(|later, kept| {
        let is_same = carried(*later) == carried(*kept);
        *kept = if is_same && branches.contains(later) { *later } else { *kept };
        is_same
    });
    let views = thinned(&source.readings, if source.inputs() == 1 { 1 } else { VIEWS });
    let around = |(index, &at): (usize, &f64)| {
        let (before, after) =
            (index.checked_sub(1).map_or(low, |index| places[index]), places.get(index + 1).unwrap_or(&high));
        let step = (at - before).min(after - at) / STEPS;
        let xs = [at - 2.0 * step, at - step, at - 1e-6 * step, at, at + step, at + 2.0 * step];
        let xs = xs.map(|x| if x == at - 1e-6 * step { x.min(at.next_down()) } else { x });
        views.iter().flat_map(move |view| xs.map(|x| [&view[..input], &[x], &view[input + 1..]].concat()))
    };
    let bounds = source.bounds(&places.iter().enumerate().flat_map(around).collect::<Vec<_>>())?;
    let quantities = if source.format.mean_only { 1 } else { 3 };
    let knot = |(&at, seen): (&f64, &[Vec<_>])| {
        let of_view = |view: &[Vec<crate::export::agreement::Bounds>]| {
            let each =
                (0..view[0].len()).flat_map(|output| (0..quantities).map(move |quantity| (output, quantity)));
            each.map(|(output, quantity)| {
                repeats(std::array::from_fn(|place| view[place][output][quantity]), quantity == 0)
            })
            .max()
        };
        let repeats = seen.chunks(6).filter_map(of_view).max()?;
        (repeats > 1).then_some(Knot { at, repeats, is_fixed: true })
    };
    Ok(places.iter().zip(bounds.chunks(6 * views.len())).filter_map(knot).collect())
}

/// The steps that a corner is measured with, from it to its nearest neighbour.
const STEPS: f64 = 32.0;

/// The repeats that a knot needs, from the bounds two steps and one step before it, just before it, at it, and after it.
fn repeats(bounds: [[f64; 2]; 6], is_mean: bool) -> usize {
    let [far_before, before, just_before, at, after, far_after] =
        bounds.map(|[low, high]| low.midpoint(high));
    let allowed = bounds[2..4].iter().map(|[low, high]| (high - low) / 2.0).fold(f64::MAX, f64::min);
    // This cancels the curvature, and leaves the jump in the slope over two steps.
    let bend = 4.0 * (before - 2.0 * at + after) - (far_before - 2.0 * at + far_after);
    match () {
        () if (at - just_before).abs() > 0.2 * allowed => 4,
        () if bend.abs() * STEPS / 2.0 > 8.0 * allowed => 2 + usize::from(is_mean),
        () => 1,
    }
}
