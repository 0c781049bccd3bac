//! The primitives in 32 bits, each in the integer formats that suit it. "Qn" is a number times 2ⁿ.
//!
//! Most steps multiply 16 bits by 16, which takes one cycle on every chip. `tests/tuned.rs` holds each function
//! to its error.

use super::super::{Digits, Mantissa};
use super::Narrow;
use crate::number::products::high;
use crate::number::{Number, tuned};
use crate::vector::item;

type Soft<const SHORT: bool> = super::Soft<Narrow<SHORT>>;

/// 1/a in Q16, for a from 1 to 2 in steps of 1/128.
#[allow(clippy::indexing_slicing, reason = "it runs only at compile time")]
static RECIPROCALS: [u16; 128] = {
    let (mut table, mut index) = ([0; 128], 0);
    while index < table.len() {
        table[index] = ((1 << 24) / (257 + 2 * index)) as u16;
        index += 1;
    }
    table
};

/// 1/√a in Q16, for a up to 4 in steps of 1/64. Those below 1 are left out.
#[allow(clippy::indexing_slicing, reason = "it runs only at compile time")]
static INVERSE_ROOTS: [u16; 192] = {
    let (mut table, mut index) = ([0; 192], 0);
    while index < table.len() {
        table[index] = ((1u64 << 39) / (129 + 2 * index as u64)).isqrt() as u16;
        index += 1;
    }
    table
};

/// 1/x by two steps of Newton's method. In each, the bits that a product loses are known to be those of 1.
#[inline(always)]
pub fn recip<const SHORT: bool>(x: Soft<SHORT>) -> Soft<SHORT> {
    let (a, exponent) = x.magnitude();
    let a = a as u32 | 1 << 30;
    let rough = i32::from(item(&RECIPROCALS, (a >> 23) as usize % 128));
    let error = i32::MIN.wrapping_sub(((a >> 15) as i32).wrapping_mul(rough));
    let close = rough + (((error >> 9) * rough) >> 22);
    let error = ((a >> 2) as i32).wrapping_mul(close).wrapping_neg();
    let size = (close << 14) + (((error >> 16) * close) >> 14);
    let mantissa = if x.mantissa < 0 { -size } else { size };
    Soft { mantissa, exponent: (-60i32).wrapping_sub(exponent), slack: 2 }
}

/// √|x|, by a step of Newton's method on its reciprocal and then one on itself.
#[inline(always)]
pub fn sqrt<const SHORT: bool>(x: Soft<SHORT>) -> Soft<SHORT> {
    let (mantissa, exponent) = x.magnitude();
    // From 1 to 4 in Q30, with an even exponent left over.
    let a = (mantissa as u32) << (exponent & 1);
    let Some(&rough) = INVERSE_ROOTS.get(((a >> 24) as usize).wrapping_sub(64)) else {
        return Soft { slack: 2, ..Soft::of(0.0) };
    };
    let rough = u32::from(rough);
    let error = (1u32 << 30).wrapping_sub((a >> 16) * ((rough * rough) >> 16)) as i32;
    let inverse = (rough as i32 + (((error >> 10) * rough as i32) >> 21)) as u32;
    let close = ((a >> 16) * inverse) >> 15;
    let error = a.wrapping_sub(close.wrapping_mul(close)) as i32;
    let mantissa =
        ((close << 14) as i32).wrapping_add(high::<SHORT>(error << 10, (inverse << 14) as i32) >> 10);
    Soft { mantissa, exponent: (exponent >> 1) - 14, slack: 2 }
}

/// The whole part, rounded down and kept within ±4096, and the rest in Q32.
#[inline(always)]
fn split<const SHORT: bool>(x: Soft<SHORT>) -> (i32, u32) {
    let Soft { mantissa, exponent, .. } = x;
    let (whole, fraction) = match exponent {
        -31..0 => (mantissa >> -exponent, mantissa << (32 + exponent)),
        ..-31 => (mantissa >> 31, mantissa.down(-32 - exponent)),
        0.. => (x.in_units(0), 0),
    };
    (whole.clamp(-4096, 4095), fraction as u32)
}

#[inline(always)]
pub fn exp2_neg<const SHORT: bool>(x: Soft<SHORT>) -> Soft<SHORT> {
    let (whole, fraction) = split(x);
    let (step, f) =
        (item(&tuned::STEPS, fraction as usize >> 25) - tuned::STEP_ROUNDING, (fraction << 6) as i32);
    let slope = tuned::STEP_LINEAR + (((f >> 18) * tuned::STEP_QUADRATIC) >> 14);
    let mantissa = step + high::<SHORT>(step, high::<SHORT>(f, slope));
    Soft { mantissa, exponent: -30 - whole, slack: 2 }
}

/// The coefficients of a polynomial in `stretch` · z, in Q`bits`.
#[allow(clippy::indexing_slicing, reason = "it runs only at compile time")]
const fn in_format<const N: usize>(coefficients: [f64; N], stretch: f64, bits: u32) -> [i32; N] {
    let (mut words, mut unit, mut index) = ([0; N], (1u32 << bits) as f64, 0);
    while index < N {
        words[index] = (coefficients[index] * unit + 0.5f64.copysign(coefficients[index])) as i32;
        (unit, index) = (unit / stretch, index + 1);
    }
    words
}

/// A polynomial at z in Q32, in the format of its coefficients.
#[inline(always)]
fn series<const SHORT: bool, const N: usize>(coefficients: [i32; N], z: i32) -> i32 {
    let mut sum = 0;
    for coefficient in coefficients.iter().rev() {
        sum = coefficient + high::<SHORT>(sum, z);
    }
    sum
}

#[inline(always)]
pub fn log2<const SHORT: bool>(x: Soft<SHORT>) -> Soft<SHORT> {
    const ROOT_OF_TWO: i32 = (core::f64::consts::SQRT_2 * (1 << 30) as f64) as i32;
    let (mantissa, exponent) = x.loose().parts();
    if mantissa <= 0 || exponent < -156 {
        return Soft::new(-126, 0);
    }
    // x is 2^whole (1 + z), with 1 + z between √½ and √2.
    let (whole, z) =
        if mantissa < ROOT_OF_TWO { (exponent + 30, mantissa << 2) } else { (exponent + 31, mantissa << 1) };
    let slope = (1 << 30) + series::<SHORT, _>(const { in_format(tuned::LOG2_SERIES, 1.0, 30) }, z);
    let rest = Soft::new(z, -32) * Soft { mantissa: slope, exponent: -30, slack: 0 };
    (if whole == 0 { rest } else { Soft::new(whole, 0) + rest }).loose()
}

#[inline]
pub fn sin_turns<const SHORT: bool>(x: Soft<SHORT>, quarters: u32) -> Soft<SHORT> {
    let turns = split(x).1.wrapping_add(quarters << 30) as i32;
    // Within a quarter turn of zero, in Q32.
    let near = if turns.unsigned_abs() > 1 << 30 { i32::MIN.wrapping_sub(turns) } else { turns };
    let slope =
        series::<SHORT, _>(const { in_format(tuned::SINE_SERIES, 4.0, 27) }, high::<SHORT>(near, near) << 2);
    Soft::new(near, -32) * Soft { mantissa: slope << 1, exponent: -28, slack: 1 }
}

const ARCSINE: [i32; 6] = in_format(tuned::ARCSINE_SERIES, 1.0, 31);

#[inline(always)]
pub fn arcsine_near_zero<const SHORT: bool>(x: Soft<SHORT>) -> Soft<SHORT> {
    let size = x.mantissa.down(-32 - x.exponent);
    x * Soft { mantissa: series::<SHORT, _>(ARCSINE, high::<SHORT>(size, size)), exponent: -31, slack: 0 }
}

/// asin x = π/2 − 2 asin √(gap/2), which keeps the series short.
#[inline(always)]
pub fn arcsine_near_one<const SHORT: bool>(x: Soft<SHORT>, gap: Soft<SHORT>) -> Soft<SHORT> {
    let root = sqrt(Soft { exponent: gap.exponent.wrapping_sub(1), ..gap }).in_units(-31);
    let size = (1 << 30) - 2 * high::<SHORT>(root, series::<SHORT, _>(ARCSINE, gap.in_units(-31)));
    Soft { mantissa: if x.mantissa < 0 { -size } else { size }, exponent: -30, slack: 2 }
}

#[inline(always)]
pub fn erfc<const SHORT: bool>(x: Soft<SHORT>) -> Soft<SHORT> {
    Narrow::unpack(Number::erfc(x.pack()))
}
