//! Exports that keep learning, under QEMU.

use kriglet::Prediction;
use kriglet_host::emulator::{self, TIMEOUT};
use kriglet_host::export::{Chip, Export, Learning, Leaving, Options, Precision, TOLERANCE, disagreement};
use kriglet_host::table::{Dataset, Rows};
use kriglet_host::{Model, fit};

use crate::support::{
    Folder, Random, assert_mentions, dataset, fit, fixed, predict, rows, synthetic, with_kernel, with_noise,
};

/// It rehearses no step, so that `f32` is what is tried.
fn learn(model: &Model, chip: Chip, learning: Learning, readings: &Dataset, queries: &Rows) -> emulator::Run {
    let export =
        Export::new(model, Options { chip, learning: Some(learning), step: 0.0, ..Options::default() })
            .unwrap();
    assert_eq!(export.precision(), Precision::Single);
    let run = emulator::run_after(&export, Some(readings), queries, TIMEOUT).unwrap();
    run.check().unwrap();
    assert!(run.stack_bytes <= run.footprint.stack_bytes && run.refused.is_empty(), "{:?}", run.refused);
    run
}

#[track_caller]
fn assert_agrees(run: &emulator::Run, expected: &[Prediction<f64>]) {
    for (answer, expected) in run.answers.iter().zip(expected) {
        assert!(
            disagreement(&answer.chip[0], expected, false) <= TOLERANCE,
            "{answer:?} is not {expected:?}"
        );
    }
}

#[test]
#[ignore = "needs QEMU"]
fn after_twenty_thousand_readings_and_a_stuck_sensor_a_window_equals_a_fresh_fit() {
    const KERNEL: &str = "gibbs(log_linear(-1.5, 1), matern52)";
    let (truth, mut random) = (|x: &[f64]| ((5.0 * x[0]).sin(), 0.02), Random::new(0));
    let (model, queries) =
        (fixed(&synthetic(50, 1, 1, truth), KERNEL, 0.02), rows(&[[-0.2], [0.1], [0.4], [0.41], [0.9]]));
    // A sensor that is stuck to the end leaves one input 32 times in the window. The last case recovers from that.
    for (chip, last_stuck) in [(Chip::M4F, 20_000), (Chip::M0, 20_000), (Chip::M4F, 19_990)] {
        let x: Vec<[f64; 1]> = (0..20_000)
            .map(|step| [if (15_000..last_stuck).contains(&step) { 0.4 } else { random.uniform() }])
            .collect();
        let y: Vec<f64> = x.iter().map(|x| truth(x).0 + 0.02 * random.normal()).collect();
        let run = learn(
            &model,
            chip,
            Learning::Window { size: 32, drop: Leaving::Oldest },
            &dataset(&x, &y),
            &queries,
        );
        assert_agrees(&run, &predict(&fixed(&dataset(&x[19_968..], &y[19_968..]), KERNEL, 0.02), &queries));
    }
}

#[test]
#[ignore = "needs QEMU"]
fn a_window_follows_a_clock_that_a_float_cannot_hold() {
    let log = |from: u32, to: u32| {
        let times: Vec<[f64; 1]> = (from..to).map(|step| [1.7e9 + 0.3 * f64::from(step)]).collect();
        dataset(&times, &times.iter().map(|time| (time[0] / 2.0).sin()).collect::<Vec<_>>())
    };
    let (model, queries) = (fixed(&log(0, 40), "rbf(2)", 0.02), log(19_995, 20_002).inputs().clone());
    let run = learn(
        &model,
        Chip::M4F,
        Learning::Window { size: 21, drop: Leaving::Oldest },
        &log(40, 20_000),
        &queries,
    );
    assert_agrees(&run, &predict(&fixed(&log(19_979, 20_000), "rbf(2)", 0.02), &queries));
}

#[test]
#[ignore = "needs QEMU"]
fn adapting_on_a_chip_equals_the_batch_posterior_of_all_the_readings() {
    // With as many points as it has dimensions, a compressed model is the exact one.
    const KERNEL: &str = "polynomial(2, 1, 1)";
    let data = synthetic(1_500, 2, 3, |x| (x[0] * x[1] - x[1], 0.2));
    let (first, later) =
        (data.select(&(0..20).collect::<Vec<_>>()), data.select(&(20..1_500).collect::<Vec<_>>()));
    let model = fit(&first, &fit::Options { fixed: true, points: Some(6), ..with_noise(KERNEL, "0.2") });
    let queries = rows(&[[0.1, 0.9], [0.5, 0.5], [1.3, -0.2]]);
    for chip in [Chip::M4F, Chip::M0] {
        let run = learn(&model, chip, Learning::Adapt { forgetting: 1.0 }, &later, &queries);
        assert_agrees(&run, &predict(&fixed(&data, KERNEL, 0.2), &queries));
    }
}

#[test]
#[ignore = "needs QEMU"]
fn several_outputs_follow_a_drift_in_both_ways() {
    let readings = |count: usize, drift: f64| {
        let data = synthetic(count, 1, count as u64, |x| ((7.0 * x[0]).sin() + drift, 0.1));
        let y = &data.targets().columns()[0];
        let targets =
            Rows::from_columns(&["a", "b"], vec![y.clone(), y.iter().map(|y| 100.0 - 30.0 * y).collect()]);
        Dataset::new(data.inputs().clone(), targets.unwrap(), None).unwrap()
    };
    let model = fit(&readings(200, 0.0), &fit::Options { points: Some(12), ..with_kernel("matern52") });
    let ways = [Learning::Adapt { forgetting: 0.98 }, Learning::Window { size: 40, drop: Leaving::Oldest }];
    for learning in ways {
        let run = learn(&model, Chip::M4F, learning, &readings(600, 0.5), &rows(&[[0.45]]));
        let [a, b] = run.answers[0].chip[..] else { panic!("{run:?}") };
        assert!((a.mean - 0.49).abs() < 0.15 && (b.mean - 85.3).abs() < 4.5, "{learning:?}: {a:?} {b:?}");
    }
}

#[test]
#[ignore = "needs QEMU"]
fn a_glitch_in_the_clock_moves_nothing_and_a_long_gap_empties_the_window() {
    let log = |times: &[f64]| {
        let inputs: Vec<[f64; 1]> = times.iter().map(|time| [1.7e9 + time]).collect();
        dataset(&inputs, &times.iter().map(|time| (time / 2.0).sin()).collect::<Vec<_>>())
    };
    let model = fixed(&log(&[0.0, 1.0, 2.0, 3.0]), "rbf(2)", 0.02);
    let learning = Some(Learning::Window { size: 8, drop: Leaving::Oldest });
    let export = Export::new(&model, Options { learning, ..Options::default() }).unwrap();
    let stream = |times: &[f64], kept: &[f64]| {
        let queries = emulator::queries_after(&export, &log(kept), 3).unwrap();
        let run = emulator::run_after(&export, Some(&log(times)), &queries, TIMEOUT).unwrap();
        assert_agrees(&run, &predict(&fixed(&log(kept), "rbf(2)", 0.02), &queries));
        (run.refused, run.gaps)
    };
    assert_eq!(stream(&[4.0, -1.7e9, 5.0], &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]), (vec![1], vec![]));
    assert_eq!(stream(&[4.0, 1e7, 1e7 + 1.0], &[1e7, 1e7 + 1.0]), (vec![], vec![1]));
}

#[test]
#[ignore = "needs QEMU"]
fn run_streams_a_table_and_names_a_refused_reading() {
    let folder = Folder::new();
    folder.write_table("data.csv", &synthetic(30, 1, 1, |x| (x[0], 0.05)));
    folder.write("more.csv", "y,x0\n0.2,0.2\n1e12,0.3\n0.9,0.8\n");
    folder.run("kriglet fit data.csv -o model.json --kernel matern32(0.3) --noise 0.05 --fixed");
    let line = "kriglet run model.json --window 16 --drop least-informative --observe more.csv --json";
    let output = folder.command(line).output().unwrap();
    assert_mentions(String::from_utf8_lossy(&output.stderr), &["refused 1 of 3", "more.csv, line 3"]);
    let run: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success() && run["refused"][0] == 1 && run["reading"]["cycles"].is_u64());
    assert_eq!(run["ram_bytes"], run["state_bytes"]);
}

#[test]
fn what_cannot_learn_is_refused_with_the_way_out() {
    let folder = Folder::new();
    folder.write_table("data.csv", &synthetic(30, 1, 1, |x| (x[0], 0.05)));
    folder.run("kriglet fit data.csv -o model.json --kernel rbf");
    for (options, words) in [
        ("--adapt", &["--points", "--window"][..]),
        ("--window 0", &["at least one"]),
        ("--window 100000", &["512", "window"]),
        ("--window 8 --mean-only", &["--mean-only"]),
        ("--adapt --forget 1.5", &["at most 1"]),
    ] {
        assert_mentions(
            folder.fail(&format!("kriglet export model.json --lang rust -o out {options}")),
            words,
        );
    }
}

#[test]
fn a_window_of_a_compressed_model_starts_from_the_last_rows() {
    let data = synthetic(6_000, 1, 1, |x| (x[0].sin(), 0.1));
    let model = fit(&data, &fit::Options { fixed: true, points: Some(4), ..with_noise("rbf(1)", "0.1") });
    let learning = Some(Learning::Window { size: 64, drop: Leaving::Oldest });
    let export = Export::new(&model, Options { learning, ..Options::default() }).unwrap();
    assert_eq!(export.model().readings().targets().columns()[0], data.targets().columns()[0][5_936..]);
    assert!(export.state_bytes() <= 10 * 1024);
}
