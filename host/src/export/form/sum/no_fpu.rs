//! `f32` as a chip with no FPU has it, so that the host can replay that chip's integer arithmetic.

use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use kriglet::number::{Compact, Float, Lift, Number, Real, Soft};
use kriglet::{Error, Range, Result};

/// The same as `f32`, but for the number that it has a GP work in.
#[derive(Clone, Copy, PartialEq, PartialOrd, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct NoFpu(f32);

impl Float for NoFpu {
    type Working = Compact;
    type Fast = Soft;
    type Entry = i32;

    const ZERO: Self = Self(0.0);

    fn count(count: usize) -> Self {
        Self(count as f32)
    }
}

macro_rules! as_f32 {
    ($($owner:ident::$name:ident($($other:ident)?)),*) => {$(
        fn $name(self $(, $other: Self)?) -> Self {
            Self($owner::$name(self.0 $(, $other.0)?))
        }
    )*};
    ($(impl $operator:ident::$name:ident($($other:ident)?);)*) => {$(
        impl $operator for NoFpu {
            type Output = Self;
            as_f32!($operator::$name($($other)?));
        }
    )*};
}

as_f32! { impl Add::add(other); impl Sub::sub(other); impl Mul::mul(other); impl Div::div(other); impl Neg::neg(); }

impl Number for NoFpu {
    as_f32! {
        Number::abs(), Number::sqrt(), Number::recip(), Number::exp2(), Number::exp2_neg(), Number::log2(),
        Number::sin_turns(), Number::cos_turns(), Number::arcsine(gap), Number::erfc(), Number::squarable()
    }

    fn of(value: f64) -> Self {
        Self(value as f32)
    }

    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        if self < bound { less() } else { otherwise() }
    }

    fn require(self, range: Range, error: Error) -> Result<Self> {
        self.0.require(range, error).map(Self)
    }
}

impl Lift<Self> for NoFpu {
    fn lift(parameter: Self) -> Self {
        parameter
    }

    fn call<const D: usize, const E: usize>(
        x: [Self; D],
        function: impl Fn(&[Self; D]) -> [Self; E],
    ) -> [Self; E] {
        function(&x)
    }
}

impl Real for NoFpu {
    const EPSILON: f64 = <f32 as Real>::EPSILON;

    fn is_finite(self) -> bool {
        self.0.is_finite()
    }
}

impl fmt::Debug for NoFpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<f32> for NoFpu {
    fn from(value: f32) -> Self {
        Self(value)
    }
}

impl From<NoFpu> for f32 {
    fn from(value: NoFpu) -> Self {
        value.0
    }
}

impl From<NoFpu> for f64 {
    fn from(value: NoFpu) -> Self {
        value.0.into()
    }
}
