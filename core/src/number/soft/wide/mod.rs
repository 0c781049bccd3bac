//! Integers of 64 bits in place of `f64`, with about 58 good bits.

mod functions;
mod sums;

use super::digits::{from_module, joined};
use super::{Digits, Soft};
use crate::number::products::product;

/// 64 bits. Every chip gives the same results.
#[derive(Clone, Copy, Debug)]
pub struct Wide;

/// The upper word, and the upper 31 bits of the lower.
#[inline(always)]
fn words(value: i64) -> (i32, i32) {
    ((value >> 32) as i32, (value as u32 >> 1) as i32)
}

/// The product of the upper words, and the sum of those of an upper word and a lower. The fourth is too small to count.
#[inline(always)]
fn partial_products(a: i64, b: i64) -> (i64, i64) {
    let ((a_high, a_low), (b_high, b_low)) = (words(a), words(b));
    (product(a_high, b_high), product(a_high, b_low) + product(a_low, b_high))
}

impl Wide {
    /// A float's mantissa, with bit 62 in use unless it is zero or subnormal, and its exponent.
    #[inline(always)]
    pub(crate) const fn float_parts(value: f64) -> (i64, i32) {
        let (high, low) = ((value.to_bits() >> 32) as i32, value.to_bits() as u32);
        let (biased, sign) = (high >> 20 & 0x7FF, (high >> 31) as i64);
        let top = (high as u32) << 12 >> 2 | low >> 22 | ((biased != 0) as u32) << 30;
        ((joined(top as i32, low << 10) ^ sign) - sign, biased - 1085)
    }

    /// [`Digits::power`], for a `const`. It is at least −450, which keeps every unit of a factor a normal `f64`.
    #[inline(always)]
    pub(crate) const fn power_of(variance: f64) -> i32 {
        let power = (((variance.abs().to_bits() + (1 << 47)) >> 52) as i32 - 1021) >> 1;
        if power < -450 { -450 } else { power }
    }
}

impl Digits for Wide {
    type Mantissa = i64;
    type Float = f64;
    type Long = i128;

    const NO_SUM: i128 = 0;
    const FLOAT_RANGE: i32 = f64::MAX_EXP;
    const SQUARABLE: [i32; 2] = [-498, 498];
    const LEAST_VARIANCE: f64 = 1e-280;

    from_module!();

    #[inline(always)]
    fn of(value: f64) -> Soft<Self> {
        Self::unpack(value)
    }

    #[inline(always)]
    fn unpack(value: f64) -> Soft<Self> {
        let (mantissa, exponent) = Self::float_parts(value);
        Soft { mantissa, exponent, slack: 0 }
    }

    #[inline(always)]
    fn pack(size: i64, signed: i64, exponent: i32) -> f64 {
        let bits = match exponent.wrapping_add(1084) {
            below if below < 0 || size >> 32 == 0 => return 0.0,
            2046.. => f64::INFINITY.to_bits(),
            below => ((below as u64) << 52) + ((size as u64 + 512) >> 10),
        };
        f64::from_bits(bits | (signed as u64 & 1 << 63))
    }

    #[inline(always)]
    fn power(variance: f64) -> i32 {
        Self::power_of(variance)
    }

    #[inline(always)]
    fn high(a: i64, b: i64) -> i64 {
        let (upper, middle) = partial_products(a, b);
        upper + (middle >> 31)
    }

    #[inline(always)]
    fn high_doubled(a: i64, b: i64) -> i64 {
        let (upper, middle) = partial_products(a, b);
        (upper << 1).wrapping_add(middle >> 30)
    }

    /// Both roundings down come to ¾ on average, so it adds 1.
    #[inline(always)]
    fn add_high(sum: i64, a: i64, b: i64) -> i64 {
        let (upper, middle) = partial_products(a, b);
        sum.wrapping_add(upper).wrapping_add(middle.wrapping_add(i64::from(i32::MAX)) >> 31)
    }

    #[inline(always)]
    fn add_high_roughly(sum: i64, a: i64, b: i64) -> i64 {
        sum.wrapping_add(Self::high(a, b))
    }
}
