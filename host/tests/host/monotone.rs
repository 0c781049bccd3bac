//! Means that are monotone or bounded, and inverses.

use std::sync::LazyLock;

use kriglet_host::budget::Budget;
use kriglet_host::emulator::{self, TIMEOUT};
use kriglet_host::export::{self, Chip, Export, Form, Learning, Leaving};
use kriglet_host::fit::{Direction, Options};
use kriglet_host::table::{Dataset, Rows};
use kriglet_host::{Model, report};

use crate::support::{
    Folder, Random, assert_mentions, dataset, fit, predict, rows, run_with_c_source, score, synthetic,
    transformed, with_kernel,
};

/// A battery's voltage: a knee, a plateau and a rise.
fn millivolts(charge: f64, celsius: f64) -> f64 {
    let knee = 680.0 * (-charge / (1.7 + (10.0 - celsius).max(0.0) / 20.0)).exp();
    3680.0 - knee + 1.6 * charge + 0.053 * charge * charge - 0.2 * celsius
}

fn battery() -> Dataset {
    let (mut random, charges) = (Random::new(1), (0..=10).chain((15..=100).step_by(5)).map(f64::from));
    let settings: Vec<[f64; 2]> =
        charges.flat_map(|charge| [-20.0, 0.0, 25.0, 60.0].map(|celsius| [charge, celsius])).collect();
    let x = Vec::from_iter(
        settings
            .iter()
            .map(|&[charge, celsius]| [millivolts(charge, celsius) + 0.5 * random.normal(), celsius]),
    );
    dataset(&x, &Vec::from_iter(settings.iter().map(|setting| setting[0])))
}

fn rising(options: Options) -> Options {
    Options { monotone: vec![("x0".into(), Direction::Increasing)], bounds: vec![[0.0, 100.0]], ..options }
}

static BATTERY: LazyLock<Model> = LazyLock::new(|| fit(&battery(), &rising(with_kernel("mlp + matern52"))));

/// Along one input from far below the readings to far above them, in even steps and in steps of one float.
fn sweep(model: &Model, along: usize, others: &[f64]) -> Rows {
    let (input, mut values) = (&model.inputs()[along], vec![-1e30, 1e30]);
    for step in -700..1000 {
        let x = (input.low + (input.high - input.low) * f64::from(step) / 300.0) as f32;
        values.extend([x.next_down(), x, x.next_up()].map(f64::from));
    }
    values.sort_by(f64::total_cmp);
    rows(&Vec::from_iter(values.iter().map(|&x| [&others[..along], &[x], &others[along..]].concat())))
}

#[track_caller]
fn assert_kept(model: &Model, at: &Rows, sign: f64) {
    let on_chip = Export::new(model, Default::default()).unwrap().replay(at).unwrap();
    let (on_chip, [low, high]) =
        (on_chip.into_iter().map(|answers| answers.unwrap()[0]).collect(), model.outputs()[0].limits());
    for answers in [predict(model, at), on_chip] {
        assert!(answers.iter().map(|answer| sign * answer.mean).is_sorted());
        assert!(
            answers
                .iter()
                .all(|answer| (low..=high).contains(&answer.mean) && answer.std >= answer.latent_std)
        );
    }
}

#[test]
fn the_guarantees_hold_everywhere_and_cost_no_accuracy() {
    let model = Model::from_json(&BATTERY.to_json()).unwrap();
    [-500.0, -20.0, 7.3, 41.0, 100.0]
        .iter()
        .for_each(|&celsius| assert_kept(&model, &sweep(&model, 0, &[celsius]), 1.0));
    let mut random = Random::new(2);
    let truth = Vec::from_iter((0..500).map(|_| [100.0 * random.uniform(), 80.0 * random.uniform() - 20.0]));
    let x = Vec::from_iter(truth.iter().map(|&[charge, celsius]| [millivolts(charge, celsius), celsius]));
    let fresh = dataset(&x, &Vec::from_iter(truth.iter().map(|own| own[0])));
    let (held, free) =
        (score(&model, &fresh), score(&fit(&battery(), &with_kernel("mlp + matern52")), &fresh));
    assert!(held.rmse < 1.02 * free.rmse && held.coverage > 0.92, "{held:?} {free:?}");
    assert_mentions(report::page(&model).unwrap(), &["never falls as", "stays between 0 and 100"]);
}

#[test]
fn several_inputs_may_each_have_a_direction_even_far_from_zero() {
    let data = synthetic(80, 3, 1, |x| ((6.0 * x[0]).tanh() - x[1] * x[1] + (5.0 * x[2]).sin(), 0.1));
    let data = transformed(&data, |input, x| if input == 1 { 1.7e9 + 1000.0 * x } else { x }, |y| y);
    let monotone = vec![("x0".into(), Direction::Increasing), ("x1".into(), Direction::Decreasing)];
    let model = fit(&data, &Options { monotone, ..with_kernel("matern52") });
    assert_kept(&model, &sweep(&model, 0, &[1.7e9 + 333.0, 0.37]), 1.0);
    assert_kept(&model, &sweep(&model, 1, &[0.81, 1.4]), -1.0);
    let at = [0.4, 1.7e9 + 700.0, 0.5];
    let asked =
        Rows::new(&["x0", "y", "x2"], &[[at[0], predict(&model, &rows(&[at]))[0].mean, at[2]]]).unwrap();
    assert!((model.invert(&asked, 1).unwrap()[0].outputs[0].mean - at[1]).abs() < 1e-3);
    assert_mentions(model.invert(&asked, 2).unwrap_err(), &["not fitted as monotone along `x2`"]);
}

#[test]
fn the_inverse_undoes_the_mean_and_its_bars_cover_the_truth() {
    let asked = Vec::from_iter((2..99).map(|charge| [f64::from(charge) + 0.3, 25.0]));
    let found = BATTERY.invert(&Rows::new(&["y", "x1"], &asked).unwrap(), 0).unwrap();
    let again =
        predict(&BATTERY, &rows(&Vec::from_iter(found.iter().map(|found| [found.outputs[0].mean, 25.0]))));
    assert!(again.iter().zip(&asked).all(|(again, asked)| (again.mean - asked[0]).abs() < 1e-4));
    let stds = found
        .iter()
        .zip(&asked)
        .map(|(found, asked)| (found.outputs[0].mean - millivolts(asked[0], 25.0)) / found.outputs[0].std);
    assert!(stds.filter(|stds| stds.abs() < 2.0).count() >= 90 && found[50].outputs[0].std < 2.0);
    // Any voltage past the top gives 100.
    let full = BATTERY.invert(&Rows::new(&["y", "x1"], &[[100.0, 25.0], [150.0, 25.0]]).unwrap(), 0).unwrap();
    assert!(full.iter().all(|found| found.outputs[0].std > 1000.0 && found.outputs[0].mean > 4350.0));
}

/// A curve that is held at its bound of 1 from about 0.6 on.
fn saturating() -> Model {
    let data = synthetic(60, 1, 1, |x| ((1.7 * x[0]).min(1.0), 0.002));
    fit(&data, &Options { bounds: vec![[-1.0, 1.0]], ..rising(with_kernel("matern32")) })
}

#[test]
fn an_output_that_is_never_reached_is_outside_though_the_nearest_input_is_not() {
    let model = saturating();
    let found = model.invert(&Rows::new(&["y"], &[[0.5], [1.0], [1.01], [1e30]]).unwrap(), 0).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|found| found.outside)), [false, false, true, true]);
    assert!(found[1..].iter().all(|found| (0.55..model.inputs()[0].high).contains(&found.outputs[0].mean)));
}

#[test]
#[ignore = "needs QEMU and the chips' targets"]
fn chips_give_status_1_for_an_output_that_is_never_reached() {
    let (model, asked) = (saturating(), Rows::new(&["y"], &[[0.5], [1.0], [1.01]]).unwrap());
    for is_c_source in [false, true] {
        let options = export::Options { is_c_source, mean_only: is_c_source, ..Default::default() };
        let export = Export::new(&model, options).unwrap().for_inverse(0).unwrap();
        let run = emulator::run(&export, &asked, TIMEOUT).unwrap();
        assert_eq!(Vec::from_iter(run.answers.iter().map(|answer| answer.outside)), [false, false, true]);
    }
}

#[test]
fn what_cannot_be_guaranteed_is_refused_and_nothing_is_written() {
    let folder = Folder::new();
    folder.write_table("hump.csv", &synthetic(40, 1, 1, |x| ((3.0 * x[0]).sin(), 0.02)));
    folder.write_table("wide.csv", &synthetic(40, 4, 1, |x| (x[0], 0.02)));
    for (options, cause) in [
        ("hump.csv --increasing x0", "the readings contradict that `y` never falls as `x0` rises"),
        ("hump.csv --bounds 0:0.7", "contradict the bound of 0.7"),
        ("hump.csv --increasing x0 --decreasing x0", "two directions"),
        ("hump.csv --increasing volts", "no column `volts`"),
        ("hump.csv --increasing x0 --form sum", "no guarantee"),
        ("wide.csv --increasing x0", "more than three inputs"),
    ] {
        assert_mentions(
            folder.fail(&format!("kriglet fit {options} -o model.json --kernel matern52")),
            &[cause],
        );
        assert!(!folder.path("model.json").exists());
    }
    let mut edited: serde_json::Value = serde_json::from_str(&BATTERY.to_json()).unwrap();
    edited["model"]["grid"]["values"][0] = 400_000_000.into();
    assert_mentions(Model::from_json(&edited.to_string()).unwrap_err(), &["not monotone"]);
    let learning = Some(Learning::Window { size: 8, drop: Leaving::Oldest });
    assert_mentions(
        Export::new(&BATTERY, export::Options { learning, ..Default::default() }).err().unwrap(),
        &["cannot keep learning"],
    );
}

/// A line whose trend leaves the bounds just beyond the readings. No float is either bound.
fn bounded() -> Model {
    fit(
        &synthetic(20, 1, 1, |x| (x[0], 0.02)),
        &Options { bounds: vec![[-0.1, 1.1]], ..with_kernel("linear") },
    )
}

#[test]
fn bounds_alone_hold_in_every_form() {
    let (model, at) = (bounded(), rows(&[[-0.9], [1.9]]));
    assert_eq!(Vec::from_iter(predict(&model, &at).iter().map(|answer| answer.mean)), [-0.1, 1.1]);
    for form in [Form::Table, Form::Sum] {
        let answers =
            Export::new(&model, export::Options { form, ..Default::default() }).unwrap().replay(&at).unwrap();
        let [low, high] = [0, 1].map(|row| answers[row].as_ref().unwrap()[0].mean);
        assert!((-0.1..-0.099_999).contains(&low) && (1.099_999..=1.1).contains(&high), "{low} {high}");
    }
}

#[test]
#[ignore = "needs QEMU and GCC"]
fn chips_keep_the_guarantees_under_a_budget_and_invert_in_three_times_the_cycles() {
    let small = Budget { flash_bytes: Some(3072), ..Budget::default() }
        .fit(&battery(), &rising(with_kernel("mlp")))
        .unwrap();
    let at = rows(&Vec::from_iter((0..300).map(|step| [1000.0 + 17.3 * f64::from(step), 11.0])));
    for (model, chip, is_c_source) in
        [(&small, Chip::M4F, false), (&*BATTERY, Chip::M0, false), (&*BATTERY, Chip::M4F, true)]
    {
        let export = Export::new(model, export::Options { chip, is_c_source, ..Default::default() }).unwrap();
        let forward = emulator::run(&export, &at, TIMEOUT).unwrap();
        let replayed = export.replay(&at).unwrap().into_iter().map(|answers| answers.unwrap());
        assert!(forward.answers.iter().map(|answer| answer.chip.clone()).eq(replayed));
        assert!(model.summary().budget.is_none() || (2700..=3072).contains(&forward.footprint.flash_bytes));
        let asked = emulator::usual_inverse_queries(model, 0, 30).unwrap();
        let backward = emulator::run(&export.for_inverse(0).unwrap(), &asked, TIMEOUT).unwrap();
        forward.check().and(backward.check()).unwrap();
        assert!(backward.cost.cycles <= 3 * forward.cost.cycles, "{:?} {:?}", backward.cost, forward.cost);
    }
    assert_kept(&small, &sweep(&small, 0, &[11.0]), 1.0);

    let (model, learning) = (bounded(), Some(Learning::Window { size: 20, drop: Leaving::Oldest }));
    let window = Export::new(&model, export::Options { learning, ..Default::default() }).unwrap();
    let run = emulator::run(&window, &rows(&[[1.9]]), TIMEOUT).unwrap();
    assert!(run.check().is_ok() && (1.099_999..=1.1).contains(&run.answers[0].chip[0].mean));

    let source =
        |model| Export::new(model, export::Options { is_c_source: true, ..Default::default() }).unwrap();
    let flat =
        "int main(void) { model_gradients out; const float x = 1.9f; assert(model_slopes(&x, &out) == 1);
        return model_self_test() || out.mean[0] != 0.0f || out.prediction.mean > 1.1; }";
    run_with_c_source(&source(&model), flat);
    let slope = 1.0 / (millivolts(50.5, 25.0) - millivolts(49.5, 25.0));
    let hostile = format!(
        "int main(void) {{ const float odd[] = {{-3e38f, -1.0f, 0.0f, 50.0f, 3900.0f, 3e38f}}; model_prediction out; model_gradients own;
        for (int i = 0; i < 36; i++) {{ const float x[] = {{odd[i % 6], odd[i / 6]}};
            assert(model_predict(x, &out) >= 0 && out.mean >= 0.0f && out.mean <= 100.0f && model_inverse(x, 0, &out) >= 0);
            assert(model_inverse(x, 1, &out) < 0 && model_inverse(x, 9, &out) < 0 && model_inverse(NULL, 0, &out) < 0); }}
        const float x[] = {{3887.0f, 25.0f}}; assert(model_slopes(x, &own) == 0 && fabs(own.mean[0] / {slope} - 1) < 0.1);
        return model_self_test(); }}"
    );
    run_with_c_source(&source(&BATTERY), &hostile);
}
