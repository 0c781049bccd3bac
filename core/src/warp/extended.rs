//! A curve continued beyond its domain.

use super::Curve;
use crate::number::{Lift, Real};
use crate::{Range, Result};

/// A curve inside `[from, to]`, and a straight line beyond. That has the curve's slope at the nearer end,
/// and at least a quarter of its mean slope.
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

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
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
            let secant_to = |x: N| (self.curve.at(x).unwrap_or(N::of(f64::NAN)) - inside) / (x - nearest);
            let other_end = x.if_less(N::of(0.5) * (from + to), || to, || from);
            let (local, mean) =
                (secant_to(nearest + N::of(1e-3) * (other_end - nearest)), secant_to(other_end));
            // A curve that folds back may end no higher than it began.
            let least = zero.if_less(mean, || N::of(0.25) * mean, || N::of(1.0));
            least.if_less(local, || local, || least)
        };
        Ok(zero.if_less(beyond.abs(), || inside + beyond * slope(), || inside))
    }
}
