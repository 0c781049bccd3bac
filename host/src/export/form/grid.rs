//! The form of a monotone model: its own grid, in the chip's floats.

use kriglet::form::grid::GridFloat;

use super::{Checked, ChipForm, Estimate, Replayed};
use crate::export::agreement::{Probes, WITH_ROOM};
use crate::export::format::Format;
use crate::export::{Chip, Options, Precision};
use crate::model::monotone::{self, grid::Asked};
use crate::{Error, Model, Result};

pub struct Grid {
    pub format: Format,
    /// The columns of the inputs that it uses.
    pub columns: Vec<usize>,
    pub stored: monotone::grid::Grid,
}

impl Grid {
    /// The grid in the narrowest floats, and with the fewest origins, that agree.
    pub fn new(model: &Model, stored: &monotone::grid::Grid, options: &Options) -> Result<Checked<Self>> {
        let (probes, own) = (Probes::new(model, model)?, model.inputs().iter().map(|input| input.origin));
        let columns: Vec<usize> = model.posterior.prior.frame.used.iter().map(|used| used.0).collect();
        let precisions = [Precision::Single, Precision::DoubleInterface]
            .into_iter()
            .filter(|&own| own >= options.precision);
        let mut formats = precisions.flat_map(|precision| {
            let format = move |origins| Format {
                precision,
                chip: options.chip,
                mean_only: options.mean_only,
                origins,
            };
            [vec![0.0; model.inputs().len()], own.clone().collect()].map(format)
        });
        let checked = |format| {
            let form = Self { format, columns: columns.clone(), stored: stored.clone() };
            let error = probes.worst(&*form.replay().ok()?, &form.format, WITH_ROOM)?;
            Some(Checked { form, error })
        };
        formats
            .find_map(checked)
            .ok_or_else(|| Error::Export("the grid does not agree with the host, even in f64".into()))
    }

    fn origins(&self) -> Vec<f64> {
        self.columns.iter().map(|&column| self.format.origins[column]).collect()
    }

    /// Each input's knots as the chip holds them: where each is, and its rate.
    pub fn knots(&self) -> Vec<Vec<[f64; 2]>> {
        fn of<T: GridFloat>(grid: &Grid) -> Vec<Vec<[f64; 2]>> {
            let knots =
                grid.stored.load::<T>(&grid.origins()).expect("a grid that agrees has been loaded").knots;
            knots
                .iter()
                .map(|own| own.iter().map(|knot| [knot.at.into(), knot.rate.into()]).collect())
                .collect()
        }
        if self.format.precision == Precision::Single { of::<f32>(self) } else { of::<f64>(self) }
    }

    fn replay_in<T: GridFloat>(&self) -> Result<Box<Replayed<'_>>> {
        let loaded =
            self.stored.load::<T>(&self.origins()).ok_or(Error::Rounding(self.format.arithmetic()))?;
        let asked = if self.format.mean_only { Asked::Mean } else { Asked::Prediction };
        Ok(Box::new(move |row| {
            let x: Vec<f64> = self.columns.iter().map(|&column| self.format.passed(row, column)).collect();
            Ok(vec![loaded.answer(&x, asked)?])
        }))
    }
}

impl ChipForm for Grid {
    fn format(&self) -> &Format {
        &self.format
    }

    fn describe(&self) -> String {
        let knots: Vec<String> = self.stored.shape().iter().map(usize::to_string).collect();
        format!("a monotone grid of {} knots in {}", knots.join(" x "), self.format.precision.inner())
    }

    fn constant_bytes(&self) -> usize {
        monotone::bytes(&self.stored.shape(), self.format.mean_only, self.format.precision.word_bytes())
    }

    fn estimate(&self, chip: Chip) -> Estimate {
        // Measured with `kriglet run`: the bytes of any software floats, and the cycles of one float step and of one line.
        let (shape, is_single) = (self.stored.shape(), self.format.precision == Precision::Single);
        let [routines, float, line] = match chip {
            _ if chip == Chip::M7 || (chip.has_fpu() && is_single) => [0, 2, 10],
            Chip::M0 => [if is_single { 1500 } else { 3500 }, if is_single { 90 } else { 200 }, 70],
            _ => [if is_single { 1300 } else { 2500 }, if is_single { 50 } else { 110 }, 16],
        };
        let (inputs, channels) = (shape.len(), if self.format.mean_only { 1 } else { 3 });
        let search: usize =
            shape.iter().map(|knots| 14 * knots.next_power_of_two().ilog2() as usize + 40).sum();
        let lines = channels * ((1 << inputs) - 1);
        let flash_bytes = routines + 260 * inputs + 110 * channels + 40 * lines + self.constant_bytes();
        Estimate { flash_bytes, cycles: (20 + search + 3 * float * (inputs + 1) + line * lines) as u64 }
    }

    fn replay(&self) -> Result<Box<Replayed<'_>>> {
        if self.format.precision == Precision::Single {
            self.replay_in::<f32>()
        } else {
            self.replay_in::<f64>()
        }
    }
}
