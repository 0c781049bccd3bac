//! A curve that lasts, with an offset that drifts.

use std::sync::LazyLock;

use kriglet::kernel::Matern52;
use kriglet::{Drift, Drifting, Gp, Verdict, Watch, drifting_state};
use kriglet_host::Model;
use kriglet_host::emulator::{self, TIMEOUT};
use kriglet_host::export::{self, Chip, Export, Learning};
use kriglet_host::fit::Options;
use kriglet_host::table::Dataset;

use crate::c_library::assert_in_c;
use crate::support::{
    Folder, Random, assert_mentions, dataset, fit, fixed, predict, repository, rows, synthetic, with_kernel,
};

/// A gyro's time, temperature, true bias and reading, every ten minutes. Each fifth day starts cold.
fn gyro(count: usize, epoch: f64) -> Vec<[f64; 4]> {
    let (mut random, mut walk) = (Random::new(1), 0.0);
    let reading = |step: usize| {
        let usual = 28.0 + 12.0 * (step as f64 / 22.9).sin() + 7.0 * (step as f64 / 3.98 + 1.0).sin();
        let celsius =
            if (576..582).contains(&(step % 720)) { 4.0 * (step % 144) as f64 - 10.0 } else { usual };
        walk += 0.002 * random.normal();
        let t = celsius - 25.0;
        let truth = 0.4 + 0.015 * t + 3e-4 * t * t - 6e-6 * t.powi(3) + walk;
        [epoch + 600.0 * step as f64, celsius, truth, truth + 0.01 * random.normal()]
    };
    (0..count).map(reading).collect()
}

fn readings(life: &[[f64; 4]]) -> Dataset {
    dataset(
        &Vec::from_iter(life.iter().map(|row| [row[0], row[1]])),
        &Vec::from_iter(life.iter().map(|row| row[3])),
    )
}

fn fitted(epoch: f64) -> Model {
    let mut first = gyro(300, epoch);
    first[120][3] += 0.7;
    let options = Options {
        drift: Some("x0".into()),
        ranges: vec![("x1".into(), [-15.0, 55.0])],
        ..Options::default()
    };
    Model::from_json(&fit(&readings(&first), &options).to_json()).unwrap()
}

static MODEL: LazyLock<Model> = LazyLock::new(|| fitted(0.0));

fn adapting(chip: Chip) -> export::Options {
    export::Options { chip, learning: Some(Learning::Adapt { forgetting: 1.0 }), ..Default::default() }
}

#[test]
fn the_filter_is_the_exact_gp_of_a_curve_plus_an_offset() {
    let mut storage = <kriglet::storage![f64, capacity = 5]>::new();
    let mut points = Gp::new(Matern52::new([2.0]).unwrap(), 0.1, &mut storage).unwrap();
    (0..5).for_each(|point| points.observe_with_noise(&[f64::from(point)], 0.0, 1e-6).unwrap());
    let mut gp =
        Drifting::new(points.inducing(), Drift { std: 0.5, lifetime: 40.0 }, [[0.0; 2]; drifting_state(5)])
            .unwrap();
    // The readings lie at the points, which then hold the curve whole. Their times have short steps and a long gap.
    let x = Vec::from_iter((0..60).map(|step| {
        [f64::from(step * step) / 9.0 + if step > 40 { 900.0 } else { 0.0 }, f64::from(step * 3 % 5)]
    }));
    let y = Vec::from_iter(x.iter().map(|[time, x]| x.sin() + (time / 30.0).cos()));
    x.iter().zip(&y).for_each(|(&[time, x], &y)| gp.observe(time, &[x], y).unwrap());
    let exact = fixed(&dataset(&x, &y), "on(matern52(2), [1]) + 0.25 * on(matern12(40), [0])", 0.1);
    for [time, x] in [[x[59][0], 1.0], [x[59][0] + 7.0, 2.4], [1e9, -1.0]] {
        let (ours, exact) = (gp.predict(time, &[x]).unwrap(), predict(&exact, &rows(&[[time, x]]))[0]);
        assert!(export::disagreement(&ours, &exact, false) < 1e-6, "{ours:?} {exact:?}");
    }

    let (before, mut bytes) = (gp.predict(1300.0, &[2.0]), vec![0; gp.save(7, 42).size()]);
    assert!(
        [(f64::NAN, 0.0), (0.0, f64::INFINITY), (0.0, 1e200)]
            .iter()
            .all(|&(time, y)| gp.observe(time, &[1.0], y).is_err())
    );
    gp.save(7, 42).read(0, &mut bytes);
    let read = |at: usize, into: &mut [u8]| {
        bytes.get(at..at + into.len()).map(|own| into.copy_from_slice(own)).ok_or(())
    };
    let sample = std::fs::read(repository("tests/formats/v3/drifting.state")).unwrap();
    gp.clear();
    assert_eq!(
        gp.restore(7, |at, into| sample
            .get(at..at + into.len())
            .map(|own| into.copy_from_slice(own))
            .ok_or(())),
        Ok(42)
    );
    assert!((gp.predict(1300.0, &[2.0]).unwrap().mean - before.unwrap().mean).abs() < 1e-9);
    gp.clear();
    assert!(
        gp.restore(8, read).is_err() && gp.restore(7, read) == Ok(42) && gp.predict(1300.0, &[2.0]) == before
    );

    // A knock moves the offset, and leaves the curve.
    let (mut watch, gap) = (Watch::new(4.0, 2), |gp: &Drifting<_, _, 5>| {
        gp.predict(1300.0, &[4.0]).unwrap().mean - gp.predict(1300.0, &[1.0]).unwrap().mean
    });
    let (knocked, known) = (before.unwrap().mean + 9.0, gap(&gp));
    assert_eq!(
        [(); 2].map(|()| gp.observe_watched(&mut watch, 1300.0, &[2.0], knocked).unwrap()),
        [Verdict::Outlier, Verdict::Changed]
    );
    assert!(
        (gp.predict(1300.0, &[2.0]).unwrap().mean - knocked).abs() < 0.01 && (gap(&gp) - known).abs() < 0.01
    );
}

#[test]
fn the_fit_finds_the_walk_and_names_the_glitch() {
    let (walk, summary) = (
        format!("fixed({} * on(matern12(1.8e8), [0]))", 0.002_f64.powi(2) * 1.8e8 / 1200.0),
        MODEL.summary(),
    );
    let told_the_truth = fit(&MODEL.readings(), &with_kernel(&format!("on(matern52, [1]) + {walk}")));
    assert!(
        summary.log_marginal_likelihood > told_the_truth.summary().log_marginal_likelihood - 2.0,
        "{summary:?}"
    );
    assert!(
        summary.drift.unwrap().lifetime > 1e8
            && summary.faults.len() == 1
            && summary.faults[0].inputs[0] == 72_000.0
    );
    assert_eq!([MODEL.inputs()[1].low, MODEL.inputs()[1].high], [-15.0, 55.0]);
    let forgetting =
        export::Options { learning: Some(Learning::Adapt { forgetting: 0.99 }), ..Default::default() };
    assert_mentions(Export::new(&MODEL, forgetting).err().unwrap(), &["cannot forget"]);
    let only_time = Options { drift: Some("x0".into()), ..Options::default() };
    assert_mentions(
        Model::fit(&synthetic(20, 1, 1, |x| (x[0], 0.1)), &only_time).unwrap_err(),
        &["only input"],
    );
}

#[test]
fn an_export_that_does_not_adapt_says_that_its_offset_is_left_behind() {
    let is_advised = |options| {
        let notes = Export::new(&MODEL, options).unwrap().notes();
        notes.iter().any(|note| note.advice == Some(kriglet_host::Advice::Adapt))
    };
    assert!(
        is_advised(export::Options { form: export::Form::Sum, ..Default::default() })
            && !is_advised(adapting(Chip::M4F))
    );
}

#[test]
fn points_that_are_to_adapt_spread_over_the_range() {
    let options =
        Options { points: Some(10), ranges: vec![("x0".into(), [-1.0, 3.0])], ..with_kernel("rbf") };
    let file: serde_json::Value =
        serde_json::from_str(&fit(&synthetic(60, 1, 1, |x| ((5.0 * x[0]).sin(), 0.1)), &options).to_json())
            .unwrap();
    let points = Vec::from_iter(
        file["model"]["inducing"]["points"]
            .as_array()
            .unwrap()
            .iter()
            .map(|point| point[0].as_f64().unwrap()),
    );
    assert!(
        (0..=8).all(|step| points.iter().any(|point| (point + 1.0 - f64::from(step) / 2.0).abs() < 0.4)),
        "{points:?}"
    );
}

#[test]
#[ignore = "needs QEMU and arm-none-eabi-gcc"]
fn a_chip_keeps_the_curve_for_weeks_and_through_a_power_loss() {
    for (model, chip, epoch) in [(MODEL.clone(), Chip::M4F, 0.0), (fitted(1.7e9), Chip::M3, 1.7e9)] {
        let (export, life) = (Export::new(&model, adapting(chip)).unwrap(), gyro(2737, epoch));
        let [time, celsius, truth, _] = life[2736];
        let run = emulator::run_after(
            &export,
            Some(&readings(&life[300..2736])),
            &rows(&[[time, celsius], [time + 3e6, 30.0]]),
            TIMEOUT,
        )
        .unwrap();
        run.check().unwrap();
        let [cold, weeks_later] = [0, 1].map(|query| run.answers[query].chip[0]);
        assert!(
            celsius == -10.0 && (cold.mean - truth).abs() < 0.025 && !run.answers[0].outside,
            "{cold:?} {truth}"
        );
        let kriglet_host::fit::Drift { std, lifetime, .. } = model.summary().drift.unwrap();
        assert!(
            (weeks_later.latent_std / (std * (2.0 * 3e6 / lifetime).sqrt()) - 1.0).abs() < 0.02
                && run.refused.is_empty()
        );
        assert!(chip != Chip::M4F || run.reading_cost.unwrap().worst_cycles <= 10_000);
    }

    let folder = Folder::new();
    MODEL.save(folder.path("model.json")).unwrap();
    folder.run("kriglet export model.json --lang c -o . --adapt");
    let preamble = "model_state state, again; unsigned char page[MODEL_SAVED_MAX_BYTES]; model_prediction out, same;
        model_watch watch = {4, 2, 0, 0}; const float cold[] = {180000, -12}, y = 0.4f;
        int from_page(void *context, size_t at, void *into, size_t size) { (void)context; memcpy(into, page + at, size); return 0; }
        #define NORMAL (model_state_observe_watched(&state, &watch, cold, &y) == MODEL_NORMAL)";
    let checks = [
        "model_state_init(&state) == 0 && model_state_predict(&state, cold, &out) == 1",
        "NORMAL && NORMAL && NORMAL && model_state_predict(&state, cold, &out) == 0",
        "model_state_save(&state, 0, 0, page, sizeof page) == sizeof page && model_state_restore(&again, from_page, 0, 0) == 0",
        "model_state_predict(&again, cold, &same) == 0 && same.mean == out.mean && model_self_test() == 0",
    ];
    assert_in_c(&folder, preamble, &checks);
}
