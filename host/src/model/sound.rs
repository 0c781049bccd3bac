//! Decides which readings and columns a fit learns from, and says what it changed.

use std::borrow::Cow;

use super::screen::{self, Cell};
use super::{Model, categories, settings};
use crate::Result;
use crate::fit::{Fault, Options};
use crate::table::{Dataset, Rows};
use crate::{Advice, Note};

/// The wild readings that get a note each.
const MOST_NAMED: usize = 1_000;

/// What `learn` makes of the readings without their copies and, for a search, without faults, shared errors and
/// categories that do not help.
pub fn fit(data: &Dataset, options: &Options, learn: impl Fn(&Dataset) -> Result<Model>) -> Result<Model> {
    let ordered = categories::ordered(data)?;
    let data = ordered.as_ref().unwrap_or(data);
    let screens = options.kernel.is_none() && !options.keep_all;
    let all =
        (!options.fixed).then(|| data.without_copies()).flatten().map_or(Cow::Borrowed(data), Cow::Owned);
    let mut wild = if screens { screen::wild_cells(&all, options.seed)? } else { vec![] };
    loop {
        let kept = without(&all, &wild)?;
        let helpful =
            if options.kernel.is_none() { categories::helpful(&kept, options.seed)? } else { vec![] };
        let kept = if data.optional.is_empty() { kept } else { Cow::Owned(kept.opting_for(&helpful)) };
        let mut averaged = (screens && options.noise.is_none())
            .then(|| settings::averaged(&kept, options.seed))
            .transpose()?
            .flatten();
        let mut model = learn(averaged.as_ref().unwrap_or(&kept))?;
        if averaged.is_some() && !settings::covers(&model, &kept, options.seed)? {
            (averaged, model) = (None, learn(&kept)?);
        }

        // The screen's model is a plain one. A reading that the real one can explain is no fault.
        let unexplained = screen::still_far(&model, &all, &wild)?;
        if unexplained.len() < wild.len() {
            wild = unexplained;
            continue;
        }
        name_faults(&mut model, &all, &wild)?;
        let (rows, summary) = (data.inputs.len(), model.summary_mut());
        summary.repeated_readings = averaged.as_ref().map(|_| kept.inputs.len());
        summary.note(averaged.map(|averaged| format!(
            "the readings at each of the {} settings share an error, so each setting counts once, as their average",
            averaged.inputs.len()
        )));
        summary.note((all.inputs.len() < rows).then(|| {
            format!("rows that are exact copies count once, which leaves {} of {rows}", all.inputs.len())
        }));
        summary.notes.extend(data.optional.iter().map(|column| {
            let name = &data.inputs.names()[*column];
            match helpful.contains(column) {
                true => Note::advising(
                    format!("column `{name}` holds text that helps the prediction, so it is an input"),
                    Advice::LeaveColumnOut,
                ),
                false => Note::advising(
                    format!("column `{name}` holds text, and is left out"),
                    Advice::TakeColumnIn,
                ),
            }
        }));
        return Ok(model);
    }
}

/// A row stays for as long as it has any output left.
fn without<'a>(data: &'a Dataset, wild: &[Cell]) -> Result<Cow<'a, Dataset>> {
    if wild.is_empty() {
        return Ok(Cow::Borrowed(data));
    }
    let mut columns = data.targets.columns().to_vec();
    wild.iter().for_each(|&Cell { row, output }| columns[output][row] = f64::NAN);
    let rows: Vec<usize> =
        (0..data.inputs.len()).filter(|&row| columns.iter().any(|column| !column[row].is_nan())).collect();
    Ok(Cow::Owned(Dataset {
        targets: Rows::with_gaps(data.targets.names(), columns)?.select(&rows),
        ..data.select(&rows)
    }))
}

fn name_faults(model: &mut Model, data: &Dataset, wild: &[Cell]) -> Result<()> {
    let columns =
        model.inputs().iter().map(|input| data.inputs.column(&input.name)).collect::<Result<Vec<_>>>()?;
    let fault = |&Cell { row, output }: &Cell| Fault {
        place: data.inputs.describe(row),
        inputs: columns.iter().map(|column| column[row]).collect(),
        output,
        value: data.targets.columns()[output][row],
    };
    let (faults, names): (Vec<Fault>, _) =
        (wild.iter().take(MOST_NAMED).map(fault).collect(), data.targets.names());
    let (readings, summary) = (data.inputs.len() * names.len() - data.gaps(), model.summary_mut());
    summary.notes.extend((!wild.is_empty()).then(|| {
        Note::advising(
            format!("left out {} of the {readings} readings as faults", wild.len()),
            Advice::KeepFaults,
        )
    }));
    summary.note(faults.iter().map(|Fault { place, output, value, .. }| {
        let which = if names.len() > 1 { format!(" in `{}`", names[*output]) } else { String::new() };
        format!("a fault: {place} reads {}{which}", crate::expr::exact(*value))
    }));
    summary.faults = faults;
    Ok(())
}
