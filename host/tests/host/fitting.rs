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
