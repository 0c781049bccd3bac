//! Two numbers that go through a formula side by side.

use core::ops::{Add, Div, Mul, Neg, Sub};

use super::{Float, Lift, Number};
use crate::vector::item;
use crate::{Error, Range, Result};

/// One value for each of two points.
///
/// A Cortex-M has no vector floats. Lanes still pay, because they hide the FPU's latency, and share
/// each loaded constant and each loop test. Four would run out of registers from five inputs up.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Lanes<T>(pub [T; 2]);

impl<T: Float> Lanes<T> {
    /// The sum over the lanes.
    #[inline(always)]
    pub fn total(self) -> T {
        self.0[0] + self.0[1]
    }
}

/// Spelled out lane by lane, because builds that optimise for size would keep a loop.
macro_rules! lane_by_lane {
    ($(fn $name:ident($($other:ident)?);)*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)?) -> Self {
            Self([
                self.0[0].$name($($other.0[0])?),
                self.0[1].$name($($other.0[1])?),
            ])
        }
    )*};
}

macro_rules! operators {
    ($($operator:ident::$name:ident($($other:ident)?)),*) => {$(
        impl<T: Float> $operator for Lanes<T> {
            type Output = Self;
            lane_by_lane! { fn $name($($other)?); }
        }
    )*};
}

operators!(Add::add(other), Sub::sub(other), Mul::mul(other), Div::div(other), Neg::neg());

impl<T: Float> Number for Lanes<T> {
    lane_by_lane! {
        fn abs();
        fn sqrt();
        fn recip();
        fn exp2();
        fn log2();
        fn sin_turns();
        fn cos_turns();
        fn erfc();
        fn squarable();
    }

    #[inline(always)]
    fn exp2_neg(self) -> Self {
        T::exp2_negs(self)
    }

    #[inline(always)]
    fn arcsine(self, gap: Self) -> Self {
        T::arcsines(self, gap)
    }

    #[inline(always)]
    fn of(value: f64) -> Self {
        Self::lift(T::of(value))
    }

    #[inline(always)]
    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        let (less, otherwise) = (less().0, otherwise().0);
        let pick = |lane: usize| {
            if item(&self.0, lane) < item(&bound.0, lane) {
                item(&less, lane)
            } else {
                item(&otherwise, lane)
            }
        };
        Self([pick(0), pick(1)])
    }

    /// Inline, the precise path would keep every input of both lanes in registers.
    #[inline(always)]
    fn refined(self, _: Self, _: impl FnOnce() -> Self) -> Self {
        self
    }

    fn require(self, range: Range, error: Error) -> Result<Self> {
        if self.0.iter().all(|&lane| range.contains(lane)) { Ok(self) } else { Err(error) }
    }
}

impl<T: Float> Lift<T> for Lanes<T> {
    #[inline(always)]
    fn lift(parameter: T) -> Self {
        Self([parameter; 2])
    }

    #[inline(always)]
    fn call<const D: usize, const E: usize>(x: [Self; D], function: impl Fn(&[T; D]) -> [T; E]) -> [Self; E] {
        let by_lane = [0, 1].map(|lane| function(&x.map(|x| item(&x.0, lane))));
        core::array::from_fn(|output| Self(by_lane.map(|outputs| item(&outputs, output))))
    }
}
