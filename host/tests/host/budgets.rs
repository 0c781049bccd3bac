//! Compression, and budgets of flash and of cycles.

use kriglet_host::budget::{Budget, Kept, parse_size};
use kriglet_host::emulator::{self, TIMEOUT};
use kriglet_host::export::{self, Chip, Export, Form, disagreement};
use kriglet_host::fit::{EXACT_ROWS, Options};

use crate::support::{
    Folder, assert_mentions, fit, fixed, measured, predict, rows, score, split, sum_on, synthetic,
    with_kernel, with_noise,
};
use crate::wording;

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
#[ignore = "runs two searches"]
fn hundreds_of_points_keep_their_error_bars_true_on_a_curve_that_they_can_barely_hold() {
    let truth = |x: &[f64]| ((12.0 * x[0] + 9.0 * x[2]).sin() * (11.0 * x[1]).cos(), 0.002);
    let (data, held_out) = (synthetic(400, 3, 1, truth), synthetic(700, 3, 2, truth));
    let [many, all] = [260, 400].map(|points| {
        let options = Options { points: Some(points), ..Options::default() };
        score(&Kept::fit(&data, &options, &Default::default()).unwrap().model, &held_out)
    });
    assert!(many.nlpd < all.nlpd + 0.9 && (0.92..0.98).contains(&many.coverage), "{many:?} {all:?}");
}

#[test]
fn a_quiet_region_does_not_take_all_the_points() {
    let data = synthetic(60, 2, 1, |x| (x[0] + x[1], 0.0));
    let ranges = ["x0", "x1"].map(|name| (name.into(), [0.0, 1.0])).into();
    let noisy_at_one_end = with_noise("matern12(0.5)", "log_linear(a=-9, b=[8, 0])");
    let model = fit(&data, &Options { fixed: true, points: Some(16), ranges, ..noisy_at_one_end });
    let [quiet, noisy] = [0.1, 0.9].map(|x| predict(&model, &rows(&[[x, 0.3], [x, 0.7]])));
    assert!(quiet.iter().chain(&noisy).all(|answer| answer.latent_std < 0.7), "{quiet:?} {noisy:?}");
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
    assert_mentions(wording::error(&error), &["kriglet fit", "--flash 256KiB --chip m0"]);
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
        wording::error(&flash(300).fit(&measured("eckerle4"), &with_kernel("rbf")).unwrap_err()),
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
        wording::error(&flash(300).fit(&measured("eckerle4"), &with_kernel("rbf")).unwrap_err()),
        &["no model fits"],
    );
}

fn noisy(x: &[f64]) -> (f64, f64) {
    ((3.0 * x[0]).sin() + x[1] * x[2], 0.2)
}

/// A sharp ridge across five inputs, which a network follows in far less flash than points do.
fn ridge(x: &[f64]) -> (f64, f64) {
    ((6.0 * (x[0] + x[1] - x[2] + x[3] - x[4] - 0.5)).tanh() + x[0] * x[2], 0.05)
}

#[test]
fn with_no_budget_the_fewest_points_that_predict_as_well_are_kept() {
    let (data, fresh) = (synthetic(150, 3, 1, noisy), synthetic(2000, 3, 2, noisy));
    let Kept { model, trade, on_chip } = Kept::fit(&data, &Options::default(), &Default::default()).unwrap();
    let (kept, whole) = (trade.iter().position(|size| size.chosen).unwrap(), trade[trade.len() - 1]);
    assert!(whole.points == 150 && trade[kept].points == model.points() && model.points() <= 32, "{trade:?}");
    let is_as_good = |size: &kriglet_host::budget::Size| size.held_out.nlpd <= whole.held_out.nlpd + 0.01;
    assert_eq!(trade.iter().position(is_as_good), Some(kept), "{trade:?}");
    assert!(on_chip.unwrap().estimate.flash_bytes < whole.estimate.unwrap().flash_bytes / 5);
    assert!(score(&model, &fresh).nlpd < score(&fit(&data, &Options::default()), &fresh).nlpd + 0.03);
}

#[test]
fn each_line_of_the_trade_has_the_command_that_gives_it() {
    let folder = Folder::new();
    folder.write_table("data.csv", &synthetic(60, 3, 1, noisy));
    let printed = folder.run("kriglet fit data.csv -o model.json");
    let lines: Vec<&str> = printed.lines().filter(|line| line.contains("kriglet fit data.csv")).collect();
    let command = |line: &str| line[2..].split("  ").next().unwrap().to_owned();
    let answers = || folder.run("kriglet predict model.json data.csv");
    let kept = answers();
    folder.run(&command(lines.iter().find(|line| line.starts_with('*')).unwrap()));
    assert_eq!(answers(), kept);
    assert_mentions(folder.run(&command(lines[lines.len() - 1])), &["60 rows and 60 points"]);
    assert_ne!(answers(), kept);
}

#[test]
fn a_fitted_network_is_a_table_of_16_bit_weights_where_that_agrees() {
    let options = Options { points: Some(8), starts: Some(1), ..with_kernel("warped(rbf, net([8, 6], 1))") };
    let smooth = |x: &[f64]| (x[0].exp() * (1.0 + x[1]) + (3.0 * x[2] + 2.0 * x[0]).sin(), 0.003);
    // On the noisy readings the feature ends as a tiny difference of large terms, which rounding would move.
    for (data, is_short) in [(synthetic(120, 3, 1, smooth), true), (synthetic(120, 3, 1, noisy), false)] {
        let model = fit(&data, &options);
        for chip in [Chip::M4F, Chip::M0] {
            assert_eq!(Export::new(&model, sum_on(chip)).unwrap().rust().contains("warp::Net16"), is_short);
            crate::support::assert_chip_predicts(&model, sum_on(chip));
        }
    }
}

#[test]
#[ignore = "needs QEMU"]
fn a_deep_kernel_wins_where_it_is_better_and_its_error_bars_hold() {
    let (data, fresh) = (synthetic(250, 5, 1, ridge), synthetic(2000, 5, 2, ridge));
    let model =
        Budget { flash_bytes: Some(6144), ..Budget::default() }.fit(&data, &Options::default()).unwrap();
    let chosen: Vec<_> = model.summary().leaderboard.iter().filter(|candidate| candidate.chosen).collect();
    assert!(chosen.len() == 1 && chosen[0].description.contains("network"), "{chosen:?}");
    let (ours, whole) = (score(&model, &fresh), score(&fit(&data, &with_kernel("matern52")), &fresh));
    assert!(ours.rmse < whole.rmse && (0.92..=0.98).contains(&ours.coverage), "{ours:?} {whole:?}");
    let [near, far] = [0.5, 2.0].map(|x| predict(&model, &crate::support::rows(&[[x; 5]]))[0].latent_std);
    assert!(far > 5.0 * near, "{near} {far}");
    for chip in [Chip::M4F, Chip::M0] {
        let export = Export::new(&model, sum_on(chip)).unwrap();
        let run = emulator::run(&export, &emulator::usual_queries(&model, 8), TIMEOUT).unwrap();
        run.check().unwrap();
        assert!(
            chip == Chip::M0 || (5500..=6144).contains(&run.footprint.flash_bytes),
            "{:?}",
            run.footprint
        );
    }
}

#[test]
#[ignore = "needs QEMU"]
fn quiet_readings_do_not_spend_a_budget_of_cycles_on_wide_arithmetic() {
    let quiet = |x: &[f64]| (x[0].exp() * (1.0 + x[1]) + (3.0 * x[2] + 2.0 * x[0]).sin(), 0.001);
    let (data, budget) = (synthetic(120, 3, 1, quiet), Budget { cycles: Some(4000), ..Budget::default() });
    let model = budget.fit(&data, &with_kernel("rbf")).unwrap();
    assert!(
        model.points() >= 24 && score(&model, &synthetic(500, 3, 2, quiet)).rmse < 0.02,
        "{}",
        model.points()
    );
}

#[test]
#[ignore = "needs the Arm targets"]
fn a_budget_that_is_far_too_small_names_one_that_would_do() {
    let wiggly = synthetic(150, 2, 1, |x| ((7.0 * x[0]).sin() * (5.0 * x[1]).cos(), 0.03));
    for (form, bytes) in [(Form::Sum, 2400), (Form::Table, 2400)] {
        let within = |bytes| {
            let budget = Budget { flash_bytes: Some(bytes), form, ..Budget::default() };
            budget.fit(&wiggly, &with_kernel("rbf")).unwrap().summary().clone()
        };
        let warning = wording::note(&within(bytes).notes[0]);
        assert_mentions(&warning, &["within this budget the error is", "--flash "]);
        let enough = within(warning.rsplit(' ').next().unwrap().parse().unwrap());
        let spent = enough.budget.unwrap();
        assert!(spent.held_out.unwrap().rmse < 1.3 * spent.unlimited.unwrap().rmse, "{warning}: {spent:?}");
    }
}
