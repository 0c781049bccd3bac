//! What a model answers, in the targets' own units.

use std::borrow::Cow;

use faer::{Mat, MatRef};
use kriglet::Prediction;
use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Input, Model};
use crate::gp::{Answers, Average, Batch, Posterior};
use crate::table::{self, Roles, Rows};
use crate::{Error, Result};

/// What a model expects at one row of inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// A prediction for each output.
    pub outputs: Vec<Prediction<f64>>,
    /// Whether any input is beyond the range of the readings.
    pub outside: bool,
}

impl Model {
    /// Every input column of the queries, with the ignored ones filled in.
    pub(crate) fn full_rows(&self, queries: &Rows) -> Result<Vec<Vec<f64>>> {
        let queries = self.labelled(queries)?;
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

    /// Reads the columns that [`predict`](Self::predict) takes from a table.
    pub fn queries(&self, table: &table::Table) -> Result<Rows> {
        self.read(table, &self.columns_in(table, 0), self.noise_column(), 0..0)
    }

    /// Reads these columns, which start with inputs and have any `targets` at these places.
    pub(super) fn read(
        &self,
        table: &table::Table,
        names: &[String],
        optional: Option<&str>,
        targets: std::ops::Range<usize>,
    ) -> Result<Rows> {
        let is_labelled = |&place: &usize| {
            self.inputs().iter().any(|input| input.name == names[place] && !input.labels.is_empty())
        };
        let roles =
            Roles { labelled: (0..names.len()).filter(is_labelled).collect(), named: vec![], targets };
        let mut rows = table.rows_as(names, optional, &roles)?;
        self.inputs()
            .iter()
            .try_for_each(|input| rows.refuse_day_numbers(&input.name, input.low..=input.high))?;
        self.relabel(&mut rows).map(|()| rows)
    }

    fn relabel(&self, rows: &mut Rows) -> Result<()> {
        for input in self.inputs().iter().filter(|input| !input.labels.is_empty() && !input.ignored) {
            rows.relabel(table::find(rows.names(), &input.name).map_err(Error::Input)?, &input.labels)?;
        }
        Ok(())
    }

    /// The rows with their labels numbered as the model's are.
    pub(super) fn labelled<'a>(&self, rows: &'a Rows) -> Result<Cow<'a, Rows>> {
        let mut rows = Cow::Borrowed(rows);
        if self.inputs().iter().any(|input| !input.labels.is_empty()) {
            self.relabel(rows.to_mut())?;
        }
        Ok(rows)
    }

    /// The rows as the GPs take them.
    pub(crate) fn framed(&self, rows: &Rows) -> Result<Mat<f64>> {
        self.posterior.prior.frame.select(&*self.labelled(rows)?)
    }

    /// The GPs that answer.
    pub(crate) fn posteriors(&self) -> Vec<&Posterior> {
        self.average.as_ref().map_or(vec![&self.posterior], |average| {
            average.parts.iter().map(|part| &part.posterior).collect()
        })
    }

    /// What `ask` gets from those GPs, averaged, on the scale that they learn on.
    pub(crate) fn warped_answers(
        &self,
        x: MatRef<'_, f64>,
        ask: impl Fn(&Posterior, MatRef<'_, f64>) -> Vec<Answers>,
    ) -> Vec<Answers> {
        match &self.average {
            Some(average) => average.answers(x, |posterior, x, _| ask(posterior, x)),
            None => ask(&self.posterior, x),
        }
    }

    /// The same in the targets' own units, or else a monotone model's own answers. No bounds hold them yet.
    pub(crate) fn unbounded_answers(
        &self,
        x: MatRef<'_, f64>,
        ask: impl Fn(&Posterior, MatRef<'_, f64>) -> Vec<Answers>,
    ) -> Vec<Answers> {
        self.grid_answers(x)
            .unwrap_or_else(|| self.posterior.prior.frame.unwarped(self.warped_answers(x, ask)))
    }

    /// The GPs' answers, before any grid or bounds. A `noise` is in the units of the first output, and takes the place of
    /// the model's.
    pub(super) fn unshaped_answers(&self, x: MatRef<'_, f64>, noise: Option<&[f64]>) -> Vec<Answers> {
        let (frame, mut answers) =
            (&self.posterior.prior.frame, self.warped_answers(x, |posterior, x| posterior.predict(x, None)));
        for (row, &noise) in answers.iter_mut().zip(noise.unwrap_or_default()) {
            let Ok(row) = row else { continue };
            let noise = frame.warp(0).warp_noise(row[0].mean, noise);
            row.iter_mut()
                .zip(self.outputs())
                .for_each(|(answer, output)| answer.std = answer.latent_std.hypot(output.scale * noise));
        }
        frame.unwarped(answers)
    }

    /// The model's answers at these inputs, likewise.
    pub(crate) fn answers(&self, x: MatRef<'_, f64>, noise: Option<&[f64]>) -> Vec<Answers> {
        let with_noise = |mut answers: Vec<Answers>| {
            for (row, &noise) in answers.iter_mut().zip(noise.unwrap_or_default()) {
                row.iter_mut().flatten().for_each(|answer| answer.std = answer.latent_std.hypot(noise));
            }
            answers
        };
        let mut answers = self.grid_answers(x).map_or_else(|| self.unshaped_answers(x, noise), with_noise);
        answers.iter_mut().flatten().for_each(|row| self.hold(row));
        answers
    }

    /// The inputs to look for in a table that has `others` columns besides. An ignored one need not be there.
    pub(super) fn columns_in(&self, table: &table::Table, others: usize) -> Vec<String> {
        let by_position = !table.has_header() && table.names().len() == self.inputs().len() + others;
        let is_there =
            |input: &&Input| !input.ignored || by_position || table::find(table.names(), &input.name).is_ok();
        self.inputs().iter().filter(is_there).map(|input| input.name.clone()).collect()
    }

    /// The answer at each row. Columns match by name. If the [noise column](Self::noise_column) is among them,
    /// it takes the place of the model's noise.
    pub fn predict(&self, queries: &Rows) -> Result<Vec<Answer>> {
        let (queries, used) = (self.labelled(queries)?, self.inputs().iter().filter(|input| !input.ignored));
        let ranges = used
            .map(|input| Ok((queries.column(&input.name)?, input.low..=input.high)))
            .collect::<Result<Vec<_>>>()?;
        let noise = self.noise_column().and_then(|name| queries.column(name).ok());
        let answers = self.answers(self.posterior.prior.frame.select(&queries)?.as_ref(), noise);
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
    /// posterior, or with `prior` from before any readings. Each of an average's is from one of its members.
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
        let weights = self
            .average
            .as_ref()
            .map_or(vec![1.0], |average| average.parts.iter().map(|part| part.weights[output]).collect());
        let weights =
            WeightedIndex::new(weights).expect("each output has readings, and each member a weight");
        let sources: Vec<usize> =
            Xoshiro256PlusPlus::seed_from_u64(seed).sample_iter(weights).take(count).collect();
        let (x, warp, mut draws) =
            (self.framed(at)?, self.posterior.prior.frame.warp(output), vec![vec![]; count]);
        for (source, posterior) in self.posteriors().into_iter().enumerate() {
            let slots: Vec<usize> = (0..count).filter(|&slot| sources[slot] == source).collect();
            let own =
                posterior.sample(x.as_ref(), output, prior, slots.len(), seed.wrapping_add(source as u64));
            for (slot, draw) in slots.into_iter().zip(own.map_err(|error| at.locate(error))?) {
                draws[slot] =
                    draw.into_iter().map(|place| warp.unwarp(place).clamp(f64::MIN, f64::MAX)).collect();
            }
        }
        Ok(draws)
    }

    /// For each reading and each output, the reading less what the other readings predict for it, with the
    /// standard deviation expected of that. Both are NaN for an output that the row lacks. A compressed model hardly
    /// depends on any one reading, so it gives its plain residuals.
    pub fn leave_one_out(&self) -> Result<Vec<Vec<(f64, f64)>>> {
        let (readings, prior) = (self.readings(), &self.posterior.prior);
        let mut batch = Batch::new(&readings, &prior.frame)?;
        let answers = match &self.average {
            Some(average) => average.leave_one_out(&batch),
            None if self.is_compressed() => self.posterior.predict(batch.x.as_ref(), batch.noise.as_deref()),
            None if batch.has_gaps() => {
                let (beneath, mut own) = (self.beneath(&batch.x)?, Average::default());
                batch.y -= &beneath;
                own.add(1.0, prior, &[], &batch)?;
                let mut answers = own.leave_one_out(&batch);
                for (answers, beneath) in answers.iter_mut().zip(beneath.row_iter()) {
                    answers
                        .iter_mut()
                        .flatten()
                        .zip(beneath.iter())
                        .for_each(|(answer, beneath)| answer.mean += beneath);
                }
                answers
            }
            None => self.posterior.leave_one_out(batch.y.as_ref()),
        };
        // A grid is taken to move the answer of the other readings as far as it moves that of all.
        let x = self.framed(&readings.inputs)?;
        let shaped =
            self.grid_answers(x.as_ref()).map(|held| (self.unshaped_answers(x.as_ref(), None), held));
        let errors = |(row, answers): (usize, Answers)| {
            let (shift, wider) = match &shaped {
                Some((free, held)) => {
                    let (free, held) = (free[row].clone()?[0], held[row].clone()?[0]);
                    (held.mean - free.mean, (held.std.powi(2) - free.std.powi(2)).max(0.0).sqrt())
                }
                None => (0.0, 0.0),
            };
            let error =
                |(output, answer): (usize, Prediction<f64>)| match readings.targets.columns()[output][row] {
                    y if y.is_nan() => Ok((y, y)),
                    y => prior.frame.warp(output).prediction(answer).map(|answer| {
                        (y - self.outputs()[output].held(answer.mean + shift), answer.std.hypot(wider))
                    }),
                };
            answers?.into_iter().enumerate().map(error).collect()
        };
        Ok(answers.into_iter().enumerate().map(errors).collect::<kriglet::Result<_>>()?)
    }

    /// What a unit's golden model adds to its prior mean, which is nothing unless it is on top of that.
    fn beneath(&self, x: &Mat<f64>) -> Result<Mat<f64>> {
        let golden = self.golden.as_ref().filter(|_| self.is_on_top());
        golden.map_or_else(|| Ok(Mat::zeros(x.nrows(), self.outputs().len())), |golden| golden.departures(x))
    }

    /// How far the one kernel's mean is from its prior mean, on the scale that it is learned on.
    pub(super) fn departures(&self, x: &Mat<f64>) -> Result<Mat<f64>> {
        let points = self.posterior.prior.points(&[], x.as_ref()).checked()?;
        let answers = self.posterior.predict(x.as_ref(), None).into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(Mat::from_fn(x.nrows(), self.outputs().len(), |row, output| {
            answers[row][output].mean - points.mean(output)[row]
        }))
    }
}
