//! A variational bound on the likelihood of classes, for one GP of log-odds for each class against the rest.
//!
//! Each GP is v·w, for v = L⁻¹k at the inducing points and a last entry for the bias, and w starts as standard normal.
//! Under a normal belief f ~ N(m, s), E[ln(1 + eᶠ)] is close to ln(1 + e^(κm))/κ, with κ = (1 + πs/8)^-½. Its slope in s
//! is then (π/16) κ times the entropy of the logistic of κm, so the best belief is a fixed point that needs no quadrature.

use std::f64::consts::FRAC_PI_8;

use faer::{Col, Mat};

use crate::Result;
use crate::catalogue::Axis;
use crate::fit::optimise::{Evaluation, Objective};
use crate::fit::sparse::{Inducing, positions, row_dots, scale_rows};
use crate::gp::{JITTER, Learner, Points, Prior, factor_and_inverse, product};

/// The prior standard deviation of a class's log-odds far from all readings.
pub const BIAS: f64 = 2.0;
/// How far one input's length-scale is expected to be from the others', in natural logarithms. Labels say too little to
/// settle each alone.
const LENGTHS_DIFFER_BY: f64 = 0.7;

/// Inducing points, which turn rows of inputs into rows of v.
pub struct Basis {
    pub z: Mat<f64>,
    points: Points,
    pub factor: Mat<f64>,
    pub inverse: Mat<f64>,
}

/// Rows of inputs, as a [`Basis`] sees them.
pub struct Features {
    points: Points,
    pub v: Mat<f64>,
    /// The variance that the inducing points leave unexplained.
    rest: Vec<f64>,
}

impl Basis {
    pub fn new(prior: &Prior, theta: &[f64], z: Mat<f64>) -> Result<Self> {
        let points = prior.points(theta, z.as_ref()).checked()?;
        let (factor, inverse) = prior.inducing_factor(theta, &points, JITTER)?;
        Ok(Self { z, points, factor, inverse })
    }

    pub fn features(&self, prior: &Prior, theta: &[f64], x: &Mat<f64>) -> Result<Features> {
        let points = prior.points(theta, x.as_ref()).checked()?;
        let mut v = product(prior.cross(theta, &points, &self.points).as_ref(), self.inverse.transpose());
        let rest =
            points.variance().iter().zip(row_dots(&v, &v)).map(|(all, held)| (all - held).max(0.0)).collect();
        v.resize_with(v.nrows(), v.ncols() + 1, |_, _| BIAS);
        Ok(Features { points, v, rest })
    }
}

/// What is believed of one class's w: its mean, and a precision of I + Vᵀ diag(`information`) V.
#[derive(Clone)]
pub struct Belief {
    class: usize,
    pub mean: Col<f64>,
    information: Vec<f64>,
}

/// A belief's share of the cost, with what its gradient needs.
pub struct Settled {
    cost: f64,
    /// With respect to each row's mean.
    slopes: Col<f64>,
    /// V times the covariance of w.
    spread: Mat<f64>,
}

/// ln(1 + eᶻ), the logistic of z, and the entropy of that.
fn logistic(z: f64) -> [f64; 3] {
    let small = (-z.abs()).exp();
    let (tail, share) = (small.ln_1p(), small / (1.0 + small));
    [z.max(0.0) + tail, if z < 0.0 { share } else { 1.0 - share }, tail + z.abs() * share]
}

impl Belief {
    /// One for each of so many classes. Of two, the second's log-odds say all.
    pub fn fresh(classes: usize, rows: usize, points: usize) -> Vec<Self> {
        let of = |class| Self { class, mean: Col::zeros(points + 1), information: vec![0.1; rows] };
        (usize::from(classes == 2)..classes).map(of).collect()
    }

    /// Moves to the best belief for these rows.
    pub fn settle(&mut self, Features { v, rest, .. }: &Features, classes: &[usize]) -> Result<Settled> {
        const MOST_ROUNDS: usize = 40;
        const SETTLED: f64 = 2e-3;
        let (size, mut before) = (v.ncols(), f64::INFINITY);
        for round in 1.. {
            let precision = product(scale_rows(v, &self.information).transpose(), v.as_ref());
            let (factor, inverse) = factor_and_inverse(precision + Mat::<f64>::identity(size, size))?;
            let covariance = product(inverse.transpose(), inverse.as_ref());
            let spread = product(v.as_ref(), covariance.as_ref());
            let kappa = |(own, rest): (f64, &f64)| (1.0 + FRAC_PI_8 * (own + rest)).sqrt().recip();
            let kappas: Vec<f64> = row_dots(&spread, v).into_iter().zip(rest).map(kappa).collect();
            let at = |mean: &Col<f64>| {
                let (mut cost, mut slopes, mut information) =
                    (0.5 * mean.squared_norm_l2(), v * mean, kappas.clone());
                for ((slot, kappa), &class) in slopes.iter_mut().zip(&mut information).zip(classes) {
                    let ([soft, share, entropy], is_it) =
                        (logistic(*kappa * *slot), f64::from(class == self.class));
                    cost += soft / *kappa - is_it * *slot;
                    (*slot, *kappa) = (share - is_it, FRAC_PI_8 * *kappa * entropy);
                }
                (cost, slopes, information)
            };
            // Newton's steps, with the precision for the curvature. That is mostly too large, so long steps go first.
            let mut best = at(&self.mean);
            for _ in 0..3 {
                let step = &covariance * (v.transpose() * &best.1 + &self.mean);
                let mut tries =
                    [1.6, 0.8, 0.3, 0.1, 0.02, 0.002].into_iter().map(|length| &self.mean - &step * length);
                let gain =
                    tries.find_map(|mean| Some((at(&mean), mean)).filter(|(tried, _)| tried.0 < best.0));
                let Some(gain) = gain else { break };
                (best, self.mean) = gain;
            }
            let divergence = (0..size).map(|i| 0.5 * (covariance[(i, i)] - 1.0) + factor[(i, i)].ln());
            let (cost, slopes) = (best.0 + divergence.sum::<f64>(), best.1);
            self.information = best.2;
            if (before - cost).abs() < SETTLED || round == MOST_ROUNDS {
                return Ok(Settled { cost, slopes, spread });
            }
            before = cost;
        }
        unreachable!("the last round returns")
    }
}

/// The coordinates are θ and then the inducing points. Each evaluation starts from the beliefs of the best so far.
pub struct Bound<'a> {
    pub learner: &'a Learner,
    pub inputs: &'a [Axis],
    pub x: &'a Mat<f64>,
    pub classes: &'a [usize],
    pub beliefs: Vec<Belief>,
    pub least_cost: f64,
}

impl Bound<'_> {
    /// Holds the length-scales near each other.
    fn likeness(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let is_length = |&index: &usize| {
            let unknown = &self.learner.unknowns[index];
            unknown.belief.per_log_scale != 0.0 && unknown.name.ends_with(']')
        };
        let lengths: Vec<usize> = (0..theta.len()).filter(is_length).collect();
        let middle = lengths.iter().map(|&index| theta[index]).sum::<f64>() / lengths.len() as f64;
        let term = |&index: &usize| {
            let off = (theta[index] - middle) / LENGTHS_DIFFER_BY;
            gradient[index] += off / LENGTHS_DIFFER_BY;
            0.5 * off * off
        };
        lengths.iter().map(term).sum()
    }
}

impl Objective for Bound<'_> {
    fn evaluate(&mut self, coordinates: &[f64]) -> Result<Evaluation> {
        let Self { learner, inputs, x, classes, .. } = *self;
        let (prior, (theta, places)) = (&learner.prior, coordinates.split_at(learner.unknowns.len()));
        let basis = Basis::new(prior, theta, positions(places, inputs, &prior.frame))?;
        let (features, size) = (basis.features(prior, theta, x)?, basis.z.nrows());
        let (mut beliefs, mut misfit, v) = (self.beliefs.clone(), 0.0, features.v.subcols(0, size));
        let (mut by_v, mut adjoints) = (Mat::<f64>::zeros(x.nrows(), size), features.points.zeroed());
        for belief in &mut beliefs {
            let Settled { cost, slopes, spread } = belief.settle(&features, classes)?;
            misfit += cost;
            by_v += scale_rows(&(spread.subcols(0, size) - v), &belief.information)
                + slopes * belief.mean.subrows(0, size).transpose();
            adjoints
                .variance_mut()
                .iter_mut()
                .zip(&belief.information)
                .for_each(|(sum, own)| *sum += 0.5 * own);
        }

        let (mut inducing, mut gradient) = (basis.points.zeroed(), vec![0.0; coordinates.len()]);
        let (by_cross, rows) =
            (product(by_v.as_ref(), basis.inverse.as_ref()), (&features.points, &mut adjoints));
        learner.pull_back_pairs(
            theta,
            by_cross.as_ref(),
            rows,
            Some((&basis.points, &mut inducing)),
            &mut gradient,
        );
        learner.pull_back_points(theta, x.as_ref(), &adjoints, &mut gradient);
        let own = Inducing { z: &basis.z, points: &basis.points, inverse: &basis.inverse, inputs };
        own.pull_back(learner, theta, &product(by_v.transpose(), v), inducing, &mut gradient);
        let cost = misfit + learner.penalty(theta, &mut gradient) + self.likeness(theta, &mut gradient);
        if cost < self.least_cost {
            (self.least_cost, self.beliefs) = (cost, beliefs);
        }
        Ok(Evaluation { cost, log_likelihood: -misfit, gradient })
    }
}
