//! A lasting curve at inducing points with an offset that drifts, as a plain Kalman filter.
//!
//! It shares no arithmetic with [`kriglet::Drifting`], which it starts and checks.

use faer::{Col, Mat, MatRef};
use kriglet::Prediction;

use super::{Answers, Batch, Points, Posterior, Prior, factor_and_inverse, product};
use crate::Result;
use crate::fit::Drift;

/// The states are the offset over its `std`, and then the weights of L⁻¹k. All start as standard normal.
#[derive(Clone, Debug)]
pub struct Filter {
    pub prior: Prior,
    pub drift: Drift,
    /// The place of the time among the inputs that are used.
    pub clock: usize,
    pub x: Mat<f64>,
    pub jitter: f64,
    pub factor: Mat<f64>,
    inverse: Mat<f64>,
    time: f64,
    mean: Col<f64>,
    covariance: Mat<f64>,
}

impl Filter {
    /// A filter on the points of the `curve` that has taken these `readings`.
    pub fn new(
        Posterior { prior, basis, .. }: &Posterior,
        drift: Drift,
        jitter: f64,
        readings: &Batch,
    ) -> Result<Self> {
        let (factor, inverse) = prior.inducing_factor(&[], &prior.points(&[], basis.x.as_ref()), jitter)?;
        let (clock, size) =
            (prior.frame.used.partition_point(|used| used.0 < drift.input), basis.x.nrows() + 1);
        let (prior, x, mean, covariance) =
            (prior.clone(), basis.x.clone(), Col::zeros(size), Mat::identity(size, size));
        Ok(Self { prior, drift, clock, x, jitter, factor, inverse, time: 0.0, mean, covariance }
            .after(readings))
    }

    /// The rows' points, their features with the offset's first, and the variance that those leave out.
    fn features(&self, x: MatRef<'_, f64>) -> (Points, Mat<f64>, Vec<f64>) {
        let (points, inducing) = (self.prior.points(&[], x), self.prior.points(&[], self.x.as_ref()));
        let curve = product(self.inverse.as_ref(), self.prior.cross(&[], &inducing, &points).as_ref());
        let rest = points
            .variance()
            .iter()
            .zip(curve.col_iter())
            .map(|(all, own)| (all - own.squared_norm_l2()).max(0.0))
            .collect();
        let features = Mat::from_fn(curve.nrows() + 1, x.nrows(), |state, row| {
            if state == 0 { self.drift.std } else { curve[(state - 1, row)] }
        });
        (points, features, rest)
    }

    /// What the offset is multiplied by on the way to this time, and the variance that it gains.
    fn until(&self, time: f64) -> [f64; 2] {
        let lifetimes = (time - self.time).abs() / self.drift.lifetime;
        [(-lifetimes).exp(), -(-2.0 * lifetimes).exp_m1()]
    }

    pub fn after(mut self, batch: &Batch) -> Self {
        let (points, features, rest) = self.features(batch.x.as_ref());
        let (residuals, noise) =
            (points.residuals(batch.y.as_ref()), batch.noise.as_deref().unwrap_or(points.noise()));
        for (row, own) in features.col_iter().enumerate() {
            let [kept, gained] = self.until(batch.x[(row, self.clock)]);
            (self.time, self.mean[0]) = (batch.x[(row, self.clock)], kept * self.mean[0]);
            self.covariance.row_mut(0).iter_mut().for_each(|entry| *entry *= kept);
            self.covariance.col_mut(0).iter_mut().for_each(|entry| *entry *= kept);
            self.covariance[(0, 0)] += gained;
            let pull = &self.covariance * own;
            let spread = (own.transpose() * &pull + noise[row].powi(2) + rest[row]).sqrt();
            let (gain, error) = (pull / spread, residuals[(row, 0)] - own.transpose() * &self.mean);
            self.mean += &gain * (error / spread);
            self.covariance -= &gain * gain.transpose();
        }
        self
    }

    pub fn predict(&self, x: MatRef<'_, f64>) -> Vec<Answers> {
        let (points, features, rest) = self.features(x);
        let answer = |row: usize| {
            points.faults.iter().find(|fault| fault.0 == row).map_or(Ok(()), |fault| Err(fault.1))?;
            let ([kept, gained], mut own, scale) =
                (self.until(x[(row, self.clock)]), features.col(row).to_owned(), points.scale(0)[row]);
            own[0] *= kept;
            let latent =
                own.transpose() * (&self.covariance * &own) + gained * self.drift.std.powi(2) + rest[row];
            let (mean, latent_std) = (
                points.mean(0)[row] + scale * (own.transpose() * &self.mean),
                scale * latent.max(0.0).sqrt(),
            );
            Ok(vec![Prediction { mean, std: latent_std.hypot(scale * points.noise()[row]), latent_std }])
        };
        (0..x.nrows()).map(answer).collect()
    }

    /// The state of a [`kriglet::Drifting`] that knows the same.
    pub fn state(&self) -> Result<Vec<f64>> {
        let inverse = factor_and_inverse(self.covariance.clone())?.1;
        let root =
            super::lower_part(factor_and_inverse(product(inverse.transpose(), inverse.as_ref()))?.0.as_ref());
        let whitened = root.transpose() * &self.mean;
        let rows = kriglet::parts::state_from(
            [root.nrows(), 1],
            |row, column| root[(row, column)],
            |row, _| whitened[row],
        );
        Ok([self.time].into_iter().chain(rows.skip(1)).collect())
    }
}
