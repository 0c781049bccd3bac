//! Which few settings tell most about a new unit.

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::gp::Prior;
use crate::spread::least;
use crate::table::Dataset;

/// What the sweeps of several units say about the next one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Family {
    /// The column that named the units.
    pub column: String,
    /// How many there were.
    pub units: usize,
    /// The settings to measure a unit at, the most telling first.
    pub plan: Vec<Setting>,
}

/// One row of the sweeps, and what is known of a unit once it is measured there and at the settings before.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    /// The row's inputs.
    pub inputs: Vec<f64>,
    /// Its targets.
    pub targets: Vec<f64>,
    /// The first output's `std`, as a root mean square across the sweeps.
    pub usual_std: f64,
    /// The largest such `std`.
    pub largest_std: f64,
}

/// The covariance of a new unit's own part among the candidates, and their noise.
struct Unknown<'a> {
    covariance: Mat<f64>,
    noise: &'a [f64],
}

impl Unknown<'_> {
    fn after(&self, measured: &[usize]) -> Self {
        let mut covariance = self.covariance.clone();
        for &row in measured {
            let column =
                covariance.subcols(row, 1) / (covariance[(row, row)] + self.noise[row].powi(2)).sqrt();
            covariance -= &column * column.transpose();
        }
        Self { covariance, ..*self }
    }

    /// The sum of the squared variances that one more reading would leave. Squares favour the worst places.
    fn left_by(&self, next: usize) -> f64 {
        let Self { covariance, noise } = self;
        let (column, spread) =
            (covariance.col_as_slice(next), covariance[(next, next)] + noise[next].powi(2));
        column
            .iter()
            .enumerate()
            .map(|(row, own)| (covariance[(row, row)] - own * own / spread).powi(2))
            .sum()
    }

    fn best_next(&self) -> usize {
        least((0..self.noise.len()).map(|next| self.left_by(next)))
    }

    /// A good set of `usual` rows, in the order in which they would be missed most, and then the best few more.
    fn order(&self, usual: usize, more: usize) -> Vec<usize> {
        let without =
            |rows: &[usize], place: usize| self.after(&[&rows[..place], &rows[place + 1..]].concat());
        let grow =
            |rows: &mut Vec<usize>, count| (0..count).for_each(|_| rows.push(self.after(rows).best_next()));
        let mut rows = Vec::new();
        grow(&mut rows, usual);
        // The first picks lie in the middle, which is a poor place once there are others.
        for place in (0..usual).cycle().take((4 * usual).min(60)) {
            rows[place] = without(&rows, place).best_next();
        }
        for kept in (1..usual).rev() {
            let loss = |place| {
                without(&rows[..=kept], place).covariance.diagonal().column_vector().squared_norm_l2()
            };
            let least_missed = least((0..=kept).map(loss));
            rows.swap(least_missed, kept);
        }
        grow(&mut rows, more);
        rows
    }
}

/// `prior` is that of a new unit.
pub fn plan(prior: &Prior, candidates: &Dataset) -> Result<Vec<Setting>> {
    let (rows, frame) = (candidates.inputs.len(), &prior.frame);
    let points = prior.points(&[], frame.select(&candidates.inputs)?.as_ref()).checked()?;
    let mut unknown = Unknown { covariance: prior.cross(&[], &points, &points), noise: points.noise() };
    let stretch = |row: usize| {
        let (warp, y) = (frame.warp(0), candidates.targets.columns()[0][row]);
        points.scale(0)[row] / warp.warp_noise(warp.warp(y), 1.0)
    };
    let order = unknown.order((3 * frame.used.len() + 3).min(21), 3);
    let setting = |next: usize| {
        unknown = unknown.after(&[next]);
        let std = |row: usize| {
            stretch(row) * (unknown.covariance[(row, row)].max(0.0) + unknown.noise[row].powi(2)).sqrt()
        };
        let [inputs, targets] = [&candidates.inputs, &candidates.targets]
            .map(|own| own.columns().iter().map(|column| column[next]).collect());
        let usual_std = ((0..rows).map(|row| std(row).powi(2)).sum::<f64>() / rows as f64).sqrt();
        Setting { inputs, targets, usual_std, largest_std: (0..rows).map(std).fold(0.0, f64::max) }
    };
    Ok(order.into_iter().map(setting).collect())
}
