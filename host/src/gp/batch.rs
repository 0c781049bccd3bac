//! Readings as a GP takes them, of which some may lack an output.

use faer::Mat;

use super::{Frame, Prior, WeightedPoints};
use crate::table::Dataset;
use crate::{Error, Result};

/// A noise under which a reading says nothing.
pub const BOUNDLESS: f64 = 1e100;

/// Readings in a [`Frame`].
#[derive(Clone, Debug)]
pub struct Batch {
    pub x: Mat<f64>,
    /// NaN where a row lacks an output.
    pub y: Mat<f64>,
    /// Each reading's own noise, in the units of the first output, where it is known.
    pub noise: Option<Vec<f64>>,
}

/// The outputs that were read at the same rows.
pub struct Group {
    pub rows: Vec<usize>,
    /// Those rows, with NaN for every other output.
    pub batch: Batch,
}

impl Batch {
    pub fn new(data: &Dataset, frame: &Frame) -> Result<Self> {
        let targets = data.targets.columns();
        let y = Mat::from_fn(data.inputs.len(), targets.len(), |row, output| {
            frame.warp(output).warp(targets[output][row])
        });
        let warped = |(row, &noise): (usize, &f64)| match frame.warp(0).warp_noise(y[(row, 0)], noise) {
            noise if noise.is_nan() => Err(Error::Input(format!(
                "{}: its noise is that of `{}`, which it lacks",
                data.inputs.describe(row),
                data.targets.names()[0]
            ))),
            noise => Ok(noise),
        };
        let noise =
            data.noise.as_ref().map(|noise| noise.columns()[0].iter().enumerate().map(warped).collect());
        Ok(Self { x: frame.select(&data.inputs)?, noise: noise.transpose()?, y })
    }

    pub fn len(&self) -> usize {
        self.x.nrows()
    }

    fn noise_under(&self, prior: &Prior, theta: &[f64]) -> Vec<f64> {
        self.noise.clone().unwrap_or_else(|| prior.points(theta, self.x.as_ref()).noise().to_vec())
    }

    /// These readings and then `later`. If only some have a noise of their own, the others get the prior's.
    pub fn joined(&self, later: &Self, prior: &Prior) -> Self {
        Self {
            x: faer::concat![[self.x], [later.x]],
            y: faer::concat![[self.y], [later.y]],
            noise: (self.noise.is_some() || later.noise.is_some())
                .then(|| [self, later].map(|batch| batch.noise_under(prior, &[])).concat()),
        }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let pick =
            |from: &Mat<f64>| Mat::from_fn(rows.len(), from.ncols(), |row, column| from[(rows[row], column)]);
        Self {
            x: pick(&self.x),
            y: pick(&self.y),
            noise: self.noise.as_ref().map(|noise| rows.iter().map(|&row| noise[row]).collect()),
        }
    }

    pub fn has_gaps(&self) -> bool {
        !self.y.is_all_finite()
    }

    /// The outputs that a batch with no gaps, or a group's, has readings of.
    pub fn outputs(&self) -> impl Iterator<Item = usize> {
        (0..self.y.ncols()).filter(|&output| !self.y[(0, output)].is_nan())
    }

    /// The outputs by the rows that they were read at, those with the most rows first.
    pub fn groups(&self) -> Vec<Group> {
        let rows_of = |output| (0..self.len()).filter(|&row| !self.y[(row, output)].is_nan()).collect();
        let all: Vec<Vec<usize>> = (0..self.y.ncols()).map(rows_of).collect();
        let group = |(_, rows): (usize, &Vec<usize>)| {
            let mut batch = self.select(rows);
            (0..all.len())
                .filter(|&other| all[other] != *rows)
                .for_each(|other| batch.y.col_mut(other).fill(f64::NAN));
            Group { rows: rows.clone(), batch }
        };
        let firsts = all
            .iter()
            .enumerate()
            .filter(|&(output, rows)| !rows.is_empty() && !all[..output].contains(rows));
        let mut groups: Vec<Group> = firsts.map(group).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.rows.len()));
        groups
    }

    /// One basis for all the outputs, and their log likelihood. `condition` gives those for readings with no gaps, which
    /// are the batch's rows that it is told of. Each output's mean has all of its own readings. The outputs share
    /// a factor, so only the rows that have them all narrow the error bars.
    pub fn shared_basis(
        &self,
        prior: &Prior,
        theta: &[f64],
        condition: impl Fn(&Self, &[usize]) -> Result<(WeightedPoints, f64)>,
    ) -> Result<(WeightedPoints, f64)> {
        let mut noise = self.noise_under(prior, theta);
        (0..self.len())
            .filter(|&row| !self.y.row(row).is_all_finite())
            .for_each(|row| noise[row] = BOUNDLESS);
        let blank = Self { x: self.x.clone(), y: Mat::zeros(self.len(), self.y.ncols()), noise: Some(noise) };
        let (mut basis, mut log_likelihood) = (condition(&blank, &Vec::from_iter(0..self.len()))?.0, 0.0);
        basis.weights.fill(0.0);
        for Group { rows, batch } in self.groups() {
            let (own, likelihood) = condition(&batch, &rows)?;
            basis.weights += own.weights;
            log_likelihood += likelihood;
        }
        Ok((basis, log_likelihood))
    }
}
