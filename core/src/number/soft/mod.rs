//! Real numbers in integer arithmetic, for chips with no FPU.
//!
//! Software floats spend most of their time unpacking, normalising and rounding. A [`Soft`] stays unpacked
//! through a whole formula and is normalised only where it has to be. Its exponent has no practical bound, so
//! nothing wraps or overflows until the result becomes a float again.

mod compact;
mod functions;
mod sums;

use core::cmp::Ordering;
use core::ops::{Add, Div, Mul, Neg, Sub};

pub use compact::Compact;

use super::wide::high_doubled;
use super::{Lift, Number, Working};
use crate::{Error, Range, Result};

/// The slack of a number that may have any count of leading zeros.
const LOOSE: u32 = 31;
/// The slack of a number in a fixed format, which leaves room to subtract and to sum squares.
const FIXED: u32 = 32;
/// The magnitude of a number in a fixed format is below 2 to this power.
pub const FIXED_BITS: i32 = 29;

/// mantissa · 2^exponent, with about 28 good bits. The mantissa's magnitude is at most 2³¹ − 2.
#[derive(Clone, Copy, Debug)]
pub struct Soft {
    mantissa: i32,
    exponent: i32,
    /// How many bits the mantissa may fall short of 31. This follows from the formula and not from the values,
    /// so the compiler works it out, and it costs nothing at run time.
    slack: u32,
}

impl Soft {
    /// mantissa · 2^exponent, for a mantissa within ±(2³¹ − 2).
    #[inline(always)]
    pub const fn new(mantissa: i32, exponent: i32) -> Self {
        Self { mantissa, exponent, slack: LOOSE }
    }

    /// A float, exactly. Subnormals count as zero, and an infinity or a NaN as too large for a float.
    #[inline(always)]
    pub const fn unpack(value: f32) -> Self {
        let bits = value.to_bits() as i32;
        let biased = (bits >> 23) & 0xFF;
        let size = if biased == 0 { 0 } else { (((bits << 8) as u32 | 1 << 31) >> 1) as i32 };
        Self { mantissa: (size ^ bits >> 31) - (bits >> 31), exponent: biased - 157, slack: 0 }
    }

    /// The nearest float.
    #[inline(always)]
    pub fn pack(self) -> f32 {
        let (size, exponent) = self.magnitude();
        pack_normalised(size, self.mantissa, exponent)
    }

    /// A word that is its own mantissa, and whose low byte is its exponent. That holds a bit less than a float, and
    /// takes one instruction to unpack.
    pub const fn word(self) -> i32 {
        match self.parts() {
            (mantissa, exponent @ -157..=97) if mantissa != 0 => {
                let byte = (exponent + 30) & 0xFF;
                let held = if mantissa.abs() > i32::MAX - 512 {
                    mantissa - 512 * mantissa.signum()
                } else {
                    mantissa
                };
                ((held + 128 - byte) & !0xFF) + byte
            }
            _ => 0x80,
        }
    }

    /// The number of units of 2^`exponent`, rounded down. It saturates.
    #[inline(always)]
    pub const fn in_units(self, exponent: i32) -> i32 {
        let down = exponent.wrapping_sub(self.exponent);
        if down >= 0 {
            return self.mantissa >> at_most_31(down);
        }
        let up = at_most_31(down.wrapping_neg());
        if self.mantissa << up >> up == self.mantissa {
            self.mantissa << up
        } else {
            (self.mantissa >> 31) ^ i32::MAX
        }
    }

    /// The mantissa, with its top bit in use unless it is zero, and the exponent.
    #[inline(always)]
    pub const fn parts(self) -> (i32, i32) {
        let Self { mantissa, exponent, .. } = self.normalised();
        (mantissa, exponent)
    }

    #[inline(always)]
    const fn normalised(self) -> Self {
        if self.slack == 0 {
            return self;
        }
        let shift = headroom(self.mantissa);
        Self {
            mantissa: self.mantissa << shift,
            exponent: self.exponent.wrapping_sub(shift as i32),
            slack: 0,
        }
    }

    /// Both mantissas, at the larger of the two exponents.
    #[inline(always)]
    fn aligned(self, other: Self) -> (i32, i32) {
        match self.exponent.wrapping_sub(other.exponent) {
            apart @ 0.. => (self.mantissa, other.mantissa >> at_most_31(apart)),
            apart => (self.mantissa >> at_most_31(apart.wrapping_neg()), other.mantissa),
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

/// The float with this normalised `size` and exponent, and the sign of `signed`.
#[inline(always)]
fn pack_normalised(size: u32, signed: i32, exponent: i32) -> f32 {
    let bits = match exponent.wrapping_add(156) {
        below if below < 0 || size == 0 => return 0.0,
        254.. => f32::INFINITY.to_bits(),
        below => ((below as u32) << 23) + ((size + 64) >> 7),
    };
    f32::from_bits(bits | (signed as u32 & 1 << 31))
}

/// How far a mantissa can be shifted up.
#[inline(always)]
const fn headroom(mantissa: i32) -> u32 {
    (mantissa.unsigned_abs() << 1 | 1).leading_zeros()
}

#[inline(always)]
const fn at_most_31(shift: i32) -> u32 {
    if (shift as u32) < 31 { shift as u32 } else { 31 }
}

impl Add for Soft {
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

impl Sub for Soft {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Soft {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let (a, b) = (self.firm(), other.firm());
        let exponent = a.exponent.wrapping_add(b.exponent).wrapping_add(31);
        Self { mantissa: high_doubled(a.mantissa, b.mantissa), exponent, slack: a.slack + b.slack + 1 }
    }
}

impl Div for Soft {
    type Output = Self;

    #[inline(always)]
    #[allow(clippy::suspicious_arithmetic_impl, reason = "these chips multiply far faster than they divide")]
    fn div(self, other: Self) -> Self {
        self * other.recip()
    }
}

impl Neg for Soft {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { mantissa: self.mantissa.wrapping_neg(), ..self }
    }
}

impl PartialEq for Soft {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Soft {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let (own, others) = self.aligned(*other);
        Some(own.cmp(&others))
    }
}

impl Number for Soft {
    #[inline(always)]
    fn of(value: f64) -> Self {
        Self::unpack(value as f32)
    }

    #[inline(always)]
    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        Self { slack: LOOSE, ..if self.is_below(bound) { less() } else { otherwise() } }
    }

    #[inline(always)]
    fn require(self, range: Range, error: Error) -> Result<Self> {
        Compact::from(self).require(range, error).map(Self::from)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self { mantissa: self.mantissa.wrapping_abs(), ..self }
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
        functions::sqrt(self)
    }

    #[inline(always)]
    fn recip(self) -> Self {
        functions::recip(self)
    }

    #[inline(always)]
    fn exp2(self) -> Self {
        functions::exp2_neg(-self)
    }

    #[inline(always)]
    fn exp2_neg(self) -> Self {
        functions::exp2_neg(self)
    }

    #[inline(always)]
    fn log2(self) -> Self {
        functions::log2(self)
    }

    #[inline(always)]
    fn sin_turns(self) -> Self {
        functions::sin_turns(self, 0)
    }

    #[inline(always)]
    fn cos_turns(self) -> Self {
        functions::sin_turns(self, 1)
    }

    #[inline(always)]
    fn arcsine(self, gap: Self) -> Self {
        functions::arcsine(self, gap)
    }

    #[inline(always)]
    fn erfc(self) -> Self {
        Self::unpack(Number::erfc(self.pack()))
    }

    /// About the bounds that a float has, since the result is stored as one.
    #[inline(always)]
    fn squarable(self) -> Self {
        let Self { mantissa, exponent, .. } = self.normalised();
        match exponent.clamp(-90, 29) {
            held if held == exponent && mantissa > 0 => Self { mantissa, exponent, slack: 0 },
            held => Self { mantissa: 1 << 30, exponent: if mantissa > 0 { held } else { -90 }, slack: 0 },
        }
    }

    #[inline(always)]
    fn squared_distance(a: &[Self], b: &[Self]) -> Self {
        Self::sum_of_squared_differences(a, b)
    }

    #[inline(always)]
    fn dot(a: &[Self], b: &[Self]) -> Self {
        Self::sum_of_products(a, b)
    }
}

impl<T: Copy + From<f32> + Into<f32>> Lift<T> for Soft {
    #[inline(always)]
    fn lift(parameter: T) -> Self {
        Self::unpack(parameter.into())
    }

    #[inline(always)]
    fn call<const D: usize, const E: usize>(x: [Self; D], function: impl Fn(&[T; D]) -> [T; E]) -> [Self; E] {
        function(&x.map(|x| x.pack().into())).map(Self::lift)
    }
}

impl<T: Copy + From<f32> + Into<f32>> Working<T> for Soft {
    const IS_FLOAT: bool = false;

    #[inline(always)]
    fn float(self) -> T {
        self.pack().into()
    }

    #[inline(always)]
    fn scaled(mantissa: i32, exponent: i32) -> Self {
        Self::new(mantissa, exponent)
    }
}
