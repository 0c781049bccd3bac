//! Walks the catalogue, so that no entry is left out of anything.

use kriglet_host::catalogue::{self, Kind};
use kriglet_host::emulator::{self, TIMEOUT};
use kriglet_host::export::{Chip, Export, Options, Precision};
use kriglet_host::gp::Kernel;
use kriglet_host::{Model, fit};

use crate::entries::{ENTRIES, fitted_kernels, name, readings_for};
use crate::support::{Folder, fit, predict, repository, sum_on, with_kernel};

fn model_of(kernel: &str) -> Model {
    fit(
        &readings_for(kernel, 22),
        &fit::Options { starts: Some(1), ..crate::support::with_noise(kernel, "0.1") },
    )
}

/// `ENTRIES` drives the property suite, the gradient checks and the tests below.
#[test]
fn every_entry_is_in_the_suite_and_in_the_guide() {
    let guide = std::fs::read_to_string(repository("docs/kernels.md")).unwrap();
    for (kind, entry, parameters) in catalogue::entries() {
        let is_it = |&(of, template, form): &(Kind, &str, &str)| {
            of == kind && name(template) == entry && form.contains(entry)
        };
        assert!(ENTRIES.iter().any(is_it), "{kind:?} `{entry}` is not in ENTRIES");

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

#[test]
#[ignore = "needs QEMU"]
fn every_entry_agrees_on_the_chip() {
    for kernel in fitted_kernels() {
        let model = model_of(&kernel);
        let export = Export::new(&model, sum_on(Chip::M4F)).unwrap();
        let run = emulator::run(&export, model.readings().inputs(), TIMEOUT)
            .unwrap_or_else(|error| panic!("{kernel}: {error}"));
        // The host replays the chip's arithmetic exactly, and these queries are among those that it checked.
        assert!(run.answers.iter().all(|answer| answer.error <= export.error() * (1.0 + 1e-6)), "{kernel}");
        assert!(
            run.stack_bytes <= run.footprint.stack_bytes,
            "{kernel}: {} in {}",
            run.stack_bytes,
            run.footprint
        );
        if export.precision() == Precision::Single {
            crate::chips::assert_lean(&export.compile().unwrap().bytes, &kernel);
        }
    }
}

/// `compile` fails if any of the library's functions could panic. The test above has `f32`.
#[test]
#[ignore = "needs the Arm targets"]
fn every_entry_links_in_each_arithmetic() {
    for kernel in fitted_kernels() {
        let model = model_of(&kernel);
        for (chip, precision) in
            [(Chip::M0, Precision::Single), (Chip::M4F, Precision::Double), (Chip::M7, Precision::Double)]
        {
            let export = Export::new(&model, Options { precision, ..sum_on(chip) }).unwrap();
            assert!(export.precision() >= precision);
            export
                .compile()
                .unwrap_or_else(|error| panic!("{kernel} in {} on the {chip}: {error}", export.arithmetic()));
        }
    }
}
