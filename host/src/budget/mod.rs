//! Sizes a model for a chip, with a budget of flash or cycles or with none: a loop over fitting, exporting and emulating.

mod coarsen;
mod contest;
mod kept;
mod ladder;
mod special;
mod teacher;

pub use kept::{Kept, OnChip, Size};

use crate::emulator::{self, TIMEOUT};
use crate::export::{self, Chip, Estimate, Export, Form};
use crate::fit::{self, AVERAGED_INPUTS, Spent};
use crate::table::Dataset;
use crate::{Advice, Error, Model, Note, Refusal, Result, Special};
use contest::Contest;
use teacher::Taught;

/// A budget that leaves more than so many times the error of no budget gets a warning,
const FAR_WORSE: f64 = 2.0;
/// which names one that leaves no more than this.
const NEAR_ENOUGH: f64 = 1.25;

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
    /// What to spend it on. By default one or two inputs get a table, unless a kernel sum does clearly better.
    pub form: Form,
}

/// What an export was measured to take.
#[derive(Clone, Copy, Default)]
struct Used {
    flash_bytes: usize,
    /// At worst, if cycles are limited.
    cycles: Option<u64>,
}

/// What one form makes of a budget.
enum Outcome {
    Fits {
        model: Box<Model>,
        /// Its error, as a multiple of that with no budget.
        times: f64,
        /// If that is far worse, the least that would do.
        enough: Option<Used>,
    },
    /// Even the smallest takes this much.
    TooSmall(Used),
}

impl Budget {
    /// The best model that fits. A table is that of the unbudgeted model, made coarser. A kernel sum has as many points,
    /// or as large a network, as fit.
    pub fn fit(&self, data: &Dataset, options: &fit::Options) -> Result<Model> {
        if options.points.is_some() || (self.flash_bytes.is_none() && self.cycles.is_none()) {
            return Err(Refusal::BudgetOrPoints.into());
        }
        let budget =
            Self { flash_bytes: self.flash_bytes.map(|bytes| bytes.min(self.chip.flash_bytes())), ..*self };
        match special(data, options, self.form)? {
            Some(Special::Classifier) => return budget.classifier(data, options),
            Some(Special::Monotone) => return budget.announced(budget.monotone(data, options)?),
            Some(Special::Family) => return budget.announced(budget.family(data, options)?),
            Some(kind) => kind.refuse(&[(true, "take a budget; its number of points sets its size")])?,
            None => {}
        }
        let taught = Taught::new(data, options)?;
        let has_table = self.form == Form::Table
            || (self.form == Form::Auto && taught.model.used_inputs() <= AVERAGED_INPUTS);
        let table = has_table.then(|| budget.coarsen(&taught.model)).transpose()?;
        let is_settled =
            self.form == Form::Table || matches!(table, Some(Outcome::Fits { times: ..=NEAR_ENOUGH, .. }));
        let model = taught.model.clone();
        let sum = || match taught.teacher()? {
            Some(teacher) => Contest::run(&budget, &teacher),
            None => budget.as_it_is(model),
        };
        match table {
            Some(table) if is_settled => budget.announced(table),
            Some(table) => budget.announced(budget.better(table, sum()?)),
            None => budget.announced(sum()?),
        }
    }

    /// For a model that cannot be made smaller.
    fn as_it_is(&self, mut model: Model) -> Result<Outcome> {
        let used = self.used_by(&Export::new(&model, self.export_options(Form::Sum))?)?;
        model.summary_mut().budget = Some(self.spent(used));
        Ok(if self.allows(used) {
            Outcome::Fits { model: Box::new(model), times: 1.0, enough: None }
        } else {
            Outcome::TooSmall(used)
        })
    }

    /// The two are scored on different rows, so a sum must be clearly better.
    fn better(&self, table: Outcome, sum: Outcome) -> Outcome {
        const CLEARLY: f64 = 1.1;
        let least =
            |both: [Option<Used>; 2]| both.into_iter().flatten().min_by_key(|&used| self.strain(used));
        match (table, sum) {
            (
                Outcome::Fits { model, times, enough },
                Outcome::Fits { model: sum, times: sum_times, enough: sum_enough },
            ) => {
                let (model, times) =
                    if CLEARLY * sum_times < times { (sum, sum_times) } else { (model, times) };
                Outcome::Fits { model, times, enough: least([enough, sum_enough]) }
            }
            (Outcome::TooSmall(table), Outcome::TooSmall(sum)) => {
                Outcome::TooSmall(least([Some(table), Some(sum)]).unwrap_or(table))
            }
            (Outcome::TooSmall(_), fits) | (fits, Outcome::TooSmall(_)) => fits,
        }
    }

    /// The model, whose first note says so if the budget has cost it much.
    fn announced(&self, outcome: Outcome) -> Result<Model> {
        let (mut model, times, enough) = match outcome {
            Outcome::Fits { model, times, enough } => (*model, times, enough),
            Outcome::TooSmall(smallest) => return Err(self.too_small(smallest)),
        };
        if times > FAR_WORSE {
            let near = match enough {
                Some(_) => format!("a larger one comes within {:.0}% of it", 100.0 * (NEAR_ENOUGH - 1.0)),
                None => format!("no budget on an {} comes near that", self.chip),
            };
            let text =
                format!("within this budget the error is {times:.1} times that with no budget; {near}");
            let note = Note::advising(text, self.raised_to(enough));
            model.summary_mut().notes.insert(0, note);
        }
        Ok(model)
    }

    /// The budget that allows this much, with a little to spare.
    fn raised_to(&self, used: Option<Used>) -> Advice {
        let spare = |count: u64| count + count / 50;
        let needed = used.map(|Used { flash_bytes, cycles }| {
            Estimate { flash_bytes: spare(flash_bytes as u64) as usize, cycles: spare(cycles.unwrap_or(0)) }
                .rounded()
        });
        Advice::RaiseBudget {
            flash_bytes: self.flash_bytes.zip(needed).map(|(most, needed)| most.max(needed.flash_bytes)),
            cycles: self.cycles.zip(needed).map(|(most, needed)| most.max(needed.cycles)),
        }
    }

    /// The millionths of the tighter limit that this takes.
    fn strain(&self, used: Used) -> u64 {
        let flash = self.flash_bytes.map(|most| (used.flash_bytes as u64, most as u64));
        let shares = flash.into_iter().chain(used.cycles.zip(self.cycles));
        shares.map(|(used, most)| used * 1_000_000 / most.max(1)).max().unwrap_or(0)
    }

    fn allows(&self, used: Used) -> bool {
        self.flash_bytes.is_none_or(|most| used.flash_bytes <= most)
            && self.cycles.is_none_or(|most| used.cycles <= Some(most))
    }

    /// No estimate is too large by as much as a half.
    fn might_allow(&self, Estimate { flash_bytes, cycles }: Estimate) -> bool {
        self.allows(Used { flash_bytes: flash_bytes / 2, cycles: Some(cycles / 2) })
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

    fn too_small(&self, Used { flash_bytes, cycles }: Used) -> Error {
        Refusal::BudgetTooSmall { flash_bytes, cycles, chip: self.chip, mean_only: self.mean_only }.into()
    }
}

/// The kind of model that a fit will give, unless it is a plain regression. Fails if that cannot have this `form`.
fn special(data: &Dataset, options: &fit::Options, form: Form) -> Result<Option<Special>> {
    Ok(match () {
        () if data.has_classes() => Some(Special::Classifier),
        () if options.drift.is_some() => Some(Special::Drifting),
        () if !options.monotone.is_empty() => {
            Special::Monotone.refuse(&[(form == Form::Sum, "be a kernel sum, which has no guarantee")])?;
            Some(Special::Monotone)
        }
        () => options.unit.as_ref().map(|_| Special::Family),
    })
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
