//! The inverse normal distribution function.

use core::f64::consts::{FRAC_1_SQRT_2, TAU};

use super::Curve;
use crate::number::{Lift, Number, Real, polynomial};
use crate::{Range, Result};

/// The inverse normal CDF on (0, 1), which stretches both ends: for proportions.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Probit;

impl<T: Real> Curve<T> for Probit {
    fn at<N: Lift<T>>(&self, x: N) -> Result<N> {
        Ok(normal_quantile(x.in_domain("probit", Range::OpenUnit)?))
    }
}

pub(crate) fn normal_quantile<N: Number>(p: N) -> N {
    let (half, one) = (N::of(0.5), N::of(1.0));
    let tail = p.if_less(half, || p, || one - p);
    // Hastings's estimate is good to 5e-4, and each of Halley's steps triples the digits.
    let t = (N::of(-2.0) * tail.ln()).sqrt();
    let mut z = t - polynomial!(t; 2.515_517, 0.802_853, 0.010_328)
        / polynomial!(t; 1.0, 1.432_788, 0.189_269, 0.001_308);
    for _ in 0..2 {
        let inverse_density = N::of(TAU).sqrt() * (half * z.square()).exp();
        let newton = (half * (z * N::of(FRAC_1_SQRT_2)).erfc() - tail) * inverse_density;
        z = z + newton / (one - half * z * newton);
    }
    p.if_less(half, || -z, || z)
}
