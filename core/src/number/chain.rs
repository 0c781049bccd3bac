//! The chain rule through each primitive, for slopes on a chip and for gradients on the host.
//!
//! Each function takes a `slope` and multiplies it by the primitive's derivative. Where that is infinite or has two
//! values, as at the tip of √x or |x|, it counts as 0.

use core::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, LN_2, LOG2_E, TAU};

use super::Number;

/// 1/x, or 0 unless x is positive.
#[inline(always)]
pub(crate) fn recip_or_zero<N: Number>(x: N) -> N {
    N::of(f32::MIN_POSITIVE as f64).if_less(x, || x.recip(), || N::of(0.0))
}

/// Through |x|.
#[inline(always)]
pub fn abs<N: Number>(slope: N, x: N) -> N {
    let zero = N::of(0.0);
    x.if_less(zero, || -slope, || zero.if_less(x, || slope, || zero))
}

/// Through √x, which is `root`.
#[inline(always)]
pub fn sqrt<N: Number>(slope: N, root: N) -> N {
    slope * recip_or_zero(root + root)
}

/// Through 1/x, which is `inverse`.
#[inline(always)]
pub fn recip<N: Number>(slope: N, inverse: N) -> N {
    -(slope * inverse) * inverse
}

/// Through 2ˣ, which is `power`.
#[inline(always)]
pub fn exp2<N: Number>(slope: N, power: N) -> N {
    slope * power * N::of(LN_2)
}

/// Through 2⁻ˣ, which is `power`.
#[inline(always)]
pub fn exp2_neg<N: Number>(slope: N, power: N) -> N {
    slope * power * N::of(-LN_2)
}

/// Through log₂ x.
#[inline(always)]
pub fn log2<N: Number>(slope: N, x: N) -> N {
    slope * (recip_or_zero(x) * N::of(LOG2_E))
}

/// Through sin 2πx.
#[inline(always)]
pub fn sin_turns<N: Number>(slope: N, x: N) -> N {
    slope * (x.cos_turns() * N::of(TAU))
}

/// Through cos 2πx.
#[inline(always)]
pub fn cos_turns<N: Number>(slope: N, x: N) -> N {
    slope * (x.sin_turns() * N::of(-TAU))
}

/// Through (2/π) asin x, where `gap` is 1 − |x|.
#[inline(always)]
pub fn arcsine<N: Number>(slope: N, gap: N) -> N {
    slope * N::of(FRAC_2_PI) * recip_or_zero((gap * (N::of(2.0) - gap)).sqrt())
}

/// Through tanh x, which is `squashed`.
#[inline(always)]
pub fn tanh<N: Number>(slope: N, squashed: N) -> N {
    slope * (N::of(1.0) - squashed.square())
}

/// Through erfc x.
#[inline(always)]
pub fn erfc<N: Number>(slope: N, x: N) -> N {
    slope * ((-x.square()).exp() * N::of(-FRAC_2_SQRT_PI))
}

/// Through the clamp that has taken x to `held`.
#[inline(always)]
pub fn squarable<N: Number>(slope: N, x: N, held: N) -> N {
    N::of(0.0).if_less((held - x).abs(), || N::of(0.0), || slope)
}
