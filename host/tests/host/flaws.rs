//! A default fit on readings with the flaws that real ones have.

use kriglet_host::Model;
use kriglet_host::fit::Options;
use kriglet_host::table::Dataset;

use crate::support::{Folder, Random, assert_mentions, dataset, fit, predict, score, synthetic};

const NOISE: f64 = 0.03;

fn curve(x: f64) -> f64 {
    20.0 + (9.0 * x).sin() + x
}

/// An even sweep from 0 to 1. `reading` takes a row, its input and a standard normal number.
fn sweep(count: usize, seed: u64, reading: impl Fn(usize, f64, f64) -> f64) -> Dataset {
    let (mut random, x) =
        (Random::new(seed), (0..count).map(|row| [row as f64 / (count - 1) as f64]).collect::<Vec<_>>());
    dataset(&x, &x.iter().enumerate().map(|(row, x)| reading(row, x[0], random.normal())).collect::<Vec<_>>())
}

/// The rows, from 0, that the notes name as faults.
fn faults(model: &Model) -> Vec<usize> {
    let row = |note: &kriglet_host::Note| {
        note.strip_prefix("a fault: row ")?.split(' ').next()?.parse::<usize>().ok()
    };
    model.summary().notes.iter().filter_map(row).map(|row| row - 1).collect()
}

#[track_caller]
fn assert_honest(model: &Model, truth: impl Fn(f64) -> f64, noise: f64) {
    let fresh = score(model, &synthetic(1_000, 1, 99, |x| (truth(x[0]), noise)));
    assert!(fresh.coverage > 0.88 && fresh.nlpd < noise.ln() + 2.0, "{fresh:?}");
}

#[test]
fn outliers_codes_and_overloads_are_named_and_left_out() {
    type Spoil = fn(usize, f64) -> f64;
    let spoils: [(&[usize], Spoil); 5] = [
        (&[3, 17, 18, 40, 66, 91], |row, y| y + if row % 2 == 0 { 0.9 } else { -1.4 }),
        (&[0, 9, 25, 26, 27, 50, 71, 88], |_, _| 85.0),
        (&[97, 98, 99], |_, _| 9.9e37),
        (&[40, 41, 42, 43, 44, 45, 46, 47, 48], |_, _| 21.5),
        (&[60, 61, 62, 63, 64, 65], |row, y| y + [4.0, -3.0, 9.0][row % 3]),
    ];
    for (seed, (rows, spoil)) in spoils.into_iter().enumerate() {
        let reading = |row, x, error: f64| {
            let y = curve(x) + NOISE * error;
            if rows.contains(&row) { spoil(row, y) } else { y }
        };
        let data = sweep(100, seed as u64, reading);
        let model = fit(&data, &Options::default());
        assert_eq!(faults(&model), rows);
        let clean = data.select(&(0..100).filter(|row| !rows.contains(row)).collect::<Vec<_>>());
        assert_eq!(predict(&model, data.inputs()), predict(&fit(&clean, &Options::default()), data.inputs()));
    }
}

#[test]
fn a_peak_a_step_and_uneven_noise_are_signal() {
    let shapes: [fn(f64, f64) -> f64; 5] = [
        |x, error| NOISE * error + 5.0 * (-((x - 0.3) / 0.015).powi(2)).exp(),
        |x, error| NOISE * error + 2.0 * f64::from(x > 0.55),
        |x, error| NOISE * error + 3.0 * f64::from((0.4..0.45).contains(&x)),
        |x, error| x + error * if x > 0.85 { 0.5 } else { 0.01 },
        |x, error| (14.0 * x).exp() * (1.0 + 0.01 * error),
    ];
    for (seed, shape) in shapes.into_iter().enumerate() {
        let model = fit(&sweep(150, seed as u64, |_, x, error| shape(x, error)), &Options::default());
        assert_eq!(faults(&model), [0; 0], "shape {seed}");
    }
}

#[test]
fn the_readings_at_the_edge_of_a_step_are_kept() {
    for seed in 0..8 {
        let edge = 0.3 + 0.05 * seed as f64;
        let data =
            sweep(70 + 4 * seed, seed as u64, |_, x, error| x + 2.0 * f64::from(x > edge) + 0.02 * error);
        assert_eq!(faults(&fit(&data, &Options::default())), [0; 0], "a step at {edge}");
    }
}

#[test]
fn the_readings_at_the_steep_end_of_a_sweep_are_kept() {
    for seed in 0..12 {
        let rate = [-8.0, 18.0, -12.0][seed % 3];
        let data = sweep(30 + seed, seed as u64, |_, x, error| (rate * x).exp() * (1.0 + 0.01 * error));
        assert_eq!(faults(&fit(&data, &Options::default())), [0; 0], "seed {seed}");
    }
}

#[test]
fn the_command_names_a_faults_line_and_can_keep_it() {
    let folder = Folder::new();
    folder.write_table(
        "data.csv",
        &sweep(40, 1, |row, x, error| if row == 7 { -999.0 } else { curve(x) + NOISE * error }),
    );
    assert_mentions(folder.run("kriglet fit data.csv -o model.json"), &["with 39 rows"]);
    folder.run("kriglet report model.json -o report.html");
    assert_mentions(
        folder.read("report.html"),
        &["<h2>Faults</h2>", "data.csv, line 9", "reads -999", ">faults</text>"],
    );
    assert_mentions(folder.run("kriglet fit data.csv -o model.json --keep-all"), &["with 40 rows"]);
}

#[test]
fn repeats_that_share_their_error_count_once() {
    let line = |x: f64| 30.0 * x + 4.0 * x * x;
    let settings = sweep(16, 3, |_, x, error| line(x) + 0.3 * error)
        .select(&(0..192).map(|row| row / 12).collect::<Vec<_>>());
    let (mut random, x) =
        (Random::new(1), settings.inputs().columns()[0].iter().map(|&x| [x]).collect::<Vec<_>>());
    let mut repeated = |noise: f64| {
        dataset(
            &x,
            &settings.targets().columns()[0].iter().map(|y| y + noise * random.normal()).collect::<Vec<_>>(),
        )
    };
    assert_honest(&fit(&repeated(0.01), &Options::default()), line, 0.3);
    assert_eq!(fit(&repeated(3.0), &Options::default()).summary().rows, 192);
}

#[test]
fn a_rounded_ramp_has_its_rounding_as_noise_and_a_dialled_setting_does_not() {
    let ramp = |x: f64| 20.3 + 7.0 * x;
    assert_honest(
        &fit(&sweep(130, 1, |_, x, _| ramp(x).round()), &Options::default()),
        ramp,
        12f64.sqrt().recip(),
    );
    let dialled = sweep(30, 1, |row, _, _| 5.0 * row as f64);
    assert!(
        predict(&fit(&dialled, &Options::default()), dialled.inputs()).iter().all(|answer| answer.std < 0.05)
    );
}

#[test]
fn faults_are_found_on_a_steep_line_and_among_the_small_readings_of_many_decades() {
    let line = sweep(40, 1, |row, x, error| 300.0 * x + NOISE * error + if row == 11 { 0.8 } else { 0.0 });
    let decades = sweep(45, 2, |row, x, error| {
        (15.0 * x).exp() * (1.0 + 0.01 * error) * if row == 11 { 3.0 } else { 1.0 }
    });
    for data in [line, decades] {
        assert_eq!(faults(&fit(&data, &Options::default())), [11]);
    }
}

#[test]
fn quiet_repeats_at_one_input_do_not_set_the_noise_elsewhere() {
    let (mut random, line) = (Random::new(1), |x: f64| 30.0 * x);
    for (quiet, others) in [(150, 20), (25, 110)] {
        let x: Vec<[f64; 1]> = (0..quiet)
            .map(|_| [0.0])
            .chain((1..=others).map(|row| [f64::from(row) / f64::from(others)]))
            .collect();
        let y: Vec<f64> =
            x.iter().map(|&[x]| line(x) + random.normal() * if x > 0.0 { 0.2 } else { 0.002 }).collect();
        assert_honest(&fit(&dataset(&x, &y), &Options::default()), line, 0.2);
    }
}

#[test]
fn a_sharp_curve_through_few_settings_is_no_shared_error() {
    let curve = |x: f64| 0.05 + 2.0 * (-25.0 * x).exp() + 0.3 * (-3.0 * x).exp();
    let x: Vec<[f64; 1]> = [0.0, 0.03, 0.06, 0.1, 0.13, 0.23, 0.35, 0.5, 0.6, 0.75, 1.0]
        .repeat(5)
        .into_iter()
        .map(|x| [x])
        .collect();
    let readings = |seed: u64| {
        let mut random = Random::new(seed);
        dataset(&x, &x.iter().map(|&[x]| curve(x) * (1.0 + 0.15 * random.normal())).collect::<Vec<_>>())
    };
    for seed in 0..4 {
        let fresh = score(&fit(&readings(seed), &Options::default()), &readings(seed + 10));
        assert!(fresh.coverage > 0.85, "seed {seed}: {fresh:?}");
    }
}
