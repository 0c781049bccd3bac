//! Checks a chip's answers against the host's.

use faer::MatRef;
use kriglet::Prediction;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::form::Replayed;
use super::format::Format;
use crate::expr::rounded;
use crate::fit::Coarsening;
use crate::gp::{Answers, Filter, Frame, Posterior};
use crate::model::Input;
use crate::table::Rows;
use crate::{Model, Result};

/// A chip agrees with the host when its mean, `std` and `latent_std` are each within this share of the host's
/// `std`.
pub const TOLERANCE: f64 = 0.05;
/// Rounding differs from query to query, so the worst that a search finds must pass with room for the rest.
pub const WITH_ROOM: f64 = 0.8 * TOLERANCE;

/// The largest error of a chip's answer, as a share of the host's `std`.
pub fn disagreement(chip: &Prediction<f64>, host: &Prediction<f64>, mean_only: bool) -> f64 {
    Coarsening::default().disagreement(&[*chip], &[*host], mean_only)
}

/// The least and the most that the chip's mean, `std` and `latent_std` may be.
pub type Bounds = [[f64; 2]; 3];

/// A coarsened table's standard deviations widen to cover its error.
impl Coarsening {
    /// Whether the table must agree as any export does.
    pub fn is_none(&self) -> bool {
        self.errors.is_empty() && self.share == 0.0
    }

    /// The error that is allowed where the host has this `std`.
    pub(crate) fn error(&self, output: usize, std: f64) -> f64 {
        self.errors.get(output).or(self.errors.first()).map_or(0.0, |&error| error).max(self.share * std)
    }

    /// The error that is allowed, in words.
    pub fn allowed(&self) -> String {
        let errors = self.errors.iter().map(|&error| rounded(error, 3)).collect::<Vec<_>>().join(", ");
        let errors =
            if self.errors.len() > 1 { format!("({errors}) for each output in turn") } else { errors };
        match (errors.is_empty(), self.share > 0.0) {
            (false, false) => errors,
            (true, _) => format!("{} times the model's std", rounded(self.share, 2)),
            (false, true) => {
                format!("the larger of {errors} and {} times the model's std", rounded(self.share, 2))
            }
        }
    }

    /// What an `error` from [`disagreement`](Self::disagreement) means, in words.
    pub(crate) fn describe(&self, error: f64) -> String {
        match self.is_none() {
            true => format!(
                "largest error against the host: {:.1}% of its std, where {}% is allowed",
                100.0 * error,
                100.0 * TOLERANCE
            ),
            false => format!(
                "largest error against the host: {:.0}% of what is allowed, which is {}",
                100.0 * error / TOLERANCE,
                self.allowed()
            ),
        }
    }

    /// For each output.
    pub(crate) fn bounds(&self, host: &[Prediction<f64>]) -> Vec<Bounds> {
        let bounds = |(output, host): (usize, &Prediction<f64>)| {
            let (near, error) = (TOLERANCE * host.std, self.error(output, host.std));
            let covering = |own: f64| {
                let widened = own.hypot(error);
                [
                    if error > 0.0 { error.max(widened - near) } else { widened - near },
                    widened + near + error / 2.0,
                ]
            };
            [
                [host.mean - near.max(error), host.mean + near.max(error)],
                covering(host.std),
                covering(host.latent_std),
            ]
        };
        host.iter().enumerate().map(bounds).collect()
    }

    /// The largest error of a chip's answers, on a scale where [`TOLERANCE`] is all that is allowed.
    pub(crate) fn disagreement(
        &self,
        chip: &[Prediction<f64>],
        host: &[Prediction<f64>],
        mean_only: bool,
    ) -> f64 {
        // About the host's mean, so that a large one costs the bounds no digits.
        let about = |(answer, host): (&Prediction<f64>, &Prediction<f64>)| Prediction {
            mean: answer.mean - host.mean,
            ..*answer
        };
        let [chip, host] =
            [chip, host].map(|answers| answers.iter().zip(host).map(about).collect::<Vec<_>>());
        TOLERANCE * miss(&chip, &self.bounds(&host), mean_only)
    }
}

/// How far any answer is from the middle of its bounds, where 1 is at a bound.
pub fn miss(chip: &[Prediction<f64>], bounds: &[Bounds], mean_only: bool) -> f64 {
    let of_output = |(chip, bounds): (&Prediction<f64>, &Bounds)| {
        let values = [chip.mean, chip.std, chip.latent_std].into_iter().zip(*bounds).take(if mean_only {
            1
        } else {
            3
        });
        values.map(|(value, [low, high])| 2.0 * (value - low.midpoint(high)).abs() / (high - low))
    };
    chip.iter()
        .zip(bounds)
        .flat_map(of_output)
        .map(|miss| if miss.is_nan() { f64::INFINITY } else { miss })
        .fold(0.0, f64::max)
}

/// Inputs with the host's answers at them: the readings, points across their range, and points up to one span
/// beyond it. Points outside the domain of a warp are left out.
pub struct Probes<'a> {
    pub list: Vec<Probe>,
    inputs: &'a [Input],
    host: &'a dyn Reference,
    /// The one output that they are for, unless they are for all.
    output: Option<usize>,
}

#[derive(Clone)]
pub struct Probe {
    pub row: Vec<f64>,
    pub host: Vec<Prediction<f64>>,
    pub outside: bool,
}

/// The answers that a chip is held to, in the targets' own units.
pub trait Reference: Sync {
    fn frame(&self) -> &Frame;

    fn reference_at(&self, x: MatRef<'_, f64>) -> Vec<Answers>;

    /// The same at rows whose labels are numbered as the model's are.
    fn reference(&self, rows: &Rows) -> Result<Vec<Answers>> {
        Ok(self.reference_at(self.frame().select(rows)?.as_ref()))
    }
}

/// With no noise the host's `std` is zero at each reading, which no arithmetic can meet. An export of such a model
/// therefore has this noise, a small share of the prior's usual standard deviation.
pub fn stand_in_noise(posterior: &Posterior) -> Option<f64> {
    const SHARE: f64 = 1e-5;
    let points = posterior.prior.points(&[], posterior.basis.x.as_ref());
    let has_none = points.noise().iter().all(|&noise| noise == 0.0);
    has_none.then(|| SHARE * crate::spread::median(points.variance()).sqrt() + f64::MIN_POSITIVE)
}

fn with_some_noise(posterior: &Posterior, x: MatRef<'_, f64>) -> Vec<Answers> {
    posterior.predict(x, stand_in_noise(posterior).map(|noise| vec![noise; x.nrows()]).as_deref())
}

impl Reference for Posterior {
    fn frame(&self) -> &Frame {
        &self.prior.frame
    }

    fn reference_at(&self, x: MatRef<'_, f64>) -> Vec<Answers> {
        self.frame().unwarped(with_some_noise(self, x))
    }
}

impl Reference for Filter {
    fn frame(&self) -> &Frame {
        &self.prior.frame
    }

    fn reference_at(&self, x: MatRef<'_, f64>) -> Vec<Answers> {
        self.frame().unwarped(self.predict(x))
    }
}

impl Reference for Model {
    fn frame(&self) -> &Frame {
        self.posterior.frame()
    }

    fn reference_at(&self, x: MatRef<'_, f64>) -> Vec<Answers> {
        self.unbounded_answers(x, with_some_noise)
    }
}

impl<'a> Probes<'a> {
    /// `host` is the model, or for a kernel sum the posterior of its one kernel.
    pub fn new(model: &'a Model, host: &'a dyn Reference) -> Result<Self> {
        const DRAWS: u32 = 600;
        let (readings, inputs, mut rng) =
            (model.readings().inputs, model.inputs(), Xoshiro256PlusPlus::seed_from_u64(0));
        let mut rows: Vec<Vec<f64>> = (0..readings.len())
            .map(|row| readings.columns().iter().map(|column| column[row]).collect())
            .collect();
        let at = |input: &Input, share: f64| match input.low + share * input.span() {
            _ if input.high == input.low && (0.0..=1.0).contains(&share) => input.low,
            x if !input.labels.is_empty() => x.round().clamp(input.low, input.high),
            x => x,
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
        Self { list: vec![], inputs, host, output: None }.at(rows)
    }

    /// The probes at these rows instead.
    fn at(&self, mut rows: Vec<Vec<f64>>) -> Result<Self> {
        rows.retain(|row| row.iter().all(|x| x.is_finite()));
        let answers = self.host.reference(&Rows::new(&self.host.frame().columns, &rows)?)?;
        let probe = |(row, host): (Vec<f64>, kriglet::Result<Vec<_>>)| {
            let is_outside =
                |(x, input): (&f64, &Input)| !input.ignored && !(input.low..=input.high).contains(x);
            let (outside, host) = (row.iter().zip(self.inputs).any(is_outside), host.ok()?);
            Some(Probe { row, host: self.output.map(|output| vec![host[output]]).unwrap_or(host), outside })
        };
        Ok(Self { list: rows.into_iter().zip(answers).filter_map(probe).collect(), ..*self })
    }

    /// About `count` of these probes, with another reference's answers for one output.
    pub fn again<'b>(&'b self, count: usize, host: &'b dyn Reference, output: usize) -> Result<Probes<'b>> {
        // An odd stride meets each kind of probe.
        let rows = self.list.iter().step_by((self.list.len() / count) | 1).map(|probe| probe.row.clone());
        Probes { list: vec![], inputs: self.inputs, host, output: Some(output) }.at(rows.collect())
    }

    /// The largest disagreement that a search finds, unless it is above `limit`.
    ///
    /// Rounding is a noise whose size changes slowly across the inputs. So each round tries new queries around the
    /// worst so far, which finds where it is largest and then samples it there.
    pub fn worst(&self, chip: &Replayed, format: &Format, limit: f64) -> Option<f64> {
        /// Probes this far inside the limit leave no doubt.
        const CLEAR: f64 = 0.25;
        let (mut worst, mut rng) = (self.errors(chip, format, limit)?, Xoshiro256PlusPlus::seed_from_u64(1));
        for seeds in [48, 12, 4] {
            worst.sort_by(|a, b| b.0.total_cmp(&a.0));
            worst.truncate(seeds);
            if worst.first().is_none_or(|(error, _)| *error < CLEAR * limit) {
                break;
            }
            let draws = worst.iter().cycle().take(self.list.len().clamp(256, 1536));
            let near = self.at(draws.map(|(_, row)| self.near(row, &mut rng)).collect()).ok()?;
            worst.extend(near.errors(chip, format, limit)?);
        }
        Some(worst.iter().map(|(error, _)| *error).fold(0.0, f64::max))
    }

    /// Each probe's error and its row, unless one is above `limit`. Beyond the readings the chip may refuse a point.
    fn errors(&self, chip: &Replayed, format: &Format, limit: f64) -> Option<Vec<(f64, Vec<f64>)>> {
        let error = |probe: &Probe| {
            let error = match chip(&probe.row).and_then(|answers| format.precision.carried_answers(answers)) {
                Ok(answers) => Coarsening::default().disagreement(&answers, &probe.host, format.mean_only),
                Err(_) if probe.outside => 0.0,
                Err(_) => f64::INFINITY,
            };
            (error <= limit).then(|| (error, probe.row.clone()))
        };
        self.list.par_iter().map(error).collect()
    }

    /// A row up to a fifth of a span from this one, and within one span of the readings. Its labels stay.
    fn near(&self, row: &[f64], rng: &mut impl RngExt) -> Vec<f64> {
        let reach = 0.2 * 10f64.powf(rng.random_range(-4.0..0.0));
        let moved = |(&x, input): (&f64, &Input)| match input.span() {
            _ if input.high == input.low || !input.labels.is_empty() => x,
            span => {
                (x + span * reach * rng.random_range(-1.0..1.0)).clamp(input.low - span, input.high + span)
            }
        };
        row.iter().zip(self.inputs).map(moved).collect()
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
