//! Windows and adaptation in the core, against dense solves and over long lives.

use kriglet::field::Field;
use kriglet::kernel::{Matern52, Rbf};
use kriglet::number::Float;
use kriglet::{Adaptive, Error, Gp, Prediction, WhenFull, adaptive_state};
use kriglet_host::export::{TOLERANCE, disagreement};
use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;
use rand::SeedableRng;

use crate::dense::{covariance, kernel_in, solve_with_noises};
use crate::in_integers::NoDoubleFpu;
use crate::support::{Noise, Random, repository, seeded, widened};

#[derive(Clone, Debug)]
enum Operation {
    Observe([f32; 2], f32, Option<f32>),
    Repeat,
    Remove(usize),
    WhenFull(WhenFull),
    SaveAndRestore,
}

fn operation() -> impl Strategy<Value = Operation> {
    let noise = prop::option::weighted(0.2, prop_oneof![0.03..1.0f32, Just(1e4)]);
    let policies = vec![WhenFull::Refuse, WhenFull::DropOldest, WhenFull::DropLeastInformative];
    prop_oneof![
        24 => ([-3.0..3.0f32, -3.0..3.0], -2.0..2.0f32, noise).prop_map(|(x, y, noise)| Operation::Observe(x, y, noise)),
        4 => Just(Operation::Repeat),
        6 => (0..20usize).prop_map(Operation::Remove),
        2 => prop::sample::select(policies).prop_map(Operation::WhenFull),
        1 => Just(Operation::SaveAndRestore),
    ]
}

fn follow<T: Float>(operations: &[Operation], tolerance: f64) -> Result<(), TestCaseError> {
    const NOISE: f64 = 0.125;
    let mut storage = <kriglet::storage![T, capacity = 18, inputs = 2, width = 5]>::new();
    let mut gp = Gp::new(kernel_in::<T>(), Noise(T::of(NOISE)), &mut storage)?;
    let mut held: Vec<([f64; 2], f64, Option<f64>)> = vec![];
    for operation in operations {
        let reading = match *operation {
            Operation::Observe(x, y, noise) => Some((x.map(f64::from), y.into(), noise.map(f64::from))),
            Operation::Repeat => held.last().copied(),
            _ => None,
        };
        match (operation, reading) {
            (_, Some(reading @ (x, y, noise))) => {
                match (gp.leaving(), gp.observe_each(&x.map(T::of), &[T::of(y)], noise.map(T::of))) {
                    (leaving, Ok(())) => {
                        leaving.map(|leaving| held.remove(leaving));
                        held.push(reading);
                    }
                    outcome => prop_assert_eq!((outcome, held.len()), ((None, Err(Error::Full)), 18)),
                }
            }
            (&Operation::Remove(index), _) if index < held.len() => {
                gp.remove(index)?;
                held.remove(index);
            }
            (&Operation::WhenFull(when_full), _) => gp = gp.when_full(when_full),
            (Operation::SaveAndRestore, _) => {
                let mut image = vec![0; gp.save(0, 0).size()];
                gp.save(0, 0).read(0, &mut image);
                gp.clear();
                gp.restore(0, reader(&image))?;
            }
            _ => {}
        }
        let (x, y): (Vec<_>, Vec<_>) = held.iter().map(|&(x, y, _)| (x, y)).unzip();
        let noises: Vec<f64> = held.iter().map(|reading| reading.2.unwrap_or(NOISE)).collect();
        let query = x.first().map_or([0.0; 2], |x| [x[0], f64::from(x[1] as f32 + 0.25)]);
        let (mean, variance, likelihood) = solve_with_noises(&x, &y, &noises, &[query]);
        let expected = Prediction {
            mean: mean[0],
            std: variance[0].sqrt().hypot(NOISE),
            latent_std: variance[0].sqrt(),
        };
        prop_assert!(disagreement(&widened(gp.predict(&query.map(T::of))), &expected, false) < tolerance);
        prop_assert!(
            (gp.log_marginal_likelihood().into() - likelihood).abs() < tolerance * likelihood.abs().max(1.0)
        );
    }
    Ok(())
}

fn reader(image: &[u8]) -> impl FnMut(usize, &mut [u8]) -> std::io::Result<()> {
    |offset, into| std::io::Read::read_exact(&mut &image[offset..], into)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_sequence_of_operations_matches_the_dense_solve(operations in prop::collection::vec(operation(), 1..150)) {
        follow::<f64>(&operations, 1e-9)?;
        follow::<NoDoubleFpu>(&operations, 1e-9)?;
        follow::<f32>(&operations, 2e-3)?;
    }
}

#[test]
fn after_a_million_readings_and_a_stuck_sensor_a_window_equals_a_fresh_fit() {
    const NOISE: f32 = 0.01;
    for (when_full, count) in [(WhenFull::DropOldest, 1_000_000), (WhenFull::DropLeastInformative, 200_000)] {
        let mut storage = <kriglet::storage![f32, capacity = 32, inputs = 1]>::new();
        let mut gp = Gp::new(Rbf::new([0.5]).unwrap(), NOISE, &mut storage).unwrap().when_full(when_full);
        let mut random = Random::new(1);
        for step in 1..=count + 5_000 {
            let x = if step > count { 1.3 } else { 4.0 * random.uniform() as f32 };
            gp.observe(&[x], x.sin() + NOISE * random.normal() as f32).unwrap();
            if step % 100_000 == 0 || step == count + 20 || step == count + 5_000 {
                let mut storage = <kriglet::storage![f64, capacity = 32, inputs = 1]>::new();
                let mut fresh = Gp::new(Rbf::new([0.5]).unwrap(), f64::from(NOISE), &mut storage).unwrap();
                fresh
                    .observe_all(gp.readings().map(|reading| ([reading.x[0].into()], reading.y[0].into())))
                    .unwrap();
                for x in (0..60u8).map(|tenths| f32::from(tenths) / 10.0 - 1.0) {
                    let error =
                        disagreement(&widened(gp.predict(&[x])), &fresh.predict(&[x.into()]).unwrap(), false);
                    assert!(error < TOLERANCE / 2.0, "{error} at {x} after {step} readings, {when_full:?}");
                }
            }
        }
    }
}

const INDUCING: [[f64; 2]; 6] = [[-1.0, -1.0], [0.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [0.0, 1.0], [1.0, 1.0]];
const JITTER: f64 = 0.02;

/// The variational posterior, from the readings' sums of φφᵀ/σ² and φy/σ².
struct Batch {
    inverse_factor: DMatrix<f64>,
    information: DMatrix<f64>,
    pull: DVector<f64>,
}

impl Batch {
    fn new() -> Self {
        let gram = covariance(&INDUCING, &INDUCING) + DMatrix::identity(6, 6) * JITTER * JITTER;
        let inverse_factor = gram.cholesky().unwrap().l().try_inverse().unwrap();
        Self { inverse_factor, information: DMatrix::zeros(6, 6), pull: DVector::zeros(6) }
    }

    fn add(&mut self, x: [f64; 2], y: f64, weight: f64) {
        let features = &self.inverse_factor * covariance(&INDUCING, &[x]);
        self.information += &features * features.transpose() * weight;
        self.pull += features * (y * weight);
    }

    fn at(&self, queries: &[[f64; 2]]) -> (DVector<f64>, DMatrix<f64>) {
        let features = &self.inverse_factor * covariance(&INDUCING, queries);
        let open = (&self.information + DMatrix::identity(6, 6)).try_inverse().unwrap();
        let explained = features.transpose() * (DMatrix::identity(6, 6) - &open) * &features;
        (features.transpose() * open * &self.pull, covariance(queries, queries) - explained)
    }
}

/// Runs `$body` with `$gp` as an adaptive GP in `f32` with a noise of 0.1.
macro_rules! adaptive {
    ($gp:ident, forgetting = $forgetting:expr) => {
        let mut storage = <kriglet::storage![f32, capacity = 6, inputs = 2, width = 5]>::new();
        let mut points = Gp::new(kernel_in::<f32>(), 0.1, &mut storage).unwrap();
        INDUCING
            .iter()
            .for_each(|x| points.observe_with_noise(&x.map(|x| x as f32), 0.0, JITTER as f32).unwrap());
        let mut state = [[0.0; 2]; adaptive_state(6, 1)];
        let mut $gp = Adaptive::new(points.inducing(), $forgetting, &mut state).unwrap();
    };
}

#[test]
fn adapting_equals_the_batch_posterior_past_where_a_float_stops_counting() {
    adaptive!(gp, forgetting = 1.0);
    let (mut batch, mut random) = (Batch::new(), Random::new(2));
    let inputs: Vec<[f32; 2]> =
        (0..50).map(|_| [0; 2].map(|_| 3.0 * random.uniform() as f32 - 1.5)).collect();
    // The second half disagrees with the first, so that a sum that has stalled shows.
    for (level, rounds) in [(1.0, 1), (1.0, 200_000), (1.25, 200_000)] {
        for x in &inputs {
            batch.add(x.map(f64::from), f64::from(level * x[0]), f64::from(rounds) / 0.01);
        }
        (0..rounds).for_each(|_| inputs.iter().for_each(|x| gp.observe(x, level * x[0]).unwrap()));
        for query in INDUCING {
            let (mean, variance) = batch.at(&[query]);
            let expected = Prediction {
                mean: mean[0],
                std: variance[0].sqrt().hypot(0.1),
                latent_std: variance[0].sqrt(),
            };
            assert!(
                disagreement(&widened(gp.predict(&query.map(|x| x as f32))), &expected, false) < 0.002,
                "{rounds}"
            );
        }
    }
}

#[test]
fn forgetting_follows_a_drift_and_gives_the_prior_back_elsewhere() {
    for forgetting in [0.7, 0.99] {
        adaptive!(gp, forgetting = forgetting);
        let prior = gp.predict(&[-1.0, -1.0]).unwrap();
        (0..500).for_each(|_| gp.observe(&[-1.0, -1.0], 2.0).and(gp.observe(&[1.0, 1.0], 2.0)).unwrap());
        (0..50_000).for_each(|_| gp.observe(&[1.0, 1.0], -1.0).unwrap());
        let (visited, left) = (gp.predict(&[1.0, 1.0]).unwrap(), gp.predict(&[-1.0, -1.0]).unwrap());
        assert!((visited.mean + 1.0).abs() < 0.01 && left.mean.abs() < 0.2, "{visited:?} {left:?}");
        assert!((0.97..1.03).contains(&(left.latent_std / prior.latent_std)), "{left:?}");
    }
}

#[test]
fn samples_of_an_adaptive_gp_have_its_covariance() {
    const DRAWS: usize = 20_000;
    adaptive!(gp, forgetting = 1.0);
    let (mut batch, at) = (Batch::new(), [[0.0, -1.0], [0.5, -1.0], [1.0, 1.0]]);
    for (x, y) in [([0.5, -1.0], 1.0), ([-1.0, 0.5], -1.0)] {
        batch.add(x, y, 100.0);
        gp.observe(&x.map(|x| x as f32), y as f32).unwrap();
    }
    let ((mean, expected), mut rng) = (batch.at(&at), rand_xoshiro::Xoshiro128PlusPlus::seed_from_u64(0));
    let mut found = DMatrix::zeros(3, 3);
    for _ in 0..DRAWS {
        let mut values = [0.0; 3];
        gp.posterior()
            .sample(&at.map(|x| x.map(|x| x as f32)), &mut rng, &mut [0.0; 64], &mut values)
            .unwrap();
        let departure = DVector::from_iterator(3, values.map(f64::from)) - &mean;
        found += &departure * departure.transpose() / DRAWS as f64;
    }
    let spread = expected.diagonal().map(f64::sqrt);
    assert!(
        (found - expected).component_div(&(&spread * spread.transpose())).amax()
            < 4.0 * (2.0 / DRAWS as f64).sqrt()
    );
}

#[test]
fn state_saved_in_version_1_still_opens_in_either_precision() {
    opens_version_1::<f32>();
    opens_version_1::<f64>();
}

fn opens_version_1<T: Float + Field<[T; 1]>>() {
    let mut storage = <kriglet::storage![T, capacity = 3, inputs = 1]>::new();
    let mut gp = Gp::new(Matern52::new([T::of(1.0)]).unwrap(), T::of(0.1), &mut storage).unwrap();
    let image = |name: &str| std::fs::read(repository(&format!("tests/formats/v1/{name}.state"))).unwrap();
    assert_eq!(gp.restore(7, reader(&image("window"))), Ok(1 << 40));
    let readings: Vec<_> = gp
        .readings()
        .map(|reading| [reading.x[0], reading.y[0], reading.noise].map(Into::<f64>::into))
        .collect();
    assert_eq!(readings, [[0.0, 1.0, 0.75], [50.0, -2.0, 0.5]]);

    // Each point has a precision of 4, the first a θ of 3 and the second of 2, and U couples them by a half.
    let mut state = [[T::ZERO; 2]; adaptive_state(2, 1)];
    let mut adapted = Adaptive::new(gp.inducing(), T::of(1.0), &mut state).unwrap();
    assert_eq!(adapted.restore(7, reader(&image("adapted"))), Ok(5));
    let (answer, feature) = (widened(adapted.predict(&[T::ZERO])), 0.8);
    assert!((answer.mean - feature * 2.0).abs() < 1e-6);
    assert!((answer.latent_std.powi(2) - (1.0 - feature * feature * (1.0 - 1.25 / 4.0))).abs() < 1e-6);
}
