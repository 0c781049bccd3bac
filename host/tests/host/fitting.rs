//! What `fit` does with typed values, several outputs and degenerate data.

use kriglet_host::Model;
use kriglet_host::fit::Options;
use kriglet_host::table::{Dataset, Rows};

use crate::support::{
    assert_mentions, dataset, fit, fixed, predict, rows, score, synthetic, transformed, with_kernel,
    with_noise,
};

fn wave(count: usize, inputs: usize) -> Dataset {
    synthetic(count, inputs, 1, |x| ((6.0 * x[0]).sin(), 0.1))
}

#[test]
fn the_fit_is_a_maximum_of_the_marginal_likelihood() {
    let data = wave(60, 1);
    let model = fit(&data, &Options { mean: Some("zero".parse().unwrap()), ..with_kernel("rbf") });
    let mut values = Vec::new();
    for expr in [model.kernel(), model.noise()] {
        expr.map(&mut |&value| values.push(value));
    }
    for (index, factor) in (0..3).flat_map(|index| [(index, 0.97), (index, 1.03)]) {
        let mut moved = values.clone();
        moved[index] *= factor;
        let nearby = fixed(&data, &format!("{} * rbf({})", moved[0], moved[1]), moved[2]);
        assert!(nearby.summary().log_marginal_likelihood < model.summary().log_marginal_likelihood);
    }
}

#[test]
fn pinned_values_stay_and_each_term_gets_a_variance() {
    let model = fit(
        &wave(40, 2),
        &with_noise("fixed(2) * periodic(period=[fixed(1.5), 3]) + matern32(fixed(0.7)) * rbf", "0.25"),
    );
    assert_mentions(
        model.kernel(),
        &["2 * periodic(lengthscale=[", "period=[1.5, ", " * matern32(lengthscale=[0.7, 0.7]) * rbf("],
    );
    assert!(!model.kernel().to_string().contains(", 3]") && model.noise().to_string() == "0.25");
}

#[test]
fn a_linear_mean_carries_on_beyond_the_data() {
    let data = synthetic(80, 1, 1, |x| (5.0 + 3.0 * x[0] + 0.1 * (30.0 * x[0]).sin(), 0.02));
    let model = fit(
        &transformed(&data, |_, x| x + 1e3, |y| y),
        &Options { mean: Some("linear".parse().unwrap()), ..with_kernel("rbf") },
    );
    assert!((predict(&model, &rows(&[[1003.0]]))[0].mean - 14.0).abs() < 0.7);
}

#[test]
fn outputs_share_a_kernel_keep_their_scales_and_learn_the_cost() {
    let [slow, fast] = [3.0, 40.0].map(|speed| synthetic(100, 1, 1, |x| ((speed * x[0]).sin(), 0.05)));
    let columns = vec![
        slow.targets().columns()[0].clone(),
        fast.targets().columns()[0].iter().map(|y| 1e4 * y + 7e4).collect(),
    ];
    let model = fit(
        &Dataset::new(slow.inputs().clone(), Rows::from_columns(&["slow", "fast"], columns).unwrap(), None)
            .unwrap(),
        &with_kernel("rbf"),
    );
    let [first, second] = model.predict(&rows(&[[0.5]])).unwrap()[0].outputs[..] else { unreachable!() };
    assert!(
        (first.mean - 1.5f64.sin()).abs() < 0.1
            && (second.mean - 7e4 - 1e4 * 20f64.sin()).abs() < 1e3
            && (300.0..900.0).contains(&second.std)
    );
    let costs: Vec<f64> =
        model.summary().sharing.iter().map(|output| output.shared.nlpd - output.alone.nlpd).collect();
    assert!(costs[0] > 0.05 && costs[1] < costs[0], "{costs:?}");
}

#[test]
fn a_constant_target_is_predicted() {
    for value in [0.0, 42.5, -1e12] {
        let model = fit(&transformed(&wave(20, 1), |_, x| x, |_| value), &Options::default());
        assert!(
            predict(&model, &rows(&[[0.5], [9.0]]))
                .iter()
                .all(|answer| answer.mean == value && answer.std > 0.0)
        );
        assert!(
            kriglet_host::export::Export::new(
                &Model::from_json(&model.to_json()).unwrap(),
                Default::default()
            )
            .is_ok()
        );
    }
}

#[test]
fn a_constant_column_is_ignored_with_a_warning() {
    let data = transformed(
        &synthetic(40, 3, 1, |x| ((6.0 * x[2]).sin(), 0.1)),
        |input, x| if input == 1 { 7.0 } else { x },
        |y| y,
    );
    for options in [Options::default(), with_kernel("rbf([1, 2, 3]) + on(linear, [2])")] {
        let model = fit(&data, &options);
        assert_mentions(model.summary().notes.join("\n"), &["`x1` is constant"]);
        let answers = model.predict(&rows(&[[0.5, 7.0, 0.3], [0.5, -1e9, 0.3]])).unwrap();
        assert!(answers[0] == answers[1] && (answers[0].outputs[0].mean - 1.8f64.sin()).abs() < 0.2);
    }
}

#[test]
fn repeated_rows_give_a_sound_model() {
    let truth = |x: &[f64]| ((6.0 * x[0]).sin(), 0.1);
    let tripled = synthetic(40, 1, 1, truth).select(&(0..120).map(|row| row % 40).collect::<Vec<_>>());
    for options in [Options::default(), with_kernel("matern52")] {
        let held_out = score(&fit(&tripled, &options), &synthetic(500, 1, 2, truth));
        assert!(held_out.rmse < 0.14 && held_out.coverage > 0.85, "{held_out:?}");
    }
}

#[test]
fn too_few_rows_are_named_as_such() {
    assert_mentions(Model::fit(&wave(1, 1), &Options::default()).unwrap_err(), &["too few rows"]);
    assert_mentions(Model::fit(&wave(2, 1), &Options::default()).unwrap_err(), &["too few rows"]);
    assert_mentions(
        fit(&wave(4, 1), &Options::default()).summary().notes.join("\n"),
        &["too few rows to compare"],
    );
}

#[test]
fn bounds_and_jitter_are_reported() {
    let exact = synthetic(60, 1, 1, |x| (x[0] * x[0], 0.0));
    assert_mentions(
        fit(&exact, &with_kernel("rbf")).summary().notes.join("\n"),
        &["`noise` ended on its lower bound"],
    );
    assert_mentions(fit(&exact, &with_noise("rbf", "0")).summary().notes.join("\n"), &["jitter"]);
}

#[test]
fn a_row_that_the_kernel_cannot_take_is_named() {
    let refusal = |x: &[[f64; 1]], kernel, noise| {
        Model::fit(&dataset(x, &[1.0, 2.0]), &Options { fixed: true, ..with_noise(kernel, noise) })
            .unwrap_err()
    };
    assert_mentions(
        refusal(&[[1.0], [-3.0]], "warped(rbf(1), log())", "0.1"),
        &["row 2 (x0 = -3)", "log(x + shift)", "positive"],
    );
    assert_mentions(refusal(&[[1.0], [1.0]], "rbf(1)", "0"), &["row 2", "not positive definite", "noise"]);
}

fn with_targets(data: &Dataset, names: &[&str], columns: Vec<Vec<f64>>) -> Dataset {
    Dataset::new(data.inputs().clone(), Rows::from_columns(names, columns).unwrap(), None).unwrap()
}

#[test]
fn a_wild_reading_is_named_and_does_not_set_every_error_bar() {
    let data = wave(100, 1);
    let mut y = data.targets().columns()[0].clone();
    y[40] = 30.0;
    let model = fit(&with_targets(&data, &["y"], vec![y]), &Options::default());
    assert_mentions(
        model.summary().notes.join("\n"),
        &[&data.inputs().columns()[0][40].to_string(), "fault"],
    );
    // Spread over all the readings, it amounts to a noise of 3.
    let far = (data.inputs().columns()[0][40] + 0.5).fract();
    assert!(predict(&model, &rows(&[[far]]))[0].std < 4.5);
}

#[test]
fn copies_count_once_even_among_real_repeats() {
    let data = wave(30, 1).select(&(0..92).map(|row| row % 30).collect::<Vec<_>>());
    let mut y = data.targets().columns()[0].clone();
    (y[90], y[91]) = (y[90] + 0.11, y[91] - 0.13);
    let model = fit(&with_targets(&data, &["y"], vec![y]), &Options::default());
    assert_eq!(model.summary().rows, 32);
    assert!((0.06..0.2).contains(&predict(&model, &rows(&[[0.5]]))[0].std));
}

#[test]
fn equal_repeats_of_a_coarse_target_all_count() {
    let x: Vec<[f64; 1]> = (0..100).map(|row| [f64::from(row % 10)]).collect();
    let noise = synthetic(100, 1, 3, |_| (0.0, 0.7)).targets().columns()[0].clone();
    let y: Vec<f64> = x.iter().zip(noise).map(|([x], noise)| (x + noise).round()).collect();
    assert_eq!(fit(&dataset(&x, &y), &with_kernel("rbf")).summary().rows, 100);
}

#[test]
fn a_dead_output_changes_no_other() {
    let data = wave(60, 1);
    let both = with_targets(&data, &["dead", "y"], vec![vec![7.0; 60], data.targets().columns()[0].clone()]);
    for options in [with_kernel("rbf"), Options { points: Some(8), ..with_kernel("rbf") }] {
        let alone = predict(&fit(&data, &options), &rows(&[[0.4]]))[0];
        let answer = fit(&both, &options).predict(&rows(&[[0.4]])).unwrap().remove(0);
        let [dead, live] = answer.outputs[..] else { panic!("there are two outputs") };
        assert!((live.mean - alone.mean).abs() < 1e-9 && (live.std - alone.std).abs() < 1e-9);
        assert!(dead.mean == 7.0 && dead.std < 1e-3);
    }
}

#[test]
fn the_search_follows_a_noise_column_that_varies() {
    let size = |x: f64| 0.03 * (2.3 * x).exp();
    let data = synthetic(120, 1, 1, |x| ((6.0 * x[0]).sin(), size(x[0])));
    let known =
        Rows::from_columns(&["std"], vec![data.inputs().columns()[0].iter().map(|&x| size(x)).collect()]);
    let data = Dataset::new(data.inputs().clone(), data.targets().clone(), Some(known.unwrap())).unwrap();
    let model = fit(&data, &Options::default());
    for (x, answer) in [0.1, 0.9].into_iter().zip(predict(&model, &rows(&[[0.1], [0.9]]))) {
        assert!((0.9..1.35).contains(&(answer.std / size(x))), "{answer:?} at {x}");
    }
}

#[test]
fn periodic_finds_a_sine_of_under_two_cycles() {
    // A single turn cannot show that it repeats, so there the error bar must own up.
    for (turn, widest) in [(6.3, 0.5), (10.0, 0.1)] {
        let data = synthetic(60, 1, 1, |x| ((turn * x[0]).sin(), 0.05));
        let answer = predict(&fit(&data, &with_kernel("periodic")), &rows(&[[1.15]]))[0];
        let error = (answer.mean - (turn * 1.15).sin()).abs();
        assert!(error < 2.0 * answer.std && answer.std < widest, "{answer:?} for {turn}");
    }
}

#[test]
fn the_constructor_has_the_origin_and_every_output() {
    let data = transformed(&wave(40, 1), |_, x| 1.7e9 + 100.0 * x, |y| y);
    let y = &data.targets().columns()[0];
    let both = with_targets(&data, &["a", "b"], vec![y.clone(), y.iter().map(|y| 5.0 * y).collect()]);
    let code = fit(&both, &with_kernel("rbf")).constructor().unwrap();
    assert_mentions(code, &["let origin = [17000000", "let mean_1 = ", "let scale_1 = "]);
}

#[test]
fn a_constant_target_excuses_no_unknown_kernel() {
    let flat = transformed(&wave(20, 1), |_, x| x, |_| 2.0);
    assert_mentions(
        Model::fit(&flat, &with_kernel("nonsense")).err().unwrap(),
        &["`nonsense` is not a kernel"],
    );
}

#[test]
fn inducing_points_need_some_noise() {
    let options = Options { points: Some(5), ..with_noise("rbf", "0") };
    assert_mentions(Model::fit(&wave(20, 1), &options).err().unwrap(), &["a noise above 0"]);
}
