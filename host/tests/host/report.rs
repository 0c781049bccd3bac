//! The report.

use kriglet_host::fit::Options;
use kriglet_host::report::page;
use kriglet_host::table::{Dataset, Rows};

use crate::support::{assert_mentions, dataset, fit, fixed, synthetic, transformed, with_noise};

#[test]
fn the_verdict_follows_the_data() {
    let verdict = |truth: fn(&[f64]) -> (f64, f64)| {
        page(&fit(&synthetic(150, 1, 1, truth), &Options::default())).unwrap()
    };
    assert_mentions(
        verdict(|x| ((7.0 * x[0]).sin() + (3.0 * x[0]).cos(), 0.2)),
        &["The data looks stationary"],
    );
    assert_mentions(
        verdict(|x| ((7.0 * x[0]).sin(), 0.02 * (3.0 * x[0]).exp())),
        &["The data is non-stationary", "The noise changes with x0: it is lowest near 0.0"],
    );
    assert_mentions(
        verdict(|x| ((4.0 * (x[0] + 0.02).ln()).sin(), 0.05)),
        &["The data is non-stationary.", "sharpest near 0.0"],
    );
}

#[test]
fn the_page_has_every_section_needs_nothing_else_and_keeps_names_as_text() {
    let data = synthetic(70, 2, 1, |x| ((5.0 * x[0]).sin() * x[1], 0.05));
    let inputs = Rows::from_columns(
        &["<script>alert(1)</script>", "a\" onload=\"b"],
        data.inputs().columns().to_vec(),
    )
    .unwrap();
    let page = page(&fit(
        &Dataset::new(inputs, data.targets().clone(), None).unwrap(),
        &with_noise("gibbs", "varying"),
    ))
    .unwrap();
    let sections = [
        "predicted against actual",
        "Stationary baseline",
        "Residuals",
        "region by region",
        "Length-scale",
        "Amplitude",
        "Noise",
        "Warp",
    ];
    assert_mentions(&page, &sections);
    assert_mentions(
        &page,
        &[
            "Prior samples",
            "Posterior samples",
            "heat map",
            "Covariance slices",
            "Beyond the data",
            "against bytes",
            "Leaderboard",
            "&lt;script&gt;",
        ],
    );
    assert!(["<script", "\" onload", "src=", "href=", "url(", "NaN"].iter().all(|part| !page.contains(part)));
}

#[test]
fn the_least_of_models_have_a_page() {
    let constant =
        fit(&transformed(&synthetic(20, 1, 1, |_| (0.0, 1.0)), |_, x| x, |_| 3.0), &Options::default());
    for model in [fixed(&dataset(&[[1.0]], &[1.0]), "warped(rbf(1), log())", 0.5), constant] {
        assert_mentions(page(&model).unwrap(), &["Verdict"]);
    }
}
