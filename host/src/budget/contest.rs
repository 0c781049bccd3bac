//! Spends a budget on a kernel sum: each design is made as large as fits, and held-out rows choose among them.

use super::ladder::{AS_WELL, FIRST_RUNG, Ladder, Rung};
use super::teacher::{Entrant, Teacher, calmer};
use super::{Budget, FAR_WORSE, NEAR_ENOUGH, Outcome, Used};
use crate::Result;
use crate::export::{self, Estimate, Form, Precision};
use crate::fit::{Candidate, Care, Design, HeldOut, Shape, Spent};
use crate::limits::INDUCING_POINTS;

/// With fewer points or hidden units than this a model is hardly a curve.
const SMALLEST: usize = 2;
/// Past so many hidden units, a network takes long to train and gains little.
const MOST_UNITS: usize = 96;
/// A design that is so many nats behind the leader is not worth sizing more closely.
const OUT_OF_REACH: f64 = 0.15;

/// An entrant with what it was measured to take.
struct Measured {
    entrant: Entrant,
    used: Used,
    constant_bytes: usize,
    is_wide: bool,
    /// The size that should just fit, with this design and this arithmetic.
    room: usize,
}

pub(super) struct Contest<'a> {
    budget: &'a Budget,
    teacher: &'a Teacher<'a>,
    /// Those that were scored, whether or not they fit.
    measured: Vec<Measured>,
}

impl<'a> Contest<'a> {
    pub fn run(budget: &'a Budget, teacher: &'a Teacher<'a>) -> Result<Outcome> {
        let Ladder { rungs, kept } =
            teacher.ladder(&export::Options { mean_only: false, ..budget.export_options(Form::Sum) })?;
        let (unlimited, mut contest) =
            (rungs[kept].entrant.held_out.clone(), Self { budget, teacher, measured: vec![] });
        let whole = &rungs[rungs.len() - 1].entrant;
        let has_all = contest.enter_if_near(whole)?;
        for shape in teacher.study.shapes(budget.mean_only) {
            let is_worth_a_try = match shape {
                Shape::Deep { on_answers, .. } => on_answers || contest.has_network_in_reach(),
                _ => !has_all,
            };
            if is_worth_a_try {
                contest.enter(shape)?;
            }
        }
        // What a smaller budget could have had stays in the running.
        for rung in rungs.iter().rev().skip(1) {
            if contest
                .leader()
                .is_none_or(|leader| contest.loss(&rung.entrant) < contest.loss(&leader.entrant) - AS_WELL)
            {
                contest.enter_if_near(&rung.entrant)?;
            }
        }
        contest.outcome(unlimited, &rungs[..=kept])
    }

    /// In nats, lower being better. A mean is judged by its error, and error bars by that and by their NLPD alike.
    fn loss(&self, entrant: &Entrant) -> f64 {
        entrant.held_out.as_ref().map_or(f64::INFINITY, |held_out| match self.budget.mean_only {
            true => held_out.log_error(),
            false => held_out.log_error().midpoint(held_out.score().nlpd),
        })
    }

    /// The best that fits. A network says less than points do about where it is unsure, so it must be clearly better.
    fn leader(&self) -> Option<&Measured> {
        let loss = |measured: &Measured| {
            self.loss(&measured.entrant) + if measured.entrant.design.shape.is_deep() { AS_WELL } else { 0.0 }
        };
        let within = self.measured.iter().filter(|measured| self.budget.allows(measured.used));
        within.min_by(|a, b| loss(a).total_cmp(&loss(b)).then(b.entrant.size.cmp(&a.entrant.size)))
    }

    fn has_network_in_reach(&self) -> bool {
        let reach = self.leader().map_or(f64::INFINITY, |leader| self.loss(&leader.entrant) + OUT_OF_REACH);
        self.measured.iter().any(|own| own.entrant.design.shape.is_deep() && self.loss(&own.entrant) <= reach)
    }

    fn largest(&self, shape: Shape) -> usize {
        match shape {
            Shape::Deep { .. } => MOST_UNITS,
            _ => (self.teacher.model.points() - 1).min(INDUCING_POINTS.most),
        }
    }

    /// Exports and links the model, remedy and all, and runs it if cycles count.
    fn measure(&self, entrant: Entrant, care: Care) -> Result<Measured> {
        let export = entrant.export(&self.budget.export_options(Form::Sum))?;
        let export = if matches!(care, Care::Sketch) { export.with_predictions_alone() } else { export };
        let (is_wide, Estimate { flash_bytes, cycles }) =
            (export.precision() != Precision::Single, export.estimate());
        // Wide arithmetic takes long to compile, so the estimate stands in where that is sure not to fit.
        let used = match is_wide && entrant.size > FIRST_RUNG && !self.budget.might_allow(export.estimate()) {
            true => Used { flash_bytes, cycles: self.budget.cycles.map(|_| cycles) },
            false => self.budget.used_by(&export)?,
        };
        let network = |units: usize| {
            // A unit has a bias of 32 bits, and its tanh takes as long as six weights.
            let weights = self.teacher.study.network_weights(units);
            Estimate { flash_bytes: 2 * (weights + units), cycles: (weights + 6 * units + 30) as u64 }
        };
        let is_deep = entrant.design.shape.is_deep();
        let estimate = |size: usize| if is_deep { Some(network(size)) } else { export.estimate_for(size) };
        let now = estimate(if is_deep { entrant.size } else { export.points() });
        let fits = |&size: &usize| {
            now.zip(estimate(size)).is_some_and(|(now, then)| {
                self.budget.allows(Used {
                    flash_bytes: (used.flash_bytes + then.flash_bytes).saturating_sub(now.flash_bytes),
                    cycles: used.cycles.map(|cycles| cycles * then.cycles / now.cycles),
                })
            })
        };
        let room = (SMALLEST..=self.largest(entrant.design.shape)).rfind(fits).unwrap_or(0);
        let constant_bytes =
            export.constant_bytes() + now.filter(|_| is_deep).map_or(0, |now| now.flash_bytes);
        Ok(Measured { entrant, used, constant_bytes, is_wide, room })
    }

    fn attempt(&self, design: Design, size: usize, care: Care) -> Result<Option<Measured>> {
        self.teacher.unless_failed(
            self.teacher.attempt(design, size, care).and_then(|entrant| self.measure(entrant, care)),
        )
    }

    /// Measures a model that is already there, unless it is far too large. Says whether it fits.
    fn enter_if_near(&mut self, entrant: &Entrant) -> Result<bool> {
        let target = self.budget.export_options(Form::Sum);
        let least = export::least_estimate(&entrant.model, &target, entrant.size);
        let is_near = least.flash_bytes <= target.chip.flash_bytes() && self.budget.might_allow(least);
        if !is_near && entrant.size > FIRST_RUNG {
            return Ok(false);
        }
        let Some(measured) = self.teacher.unless_failed(self.measure(entrant.clone(), Care::Thorough))?
        else {
            return Ok(false);
        };
        let fits = self.budget.allows(measured.used);
        self.measured.push(measured);
        Ok(fits)
    }

    /// Wide arithmetic leaves room for far fewer points, so a design that takes it is entered with less variance too.
    fn enter(&mut self, shape: Shape) -> Result<()> {
        let mut design = Some(Design::from(shape));
        while let Some(own) = design {
            design = if self.fill(own)? { calmer(own, self.budget.mean_only) } else { None };
        }
        Ok(())
    }

    /// Enters a design at the largest size that fits. Says whether any size took wide arithmetic.
    fn fill(&mut self, design: Design) -> Result<bool> {
        const TRIES: usize = 5;
        let largest = self.largest(design.shape);
        let first = if design.shape.is_deep() { 40 } else { largest.min(16) };
        if largest < SMALLEST {
            return Ok(false);
        }
        let Some(sketch) = self.attempt(design, first, Care::Sketch)? else { return Ok(true) };
        if sketch.is_wide && design.most_variance.is_finite() {
            return Ok(true);
        }
        // A network takes long to train, and a sketch of it is as large as the real one.
        let again = (design.shape.is_deep() && sketch.room >= SMALLEST && sketch.room != first)
            .then_some(sketch.room);
        let sketch = again
            .map(|size| self.attempt(design, size, Care::Sketch))
            .transpose()?
            .flatten()
            .unwrap_or(sketch);
        let (mut was_wide, mut room, mut fitting, mut too_large) =
            (sketch.is_wide, sketch.room, 0, largest + 1);
        for _ in 0..TRIES {
            // One size may need wider numbers than the next, so a size that is too large says little about smaller ones.
            let has_gap = room <= fitting && too_large <= largest && 23 * fitting < 20 * too_large;
            let size =
                if has_gap { fitting.midpoint(too_large) } else { room.min(too_large - 1) }.max(SMALLEST);
            let is_hopeless = room < SMALLEST && self.leader().is_some();
            if is_hopeless || size >= too_large || 100 * size <= 104 * fitting {
                break;
            }
            let Some(measured) = self.attempt(design, size, Care::Thorough)? else { return Ok(true) };
            (room, was_wide) = (measured.room, was_wide || measured.is_wide);
            *(if self.budget.allows(measured.used) { &mut fitting } else { &mut too_large }) = size;
            let margin = if measured.is_wide { 0.0 } else { OUT_OF_REACH };
            let is_behind =
                |leader: &Measured| self.loss(&measured.entrant) > self.loss(&leader.entrant) + margin;
            let is_lost = (4 * room <= 5 * size && self.leader().is_some_and(is_behind))
                || (measured.is_wide && design.most_variance.is_finite());
            self.measured.push(measured);
            if is_lost {
                break;
            }
        }
        Ok(was_wide)
    }

    fn outcome(&self, unlimited: Option<HeldOut>, rungs: &[Rung]) -> Result<Outcome> {
        let Some(leader) = self.leader() else {
            let smallest = self
                .measured
                .iter()
                .map(|measured| measured.used)
                .min_by_key(|&used| self.budget.strain(used));
            return match (smallest, self.teacher.failure_note()) {
                (None, Some(note)) => Err(crate::Error::Fit(format!("no model fits: {note}"))),
                (smallest, _) => Ok(Outcome::TooSmall(smallest.unwrap_or_default())),
            };
        };
        let candidate = |measured: &Measured| {
            let Entrant { model, description, parameters, held_out, .. } = &measured.entrant;
            Some(Candidate {
                description: description.clone(),
                log_marginal_likelihood: model.summary().log_marginal_likelihood,
                held_out: held_out.as_ref()?.score(),
                parameters: *parameters,
                bytes: measured.constant_bytes,
                chosen: std::ptr::eq(measured, leader),
                stands_in: false,
                character: None,
            })
        };
        let mut within: Vec<&Measured> =
            self.measured.iter().filter(|measured| self.budget.allows(measured.used)).collect();
        within.sort_by(|a, b| self.loss(&a.entrant).total_cmp(&self.loss(&b.entrant)));
        // Each shape has one line, besides any for the leader.
        let mut listed = Vec::new();
        within.retain(|&own| {
            let is_new = !listed.contains(&own.entrant.design.shape);
            listed.push(own.entrant.design.shape);
            is_new || std::ptr::eq(own, leader)
        });

        let mut model = leader.entrant.model.clone();
        let errors = leader.entrant.held_out.as_ref().zip(unlimited.as_ref());
        let times = errors.map_or(1.0, |(ours, best)| (ours.log_error() - best.log_error()).exp());
        let enough = match &unlimited {
            Some(unlimited) if times > FAR_WORSE => self.smallest_enough(unlimited, leader, rungs)?,
            _ => None,
        };
        let summary = model.summary_mut();
        summary.leaderboard = within.into_iter().filter_map(candidate).collect();
        summary.notes.retain(|note| !note.starts_with("models were compared on"));
        summary.note(self.teacher.failure_note());
        let [held_out, unlimited] =
            [&leader.entrant.held_out, &unlimited].map(|errors| errors.as_ref().map(HeldOut::score));
        summary.budget = Some(Spent { held_out, unlimited, ..self.budget.spent(leader.used) });
        Ok(Outcome::Fits { model: Box::new(model), times, enough })
    }

    /// What the smallest model takes whose error is near the `unlimited` one. It grows the leader's design, the
    /// teacher's own and a network, and falls back on the `rungs`.
    fn smallest_enough(
        &self,
        unlimited: &HeldOut,
        leader: &Measured,
        rungs: &[Rung],
    ) -> Result<Option<Used>> {
        let is_enough = |entrant: &Entrant| {
            entrant
                .held_out
                .as_ref()
                .is_some_and(|ours| ours.log_error() <= unlimited.log_error() + NEAR_ENOUGH.ln())
        };
        let mut found = Vec::from_iter(rungs.iter().map(|rung| rung.entrant.clone()).find(is_enough));
        let shapes = self.teacher.study.shapes(self.budget.mean_only);
        let network = shapes.into_iter().find(|shape| matches!(shape, Shape::Deep { on_answers: true, .. }));
        let network = network.filter(|_| self.has_network_in_reach());
        let mut designs = vec![leader.entrant.design];
        designs.extend(
            [Shape::Same]
                .into_iter()
                .chain(network)
                .map(Design::from)
                .filter(|own| *own != leader.entrant.design),
        );
        for design in designs {
            let tried =
                self.measured.iter().filter(|own| own.entrant.design == design && !is_enough(&own.entrant));
            let mut too_small = tried.map(|own| own.entrant.size).max().unwrap_or(SMALLEST);
            let (mut enough, mut last_loss) = (None::<Entrant>, f64::INFINITY);
            while enough.as_ref().is_none_or(|enough| 7 * enough.size > 8 * too_small) {
                let doubled = self.largest(design.shape).min(2 * too_small);
                let size = enough.as_ref().map_or(doubled, |enough| too_small.midpoint(enough.size));
                let attempt = (size > too_small)
                    .then(|| self.teacher.unless_failed(self.teacher.attempt(design, size, Care::Thorough)));
                match attempt.transpose()?.flatten() {
                    Some(entrant) if is_enough(&entrant) => enough = Some(entrant),
                    // A design that gains nothing from twice the size will not get there.
                    Some(entrant) if enough.is_some() || self.loss(&entrant) < last_loss - AS_WELL => {
                        (too_small, last_loss) = (size, self.loss(&entrant));
                    }
                    _ => break,
                }
            }
            found.extend(enough);
        }
        let target = self.budget.export_options(Form::Sum);
        let used = |entrant: &Entrant| {
            self.teacher
                .unless_failed(entrant.export(&target).and_then(|export| self.budget.used_by(&export)))
        };
        let all: Vec<Option<Used>> = found.iter().map(used).collect::<Result<_>>()?;
        Ok(all.into_iter().flatten().min_by_key(|&used| self.budget.strain(used)))
    }
}
