//! Readings on their way through a chip that learns.

use super::calls::{Call, Reply};
use crate::export::{Export, Learning, Reference};
use crate::table::Dataset;
use crate::{Error, Refusal, Result};

/// A window's origin moves once an input is this many spans of its training range from the middle of that.
const SPANS_BEFORE_SHIFT: f64 = 2.5;

/// The calls that start a state and give it readings.
pub struct Stream {
    pub calls: Vec<Call>,
    /// What is to be taken off each input afterwards.
    pub origins: Vec<f64>,
}

/// What the chip made of the readings.
pub struct Outcome {
    /// The host's own posterior of those that it took and kept, if there were any readings.
    pub host: Option<Box<dyn Reference>>,
    pub refused: Vec<usize>,
    pub gaps: Vec<usize>,
    pub learned: Vec<Vec<f64>>,
}

impl Stream {
    /// A window that can shift its origin follows its inputs, as firmware would with its clock. It takes two readings
    /// in a row that lie together, so that one glitch moves nothing.
    pub fn new(export: &Export, readings: Option<&Dataset>) -> Result<Self> {
        let (model, learning) = (export.model(), export.options().learning);
        let mut stream =
            Self { calls: learning.iter().map(|_| Call::Init).collect(), origins: export.origins().to_vec() };
        export.inverse().into_iter().for_each(|along| stream.origins[along] = 0.0);
        let Some(readings) = readings else { return Ok(stream) };
        let is_window = match learning {
            None => {
                return Err(Refusal::ReadingsWithoutLearning.into());
            }
            Some(learning) => matches!(learning, Learning::Window { .. }),
        };
        let targets = model.outputs().iter().map(|output| readings.targets().column(&output.name));
        let mut columns = targets.collect::<Result<Vec<_>>>()?;
        columns.extend(readings.noise.iter().map(|noise| &noise.columns()[0][..]));
        let rows = model.full_rows(readings.inputs())?;
        for (index, row) in rows.iter().enumerate() {
            let drift = |(column, input): (usize, &crate::model::Input)| {
                let middle =
                    input.low.midpoint(input.high) - export.origins()[column] + stream.origins[column];
                let (drift, span) = (row[column] - middle, input.high - input.low);
                let is_followed =
                    rows.get(index + 1).is_some_and(|next| (next[column] - middle) / drift > 0.5);
                let is_far = span > 0.0 && drift.abs() > SPANS_BEFORE_SHIFT * span;
                let can_shift = is_window && model.is_stationary_along(column);
                if can_shift && is_far && is_followed { export.precision().carried(drift) } else { 0.0 }
            };
            let by: Vec<f64> = model.inputs().iter().enumerate().map(drift).collect();
            if by.iter().any(|&by| by != 0.0) {
                crate::trace::add_into(&mut stream.origins, &by);
                stream.calls.push(Call::Shift(by));
            }
            let reading = stream.passed(row).into_iter().chain(columns.iter().map(|column| column[index]));
            stream.calls.push(Call::Observe(reading.collect()));
        }
        Ok(stream)
    }

    /// Lets a window that tunes itself take so many runs of `steps`, and asks what it has learned.
    pub fn refined(mut self, export: &Export, runs: usize, steps: u8) -> Self {
        if let Some(Learning::SelfTuning { .. }) = export.options().learning {
            let outputs = export.model().outputs().len();
            self.calls.extend(std::iter::repeat_n(Call::Refine(steps), runs * outputs));
            self.calls.extend((0..outputs as u8).map(Call::Learned));
        }
        self
    }

    /// A row of inputs as firmware would now pass it.
    pub fn passed(&self, row: &[f64]) -> Vec<f64> {
        row.iter().zip(&self.origins).map(|(x, origin)| x - origin).collect()
    }

    pub fn outcome(&self, export: &Export, readings: Option<&Dataset>, replies: &[Reply]) -> Result<Outcome> {
        let is_window = matches!(export.options().learning, Some(Learning::Window { .. }));
        let first = if is_window { export.model().points() } else { 0 };
        let (mut held, mut refused, mut row) = ((0..first).collect::<Vec<_>>(), Vec::new(), 0);
        let (mut gaps, mut learned) = (Vec::new(), Vec::new());
        for (call, &Reply { status, leaving, ref values, .. }) in self.calls.iter().zip(replies) {
            match call {
                Call::Observe(_) if status < 0 => refused.push(row),
                Call::Observe(_) => {
                    leaving.map(|leaving| held.remove(leaving));
                    held.push(first + row);
                }
                Call::Shift(_) if status > 0 => {
                    held.clear();
                    gaps.push(row);
                }
                _ if status < 0 => {
                    return Err(Error::Firmware(format!(
                        "the chip failed at {call:?}, with status {status}"
                    )));
                }
                Call::Learned(_) => learned.push(values.clone()),
                _ => {}
            }
            row += usize::from(matches!(call, Call::Observe(_)));
        }
        let host = readings
            .and_then(|readings| export.after(readings, (&held, &learned)))
            .or_else(|| export.at_the_start());
        Ok(Outcome { host: host.transpose()?, refused, gaps, learned })
    }
}
