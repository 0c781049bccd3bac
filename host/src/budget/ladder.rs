//! With no budget: finds the fewest points that predict held-out rows as well as all of them.

use super::teacher::{Entrant, Expected, Teacher, calmer};
use crate::Result;
use crate::export;
use crate::fit::{Care, Design, Shape};
use crate::limits::INDUCING_POINTS;

/// A model that is no more than this behind another, in nats for each held-out reading, predicts as well.
pub const AS_WELL: f64 = 0.01;
pub const FIRST_RUNG: usize = 8;

pub struct Rung {
    pub entrant: Entrant,
    /// There is none if it cannot be exported.
    pub expected: Option<Expected>,
}

/// The sizes that were tried, from the smallest up to the whole model.
pub struct Ladder {
    pub rungs: Vec<Rung>,
    pub kept: usize,
}

impl Teacher<'_> {
    /// The model at so many points, in the chip's usual arithmetic if that costs nothing.
    pub fn rung(&self, points: usize, target: &export::Options) -> Result<Rung> {
        let entrant = self.attempt(Shape::Same.into(), points, Care::Quick)?;
        let expected = self.unless_failed(entrant.expected(target))?;
        let mut design: Design = entrant.design;
        while let Some(calm) =
            calmer(design, false).filter(|_| expected.is_none_or(|expected| expected.is_wide))
        {
            let calmed = self.unless_failed(self.attempt(calm, points, Care::Quick))?;
            let Some(calmed) = calmed.filter(|calmed| calmed.nlpd() <= entrant.nlpd() + AS_WELL) else {
                break;
            };
            match self.unless_failed(calmed.expected(target))? {
                expected @ Some(Expected { is_wide: false, .. }) => {
                    return Ok(Rung { entrant: calmed, expected });
                }
                _ => design = calm,
            }
        }
        Ok(Rung { entrant, expected })
    }

    /// Doubles the points until they do as well or fill the chip, and then narrows that down.
    pub fn ladder(&self, target: &export::Options) -> Result<Ladder> {
        let (whole, flash) = (self.whole()?, target.chip.flash_bytes());
        let holds =
            |points: &usize| export::least_estimate(&self.model, target, *points).flash_bytes <= flash;
        let is_held =
            |rung: &Rung| rung.expected.is_some_and(|expected| expected.estimate.flash_bytes <= flash);
        // A factor in 16 bits may halve the size.
        let expected = holds(&(7 * whole.size / 10))
            .then(|| self.unless_failed(whole.expected(target)))
            .transpose()?
            .flatten();
        let (to_match, whole) = (whole.nlpd() + AS_WELL, Rung { entrant: whole, expected });
        // Leaving out only a few points saves too little to be worth a fit.
        let worthwhile = if is_held(&whole) { 3 * whole.entrant.size / 4 } else { whole.entrant.size - 1 };
        let most = (FIRST_RUNG..=worthwhile.min(INDUCING_POINTS.most)).step_by(4).take_while(holds).last();

        let (mut rungs, mut too_few, mut enough) = (Vec::<Rung>::new(), 0, None);
        let mut next = most.filter(|_| whole.entrant.held_out.is_some()).map(|_| FIRST_RUNG);
        while let Some(points) = next {
            let rung = self.unless_failed(self.rung(points, target))?;
            // In wide arithmetic the chip is full sooner, and more points are no use either.
            let overflows = |rung: &Rung| !is_held(rung) && !holds(&(3 * points / 2));
            match rung.as_ref().is_some_and(|rung| rung.entrant.nlpd() <= to_match || overflows(rung)) {
                true => enough = Some(points),
                false => too_few = points,
            }
            rungs.extend(rung);
            next = match enough {
                None => most.map(|most| most.min(2 * points)).filter(|&next| next > points),
                Some(enough) => Some(too_few.midpoint(enough) / 4 * 4)
                    .filter(|&between| between > too_few.max(FIRST_RUNG) && 8 * enough > 9 * too_few),
            };
        }
        rungs.sort_by_key(|rung| rung.entrant.size);
        rungs.push(whole);

        let held = || rungs.iter().enumerate().filter(|(_, rung)| is_held(rung));
        let bytes = |rung: &Rung| rung.expected.map(|expected| expected.estimate.flash_bytes);
        let as_good =
            held().filter(|(_, rung)| rung.entrant.nlpd() <= to_match).min_by_key(|(_, rung)| bytes(rung));
        let best = || held().min_by(|a, b| a.1.entrant.nlpd().total_cmp(&b.1.entrant.nlpd()));
        let kept = as_good.or_else(best).map_or(rungs.len() - 1, |(place, _)| place);
        Ok(Ladder { rungs, kept })
    }
}
