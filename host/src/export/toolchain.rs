//! Builds firmware with cargo, in a cache, from the core's source that this binary carries.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use include_dir::Dir;

use super::{Chip, Export, FloatAbi, Footprint, footprint};
use crate::error::at;
use crate::{Error, Refusal, Result};

/// Under names that are not `Cargo.toml`, because `cargo package` leaves out folders that have one.
const PROJECT: [(&str, &str); 5] = [
    ("Cargo.toml", include_str!("../../firmware/manifest.toml")),
    ("Cargo.lock", include_str!("../../firmware/lock.toml")),
    ("runner.rs", include_str!("../../firmware/runner.rs")),
    ("core/Cargo.toml", kriglet::source::MANIFEST),
    ("core/build.rs", kriglet::source::BUILD_SCRIPT),
];
const EMPTY_PROGRAM: &str =
    "#![no_std] #![no_main] #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }";

const ASSEMBLED: &str = "#![no_std] core::arch::global_asm!(include_str!(\"model.s\"), options(raw));";

/// The project's profiles, with their levels of optimisation. `dev` is for the runner.
const PROFILES: [(&str, &str); 2] = [("release", "3"), ("dev", "2")];

/// The oldest Rust that builds the core, which stands in where the usual toolchain lacks a chip's target.
const SPARE_TOOLCHAIN: &str = "1.95.0";
const INSTALL_RUST: &str = "building firmware takes Rust, from https://rustup.rs";

/// What the panic handler of a C library calls. It is defined nowhere.
pub const PANIC: &str = "kriglet_prediction_must_not_panic";

/// A model compiled for a chip.
pub struct Object {
    /// The object file.
    pub bytes: Vec<u8>,
    /// Its size.
    pub footprint: Footprint,
}

/// The cargo project in the cache. It is locked, so that one build runs in it at a time.
pub struct Project {
    pub root: PathBuf,
    target: &'static str,
    toolchain: Option<&'static str>,
    flags: String,
    /// Whether the core must be told that there is an FPU.
    fpu: bool,
    _lock: fs::File,
}

fn core_files(folder: &'static Dir<'static>) -> Vec<(PathBuf, &'static [u8])> {
    let own = folder.files().map(|file| (Path::new("core/src").join(file.path()), file.contents()));
    own.chain(folder.dirs().flat_map(core_files)).collect()
}

/// In cargo's encoding. LLVM's two schedulers believe that the FPU has no latency, and put each result's
/// use right after it. The source order, which alternates between points, is a sixth faster.
/// The loops are as unrolled as pays, so more would only cost flash.
fn flags(chip: Chip, cpu: &str) -> String {
    let no_dsp = (chip == Chip::M33NoDsp && cpu != "generic").then_some("\x1f-Ctarget-feature=-dsp");
    let keep_order = matches!(chip, Chip::M4F | Chip::M33 | Chip::M33NoDsp)
        .then_some("\x1f-Cllvm-args=-enable-misched=false -enable-post-misched=false -unroll-runtime=false");
    format!("-Ctarget-cpu={cpu}{}{}", no_dsp.unwrap_or_default(), keep_order.unwrap_or_default())
}

/// Every setting that shapes the code. A user's cargo configuration outranks a manifest, but not `--config`.
fn settings(target: &str) -> Vec<String> {
    let mut settings = vec![format!("target.'{target}'.linker='rust-lld'")];
    for (profile, level) in PROFILES {
        let (lto, units) = if profile == "dev" { ("false", 16) } else { ("'fat'", 1) };
        settings.extend([format!("profile.{profile}.lto={lto}"), format!("profile.{profile}.panic='abort'")]);
        let shape = [format!("opt-level={level}"), format!("codegen-units={units}")];
        let checks =
            ["debug", "debug-assertions", "overflow-checks", "strip"].map(|name| format!("{name}=false"));
        // `*` takes in the runner's macro crates too, and optimising those would make a first `run` take minutes.
        let scopes = ["", ".package.'*'", ".package.kriglet"];
        for scope in scopes.into_iter().filter(|scope| profile != "dev" || !scope.contains('*')) {
            settings.extend(
                shape.iter().chain(&checks).map(|setting| format!("profile.{profile}{scope}.{setting}")),
            );
        }
    }
    settings
}

/// Runs a tool to its end, and gives what it printed. `install` says how to get it.
pub fn run(command: &mut Command, install: &str) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| Error::Tool(format!("`{program}` could not be started ({error}); {install}")))?;
    if !output.status.success() {
        return Err(Error::Tool(format!(
            "`{program}` failed:\n{}",
            String::from_utf8_lossy(&output.stderr).trim_end()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A folder in the cache with its lock. There are two, so that a second build need not wait for the first.
fn free_folder(cache: &Path, version: u32) -> Result<(PathBuf, fs::File)> {
    let open = |suffix: &str| {
        let root =
            std::path::absolute(cache.join(format!("firmware-{version:08x}{suffix}"))).map_err(at(cache))?;
        let lock = fs::create_dir_all(&root)
            .and_then(|()| fs::File::create(root.join("lock")))
            .map_err(at(&root))?;
        Ok::<_, Error>((root, lock))
    };
    for suffix in ["", "-spare"] {
        let (root, lock) = open(suffix)?;
        match lock.try_lock() {
            Ok(()) => return Ok((root, lock)),
            Err(fs::TryLockError::WouldBlock) => {}
            Err(fs::TryLockError::Error(error)) => return Err(at(&root)(error)),
        }
    }
    let (root, lock) = open("")?;
    lock.lock().map_err(at(&root))?;
    Ok((root, lock))
}

/// The rustup toolchain that builds for a chip in `folder`, if the usual one there lacks the target.
pub fn spare_toolchain(chip: Chip, abi: FloatAbi, folder: &Path) -> Result<Option<&'static str>> {
    let target = chip.target(abi).0;
    let query = ["rustc", "--print", "target-libdir", "--target", target];
    let libraries = |words: &[&str]| {
        let printed = run(Command::new(words[0]).args(&words[1..]).current_dir(folder), INSTALL_RUST)?;
        Ok::<_, Error>(PathBuf::from(printed.trim()))
    };
    let usual = libraries(&query)?;
    if usual.exists() {
        return Ok(None);
    }
    // Not to have the spare is as usual as not to have rustup, and the advice below serves both.
    if libraries(&[&["rustup", "run", SPARE_TOOLCHAIN], &query[..]].concat())
        .is_ok_and(|spare| spare.exists())
    {
        return Ok(Some(SPARE_TOOLCHAIN));
    }
    // Where the user runs this advice, a `rust-toolchain.toml` may pick another toolchain.
    let name = usual.iter().skip_while(|&folder| folder != "toolchains").nth(1);
    let toolchain = name.map(|name| format!(" --toolchain {}", name.display())).unwrap_or_default();
    Err(Error::Tool(format!(
        "the Rust target for an {chip} is missing; install it with\n  rustup target add{toolchain} {target}\n\
         or, if that cannot be had, with\n  rustup target add --toolchain {SPARE_TOOLCHAIN} {target}"
    )))
}

impl Project {
    pub fn open(chip: Chip, abi: FloatAbi) -> Result<Self> {
        if chip == Chip::Rv32F && abi == FloatAbi::Softfp {
            return Err(Refusal::FloatAbiOnRiscV.into());
        }
        let project = PROJECT.iter().map(|&(name, text)| (PathBuf::from(name), text.as_bytes()));
        let files: Vec<_> = project.chain(core_files(&kriglet::source::FILES)).collect();
        let version =
            kriglet::blob::checksum(&files.iter().flat_map(|file| file.1).copied().collect::<Vec<_>>());
        let cache = std::env::var_os("KRIGLET_CACHE")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("kriglet")));
        let cache =
            cache.ok_or_else(|| Error::Tool("there is no cache folder; name one in KRIGLET_CACHE".into()))?;
        let (root, lock) = free_folder(&cache, version)?;

        let ((target, cpu), fpu) = (chip.target(abi), chip.has_fpu() && abi == FloatAbi::Softfp);
        let toolchain = spare_toolchain(chip, abi, &root)?;
        let project = Self { root, target, toolchain, flags: flags(chip, cpu), fpu, _lock: lock };
        files.iter().try_for_each(|(name, bytes)| project.write(name, bytes)).map(|()| project)
    }

    /// Leaves a file alone if it is right already, so that cargo does not build it again.
    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let path = self.root.join(name);
        if fs::read(&path).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, bytes))
            .map_err(at(&path))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.root.join(name)).map_err(at(&self.root.join(name)))
    }

    fn run(&self, command: &mut Command) -> Result<String> {
        let toolchain = self.toolchain.map(|name| ("RUSTUP_TOOLCHAIN", name));
        run(command.current_dir(&self.root).envs(toolchain), INSTALL_RUST)
    }

    /// The export's object, which is in `model.o`. Linked into an empty program, it brings in just what it needs.
    pub(super) fn measured(&self, export: &Export, stack_bytes: usize) -> Result<Object> {
        self.write("empty.rs", EMPTY_PROGRAM.as_bytes())?;
        let mut link = Command::new("rustc");
        link.args(["empty.rs", "-o", "alone.elf", "--target", self.target, "-Clink-arg=model.o"]);
        self.run(link.args(export.entries().iter().map(|entry| format!("-Clink-arg=--undefined={entry}"))))?;
        let footprint = Footprint::new(&self.read("alone.elf")?, stack_bytes)?;
        let footprint = Footprint { ram_bytes: footprint.ram_bytes + export.state_bytes(), ..footprint };
        Ok(Object { bytes: without_stack_note(self.read("model.o")?), footprint })
    }

    /// `cargo rustc` on one target of the project. `source` is touched, so that it is always compiled.
    pub fn build(&self, source: &str, cargo: &[&str], rustc: &[String]) -> Result<()> {
        let path = self.root.join(source);
        fs::File::options()
            .append(true)
            .open(&path)
            .and_then(|file| file.set_modified(std::time::SystemTime::now()))
            .map_err(at(&path))?;
        let mut command = Command::new("cargo");
        // The caller's own build settings, as in a build script, must not reach this build.
        let is_setting = |name: &str| {
            ["CARGO_PROFILE_", "CARGO_BUILD_", "CARGO_TARGET_", "CARGO_FEATURE_", "CARGO_CFG_", "RUSTC_W"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
        };
        std::env::vars_os()
            .filter(|(name, _)| name.to_str().is_some_and(is_setting))
            .for_each(|(name, _)| _ = command.env_remove(name));
        command
            .env("CARGO_ENCODED_RUSTFLAGS", &self.flags)
            .env("CARGO_INCREMENTAL", "0")
            .env("DEFMT_LOG", "info");
        command.args(settings(self.target).iter().map(|setting| format!("--config={setting}")));
        command.args(["rustc", "--quiet", "--target", self.target, "--target-dir", "target"]).args(cargo);
        self.run(command.args(self.fpu.then_some("--features=fpu")).arg("--").args(rustc)).map(drop)
    }
}

/// A bare-metal GCC's objects have no such note. If only some objects do, GNU ld warns about all the others.
/// LLVM always writes the empty section, so it gets another name.
fn without_stack_note(mut object: Vec<u8>) -> Vec<u8> {
    const NAME: &[u8] = b".note.GNU-stack\0";
    if let Some(start) = object.windows(NAME.len()).rposition(|bytes| bytes == NAME) {
        object[start..start + NAME.len()].copy_from_slice(b".void.GNU-stack\0");
    }
    object
}

/// Compiles a model to one object, in which only the C functions are global.
pub fn compile(export: &Export, bindings: &str) -> Result<Object> {
    let (options, module) = (export.options(), export.rust());
    let project = Project::open(options.chip, options.float_abi)?;
    project.write("model.rs", module.as_bytes())?;
    project.write("lib.rs", bindings.as_bytes())?;
    project.build("lib.rs", &["--lib", "--release"], &["--emit=asm=model.s".into()])?;
    let assembly = String::from_utf8_lossy(&project.read("model.s")?).into_owned();
    if assembly.contains(PANIC) {
        return Err(Error::Export(
            "the compiled model could panic, which is a fault in Kriglet; please report it".into(),
        ));
    }
    // The stack is worked out from the assembly. Asked for an object as well, LLVM would compile it again, and differently.
    project.write("assemble.rs", ASSEMBLED.as_bytes())?;
    let mut assemble = Command::new("rustc");
    assemble.args([
        "assemble.rs",
        "--edition=2024",
        "--crate-type=lib",
        "--emit=obj=model.o",
        "--target",
        project.target,
    ]);
    project.run(assemble.args(project.flags.split('\x1f')))?;
    project.measured(export, footprint::stack_in_assembly(&assembly, &export.entries())?)
}
