//! What a report says in plain words.

use super::curves::Slice;
use super::findings::Findings;
use crate::Result;
use crate::catalogue::Axis;
use crate::expr::rounded;
use crate::fit::{Character, Feature};

/// A ratio from which a change across the range is worth a mention.
const NOTABLE: f64 = 1.5;

impl Findings<'_> {
    /// A headline, and the sentences behind it.
    pub fn verdict(&self) -> Result<(&'static str, Vec<String>)> {
        let mut changes = Vec::new();
        for &input in self.inputs.iter().filter(|&&input| self.model.inputs()[input].labels.is_empty()) {
            let slice = Slice::new(self.model, input, 0.0)?;
            let curves = [
                (slice.lengthscale(), "smoothness", ["sharpest", "smoothest"], "length-scale"),
                (slice.amplitude(), "size of the swings", ["smallest", "largest"], "amplitude"),
                (slice.noise(), "noise", ["lowest", "highest"], "standard deviation"),
            ];
            for (curve, what, [least, most], measure) in curves {
                let [low, high] = [1.0, -1.0].map(|sign| {
                    crate::spread::least(
                        curve.iter().map(|value| if value.is_nan() { f64::MAX } else { sign * value }),
                    )
                });
                let (ratio, at) = (curve[high] / curve[low], |index: usize| rounded(slice.x[index], 4));
                let sentence = || {
                    format!(
                        "The {what} changes with {}: it is {least} near {} and {most} near {}, where the {measure} is {} times as large.",
                        slice.name,
                        at(low),
                        at(high),
                        rounded(ratio, 2)
                    )
                };
                changes.extend((ratio.is_finite() && ratio > NOTABLE).then(|| (ratio, what, sentence())));
            }
        }
        let summary = self.model.summary();
        // The term for a step or a peak has a size and a length-scale of its own, and gets its own sentence.
        changes.retain(|change| summary.features.is_empty() || change.1 == "noise");
        changes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let only_noise = changes.iter().all(|change| change.1 == "noise");
        let mut sentences: Vec<String> = changes.iter().take(5).map(|change| change.2.clone()).collect();

        let board = &summary.leaderboard;
        let searched = board
            .iter()
            .find(|candidate| candidate.chosen)
            .zip(board.iter().find(|candidate| candidate.character == Some(Character::Baseline)));
        let scores = searched.map(|(chosen, baseline)| (chosen.held_out, baseline.held_out));
        let scores = match (scores, &self.baseline) {
            (None, Some(baseline)) => Some((Self::score(self.model)?, Self::score(baseline)?)),
            (scores, _) => scores,
        };
        let gain = scores.map_or(0.0, |(ours, baseline)| baseline.nlpd - ours.nlpd);
        if let Some((ours, baseline)) = scores {
            let against = format!(
                "its NLPD is {:.3}, against {:.3} for a stationary Matérn, and lower is better",
                ours.nlpd, baseline.nlpd
            );
            sentences.push(format!(
                "On readings that it had not seen, {against}. Its 95% intervals held {:.0}% of them.",
                100.0 * ours.coverage
            ));
        }
        let noises = Axis::new(self.regions.iter().map(|region| region.noise).collect());
        // A trend's variance grows with distance, which is no change in the data's character.
        let about_a_trend =
            searched.is_some_and(|(chosen, _)| chosen.character == Some(Character::AboutATrend));
        let headline = match () {
            () if summary.features.iter().any(|feature| matches!(feature, Feature::Step { .. })) => {
                "The data is non-stationary: it has a step."
            }
            () if !summary.features.is_empty() => "The data is non-stationary: it has a narrow peak.",
            () if self.model.posterior.prior.frame.is_warped() => {
                "The data is non-stationary: its noise and its swings grow with the reading."
            }
            () if changes.is_empty() && board.len() < 2 && noises.high > 2.0 * NOTABLE * noises.low => {
                sentences.push("Stationary fits to separate regions disagree about the noise. Fit without --kernel to search for a better model.".into());
                "This model is stationary, but the data may not be."
            }
            () if about_a_trend => {
                sentences.drain(..changes.len().min(5));
                "The data looks stationary about a linear trend."
            }
            () if changes.is_empty() => {
                "The data looks stationary: its smoothness, size and noise are the same throughout."
            }
            () if gain <= 0.0 => {
                "This model is non-stationary, but the data gives no clear evidence for that."
            }
            () if only_noise => "The data is non-stationary in its noise alone.",
            () => "The data is non-stationary.",
        };
        Ok((headline, [sentences, self.treatments()].concat()))
    }

    /// What the fit did about the readings' flaws and peculiarities, a sentence for each.
    fn treatments(&self) -> Vec<String> {
        let (model, summary, mut sentences) = (self.model, self.model.summary(), Vec::new());
        sentences.extend(summary.features.iter().map(|&feature| {
            let (Feature::Step { input, between } | Feature::Peak { input, between }) = feature;
            let (name, [from, to]) = (&model.inputs()[input].name, between.map(|end| rounded(end, 6)));
            match feature {
                Feature::Step { .. } => format!("There is a step between {name} = {from} and {to}. No reading says where in that gap it is, so there the mean is halfway and the error bar is wide."),
                Feature::Peak { .. } => format!("From {name} = {from} to {to} the readings leave the curve that they follow elsewhere, and the model follows them."),
            }
        }));
        for (output, readings) in model.outputs().iter().zip(self.readings.targets.columns()) {
            let (name, gaps) = (&output.name, readings.iter().filter(|y| y.is_nan()).count());
            sentences.extend(output.knee.map(|knee| format!(
                "{name} is learned on a logarithmic scale, so its error bars grow in proportion to it once it is above about {}. Answers are still in its own units.",
                rounded(knee, 2)
            )));
            sentences.extend(
                (gaps > 0)
                    .then(|| format!("{gaps} of the rows lack {name}. They still serve the other outputs.")),
            );
        }
        sentences.extend(model.inputs().iter().filter(|input| !input.labels.is_empty()).map(|input| {
            format!(
                "{} is a category. Its labels are numbered from 0 in this order: {}.",
                input.name,
                input.labels.join(", ")
            )
        }));
        sentences.extend((!summary.faults.is_empty()).then(|| {
            "Some readings were left out as faults, because they are far from all that the others predict. They are listed below.".into()
        }));
        sentences.extend(summary.repeated_readings.map(|readings| format!(
            "The {readings} readings are repeats of {} settings, and each setting has an error of its own. The error bars are those of a new setting.",
            summary.rows
        )));
        sentences.extend(summary.rounding.map(|step| {
            format!("The readings are rounded to steps of {}, and that counts as noise.", rounded(step, 3))
        }));
        sentences.extend((model.members().len() > 1).then(|| format!(
            "The readings cannot decide between {} models, so the answer is their average. Where they disagree, the error bars are wider.",
            model.members().len()
        )));
        sentences
    }
}
