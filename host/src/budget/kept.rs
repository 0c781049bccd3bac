//! What `fit` keeps when there is no budget.

use serde::Serialize;

use super::ladder::{AS_WELL, Ladder, Rung};
use super::teacher::Taught;
use crate::export::{self, Estimate, Export, Form, Learning, Leaving};
use crate::fit::{self, AVERAGED_INPUTS, Score};
use crate::table::Dataset;
use crate::{Advice, Model, Note, Result, Special};

/// A model, and what it and others of its kind take of a chip.
pub struct Kept {
    /// The model.
    pub model: Model,
    /// Its export, or why there is none.
    pub on_chip: Result<OnChip>,
    /// The sizes that were compared, smallest first, if any were.
    pub trade: Vec<Size>,
}

/// What a model's export will be.
pub struct OnChip {
    /// Its form.
    pub form: Form,
    /// What it is expected to take.
    pub estimate: Estimate,
    /// The same in words, without the estimate if a budget has measured it.
    pub description: String,
}

/// One line of the trade between size, speed and accuracy.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Size {
    /// The number of points that gives this model.
    pub points: usize,
    /// What it is expected to take, unless it cannot be exported for the chip.
    pub estimate: Option<Estimate>,
    /// How well it predicts rows that it has not seen.
    pub held_out: Score,
    /// Whether it is the model that was kept.
    pub chosen: bool,
}

impl Kept {
    /// A model as it is.
    pub fn whole(model: Model, target: &export::Options) -> Self {
        let learning = match model.special() {
            Some(Special::Drifting) => Some(Learning::Adapt { forgetting: 1.0 }),
            Some(Special::Blank) => Some(Learning::Window { size: 32, drop: Leaving::Oldest }),
            _ => None,
        };
        let on_chip =
            Export::new(&model, export::Options { learning: target.learning.or(learning), ..target.clone() })
                .map(|export| OnChip {
                    form: export.form(),
                    estimate: export.estimate(),
                    description: if model.summary().budget.is_some() || learning.is_some() {
                        export.describe()
                    } else {
                        export.cost()
                    },
                });
        Self { model, on_chip, trade: vec![] }
    }

    /// Fits a model. If a search's is to be a kernel sum, it keeps the fewest points that predict held-out rows as well
    /// as all of them and that the chip holds, or else the number in the options.
    pub fn fit(data: &Dataset, options: &fit::Options, target: &export::Options) -> Result<Self> {
        let is_to_adapt = options.points.is_some() && !options.ranges.is_empty();
        if super::special(data, options, target.form)?.is_some() || is_to_adapt {
            return Ok(Self::whole(Model::fit(data, options)?, target));
        }
        let is_sum = |inputs: usize| {
            target.form == Form::Sum || (target.form == Form::Auto && inputs > AVERAGED_INPUTS)
        };
        let columns = data.inputs().columns().iter().enumerate();
        let varying = columns.filter(|(number, column)| {
            !data.optional.contains(number) && column.iter().any(|&x| x != column[0])
        });
        if options.kernel.is_some()
            || target.form == Form::Table
            || (options.points.is_some() && !is_sum(varying.count()))
        {
            return Ok(Self::whole(export::holdable(Model::fit(data, options)?, target)?, target));
        }
        options.check()?;
        let unlimited = fit::Options { points: None, ..options.clone() };
        let taught = Taught::new(data, &unlimited)?;
        let whole = export::holdable(taught.model.clone(), target)?;
        let whole = match is_sum(whole.used_inputs()) {
            true => whole,
            false => match Self::whole(whole, target) {
                table @ Self { on_chip: Ok(OnChip { form: Form::Table, .. }), .. } => return Ok(table),
                sum => sum.model,
            },
        };
        let Some(teacher) = taught.teacher()? else { return Ok(Self::whole(whole, target)) };
        let (mut model, trade) = match options.points {
            Some(points) if points >= whole.summary().rows || points == whole.points() => (whole, vec![]),
            Some(points) => (teacher.rung(points, target)?.entrant.model, vec![]),
            None => Self::from_ladder(teacher.ladder(target)?, whole, target),
        };
        model.summary_mut().note(teacher.failure_note());
        Ok(Self { trade, ..Self::whole(model, target) })
    }

    fn from_ladder(
        Ladder { mut rungs, kept }: Ladder,
        whole: Model,
        target: &export::Options,
    ) -> (Model, Vec<Size>) {
        let size = |(place, Rung { entrant, expected }): (usize, &Rung)| {
            let (estimate, held_out) =
                (expected.map(|expected| expected.estimate), entrant.held_out.as_ref()?.score());
            Some(Size { points: entrant.size, estimate, held_out, chosen: place == kept })
        };
        let trade: Vec<Size> =
            rungs.iter().enumerate().filter_map(size).filter(|_| rungs.len() > 1).collect();
        if kept + 1 == rungs.len() {
            return (whole, trade);
        }
        let loss = rungs[kept].entrant.nlpd() - rungs[rungs.len() - 1].entrant.nlpd();
        let (mut model, all) = (rungs.swap_remove(kept).entrant.model, whole.points());
        let points = model.points();
        model.summary_mut().notes.push(match loss <= AS_WELL {
            true => Note::advising(format!("{points} points predict held-out rows as well as {all}, so the model keeps only those"), Advice::SetPoints),
            false => format!(
                "an {} cannot hold all {all} points, so the model keeps {points}, which costs {loss:.3} of held-out NLPD",
                target.chip
            ).into(),
        });
        (model, trade)
    }
}
