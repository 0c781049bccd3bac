//! A ripple along the input.

use super::Curve;
use crate::number::{Lift, Real};
use crate::{Range, Result};

/// x + amplitude sin(2π frequency x): for curves that alternate between fast and slow stretches.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Sinusoidal<T> {
    amplitude: T,
    frequency: T,
}

impl<T: Real> Sinusoidal<T> {
    /// Takes any finite values. The warp folds back on itself once 2π |amplitude · frequency| exceeds 1.
    pub fn new(amplitude: T, frequency: T) -> Result<Self> {
        Range::Finite.check("amplitude", [amplitude])?;
        Range::Finite.check("frequency", [frequency])?;
        Ok(Self { amplitude, frequency })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(amplitude: T, frequency: T) -> Self {
        Self { amplitude, frequency }
    }
}

impl<T: Real> Curve<T> for Sinusoidal<T> {
    #[inline]
    fn at<N: Lift<T>>(&self, x: N) -> Result<N> {
        Ok(x + N::lift(self.amplitude) * (N::lift(self.frequency) * x).sin_turns())
    }
}
