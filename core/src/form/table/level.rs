//! Standard deviations as levels: base-2 logarithms in integers. Sixteen bits then span any range of sizes, and a
//! level becomes a float with no normalising.

/// The bits of a level that are a fraction of an octave.
pub const FRACTION_BITS: u32 = 9;
/// The level of 1. Each octave is centred on a multiple of 2⁹, which is the stored exponent of an `f32`.
pub const ONE: i32 = (127 << FRACTION_BITS) - HALF;
/// The highest level of a finite `f32`.
pub const HIGHEST: i32 = ONE + (128 << FRACTION_BITS) - 1;
const HALF: i32 = 1 << (FRACTION_BITS - 1);

/// The standard deviation at a level, to 0.3%.
#[inline(always)]
pub fn deviation(level: i32) -> f32 {
    // A float's bits run in a straight line through each octave, and 2ˣ sags below that in nearly a parabola.
    let from_middle = level << (32 - FRACTION_BITS) >> (32 - FRACTION_BITS);
    let sag = 11 * (HALF * HALF - from_middle * from_middle);
    f32::from_bits((level.wrapping_add(HALF) << (23 - FRACTION_BITS)).wrapping_sub(sag) as u32)
}
