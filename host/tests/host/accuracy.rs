//! The search picks the right kind of model.

use kriglet_host::fit::{Folds, Options};
use kriglet_host::{Model, export::disagreement};

use crate::support::{
    Random, assert_mentions, dataset, fit, measured, predict, score, split, synthetic, with_kernel,
};

fn chosen(model: &Model) -> &str {
    let board = &model.summary().leaderboard;
    &board
        .iter()
        .find(|candidate| candidate.stands_in)
        .or(board.iter().find(|candidate| candidate.chosen))
        .unwrap()
        .description
}

fn search(data: &kriglet_host::table::Dataset) -> Model {
    fit(data, &Options::default())
}

#[test]
fn stationary_data_keeps_a_stationary_model() {
    let model = search(&synthetic(150, 1, 1, |x| ((7.0 * x[0]).sin() + (3.0 * x[0]).cos(), 0.2)));
    assert!(["matern52", "rbf"].contains(&chosen(&model)), "{}", chosen(&model));
}

#[test]
fn varying_noise_and_a_cycle_are_found() {
    assert_mentions(
        chosen(&search(&synthetic(150, 2, 1, |x| ((4.0 * x[0]).sin(), 0.02 * (3.0 * x[1]).exp())))),
        &["noise"],
    );
    let seasonal = |x: &[f64]| (3.0 * x[0] * x[0] + (x[0] * 120.0).sin(), 0.2);
    assert_mentions(chosen(&search(&synthetic(200, 1, 1, seasonal))), &["a cycle in x0"]);
}

#[test]
fn measured_data_is_no_worse_than_stationary() {
    for name in ["hahn1", "chwirut1", "eckerle4", "pontius"] {
        let (training, held_out) = split(&measured(name));
        let [searched, stationary] = [search(&training), fit(&training, &with_kernel("matern52"))]
            .map(|model| score(&model, &held_out).nlpd);
        assert!(searched < stationary + 0.1, "{name}: {searched} against {stationary}");
    }
}

#[test]
fn small_sets_are_not_overconfident() {
    let truth = |x: &[f64]| ((5.0 * x[0]).sin() + 2.0 * x[0], 0.3);
    for count in [5, 12, 30] {
        let coverage: f64 = (0..20)
            .map(|seed| {
                score(&search(&synthetic(count, 1, seed, truth)), &synthetic(300, 1, 99, truth)).coverage
                    / 20.0
            })
            .sum();
        assert!((0.9..0.995).contains(&coverage), "{count} rows: {coverage}");
    }
}

#[test]
fn a_fast_log_is_held_out_in_runs_so_that_its_score_is_not_flattered() {
    // Two inputs wander slowly, and so does an error that they do not explain.
    let (mut random, mut state, mut x, mut y) = (Random::new(1), [0.0; 3], vec![], vec![]);
    for _ in 0..400 {
        state = state.map(|value| 0.99 * value + 0.14 * random.normal());
        let smooth = |index: usize| {
            x.last().map_or(state[index], |last: &[f64; 2]| 0.8 * last[index] + 0.2 * state[index])
        };
        let next = [smooth(0), smooth(1)];
        y.push(next[0].sin() + 0.5 * next[1] + 0.3 * state[2]);
        x.push(next);
    }
    let (chosen_for_us, at_random) = (
        search(&dataset(&x, &y)),
        fit(&dataset(&x, &y), &Options { folds: Some(Folds::Random), ..Options::default() }),
    );
    assert_eq!(chosen_for_us.summary().folds, Some(Folds::Runs));
    assert_mentions(chosen_for_us.summary().notes.join("\n"), &["fast log"]);
    let rmse = |model: &Model| model.summary().leaderboard[0].held_out.rmse;
    assert!(rmse(&chosen_for_us) > 1.3 * rmse(&at_random));
}

#[test]
fn blocks_and_forecasts_are_harder_than_random_rows() {
    let x: Vec<[f64; 1]> = (0..120).map(|step| [f64::from(step)]).collect();
    let mut random = Random::new(1);
    let walk: Vec<f64> =
        std::iter::successors(Some(0.0), |level| Some(level + random.normal())).take(x.len()).collect();
    let rmse = |folds| {
        fit(&dataset(&x, &walk), &Options { folds: Some(folds), ..with_kernel("matern12") })
            .summary()
            .leaderboard[0]
            .held_out
            .rmse
    };
    assert!(rmse(Folds::Random) < rmse(Folds::Blocks) && rmse(Folds::Blocks) < rmse(Folds::Forward));
}

#[test]
fn changing_units_changes_no_prediction() {
    let data = synthetic(60, 2, 1, |x| ((8.0 * x[0].sqrt()).sin() + x[1], 0.02 + 0.1 * x[1]));
    let kernels =
        ["gibbs(cone)", "mlp + fbm", "warped(rbf, [box_cox, probit])", "deep_net", "scaled(polynomial)"];
    for options in kernels.map(with_kernel).into_iter().chain([Options::default()]) {
        let expected = predict(&fit(&data, &options), data.inputs());
        for (scales, offset, target) in [([1e-12, 1e12], 0.0, 1e12), ([1.8, 3600.0], 273.15, 1e-12)] {
            let changed = crate::support::transformed(
                &data,
                |input, x| scales[input] * (x + offset),
                |y| target * (y - 40.0),
            );
            for (answer, expected) in
                predict(&fit(&changed, &options), changed.inputs()).iter().zip(&expected)
            {
                let back = kriglet::Prediction {
                    mean: answer.mean / target + 40.0,
                    std: answer.std / target,
                    latent_std: answer.latent_std / target,
                };
                assert!(
                    disagreement(&back, expected, false) < 0.02,
                    "{:?}: {back:?} against {expected:?}",
                    options.kernel.as_ref().map(ToString::to_string)
                );
            }
        }
    }
}
