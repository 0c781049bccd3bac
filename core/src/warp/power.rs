//! Logarithms and powers, for inputs that span decades.

use super::Curve;
use crate::number::{Lift, Real, polynomial};
use crate::{Range, Result};

/// log(x + shift), for x > −shift.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Log<T> {
    shift: T,
}

impl<T: Real> Log<T> {
    /// Takes any finite shift.
    pub fn new(shift: T) -> Result<Self> {
        Range::Finite.check("shift", [shift])?;
        Ok(Self { shift })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(shift: T) -> Self {
        Self { shift }
    }
}

impl<T: Real> Curve<T> for Log<T> {
    #[inline]
    fn at<N: Lift<T>>(&self, x: N) -> Result<N> {
        Ok((x + N::lift(self.shift)).in_domain("log(x + shift)", Range::Positive)?.ln())
    }
}

/// (x^power − 1)/power for x > 0, which passes smoothly through log x at a power of 0.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BoxCox<T> {
    power: T,
}

impl<T: Real> BoxCox<T> {
    /// Takes any finite power.
    pub fn new(power: T) -> Result<Self> {
        Range::Finite.check("power", [power])?;
        Ok(Self { power })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(power: T) -> Self {
        Self { power }
    }
}

impl<T: Real> Curve<T> for BoxCox<T> {
    #[inline]
    fn at<N: Lift<T>>(&self, x: N) -> Result<N> {
        let log = x.in_domain("box_cox", Range::Positive)?.ln();
        let (z, small) = (N::lift(self.power) * log, N::of(0.25));
        // (eᶻ − 1)/z cancels near zero, where its series takes over.
        let series = || {
            polynomial!(z; 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5_040.0,
                1.0 / 40_320.0, 1.0 / 362_880.0, 1.0 / 3_628_800.0, 1.0 / 39_916_800.0, 1.0 / 479_001_600.0)
        };
        Ok(log * z.abs().if_less(small, series, || (z.exp() - N::of(1.0)) / z))
    }
}
