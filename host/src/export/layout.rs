//! A posterior as a chip stores it, and the chip's answers replayed on the host.

use kriglet::evidence::Weights;
use kriglet::factor::{self, Entry};
use kriglet::number::Float;
use kriglet::parts::{Formats, GROUPS};
use kriglet::{Output, Posterior, Prediction};

use super::Remedy;
use super::agreement::Probe;
use crate::Result;
use crate::catalogue::List;
use crate::gp::{Inducing, Information, Prior, Replay, ReplayedPrior, Spec};
use crate::limits::EXACT_POINTS;

/// The number types of an export, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// `f32` throughout.
    Single,
    /// `f64` inside, with `f32` inputs and answers.
    Double,
    /// `f64` throughout.
    DoubleInterface,
}

impl Precision {
    /// The Rust type of the constants and the arithmetic.
    pub fn inner(self) -> &'static str {
        if self == Self::Single { "f32" } else { "f64" }
    }

    /// The Rust type of the inputs and the answers.
    pub fn interface(self) -> &'static str {
        if self == Self::DoubleInterface { "f64" } else { "f32" }
    }

    /// A value as the interface carries it.
    pub fn carried(self, value: f64) -> f64 {
        if self == Self::DoubleInterface { value } else { f64::from(value as f32) }
    }
}

/// Evaluates `$body` with `$float` as the layout's inner type.
macro_rules! with_float {
    ($layout:expr, $float:ident => $body:expr) => {
        match ($layout.precision == $crate::export::Precision::Single, $layout.has_fpu) {
            (true, true) => {
                type $float = f32;
                $body
            }
            (true, false) => {
                type $float = $crate::export::no_fpu::NoFpu;
                $body
            }
            (false, _) => {
                type $float = f64;
                $body
            }
        }
    };
}
pub(super) use with_float;

#[derive(Clone)]
pub struct Layout {
    pub spec: Spec,
    pub prior: Prior,
    pub basis: Inducing,
    pub mean_only: bool,
    pub precision: Precision,
    pub has_fpu: bool,
    /// Whether the points are stored as integers.
    pub is_fixed: bool,
    /// What a model that adapts starts from.
    pub adapted: Option<Information>,
    /// For each input column, the origin that the caller takes off. The export takes off the others.
    pub declared: Vec<f64>,
    pub remedy: Remedy,
    pub error: f64,
    /// The points of the self-test.
    pub checks: Vec<Probe>,
    /// Inputs that take the code down its different paths, inside the training range and beyond it.
    pub varied: Vec<Vec<f64>>,
}

/// The arrays of [`kriglet::Posterior`].
pub struct Arrays<T: Float> {
    pub points: Vec<[T; 2]>,
    /// For each pair of points, each output in turn.
    pub weights: Vec<[T; 2]>,
    pub factor: Vec<T::Entry>,
}

/// The chip's answers at a row of inputs in the data's units.
pub type Replayed<'a> = dyn Fn(&[f64]) -> kriglet::Result<Vec<Prediction<f64>>> + Sync + 'a;

pub fn widened<T: Float>(Prediction { mean, std, latent_std }: Prediction<T>) -> Prediction<f64> {
    Prediction { mean: mean.into(), std: std.into(), latent_std: latent_std.into() }
}

impl Layout {
    pub fn constant_bytes(&self, points: usize) -> usize {
        let blocks = factor::blocks(points);
        let numbers = points.next_multiple_of(2) * (self.prior.width + self.prior.outputs)
            + if self.mean_only { 0 } else { factor::len(blocks) };
        numbers * with_float!(self, T => size_of::<T>())
    }

    /// The points come from the chip's own arithmetic, so that a query at one of them is at distance zero.
    pub fn arrays<T: Float>(&self) -> kriglet::Result<Arrays<T>> {
        let Inducing { x, weights, factor } = &self.basis;
        let chip = Posterior::<_, (), 0>::from_parts(self.replayed::<T>(0), 0, &[], &[], ());
        let point = |row: usize| chip.point(&x.row(row).iter().map(|&x| T::of(x)).collect::<Vec<_>>());
        let points: Vec<Vec<T>> = (0..x.nrows()).map(point).collect::<Result<_, _>>()?;
        let blocks = factor::blocks(x.nrows());
        let in_pairs = |columns: usize, value: &dyn Fn(usize, usize) -> T| -> Vec<[T; 2]> {
            let pair = |index: usize| [0, 1].map(|lane| value(2 * (index / columns) + lane, index % columns));
            (0..x.nrows().div_ceil(2) * columns).map(pair).collect()
        };
        let mut packed = vec![Entry::ZERO; if self.mean_only { 0 } else { factor::len(blocks) }];
        let mut scratch = vec![Entry::ZERO; 4 * blocks];
        for row in (0..x.nrows()).filter(|_| !self.mean_only) {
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
            own.flat_map(|(pair, _)| pair)
                .map(|&value| Formats::exponent_for(value.into() as f32))
                .max()
                .unwrap_or(0)
        });
        (groups, exponents)
    }

    /// What the export itself takes off each input that it uses, with that input's column.
    pub fn centres(&self) -> impl Iterator<Item = (usize, f64)> {
        self.prior.frame.used.iter().map(|&(column, origin)| (column, origin - self.declared[column]))
    }

    /// A row of inputs in the data's units, as the kernel gets it on the chip.
    pub fn input<T: Float>(&self, row: &[f64]) -> List<T> {
        let passed = |column: usize| self.precision.carried(row[column] - self.declared[column]);
        List(self.centres().map(|(column, centre)| T::of(passed(column)) - T::of(centre)).collect())
    }

    /// The prior of one output, for the core's own code to run on.
    pub fn replayed<T: Float>(&self, output: usize) -> ReplayedPrior<'_, T> {
        ReplayedPrior([Output {
            mean: Replay::of_output(&self.prior, output),
            scale: T::of(self.spec.outputs[output].1),
        }])
    }

    /// Runs the core's own prediction code on the host, in the layout's inner type. The answers are not yet
    /// rounded for the interface.
    pub fn replay(&self) -> Result<Box<Replayed<'_>>> {
        with_float!(self, T => self.replay_in::<T>())
    }

    fn replay_in<T: Float>(&self) -> Result<Box<Replayed<'_>>> {
        // A unit on top of a golden model has the points of both.
        const PAIRS: usize = factor::pairs(2 * EXACT_POINTS.most);
        let Arrays { mut points, mut weights, factor } = self.arrays::<T>()?;
        let (groups, exponents) = self.formats(&points);
        for (pairs, are_points) in [(&mut points, true), (&mut weights, false)] {
            Formats { groups: &groups, exponents }.encode(bytemuck::cast_slice_mut(pairs), are_points);
        }
        let of_output = |output: usize| {
            weights.iter().skip(output).step_by(self.prior.outputs).map(|&pair| [pair]).collect()
        };
        let weights: Vec<Vec<[[T; 2]; 1]>> = (0..self.prior.outputs).map(of_output).collect();
        Ok(Box::new(move |row| {
            let x = self.input::<T>(row);
            let answer = |(output, weights): (usize, &Vec<[[T; 2]; 1]>)| {
                let (prior, weights) =
                    (self.replayed(output), Weights::new(weights, Formats { groups: &groups, exponents }));
                let posterior = Posterior::<_, _, PAIRS>::from_parts(
                    prior,
                    self.basis.x.nrows(),
                    &points,
                    &factor,
                    weights,
                );
                Ok(widened(match self.mean_only {
                    true => Prediction { mean: posterior.mean(&x)?, std: T::ZERO, latent_std: T::ZERO },
                    false => posterior.predict(&x)?,
                }))
            };
            weights.iter().enumerate().map(answer).collect()
        }))
    }
}
