//! Changes of unit and of origin.

use super::Curve;
use crate::number::{Lift, Real};
use crate::{Range, Result};

/// Maps `[from, to]` to `[0, 1]`, and carries on in a straight line.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Rescale<T> {
    from: T,
    to: T,
}

impl<T: Real> Rescale<T> {
    /// Takes `from` < `to`.
    pub fn new(from: T, to: T) -> Result<Self> {
        Range::Positive.check("to - from", [to - from])?;
        Ok(Self { from, to })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(from: T, to: T) -> Self {
        Self { from, to }
    }
}

impl<T: Real> Curve<T> for Rescale<T> {
    #[inline(always)]
    fn at<N: Lift<T>>(&self, x: N) -> Result<N> {
        let (from, to) = (N::lift(self.from), N::lift(self.to));
        Ok((x - from) / (to - from))
    }
}

/// x + by.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Shift<T> {
    by: T,
}

impl<T: Real> Shift<T> {
    /// Takes any finite distance.
    pub fn new(by: T) -> Result<Self> {
        Range::Finite.check("by", [by])?;
        Ok(Self { by })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(by: T) -> Self {
        Self { by }
    }
}

impl<T: Real> Curve<T> for Shift<T> {
    #[inline(always)]
    fn at<N: Lift<T>>(&self, x: N) -> Result<N> {
        Ok(x + N::lift(self.by))
    }
}
