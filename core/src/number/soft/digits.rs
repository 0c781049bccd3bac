//! What differs between the two widths of a [`Soft`].

use core::fmt::Debug;
use core::hint::cold_path;
use core::ops::{Add, BitAnd, Not, Shl, Shr, Sub};

use super::Soft;

/// `i32` or `i64`.
pub trait Mantissa:
    bytemuck::Pod
    + Ord
    + Debug
    + Send
    + Sync
    + From<i32>
    + Into<i64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + Not<Output = Self>
    + Shl<i32, Output = Self>
    + Shr<i32, Output = Self>
{
    /// An integer a quarter as wide.
    type Quarter: bytemuck::Pod + Into<i32>;

    /// Its width.
    const BITS: i32;
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The largest.
    const MAX: Self;

    /// The low bits of `value`.
    fn truncated(value: i64) -> Self;
    /// The same, as a quarter.
    fn quarter(value: i32) -> Self::Quarter;
    /// −x, which wraps.
    fn negated(self) -> Self;
    /// |x|, which wraps.
    fn size(self) -> Self;
    /// A sum that saturates.
    fn plus_at_most(self, other: Self) -> Self;
    /// How far its size can be shifted up, and the number itself when it is.
    fn raised(self) -> (i32, Self);
    /// Shifted down by any count of bits. A negative count is as good as a huge one.
    fn down(self, bits: i32) -> Self;
}

macro_rules! mantissa {
    ($integer:ident, $quarter:ident, $($own:item)*) => {
        impl Mantissa for $integer {
            type Quarter = $quarter;

            const BITS: i32 = $integer::BITS as i32;
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const MAX: Self = $integer::MAX;

            #[inline(always)]
            fn truncated(value: i64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn quarter(value: i32) -> $quarter {
                value as $quarter
            }

            #[inline(always)]
            fn negated(self) -> Self {
                self.wrapping_neg()
            }

            #[inline(always)]
            fn size(self) -> Self {
                self.wrapping_abs()
            }

            #[inline(always)]
            fn plus_at_most(self, other: Self) -> Self {
                self.saturating_add(other)
            }

            $(#[inline(always)] $own)*
        }
    };
}

mantissa! {
    i32, i8,
    fn raised(self) -> (i32, Self) {
        let shift = (self.unsigned_abs() << 1 | 1).leading_zeros() as i32;
        (shift, self << shift)
    }
    fn down(self, bits: i32) -> Self {
        self >> (bits as u32).min(31)
    }
}

// A shift by less than a word is the usual one. Spelled out in words, it takes half the instructions.
mantissa! {
    i64, i16,
    fn raised(self) -> (i32, Self) {
        let (high, low, top) = ((self >> 32) as i32, self as u32, (self.unsigned_abs() >> 32) as u32);
        if top == 0 {
            cold_path();
            let shift = (self.unsigned_abs() << 1 | 1).leading_zeros() as i32;
            return (shift, self << shift);
        }
        let shift = top.leading_zeros().wrapping_sub(1) & 31;
        (shift as i32, joined(high << shift | (low >> 1 >> (31 - shift)) as i32, low << shift))
    }
    fn down(self, bits: i32) -> Self {
        let (high, low) = ((self >> 32) as i32, self as u32);
        if (bits as u32) < 32 {
            return joined(high >> bits, low >> bits | (high << 1 << (31 - bits)) as u32);
        }
        cold_path();
        high.down(bits.wrapping_sub(32)).into()
    }
}

/// Two words as one number.
#[inline(always)]
pub(super) const fn joined(high: i32, low: u32) -> i64 {
    (high as i64) << 32 | low as i64
}

/// A width of integer arithmetic: [`Narrow`](super::Narrow) stands in for `f32`, and [`Wide`](super::Wide) for `f64`.
pub trait Digits: Copy + Debug + Send + Sync + 'static {
    /// The integer.
    type Mantissa: Mantissa;
    /// The float.
    type Float: Copy;
    /// A long sum of mantissas.
    type Long: Copy + From<Self::Mantissa> + Add<Output = Self::Long> + Shr<i32, Output = Self::Long>;

    /// A `Long` of 0.
    const NO_SUM: Self::Long;
    /// A float is below 2 to this power.
    const FLOAT_RANGE: i32;
    /// The powers of two that [`Number::squarable`](crate::number::Number::squarable) keeps a number between.
    const SQUARABLE: [i32; 2];
    /// A variance below this is lost in the rounding of a factor.
    const LEAST_VARIANCE: f64;

    /// A literal constant.
    fn of(value: f64) -> Soft<Self>;
    /// A float, exactly. Subnormals count as zero, and an infinity or a NaN as too large for a float.
    fn unpack(value: Self::Float) -> Soft<Self>;
    /// The float nearest to this normalised `size` and exponent, with the sign of `signed`.
    fn pack(size: Self::Mantissa, signed: Self::Mantissa, exponent: i32) -> Self::Float;
    /// The exponent of a power of two that is at least 1.5% above the root of this `variance`.
    fn power(variance: Self::Float) -> i32;

    /// The upper half of a·b, to within 2.
    fn high(a: Self::Mantissa, b: Self::Mantissa) -> Self::Mantissa;
    /// Twice that, with a bit more where it comes free.
    fn high_doubled(a: Self::Mantissa, b: Self::Mantissa) -> Self::Mantissa;
    /// `sum` plus the upper half of a·b, rounded as often up as down.
    fn add_high(sum: Self::Mantissa, a: Self::Mantissa, b: Self::Mantissa) -> Self::Mantissa;
    /// The same where b has a bit to spare, and may be faster.
    fn add_high_roughly(sum: Self::Mantissa, a: Self::Mantissa, b: Self::Mantissa) -> Self::Mantissa;
    /// `sum` · 2^`exponent`.
    fn from_long(sum: Self::Long, exponent: i32) -> Soft<Self>;

    /// 1/x.
    fn recip(x: Soft<Self>) -> Soft<Self>;
    /// √|x|.
    fn sqrt(x: Soft<Self>) -> Soft<Self>;
    /// 2⁻ˣ for any x, and exactly 1 at 0.
    fn exp2_neg(x: Soft<Self>) -> Soft<Self>;
    /// log₂ x, with x raised to the least normal float if it is below that.
    fn log2(x: Soft<Self>) -> Soft<Self>;
    /// sin 2πx, after adding so many quarter turns to x.
    fn sin_turns(x: Soft<Self>, quarters: u32) -> Soft<Self>;
    /// (2/π) asin x, for a normalised x within ±½.
    fn arcsine_near_zero(x: Soft<Self>) -> Soft<Self>;
    /// The same beyond that, where `gap` is 1 − |x|.
    fn arcsine_near_one(x: Soft<Self>, gap: Soft<Self>) -> Soft<Self>;
    /// The complementary error function.
    fn erfc(x: Soft<Self>) -> Soft<Self>;
    /// ‖a − b‖².
    fn squared_distance(a: &[Soft<Self>], b: &[Soft<Self>]) -> Soft<Self>;
    /// a·b.
    fn dot(a: &[Soft<Self>], b: &[Soft<Self>]) -> Soft<Self>;
}

/// Each of these functions of [`Digits`] is the one of the same name in a module.
macro_rules! from_module {
    ($module:ident: $($name:ident($($argument:ident: $kind:ty),*)),*) => {$(
        #[inline(always)]
        fn $name($($argument: $kind),*) -> Soft<Self> {
            $module::$name($($argument),*)
        }
    )*};
    () => {
        from_module!(functions: recip(x: Soft<Self>), sqrt(x: Soft<Self>), exp2_neg(x: Soft<Self>), log2(x: Soft<Self>),
            sin_turns(x: Soft<Self>, quarters: u32), arcsine_near_zero(x: Soft<Self>),
            arcsine_near_one(x: Soft<Self>, gap: Soft<Self>), erfc(x: Soft<Self>));
        from_module!(sums: squared_distance(a: &[Soft<Self>], b: &[Soft<Self>]), dot(a: &[Soft<Self>], b: &[Soft<Self>]),
            from_long(sum: Self::Long, exponent: i32));
    };
}
pub(super) use from_module;
