//! Spends a budget on a table: keeps the model, and lets the table follow it less closely.

use super::{Budget, Used};
use crate::export::{self, Export, Form, TOLERANCE};
use crate::fit::{Coarsening, Score, Spent};
use crate::spread::median;
use crate::{Error, Model, Result};

/// An error of so many times the `std` leaves any table as few pieces as it can have.
const COARSEST: f64 = 1e7;

/// A model with what its export was measured to take.
struct Trial {
    model: Model,
    used: Used,
    /// If it is a table, the flash that it was expected to take and the size of its arrays.
    table_bytes: Option<[usize; 2]>,
}

impl Trial {
    fn nlpd(&self) -> f64 {
        self.model
            .summary()
            .budget
            .as_ref()
            .and_then(|spent| spent.held_out)
            .map_or(f64::INFINITY, |score| score.nlpd)
    }
}

impl Budget {
    /// An error in proportion to the `std` suits a target of many decades. One with a floor also spares the table
    /// the dips of the `std` at each quiet reading. Both are tried, and the better score wins.
    pub(super) fn coarsen(&self, model: Model) -> Result<Model> {
        let whole = match self.trial(&model, Coarsening::default()) {
            Ok(trial) if self.allows(trial.used) => return Ok(trial.model),
            Ok(trial) => Some(trial),
            // Only a coarser table can hold a model with so much detail.
            Err(Error::Export(_)) => None,
            Err(error) => return Err(error),
        };
        let along = model.predict(&model.slice(model.first_input(), None, None, 101)?);
        let along = along.or_else(|_| model.predict(model.readings().inputs()))?;
        let usual = |output: usize| {
            median(&along.iter().map(|answer| answer.outputs[output].std).collect::<Vec<_>>())
        };
        let floors = [vec![], (0..model.outputs().len()).map(usual).filter(|&std| std > 0.0).collect()];
        let trials: Vec<Trial> =
            floors.iter().map(|floors| self.shrink(&model, floors, whole.as_ref())).collect::<Result<_>>()?;
        let smallest = trials.iter().map(|trial| trial.used).min().unwrap_or_default();
        let best = trials
            .into_iter()
            .filter(|trial| self.allows(trial.used))
            .min_by(|a, b| a.nlpd().total_cmp(&b.nlpd()));
        best.map(|trial| trial.model).ok_or_else(|| self.too_small(smallest))
    }

    fn trial(&self, model: &Model, coarsening: Coarsening) -> Result<Trial> {
        let mut model = model.clone();
        model.summary_mut().budget =
            Some(Spent { coarsening: Some(coarsening.clone()), ..self.spent(Used::default()) });
        let export = Export::new(&model, self.export_options(self.form))?;
        let (used, [held_out, unlimited]) = (self.used_by(&export)?, scores(&export)?.map(Some));
        let table_bytes =
            (export.form() == Form::Table).then(|| [export.expected_bytes(), export.constant_bytes()]);
        let coarsening = table_bytes.map(|_| coarsening);
        if let Some(times) =
            held_out.zip(unlimited).map(|(ours, best)| ours.rmse / best.rmse).filter(|&times| times > 3.0)
        {
            let note = format!(
                "within this budget the error is {times:.0} times the model's own; raise the budget if you can"
            );
            model.summary_mut().notes.push(note);
        }
        model.summary_mut().budget = Some(Spent { held_out, unlimited, coarsening, ..self.spent(used) });
        Ok(Trial { model, used, table_bytes })
    }

    /// The finest table that fits, or else the coarsest, whose error is a multiple of the `std` or of these `floors`.
    fn shrink(&self, model: &Model, floors: &[f64], whole: Option<&Trial>) -> Result<Trial> {
        // With floors, the coarsest table has one error everywhere, and so the fewest pieces.
        let by = |times: f64| Coarsening {
            errors: floors.iter().map(|floor| times * floor).collect(),
            share: if floors.is_empty() { times } else { times.min(0.5) },
        };
        let room_after = |trial: &Trial| {
            let over = self.flash_bytes.map_or(0, |most| trial.used.flash_bytes.saturating_sub(most));
            // Cycles fall only with the steps of the search for a piece, and so with each halving of the table.
            trial
                .table_bytes
                .map(|[whole, arrays]| whole.saturating_sub(if over > 0 { over } else { arrays / 2 }))
        };
        let (mut fine, mut room) = (TOLERANCE / 8.0, whole.and_then(room_after));
        loop {
            let (most, mut coarse) = (room.or(self.flash_bytes).unwrap_or(self.chip.flash_bytes()), COARSEST);
            while coarse > 1.05 * fine {
                let middle = (fine * coarse).sqrt();
                match export::coarsened_bytes(model, &self.export_options(Form::Table), &by(middle), most) {
                    Ok(bytes) if bytes <= most => coarse = middle,
                    Ok(_) | Err(Error::Export(_) | Error::Rounding(_)) => fine = middle,
                    Err(error) => return Err(error),
                }
            }
            let trial = self.trial(model, by(coarse))?;
            if self.allows(trial.used) || coarse == COARSEST {
                return Ok(trial);
            }
            (fine, room) = (coarse, room_after(&trial));
        }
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
