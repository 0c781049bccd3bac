//! The kernel sum: a posterior as a chip stores it, and the chip's answers replayed on the host.

mod cost;
mod drifting;
mod in_integers;
mod learning;
mod remedy;
mod self_tuning;

use std::any::TypeId;

use kriglet::blob::SumSizes;
use kriglet::deployed::less;
use kriglet::evidence::Weights;
use kriglet::factor::{self, Entry, halved};
use kriglet::number::{Float, Number};
use kriglet::parts::{Formats, GROUPS, Halved, Packing};
use kriglet::{Output, Posterior, Prediction};

pub use in_integers::{NoDoubleFpu, NoFpu, OnM0};
pub use learning::{Learning, Leaving};
pub use remedy::{Remedy, mean_planes, take_trend_out, with_calmer_weights};

use super::{ChipForm, Estimate, Replayed};
use crate::Result;
use crate::catalogue::List;
use crate::export::format::Format;
use crate::export::{Chip, Precision};
use crate::gp::{Filter, Information, Prior, Replay, ReplayedPrior, Spec, WeightedPoints};
use crate::limits::EXACT_POINTS;

/// Evaluates `$body` with `$float` as the type that a sum is stored in.
macro_rules! with_float {
    ($sum:expr, $float:ident => $body:expr) => {
        match $sum.format.arithmetic() {
            $crate::export::Arithmetic::F32 => {
                type $float = f32;
                $body
            }
            $crate::export::Arithmetic::Integers if $sum.format.chip == $crate::export::Chip::M0 => {
                type $float = $crate::export::form::sum::OnM0;
                $body
            }
            $crate::export::Arithmetic::WideIntegers => {
                type $float = $crate::export::form::sum::NoDoubleFpu;
                $body
            }
            $crate::export::Arithmetic::Integers => {
                type $float = $crate::export::form::sum::NoFpu;
                $body
            }
            $crate::export::Arithmetic::F64 => {
                type $float = f64;
                $body
            }
        }
    };
}
pub(in crate::export) use with_float;

#[derive(Clone)]
pub struct Sum {
    pub spec: Spec,
    pub prior: Prior,
    pub basis: WeightedPoints,
    /// How those came from the model's own.
    pub remedy: Remedy,
    pub format: Format,
    /// Whether the points are stored as integers.
    pub is_fixed: bool,
    /// Whether predictions use a factor in 16 bits.
    pub is_halved: bool,
    /// What a model that adapts starts from.
    pub adapted: Option<Information>,
    /// What one that drifts starts from.
    pub drifting: Option<Filter>,
}

/// The arrays of [`kriglet::Posterior`].
pub struct Arrays<T: Float> {
    pub points: Vec<[T; 2]>,
    /// For each pair of points, each output in turn.
    pub weights: Vec<[T; 2]>,
    pub factor: Vec<T::Published>,
}

impl<T: Float> Arrays<T> {
    /// The same bits, for another arithmetic of the same width.
    fn cast<U: Float>(self) -> Arrays<U> {
        let [points, weights] =
            [self.points, self.weights].map(|pairs| bytemuck::cast_slice(&pairs).to_vec());
        Arrays { points, weights, factor: bytemuck::cast_slice(&self.factor).to_vec() }
    }

    /// The factor as an export has it once it is compiled.
    pub fn compiled_factor(&self) -> Vec<T::Entry> {
        let mut factor: Vec<T::Entry> = bytemuck::cast_slice(&self.factor).to_vec();
        if TypeId::of::<T::Entry>() != TypeId::of::<T::Published>() {
            factor::in_integers(bytemuck::cast_slice_mut(&mut factor));
        }
        factor
    }
}

/// A [`Packing`] that is known only at run time: the formats, and whether the factor is halved.
struct Packed<'a>(Formats<'a>, bool);

impl Packing for Packed<'_> {
    fn formats(&self) -> Formats<'_> {
        self.0
    }

    fn unexplained<T: Float>(&self, factor: &[T::Entry], k: &mut [T], variance: T) -> Option<T::Working> {
        self.1.then(|| Halved(()).unexplained(factor, k, variance)).flatten()
    }
}

pub fn widened<T: Float>(Prediction { mean, std, latent_std }: Prediction<T>) -> Prediction<f64> {
    Prediction { mean: mean.into(), std: std.into(), latent_std: latent_std.into() }
}

impl ChipForm for Sum {
    fn format(&self) -> &Format {
        &self.format
    }

    fn describe(&self) -> String {
        let noun = if self.points() == 1 { "point" } else { "points" };
        format!("a kernel sum of {} {noun} in {}", self.points(), self.format.arithmetic())
    }

    fn constant_bytes(&self) -> usize {
        self.bytes_for(self.points())
    }

    fn estimate(&self, chip: Chip) -> Estimate {
        self.estimate_for(self.points(), chip)
    }

    fn replay(&self) -> Result<Box<Replayed<'_>>> {
        let warped = self.warped_replay()?;
        Ok(Box::new(move |row| self.unwarped(warped(row)?)))
    }
}

impl Sum {
    /// The chip's answers on the scales that the targets are learned on.
    pub fn warped_replay(&self) -> Result<Box<Replayed<'_>>> {
        with_float!(self, T => self.replay_of(self.arrays::<T>()?))
    }

    /// The same where C source, which computes in floats, reads the arrays of this chip's blob.
    pub fn warped_replay_in_floats(&self) -> Result<Box<Replayed<'_>>> {
        with_float!(self, T => match self.format.precision {
            Precision::Single => self.replay_of(self.arrays::<T>()?.cast::<f32>()),
            _ => self.replay_of(self.arrays::<T>()?.cast::<f64>()),
        })
    }

    /// What the chip then makes of those.
    pub fn unwarped(&self, answers: Vec<Prediction<f64>>) -> kriglet::Result<Vec<Prediction<f64>>> {
        let unwarped = |(output, Prediction { mean, std, latent_std })| {
            with_float!(self, T => {
                let [mean, std, latent_std] = [mean, std, latent_std].map(<T as Number>::of);
                self.prior.frame.warp::<T>(output).prediction(Prediction { mean, std, latent_std }).map(widened)
            })
        };
        answers.into_iter().enumerate().map(unwarped).collect()
    }

    pub fn points(&self) -> usize {
        self.basis.x.nrows()
    }

    /// The estimate, if there were so many points.
    pub fn estimate_for(&self, points: usize, chip: Chip) -> Estimate {
        cost::estimate(self, points, chip)
    }

    /// The size of the arrays, if there were so many points.
    pub fn bytes_for(&self, points: usize) -> usize {
        let (has_factor, halved) =
            (!self.format.mean_only && !self.is_halved, halved::len(factor::blocks(points)));
        let sizes = SumSizes::new(points, self.prior.width, self.prior.outputs, has_factor);
        (sizes.numbers() + if self.is_halved { halved } else { 0 }) * self.format.precision.word_bytes()
    }

    /// The words of the factor in 16 bits, if that can hold it.
    pub fn halved_factor(&self) -> kriglet::Result<Vec<i32>> {
        let words = halved::pack(self.points(), |row, column| self.basis.factor[(row, column)]);
        words.map(Iterator::collect).ok_or(kriglet::Error::NonFinite)
    }

    /// The points come from the chip's own arithmetic, so that a query at one of them is at distance zero.
    pub fn arrays<T: Float>(&self) -> kriglet::Result<Arrays<T>> {
        let WeightedPoints { x, weights, factor } = &self.basis;
        let chip = Posterior::<_, (), 0>::from_parts(self.replayed::<T>(0), 0, &[], &[], ());
        let point = |row: usize| chip.point(&x.row(row).iter().map(|&x| T::of(x)).collect::<Vec<_>>());
        let points: Vec<Vec<T>> = (0..x.nrows()).map(point).collect::<Result<_, _>>()?;
        let blocks = factor::blocks(x.nrows());
        let in_pairs = |columns: usize, value: &dyn Fn(usize, usize) -> T| -> Vec<[T; 2]> {
            let pair = |index: usize| [0, 1].map(|lane| value(2 * (index / columns) + lane, index % columns));
            (0..x.nrows().div_ceil(2) * columns).map(pair).collect()
        };
        let mut packed = vec![Entry::ZERO; if self.format.mean_only { 0 } else { factor::len(blocks) }];
        let mut scratch = vec![Entry::ZERO; 4 * blocks];
        for row in (0..x.nrows()).filter(|_| !self.format.mean_only) {
            let entries: Vec<f64> = factor.row(row).iter().take(row + 1).copied().collect();
            factor::pack_row::<T>(&mut packed, &entries, &mut scratch);
        }
        let points = in_pairs(self.prior.width, &|row, feature| points[row.min(points.len() - 1)][feature]);
        let weights = in_pairs(self.prior.outputs, &|row, output| {
            if row < x.nrows() { T::of(weights[(row, output)]) } else { T::ZERO }
        });
        points.iter().chain(&weights).flatten().try_for_each(|value| value.finite().map(drop))?;
        Ok(Arrays { points, weights, factor: packed })
    }

    /// The groups and the exponents of [`Formats`]: each the finest that holds all of its group's `points`.
    pub fn formats<T: Float>(&self, points: &[[T; 2]]) -> (Vec<u8>, [i32; GROUPS]) {
        let group = |group: &Option<usize>| {
            group.filter(|&group| group < GROUPS).map_or(u8::MAX, |group| group as u8)
        };
        let groups: Vec<u8> = self.prior.groups.iter().filter(|_| self.is_fixed).map(group).collect();
        let exponents = std::array::from_fn(|wanted| {
            let own =
                points.iter().zip(groups.iter().cycle()).filter(|&(_, &group)| usize::from(group) == wanted);
            own.flat_map(|(pair, _)| pair).map(|&value| Formats::exponent_for(value)).max().unwrap_or(0)
        });
        (groups, exponents)
    }

    /// What the export itself takes off each input that it uses, with that input's column.
    pub fn centres(&self) -> impl Iterator<Item = (usize, f64)> {
        self.prior.frame.used.iter().map(|&(column, origin)| (column, origin - self.format.origins[column]))
    }

    /// A row of inputs in the data's units, as the kernel gets it on the chip.
    pub fn input<T: Float>(&self, row: &[f64]) -> List<T> {
        List(
            self.centres()
                .map(|(column, centre)| less(T::of(self.format.passed(row, column)), T::of(centre)))
                .collect(),
        )
    }

    /// The prior of one output, for the core's own code to run on.
    pub fn replayed<T: Float>(&self, output: usize) -> ReplayedPrior<'_, T> {
        ReplayedPrior([Output {
            mean: Replay::of_output(&self.prior, output),
            scale: T::of(self.spec.outputs[output].1),
        }])
    }

    fn replay_of<T: Float>(&self, arrays: Arrays<T>) -> Result<Box<Replayed<'_>>> {
        // A unit on top of a golden model has the points of both.
        const CAPACITY: usize = 2 * EXACT_POINTS.most;
        let factor = match self.is_halved {
            true => bytemuck::cast_slice(&self.halved_factor()?).to_vec(),
            false => arrays.compiled_factor(),
        };
        let Arrays { mut points, mut weights, .. } = arrays;
        let (groups, exponents) = self.formats(&points);
        let formats = Formats { groups: &groups, exponents };
        if self.format.precision == Precision::Single {
            formats.encode(bytemuck::cast_slice_mut(&mut points), true);
            formats.encode(bytemuck::cast_slice_mut(&mut weights), false);
        } else {
            formats.encode_wide(bytemuck::cast_slice_mut(&mut points));
        }
        let of_output = |output: usize| {
            weights.iter().skip(output).step_by(self.prior.outputs).map(|&pair| [pair]).collect()
        };
        let weights: Vec<Vec<[[T; 2]; 1]>> = (0..self.prior.outputs).map(of_output).collect();
        Ok(Box::new(move |row| {
            let x = self.input::<T>(row);
            let answer = |(output, weights): (usize, &Vec<[[T; 2]; 1]>)| {
                let (prior, weights) = (
                    self.replayed(output),
                    Weights::new(weights, Packed(Formats { groups: &groups, exponents }, self.is_halved)),
                );
                let posterior = Posterior::<_, _, CAPACITY>::from_parts(
                    prior,
                    self.basis.x.nrows(),
                    &points,
                    &factor,
                    weights,
                );
                Ok(widened(match self.format.mean_only {
                    true => Prediction { mean: posterior.mean(&x)?, std: T::ZERO, latent_std: T::ZERO },
                    false => posterior.predict(&x)?,
                }))
            };
            weights.iter().enumerate().map(answer).collect()
        }))
    }
}
