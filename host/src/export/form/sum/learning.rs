//! Exports that keep learning on the device, and the rehearsal that shows their number type will do.

use faer::Mat;
use kriglet::number::Float;
use kriglet::parts::{Memory, Sizes, Tally, top_up_period};
use kriglet::{Adaptive, Gp, Inducing, WhenFull, adaptive_state, factor};

use super::{Arrays, Sum, widened, with_float};
use crate::export::Precision;
use crate::export::agreement::{Probes, WITH_ROOM};
use crate::export::form::Checked;
use crate::gp::{self, Batch, Information, Posterior};
use crate::table::Dataset;
use crate::{Error, Model, Result, limits};

/// How an export goes on learning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Learning {
    /// An exact GP on at most `size` readings, which starts from the model's last ones.
    Window {
        /// The most readings.
        size: usize,
        /// Which reading makes room for the next.
        drop: Leaving,
    },
    /// A compressed model that absorbs readings without limit.
    Adapt {
        /// What each reading multiplies the weight of all earlier ones by. At 1 nothing fades.
        forgetting: f64,
    },
}

/// Which reading a full window forgets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Leaving {
    /// The oldest, which follows drift
    #[default]
    Oldest,
    /// The one that adds least to those before it, which keeps the inputs covered
    LeastInformative,
}

impl Leaving {
    pub(in crate::export) fn when_full(self) -> WhenFull {
        match self {
            Self::Oldest => WhenFull::DropOldest,
            Self::LeastInformative => WhenFull::DropLeastInformative,
        }
    }
}

/// A rehearsal takes this many readings at most, and checks this many probes after each stage.
const REHEARSED: usize = 256;
/// The jitters to try in `f32`. Less lets rounding into φ, and more blurs the points.
const JITTERS: [f64; 4] = [1e-7, 1e-6, 1e-5, gp::JITTER];

impl Learning {
    /// The model that the device starts as, unless that is `model` itself.
    pub(in crate::export) fn start(self, model: &Model) -> Result<Option<Model>> {
        let refuse = |reason: &str| Err(Error::Export(reason.into()));
        match self {
            _ if model.is_on_top() => {
                refuse("a unit on top of a golden model cannot keep learning; fit it without --on-top")
            }
            Self::Window { size: 0, .. } => refuse("a window must hold at least one reading"),
            Self::Window { size, .. } => {
                limits::WINDOW.check(size)?;
                let readings = model.readings().complete()?;
                let rows = readings.inputs().len();
                model.on(&readings.select(&(rows.saturating_sub(size)..rows).collect::<Vec<_>>())).map(Some)
            }
            Self::Adapt { forgetting } if !(forgetting > 0.0 && forgetting <= 1.0) => {
                refuse("the forgetting must be above 0 and at most 1, such as 0.999")
            }
            Self::Adapt { .. } if !model.is_compressed() => refuse(
                "only a model on inducing points can adapt: fit it with --points M, or export this one with --window N",
            ),
            Self::Adapt { .. } => {
                limits::ADAPTED_POINTS.check(model.points()).and(model.readings().complete()).map(|_| None)
            }
        }
    }

    /// The sum with its learner, if that agrees with the host.
    pub(in crate::export) fn rehearse(
        self,
        model: &Model,
        checked: Checked<Sum>,
        probes: &Probes,
    ) -> Option<Checked<Sum>> {
        let sum = checked.form;
        let batch = Batch::new(&model.readings().complete().ok()?, &sum.prior.frame).ok()?;
        let (error, adapted) = match self {
            Self::Window { size, drop } => {
                (with_float!(sum, T => window::<T>(&sum, &batch, probes, size, drop))?, None)
            }
            Self::Adapt { forgetting } => {
                let batch =
                    batch.select(&(batch.len().saturating_sub(REHEARSED)..batch.len()).collect::<Vec<_>>());
                let jitters =
                    if sum.format.precision == Precision::Single { &JITTERS[..] } else { &[gp::JITTER] };
                jitters.iter().find_map(|&jitter| {
                    let sum = Sum {
                        adapted: Some(Information::new(&model.posterior, jitter).ok()?),
                        ..sum.clone()
                    };
                    let after = sum.after_adapting(model, &batch, forgetting).ok()?;
                    let stages = [(batch.select(&[]), &model.posterior), (batch.clone(), &after)];
                    Some((with_float!(sum, T => adapt::<T>(&sum, &stages, probes, forgetting))?, sum.adapted))
                })?
            }
        };
        Some(Checked { form: Sum { adapted, ..sum }, error: error.max(checked.error) })
    }

    /// The bytes of state that firmware must find room for, and the most that saving it can give.
    pub(in crate::export) fn bytes(self, sum: &Sum) -> [usize; 2] {
        let (word, tally) = with_float!(sum, T => (size_of::<T>(), size_of::<Tally<T>>()));
        let (state, saved) = match self {
            Self::Window { size, .. } => {
                let sizes = sum.window(size, sum.prior.outputs);
                (tally + word * sizes.words(), word * size * (sizes.inputs + sizes.outputs + 1))
            }
            Self::Adapt { .. } => {
                let points = sum.adapted.as_ref().map_or(0, |adapted| adapted.x.nrows());
                [2 * word * adaptive_state(points, sum.prior.outputs); 2].into()
            }
        };
        [state, kriglet::parts::SAVED_HEADER_BYTES + saved]
    }
}

impl Sum {
    fn window(&self, capacity: usize, outputs: usize) -> Sizes {
        Sizes { capacity, inputs: self.prior.frame.used.len(), outputs, width: self.prior.width }
    }

    /// The inducing points with their own factor, in place of the posterior.
    pub(in crate::export) fn inducing(&self, adapted: &Information) -> Self {
        let weights = Mat::zeros(adapted.x.nrows(), self.prior.outputs);
        Self {
            basis: gp::Inducing { x: adapted.x.clone(), weights, factor: adapted.factor.clone() },
            is_fixed: false,
            ..self.clone()
        }
    }

    /// The host's batch posterior, from the model's own readings and these.
    pub(in crate::export) fn after_adapting(
        &self,
        model: &Model,
        batch: &Batch,
        forgetting: f64,
    ) -> Result<Posterior> {
        // What forgetting leaves of the prior depends on the chip's own factor.
        let own = self.adapted.clone().filter(|_| forgetting < 1.0);
        let mut information = own.map_or_else(|| Information::new(&model.posterior, gp::JITTER), Ok)?;
        let (forgetting, period) = with_float!(self, T => fading::<T>(forgetting, model.points()));
        information.absorb(&self.prior, batch, forgetting, period)?;
        information.posterior(&self.prior)
    }

    /// Gives each reading of one output to `observe`, as the interface would carry it.
    fn feed<T: Float>(
        &self,
        batch: &Batch,
        output: usize,
        mut observe: impl FnMut(&crate::catalogue::List<T>, &[T; 1], Option<T>) -> kriglet::Result,
    ) -> Option<()> {
        let mut row = self.format.origins.clone();
        (0..batch.len()).try_for_each(|index| {
            let used = self.prior.frame.used.iter().zip(batch.x.row(index).iter());
            used.for_each(|(&(column, origin), x)| row[column] = x + origin);
            let (frame, warped) = (&self.prior.frame, batch.y[(index, output)]);
            let y = frame
                .warp(output)
                .warp(T::of(self.format.precision.carried(frame.warp(output).unwarp(warped))));
            observe(&self.input(&row), &[y], batch.noise.as_ref().map(|noise| T::of(noise[index]))).ok()
        })
    }

    /// The largest error of one output against `host`.
    fn error_of<T: Float>(
        &self,
        (probes, host, output): (&Probes, &Posterior, usize),
        predict: impl Fn(&crate::catalogue::List<T>) -> kriglet::Result<kriglet::Prediction<T>> + Sync,
    ) -> Option<f64> {
        let chip = |row: &[f64]| {
            Ok(vec![widened(self.prior.frame.warp(output).prediction(predict(&self.input(row))?)?)])
        };
        probes.again(REHEARSED, host, output).ok()?.worst(&chip, &self.format, WITH_ROOM)
    }
}

/// The forgetting as the chip rounds it, and its period.
fn fading<T: Float>(forgetting: f64, points: usize) -> (f64, usize) {
    (T::of(forgetting).into(), top_up_period(T::of(forgetting), points))
}

/// Fills a window, turns it over once, and then has the sensor stick at its last reading.
fn window<T: Float>(sum: &Sum, batch: &Batch, probes: &Probes, size: usize, drop: Leaving) -> Option<f64> {
    const PAIRS: usize = factor::pairs(limits::WINDOW.most);
    let count = batch.len();
    let has_noise = sum.prior.points(&[], batch.x.as_ref()).noise().iter().all(|&noise| noise > 0.0);
    let stages = [(0..count).collect(), (0..size).map(|step| step % count).collect(), vec![count - 1; size]];
    let of_output = |output: usize| {
        let (sizes, mut tally, mut held) = (sum.window(size, 1), Tally::EMPTY, Vec::new());
        let mut words = vec![T::ZERO; sizes.words()];
        let mut gp =
            Gp::<_, PAIRS>::from_parts(sum.replayed::<T>(output), Memory::new(sizes, &mut tally, &mut words))
                .when_full(drop.when_full());
        // With no noise a repeated input is refused, as it should be.
        stages.iter().take(if has_noise { 3 } else { 1 }).try_fold(0.0, |worst: f64, rows: &Vec<usize>| {
            let mut next = rows.iter();
            sum.feed(&batch.select(rows), output, |x, y, noise| {
                gp.leaving().map(|leaving| held.remove(leaving));
                held.extend(next.next());
                gp.observe_each(x, y, noise)
            })?;
            let host = Posterior::exact(&sum.prior, &[], &batch.select(&held), None).ok()?.0;
            Some(worst.max(sum.error_of((probes, &host, output), |x| gp.posterior().predict(x))?))
        })
    };
    (0..sum.prior.outputs).try_fold(0.0, |worst: f64, output| Some(worst.max(of_output(output)?)))
}

/// Absorbs each stage's readings, and compares the result with that stage's posterior.
fn adapt<T: Float>(
    sum: &Sum,
    stages: &[(Batch, &Posterior)],
    probes: &Probes,
    forgetting: f64,
) -> Option<f64> {
    const PAIRS: usize = factor::pairs(limits::ADAPTED_POINTS.most);
    let adapted = sum.adapted.as_ref()?;
    let Arrays { points, factor, .. } = sum.inducing(adapted).arrays::<T>().ok()?;
    let of_output = |output: usize| {
        let mut state: Vec<[T; 2]> = adapted
            .state(output..output + 1)
            .ok()?
            .into_iter()
            .map(|value| [T::of(value), T::ZERO])
            .collect();
        let basis = Inducing::<_, PAIRS>::from_parts(
            sum.replayed::<T>(output),
            adapted.x.nrows(),
            &points,
            &factor,
            (),
        );
        let mut gp = Adaptive::new(basis, T::of(forgetting), &mut state).ok()?;
        stages.iter().try_fold(0.0, |worst: f64, (batch, host)| {
            sum.feed(batch, output, |x, y, noise| gp.observe_each(x, y, noise))?;
            Some(worst.max(sum.error_of((probes, host, output), |x| gp.predict(x))?))
        })
    };
    (0..sum.prior.outputs).try_fold(0.0, |worst: f64, output| Some(worst.max(of_output(output)?)))
}

impl Learning {
    /// What the host makes of further `readings`. A window ends with these rows of its first readings and those.
    pub(in crate::export) fn after(
        self,
        sum: &Sum,
        model: &Model,
        readings: &Dataset,
        held: &[usize],
    ) -> Result<Posterior> {
        let batch = Batch::new(readings, &sum.prior.frame)?;
        match self {
            Self::Adapt { forgetting } => sum.after_adapting(model, &batch.select(held), forgetting),
            Self::Window { .. } => {
                let window =
                    Batch::new(&model.readings(), &sum.prior.frame)?.joined(&batch, &sum.prior).select(held);
                Ok(Posterior::exact(&sum.prior, &[], &window, None)?.0)
            }
        }
    }
}
