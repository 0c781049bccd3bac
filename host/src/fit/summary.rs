//! What a fit found, besides the model.

use serde::{Deserialize, Serialize};

use super::descent::MOST_POINTS;
use super::job::{Fit, Job};
use super::{Classes, Family, Folds, Score, Sharing, Spent};
use crate::gp::Batch;

/// One model that was tried and held-out rows were predicted with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// The model in a few words.
    pub description: String,
    /// Its log marginal likelihood on the rows that the search used.
    pub log_marginal_likelihood: f64,
    /// How well it predicted rows that it had not seen.
    pub held_out: Score,
    /// The number of values that it learns.
    pub parameters: usize,
    /// The size of its constants in single precision.
    pub bytes: usize,
    /// Whether it is the model that was kept.
    pub chosen: bool,
    /// Whether it is the best single kernel, which stands in where the chosen average cannot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stands_in: bool,
    /// What it would say of the data, where that is something plain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub character: Option<Character>,
}

/// A model that leaves the data stationary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Character {
    /// The stationary Matérn that the search starts from.
    Baseline,
    /// A stationary kernel plus a straight line.
    AboutATrend,
}

impl Candidate {
    pub(super) fn new(job: &Job, batch: &Batch, description: String, fit: &Fit, held_out: Score) -> Self {
        let points =
            job.points.unwrap_or(if job.compresses_itself() { MOST_POINTS } else { job.batch.len() });
        Self {
            description,
            log_marginal_likelihood: fit.solution.value.log_likelihood + job.frame.log_stretch(&batch.y),
            held_out,
            parameters: fit.learner.unknowns.len(),
            bytes: fit.bytes(points),
            chosen: false,
            stands_in: false,
            character: None,
        }
    }
}

/// Something sudden that the model has a term for. Inputs are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    /// The target jumps.
    Step {
        /// The input that it jumps along.
        input: usize,
        /// The nearest settings on each side.
        between: [f64; 2],
    },
    /// The target leaves its curve for a short stretch.
    Peak {
        /// The input that it does so along.
        input: usize,
        /// The ends of the stretch.
        between: [f64; 2],
    },
}

/// A reading that was left out as an outlier, an error code or an overload value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// Its file, its line and its inputs, in words.
    pub place: String,
    /// Its inputs.
    pub inputs: Vec<f64>,
    /// Which output it is a reading of, from 0.
    pub output: usize,
    /// What it read.
    pub value: f64,
}

/// The part of a model that drifts in time. It is the last term of the kernel, and the others are the curve that lasts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drift {
    /// The input that is time, from 0.
    pub input: usize,
    /// As in [`kriglet::Drift`], in the units of the kernel and of that input.
    pub std: f64,
    /// Likewise.
    pub lifetime: f64,
    /// The points that a chip is to hold the curve at, if they were asked for.
    pub points: Option<usize>,
}

/// What a model with no readings is to learn on the chip, besides its length-scales, its amplitude and its noise.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blank {
    /// Whether each length-scale may grow or shrink along its input.
    pub bends: bool,
}

/// What a fit found, besides the model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The number of rows that the model is conditioned on.
    pub rows: usize,
    /// Of all the rows. For a compressed model it is a lower bound.
    pub log_marginal_likelihood: f64,
    /// How rows were held out, if any were.
    pub folds: Option<Folds>,
    /// The models that were compared, best first.
    pub leaderboard: Vec<Candidate>,
    /// For each of several outputs, what sharing the kernel cost it.
    pub sharing: Vec<Sharing>,
    /// What the model takes of its budget, if it had one.
    pub budget: Option<Spent>,
    /// The readings that were left out, or the first thousand of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
    /// The steps and narrow peaks that were found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<Feature>,
    /// If the readings at each setting shared their error and were averaged, how many there were before that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeated_readings: Option<usize>,
    /// The step that the first target is rounded to, if the noise was held above that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounding: Option<f64>,
    /// If the model is a classifier, its classes and how well it tells them apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classes: Option<Classes>,
    /// If the model is that of a family of units, what to measure on each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<Family>,
    /// If the model has an offset that drifts in time, how.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    /// If the model has no readings, what it is to learn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blank: Option<Blank>,
    /// What the user should know, such as ignored columns and parameters on a bound.
    pub notes: Vec<crate::Note>,
}

impl Summary {
    /// Marks the kernel that stands in for an average as the one that was kept.
    pub(crate) fn choose_one_kernel(&mut self) {
        if self.leaderboard.iter().any(|candidate| candidate.stands_in) {
            self.leaderboard
                .iter_mut()
                .for_each(|candidate| candidate.chosen = std::mem::take(&mut candidate.stands_in));
        }
    }
}

impl Summary {
    /// Adds notes that carry no advice.
    pub(crate) fn note(&mut self, texts: impl IntoIterator<Item = String>) {
        self.notes.extend(texts.into_iter().map(Into::into));
    }
}
