//! Exports that keep learning on the device, and the rehearsal that shows their number type will do.

use faer::Mat;
use kriglet::number::Float;
use kriglet::parts::{StorageView, Tally, storage_bytes};
use kriglet::{Adaptive, Exact, Inducing, WhenFull, adaptive_state, factor};

use super::{Arrays, Sum, widened, with_float};
use crate::export::Precision;
use crate::export::agreement::{Probes, Reference, WITH_ROOM};
use crate::export::form::Checked;
use crate::gp::{self, Batch, Information, Posterior};
use crate::table::Dataset;
use crate::{Error, Model, Refusal, Result, limits};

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
    /// What adapting is for a model that was fitted to drift: a curve that lasts, and an offset that follows the readings.
    Drift,
    /// What a window is for a model with no readings: it learns its kernel's values too.
    SelfTuning {
        /// The most readings.
        size: usize,
    },
}

/// Which reading a full window forgets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
pub(super) const REHEARSED: usize = 256;
/// The jitters to try in `f32`. Less lets rounding into φ, and more blurs the points.
pub(super) const JITTERS: [f64; 4] = [1e-7, 1e-6, 1e-5, gp::JITTER];

impl Learning {
    /// The model that the device starts as, unless that is `model` itself.
    pub(in crate::export) fn start(self, model: &Model) -> Result<Option<Model>> {
        let refuse = |reason: &str| Err(Error::Export(reason.into()));
        match self {
            _ if model.is_on_top() => Err(Refusal::LearningOnTop.into()),
            Self::Drift => {
                model.summary().drift.map_or(refuse("the model was not fitted to drift"), |drift| {
                    model.lasting_curve(drift).map(Some)
                })
            }
            Self::SelfTuning { .. } if model.summary().blank.is_none() => {
                refuse("only a model with no readings tunes itself")
            }
            Self::SelfTuning { size } if size < 8 || size % 2 == 1 => {
                refuse("a window that tunes itself holds an even number of readings, and at least 8")
            }
            Self::SelfTuning { size } => limits::WINDOW.check(size).map(|()| None),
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
            Self::Adapt { .. } if !model.is_compressed() => Err(Refusal::AdaptingUncompressed.into()),
            Self::Adapt { .. } => {
                limits::ADAPTED_POINTS.check(model.points()).and(model.readings().complete()).map(|_| None)
            }
        }
    }

    /// The sum with its learner, if that agrees with the host: on readings like its own, and then after they have
    /// jumped by `step` times their range. If only the jump is too much for `f32`, it is the same learner in `f64`.
    pub(in crate::export) fn rehearse(
        self,
        model: &Model,
        checked: Checked<Sum>,
        probes: &Probes,
        step: f64,
    ) -> Option<Checked<Sum>> {
        let (sum, is_single) = (&checked.form, checked.form.format.precision == Precision::Single);
        let batch = Batch::new(&model.readings().complete().ok()?, &sum.prior.frame).ok()?;
        let passing = |sum: Sum, step: f64| {
            let error = self.error_after(&sum, model, (&batch, step), probes)?;
            Some(Checked { form: sum, error: error.max(checked.error) })
        };
        let calm = match self {
            Self::Drift => return super::drifting::rehearse(model, checked, (&batch, step), probes),
            // There is nothing to rehearse with. The core holds its noise above what rounding could spoil.
            Self::SelfTuning { .. } => return Some(checked),
            Self::Window { .. } => passing(sum.clone(), 0.0),
            Self::Adapt { .. } => {
                (if is_single { &JITTERS[..] } else { &[gp::JITTER] }).iter().find_map(|&jitter| {
                    passing(
                        Sum {
                            adapted: Some(Information::new(&model.posterior, jitter).ok()?),
                            ..sum.clone()
                        },
                        0.0,
                    )
                })
            }
        }?;
        if step == 0.0 {
            return Some(calm);
        }
        let mut wider = calm.form.clone();
        (wider.format.precision, wider.remedy.widened_for_steps, wider.is_fixed) =
            (Precision::Double, true, false);
        let stepped = passing(calm.form, step).or_else(|| is_single.then(|| passing(wider, step))?)?;
        Some(Checked { error: stepped.error.max(calm.error), ..stepped })
    }

    /// The largest error on the way through readings like the `batch`, after such a step.
    fn error_after(
        self,
        sum: &Sum,
        model: &Model,
        (batch, step): (&Batch, f64),
        probes: &Probes,
    ) -> Option<f64> {
        let last = |count: usize| (batch.len().saturating_sub(count)..batch.len()).collect::<Vec<_>>();
        match self {
            Self::Window { size, drop } => {
                let (count, both) = (batch.len(), batch.joined(&stepped(batch, step), &sum.prior));
                let again =
                    |rows: std::ops::Range<usize>| rows.map(|row| count + row * 7919 % count).collect();
                let stages = match step > 0.0 {
                    // The window holds readings from both sides of the step, which contradict each other.
                    true => vec![
                        last(count),
                        again(0..size / 4),
                        again(size / 4..size / 2),
                        again(size / 2..size * 3 / 4),
                    ],
                    // It turns over once, and then the sensor sticks.
                    false => {
                        vec![last(count), (0..size).map(|row| row % count).collect(), vec![count - 1; size]]
                    }
                };
                with_float!(sum, T => window::<T>(sum, (&both, &stages), probes, size, drop))
            }
            Self::Adapt { forgetting } => {
                let batch = stepped(batch, step).select(&last(REHEARSED));
                let after = sum.after_adapting(model, &batch, forgetting).ok()?;
                let stages = [(batch.select(&[]), &model.posterior), (batch, &after)];
                with_float!(sum, T => adapt::<T>(sum, &stages, probes, forgetting))
            }
            Self::Drift | Self::SelfTuning { .. } => None,
        }
    }

    /// The bytes of state that firmware must find room for, and the most that saving it can give.
    pub(in crate::export) fn bytes(self, sum: &Sum) -> [usize; 2] {
        let word = with_float!(sum, T => size_of::<T>());
        let (state, saved) = match self {
            Self::Window { size, .. } => {
                let (inputs, gp::Prior { outputs, width, .. }) = (sum.prior.frame.used.len(), &sum.prior);
                let state = with_float!(sum, T => storage_bytes::<T>(size, inputs, *outputs, *width));
                (state, word * size * (inputs + outputs + 1))
            }
            Self::Adapt { .. } => {
                let points = sum.adapted.as_ref().map_or(0, |adapted| adapted.x.nrows());
                [2 * word * adaptive_state(points, sum.prior.outputs); 2].into()
            }
            Self::Drift => {
                let points = sum.drifting.as_ref().map_or(0, |filter| filter.x.nrows());
                [2 * word * kriglet::drifting_state(points); 2].into()
            }
            Self::SelfTuning { size } => {
                let (inputs, outputs) = (sum.prior.frame.used.len(), sum.prior.outputs);
                let saved = 3 * inputs * outputs + size * (inputs + outputs + 1);
                let fits = outputs * (4 + 3 * inputs + size * (inputs + 1 + size));
                (word * (2 * (inputs + outputs) + saved + fits + 1) + 8, word * saved)
            }
        };
        [state, kriglet::parts::SAVED_HEADER_BYTES + saved]
    }
}

impl Sum {
    /// The inducing points with their own factor, in place of the posterior.
    pub(in crate::export) fn inducing(&self, x: &Mat<f64>, factor: &Mat<f64>) -> Self {
        let weights = Mat::zeros(x.nrows(), self.prior.outputs);
        Self {
            basis: gp::WeightedPoints { x: x.clone(), weights, factor: factor.clone() },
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
        let mut information = Information::new(&model.posterior, gp::JITTER)?;
        information.absorb(&self.prior, batch, forgetting)?;
        information.posterior(&self.prior)
    }

    /// Gives each reading of one output to `observe`, as the interface would carry it.
    pub(super) fn feed<T: Float>(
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
    pub(super) fn error_of<T: Float>(
        &self,
        (probes, host, output): (&Probes, &dyn Reference, usize),
        predict: impl Fn(&crate::catalogue::List<T>) -> kriglet::Result<kriglet::Prediction<T>> + Sync,
    ) -> Option<f64> {
        let chip = |row: &[f64]| {
            Ok(vec![widened(self.prior.frame.warp(output).prediction(predict(&self.input(row))?)?)])
        };
        probes.again(REHEARSED, host, output).ok()?.worst(&chip, &self.format, WITH_ROOM)
    }
}

/// The readings, with each output raised by `step` times its range.
pub(super) fn stepped(batch: &Batch, step: f64) -> Batch {
    let range = |output: usize| {
        let ys = || batch.y.col(output).iter().copied();
        ys().fold(f64::MIN, f64::max) - ys().fold(f64::MAX, f64::min)
    };
    let ranges: Vec<f64> = (0..batch.y.ncols()).map(range).collect();
    Batch {
        y: Mat::from_fn(batch.len(), ranges.len(), |row, output| {
            batch.y[(row, output)] + step * ranges[output]
        }),
        ..batch.clone()
    }
}

/// Gives a window each stage's rows of the batch in turn, and compares it with the host after each.
fn window<T: Float>(
    sum: &Sum,
    (batch, stages): (&Batch, &[Vec<usize>]),
    probes: &Probes,
    size: usize,
    drop: Leaving,
) -> Option<f64> {
    const CAPACITY: usize = limits::WINDOW.most;
    let of_output = |output: usize| {
        let storage = StorageView {
            tally: &mut { Tally::EMPTY },
            readings: &mut heapless::Vec::<_, CAPACITY, u32>::new(),
            points: &mut vec![[T::ZERO; 2]; size.div_ceil(2) * sum.prior.width],
            whitened: &mut vec![[T::ZERO]; size],
            factor: &mut vec![bytemuck::Zeroable::zeroed(); factor::len(factor::blocks(size))],
        };
        let mut gp =
            Exact::<_, CAPACITY>::on_view(sum.replayed::<T>(output), storage).when_full(drop.when_full());
        let mut held = Vec::new();
        stages.iter().try_fold(0.0, |worst: f64, rows: &Vec<usize>| {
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
    const CAPACITY: usize = limits::ADAPTED_POINTS.most;
    let adapted = sum.adapted.as_ref()?;
    let arrays = sum.inducing(&adapted.x, &adapted.factor).arrays::<T>().ok()?;
    let (factor, Arrays { points, .. }) = (arrays.compiled_factor(), arrays);
    let of_output = |output: usize| {
        let mut state: Vec<[T; 2]> = adapted
            .state(output..output + 1)
            .ok()?
            .into_iter()
            .map(|value| [T::of(value), T::ZERO])
            .collect();
        let basis = Inducing::<_, CAPACITY>::from_parts(
            sum.replayed::<T>(output),
            adapted.x.nrows(),
            &points,
            &factor,
            (),
        );
        let mut gp = Adaptive::new(basis, T::of(forgetting), &mut state).ok()?;
        stages.iter().try_fold(0.0, |worst: f64, (batch, host)| {
            sum.feed(batch, output, |x, y, noise| gp.observe_each(x, y, noise))?;
            Some(worst.max(sum.error_of((probes, *host, output), |x| gp.predict(x))?))
        })
    };
    (0..sum.prior.outputs).try_fold(0.0, |worst: f64, output| Some(worst.max(of_output(output)?)))
}

impl Learning {
    /// What the host makes of further `readings`. A window ends with these rows of its first readings and those. One that
    /// tunes itself has `learned` these values for each output.
    pub(in crate::export) fn after(
        self,
        sum: &Sum,
        model: &Model,
        readings: &Dataset,
        (held, learned): (&[usize], &[Vec<f64>]),
    ) -> Result<Box<dyn Reference>> {
        let (batch, own) =
            (Batch::new(readings, &sum.prior.frame)?, Batch::new(&model.readings(), &sum.prior.frame)?);
        Ok(match self {
            Self::Adapt { forgetting } => {
                Box::new(sum.after_adapting(model, &batch.select(held), forgetting)?)
            }
            Self::Window { .. } => Box::new(
                Posterior::exact(&sum.prior, &[], &own.joined(&batch, &sum.prior).select(held), None)?.0,
            ),
            Self::Drift => {
                Box::new(super::drifting::filter(model, gp::JITTER, &own)?.after(&batch.select(held)))
            }
            Self::SelfTuning { size } => Box::new(super::self_tuning::Tuned::new(
                model,
                &batch.select(&held[held.len().saturating_sub(size)..]),
                learned,
            )?),
        })
    }
}
