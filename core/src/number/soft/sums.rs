//! Long sums of [`Soft`] numbers in 64 bits: distances and dot products in a fixed format, and weighted totals.

use core::ops::Mul;

use super::{FIXED, FIXED_BITS, Soft, at_most_31};
use crate::number::wide::{high, product};
use crate::number::{Fast, Number};
use crate::vector::{input, sum_over, unrolled};

/// So many squares of differences in a fixed format fit 64 bits.
const FIXED_TERMS: usize = 15;

impl Soft {
    #[inline(always)]
    pub(super) fn sum_of_squared_differences(a: &[Self], b: &[Self]) -> Self {
        let Some((exponent, finer)) = Self::format_of(a).zip(Self::format_of(b)).filter(|(a, b)| a >= b)
        else {
            return sum_over(
                a,
                b,
                #[inline(always)]
                |a, b| (a - b).square(),
            );
        };
        // A far query has the coarser format, and then the stored point's low bits do not count.
        let apart = at_most_31(exponent - finer);
        let (total, down) = Self::sum_fixed(
            a,
            b,
            #[inline(always)]
            |a, b| product(a - (b >> apart), a - (b >> apart)),
        );
        Self::from_total(total as u64, 2 * exponent + down)
    }

    #[inline(always)]
    pub(super) fn sum_of_products(a: &[Self], b: &[Self]) -> Self {
        let (Some(a_exponent), Some(b_exponent)) = (Self::format_of(a), Self::format_of(b)) else {
            return sum_over(a, b, Self::mul);
        };
        let (total, down) = Self::sum_fixed(a, b, product);
        // Its top word, as far up as the longest such sum reaches.
        let drop = 2 * FIXED_BITS - 30 + a.len().min(FIXED_TERMS).next_power_of_two().ilog2() as i32;
        Self { mantissa: (total >> drop) as i32, exponent: a_exponent + b_exponent + down + drop, slack: 3 }
    }

    /// The exponent of the fixed format that a whole list is in, if there is one.
    #[inline(always)]
    fn format_of(list: &[Self]) -> Option<i32> {
        let (exponent, mut is_shared) = (list.first()?.exponent, true);
        unrolled(
            list.len(),
            #[inline(always)]
            |index| {
                let item: Self = input(&list, index);
                is_shared &= item.slack == FIXED && item.exponent == exponent;
            },
        );
        is_shared.then_some(exponent)
    }

    /// Σ `term` over the mantissas of two lists in one fixed format, and how many bits each term gave up to fit.
    #[inline(always)]
    fn sum_fixed(a: &[Self], b: &[Self], term: impl Fn(i32, i32) -> i64) -> (i64, i32) {
        let (mut total, down) = (0i64, (a.len().div_ceil(FIXED_TERMS) * 2 - 1).ilog2() as i32);
        unrolled(
            a.len(),
            #[inline(always)]
            |index| {
                total = total.wrapping_add(
                    term(input::<Self>(&a, index).mantissa, input::<Self>(&b, index).mantissa) >> down,
                );
            },
        );
        (total, down)
    }

    /// `total` · 2^`exponent`. A total below 2³² keeps all but its last two bits.
    #[inline(always)]
    fn from_total(total: u64, exponent: i32) -> Self {
        let (top, bottom) = ((total >> 32) as u32, total as u32);
        let shift = (top | 1).leading_zeros();
        let mantissa = ((top << shift | bottom >> 1 >> (31 - shift)) >> 2) as i32;
        Self { mantissa, exponent: exponent + 34 - shift as i32, slack: 2 }
    }
}

#[cold]
#[inline(never)]
fn shifted_down(total: i64, bits: i32) -> i64 {
    if bits < 63 { total >> (bits & 63) } else { 0 }
}

impl<T: Copy + From<f32> + Into<f32>> Fast<T> for Soft {
    /// The sum in units of 2 to the power of the largest product's exponent so far.
    type Total = (i64, i32);
    const NO_TOTAL: Self::Total = (0, i32::MIN / 2);

    #[inline(always)]
    fn add_product((total, exponent): &mut Self::Total, a: Self, b: Self) {
        let (a, b) = (a.ready_to_add(), b.ready_to_add());
        let own = a.exponent.wrapping_add(b.exponent);
        if own > *exponent {
            (*total, *exponent) = (shifted_down(*total, own.wrapping_sub(*exponent)), own);
        }
        *total += i64::from(high(a.mantissa, b.mantissa) >> at_most_31(exponent.wrapping_sub(own)));
    }

    #[inline(always)]
    fn total((total, exponent): Self::Total) -> Self {
        let size = Self::from_total(total.unsigned_abs() << 8, exponent.max(-1 << 16) + 24);
        Self::new(if total < 0 { -size.mantissa } else { size.mantissa }, size.exponent)
    }

    #[inline(always)]
    fn units(self, exponent: i32) -> i32 {
        let (mantissa, own) = self.parts();
        mantissa >> (exponent - own).clamp(0, 31)
    }

    #[inline(always)]
    fn from_word(word: i32) -> Self {
        Self { mantissa: word, exponent: i32::from(word as i8) - 30, slack: 0 }
    }

    #[inline(always)]
    fn fixed(mantissa: i32, exponent: i32) -> Self {
        Self { mantissa, exponent, slack: FIXED }
    }
}
