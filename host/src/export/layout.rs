//! A posterior as a chip stores it, and the chip's answers replayed on the host.

use kriglet::kernel::Kernel;
use kriglet::number::Float;
use kriglet::{Output, Posterior, Prediction, factor};

use super::Remedy;
use super::agreement::Probe;
use crate::Result;
use crate::catalogue::List;
use crate::gp::{Inducing, Prior, Replay, Spec};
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
    ($precision:expr, $float:ident => $body:expr) => {
        if $precision == $crate::export::Precision::Single {
            type $float = f32;
            $body
        } else {
            type $float = f64;
            $body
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
pub struct Arrays<T> {
    pub points: Vec<[T; 2]>,
    /// For each pair of points, each output in turn.
    pub weights: Vec<[T; 2]>,
    pub factor: Vec<T>,
}

/// The chip's answers at a row of inputs in the data's units.
pub type Replayed<'a> = Box<dyn Fn(&[f64]) -> kriglet::Result<Vec<Prediction<f64>>> + Sync + 'a>;

impl Layout {
    pub fn constant_bytes(&self, points: usize) -> usize {
        let blocks = factor::blocks(points);
        let numbers = points.next_multiple_of(2) * (self.prior.width + self.prior.outputs)
            + if self.mean_only { 0 } else { factor::len(blocks) };
        numbers * with_float!(self.precision, T => size_of::<T>())
    }

    /// The points come from the chip's own arithmetic, so that a query at one of them is at distance zero.
    pub fn arrays<T: Float>(&self) -> kriglet::Result<Arrays<T>> {
        let (Inducing { x, weights, factor }, kernel) = (&self.basis, Replay::<T>::new(&self.prior));
        let point = |row: usize| kernel.point(&x.row(row).iter().map(|&x| T::of(x)).collect());
        let points: Vec<Vec<T>> = (0..x.nrows()).map(point).collect::<Result<_, _>>()?;
        let blocks = factor::blocks(x.nrows());
        let in_pairs = |columns: usize, value: &dyn Fn(usize, usize) -> T| -> Vec<[T; 2]> {
            let pair = |index: usize| [0, 1].map(|lane| value(2 * (index / columns) + lane, index % columns));
            (0..x.nrows().div_ceil(2) * columns).map(pair).collect()
        };
        let mut packed = vec![T::ZERO; if self.mean_only { 0 } else { factor::len(blocks) }];
        for (row, column) in (0..x.nrows())
            .filter(|_| !self.mean_only)
            .flat_map(|row| (0..=row).map(move |column| (row, column)))
        {
            packed[factor::index(row, column)] =
                T::of(if row == column { factor[(row, row)].recip() } else { factor[(row, column)] });
        }
        let points = in_pairs(self.prior.width, &|row, feature| points[row.min(points.len() - 1)][feature]);
        let weights = in_pairs(self.prior.outputs, &|row, output| {
            if row < x.nrows() { T::of(weights[(row, output)]) } else { T::ZERO }
        });
        points
            .iter()
            .chain(&weights)
            .flatten()
            .chain(&packed)
            .try_for_each(|value| value.finite().map(drop))?;
        Ok(Arrays { points, weights, factor: packed })
    }

    /// What the export itself takes off each input that it uses, with that input's column.
    pub fn centres(&self) -> impl Iterator<Item = (usize, f64)> {
        self.prior.frame.used.iter().map(|&(column, origin)| (column, origin - self.declared[column]))
    }

    /// Runs the core's own prediction code on the host, in the layout's inner type. The answers are not yet
    /// rounded for the interface.
    pub fn replay(&self) -> Result<Replayed<'_>> {
        with_float!(self.precision, T => self.replay_in::<T>())
    }

    fn replay_in<T: Float>(&self) -> Result<Replayed<'_>> {
        // A unit on top of a golden model has the points of both.
        const PAIRS: usize = factor::pairs(2 * EXACT_POINTS.most);
        let Arrays { points, weights, factor } = self.arrays::<T>()?;
        let of_output = |output: usize| {
            weights.iter().skip(output).step_by(self.prior.outputs).map(|&pair| [pair]).collect()
        };
        let weights: Vec<Vec<[[T; 2]; 1]>> = (0..self.prior.outputs).map(of_output).collect();
        Ok(Box::new(move |row| {
            let passed = |column: usize| self.precision.carried(row[column] - self.declared[column]);
            let x =
                List(self.centres().map(|(column, centre)| T::of(passed(column)) - T::of(centre)).collect());
            let answer = |(output, weights): (usize, &Vec<[[T; 2]; 1]>)| {
                let replay = Replay::<T>::of_output(&self.prior, output);
                let outputs = [Output { mean: replay, scale: T::of(self.spec.outputs[output].1) }];
                let posterior = Posterior::<_, _, _, PAIRS>::from_parts(
                    (&replay, &replay),
                    &outputs,
                    self.basis.x.nrows(),
                    &points,
                    weights,
                    &factor,
                );
                let Prediction { mean, std, latent_std } = match self.mean_only {
                    true => Prediction { mean: posterior.mean(&x)?, std: T::ZERO, latent_std: T::ZERO },
                    false => posterior.predict(&x)?,
                };
                Ok(Prediction { mean: mean.into(), std: std.into(), latent_std: latent_std.into() })
            };
            weights.iter().enumerate().map(answer).collect()
        }))
    }
}
