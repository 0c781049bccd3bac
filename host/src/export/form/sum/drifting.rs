//! The rehearsal of a model that drifts.

use kriglet::number::Float;
use kriglet::{Drifting, Inducing};

use super::learning::{JITTERS, REHEARSED, stepped};
use super::{Arrays, Sum, with_float};
use crate::export::agreement::Probes;
use crate::export::form::Checked;
use crate::gp::{Batch, Filter, JITTER};
use crate::{Error, Model, Result, limits};

/// The host's filter for a lasting `curve`, after its own `readings`.
pub fn filter(curve: &Model, jitter: f64, readings: &Batch) -> Result<Filter> {
    let drift =
        curve.summary().drift.ok_or_else(|| Error::Export("the model was not fitted to drift".into()))?;
    Filter::new(&curve.posterior, drift, jitter, readings)
}

/// The sum with its filter, if that agrees with the host: as it starts, on the same readings again after a gap, and then
/// after they have jumped by `step` times their range.
pub fn rehearse(
    curve: &Model,
    checked: Checked<Sum>,
    (readings, step): (&Batch, f64),
    probes: &Probes,
) -> Option<Checked<Sum>> {
    let host = filter(curve, JITTER, readings).ok()?;
    let (input, last) = (
        &curve.inputs()[host.drift.input],
        Vec::from_iter(readings.len().saturating_sub(REHEARSED)..readings.len()),
    );
    let later = |batch: Batch, spans: f64| {
        let mut batch = batch.select(&last);
        batch.x.col_mut(host.clock).iter_mut().for_each(|time| *time += spans * input.span());
        batch
    };
    // Each stage ends at about the time of the probes, which lie within a span of the readings'.
    let stages = [readings.select(&[]), later(readings.clone(), 1.0), later(stepped(readings, step), 0.0)];
    let trial = |(origin, jitter): (f64, f64)| {
        let mut sum = Sum { drifting: Some(filter(curve, jitter, readings).ok()?), ..checked.form.clone() };
        sum.format.origins[host.drift.input] = origin;
        let error = with_float!(sum, T => error_after::<T>(&sum, host.clone(), &stages, probes))?;
        Some(Checked { form: sum, error: error.max(checked.error) })
    };
    [0.0, input.origin].into_iter().flat_map(|origin| JITTERS.map(|jitter| (origin, jitter))).find_map(trial)
}

fn error_after<T: Float>(sum: &Sum, mut host: Filter, stages: &[Batch], probes: &Probes) -> Option<f64> {
    const CAPACITY: usize = limits::ADAPTED_POINTS.most;
    let own = sum.drifting.as_ref()?;
    let arrays = sum.inducing(&own.x, &own.factor).arrays::<T>().ok()?;
    let (factor, Arrays { points, .. }) = (arrays.compiled_factor(), arrays);
    let basis =
        Inducing::<_, CAPACITY>::from_parts(sum.replayed::<T>(0), own.x.nrows(), &points, &factor, ());
    let state: Vec<[T; 2]> = own.state().ok()?.into_iter().map(|value| [T::of(value), T::ZERO]).collect();
    let drift = kriglet::Drift { std: T::of(own.drift.std), lifetime: T::of(own.drift.lifetime) };
    let (mut gp, mut worst) = (Drifting::new(basis, drift, state).ok()?, 0.0_f64);
    for batch in stages {
        sum.feed(batch, 0, |x, &[y], noise| gp.observe_with_noise(x.0[own.clock], x, y, noise))?;
        host = host.after(batch);
        worst = worst.max(sum.error_of((probes, &host, 0), |x| gp.predict(x.0[own.clock], x))?);
    }
    Some(worst)
}
