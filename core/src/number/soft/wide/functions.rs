//! The primitives in 64 bits. "Qn" is a number times 2ⁿ. `tests/tuned.rs` holds each function to its error.

use core::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, SQRT_2};

use super::super::digits::joined;
use super::super::narrow::functions as narrow;
use super::super::{Compact, Digits, Mantissa, Narrow};
use super::Wide;
use crate::number::Number;
use crate::number::products::{high, product};
use crate::vector::item;

type Soft = super::Soft<Wide>;

/// A normalised size to its first 31 bits.
#[inline(always)]
fn shortened(size: i64, exponent: i32) -> super::Soft<Narrow<false>> {
    super::Soft { mantissa: (size >> 32) as i32, exponent: exponent.wrapping_add(32), slack: 0 }
}

/// 1/a is y (1 + e + e² + …), where y is the reciprocal in 32 bits and e is 1 − a y.
#[inline(always)]
pub fn recip(x: Soft) -> Soft {
    let (size, exponent) = x.magnitude();
    let a = size | 1 << 62;
    let rough = i64::from(narrow::recip(shortened(a, 0)).mantissa) << 32;
    // In Q64, where the bits that are lost are known to be those of 1.
    let error = Wide::high(a, rough).wrapping_mul(-16);
    let square = product((error >> 16) as i32, (error >> 16) as i32) >> 32;
    let size = rough + Wide::high(rough, error + square);
    Soft {
        mantissa: if x.mantissa < 0 { -size } else { size },
        exponent: (-124i32).wrapping_sub(exponent),
        slack: 2,
    }
}

/// √a is s + d − d²/2s, where s is the root in 32 bits and d is (a − s²)/2s.
#[inline(always)]
pub fn sqrt(x: Soft) -> Soft {
    let (size, exponent) = x.magnitude();
    if size >> 32 == 0 {
        return Soft { slack: 2, ..Soft::of(0.0) };
    }
    // From 1 to 4 in Q60, with an even exponent left over. Its root is in Q30, and the reciprocal of that too.
    let a = size >> (2 - (exponent & 1));
    let root = narrow::sqrt(shortened(size, (exponent & 1) - 62)).mantissa.clamp(1 << 29, (1 << 30) - 1) << 1;
    let inverse =
        narrow::recip(super::Soft::<Narrow<false>> { mantissa: root, exponent: 0, slack: 0 }).mantissa;
    let step = Wide::high((a - product(root, root)) << 24, i64::from(inverse) << 32) >> 21;
    Soft { mantissa: (i64::from(root) << 31) + (step >> 1), exponent: (exponent >> 1) - 30, slack: 2 }
}

/// The whole part, rounded down and kept within ±2¹⁵, and the rest in Q64.
#[inline(always)]
fn split(x: Soft) -> (i32, u64) {
    let Soft { mantissa, exponent, .. } = x;
    let (whole, fraction) = match exponent {
        -63..=-48 => {
            let (high, low, up) = ((mantissa >> 32) as i32, mantissa as u32, 64 + exponent);
            (high >> (32 - up), joined(high << up | (low >> (32 - up)) as i32, low << up))
        }
        ..-63 => ((mantissa >> 63) as i32, mantissa.down(-64 - exponent)),
        _ => split_large(mantissa, exponent),
    };
    (whole, fraction as u64)
}

#[cold]
#[inline(never)]
fn split_large(mantissa: i64, exponent: i32) -> (i32, i64) {
    let (mut whole, mut fraction) = ((mantissa >> 63) as i32, mantissa);
    // A bit at a time, which takes least flash. After 128 every bit has passed through.
    for _ in 0..(64 + exponent).min(128) {
        whole = (2 * whole + i32::from(fraction < 0)).clamp(-1 << 15, 1 << 15);
        fraction <<= 1;
    }
    (whole, fraction)
}

/// 2^(−j/64) in Q62, up to j = 64.
#[allow(clippy::indexing_slicing, reason = "it runs only at compile time")]
static STEPS: [i64; 65] = {
    // Six square roots of ½, in Q64.
    let (mut step, mut roots) = (1u128 << 63, 0);
    while roots < 6 {
        (step, roots) = ((step << 64).isqrt(), roots + 1);
    }
    let (mut steps, mut power, mut index) = ([0; 65], 1u128 << 64, 0);
    while index < steps.len() {
        steps[index] = ((power + 2) >> 2) as i64;
        (power, index) = ((power * step + (1 << 63) + (power >> 1)) >> 64, index + 1);
    }
    steps
};

/// The coefficient of fⁿ in 2^(−f/64), in Q`bits`.
const fn step_term(n: u32, bits: u32) -> i64 {
    let (mut term, mut power) = ((1u128 << bits) as f64, 1);
    while power <= n {
        (term, power) = (term * (-LN_2 / 64.0) / power as f64, power + 1);
    }
    term as i64
}

/// A step from the table, and then Taylor's series. Its last four terms are so small that 32 bits hold them.
#[inline(always)]
pub fn exp2_neg(x: Soft) -> Soft {
    let (whole, fraction) = split(x);
    let (step, f) = (item(&STEPS, ((fraction >> 57) as usize).div_ceil(2)), (fraction << 6) as i64);
    let next = |term: i32, higher: i32| term + high::<false>(higher, (f >> 32) as i32);
    let [third, fourth, fifth, sixth] = const {
        [step_term(3, 52) as i32, step_term(4, 52) as i32, step_term(5, 52) as i32, step_term(6, 52) as i32]
    };
    let cubic = next(third, next(fourth, next(fifth, sixth)));
    let quadratic = const { step_term(2, 64) } + (product(cubic, (f >> 32) as i32) >> 20);
    let change = Wide::high(const { step_term(1, 64) } + Wide::high(quadratic, f), f);
    Soft { mantissa: step + Wide::high(step, change), exponent: -62 - whole, slack: 2 }
}

/// Coefficients below 2, in Q62.
#[allow(clippy::indexing_slicing, reason = "it runs only at compile time")]
const fn in_format<const N: usize>(coefficients: [f64; N]) -> [i64; N] {
    let (mut words, mut index) = ([0; N], 0);
    while index < N {
        words[index] = (coefficients[index] * (1u64 << 62) as f64) as i64;
        index += 1;
    }
    words
}

/// A polynomial with such coefficients, at z in Q64.
#[inline(never)]
fn series(coefficients: &[i64], z: i64) -> i64 {
    coefficients.iter().rfold(0, |higher, coefficient| coefficient + Wide::high(higher, z))
}

/// x times a result of [`series`], which must be from ½ to 2.
#[inline(always)]
fn times_series(x: Soft, series: i64) -> Soft {
    x * Soft { mantissa: series, exponent: -62, slack: 1 }
}

/// ln m is 2 (s + s³/3 + s⁵/5 + …), where s is (m − 1)/(m + 1).
#[inline]
#[allow(clippy::indexing_slicing, reason = "that runs only at compile time")]
pub fn log2(x: Soft) -> Soft {
    static TERMS: [i64; 11] = {
        let (mut terms, mut index) = ([0.0; 11], 0);
        while index < terms.len() {
            (terms[index], index) = (LOG2_E / (2 * index + 1) as f64, index + 1);
        }
        in_format(terms)
    };
    let (mantissa, exponent) = x.loose().parts();
    if mantissa <= 0 || exponent < -1084 {
        return Soft::new(-1022, 0);
    }
    // x is 2^whole m, with m between √½ and √2 and in Q61.
    let is_low = mantissa < const { in_format([SQRT_2])[0] };
    let (whole, m) = if is_low { (exponent + 62, mantissa >> 1) } else { (exponent + 63, mantissa >> 2) };
    let s = Soft::new(m - (1 << 61), 0) / Soft::new(m + (1 << 61), 0);
    let rest = times_series(Soft { exponent: s.exponent + 1, ..s }, series(&TERMS, s.square().in_units(-64)));
    (if whole == 0 { rest } else { Soft::new(whole.into(), 0) + rest }).loose()
}

/// Taylor's series, within a quarter turn of zero.
#[inline]
#[allow(clippy::indexing_slicing, reason = "that runs only at compile time")]
pub fn sin_turns(x: Soft, quarters: u32) -> Soft {
    /// sin(πu/2)/4u in u²/4.
    static TERMS: [i64; 11] = {
        let (mut terms, mut index) = ([FRAC_PI_2 / 4.0; 11], 1);
        while index < terms.len() {
            let order = 2.0 * index as f64;
            terms[index] = terms[index - 1] * -4.0 * FRAC_PI_2 * FRAC_PI_2 / (order * (order + 1.0));
            index += 1;
        }
        in_format(terms)
    };
    let turns = split(x).1.wrapping_add(u64::from(quarters) << 62) as i64;
    let near = if turns.unsigned_abs() > 1 << 62 { i64::MIN.wrapping_sub(turns) } else { turns };
    times_series(Soft::new(near, -62), series(&TERMS, Wide::high(near, near) << 2) << 2)
}

/// (2/π) asin(√z)/√z for z up to ¼, as a Chebyshev fit.
#[allow(clippy::approx_constant, reason = "it is fitted with the rest")]
static ARCSINE: [i64; 13] = in_format([
    0.6366197723675814,
    0.1061032953945859,
    0.04774648293002087,
    0.028420525337673575,
    0.019341756266821344,
    0.014242298222591399,
    0.011051578963627597,
    0.008839365479503737,
    0.007747750860370338,
    0.004156682755974587,
    0.01242265971621418,
    -0.010305213983170186,
    0.020295197319350144,
]);

#[inline(always)]
pub fn arcsine_near_zero(x: Soft) -> Soft {
    let size = x.mantissa.down(-64 - x.exponent);
    times_series(x, series(&ARCSINE, Wide::high(size, size)))
}

/// asin x = π/2 − 2 asin √(gap/2), which keeps the series short.
#[inline(always)]
pub fn arcsine_near_one(x: Soft, gap: Soft) -> Soft {
    let root = sqrt(Soft { exponent: gap.exponent.wrapping_sub(1), ..gap }).in_units(-63);
    let size = (1 << 62) - 4 * Wide::high(root, series(&ARCSINE, gap.in_units(-63)));
    Soft { mantissa: if x.mantissa < 0 { -size } else { size }, exponent: -62, slack: 2 }
}

/// erfc x is t exp(−x²) times a polynomial in t − ½, where t is 4/(4 + x).
#[inline]
pub fn erfc(x: Soft) -> Soft {
    /// Half of that polynomial, as a Chebyshev fit.
    static TERMS: [i64; 23] = in_format([
        0.13699945762506138,
        0.2441371822702206,
        0.38660435113261804,
        0.5408538313131965,
        0.6617031757562067,
        0.6960437489636627,
        0.6110521192560691,
        0.4219208532631991,
        0.19558578182768654,
        0.017981371980451896,
        -0.05824676473662634,
        -0.04526414969784242,
        -0.0018608937151674085,
        0.019314157340647183,
        0.009611353701000533,
        -0.00583662502045225,
        -0.0069176648814700354,
        0.0012448171417446157,
        0.0040342675202241236,
        -5.424078922463247e-05,
        -0.0020345078142222353,
        -6.939415687972702e-05,
        0.0006564973003206988,
    ]);
    let (size, four) = (Compact::from(x.abs()), Compact::of(4.0));
    let t = four / (four + size);
    let sum = series(&TERMS, Soft::from(t - Compact::of(0.5)).in_units(-64));
    let tail = t * (-size.square()).exp() * Soft::new(sum, -61).into();
    (if x.mantissa < 0 { Compact::of(2.0) - tail } else { tail }).into()
}
