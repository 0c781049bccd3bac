//! Data, models and programs for the tests.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use kriglet::Prediction;
use kriglet::field::Field;
use kriglet::number::{Float, Lift};
use kriglet::warp::{Curve, Probit};
use kriglet_host::Model;
use kriglet_host::export::{self, Chip};
use kriglet_host::fit::{Options, Score};
use kriglet_host::table::{Dataset, Dialect, Rows, Selection, Table};
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The same cases on every run, unless `PROPTEST_RNG_SEED` and `PROPTEST_CASES` say otherwise.
pub fn seeded(cases: u32) -> Config {
    let usual = Config { failure_persistence: None, ..Config::default() };
    if std::env::var_os("PROPTEST_RNG_SEED").is_some() {
        usual
    } else {
        Config { cases, rng_seed: RngSeed::Fixed(0), ..usual }
    }
}

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn uniform(&mut self) -> f64 {
        self.0.sample(rand::distr::Open01)
    }

    pub fn normal(&mut self) -> f64 {
        Curve::<f64>::at(&Probit, self.uniform()).unwrap()
    }
}

/// Rows whose columns are called x0, x1 and so on.
pub fn rows(values: &[impl AsRef<[f64]>]) -> Rows {
    Rows::new(&(0..values[0].as_ref().len()).map(|input| format!("x{input}")).collect::<Vec<_>>(), values)
        .unwrap()
}

pub fn dataset(x: &[impl AsRef<[f64]>], y: &[f64]) -> Dataset {
    Dataset::new(rows(x), Rows::from_columns(&["y"], vec![y.to_vec()]).unwrap(), None).unwrap()
}

/// Readings at random in the unit cube. `truth` gives the mean and the noise.
pub fn synthetic(count: usize, inputs: usize, seed: u64, truth: impl Fn(&[f64]) -> (f64, f64)) -> Dataset {
    let mut random = Random::new(seed);
    let x: Vec<Vec<f64>> = (0..count).map(|_| (0..inputs).map(|_| random.uniform()).collect()).collect();
    dataset(
        &x,
        &x.iter().map(|x| truth(x)).map(|(mean, noise)| mean + noise * random.normal()).collect::<Vec<_>>(),
    )
}

/// The readings with each input and each target changed.
pub fn transformed(data: &Dataset, x: impl Fn(usize, f64) -> f64, y: impl Fn(f64) -> f64) -> Dataset {
    let change = |rows: &Rows, f: &dyn Fn(usize, f64) -> f64| {
        let columns = rows
            .columns()
            .iter()
            .enumerate()
            .map(|(index, column)| column.iter().map(|&value| f(index, value)).collect());
        Rows::from_columns(rows.names(), columns.collect()).unwrap()
    };
    Dataset::new(change(data.inputs(), &x), change(data.targets(), &|_, value| y(value)), None).unwrap()
}

pub fn measured(name: &str) -> Dataset {
    Table::read(repository(&format!("tests/data/{name}.csv")), Dialect::default())
        .unwrap()
        .dataset(&Selection::default())
        .unwrap()
}

/// One of the small simulated tables that are awkward to fit.
pub fn case(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/data/cases/{name}.csv"))).unwrap()
}

/// The chip's answers at the readings agree with those of `predict`.
#[track_caller]
pub fn assert_chip_predicts(model: &Model, options: export::Options) {
    let (export, at) = (export::Export::new(model, options).unwrap(), model.readings());
    for (chip, host) in
        export.replay(at.inputs()).unwrap().into_iter().zip(model.predict(at.inputs()).unwrap())
    {
        assert!(
            export.disagreement(&chip.clone().unwrap(), &host.outputs) <= export::TOLERANCE,
            "{chip:?} is not {host:?}"
        );
    }
}

pub fn with_kernel(kernel: &str) -> Options {
    Options { kernel: Some(kernel.parse().unwrap()), ..Options::default() }
}

pub fn with_noise(kernel: &str, noise: &str) -> Options {
    Options { noise: Some(noise.parse().unwrap()), ..with_kernel(kernel) }
}

#[track_caller]
pub fn fit(data: &Dataset, options: &Options) -> Model {
    Model::fit(data, options)
        .unwrap_or_else(|error| panic!("{:?}: {error}", options.kernel.as_ref().map(ToString::to_string)))
}

#[track_caller]
pub fn fixed(data: &Dataset, kernel: &str, noise: f64) -> Model {
    fit(data, &Options { fixed: true, ..with_noise(kernel, &noise.to_string()) })
}

/// Export options for the kernel sum on this chip.
pub fn sum_on(chip: Chip) -> export::Options {
    export::Options { chip, form: export::Form::Sum, ..Default::default() }
}

pub fn widened<T: Float>(answer: kriglet::Result<Prediction<T>>) -> Prediction<f64> {
    let Prediction { mean, std, latent_std } = answer.unwrap();
    Prediction { mean: mean.into(), std: std.into(), latent_std: latent_std.into() }
}

/// The first output's predictions.
pub fn predict(model: &Model, at: &Rows) -> Vec<Prediction<f64>> {
    model.predict(at).unwrap().into_iter().map(|answer| answer.outputs[0]).collect()
}

pub fn score(model: &Model, held_out: &Dataset) -> Score {
    let answers = predict(model, held_out.inputs()).into_iter().zip(&held_out.targets().columns()[0]);
    Score::of(&answers.map(|(answer, y)| (y - answer.mean, answer.std)).collect::<Vec<_>>())
}

/// Every fifth row held out, and the rest to fit.
pub fn split(data: &Dataset) -> (Dataset, Dataset) {
    let (held, rest): (Vec<usize>, Vec<usize>) = (0..data.inputs().len()).partition(|row| row % 5 == 2);
    (data.select(&rest), data.select(&held))
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in:\n{text}");
}

/// What a command printed, if it succeeded.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&stdout).into_owned();
    assert!(status.success(), "{command:?} failed:\n{stdout}\n{}", String::from_utf8_lossy(&stderr));
    stdout
}

/// What a C program prints that is built on this machine, under the sanitizers, with the export's C source.
pub fn run_with_c_source(export: &export::Export, main: &str) -> String {
    const FLAGS: &str = "-std=c99 -O1 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror \
        -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all";
    let folder = Folder::new();
    export.c_source().unwrap().into_iter().for_each(|file| _ = folder.write(&file.name, file.bytes));
    folder.write(
        "main.c",
        format!("#include <assert.h>\n#include <math.h>\n#include <stdio.h>\n#include \"model.h\"\n{main}\n"),
    );
    folder.run(&format!("gcc {FLAGS} main.c model.c -lm -o program"));
    folder.run("g++ -x c++ -Wall -Wextra -Werror -fsyntax-only model.c");
    succeed(&mut Command::new(folder.path("program")))
}

/// The environment in which cargo builds for a chip with the toolchain that the command would take.
pub fn for_chips() -> Option<(&'static str, &'static str)> {
    let spare = export::spare_toolchain(Chip::M4F, export::FloatAbi::Hard, &std::env::temp_dir()).unwrap();
    spare.map(|name| ("RUSTUP_TOOLCHAIN", name))
}

/// A folder in which to run the command.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write_table(&self, name: &str, data: &Dataset) -> &Self {
        let rows =
            (0..data.inputs().len()).map(|row| data.inputs().cells(row).chain(data.targets().cells(row)));
        let file = std::fs::File::create(self.path(name)).unwrap();
        kriglet_host::table::write_csv(file, &[data.inputs().names(), data.targets().names()].concat(), rows)
            .unwrap();
        self
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        let mut command =
            Command::new(if program == "kriglet" { env!("CARGO_BIN_EXE_kriglet") } else { program });
        // Build scripts find `kriglet` on the path.
        let own = Path::new(env!("CARGO_BIN_EXE_kriglet")).with_file_name("");
        let path = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
        command.env("PATH", std::env::join_paths([own].into_iter().chain(path)).unwrap());
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        succeed(&mut self.command(line))
    }

    /// What a command that must fail says.
    #[track_caller]
    pub fn fail(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{line}");
        String::from_utf8_lossy(&output.stderr).into_owned()
    }

    /// Runs `main` as a program on this machine that depends on the core.
    pub fn run_rust(&self, main: &str) -> String {
        succeed(&mut self.cargo("run", main))
    }

    /// One of cargo's commands, on such a program.
    pub fn cargo(&self, command: &str, main: &str) -> Command {
        let name = format!("program{}", kriglet::blob::checksum(main.as_bytes()));
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\nkriglet = {{ path = '{}', default-features = false }}",
            repository("core").display()
        );
        self.write("Cargo.toml", manifest).write("src/main.rs", main);
        let mut cargo = self.command(&format!("cargo {command} --quiet"));
        cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs"));
        cargo
    }
}

/// A constant noise in any number type.
pub struct Noise<T>(pub T);

impl<T: Float> Field<[T; 2]> for Noise<T> {
    fn at<N: Lift<T>>(&self, _: &[N; 2]) -> kriglet::Result<N> {
        Ok(N::lift(self.0))
    }

    fn is_constant_along(&self, _: usize) -> bool {
        true
    }
}
