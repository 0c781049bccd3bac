//! What `export` promises about a kernel sum holds on the chip: between its probes, after a step, and with no noise.

use kriglet_host::emulator::{self, Run, TIMEOUT};
use kriglet_host::export::{Arithmetic, Chip, Export, Learning, Leaving, Options, Precision, TOLERANCE};
use kriglet_host::fit;
use kriglet_host::table::{Dataset, Rows};
use object::{Object, ObjectSymbol};

use crate::support::{
    Folder, Random, assert_mentions, fit, fixed, measured, rows, sum_on, synthetic, with_kernel,
};

/// Runs the export, and holds each answer to the bits of the host's replay.
#[track_caller]
pub fn run_as_replayed(export: &Export, queries: &Rows, what: &str) -> Run {
    let run = emulator::run(export, queries, TIMEOUT).unwrap_or_else(|error| panic!("{what}: {error}"));
    for (answer, replayed) in run.answers.iter().zip(export.replay(queries).unwrap()) {
        assert_eq!(answer.chip, replayed.unwrap(), "{what}");
    }
    run
}

fn case(name: &str) -> Dataset {
    measured(&format!("cases/{name}"))
}

fn queries(name: &str) -> Rows {
    rows(&crate::support::case(name).lines().skip(1).map(|line| [line.parse().unwrap()]).collect::<Vec<_>>())
}

/// The largest error of the replay at these queries.
fn worst(export: &Export, queries: &Rows) -> f64 {
    let answers = export.replay(queries).unwrap().into_iter().zip(export.model().predict(queries).unwrap());
    answers.map(|(chip, host)| export.disagreement(&chip.unwrap(), &host.outputs)).fold(0.0, f64::max)
}

#[test]
fn a_sum_near_the_limit_agrees_between_its_probes() {
    let mut random = Random::new(5);
    let mut nearest: f64 = 0.0;
    for (seed, noise) in [0.002, 0.004, 0.008, 0.016].into_iter().enumerate() {
        let data = synthetic(24, 1, seed as u64, |x| ((4.0 * x[0]).sin() + x[0], noise));
        let (model, span) =
            (fixed(&data, "linear(1, 1) + matern52(0.7)", noise), &data.inputs().columns()[0]);
        let (low, high) = span.iter().fold((1.0f64, 0.0f64), |(low, high), &x| (low.min(x), high.max(x)));
        let anywhere = |_| [low + (high - low) * (3.0 * random.uniform() - 1.0)];
        let queries = rows(&(0..20_000).map(anywhere).collect::<Vec<_>>());
        for chip in [Chip::M0, Chip::M3, Chip::M4F] {
            nearest = nearest.max(worst(&Export::new(&model, sum_on(chip)).unwrap(), &queries));
        }
    }
    assert!((0.5 * TOLERANCE..=TOLERANCE).contains(&nearest), "{nearest}");
}

#[test]
#[ignore = "needs QEMU"]
fn an_m0_agrees_where_its_rounding_is_worst() {
    let model = fit(&case("m0_edge"), &with_kernel("linear + matern52"));
    let export = Export::new(&model, sum_on(Chip::M0)).unwrap();
    run_as_replayed(&export, &queries("m0_edge_queries"), "m0_edge").check().unwrap();
}

/// A core with the DSP extension solves in assembly, and the host in Rust.
#[test]
#[ignore = "needs QEMU"]
fn both_solves_in_assembly_give_the_bits_of_the_portable_ones() {
    for (count, noise, is_halved) in [(5, 0.2, true), (43, 0.2, true), (5, 0.006, false), (43, 0.012, false)]
    {
        let data = synthetic(count, 4, 1, |x| (x[0].sin(), noise));
        let model = fixed(&data, "matern32(2)", noise);
        let export = Export::new(&model, sum_on(Chip::M4F)).unwrap();
        assert_eq!(
            (export.arithmetic(), export.rust().contains("HALVED")),
            (Arithmetic::F32, is_halved),
            "{count} at {noise}"
        );
        run_as_replayed(&export, synthetic(40, 4, 2, |_| (0.0, 1.0)).inputs(), &export.describe());
    }
}

#[test]
#[ignore = "needs QEMU"]
fn a_model_with_no_noise_passes_through_its_readings() {
    let data = case("no_noise");
    let model = fixed(&data, "matern52(1)", 0.0);
    for options in [sum_on(Chip::M4F), sum_on(Chip::M0), Options::default()] {
        let run = run_as_replayed(&Export::new(&model, options).unwrap(), data.inputs(), "no_noise");
        run.check().unwrap();
        for (answer, y) in run.answers.iter().zip(&data.targets().columns()[0]) {
            assert!((answer.chip[0].mean - y).abs() < 1e-6 && answer.chip[0].std < 2e-5, "{answer:?}");
        }
    }
}

const LEARNERS: [Learning; 2] =
    [Learning::Window { size: 32, drop: Leaving::Oldest }, Learning::Adapt { forgetting: 0.99 }];

fn quiet_learner() -> kriglet_host::Model {
    fit(&case("window"), &fit::Options { points: Some(24), ..with_kernel("matern52") })
}

#[test]
fn a_learner_is_wider_only_if_a_step_would_spoil_it() {
    let (quiet, noisy) = (quiet_learner(), synthetic(60, 1, 1, |x| ((6.0 * x[0]).sin(), 0.2)));
    let noisy = fit(&noisy, &fit::Options { points: Some(12), ..with_kernel("matern52") });
    let window = |model, step| {
        Export::new(model, Options { learning: Some(LEARNERS[0]), step, ..Options::default() }).unwrap()
    };
    assert_eq!(
        [window(&quiet, 0.0), window(&noisy, 1.0)].map(|export| export.precision()),
        [Precision::Single; 2]
    );
    assert_eq!(window(&quiet, 1.0).precision(), Precision::Double);
    assert_mentions(
        window(&quiet, 1.0).notes().iter().map(crate::wording::note).collect::<String>(),
        &["sudden change", "--step"],
    );

    // State that was saved in the narrower export opens in the wider.
    let adapting = |step| {
        Export::new(&quiet, Options { learning: Some(LEARNERS[1]), step, ..Options::default() }).unwrap()
    };
    let (narrow, wide) = (adapting(0.0), adapting(4.0));
    let fingerprints = |export: &Export| {
        export.rust().lines().find(|line| line.contains("const STATE_FINGERPRINTS")).unwrap().to_owned()
    };
    assert_eq!([narrow.precision(), wide.precision()], [Precision::Single, Precision::Double]);
    assert_eq!(fingerprints(&narrow), fingerprints(&wide));
}

#[test]
#[ignore = "needs QEMU"]
fn a_learner_agrees_after_a_step() {
    let (model, queries) = (quiet_learner(), queries("window_queries"));
    for (learning, chip) in
        LEARNERS.into_iter().flat_map(|learning| [(learning, Chip::M4F), (learning, Chip::M0)])
    {
        let export = Export::new(&model, Options { learning: Some(learning), ..sum_on(chip) }).unwrap();
        let run = emulator::run_after(&export, Some(&case("window_step")), &queries, TIMEOUT).unwrap();
        assert!(run.refused.is_empty(), "{learning:?} on the {chip}");
        run.check().unwrap();
    }
}

#[test]
#[ignore = "needs the Arm toolchain"]
fn predicting_and_learning_in_f64_link_no_software_doubles() {
    let (model, folder) = (quiet_learner(), Folder::new());
    for learning in [None, Some(LEARNERS[0]), Some(LEARNERS[1])] {
        let export =
            Export::new(&model, Options { learning, precision: Precision::Double, ..Options::default() })
                .unwrap();
        std::fs::write(folder.path("model.o"), export.compile().unwrap().bytes).unwrap();
        let calls = if learning.is_some() {
            "-u model_state_observe -u model_state_predict"
        } else {
            "-u model_predict"
        };
        folder.run(&format!("arm-none-eabi-ld -r --gc-sections {calls} model.o -o used.o"));
        folder.run("arm-none-eabi-objcopy --strip-unneeded used.o");
        let used = std::fs::read(folder.path("used.o")).unwrap();
        let used = object::File::parse(&*used).unwrap();
        let names: Vec<&str> = used.symbols().map(|symbol| symbol.name().unwrap()).collect();
        let is_arithmetic =
            |name: &&str| ["dadd", "dsub", "drsub", "dmul", "ddiv"].iter().any(|end| name.ends_with(end));
        assert!(
            names.iter().any(|name| name.ends_with("predict")) && !names.iter().any(is_arithmetic),
            "{learning:?}: {names:?}"
        );
    }
}
