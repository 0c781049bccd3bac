//! Long sums of 32-bit numbers in 64 bits: distances and dot products in a fixed format, and weighted totals.

use core::ops::Mul;

use super::super::{FIXED, Mantissa};
use super::{FIXED_BITS, Narrow};
use crate::number::Number;
use crate::number::products::product;
use crate::vector::{input, sum_over, unrolled};

type Soft<const SHORT: bool> = super::Soft<Narrow<SHORT>>;

/// So many squares of differences in a fixed format fit 64 bits.
const FIXED_TERMS: usize = 15;

#[inline(always)]
pub fn squared_distance<const SHORT: bool>(a: &[Soft<SHORT>], b: &[Soft<SHORT>]) -> Soft<SHORT> {
    let Some((exponent, finer)) = format_of(a).zip(format_of(b)).filter(|(a, b)| a >= b) else {
        return sum_over(
            a,
            b,
            #[inline(always)]
            |a, b| (a - b).square(),
        );
    };
    // A far query has the coarser format, and then the stored point's low bits do not count.
    let (total, down) = sum_fixed(
        a,
        b,
        #[inline(always)]
        |a, b| {
            let apart = a - b.down(exponent - finer);
            product(apart, apart)
        },
    );
    from_size(total as u64, 2 * exponent + down)
}

#[inline(always)]
pub fn dot<const SHORT: bool>(a: &[Soft<SHORT>], b: &[Soft<SHORT>]) -> Soft<SHORT> {
    let (Some(a_exponent), Some(b_exponent)) = (format_of(a), format_of(b)) else {
        return sum_over(a, b, Soft::mul);
    };
    let (total, down) = sum_fixed(a, b, product);
    // Its top word, as far up as the longest such sum reaches.
    let drop = 2 * FIXED_BITS - 30 + a.len().min(FIXED_TERMS).next_power_of_two().ilog2() as i32;
    Soft { mantissa: (total >> drop) as i32, exponent: a_exponent + b_exponent + down + drop, slack: 3 }
}

/// The exponent of the fixed format that a whole list is in, if there is one.
#[inline(always)]
fn format_of<const SHORT: bool>(list: &[Soft<SHORT>]) -> Option<i32> {
    let (exponent, mut is_shared) = (list.first()?.exponent, true);
    unrolled(
        list.len(),
        #[inline(always)]
        |index| {
            let item: Soft<SHORT> = input(&list, index);
            is_shared &= item.slack == FIXED && item.exponent == exponent;
        },
    );
    is_shared.then_some(exponent)
}

/// Σ `term` over the mantissas of two lists in one fixed format, and how many bits each term gave up to fit.
#[inline(always)]
fn sum_fixed<const SHORT: bool>(
    a: &[Soft<SHORT>],
    b: &[Soft<SHORT>],
    term: impl Fn(i32, i32) -> i64,
) -> (i64, i32) {
    let (mut total, down) = (0i64, (a.len().div_ceil(FIXED_TERMS) * 2 - 1).ilog2() as i32);
    unrolled(
        a.len(),
        #[inline(always)]
        |index| {
            let (a, b): (Soft<SHORT>, Soft<SHORT>) = (input(&a, index), input(&b, index));
            total = total.wrapping_add(term(a.mantissa, b.mantissa) >> down);
        },
    );
    (total, down)
}

/// `size` · 2^`exponent`. A size below 2³² keeps all but its last two bits.
#[inline(always)]
fn from_size<const SHORT: bool>(size: u64, exponent: i32) -> Soft<SHORT> {
    let (top, bottom) = ((size >> 32) as u32, size as u32);
    let shift = (top | 1).leading_zeros();
    let mantissa = ((top << shift | bottom >> 1 >> (31 - shift)) >> 2) as i32;
    Soft { mantissa, exponent: exponent + 34 - shift as i32, slack: 2 }
}

#[inline(always)]
pub fn from_long<const SHORT: bool>(sum: i64, exponent: i32) -> Soft<SHORT> {
    let size: Soft<SHORT> = from_size(sum.unsigned_abs() << 8, exponent - 8);
    Soft::new(if sum < 0 { -size.mantissa } else { size.mantissa }, size.exponent)
}
