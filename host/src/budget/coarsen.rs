//! Spends a budget on a table: keeps the model, and lets the table follow it less closely.

use super::{Budget, Used};
use crate::export::{self, Export, Form, TOLERANCE};
use crate::fit::{Score, Spent};
use crate::{Error, Model, Result};

/// An error of so many times the `std` leaves any table as few pieces as it can have.
const COARSEST: f64 = 1e7;

impl Budget {
    pub(super) fn coarsen(&self, mut model: Model) -> Result<Model> {
        const TRIES: usize = 12;
        let (mut share, mut most_bytes) = (0.0, self.flash_bytes.unwrap_or(usize::MAX));
        for _ in 0..TRIES {
            model.summary_mut().budget =
                Some(Spent { coarsening: Some(share), ..self.spent(Used::default()) });
            let export = match Export::new(&model, self.export_options(self.form)) {
                // Only a coarser table can hold a model with so much detail.
                Err(Error::Export(_)) if share == 0.0 => None,
                export => Some(export?),
            };
            if let Some(export) = export {
                let used = self.used_by(&export)?;
                if self.allows(used) {
                    let coarsening = (export.form() == Form::Table).then_some(share);
                    let [held_out, unlimited] = scores(&export)?.map(Some);
                    model.summary_mut().budget =
                        Some(Spent { held_out, unlimited, coarsening, ..self.spent(used) });
                    return Ok(model);
                }
                if share == COARSEST {
                    return Err(self.too_small(used));
                }
                // Cycles fall only with the steps of the search for a piece, and so with each halving of the table.
                let (bytes, over) = (
                    export.constant_bytes(),
                    self.flash_bytes.map_or(0, |most| used.flash_bytes.saturating_sub(most)),
                );
                if export.form() == Form::Table {
                    most_bytes = if over > 0 { bytes.saturating_sub(over) } else { bytes / 2 };
                }
            }
            share = self.least_share(&model, share, most_bytes)?;
        }
        Err(Error::Fit(format!("no table that fits was found in {TRIES} tries; raise the budget")))
    }

    /// About the least error above `too_fine`, as a multiple of the `std`, at which the table's arrays fit.
    fn least_share(&self, model: &Model, too_fine: f64, most_bytes: usize) -> Result<f64> {
        let fits = |share: f64| match export::coarsened_bytes(
            model,
            &self.export_options(Form::Table),
            share,
            most_bytes,
        ) {
            Ok(bytes) => Ok(bytes <= most_bytes),
            Err(Error::Export(_) | Error::Rounding(_)) => Ok(false),
            Err(error) => Err(error),
        };
        let (mut fine, mut coarse) = (too_fine.max(TOLERANCE / 8.0), COARSEST);
        while coarse > 1.05 * fine {
            let middle = (fine * coarse).sqrt();
            *(if fits(middle)? { &mut coarse } else { &mut fine }) = middle;
        }
        Ok(coarse)
    }
}

/// How the chip and the model itself score on readings that are left out one at a time.
fn scores(export: &Export) -> Result<[Score; 2]> {
    let (model, readings) = (export.model(), export.model().readings());
    let (host, chip) = (model.predict(readings.inputs())?, export.replay(readings.inputs())?);
    let (mut on_chip, mut on_host) = (Vec::new(), Vec::new());
    for ((left_out, host), chip) in model.leave_one_out()?.into_iter().zip(host).zip(chip) {
        for (((error, std), host), chip) in left_out.into_iter().zip(host.outputs).zip(chip?) {
            let widened = (std * std + (chip.std.powi(2) - host.std.powi(2)).max(0.0)).sqrt();
            on_chip.push((error + host.mean - chip.mean, widened));
            on_host.push((error, std));
        }
    }
    Ok([on_chip, on_host].map(|errors| Score::of(&errors)))
}
