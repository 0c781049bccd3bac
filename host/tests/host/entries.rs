//! One line for each entry of the catalogue, which puts it through every test.

use kriglet_host::catalogue::Kind::{self, Envelope, Field, Kernel, Warp};

/// The kind, a template for random instances, and the form that is fitted.
///
/// In a template `$P` is a positive number, `$Z` one that may be zero, `$R` a real, and `$U` one in (0, 1].
/// In lower case each is a list with a value for each input. `$K`, `$S` and `$F` are a kernel, a stationary
/// kernel and a field, `$[2d+n]` is that many reals for d inputs, `$L` is d length-scales, and `$M` is a Σ.
pub const ENTRIES: &[(Kind, &str, &str)] = &[
    (Kernel, "rbf($p)", "rbf"),
    (Kernel, "matern12($p)", "matern12"),
    (Kernel, "matern32($p)", "matern32"),
    (Kernel, "matern52($p)", "matern52"),
    (Kernel, "rational_quadratic($p, $P)", "rational_quadratic"),
    (Kernel, "periodic($p, $p)", "periodic"),
    (Kernel, "linear($Z, $z, $r)", "linear"),
    (Kernel, "polynomial(3, $Z, $z)", "polynomial(3)"),
    (Kernel, "fbm($U)", "fbm"),
    (Kernel, "mlp($z, $Z)", "mlp"),
    (Kernel, "neural_net($z, $Z)", "neural_net"),
    (Kernel, "neural_net(sigma=$M)", "neural_net(sigma=[[2, 0.3, -0.2], [0.3, 1.3, 0.1], [-0.2, 0.1, 1.5]])"),
    (Kernel, "deep_net(3, relu, $Z, $Z)", "deep_net(2, relu)"),
    (Kernel, "deep_net(2, erf, $Z, $Z)", "deep_net(2, erf)"),
    (Kernel, "neural_tangent(3, relu, $Z, $Z)", "neural_tangent(2, relu)"),
    (Kernel, "neural_tangent(2, erf, $Z, $Z)", "neural_tangent(2, erf)"),
    (Kernel, "gibbs($F)", "gibbs"),
    (Kernel, "gibbs($F, matern12)", "gibbs(cone, matern12)"),
    (Kernel, "gibbs($f, matern32)", "gibbs([log_linear, constant], matern32)"),
    (Kernel, "gibbs($f, matern52)", "gibbs([knots, knots(along=1)], matern52)"),
    (Kernel, "scaled($K, $F)", "scaled(rbf)"),
    (Kernel, "locally_stationary(rbf($P), gaussian(0))", "locally_stationary(rbf, gaussian)"),
    (Kernel, "locally_stationary(rbf($U), gaussian(-0.5))", "locally_stationary(rbf(1), gaussian(-0.2))"),
    (Kernel, "warped($K, sinusoidal($r, $r))", "warped(rbf, [kumaraswamy, log])"),
    (Kernel, "on(rbf($P) + fbm($U), [0])", "on(matern32, [x1]) + on(linear, [0])"),
    (Kernel, "multi_fidelity(rbf($P), mlp($Z, $Z), $R, 0)", "multi_fidelity(rbf, matern32, along=1)"),
    (Envelope, "exponentials([$Z, $Z], [$r, $R])", "exponentials([1, 1])"),
    (Envelope, "gaussian($U)", "gaussian"),
    (Field, "quadratic($P, $z, $r)", "quadratic"),
    (Field, "cone($P, $z, $r)", "cone"),
    (Field, "log_linear($R, $r)", "log_linear"),
    (Field, "steps([-1, $U], [$P, $P, $P])", "steps"),
    (Field, "knots([-3, 0, $U], [$P, $P, $P])", "knots"),
    (Field, "latent_gp(2, weights=[$L, $[2d+3]])", "latent_gp(4)"),
    (Field, "net([2], weights=[$[2d+5]])", "net([3])"),
    (Field, "held(log_linear($R, $r), -1, $p)", "held(cone)"),
    (Warp, "box_cox($r)", "box_cox"),
    (Warp, "log($z)", "log"),
    (Warp, "beta_cdf($p, $p)", "beta_cdf"),
    (Warp, "kumaraswamy($p, $p)", "kumaraswamy"),
    (Warp, "probit()", "probit"),
    (Warp, "sinusoidal($r, $r)", "sinusoidal"),
    (Warp, "rescale(-1, $p)", "rescale"),
    (Warp, "extended(probit(), 0.001, 0.99)", "extended(box_cox, 0.2, 0.8)"),
    (Warp, "net([2], 2, weights=[$[2d+8]])", "net([3, 2], 2)"),
    (Warp, "latent_gp(2, 2, weights=[$L, $[2d+6]])", "latent_gp(4)"),
];

pub fn name(template: &str) -> &str {
    template.split('(').next().unwrap()
}

/// Each entry as the whole kernel to fit, on two inputs.
pub fn fitted_kernels() -> impl Iterator<Item = String> {
    ENTRIES.iter().map(|&(kind, _, form)| match kind {
        Kernel => form.to_owned(),
        Envelope => format!("locally_stationary(matern32, {form})"),
        Field => format!("scaled(matern32, {form})"),
        Warp => format!("warped(matern32, {form})"),
    })
}

/// Readings of two inputs that suit the kernel: a level as the second input where it needs one.
pub fn readings_for(kernel: &str, count: usize) -> kriglet_host::table::Dataset {
    let data = crate::support::synthetic(count, 2, 5, |x| {
        ((5.0 * x[0] * x[0]).sin() * (0.5 + x[1].round()) + x[1], 0.1)
    });
    let repeated: Vec<usize> = (0..count).chain([0]).collect();
    crate::support::transformed(
        &data.select(&repeated),
        |input, x| if input == 1 && kernel.starts_with("multi_fidelity") { x.round() } else { x },
        |y| y,
    )
}
