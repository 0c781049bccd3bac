//! Decides which readings a fit learns from, and says what it changed.

use super::{Model, screen, settings};
use crate::Result;
use crate::fit::Options;
use crate::table::Dataset;

/// The wild readings that get a note each.
const MOST_NAMED: usize = 1_000;

/// What `learn` makes of the readings without their copies and, for a search, without faults and shared errors.
pub fn fit(data: &Dataset, options: &Options, learn: impl Fn(&Dataset) -> Result<Model>) -> Result<Model> {
    let (rows, distinct) = (data.inputs.len(), (!options.fixed).then(|| data.without_copies()).flatten());
    let data = distinct.as_ref().unwrap_or(data);
    let mut model = if options.kernel.is_some() || options.keep_all {
        learn(data)
    } else {
        screened(data, options, learn)
    }?;
    let copies = distinct.map(|distinct| {
        format!("rows that are exact copies count once, which leaves {} of {rows}", distinct.inputs.len())
    });
    model.summary_mut().notes.extend(copies);
    Ok(model)
}

fn screened(data: &Dataset, options: &Options, learn: impl Fn(&Dataset) -> Result<Model>) -> Result<Model> {
    let (rows, mut wild) = (data.inputs.len(), screen::wild_rows(data, options.seed)?);
    loop {
        let kept = (!wild.is_empty()).then(|| {
            data.select(&(0..rows).filter(|row| wild.binary_search(row).is_err()).collect::<Vec<_>>())
        });
        let kept = kept.as_ref().unwrap_or(data);
        let averaged =
            options.noise.is_none().then(|| settings::averaged(kept, options.seed)).transpose()?.flatten();
        let mut model = learn(averaged.as_ref().unwrap_or(kept))?;

        // The screen's model is a plain one. A reading that the real one can explain is no fault.
        let unexplained = screen::still_far(&model, data, &wild)?;
        if unexplained.len() < wild.len() {
            wild = unexplained;
            continue;
        }
        let notes = &mut model.summary_mut().notes;
        notes.extend((!wild.is_empty()).then(|| {
            format!("left out {} of the {rows} readings as faults; --keep-all keeps them", wild.len())
        }));
        notes.extend(wild.iter().take(MOST_NAMED).map(|&row| {
            format!(
                "a fault: {} reads {}",
                data.inputs.describe(row),
                data.targets.cells(row).collect::<Vec<_>>().join(", ")
            )
        }));
        notes.extend(averaged.map(|averaged| format!(
            "the readings at each of the {} settings share most of their error, so each setting counts once, as their average",
            averaged.inputs.len()
        )));
        return Ok(model);
    }
}
