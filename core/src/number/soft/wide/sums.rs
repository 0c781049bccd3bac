//! Distances and dot products in 64 bits. Each puts its terms in one format, so that only the result is normalised.

use super::super::{Digits, Mantissa};
use super::Wide;
use crate::number::Number;
use crate::number::products::product;
use crate::vector::{input, unrolled};

type Soft = super::Soft<Wide>;

/// Folds `step` over the pairs of two lists.
#[inline(always)]
fn fold<A: Copy>(a: &[Soft], b: &[Soft], mut so_far: A, step: impl Fn(A, Soft, Soft) -> A) -> A {
    unrolled(
        a.len(),
        #[inline(always)]
        |index| so_far = step(so_far, input(&a, index), input(&b, index)),
    );
    so_far
}

#[inline(always)]
fn largest(list: &[Soft]) -> i32 {
    fold(
        list,
        list,
        input::<Soft>(&list, 0).exponent,
        #[inline(always)]
        |most, item, _| most.max(item.exponent),
    )
}

/// The bits that a sum of so many terms may carry.
#[inline(always)]
fn carries(terms: usize) -> i32 {
    terms.next_power_of_two().ilog2() as i32
}

/// The squares are summed whole, so a short distance far from the origin keeps its digits.
#[inline(always)]
pub fn squared_distance(a: &[Soft], b: &[Soft]) -> Soft {
    if let ([a], [b]) = (a, b) {
        return (*a - *b).square();
    }
    let spare = carries(a.len()) / 2;
    let exponent = largest(a).max(largest(b)) + 2 + 2 * spare;
    let split = 31 - spare;
    // Each difference is high · 2^split + low, so that no sum of products has a carry.
    let [highs, both, lows] = fold(
        a,
        b,
        [0i64; 3],
        #[inline(always)]
        |[highs, both, lows], a, b| {
            let apart = a.mantissa.down(exponent - a.exponent) - b.mantissa.down(exponent - b.exponent);
            let (high, low) = ((apart >> split) as i32, apart as i32 & (i32::MAX >> spare));
            [highs.wrapping_add(product(high, high)), both + product(high, low), lows + product(low, low)]
        },
    );
    let sum =
        (((i128::from(highs as u64) << (split - 1)) + i128::from(both)) << (split + 1)) + i128::from(lows);
    from_size(sum as u128, 2 * exponent)
}

#[inline(always)]
pub fn dot(a: &[Soft], b: &[Soft]) -> Soft {
    if let ([a], [b]) = (a, b) {
        return *a * *b;
    }
    let exponent = fold(
        a,
        b,
        i32::MIN / 4,
        #[inline(always)]
        |most, a, b| most.max(a.ready_to_add().exponent + b.ready_to_add().exponent),
    ) + (carries(a.len()) - 1).max(0);
    let sum = fold(
        a,
        b,
        0,
        #[inline(always)]
        |sum, a, b| {
            let (a, b) = (a.ready_to_add(), b.ready_to_add());
            sum + Wide::high(a.mantissa, b.mantissa).down(exponent - a.exponent - b.exponent)
        },
    );
    Soft { mantissa: sum, exponent: exponent + 64, slack: 3 }
}

/// `size` · 2^`exponent`, from its first three words that count.
#[inline(always)]
fn from_size(size: u128, exponent: i32) -> Soft {
    let word = |index: u32| (size >> (32 * index)) as u32;
    let (top, middle, bottom, exponent) = match () {
        () if word(3) != 0 => (word(3), word(2), word(1), exponent + 64),
        () if word(2) != 0 => (word(2), word(1), word(0), exponent + 32),
        () => (word(1), word(0), 0, exponent),
    };
    let shift = (top | 1).leading_zeros();
    let joined = |high: u32, low: u32| u64::from(high << shift | low >> 1 >> (31 - shift));
    let mantissa = ((joined(top, middle) << 32 | joined(middle, bottom)) >> 2) as i64;
    Soft { mantissa, exponent: exponent + 2 - shift as i32, slack: 2 }
}

#[inline]
pub fn from_long(sum: i128, exponent: i32) -> Soft {
    let size = from_size(sum.unsigned_abs(), exponent);
    Soft::new(if sum < 0 { -size.mantissa } else { size.mantissa }, size.exponent)
}
