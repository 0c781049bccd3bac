//! The checks that run beside the tests: lints, other targets and Miri.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{FIRMWARE_TARGET, setup};

pub fn check(shell: &Shell, for_chips: &Shell, python: &Path) -> Result<()> {
    // A folder of their own, so that they do not wait for the tests' lock.
    for shell in [shell, for_chips] {
        shell.set_var("CARGO_TARGET_DIR", shell.current_dir().join("target/lints"));
    }
    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "rustfmt --check --edition 2024 tests/bench/gprx/src/main.rs tests/bench/device/src/case.rs")
        .run()?;
    cmd!(shell, "{python} -m ruff check tests/bench").run()?;
    cmd!(shell, "{python} -m mypy --config-file tests/bench/pyproject.toml tests/bench").run()?;
    // No code depends on the system, so linting it for one of the others saves a pass over the dependencies.
    let [windows, macos] = setup::OTHER_HOSTS;
    cmd!(shell, "cargo clippy --quiet --locked --workspace --all-targets --all-features --target {macos} -- -Dwarnings")
        .run()?;
    cmd!(
        shell,
        "cargo doc --quiet --no-deps --target {macos} --package kriglet --package kriglet-host --features kriglet/nalgebra"
    )
    .env("RUSTDOCFLAGS", "-Dwarnings")
    .run()?;
    for target in setup::TARGETS {
        cmd!(for_chips, "cargo clippy --quiet --package kriglet --target {target} --no-default-features --features defmt -- -Dwarnings").run()?;
    }
    cmd!(for_chips, "cargo check --quiet --package kriglet --target riscv32imc-unknown-none-elf").run()?;
    for firmware in ["tests/firmware", "tests/bench/device", "docs/examples/rust"] {
        let _in_firmware = [shell.push_dir(firmware), for_chips.push_dir(firmware)];
        cmd!(shell, "cargo fmt --check").run()?;
        cmd!(
            for_chips,
            "cargo clippy --quiet --locked --all-features --target {FIRMWARE_TARGET} -- -Dwarnings"
        )
        .run()?;
    }
    cmd!(shell, "cargo check --quiet --locked --package kriglet-host --target {windows}").run()?;
    miri(shell)?;
    let oldest = setup::oldest_rust(shell)?;
    Ok(cmd!(oldest, "cargo check --quiet --locked --package kriglet").run()?)
}

/// Runs the core's `unsafe` under Miri, which only a nightly toolchain has. It cannot run the assembly in libm.
fn miri(shell: &Shell) -> Result<()> {
    let has_nightly =
        cmd!(shell, "rustup toolchain list").read()?.lines().any(|name| name.starts_with("nightly-"));
    let install = match has_nightly {
        true => cmd!(shell, "rustup component add --toolchain nightly miri rust-src"),
        false => cmd!(shell, "rustup toolchain install nightly --profile minimal --component miri,rust-src"),
    };
    if let Err(error) = install.run() {
        eprintln!("Miri cannot be installed, so the core's `unsafe` is tested without it: {error}");
        return Ok(());
    }
    Ok(cmd!(shell, "rustup run nightly cargo miri test --quiet --locked --package kriglet --test memory --features libm/force-soft-floats")
        .run()?)
}
