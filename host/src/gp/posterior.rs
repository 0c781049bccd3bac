//! A GP conditioned on readings, of any size.

use std::f64::consts::TAU;

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, MatRef, Par};
use kriglet::Prediction;
use rayon::prelude::*;

use super::dense::{self, JITTERS};
use super::{Batch, Points, Prior, cholesky, invert_lower, product};
use crate::{Error, Result, limits};

/// The queries that are answered at once.
const BLOCK: usize = 512;

/// What stands in for the readings in a compressed model.
#[derive(Clone, Debug)]
pub struct WeightedPoints {
    pub x: Mat<f64>,
    pub weights: Mat<f64>,
    pub factor: Mat<f64>,
}

/// A GP of the warped targets. The mean is k·weights, and the variance is k(x, x) − ‖factor⁻¹ k‖², for covariances k with the points.
#[derive(Clone, Debug)]
pub struct Posterior {
    pub prior: Prior,
    theta: Vec<f64>,
    points: Points,
    pub basis: WeightedPoints,
    /// The factor of the precision of the weights of factor⁻¹ k, where their uncertainty adds to the variance.
    precision: Option<Mat<f64>>,
}

/// The factor of a covariance with noise, with what comes of it.
pub struct Conditioned {
    pub weights: Mat<f64>,
    pub residuals: Mat<f64>,
    pub log_likelihood: f64,
    pub jitter: f64,
}

impl Prior {
    /// Leaves the Cholesky factor of the readings' covariance in `factor`. With no `jitter` given, it takes
    /// the least that works.
    pub fn condition(
        &self,
        theta: &[f64],
        points: &Points,
        batch: &Batch,
        jitter: Option<f64>,
        factor: &mut Mat<f64>,
    ) -> Result<Conditioned> {
        let noise = batch.noise.as_deref().unwrap_or(points.noise());
        let mut outcome = Err(0);
        for &jitter in jitter.as_ref().map_or(&JITTERS[..], std::slice::from_ref) {
            self.lower_gram(theta, points, factor.as_mut());
            (0..batch.len()).for_each(|i| factor[(i, i)] += jitter * factor[(i, i)] + noise[i] * noise[i]);
            outcome = cholesky(factor.as_mut()).map(|()| jitter);
            // A pivot that is all rounding is no better than a negative one.
            let is_rounding =
                |&i: &usize| factor[(i, i)].powi(2) < 50.0 * f64::EPSILON * points.variance()[i];
            outcome = outcome.and_then(|jitter| (0..batch.len()).find(is_rounding).map_or(Ok(jitter), Err));
            if outcome.is_ok() {
                break;
            }
        }
        let jitter = outcome
            .map_err(|row| Error::Row { row, cause: kriglet::Error::NotPositiveDefinite { point: row } })?;
        let residuals = points.residuals(batch.y.as_ref());
        let mut weights = residuals.clone();
        solve_lower_triangular_in_place(factor.as_ref(), weights.as_mut(), Par::Seq);
        let log_volume: f64 = (0..batch.len()).map(|i| factor[(i, i)].ln() + 0.5 * TAU.ln()).sum();
        let log_scales: f64 =
            batch.outputs().map(|output| batch.len() as f64 * points.scale(output)[0].ln()).sum();
        let log_likelihood =
            -0.5 * weights.squared_norm_l2() - batch.outputs().count() as f64 * log_volume - log_scales;
        solve_upper_triangular_in_place(factor.transpose(), weights.as_mut(), Par::Seq);
        if !(log_likelihood.is_finite() && weights.is_all_finite()) {
            return Err(kriglet::Error::NonFinite.into());
        }
        Ok(Conditioned { weights, residuals, log_likelihood, jitter })
    }
}

/// The answers for one row: one for each output, or why there are none.
pub type Answers = kriglet::Result<Vec<Prediction<f64>>>;

impl Posterior {
    /// The exact posterior, its log marginal likelihood and the jitter that it took. Outputs with gaps share their
    /// [basis](Batch::shared_basis).
    pub fn exact(
        prior: &Prior,
        theta: &[f64],
        batch: &Batch,
        jitter: Option<f64>,
    ) -> Result<(Self, f64, f64)> {
        if !batch.has_gaps() {
            return Self::of_group(prior, theta, batch, jitter);
        }
        let most_jitter = std::cell::Cell::new(0.0);
        let (basis, log_likelihood) = batch.shared_basis(prior, theta, |group, rows| {
            let (own, log_likelihood, jitter) = Self::of_group(prior, theta, group, jitter)?;
            most_jitter.set(jitter.max(most_jitter.get()));
            let mut weights = Mat::zeros(batch.len(), prior.outputs);
            rows.iter()
                .zip(own.basis.weights.row_iter())
                .for_each(|(&row, own)| weights.row_mut(row).copy_from(own));
            Ok((WeightedPoints { weights, ..own.basis }, log_likelihood))
        })?;
        Ok((Self::compressed(prior, theta, basis)?, log_likelihood, most_jitter.get()))
    }

    /// The same for outputs that were all read at every row, or at none.
    pub fn of_group(
        prior: &Prior,
        theta: &[f64],
        batch: &Batch,
        jitter: Option<f64>,
    ) -> Result<(Self, f64, f64)> {
        limits::EXACT_POINTS.check(batch.len())?;
        let (points, mut factor) =
            (prior.points(theta, batch.x.as_ref()).checked()?, Mat::zeros(batch.len(), batch.len()));
        let Conditioned { weights, log_likelihood, jitter, .. } =
            prior.condition(theta, &points, batch, jitter, &mut factor)?;
        let basis = WeightedPoints { x: batch.x.clone(), weights, factor };
        Ok((
            Self { prior: prior.clone(), theta: theta.to_vec(), points, basis, precision: None },
            log_likelihood,
            jitter,
        ))
    }

    pub fn compressed(prior: &Prior, theta: &[f64], basis: WeightedPoints) -> Result<Self> {
        Ok(Self {
            prior: prior.clone(),
            theta: theta.to_vec(),
            points: prior.points(theta, basis.x.as_ref()).checked()?,
            basis,
            precision: None,
        })
    }

    pub fn with_precision(self, root: Mat<f64>) -> Self {
        Self { precision: Some(root), ..self }
    }

    /// The queries' points, their k·weights, and factor⁻¹ k.
    fn project(&self, x: MatRef<'_, f64>) -> (Points, Mat<f64>, Mat<f64>) {
        let queries = self.prior.points(&self.theta, x);
        let mut cross = self.prior.cross(&self.theta, &queries, &self.points);
        let shifts = product(cross.as_ref(), self.basis.weights.as_ref());
        solve_lower_triangular_in_place(self.basis.factor.as_ref(), cross.as_mut().transpose_mut(), Par::Seq);
        (queries, shifts, cross)
    }

    /// The prior's answers at each row.
    pub fn before_readings(&self, x: MatRef<'_, f64>) -> Vec<Answers> {
        let points = self.prior.points(&self.theta, x);
        let answer = |row: usize, output: usize| {
            let (scale, latent_std) = (points.scale(output)[row], points.variance()[row].abs().sqrt());
            let (mean, std) = (points.mean(output)[row], scale * latent_std.hypot(points.noise()[row]));
            (mean + std)
                .is_finite()
                .then_some(Prediction { mean, std, latent_std: scale * latent_std })
                .ok_or(kriglet::Error::NonFinite)
        };
        (0..x.nrows())
            .map(|row| (0..self.prior.outputs).map(|output| answer(row, output)).collect())
            .collect()
    }

    /// The mean of each output at each row, which costs far less than its error bars.
    pub fn means(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        let block = |start: usize| {
            let queries = self.prior.points(&self.theta, x.subrows(start, BLOCK.min(x.nrows() - start)));
            let cross = self.prior.cross(&self.theta, &queries, &self.points);
            let shifts = product(cross.as_ref(), self.basis.weights.as_ref());
            Mat::from_fn(queries.len(), self.prior.outputs, |row, output| {
                queries.mean(output)[row] + queries.scale(output)[row] * shifts[(row, output)]
            })
        };
        let blocks: Vec<Mat<f64>> = (0..x.nrows()).into_par_iter().step_by(BLOCK).map(block).collect();
        Mat::from_fn(x.nrows(), self.prior.outputs, |row, output| blocks[row / BLOCK][(row % BLOCK, output)])
    }

    /// What the other readings predict for each of the first `y.nrows()` points, which must be readings of `y`.
    pub fn leave_one_out(&self, y: MatRef<'_, f64>) -> Vec<Answers> {
        let (rows, WeightedPoints { weights, factor, .. }) = (y.nrows(), &self.basis);
        let mut inverse = Mat::zeros(rows, rows);
        invert_lower(inverse.as_mut(), factor.submatrix(0, 0, rows, rows));
        let row = |row: usize| {
            let variance = inverse.col(row).squared_norm_l2().recip();
            let latent = (variance - self.points.noise()[row].powi(2)).max(0.0);
            let answer = |output: usize| {
                let scale = self.points.scale(output)[row];
                let mean = y[(row, output)] - scale * weights[(row, output)] * variance;
                Prediction { mean, std: scale * variance.sqrt(), latent_std: scale * latent.sqrt() }
            };
            Ok((0..self.prior.outputs).map(answer).collect())
        };
        (0..rows).map(row).collect()
    }

    /// The answers at each row. `noise`, where it is given, replaces the model's.
    pub fn predict(&self, x: MatRef<'_, f64>, noise: Option<&[f64]>) -> Vec<Answers> {
        let outputs = self.prior.outputs;
        let block = |(number, answers): (usize, &mut [kriglet::Result<Prediction<f64>>])| {
            let start = number * BLOCK;
            let (queries, shifts, mut solved) = self.project(x.subrows(start, BLOCK.min(x.nrows() - start)));
            let mut latent = queries.variance().to_vec();
            let mut add_squares = |sign: f64, solved: &Mat<f64>| {
                for column in 0..solved.ncols() {
                    latent
                        .iter_mut()
                        .zip(solved.col_as_slice(column))
                        .for_each(|(latent, v)| *latent += sign * v * v);
                }
            };
            add_squares(-1.0, &solved);
            if let Some(root) = &self.precision {
                solve_lower_triangular_in_place(root.as_ref(), solved.as_mut().transpose_mut(), Par::Seq);
                add_squares(1.0, &solved);
            }
            let noise = noise.map_or(queries.noise(), |noise| &noise[start..]);
            let answer = |row: usize, output: usize| {
                let (scale, latent_std) = (queries.scale(output)[row], latent[row].max(0.0).sqrt());
                let (mean, std) = (
                    queries.mean(output)[row] + scale * shifts[(row, output)],
                    scale * latent_std.hypot(noise[row]),
                );
                let finite = (mean + std + latent[row]).is_finite();
                if finite {
                    Ok(Prediction { mean, std, latent_std: scale * latent_std })
                } else {
                    Err(kriglet::Error::NonFinite)
                }
            };
            answers.iter_mut().enumerate().for_each(|(at, slot)| *slot = answer(at / outputs, at % outputs));
            queries.faults.iter().for_each(|&(row, cause)| answers[row * outputs] = Err(cause));
        };
        // Allocated first: answers made between the blocks would keep each block's freed room from being used again.
        let mut answers = vec![Err(kriglet::Error::NonFinite); x.nrows() * outputs];
        answers.par_chunks_mut(BLOCK * outputs).enumerate().for_each(block);
        answers.chunks(outputs).map(|row| row.iter().copied().collect()).collect()
    }

    /// Random functions for one output, each as its values at the rows. With `prior` they ignore the readings.
    pub fn sample(
        &self,
        x: MatRef<'_, f64>,
        output: usize,
        prior: bool,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Vec<f64>>> {
        limits::EXACT_POINTS.check(x.nrows())?;
        let (queries, mut shifts, solved) = self.project(x);
        let (queries, mut covariance) = (queries.checked()?, Mat::zeros(x.nrows(), x.nrows()));
        self.prior.lower_gram(&self.theta, &queries, covariance.as_mut());
        if prior {
            shifts.fill(0.0);
        } else {
            covariance -= product(solved.as_ref(), solved.transpose());
        }
        let place = |(row, value): (usize, f64)| {
            queries.mean(output)[row] + queries.scale(output)[row] * (shifts[(row, output)] + value)
        };
        let draws = dense::draw(&covariance, queries.variance(), count, seed)?;
        Ok(draws.into_iter().map(|draw| draw.into_iter().enumerate().map(place).collect()).collect())
    }
}
