//! Single-precision primitives for Cortex-M, where libm is slow or falls into software `f64`.
//!
//! The polynomials are minimax fits in relative error. Each function states its largest error, in units
//! in the last place, and `tests/tuned.rs` holds it to that against libm's `f64`.

use core::f32::consts::FRAC_1_SQRT_2;

use super::polynomial;

const MANTISSA_BITS: u32 = 23;
const EXPONENT_BIAS: i32 = 127;

/// √|x|, correctly rounded.
#[inline(always)]
pub fn sqrt(x: f32) -> f32 {
    #[cfg(all(target_arch = "arm", any(target_abi = "eabihf", feature = "fpu")))]
    {
        // Stable Rust has no other way to reach VSQRT: LLVM turns this call into the instruction when the
        // argument cannot be negative. SAFETY: C's `sqrtf` has this signature and is defined everywhere.
        #[allow(unsafe_code)]
        unsafe extern "C" {
            safe fn sqrtf(x: f32) -> f32;
        }
        sqrtf(x.abs())
    }
    #[cfg(not(all(target_arch = "arm", any(target_abi = "eabihf", feature = "fpu"))))]
    libm::sqrtf(x.abs())
}

/// 2⁻ˣ for x ≥ 0, within 1 ulp, and exactly 1 at 0. Below 2⁻¹²⁶ the error is at most that.
///
/// Integer arithmetic, because a multiply-add takes one cycle there and three on the FPU.
#[inline(always)]
pub fn exp2_neg(x: f32) -> f32 {
    // 2^-(t + ½) on [−½, ½] in Q31, highest power first. The constant term also rounds the result.
    const TERMS: [i32; 7] =
        [233_026, -2_034_780, 14_605_678, -84_281_756, 364_783_953, -1_052_544_205, 1_518_500_303];
    const FRACTION_BITS: u32 = 25;
    let fixed = (x * (1 << FRACTION_BITS) as f32) as u32;
    let t = ((fixed << (32 - FRACTION_BITS)) ^ (1 << 31)) as i32;
    let step = |sum: i32, term: i32| term.wrapping_add(((i64::from(sum) * i64::from(t)) >> 32) as i32);
    let [c6, c5, c4, c3, c2, c1, c0] = TERMS;
    let mantissa = step(step(step(step(step(step(c6, c5), c4), c3), c2), c1), c0) as u32 >> 7;
    // The mantissa's leading bit carries into the exponent, which is why that starts two short.
    let exponent = EXPONENT_BIAS - 2 - (fixed >> FRACTION_BITS) as i32;
    f32::from_bits(((exponent << MANTISSA_BITS) + mantissa as i32).max(0) as u32)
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

/// log₂ x, within 3 ulp. Anything below the least normal number gives −126, and infinity gives 128.
#[inline]
pub fn log2(x: f32) -> f32 {
    let bits = (x.to_bits() as i32).max(f32::MIN_POSITIVE.to_bits() as i32);
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let z = f32::from_bits((bits - (exponent << MANTISSA_BITS)) as u32) - 1.0;
    let rest: f32 = polynomial!(z; 0.442_695_02, -0.721_347_33, 0.480_910_63, -0.360_703_68, 0.287_916_24,
        -0.238_944_8, 0.215_715_59, -0.207_269_88, 0.125_837_2);
    exponent as f32 + (z + z * rest)
}

/// x less the nearest whole number, which is exact.
#[inline(always)]
fn within_half_a_turn(x: f32) -> f32 {
    const ALL_WHOLE: f32 = (1 << MANTISSA_BITS) as f32;
    let shift = if x.abs() < ALL_WHOLE { ALL_WHOLE.copysign(x) } else { 0.0 };
    x - ((x + shift) - shift)
}

#[inline(always)]
fn sin_within_a_quarter_turn(x: f32) -> f32 {
    x * polynomial!(x * x; core::f64::consts::TAU, -41.341_68, 81.602_234, -76.574_99, 39.710_92)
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

/// (2/π) asin x, where `gap` is 1 − |x|. Within 4 ulp.
#[inline(always)]
pub fn arcsine(x: f32, gap: f32) -> f32 {
    let over_sine = |z: f32| -> f32 {
        polynomial!(z; 0.636_619_75, 0.106_104_1, 0.047_710_624, 0.029_002_93, 0.015_166_785, 0.027_177_498)
    };
    if gap >= 0.5 {
        x * over_sine(x * x)
    } else {
        // asin x = π/2 − 2 asin √((1 − x)/2)
        (1.0 - sqrt(gap + gap) * over_sine(0.5 * gap)).copysign(x)
    }
}

/// Four reciprocals of positive numbers for one division, each within 5 ulp.
#[inline(always)]
pub fn reciprocals([a, b, c, d]: [f32; 4]) -> [f32; 4] {
    let (ab, cd) = (a * b, c * d);
    // Both must lie in [2⁻⁶², 2⁶²), so that their product and its reciprocal are normal numbers.
    let beyond_least = |x: f32| x.to_bits().wrapping_sub(((EXPONENT_BIAS - 62) as u32) << MANTISSA_BITS);
    if beyond_least(ab).max(beyond_least(cd)) < 124 << MANTISSA_BITS {
        let all = 1.0 / (ab * cd);
        let (over_ab, over_cd) = (all * cd, all * ab);
        [over_ab * b, over_ab * a, over_cd * d, over_cd * c]
    } else {
        core::hint::cold_path();
        [1.0 / a, 1.0 / b, 1.0 / c, 1.0 / d]
    }
}
