//! [`Soft`] arithmetic as calls, for all that runs only once in a query. Inline, a warp alone takes kilobytes.

use core::cmp::Ordering;
use core::ops::{Add, Div, Mul, Neg, Sub};

use super::{Digits, Mantissa, Narrow, Soft, Wide};
use crate::number::{Lift, Number, Working};
use crate::{Error, Range, Result};

/// A normalised [`Soft`], which fits a few registers. Its operations are marked cold: the compiler then inlines only
/// those that it can work out, such as the reciprocal of an exported length-scale.
#[derive(Clone, Copy, Debug)]
pub struct Compact<D: Digits = Narrow>(D::Mantissa, i32);

impl<D: Digits> Compact<D> {
    /// 0.
    pub(crate) const ZERO: Self = Self(Mantissa::ZERO, 1 - D::FLOAT_RANGE - Soft::<D>::TOP);
}

impl Compact<Wide> {
    /// 1.
    pub(crate) const ONE: Self = Self(1 << 62, -62);
}

impl<D: Digits> From<Soft<D>> for Compact<D> {
    #[inline(always)]
    fn from(soft: Soft<D>) -> Self {
        let (mantissa, exponent) = soft.parts();
        Self(mantissa, exponent)
    }
}

impl<D: Digits> From<Compact<D>> for Soft<D> {
    #[inline(always)]
    fn from(Compact(mantissa, exponent): Compact<D>) -> Self {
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

impl<D: Digits> Add for Compact<D> {
    type Output = Self;
    calls!(add(other));
}

impl<D: Digits> Mul for Compact<D> {
    type Output = Self;

    /// A zero stays as small as it was, or its exponent would grow until it swamped the next term of a sum.
    #[cold]
    #[inline]
    fn mul(self, other: Self) -> Self {
        match Self::from(Soft::from(self) * other.into()) {
            Self(mantissa, _) if mantissa == Mantissa::ZERO => Self::ZERO,
            product => product,
        }
    }
}

impl<D: Digits> Sub for Compact<D> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl<D: Digits> Div for Compact<D> {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        self.mul(other.recip())
    }
}

impl<D: Digits> Neg for Compact<D> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0.negated(), self.1)
    }
}

impl<D: Digits> PartialEq for Compact<D> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl<D: Digits> PartialOrd for Compact<D> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(compare(*self, *other))
    }
}

#[cold]
#[inline]
fn compare<D: Digits>(a: Compact<D>, b: Compact<D>) -> Ordering {
    let (a, b) = Soft::from(a).aligned(b.into());
    a.cmp(&b)
}

#[cold]
#[inline]
fn unpack<D: Digits>(value: D::Float) -> Compact<D> {
    D::unpack(value).into()
}

#[cold]
#[inline]
fn pack<D: Digits>(value: Compact<D>) -> D::Float {
    D::pack(value.0.size(), value.0, value.1)
}

#[cold]
#[inline]
fn scaled<D: Digits>(mantissa: D::Mantissa, exponent: i32) -> Compact<D> {
    Soft::new(mantissa, exponent).into()
}

impl<D: Digits> Number for Compact<D> {
    calls!(sqrt(), recip(), exp2_neg(), log2(), sin_turns(), cos_turns(), arcsine(gap), erfc(), squarable());

    #[inline(always)]
    fn of(value: f64) -> Self {
        Soft::of(value).into()
    }

    #[inline(always)]
    fn whole(value: i16) -> Self {
        scaled(Mantissa::truncated(value.into()), 0)
    }

    #[inline(always)]
    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        if self < bound { less() } else { otherwise() }
    }

    /// A number at the edge of a domain is rounded onto it, as a float would be.
    #[inline(always)]
    fn require(self, range: Range, error: Error) -> Result<Self> {
        let rounded = if range == Range::Finite { self } else { unpack(pack(self)) };
        let is_finite = rounded.1 < D::FLOAT_RANGE - Soft::<D>::TOP;
        if is_finite && range.admits(rounded) { Ok(rounded) } else { Err(error) }
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.size(), self.1)
    }

    #[inline(always)]
    fn exp2(self) -> Self {
        (-self).exp2_neg()
    }
}

impl<T: Copy, D: Digits<Float: From<T> + Into<T>>> Lift<T> for Compact<D> {
    #[inline(always)]
    fn lift(parameter: T) -> Self {
        unpack(parameter.into())
    }

    #[inline(always)]
    fn call<const N: usize, const E: usize>(x: [Self; N], function: impl Fn(&[T; N]) -> [T; E]) -> [Self; E] {
        function(&x.map(|x| pack(x).into())).map(Self::lift)
    }
}

impl<T: Copy, D: Digits<Float: From<T> + Into<T>>> Working<T> for Compact<D> {
    const IS_FLOAT: bool = false;

    #[inline(always)]
    fn float(self) -> T {
        pack(self).into()
    }

    #[inline(always)]
    fn scaled(mantissa: impl Into<i64>, exponent: i32) -> Self {
        scaled(Mantissa::truncated(mantissa.into()), exponent)
    }
}
