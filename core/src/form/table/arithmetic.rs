//! What a table computes in: floats on a chip with an FPU, and integers on one without.

use super::ring::{Fixed, Ring};
use crate::number::{Compact, Fast, Lift, Narrow, Ranked, Soft, Wide, Working};

/// Says where a piece lies along its input: an origin and a scale.
pub type Place<A> = [<A as Arithmetic>::Word; 2];

/// How a table's words are read. A value of the mean comes with a `unit`, the power of two that it counts.
pub trait Arithmetic: Copy + 'static {
    /// The inputs and the answers.
    type Float: Ranked;
    /// What the table stores.
    type Word: bytemuck::Pod + core::fmt::Debug + Send + Sync;
    /// What it computes in.
    type Value: Ring;

    /// How far `x` is from a piece's origin, in its scale. Without `stretch`, that scale is a power of two.
    fn position(x: Self::Float, place: Place<Self>, stretch: bool) -> Self::Value;

    /// A word as it stands.
    fn value(word: Self::Word) -> Self::Value;

    /// The unit that a word carries with it.
    fn unit(word: Self::Word) -> i32;

    /// Such a word in a unit that is no smaller.
    fn in_unit(word: Self::Word, unit: i32) -> Self::Value;

    /// The nearest float.
    fn float(value: Self::Value, unit: i32) -> Self::Float;

    /// A value from −1 to 1, to the 15 bits that the standard deviations are worked out with.
    fn coarse(value: Self::Value) -> Fixed<15>;

    /// A count of 2⁻³⁰, which is the unit of such a value.
    fn fine(count: i32) -> Self::Value;

    /// A slope along a [`position`](Self::position), as one along the input.
    fn per_input(slope: Self::Value, unit: i32, place: Place<Self>) -> Self::Float;
}

/// The unit of a fraction in [`Integers`].
pub const FINE: i32 = -30;

macro_rules! floats {
    ($($arithmetic:ident: $float:ident in $value:ty as $fast:ty),*) => {$(
        /// A place is (x − origin) × scale, and units count for nothing.
        impl Arithmetic for $arithmetic {
            type Float = $float;
            type Word = $float;
            type Value = $value;

            #[inline(always)]
            fn position(x: $float, [origin, scale]: [$float; 2], _: bool) -> $value {
                (Self::value(x) - Self::value(origin)) * Self::value(scale)
            }

            #[inline(always)]
            fn value(word: $float) -> $value {
                Lift::lift(word)
            }

            #[inline(always)]
            fn unit(_: $float) -> i32 {
                0
            }

            #[inline(always)]
            fn in_unit(word: $float, _: i32) -> $value {
                Self::value(word)
            }

            #[inline(always)]
            fn float(value: $value, _: i32) -> $float {
                value.float()
            }

            #[inline(always)]
            fn coarse(value: $value) -> Fixed<15> {
                Fixed(Fast::<$float>::units(<$fast>::from(value), -15) as i32)
            }

            #[inline(always)]
            fn fine(count: i32) -> $value {
                Working::<$float>::scaled(count, FINE)
            }

            #[inline(always)]
            fn per_input(slope: $value, _: i32, [_, scale]: [$float; 2]) -> $float {
                (slope * Self::value(scale)).float()
            }
        }
    )*};
}

floats!(f32: f32 in f32 as f32, f64: f64 in f64 as f64, WideIntegers: f64 in Compact<Wide> as Soft<Wide>);

/// Stores, takes and gives `f64`, and computes in 64-bit integers.
#[derive(Clone, Copy, Debug)]
pub struct WideIntegers;

/// Takes and gives `f32`, and computes in 32-bit integers.
///
/// A place's origin is a count of steps, modulo 2³². The low byte of its scale is the step's power of two plus
/// [`STEP_BIAS`](Self::STEP_BIAS), and the rest is a fraction to stretch by. A word that carries its unit is a
/// [`word`](crate::number::word).
#[derive(Clone, Copy, Debug)]
pub struct Integers;

impl Integers {
    /// A float is its mantissa, moved to the top of a word, times 2 to its stored exponent less this.
    pub const STEP_BIAS: i32 = 158;
}

impl Arithmetic for Integers {
    type Float = f32;
    type Word = i32;
    type Value = Fixed<30>;

    #[inline(always)]
    fn position(x: f32, [origin, scale]: [i32; 2], stretch: bool) -> Fixed<30> {
        let (mantissa, down) = (x.to_bits() << 8 | 1 << 31, (scale & 0xFF) - x.octave());
        // The top bits of a narrow piece far from zero are lost here, and from its origin alike.
        let size = match down {
            0.. => mantissa.unbounded_shr(down as u32),
            _ => mantissa.wrapping_shl(down.wrapping_neg() as u32),
        } as i32;
        let steps = Fixed(if x.is_sign_negative() { size.wrapping_neg() } else { size }) - Fixed(origin);
        if stretch { steps + steps * Fixed(scale & !0xFF) } else { steps }
    }

    #[inline(always)]
    fn value(word: i32) -> Fixed<30> {
        Fixed(word)
    }

    #[inline(always)]
    fn unit(word: i32) -> i32 {
        i32::from(word as i8) + FINE
    }

    #[inline(always)]
    fn in_unit(word: i32, unit: i32) -> Fixed<30> {
        Fixed(word >> (unit.wrapping_sub(Self::unit(word)) as u32).min(31))
    }

    #[inline(always)]
    fn float(value: Fixed<30>, unit: i32) -> f32 {
        Soft::<Narrow>::new(value.0, unit).pack()
    }

    #[inline(always)]
    fn coarse(value: Fixed<30>) -> Fixed<15> {
        Fixed(value.0 >> 15)
    }

    #[inline(always)]
    fn fine(count: i32) -> Fixed<30> {
        Fixed(count)
    }

    fn per_input(slope: Fixed<30>, unit: i32, [_, scale]: [i32; 2]) -> f32 {
        let step = (scale & 0xFF) - Self::STEP_BIAS;
        Self::float(slope + slope * Fixed(scale & !0xFF), unit + FINE - step)
    }
}
