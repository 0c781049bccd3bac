//! The primitives of [`Soft`], each in the integer formats that suit it. "Qn" is a number times 2ⁿ.
//!
//! Most steps multiply 16 bits by 16, which takes one cycle on every chip. `tests/tuned.rs` holds each function
//! to its error.

use super::{Soft, at_most_31};
use crate::number::wide::high;
use crate::number::{Number, tuned};
use crate::vector::item;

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
pub fn recip(x: Soft) -> Soft {
    let (a, exponent) = x.magnitude();
    let a = a | 1 << 30;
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
pub fn sqrt(x: Soft) -> Soft {
    let (mantissa, exponent) = x.magnitude();
    // From 1 to 4 in Q30, with an even exponent left over.
    let a = mantissa << (exponent & 1);
    let Some(&rough) = INVERSE_ROOTS.get(((a >> 24) as usize).wrapping_sub(64)) else {
        return Soft { slack: 2, ..Soft::of(0.0) };
    };
    let rough = u32::from(rough);
    let error = (1u32 << 30).wrapping_sub((a >> 16) * ((rough * rough) >> 16)) as i32;
    let inverse = (rough as i32 + (((error >> 10) * rough as i32) >> 21)) as u32;
    let close = ((a >> 16) * inverse) >> 15;
    let error = a.wrapping_sub(close.wrapping_mul(close)) as i32;
    let mantissa = ((close << 14) as i32).wrapping_add(high(error << 10, (inverse << 14) as i32) >> 10);
    Soft { mantissa, exponent: (exponent >> 1) - 14, slack: 2 }
}

impl Soft {
    /// |mantissa| with bit 30 set, unless it is zero, and the exponent.
    #[inline(always)]
    pub(super) fn magnitude(self) -> (u32, i32) {
        let size = self.mantissa.unsigned_abs();
        let shift = if self.slack == 0 { 0 } else { (size << 1 | 1).leading_zeros() };
        (size << shift, self.exponent.wrapping_sub(shift as i32))
    }

    /// The whole part, rounded down and kept within ±4096, and the rest in Q32.
    #[inline(always)]
    fn split(self) -> (i32, u32) {
        let Self { mantissa, exponent, .. } = self;
        let (whole, fraction) = match exponent {
            -31..0 => (mantissa >> -exponent, mantissa << (32 + exponent)),
            ..-31 => (mantissa >> 31, mantissa >> at_most_31(-32 - exponent)),
            0.. => (self.in_units(0), 0),
        };
        (whole.clamp(-4096, 4095), fraction as u32)
    }
}

/// 2⁻ˣ for any x, and exactly 1 at 0.
#[inline(always)]
pub fn exp2_neg(x: Soft) -> Soft {
    let (whole, fraction) = x.split();
    let (step, f) =
        (item(&tuned::STEPS, fraction as usize >> 25) - tuned::STEP_ROUNDING, (fraction << 6) as i32);
    let slope = tuned::STEP_LINEAR + (((f >> 18) * tuned::STEP_QUADRATIC) >> 14);
    let mantissa = step + high(step, high(f, slope));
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
fn series<const N: usize>(coefficients: [i32; N], z: i32) -> i32 {
    let mut sum = 0;
    for coefficient in coefficients.iter().rev() {
        sum = coefficient + high(sum, z);
    }
    sum
}

/// log₂ x, with x raised to the least normal float if it is below that.
#[inline(always)]
pub fn log2(x: Soft) -> Soft {
    const ROOT_OF_TWO: i32 = (core::f64::consts::SQRT_2 * (1 << 30) as f64) as i32;
    let (mantissa, exponent) = Soft::new(x.mantissa, x.exponent).parts();
    if mantissa <= 0 || exponent < -156 {
        return Soft::new(-126, 0);
    }
    // x is 2^whole (1 + z), with 1 + z between √½ and √2.
    let (whole, z) =
        if mantissa < ROOT_OF_TWO { (exponent + 30, mantissa << 2) } else { (exponent + 31, mantissa << 1) };
    let slope = (1 << 30) + series(const { in_format(tuned::LOG2_SERIES, 1.0, 30) }, z);
    let rest = Soft::new(z, -32) * Soft { mantissa: slope, exponent: -30, slack: 0 };
    let Soft { mantissa, exponent, .. } = if whole == 0 { rest } else { Soft::new(whole, 0) + rest };
    Soft::new(mantissa, exponent)
}

/// sin 2πx, after adding so many quarter turns to x.
#[inline]
pub fn sin_turns(x: Soft, quarters: u32) -> Soft {
    let turns = x.split().1.wrapping_add(quarters << 30) as i32;
    // Within a quarter turn of zero, in Q32.
    let near = if turns.unsigned_abs() > 1 << 30 { i32::MIN.wrapping_sub(turns) } else { turns };
    let slope = series(const { in_format(tuned::SINE_SERIES, 4.0, 27) }, high(near, near) << 2);
    Soft::new(near, -32) * Soft { mantissa: slope << 1, exponent: -28, slack: 1 }
}

/// (2/π) asin x, where `gap` is 1 − |x|.
#[inline(always)]
pub fn arcsine(x: Soft, gap: Soft) -> Soft {
    let series = |z: i32| series(const { in_format(tuned::ARCSINE_SERIES, 1.0, 31) }, z);
    let half_gap = gap.in_units(-31);
    if half_gap >= 1 << 30 {
        let x = x.normalised();
        let size = x.in_units(-31);
        let product = x * Soft { mantissa: series(high(size, size) << 2), exponent: -31, slack: 0 };
        return Soft { slack: 2, ..product };
    }
    // asin x = π/2 − 2 asin √(gap/2), which keeps the series short.
    let root = sqrt(Soft { exponent: gap.exponent.wrapping_sub(1), ..gap }).in_units(-31);
    let size = (1 << 30) - 2 * high(root, series(half_gap));
    Soft { mantissa: if x.mantissa < 0 { -size } else { size }, exponent: -30, slack: 2 }
}
