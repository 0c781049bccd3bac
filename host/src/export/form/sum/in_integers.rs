//! Floats as a chip with no FPU for them has them, so that the host can replay that chip's integer arithmetic.

use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use kriglet::number::{Compact, Digits, Float, Lift, Narrow, Number, Real, Soft, Wide};
use kriglet::{Error, Range, Result};

macro_rules! as_the_float {
    ($($owner:ident::$name:ident($($other:ident)?)),*) => {$(
        fn $name(self $(, $other: Self)?) -> Self {
            Self($owner::$name(self.0 $(, $other.0)?))
        }
    )*};
    ($stored:ident: $($operator:ident::$name:ident($($other:ident)?)),*) => {$(
        impl $operator for $stored {
            type Output = Self;
            as_the_float!($operator::$name($($other)?));
        }
    )*};
}

/// Each type is the same as its float, but for the number that it has a GP work in.
macro_rules! in_integers {
    ($($stored:ident($float:ident) in $digits:ty),*) => {$(
        #[derive(Clone, Copy, PartialEq, PartialOrd, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $stored($float);

        impl Float for $stored {
            type Working = Compact<$digits>;
            type Fast = Soft<$digits>;
            type Digits = $digits;
            type Entry = <$digits as Digits>::Mantissa;
            type Published = <$float as Float>::Published;

            const ZERO: Self = Self(0.0);

            fn count(count: usize) -> Self {
                Self(count as $float)
            }
        }

        as_the_float!($stored: Add::add(other), Sub::sub(other), Mul::mul(other), Div::div(other), Neg::neg());

        impl Number for $stored {
            as_the_float! {
                Number::abs(), Number::sqrt(), Number::recip(), Number::exp2(), Number::exp2_neg(), Number::log2(),
                Number::sin_turns(), Number::cos_turns(), Number::arcsine(gap), Number::erfc(), Number::squarable()
            }

            fn of(value: f64) -> Self {
                Self(Number::of(value))
            }

            fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
                if self < bound { less() } else { otherwise() }
            }

            fn require(self, range: Range, error: Error) -> Result<Self> {
                self.0.require(range, error).map(Self)
            }
        }

        impl Lift<Self> for $stored {
            fn lift(parameter: Self) -> Self {
                parameter
            }

            fn call<const D: usize, const E: usize>(x: [Self; D], function: impl Fn(&[Self; D]) -> [Self; E]) -> [Self; E] {
                function(&x)
            }
        }

        impl Real for $stored {
            const EPSILON: f64 = <$float as Real>::EPSILON;

            fn is_finite(self) -> bool {
                self.0.is_finite()
            }
        }

        impl fmt::Debug for $stored {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl From<$float> for $stored {
            fn from(value: $float) -> Self {
                Self(value)
            }
        }

        impl From<$stored> for $float {
            fn from(value: $stored) -> Self {
                value.0
            }
        }
    )*};
}

in_integers!(NoFpu(f32) in Narrow<false>, OnM0(f32) in Narrow<true>, NoDoubleFpu(f64) in Wide);

impl From<NoFpu> for f64 {
    fn from(value: NoFpu) -> Self {
        value.0.into()
    }
}

impl From<OnM0> for f64 {
    fn from(value: OnM0) -> Self {
        value.0.into()
    }
}
