//! A curve continued beyond its domain.

use super::Curve;
use crate::number::{Lift, Real};
use crate::{Range, Result};

/// A curve inside `[from, to]`, and a straight line beyond, with the curve's mean slope.
///
/// Queries beyond the data then move away from it, and their error bars grow. Clamping would report the
/// edge's confidence for ever.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Extended<T, C> {
    curve: C,
    from: T,
    to: T,
}

impl<T: Real, C: Curve<T>> Extended<T, C> {
    /// Takes `from` < `to`, both in the curve's domain.
    pub fn new(curve: C, from: T, to: T) -> Result<Self> {
        Range::Positive.check("to - from", [to - from])?;
        curve.at::<T>(from).and(curve.at::<T>(to))?;
        Ok(Self { curve, from, to })
    }

    #[doc(hidden)]
    pub const fn unchecked(curve: C, from: T, to: T) -> Self {
        Self { curve, from, to }
    }
}

impl<T: Real, C: Curve<T>> Curve<T> for Extended<T, C> {
    #[inline]
    fn at<N: Lift<T>>(&self, x: N) -> Result<N> {
        let (from, to, zero) = (N::lift(self.from), N::lift(self.to), N::of(0.0));
        let nearest = x.clip(from, to);
        let (inside, beyond) = (self.curve.at(nearest)?, x - nearest);
        let slope = || {
            let at_end = |end: N| self.curve.at(end).unwrap_or(N::of(f64::NAN));
            let rise = at_end(to) - at_end(from);
            // A curve that folds back may end no higher than it began.
            zero.if_less(rise, || rise / (to - from), || N::of(1.0))
        };
        Ok(zero.if_less(beyond.abs(), || inside + beyond * slope(), || inside))
    }
}
