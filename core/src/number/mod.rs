//! The numbers that formulas are written over.
//!
//! Each formula in this crate is generic over [`Number`] and calls only its named primitives. The same
//! lines therefore run on `f32`, on `f64`, on two points at once ([`Lanes`]), in integers ([`Soft`]) and on
//! differentiating numbers. Formulas never branch on a value: they use [`Number::if_less`].

pub mod chain;
mod convert;
mod dual;
mod float;
mod lanes;
pub mod layers;
pub(crate) mod products;
mod ranked;
mod soft;
pub mod tuned;

use core::f64::consts::{LN_2, LOG2_E};
use core::fmt::Debug;
use core::ops::{Add, Div, Mul, Neg, Sub};

pub(crate) use chain::recip_or_zero;
pub(crate) use convert::{narrowed, widened};
pub use dual::Dual;
pub use float::{EXP2_SERIES, Float};
pub use lanes::Lanes;
pub use ranked::Ranked;
pub use soft::{Compact, Digits, FIXED_BITS, Mantissa, Narrow, Soft, Wide, float_parts, word};

use crate::vector::sum_over;
use crate::{Error, Range, Result};

/// Arithmetic, and the primitives that get tuned for each chip.
pub trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// A literal constant.
    fn of(value: f64) -> Self;

    /// A whole number that is read at run time.
    #[inline(always)]
    fn whole(value: i16) -> Self {
        Self::of(f64::from(value))
    }

    /// `less()` where `self < bound`, and `otherwise()` elsewhere. Some number types evaluate both.
    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self;

    /// The number itself if it is in `range`, or else `error`.
    fn require(self, range: Range, error: Error) -> Result<Self>;

    /// |x|.
    fn abs(self) -> Self;

    /// √|x|, so that a rounding error below zero is harmless.
    fn sqrt(self) -> Self;

    /// 1/x.
    fn recip(self) -> Self;

    /// 2ˣ.
    fn exp2(self) -> Self;

    /// 2⁻ˣ, for x ≥ 0.
    fn exp2_neg(self) -> Self;

    /// log₂ x, with x raised to the least normal number if it is below that.
    fn log2(self) -> Self;

    /// sin 2πx.
    fn sin_turns(self) -> Self;

    /// cos 2πx.
    fn cos_turns(self) -> Self;

    /// (2/π) asin x. The caller gives `gap` = 1 − |x|, which it often knows to more digits than x holds.
    fn arcsine(self, gap: Self) -> Self;

    /// The same, for a gap that takes work to find. Integers need it only from |x| = ½ up.
    #[inline(always)]
    fn arcsine_with(self, gap: impl FnOnce() -> Self) -> Self {
        self.arcsine(gap())
    }

    /// The complementary error function.
    fn erfc(self) -> Self;

    /// A non-negative x, clamped so that x² and 1/x² neither overflow nor vanish.
    fn squarable(self) -> Self;

    /// The number itself, or where it is below `bound` and has lost its digits, the same again from `precise`.
    /// [`Lanes`] leave that out, so a kernel that calls this must say when it matters, in
    /// [`is_delicate`](crate::Kernel::is_delicate).
    #[inline(always)]
    fn refined(self, bound: Self, precise: impl FnOnce() -> Self) -> Self {
        self.if_less(
            bound,
            precise,
            #[inline(always)]
            || self,
        )
    }

    /// a·b.
    #[inline(always)]
    fn dot(a: &[Self], b: &[Self]) -> Self {
        sum_over(
            a,
            b,
            #[inline(always)]
            |a, b| a * b,
        )
    }

    /// ‖a − b‖². The differences come first: expanding the square would cancel far from the origin.
    #[inline(always)]
    fn squared_distance(a: &[Self], b: &[Self]) -> Self {
        sum_over(
            a,
            b,
            #[inline(always)]
            |a, b| (a - b).square(),
        )
    }

    /// x².
    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    /// eˣ.
    #[inline(always)]
    fn exp(self) -> Self {
        (self * Self::of(LOG2_E)).exp2()
    }

    /// The natural logarithm.
    #[inline(always)]
    fn ln(self) -> Self {
        self.log2() * Self::of(LN_2)
    }

    /// x to a positive power, for x ≥ 0.
    #[inline(always)]
    fn pow(self, power: Self) -> Self {
        Self::of(0.0).if_less(self, || (power * self.log2()).exp2(), || Self::of(0.0))
    }

    /// x to a whole power of at least 1.
    #[inline(always)]
    fn powi(self, power: u32) -> Self {
        by_squaring(self, power)
    }

    /// The hyperbolic tangent.
    #[inline]
    fn tanh(self) -> Self {
        layers::tanh(self)
    }

    /// bias + step · (weights · x), with a weight for each of `x` taken off the front of `weights`.
    #[inline(always)]
    fn neuron<W: Copy>(
        weights: &mut &[W],
        lift: impl Fn(W) -> Self,
        x: &[Self],
        bias_and_step: (Self, Option<Self>),
    ) -> Option<Self> {
        layers::neuron(weights, lift, x, bias_and_step)
    }

    /// −1 below zero, and 1 from zero up.
    #[inline(always)]
    fn sign(self) -> Self {
        self.if_less(Self::of(0.0), || Self::of(-1.0), || Self::of(1.0))
    }

    /// x moved into `[low, high]`.
    #[inline(always)]
    fn clip(self, low: Self, high: Self) -> Self {
        self.if_less(low, || low, || high.if_less(self, || high, || self))
    }

    /// The number itself if it is finite.
    #[inline(always)]
    fn finite(self) -> Result<Self> {
        self.require(Range::Finite, Error::NonFinite)
    }

    /// The number itself if it is in the `domain` of the function named `of`.
    #[inline(always)]
    fn in_domain(self, of: &'static str, domain: Range) -> Result<Self> {
        self.require(domain, Error::OutsideDomain { of, domain })
    }
}

#[inline(always)]
fn by_squaring<N: Number>(x: N, power: u32) -> N {
    let bits_below_the_top = (0..(power | 1).ilog2()).rev();
    bits_below_the_top
        .fold(x, |so_far, bit| if power >> bit & 1 == 0 { so_far.square() } else { so_far.square() * x })
}

/// A number that parameters of type `T` can be lifted into.
pub trait Lift<T>: Number {
    /// A parameter as this number type.
    fn lift(parameter: T) -> Self;

    /// Applies a function that takes only `T`, such as a caller's closure.
    fn call<const D: usize, const E: usize>(x: [Self; D], function: impl Fn(&[T; D]) -> [T; E]) -> [Self; E];
}

/// A number that a chip computes in, for values stored as `T`: `T` itself, or integers if it has no FPU for `T`.
pub trait Working<T>: Lift<T> + PartialOrd {
    /// Whether it is `T` itself, and so has [`Lanes`].
    const IS_FLOAT: bool;

    /// The nearest `T`.
    fn float(self) -> T;

    /// mantissa · 2^exponent, for a mantissa no wider than `T`, and a power of two that `T` holds.
    fn scaled(mantissa: impl Into<i64>, exponent: i32) -> Self;
}

/// A [`Working`] number for the loops over all the points, where speed counts for more than size.
pub trait Fast<T>: Working<T> {
    /// A long sum of products, under way.
    type Total: Copy;
    /// A sum of no products.
    const NO_TOTAL: Self::Total;

    /// Adds a·b to a sum.
    fn add_product(total: &mut Self::Total, a: Self, b: Self);

    /// What a sum has come to.
    fn total(total: Self::Total) -> Self;

    /// The number of units of 2^`exponent`. It must fit an integer as wide as `T`, or else it only keeps its sign.
    fn units(self, exponent: i32) -> i64;

    /// The number in a [`word`].
    #[inline(always)]
    fn from_word(word: i32) -> Self {
        Self::scaled(word, -30) * Self::scaled(1, i32::from(word as i8).max(-127))
    }

    /// Like [`scaled`](Working::scaled), for a mantissa with two bits to spare, whose neighbours in a list
    /// share its exponent.
    #[inline(always)]
    fn fixed(mantissa: i64, exponent: i32) -> Self {
        Self::scaled(mantissa, exponent)
    }
}

/// A number that parameters are made of, which can be compared so that they can be checked.
pub trait Real: Lift<Self> + PartialOrd + Debug {
    /// The distance from 1 to the next number.
    const EPSILON: f64;

    /// Whether the number is neither NaN nor infinite.
    fn is_finite(self) -> bool;
}

/// `c₀ + c₁ x + c₂ x² + …` by Horner's rule. Being a macro, it leaves no table of `f64` in `f32` firmware.
macro_rules! polynomial {
    ($x:expr; $last:expr) => {
        $crate::number::Number::of($last)
    };
    ($x:expr; $first:expr, $($rest:expr),+) => {
        $crate::number::horner($x, $first, polynomial!($x; $($rest),+))
    };
}
pub(crate) use polynomial;

/// `c₀ + c₁ x + c₂ x² + …`, for a list of coefficients.
#[inline(always)]
pub fn series<N: Number, const TERMS: usize>(x: N, coefficients: [N; TERMS]) -> N {
    coefficients.into_iter().rev().reduce(|higher, coefficient| coefficient + x * higher).unwrap_or(x)
}

#[inline(always)]
pub(crate) fn horner<N: Number>(x: N, coefficient: f64, higher: N) -> N {
    N::of(coefficient) + x * higher
}
