//! Single-precision primitives for Cortex-M, where libm is slow or falls into software `f64`.
//!
//! The polynomials are minimax fits in relative error. Each function states its largest error, in units
//! in the last place, and `tests/tuned.rs` holds it to that against libm's `f64`.

use core::f32::consts::FRAC_1_SQRT_2;
use core::f64::consts::{LOG2_E, SQRT_2, TAU};

use super::products::add_high_down;
use super::{Lanes, Number, polynomial, series};
use crate::vector::item;

const MANTISSA_BITS: u32 = 23;

/// √|x|, correctly rounded.
#[inline(always)]
pub fn sqrt(x: f32) -> f32 {
    crate::machine::sqrt_single(x.abs())
}

/// Half of an `f32`'s last place, in Q30.
pub const STEP_ROUNDING: i32 = 32;
/// 2^(−j/64) in Q30 for the j nearest to each 128th of the way from 0 to 64, plus [`STEP_ROUNDING`].
#[allow(clippy::indexing_slicing, reason = "it runs only at compile time")]
pub static STEPS: [i32; 128] = {
    const STEP: f64 = 0.989_228_013_193_975_5;
    let (mut steps, mut power, mut index) = ([0; 128], (1 << 30) as f64, 0);
    while index < steps.len() {
        power *= if index % 2 == 1 { STEP } else { 1.0 };
        steps[index] = (power + 0.5) as i32 + STEP_ROUNDING;
        index += 1;
    }
    steps
};
/// 2^(−f/64) − 1 is f (`STEP_LINEAR` + f `STEP_QUADRATIC`) for f within ±½, in Q32.
pub const STEP_LINEAR: i32 = -46_516_490;
/// See [`STEP_LINEAR`].
pub const STEP_QUADRATIC: i32 = 251_904;

/// 2⁻ˣ for x ≥ 0, within 1.5 ulp, and exactly 1 at 0. Below 2⁻¹²⁶ the error is at most that.
///
/// Integer arithmetic, because the FPU makes each step wait for the one before.
#[inline(always)]
pub fn exp2_neg(x: f32) -> f32 {
    halved((x * HALVING) as u32)
}

/// [`exp2_neg`] in two lanes, which stay in step while they are in the FPU.
#[inline(always)]
pub(super) fn exp2_negs(x: Lanes<f32>) -> Lanes<f32> {
    let Lanes([a, b]) = x * Lanes([HALVING; 2]);
    let (a, b) = (a as u32, b as u32);
    Lanes([halved(a), halved(b)])
}

/// One halving, in the format that [`halved`] takes. A cast to it saturates.
const HALVING: f32 = (1 << 25) as f32;

#[inline(always)]
fn halved(fixed: u32) -> f32 {
    // Seven bits of whole halvings, and then the step. The last nineteen are f, with a sign.
    let (step, f) = (item(&STEPS, (fixed >> 18) as usize % 128), (fixed << 13) as i32);
    let change = add_high_down(0, f, add_high_down(STEP_LINEAR, f, STEP_QUADRATIC));
    // Less than the power of two above it by so many units in the last place, to the nearest.
    let below = (add_high_down(step, step, change) - (1 << 30)) >> 6;
    let power = ((!fixed >> 25) << MANTISSA_BITS) as i32;
    f32::from_bits((power + below).max(0) as u32)
}

/// 2ˣ, within 2 ulp, with the underflow of [`exp2_neg`].
#[inline]
pub fn exp2(x: f32) -> f32 {
    if x < 128.0 {
        // Doublings take a positive x back to a negative one.
        let doublings = if x > 0.0 { x as u32 + 1 } else { 0 };
        f32::from_bits(exp2_neg(doublings as f32 - x).to_bits() + (doublings << MANTISSA_BITS))
    } else {
        x * f32::INFINITY
    }
}

/// Coefficients as floats. This runs in a `const`, so that no table of `f64` reaches the chip.
#[allow(clippy::indexing_slicing, reason = "it runs only at compile time")]
const fn narrowed<const N: usize>(wide: [f64; N]) -> [f32; N] {
    let (mut narrow, mut index) = ([0.0; N], 0);
    while index < N {
        narrow[index] = wide[index] as f32;
        index += 1;
    }
    narrow
}

/// log₂(1 + z)/z − 1, for 1 + z between √½ and √2.
pub const LOG2_SERIES: [f64; 9] = [
    0.442_695_02,
    -0.721_347_33,
    0.480_910_63,
    -0.360_703_68,
    0.287_916_24,
    -0.238_944_8,
    0.215_715_59,
    -0.207_269_88,
    0.125_837_2,
];

/// log₂ x, within 3 ulp. Anything below the least normal number gives −126, and infinity gives 128.
#[inline]
pub fn log2(x: f32) -> f32 {
    let bits = (x.to_bits() as i32).max(f32::MIN_POSITIVE.to_bits() as i32);
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let z = f32::from_bits((bits - (exponent << MANTISSA_BITS)) as u32) - 1.0;
    exponent as f32 + (z + z * series(z, const { narrowed(LOG2_SERIES) }))
}

/// x less the nearest whole number, which is exact.
#[inline(always)]
fn within_half_a_turn(x: f32) -> f32 {
    const ALL_WHOLE: f32 = (1 << MANTISSA_BITS) as f32;
    let shift = if x.abs() < ALL_WHOLE { ALL_WHOLE.copysign(x) } else { 0.0 };
    x - ((x + shift) - shift)
}

/// sin(2πx)/x in x², within a quarter turn.
pub const SINE_SERIES: [f64; 5] = [TAU, -41.341_68, 81.602_234, -76.574_99, 39.710_92];

#[inline(always)]
fn sin_within_a_quarter_turn(x: f32) -> f32 {
    x * series(x * x, const { narrowed(SINE_SERIES) })
}

/// sin 2πx, within 4 ulp.
#[inline]
pub fn sin_turns(x: f32) -> f32 {
    let x = within_half_a_turn(x);
    sin_within_a_quarter_turn(if x.abs() > 0.25 { 0.5f32.copysign(x) - x } else { x })
}

/// cos 2πx, within 4 ulp.
#[inline]
pub fn cos_turns(x: f32) -> f32 {
    sin_within_a_quarter_turn(0.25 - within_half_a_turn(x).abs())
}

/// (2/π) asin(√z)/√z, for z up to ¼.
pub const ARCSINE_SERIES: [f64; 6] =
    [0.636_619_768_9, 0.106_104_237_1, 0.047_705_573_2, 0.029_063_745_2, 0.014_874_854_2, 0.027_660_736_4];
/// √2 times the same, in 2z.
const FAR: [f64; 6] = {
    let [c0, c1, c2, c3, c4, c5] = ARCSINE_SERIES;
    [
        SQRT_2 * c0,
        SQRT_2 * c1 / 2.0,
        SQRT_2 * c2 / 4.0,
        SQRT_2 * c3 / 8.0,
        SQRT_2 * c4 / 16.0,
        SQRT_2 * c5 / 32.0,
    ]
};

/// In short chains side by side, so that none waits for the FPU.
#[inline(always)]
fn quintic<N: Number>(z: N, [c0, c1, c2, c3, c4, c5]: [f64; 6]) -> N {
    let (high, middle, square) = (z * N::of(c5), z * N::of(c3), z.square());
    let (high, middle, low) = (high + N::of(c4), middle + N::of(c2), z * N::of(c1));
    let (high, low) = (high * square, low + N::of(c0));
    low + (high + middle) * square
}

/// (2/π) asin x, for |x| up to ½.
#[inline(always)]
pub fn arcsine_near_zero<N: Number>(x: N) -> N {
    x * quintic(x * x, ARCSINE_SERIES)
}

/// (2/π) asin(1 − gap), for a gap up to ½, from asin x = π/2 − 2 asin √(gap/2).
#[inline(always)]
pub fn arcsine_of_gap<N: Number>(gap: N) -> N {
    N::of(1.0) - gap.sqrt() * quintic(gap, FAR)
}

#[inline(always)]
fn arcsine_near_one(x: f32, gap: f32) -> f32 {
    f32::from_bits(arcsine_of_gap(gap).to_bits() | (x.to_bits() & 1 << 31))
}

/// (2/π) asin x, where `gap` is 1 − |x|. Within 4 ulp.
#[inline(always)]
pub fn arcsine(x: f32, gap: f32) -> f32 {
    if gap >= 0.5 { arcsine_near_zero(x) } else { arcsine_near_one(x, gap) }
}

/// [`arcsine`] in two lanes, which stay in step for as long as they can.
#[inline(always)]
pub(super) fn arcsines(x: Lanes<f32>, gap: Lanes<f32>) -> Lanes<f32> {
    let (near, half) = (arcsine_near_zero(x), 0.5f32.to_bits() as i32);
    let gap_bits = |lane: usize| item(&gap.0, lane).to_bits() as i32;
    if gap_bits(0).min(gap_bits(1)) >= half {
        return near;
    }
    let pick = |lane: usize| {
        if gap_bits(lane) >= half {
            item(&near.0, lane)
        } else {
            arcsine_near_one(item(&x.0, lane), item(&gap.0, lane))
        }
    };
    Lanes([pick(0), pick(1)])
}

/// erfc x, within 6 + 3x² ulp down to 2⁻¹²⁰. The rounding of x² is what grows.
#[inline]
pub fn erfc<N: Number>(x: N) -> N {
    let size = x.abs().clip(N::of(0.0), N::of(12.0));
    let inverse = (N::of(2.0) + size).recip();
    let u = size * inverse;
    let halvings = u
        * polynomial!(u; 1.813_131_74, 0.436_879_69, -0.223_218_893, -0.354_919_312, 0.252_637_081,
        -0.766_152_083, 1.379_759_57, -0.931_184_519, 0.218_762_993);
    let tail = (inverse + inverse) * (size.square() * N::of(LOG2_E) + halvings).exp2_neg();
    x.if_less(N::of(0.0), || N::of(2.0) - tail, || tail)
}
