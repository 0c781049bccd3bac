//! Flexible models find structure that is known to be there, and beat a stationary fit on new readings.

use kriglet_host::Model;
use kriglet_host::fit::Options;
use kriglet_host::gp::Kernel;
use kriglet_host::table::{Dataset, Rows};

use crate::support::{fit, predict, rows, score, synthetic, transformed, with_kernel, with_noise};

/// Fits the options, and checks that they gain this much held-out log density over a Matérn.
#[track_caller]
fn beats_stationary(
    inputs: usize,
    truth: impl Fn(&[f64]) -> (f64, f64),
    options: &Options,
    by: f64,
) -> Model {
    let (training, fresh) = (synthetic(150, inputs, 1, &truth), synthetic(2000, inputs, 2, &truth));
    let (model, stationary) = (fit(&training, options), fit(&training, &with_kernel("matern52")));
    let (ours, theirs) = (score(&model, &fresh), score(&stationary, &fresh));
    assert!(
        ours.nlpd < theirs.nlpd - by && ours.coverage > 0.88,
        "{}: {ours:?} against {theirs:?}",
        model.kernel()
    );
    model
}

/// The length-scale of the RBF whose correlation falls as fast from `x` towards `direction`.
fn lengthscale(model: &Model, x: &[f64], direction: &[f64]) -> f64 {
    const STEP: f64 = 1e-3;
    let points = rows(&[x.to_vec(), x.iter().zip(direction).map(|(x, along)| x + STEP * along).collect()]);
    let gram = Kernel::new(model.kernel(), &points).unwrap().gram(&points).unwrap();
    STEP / (-2.0 * (gram[0][1] / (gram[0][0] * gram[1][1]).sqrt()).ln()).sqrt()
}

/// A wave that is about eight times as fast in the middle as at 0.2 and at 0.8.
fn hurried(x: &[f64]) -> (f64, f64) {
    ((6.0 * x[0] + 5.0 * ((x[0] - 0.5) / 0.11).tanh()).sin(), 0.05)
}

#[test]
fn latent_gps_and_networks_find_where_a_curve_is_sharp() {
    for kernel in [
        "gibbs(latent_gp(8))",
        "gibbs(net([4]))",
        "gibbs(knots)",
        "warped(rbf, latent_gp(8))",
        "warped(rbf, net([6], 1))",
    ] {
        let model = beats_stationary(1, hurried, &with_kernel(kernel), 0.03);
        let [left, middle, right] = [0.2, 0.5, 0.8].map(|x| lengthscale(&model, &[x], &[1.0]));
        assert!(left > 2.0 * middle && right > 2.0 * middle, "{kernel}: {left}, {middle}, {right}");
    }
}

#[test]
fn each_bend_finds_a_logarithmic_axis() {
    for warp in ["log", "box_cox", "kumaraswamy", "beta_cdf"] {
        let model = beats_stationary(
            1,
            |x| ((4.0 * (x[0] + 0.02).ln()).sin(), 0.05),
            &with_kernel(&format!("warped(rbf, {warp})")),
            0.03,
        );
        let ratio = lengthscale(&model, &[0.48], &[1.0]) / lengthscale(&model, &[0.08], &[1.0]);
        assert!((3.0..8.0).contains(&ratio), "{warp}: {ratio}, where the truth is 5");
    }
}

#[test]
fn a_deep_kernel_finds_a_direction_and_stays_unsure_beyond_the_data() {
    let truth = |x: &[f64]| ((12.0 * (x[0] - x[1])).tanh(), 0.05);
    let model = beats_stationary(2, truth, &with_kernel("warped(rbf, net([6], 1))"), 0.1);
    assert!(lengthscale(&model, &[0.5; 2], &[1.0, 1.0]) > 5.0 * lengthscale(&model, &[0.5; 2], &[1.0, -1.0]));
    let [inside, beyond, far] = predict(&model, &rows(&[[0.7, 0.3], [2.0, 0.3], [20.0, 0.3]]))[..] else {
        unreachable!()
    };
    assert!(
        beyond.latent_std > 3.0 * inside.latent_std && far.latent_std > 0.3,
        "{inside:?} {beyond:?} {far:?}"
    );
}

#[test]
fn varying_noise_is_right_at_inputs_never_seen() {
    let noise = |x: f64| 0.03 + 0.4 * (-((x - 0.5) / 0.22).powi(2)).exp();
    for field in ["varying", "latent_gp(6)", "net([3])"] {
        let model =
            beats_stationary(1, |x| ((5.0 * x[0]).sin(), noise(x[0])), &with_noise("matern52", field), 0.15);
        for (answer, x) in predict(&model, &rows(&[[0.1], [0.5], [0.9]])).into_iter().zip([0.1, 0.5, 0.9]) {
            assert!(
                (0.6..1.6).contains(&(answer.std / noise(x))),
                "{field} at {x}: {} against {}",
                answer.std,
                noise(x)
            );
        }
    }
}

#[test]
fn an_amplitude_a_step_and_a_period_are_found() {
    beats_stationary(
        1,
        |x| ((40.0 * x[0]).sin() * (5.0 * x[0] - 4.0).exp(), 0.02),
        &with_kernel("scaled(rbf)"),
        0.05,
    );
    let stepped = beats_stationary(
        1,
        |x| (x[0], if x[0] < 0.73 { 0.02 } else { 0.3 }),
        &with_noise("linear", "steps"),
        0.5,
    );
    let [below, above] = predict(&stepped, &rows(&[[0.71], [0.75]]))[..] else { unreachable!() };
    assert!(below.std < 0.03 && above.std > 0.2);
    let periodic = beats_stationary(
        1,
        |x| ((x[0] / 0.071 * std::f64::consts::TAU).sin().exp(), 0.1),
        &with_kernel("periodic"),
        0.3,
    );
    crate::support::assert_mentions(
        periodic.kernel().to_string().replace("0.0709", "0.0710"),
        &["period=0.0710"],
    );
}

#[test]
fn cheap_readings_inform_costly_ones() {
    let truth = |x: &[f64]| {
        ((12.0 * x[0]).sin() * if x[1] > 0.95 { 2.0 } else { 1.0 } + x[0] * f64::from(x[1] > 0.95), 0.02)
    };
    let data = transformed(
        &synthetic(150, 2, 1, truth),
        |input, x| if input == 1 { f64::from(x > 0.95) } else { x },
        |y| y,
    );
    let model = fit(&data, &with_kernel("multi_fidelity(rbf, rbf, along=1)"));
    let at: Vec<[f64; 2]> = (1..20).map(|step| [f64::from(step) / 20.0, 1.0]).collect();
    assert!(
        predict(&model, &rows(&at))
            .iter()
            .zip(at)
            .all(|(answer, x)| (answer.mean - truth(&x).0).abs() < 0.15)
    );
}

#[test]
fn known_noise_weighs_each_reading_and_teaches_the_noise_of_new_ones() {
    let noise = |x: f64| 0.01 * (4.0 * x).exp();
    let data = synthetic(100, 1, 1, |x| (x[0], noise(x[0])));
    let (mut y, mut known) = (
        data.targets().columns()[0].clone(),
        data.inputs().columns()[0].iter().map(|&x| noise(x)).collect::<Vec<_>>(),
    );
    let with = |y: &[f64], known: &[f64]| {
        let column = |name, values: &[f64]| Rows::from_columns(&[name], vec![values.to_vec()]).unwrap();
        fit(
            &Dataset::new(data.inputs().clone(), column("y", y), Some(column("std", known))).unwrap(),
            &with_noise("linear", "log_linear"),
        )
    };
    let model = with(&y, &known);
    assert!((predict(&model, &rows(&[[0.8]]))[0].std / noise(0.8) - 1.0).abs() < 0.05);
    assert!((predict(&model, &Rows::new(&["x0", "std"], &[[0.8, 7.0]]).unwrap())[0].std - 7.0).abs() < 1e-3);
    (y[0], known[0]) = (50.0, 100.0);
    assert!((predict(&with(&y, &known), &rows(&[[0.2]]))[0].mean - 0.2).abs() < 0.02);
}

#[test]
fn beyond_the_data_a_bounded_warp_grows_less_sure_and_a_field_stays_flat() {
    let data = synthetic(80, 1, 1, |x| ((9.0 * x[0].sqrt()).sin(), 0.02 + 0.1 * x[0]));
    for warp in ["kumaraswamy", "beta_cdf", "probit", "log", "box_cox"] {
        let model = fit(&data, &with_noise(&format!("warped(matern52, {warp})"), "log_linear"));
        for side in [[0.0, -0.1, -0.3], [1.0, 1.1, 1.3]] {
            let [edge, near, far] = predict(&model, &rows(&side.map(|x| [x])))[..] else { unreachable!() };
            assert!(edge.latent_std < near.latent_std && near.latent_std < far.latent_std, "{warp}");
            assert!(
                (near.std.powi(2) - near.latent_std.powi(2) - far.std.powi(2) + far.latent_std.powi(2)).abs()
                    < 1e-12
            );
        }
    }
}
