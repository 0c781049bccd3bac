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
fn the_rust_examples_track_a_drift_and_tune_a_gain() {
    let files =
        ".cargo/config.toml Cargo.lock Cargo.toml memory.x src/lib.rs src/bin/drift.rs src/bin/tune.rs";
    let (folder, target) = (copy_of("rust", files), Path::new(env!("CARGO_TARGET_TMPDIR")).join("examples"));
    let run = |name: &str| {
        let build = format!("cargo build --locked --release --bin {name}");
        succeed(folder.command(&build).env("CARGO_TARGET_DIR", &target).envs(for_chips()));
        let elf = std::fs::read(target.join("thumbv7em-none-eabihf/release").join(name)).unwrap();
        Firmware::new(elf, Chip::M4F).run(&[], TIMEOUT).unwrap().join("\n")
    };
    let drift = run("drift");
    assert_mentions(&drift, &["5000 s: skipped", "9020 s: the bias has jumped"]);
    // These come from the core's own `defmt::Format`.
    assert_mentions(&drift, &["Gp { len: 0, capacity: 32, when_full: DropOldest }", "lengthscale: [2500.0]"]);
    let last = drift.split_once("14400 s: Prediction { mean: ").and_then(|(_, rest)| rest.split_once(','));
    assert_eq!(format!("{:.2}", last.unwrap().0.parse::<f64>().unwrap()), "0.70");
    assert_eq!(drift.matches("skipped").count(), 3);
    let gain: f64 = run("tune").rsplit(' ').next().unwrap().parse().unwrap();
    assert!((1.7..2.7).contains(&gain), "{gain}");
}
