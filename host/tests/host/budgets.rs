//! Compression, and budgets of flash and of cycles.

use kriglet_host::budget::{Budget, parse_size};
use kriglet_host::emulator::{self, TIMEOUT};
use kriglet_host::export::{self, Chip, Export, Form, disagreement};
use kriglet_host::fit::{EXACT_ROWS, Options};

use crate::support::{
    assert_mentions, fit, fixed, measured, predict, score, split, sum_on, synthetic, with_kernel, with_noise,
};

#[test]
fn enough_inducing_points_give_the_exact_posterior_and_the_bound_stays_below() {
    let data = synthetic(120, 1, 1, |x| ((6.0 * x[0]).sin(), 0.1));
    let exact = fixed(&data, "rbf(0.3)", 0.1);
    let [few, many] = [3, 16].map(|points| {
        fit(&data, &Options { fixed: true, points: Some(points), ..with_noise("rbf(0.3)", "0.1") })
    });
    let [few_bound, bound, likelihood] =
        [&few, &many, &exact].map(|model| model.summary().log_marginal_likelihood);
    assert!(
        few_bound < bound && bound <= likelihood && likelihood - bound < 1e-3,
        "{few_bound} {bound} {likelihood}"
    );
    let at = exact.slice(0, Some(-0.1), Some(1.1), 40).unwrap();
    assert!(
        predict(&many, &at)
            .iter()
            .zip(predict(&exact, &at))
            .all(|(ours, exact)| disagreement(ours, &exact, false) < 0.01)
    );
}

#[test]
fn twelve_points_hold_the_copper_curve() {
    let (training, held_out) = split(&measured("hahn1"));
    let [exact, sparse] =
        [None, Some(12)].map(|points| fit(&training, &Options { points, ..Options::default() }));
    assert!(sparse.points() == 12 && score(&sparse, &held_out).nlpd < score(&exact, &held_out).nlpd + 0.05);
}

#[test]
fn a_large_table_is_compressed_by_itself_and_says_so() {
    let truth = |x: &[f64]| ((5.0 * x[0]).sin() * x[1], 0.1);
    let model = fit(&synthetic(4 * EXACT_ROWS, 2, 1, truth), &with_kernel("rbf"));
    assert!(model.is_compressed() && model.summary().rows == 4 * EXACT_ROWS);
    assert_mentions(model.summary().notes.join("\n"), &["more than 2500 rows", "inducing points"]);
    assert!(score(&model, &synthetic(2000, 2, 2, truth)).rmse < 0.103);
}

#[test]
fn a_model_too_large_for_the_chip_names_the_command_that_fits() {
    let model = fixed(&synthetic(400, 1, 1, |x| (x[0], 0.1)), "rbf(1)", 0.1);
    let error = Export::new(&model, sum_on(Chip::M0)).err().unwrap();
    assert_mentions(error, &["kriglet fit", "--flash 256KiB --chip m0"]);
}

#[test]
fn sizes_are_read_as_on_a_data_sheet() {
    assert_eq!(
        ["8192", "8KiB", "8 kB", "0.5M"].map(|text| parse_size(text).unwrap()),
        [8192, 8192, 8192, 524_288]
    );
    assert!(["", "8 parsecs", "-1", "k"].iter().all(|text| parse_size(text).is_err()));
}

#[test]
#[ignore = "needs QEMU"]
fn budgets_are_met_as_measured_and_mostly_used() {
    let on_points = Budget { form: Form::Sum, ..Budget::default() };
    let flash = |bytes| Budget { flash_bytes: Some(bytes), ..on_points };
    let wiggly = synthetic(400, 2, 1, |x| ((9.0 * x[0]).sin() * (7.0 * x[1]).cos(), 0.05));
    for (data, options, budget) in [
        (measured("chwirut1"), Options::default(), flash(4096)),
        (wiggly.clone(), with_kernel("matern52"), Budget { chip: Chip::M0, ..flash(8192) }),
        (wiggly.clone(), with_kernel("matern52"), Budget { mean_only: true, ..flash(2048) }),
        (wiggly, with_kernel("matern52"), Budget { cycles: Some(5000), ..on_points }),
    ] {
        let model = budget.fit(&data, &options).unwrap();
        let export = Export::new(
            &model,
            export::Options { chip: budget.chip, mean_only: budget.mean_only, ..Default::default() },
        )
        .unwrap();
        let run = emulator::run(&export, data.inputs(), TIMEOUT).unwrap();
        run.check().unwrap();
        let share = budget.flash_bytes.map_or_else(
            || run.cost.worst_cycles as f64 / budget.cycles.unwrap() as f64,
            |most| run.footprint.flash_bytes as f64 / most as f64,
        );
        assert!((0.75..=1.0).contains(&share), "{budget:?}: {share}");
        let spent = model.summary().budget.as_ref().unwrap();
        assert!(
            spent.flash_bytes == run.footprint.flash_bytes
                && spent.held_out.is_some()
                && spent.unlimited.is_some()
        );
    }
    assert_mentions(
        flash(300).fit(&measured("eckerle4"), &with_kernel("rbf")).unwrap_err(),
        &["no model fits", "--mean-only"],
    );
}

#[test]
#[ignore = "needs the Arm targets"]
fn a_flash_budget_counts_the_remedy() {
    let model = Budget { flash_bytes: Some(8192), form: Form::Sum, ..Budget::default() }
        .fit(&measured("pontius"), &with_kernel("rbf"))
        .unwrap();
    let export = Export::new(&model, export::Options::default()).unwrap();
    assert!(
        export.precision() != export::Precision::Single
            && export.compile().unwrap().footprint.flash_bytes <= 8192
    );
    assert!(score(&model, &measured("pontius")).rmse < 2.1e-4);
}

#[test]
#[ignore = "needs QEMU"]
fn a_budget_coarsens_the_table_of_the_best_model_and_says_what_that_costs() {
    let flash = |bytes| Budget { flash_bytes: Some(bytes), ..Budget::default() };
    let surface = synthetic(200, 2, 1, |x| ((9.0 * x[0]).sin() * (7.0 * x[1]).cos(), 0.02));
    for (data, budget, is_coarser) in [
        (measured("eckerle4"), flash(8192), false),
        (measured("eckerle4"), Budget { chip: Chip::M0, ..flash(2560) }, true),
        (measured("eckerle4"), Budget { cycles: Some(190), ..Budget::default() }, true),
        (surface, flash(6144), true),
    ] {
        let saved = budget.fit(&data, &Options::default()).unwrap().to_json();
        let (model, best) =
            (kriglet_host::Model::from_json(&saved).unwrap(), fit(&data, &Options::default()));
        assert_eq!(predict(&model, data.inputs()), predict(&best, data.inputs()));
        let export =
            Export::new(&model, export::Options { chip: budget.chip, ..Default::default() }).unwrap();
        let run = emulator::run(&export, data.inputs(), TIMEOUT).unwrap();
        run.check().unwrap();
        let (spent, most) =
            (model.summary().budget.as_ref().unwrap(), budget.flash_bytes.unwrap_or(usize::MAX));
        assert!(spent.flash_bytes == run.footprint.flash_bytes && spent.flash_bytes <= most);
        assert!(budget.cycles.is_none_or(|most| run.cost.worst_cycles <= most));
        assert_eq!(spent.coarsening.as_ref().unwrap().is_none(), !is_coarser);
        assert!(!is_coarser || budget.cycles.is_some() || 10 * spent.flash_bytes > 9 * most, "{spent:?}");
        assert!(is_coarser || (spent.held_out.unwrap().nlpd - spent.unlimited.unwrap().nlpd).abs() < 0.05);
    }
    assert_mentions(
        flash(300).fit(&measured("eckerle4"), &with_kernel("rbf")).unwrap_err(),
        &["no model fits"],
    );
}
