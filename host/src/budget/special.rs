//! Spends a budget on a classifier, on a monotone model, or on a family.

use super::{Budget, FAR_WORSE, NEAR_ENOUGH, Outcome, Used};
use crate::export::{Export, Form};
use crate::fit::{self, AVERAGED_INPUTS, Classifier, Coarsening, Score, Spent};
use crate::model::monotone::{self, USUAL_BYTES};
use crate::table::Dataset;
use crate::{Error, Model, Note, Result};

/// What a model's export was measured to take.
#[derive(Clone, Copy)]
struct Measured {
    used: Used,
    is_table: bool,
    constant_bytes: usize,
}

/// A classifier that has been cut down to a budget, or as far as it can be.
struct Shrunk {
    model: Model,
    measured: Measured,
    /// Its log loss, which is infinite if it does not fit.
    loss: f64,
    /// What it took before it was cut, if it was.
    whole: Option<Used>,
}

impl Budget {
    fn measure(&self, model: &Model, form: Form) -> Result<Measured> {
        let export = Export::new(model, self.export_options(form))?;
        let (is_table, constant_bytes) = (export.form() == Form::Table, export.constant_bytes());
        Ok(Measured { used: self.used_by(&export)?, is_table, constant_bytes })
    }

    /// The share of its constants that might fit. A `slowing` of 1 says that the cycles are in proportion to them.
    fn share_that_fits(&self, Measured { used, constant_bytes, .. }: Measured, slowing: f64) -> f64 {
        let over = self.flash_bytes.map_or(0, |most| used.flash_bytes.saturating_sub(most));
        let by_cycles = self
            .cycles
            .zip(used.cycles)
            .map_or(1.0, |(most, used)| (most as f64 / used as f64).powf(slowing));
        (1.0 - over as f64 / constant_bytes as f64).min(by_cycles)
    }

    /// The next even number of points to try, unless there are too few already.
    fn fewer_points(&self, points: usize, measured: Measured) -> Option<usize> {
        let fewer = (points as f64 * self.share_that_fits(measured, 1.0)) as usize;
        (points > 2 && !measured.is_table).then(|| (fewer.min(points - 1) / 2 * 2).max(2))
    }

    fn recorded(&self, mut model: Model, Measured { used, is_table, .. }: Measured) -> Model {
        model.summary_mut().budget =
            Some(Spent { coarsening: is_table.then(Coarsening::default), ..self.spent(used) });
        model
    }

    /// The best classifier that fits. With many inputs the best kernel's code can leave no room for points.
    pub(super) fn classifier(&self, data: &Dataset, options: &fit::Options) -> Result<Model> {
        // A classifier has no error bars to leave out.
        let (budget, mut tried) = (Self { mean_only: true, ..*self }, Model::classifiers(data, options)?);
        let unlimited = tried.trial(tried.best_within(usize::MAX)).log_loss;
        let mut best = budget.shrunk_classifier(&mut tried)?;
        let whole = best.whole;
        if whole.is_some() && tried.turn_to_least_code(best.loss) {
            let other = budget.shrunk_classifier(&mut tried)?;
            best = if other.loss <= best.loss { other } else { best };
        }
        let Shrunk { model, measured, loss, .. } = best;
        if !budget.allows(measured.used) {
            return Err(budget.too_small(measured.used));
        }
        let mut model = budget.recorded(model, measured);
        if loss > (FAR_WORSE * unlimited).max(unlimited + 0.05) {
            let text =
                format!("within this budget the log loss is {loss:.3}, and with no budget {unlimited:.3}");
            model.summary_mut().notes.insert(0, Note::advising(text, budget.raised_to(whole)));
        }
        Ok(model)
    }

    /// A table of the kernel that is being tried if that fits, and otherwise its best kernel sum that does.
    fn shrunk_classifier(&self, tried: &mut Classifier) -> Result<Shrunk> {
        let (mut place, mut form, mut whole) = (tried.best_within(usize::MAX), self.form, None);
        loop {
            let model = Model::classifier(tried, place)?;
            let measured = self.measure(&model, form)?;
            if self.allows(measured.used) {
                return Ok(Shrunk { model, measured, loss: tried.trial(place).log_loss, whole });
            }
            if measured.is_table && form == Form::Auto {
                form = Form::Sum;
                continue;
            }
            whole = whole.or(Some(measured.used));
            let Some(points) = self.fewer_points(model.points(), measured) else {
                return Ok(Shrunk { model, measured, loss: f64::INFINITY, whole });
            };
            tried.try_with(points)?;
            (place, form) = (tried.best_within(points), Form::Sum);
        }
    }

    /// The finest grid that fits. The guarantee does not depend on how fine that is.
    pub(super) fn monotone(&self, data: &Dataset, options: &fit::Options) -> Result<Outcome> {
        let free = Model::fit_unshaped(data, options)?;
        let lattice = free.lattice(&options.monotone)?;
        let within = |bytes: usize| Ok::<_, Error>(free.with_grid(lattice.grid(bytes, self.mean_only)?));
        let score = |model: &Model| Ok::<_, Error>(Score::of(&model.leave_one_out()?.concat()));
        let mut room = self.flash_bytes.unwrap_or(0).max(USUAL_BYTES);
        let unlimited = score(&within(room)?)?;
        let times = |score: &Score| if unlimited.rmse > 0.0 { score.rmse / unlimited.rmse } else { 1.0 };
        loop {
            let model = within(room)?;
            let (measured, shape) =
                (self.measure(&model, self.form)?, model.grid().expect("it has one").shape());
            let bytes = monotone::bytes(&shape, self.mean_only, size_of::<f32>());
            if !self.allows(measured.used) {
                if room == 0 || shape.iter().all(|&knots| knots == 2) {
                    return Ok(Outcome::TooSmall(measured.used));
                }
                // Cycles fall only with the steps of the search for a piece, and so with each halving of the grid.
                room = ((bytes as f64 * self.share_that_fits(measured, 12.0)) as usize)
                    .min(bytes - 1)
                    .min(room - 1);
                continue;
            }
            let (held_out, mut enough) = (score(&model)?, None);
            if times(&held_out) > FAR_WORSE {
                let mut larger = model.clone();
                while times(&score(&larger)?) > NEAR_ENOUGH {
                    room += room / 8 + 8;
                    larger = within(room)?;
                }
                enough = Some(self.measure(&larger, self.form)?.used);
            }
            let mut model = self.recorded(model, measured);
            let spent = model.summary_mut().budget.as_mut().expect("it has just been recorded");
            (spent.held_out, spent.unlimited) = (Some(held_out), Some(unlimited));
            return Ok(Outcome::Fits { model: Box::new(model), times: times(&held_out), enough });
        }
    }

    /// A coarser table, or else a shared curve at fewer points. Each unit's error bars cover either.
    pub(super) fn family(&self, data: &Dataset, options: &fit::Options) -> Result<Outcome> {
        let mut model = Model::fit(data, options)?;
        if self.form == Form::Table || (self.form == Form::Auto && model.used_inputs() <= AVERAGED_INPUTS) {
            return self.coarsen(&model);
        }
        let planned = |model: &Model| {
            model
                .summary()
                .family
                .iter()
                .flat_map(|family| family.plan.last())
                .map(|last| last.usual_std)
                .sum::<f64>()
        };
        let (unlimited, mut whole) = (planned(&model), None);
        loop {
            let measured = self.measure(&model, Form::Sum)?;
            if self.allows(measured.used) {
                let times = planned(&model) / unlimited;
                return Ok(Outcome::Fits {
                    model: Box::new(self.recorded(model, measured)),
                    times,
                    enough: whole,
                });
            }
            let Some(points) = self.fewer_points(model.points(), measured) else {
                return Ok(Outcome::TooSmall(measured.used));
            };
            (model, whole) = (
                Model::fit(data, &fit::Options { points: Some(points), ..options.clone() })?,
                whole.or(Some(measured.used)),
            );
        }
    }
}
