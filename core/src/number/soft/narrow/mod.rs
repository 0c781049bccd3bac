//! Integers of 32 bits in place of `f32`, with about 28 good bits.

pub(super) mod functions;
mod sums;

use super::digits::from_module;
use super::{Digits, Soft};
use crate::number::products::{self, SHORT_MULTIPLY, product};

/// The magnitude of a number in a fixed format is below 2 to this power.
pub const FIXED_BITS: i32 = 29;

/// 32 bits. With `SHORT` it rounds as an M0 does, whose multiplier keeps only the low word.
#[derive(Clone, Copy, Debug)]
pub struct Narrow<const SHORT: bool = SHORT_MULTIPLY>;

/// A float's mantissa, with bit 30 in use unless it is zero, and its exponent.
#[inline(always)]
pub const fn float_parts(value: f32) -> (i32, i32) {
    let bits = value.to_bits() as i32;
    let biased = (bits >> 23) & 0xFF;
    let size = if biased == 0 { 0 } else { (((bits << 8) as u32 | 1 << 31) >> 1) as i32 };
    ((size ^ bits >> 31) - (bits >> 31), biased - 157)
}

/// Such parts as a word that is its own mantissa, and whose low byte is its exponent. That holds a bit less than a
/// float, and takes one instruction to unpack.
pub const fn word((mantissa, exponent): (i32, i32)) -> i32 {
    if mantissa == 0 || exponent < -157 || exponent > 97 {
        return 0x80;
    }
    let byte = (exponent + 30) & 0xFF;
    let held = if mantissa.abs() > i32::MAX - 512 { mantissa - 512 * mantissa.signum() } else { mantissa };
    ((held + 128 - byte) & !0xFF) + byte
}

impl<const SHORT: bool> Digits for Narrow<SHORT> {
    type Mantissa = i32;
    type Float = f32;
    type Long = i64;

    const NO_SUM: i64 = 0;
    const FLOAT_RANGE: i32 = f32::MAX_EXP;
    const SQUARABLE: [i32; 2] = [-60, 59];
    const LEAST_VARIANCE: f64 = 1e-33;

    from_module!();

    #[inline(always)]
    fn of(value: f64) -> Soft<Self> {
        Self::unpack(value as f32)
    }

    #[inline(always)]
    fn unpack(value: f32) -> Soft<Self> {
        let (mantissa, exponent) = float_parts(value);
        Soft { mantissa, exponent, slack: 0 }
    }

    #[inline(always)]
    fn pack(size: i32, signed: i32, exponent: i32) -> f32 {
        let bits = match exponent.wrapping_add(156) {
            below if below < 0 || size == 0 => return 0.0,
            254.. => f32::INFINITY.to_bits(),
            below => ((below as u32) << 23) + ((size as u32 + 64) >> 7),
        };
        f32::from_bits(bits | (signed as u32 & 1 << 31))
    }

    /// It is at least −48, which keeps every unit of a factor a normal `f32`.
    #[inline(always)]
    fn power(variance: f32) -> i32 {
        ((((variance.abs().to_bits() + (1 << 18)) >> 23) as i32 - 125) >> 1).max(-48)
    }

    #[inline(always)]
    fn high(a: i32, b: i32) -> i32 {
        products::high::<SHORT>(a, b)
    }

    #[inline(always)]
    fn high_doubled(a: i32, b: i32) -> i32 {
        if SHORT { Self::high(a, b) << 1 } else { (product(a, b) >> 31) as i32 }
    }

    #[inline(always)]
    fn add_high(sum: i32, a: i32, b: i32) -> i32 {
        products::add_high(sum, a, b)
    }

    #[inline(always)]
    fn add_high_roughly(sum: i32, a: i32, b: i32) -> i32 {
        products::add_high_roughly::<SHORT>(sum, a, b)
    }
}
