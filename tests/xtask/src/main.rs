//! `cargo demo`, `cargo ci`, `cargo figures` and `cargo pictures`.

mod pictures;
mod setup;

use std::path::Path;

use anyhow::{Result, bail};
use xshell::{Shell, cmd};

const FIRMWARE_TARGET: &str = "thumbv7em-none-eabihf";

fn main() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    match std::env::args().nth(1).as_deref() {
        Some("demo") => demo(&shell),
        Some("ci") => ci(&shell),
        Some("figures") => figures(&shell),
        Some("pictures") => pictures::draw(&shell),
        _ => bail!("use `cargo demo`, `cargo ci`, `cargo figures` or `cargo pictures`"),
    }
}

fn kriglet<'a>(shell: &'a Shell, arguments: &[&str]) -> xshell::Cmd<'a> {
    cmd!(shell, "cargo run --quiet --package kriglet-host -- {arguments...}").quiet()
}

fn demo(shell: &Shell) -> Result<()> {
    setup::targets(shell, &[FIRMWARE_TARGET])?;
    setup::programs(shell, &[setup::QEMU])?;
    cmd!(shell, "cargo build --package kriglet-host").run()?;
    shell.create_dir("target/demo")?;
    for step in [
        "fit tests/data/hahn1.csv -o target/demo/copper.json --kernel gibbs",
        "export target/demo/copper.json --lang rust -o target/demo --name copper",
        "run target/demo/copper.json --chip m4f",
    ] {
        println!("\n$ kriglet {step}");
        kriglet(shell, &step.split(' ').collect::<Vec<_>>()).run()?;
    }
    Ok(())
}

/// Runs a benchmark script on the command as one profile builds it.
fn bench(shell: &Shell, python: &Path, profile: &str, arguments: &[String]) -> Result<()> {
    let command = shell.current_dir().join("target").join(profile).join("kriglet");
    let _in_bench = shell.push_dir("tests/bench");
    Ok(cmd!(shell, "{python} {arguments...}").env("KRIGLET", command).run()?)
}

fn figures(shell: &Shell) -> Result<()> {
    setup::everything(shell)?;
    let (python, tables) = (setup::python_tools(shell)?, std::env::args().skip(2).collect::<Vec<_>>());
    if tables.is_empty() || tables.iter().any(|table| table == "host") {
        cmd!(shell, "{python} -m pip install --quiet GPy matplotlib scikit-learn").run()?;
    }
    cmd!(shell, "cargo build --release --package kriglet-host").run()?;
    bench(shell, &python, "release", &[vec!["figures.py".into()], tables].concat())
}

fn ci(shell: &Shell) -> Result<()> {
    setup::everything(shell)?;
    cmd!(shell, "rustup component add rustfmt clippy").run()?;
    let python = setup::python_tools(shell)?;

    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "rustfmt --check --edition 2024 tests/bench/gprx/src/main.rs").run()?;
    cmd!(shell, "{python} -m ruff check tests/bench").run()?;
    cmd!(shell, "{python} -m mypy --config-file tests/bench/pyproject.toml tests/bench").run()?;
    cmd!(shell, "cargo clippy --locked --workspace --all-targets --all-features -- -Dwarnings").run()?;
    cmd!(shell, "cargo doc --no-deps --package kriglet --package kriglet-host --features kriglet/nalgebra")
        .env("RUSTDOCFLAGS", "-Dwarnings")
        .run()?;
    for target in setup::TARGETS {
        for features in ["--features=", "--features=defmt"] {
            cmd!(shell, "cargo build --quiet --package kriglet --target {target} {features} --profile chip")
                .run()?;
        }
    }
    let lints = shell.current_dir().join("target/lints");
    for firmware in ["tests/firmware", "tests/bench/device", "docs/examples/rust"] {
        let _in_firmware = shell.push_dir(firmware);
        cmd!(shell, "cargo fmt --check").run()?;
        cmd!(shell, "cargo clippy --locked --all-features --target {FIRMWARE_TARGET} --target-dir {lints} -- -Dwarnings").run()?;
    }
    cmd!(shell, "cargo test --locked --workspace --no-fail-fast -- --include-ignored").run()?;
    demo(shell)?;
    bench(shell, &python, "debug", &["guard.py".into()])
}
