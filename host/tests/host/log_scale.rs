//! Targets that are learned on a logarithmic scale.

use kriglet_host::emulator::{self, TIMEOUT};
use kriglet_host::export::{self, Chip, Export, Learning, Leaving};
use kriglet_host::fit::Options;
use kriglet_host::table::{Dataset, Rows};

use crate::support::{
    Folder, assert_chip_predicts, fit, measured, predict, score, sum_on, synthetic, with_kernel,
};

/// Five decades, read to 2%.
fn decades(count: usize, seed: u64) -> Dataset {
    synthetic(count, 1, seed, |x| {
        let y = (11.0 * x[0] + (4.0 * x[0]).sin()).exp();
        (y, 0.02 * y)
    })
}

fn on_a_log_scale(points: Option<usize>) -> Options {
    Options { knees: vec![0.1], points, ..with_kernel("matern52") }
}

#[test]
fn percentage_noise_gets_honest_bars_in_its_own_units_and_the_leaderboard_says_so() {
    let model = fit(&decades(60, 1), &Options::default());
    let (fresh, chosen) = (
        score(&model, &decades(2_000, 9)),
        model.summary().leaderboard.iter().find(|candidate| candidate.chosen).unwrap(),
    );
    assert!(model.outputs()[0].knee.is_some() && (0.9..0.99).contains(&fresh.coverage), "{fresh:?}");
    // Three standard errors of a share of 60 rows.
    assert!(
        (chosen.held_out.coverage - fresh.coverage).abs() < 3.0 * (0.95f64 * 0.05 / 60.0).sqrt(),
        "{chosen:?} {fresh:?}"
    );
    assert!(
        predict(&model, model.readings().inputs())
            .iter()
            .all(|answer| (0.012..0.04).contains(&(answer.std / answer.mean)))
    );
    for chip in [Chip::M4F, Chip::M0] {
        assert_chip_predicts(&model, export::Options { chip, ..Default::default() });
        assert_chip_predicts(&model.clone().with_one_kernel(), sum_on(chip));
    }
}

#[test]
fn a_diodes_small_currents_are_right() {
    let answer =
        predict(&fit(&measured("cases/diode"), &Options::default()), &Rows::new(&["V"], &[[0.3]]).unwrap())
            [0];
    assert!((answer.mean / 1.57e-6 - 1.0).abs() < 0.02 && answer.std < 0.05 * answer.mean, "{answer:?}");
}

#[test]
fn a_unit_is_calibrated_on_its_golden_models_scale() {
    let (golden, own) = (fit(&decades(40, 1), &on_a_log_scale(None)), decades(8, 2));
    for on_top in [false, true] {
        let unit = golden.like(&own, on_top).unwrap();
        assert!(
            score(&unit, &own).coverage == 1.0
                && predict(&unit, own.inputs()).iter().all(|answer| answer.std < 0.05 * answer.mean)
        );
        for options in [export::Options::default(), sum_on(Chip::M0)] {
            assert!(export::blob(&unit, options, "").unwrap().error <= export::TOLERANCE);
        }
    }
}

#[test]
#[ignore = "needs QEMU"]
fn a_chip_learns_on_the_scale_and_answers_in_the_targets_units() {
    let (window, adapt) =
        (Learning::Window { size: 16, drop: Leaving::Oldest }, Learning::Adapt { forgetting: 1.0 });
    for (chip, learning, points) in [(Chip::M0, window, None), (Chip::M4F, adapt, Some(8))] {
        let (model, later) = (fit(&decades(40, 1), &on_a_log_scale(points)), decades(30, 2));
        let export =
            Export::new(&model, export::Options { chip, learning: Some(learning), ..Default::default() })
                .unwrap();
        let queries = later.select(&[26, 27, 28, 29]);
        let run = emulator::run_after(&export, Some(&later), queries.inputs(), TIMEOUT).unwrap();
        run.check().unwrap();
        let mut ratios = run
            .answers
            .iter()
            .zip(&queries.targets().columns()[0])
            .map(|(answer, y)| answer.chip[0].mean / y);
        assert!(run.refused.is_empty() && ratios.all(|ratio| (ratio - 1.0).abs() < 0.1));
    }
}

#[test]
#[ignore = "builds a program with cargo"]
fn slopes_and_random_functions_are_in_the_targets_units() {
    let folder = Folder::new();
    folder
        .write_table("data.csv", &decades(30, 1))
        .run("kriglet fit data.csv -o model.json --kernel matern52 --knee 0.1");
    folder.run("kriglet export model.json --lang rust -o src --form sum");
    let printed = folder.run_rust(
        r#"mod model;
        fn main() {
            let [before, after] = [0.49, 0.51].map(|x| model::predict(&[x]).unwrap());
            let slopes = model::TRAINED.slopes(&[0.5]).unwrap();
            let mut scratch = [0.0; model::scratch(1)];
            let draw = model::TRAINED.sample(&[[0.5]], 0, || 1 << 31, &mut scratch).unwrap()[0] as f32;
            let ratios = [(after.mean - before.mean) / 0.02 / slopes.mean[0], (after.std - before.std) / 0.02 / slopes.std[0], draw / slopes.prediction.mean];
            println!("{} {} {}", ratios[0], ratios[1], ratios[2]);
        }"#,
    );
    let ratios: Vec<f64> = printed.split_whitespace().map(|ratio| ratio.parse().unwrap()).collect();
    assert!(ratios.len() == 3 && ratios.iter().all(|ratio| (ratio - 1.0).abs() < 0.02), "{ratios:?}");
}
