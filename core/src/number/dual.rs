//! Numbers that carry their slope along one input.

use core::ops::{Add, Div, Mul, Neg, Sub};

use super::{Float, Lift, Number, Working, chain};
use crate::vector::item;
use crate::{Error, Range, Result};

/// A value and its slope.
#[derive(Clone, Copy)]
pub struct Dual<N> {
    /// The value.
    pub value: N,
    /// Its slope.
    pub slope: N,
}

impl<N: Number + PartialOrd> Dual<N> {
    /// A value with no slope.
    #[inline(always)]
    pub fn constant(value: N) -> Self {
        Self { value, slope: N::of(0.0) }
    }
}

macro_rules! operators {
    ($($operator:ident::$name:ident($a:ident $(, $b:ident)?) $(with $($also:ident),+)? = $result:expr;)*) => {$(
        impl<N: Copy + $operator<Output = N> $($(+ $also<Output = N>)+)?> $operator for Dual<N> {
            type Output = Self;

            #[inline(always)]
            #[allow(clippy::suspicious_arithmetic_impl, reason = "these are the rules of differentiation")]
            fn $name(self $(, $b: Self)?) -> Self {
                let $a = self;
                $result
            }
        }
    )*};
}

operators! {
    Add::add(a, b) = Self { value: a.value + b.value, slope: a.slope + b.slope };
    Sub::sub(a, b) = Self { value: a.value - b.value, slope: a.slope - b.slope };
    Mul::mul(a, b) with Add = Self { value: a.value * b.value, slope: a.slope * b.value + a.value * b.slope };
    Neg::neg(a) = Self { value: -a.value, slope: -a.slope };
    Div::div(a, b) with Sub, Mul = {
        let value = a.value / b.value;
        Self { value, slope: (a.slope - value * b.slope) / b.value }
    };
}

/// Primitives whose [`chain`] rule takes their argument, or else their result.
macro_rules! chained {
    (of the argument: $($name:ident),*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            Self { value: self.value.$name(), slope: chain::$name(self.slope, self.value) }
        }
    )*};
    (of the result: $($name:ident),*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            let value = self.value.$name();
            Self { value, slope: chain::$name(self.slope, value) }
        }
    )*};
}

impl<N: Number + PartialOrd> Number for Dual<N> {
    #[inline(always)]
    fn of(value: f64) -> Self {
        Self::constant(N::of(value))
    }

    /// A tie goes the way that the slopes lead, so the result is the slope on that side of a kink.
    #[inline(always)]
    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        if (self.value, self.slope) < (bound.value, bound.slope) { less() } else { otherwise() }
    }

    #[inline(always)]
    fn require(self, range: Range, error: Error) -> Result<Self> {
        Ok(Self { value: self.value.require(range, error)?, ..self })
    }

    chained!(of the argument: abs, log2, sin_turns, cos_turns, erfc);
    chained!(of the result: sqrt, recip, exp2, exp2_neg, tanh);

    #[inline(always)]
    fn square(self) -> Self {
        Self { value: self.value.square(), slope: self.slope * (self.value + self.value) }
    }

    #[inline(always)]
    fn arcsine(self, gap: Self) -> Self {
        // Near ±1 the gap has the digits, and so does its slope.
        let rise = gap.value.if_less(N::of(0.5), || -(gap.slope * self.value.sign()), || self.slope);
        Self { value: self.value.arcsine(gap.value), slope: chain::arcsine(rise, gap.value) }
    }

    #[inline(always)]
    fn squarable(self) -> Self {
        let value = self.value.squarable();
        Self { value, slope: chain::squarable(self.slope, self.value, value) }
    }
}

impl<T: Float, N: Working<T>> Lift<T> for Dual<N> {
    #[inline(always)]
    fn lift(parameter: T) -> Self {
        Self::constant(N::lift(parameter))
    }

    /// A closure takes only floats, so its slope is a central difference. The step suits inputs of size 1 or more.
    fn call<const D: usize, const E: usize>(x: [Self; D], function: impl Fn(&[T; D]) -> [T; E]) -> [Self; E] {
        let size = |of: fn(&Self) -> N, least: N| {
            x.iter().map(|x| of(x).abs()).fold(least, |most, next| if most < next { next } else { most })
        };
        let reach = size(|x| if x.slope == N::of(0.0) { x.slope } else { x.value }, N::of(1.0));
        let step = N::of(T::EPSILON).sqrt() * N::of(8.0) * reach / size(|x| x.slope, N::of(1e-18));
        let at = |step: N| function(&x.map(|x| (x.value + step * x.slope).float())).map(N::lift);
        let (below, here, above) = (at(-step), at(N::of(0.0)), at(step));
        core::array::from_fn(|i| Self {
            value: item(&here, i),
            slope: (item(&above, i) - item(&below, i)) / (step + step),
        })
    }
}
