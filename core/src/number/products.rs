//! Products of 32-bit integers.
//!
//! `SHORT` asks for the results of an M0, whose multiplier keeps only the low word, so that the host can replay them.

/// Whether this chip has such a multiplier.
pub const SHORT_MULTIPLY: bool = cfg!(kriglet_short_multiply);

/// a·b, whole.
#[inline(always)]
pub fn product(a: i32, b: i32) -> i64 {
    if SHORT_MULTIPLY {
        let [high, low] = by_halves(a, b, 0);
        i64::from(high) << 32 | i64::from(low as u32)
    } else {
        i64::from(a) * i64::from(b)
    }
}

/// a·b/2³², rounded down. An M0 leaves out the low halves' product, and may come up to 2 short.
#[inline(always)]
pub fn high<const SHORT: bool>(a: i32, b: i32) -> i32 {
    if SHORT {
        (a >> 16) * (b >> 16) + (((a >> 16) * (b & 0xFFFF)) >> 16) + (((a & 0xFFFF) * (b >> 16)) >> 16)
    } else {
        (product(a, b) >> 32) as i32
    }
}

#[cfg(kriglet_dsp)]
pub use crate::machine::add_high_down;

/// sum + a·b/2³², rounded down.
#[cfg(not(kriglet_dsp))]
#[inline(always)]
pub fn add_high_down(sum: i32, a: i32, b: i32) -> i32 {
    sum + (product(a, b) >> 32) as i32
}

/// sum + a·b/2³², to the nearest. It is one instruction on an M4.
#[inline(always)]
pub fn add_high(sum: i32, a: i32, b: i32) -> i32 {
    if SHORT_MULTIPLY {
        sum.wrapping_add(by_halves(a, b, 1 << 15)[0])
    } else {
        sum.wrapping_add(((product(a, b) + (1 << 31)) >> 32) as i32)
    }
}

/// The same for |b| ≤ 2³⁰, where an M0 may be off by 1, as often up as down.
#[inline(always)]
pub fn add_high_roughly<const SHORT: bool>(sum: i32, a: i32, b: i32) -> i32 {
    if SHORT {
        let (b_high, b_low) = (b.wrapping_add(1 << 15) >> 16, i32::from(b as i16));
        let middle = ((a >> 16) * b_low).wrapping_add((a & 0xFFFF) * b_high);
        sum.wrapping_add((a >> 16) * b_high).wrapping_add(((middle >> 15) + 1) >> 1)
    } else {
        add_high(sum, a, b)
    }
}

/// The two words of a·b + 2¹⁶ `extra`, from products of halves.
#[inline(always)]
fn by_halves(a: i32, b: i32, extra: i32) -> [i32; 2] {
    let ((a_high, a_low), (b_high, b_low)) = ((a >> 16, a & 0xFFFF), (b >> 16, b & 0xFFFF));
    let first = a_high * b_low + ((a_low as u32 * b_low as u32) >> 16) as i32 + extra;
    let second = a_low * b_high + (first & 0xFFFF);
    [a_high * b_high + (first >> 16) + (second >> 16), a.wrapping_mul(b)]
}

#[cfg(test)]
mod tests {
    #[test]
    fn halves_give_the_whole_product() {
        let edges = [0, 1, 0x7FFF, 0x8000, 0xFFFF, 0x1_0000, 0x1234_5678, 0x7FFF_0000, 0x7FFF_8001, i32::MAX];
        let values = || edges.into_iter().flat_map(|edge| [edge, -edge, !edge]);
        for (a, b) in values().flat_map(|a| values().map(move |b| (a, b))) {
            assert_eq!(super::by_halves(a, b, 0)[0], super::high::<false>(a, b), "{a} × {b}");
            assert_eq!(super::by_halves(a, b, 1 << 15)[0], super::add_high(0, a, b), "{a} × {b}");
        }
    }
}
