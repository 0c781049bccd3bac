//! Gradients against finite differences.

use kriglet_host::fit::{Likelihood, Options};
use kriglet_host::table::{Dataset, Rows};

use crate::entries::{fitted_kernels, readings_for};
use crate::support::{Random, dataset, with_kernel, with_noise};

/// Checks every coordinate a little way from the start, and gives the gradient by name.
#[track_caller]
fn check(data: &Dataset, options: &Options) -> Vec<(String, f64)> {
    const STEP: f64 = 1e-5;
    let (likelihood, mut random) = (Likelihood::new(data, options).unwrap(), Random::new(1));
    let (names, kernel) = (likelihood.names(), options.kernel.as_ref().unwrap());
    let is_level = |index: usize| {
        index >= names.len() && kernel.mentions("multi_fidelity") && (index - names.len()) % 2 == 1
    };
    let nudged = |(index, at): (usize, f64)| if is_level(index) { at } else { at + 0.03 * random.normal() };
    let (at, mut function): (Vec<f64>, _) =
        (likelihood.start().into_iter().enumerate().map(nudged).collect(), likelihood.function());
    let gradient = function(&at).unwrap_or_else(|error| panic!("{kernel}: {error}")).1;
    let size = gradient.iter().fold(1.0f64, |size, slope| size.max(slope.abs()));
    for (index, &slope) in gradient.iter().enumerate().filter(|&(index, _)| !is_level(index)) {
        let [below, above] = [-STEP, STEP].map(|step| {
            let mut moved = at.clone();
            moved[index] += step;
            function(&moved).unwrap().0
        });
        let difference = (above - below) / (2.0 * STEP);
        assert!(
            (slope - difference).abs() < 1e-5 * size,
            "{kernel}, {:?}: {slope} against {difference}",
            names.get(index)
        );
    }
    names.into_iter().map(str::to_owned).zip(gradient).collect()
}

#[test]
fn every_entry_has_exact_gradients_and_each_value_moves_the_likelihood() {
    for kernel in fitted_kernels() {
        for (name, slope) in check(&readings_for(&kernel, 20), &with_kernel(&kernel)) {
            assert_eq!(slope == 0.0, name.contains("steps.edges"), "{kernel}: {name}");
        }
    }
}

#[test]
fn the_sparse_bound_has_exact_gradients_for_every_entry() {
    // A kernel of low rank leaves the inducing points' covariance all jitter, and differences of that all noise.
    for kernel in fitted_kernels().map(|kernel| if kernel == "linear" { kernel + " + rbf" } else { kernel }) {
        check(&readings_for(&kernel, 30), &Options { points: Some(4), ..with_noise(&kernel, "varying") });
    }
}

#[test]
fn gradients_hold_across_tiles_outputs_means_and_known_noise() {
    let data = readings_for("", 530);
    let (x, y) = (&data.inputs().columns()[0], &data.targets().columns()[0]);
    let targets = Rows::from_columns(
        &["y", "z"],
        vec![y.clone(), y.iter().zip(x).map(|(y, x)| 30.0 * (y + x)).collect()],
    )
    .unwrap();
    let noise = Rows::from_columns(&["std"], vec![x.iter().map(|x| 0.1 + x / 5.0).collect()]).unwrap();
    for (points, noise) in
        [(None, None), (Some(5), None), (None, Some(noise.clone())), (Some(5), Some(noise))]
    {
        let data = Dataset::new(data.inputs().clone(), targets.clone(), noise).unwrap();
        check(
            &data,
            &Options {
                points,
                mean: Some("linear".parse().unwrap()),
                ..with_noise("linear + matern52", "varying")
            },
        );
    }
}

#[test]
fn gradients_are_finite_at_the_awkward_points() {
    let data = dataset(&[[0.0], [0.0], [1e-300], [0.5], [1.0], [1.0]], &[0.1, 0.2, 0.0, 1.0, -1.0, -0.9]);
    for kernel in [
        "matern12 + gibbs(cone(1, 1, fixed(0)), matern32)",
        "warped(fbm, rescale(0, 1))",
        "mlp(1e18, 1e-9) + neural_tangent(3, relu, 2, fixed(0))",
        "warped(rbf, kumaraswamy(0.5, 0.5)) + warped(rbf, beta_cdf(0.5, 0.5))",
        "warped(rbf, extended(box_cox(0), 0.5, 1))",
    ] {
        let options = with_kernel(kernel);
        let likelihood = Likelihood::new(&data, &options).unwrap();
        let (cost, gradient) = likelihood.function()(&likelihood.start()).unwrap();
        assert!(cost.is_finite() && gradient.iter().all(|slope| slope.abs() < 1e4), "{kernel}: {gradient:?}");
    }
}
