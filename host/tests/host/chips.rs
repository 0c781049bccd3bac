//! The core and exported models under QEMU.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use kriglet_host::emulator::{self, Firmware, TIMEOUT};
use kriglet_host::export::{Chip, Export, FloatAbi, Form, Options, Precision, TOLERANCE};
use kriglet_host::table::{Dataset, Rows};
use kriglet_host::{Model, fit};
use object::{Object, ObjectSymbol};

use crate::reference::Problem;
use crate::support::{
    Folder, assert_mentions, dataset, fit, fixed, for_chips, measured, repository, rows, succeed, sum_on,
    synthetic, with_kernel, with_noise,
};

fn build(program: &str, chip: Chip, profile: &str) -> Vec<u8> {
    let (target, folder) =
        (chip.target(FloatAbi::Hard).0, Path::new(env!("CARGO_TARGET_TMPDIR")).join("firmware"));
    let mut cargo = Command::new("cargo");
    cargo
        .args([
            "build",
            "--locked",
            "--profile",
            profile,
            "--bin",
            program,
            "--target",
            target,
            "--target-dir",
        ])
        .arg(&folder);
    succeed(cargo.current_dir(repository("tests/firmware")).envs(for_chips()));
    std::fs::read(folder.join(target).join(profile).join(program)).unwrap()
}

/// No panic, formatting, allocator or software `f64`.
#[track_caller]
pub fn assert_lean(elf: &[u8], what: &str) {
    let file = object::File::parse(elf).unwrap();
    let names: Vec<&str> = file.symbols().filter_map(|symbol| symbol.name().ok()).collect();
    assert!(names.iter().any(|name| name.contains("kriglet")), "{what} has no symbols to judge by");
    let is_heavy = |name: &&&str| {
        ["panic", "3fmt", "alloc", "__aeabi_d", "__aeabi_f2d", "__adddf", "__muldf", "__extendsfdf"]
            .iter()
            .any(|part| name.contains(part))
    };
    assert_eq!(names.iter().filter(is_heavy).collect::<Vec<_>>(), [&""; 0], "{what}");
}

fn run(model: &Model, queries: &Rows, options: Options) -> emulator::Run {
    let export = Export::new(model, options).unwrap();
    let run = crate::agreement::run_as_replayed(&export, queries, &export.describe());
    run.check().unwrap();
    assert!(
        run.stack_bytes <= run.footprint.stack_bytes,
        "{} bytes of stack, but {}",
        run.stack_bytes,
        run.footprint
    );
    run
}

#[test]
#[ignore = "needs QEMU"]
fn the_core_passes_its_own_tests_on_the_chips() {
    let checks = std::fs::read_to_string(repository("core/tests/checks.rs"))
        .unwrap()
        .split_once("\nchecks! {")
        .unwrap()
        .1
        .matches("\n    fn ")
        .count();
    for chip in [Chip::M0, Chip::M3, Chip::M4F] {
        let log = Firmware::new(build("checks", chip, "release"), chip).run(&[], TIMEOUT).unwrap();
        assert_eq!(log.iter().filter(|line| line.starts_with("ok ")).count(), checks, "{chip}");
    }
}

#[test]
#[ignore = "needs the Arm targets"]
fn a_gp_by_hand_links_no_panic_formatting_allocator_or_software_f64() {
    for (chip, profile) in [(Chip::M0, "release"), (Chip::M4F, "release"), (Chip::M4F, "small")] {
        assert_lean(&build("bare", chip, profile), &format!("{chip}, {profile}"));
    }
}

#[test]
#[ignore = "needs QEMU"]
fn a_fault_and_a_hang_are_failures() {
    let firmware = Firmware::new(build("broken", Chip::M4F, "release"), Chip::M4F);
    assert_mentions(firmware.run(b"fault", TIMEOUT).unwrap_err(), &["the firmware failed", "hard fault"]);
    assert_mentions(
        crate::wording::error(&firmware.run(&[], Duration::from_millis(500)).unwrap_err()),
        &["did not finish", "--timeout"],
    );
}

#[test]
#[ignore = "needs QEMU"]
fn every_chip_agrees_and_those_with_an_fpu_give_the_same_bits() {
    let data = synthetic(33, 3, 1, |x| ((4.0 * x[0]).sin() * x[1], 0.05 + 0.1 * x[2]));
    let (model, queries) =
        (fit(&data, &with_noise("gibbs + linear", "varying")), rows(&[[0.5, 0.5, 0.5], [-0.5, 0.2, 1.7]]));
    let softfp = Options { float_abi: FloatAbi::Softfp, ..sum_on(Chip::M4F) };
    let all = Chip::ALL.map(sum_on).into_iter().chain([softfp]);
    let (floats, integers): (Vec<_>, Vec<_>) = all.partition(|options| options.chip.has_fpu());
    let [floats, integers] = [floats, integers].map(|kind| {
        let runs: Vec<_> = kind.into_iter().map(|options| run(&model, &queries, options)).collect();
        for other in &runs {
            assert_eq!(other.answers.iter().map(|answer| answer.outside).collect::<Vec<_>>(), [false, true]);
        }
        runs
    });
    for other in &floats {
        assert!(other.answers.iter().zip(&floats[0].answers).all(|(ours, theirs)| ours.chip == theirs.chip));
    }
    let (softfp, m3) = (floats.last().unwrap(), integers[1].cost.instructions);
    assert!(softfp.cost.instructions * 2 < m3, "softfp must use the FPU");
    assert!(floats.iter().all(|run| run.cost.instructions * 3 < m3 * 2), "each must use its FPU");
}

#[test]
#[ignore = "needs QEMU"]
fn integers_agree_however_far_a_query_is() {
    let data = synthetic(21, 2, 1, |x| ((4.0 * x[0]).sin() + x[1], 0.1));
    let far: Vec<[f64; 2]> =
        [1e-30, 3.0, -70.0, 5e4, -1e9, 1e16].iter().flat_map(|&far| [[far, 0.5], [-far, far]]).collect();
    for (kernel, chip) in [
        ("on(matern52(0.3), [0]) + on(rational_quadratic(0.5, 0.1), [1])", Chip::M0),
        ("linear(1, 1) + gibbs(cone(0.3, 0.5))", Chip::M3),
        ("mlp(4, 1)", Chip::Rv32),
    ] {
        let run = run(&fixed(&data, kernel, 0.1), &rows(&far), sum_on(chip));
        assert!(run.answers.iter().all(|answer| answer.error <= TOLERANCE), "{kernel}: {:?}", run.answers);
    }
}

#[test]
fn a_model_that_integers_cannot_hold_gets_floats_and_a_note() {
    let decades: Vec<[f64; 1]> = (0..40).map(|step| [10f64.powf(f64::from(step) / 4.0 - 5.0)]).collect();
    let data = dataset(&decades, &decades.iter().map(|x| x[0].ln().sin()).collect::<Vec<_>>());
    let notes = |model: &Model| Export::new(model, sum_on(Chip::M0)).unwrap().notes().concat();
    assert_mentions(notes(&fixed(&data, "gibbs(cone(1e-6, 0.8))", 0.05)), &["stored as floats"]);
    assert_mentions(
        notes(&fixed(&synthetic(30, 1, 1, |x| (x[0], 1e-5)), "matern52(3)", 1e-5)),
        &["integers cannot hold", "f64"],
    );
    assert_eq!(notes(&fixed(&synthetic(30, 1, 1, |x| (x[0], 0.1)), "matern52(3)", 0.1)), "");
}

#[test]
#[ignore = "needs QEMU"]
fn the_problems_that_are_hard_in_f32_agree() {
    let pontius = fit(&measured("pontius"), &fit::Options::default());
    for chip in [Chip::M4F, Chip::M0] {
        for problem in Problem::all() {
            let (model, queries) = problem.model_and_queries();
            let answers: Vec<_> =
                run(&model, &queries, sum_on(chip)).answers.iter().map(|answer| answer.chip[0]).collect();
            assert!(problem.error(&answers) <= TOLERANCE, "{} on the {chip}", problem.about);
        }
        run(&pontius, &pontius.slice(0, Some(-2e6), Some(5e6), 50).unwrap(), sum_on(chip));
    }
}

#[test]
#[ignore = "needs QEMU"]
fn prediction_stays_within_its_code_and_its_stack() {
    for (kernel, count, inputs) in [
        ("rbf(1)", 128, 8),
        ("matern52(1)", 17, 6),
        ("gibbs(log_linear(0, 0.1))", 128, 8),
        ("2 * mlp(1, 2)", 128, 8),
        ("2 * mlp(1, 2)", 33, 1),
    ] {
        let model = fixed(&synthetic(count, inputs, 1, |x| (x[0], 0.1)), kernel, 0.1);
        let run = run(&model, &emulator::usual_queries(&model, 5), sum_on(Chip::M4F));
        let code =
            run.footprint.flash_bytes - Export::new(&model, sum_on(Chip::M4F)).unwrap().constant_bytes();
        assert!(
            code <= 4096 && run.footprint.stack_bytes <= 4 * count + 512 && run.footprint.ram_bytes == 0,
            "{kernel}: {code} of code, {}",
            run.footprint
        );
    }
}

#[test]
#[ignore = "needs QEMU"]
fn three_outputs_cost_little_more_than_one() {
    compare_three_outputs_with_one(|x| (9.0 * x[0]).sin() * (5.0 * x[1]).cos(), Precision::Single, 1024, 10);
}

/// Without a double FPU, each further output's products are a larger share of the work, as the manual says.
#[test]
#[ignore = "needs QEMU"]
fn three_outputs_cost_somewhat_more_in_f64() {
    compare_three_outputs_with_one(|x| (4.0 * x[0]).sin() + x[1], Precision::Double, 5 * 1024, 20);
}

/// Two more outputs may add this many `bytes` of flash, and this many `percent` to the cycles.
fn compare_three_outputs_with_one(
    truth: fn(&[f64]) -> f64,
    precision: Precision,
    bytes: usize,
    percent: u64,
) {
    let data = synthetic(64, 2, 1, |x| (truth(x), 0.05));
    let y = &data.targets().columns()[0];
    let axes = Rows::from_columns(
        &["a", "b", "c"],
        [1.0, -40.0, 1e-3].map(|scale| y.iter().map(|y| scale * (y + 3.0)).collect()).into(),
    )
    .unwrap();
    let three = fit(&Dataset::new(data.inputs().clone(), axes, None).unwrap(), &with_kernel("matern32"));
    let [one, three] = [fit(&data, &with_kernel("matern32")), three].map(|model| {
        assert_eq!(Export::new(&model, sum_on(Chip::M4F)).unwrap().precision(), precision);
        run(&model, data.inputs(), sum_on(Chip::M4F))
    });
    assert_eq!(three.answers[0].chip.len(), 3);
    assert!(
        three.footprint.flash_bytes < one.footprint.flash_bytes + bytes
            && three.cost.cycles * 100 < one.cost.cycles * (100 + percent),
        "{:?}",
        [&one, &three].map(|run| (run.footprint.flash_bytes, run.cost.cycles))
    );
}

#[test]
#[ignore = "needs QEMU"]
fn a_default_fit_runs_as_a_table_with_the_bits_that_the_host_replays() {
    let names = ["chwirut1", "co2", "eckerle4", "hahn1", "pontius", "uneven_noise"];
    let surface = synthetic(60, 2, 1, |x| ((4.0 * x[0]).sin() * x[1], 0.02));
    let quiet = synthetic(40, 1, 1, |x| (1e3 + (4.0 * x[0]).sin(), 2e-6));
    for data in names.map(measured).into_iter().chain([surface, quiet]) {
        let (model, folder) = (fit(&data, &fit::Options::default()), Folder::new());
        let [low, high] = [model.inputs()[0].low, model.inputs()[0].high];
        let queries =
            model.slice(0, Some(3.0 * low - 2.0 * high), Some(3.0 * high - 2.0 * low), 101).unwrap();
        for chip in [Chip::M4F, Chip::M0, Chip::Rv32] {
            let export = Export::new(&model, Options { chip, ..Options::default() }).unwrap();
            let export = export.with_predictions_alone();
            let run = emulator::run(&export, &queries, TIMEOUT).unwrap();
            run.check().unwrap();
            assert!(export.form() == Form::Table && run.stack_bytes <= run.footprint.stack_bytes);
            for (answer, replayed) in run.answers.iter().zip(export.replay(&queries).unwrap()) {
                assert!(
                    answer.chip == replayed.unwrap() && (answer.promised || answer.outside),
                    "{answer:?}"
                );
            }
            let (estimate, near) = (export.estimate(), |a: f64, b: f64| (0.6..1.6).contains(&(a / b)));
            assert!(
                near(estimate.cycles as f64, run.cost.cycles as f64)
                    && near(estimate.flash_bytes as f64, run.footprint.flash_bytes as f64),
                "{} on the {chip}: {estimate:?}, but {:?} and {}",
                export.describe(),
                run.cost,
                run.footprint
            );
            folder.write(&format!("src/{chip}.rs"), export.rust());
        }
        folder.run_rust("mod m4f; mod m0; mod rv32; fn main() { assert!(m4f::self_test() && m0::self_test() && rv32::self_test()) }");
    }
}

#[test]
#[ignore = "needs QEMU"]
fn run_needs_no_checkout_and_prints_json() {
    let folder = Folder::new();
    folder.write_table("data.csv", &measured("eckerle4")).write("queries.csv", "wavelength\n451.5\n");
    folder.run("kriglet fit data.csv -o model.json --kernel matern32");
    let printed = succeed(
        folder
            .command("kriglet run model.json queries.csv --json")
            .env("KRIGLET_CACHE", folder.path("cache")),
    );
    let run: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert!((run["predictions"][0]["mean"].as_f64().unwrap() - 0.37).abs() < 0.01);
    assert!(
        ["flash_bytes", "ram_bytes", "stack_bytes", "instructions", "worst_cycles"]
            .iter()
            .all(|key| run[key].is_u64())
    );
    assert_mentions(folder.run("kriglet run model.json --mean-only"), &["chip mean", "instructions"]);

    // Ubuntu builds QEMU with no disassembler, which is as if that never opened.
    if cfg!(target_os = "linux") {
        folder.write("none.c", "int cs_open(void) { return 1; }").run("cc -shared none.c -o none.so");
        let mut again = folder.command("kriglet run model.json queries.csv --json");
        again.env("KRIGLET_CACHE", folder.path("cache")).env("LD_PRELOAD", folder.path("none.so"));
        assert_eq!(succeed(&mut again), printed);
    }
}
