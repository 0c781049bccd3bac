//! From a classifier's log-odds to its probabilities.
//!
//! A classifier is a model with one output for each class but the first: the logarithm of that class's odds against the
//! first. Beyond the readings those odds fade to even, so that a chip is never sure of what it has not seen.

use core::f64::consts::LOG2_E;

use crate::number::Number;
use crate::vector::sum;

/// What a classifier makes of one query.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Classified<T, const CLASSES: usize> {
    /// They add up to 1.
    pub probabilities: [T; CLASSES],
    /// The place of the greatest, or of the first such.
    pub likeliest: usize,
}

/// The square of how many spans `x` lies beyond readings that have this `middle`, and a span of 1/`per_span`.
#[inline(always)]
pub fn squared_excess<N: Number>(x: N, middle: N, per_span: N) -> N {
    let excess = (x - middle).abs() * per_span - N::of(0.5);
    N::of(0.0).if_less(excess, || excess.square(), || N::of(0.0))
}

/// Turns each class's log-odds into its probability. `excess` is the sum of every input's [`squared_excess`], and from
/// 1 on all classes are equally likely.
#[inline(always)]
pub fn to_probabilities<N: Number>(log_odds: &mut [N], excess: N) {
    let trust = excess.if_less(N::of(1.0), || (N::of(1.0) - excess).square() * N::of(LOG2_E), || N::of(0.0));
    let Some(top) = log_odds.iter().copied().reduce(|a, b| a.if_less(b, || b, || a)) else { return };
    log_odds.iter_mut().for_each(|own| *own = ((top - *own) * trust).exp2_neg());
    let share = sum(log_odds.iter().copied()).recip();
    log_odds.iter_mut().for_each(|own| *own = *own * share);
}
