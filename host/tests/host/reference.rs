//! Values that were computed apart from the product.

use kriglet::Prediction;
use kriglet::warp::{BetaCdf, Curve, Probit};
use kriglet_host::Model;
use kriglet_host::export::disagreement;
use kriglet_host::gp::Kernel;
use kriglet_host::table::Rows;
use serde::Deserialize;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::support::{dataset, fixed, predict, repository, rows};

fn load<T: serde::de::DeserializeOwned>(name: &str) -> Vec<T> {
    serde_json::from_str(&std::fs::read_to_string(repository("tests/reference").join(name)).unwrap()).unwrap()
}

#[derive(Deserialize)]
pub struct Problem {
    pub about: String,
    kernel: String,
    noise: f64,
    x: Vec<Vec<f64>>,
    y: Vec<f64>,
    queries: Vec<Vec<f64>>,
    mean: Vec<f64>,
    std: Vec<f64>,
    latent_std: Vec<f64>,
}

impl Problem {
    pub fn all() -> Vec<Self> {
        load("predictions.json")
    }

    pub fn model_and_queries(&self) -> (Model, Rows) {
        (fixed(&dataset(&self.x, &self.y), &self.kernel, self.noise), rows(&self.queries))
    }

    /// The largest error, as a share of `std`.
    pub fn error(&self, answers: &[Prediction<f64>]) -> f64 {
        assert_eq!(answers.len(), self.mean.len());
        let expected = |row: usize| Prediction {
            mean: self.mean[row],
            std: self.std[row],
            latent_std: self.latent_std[row],
        };
        answers
            .iter()
            .enumerate()
            .map(|(row, answer)| disagreement(answer, &expected(row), false))
            .fold(0.0, f64::max)
    }
}

#[test]
fn gram_matrices_match() {
    #[derive(Deserialize)]
    struct Case {
        kernel: String,
        points: Vec<Vec<f64>>,
        gram: Vec<Vec<f64>>,
    }
    let cases: Vec<Case> = load("kernels.json");
    assert_eq!(cases.len(), 38);
    for Case { kernel, points, gram } in cases {
        let (points, expected) = (rows(&points), gram.concat());
        let built = Kernel::new(&kernel.parse().unwrap(), &points).unwrap();
        let single = built.gram_in::<f32>(&points).unwrap().concat().into_iter().map(f64::from).collect();
        let largest = expected.iter().fold(0.0f64, |largest, entry| largest.max(entry.abs()));
        for (found, tolerance) in [
            (built.gram(&points).unwrap().concat(), 1e-9),
            (built.gram_in(&points).unwrap().concat(), 1e-9),
            (single, 1e-5),
        ] {
            let error = found
                .iter()
                .zip(&expected)
                .map(|(found, expected): (&f64, _)| (found - expected).abs())
                .fold(0.0, f64::max);
            assert!(error <= tolerance * largest, "{kernel}: {error:e}");
        }
    }
}

#[test]
fn predictions_match() {
    for problem in Problem::all() {
        let (model, queries) = problem.model_and_queries();
        assert!(problem.error(&predict(&model, &queries)) < 1e-3, "{}", problem.about);
    }
}

#[test]
fn the_special_functions_match_over_their_whole_range() {
    let shapes = [0.01, 0.5, 1.0, 7.3, 100.0];
    for (alpha, beta) in shapes.into_iter().flat_map(|alpha| shapes.map(|beta| (alpha, beta))) {
        for x in (0..=200).map(|step| f64::from(step) / 200.0) {
            let (found, expected) = (
                BetaCdf::new(alpha, beta).unwrap().at(x).unwrap(),
                statrs::function::beta::beta_reg(alpha, beta, x),
            );
            assert!((found - expected).abs() < 1e-11, "I({x}; {alpha}, {beta}) = {found}, not {expected}");
        }
    }
    for p in [1e-300, 1e-30, 1e-3, 0.3, 0.5, 0.9, 1.0 - 1e-9] {
        assert!(
            (Curve::<f64>::at(&Probit, p).unwrap() - Normal::standard().inverse_cdf(p)).abs() < 1e-9,
            "{p}"
        );
    }
}
