//! What readings say about a compressed model's inducing points, in the form that more can be added to.

use faer::Mat;

use super::{Batch, Posterior, Prior, WeightedPoints, factor_and_inverse, lower_part, product};
use crate::Result;

/// The share of each inducing point's variance that is added to it. The points are then noisy values of the
/// function, which keeps the variational bound a bound.
pub const JITTER: f64 = 1e-9;

/// The function is φ·w, with φ = L⁻¹k. The precision of w is `information` plus the identity, and its mean solves
/// that for `pull`.
#[derive(Clone, Debug)]
pub struct Information {
    pub x: Mat<f64>,
    pub jitter: f64,
    pub factor: Mat<f64>,
    inverse: Mat<f64>,
    information: Mat<f64>,
    pull: Mat<f64>,
}

impl Prior {
    /// The factor L of the inducing points' covariance, and its inverse.
    pub fn inducing_factor(
        &self,
        theta: &[f64],
        points: &super::Points,
        jitter: f64,
    ) -> Result<(Mat<f64>, Mat<f64>)> {
        let mut gram = Mat::zeros(points.len(), points.len());
        self.lower_gram(theta, points, gram.as_mut());
        (0..points.len())
            .for_each(|i| gram[(i, i)] = gram[(i, i)] * (1.0 + jitter) + f64::MIN_POSITIVE.sqrt());
        factor_and_inverse(gram)
    }
}

impl Information {
    /// Recovers it from a compressed posterior, whose factor is L · chol(I + information⁻¹), and restates it for
    /// points with this `jitter`.
    pub fn new(Posterior { prior, basis, .. }: &Posterior, jitter: f64) -> Result<Self> {
        let (points, size) = (prior.points(&[], basis.x.as_ref()), basis.x.nrows());
        let own_factor = prior.inducing_factor(&[], &points, JITTER)?.0;
        let mut widened = lower_part(basis.factor.as_ref());
        own_factor.solve_lower_triangular_in_place(&mut widened);
        let square = product(widened.as_ref(), widened.transpose());
        // Another processor may round L differently, which a trace more of the square makes up for.
        let root = [0.0, 1e-12, 1e-9, 1e-6].into_iter().map(|ridge| {
            let diagonal = |i, j| if i == j { ridge * square[(i, i)] - 1.0 } else { 0.0 };
            factor_and_inverse(&square + Mat::from_fn(size, size, diagonal))
        });
        let root = root.reduce(Result::or).expect("there are ridges to try")?.1;
        let information = product(root.transpose(), root.as_ref());
        let means = product(lower_part(own_factor.as_ref()).transpose(), basis.weights.as_ref());
        let pull = product(information.as_ref(), means.as_ref()) + means;

        let (factor, inverse) = prior.inducing_factor(&[], &points, jitter)?;
        let mut change = lower_part(own_factor.as_ref());
        factor.solve_lower_triangular_in_place(&mut change);
        Ok(Self {
            x: basis.x.clone(),
            jitter,
            information: product(change.as_ref(), product(information.as_ref(), change.transpose()).as_ref()),
            pull: product(change.as_ref(), pull.as_ref()),
            factor,
            inverse,
        })
    }

    /// Adds readings in blocks, each weighted by `forgetting` to the power of its age. The prior does not fade.
    pub fn absorb(&mut self, prior: &Prior, batch: &Batch, forgetting: f64) -> Result<()> {
        const BLOCK: usize = 1024;
        let inducing = prior.points(&[], self.x.as_ref());
        for start in (0..batch.len()).step_by(BLOCK) {
            let count = BLOCK.min(batch.len() - start);
            let points = prior.points(&[], batch.x.subrows(start, count)).checked()?;
            let features = product(prior.cross(&[], &points, &inducing).as_ref(), self.inverse.transpose());
            let noise = batch.noise.as_ref().map_or(points.noise(), |noise| &noise[start..]);
            let weights: Vec<f64> = (0..count)
                .map(|row| forgetting.powi((count - 1 - row) as i32) / noise[row].powi(2))
                .collect();
            let weighted =
                Mat::from_fn(features.ncols(), count, |point, row| weights[row] * features[(row, point)]);
            let (residuals, left) =
                (points.residuals(batch.y.subrows(start, count)), forgetting.powi(count as i32));
            self.information = &self.information * left + product(weighted.as_ref(), features.as_ref());
            self.pull = &self.pull * left + product(weighted.as_ref(), residuals.as_ref());
        }
        Ok(())
    }

    /// The factor R of the precision, its inverse, and R⁻¹ `pull`.
    fn solved(&self) -> Result<[Mat<f64>; 3]> {
        let precision = &self.information + Mat::<f64>::identity(self.x.nrows(), self.x.nrows());
        let (root, inverse) = factor_and_inverse(precision)?;
        let whitened = product(inverse.as_ref(), self.pull.as_ref());
        Ok([root, inverse, whitened])
    }

    pub fn posterior(&self, prior: &Prior) -> Result<Posterior> {
        let [root, inverse, whitened] = self.solved()?;
        let weights =
            product(self.inverse.transpose(), product(inverse.transpose(), whitened.as_ref()).as_ref());
        let basis = WeightedPoints { x: self.x.clone(), weights, factor: self.factor.clone() };
        Ok(Posterior::compressed(prior, &[], basis)?.with_precision(root))
    }

    /// The state of a [`kriglet::Adaptive`] that has these `outputs`.
    pub fn state(&self, outputs: std::ops::Range<usize>) -> Result<Vec<f64>> {
        let [root, _, whitened] = &self.solved()?;
        let own = |point, output| whitened[(point, outputs.start + output)];
        Ok(kriglet::parts::state_from([root.nrows(), outputs.len()], |row, column| root[(row, column)], own)
            .collect())
    }
}
