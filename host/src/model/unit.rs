//! Calibrates one unit of a production line from a golden model and the unit's own few readings.

use faer::Mat;

use super::Model;
use super::file::{Contents, Golden};
use crate::fit::Summary;
use crate::gp::{BOUNDLESS, WeightedPoints};
use crate::table::{Dataset, Rows, Table};
use crate::{Error, Result, Special};

impl Model {
    /// Keeps this model's one kernel, its noise and scaling, and conditions them on another unit's readings. With
    /// `on_top` the readings correct this model's curve, and otherwise they replace it. On a family's model they always
    /// correct it. The unit has this model's bounds, and is monotone where this one is.
    pub fn like(&self, readings: &Dataset, on_top: bool) -> Result<Self> {
        let named = |(input, direction): (usize, _)| (self.inputs()[input].name.clone(), direction);
        self.unshaped_like(readings, on_top)?
            .made_monotone(&Vec::from_iter(self.monotone().into_iter().map(named)))
    }

    fn unshaped_like(&self, readings: &Dataset, on_top: bool) -> Result<Self> {
        if self.golden.is_some() {
            return Err(Error::Fit(
                "that model is itself one unit's; give the golden model that it came from".into(),
            ));
        }
        Special::Classifier.refuse(&[(self.classes().is_some(), "be the golden model of a unit")])?;
        Special::Blank.refuse(&[(self.summary().blank.is_some(), "be the golden model of a unit")])?;
        let on_top = on_top || self.summary().family.is_some();
        let pick = |rows: &Rows, names: Vec<(&String, Option<f64>)>| {
            let column = |&(name, constant): &(&String, Option<f64>)| {
                rows.column(name)
                    .map(<[f64]>::to_vec)
                    .or_else(|missing| constant.map(|value| vec![value; rows.len()]).ok_or(missing))
            };
            Rows::with_gaps(
                &names.iter().map(|named| named.0).collect::<Vec<_>>(),
                names.iter().map(column).collect::<Result<_>>()?,
            )
        };
        let inputs = pick(
            &*self.labelled(&readings.inputs)?,
            self.inputs().iter().map(|input| (&input.name, input.ignored.then_some(input.low))).collect(),
        )?;
        let targets =
            pick(&readings.targets, self.outputs().iter().map(|output| (&output.name, None)).collect())?;
        let contents = Contents {
            jitter: None,
            average: vec![],
            fit: Summary { rows: inputs.len(), ..Summary::default() },
            readings: (&Dataset::new(inputs, targets, readings.noise.clone())?).into(),
            inducing: None,
            golden: Some(Box::new(Golden { on_top, model: self.contents.clone() })),
            grid: None,
            ..self.contents.clone()
        };
        Self::build(contents, true).map_err(|error| readings.inputs.locate(error))
    }

    /// A unit of a family that has been measured as planned, if this is a family's model. Its readings are drawn at random.
    pub(crate) fn typical_unit(&self) -> Option<Result<Self>> {
        let plan = &self.summary().family.as_ref()?.plan;
        Some((|| {
            let inputs = Rows::new(&self.input_names(), &Vec::from_iter(plan.iter().map(|own| &own.inputs)))?;
            let draw = |output: usize| Ok(self.sample(&inputs, output, false, 1, 0)?.remove(0));
            let names: Vec<&String> = self.outputs().iter().map(|output| &output.name).collect();
            let targets = Rows::from_columns(&names, (0..names.len()).map(draw).collect::<Result<_>>()?)?;
            self.unshaped_like(&Dataset::new(inputs, targets, None)?, true)
        })())
    }

    /// Reads the columns that [`like`](Self::like) takes from a table.
    pub fn unit_readings(&self, table: &Table, noise_column: Option<&str>) -> Result<Dataset> {
        Special::Classifier.refuse(&[(self.classes().is_some(), "be the golden model of a unit")])?;
        self.readings_in(table, noise_column, false)
    }

    fn readings_in(
        &self,
        table: &Table,
        noise_column: Option<&str>,
        needs_every_output: bool,
    ) -> Result<Dataset> {
        let (inputs, outputs) = (
            self.columns_in(table, self.outputs().len()),
            self.outputs().iter().map(|output| output.name.clone()),
        );
        let names: Vec<String> =
            inputs.iter().cloned().chain(outputs).chain(noise_column.map(str::to_owned)).collect();
        let may_lack = if needs_every_output { 0 } else { self.outputs().len() };
        let mut rows = self.read(table, &names, None, inputs.len()..inputs.len() + may_lack)?;
        let noise = noise_column.map(|_| rows.split_off(names.len() - 1));
        let targets = rows.split_off(inputs.len());
        Dataset::new(rows, targets, noise)
    }

    /// Reads further readings from a table, with their own noise if it has the model's column for that.
    pub fn more_readings(&self, table: &Table) -> Result<Dataset> {
        self.special()
            .map_or(Ok(()), |kind| kind.refuse(&[(!kind.can_learn(), "keep learning on the device")]))?;
        self.readings_in(
            table,
            self.noise_column().filter(|name| crate::table::find(table.names(), name).is_ok()),
            true,
        )
    }

    /// Whether this is a unit whose readings correct its golden model's curve.
    pub fn is_on_top(&self) -> bool {
        self.contents.golden.as_ref().is_some_and(|golden| golden.on_top)
    }

    /// The part of the posterior that comes from this model's own readings.
    pub(crate) fn own_basis(&self) -> WeightedPoints {
        let WeightedPoints { x, weights, factor } = &self.posterior.basis;
        let own = if self.is_on_top() { self.readings().inputs.len() } else { x.nrows() };
        WeightedPoints {
            x: x.subrows(0, own).to_owned(),
            weights: weights.subrows(0, own).to_owned(),
            factor: factor.submatrix(0, 0, own, own).to_owned(),
        }
    }
}

/// One basis whose mean is the sum of two, and whose variance is that of `unit` alone: the golden points
/// count as readings of boundless noise.
pub fn stacked(unit: &WeightedPoints, golden: &WeightedPoints) -> WeightedPoints {
    let (own, all) = (unit.x.nrows(), unit.x.nrows() + golden.x.nrows());
    let stack = |top: &Mat<f64>, bottom: &Mat<f64>| {
        Mat::from_fn(all, top.ncols(), |row, column| {
            if row < own { top[(row, column)] } else { bottom[(row - own, column)] }
        })
    };
    let entry = |row: usize, column: usize| {
        if row < own && column <= row {
            unit.factor[(row, column)]
        } else if row == column {
            BOUNDLESS
        } else {
            0.0
        }
    };
    WeightedPoints {
        x: stack(&unit.x, &golden.x),
        weights: stack(&unit.weights, &golden.weights),
        factor: Mat::from_fn(all, all, entry),
    }
}
