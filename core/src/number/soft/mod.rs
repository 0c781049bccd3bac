//! Real numbers in integer arithmetic, for chips with no FPU of the right width.
//!
//! Software floats spend most of their time unpacking, normalising and rounding. A [`Soft`] stays unpacked
//! through a whole formula and is normalised only where it has to be. Its exponent has no practical bound, so
//! nothing wraps or overflows until the result becomes a float again.

mod compact;
mod digits;
mod narrow;
mod wide;

use core::cmp::Ordering;
use core::ops::{Add, Div, Mul, Neg, Sub};

pub use compact::Compact;
pub use digits::{Digits, Mantissa};
pub use narrow::{FIXED_BITS, Narrow, float_parts, word};
pub use wide::Wide;

use super::{Fast, Lift, Number, Working};
use crate::{Error, Range, Result};

/// The slack of a number that may have any count of leading zeros.
const LOOSE: u32 = 31;
/// The slack of a number in a fixed format, which leaves room to subtract and to sum squares.
const FIXED: u32 = 32;

/// mantissa · 2^exponent. The mantissa's magnitude is below its type's largest value.
#[derive(Clone, Copy, Debug)]
pub struct Soft<D: Digits = Narrow> {
    mantissa: D::Mantissa,
    exponent: i32,
    /// How many of the mantissa's top bits may be unused. This follows from the formula and not from the values,
    /// so the compiler works it out, and it costs nothing at run time.
    slack: u32,
}

impl<D: Digits> Soft<D> {
    /// The highest bit that a mantissa's magnitude uses.
    const TOP: i32 = D::Mantissa::BITS - 2;

    /// mantissa · 2^exponent.
    #[inline(always)]
    pub const fn new(mantissa: D::Mantissa, exponent: i32) -> Self {
        Self { mantissa, exponent, slack: LOOSE }
    }

    /// The nearest float.
    #[inline(always)]
    pub fn pack(self) -> D::Float {
        let (size, exponent) = self.magnitude();
        D::pack(size, self.mantissa, exponent)
    }

    /// The number of units of 2^`exponent`, rounded down. It saturates.
    #[inline(always)]
    pub fn in_units(self, exponent: i32) -> D::Mantissa {
        let down = exponent.wrapping_sub(self.exponent);
        if down >= 0 {
            return self.mantissa.down(down);
        }
        let up = (down.wrapping_neg() as u32).min(Self::TOP as u32 + 1) as i32;
        match self.mantissa << up {
            raised if raised >> up == self.mantissa => raised,
            _ if self.mantissa < Mantissa::ZERO => !D::Mantissa::MAX,
            _ => Mantissa::MAX,
        }
    }

    /// The mantissa, with its top bit in use unless it is zero, and the exponent.
    #[inline(always)]
    pub fn parts(self) -> (D::Mantissa, i32) {
        let Self { mantissa, exponent, .. } = self.normalised();
        (mantissa, exponent)
    }

    /// The same for |x|.
    #[inline(always)]
    fn magnitude(self) -> (D::Mantissa, i32) {
        let size = self.mantissa.size();
        let (shift, size) = if self.slack == 0 { (0, size) } else { size.raised() };
        (size, self.exponent.wrapping_sub(shift))
    }

    #[inline(always)]
    fn normalised(self) -> Self {
        if self.slack == 0 {
            return self;
        }
        let (shift, mantissa) = self.mantissa.raised();
        Self { mantissa, exponent: self.exponent.wrapping_sub(shift), slack: 0 }
    }

    /// With one slack for every branch that it may have come from.
    #[inline(always)]
    fn loose(self) -> Self {
        Self { slack: LOOSE, ..self }
    }

    /// Both mantissas, at the larger of the two exponents.
    #[inline(always)]
    fn aligned(self, other: Self) -> (D::Mantissa, D::Mantissa) {
        match self.exponent.wrapping_sub(other.exponent) {
            apart @ 0.. => (self.mantissa, other.mantissa.down(apart)),
            apart => (self.mantissa.down(apart.wrapping_neg()), other.mantissa),
        }
    }

    #[inline(always)]
    fn is_below(self, other: Self) -> bool {
        let (own, others) = self.aligned(other);
        own < others
    }

    /// Full enough to multiply.
    #[inline(always)]
    fn firm(self) -> Self {
        if self.slack > 2 { self.normalised() } else { self }
    }

    /// Each sum gives up a bit to make room for a carry, so a long one has to be filled up now and then.
    #[inline(always)]
    fn ready_to_add(self) -> Self {
        match self.slack {
            FIXED => Self { slack: 0, ..self },
            6.. => self.normalised(),
            _ => self,
        }
    }
}

impl<D: Digits> Add for Soft<D> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (a, b) = (self.ready_to_add(), other.ready_to_add());
        let (own, others) = a.aligned(b);
        // It may have cancelled, so it is never full enough to multiply.
        Self {
            mantissa: (own >> 1) + (others >> 1),
            exponent: a.exponent.max(b.exponent).wrapping_add(1),
            slack: a.slack.max(b.slack).max(2) + 1,
        }
    }
}

impl<D: Digits> Sub for Soft<D> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<D: Digits> Mul for Soft<D> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let (a, b) = (self.firm(), other.firm());
        let exponent = a.exponent.wrapping_add(b.exponent).wrapping_add(Self::TOP + 1);
        Self { mantissa: D::high_doubled(a.mantissa, b.mantissa), exponent, slack: a.slack + b.slack + 1 }
    }
}

impl<D: Digits> Div for Soft<D> {
    type Output = Self;

    #[inline(always)]
    #[allow(clippy::suspicious_arithmetic_impl, reason = "these chips multiply far faster than they divide")]
    fn div(self, other: Self) -> Self {
        self * other.recip()
    }
}

impl<D: Digits> Neg for Soft<D> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { mantissa: self.mantissa.negated(), ..self }
    }
}

impl<D: Digits> PartialEq for Soft<D> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl<D: Digits> PartialOrd for Soft<D> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let (own, others) = self.aligned(*other);
        Some(own.cmp(&others))
    }
}

impl<D: Digits> Number for Soft<D> {
    #[inline(always)]
    fn of(value: f64) -> Self {
        D::of(value)
    }

    #[inline(always)]
    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        (if self.is_below(bound) { less() } else { otherwise() }).loose()
    }

    #[inline(always)]
    fn require(self, range: Range, error: Error) -> Result<Self> {
        Compact::from(self).require(range, error).map(Self::from)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self { mantissa: self.mantissa.size(), ..self }
    }

    #[inline(always)]
    fn square(self) -> Self {
        self.firm() * self.firm()
    }

    /// The same as the default, with no loop for the slack to go round.
    #[inline(always)]
    fn powi(self, power: u32) -> Self {
        match power {
            0 | 1 => self,
            2 => self.square(),
            3 => self.square() * self,
            4 => self.square().square(),
            _ => super::by_squaring(self, power),
        }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        D::sqrt(self)
    }

    #[inline(always)]
    fn recip(self) -> Self {
        D::recip(self)
    }

    #[inline(always)]
    fn exp2(self) -> Self {
        D::exp2_neg(-self)
    }

    #[inline(always)]
    fn exp2_neg(self) -> Self {
        D::exp2_neg(self)
    }

    #[inline(always)]
    fn log2(self) -> Self {
        D::log2(self)
    }

    #[inline(always)]
    fn sin_turns(self) -> Self {
        D::sin_turns(self, 0)
    }

    #[inline(always)]
    fn cos_turns(self) -> Self {
        D::sin_turns(self, 1)
    }

    #[inline(always)]
    fn arcsine(self, gap: Self) -> Self {
        self.arcsine_with(
            #[inline(always)]
            || gap,
        )
    }

    #[inline(always)]
    fn arcsine_with(self, gap: impl FnOnce() -> Self) -> Self {
        let x = self.normalised();
        let is_small = x.exponent < -Self::TOP - 1 || x.mantissa == Mantissa::ZERO;
        Self { slack: 2, ..if is_small { D::arcsine_near_zero(x) } else { D::arcsine_near_one(x, gap()) } }
    }

    #[inline(always)]
    fn erfc(self) -> Self {
        D::erfc(self)
    }

    /// About the bounds that a float has, since the result is stored as one.
    #[inline(always)]
    fn squarable(self) -> Self {
        let Self { mantissa, exponent, .. } = self.normalised();
        let (least, is_positive) = (D::SQUARABLE[0] - Self::TOP, mantissa > Mantissa::ZERO);
        match exponent.clamp(least, D::SQUARABLE[1] - Self::TOP) {
            held if held == exponent && is_positive => Self { mantissa, exponent, slack: 0 },
            held => Self {
                mantissa: D::Mantissa::ONE << Self::TOP,
                exponent: if is_positive { held } else { least },
                slack: 0,
            },
        }
    }

    #[inline(always)]
    fn squared_distance(a: &[Self], b: &[Self]) -> Self {
        D::squared_distance(a, b)
    }

    #[inline(always)]
    fn dot(a: &[Self], b: &[Self]) -> Self {
        D::dot(a, b)
    }
}

impl<T: Copy, D: Digits<Float: From<T> + Into<T>>> Lift<T> for Soft<D> {
    #[inline(always)]
    fn lift(parameter: T) -> Self {
        D::unpack(parameter.into())
    }

    #[inline(always)]
    fn call<const N: usize, const E: usize>(x: [Self; N], function: impl Fn(&[T; N]) -> [T; E]) -> [Self; E] {
        function(&x.map(|x| x.pack().into())).map(Self::lift)
    }
}

impl<T: Copy, D: Digits<Float: From<T> + Into<T>>> Working<T> for Soft<D> {
    const IS_FLOAT: bool = false;

    #[inline(always)]
    fn float(self) -> T {
        self.pack().into()
    }

    #[inline(always)]
    fn scaled(mantissa: impl Into<i64>, exponent: i32) -> Self {
        Self::new(Mantissa::truncated(mantissa.into()), exponent)
    }
}

#[cold]
#[inline(never)]
fn shifted_down<D: Digits>(sum: D::Long, bits: i32) -> D::Long {
    let most = 2 * D::Mantissa::BITS - 1;
    if bits < most { sum >> (bits & most) } else { D::NO_SUM }
}

impl<T: Copy, D: Digits<Float: From<T> + Into<T>>> Fast<T> for Soft<D> {
    /// The sum of the products' upper halves, and the largest product's exponent so far.
    type Total = (D::Long, i32);
    const NO_TOTAL: Self::Total = (D::NO_SUM, i32::MIN / 2);

    #[inline(always)]
    fn add_product((sum, exponent): &mut Self::Total, a: Self, b: Self) {
        let (a, b) = (a.ready_to_add(), b.ready_to_add());
        let (own, product) = (a.exponent.wrapping_add(b.exponent), D::high(a.mantissa, b.mantissa));
        if own > *exponent {
            (*sum, *exponent) = (shifted_down::<D>(*sum, own.wrapping_sub(*exponent)), own);
        }
        *sum = *sum + D::Long::from(product.down(exponent.wrapping_sub(own)));
    }

    #[inline(always)]
    fn total((sum, exponent): Self::Total) -> Self {
        D::from_long(sum, exponent.max(-1 << 16) + D::Mantissa::BITS)
    }

    #[inline(always)]
    fn units(self, exponent: i32) -> i64 {
        let (mantissa, own) = self.parts();
        mantissa.down((exponent - own).max(0)).into()
    }

    #[inline(always)]
    fn from_word(word: i32) -> Self {
        let up = Self::TOP - 30;
        Self {
            mantissa: D::Mantissa::from(word) << up,
            exponent: i32::from(word as i8) - Self::TOP,
            slack: 0,
        }
    }

    #[inline(always)]
    fn fixed(mantissa: i64, exponent: i32) -> Self {
        Self { mantissa: Mantissa::truncated(mantissa), exponent, slack: FIXED }
    }
}
