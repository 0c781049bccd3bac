//! Steps, angles that wrap, and narrow peaks.

use kriglet_host::export;
use kriglet_host::fit::{Feature, Options};
use kriglet_host::report;
use kriglet_host::table::Rows;

use crate::support::{assert_chip_predicts, assert_mentions, fit, measured, predict, rows, synthetic};

#[test]
fn an_angle_that_wraps_has_no_overshoot_and_is_unsure_in_the_gap() {
    let model = fit(&measured("cases/wrapping_angle"), &Options::default());
    assert_eq!(model.summary().features, [Feature::Step { input: 0, between: [230.0, 235.0] }]);
    let [before, within, after] =
        predict(&model, &Rows::new(&["raw"], &[[229.0], [232.0], [236.0]]).unwrap())[..]
    else {
        unreachable!()
    };
    assert!((before.mean - 357.9).abs() < 0.15 && before.std < 0.1, "{before:?}");
    assert!((after.mean - 4.75).abs() < 0.15 && after.std < 0.1, "{after:?}");
    assert!([0.8, 360.8].iter().all(|side| (side - within.mean).abs() < 1.96 * within.std), "{within:?}");
    assert_chip_predicts(&model, export::Options::default());
    assert_mentions(report::page(&model).unwrap(), &["it has a step", "between raw = 230 and 235"]);
}

#[test]
#[ignore = "takes ten seconds"]
fn a_peak_that_the_searchs_sample_would_miss_is_followed() {
    let curve = |x: f64| (5.0 * x).sin() + (-((x - 0.62) / 0.0008).powi(2)).exp();
    let model = fit(&synthetic(8_000, 1, 1, |x| (curve(x[0]), 0.02)), &Options::default());
    assert!(model.summary().faults.is_empty());
    let at = [[0.3], [0.619], [0.62], [0.6205], [0.63]];
    for (answer, [x]) in predict(&model, &rows(&at)).into_iter().zip(at) {
        assert!((answer.mean - curve(x)).abs() < 0.06 && answer.std < 0.05, "{answer:?} at {x}");
    }
}
