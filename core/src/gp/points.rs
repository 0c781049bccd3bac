//! How points and weights are stored, as floats or as integers.

use crate::kernel::{Kernel, Point};
use crate::number::{Digits, FIXED_BITS, Fast, Float, Lift, Number, Soft, Wide, Working, float_parts, word};
use crate::vector::{Shape, always, input, item, put};

/// How an export stores its points and weights as integers, for a chip with no FPU. The numbers of a point that go into
/// one distance or one dot product form a group, and share an exponent. Every other is a [`word`] in `f32`, and stays as it is in `f64`.
#[derive(Clone, Copy, Debug)]
pub struct Formats<'a> {
    /// For each of a point's numbers, its group. With none at all, everything is a float.
    pub groups: &'a [u8],
    /// Each group's unit is 2 to this power.
    pub exponents: [i32; GROUPS],
}

/// The most groups in [`Formats`].
pub const GROUPS: usize = 4;

impl Formats<'_> {
    /// Every number is a float.
    pub const FLOATS: Self = Self { groups: &[], exponents: [0; GROUPS] };

    #[inline(always)]
    pub(super) const fn group(&self, number: usize) -> Option<usize> {
        match self.groups.split_at_checked(number) {
            Some((_, &[group, ..])) if (group as usize) < GROUPS => Some(group as usize),
            _ => None,
        }
    }

    /// The least exponent whose format holds this value, with two bits to spare for differences.
    #[inline(always)]
    pub fn exponent_for<T: Float>(value: T) -> i32 {
        Soft::<T::Digits>::lift(value).parts().1 + 31 - FIXED_BITS
    }

    /// Puts the bits of an integer in place of each float, in pairs of points or else of weights.
    #[allow(clippy::indexing_slicing, reason = "it runs only at compile time and on the host")]
    pub const fn encode(&self, pairs: &mut [[f32; 2]], are_points: bool) {
        let mut index = 0;
        while index < 2 * pairs.len() && !self.groups.is_empty() {
            let (value, group) =
                (&mut pairs[index / 2][index % 2], self.group(index / 2 % self.groups.len()));
            let integer = match group {
                Some(group) if are_points => {
                    let (mantissa, own) = float_parts(*value);
                    shifted(mantissa as i64, self.exponents[group] - own) as i32
                }
                _ => word(float_parts(*value)),
            };
            *value = f32::from_bits(integer as u32);
            index += 1;
        }
    }

    /// The same for points in `f64`.
    #[allow(clippy::indexing_slicing, reason = "it runs only at compile time and on the host")]
    pub const fn encode_wide(&self, pairs: &mut [[f64; 2]]) {
        let mut index = 0;
        while index < 2 * pairs.len() && !self.groups.is_empty() {
            if let Some(group) = self.group(index / 2 % self.groups.len()) {
                let value = &mut pairs[index / 2][index % 2];
                let (mantissa, own) = Wide::float_parts(*value);
                *value = f64::from_bits(shifted(mantissa, self.exponents[group] - own) as u64);
            }
            index += 1;
        }
    }

    /// Points in `f64`, encoded for a `static`.
    pub const fn wide_points<const LEN: usize>(&self, mut points: [[f64; 2]; LEN]) -> [[f64; 2]; LEN] {
        self.encode_wide(&mut points);
        points
    }

    /// Points in `f32`, likewise.
    pub const fn points<const LEN: usize>(&self, mut points: [[f32; 2]; LEN]) -> [[f32; 2]; LEN] {
        self.encode(&mut points, true);
        points
    }

    /// Weights, likewise.
    pub const fn weights<const LEN: usize, const OUTPUTS: usize>(
        &self,
        mut weights: [[[f32; 2]; OUTPUTS]; LEN],
    ) -> [[[f32; 2]; OUTPUTS]; LEN] {
        self.encode(weights.as_flattened_mut(), false);
        weights
    }

    /// A weight, or a number of a point that is in no group.
    #[inline(always)]
    pub(super) fn single<T: Float>(&self, word: T) -> T::Fast {
        match bytemuck::try_cast(word) {
            Ok(word) if !self.groups.is_empty() => Fast::from_word(word),
            _ => Lift::lift(word),
        }
    }
}

const fn shifted(mantissa: i64, down: i32) -> i64 {
    mantissa >> if down < 63 { down } else { 63 }
}

/// For each pair of points, each number of the kernel's [`Point`] in turn. An odd point out is paired with any other.
pub(super) type Points<T> = [[T; 2]];

/// The words from the first to the last of point number `row`. Every second one is its neighbour's.
#[inline(always)]
pub(super) fn words_of<T>(pairs: &[[T; 2]], width: usize, row: usize) -> Option<&[T]> {
    let start = row + (row & !1) * width.saturating_sub(1);
    if width == 0 { Some(&[]) } else { pairs.as_flattened().get(start..start + 2 * width - 1) }
}

/// The point in those words. `like` is any point of the same kernel, and `read` takes a number's place in the point
/// and its word.
#[inline(always)]
pub(super) fn load_with<K: Kernel, T: Float, N: Number>(
    like: &Point<K, T>,
    words: &[T],
    read: impl Fn(usize, T) -> N,
) -> Point<K, N> {
    let mut place = 0;
    K::Shape::map(
        like,
        &mut always(
            #[inline(always)]
            |_: T| {
                place += 1;
                read(place - 1, input(&words, 2 * place - 2))
            },
        ),
    )
}

/// The bits of a word that holds an integer.
#[inline(always)]
pub(super) fn integer<T: Float>(word: T) -> i64 {
    bytemuck::must_cast::<T, <T::Digits as Digits>::Mantissa>(word).into()
}

/// Point number `row`.
#[inline(always)]
pub(super) fn load<K: Kernel, T: Float>(
    like: &Point<K, T>,
    points: &Points<T>,
    formats: &Formats,
    row: usize,
) -> Point<K, T::Fast> {
    let words = words_of(points, K::Shape::width::<T>(like), row).unwrap_or_default();
    load_with::<K, T, _>(
        like,
        words,
        #[inline(always)]
        |place, word| match formats.group(place) {
            Some(group) => Working::scaled(integer(word), item(&formats.exponents, group)),
            None => formats.single(word),
        },
    )
}

/// Writes point number `row`. A first of its pair also fills the other lane.
#[inline(always)]
pub(super) fn store<K: Kernel, T: Float>(points: &mut Points<T>, row: usize, point: &Point<K, T>) {
    let mut slots = points.get_mut(row / 2 * K::Shape::width::<T>(point)..).unwrap_or_default().iter_mut();
    K::Shape::visit(point, |value: T| {
        if let Some(pair) = slots.next() {
            put(pair, row % 2, value);
            pair[1] = value;
        }
    });
}
