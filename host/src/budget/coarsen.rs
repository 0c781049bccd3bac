//! Spends a budget on a table: keeps the model, and lets the table follow it less closely.

use super::{Budget, FAR_WORSE, NEAR_ENOUGH, Outcome, Used};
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
    /// Its error, as a multiple of the model's own.
    times: f64,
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

/// A table's error may be `times` the `std`, or times these `floors`. With floors, the coarsest table has one error
/// everywhere, and so the fewest pieces.
fn by(floors: &[f64], times: f64) -> Coarsening {
    Coarsening {
        errors: floors.iter().map(|floor| times * floor).collect(),
        share: if floors.is_empty() { times } else { times.min(0.5) },
    }
}

fn with_coarsening(model: &Model, spent: Spent, coarsening: Coarsening) -> Model {
    let mut model = model.clone();
    model.summary_mut().budget = Some(Spent { coarsening: Some(coarsening), ..spent });
    model
}

impl Budget {
    /// An error in proportion to the `std` suits a target of many decades. One with a floor also spares the table
    /// the dips of the `std` at each quiet reading. Both are tried, and the better score wins.
    pub(super) fn coarsen(&self, model: &Model) -> Result<Outcome> {
        let whole = match self.trial(model, Coarsening::default()) {
            Ok(trial) if self.allows(trial.used) => {
                return Ok(Outcome::Fits { model: Box::new(trial.model), times: trial.times, enough: None });
            }
            Ok(trial) => Some(trial),
            // Only a coarser table can hold a model with so much detail.
            Err(Error::Export(_) | Error::Refused(_)) => None,
            Err(error) => return Err(error),
        };
        let along = model.predict(&model.slice(model.first_input(), None, None, 101)?);
        let along = along.or_else(|_| model.predict(model.readings().inputs()))?;
        let usual = |output: usize| {
            median(&along.iter().map(|answer| answer.outputs[output].std).collect::<Vec<_>>())
        };
        let floors = [vec![], (0..model.outputs().len()).map(usual).filter(|&std| std > 0.0).collect()];
        // A family's units get the same coarsening, and floors from its own wide error bars would swamp theirs.
        let floors = &floors[..if model.summary().family.is_some() { 1 } else { 2 }];
        let trials: Vec<Trial> =
            floors.iter().map(|floors| self.shrink(model, floors, whole.as_ref())).collect::<Result<_>>()?;
        let smallest =
            trials.iter().map(|trial| trial.used).min_by_key(|&used| self.strain(used)).unwrap_or_default();
        let best = trials
            .into_iter()
            .filter(|trial| self.allows(trial.used))
            .min_by(|a, b| a.nlpd().total_cmp(&b.nlpd()));
        let Some(Trial { model: best, times, .. }) = best else { return Ok(Outcome::TooSmall(smallest)) };
        let mut enough = Vec::from_iter(whole.map(|whole| whole.used));
        for floors in floors.iter().filter(|_| times > FAR_WORSE) {
            enough.extend(self.coarsest_enough(model, floors)?);
        }
        let enough = enough.into_iter().min_by_key(|&used| self.strain(used));
        Ok(Outcome::Fits { model: Box::new(best), times, enough })
    }

    /// What the coarsest table takes whose error is near the model's own.
    fn coarsest_enough(&self, model: &Model, floors: &[f64]) -> Result<Option<Used>> {
        let (mut fine, mut coarse, mut found) = (TOLERANCE, 100.0_f64, None);
        while coarse > 1.1 * fine {
            let middle = (fine * coarse).sqrt();
            let coarser = with_coarsening(model, self.spent(Used::default()), by(floors, middle));
            match Export::new(&coarser, self.export_options(Form::Table)).and_then(|export| scores(&export)) {
                Ok([ours, best]) if ours.rmse > NEAR_ENOUGH * best.rmse => coarse = middle,
                Ok(_) => (fine, found) = (middle, Some(middle)),
                Err(Error::Export(_) | Error::Refused(_) | Error::Rounding(_)) => fine = middle,
                Err(error) => return Err(error),
            }
        }
        found.map(|times| Ok(self.trial(model, by(floors, times))?.used)).transpose()
    }

    fn trial(&self, model: &Model, coarsening: Coarsening) -> Result<Trial> {
        let mut model = with_coarsening(model, self.spent(Used::default()), coarsening.clone());
        let export = Export::new(&model, self.export_options(self.form))?;
        let (used, [ours, best]) = (self.used_by(&export)?, scores(&export)?);
        let table_bytes =
            (export.form() == Form::Table).then(|| [export.expected_bytes(), export.constant_bytes()]);
        let coarsening = table_bytes.map(|_| coarsening);
        let (held_out, unlimited) = (Some(ours), Some(best));
        model.summary_mut().budget = Some(Spent { held_out, unlimited, coarsening, ..self.spent(used) });
        Ok(Trial {
            model,
            used,
            table_bytes,
            times: if best.rmse > 0.0 { ours.rmse / best.rmse } else { 1.0 },
        })
    }

    /// The finest table that fits, or else the coarsest, whose error is a multiple of the `std` or of these `floors`.
    fn shrink(&self, model: &Model, floors: &[f64], whole: Option<&Trial>) -> Result<Trial> {
        let room_after = |trial: &Trial| {
            let over = self.flash_bytes.map_or(0, |most| trial.used.flash_bytes.saturating_sub(most));
            // Cycles fall only with the steps of the search for a piece, and so with each halving of the table.
            trial
                .table_bytes
                .map(|[whole, arrays]| whole.saturating_sub(if over > 0 { over } else { arrays / 2 }))
        };
        let (mut too_fine, mut room, mut fitting) = (TOLERANCE / 8.0, whole.and_then(room_after), None);
        loop {
            let most = room.or(self.flash_bytes).unwrap_or(self.chip.flash_bytes());
            let (mut fine, mut coarse) = (too_fine, COARSEST);
            while coarse > 1.05 * fine {
                let middle = (fine * coarse).sqrt();
                match export::coarsened_bytes(
                    model,
                    &self.export_options(Form::Table),
                    &by(floors, middle),
                    most,
                ) {
                    Ok(bytes) if bytes <= most => coarse = middle,
                    Ok(_) | Err(Error::Export(_) | Error::Refused(_) | Error::Rounding(_)) => fine = middle,
                    Err(error) => return Err(error),
                }
            }
            let trial = self.trial(model, by(floors, coarse))?;
            if !self.allows(trial.used) {
                if fitting.is_some() || coarse == COARSEST {
                    return Ok(fitting.unwrap_or(trial));
                }
                (too_fine, room) = (coarse, room_after(&trial));
                continue;
            }
            // The estimate may have been too high, and have left flash that a finer table can use.
            let spare = self.flash_bytes.map_or(0, |most| most - trial.used.flash_bytes);
            room =
                trial.table_bytes.map(|[expected, _]| expected + spare).filter(|&room| 50 * room > 51 * most);
            if room.is_none() || fitting.is_some() {
                return Ok(trial);
            }
            fitting = Some(trial);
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
