//! Floats as integers in the same order, which compare faster, and with no FPU far faster.

use super::Float;

/// A float whose bits can be read.
pub trait Ranked: Float + From<f32> {
    /// An integer of the same width.
    type Rank: Ord + Copy + core::fmt::Debug + bytemuck::Pod + Send + Sync;

    /// An integer that orders as the float does. Both zeros give 0, and a NaN lies beyond the infinities.
    fn rank(self) -> Self::Rank;

    /// log₂ |x| rounded down, plus a constant.
    fn octave(self) -> i32;

    /// Whether it is neither NaN nor infinite, with no float comparison.
    #[inline(always)]
    fn has_finite_bits(self) -> bool {
        self.octave() != Self::of(f64::INFINITY).octave()
    }
}

macro_rules! ranked {
    ($($float:ident as $rank:ident),*) => {$(
        impl Ranked for $float {
            type Rank = $rank;

            #[inline(always)]
            fn rank(self) -> $rank {
                let bits = self.to_bits() as $rank;
                if bits < 0 { $rank::MIN.wrapping_sub(bits) } else { bits }
            }

            #[inline(always)]
            fn octave(self) -> i32 {
                (self.to_bits() << 1 >> $float::MANTISSA_DIGITS) as i32
            }
        }
    )*};
}

ranked!(f32 as i32, f64 as i64);
