//! The command line.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use kriglet_host::budget::parse_size;
use kriglet_host::export::{self, Chip, FloatAbi, Form, Learning, Leaving};
use kriglet_host::fit::Folds;
use kriglet_host::table::{self, DateOrder, DecimalMark};

use crate::choices;

/// Gaussian-process regression with non-stationary kernels, for microcontrollers.
#[derive(Parser)]
#[command(
    name = "kriglet",
    version,
    after_help = "Example:
  kriglet fit readings.csv -o model.json
  kriglet run model.json
  kriglet export model.json --lang c -o firmware/gp"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub dialect: Dialect,
}

#[derive(Args)]
#[command(next_help_heading = "Ambiguous tables")]
pub struct Dialect {
    /// How to read a number such as 1,234
    #[arg(long, global = true, value_name = "MARK", value_parser = choices::decimal_mark())]
    decimal: Option<DecimalMark>,
    /// How to read a date such as 01/02/2024
    #[arg(long, global = true, value_name = "ORDER", value_parser = choices::date_order())]
    dates: Option<DateOrder>,
}

impl From<Dialect> for table::Dialect {
    fn from(Dialect { decimal, dates }: Dialect) -> Self {
        Self { decimal, dates }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Learn a model from a table of readings
    #[command(after_help = "Examples:
  kriglet fit readings.csv -o model.json
  kriglet fit readings.csv -o model.json --x temperature --y gain --kernel 'linear + matern52'
  kriglet fit readings.csv -o model.json --flash 8KiB --chip m0
  kriglet fit battery.csv -o model.json --increasing ocv_mv --bounds 0:100
  kriglet fit gyro.csv -o model.json --drift time_s --range temp_c=-20:60
  kriglet fit -o model.json --range kp=0:5 --range ki=0:1 --y cost,overshoot
  kriglet fit sweeps.csv -o golden.json --unit serial
  kriglet fit unit.csv -o unit.json --like golden.json --max-error 0.05 --json")]
    Fit(Box<Fit>),
    /// Print the model's answers as CSV
    #[command(after_help = "Example:\n  kriglet predict model.json queries.csv")]
    Predict(Predict),
    /// Write the model as Rust, as a C library, as C source, or as one unit's blob
    #[command(after_help = "Examples:
  kriglet export model.json --lang rust -o src
  kriglet export model.json --lang c-source -o gp
  kriglet export model.json --lang c -o gp --name probe --chip m0
  kriglet export model.json --lang c -o gp --mean-only --tolerance 0.05
  kriglet export model.json --lang c -o gp --adapt --forget 0.999
  kriglet export unit.json --lang blob -o out --label SN-0042")]
    Export(Export),
    /// Run the model under QEMU and compare the chip's answers with the host's
    #[command(after_help = "Examples:
  kriglet run model.json queries.csv --chip m0
  kriglet run model.json queries.csv --window 64 --observe readings.csv")]
    Run(Run),
    /// Write a page that shows the model and why it was chosen
    #[command(after_help = "Example:\n  kriglet report model.json -o report.html")]
    Report(Report),
    /// Print a kernel's covariance matrix as CSV
    #[command(after_help = "Example:\n  kriglet gram 'fbm(hurst=0.7)' points.csv")]
    Gram(Gram),
    /// Print random functions from a kernel or a model as CSV
    #[command(after_help = "Examples:
  kriglet sample 'gibbs(cone(a=0.1, b=0.5))' --from -3 --to 3 --picture gibbs.svg
  kriglet sample model.json --count 10")]
    Sample(Sample),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  kriglet completions bash > ~/.local/share/bash-completion/completions/kriglet"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(group = ArgGroup::new("budget").args(["flash", "cycles"]).multiple(true))]
pub struct Fit {
    /// The table, or - for standard input; with none, or with no rows, the model starts from nothing
    #[arg(required_unless_present = "range")]
    pub data: Option<PathBuf>,
    /// The model file to write, or - for standard output
    #[arg(short, long, value_name = "MODEL.json")]
    pub output: PathBuf,
    /// The input columns [default: all but the target]
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    pub x: Vec<String>,
    /// The target columns [default: the last]
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    pub y: Vec<String>,
    /// The target's numbers are labels of classes, as text always is
    #[arg(long)]
    pub classes: bool,
    /// Fit this kernel, and search for no other
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub kernel: Option<String>,
    /// A standard deviation to pin, `constant`, `varying`, or a field
    #[arg(long, value_name = "NOISE", allow_hyphen_values = true)]
    pub noise: Option<String>,
    /// A column with each reading's own standard deviation
    #[arg(long, value_name = "COL")]
    pub noise_column: Option<String>,
    /// The mean function: `zero`, `constant` or `linear` [default: constant, or zero with --fixed]
    #[arg(long)]
    pub mean: Option<String>,
    /// Take --kernel and --noise exactly as typed, and learn nothing
    #[arg(long)]
    pub fixed: bool,
    /// Keep every row as it is, although some look like faults or share an error
    #[arg(long)]
    pub keep_all: bool,
    /// Learn the targets on a logarithmic scale that turns linear within this size of zero, or with `inf` as they are
    #[arg(long, value_name = "SIZE", value_delimiter = ',')]
    pub knee: Vec<f64>,
    /// The number of starting points
    #[arg(long, value_name = "N")]
    pub starts: Option<usize>,
    /// The same seed gives the same model
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How to hold rows out [default: random, or runs for a fast log; none with --kernel]
    #[arg(long, value_parser = choices::folds())]
    pub folds: Option<Folds>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Print the kernel as Rust, for firmware that uses the core alone
    #[arg(long, conflicts_with = "json")]
    pub rust: bool,

    /// Where an input will go, if that is wider than the readings
    #[arg(long, value_name = "COL=LOW:HIGH", value_parser = named_interval, help_heading = "Learning on the device")]
    pub range: Vec<(String, [f64; 2])>,
    /// This input is time, along which the target drifts; export with --adapt to follow it
    #[arg(long, value_name = "COL", help_heading = "Learning on the device")]
    pub drift: Option<String>,

    /// The mean must never fall as this input rises
    #[arg(long, value_name = "COL", value_delimiter = ',', help_heading = "Guarantees")]
    pub increasing: Vec<String>,
    /// The mean must never rise as this input rises
    #[arg(long, value_name = "COL", value_delimiter = ',', help_heading = "Guarantees")]
    pub decreasing: Vec<String>,
    /// The least and the greatest mean, of which one may be left out; for each target, or one pair for all
    #[arg(long, value_name = "LOW:HIGH", value_parser = interval, value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(help_heading = "Guarantees")]
    pub bounds: Vec<[f64; 2]>,

    /// Keep this many points [default: for a kernel sum that is searched for, the fewest that predict as well]
    #[arg(long, value_name = "M", conflicts_with_all = ["flash", "cycles"], help_heading = "Budget")]
    pub points: Option<usize>,
    /// The most flash, in bytes or such as 8KiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Budget")]
    pub flash: Option<usize>,
    /// The most cycles for one prediction
    #[arg(long, value_name = "N", help_heading = "Budget")]
    pub cycles: Option<u64>,
    /// What any budget is spent on; `sum` keeps one kernel, and not an average [default: a table for one or two inputs]
    #[arg(long, value_parser = choices::form(), default_value = "auto", hide_default_value = true, help_heading = "Budget")]
    pub form: Form,
    /// The chip that the budget, and the cost that is printed, are for
    #[arg(long, value_parser = choices::chip(), default_value = "m4f", help_heading = "Budget")]
    pub chip: Chip,
    /// Spend the budget on the mean alone
    #[arg(long, requires = "budget", help_heading = "Budget")]
    pub mean_only: bool,

    /// The table has sweeps of several units, which this column names; the model is then a golden one for --like
    #[arg(long, value_name = "COL", help_heading = "Units")]
    pub unit: Option<String>,
    /// Keep this model's kernel and scaling, and condition them on the table
    #[arg(long, value_name = "GOLDEN.json", help_heading = "Units")]
    #[arg(conflicts_with_all = ["kernel", "noise", "mean", "fixed", "knee", "starts", "folds", "points", "flash", "cycles", "x", "y"])]
    #[arg(conflicts_with_all = ["classes", "increasing", "decreasing", "bounds", "unit", "range", "drift"])]
    pub like: Option<PathBuf>,
    /// Correct the golden model's curve, and do not replace it
    #[arg(long, requires = "like", help_heading = "Units")]
    pub on_top: bool,
    /// Exit with 3, and write nothing, if a leave-one-out error is larger; in each target's units, or one for all
    #[arg(long, value_name = "ERROR", requires = "like", value_parser = positive, value_delimiter = ',')]
    #[arg(help_heading = "Units")]
    pub max_error: Vec<f64>,
}

#[derive(Args)]
pub struct Predict {
    /// The model file
    pub model: PathBuf,
    /// A table with the model's input columns, or - for standard input
    pub queries: PathBuf,
    /// With `sum`, answer as a kernel sum does: with the best single kernel, and not an average
    #[arg(long, value_parser = choices::form(), default_value = "auto", hide_default_value = true)]
    pub form: Form,
    /// Find this monotone input, from a table that has the target in its place
    #[arg(long, value_name = "COL")]
    pub inverse: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    /// NAME.rs, a module of constants
    Rust,
    /// NAME.h and libNAME.a
    C,
    /// NAME.h and NAME.c, for any C compiler and any chip
    CSource,
    /// NAME.blob, for firmware exported from the golden model
    Blob,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Compiled {
    /// The C library, which is the same code as the Rust module
    #[value(alias = "rust")]
    C,
    /// The C source, built by the chip's GCC
    CSource,
}

#[derive(Args)]
pub struct Target {
    /// The chip
    #[arg(long, value_parser = choices::chip(), default_value = "m4f")]
    chip: Chip,
    /// The firmware's -mfloat-abi, on a chip with an FPU
    #[arg(long, value_parser = choices::float_abi(), default_value = "hard")]
    float_abi: FloatAbi,
    /// Leave out the standard deviations
    #[arg(long)]
    mean_only: bool,
    /// How the chip holds the model
    #[arg(long, value_parser = choices::form(), default_value = "auto")]
    form: Form,
    /// The narrowest numbers to try
    #[arg(long, value_parser = choices::precision(), default_value = "single")]
    precision: export::Precision,
    /// The sudden change that a learning model must follow, as a multiple of the readings' range
    #[arg(long, default_value_t = 1.0, value_name = "SIZE")]
    step: f64,
    /// Accept this error in the mean for a smaller table, whose std covers it; in each target's units, or one for all
    #[arg(long, value_name = "ERROR", value_parser = positive, value_delimiter = ',')]
    tolerance: Vec<f64>,
    /// Keep learning from a window of this many readings, which starts as the last of the training data
    #[arg(long, value_name = "N", group = "learning", help_heading = "Learning on the device")]
    window: Option<usize>,
    /// Which reading a full window forgets
    #[arg(
        long,
        value_parser = choices::leaving(),
        default_value = "oldest",
        requires = "window",
        conflicts_with = "adapt",
        help_heading = "Learning on the device"
    )]
    drop: Leaving,
    /// Keep absorbing readings into a model that was fitted with --points or --drift
    #[arg(long, group = "learning", help_heading = "Learning on the device")]
    adapt: bool,
    /// What each reading multiplies the weight of earlier ones by, such as 0.999
    #[arg(
        long,
        value_name = "FACTOR",
        default_value_t = 1.0,
        requires = "adapt",
        conflicts_with = "window",
        help_heading = "Learning on the device"
    )]
    forget: f64,
}

impl Target {
    pub fn options(self) -> export::Options {
        export::Options {
            chip: self.chip,
            float_abi: self.float_abi,
            mean_only: self.mean_only,
            form: self.form,
            precision: self.precision,
            step: self.step,
            tolerance: self.tolerance,
            learning: self
                .window
                .map(|size| Learning::Window { size, drop: self.drop })
                .or(self.adapt.then_some(Learning::Adapt { forgetting: self.forget })),
            ..Default::default()
        }
    }
}

#[derive(Args)]
pub struct Export {
    /// The model file
    pub model: PathBuf,
    /// What to write
    #[arg(long)]
    pub lang: Language,
    /// The folder to write into
    #[arg(short, long, value_name = "DIR", value_parser = named_path)]
    pub output: PathBuf,
    /// The name of the files, and the prefix of the C functions
    #[arg(long, default_value = "model")]
    pub name: String,
    #[command(flatten)]
    pub target: Target,
    /// Text to keep in a blob, such as a serial number
    #[arg(long, default_value = "", hide_default_value = true)]
    pub label: String,
}

#[derive(Args)]
pub struct Run {
    /// The model file
    pub model: PathBuf,
    /// A table with the model's input columns [default: some of the readings]
    pub queries: Option<PathBuf>,
    #[command(flatten)]
    pub target: Target,
    /// Which export to run
    #[arg(long, default_value = "c")]
    pub lang: Compiled,
    /// Find this monotone input, from queries that have the target in its place
    #[arg(long, value_name = "COL")]
    pub inverse: Option<String>,
    /// Stream this table of inputs and targets through the chip before the queries
    #[arg(long, value_name = "READINGS.csv", requires = "learning", help_heading = "Learning on the device")]
    pub observe: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// The seconds that the firmware may run for [default: 120, and one more for every 20 readings]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    pub timeout: Option<f64>,
}

#[derive(Args)]
pub struct Report {
    /// The model file
    pub model: PathBuf,
    /// The page to write, or - for standard output
    #[arg(short, long, value_name = "REPORT.html")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Gram {
    /// A kernel with all its values
    #[arg(allow_hyphen_values = true)]
    pub expr: String,
    /// A table with a row for each point
    pub points: PathBuf,
    /// Also draw the matrix
    #[arg(long, value_name = "FILE.svg", value_parser = named_path)]
    pub picture: Option<PathBuf>,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Sample {
    /// A kernel with all its values, or a model file
    #[arg(value_name = "EXPR|MODEL.json")]
    pub source: String,
    /// A table with a row for each point [default: a grid along the first input]
    #[arg(conflicts_with_all = ["from", "to"])]
    pub points: Option<PathBuf>,
    /// The start of the grid [default: 0, or the least reading]
    #[arg(long)]
    pub from: Option<f64>,
    /// The end of the grid [default: 1, or the greatest reading]
    #[arg(long)]
    pub to: Option<f64>,
    /// The number of functions
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub count: u32,
    /// The same seed gives the same functions
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Ignore a model's readings
    #[arg(long)]
    pub prior: bool,
    /// Which of a model's outputs [default: the first]
    #[arg(long, value_name = "COL")]
    pub y: Option<String>,
    /// Also draw the functions
    #[arg(long, value_name = "FILE.svg", value_parser = named_path)]
    pub picture: Option<PathBuf>,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| *value > 0.0 && *value < 1e15)
        .ok_or("it must be a positive number, below 1e15")
}

fn interval(text: &str) -> Result<[f64; 2], &'static str> {
    let end =
        |text: &str, open: f64| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
    let ends = text
        .split_once(':')
        .and_then(|(low, high)| Some([end(low, f64::NEG_INFINITY)?, end(high, f64::INFINITY)?]));
    ends.filter(|[low, high]| low < high).ok_or("it must be two numbers with the lower first, such as 0:100")
}

fn named_interval(text: &str) -> Result<(String, [f64; 2]), &'static str> {
    let (name, ends) =
        text.rsplit_once('=').ok_or("it must be a column and its range, such as temp_c=-40:85")?;
    Ok((name.into(), interval(ends)?))
}

fn named_path(text: &str) -> Result<PathBuf, &'static str> {
    (text != "-")
        .then(|| text.into())
        .ok_or("this cannot go to standard output; give a path, such as ./- for that name")
}
