//! The model file. `docs/formats.md` describes it, and a file of any released version must keep opening.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::monotone::grid::Grid;
use crate::expr::{Expr, Form};
use crate::fit::{Classes, Coarsening, Drift, Family, Feature, Setting, Summary};
use crate::gp::{Frame, Spec, WeightedPoints};
use crate::table::{Dataset, Rows};
use crate::{Error, Result, limits};

const FORMAT: &str = "kriglet-model";
/// The version of the model file that this release writes.
pub const VERSION: u64 = 3;

/// An input column.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Its name.
    pub name: String,
    /// The least value among the readings, or that of a wider range if the fit was given one.
    pub low: f64,
    /// The greatest, likewise.
    pub high: f64,
    /// Whether it was constant, so that the model does not use it.
    pub ignored: bool,
    /// What is taken off it before any arithmetic, to keep its digits. It changes no answer.
    pub origin: f64,
    /// If it is a category, the labels that its values 0, 1 and so on stand for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
}

impl Input {
    /// The width of its range, or a small one if that is a single value.
    pub(crate) fn span(&self) -> f64 {
        if self.high > self.low { self.high - self.low } else { 1e-3 * self.low.abs().max(1.0) }
    }
}

/// An output: mean + scale · (GP + noise).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    /// Its column's name.
    pub name: String,
    /// Its mean function.
    pub mean: Expr,
    /// Its units for each unit of the kernel and the noise.
    pub scale: f64,
    /// If it is learned on a [logarithmic scale](kriglet::form::TargetWarp), the knee of that. The mean, the kernel and
    /// the noise are then on that scale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub knee: Option<f64>,
    /// The least and the greatest value of its mean, where it has them.
    #[serde(default, skip_serializing_if = "is_open")]
    pub bounds: [Option<f64>; 2],
}

fn is_open(bounds: &[Option<f64>; 2]) -> bool {
    *bounds == [None; 2]
}

/// One of the models that an average is made of.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    /// Its share.
    pub weight: f64,
    /// Its kernel.
    pub kernel: Expr,
    /// Its noise.
    pub noise: Expr,
    /// Each output's mean function and scale.
    pub outputs: Vec<(Expr, f64)>,
}

impl Member {
    pub(super) fn spec(&self) -> Spec {
        Spec { kernel: self.kernel.clone(), noise: self.noise.clone(), outputs: self.outputs.clone() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contents {
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub kernel: Expr,
    pub noise: Expr,
    pub jitter: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub average: Vec<Member>,
    pub fit: Summary,
    pub readings: Readings,
    pub inducing: Option<Stored>,
    pub golden: Option<Box<Golden>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grid: Option<Grid>,
}

/// Column by column.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Readings {
    x: Vec<Vec<f64>>,
    y: Vec<Vec<Option<f64>>>,
    pub noise: Option<KnownNoise>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownNoise {
    pub name: String,
    values: Vec<f64>,
}

/// Row by row. The points are relative to the origins, and each row of the factor ends at the diagonal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stored {
    points: Vec<Vec<f64>>,
    weights: Vec<Vec<f64>>,
    factor: Vec<Vec<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Golden {
    pub on_top: bool,
    pub model: Contents,
}

#[derive(Serialize, Deserialize)]
struct Envelope<M> {
    format: String,
    version: u64,
    model: M,
}

impl Contents {
    pub fn parse(text: &str) -> Result<Self> {
        let damaged = |error: serde_json::Error| {
            Error::Input(if error.is_eof() {
                "the model file is cut short".into()
            } else {
                format!("this is not a valid model file: {error}")
            })
        };
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u64,
        }
        match serde_json::from_str(text).map_err(damaged)? {
            Header { format, .. } if format != FORMAT => {
                Err(Error::Input("this is not a Kriglet model file".into()))
            }
            // A later version only adds fields, whose absence means what an earlier file meant.
            Header { version: 1..=VERSION, .. } => {
                let contents: Self = serde_json::from_str::<Envelope<_>>(text).map_err(damaged)?.model;
                contents.check().map(|()| contents)
            }
            Header { version, .. } => Err(Error::Input(format!(
                "the model file has version {version}, and this release reads up to version {VERSION}; a newer Kriglet may open it"
            ))),
        }
    }

    pub fn print(&self) -> String {
        let envelope = Envelope { format: FORMAT.into(), version: VERSION, model: self };
        serde_json::to_string_pretty(&envelope).expect("a model has only names and numbers") + "\n"
    }

    fn check(&self) -> Result<()> {
        let require = |holds: bool, what: &str| {
            if holds { Ok(()) } else { Err(Error::Input(format!("the model file is damaged: {what}"))) }
        };
        self.dataset()
            .map_err(|error| Error::Input(format!("the model file's readings are damaged: {error}")))?;
        let used = self.frame().used.len();
        require(used > 0, "every input is ignored")?;
        require(
            self.inputs.iter().all(|input| input.low <= input.high),
            "an input's `low` is above its `high`",
        )?;
        require(self.outputs.iter().all(|output| output.scale > 0.0), "an output's `scale` is not positive")?;
        let mut knees = self.outputs.iter().filter_map(|output| output.knee);
        require(knees.all(|knee| knee > 0.0), "an output's `knee` is not positive")?;
        require(
            self.outputs.iter().map(Output::limits).all(|[low, high]| low < high),
            "an output's `bounds` are out of order",
        )?;
        let is_sound =
            |grid: &Grid| self.outputs.len() == 1 && grid.is_sound(used) && self.fit.classes.is_none();
        require(self.grid.iter().all(is_sound), "the `grid` is not monotone, or its parts do not match")?;
        let match_outputs = |Classes { labels, confusion, .. }: &Classes| {
            let sizes = [labels.len(), confusion.len()].into_iter().chain(confusion.iter().map(Vec::len));
            sizes.into_iter().all(|size| size == self.outputs.len() + 1) && self.average.is_empty()
        };
        require(self.fit.classes.iter().all(match_outputs), "the `classes` do not match the outputs")?;
        let is_a_term =
            matches!(&self.kernel.form, Form::Sum(terms) if terms.len() > 1) && self.outputs.len() == 1;
        let drifts = |&Drift { input, std, lifetime, points }: &Drift| {
            is_a_term
                && self.inputs.get(input).is_some_and(|own| !own.ignored)
                && std > 0.0
                && lifetime > 0.0
                && points != Some(0)
        };
        require(self.fit.drift.iter().all(drifts), "the `drift` does not match the kernel or the inputs")?;
        let is_a_row =
            |own: &Setting| own.inputs.len() == self.inputs.len() && own.targets.len() == self.outputs.len();
        let is_planned = |family: &Family| !family.plan.is_empty() && family.plan.iter().all(is_a_row);
        require(self.fit.family.iter().all(is_planned), "the family's `plan` does not match the columns")?;
        let is_whole = |Member { weight, outputs, .. }: &Member| {
            (0.0..=1.0).contains(weight)
                && weight.is_normal()
                && outputs.len() == self.outputs.len()
                && outputs.iter().all(|output| output.1 > 0.0)
        };
        require(
            self.average.iter().all(is_whole),
            "a member of the average has a wrong weight or wrong outputs",
        )?;
        require(
            self.average.is_empty() || (self.inducing.is_none() && self.golden.is_none()),
            "only an exact model can be an average",
        )?;
        let (faults, features) = (&self.fit.faults, &self.fit.features);
        let are_known = faults
            .iter()
            .all(|fault| fault.inputs.len() == self.inputs.len() && fault.output < self.outputs.len())
            && features.iter().all(|&(Feature::Step { input, .. } | Feature::Peak { input, .. })| {
                input < self.inputs.len()
            });
        require(are_known, "a fault or a feature is in a column that the model lacks")?;
        require(self.jitter.is_none_or(|jitter| jitter >= 0.0), "`jitter` is negative")?;
        let mut coarsening = self.fit.budget.iter().flat_map(|spent| &spent.coarsening);
        let is_valid = |own: &Coarsening| own.share >= 0.0 && own.errors.iter().all(|&error| error > 0.0);
        require(coarsening.all(is_valid), "the budget's `coarsening` is negative")?;
        if let Some(Stored { points, weights, factor }) = &self.inducing {
            limits::INDUCING_POINTS.check(points.len())?;
            let is_shaped = |rows: &[Vec<f64>], width: &dyn Fn(usize) -> usize| {
                !rows.is_empty()
                    && rows.len() == points.len()
                    && rows.iter().enumerate().all(|(index, row)| row.len() == width(index))
            };
            let shaped = is_shaped(points, &|_| used)
                && is_shaped(weights, &|_| self.outputs.len())
                && is_shaped(factor, &|row| row + 1);
            require(shaped, "the inducing points, their weights and their factor do not match in size")?;
            require(
                factor.iter().all(|row| row[row.len() - 1] > 0.0),
                "the factor's diagonal is not positive",
            )?;
        }
        if let Some(golden) = &self.golden {
            let shared = |contents: &Self| {
                serde_json::to_string(&(
                    &contents.inputs,
                    &contents.outputs,
                    &contents.kernel,
                    &contents.noise,
                ))
                .ok()
            };
            let alike = shared(self) == shared(&golden.model)
                && golden.model.golden.is_none()
                && self.inducing.is_none();
            require(alike, "the unit does not match its golden model")?;
            golden.model.check()?;
        }
        Ok(())
    }

    pub fn spec(&self) -> Spec {
        let outputs = self.outputs.iter().map(|output| (output.mean.clone(), output.scale)).collect();
        Spec { kernel: self.kernel.clone(), noise: self.noise.clone(), outputs }
    }

    pub fn frame(&self) -> Frame {
        let used = self
            .inputs
            .iter()
            .enumerate()
            .filter(|(_, input)| !input.ignored)
            .map(|(number, input)| (number, input.origin));
        let knees = self.outputs.iter().map(|output| output.knee).collect();
        Frame {
            columns: self.inputs.iter().map(|input| input.name.clone()).collect(),
            used: used.collect(),
            knees,
            is_log_odds: self.fit.classes.is_some(),
        }
    }

    pub fn dataset(&self) -> Result<Dataset> {
        let Readings { x, y, noise } = self.readings.clone();
        let outputs: Vec<&String> = self.outputs.iter().map(|output| &output.name).collect();
        let noise = noise.map(|noise| Rows::from_columns(&[noise.name], vec![noise.values])).transpose()?;
        let mut inputs = Rows::from_columns(&self.frame().columns, x)?;
        for (column, input) in self.inputs.iter().enumerate().filter(|(_, input)| !input.labels.is_empty()) {
            inputs.relabel(column, &input.labels)?;
        }
        let y =
            y.into_iter().map(|column| column.into_iter().map(|y| y.unwrap_or(f64::NAN)).collect()).collect();
        Dataset::new(inputs, Rows::with_gaps(&outputs, y)?, noise)
    }
}

impl From<&Dataset> for Readings {
    fn from(data: &Dataset) -> Self {
        let noise = data
            .noise
            .as_ref()
            .map(|noise| KnownNoise { name: noise.names()[0].clone(), values: noise.columns()[0].clone() });
        let read = |column: &Vec<f64>| column.iter().map(|&y| (!y.is_nan()).then_some(y)).collect();
        Self {
            x: data.inputs.columns().to_vec(),
            y: data.targets.columns().iter().map(read).collect(),
            noise,
        }
    }
}

impl From<&WeightedPoints> for Stored {
    fn from(WeightedPoints { x, weights, factor }: &WeightedPoints) -> Self {
        let rows = |matrix: &Mat<f64>| matrix.row_iter().map(|row| row.iter().copied().collect()).collect();
        let factor =
            (0..factor.nrows()).map(|row| (0..=row).map(|column| factor[(row, column)]).collect()).collect();
        Self { points: rows(x), weights: rows(weights), factor }
    }
}

impl From<&Stored> for WeightedPoints {
    fn from(Stored { points, weights, factor }: &Stored) -> Self {
        let matrix = |rows: &[Vec<f64>]| {
            Mat::from_fn(rows.len(), rows[rows.len() - 1].len(), |row, column| {
                rows[row].get(column).copied().unwrap_or(0.0)
            })
        };
        Self { x: matrix(points), weights: matrix(weights), factor: matrix(factor) }
    }
}
