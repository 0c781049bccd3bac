//! Turns a model into constants for a chip, after checking that the chip's arithmetic will do.
//!
//! It is a small compiler. The host's posterior is the source, each form is one way for a chip to give
//! its answers, `select` picks the cheapest that agrees, and `emit` writes that out.

mod agreement;
mod chip;
mod emit;
mod folder;
mod footprint;
mod form;
mod format;
mod gcc;
mod select;
mod special;
pub(crate) mod toolchain;

use std::borrow::Cow;
use std::path::Path;

pub(crate) use agreement::Reference;
pub use agreement::{TOLERANCE, disagreement};
pub use chip::{Chip, FloatAbi};
pub use folder::{File, write};
pub use footprint::Footprint;
pub use form::Estimate;
pub use form::sum::{Learning, Leaving, Remedy};
pub use format::{Arithmetic, Precision};
use kriglet::Prediction;
pub use select::Form;
pub use special::PROBABILITY_TOLERANCE;
pub use toolchain::{Object, spare_toolchain};

use crate::fit::Coarsening;
use crate::table::{Dataset, Rows};
use crate::{Advice, Error, Model, Note, Refusal, Result, Special};
use agreement::{Probe, Probes};
use emit::{c_header, c_library, c_source, rust};
use form::{Checked, ChipForm};
use select::{Chosen, Selection};

/// What to export for.
#[derive(Clone, Debug)]
pub struct Options {
    /// The name of the files, and the prefix of the C functions.
    pub name: String,
    /// The chip.
    pub chip: Chip,
    /// How C firmware passes floats, on a chip with an FPU.
    pub float_abi: FloatAbi,
    /// Leave out the standard deviations.
    pub mean_only: bool,
    /// How the device goes on learning, if it does.
    pub learning: Option<Learning>,
    /// A table or a kernel sum.
    pub form: Form,
    /// The error in the mean that a table may have, in each output's units or one for all. Its `std` covers that.
    pub tolerance: Vec<f64>,
    /// The narrowest number types to try.
    pub precision: Precision,
    /// The sudden change in its readings that a model which learns must agree after, as a multiple of their range.
    pub step: f64,
    /// Whether it is to be [plain C](Export::c_source), which computes in floats where Rust would take integers.
    pub is_c_source: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: "model".into(),
            chip: Chip::default(),
            float_abi: FloatAbi::default(),
            mean_only: false,
            learning: None,
            form: Form::Auto,
            tolerance: vec![],
            precision: Precision::Single,
            step: 1.0,
            is_c_source: false,
        }
    }
}

/// A model in the cheapest form that agrees with the host on a chip.
pub struct Export<'a> {
    model: Cow<'a, Model>,
    options: Options,
    coarsening: Coarsening,
    chosen: Chosen,
    error: f64,
    /// Why the other form is missing.
    note: Option<Note>,
    /// The points of the self-test.
    checks: Vec<Probe>,
    /// Inputs that take the code down its different paths, inside the training range and beyond it.
    varied: Vec<Vec<f64>>,
    /// Whether the C library has all its functions.
    is_whole: bool,
    /// The input whose inverse is what gets measured and run, if any.
    inverse: Option<usize>,
    /// The least room for a unit's blob.
    unit_bytes: usize,
}

/// One unit's calibration, ready to be written.
pub struct Calibration {
    /// The blob.
    pub file: File,
    /// Its form, in a few words.
    pub description: String,
    /// As [`Export::error`].
    pub error: f64,
    /// As [`Export::agreement`].
    pub agreement: String,
    /// Why it is not in the golden firmware's own form, if it is not.
    pub note: Option<Note>,
}

impl<'a> Export<'a> {
    /// Finds the form. This needs no compiler: the host replays the chip's arithmetic.
    pub fn new(model: &'a Model, options: Options) -> Result<Self> {
        check_name(&options.name)?;
        let options = special::suited(model, options)?;
        match model.typical_unit().filter(|_| model.grid().is_none()) {
            Some(unit) => Self::for_units(model, &unit?, options),
            None => Self::of(model, options),
        }
    }

    fn of(model: &'a Model, options: Options) -> Result<Self> {
        if options.mean_only && options.learning.is_some() {
            return Err(Refusal::LearningFromMeans.into());
        }
        if options.is_c_source && options.learning.is_some() {
            return Err(Refusal::LearningInCSource.into());
        }
        if !(options.step.is_finite() && options.step >= 0.0) {
            return Err(Refusal::Step.into());
        }
        let start = options.learning.map(|learning| learning.start(model)).transpose()?.flatten();
        let stands_in =
            !model.members().is_empty() && (options.form == Form::Sum || options.learning.is_some());
        let model = start
            .or_else(|| stands_in.then(|| model.clone().with_one_kernel()))
            .map_or(Cow::Borrowed(model), Cow::Owned);
        let (coarsening, probes) =
            (select::coarsening(&model, &options)?, Probes::new(&model, &model.posterior)?);
        let mut selection = select::select(&model, &options, &coarsening, &probes)?;
        if options.is_c_source {
            selection = select::for_c_source(selection, &model, &options, &coarsening, &probes)?;
        }
        let Selection { chosen: Checked { form: chosen, error }, note } = selection;
        let note = note.or(stands_in.then(|| {
            let text = "a kernel sum cannot hold an average, so this is the model's best single kernel";
            Note::advising(text, Advice::PredictFromOneKernel)
        }));
        let is_one_kernel = model.members().is_empty() && model.grid().is_none();
        let probes = if is_one_kernel { probes } else { Probes::new(&model, &*model)? };
        let checks = probes.few(4, false).cloned().collect();
        let varied =
            probes.few(16, false).chain(probes.few(8, true)).map(|probe| probe.row.clone()).collect();
        Ok(Self {
            model,
            options,
            coarsening,
            chosen,
            error,
            note,
            checks,
            varied,
            is_whole: true,
            inverse: None,
            unit_bytes: 0,
        })
    }

    /// Leaves slopes, decisions, the self-test and units out of the C library, which then compiles about four times as
    /// fast. The answers have the same bits, but the flash and the cycles may differ a little.
    pub fn with_predictions_alone(self) -> Self {
        Self { is_whole: false, ..self }
    }

    /// The model, which for a window is that of its first readings alone, and for a kernel sum is never an average.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The most readings in a window, the points that adapt, or 0.
    pub fn state_points(&self) -> usize {
        match self.options.learning {
            Some(Learning::Window { size, .. } | Learning::SelfTuning { size }) => size,
            Some(Learning::Adapt { .. } | Learning::Drift) => self.model.points(),
            None => 0,
        }
    }

    /// The size of the state that firmware owns, if the model goes on learning.
    pub fn state_bytes(&self) -> usize {
        self.options.learning.zip(self.chosen.sum()).map_or(0, |(learning, sum)| learning.bytes(sum)[0])
    }

    /// The C functions that firmware cannot do without, which the footprint counts.
    pub(crate) fn entries(&self) -> Vec<String> {
        let functions = match (self.options.learning, self.options.mean_only) {
            (Some(Learning::SelfTuning { .. }), _) => {
                &["state_predict", "state_observe", "state_init", "state_refine"][..]
            }
            (Some(_), _) => &["state_predict", "state_observe", "state_init"],
            _ if self.model.classes().is_some() => &["classify"],
            (None, false) if self.inverse.is_some() => &["inverse"],
            (None, true) if self.inverse.is_some() => &["inverse_mean"],
            (None, false) => &["predict", "mean"],
            (None, true) => &["mean"],
        };
        functions.iter().map(|function| format!("{}_{function}", self.options.name)).collect()
    }

    /// What the export is for.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The form that answers predictions. A monotone model's grid counts as a table.
    pub fn form(&self) -> Form {
        if let Chosen::Sum(_) = self.chosen { Form::Sum } else { Form::Table }
    }

    /// That form with its size and its arithmetic, in a few words.
    pub fn describe(&self) -> String {
        match self.options.learning {
            Some(Learning::Drift) => format!(
                "a curve at {} points with an offset that drifts, in {}",
                self.state_points(),
                self.arithmetic()
            ),
            Some(Learning::SelfTuning { size }) => {
                format!("a window of {size} readings that tunes itself, in {}", self.arithmetic())
            }
            _ => self.chosen.main().describe(),
        }
    }

    /// What it is expected to take of the chip.
    pub fn estimate(&self) -> Estimate {
        let full = self
            .estimate_for(self.state_points())
            .filter(|_| matches!(self.options.learning, Some(Learning::SelfTuning { .. })));
        let (Estimate { flash_bytes, cycles }, has_fpu) = (
            full.unwrap_or_else(|| self.chosen.main().estimate(self.options.chip)),
            self.options.chip.has_fpu(),
        );
        let classes = self.model.classes().map_or(0, |classes| classes.labels.len());
        // Measured with `kriglet run`: what turns log-odds into probabilities.
        let flash_bytes = flash_bytes + classes.min(1) * (500 + 8 * self.model.inputs().len());
        Estimate { flash_bytes, cycles: cycles + classes as u64 * if has_fpu { 50 } else { 400 } }.rounded()
    }

    /// The flash in that estimate, before it is rounded.
    pub(crate) fn expected_bytes(&self) -> usize {
        self.chosen.main().estimate(self.options.chip).flash_bytes
    }

    /// The form and the estimate, in words.
    pub fn cost(&self) -> String {
        let Estimate { flash_bytes, cycles } = self.estimate();
        format!("{}, about {flash_bytes} bytes of flash and {cycles} cycles a prediction", self.describe())
    }

    /// The number types that it takes.
    pub fn precision(&self) -> Precision {
        self.chosen.main().format().precision
    }

    /// What the chip computes in.
    pub fn arithmetic(&self) -> Arithmetic {
        self.chosen.main().format().arithmetic()
    }

    /// What was done to make the kernel sum agree, if anything.
    pub fn remedy(&self) -> Remedy {
        self.chosen.sum().map(|sum| sum.remedy).unwrap_or_default()
    }

    /// The largest error against the host at the points that were checked, as a share of the host's `std`. With a
    /// tolerance, [`TOLERANCE`] stands for all that is allowed.
    pub fn error(&self) -> f64 {
        self.error
    }

    /// The same, in words.
    pub fn agreement(&self) -> String {
        self.class_agreement().unwrap_or_else(|| self.coarsening.describe(self.error))
    }

    /// Likewise, the error of a chip's answers for one query.
    pub fn disagreement(&self, chip: &[Prediction<f64>], host: &[Prediction<f64>]) -> f64 {
        self.coarsening.disagreement(chip, host, self.options.mean_only)
    }

    /// The chip's answers at each row, from the core's own code run on the host. Columns match by name.
    pub fn replay(&self, queries: &Rows) -> Result<Vec<kriglet::Result<Vec<Prediction<f64>>>>> {
        let (chip, rows) = (self.chosen.main().replay()?, self.model.full_rows(queries)?);
        let held = |(output, answer): (usize, Prediction<f64>)| Prediction {
            mean: self.held(output, answer.mean),
            ..answer
        };
        let answers = |row: &Vec<f64>| {
            Ok(self.precision().carried_answers(chip(row)?)?.into_iter().enumerate().map(held).collect())
        };
        Ok(rows.iter().map(answers).collect())
    }

    /// The number of points in the kernel sum.
    pub fn points(&self) -> usize {
        self.chosen.sum().map_or(self.model.points(), form::sum::Sum::points)
    }

    /// The table's pieces along each input, or none for a kernel sum.
    pub fn pieces(&self) -> Vec<usize> {
        let of_grid =
            self.chosen.grid().map(|grid| grid.stored.shape().iter().map(|knots| knots - 1).collect());
        self.chosen.table().map(|table| table.arrays.pieces()).or(of_grid).unwrap_or_default()
    }

    /// The size of the form's arrays.
    pub fn constant_bytes(&self) -> usize {
        self.chosen.main().constant_bytes()
    }

    /// What the kernel sum is expected to take with so many points.
    pub(crate) fn estimate_for(&self, points: usize) -> Option<Estimate> {
        self.chosen.sum().map(|sum| sum.estimate_for(points, self.options.chip))
    }

    /// The host's answers once a chip that learns has taken further `readings`, of which and of its first it holds these
    /// rows, and has learned any values of its own.
    pub(crate) fn after(
        &self,
        readings: &Dataset,
        found: (&[usize], &[Vec<f64>]),
    ) -> Option<Result<Box<dyn Reference>>> {
        Some(self.options.learning?.after(self.chosen.sum()?, &self.model, readings, found))
    }

    /// What the chip answers before any further reading, if that is not what the model does.
    pub(crate) fn at_the_start(&self) -> Option<Result<Box<dyn Reference>>> {
        self.options
            .learning
            .filter(|&learning| learning == Learning::Drift)
            .and_then(|_| self.after(&self.model.readings(), (&[], &[])))
    }

    /// Up to `count` rows of inputs to meter the model at.
    pub(crate) fn varied_rows(&self, count: usize) -> &[Vec<f64>] {
        &self.varied[..count.min(self.varied.len())]
    }

    /// For each input column, what the caller must take off it, which is usually zero.
    pub fn origins(&self) -> &[f64] {
        &self.chosen.main().format().origins
    }

    /// What was chosen and what it costs, as sentences.
    pub fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        if self.precision() != Precision::Single {
            let speed = match self.arithmetic() {
                Arithmetic::WideIntegers if self.chosen.grid().is_none() => {
                    ", and the chip computes in 64-bit integers, about 9 times slower on an m4f"
                }
                _ if self.options.chip != Chip::M7 => ", and the compiler's software doubles are slow",
                _ => "",
            };
            let narrow = if self.chosen.main().format().chip.has_fpu() { "f32" } else { "32-bit integers" };
            let cost = format!("it is exported in f64: that doubles each constant{speed}");
            notes.push(match self.remedy().widened_for_steps {
                _ if self.precision() == self.options.precision => cost.into(),
                true => Note::advising(
                    format!("{narrow} cannot follow a sudden change in the readings, so {cost}"),
                    Advice::ExpectSmallerSteps,
                ),
                false => format!("{narrow} cannot hold this model, so {cost}").into(),
            });
        }
        if self.precision() == Precision::DoubleInterface {
            notes.push(
                "a float cannot even carry its inputs or answers, so the functions take and give doubles"
                    .to_owned()
                    .into(),
            );
        }
        if let (Chosen::Sum(sum), None) = (&self.chosen, self.options.learning) {
            notes.extend(sum.remedy.describe(sum.points(), self.model.points()).map(Note::from));
        }
        if self.model.summary().drift.is_some() && self.options.learning.is_none() {
            notes.push(Note::advising(
                "this export knows the offset only up to the last reading",
                Advice::Adapt,
            ));
        }
        notes.extend(self.note.clone());
        notes.extend(self.options.chip.ram_warning(self.state_bytes()));
        if let Some(spent) = &self.model.summary().budget {
            let is_as_measured = spent.chip == self.options.chip.to_string()
                && spent.mean_only == self.options.mean_only
                && spent.coarsening.is_some() == (self.form() == Form::Table)
                && self.options.tolerance.is_empty()
                && !self.options.is_c_source;
            let advice = Advice::ExportAsBudgeted { chip: spent.chip.clone(), mean_only: spent.mean_only };
            notes.extend((!is_as_measured).then(|| {
                Note::advising("the model's budget was measured for another export than this", advice)
            }));
        }
        let declared = self.model.inputs().iter().zip(self.origins()).filter(|&(_, &origin)| origin != 0.0);
        notes.extend(declared.map(|(input, origin)| {
            format!("pass `{}` less its origin {origin}, as a float cannot hold it whole", input.name).into()
        }));
        notes
    }

    /// A Rust module with the model as constants of the core's types.
    pub fn rust(&self) -> String {
        rust::module(self, None)
    }

    /// The same, with the measured footprint in its header.
    pub fn rust_file(&self, footprint: Option<&Footprint>) -> File {
        File { name: format!("{}.rs", self.options.name), bytes: rust::module(self, footprint).into_bytes() }
    }

    /// Compiles the model for the chip. This takes cargo and the chip's Rust target, and for C source the chip's GCC.
    pub fn compile(&self) -> Result<Object> {
        match self.options.is_c_source {
            true => gcc::compile(self),
            false => toolchain::compile(self, &c_library::bindings(self)),
        }
    }

    /// `NAME.h` and `NAME.c`. This needs no compiler.
    pub fn c_source(&self) -> Result<[File; 2]> {
        if !self.options.is_c_source {
            return Err(Error::Export("the export was not checked as C source; set `is_c_source`".into()));
        }
        let texts = [
            ("h", c_header::header(self, &c_source::expected_footprint(self))),
            ("c", c_source::source(self)?),
        ];
        Ok(texts.map(|(ending, text)| File {
            name: format!("{}.{ending}", self.options.name),
            bytes: text.into_bytes(),
        }))
    }

    /// The files that let Arduino, PlatformIO, ESP-IDF, Zephyr and CMake build the C source in this folder. There are
    /// none for a folder that holds the user's own files.
    pub fn build_files(&self, folder: &Path) -> Result<Vec<File>> {
        c_source::package::files(folder, &self.options.name)
    }

    /// The C header and the static library.
    pub fn c_files(&self, object: &Object) -> Result<[File; 2]> {
        let name = &self.options.name;
        let header =
            File { name: format!("{name}.h"), bytes: c_header::header(self, &object.footprint).into_bytes() };
        Ok([header, File { name: format!("lib{name}.a"), bytes: c_library::archive(name, &object.bytes)? }])
    }
}

/// The model as it is, unless it is an average whose table would be too large for the chip or far larger than the
/// kernel sum. Then it is its one kernel, so that the chip and the host give the same answers.
pub fn holdable(model: Model, options: &Options) -> Result<Model> {
    let Some(reason) = select::against_averaging(&model, options)? else { return Ok(model) };
    let mut model = model.with_one_kernel();
    model.summary_mut().note([format!("the model is one kernel and not an average, because {reason}")]);
    Ok(model)
}

/// The least that a kernel sum of this model would take with so many points. Nothing is checked.
pub(crate) fn least_estimate(model: &Model, options: &Options, points: usize) -> Estimate {
    form::sum::Sum::plain(model, options).estimate_for(points, options.chip)
}

/// The flash that a table is expected to take when it is coarsened so, unless its arrays alone are above `most`.
pub(crate) fn coarsened_bytes(
    model: &Model,
    options: &Options,
    coarsening: &Coarsening,
    most: usize,
) -> Result<usize> {
    Ok(select::table(model, options, coarsening, None, |_| most)?.form.estimate(options.chip).flash_bytes)
}

/// One unit's calibration, for firmware that was exported from its golden model with the same options. This needs
/// no compiler.
pub fn blob(unit: &Model, options: Options, label: &str) -> Result<Calibration> {
    if options.learning.is_some() {
        return Err(Error::Export(
            "a blob cannot keep learning; export the unit as Rust or C for that".into(),
        ));
    }
    let kind = unit.special().filter(|kind| ![Special::Family, Special::Drifting].contains(kind));
    kind.map_or(Ok(()), |kind| kind.refuse(&[(true, "be a blob, so export it as Rust or C")]))?;
    let options = Options { is_c_source: false, ..options };
    emit::blob::encode(unit, &Export::new(unit.golden.as_deref().unwrap_or(unit), options)?, label)
}

fn check_name(name: &str) -> Result<()> {
    let valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if valid {
        Ok(())
    } else {
        Err(Error::Export(format!(
            "the name `{name}` must be letters, digits and `_`, and start with a letter"
        )))
    }
}
