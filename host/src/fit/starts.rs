//! Where a descent begins.

use faer::Mat;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::job::Fit;
use crate::catalogue::Unknown;
use crate::gp::{Batch, Learner};

/// Multiples of the usual length-scales.
const SCALES: [f64; 6] = [1.0, 0.3, 3.0, 0.1, 0.03, 0.01];
/// Steps from the usual logarithm of the noise.
const NOISES: [f64; 3] = [1.0, -1.0, -3.5];

fn has_role(unknown: &Unknown, role: &str) -> bool {
    unknown.role.as_deref() == Some(role)
}

/// Multiplies the variances of the kernel and of the noise by `factor`, as far as they are learned.
pub fn inflate(learner: &Learner, theta: &mut [f64], factor: f64) {
    for (unknown, at) in learner.unknowns.iter().zip(theta) {
        *at += factor.ln()
            * if has_role(unknown, "variance") {
                1.0
            } else if has_role(unknown, "noise") {
                0.5
            } else {
                0.0
            };
    }
}

/// `count` starts, the most promising first. Each scale is tried at several noises by one factorisation each,
/// which is far cheaper than a descent. Values that were typed stay as they are, in the first start.
pub fn probed(learner: &Learner, batch: &Batch, count: usize, seed: u64) -> Vec<Vec<f64>> {
    let most_read = batch.has_gaps().then(|| batch.groups().swap_remove(0).batch);
    let batch = most_read.as_ref().unwrap_or(batch);
    let free = |role| learner.unknowns.iter().any(|unknown| has_role(unknown, role) && !unknown.typed);
    let rescalable = free("variance") && free("noise") && batch.noise.is_none();
    let probe = |scale: f64, noise: f64, factor: &mut Mat<f64>| {
        let shifted = |unknown: &Unknown| {
            let shift = unknown.belief.per_log_scale * scale.ln()
                + if has_role(unknown, "noise") { noise } else { 0.0 };
            if unknown.typed {
                unknown.start
            } else {
                (unknown.start + shift).clamp(unknown.belief.low, unknown.belief.high)
            }
        };
        let mut theta: Vec<f64> = learner.unknowns.iter().map(shifted).collect();
        let points = learner.prior.points(&theta, batch.x.as_ref()).checked().ok()?;
        let solved = learner.prior.condition(&theta, &points, batch, None, factor).ok()?;
        // The best overall size has a closed form, and so does what it gains.
        let values = (batch.len() * batch.outputs().count()) as f64;
        let misfit = solved
            .weights
            .col_iter()
            .zip(solved.residuals.col_iter())
            .map(|(a, b)| a.transpose() * b)
            .sum::<f64>()
            / values;
        let size = if rescalable { misfit.clamp(1e-6, 1e6) } else { 1.0 };
        inflate(learner, &mut theta, size);
        Some((-solved.log_likelihood + 0.5 * values * (misfit / size - misfit + size.ln()), theta))
    };

    // A length-scale below the spacing of the rows is only noise by another name.
    let spacing = (batch.len() as f64).powf(-1.0 / batch.x.ncols() as f64);
    let scalable =
        learner.unknowns.iter().any(|unknown| unknown.belief.per_log_scale != 0.0 && !unknown.typed);
    let scales: Vec<f64> = SCALES
        .into_iter()
        .take(if scalable { SCALES.len() } else { 1 })
        .filter(|&scale| scale >= 0.6 * spacing)
        .collect();
    let noises = if free("noise") { &NOISES[..] } else { &[0.0] };
    let at_scale = |factor: &mut Mat<f64>, &scale: &f64| {
        noises.iter().filter_map(|&noise| probe(scale, noise, factor)).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut probes: Vec<(f64, Vec<f64>)> =
        scales.par_iter().map_init(|| Mat::zeros(batch.len(), batch.len()), at_scale).flatten().collect();
    probes.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut starts: Vec<Vec<f64>> = probes.into_iter().map(|(_, theta)| theta).take(count).collect();
    if starts.is_empty() {
        starts.push(learner.start());
    }
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    while starts.len() < count {
        let scattered = |(at, unknown): (&f64, &Unknown)| {
            at + unknown.belief.spread.min(1.5) * rng.random_range(-1.0..1.0)
        };
        starts.push(starts[0].iter().zip(&learner.unknowns).map(scattered).collect());
    }
    starts
}

/// Starts each value where an earlier fit left the one with its name, or else those with its role.
pub fn inherited(learner: &Learner, parent: &Fit) -> Vec<f64> {
    let (theta, places) = parent.coordinates();
    let earlier = || parent.learner.unknowns.iter().zip(theta);
    let start = |unknown: &Unknown| {
        let alike: Vec<f64> = earlier()
            .filter(|(other, _)| other.role.is_some() && other.role == unknown.role)
            .map(|(_, &at)| at)
            .collect();
        match earlier().find(|(other, _)| other.name == unknown.name) {
            Some((_, &at)) => at,
            None if unknown.typed || alike.is_empty() => unknown.start,
            None => alike.iter().sum::<f64>() / alike.len() as f64,
        }
    };
    learner.unknowns.iter().map(start).chain(places.iter().copied()).collect()
}
