//! Checks a chip's answers against the host's.

use kriglet::Prediction;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::Precision;
use super::layout::Replayed;
use crate::gp::Posterior;
use crate::model::Input;
use crate::table::Rows;
use crate::{Model, Result};

/// A chip agrees with the host when its mean, `std` and `latent_std` are each within this share of the host's
/// `std`.
pub const TOLERANCE: f64 = 0.05;
/// Rounding differs from point to point, so the probes must pass with room for those in between.
pub const WITH_ROOM: f64 = 0.8 * TOLERANCE;

/// The largest error of a chip's answer, as a share of the host's `std`.
pub fn disagreement(chip: &Prediction<f64>, host: &Prediction<f64>, mean_only: bool) -> f64 {
    let errors = [chip.mean - host.mean, chip.std - host.std, chip.latent_std - host.latent_std];
    errors[..if mean_only { 1 } else { 3 }]
        .iter()
        .map(|error| if error.is_nan() { f64::INFINITY } else { error.abs() / host.std })
        .fold(0.0, f64::max)
}

/// Inputs with the host's answers at them: the readings, points across their range, and points up to one span
/// beyond it. Points outside the domain of a warp are left out.
pub struct Probes {
    pub list: Vec<Probe>,
}

#[derive(Clone)]
pub struct Probe {
    pub row: Vec<f64>,
    pub host: Vec<Prediction<f64>>,
    pub outside: bool,
}

impl Posterior {
    /// The answers that a chip is held to. With no noise the host's `std` is zero at each reading, which no
    /// arithmetic can meet, so there it counts as a small share of the prior's.
    pub(crate) fn reference(&self, rows: &Rows) -> Result<Vec<kriglet::Result<Vec<Prediction<f64>>>>> {
        const LEAST_SHARE: f64 = 1e-5;
        let (prior, x) = (&self.prior, self.prior.frame.select(rows)?);
        let points = prior.points(&[], x.as_ref());
        let floor = |(&noise, variance): (&f64, &f64)| {
            if noise > 0.0 { noise } else { LEAST_SHARE * variance.sqrt() + f64::MIN_POSITIVE }
        };
        let noise: Vec<f64> = points.noise().iter().zip(points.variance()).map(floor).collect();
        Ok(self.predict(x.as_ref(), Some(&noise)))
    }
}

impl Probes {
    pub fn new(model: &Model) -> Result<Self> {
        const DRAWS: u32 = 600;
        let (readings, inputs, mut rng) =
            (model.readings().inputs, model.inputs(), Xoshiro256PlusPlus::seed_from_u64(0));
        let mut rows: Vec<Vec<f64>> = (0..readings.len())
            .map(|row| readings.columns().iter().map(|column| column[row]).collect())
            .collect();
        let at = |input: &Input, share: f64| {
            let span =
                if input.high > input.low { input.high - input.low } else { 1e-3 * input.low.abs().max(1.0) };
            if input.high == input.low && (0.0..=1.0).contains(&share) {
                input.low
            } else {
                input.low + share * span
            }
        };
        for draw in 0..=DRAWS {
            for (from, to) in [(0.0, 1.0), (-1.0, 2.0)] {
                // Along one input from a reading, which keeps the others valid, and then anywhere in the box.
                let (mut moved, input) =
                    (rows[rng.random_range(0..readings.len())].clone(), draw as usize % inputs.len());
                moved[input] = at(&inputs[input], from + (to - from) * f64::from(draw) / f64::from(DRAWS));
                rows.extend([
                    moved,
                    inputs.iter().map(|input| at(input, rng.random_range(from..to))).collect(),
                ]);
            }
        }
        rows.retain(|row| row.iter().all(|x| x.is_finite()));
        let answers = model.posterior.reference(&Rows::new(&model.input_names(), &rows)?)?;
        let probe = |(row, host): (Vec<f64>, kriglet::Result<_>)| {
            let outside = row
                .iter()
                .zip(inputs)
                .any(|(x, input)| !input.ignored && !(input.low..=input.high).contains(x));
            Some(Probe { row, host: host.ok()?, outside })
        };
        Ok(Self { list: rows.into_iter().zip(answers).filter_map(probe).collect() })
    }

    /// About `count` of these probes, with another posterior's answers for one output.
    pub fn again(&self, count: usize, host: &Posterior, output: usize) -> Result<Self> {
        // An odd stride meets each kind of probe.
        let some: Vec<&Probe> = self.list.iter().step_by((self.list.len() / count) | 1).collect();
        let rows =
            Rows::new(&host.prior.frame.columns, &some.iter().map(|probe| &probe.row).collect::<Vec<_>>())?;
        let probe = |(probe, host): (&Probe, kriglet::Result<Vec<_>>)| {
            Some(Probe { host: vec![host.ok()?[output]], ..probe.clone() })
        };
        Ok(Self { list: some.into_iter().zip(host.reference(&rows)?).filter_map(probe).collect() })
    }

    /// The largest disagreement, unless it is above `limit`. Beyond the readings the chip may refuse a point.
    pub fn worst(&self, chip: &Replayed, precision: Precision, mean_only: bool, limit: f64) -> Option<f64> {
        let error = |probe: &Probe| {
            let carry = |answer: Prediction<f64>| {
                let [mean, std, latent_std] =
                    [answer.mean, answer.std, answer.latent_std].map(|value| precision.carried(value));
                if (mean + std).is_finite() {
                    Ok(Prediction { mean, std, latent_std })
                } else {
                    Err(kriglet::Error::NonFinite)
                }
            };
            let error = match chip(&probe.row)
                .and_then(|answers| answers.into_iter().map(carry).collect::<Result<Vec<_>, _>>())
            {
                Ok(answers) => answers
                    .iter()
                    .zip(&probe.host)
                    .map(|(chip, host)| disagreement(chip, host, mean_only))
                    .fold(0.0, f64::max),
                Err(_) if probe.outside => 0.0,
                Err(_) => f64::INFINITY,
            };
            (error <= limit).then_some(error)
        };
        self.list.par_iter().map(error).try_reduce(|| 0.0, |a, b| Some(a.max(b)))
    }

    /// A few probes from those inside the range of the readings, or from those beyond it. The golden ratio
    /// spreads any first few of them well.
    pub fn few(&self, count: u32, outside: bool) -> impl Iterator<Item = &Probe> {
        let pool: Vec<&Probe> = self.list.iter().filter(|probe| probe.outside == outside).collect();
        (1..=count).filter_map(move |index| {
            pool.get(((f64::from(index) * 0.618_034).fract() * pool.len() as f64) as usize).copied()
        })
    }
}
