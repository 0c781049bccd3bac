//! Sixteen doubles at once, written without branches so that the compiler turns them into SIMD.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};
use std::ops::{Add, Div, Mul, Neg, Sub};

use kriglet::number::{EXP2_SERIES, Number};
use kriglet::{Error, Range};

pub const LANES: usize = 16;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Chunk(pub [f64; LANES]);

/// Adding this rounds a double to a whole number, and leaves that number in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The first `N` terms of a series in which each term is the one before times `$ratio`.
macro_rules! series {
    ($first:expr, |$k:ident| $ratio:expr) => {{
        let (mut terms, mut index) = ([$first; _], 1);
        while index < terms.len() {
            let $k = index as f64;
            terms[index] = terms[index - 1] * $ratio;
            index += 1;
        }
        terms
    }};
}

/// log₂((1 + s)/(1 − s))/s in s², for |s| ≤ 0.172.
const LOG2: [f64; 10] = series!(2.0 * LOG2_E, |k| (2.0 * k - 1.0) / (2.0 * k + 1.0));
/// (2/π) asin(s)/s in s², for |s| ≤ ½.
const ARCSINE: [f64; 24] =
    series!(FRAC_2_PI, |k| (2.0 * k - 1.0) * (2.0 * k - 1.0) / (2.0 * k * (2.0 * k + 1.0)));

impl Chunk {
    #[inline(always)]
    fn zip(mut self, other: Self, f: impl Fn(f64, f64) -> f64) -> Self {
        for lane in 0..LANES {
            self.0[lane] = f(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    fn map(self, f: impl Fn(f64) -> f64) -> Self {
        self.zip(self, move |x, _| f(x))
    }

    /// Horner's rule on the even and the odd terms, so that two chains of multiplications overlap.
    #[inline(always)]
    fn polynomial<const N: usize>(self, terms: &[f64; N]) -> Self {
        let (square, mut even, mut odd) = (self * self, Self::of(terms[N - 2]), Self::of(terms[N - 1]));
        for pair in (0..N / 2 - 1).rev() {
            (even, odd) =
                (even * square + Self::of(terms[2 * pair]), odd * square + Self::of(terms[2 * pair + 1]));
        }
        even + odd * self
    }

    /// 2ˣ, flushed to zero below 2^`least`.
    #[inline(always)]
    fn exp2_down_to(self, least: f64) -> Self {
        // At these two ends the exponent's bits spell zero and infinity.
        let x = self
            .map(move |x| if x < least { -1023.0 } else { x })
            .map(|x| if x > 1024.0 { 1024.0 } else { x });
        let rounded = x + Self::of(ROUNDER + 1023.0);
        let fraction = x - (rounded - Self::of(ROUNDER + 1023.0));
        fraction.polynomial(&EXP2_SERIES) * rounded.map(|biased| f64::from_bits(biased.to_bits() << 52))
    }
}

macro_rules! operators {
    ($($operator:ident::$name:ident),*) => {$(
        impl $operator for Chunk {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                self.zip(other, f64::$name)
            }
        }
    )*};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl Neg for Chunk {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.map(f64::neg)
    }
}

macro_rules! as_for_one_double {
    ($($name:ident),*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            self.map(<f64 as Number>::$name)
        }
    )*};
}

impl Number for Chunk {
    as_for_one_double!(abs, recip, squarable, sin_turns, cos_turns, erfc);

    #[inline(always)]
    fn of(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        let (less, mut chosen) = (less(), otherwise());
        for lane in 0..LANES {
            chosen.0[lane] = if self.0[lane] < bound.0[lane] { less.0[lane] } else { chosen.0[lane] };
        }
        chosen
    }

    fn require(self, range: Range, error: Error) -> kriglet::Result<Self> {
        self.0.iter().try_for_each(|lane| lane.require(range, error).map(drop)).map(|()| self)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.map(|x| x.abs().sqrt())
    }

    #[inline(always)]
    fn exp2(self) -> Self {
        self.exp2_down_to(-1021.0)
    }

    /// Stops at 2⁻⁵⁰⁰, so that products of covariances stay clear of the slow subnormal numbers.
    #[inline(always)]
    fn exp2_neg(self) -> Self {
        (-self).exp2_down_to(-500.0)
    }

    #[inline(always)]
    fn log2(self) -> Self {
        let x = self.map(|x| if x < f64::MIN_POSITIVE { f64::MIN_POSITIVE } else { x });
        // Splits x into a power of two and a mantissa between √½ and √2.
        let biased = |x: f64| x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
        let exponent =
            x.map(move |x| f64::from_bits(ROUNDER.to_bits() | biased(x))) - Self::of(ROUNDER + 1023.0);
        let mantissa =
            x.map(move |x| f64::from_bits(x.to_bits().wrapping_sub(biased(x).wrapping_sub(1023) << 52)));
        let s = (mantissa - Self::of(1.0)) / (mantissa + Self::of(1.0));
        // The last term passes on a NaN or an infinity.
        exponent + s * (s * s).polynomial(&LOG2) + x.map(|x| if x < f64::INFINITY { 0.0 } else { x })
    }

    #[inline(always)]
    fn arcsine(self, gap: Self) -> Self {
        let (half, size) = (Self::of(0.5), self.abs());
        let folded = (half * gap).sqrt();
        let s = size.if_less(half, move || size, move || folded);
        let angle = s * (s * s).polynomial(&ARCSINE);
        let unfolded = Self::of(1.0) - (angle + angle);
        size.if_less(half, move || angle, move || unfolded).zip(self, f64::copysign)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worst_relative_error(from: f64, to: f64, wide: fn(Chunk) -> Chunk, exact: fn(f64) -> f64) -> f64 {
        let inputs = (0..=20_000).map(|step| from + (to - from) * f64::from(step) / 20_000.0);
        inputs
            .map(|x| (wide(Chunk::of(x)).0[3] - exact(x)).abs() / exact(x).abs().max(1e-300))
            .fold(0.0, f64::max)
    }

    #[test]
    fn the_series_are_within_four_epsilons_of_libm() {
        let errors = [
            worst_relative_error(-1000.0, 1000.0, Chunk::exp2, libm::exp2),
            worst_relative_error(0.0, 499.0, Chunk::exp2_neg, |x| libm::exp2(-x)),
            worst_relative_error(1e-3, 3.0, Chunk::log2, libm::log2),
            worst_relative_error(1e-300, 1e300, Chunk::log2, libm::log2),
            worst_relative_error(
                -1.0,
                1.0,
                |x| x.arcsine(Chunk::of(1.0) - x.abs()),
                |x| FRAC_2_PI * libm::asin(x),
            ),
        ];
        assert!(errors.iter().all(|&error| error <= 4.0 * f64::EPSILON), "{errors:?}");
    }

    #[test]
    fn overflow_and_nan_come_through() {
        assert_eq!(Chunk::of(2000.0).exp2().0[0], f64::INFINITY);
        assert_eq!(Chunk::of(f64::INFINITY).exp2_neg().0[0], 0.0);
        assert_eq!(Chunk::of(0.0).log2().0[0], -1022.0);
        assert!(
            [Chunk::exp2, Chunk::exp2_neg, Chunk::log2].iter().all(|f| f(Chunk::of(f64::NAN)).0[0].is_nan())
        );
    }
}
