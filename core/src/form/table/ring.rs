//! The numbers that a table's polynomials are written over.

use core::ops::{Add, Mul, Sub};

use crate::number::{Compact, Dual, Wide};

/// All that a polynomial needs.
pub trait Ring: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
}

impl Ring for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
}

impl Ring for f64 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
}

impl Ring for Compact<Wide> {
    const ZERO: Self = Self::ZERO;
    const ONE: Self = Self::ONE;
}

impl<N: Ring> Ring for Dual<N> {
    const ZERO: Self = Self { value: N::ZERO, slope: N::ZERO };
    const ONE: Self = Self { value: N::ONE, slope: N::ZERO };
}

impl<N: Ring> From<N> for Dual<N> {
    #[inline(always)]
    fn from(value: N) -> Self {
        Self { value, slope: N::ZERO }
    }
}

/// A count of 2^−`BITS`, for `BITS` of 15 or 30. The factors of a product must be within ±2¹⁶ and ±1, or both within ±1.
#[derive(Clone, Copy, Debug)]
pub struct Fixed<const BITS: u32>(pub i32);

impl<const BITS: u32> Ring for Fixed<BITS> {
    const ZERO: Self = Self(0);
    const ONE: Self = Self(1 << BITS);
}

impl<const BITS: u32> Add for Fixed<BITS> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl<const BITS: u32> Sub for Fixed<BITS> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl<const BITS: u32> Mul for Fixed<BITS> {
    type Output = Self;

    /// An M0 keeps only the low word of a product, so 30 bits go by halves and may come 2 short. The other chips
    /// do the same, which gives them all the same bits.
    #[inline(always)]
    fn mul(self, Self(b): Self) -> Self {
        let a = self.0;
        if BITS == 15 {
            return Self(a.wrapping_mul(b) >> 15);
        }
        let ((a_high, a_low), (b_high, b_low)) = ((a >> 15, a & 0x7FFF), (b >> 15, b & 0x7FFF));
        let middle = a_high.wrapping_mul(b_low).wrapping_add(a_low.wrapping_mul(b_high));
        Self(a_high.wrapping_mul(b_high).wrapping_add(middle >> 15))
    }
}
