//! Builds that must work with other people's settings, toolchains and chips.

use std::path::Path;

use kriglet_host::export::{Chip, Export, Learning, Leaving, Options, Precision};

use crate::support::{Folder, assert_mentions, fixed, for_chips, repository, succeed, sum_on, synthetic};

fn model() -> kriglet_host::Model {
    fixed(&synthetic(12, 2, 1, |x| (x[0] * x[1], 0.1)), "matern32(0.5)", 0.1)
}

fn folder() -> Folder {
    let folder = Folder::new();
    model().save(folder.path("model.json")).unwrap();
    folder
}

#[test]
#[ignore = "needs the Arm targets"]
fn the_callers_cargo_settings_do_not_change_a_library() {
    const SETTINGS: &str = "[build]\nincremental = true\nrustflags = ['-Cforce-frame-pointers']\n\
        [profile.release]\nopt-level = 'z'\nlto = false\ncodegen-units = 8\npanic = 'unwind'\ndebug = true\n\
        [profile.release.package.'*']\nopt-level = 1\noverflow-checks = true\n";
    let (folder, export) = (folder(), "kriglet export model.json --lang c --chip m3 --form sum -o");
    folder.run(&format!("{export} usual"));
    let mut theirs = folder.write("home/.cargo/config.toml", SETTINGS).command(&format!("{export} theirs"));
    // A build script has its own crate's features in its environment.
    succeed(
        theirs
            .env("KRIGLET_CACHE", folder.path("home/cache"))
            .env("CARGO_FEATURE_FPU", "1")
            .env("RAYON_NUM_THREADS", "1"),
    );
    let library = |name: &str| std::fs::read(folder.path(name).join("libmodel.a")).unwrap();
    assert!(library("usual") == library("theirs"));
}

#[test]
#[cfg(unix)]
fn the_advice_about_a_missing_target_names_the_toolchain() {
    let folder = folder();
    folder
        .write("bin/rustc", "#!/bin/sh\necho /home/ada/.rustup/toolchains/beta-x86_64/lib/rustlib/$4/lib\n");
    folder.run("chmod +x bin/rustc");
    let mut export = folder.command("kriglet export model.json --lang c --chip m0 -o out");
    let output =
        export.env("PATH", folder.path("bin")).env("KRIGLET_CACHE", folder.path("cache")).output().unwrap();
    let advice = "rustup target add --toolchain beta-x86_64 thumbv6m-none-eabi";
    assert_mentions(String::from_utf8_lossy(&output.stderr), &[advice]);
}

/// The assembly of the core, as firmware builds it under resolver 1 when its build script uses the host's features.
fn core_assembly(target: &str, features: &str, flags: &str) -> String {
    let (folder, core) = (Folder::new(), repository("core"));
    let with = |features: &str| {
        format!(
            "kriglet = {{ path = '{}', default-features = false, features = [{features}] }}",
            core.display()
        )
    };
    let manifest = format!(
        "[package]\nname = 'firmware'\nedition = '2021'\nresolver = '1'\n[dependencies]\n{}\n[build-dependencies]\n{}",
        with(features),
        with("'source'")
    );
    folder.write("Cargo.toml", manifest).write("src/lib.rs", "#![no_std]");
    std::fs::copy(repository("Cargo.lock"), folder.path("Cargo.lock")).unwrap();
    let mut cargo = folder.command(&format!("cargo rustc --quiet --package kriglet --target {target} --"));
    cargo.arg(format!("--emit=asm={}", folder.path("core.s").display())).args(flags.split_whitespace());
    cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("resolver"));
    succeed(cargo.env("CARGO_INCREMENTAL", "0").envs(for_chips()));
    folder.read("core.s")
}

#[test]
#[ignore = "needs the Arm targets"]
fn the_core_builds_under_resolver_1_with_no_core_named_and_with_r9_reserved() {
    assert!(!core_assembly("thumbv7em-none-eabi", "'fpu'", "").contains("vmov"));
    let reserved = core_assembly("thumbv7em-none-eabihf", "", "-Crelocation-model=ropi-rwpi");
    let solve =
        reserved.split("@APP").find(|block| block.contains("smmlar")).expect("it has the tuned solve");
    assert!(!solve.split("@NO_APP").next().unwrap().contains("r9"));
}

#[test]
#[ignore = "needs arm-none-eabi-objdump"]
fn an_m7_takes_the_root_of_a_double_in_one_instruction() {
    let (folder, model) = (Folder::new(), model());
    let export = Export::new(&model, Options { precision: Precision::Double, ..sum_on(Chip::M7) }).unwrap();
    let listing =
        folder.write("model.o", export.compile().unwrap().bytes).run("arm-none-eabi-objdump -dr model.o");
    assert!(listing.contains("vsqrt.f64") && !listing.contains("4sqrt") && !listing.contains("\tsqrt"));
}

#[test]
fn a_state_that_outgrows_the_chip_gets_a_warning() {
    let model = model();
    let notes = |size: usize| {
        let learning = Some(Learning::Window { size, drop: Leaving::Oldest });
        let notes = Export::new(&model, Options { learning, ..sum_on(Chip::M0) }).unwrap().notes();
        notes.iter().map(crate::wording::note).collect::<String>()
    };
    assert_mentions(notes(370), &["KiB of RAM", "m0 has only about 264 KiB", "--window"]);
    assert_eq!(notes(32), "");
}
