//! The likelihood of several units' readings, which share one curve and each add a smaller one of their own.
//!
//! Both have the same kernel k. The covariance of two readings is k, or (1 + ρ) k if they are of one unit.

use std::f64::consts::TAU;

use faer::Mat;

use crate::Result;
use crate::fit::exact::{keep_variance_below, pull_back_residuals};
use crate::fit::optimise::{Evaluation, Objective};
use crate::gp::{Batch, Learner, Points, factor_and_inverse, product, square_of_lower};

/// The variance, as a multiple of the noise's, past which the host's rounding would show.
const MOST_VARIANCE: f64 = 1e11;

/// The coordinates are θ and then ln ρ.
#[derive(Clone, Copy)]
pub struct Joint<'a> {
    pub learner: &'a Learner,
    pub batch: &'a Batch,
    pub units: &'a [usize],
}

pub struct Solved {
    pub points: Points,
    /// The lower triangles of k, and of the inverse of the readings' covariance.
    pub common: Mat<f64>,
    pub precision: Mat<f64>,
    residuals: Mat<f64>,
    pub weights: Mat<f64>,
    pub log_likelihood: f64,
}

impl Joint<'_> {
    fn factor(&self, ratio: f64, i: usize, j: usize) -> f64 {
        if self.units[i] == self.units[j] { 1.0 + ratio } else { 1.0 }
    }

    pub fn solve(&self, theta: &[f64], ratio: f64) -> Result<Solved> {
        let (prior, batch, rows) = (&self.learner.prior, self.batch, self.batch.len());
        let (points, mut common) = (prior.points(theta, batch.x.as_ref()).checked()?, Mat::zeros(rows, rows));
        prior.lower_gram(theta, &points, common.as_mut());
        let mut precision = Mat::from_fn(rows, rows, |i, j| self.factor(ratio, i, j) * common[(i, j)]);
        points.noise().iter().enumerate().for_each(|(i, noise)| precision[(i, i)] += noise * noise);
        let (factor, inverse) = factor_and_inverse(precision)?;
        let residuals = points.residuals(batch.y.as_ref());
        let whitened = product(inverse.as_ref(), residuals.as_ref());
        let volume: f64 = (0..rows).map(|i| factor[(i, i)].ln() + 0.5 * TAU.ln()).sum();
        let volumes: f64 =
            batch.outputs().map(|output| volume + rows as f64 * points.scale(output)[0].ln()).sum();
        let (weights, mut precision) = (product(inverse.transpose(), whitened.as_ref()), factor);
        square_of_lower(precision.as_mut(), inverse.as_ref());
        Ok(Solved {
            points,
            common,
            precision,
            residuals,
            weights,
            log_likelihood: -0.5 * whitened.squared_norm_l2() - volumes,
        })
    }
}

impl Objective for Joint<'_> {
    fn evaluate(&mut self, coordinates: &[f64]) -> Result<Evaluation> {
        let (Self { learner, batch, units }, count) = (*self, self.learner.unknowns.len());
        let (theta, ratio) = (&coordinates[..count], coordinates[count].exp());
        let Solved { points, common, precision: mut seeds, residuals, weights, log_likelihood } =
            self.solve(theta, ratio)?;
        let (mut adjoints, mut gradient) = (points.zeroed(), vec![0.0; count + 1]);
        let pulls = product(weights.as_ref(), weights.transpose());
        for j in 0..batch.len() {
            for i in j..batch.len() {
                // Twice the gradient with respect to the covariance, of which only the lower half is visited.
                let twice = weights.ncols() as f64 * seeds[(i, j)] - pulls[(i, j)];
                if i == j {
                    adjoints.variance_mut()[i] = 0.5 * (1.0 + ratio) * twice;
                    adjoints.noise_mut()[i] = twice * points.noise()[i];
                }
                if units[i] == units[j] {
                    gradient[count] += if i == j { 0.5 } else { 1.0 } * twice * ratio * common[(i, j)];
                }
                seeds[(i, j)] = twice * self.factor(ratio, i, j);
            }
        }
        pull_back_residuals(&points, batch, &residuals, &weights, &mut adjoints);
        let held = learner.penalty(theta, &mut gradient)
            + keep_variance_below(&points, MOST_VARIANCE, &mut adjoints);
        learner.pull_back_pairs(theta, seeds.as_ref(), (&points, &mut adjoints), None, &mut gradient);
        learner.pull_back_points(theta, batch.x.as_ref(), &adjoints, &mut gradient);
        Ok(Evaluation { cost: held - log_likelihood, log_likelihood, gradient })
    }
}
