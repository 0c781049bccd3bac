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
        let (mut adjoints, outputs) = (points.zeroed(), learner.prior.outputs);
        for column in 0..batch.len() {
            let entries = &mut matrix.col_as_slice_mut(column)[column..];
            for output in 0..outputs {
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
        pull_back_residuals(&points, &solved.residuals, &solved.weights, &mut adjoints);
        let mut gradient = vec![0.0; theta.len()];
        let mut cost = learner.penalty(theta, &mut gradient) - solved.log_likelihood;
        if let Some(known) = &batch.noise {
            cost += match_known_noise(&points, known, &mut adjoints);
        } else if learner.learns_noise {
            cost += keep_above_rounding(&points, learner.least_noise, &mut adjoints);
        }
        learner.pull_back_pairs(theta, matrix.as_ref(), (&points, &mut adjoints), None, &mut gradient);
        learner.pull_back_points(theta, batch.x.as_ref(), &adjoints, &mut gradient);
        Ok(Evaluation { cost, log_likelihood: solved.log_likelihood, gradient })
    }
}

/// Smooth, quiet readings tempt a fit towards an ever larger variance, until the host's own answers are rounding.
/// That rounding is about ε √n times the variance over the noise's, in standard deviations. This holds it near 0.2%.
fn keep_above_rounding(points: &Points, least_noise: f64, adjoints: &mut Adjoints) -> f64 {
    let (most, mut cost) = (2e-3 / (f64::EPSILON * (points.len() as f64).sqrt()), 0.0);
    for (row, (&variance, &noise)) in points.variance().iter().zip(points.noise()).enumerate() {
        let excess = (variance / (most * noise * noise)).ln();
        if excess > 0.0 {
            cost += excess * excess;
            adjoints.variance_mut()[row] += 2.0 * excess / variance;
            adjoints.noise_mut()[row] -= 4.0 * excess / noise;
        }
        // Likewise, but firmly, for the rounding of the readings themselves.
        let shortfall = (least_noise / noise).ln();
        if shortfall > 0.0 {
            cost += 50.0 * shortfall * shortfall;
            adjoints.noise_mut()[row] -= 100.0 * shortfall / noise;
        }
    }
    cost
}

/// Passes the gradient with respect to the residuals back to each output's mean and scale.
pub fn pull_back_residuals(
    points: &Points,
    residuals: &Mat<f64>,
    slopes: &Mat<f64>,
    adjoints: &mut Adjoints,
) {
    for (output, row) in
        (0..slopes.ncols()).flat_map(|output| (0..slopes.nrows()).map(move |row| (output, row)))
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

/// Each reading's error when it is left out, and the variance expected of that error, for one output.
pub fn leave_one_out(factor: &Mat<f64>, weights: &Mat<f64>) -> (Mat<f64>, Vec<f64>) {
    let mut inverse = Mat::zeros(factor.nrows(), factor.nrows());
    invert_lower(inverse.as_mut(), factor.as_ref());
    let variances: Vec<f64> = inverse.col_iter().map(|column| column.squared_norm_l2().recip()).collect();
    (
        Mat::from_fn(weights.nrows(), weights.ncols(), |row, output| weights[(row, output)] * variances[row]),
        variances,
    )
}
