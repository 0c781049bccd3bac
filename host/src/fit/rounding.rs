//! Finds the step that a target was rounded to.

use crate::catalogue::Axis;

/// The step of a target, if its curve is a staircase. Values on a grid prove nothing by themselves, since a
/// target is often the very setting that was dialled in, so it must also stand still between neighbours.
pub fn step(inputs: &[Axis], target: &Axis) -> Option<f64> {
    let [input] = inputs else { return None };
    let mut readings: Vec<(f64, f64)> =
        input.values.iter().copied().zip(target.values.iter().copied()).collect();
    readings.sort_by(|a, b| a.0.total_cmp(&b.0));
    let rises: Vec<f64> = readings
        .windows(2)
        .filter(|pair| pair[0].0 < pair[1].0)
        .map(|pair| (pair[1].1 - pair[0].1).abs())
        .collect();
    let step = rises.iter().copied().filter(|&rise| rise > 0.0).reduce(f64::min)?;
    let count = |steps: f64| rises.iter().filter(|&&rise| (rise / step - steps).abs() < 1e-6).count();
    let is_on_grid = rises.iter().all(|rise| (rise / step - (rise / step).round()).abs() < 1e-3);
    let has_levels = count(1.0) >= 3 || (count(1.0) == 2 && target.high - target.low > 1.5 * step);
    (is_on_grid && 4 * count(0.0) >= rises.len() && has_levels).then_some(step)
}
