//! Fits a model into a chip's flash or a control loop's time: a loop over fitting, exporting and emulating.

mod coarsen;
mod points;

use crate::emulator::{self, TIMEOUT};
use crate::export::{self, Chip, Export, Form};
use crate::fit::{self, Spent};
use crate::model::sound;
use crate::table::Dataset;
use crate::{Error, Model, Result};

/// What a model may take. At least one of the two limits must be given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// Bytes of code and constants, as linked.
    pub flash_bytes: Option<usize>,
    /// Cycles for one prediction, at worst, with no wait states.
    pub cycles: Option<u64>,
    /// The chip.
    pub chip: Chip,
    /// Whether only the mean is to be exported.
    pub mean_only: bool,
    /// What to spend it on. By default that is a table for one or two inputs, and otherwise a kernel sum.
    pub form: Form,
}

/// What an export was measured to take.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Used {
    flash_bytes: usize,
    /// At worst, if cycles are limited.
    cycles: Option<u64>,
}

impl Budget {
    /// The best model that fits. A table is that of the unbudgeted model, made coarser. A kernel sum gets the kernel,
    /// unless the options name one, and the number of points that suit the budget.
    pub fn fit(&self, data: &Dataset, options: &fit::Options) -> Result<Model> {
        if options.points.is_some() || (self.flash_bytes.is_none() && self.cycles.is_none()) {
            return Err(Error::Fit("a budget is --flash or --cycles, and it chooses --points itself".into()));
        }
        let budget =
            Self { flash_bytes: self.flash_bytes.map(|bytes| bytes.min(self.chip.flash_bytes())), ..*self };
        let varies = |column: &&Vec<f64>| options.fixed || column.iter().any(|&x| x != column[0]);
        sound::fit(data, options, |data| {
            let options = fit::Options { keep_all: true, ..options.clone() };
            match (self.form, data.inputs().columns().iter().filter(varies).count()) {
                (Form::Table, _) | (Form::Auto, ..=2) => budget.coarsen(Model::fit(data, &options)?),
                _ => budget.spend_on_points(data, &fit::Options { one_kernel: true, ..options }),
            }
        })
    }

    fn allows(&self, used: Used) -> bool {
        self.flash_bytes.is_none_or(|most| used.flash_bytes <= most)
            && self.cycles.is_none_or(|most| used.cycles <= Some(most))
    }

    fn export_options(&self, form: Form) -> export::Options {
        export::Options { chip: self.chip, mean_only: self.mean_only, form, ..Default::default() }
    }

    /// Links the export, and runs it if cycles count.
    fn used_by(&self, export: &Export) -> Result<Used> {
        if self.cycles.is_none() {
            return Ok(Used { flash_bytes: export.compile()?.footprint.flash_bytes, cycles: None });
        }
        let run = emulator::run(export, &emulator::usual_queries(export.model(), 1), TIMEOUT)?;
        Ok(Used { flash_bytes: run.footprint.flash_bytes, cycles: Some(run.cost.worst_cycles) })
    }

    fn spent(&self, Used { flash_bytes, cycles }: Used) -> Spent {
        let (chip, mean_only) = (self.chip.to_string(), self.mean_only);
        Spent { chip, mean_only, flash_bytes, cycles, held_out: None, unlimited: None, coarsening: None }
    }

    fn too_small(&self, smallest: Used) -> Error {
        let time = smallest.cycles.map(|cycles| format!(" and {cycles} cycles")).unwrap_or_default();
        let advice = if self.mean_only { "raise the budget" } else { "raise the budget, or try --mean-only" };
        Error::Fit(format!(
            "no model fits: the smallest takes {} bytes{time} on an {}; {advice}",
            smallest.flash_bytes, self.chip
        ))
    }
}

/// A size such as `8192`, `8KiB`, `8k` or `1.5 MiB`, in bytes. As on a chip's data sheet, a K is 1024.
pub fn parse_size(text: &str) -> Result<usize> {
    let (number, unit) = text
        .trim()
        .split_at(text.trim().find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.trim().len()));
    let unit = match unit.trim().to_lowercase().as_str() {
        "" | "b" => Some(1.0),
        "k" | "kb" | "kib" => Some(1024.0),
        "m" | "mb" | "mib" => Some(1024.0 * 1024.0),
        _ => None,
    };
    let bytes = number.parse::<f64>().ok().zip(unit).map(|(number, unit)| (number * unit) as usize);
    bytes.ok_or_else(|| Error::Input(format!("`{text}` is not a size; give bytes, or such as 8KiB")))
}
