//! Turns real numbers into the words of each arithmetic.

use kriglet::form::table::{Arithmetic, FINE, Integers, WideIntegers};
use kriglet::number::{Narrow, Soft, word};

/// A piece's place as words, and what they stand for: the position is (x − `origin`) × `scale`.
pub struct Place<W> {
    pub words: [W; 2],
    pub origin: f64,
    pub scale: f64,
}

/// The other side of an [`Arithmetic`].
pub trait Words: Arithmetic + Send + Sync {
    /// The type's name in generated code.
    const NAME: &str;

    /// A piece whose position is about 0 at `origin`, and with `stretch` grows by 1 across its `width`.
    fn place(origin: f64, width: f64, stretch: bool) -> Place<Self::Word>;

    /// A number from 0 to 1.
    fn fraction(value: f64) -> Self::Word;

    /// A word that carries its own unit.
    fn with_unit(value: f64) -> Self::Word;

    /// A cubic's coefficients, of which the last carries the unit of all.
    fn cubic(coefficients: [f64; 4]) -> [Self::Word; 4];
}

/// The least power of two that is no smaller than the value.
fn power_above(value: f64) -> i32 {
    let (mantissa, exponent) = libm::frexp(value);
    exponent - i32::from(mantissa == 0.5)
}

macro_rules! floats {
    ($($arithmetic:ident($float:ident) = $name:literal),*) => {$(
        impl Words for $arithmetic {
            const NAME: &str = $name;

            fn place(origin: f64, width: f64, stretch: bool) -> Place<$float> {
                let scale = if stretch { width.recip() } else { libm::ldexp(1.0, -power_above(width)) };
                let words = [origin as $float, scale as $float];
                Place { words, origin: words[0].into(), scale: words[1].into() }
            }

            fn fraction(value: f64) -> $float {
                value as $float
            }

            fn with_unit(value: f64) -> $float {
                value as $float
            }

            fn cubic(coefficients: [f64; 4]) -> [$float; 4] {
                coefficients.map(|value| value as $float)
            }
        }
    )*};
}

floats!(f32(f32) = "f32", f64(f64) = "f64", WideIntegers(f64) = "table::WideIntegers");

/// The word nearest to `count` that has this low byte.
fn with_low_byte(count: f64, byte: i32) -> i32 {
    let byte = byte & 0xFF;
    ((((count - f64::from(byte)) / 256.0).round() as i32) << 8) + byte
}

impl Words for Integers {
    const NAME: &str = "table::Integers";

    fn place(origin: f64, width: f64, stretch: bool) -> Place<i32> {
        let step = (power_above(width) + FINE).clamp(-Self::STEP_BIAS, 255 - Self::STEP_BIAS);
        let (steps, scale) = (libm::ldexp(origin, -step).round(), libm::ldexp(1.0, FINE - step));
        let stretch = if stretch { (width * scale).recip() - 1.0 } else { 0.0 };
        let words =
            [steps as i64 as i32, with_low_byte(libm::ldexp(stretch, -FINE), 0) + step + Self::STEP_BIAS];
        Place { words, origin: libm::ldexp(steps, step), scale: scale * (1.0 + stretch) }
    }

    fn fraction(value: f64) -> i32 {
        libm::ldexp(value, -FINE).round() as i32
    }

    fn with_unit(value: f64) -> i32 {
        let (mantissa, exponent) = libm::frexp(value);
        word(Soft::<Narrow>::new(libm::ldexp(mantissa, 30).round() as i32, exponent - 30).parts())
    }

    fn cubic(coefficients: [f64; 4]) -> [i32; 4] {
        // No step of Horner's rule may pass 2³⁰, at a position within ±½.
        let step =
            |(sum, largest): (f64, f64), c: &f64| (c.abs() + sum / 2.0, largest.max(c.abs() + sum / 2.0));
        let (_, largest) = coefficients.iter().rfold((0.0, f64::MIN_POSITIVE), step);
        let unit = power_above(1.001 * largest).clamp(-128, 127);
        let [c0, c1, c2, c3] = coefficients.map(|value| libm::ldexp(value, -FINE - unit));
        [c0.round() as i32, c1.round() as i32, c2.round() as i32, with_low_byte(c3, unit)]
    }
}
