//! Spends a budget on a kernel sum: picks its kernel and its number of points.

use super::{Budget, Used};
use crate::export::{Export, Form};
use crate::expr::Expr;
use crate::fit::{self, Score};
use crate::table::Dataset;
use crate::{Model, Result};

/// With fewer points than this a model is hardly a curve.
const FEWEST_POINTS: usize = 2;
/// Past this many, more points take long to fit and gain little.
const MOST_POINTS: usize = 256;

/// A model with what it was measured to take.
struct Measured {
    model: Model,
    used: Used,
    /// The number of points that should just fit, with this kernel and this remedy.
    room: usize,
}

impl Budget {
    /// Exports and links the model, remedy and all, and runs it if cycles count.
    fn measure(&self, model: Model) -> Result<Measured> {
        let export = Export::new(&model, self.export_options(Form::Sum))?;
        let used @ Used { flash_bytes, cycles } = self.used_by(&export)?;
        let (points, code) = (export.points(), flash_bytes.saturating_sub(export.constant_bytes()));
        // A pair of the kernel takes about as long as fifteen entries of the factor, and a query about four pairs.
        let work = |points: usize| {
            (points as f64 + 4.0) + if self.mean_only { 0.0 } else { (points * points) as f64 / 30.0 }
        };
        let fits = |&count: &usize| {
            let in_time = self
                .cycles
                .zip(cycles)
                .is_none_or(|(most, seen)| seen as f64 * work(count) / work(points) <= most as f64);
            in_time && self.flash_bytes.is_none_or(|most| code + export.constant_bytes_for(count) <= most)
        };
        let room = (1..=fit::EXACT_ROWS).take_while(fits).last().unwrap_or(0);
        Ok(Measured { model, used, room })
    }

    /// The model with this one's kernel and the most points that fit, or else the smallest that was tried.
    fn fill(&self, data: &Dataset, options: &fit::Options, first: Measured) -> Result<Measured> {
        const TRIES: usize = 8;
        let (rows, like) = (data.inputs().len(), options.starting_from(&first.model));
        let (mut best, mut latest, mut too_many) = (None::<Measured>, first, rows + 1);
        for _ in 0..TRIES {
            let (points, room) = (latest.model.points(), latest.room);
            if self.allows(latest.used) {
                best = Some(Measured { model: latest.model.clone(), ..latest });
            } else {
                too_many = points;
            }
            let most =
                if room >= rows && too_many > rows { rows } else { room.min(MOST_POINTS).min(too_many - 1) };
            // Points are stored in fours, and a last few cost code of their own.
            let mut next = if most > 8 && most < rows { most / 4 * 4 } else { most };
            if best.is_none() && next < FEWEST_POINTS.max(points / 2) {
                // So many points may have needed f64, which fewer will not.
                next = points / 2;
            }
            if next < FEWEST_POINTS.min(rows) || best.as_ref().is_some_and(|best| next <= best.model.points())
            {
                break;
            }
            latest = self.measure(Model::fit(data, &fit::Options { points: Some(next), ..like.clone() })?)?;
        }
        Ok(if self.allows(latest.used) { latest } else { best.unwrap_or(latest) })
    }

    /// Picks the kernel, unless the options name one, and the number of points.
    pub(super) fn spend_on_points(&self, data: &Dataset, options: &fit::Options) -> Result<Model> {
        let with = |kernel: Option<Expr>, points: usize| fit::Options {
            kernel,
            points: Some(points),
            ..options.clone()
        };
        // The plainest kernel has the least code, so it shows how many points there can be at most.
        let plain = options.kernel.clone().unwrap_or_else(|| Expr::name("rbf"));
        let start = Model::fit(
            data,
            &fit::Options { cautious: options.kernel.is_none() || options.cautious, ..with(Some(plain), 8) },
        )?;
        let mut finalists = vec![self.fill(data, options, self.measure(start)?)?];
        let (mut leaderboard, mut folds, mut notes, mut best) = (vec![], None, vec![], None);
        if options.kernel.is_none() {
            let points = finalists[0].model.points();
            let searched = Model::fit(
                data,
                &with(None, if points < data.inputs().len() { points.min(48) } else { points }),
            )?;
            (leaderboard, folds) = (searched.summary().leaderboard.clone(), searched.summary().folds);
            best = Some(options.starting_from(&searched));
            // A kernel that no arithmetic can hold is out of the running. Any other failure is the budget's too.
            match self.measure(searched).and_then(|searched| self.fill(data, options, searched)) {
                Ok(measured) => finalists.push(measured),
                Err(reason @ crate::Error::Export(_)) => {
                    notes.push(format!("the search's best kernel was passed over, because {reason}"))
                }
                Err(error) => return Err(error),
            }
        }

        let smallest = finalists.iter().map(|finalist| finalist.used).min().unwrap_or_default();
        let unlimited = best.unwrap_or_else(|| options.starting_from(&finalists[0].model));
        let score = |options: &fit::Options| -> Result<Option<Score>> {
            let can_hold_out = data.inputs().len() >= fit::FEWEST_TO_HOLD_OUT;
            can_hold_out.then(|| Ok(fit::tradeoff(data, options)?.held_out)).transpose()
        };
        let scored = |finalist: Measured| {
            let like = fit::Options {
                points: Some(finalist.model.points()),
                ..options.starting_from(&finalist.model)
            };
            Ok((score(&like)?, finalist))
        };
        let within: Vec<_> = finalists
            .into_iter()
            .filter(|finalist| self.allows(finalist.used))
            .map(scored)
            .collect::<Result<_>>()?;
        let nlpd = |scored: &(Option<Score>, Measured)| scored.0.map_or(f64::INFINITY, |score| score.nlpd);
        let (held_out, Measured { mut model, used, .. }) = within
            .into_iter()
            .min_by(|a, b| nlpd(a).total_cmp(&nlpd(b)))
            .ok_or_else(|| self.too_small(smallest))?;
        let summary = model.summary_mut();
        leaderboard.iter_mut().for_each(|candidate: &mut fit::Candidate| candidate.chosen = false);
        (summary.leaderboard, summary.folds) = (leaderboard, folds);
        summary.notes.extend(notes);
        summary.budget = Some(fit::Spent { held_out, unlimited: score(&unlimited)?, ..self.spent(used) });
        Ok(model)
    }
}
