//! The GPs against nalgebra's dense solve, and samples against the covariance.

use kriglet::kernel::{Constant, Gibbs, Linear, base};
use kriglet::number::Float;
use kriglet::{Gp, Kernel, Prediction, field};
use kriglet_host::export::disagreement;
use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;
use rand::SeedableRng;

use crate::support::{dataset, fixed, predict, rows, seeded};

const EXPRESSION: &str = "2 * gibbs(quadratic(0.5, 0.3, [0, 1]), matern32) + linear(0.2, 0.1)";

pub fn kernel_in<T: Float>() -> impl Kernel<Input = [T; 2]> {
    let lengthscale = field::Quadratic::new(T::of(0.5), [T::of(0.3); 2], [0.0, 1.0].map(T::of)).unwrap();
    Constant::new(T::of(2.0)).unwrap() * Gibbs::with_base(lengthscale, base::Matern32).unwrap()
        + Linear::new(T::of(0.2), [T::of(0.1); 2], [T::ZERO; 2]).unwrap()
}

fn kernel() -> impl Kernel<Input = [f64; 2]> {
    kernel_in()
}

pub fn covariance(a: &[[f64; 2]], b: &[[f64; 2]]) -> DMatrix<f64> {
    DMatrix::from_fn(a.len(), b.len(), |i, j| kernel().covariance(&a[i], &b[j]).unwrap())
}

/// The posterior's mean and covariance at the queries, and the log marginal likelihood.
fn solve(x: &[[f64; 2]], y: &[f64], noise: f64, queries: &[[f64; 2]]) -> (DVector<f64>, DMatrix<f64>, f64) {
    solve_with_noises(x, y, &vec![noise; x.len()], queries)
}

pub fn solve_with_noises(
    x: &[[f64; 2]],
    y: &[f64],
    noises: &[f64],
    queries: &[[f64; 2]],
) -> (DVector<f64>, DMatrix<f64>, f64) {
    let variances = DVector::from_column_slice(noises).map(|noise| noise * noise);
    let factor = (covariance(x, x) + DMatrix::from_diagonal(&variances)).cholesky().unwrap();
    let (y, cross) = (DVector::from_column_slice(y), covariance(x, queries));
    let likelihood = -0.5
        * (y.dot(&factor.solve(&y)) + factor.ln_determinant() + x.len() as f64 * std::f64::consts::TAU.ln());
    (
        cross.transpose() * factor.solve(&y),
        covariance(queries, queries) - cross.transpose() * factor.solve(&cross),
        likelihood,
    )
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn both_gps_match_the_dense_solve(
        readings in prop::collection::vec(([-3.0..3.0f64, -3.0..3.0], -2.0..2.0f64), 1..=150),
        noise in 0.01..1.0f64,
        query in [-4.0..4.0f64, -4.0..4.0],
    ) {
        let (x, y): (Vec<_>, Vec<_>) = readings.iter().copied().unzip();
        let (mean, variance, likelihood) = solve(&x, &y, noise, &[query]);
        let expected = Prediction { mean: mean[0], std: (variance[0] + noise * noise).sqrt(), latent_std: variance[0].sqrt() };

        let mut storage = Box::new(<kriglet::storage![f64, capacity = 150, inputs = 2, width = 5]>::new());
        let mut gp = Gp::new(kernel(), noise, &mut *storage).unwrap();
        gp.observe_all(readings).unwrap();
        let model = fixed(&dataset(&x, &y), EXPRESSION, noise);
        for (answer, found) in [
            (gp.predict(&query).unwrap(), gp.log_marginal_likelihood()),
            (predict(&model, &rows(&[query]))[0], model.summary().log_marginal_likelihood),
        ] {
            prop_assert!(disagreement(&answer, &expected, false) < 1e-7);
            prop_assert!((found - likelihood).abs() < 1e-9 * likelihood.abs().max(1.0));
        }
    }
}

#[test]
fn leaving_one_out_matches_fitting_without_it() {
    let (x, y) = ([[0.0, 0.0], [1.0, 0.5], [0.3, 2.0], [-1.0, 1.0]], [1.0, 0.4, -0.3, 0.8]);
    let (mean, variance, _) = solve(&x[1..], &y[1..], 0.2, &x[..1]);
    let (error, std) = fixed(&dataset(&x, &y), EXPRESSION, 0.2).leave_one_out().unwrap()[0][0];
    assert!((error - (y[0] - mean[0])).abs() < 1e-12 && (std * std - variance[0] - 0.04).abs() < 1e-12);
}

#[test]
fn samples_have_the_mean_and_the_covariance_of_the_prior_and_the_posterior() {
    const DRAWS: usize = 20_000;
    let (x, y, at) = (
        [[0.0, 0.0], [1.0, 0.5], [0.3, 2.0]],
        [1.0, 0.4, -0.3],
        [[0.5, 0.2], [0.6, 0.3], [-2.0, 1.0], [0.5, 0.2]],
    );
    let check = |draws: Vec<Vec<f64>>, mean: &DVector<f64>, covariance: &DMatrix<f64>| {
        let centred = DMatrix::from_fn(at.len(), DRAWS, |i, draw| draws[draw][i] - mean[i]);
        let (sample, spread) =
            (&centred * centred.transpose() / DRAWS as f64, covariance.diagonal().map(f64::sqrt));
        // Four standard errors.
        assert!(centred.column_mean().component_div(&spread).amax() < 4.0 / (DRAWS as f64).sqrt());
        assert!(
            (sample - covariance).component_div(&(&spread * spread.transpose())).amax()
                < 4.0 * (2.0 / DRAWS as f64).sqrt()
        );
    };
    let mut storage = <kriglet::storage![f64, capacity = 3, inputs = 2, width = 5]>::new();
    let (mut gp, model) =
        (Gp::new(kernel(), 0.2, &mut storage).unwrap(), fixed(&dataset(&x, &y), EXPRESSION, 0.2));
    let (posterior, mut rng) = (solve(&x, &y, 0.2, &at), rand_xoshiro::Xoshiro128PlusPlus::seed_from_u64(0));
    for (is_prior, mean, covariance) in
        [(true, DVector::zeros(at.len()), covariance(&at, &at)), (false, posterior.0, posterior.1)]
    {
        let mut scratch = vec![0.0; gp.posterior().sample_scratch(at.len())];
        let mut draws = vec![vec![0.0; at.len()]; DRAWS];
        draws.iter_mut().for_each(|draw| gp.posterior().sample(&at, &mut rng, &mut scratch, draw).unwrap());
        check(draws, &mean, &covariance);
        check(model.sample(&rows(&at), 0, is_prior, DRAWS, 0).unwrap(), &mean, &covariance);
        if is_prior {
            gp.observe_all(x.into_iter().zip(y)).unwrap();
        }
    }
}
