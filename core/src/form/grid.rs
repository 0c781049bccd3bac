//! A monotone model, as values on a grid with straight lines between them.
//!
//! If the values only rise along an input, so does the mean, to the last bit. Each step from a query to its answer keeps
//! order: a float subtraction, a multiplication by a positive float, a cast, and an interpolation in exact integers.

use super::{Form, Sloped};
use crate::number::Ranked;
use crate::vector::inlined;
use crate::{Error, Prediction, Range, Result, Slopes};

/// The bits in a query's share of the way from one knot to the next.
pub const SHARE_BITS: u32 = 24;
/// All of that way.
pub const WHOLE: i32 = 1 << SHARE_BITS;
/// No value is further from zero, so that the difference of two fits.
pub const LARGEST: i32 = 1 << 29;
/// An inverse's target that is no further than this past the least or the greatest value differs from it only by rounding.
pub const SLACK: i32 = 1 << 10;
/// Past its ends, a grid's standard deviations stop growing after so many pieces.
pub const FURTHEST: f64 = 1e6;

/// The answer of an inverse.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Found<A> {
    /// The input that gives the wanted output, or else the first one that comes nearest.
    pub input: A,
    /// Whether any input gives that output.
    pub is_reached: bool,
}

impl<A> Found<A> {
    /// The same, with the input in another form.
    #[inline(always)]
    pub fn map<B>(self, convert: impl FnOnce(A) -> B) -> Found<B> {
        Found { input: convert(self.input), is_reached: self.is_reached }
    }
}

/// A place along one input at which a [`Grid`] has values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Knot<T> {
    /// The input's value.
    pub at: T,
    /// [`WHOLE`] over the distance to the next knot.
    pub rate: T,
}

/// One output over up to three inputs. Past the last knots the mean stays as it is there.
#[derive(Clone, Copy, Debug)]
pub struct Grid<'a, T, const D: usize> {
    /// At least two for each input, in order.
    pub knots: [&'a [Knot<T>]; D],
    /// For each input, 1 if the mean never falls along it, −1 if it never rises, and otherwise 0.
    pub directions: [i32; D],
    /// The mean at each crossing of knots is `offset + unit * value`. The last input changes fastest.
    pub values: &'a [i32],
    /// The upper halves of the `f32` bits of `std` and `latent_std` at each crossing, or none for the mean alone.
    pub levels: &'a [[i16; 2]],
    /// The mean at a value of zero.
    pub offset: T,
    /// What one step of a value adds to the mean.
    pub unit: T,
    /// 1/`unit`.
    pub per_unit: T,
    /// Both standard deviations just past the last knots.
    pub far: T,
}

/// Where a query falls along one input.
#[derive(Clone, Copy, Default)]
struct Spot {
    piece: usize,
    /// From one knot's values to the next's.
    stride: usize,
    share: i32,
    is_past_an_end: bool,
}

/// The float types that a grid can be in.
pub trait GridFloat: Ranked {
    /// Rounded towards zero, and held within `i32`.
    fn truncated(self) -> i32;

    /// The nearest float.
    fn nearest(whole: i32) -> Self;
}

macro_rules! grid_floats {
    ($($float:ident),*) => {$(
        impl GridFloat for $float {
            #[inline(always)]
            fn truncated(self) -> i32 {
                self as i32
            }

            #[inline(always)]
            fn nearest(whole: i32) -> Self {
                whole as Self
            }
        }
    )*};
}

grid_floats!(f32, f64);

/// The first place in `1..=last` that has `arrived`, or else `last`.
#[inline(always)]
fn first_where(mut last: usize, arrived: impl Fn(usize) -> bool) -> usize {
    let mut before = 0;
    while last - before > 1 {
        let middle = (before + last) / 2;
        if arrived(middle) { last = middle } else { before = middle }
    }
    last
}

#[inline(always)]
fn lesser<T: Ranked>(a: T, b: T) -> T {
    if b.rank() < a.rank() { b } else { a }
}

impl<T: GridFloat, const D: usize> Grid<'_, T, D> {
    #[inline(always)]
    fn knot(&self, input: usize, index: usize) -> Knot<T> {
        let knot = self.knots.get(input).and_then(|knots| knots.get(index));
        knot.copied().unwrap_or(Knot { at: T::ZERO, rate: T::ZERO })
    }

    #[inline(always)]
    fn pieces(&self, input: usize) -> usize {
        self.knots.get(input).map_or(0, |knots| knots.len().saturating_sub(1))
    }

    /// The spot along each input but the one that is `sought`.
    #[inline(always)]
    fn find(&self, x: &[T; D], sought: Option<usize>) -> Result<[Spot; D]> {
        let (mut spots, mut stride) = ([Spot::default(); D], 1);
        for (input, (spot, &x)) in spots.iter_mut().zip(x).enumerate().rev() {
            let (pieces, rank) = (self.pieces(input), x.rank());
            if !x.has_finite_bits() {
                return Err(Error::NonFinite);
            }
            (spot.stride, stride) = (stride, stride * (pieces + 1));
            if sought == Some(input) {
                continue;
            }
            spot.piece =
                first_where(pieces, |index| rank < self.knot(input, index).at.rank()).saturating_sub(1);
            let Knot { at, rate } = self.knot(input, spot.piece);
            spot.share = ((x - at) * rate).truncated().clamp(0, WHOLE);
            spot.is_past_an_end = rank < at.rank() || self.knot(input, pieces).at.rank() < rank;
        }
        Ok(spots)
    }

    /// Interpolates along each of the `spots`, with every place moved on by `first`. Each line gives ⌊(1 − t)·a + t·b⌋
    /// exactly, which never falls as a or b rises, nor as t does if a ≤ b.
    #[inline(always)]
    fn blend(spots: &[Spot], first: usize, read: impl Fn(usize) -> i32) -> i32 {
        const { assert!(D <= 3, "a grid has at most three inputs") };
        #[inline(always)]
        fn line(spot: Option<&Spot>, first: usize, at: impl Fn(usize) -> i32) -> i32 {
            let Some(&Spot { piece, stride, share, .. }) = spot else { return at(first) };
            let (a, b) = (at(first + piece * stride), at(first + (piece + 1) * stride));
            a.wrapping_add(((i64::from(b.wrapping_sub(a)) * i64::from(share)) >> SHARE_BITS) as i32)
        }
        let inner = inlined!(|first| line(spots.get(2), first, &read));
        line(spots.first(), first, inlined!(|first| line(spots.get(1), first, inner)))
    }

    #[inline(always)]
    fn value(&self, spots: &[Spot], first: usize) -> i32 {
        Self::blend(spots, first, inlined!(|index: usize| self.values.get(index).copied().unwrap_or(0)))
    }

    /// `std` and `latent_std`. A float's bits are nearly its logarithm, so that is what is interpolated.
    #[inline(always)]
    fn deviations(&self, spots: &[Spot; D], x: &[T; D]) -> Result<[T; 2]> {
        if self.levels.is_empty() {
            return Err(Error::NoFactor);
        }
        if spots.iter().any(|spot| spot.is_past_an_end) {
            core::hint::cold_path();
            let mut pieces = T::of(1.0);
            for (input, (spot, &x)) in
                spots.iter().zip(x).enumerate().filter(|(_, (spot, _))| spot.is_past_an_end)
            {
                let Knot { at, rate } = self.knot(input, spot.piece);
                pieces = pieces + ((x - at) * rate * T::of(1.0 / f64::from(WHOLE))).abs();
            }
            return Ok([self.far * lesser(pieces, T::of(FURTHEST)); 2]);
        }
        let level = inlined!(|index: usize| self.levels.get(index).copied().unwrap_or_default());
        let std = Self::blend(spots, 0, inlined!(|index| i32::from(level(index)[0]) << 16));
        let latent_std = Self::blend(spots, 0, inlined!(|index| i32::from(level(index)[1]) << 16));
        Ok([f32::from_bits(std as u32).into(), f32::from_bits(latent_std as u32).into()])
    }

    #[inline(always)]
    fn prediction(&self, spots: &[Spot; D], x: &[T; D]) -> Result<Prediction<T>> {
        let [std, latent_std] = self.deviations(spots, x)?;
        Ok(Prediction { mean: self.offset + self.unit * T::nearest(self.value(spots, 0)), std, latent_std })
    }

    /// The value of one input at which the mean is `x[along]`, with the other inputs as in `x`. The standard deviations
    /// are zero without `DEVIATIONS`.
    ///
    /// They are the output's own over the slope there, and at most a third of the grid's width. They are that large
    /// wherever the target is within one `std` of the least or the greatest mean, since any input further on gives it too.
    #[inline(always)]
    pub fn inverse<const DEVIATIONS: bool>(&self, x: &[T; D], along: usize) -> Result<Found<Prediction<T>>> {
        let direction = self.directions.get(along).copied().filter(|&direction| direction != 0);
        let direction =
            direction.ok_or(Error::InvalidParameter { name: "along", range: Range::MonotoneInput })?;
        let (spots, pieces) = (self.find(x, Some(along))?, self.pieces(along));
        let moved = |piece: usize, share: i32| {
            let mut spots = spots;
            spots.iter_mut().enumerate().filter(|(input, _)| *input == along).for_each(|(_, spot)| {
                (spot.piece, spot.share) = (piece, share);
            });
            spots
        };
        let (stride, mut others) = (spots.get(along).map_or(0, |spot| spot.stride), spots);
        others.iter_mut().zip(spots.iter().skip(1)).skip(along).for_each(|(spot, next)| *spot = *next);
        let others = others.split_last().map_or(&[][..], |(_, others)| others);
        let height = inlined!(|knot: usize| direction * self.value(others, knot * stride));
        let target = (x.get(along).copied().unwrap_or(T::ZERO) - self.offset) * self.per_unit;
        let target = direction * target.truncated().clamp(-LARGEST - 2 * SLACK, LARGEST + 2 * SLACK);
        let (least, most) = (height(0), height(pieces));
        let margin = (target - least).min(most - target);
        let found = |input| Ok(Found { input, is_reached: margin >= -SLACK });
        let held = target.max(least + 1).min(most);
        let piece = first_where(pieces, inlined!(|knot| held <= height(knot))).saturating_sub(1);

        let (Knot { at, rate }, end, below) =
            (self.knot(along, piece), self.knot(along, piece + 1).at, height(piece));
        let per_step = (end - at) / T::nearest((height(piece + 1) - below).max(1));
        let way = T::nearest(held - below) * per_step;
        let mean = lesser(at + way, end);
        if !DEVIATIONS {
            return found(Prediction { mean, ..Prediction::ZERO });
        }
        let [std, latent_std] = self.deviations(&moved(piece, (way * rate).truncated().min(WHOLE)), x)?;
        let (steps, widest) =
            (std * self.per_unit, (self.knot(along, pieces).at - self.knot(along, 0).at) * T::of(1.0 / 3.0));
        if margin <= steps.truncated() {
            return found(Prediction { mean, std: widest, latent_std: widest });
        }
        let latent_std = lesser(latent_std * self.per_unit * per_step, widest);
        found(Prediction { mean, std: lesser(steps * per_step, widest), latent_std })
    }
}

impl<T: GridFloat, const D: usize> Form<D, 1> for Grid<'_, T, D> {
    type Float = T;

    #[inline(always)]
    fn means(&self, x: &[T; D]) -> Result<[T; 1]> {
        Ok([self.offset + self.unit * T::nearest(self.value(&self.find(x, None)?, 0))])
    }

    #[inline(always)]
    fn predictions(&self, x: &[T; D]) -> Result<[Prediction<T>; 1]> {
        Ok([self.prediction(&self.find(x, None)?, x)?])
    }
}

impl<T: GridFloat, const D: usize> Sloped<D, 1> for Grid<'_, T, D> {
    /// The slopes from one knot to the next.
    fn gradients(&self, x: &[T; D]) -> Result<[Slopes<T, D>; 1]> {
        let spots = self.find(x, None)?;
        let mut slopes = Slopes::flat(self.prediction(&spots, x)?);
        for (input, spot) in spots.iter().enumerate().filter(|(_, spot)| !spot.is_past_an_end) {
            let [near, far] = [0, WHOLE].map(|share| {
                let mut spots = spots;
                spots.iter_mut().skip(input).take(1).for_each(|spot| spot.share = share);
                spots
            });
            let per_input = self.knot(input, spot.piece).rate * T::of(1.0 / f64::from(WHOLE));
            let ([std, latent_std], [far_std, far_latent_std]) =
                (self.deviations(&near, x)?, self.deviations(&far, x)?);
            let rises = [
                self.unit * T::nearest(self.value(&far, 0) - self.value(&near, 0)),
                far_std - std,
                far_latent_std - latent_std,
            ];
            slopes.set(input, rises.map(|rise| rise * per_input))?;
        }
        Ok([slopes])
    }
}
