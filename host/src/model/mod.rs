//! A fitted model: its predictions, and its file.

mod file;
mod screen;
mod settings;
pub(crate) mod sound;
mod unit;

use std::path::Path;

use faer::Mat;
use kriglet::Prediction;

pub use file::{Input, Output, VERSION};

use crate::catalogue::Axis;
use crate::expr::Expr;
use crate::fit::{self, Summary};
use crate::gp::{Batch, Inducing, Posterior, Prior, Spec};
use crate::table::{self, Dataset, Rows};
use crate::{Error, Result, files, limits};
use file::Contents;

/// A compressed model keeps a sample of this many readings, for reports and for checking exports.
const KEPT_READINGS: usize = 2_000;

/// A Gaussian process conditioned on readings.
#[derive(Clone, Debug)]
pub struct Model {
    contents: Contents,
    pub(crate) posterior: Posterior,
    /// The model that this one calibrates a unit of.
    pub(crate) golden: Option<Box<Model>>,
}

/// What a model expects at one row of inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// A prediction for each output.
    pub outputs: Vec<Prediction<f64>>,
    /// Whether any input is beyond the range of the readings.
    pub outside: bool,
}

impl fit::Options {
    /// These options, for the kernel and the noise of a model that they gave, with its values as the start.
    pub fn starting_from(&self, model: &Model) -> Self {
        self.with_values(&model.spec())
    }
}

impl Model {
    /// Learns a model from readings. Unless the options name a kernel or keep every row, wild readings are left out.
    pub fn fit(data: &Dataset, options: &fit::Options) -> Result<Self> {
        let mut model = sound::fit(data, options, |data| Self::learn(data, options))?;
        if options.kernel.is_none() {
            let note = model.wildest_reading()?;
            model.contents.fit.notes.extend(note);
        }
        Ok(model)
    }

    /// Learns from every one of the readings.
    fn learn(data: &Dataset, options: &fit::Options) -> Result<Self> {
        let locate = |error| data.inputs.locate(error);
        let fit::Fitted { spec, frame, jitter, inducing, summary } =
            fit::fit(data, options).map_err(locate)?;
        let input = |(number, (name, column)): (usize, (&String, &Vec<f64>))| {
            let (Axis { low, high, .. }, used) =
                (Axis::new(column.clone()), frame.used.iter().find(|used| used.0 == number));
            Input {
                name: name.clone(),
                low,
                high,
                ignored: used.is_none(),
                origin: used.map_or(0.0, |used| used.1),
            }
        };
        let output =
            |(name, (mean, scale)): (&String, (Expr, f64))| Output { name: name.clone(), mean, scale };
        let kept = inducing.as_ref().map(|_| {
            // The last rows are what a window starts from.
            let last = data.inputs.len().saturating_sub(limits::WINDOW.most);
            let sample = fit::subset_with_extremes(&data.inputs, KEPT_READINGS, options.seed);
            data.select(
                &sample
                    .into_iter()
                    .filter(|&row| row < last)
                    .chain(last..data.inputs.len())
                    .collect::<Vec<_>>(),
            )
        });
        let contents = Contents {
            inputs: data.inputs.names().iter().zip(data.inputs.columns()).enumerate().map(input).collect(),
            outputs: data.targets.names().iter().zip(spec.outputs).map(output).collect(),
            kernel: spec.kernel,
            noise: spec.noise,
            jitter,
            readings: kept.as_ref().unwrap_or(data).into(),
            inducing: inducing.as_ref().map(Into::into),
            golden: None,
            fit: summary,
        };
        Self::build(contents, true).map_err(locate)
    }

    /// A note on the reading that the others explain least, if that looks like a fault.
    fn wildest_reading(&self) -> Result<Option<String>> {
        let distance = |errors: &Vec<(f64, f64)>| {
            errors.iter().map(|(error, std)| (error / std).abs()).fold(0.0, f64::max)
        };
        let distances: Vec<f64> = self.leave_one_out()?.iter().map(distance).collect();
        let row = crate::spread::least(distances.iter().map(|distance| -distance));
        Ok((distances[row] > fit::WILD).then(|| {
            let inputs = self.readings().inputs;
            let at: Vec<String> =
                inputs.names().iter().zip(inputs.cells(row)).map(|(name, cell)| format!("{name} = {cell}")).collect();
            format!(
                "the reading at {} is {:.0} standard deviations from what the others predict; if it is a fault, remove it and fit again",
                at.join(", "),
                distances[row]
            )
        }))
    }

    /// Conditions the model. A `fresh` one also gets its likelihood and its jitter filled in.
    fn build(mut contents: Contents, fresh: bool) -> Result<Self> {
        let golden = contents
            .golden
            .as_ref()
            .map(|golden| Self::build(golden.model.clone(), false).map(Box::new))
            .transpose()?;
        let prior = Prior::new(&contents.spec(), contents.frame())?;
        let posterior = match &contents.inducing {
            Some(inducing) => Posterior::compressed(&prior, &[], Inducing::from(inducing))?,
            None => {
                let mut batch = Batch::new(&contents.dataset()?, &prior.frame)?;
                let beneath = golden
                    .as_deref()
                    .filter(|_| contents.golden.as_ref().is_some_and(|golden| golden.on_top));
                if let Some(golden) = beneath {
                    batch.y -= golden.departures(&batch.x)?;
                }
                let (posterior, log_likelihood, jitter) =
                    Posterior::exact(&prior, &[], &batch, contents.jitter)?;
                if fresh {
                    (contents.jitter, contents.fit.log_marginal_likelihood) = (Some(jitter), log_likelihood);
                    let note = format!(
                        "{jitter:e} of each reading's prior variance was added as jitter, to factor the covariance"
                    );
                    contents.fit.notes.extend((jitter > 0.0).then_some(note));
                }
                match beneath {
                    Some(golden) => Posterior::compressed(
                        &prior,
                        &[],
                        unit::stacked(&posterior.basis, &golden.posterior.basis),
                    )?,
                    None => posterior,
                }
            }
        };
        Ok(Self { contents, posterior, golden })
    }

    /// The exact model of other readings, with this one's kernel, noise and scaling.
    pub(crate) fn on(&self, readings: &Dataset) -> Result<Self> {
        let (readings, original) = (readings.into(), self.contents.clone());
        Self::build(Contents { readings, jitter: None, inducing: None, golden: None, ..original }, true)
    }

    /// Whether the model is known to be the same wherever the origin of its inputs is.
    pub(crate) fn is_stationary(&self) -> bool {
        let is_flat = |mean: &Expr| mean.as_call().is_none_or(|(name, _)| name != "linear");
        self.posterior.prior.stationary
            && matches!(self.noise().form, crate::expr::Form::Number(_))
            && self.outputs().iter().all(|output| is_flat(&output.mean))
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

    /// Every input column of the queries, with the ignored ones filled in.
    pub(crate) fn full_rows(&self, queries: &Rows) -> Result<Vec<Vec<f64>>> {
        let columns = self
            .inputs()
            .iter()
            .map(|input| Ok(if input.ignored { None } else { Some(queries.column(&input.name)?) }))
            .collect::<Result<Vec<_>>>()?;
        let row = |row: usize| {
            columns
                .iter()
                .zip(self.inputs())
                .map(|(column, input)| column.map_or(input.low, |column| column[row]))
                .collect()
        };
        Ok((0..queries.len()).map(row).collect())
    }

    /// The first input that is not ignored.
    pub fn first_input(&self) -> usize {
        self.posterior.prior.frame.used[0].0
    }

    /// Rows that step along one input, by default across its readings, with the others at their medians.
    pub fn slice(&self, along: usize, from: Option<f64>, to: Option<f64>, count: usize) -> Result<Rows> {
        let readings = self.readings().inputs;
        let column = |(number, (input, values)): (usize, (&Input, &Vec<f64>))| match number == along {
            true => crate::spread::grid(from.unwrap_or(input.low), to.unwrap_or(input.high), count),
            false => vec![crate::spread::median(values); count],
        };
        Rows::from_columns(
            readings.names(),
            self.inputs().iter().zip(readings.columns()).enumerate().map(column).collect(),
        )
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

    /// The kernel, with every value and wrapper spelled out.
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

    /// Rust that builds the kernel, the noise and the mean from the core alone, in `f32`, over the inputs that
    /// are not ignored. Several outputs have `mean_0`, `scale_0` and so on. If an input is far from zero there is
    /// an `origin`, to subtract from the inputs in `f64`.
    pub fn constructor(&self) -> Result<String> {
        let Prior { code, frame, .. } = &self.posterior.prior;
        let statement = |name: &str, code: &crate::catalogue::Code| {
            format!("let {name} = {};\n", code.render::<f32>(crate::catalogue::Style::Checked))
        };
        let (mut text, origin) = (String::new(), frame.used.iter().map(|used| used.1).collect::<Vec<_>>());
        if origin.iter().any(|&origin| origin != 0.0) {
            text += &format!(
                "// Subtract this from each input, before rounding to f32.\nlet origin = {origin:?};\n"
            );
        }
        text += &(statement("kernel", &code.kernel) + &statement("noise", &code.noise));
        if matches!(self.outputs(), [Output { scale: 1.0, .. }]) {
            return Ok(text + &statement("mean", &code.means[0]));
        }
        text += "// Each output is its mean, plus its scale times a GP with this kernel and noise.\n";
        for (number, (mean, output)) in code.means.iter().zip(self.outputs()).enumerate() {
            text += &statement(&format!("mean_{number}"), mean);
            text += &format!("let scale_{number} = {:?}_f32;\n", output.scale as f32);
        }
        Ok(text)
    }

    pub(crate) fn spec(&self) -> Spec {
        self.contents.spec()
    }

    /// Reads the columns that [`predict`](Self::predict) takes from a table.
    pub fn queries(&self, table: &table::Table) -> Result<Rows> {
        let rows = table.rows(&self.columns_in(table, 0), self.noise_column())?;
        self.inputs()
            .iter()
            .try_for_each(|input| rows.refuse_day_numbers(&input.name, input.low..=input.high))?;
        Ok(rows)
    }

    /// The inputs to look for in a table that has `others` columns besides. An ignored one need not be there.
    fn columns_in(&self, table: &table::Table, others: usize) -> Vec<String> {
        let by_position = !table.has_header() && table.names().len() == self.inputs().len() + others;
        let is_there =
            |input: &&Input| !input.ignored || by_position || table::find(table.names(), &input.name).is_ok();
        self.inputs().iter().filter(is_there).map(|input| input.name.clone()).collect()
    }

    /// The answer at each row. Columns match by name. If the [noise column](Self::noise_column) is among them,
    /// it takes the place of the model's noise.
    pub fn predict(&self, queries: &Rows) -> Result<Vec<Answer>> {
        let used = self.inputs().iter().filter(|input| !input.ignored);
        let ranges = used
            .map(|input| Ok((queries.column(&input.name)?, input.low..=input.high)))
            .collect::<Result<Vec<_>>>()?;
        let noise = self.noise_column().and_then(|name| queries.column(name).ok());
        let answers = self.posterior.predict(self.posterior.prior.frame.select(queries)?.as_ref(), noise);
        let answer = |(row, outputs): (usize, kriglet::Result<_>)| {
            let outputs = outputs.map_err(|cause| queries.locate(Error::Row { row, cause }))?;
            Ok(Answer {
                outputs,
                outside: ranges.iter().any(|(column, range)| !range.contains(&column[row])),
            })
        };
        answers.into_iter().enumerate().map(answer).collect()
    }

    /// Random functions for one output, without noise, each as its values at the rows. They come from the
    /// posterior, or with `prior` from before any readings.
    pub fn sample(
        &self,
        at: &Rows,
        output: usize,
        prior: bool,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Vec<f64>>> {
        if output >= self.outputs().len() {
            return Err(Error::Input(format!("the model has no output {output}")));
        }
        let x = self.posterior.prior.frame.select(at)?;
        self.posterior.sample(x.as_ref(), output, prior, count, seed).map_err(|error| at.locate(error))
    }

    /// How far the posterior mean is from the prior mean.
    fn departures(&self, x: &Mat<f64>) -> Result<Mat<f64>> {
        let points = self.posterior.prior.points(&[], x.as_ref()).checked()?;
        let answers = self.posterior.predict(x.as_ref(), None).into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(Mat::from_fn(x.nrows(), self.outputs().len(), |row, output| {
            answers[row][output].mean - points.mean(output)[row]
        }))
    }
}
