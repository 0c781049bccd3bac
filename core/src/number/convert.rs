//! Casts between `f32` and `f64` in a quarter of the flash that the compiler's take. Subnormal `f32`s count as zero.

/// The difference between the two exponents' biases, in an `f64`'s exponent field.
const REBIAS: u64 = (1023 - 127) << 52;

#[inline]
pub fn widened(value: f32) -> f64 {
    let size = match value.abs().to_bits() {
        ..0x80_0000 => 0,
        size @ ..0x7F80_0000 => (u64::from(size) << 29) + REBIAS,
        size => u64::from(size) << 29 | 0x7FF << 52,
    };
    f64::from_bits(size | u64::from(value.to_bits() >> 31) << 63)
}

/// To the nearest, and a tie to the even one. A NaN becomes an infinity.
#[inline(never)]
pub fn narrowed(value: f64) -> f32 {
    let bits = value.abs().to_bits();
    let size = match bits >> 52 {
        ..897 => 0,
        897..1151 => ((bits - REBIAS + 0xFFF_FFFF + (bits >> 29 & 1)) >> 29) as u32,
        _ => f32::INFINITY.to_bits(),
    };
    f32::from_bits(size | ((value.to_bits() >> 63) as u32) << 31)
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_give_what_a_cast_gives() {
        for single in (0x80_0000..=0x7F80_0000).step_by(65_521).map(f32::from_bits).chain([
            0.0,
            f32::MAX,
            f32::INFINITY,
        ]) {
            for (single, steps) in
                [single, -single].into_iter().flat_map(|x| [0, 1, 1 << 28, 3 << 27].map(|steps| (x, steps)))
            {
                assert_eq!(super::widened(single).to_bits(), f64::from(single).to_bits());
                let double =
                    f64::from_bits(f64::from(single).to_bits() + if single.is_finite() { steps } else { 0 });
                assert_eq!(super::narrowed(double).to_bits(), (double as f32).to_bits());
            }
        }
        assert!(super::widened(f32::NAN).is_nan());
    }
}
