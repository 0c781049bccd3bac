//! Picks the cheapest form that agrees with the host.

use super::agreement::Probes;
use super::emit::fingerprint;
use super::form::grid::Grid;
use super::form::sum::Sum;
use super::form::table::{MOST_INPUTS, Table};
use super::form::{Checked, ChipForm, Estimate};
use super::format::Format;
use super::{Arithmetic, Chip, Options, Precision};
use crate::fit::Coarsening;
use crate::{Advice, Error, Model, NoTable, Note, Refusal, Result};

/// A table of one or two inputs may be this large for the sake of its speed, even if the kernel sum is smaller.
const MODEST_BYTES: usize = 32 << 10;

/// Which form to export.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// The cheapest that agrees with the host
    #[default]
    Auto,
    /// Polynomial pieces, for up to three inputs
    Table,
    /// The kernel, summed over the model's points
    Sum,
}

pub enum Chosen {
    Sum(Sum),
    /// With the kernel sum behind it, if there is one for this chip and this interface.
    Table(Table, Option<Sum>),
    Grid(Grid),
}

pub struct Selection {
    pub chosen: Checked<Chosen>,
    /// Why the other form is missing, where a user would wonder.
    pub note: Option<Note>,
}

impl Chosen {
    /// The form that answers predictions.
    pub fn main(&self) -> &dyn ChipForm {
        match self {
            Self::Sum(sum) => sum,
            Self::Table(table, _) => table,
            Self::Grid(grid) => grid,
        }
    }

    pub fn table(&self) -> Option<&Table> {
        match self {
            Self::Table(table, _) => Some(table),
            _ => None,
        }
    }

    pub fn grid(&self) -> Option<&Grid> {
        match self {
            Self::Grid(grid) => Some(grid),
            _ => None,
        }
    }

    pub fn sum(&self) -> Option<&Sum> {
        match self {
            Self::Sum(sum) => Some(sum),
            Self::Table(_, sum) => sum.as_ref(),
            Self::Grid(_) => None,
        }
    }
}

/// The error that the options accept, or else that a budget has left the model with.
pub fn coarsening(model: &Model, options: &Options) -> Result<Coarsening> {
    let (errors, outputs) = (options.tolerance.clone(), model.outputs().len());
    if ![0, 1, outputs].contains(&errors.len())
        || !errors.iter().all(|error| error.is_finite() && *error > 0.0)
    {
        return Err(Refusal::Tolerances { outputs }.into());
    }
    let budget =
        model.summary().budget.as_ref().filter(|_| options.form != Form::Sum && options.learning.is_none());
    let budgeted = budget.and_then(|spent| spent.coarsening.clone()).filter(|_| errors.is_empty());
    Ok(budgeted.unwrap_or(Coarsening { errors, share: 0.0 }))
}

/// The cheapest sum that agrees, unless it is larger than the chip.
fn sum(model: &Model, options: &Options, probes: &Probes) -> Result<Checked<Sum>> {
    let (points, chip) = (model.points(), options.chip);
    let require_room = |sum: &Sum| match sum.constant_bytes() {
        bytes if bytes <= chip.flash_bytes() => Ok(()),
        bytes => Err(Refusal::SumTooLarge {
            points,
            bytes,
            chip,
            mean_only: options.mean_only,
            could_be_table: model.used_inputs() < MOST_INPUTS,
        }
        .into()),
    };
    require_room(&Sum::plain(model, options))?;
    let found = Sum::cheapest(model, options, probes)?;
    require_room(&found.form).map(|()| found)
}

/// The first table that rounding does not spoil. `like` is a format whose interface it must have.
pub fn table(
    model: &Model,
    options: &Options,
    coarsening: &Coarsening,
    like: Option<&Format>,
    most_bytes: impl Fn(&Format) -> usize,
) -> Result<Checked<Table>> {
    let plain = Sum::plain(model, options).format;
    let own: Vec<f64> = model.inputs().iter().map(|input| input.origin).collect();
    let origins = match like {
        Some(like) => vec![like.origins.clone()],
        None if own == plain.origins => vec![own],
        None => vec![plain.origins.clone(), own],
    };
    let mut outcome = Err(Error::Rounding(plain.arithmetic()));
    for precision in [Precision::Single, Precision::Double, Precision::DoubleInterface] {
        let formats =
            origins.iter().map(|origins| Format { precision, origins: origins.clone(), ..plain.clone() });
        for format in formats.filter(|format| {
            precision >= options.precision && like.is_none_or(|like| like.has_interface_of(format))
        }) {
            if let Err(Error::Rounding(_)) = outcome {
                outcome = Table::new(model, &format, coarsening, most_bytes(&format));
            }
        }
    }
    outcome
}

/// Why a table should not hold this average, if it should not.
pub fn against_averaging(model: &Model, options: &Options) -> Result<Option<Error>> {
    if model.members().is_empty() {
        return Ok(None);
    }
    let most = match model.used_inputs() {
        1 => options.chip.flash_bytes(),
        _ => Sum::plain(model, options).estimate(options.chip).flash_bytes.max(MODEST_BYTES),
    };
    match table(model, options, &Coarsening::default(), None, |_| most) {
        Ok(_) => Ok(None),
        Err(reason @ (Error::Export(_) | Error::Rounding(_))) => Ok(Some(reason)),
        Err(error) => Err(error),
    }
}

/// The table, with the sum behind it if firmware can call both in the same way.
fn backed(Checked { form: table, error }: Checked<Table>, sum: Result<Sum>, options: &Options) -> Selection {
    let sum = sum.and_then(|sum| match sum.format.has_interface_of(&table.format) {
        true => Ok(sum),
        false => Err(Error::Export("a kernel sum would take other types or origins than the table".into())),
    });
    let note = sum.as_ref().err().filter(|_| !options.mean_only);
    let note = note.map(|reason| format!("`thompson` is left out, because {reason}").into());
    Selection { chosen: Checked { form: Chosen::Table(table, sum.ok()), error }, note }
}

/// The same form as the library has, so that the same blobs open in both. C has the 32-bit integers of a table, and
/// otherwise computes in floats and doubles as an M7 does. Anything else is therefore chosen again, for that chip.
pub fn for_c_source(
    Selection { chosen: Checked { form: chosen, error }, note }: Selection,
    model: &Model,
    options: &Options,
    coarsening: &Coarsening,
    probes: &Probes,
) -> Result<Selection> {
    let again = |sum: &Sum| {
        matches!(sum.format.arithmetic(), Arithmetic::Integers | Arithmetic::WideIntegers).then(|| {
            Ok(Sum::halved(
                Sum::cheapest(model, &Options { chip: Chip::M7, ..options.clone() }, probes)?,
                probes,
            ))
        })
    };
    let marks = |chosen: &Chosen| chosen.sum().map(|sum| fingerprint::of_sum(model, sum));
    let (before, is_sum) = (marks(&chosen), chosen.table().is_none());
    let mut selection = match chosen {
        Chosen::Grid(_) => return Ok(Selection { chosen: Checked { form: chosen, error }, note }),
        Chosen::Sum(sum) => {
            let Checked { form, error } = again(&sum).unwrap_or(Ok(Checked { form: sum, error }))?;
            Selection { chosen: Checked { form: Chosen::Sum(form), error }, note: None }
        }
        Chosen::Table(table, sum) => {
            let table = match table.format.arithmetic() {
                Arithmetic::WideIntegers => Table::new(
                    model,
                    &Format { chip: Chip::M7, ..table.format },
                    coarsening,
                    options.chip.flash_bytes(),
                )?,
                _ => Checked { form: table, error },
            };
            let Some(sum) = sum else {
                return Ok(Selection {
                    chosen: Checked { form: Chosen::Table(table.form, None), error: table.error },
                    note,
                });
            };
            let sum = again(&sum).map_or(Ok(sum), |found| found.map(|found| found.form));
            backed(table, sum, options)
        }
    };
    let other_blobs = (is_sum && marks(&selection.chosen.form) != before).then(|| {
        let text = "in C's floats the kernel sum takes another form than the library's, and so other blobs";
        Note::advising(text, Advice::WriteBlobsFor(Chip::M7))
    });
    selection.note = other_blobs.or(selection.note).or(note);
    Ok(selection)
}

pub fn select(
    model: &Model,
    options: &Options,
    coarsening: &Coarsening,
    probes: &Probes,
) -> Result<Selection> {
    if let Some(grid) = model.grid() {
        let Checked { form, error } = Grid::new(model, grid, options)?;
        return Ok(Selection { chosen: Checked { form: Chosen::Grid(form), error }, note: None });
    }
    let (inputs, chip) = (model.used_inputs(), options.chip);
    let needs_table = options.form == Form::Table || !coarsening.is_none() || !model.members().is_empty();
    let obstacle = match () {
        () if options.form == Form::Sum => Some(NoTable::SumAsked),
        () if options.learning.is_some() => Some(NoTable::Learns),
        () => (inputs > MOST_INPUTS).then_some(NoTable::TooManyInputs { inputs, most: MOST_INPUTS }),
    };
    if let Some(obstacle) = obstacle.filter(|_| needs_table) {
        return Err(Refusal::NeedsTable { obstacle, has_tolerance: !coarsening.is_none() }.into());
    }
    let as_sum = |sum, note| {
        let Checked { form, error } = if options.learning.is_none() { Sum::halved(sum, probes) } else { sum };
        Selection { chosen: Checked { form: Chosen::Sum(form), error }, note }
    };
    // A budget that was spent on the sum's points was measured for the sum.
    let is_budgeted_sum = model.summary().budget.as_ref().is_some_and(|spent| spent.coarsening.is_none());
    let sum = sum(model, options, probes);
    if obstacle.is_some() || (is_budgeted_sum && !needs_table && sum.is_ok()) {
        return Ok(as_sum(sum?, None));
    }

    let rival = sum.as_ref().ok().filter(|_| !needs_table).map(|sum| sum.form.estimate(chip));
    let is_slow = |format: &Format| inputs == MOST_INPUTS || format.precision != Precision::Single;
    let most_bytes = |format: &Format| {
        let own = Table::overhead(&vec![16; inputs], model.outputs().len(), format, chip);
        let most = match rival {
            None => chip.flash_bytes(),
            Some(Estimate { cycles, .. }) if cycles < own.cycles && is_slow(format) => 0,
            Some(Estimate { flash_bytes, .. }) if inputs < MOST_INPUTS => flash_bytes.max(MODEST_BYTES),
            Some(Estimate { flash_bytes, .. }) => flash_bytes,
        };
        most.saturating_sub(own.flash_bytes)
    };
    // Firmware keeps its types and origins whichever form it gets, unless a tolerance may allow narrower ones.
    let like = sum.as_ref().ok().filter(|_| coarsening.is_none()).map(|sum| &sum.form.format);
    let table = match table(model, options, coarsening, like, most_bytes) {
        Err(Error::Rounding(_)) if needs_table && like.is_some() => {
            table(model, options, coarsening, None, most_bytes)
        }
        table => table,
    };
    match (table, sum) {
        (Ok(table), sum) => Ok(backed(table, sum.map(|sum| sum.form), options)),
        (Err(reason), _) if needs_table => Err(Refusal::TableFailed(reason.into()).into()),
        (Err(reason), Ok(sum)) => Ok(as_sum(
            sum,
            Some(Note::advising(format!("it is a kernel sum, because {reason}"), Advice::InsistOnTable)),
        )),
        (Err(table), Err(sum)) => {
            Err(Refusal::BothFormsFailed { table: table.into(), sum: sum.into() }.into())
        }
    }
}
