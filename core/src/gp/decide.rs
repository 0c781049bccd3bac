//! Acting on predictions: alarms, and choosing where to measure next.

use core::borrow::Borrow;
use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::{Evidence, Posterior, Prediction, Prior};
use crate::number::{Float, Number};
use crate::{Error, Range, Result};

impl<T: Float> Prediction<T> {
    /// How many `std` a reading is above the mean. Beyond ±4 it is hardly ever chance.
    pub fn surprise(&self, y: T) -> Result<T> {
        let error = (y - self.mean).finite()?;
        let most = T::of(f32::MAX as f64);
        Ok(if error == T::ZERO { error } else { (error / self.std).clip(-most, most) })
    }

    /// mean + `width` × `latent_std`: the upper confidence bound, or for a negative `width` the lower.
    pub fn bound(&self, width: T) -> T {
        self.mean + width * self.latent_std
    }

    /// How far the function is expected to beat `best`, where falling short counts as zero.
    pub fn expected_improvement(&self, goal: Goal, best: T) -> T {
        expected_gain(goal.signed(self.mean - best), self.latent_std)
    }
}

/// The mean of max(0, g), where g is normal with the mean `lead`.
#[inline(always)]
pub fn expected_gain<N: Number>(lead: N, std: N) -> N {
    let (z, zero) = ((lead / std).clip(N::of(-40.0), N::of(40.0)), N::of(0.0));
    let (chance, density) = ((-z * N::of(FRAC_1_SQRT_2)).erfc(), (z * z * N::of(-0.5)).exp());
    let gain = N::of(0.5) * (lead * chance + std * density * N::of(FRAC_1_SQRT_2 * FRAC_2_SQRT_PI));
    zero.if_less(gain, || gain, || zero)
}

/// Which way is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Goal {
    /// Seek the largest value.
    Highest,
    /// Seek the smallest value.
    Lowest,
}

impl Goal {
    pub(super) fn signed<T: Float>(self, value: T) -> T {
        if self == Self::Highest { value } else { -value }
    }

    /// The place of the first of the best values.
    pub(crate) fn best<T: Float>(self, values: impl Iterator<Item = Result<T>>) -> Result<usize> {
        let mut best = None;
        for (index, value) in values.enumerate() {
            let value = self.signed(value?);
            if best.is_none_or(|(_, best)| value > best) {
                best = Some((index, value));
            }
        }
        best.map(|(index, _)| index)
            .ok_or(Error::InvalidParameter { name: "candidates", range: Range::AtLeastOne })
    }
}

/// How to weigh a promising candidate against an uncertain one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Rule<T> {
    /// The best confidence bound, this many `latent_std` wide. 2 is usual, and 0 picks the best mean.
    Bound(T),
    /// The greatest expected improvement on this value, which is usually the best mean so far.
    Improvement(T),
}

impl<T: Float> Rule<T> {
    /// The place of the best of the candidates' `answers`, for the sake of one output.
    #[inline(always)]
    pub(crate) fn best<const OUTPUTS: usize>(
        self,
        goal: Goal,
        output: usize,
        answers: impl Iterator<Item = Result<[Prediction<T>; OUTPUTS]>>,
    ) -> Result<usize> {
        let (Self::Bound(parameter) | Self::Improvement(parameter)) = self;
        Range::Finite.check("rule", [parameter])?;
        goal.best(answers.map(|answers| {
            let answer = *answers?.get(output).ok_or(Error::NO_SUCH_OUTPUT)?;
            Ok(match self {
                Self::Bound(width) => answer.bound(goal.signed(width)),
                Self::Improvement(best) => goal.signed(answer.expected_improvement(goal, best)),
            })
        }))
    }
}

impl<T, P, E, const CAPACITY: usize, const OUTPUTS: usize> Posterior<'_, P, E, CAPACITY, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T>,
    E: Evidence<T, OUTPUTS>,
{
    /// Like [`choose`](Self::choose), for one of several outputs.
    pub fn choose_for(
        &self,
        output: usize,
        candidates: impl IntoIterator<Item: Borrow<P::Input>>,
        goal: Goal,
        rule: Rule<T>,
    ) -> Result<usize> {
        rule.best(goal, output, candidates.into_iter().map(|x| self.predict_each(x.borrow())))
    }
}

impl<T: Float, P: Prior<Float = T>, E: Evidence<T, 1>, const CAPACITY: usize> Posterior<'_, P, E, CAPACITY> {
    /// The place of the candidate to try next. It takes one prediction for each.
    pub fn choose(&self, candidates: &[P::Input], goal: Goal, rule: Rule<T>) -> Result<usize> {
        self.choose_for(0, candidates, goal, rule)
    }
}

/// What a [`Watch`] makes of a reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Verdict {
    /// It is as expected: learn from it.
    Normal,
    /// It is not: raise the alarm, and do not learn from it.
    Outlier,
    /// So many in a row were off to one side that the process has changed: forget the past, then learn from it.
    Changed,
}

/// Tells a glitch from a step change, by how long the surprises last.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Watch<T> {
    limit: T,
    patience: u32,
    /// The outliers in a row so far, negative if they were low.
    run: i32,
    /// After a change, the normal readings in a row that are still awaited, negative if it was a fall.
    settling: i32,
}

impl<T: Float> Watch<T> {
    /// A surprise beyond `limit` is an outlier, and `patience` of them in a row on one side are a change.
    ///
    /// After a change, the new level may be far from the prior, so the next readings can be surprising too. Surprises in
    /// the same direction therefore count as normal, until `patience` readings in a row have been within the limit.
    pub const fn new(limit: T, patience: u32) -> Self {
        Self { limit, patience, run: 0, settling: 0 }
    }

    /// Takes each reading's [`surprise`](Prediction::surprise) in turn.
    pub fn judge(&mut self, surprise: T) -> Verdict {
        if surprise.abs() <= self.limit {
            (self.run, self.settling) = (0, self.settling - self.settling.signum());
            return Verdict::Normal;
        }
        let side = if surprise < T::ZERO { -1 } else { 1 };
        let settling = side * i32::try_from(self.patience).unwrap_or(i32::MAX);
        if self.settling.signum() == side {
            (self.run, self.settling) = (0, settling);
            return Verdict::Normal;
        }
        self.run = if self.run.signum() == side { self.run.saturating_add(side) } else { side };
        if self.run.unsigned_abs() < self.patience {
            return Verdict::Outlier;
        }
        (self.run, self.settling) = (0, settling);
        Verdict::Changed
    }

    /// Judges a reading by its most surprising output, and unless it is an outlier calls `learn` with whether the
    /// process has changed. If that fails, the reading does not count.
    pub(super) fn screen(
        &mut self,
        expected: &[Prediction<T>],
        y: &[T],
        learn: impl FnOnce(bool) -> Result,
    ) -> Result<Verdict> {
        let most = expected.iter().zip(y).try_fold(T::ZERO, |most, (expected, &y)| {
            expected.surprise(y).map(|surprise| if surprise.abs() > most.abs() { surprise } else { most })
        })?;
        let mut next = *self;
        let verdict = next.judge(most);
        if verdict != Verdict::Outlier {
            learn(verdict == Verdict::Changed)?;
        }
        *self = next;
        Ok(verdict)
    }
}
