//! Standard deviations as levels: base-2 logarithms in integers. Sixteen bits then span any range of sizes, and a
//! level becomes a float with no normalising.

/// The bits of a level that are a fraction of an octave.
pub const FRACTION_BITS: u32 = 9;
/// The level of 1, which makes a level's whole part the stored exponent of an `f32`.
pub const ONE: i32 = 127 << FRACTION_BITS;
/// The highest level of a finite `f32`.
pub const HIGHEST: i32 = (255 << FRACTION_BITS) - 1;

/// The standard deviation at a level, to 0.3%.
#[inline(always)]
pub fn deviation(level: i32) -> f32 {
    const OCTAVE: i32 = 1 << FRACTION_BITS;
    // A float's bits run in a straight line through each octave, and 2ˣ sags below that by 0.344 x (1 − x).
    let fraction = level & (OCTAVE - 1);
    f32::from_bits((level << (23 - FRACTION_BITS)).wrapping_sub(11 * fraction * (OCTAVE - fraction)) as u32)
}
