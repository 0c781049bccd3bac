//! Walks the catalogue, so that no entry is left out of anything.

use kriglet_host::catalogue;
use kriglet_host::export::{Chip, Export, Options, Precision};
use kriglet_host::gp::Kernel;
use kriglet_host::{Model, fit};

use crate::entries::{ENTRIES, OnPairs, fitted_kernels, name, readings_for, whole_kernel};
use crate::laws::Filler;
use crate::support::{Folder, Random, fit, predict, repository, rows, sum_on, with_kernel};

pub fn model_of(kernel: &str) -> Model {
    fit(
        &readings_for(kernel, 22),
        &fit::Options { starts: Some(1), ..crate::support::with_noise(kernel, "0.1") },
    )
}

/// An entry's trials drive the property suite, the gradient checks and the tests below.
#[test]
fn every_entry_is_in_the_suite_and_in_the_guide() {
    let guide = std::fs::read_to_string(repository("docs/kernels.md")).unwrap();
    for catalogue::Listing { kind, name: entry, parameters, trials } in catalogue::entries() {
        let is_it = |&(template, form): &(&str, &str)| name(template) == entry && form.contains(entry);
        assert!(trials.iter().any(is_it), "{kind:?} `{entry}` has no trial");

        let part = guide.split("\n## ").find(|part| part.starts_with(&format!("{kind:?}s"))).unwrap();
        let section = part
            .split("\n### ")
            .find(|section| section.starts_with(&format!("`{entry}(")))
            .unwrap_or_else(|| panic!("no guide to `{entry}`"));
        for needed in ["- Formula:", "- Valid:", "- Use it", "- Rust:"]
            .iter()
            .chain(parameters.iter().filter(|&&parameter| parameter != "weights"))
        {
            assert!(section.contains(needed), "the guide to `{entry}` has no `{needed}`");
        }
        let picture = section.split_once("<img src=\"").and_then(|(_, rest)| rest.split('"').next());
        assert!(
            picture.is_some_and(|picture| repository("docs").join(picture).exists()),
            "`{entry}` has no picture"
        );
    }
}

/// A random instance of each entry on two inputs.
pub fn instances(seed: u64) -> impl Iterator<Item = String> {
    let mut random = Random::new(seed);
    ENTRIES.iter().map(move |&(kind, template, _)| {
        let knobs: Vec<f64> = (0..61).map(|_| random.uniform()).collect();
        Filler { knobs: knobs.iter().cycle(), inputs: 2 }.fill(&whole_kernel(kind, template), 0)
    })
}

/// This is what fails if an entry's `origin` or `follows_origin` is wrong.
#[test]
fn every_entry_gives_the_same_covariances_from_any_origin() {
    for text in (0..4).flat_map(instances) {
        let first = if name(&text) == "multi_fidelity" { [1.0; 3] } else { [0.70, 0.72, 0.75] };
        let points = rows(&[[first[0], 0.61], [first[1], 0.66], [first[2], 0.62]]);
        let [moved, plain] = [&points, &rows(&[[0.0; 2]])]
            .map(|near| Kernel::new(&text.parse().unwrap(), near).unwrap().gram(&points).unwrap().concat());
        let size = plain.iter().fold(0.0, |size: f64, entry| size.max(entry.abs()));
        assert!(
            moved.iter().zip(&plain).all(|(moved, plain)| (moved - plain).abs() <= 1e-7 * size),
            "{text}"
        );
    }
}

#[test]
fn every_entry_that_claims_to_be_stationary_is() {
    use kriglet::Kernel as _;
    let mut claims = 0;
    for text in (0..4).flat_map(instances) {
        let kernel = Kernel::new(&text.parse().unwrap(), &rows(&[[0.0; 2]])).unwrap();
        let kernel = OnPairs(kernel.replayed::<f64>());
        for input in (0..2).filter(|&input| kernel.is_stationary_along(input)) {
            let [here, there] = [0.0, 1.7].map(|by| {
                let [mut x, mut y] = [[0.3, 0.4], [0.4, 0.25]];
                (x[input], y[input]) = (x[input] + by, y[input] + by);
                kernel.covariance(&x, &y).unwrap()
            });
            assert!((here - there).abs() <= 1e-9 * here.abs(), "{text} along {input}");
            claims += 1;
        }
    }
    assert!(claims >= 48, "{claims}");
}

#[test]
fn every_entry_is_learned_saved_and_typed_back() {
    for kernel in fitted_kernels() {
        let model = model_of(&kernel);
        let data = model.readings();
        let reloaded = Model::from_json(&model.to_json()).unwrap();
        assert_eq!(reloaded.to_json(), model.to_json(), "{kernel}");
        assert_eq!(predict(&reloaded, data.inputs()), predict(&model, data.inputs()), "{kernel}");

        // The printed expression is the model, and it gains no more wrappers when it is fitted again.
        let (printed, mean) = (format!("{:#}", model.kernel()), Some(model.outputs()[0].mean.clone()));
        let typed_back =
            fit(&data, &fit::Options { fixed: true, mean, ..crate::support::with_noise(&printed, "0.1") });
        assert_eq!(predict(&typed_back, data.inputs()), predict(&model, data.inputs()), "{kernel}");
        let shape = |model: &Model| {
            model.kernel().to_string().replace(|c: char| c.is_ascii_digit() || ".-e".contains(c), "")
        };
        assert_eq!(
            shape(&fit(&data, &fit::Options { starts: Some(1), ..with_kernel(&model.kernel().to_string()) })),
            shape(&model)
        );
    }
}

#[test]
#[ignore = "builds a program with cargo"]
fn every_entry_pastes_into_rust_as_the_same_kernel() {
    let (mut main, mut expected) =
        (String::from("#![allow(unused)]\nuse kriglet::*;\nfn main() -> Result {\n"), Vec::new());
    for kernel in fitted_kernels() {
        let (model, points) = (model_of(&kernel), readings_for(&kernel, 22).select(&[0, 1]));
        let [x, y] = [0, 1]
            .map(|row| points.inputs().cells(row).map(|cell| cell + "f32").collect::<Vec<_>>().join(", "));
        main += &format!(
            "{}println!(\"{{}}\", kernel.covariance(&[{x}], &[{y}])?);\n",
            model.constructor().unwrap()
        );
        let gram = Kernel::new(model.kernel(), points.inputs()).unwrap().gram(points.inputs()).unwrap();
        expected.push((
            format!("{} at [{x}] and [{y}]", model.kernel()),
            gram[0][1],
            (gram[0][0] * gram[1][1]).sqrt(),
        ));
    }
    let printed = Folder::new().run_rust(&(main + "Ok(())\n}"));
    assert_eq!(printed.lines().count(), expected.len());
    for (line, (kernel, covariance, size)) in printed.lines().zip(expected) {
        assert!(
            (line.parse::<f64>().unwrap() - covariance).abs() < 1e-4 * size,
            "{kernel}: {line} against {covariance}"
        );
    }
}

/// Compiling the whole library also fails if any of its functions could panic.
fn assert_replayed(model: &Model, chip: Chip, precision: Precision, is_whole: bool) {
    let export = Export::new(model, Options { precision, ..sum_on(chip) }).unwrap();
    let export = if is_whole { export } else { export.with_predictions_alone() };
    let what = format!("{} in {} on the {chip}", model.kernel(), export.arithmetic());
    let run = crate::agreement::run_as_replayed(&export, model.readings().inputs(), &what);
    // These queries are among those that the export was checked at.
    assert!(run.answers.iter().all(|answer| answer.error <= export.error() * (1.0 + 1e-6)), "{what}");
    assert!(export.precision() >= precision, "{what}");
    assert!(run.stack_bytes <= run.footprint.stack_bytes, "{what}: {} of {}", run.stack_bytes, run.footprint);
    if (chip, export.precision()) == (Chip::M4F, Precision::Single) {
        crate::chips::assert_lean(&run.object, &what);
    }
}

#[test]
#[ignore = "needs QEMU"]
fn every_entry_gives_the_bits_that_the_host_replays() {
    fitted_kernels()
        .for_each(|kernel| assert_replayed(&model_of(&kernel), Chip::M4F, Precision::Single, true));
}

/// Most of a build is the code that all kernels share, so they go four to a model. The arithmetics take turns to
/// compile the whole library.
#[test]
#[ignore = "needs QEMU"]
fn every_entry_gives_them_in_each_other_arithmetic_too() {
    use Precision::{Double, Single};
    let models: Vec<Model> = fitted_kernels().map(|kernel| model_of(&kernel)).collect();
    let alike = models.chunk_by(|a, b| a.readings().inputs().columns() == b.readings().inputs().columns());
    for (group, terms) in alike.flat_map(|models| models.chunks(4)).enumerate() {
        let kernels: Vec<String> = terms.iter().map(|model| format!("{:#}", model.kernel())).collect();
        let model = crate::support::fixed(&terms[0].readings(), &kernels.join(" + "), 0.3);
        let chips = [
            (Chip::M0, Single),
            (Chip::M3, Single),
            (Chip::Rv32F, Single),
            (Chip::M4F, Double),
            (Chip::M7, Double),
        ];
        for (turn, (chip, precision)) in chips.into_iter().enumerate() {
            assert_replayed(&model, chip, precision, turn == group % chips.len());
        }
    }
}
