//! A monotone model's grid as its file holds it, and the core's code run on that.

use kriglet::form::Form;
use kriglet::form::grid::{self, GridFloat, Knot, LARGEST, WHOLE};
use kriglet::{Found, Prediction};
use serde::{Deserialize, Serialize};

/// The fields of [`grid::Grid`], over the inputs that are not ignored.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grid {
    pub directions: Vec<i32>,
    /// In the data's units.
    pub knots: Vec<Vec<f64>>,
    pub offset: f64,
    pub unit: f64,
    pub far: f64,
    pub values: Vec<i32>,
    pub levels: Vec<[i16; 2]>,
}

/// The distance between neighbours along an input, in a list over a grid of this shape.
pub fn stride(shape: &[usize], input: usize) -> usize {
    shape[input + 1..].iter().product()
}

/// The first place of each line along an input.
pub fn lines(shape: &[usize], input: usize) -> impl Iterator<Item = usize> + Clone + use<> {
    let (stride, count) = (stride(shape, input), shape[input]);
    (0..shape[..input].iter().product())
        .flat_map(move |outer: usize| (0..stride).map(move |inner| outer * stride * count + inner))
}

/// What a grid is asked.
#[derive(Clone, Copy)]
pub enum Asked {
    Mean,
    Prediction,
    /// Along this input.
    Inverse(usize),
}

/// A grid in the float type `T`.
pub struct Loaded<'a, T> {
    grid: &'a Grid,
    pub knots: Vec<Vec<Knot<T>>>,
}

impl Grid {
    pub fn shape(&self) -> Vec<usize> {
        self.knots.iter().map(Vec::len).collect()
    }

    /// Whether its parts fit together, and its values are monotone as it says. That is the proof that its mean is.
    pub fn is_sound(&self, inputs: usize) -> bool {
        let shape = self.shape();
        let is_monotone = |(input, &direction): (usize, &i32)| {
            let (step, count) = (stride(&shape, input), shape[input]);
            let line =
                |first: usize| (0..count).map(move |knot| direction * self.values[first + knot * step]);
            (-1..=1).contains(&direction) && lines(&shape, input).all(|first| line(first).is_sorted())
        };
        let is_finite = |level: i16| (0..0x7F80).contains(&level);
        [self.directions.len(), shape.len()] == [inputs; 2]
            && inputs <= super::MOST_INPUTS
            && self.knots.iter().all(|knots| knots.len() > 1)
            && [self.values.len(), self.levels.len()] == [shape.iter().product::<usize>(); 2]
            && self.values.iter().all(|value| (-LARGEST..=LARGEST).contains(value))
            && self.levels.iter().all(|&[std, latent]| is_finite(std) && (0..=std).contains(&latent))
            && self.directions.iter().enumerate().all(is_monotone)
            && self.far > 0.0
            && self.load::<f64>(&vec![0.0; inputs]).is_some()
    }

    /// The grid with these `origins` off its inputs, unless `T` cannot hold it.
    pub fn load<T: GridFloat>(&self, origins: &[f64]) -> Option<Loaded<'_, T>> {
        let is_usable = |value: f64| T::of(value) > T::ZERO && T::of(value).is_finite();
        let along = |(knots, origin): (&Vec<f64>, &f64)| {
            let at = |index: usize| T::of(knots[index] - origin);
            let knot = |index: usize| {
                let piece = index.min(knots.len() - 2);
                let rate = f64::from(WHOLE) / (at(piece + 1).into() - at(piece).into());
                is_usable(rate).then(|| Knot { at: at(index), rate: T::of(rate) })
            };
            (0..knots.len()).map(knot).collect::<Option<Vec<_>>>()
        };
        let largest = self.offset.abs() + self.unit * f64::from(LARGEST);
        let knots = self.knots.iter().zip(origins).map(along).collect::<Option<_>>()?;
        [self.unit, self.unit.recip(), largest, self.far * grid::FURTHEST]
            .into_iter()
            .all(is_usable)
            .then_some(Loaded { grid: self, knots })
    }
}

impl<T: GridFloat> Loaded<'_, T> {
    pub fn answer(&self, x: &[f64], asked: Asked) -> kriglet::Result<Prediction<f64>> {
        self.found(x, asked).map(|found| found.input)
    }

    /// The answer, and whether an inverse reaches its target.
    pub fn found(&self, x: &[f64], asked: Asked) -> kriglet::Result<Found<Prediction<f64>>> {
        let found = match self.knots.len() {
            1 => self.found_in::<1>(x, asked),
            2 => self.found_in::<2>(x, asked),
            _ => self.found_in::<3>(x, asked),
        }?;
        Ok(found.map(|Prediction { mean, std, latent_std }| Prediction {
            mean: mean.into(),
            std: std.into(),
            latent_std: latent_std.into(),
        }))
    }

    fn found_in<const D: usize>(&self, x: &[f64], asked: Asked) -> kriglet::Result<Found<Prediction<T>>> {
        let Grid { directions, offset, unit, far, values, levels, .. } = self.grid;
        let [offset, unit, per_unit, far] = [*offset, *unit, unit.recip(), *far].map(T::of);
        let (knots, directions) = (
            std::array::from_fn(|input| &self.knots[input][..]),
            std::array::from_fn(|input| directions[input]),
        );
        let grid = grid::Grid::<T, D> { knots, directions, values, levels, offset, unit, per_unit, far };
        let x = std::array::from_fn(|input| T::of(x[input]));
        let [input] = match asked {
            Asked::Mean => grid.means(&x)?.map(|mean| Prediction { mean, std: T::ZERO, latent_std: T::ZERO }),
            Asked::Prediction => grid.predictions(&x)?,
            Asked::Inverse(along) => return grid.inverse::<true>(&x, along),
        };
        Ok(Found { input, is_reached: true })
    }
}
