//! The primitives for `f32`, which are tuned, and for `f64`, which are mostly libm's.

use core::f64::consts::{FRAC_2_PI, LN_2, TAU};

use super::{Digits, Fast, Lanes, Lift, Narrow, Number, Real, Wide, Working, tuned};
use crate::factor::Entry;
use crate::{Error, Range, Result};

/// The number types that a GP can be stored in: `f32` and `f64`.
pub trait Float: Real + Into<f64> + bytemuck::Pod + Send + Sync + 'static {
    /// What this chip computes in.
    type Working: Working<Self> + From<Self::Fast> + Into<Self::Fast>;
    /// What it computes in for each point in turn.
    type Fast: Fast<Self>;
    /// The integers of its width.
    type Digits: Digits<Float: From<Self> + Into<Self>>;
    /// What the [factor](crate::factor) is made of.
    type Entry: Entry<Self>;
    /// What it is made of in an export or a blob, on every chip.
    type Published: Entry<Self>;

    /// Zero, for `const` storage.
    const ZERO: Self;

    /// A count as a number.
    fn count(count: usize) -> Self;

    /// [`Number::exp2_neg`] in lanes, which has its own tuning.
    #[doc(hidden)]
    #[inline(always)]
    fn exp2_negs(Lanes([a, b]): Lanes<Self>) -> Lanes<Self> {
        Lanes([a.exp2_neg(), b.exp2_neg()])
    }

    /// [`Number::arcsine`] in lanes, likewise.
    #[doc(hidden)]
    #[inline(always)]
    fn arcsines(Lanes([a, b]): Lanes<Self>, Lanes([a_gap, b_gap]): Lanes<Self>) -> Lanes<Self> {
        Lanes([a.arcsine(a_gap), b.arcsine(b_gap)])
    }
}

/// The series of 2ˣ, which is complete for |x| ≤ ½.
#[doc(hidden)]
#[allow(clippy::indexing_slicing, reason = "it runs only at compile time")]
pub const EXP2_SERIES: [f64; 14] = {
    let (mut terms, mut power) = ([1.0; 14], 1);
    while power < terms.len() {
        terms[power] = terms[power - 1] * LN_2 / power as f64;
        power += 1;
    }
    terms
};

/// 2ˣ within 2 ulp, from 2⁻¹⁰²² up to 2¹⁰²³. libm's needs a division, and with it 2 KiB more of a chip's flash.
#[inline(never)]
fn exp2_double(x: f64) -> f64 {
    // Adding this leaves the biased exponent in the low bits. At the two ends they spell zero and infinity.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64 + 1023.0;
    let x = x.clip(-1023.0, 1024.0);
    let (rounded, fraction) = (x + ROUNDER, x - ((x + ROUNDER) - ROUNDER));
    EXP2_SERIES.iter().rfold(0.0, |sum, term| term + fraction * sum) * f64::from_bits(rounded.to_bits() << 52)
}

macro_rules! float {
    ($float:ident as $integer:ident, on = $chip:ident, digits = $digits:ty, published = $published:ty, squarable = $least:literal..=$most:literal, in_lanes = { $($in_lanes:item)* }, $($primitive:item)*) => {
        impl Number for $float {
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
                if self < bound { less() } else { otherwise() }
            }

            #[inline(always)]
            fn require(self, range: Range, error: Error) -> Result<Self> {
                if range.contains(self) { Ok(self) } else { Err(error) }
            }

            #[inline(always)]
            fn abs(self) -> Self {
                $float::abs(self)
            }

            #[inline(always)]
            fn recip(self) -> Self {
                1.0 / self
            }

            #[inline(always)]
            fn squarable(self) -> Self {
                self.clip($least, $most)
            }

            $(#[inline(always)] $primitive)*
        }

        impl Lift<$float> for $float {
            #[inline(always)]
            fn lift(parameter: $float) -> Self {
                parameter
            }

            #[inline(always)]
            fn call<const D: usize, const E: usize>(
                x: [Self; D],
                function: impl Fn(&[Self; D]) -> [Self; E],
            ) -> [Self; E] {
                function(&x)
            }
        }

        impl Float for $float {
            type Working = $chip::Working;
            type Fast = $chip::Fast;
            type Digits = $digits;
            type Entry = $chip::Entry;
            type Published = $published;

            const ZERO: Self = 0.0;

            #[inline(always)]
            fn count(count: usize) -> Self {
                count as Self
            }

            $(#[inline(always)] $in_lanes)*
        }

        impl Working<$float> for $float {
            const IS_FLOAT: bool = true;

            #[inline(always)]
            fn float(self) -> Self {
                self
            }

            #[inline(always)]
            fn scaled(mantissa: impl Into<i64>, exponent: i32) -> Self {
                let power = $integer::from(exponent + Self::MAX_EXP - 1) << (Self::MANTISSA_DIGITS - 1);
                mantissa.into() as $integer as Self * Self::from_bits(power as _)
            }
        }

        impl Fast<$float> for $float {
            type Total = Self;
            const NO_TOTAL: Self = -0.0;

            #[inline(always)]
            fn add_product(total: &mut Self, a: Self, b: Self) {
                *total += a * b;
            }

            #[inline(always)]
            fn total(total: Self) -> Self {
                total
            }

            #[inline(always)]
            fn units(self, exponent: i32) -> i64 {
                ((self * Self::scaled(1, -exponent)) as $integer).into()
            }
        }

        impl Real for $float {
            const EPSILON: f64 = $float::EPSILON as f64;

            #[inline(always)]
            fn is_finite(self) -> bool {
                $float::is_finite(self)
            }
        }
    };
}

#[cfg(kriglet_no_fpu)]
mod single {
    pub type Working = crate::number::Compact;
    pub type Fast = crate::number::Soft;
    pub type Entry = i32;
}

#[cfg(not(kriglet_no_fpu))]
mod single {
    pub use {f32 as Fast, f32 as Working, i32 as Entry};
}

#[cfg(kriglet_no_double_fpu)]
mod double {
    pub type Working = crate::number::Compact<super::Wide>;
    pub type Fast = crate::number::Soft<super::Wide>;
    pub type Entry = i64;
}

#[cfg(not(kriglet_no_double_fpu))]
mod double {
    pub use {f64 as Entry, f64 as Fast, f64 as Working};
}

float! {
    f32 as i32, on = single, digits = Narrow, published = i32, squarable = 1e-18..=1e18,
    in_lanes = {
        fn exp2_negs(x: Lanes<Self>) -> Lanes<Self> { tuned::exp2_negs(x) }
        fn arcsines(x: Lanes<Self>, gap: Lanes<Self>) -> Lanes<Self> { tuned::arcsines(x, gap) }
    },
    fn sqrt(self) -> Self { tuned::sqrt(self) }
    fn exp2(self) -> Self { tuned::exp2(self) }
    fn exp2_neg(self) -> Self { tuned::exp2_neg(self) }
    fn log2(self) -> Self { tuned::log2(self) }
    fn sin_turns(self) -> Self { tuned::sin_turns(self) }
    fn cos_turns(self) -> Self { tuned::cos_turns(self) }
    fn arcsine(self, gap: Self) -> Self { tuned::arcsine(self, gap) }
    fn erfc(self) -> Self { tuned::erfc(self) }
}

float! {
    f64 as i64, on = double, digits = Wide, published = f64, squarable = 1e-150..=1e150, in_lanes = {},
    fn sqrt(self) -> Self { crate::machine::sqrt_double(self.abs()) }
    fn exp2(self) -> Self { exp2_double(self) }
    fn exp2_neg(self) -> Self { Number::exp2(-self) }
    fn log2(self) -> Self { libm::log2(self.clip(f64::MIN_POSITIVE, f64::INFINITY)) }
    fn sin_turns(self) -> Self { libm::sin(TAU * (self - libm::round(self))) }
    fn cos_turns(self) -> Self { libm::cos(TAU * (self - libm::round(self))) }
    fn erfc(self) -> Self { libm::erfc(self) }
    fn arcsine(self, gap: Self) -> Self {
        if self.abs() <= 0.5 {
            FRAC_2_PI * libm::asin(self)
        } else {
            (1.0 - 2.0 * FRAC_2_PI * libm::asin(Number::sqrt(0.5 * gap))).copysign(self)
        }
    }
}
