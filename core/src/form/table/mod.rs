//! A posterior in one to three inputs, as polynomial pieces.
//!
//! A query finds its piece along each input by comparing float bits as integers. The mean is then a cubic, and the
//! [logarithm](level) of each standard deviation is a quadratic. Nothing here depends on the kernel.

mod arithmetic;
mod curve;
pub mod level;
mod pieces;
mod reach;
mod ring;
mod shape;
mod surface;

use core::f64::consts::LN_2;

pub use arithmetic::{Arithmetic, FINE, Integers, WideIntegers};
pub use curve::Curve;
pub use pieces::{Axis, Channel, Pieces, Rank, write_array};
pub use reach::Reach;
pub use shape::Shape;
pub use surface::Surface;

use super::{Form, Sloped};
use crate::number::{Dual, Number, Ranked};
use crate::vector::item;
use crate::{Error, Prediction, Result, Slopes};
use arithmetic::Place;
use ring::{Fixed, Ring};
use shape::{Spot, each, run};

/// A table in the arithmetic `A`, whose shape `S` is a [`Curve`] or a [`Surface`].
///
/// Beyond its reach the mean stays as it is at the edge, and both standard deviations are a bound on the model's own.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a, A: Arithmetic, S, const D: usize, const OUTPUTS: usize> {
    /// How its words make polynomials.
    pub shape: S,
    /// How far it goes along each input.
    pub reach: &'a [Reach<A::Float>; D],
    /// Its numbers.
    pub pieces: &'a Pieces<'a, A, D, OUTPUTS>,
}

/// A query's piece along one input.
#[derive(Clone, Copy)]
struct Found<'a, A: Arithmetic> {
    piece: usize,
    pieces: usize,
    /// Those of the piece, and any after them.
    words: &'a [A::Word],
    position: A::Value,
    /// Whether the query was beyond the reach, and was moved to its end.
    is_held: bool,
}

/// Where a query falls along each input, for the cubics and for the quadratics.
type Spots<N, const D: usize> = ([Spot<[N; 3]>; D], [Spot<[N; 2]>; D]);

impl<'a, A: Arithmetic, S: Shape<D>, const D: usize, const OUTPUTS: usize> Table<'a, A, S, D, OUTPUTS> {
    /// The pieces that hold `x` or are nearest to it, and in that case how many octaves out it is.
    #[inline(always)]
    fn find(&self, x: &[A::Float; D]) -> Result<([Found<'a, A>; D], Option<i32>)> {
        let mut octaves = None;
        let held: [_; D] = each(
            #[inline(always)]
            |input| item(self.reach, input).hold(item(x, input), &mut octaves),
        );
        let [first, second, third] = [item(&held, 0)?, item(&held, 1)?, item(&held, 2)?];
        let found = each(
            #[inline(always)]
            |input| {
                let (axis, (at, rank)) =
                    (item(&self.pieces.axes, input), item(&[first, second, third], input));
                let piece = axis.find(rank);
                let words = axis.words.get(piece * S::PIECE_WORDS..).unwrap_or_default();
                let (position, is_held) =
                    (A::position(at, run(words, 0), S::STRETCHES), rank != item(x, input).rank());
                Found { piece, pieces: axis.pieces(), words, position, is_held }
            },
        );
        Ok((found, octaves))
    }

    /// `position` gives each input's position as an `N`.
    #[inline(always)]
    fn spots<N>(found: &[Found<'_, A>; D], position: impl Fn(usize, A::Value) -> N) -> Spots<N, D>
    where
        N: Ring + From<A::Value>,
    {
        let both: [_; D] = each(
            #[inline(always)]
            |input| {
                let Found { piece, pieces, words, position: own, .. } = item(found, input);
                let (cubic, quadratic) = S::basis::<A, N>(position(input, own), words);
                (Spot { piece, pieces, basis: cubic }, Spot { piece, pieces, basis: quadratic })
            },
        );
        (
            each(
                #[inline(always)]
                |input| item(&both, input).0,
            ),
            each(
                #[inline(always)]
                |input| item(&both, input).1,
            ),
        )
    }

    #[inline(always)]
    fn mean(channel: &Channel<'_, A>, at: &[Spot<[A::Value; 3]>; D]) -> A::Float {
        let (mean, unit) = S::mean::<A, A::Value>(channel.means, at);
        A::float(mean, unit)
    }

    /// `std` and `latent_std`.
    #[inline(always)]
    fn deviations(channel: &Channel<'_, A>, at: &[Spot<[A::Value; 2]>; D], octaves: Option<i32>) -> [f32; 2] {
        let [base, beyond, growth] = *channel.offsets;
        if let Some(octaves) = octaves {
            let bound =
                level::deviation(beyond.wrapping_add(growth.wrapping_mul(octaves)).min(level::HIGHEST));
            return [bound, bound];
        }
        let at: [_; D] = each(
            #[inline(always)]
            |input| {
                let Spot { piece, pieces, basis: [a, b] } = item(at, input);
                Spot { piece, pieces, basis: [A::coarse(a), A::coarse(b)] }
            },
        );
        let std = S::level(channel.levels, 0, &at, |count| Fixed::<15>(count.into())).0;
        let latent = S::level(channel.levels, 1, &at, |count| Fixed::<15>(count.into())).0;
        [level::deviation(base.wrapping_add(std)), level::deviation(base.wrapping_add(latent.min(std)))]
    }
}

impl<A: Arithmetic, S: Shape<D>, const D: usize, const OUTPUTS: usize> Form<D, OUTPUTS>
    for Table<'_, A, S, D, OUTPUTS>
{
    type Float = A::Float;

    #[inline(always)]
    fn means(&self, x: &[A::Float; D]) -> Result<[A::Float; OUTPUTS]> {
        let (cubic, _) = Self::spots(&self.find(x)?.0, |_, position| position);
        let mut means = [<A::Float as crate::number::Float>::ZERO; OUTPUTS];
        for (mean, channel) in means.iter_mut().zip(&self.pieces.channels) {
            *mean = Self::mean(channel, &cubic);
        }
        Ok(means)
    }

    #[inline(always)]
    fn predictions(&self, x: &[A::Float; D]) -> Result<[Prediction<A::Float>; OUTPUTS]> {
        let (found, octaves) = self.find(x)?;
        let (cubic, quadratic) = Self::spots(&found, |_, position| position);
        let mut answers = [Prediction::ZERO; OUTPUTS];
        for (answer, channel) in answers.iter_mut().zip(&self.pieces.channels) {
            if channel.levels.is_empty() {
                return Err(Error::NoFactor);
            }
            let [std, latent_std] = Self::deviations(channel, &quadratic, octaves);
            *answer = Prediction {
                mean: Self::mean(channel, &cubic),
                std: std.into(),
                latent_std: latent_std.into(),
            };
        }
        Ok(answers)
    }
}

impl<A: Arithmetic, S: Shape<D>, const D: usize, const OUTPUTS: usize> Sloped<D, OUTPUTS>
    for Table<'_, A, S, D, OUTPUTS>
{
    /// The slopes of the pieces themselves. At a kink they are those of the side above it.
    fn gradients(&self, x: &[A::Float; D]) -> Result<[Slopes<A::Float, D>; OUTPUTS]> {
        // A position moves by 2⁻³, and a level's 2⁻⁹ counts as 2⁻¹⁷, so that no slope leaves the range of the integers.
        const SLOWED: i32 = 3;
        const RAISED: i32 = 13;
        let per_level = LN_2 * f64::from(1 << (SLOWED - FINE - RAISED - level::FRACTION_BITS as i32));
        let (mut answers, (found, octaves)) = (self.predictions(x)?.map(Slopes::flat), self.find(x)?);
        for (input, along) in found.iter().enumerate().filter(|(_, along)| !along.is_held) {
            let moved =
                |other, value| Dual { value, slope: A::fine(i32::from(other == input) << (-FINE - SLOWED)) };
            let ((cubic, quadratic), place): (_, Place<A>) =
                (Self::spots(&found, moved), run(along.words, 0));
            for (answer, channel) in answers.iter_mut().zip(&self.pieces.channels) {
                let (mean, unit) = S::mean::<A, _>(channel.means, &cubic);
                let of_level = |which: usize, deviation: A::Float| {
                    let read = |count| Dual::from(A::fine(i32::from(count) << RAISED));
                    let slope =
                        A::per_input(S::level(channel.levels, which, &quadratic, read).slope, FINE, place);
                    slope * Number::of(if octaves.is_some() { 0.0 } else { per_level }) * deviation
                };
                let Prediction { std, latent_std, .. } = answer.prediction;
                let mean = A::per_input(mean.slope, unit, place) * Number::of(f64::from(1 << SLOWED));
                answer.set(
                    input,
                    [mean, of_level(0, std), of_level(usize::from(latent_std < std), latent_std)],
                )?;
            }
        }
        Ok(answers)
    }
}
