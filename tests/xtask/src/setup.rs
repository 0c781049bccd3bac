//! Installs what is missing, says so, and names the command where it cannot.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use xshell::{Shell, cmd};

/// Those of the chips, and the one that `softfp` firmware in Rust takes.
pub const TARGETS: [&str; 7] = [
    "thumbv6m-none-eabi",
    "thumbv7m-none-eabi",
    "thumbv7em-none-eabi",
    "thumbv7em-none-eabihf",
    "thumbv8m.main-none-eabihf",
    "riscv32imc-unknown-none-elf",
    "riscv32imafc-unknown-none-elf",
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

/// The other compilers, checkers and simulators that the C source is tried with.
const FOR_C_SOURCE: [Program; 7] = [
    Program { command: "g++", apt: &["g++"], brew: &["gcc"] },
    Program { command: "clang", apt: &["clang"], brew: &["llvm"] },
    Program { command: "cppcheck", apt: &["cppcheck"], brew: &["cppcheck"] },
    Program { command: "avr-gcc", apt: &["gcc-avr", "avr-libc"], brew: &["osx-cross/avr/avr-gcc"] },
    Program { command: "simavr", apt: &["simavr"], brew: &["osx-cross/avr/simavr"] },
    Program { command: "arduino-builder", apt: &["arduino-builder", "arduino-core-avr"], brew: &[] },
    Program {
        command: "riscv64-unknown-elf-gcc",
        apt: &["gcc-riscv64-unknown-elf", "picolibc-riscv64-unknown-elf"],
        brew: &["riscv64-elf-gcc"],
    },
];

fn works(command: xshell::Cmd) -> bool {
    command.quiet().ignore_stdout().ignore_stderr().run().is_ok()
}

/// The core's `rust-version`. The command builds with it too, where the usual toolchain lacks a chip's target.
pub const OLDEST_RUST: &str = "1.95.0";

fn targets(shell: &Shell, targets: &[&str]) -> Result<()> {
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

/// A shell whose Rust is the oldest that builds the core.
pub fn oldest_rust(shell: &Shell) -> Result<Shell> {
    if !cmd!(shell, "rustup toolchain list").read()?.lines().any(|name| name.starts_with(OLDEST_RUST)) {
        cmd!(shell, "rustup toolchain install {OLDEST_RUST} --profile minimal --component clippy").run()?;
    }
    let oldest = shell.clone();
    oldest.set_var("RUSTUP_TOOLCHAIN", OLDEST_RUST);
    Ok(oldest)
}

/// A shell whose Rust has these targets. Some mirrors serve the chips' targets only for older releases.
pub fn chip_targets(shell: &Shell, wanted: &[&str]) -> Result<Shell> {
    let Err(error) = targets(shell, wanted) else { return Ok(shell.clone()) };
    eprintln!("This Rust cannot get the chips' targets, so firmware is built with {OLDEST_RUST}: {error:#}");
    let oldest = oldest_rust(shell)?;
    targets(&oldest, wanted).map(|()| oldest)
}

/// Where programs are unpacked that cannot be installed.
fn private_folder(shell: &Shell) -> PathBuf {
    shell.current_dir().join("target/tools")
}

/// Lets this run find the programs that are unpacked there.
pub fn use_private_programs(shell: &Shell) -> Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain([private_folder(shell).join("bin")]);
    shell.set_var("PATH", std::env::join_paths(folders)?);
    Ok(())
}

/// Installs system packages without asking for a password, and never removes or upgrades one that the user has.
fn install(shell: &Shell, program: &Program) -> Result<()> {
    let Program { command, apt, brew } = *program;
    eprintln!("Installing {command}");
    let advice =
        || format!("install it with `sudo apt-get install --no-install-recommends {}`", apt.join(" "));
    if works(cmd!(shell, "apt-get --version")) {
        install_with_apt(shell, program).with_context(advice)
    } else if works(cmd!(shell, "brew --version")) {
        Ok(cmd!(shell, "brew install {brew...}").env("HOMEBREW_NO_INSTALL_UPGRADE", "1").run()?)
    } else {
        bail!("{command} must be on the PATH; on Debian, {}", advice())
    }
}

fn install_with_apt(shell: &Shell, &Program { command, apt, .. }: &Program) -> Result<()> {
    // With lists of its own, apt can plan and download for any user.
    let folder = private_folder(shell);
    shell.create_dir(folder.join("lists/partial"))?;
    let own = [("State::Lists", "lists"), ("Cache", "")]
        .map(|(setting, name)| format!("-oDir::{setting}={}", folder.join(name).display()));
    let get = || cmd!(shell, "apt-get -qq").args(&own).env("LC_ALL", "C");
    get().arg("update").run()?;
    let plan = get().args(["install", "--simulate", "--no-install-recommends"]).args(apt).read()?;
    let steps: Vec<Vec<&str>> = plan.lines().map(|line| line.split(' ').collect()).collect();
    let is_change = |step: &Vec<&str>| match step[..] {
        ["Remv", ..] => true,
        ["Inst", _, old_version, ..] => old_version.starts_with('['),
        _ => false,
    };
    let sudo = if cmd!(shell, "id -u").read()? == "0" { &[][..] } else { &["sudo", "--non-interactive"] };
    if !steps.iter().any(is_change) && works(cmd!(shell, "env {sudo...} true")) {
        let install =
            cmd!(shell, "env {sudo...} env DEBIAN_FRONTEND=noninteractive apt-get -qq {own...} install");
        return Ok(install.args(["--no-remove", "--no-install-recommends"]).args(apt).run()?);
    }

    let (downloads, root) = (shell.create_temp_dir()?, folder.join("root"));
    let _in_downloads = shell.push_dir(downloads.path());
    get().arg("download").args(steps.iter().filter(|step| step[0] == "Inst").map(|step| step[1])).run()?;
    for package in shell.read_dir(".")? {
        cmd!(shell, "dpkg --extract {package} {root}").quiet().run()?;
    }
    let (root, launcher) =
        (root.display().to_string().replace('\'', r"'\''"), folder.join("bin").join(command));
    let script = format!(
        "#!/bin/sh\nroot='{root}'\nfor folder in \"$root\"/lib/*-linux-* \"$root\"/usr/lib/*-linux-*; do\n  \
         export LD_LIBRARY_PATH=\"$folder${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\"\ndone\nexec \"$root/usr/bin/{command}\" \"$@\"\n"
    );
    shell.write_file(&launcher, script)?;
    cmd!(shell, "chmod +x {launcher}").quiet().run()?;
    cmd!(shell, "{launcher} --version").quiet().ignore_stdout().ignore_status().run()?;
    eprintln!(
        "Installing it would take root, or change other packages, so it is unpacked instead. To use it yourself, add {} to the PATH.",
        folder.join("bin").display()
    );
    Ok(())
}

pub fn programs(shell: &Shell, programs: &[Program]) -> Result<()> {
    // Not all of them know `--version`, so it is enough that one starts.
    let starts = |command| works(cmd!(shell, "{command} --version").ignore_status());
    let missing = programs.iter().filter(|program| !starts(program.command));
    missing.into_iter().try_for_each(|program| install(shell, program))
}

/// All the targets and programs that the tests and the benchmarks use. The shell is that of [`chip_targets`].
pub fn everything(shell: &Shell) -> Result<Shell> {
    let for_chips = chip_targets(shell, &TARGETS)?;
    targets(shell, &OTHER_HOSTS)?;
    cmd!(shell, "rustup component add rustfmt clippy").run()?;
    programs(shell, &[QEMU, QEMU_RISCV, ARM_GCC, MAKE, CMAKE, GIT])?;
    programs(shell, &FOR_C_SOURCE).map(|()| for_chips)
}

/// A Python that has the linters for the benchmarks.
pub fn python_tools(shell: &Shell) -> Result<PathBuf> {
    let python = shell.current_dir().join(if cfg!(windows) {
        "target/python/Scripts/python.exe"
    } else {
        "target/python/bin/python"
    });
    if !works(cmd!(shell, "python3 -c 'import ensurepip'")) {
        install(
            shell,
            &Program { command: "python3", apt: &["python3", "python3-venv"], brew: &["python"] },
        )?;
    }
    if !works(cmd!(shell, "{python} -c 'import ruff, mypy, numpy, wheel'")) {
        eprintln!("Installing the Python linters in target/python");
        cmd!(shell, "python3 -m venv target/python").run()?;
        cmd!(shell, "{python} -m pip install --quiet -r tests/bench/linters.txt").run()?;
    }
    Ok(python)
}
