//! B-splines along one input, and weighted least squares with them along each input of a grid.

use kriglet::form::table::{Shape, Surface};

/// A place where the polynomial changes.
#[derive(Clone, Copy, Debug)]
pub struct Knot {
    pub at: f64,
    /// Each repeat frees one more derivative: 3 make a kink in a cubic, and 4 a step.
    pub repeats: usize,
    /// Whether it marks an end or a corner, and so never moves.
    pub is_fixed: bool,
}

/// The stretch between two knots, counted from the first, that holds `x`.
pub fn stretch_of(knots: &[Knot], x: f64) -> usize {
    knots[1..knots.len() - 1].partition_point(|knot| knot.at <= x)
}

/// Pieces as a [`Surface`] has them, with one of no width for each repeat of a knot.
pub struct Spline {
    /// The start of each piece, and then the end of the last.
    pub edges: Vec<f64>,
}

/// The weights of four coefficients in a row, from the `first` on.
#[derive(Clone, Copy)]
pub struct Row {
    first: usize,
    weights: [f64; 4],
}

/// A spline's rows at some places.
pub struct Basis {
    rows: Vec<Row>,
    pub coefficients: usize,
}

impl Spline {
    pub fn new(knots: &[Knot]) -> Self {
        let inner = knots[1..knots.len() - 1].iter().flat_map(|knot| vec![knot.at; knot.repeats]);
        Self { edges: [knots[0].at].into_iter().chain(inner).chain([knots[knots.len() - 1].at]).collect() }
    }

    pub fn pieces(&self) -> usize {
        self.edges.len() - 1
    }

    /// The words of a [`Surface`]'s piece that follow its place.
    pub fn ratios(&self, piece: usize) -> [f64; 6] {
        let edge = |step: isize| self.edges[piece.saturating_add_signed(step).min(self.pieces())];
        let share = |from: isize, to: isize, [low, high]: [isize; 2]| match edge(0) < edge(1) {
            true => (edge(to) - edge(from)) / (edge(high) - edge(low)),
            false => 0.0,
        };
        let own = |whole| share(0, 1, whole);
        [own([-1, 1]), own([0, 2]), own([-2, 1]), share(-1, 0, [-1, 2]), own([-1, 2]), own([0, 3])]
    }

    /// The row of the cubics or of the quadratics, a `share` of the way across a piece.
    pub fn row(&self, degree: usize, piece: usize, share: f64) -> Row {
        let words = [&[0.0; 2][..], &self.ratios(piece)].concat();
        let ([back, on, far_on], [short_back, short_on]) =
            <Surface as Shape<2>>::basis::<f64, f64>(share, &words);
        let weights = match degree {
            3 => [back, 1.0 - back - on, on - far_on, far_on],
            _ => [short_back, 1.0 - short_back - short_on, short_on, 0.0],
        };
        Row { first: piece, weights }
    }

    pub fn basis(&self, degree: usize, places: &[f64]) -> Basis {
        let row = |&x: &f64| {
            let piece = self.edges[1..self.pieces()].partition_point(|&edge| edge <= x);
            self.row(degree, piece, (x - self.edges[piece]) / (self.edges[piece + 1] - self.edges[piece]))
        };
        Basis { rows: places.iter().map(row).collect(), coefficients: self.pieces() + degree }
    }
}

impl Row {
    pub fn value(&self, coefficients: &[f64]) -> f64 {
        coefficients[self.first..].iter().zip(self.weights).map(|(c, weight)| c * weight).sum()
    }
}

/// A value with the weight that it has in a fit.
pub type Weighted = (f64, f64);

impl Basis {
    pub fn values(&self, coefficients: &[f64]) -> Vec<f64> {
        self.rows.iter().map(|row| row.value(coefficients)).collect()
    }

    /// The coefficients that fit the `samples` best, each with the weight that bears on it.
    pub fn fit(&self, samples: &[Weighted]) -> Vec<Weighted> {
        // The surest sample is taken off, so that a large offset costs no digits.
        let level = samples[crate::spread::least(samples.iter().map(|sample| -sample.1))].0;
        let count = self.coefficients;
        // The normal equations: each row from its diagonal on, and the right side.
        let (mut band, mut sides) = (vec![[0.0; 4]; count + 3], vec![0.0; count + 3]);
        for (&Row { first, weights }, &(value, weight)) in self.rows.iter().zip(samples) {
            for i in 0..4 {
                sides[first + i] += weight * weights[i] * (value - level);
                (i..4).for_each(|j| band[first + i][j - i] += weight * weights[i] * weights[j]);
            }
        }
        let borne: Vec<f64> = band.iter().map(|row| row[0]).collect();
        for i in 0..count {
            // A coefficient that no sample bears on stays at the level.
            let row = band[i];
            let reciprocal = if row[0] > 1e-13 * borne[i] { row[0].recip() } else { 0.0 };
            for j in 1..4 {
                sides[i + j] -= row[j] * reciprocal * sides[i];
                (j..4).for_each(|k| band[i + j][k - j] -= row[j] * reciprocal * row[k]);
            }
            band[i][0] = reciprocal;
        }
        for i in (0..count).rev() {
            sides[i] = band[i][0] * (sides[i] - (1..4).map(|j| band[i][j] * sides[i + j]).sum::<f64>());
        }
        (0..count).map(|i| (level + sides[i], borne[i])).collect()
    }
}

/// Values on a grid whose last input varies fastest.
#[derive(Clone)]
pub struct Grid<T> {
    pub shape: Vec<usize>,
    pub values: Vec<T>,
}

/// The index along each input of a grid's value.
pub fn indices(shape: &[usize], mut flat: usize) -> Vec<usize> {
    let mut indices = vec![0; shape.len()];
    for (index, length) in indices.iter_mut().zip(shape).rev() {
        (*index, flat) = (flat % length, flat / length);
    }
    indices
}

/// Every combination of the places along these axes, in the order of a grid's values.
pub fn crossed(axes: &[Vec<f64>]) -> impl Iterator<Item = Vec<f64>> {
    let shape: Vec<usize> = axes.iter().map(Vec::len).collect();
    (0..shape.iter().product())
        .map(move |point| indices(&shape, point).iter().zip(axes).map(|(&index, axis)| axis[index]).collect())
}

impl<T: Copy + Send + Sync> Grid<T> {
    pub fn map<U>(&self, f: impl Fn(&T) -> U) -> Grid<U> {
        Grid { shape: self.shape.clone(), values: self.values.iter().map(f).collect() }
    }

    /// Replaces each line along one input.
    pub fn along<U: Copy + Send>(&self, input: usize, change: impl Fn(&[T]) -> Vec<U> + Sync) -> Grid<U> {
        use rayon::prelude::*;
        let (length, stride) = (self.shape[input], self.shape[input + 1..].iter().product::<usize>());
        let line = |number: usize| {
            let start = number / stride * stride * length + number % stride;
            change(&self.values[start..].iter().step_by(stride).take(length).copied().collect::<Vec<_>>())
        };
        let lines: Vec<Vec<U>> = (0..self.values.len() / length).into_par_iter().map(line).collect();
        let mut shape = self.shape.clone();
        shape[input] = lines[0].len();
        let mut values = Vec::with_capacity(lines.len() * shape[input]);
        for block in lines.chunks(stride) {
            (0..shape[input]).for_each(|index| values.extend(block.iter().map(|line| line[index])));
        }
        Grid { shape, values }
    }
}
