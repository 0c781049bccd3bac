//! The example firmware, copied elsewhere and run as the manual says.

use std::path::Path;

use kriglet_host::emulator::{Firmware, TIMEOUT};
use kriglet_host::export::Chip;

use crate::support::{Folder, assert_mentions, for_chips, repository, succeed};

fn copy_of(example: &str, files: &str) -> Folder {
    let (folder, core) = (Folder::new(), repository("core").display().to_string().replace('\\', "/"));
    for file in files.split(' ') {
        let text = std::fs::read_to_string(repository("docs/examples").join(example).join(file)).unwrap();
        folder.write(file, text.replace("../../../core", &core));
    }
    folder
}

#[test]
#[ignore = "needs QEMU, arm-none-eabi-gcc, make and CMake"]
fn the_c_example_raises_its_alarms_from_make_and_from_cmake() {
    let folder = copy_of("c", "CMakeLists.txt Makefile main.c startup.c zero.csv");
    let made = folder.run("make");
    folder.run("cmake -S . -B build");
    folder.run("cmake --build build");
    for printed in [
        made,
        folder.run("qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel build/scale.elf"),
    ] {
        assert_mentions(
            &printed,
            &["\n499 g", "85 C is outside", "the empty scale reads 1310", "thermometer has failed"],
        );
        assert_eq!(printed.matches("ALARM").count(), 3);
    }
}

#[test]
#[ignore = "needs QEMU"]
fn the_rust_examples_track_a_drift_tune_gains_and_predict_in_an_interrupt() {
    let files = ".cargo/config.toml Cargo.lock Cargo.toml memory.x src/lib.rs src/bin/drift.rs src/bin/interrupt.rs src/bin/tune.rs";
    let (folder, target) = (copy_of("rust", files), Path::new(env!("CARGO_TARGET_TMPDIR")).join("examples"));
    let run = |name: &str| {
        let build = format!("cargo build --locked --release --bin {name}");
        succeed(folder.command(&build).env("CARGO_TARGET_DIR", &target).envs(for_chips()));
        let elf = std::fs::read(target.join("thumbv7em-none-eabihf/release").join(name)).unwrap();
        Firmware::new(elf, Chip::M4F).run(&[], TIMEOUT).unwrap().join("\n")
    };
    let number_after = |text: &str, words: &str| -> f64 {
        text.split_once(words).unwrap().1.split([',', ' ', '\n']).next().unwrap().parse().unwrap()
    };
    let drift = run("drift");
    assert_mentions(&drift, &["reading 300: skipped", "reading 602: the bias has jumped"]);
    // These come from the core's own `defmt::Format`.
    assert_mentions(&drift, &["Gp { len: 12, capacity: 12, when_full: Refuse }", "lengthscale: [80.0]"]);
    assert!(
        (number_after(&drift, "Prediction { mean: ") - number_after(&drift, "truth is ")).abs() < 0.025,
        "{drift}"
    );
    assert_eq!(drift.matches("skipped").count(), 3);

    let tune = run("tune");
    let broken =
        tune.lines().filter(|line| line.starts_with("gains") && number_after(line, "overshoot by ") > 10.0);
    assert!(
        broken.count() <= 3 && number_after(&tune, "a cost of ") < 0.25 * number_after(&tune, "] cost "),
        "{tune}"
    );
    let interrupt = run("interrupt");
    assert!(
        number_after(&interrupt, "readings, ") >= 500.0 && interrupt.contains("and 0 wrong"),
        "{interrupt}"
    );
}
