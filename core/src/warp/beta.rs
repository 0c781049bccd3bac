//! Flexible bends of the unit interval.

use core::f64::consts::TAU;

use super::Curve;
use crate::number::{Lift, Number, Real, polynomial};
use crate::{Range, Result};

/// 1 − (1 − x^a)^b on `[0, 1]`: the shapes of [`BetaCdf`] at a fraction of its cost.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Kumaraswamy<T> {
    a: T,
    b: T,
}

impl<T: Real> Kumaraswamy<T> {
    /// Takes positive `a` and `b`. Below 1, `a` stretches the low end and `b` the high end.
    pub fn new(a: T, b: T) -> Result<Self> {
        Range::Positive.check("a", [a])?;
        Range::Positive.check("b", [b])?;
        Ok(Self { a, b })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(a: T, b: T) -> Self {
        Self { a, b }
    }
}

impl<T: Real> Curve<T> for Kumaraswamy<T> {
    #[inline]
    fn at<N: Lift<T>>(&self, x: N) -> Result<N> {
        let (x, one) = (x.in_domain("kumaraswamy", Range::ClosedUnit)?, N::of(1.0));
        Ok(one - (one - x.pow(N::lift(self.a))).pow(N::lift(self.b)))
    }
}

/// The regularised incomplete beta function on `[0, 1]`.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BetaCdf<T> {
    alpha: T,
    beta: T,
}

/// Enough for 1e-12 while both shapes are at most 100.
const FRACTION_STEPS: u8 = 28;

impl<T: Real> BetaCdf<T> {
    /// Takes shapes above 0 and up to 100. That limit is what bounds the running time.
    pub fn new(alpha: T, beta: T) -> Result<Self> {
        Range::UpToHundred.check("alpha", [alpha])?;
        Range::UpToHundred.check("beta", [beta])?;
        Ok(Self { alpha, beta })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(alpha: T, beta: T) -> Self {
        Self { alpha, beta }
    }
}

impl<T: Real> Curve<T> for BetaCdf<T> {
    fn at<N: Lift<T>>(&self, x: N) -> Result<N> {
        let x = x.in_domain("beta_cdf", Range::ClosedUnit)?;
        let (alpha, beta, one) = (N::lift(self.alpha), N::lift(self.beta), N::of(1.0));
        // The continued fraction converges fast below this point. Above it, I(x; α, β) = 1 − I(1 − x; β, α).
        let turn = (alpha + one) / (alpha + beta + N::of(2.0));
        let pick = |below: N, above: N| x.if_less(turn, || below, || above);
        let log_beta = log_gamma(alpha) + log_gamma(beta) - log_gamma(alpha + beta);
        let tail = lower_tail(pick(x, one - x), pick(alpha, beta), pick(beta, alpha), log_beta);
        Ok(pick(tail, one - tail))
    }
}

/// I(x; a, b) by its continued fraction, summed from the far end.
fn lower_tail<N: Number>(x: N, a: N, b: N, log_beta: N) -> N {
    let (zero, one) = (N::of(0.0), N::of(1.0));
    let (mut fraction, mut m) = (one, N::of(FRACTION_STEPS as f64));
    for _ in 0..FRACTION_STEPS {
        let even = a + m + m;
        fraction = one + m * (b - m) * x / (even * (even - one) * fraction);
        m = m - one;
        fraction = one - (a + m) * (a + b + m) * x / ((a + m + m) * (even - one) * fraction);
    }
    zero.if_less(x, || (a * x.ln() + b * (one - x).ln() - log_beta).exp() / (a * fraction), || zero)
}

/// ln Γ(z) by Stirling's series, after stepping up by 8 to where that is exact.
fn log_gamma<N: Number>(z: N) -> N {
    let (z, steps) = (0..8).fold((z, N::of(1.0)), |(z, product), _| (z + N::of(1.0), product * z));
    let inverse = z.recip();
    let series: N =
        polynomial!(inverse.square(); 1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0);
    (z - N::of(0.5)) * z.ln() - z + inverse * series + (N::of(TAU).sqrt() / steps).ln()
}
