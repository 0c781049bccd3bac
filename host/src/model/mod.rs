//! A fitted model: its predictions, and its file.

mod answers;
mod blank;
mod bounds;
mod categories;
mod classes;
mod constructor;
mod drift;
mod file;
mod inspection;
mod learn;
pub(crate) mod monotone;
mod screen;
mod settings;
mod sound;
mod unit;

use std::path::Path;

pub use answers::Answer;
pub use classes::Classified;
pub use file::{Input, Member, Output, VERSION};
pub use inspection::{Defect, Inspection};

use crate::expr::Expr;
use crate::fit::{self, Summary};
use crate::gp::{Average, Posterior, Replay, ReplayedPrior, Spec};
use crate::table::{self, Dataset, Rows};
use crate::{Error, Result, Special, files};
use file::Contents;

/// A Gaussian process conditioned on readings, or an average of several.
#[derive(Clone, Debug)]
pub struct Model {
    contents: Contents,
    /// That of the one kernel, which a kernel sum holds.
    pub(crate) posterior: Posterior,
    /// What answers in its place, if the model is an average.
    average: Option<Average>,
    /// The model that this one calibrates a unit of.
    pub(crate) golden: Option<Box<Model>>,
}

impl fit::Options {
    /// These options, for the kernel and the noise of a model that they gave, with its values as the start.
    pub fn starting_from(&self, model: &Model) -> Self {
        self.with_values(&model.spec(), &model.posterior.prior.frame)
    }
}

impl Model {
    /// Whether a window of this model can shift its origin along an input. The core's own rule decides.
    pub(crate) fn is_stationary_along(&self, column: usize) -> bool {
        let prior = &self.posterior.prior;
        let Some(input) = prior.frame.used.iter().position(|used| used.0 == column) else { return true };
        (0..prior.outputs).all(|output| {
            let own = ReplayedPrior([kriglet::Output { mean: Replay::of_output(prior, output), scale: 1.0 }]);
            kriglet::Prior::is_stationary_along(&own, input)
        })
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = table::read_bytes(path)?;
        Self::from_json(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| Error::Input(format!("{}: {error}", path.display())))
    }

    /// Reads the text of a model file.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::build(Contents::parse(text)?, false)
    }

    /// Writes a model file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write(path.as_ref(), self.to_json().as_bytes())
    }

    /// The text of a model file, which reads back bit for bit.
    pub fn to_json(&self) -> String {
        self.contents.print()
    }

    /// Every input column, ignored ones too.
    pub fn inputs(&self) -> &[Input] {
        &self.contents.inputs
    }

    /// The names of the input columns.
    pub fn input_names(&self) -> Vec<String> {
        self.inputs().iter().map(|input| input.name.clone()).collect()
    }

    /// The number of inputs that are not ignored.
    pub fn used_inputs(&self) -> usize {
        self.posterior.prior.frame.used.len()
    }

    /// The first input that is not ignored and, if there is a choice, not a category.
    pub fn first_input(&self) -> usize {
        let used = self.posterior.prior.frame.used.iter().map(|used| used.0);
        used.min_by_key(|&input| !self.inputs()[input].labels.is_empty()).unwrap_or(0)
    }

    /// Rows that step along one input, by default across its readings, with the others at their medians.
    pub fn slice(&self, along: usize, from: Option<f64>, to: Option<f64>, count: usize) -> Result<Rows> {
        let readings = self.readings().inputs;
        let column = |(number, (input, values)): (usize, (&Input, &Vec<f64>))| match number == along {
            true => crate::spread::grid(from.unwrap_or(input.low), to.unwrap_or(input.high), count),
            false => vec![crate::spread::median(values); count],
        };
        let columns = self.inputs().iter().zip(readings.columns()).enumerate().map(column).collect();
        Ok(self.labelled(&Rows::from_columns(readings.names(), columns)?)?.into_owned())
    }

    /// The position of the output with this name.
    pub fn output_index(&self, name: &str) -> Result<usize> {
        table::find(&self.outputs().iter().map(|output| output.name.clone()).collect::<Vec<_>>(), name)
            .map_err(Error::Input)
    }

    /// The outputs, which share the kernel.
    pub fn outputs(&self) -> &[Output] {
        &self.contents.outputs
    }

    /// The models that are averaged, or none. Outputs that were read at different rows have one, which is
    /// conditioned on each output's own.
    pub fn members(&self) -> &[Member] {
        &self.contents.average
    }

    /// What kind of model it is, unless it is a plain regression.
    pub fn special(&self) -> Option<Special> {
        match () {
            () if self.classes().is_some() => Some(Special::Classifier),
            () if self.grid().is_some() => Some(Special::Monotone),
            () if self.summary().drift.is_some() => Some(Special::Drifting),
            () if self.summary().blank.is_some() => Some(Special::Blank),
            () => self.summary().family.as_ref().map(|_| Special::Family),
        }
    }

    /// The model with its one kernel in place of any average, as a kernel sum holds it. A monotone model keeps its grid.
    pub fn with_one_kernel(mut self) -> Self {
        self.contents.average.clear();
        self.contents.fit.choose_one_kernel();
        Self { average: None, ..self }
    }

    /// The kernel, with every value and wrapper spelled out. For an average it is the best single one.
    pub fn kernel(&self) -> &Expr {
        &self.contents.kernel
    }

    /// The standard deviation of a new reading about the function, as a number or a field.
    pub fn noise(&self) -> &Expr {
        &self.contents.noise
    }

    /// The column that gave each reading's own noise, if one did.
    pub fn noise_column(&self) -> Option<&str> {
        self.contents.readings.noise.as_ref().map(|noise| noise.name.as_str())
    }

    /// The share of each reading's prior variance that was added to factor the covariance.
    pub fn jitter(&self) -> f64 {
        self.contents.jitter.unwrap_or(0.0)
    }

    /// What the fit found.
    pub fn summary(&self) -> &Summary {
        &self.contents.fit
    }

    pub(crate) fn summary_mut(&mut self) -> &mut Summary {
        &mut self.contents.fit
    }

    /// The number of points that a prediction works through.
    pub fn points(&self) -> usize {
        self.posterior.basis.x.nrows()
    }

    /// Whether inducing points stand in for the readings.
    pub fn is_compressed(&self) -> bool {
        self.contents.inducing.is_some()
    }

    /// The readings, or a sample of them if the model is compressed.
    pub fn readings(&self) -> Dataset {
        self.contents.dataset().expect("the readings were checked when the model was built")
    }

    pub(crate) fn spec(&self) -> Spec {
        self.contents.spec()
    }
}
