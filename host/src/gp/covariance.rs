//! Sweeps a prior's programs over points and over tiles of a covariance matrix, forwards and backwards.

use std::ops::Range;

use faer::{Mat, MatMut, MatRef};

use super::{Learner, Prior};
use crate::trace::{Machine, TILE, add_into, total, with_simd};
use crate::{Error, Result};

/// What a prior computes for each input. The columns are the kernel's point, its variance, the noise, and
/// then each output's mean and scale. Gradients with respect to these have the same layout.
#[derive(Clone, Debug)]
pub struct Points {
    pub values: Mat<f64>,
    width: usize,
    /// The rows that have no valid point, in order.
    pub faults: Vec<(usize, kriglet::Error)>,
}

/// What a row's unexplained variance is measured against, when the next pivot is picked.
#[derive(Clone, Copy, PartialEq)]
pub enum Against {
    Noise,
    /// Also the average that is unexplained, so that a quiet region does not take every pivot while others have none.
    NoiseAndTheRest,
}

/// The gradient of some cost with respect to [`Points`].
pub type Adjoints = Points;

macro_rules! columns {
    ($($get:ident, $get_mut:ident($($output:ident)?) at $offset:expr;)*) => {$(
        pub fn $get(&self $(, $output: usize)?) -> &[f64] {
            self.values.col_as_slice(self.width + $offset)
        }

        pub fn $get_mut(&mut self $(, $output: usize)?) -> &mut [f64] {
            self.values.col_as_slice_mut(self.width + $offset)
        }
    )*};
}

impl Points {
    columns! {
        variance, variance_mut() at 0;
        noise, noise_mut() at 1;
        mean, mean_mut(output) at 2 + 2 * output;
        scale, scale_mut(output) at 3 + 2 * output;
    }

    pub fn len(&self) -> usize {
        self.values.nrows()
    }

    pub fn zeroed(&self) -> Adjoints {
        Self { values: Mat::zeros(self.len(), self.values.ncols()), width: self.width, faults: vec![] }
    }

    pub fn checked(self) -> Result<Self> {
        self.faults.first().map_or(Ok(()), |&(row, cause)| Err(Error::Row { row, cause })).map(|()| self)
    }

    /// Each reading less its mean, in the kernel's units, or zero for an output that was not read.
    pub fn residuals(&self, y: MatRef<'_, f64>) -> Mat<f64> {
        Mat::from_fn(y.nrows(), y.ncols(), |row, output| {
            let y = y[(row, output)];
            if y.is_nan() { 0.0 } else { (y - self.mean(output)[row]) / self.scale(output)[row] }
        })
    }
}

#[inline(always)]
fn add_signed(sum: &mut [f64], sign: f64, terms: &[f64]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += sign * term);
}

fn tiles(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(TILE).map(move |start| start..len.min(start + TILE))
}

/// Copies rows of a matrix into the machine's varying inputs, from number `first` on.
#[inline(always)]
fn load(machine: &mut Machine, first: usize, from: MatRef<'_, f64>, rows: &Range<usize>) {
    for (input, column) in from.subrows(rows.start, rows.len()).col_iter().enumerate() {
        machine.input(first + input).iter_mut().zip(column.iter()).for_each(|(lane, value)| *lane = *value);
    }
}

/// For each tile of `rows` and each of the `columns`, readies the machine and shows `visit` the tile, the
/// column and the lanes. With `below_diagonal`, those are only the lanes past the column's own row.
#[inline(always)]
fn sweep(
    machine: &mut Machine,
    theta: &[f64],
    [rows, columns]: [&Points; 2],
    below_diagonal: bool,
    mut visit: impl FnMut(&mut Machine, &Range<usize>, usize, Range<usize>),
) {
    machine.set_uniform(0, theta.iter().copied());
    let (rows, columns) = (rows.values.subcols(0, rows.width), columns.values.subcols(0, columns.width));
    for tile in tiles(rows.nrows()) {
        load(machine, 0, rows, &tile);
        for column in 0..if below_diagonal { tile.end - 1 } else { columns.nrows() } {
            let first = if below_diagonal { (column + 1).saturating_sub(tile.start) } else { 0 };
            machine.set_uniform(theta.len(), columns.row(column).iter().copied());
            visit(machine, &tile, column, first..tile.len());
        }
    }
}

impl Prior {
    pub fn points(&self, theta: &[f64], x: MatRef<'_, f64>) -> Points {
        let columns = self.width + 2 + 2 * self.outputs;
        let mut points = Points { values: Mat::zeros(x.nrows(), columns), width: self.width, faults: vec![] };
        let mut machine = Machine::new(&self.point);
        machine.set_uniform(0, theta.iter().copied());
        for tile in tiles(x.nrows()) {
            let lanes = 0..tile.len();
            load(&mut machine, 0, x, &tile);
            machine.run(lanes.clone());
            let finite =
                (0..columns).map(|output| (output, (kriglet::Range::Finite, kriglet::Error::NonFinite)));
            for (output, (range, error)) in (columns..).zip(self.guards.iter().copied()).chain(finite) {
                let values = tile.clone().zip(machine.output(output, lanes.clone()));
                points.faults.extend(
                    values.filter(|&(_, &value)| !range.contains(value)).map(|(row, _)| (row, error)),
                );
            }
            for column in 0..columns {
                points.values.col_as_slice_mut(column)[tile.clone()]
                    .copy_from_slice(machine.output(column, lanes.clone()));
            }
        }
        points.faults.sort_by_key(|fault| fault.0);
        points.faults.dedup_by_key(|fault| fault.0);
        points
    }

    fn fill(&self, theta: &[f64], sides: [&Points; 2], below_diagonal: bool, mut into: MatMut<'_, f64>) {
        sweep(&mut Machine::new(&self.pair), theta, sides, below_diagonal, |machine, tile, column, lanes| {
            machine.run(lanes.clone());
            let column = faer::prelude::ReborrowMut::rb_mut(&mut into)
                .col_mut(column)
                .try_as_col_major_mut()
                .expect("columns are contiguous");
            column.as_slice_mut()[tile.start + lanes.start..tile.end]
                .copy_from_slice(machine.output(0, lanes));
        });
    }

    /// Writes the lower triangle of the points' covariance, without noise.
    pub fn lower_gram(&self, theta: &[f64], points: &Points, mut into: MatMut<'_, f64>) {
        points.variance().iter().enumerate().for_each(|(i, &variance)| into[(i, i)] = variance);
        self.fill(theta, [points, points], true, into);
    }

    pub fn cross(&self, theta: &[f64], rows: &Points, columns: &Points) -> Mat<f64> {
        let mut cross = Mat::zeros(rows.len(), columns.len());
        self.fill(theta, [rows, columns], false, cross.as_mut());
        cross
    }

    /// A pivoted Cholesky factorisation: picks the row that those so far explain least, until they leave
    /// `tolerance` of the noise's variance on average or there are `most`. Gives the rows and the factor.
    pub fn pivots(
        &self,
        theta: &[f64],
        x: MatRef<'_, f64>,
        most: usize,
        tolerance: f64,
        against: Against,
    ) -> Result<(Vec<usize>, Mat<f64>)> {
        let points = self.points(theta, x).checked()?;
        let (mut rows, mut unexplained, mut factor) =
            (Vec::new(), points.variance().to_vec(), Mat::<f64>::zeros(x.nrows(), most));
        for column in 0..most {
            let shares = |floor: f64| {
                let rows = unexplained.iter().zip(points.noise());
                rows.map(move |(rest, noise)| rest / (noise * noise + floor + 1e-300))
            };
            let floor = match against {
                Against::Noise => 0.0,
                Against::NoiseAndTheRest => unexplained.iter().sum::<f64>().max(0.0) / x.nrows() as f64,
            };
            let pivot = crate::spread::least(shares(floor).map(|share| -share));
            let is_rounding = unexplained[pivot] <= 1e-14 * points.variance()[pivot];
            if column > 0 && (is_rounding || shares(0.0).sum::<f64>() < tolerance * x.nrows() as f64) {
                break;
            }
            let (done, covariances) = (
                factor.subcols(0, column),
                self.cross(theta, &points, &self.points(theta, x.subrows(pivot, 1))),
            );
            let next = (covariances.col(0) - done * done.row(pivot).transpose()) / unexplained[pivot].sqrt();
            unexplained.iter_mut().zip(next.iter()).for_each(|(rest, entry)| *rest -= entry * entry);
            factor.col_mut(column).copy_from(next);
            rows.push(pivot);
        }
        factor.truncate(x.nrows(), rows.len());
        Ok((rows, factor))
    }
}

impl Learner {
    /// Passes the gradient with respect to a covariance matrix back to θ and to the points of its rows and
    /// of its columns. No matrix of derivatives is ever formed. With no `columns` the matrix is the part of
    /// the rows' own covariance that lies below the diagonal.
    pub fn pull_back_pairs(
        &self,
        theta: &[f64],
        seeds: MatRef<'_, f64>,
        (rows, row_adjoints): (&Points, &mut Adjoints),
        mut columns: Option<(&Points, &mut Adjoints)>,
        gradient: &mut [f64],
    ) {
        let (width, targets) = (self.prior.width, &self.pair.targets);
        let (sides, below_diagonal) =
            ([rows, columns.as_ref().map_or(rows, |columns| columns.0)], columns.is_none());
        let mut machine = Machine::new(&self.pair.program);
        let mut theta_lanes = vec![[0.0; TILE]; targets.partition_point(|&(target, _)| target < theta.len())];
        with_simd(
            pulp::Arch::new(),
            #[inline(always)]
            || {
                sweep(
                    &mut machine,
                    theta,
                    sides,
                    below_diagonal,
                    #[inline(always)]
                    |machine, tile, column, lanes| {
                        let span = tile.start + lanes.start..tile.end;
                        let seeds =
                            seeds.col(column).try_as_col_major().expect("columns are contiguous").as_slice();
                        machine.input(width)[lanes.clone()].copy_from_slice(&seeds[span.clone()]);
                        machine.run(lanes.clone());
                        for (output, &(target, sign)) in targets.iter().enumerate() {
                            let slopes = machine.output(output, lanes.clone());
                            match target.checked_sub(theta.len()) {
                                None => add_into(&mut theta_lanes[output][lanes.clone()], slopes),
                                Some(feature) if feature < width => {
                                    let adjoints =
                                        columns.as_mut().map_or(&mut *row_adjoints, |columns| columns.1);
                                    adjoints.values[(column, feature)] += sign * total(slopes);
                                }
                                Some(feature) => add_signed(
                                    &mut row_adjoints.values.col_as_slice_mut(feature - width)[span.clone()],
                                    sign,
                                    slopes,
                                ),
                            }
                        }
                    },
                );
            },
        );
        targets
            .iter()
            .zip(&theta_lanes)
            .for_each(|(&(target, sign), lanes)| gradient[target] += sign * total(lanes));
    }

    /// Passes the gradient with respect to points back to θ, and returns the gradient with respect to `x`.
    pub fn pull_back_points(
        &self,
        theta: &[f64],
        x: MatRef<'_, f64>,
        adjoints: &Adjoints,
        gradient: &mut [f64],
    ) -> Mat<f64> {
        let (mut machine, mut by_input) =
            (Machine::new(&self.point.program), Mat::zeros(x.nrows(), x.ncols()));
        machine.set_uniform(0, theta.iter().copied());
        for tile in tiles(x.nrows()) {
            load(&mut machine, 0, x, &tile);
            load(&mut machine, x.ncols(), adjoints.values.as_ref(), &tile);
            machine.run(0..tile.len());
            for (output, &(target, sign)) in self.point.targets.iter().enumerate() {
                let slopes = machine.output(output, 0..tile.len());
                match target.checked_sub(theta.len()) {
                    None => gradient[target] += sign * total(slopes),
                    Some(input) => {
                        add_signed(&mut by_input.col_as_slice_mut(input)[tile.clone()], sign, slopes)
                    }
                }
            }
        }
        by_input
    }
}
