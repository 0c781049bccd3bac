//! Installs what is missing, says so, and names the command where it cannot.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use xshell::{Shell, cmd};

/// The six chips, of which the M4F and the M7 share a target.
pub const TARGETS: [&str; 5] = [
    "thumbv6m-none-eabi",
    "thumbv7m-none-eabi",
    "thumbv7em-none-eabihf",
    "thumbv8m.main-none-eabihf",
    "riscv32imc-unknown-none-elf",
];

pub const OTHER_HOSTS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];

/// A program, with its packages for apt and for Homebrew.
pub struct Program {
    command: &'static str,
    apt: &'static [&'static str],
    brew: &'static [&'static str],
}

pub const QEMU: Program = Program { command: "qemu-system-arm", apt: &["qemu-system-arm"], brew: &["qemu"] };
pub const QEMU_RISCV: Program =
    Program { command: "qemu-system-riscv32", apt: &["qemu-system-misc"], brew: &["qemu"] };
pub const GIT: Program = Program { command: "git", apt: &["git"], brew: &["git"] };
pub const MAKE: Program = Program { command: "make", apt: &["make"], brew: &["make"] };
pub const CMAKE: Program = Program { command: "cmake", apt: &["cmake"], brew: &["cmake"] };
pub const ARM_GCC: Program = Program {
    command: "arm-none-eabi-gcc",
    apt: &["gcc-arm-none-eabi", "libnewlib-arm-none-eabi"],
    brew: &["gcc-arm-embedded"],
};

fn works(command: xshell::Cmd) -> bool {
    command.quiet().ignore_stdout().ignore_stderr().run().is_ok()
}

pub fn targets(shell: &Shell, targets: &[&str]) -> Result<()> {
    for target in targets {
        if !shell.path_exists(cmd!(shell, "rustc --print target-libdir --target {target}").read()?) {
            eprintln!("Installing the Rust target {target}");
            cmd!(shell, "rustup target add {target}")
                .run()
                .with_context(|| format!("install it with `rustup target add {target}`"))?;
        }
    }
    Ok(())
}

/// Installs system packages without asking for a password.
fn install(shell: &Shell, what: &str, apt: &[&str], brew: &[&str]) -> Result<()> {
    eprintln!("Installing {what}");
    if works(cmd!(shell, "apt-get --version")) {
        let is_root = cmd!(shell, "id -u").read()? == "0";
        let get = || {
            if is_root { cmd!(shell, "apt-get") } else { cmd!(shell, "sudo --non-interactive apt-get") }
                .env("DEBIAN_FRONTEND", "noninteractive")
        };
        let installed = get()
            .args(["update", "-qq"])
            .run()
            .and_then(|()| get().args(["install", "-qq", "--no-install-recommends"]).args(apt).run());
        installed.with_context(|| {
            format!("install it with `sudo apt-get install --no-install-recommends {}`", apt.join(" "))
        })
    } else if works(cmd!(shell, "brew --version")) {
        Ok(cmd!(shell, "brew install {brew...}").run()?)
    } else {
        bail!(
            "install {what} and put it on the PATH; on Debian that is `sudo apt-get install {}`",
            apt.join(" ")
        )
    }
}

pub fn programs(shell: &Shell, programs: &[Program]) -> Result<()> {
    let missing =
        programs.iter().filter(|Program { command, .. }| !works(cmd!(shell, "{command} --version")));
    missing.into_iter().try_for_each(|program| install(shell, program.command, program.apt, program.brew))
}

/// All the targets and programs that the tests and the benchmarks use.
pub fn everything(shell: &Shell) -> Result<()> {
    targets(shell, &TARGETS)?;
    targets(shell, &OTHER_HOSTS)?;
    cmd!(shell, "rustup component add rustfmt clippy").run()?;
    programs(shell, &[QEMU, QEMU_RISCV, ARM_GCC, MAKE, CMAKE, GIT])
}

/// A Python that has the linters for the benchmarks.
pub fn python_tools(shell: &Shell) -> Result<PathBuf> {
    let python = shell.current_dir().join(if cfg!(windows) {
        "target/python/Scripts/python.exe"
    } else {
        "target/python/bin/python"
    });
    if !works(cmd!(shell, "python3 -c 'import ensurepip'")) {
        install(shell, "Python", &["python3", "python3-venv"], &["python"])?;
    }
    if !works(cmd!(shell, "{python} -c 'import ruff, mypy, numpy, wheel'")) {
        eprintln!("Installing the Python linters in target/python");
        cmd!(shell, "python3 -m venv target/python").run()?;
        cmd!(shell, "{python} -m pip install --quiet -r tests/bench/linters.txt").run()?;
    }
    Ok(python)
}
