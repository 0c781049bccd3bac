//! A variational bound on the marginal likelihood, for a model held at a few inducing points.
//!
//! This is Titsias's bound with its trace term Σ t/σ² tightened to Σ ln(1 + t/σ²), where t is the variance
//! that the inducing points leave unexplained. The rows stream through in blocks, twice for a gradient, so
//! time is linear in their number and memory does not depend on it.

use std::f64::consts::TAU;
use std::ops::Range;

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::exact::{keep_above, keep_variance_below, match_known_noise, pull_back_residuals};
use super::optimise::{Evaluation, Objective};
use crate::catalogue::Axis;
use crate::gp::{
    Adjoints, Batch, Frame, JITTER, Learner, Points, Prior, WeightedPoints, factor_and_inverse, product,
};
use crate::trace::add_into;
use crate::{Error, Result};

const BLOCK: usize = 512;
/// The blocks are summed in this many groups, however many threads there are.
const GROUPS: usize = 16;

/// The coordinates are θ, and then each inducing point in standard deviations from the middle of the data.
pub struct Sparse<'a> {
    pub learner: &'a Learner,
    pub batch: &'a Batch,
    pub inputs: &'a [Axis],
    /// As a multiple of the noise's.
    pub most_variance: f64,
}

/// The inducing points that `coordinates` stand for, as a prior's programs take them.
pub fn positions(coordinates: &[f64], inputs: &[Axis], frame: &Frame) -> Mat<f64> {
    Mat::from_fn(coordinates.len() / inputs.len(), inputs.len(), |point, input| {
        let (axis, at) = (&inputs[input], coordinates[point * inputs.len() + input]);
        let x = axis.mean + axis.std * at;
        // A point on a bound must be exactly there: a warp or a level may allow nothing else.
        let bound = [axis.low, axis.high].into_iter().find(|bound| (x - bound).abs() <= 1e-9 * axis.std);
        bound.unwrap_or(x) - frame.used[input].1
    })
}

/// The inducing points' side of the bound, with K = LLᵀ.
struct Basis<'a> {
    prior: &'a Prior,
    theta: &'a [f64],
    batch: &'a Batch,
    points: Points,
    factor: Mat<f64>,
    inverse: Mat<f64>,
}

/// One block of rows.
struct Block {
    points: Points,
    /// Each row's L⁻¹k.
    v: Mat<f64>,
    residuals: Mat<f64>,
    noise: Vec<f64>,
    /// σ² + t.
    spread: Vec<f64>,
}

/// The whitened posterior: its precision is I + `information`.
struct Solved {
    information: Mat<f64>,
    covariance: Mat<f64>,
    means: Mat<f64>,
    bound: f64,
}

pub fn scale_rows(matrix: &Mat<f64>, factors: &[f64]) -> Mat<f64> {
    let mut scaled = matrix.clone();
    (0..matrix.ncols()).for_each(|column| {
        scaled.col_as_slice_mut(column).iter_mut().zip(factors).for_each(|(x, factor)| *x *= factor)
    });
    scaled
}

pub fn row_dots(a: &Mat<f64>, b: &Mat<f64>) -> Vec<f64> {
    let mut dots = vec![0.0; a.nrows()];
    for column in 0..a.ncols() {
        dots.iter_mut()
            .zip(a.col_as_slice(column).iter().zip(b.col_as_slice(column)))
            .for_each(|(dot, (a, b))| *dot += a * b);
    }
    dots
}

impl Block {
    /// Each row's weight in the bound.
    fn precision(&self) -> Vec<f64> {
        self.noise.iter().map(|noise| noise.recip()).collect()
    }

    /// The same with the noise's variance at least t, and at least the prior's over `most_variance`.
    fn guarded_precision(&self, most_variance: f64) -> Vec<f64> {
        let rows = self.noise.iter().zip(&self.spread).zip(self.points.variance());
        rows.map(|((noise, spread), variance)| {
            noise.max(spread - noise).max(variance / most_variance).recip()
        })
        .collect()
    }
}

impl<'a> Basis<'a> {
    fn new(prior: &'a Prior, theta: &'a [f64], batch: &'a Batch, z: MatRef<'_, f64>) -> Result<Self> {
        let points = prior.points(theta, z).checked()?;
        let (factor, inverse) = prior.inducing_factor(theta, &points, JITTER)?;
        Ok(Self { prior, theta, batch, points, factor, inverse })
    }

    fn block(&self, rows: &Range<usize>) -> Result<Block> {
        let points = self.prior.points(self.theta, self.batch.x.subrows(rows.start, rows.len()));
        if let Some(&(row, cause)) = points.faults.first() {
            return Err(Error::Row { row: rows.start + row, cause });
        }
        let v =
            product(self.prior.cross(self.theta, &points, &self.points).as_ref(), self.inverse.transpose());
        let noise: Vec<f64> = self
            .batch
            .noise
            .as_ref()
            .map_or(points.noise(), |known| &known[rows.clone()])
            .iter()
            .map(|std| std * std)
            .collect();
        let unexplained = points
            .variance()
            .iter()
            .zip(row_dots(&v, &v))
            .map(|(variance, explained)| (variance - explained).max(0.0));
        let spread = noise.iter().zip(unexplained).map(|(noise, rest)| noise + rest).collect();
        Ok(Block {
            residuals: points.residuals(self.batch.y.subrows(rows.start, rows.len())),
            points,
            v,
            noise,
            spread,
        })
    }

    /// Sums the matrices that `terms` gives for each block.
    fn sum<const N: usize>(
        &self,
        terms: impl Fn(Block, Range<usize>) -> [Mat<f64>; N] + Sync,
    ) -> Result<[Mat<f64>; N]> {
        let add = |a: Result<[Mat<f64>; N]>, b: Result<[Mat<f64>; N]>| {
            let mut a = a?;
            a.iter_mut().zip(b?).for_each(|(a, b)| *a += b);
            Ok(a)
        };
        let blocks: Vec<_> = (0..self.batch.len())
            .step_by(BLOCK)
            .map(|start| start..self.batch.len().min(start + BLOCK))
            .collect();
        let group = |blocks: &[Range<usize>]| {
            blocks.iter().map(|rows| Ok(terms(self.block(rows)?, rows.clone()))).reduce(add)
        };
        let groups: Vec<_> = blocks.par_chunks(blocks.len().div_ceil(GROUPS)).filter_map(group).collect();
        groups.into_iter().reduce(add).expect("there is at least one row")
    }

    fn solve(&self, precision: impl Fn(&Block) -> Vec<f64> + Sync) -> Result<Solved> {
        let outputs = self.batch.outputs().count() as f64;
        let [information, pull, misfit] = self.sum(|block, _| {
            let (precision, Block { points, v, residuals, spread, .. }) = (precision(&block), block);
            let weighted = scale_rows(&v, &precision);
            let squares: f64 = row_dots(&residuals, &residuals)
                .iter()
                .zip(&precision)
                .map(|(square, precision)| square * precision)
                .sum();
            let volume: f64 = spread.iter().map(|spread| (TAU * spread).ln()).sum();
            let scales: f64 =
                self.batch.outputs().map(|output| points.len() as f64 * points.scale(output)[0].ln()).sum();
            let misfit = Mat::full(1, 1, 0.5 * (squares + outputs * volume) + scales);
            [
                product(weighted.transpose(), v.as_ref()),
                product(weighted.transpose(), residuals.as_ref()),
                misfit,
            ]
        })?;
        let size = information.nrows();
        let (factor, inverse) = factor_and_inverse(&information + Mat::<f64>::identity(size, size))?;
        let whitened = product(inverse.as_ref(), pull.as_ref());
        let log_determinant: f64 = (0..size).map(|i| factor[(i, i)].ln()).sum();
        let bound = 0.5 * whitened.squared_norm_l2() - misfit[(0, 0)] - outputs * log_determinant;
        let (covariance, means) =
            (product(inverse.transpose(), inverse.as_ref()), product(inverse.transpose(), whitened.as_ref()));
        if bound.is_finite() {
            Ok(Solved { information, covariance, means, bound })
        } else {
            Err(kriglet::Error::NonFinite.into())
        }
    }
}

/// The compressed posterior in the form of an exact one, and the bound, which is one only if there is no `guard`.
///
/// The readings act like values at the inducing points whose errors have the covariance L A⁻¹ Lᵀ, for the
/// information A. The factor of K plus that is L · chol(I + A⁻¹), so one triangular solve gives the variance.
///
/// Learning raises the noise until it covers t and suits the most variance that is allowed. Where that was cut short,
/// `guard` is that most, and does the same to each row. The mean would otherwise chase detail that the points cannot hold.
pub fn condition(
    prior: &Prior,
    theta: &[f64],
    batch: &Batch,
    z: Mat<f64>,
    guard: Option<f64>,
) -> Result<(WeightedPoints, f64)> {
    let of_group =
        |group: &Batch, z: Mat<f64>| compress(&Basis::new(prior, theta, group, z.as_ref())?, z, guard);
    match batch.has_gaps() {
        true => batch.shared_basis(prior, theta, |group, _| of_group(group, z.clone())),
        false => of_group(batch, z),
    }
}

fn compress(basis: &Basis, z: Mat<f64>, guard: Option<f64>) -> Result<(WeightedPoints, f64)> {
    let Solved { mut information, means, bound, .. } =
        basis.solve(|block| guard.map_or_else(|| block.precision(), |most| block.guarded_precision(most)))?;
    // A direction that the readings say nothing about has no inverse. A trace of information stands in.
    (0..z.nrows()).for_each(|i| information[(i, i)] += 1e-8 + 1e-14 * information[(i, i)]);
    let root = factor_and_inverse(information)?.1;
    let widened = factor_and_inverse(
        product(root.transpose(), root.as_ref()) + Mat::<f64>::identity(z.nrows(), z.nrows()),
    )?
    .0;
    let (weights, factor) = (
        product(basis.inverse.transpose(), means.as_ref()),
        product(basis.factor.as_ref(), widened.as_ref()),
    );
    Ok((WeightedPoints { x: z, weights, factor }, bound))
}

/// Inducing points, with the inverse of their factor L.
pub struct Inducing<'a> {
    pub z: &'a Mat<f64>,
    pub points: &'a Points,
    pub inverse: &'a Mat<f64>,
    pub inputs: &'a [Axis],
}

impl Inducing<'_> {
    /// Finishes the gradient of a bound that depends on V, whose rows are L⁻¹k. `by_whitened` is its gradient with respect
    /// to V, transposed, times V, and `adjoints` is what has come through k.
    pub fn pull_back(
        &self,
        learner: &Learner,
        theta: &[f64],
        by_whitened: &Mat<f64>,
        mut adjoints: Adjoints,
        gradient: &mut [f64],
    ) {
        let Self { z, points, inverse, inputs } = *self;
        // Twice the gradient with respect to the points' own covariance.
        let by_gram = -product(inverse.transpose(), product(by_whitened.as_ref(), inverse.as_ref()).as_ref());
        let by_gram = (&by_gram + by_gram.transpose()) * 0.5;
        (0..z.nrows()).for_each(|i| adjoints.variance_mut()[i] = 0.5 * (1.0 + JITTER) * by_gram[(i, i)]);
        learner.pull_back_pairs(theta, by_gram.as_ref(), (points, &mut adjoints), None, gradient);
        let by_z = learner.pull_back_points(theta, z.as_ref(), &adjoints, gradient);
        for (index, slope) in gradient[theta.len()..].iter_mut().enumerate() {
            *slope = by_z[(index / inputs.len(), index % inputs.len())] * inputs[index % inputs.len()].std;
        }
    }
}

impl Objective for Sparse<'_> {
    fn evaluate(&mut self, coordinates: &[f64]) -> Result<Evaluation> {
        let Self { learner, batch, inputs, most_variance } = *self;
        let (theta, places) = coordinates.split_at(learner.unknowns.len());
        let z = positions(places, inputs, &learner.prior.frame);
        let basis = Basis::new(&learner.prior, theta, batch, z.as_ref())?;
        let (solved, outputs) = (basis.solve(Block::precision)?, batch.outputs().count() as f64);

        let [by_theta, by_point, by_whitened, noise_cost] = basis.sum(|block, rows| {
            let (precision, Block { points, v, residuals, spread, .. }) = (block.precision(), block);
            let errors = scale_rows(&(&residuals - product(v.as_ref(), solved.means.as_ref())), &precision);
            let leverage = scale_rows(&product(v.as_ref(), solved.covariance.as_ref()), &precision);
            let by_spread: Vec<f64> = spread.iter().map(|spread| outputs / spread).collect();
            let by_v = &leverage * outputs
                - product(errors.as_ref(), solved.means.transpose())
                - scale_rows(&v, &by_spread);

            let (mut adjoints, mut inducing, mut gradient) =
                (points.zeroed(), basis.points.zeroed(), vec![0.0; theta.len()]);
            for (row, (square, leverage)) in
                row_dots(&errors, &errors).into_iter().zip(row_dots(&leverage, &v)).enumerate()
            {
                adjoints.variance_mut()[row] = 0.5 * by_spread[row];
                adjoints.noise_mut()[row] =
                    points.noise()[row] * (by_spread[row] - square - outputs * leverage * precision[row]);
            }
            pull_back_residuals(&points, batch, &residuals, &errors, &mut adjoints);
            let noise_cost = match &batch.noise {
                Some(known) => match_known_noise(&points, &known[rows.clone()], &mut adjoints),
                None => keep_above(&points, learner.least_noise, &mut adjoints),
            } + keep_variance_below(&points, most_variance, &mut adjoints);
            let by_cross = product(by_v.as_ref(), basis.inverse.as_ref());
            learner.pull_back_pairs(
                theta,
                by_cross.as_ref(),
                (&points, &mut adjoints),
                Some((&basis.points, &mut inducing)),
                &mut gradient,
            );
            learner.pull_back_points(
                theta,
                batch.x.subrows(rows.start, rows.len()),
                &adjoints,
                &mut gradient,
            );
            [
                Mat::from_fn(theta.len(), 1, |i, _| gradient[i]),
                inducing.values,
                product(by_v.transpose(), v.as_ref()),
                Mat::full(1, 1, noise_cost),
            ]
        })?;

        let (mut adjoints, mut gradient) = (basis.points.zeroed(), vec![0.0; coordinates.len()]);
        adjoints.values = by_point;
        add_into(&mut gradient, by_theta.col_as_slice(0));
        let inducing = Inducing { z: &z, points: &basis.points, inverse: &basis.inverse, inputs };
        inducing.pull_back(learner, theta, &by_whitened, adjoints, &mut gradient);
        let cost = learner.penalty(theta, &mut gradient) + noise_cost[(0, 0)] - solved.bound;
        Ok(Evaluation { cost, log_likelihood: solved.bound, gradient })
    }
}
