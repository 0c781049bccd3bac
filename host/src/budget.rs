//! Fits a model into a chip's flash or a control loop's time: a loop over fitting, exporting and emulating.

use crate::emulator::{self, TIMEOUT};
use crate::export::{self, Chip, Export};
use crate::expr::Expr;
use crate::fit::{self, Tradeoff};
use crate::table::Dataset;
use crate::{Error, Model, Result};

/// With fewer points than this a model is hardly a curve.
const FEWEST_POINTS: usize = 2;
/// Past this many, more points take long to fit and gain little.
const MOST_POINTS: usize = 256;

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
}

/// A model with what it was measured to take.
struct Measured {
    model: Model,
    flash_bytes: usize,
    cycles: Option<u64>,
    /// The number of points that should just fit, with this kernel and this remedy.
    room: usize,
}

impl Budget {
    fn allows(&self, measured: &Measured) -> bool {
        self.flash_bytes.is_none_or(|most| measured.flash_bytes <= most)
            && self.cycles.is_none_or(|most| measured.cycles <= Some(most))
    }

    /// Exports and links the model, remedy and all, and runs it if cycles count.
    fn measure(&self, model: Model) -> Result<Measured> {
        let export = Export::new(
            &model,
            export::Options { chip: self.chip, mean_only: self.mean_only, ..Default::default() },
        )?;
        let (flash_bytes, cycles) = match self.cycles {
            None => (export.compile()?.footprint.flash_bytes, None),
            Some(_) => {
                let run = emulator::run(&export, &emulator::usual_queries(&model, 1), TIMEOUT)?;
                (run.footprint.flash_bytes, Some(run.cost.worst_cycles))
            }
        };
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
        Ok(Measured { model, flash_bytes, cycles, room })
    }

    /// The model with this one's kernel and the most points that fit, or else the smallest that was tried.
    fn fill(&self, data: &Dataset, options: &fit::Options, first: Measured) -> Result<Measured> {
        const TRIES: usize = 8;
        let (rows, like) = (data.inputs().len(), options.starting_from(&first.model));
        let (mut best, mut latest, mut too_many) = (None::<Measured>, first, rows + 1);
        for _ in 0..TRIES {
            let (points, room) = (latest.model.points(), latest.room);
            if self.allows(&latest) {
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
        Ok(if self.allows(&latest) { latest } else { best.unwrap_or(latest) })
    }

    /// Picks the kernel, unless the options name one, and the number of points.
    pub fn fit(&self, data: &Dataset, options: &fit::Options) -> Result<Model> {
        if options.points.is_some() || (self.flash_bytes.is_none() && self.cycles.is_none()) {
            return Err(Error::Fit("a budget is --flash or --cycles, and it chooses --points itself".into()));
        }
        let budget =
            Self { flash_bytes: self.flash_bytes.map(|bytes| bytes.min(self.chip.flash_bytes())), ..*self };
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
        let mut finalists = vec![budget.fill(data, options, budget.measure(start)?)?];
        let (mut leaderboard, mut folds) = (vec![], None);
        if options.kernel.is_none() {
            let points = finalists[0].model.points();
            let searched = Model::fit(
                data,
                &with(None, if points < data.inputs().len() { points.min(48) } else { points }),
            )?;
            (leaderboard, folds) = (searched.summary().leaderboard.clone(), searched.summary().folds);
            let measured = budget.measure(searched).and_then(|searched| budget.fill(data, options, searched));
            finalists.extend(measured.ok());
        }

        let smallest = finalists
            .iter()
            .map(|finalist| (finalist.flash_bytes, finalist.cycles))
            .min()
            .unwrap_or_default();
        let unlimited = options.starting_from(&finalists[finalists.len() - 1].model);
        let scored = |finalist: Measured| {
            let like = options.starting_from(&finalist.model);
            (
                fit::tradeoff(data, &fit::Options { points: Some(finalist.model.points()), ..like }).ok(),
                finalist,
            )
        };
        let nlpd = |scored: &(Option<Tradeoff>, Measured)| {
            scored.0.as_ref().map_or(f64::INFINITY, |tradeoff| tradeoff.held_out.nlpd)
        };
        let within = finalists.into_iter().filter(|finalist| budget.allows(finalist)).map(scored);
        let Some((tradeoff, Measured { mut model, flash_bytes, cycles, .. })) =
            within.min_by(|a, b| nlpd(a).total_cmp(&nlpd(b)))
        else {
            let time = smallest.1.map(|cycles| format!(" and {cycles} cycles")).unwrap_or_default();
            let advice =
                if self.mean_only { "raise the budget" } else { "raise the budget, or try --mean-only" };
            return Err(Error::Fit(format!(
                "no model fits: the smallest takes {} bytes{time} on an {}; {advice}",
                smallest.0, self.chip
            )));
        };
        let summary = model.summary_mut();
        leaderboard.iter_mut().for_each(|candidate: &mut fit::Candidate| candidate.chosen = false);
        (summary.leaderboard, summary.folds) = (leaderboard, folds);
        summary.budget = Some(fit::Spent {
            chip: self.chip.to_string(),
            mean_only: self.mean_only,
            flash_bytes,
            cycles,
            held_out: tradeoff.map(|tradeoff| tradeoff.held_out),
            unlimited: fit::tradeoff(data, &unlimited).ok().map(|tradeoff| tradeoff.held_out),
        });
        Ok(model)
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
