//! [`Soft`] arithmetic as calls, for all that runs only once in a query. Inline, a warp alone takes kilobytes.

use core::cmp::Ordering;
use core::ops::{Add, Div, Mul, Neg, Sub};

use super::Soft;
use crate::number::{Lift, Number, Working};
use crate::{Error, Range, Result};

/// A normalised [`Soft`], which fits two registers. Its operations are marked cold: the compiler then inlines only
/// those that it can work out, such as the reciprocal of an exported length-scale.
#[derive(Clone, Copy, Debug)]
pub struct Compact(i32, i32);

impl From<Soft> for Compact {
    #[inline(always)]
    fn from(soft: Soft) -> Self {
        let (mantissa, exponent) = soft.parts();
        Self(mantissa, exponent)
    }
}

impl From<Compact> for Soft {
    #[inline(always)]
    fn from(Compact(mantissa, exponent): Compact) -> Self {
        Self { mantissa, exponent, slack: 0 }
    }
}

macro_rules! calls {
    ($($name:ident($($other:ident)?)),*) => {$(
        #[cold]
        #[inline]
        fn $name(self $(, $other: Self)?) -> Self {
            Soft::from(self).$name($($other.into())?).into()
        }
    )*};
}

impl Add for Compact {
    type Output = Self;
    calls!(add(other));
}

impl Mul for Compact {
    type Output = Self;

    /// A zero stays as small as it was, or its exponent would grow until it swamped the next term of a sum.
    #[cold]
    #[inline]
    fn mul(self, other: Self) -> Self {
        match Self::from(Soft::from(self) * other.into()) {
            Self(0, _) => Self::of(0.0),
            product => product,
        }
    }
}

impl Sub for Compact {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl Div for Compact {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        self.mul(other.recip())
    }
}

impl Neg for Compact {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0.wrapping_neg(), self.1)
    }
}

impl PartialEq for Compact {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Compact {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(compare(*self, *other))
    }
}

#[cold]
#[inline]
fn compare(a: Compact, b: Compact) -> Ordering {
    let (a, b) = Soft::from(a).aligned(b.into());
    a.cmp(&b)
}

#[cold]
#[inline]
fn unpack(value: f32) -> Compact {
    Soft::unpack(value).into()
}

#[cold]
#[inline]
fn pack(value: Compact) -> f32 {
    super::pack_normalised(value.0.unsigned_abs(), value.0, value.1)
}

#[cold]
#[inline]
fn scaled(mantissa: i32, exponent: i32) -> Compact {
    Soft::new(mantissa, exponent).into()
}

impl Number for Compact {
    calls!(sqrt(), recip(), exp2_neg(), log2(), sin_turns(), cos_turns(), arcsine(gap), erfc(), squarable());

    #[inline(always)]
    fn of(value: f64) -> Self {
        Soft::of(value).into()
    }

    #[inline(always)]
    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        if self < bound { less() } else { otherwise() }
    }

    /// A number at the edge of a domain is rounded onto it, as a float would be.
    #[inline(always)]
    fn require(self, range: Range, error: Error) -> Result<Self> {
        let rounded = if range == Range::Finite { self } else { unpack(pack(self)) };
        let is_finite = rounded.1 < 98;
        if is_finite && range.admits(rounded) { Ok(rounded) } else { Err(error) }
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.wrapping_abs(), self.1)
    }

    #[inline(always)]
    fn exp2(self) -> Self {
        (-self).exp2_neg()
    }
}

impl<T: Copy + From<f32> + Into<f32>> Lift<T> for Compact {
    #[inline(always)]
    fn lift(parameter: T) -> Self {
        unpack(parameter.into())
    }

    #[inline(always)]
    fn call<const D: usize, const E: usize>(x: [Self; D], function: impl Fn(&[T; D]) -> [T; E]) -> [Self; E] {
        function(&x.map(|x| pack(x).into())).map(Self::lift)
    }
}

impl<T: Copy + From<f32> + Into<f32>> Working<T> for Compact {
    const IS_FLOAT: bool = false;

    #[inline(always)]
    fn float(self) -> T {
        pack(self).into()
    }

    #[inline(always)]
    fn scaled(mantissa: i32, exponent: i32) -> Self {
        scaled(mantissa, exponent)
    }
}
