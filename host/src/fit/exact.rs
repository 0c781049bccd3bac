//! The exact marginal likelihood and its gradient.

use faer::Mat;

use super::optimise::{Evaluation, Objective};
use crate::Result;
use crate::gp::{Adjoints, Batch, Learner, Points, invert_lower, square_of_lower};

/// Holds the two n × n matrices that a fit needs, and no other.
pub struct Exact<'a> {
    learner: &'a Learner,
    batch: &'a Batch,
    /// K, then its factor, then K⁻¹, then the gradient with respect to K.
    matrix: Mat<f64>,
    inverse_factor: Mat<f64>,
}

impl<'a> Exact<'a> {
    pub fn new(learner: &'a Learner, batch: &'a Batch) -> Self {
        let square = || Mat::zeros(batch.len(), batch.len());
        Self { learner, batch, matrix: square(), inverse_factor: square() }
    }
}

impl Objective for Exact<'_> {
    fn evaluate(&mut self, theta: &[f64]) -> Result<Evaluation> {
        let Self { learner, batch, matrix, inverse_factor } = self;
        let points = learner.prior.points(theta, batch.x.as_ref()).checked()?;
        let solved = learner.prior.condition(theta, &points, batch, None, matrix)?;
        invert_lower(inverse_factor.as_mut(), matrix.as_ref());
        square_of_lower(matrix.as_mut(), inverse_factor.as_ref());

        // Twice the gradient with respect to K is K⁻¹ − ααᵀ, summed over the outputs.
        let (mut adjoints, outputs) = (points.zeroed(), batch.outputs().count());
        for column in 0..batch.len() {
            let entries = &mut matrix.col_as_slice_mut(column)[column..];
            for output in 0..learner.prior.outputs {
                let (alpha, keep) = (
                    &solved.weights.col_as_slice(output)[column..],
                    if output == 0 { outputs as f64 } else { 1.0 },
                );
                entries
                    .iter_mut()
                    .zip(alpha)
                    .for_each(|(entry, other)| *entry = keep * *entry - alpha[0] * other);
            }
            adjoints.variance_mut()[column] = 0.5 * (1.0 + solved.jitter) * entries[0];
            adjoints.noise_mut()[column] = entries[0] * points.noise()[column];
        }
        pull_back_residuals(&points, batch, &solved.residuals, &solved.weights, &mut adjoints);
        let mut gradient = vec![0.0; theta.len()];
        let mut cost = learner.penalty(theta, &mut gradient) - solved.log_likelihood;
        if let Some(known) = &batch.noise {
            cost += match_known_noise(&points, known, &mut adjoints);
        } else if learner.learns_noise {
            cost += keep_above_rounding(&points, learner.least_noise, &mut adjoints)
                + keep_noise_unsure(&points, learner.noise_lift, &mut adjoints);
        }
        learner.pull_back_pairs(theta, matrix.as_ref(), (&points, &mut adjoints), None, &mut gradient);
        learner.pull_back_points(theta, batch.x.as_ref(), &adjoints, &mut gradient);
        Ok(Evaluation { cost, log_likelihood: solved.log_likelihood, gradient })
    }
}

/// The likelihood puts the noise's variance at the squared errors over the readings that the curve leaves spare. With
/// few of those, a new reading's is larger, as in Student's t: there are `lift` fewer to divide by. A fit that would
/// pass through its noise therefore has to give some readings back.
fn keep_noise_unsure(points: &Points, lift: f64, adjoints: &mut Adjoints) -> f64 {
    let share = lift / points.len() as f64;
    let rows = points.noise().iter().zip(adjoints.noise_mut()).filter(|_| lift > 0.0);
    let term = |(noise, adjoint): (&f64, &mut f64)| {
        *adjoint -= share / noise;
        -share * noise.ln()
    };
    rows.map(term).sum()
}

/// Smooth, quiet readings tempt a fit towards an ever larger variance, until the host's own answers are rounding.
/// That rounding is about ε √n times the variance over the noise's, in standard deviations. This holds it near 0.2%.
fn keep_above_rounding(points: &Points, least_noise: f64, adjoints: &mut Adjoints) -> f64 {
    let most = 2e-3 / (f64::EPSILON * (points.len() as f64).sqrt());
    keep_variance_below(points, most, adjoints) + keep_above(points, least_noise, adjoints)
}

/// Holds the variance near `most` times the noise's, or below that.
pub fn keep_variance_below(points: &Points, most: f64, adjoints: &mut Adjoints) -> f64 {
    let mut cost = 0.0;
    for (row, (&variance, &noise)) in points.variance().iter().zip(points.noise()).enumerate() {
        let excess = (variance / (most * noise * noise)).ln();
        if excess > 0.0 {
            cost += excess * excess;
            adjoints.variance_mut()[row] += 2.0 * excess / variance;
            adjoints.noise_mut()[row] -= 4.0 * excess / noise;
        }
    }
    cost
}

/// Holds the noise, firmly, at the rounding of the readings themselves or above it.
pub fn keep_above(points: &Points, least_noise: f64, adjoints: &mut Adjoints) -> f64 {
    let term = |(&noise, adjoint): (&f64, &mut f64)| {
        let shortfall = (least_noise / noise).ln().max(0.0);
        *adjoint -= 100.0 * shortfall / noise;
        50.0 * shortfall * shortfall
    };
    points.noise().iter().zip(adjoints.noise_mut()).filter(|_| least_noise > 0.0).map(term).sum()
}

/// Passes the gradient with respect to the residuals back to each output's mean and scale.
pub fn pull_back_residuals(
    points: &Points,
    batch: &Batch,
    residuals: &Mat<f64>,
    slopes: &Mat<f64>,
    adjoints: &mut Adjoints,
) {
    for (output, row) in batch.outputs().flat_map(|output| (0..slopes.nrows()).map(move |row| (output, row)))
    {
        let (slope, scale) = (slopes[(row, output)], points.scale(output)[row]);
        adjoints.mean_mut(output)[row] = -slope / scale;
        // The 1 is from the change of units in the density.
        adjoints.scale_mut(output)[row] = (1.0 - slope * residuals[(row, output)]) / scale;
    }
}

/// Where each reading's noise is known, the model's noise serves only new readings. It is then fitted to
/// the known values, by the likelihood that it would give to errors of those sizes.
pub fn match_known_noise(points: &Points, known: &[f64], adjoints: &mut Adjoints) -> f64 {
    let rows = points.noise().iter().zip(known).zip(adjoints.noise_mut());
    let term = |((&noise, known), adjoint): ((&f64, &f64), &mut f64)| {
        let ratio = if noise > 0.0 { (known / noise).powi(2) } else { 1.0 };
        *adjoint = (1.0 - ratio) / noise.max(f64::MIN_POSITIVE);
        noise.max(f64::MIN_POSITIVE).ln() + 0.5 * ratio
    };
    rows.map(term).sum()
}
