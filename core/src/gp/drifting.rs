//! A curve that lasts, plus an offset that drifts in time.
//!
//! It is an [adaptive](super::adaptive) GP with one more weight, which comes first and is the offset. The first row of
//! UᵀDU says what that weight is given all the others, so the passing of time changes that row alone, in O(m).

use super::adaptive::{Adapted, Sum, absorb};
use super::posterior::Scratch;
use super::saved::{self, Saved};
use super::{Inducing, Prediction, Prior, Verdict, Watch, adaptive_state, rounding};
use crate::form::Form;
use crate::number::{Float, Lift, Number, Working, polynomial};
use crate::vector::{AsInput, input};
use crate::{Error, Range, Result};

/// How an offset moves with time: it wanders, and is pulled back towards zero.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Drift<T> {
    /// Its standard deviation in the long run.
    pub std: T,
    /// The time in which it falls to 1/e of its value, on average.
    pub lifetime: T,
}

impl<T: Float> Drift<T> {
    /// A random walk that moves by `step` in the time `per`, and by twice that in four times as long.
    pub fn walk(step: T, per: T) -> Self {
        // The pull is too weak to matter for a million steps.
        Self { std: step * T::of(1e3), lifetime: per * T::of(2e6) }
    }

    /// What the offset is multiplied by in this time, and the share of its variance that is new.
    #[inline(always)]
    fn over(&self, elapsed: T::Working) -> [T::Working; 2] {
        let lifetimes = elapsed.abs() / Lift::lift(self.lifetime);
        let (kept, one) = ((-lifetimes).exp(), T::Working::of(1.0));
        let brief = || lifetimes * polynomial!(lifetimes; 2.0, -2.0, 4.0 / 3.0, -2.0 / 3.0);
        [kept, lifetimes.if_less(Number::of(0.03), brief, || one - kept.square())]
    }
}

/// The length of the state of a [`Drifting`] GP with so many inducing `points`.
///
/// It is the time of the last reading, and then the rows of an [`adaptive_state`] with the offset's first.
pub const fn drifting_state(points: usize) -> usize {
    adaptive_state(points + 1, 1)
}

/// A GP that keeps a curve for ever, and follows an offset that drifts. A reading takes O(m²) for m inducing points.
///
/// Only the time since the last reading matters, so the clock may start anywhere, and gaps may be of any length. `S` holds
/// the state: an array, or a borrowed one.
pub struct Drifting<'a, P: Prior, S, const CAPACITY: usize> {
    basis: Inducing<'a, P, CAPACITY>,
    drift: Drift<P::Float>,
    state: S,
}

/// What an input means to the state.
struct Query<T: Float, const CAPACITY: usize> {
    /// A place for the offset's feature, and then the curve's.
    features: [[T; CAPACITY]; 2],
    mean: T::Working,
    prior_variance: T::Working,
    /// The curve's variance that the inducing points cannot hold.
    unexplained: T::Working,
}

impl<'a, T: Float, P: Prior<Float = T>, S: AsRef<[Sum<T>]>, const CAPACITY: usize>
    Drifting<'a, P, S, CAPACITY>
{
    /// Carries on from `state`, which is all zeros at first and has [`drifting_state`] items.
    #[inline(always)]
    pub fn new(basis: Inducing<'a, P, CAPACITY>, drift: Drift<T>, state: S) -> Result<Self> {
        Range::Positive.check("drift", [drift.std, drift.lifetime])?;
        Range::MatchingLength.require("state", state.as_ref().len() == drifting_state(basis.len))?;
        Ok(Self { basis, drift, state })
    }

    #[inline(never)]
    fn query(&self, x: &[T]) -> Result<Query<T, CAPACITY>> {
        let (mut scratch, mut features, zero) =
            (Scratch::<T, CAPACITY>::new(), [[T::ZERO; CAPACITY]; 2], T::Working::of(0.0));
        let solved = self.basis.solve(x, None, &mut scratch)?;
        let (unexplained, [mean], prior_variance) = (solved.unexplained, solved.means, solved.prior_variance);
        features
            .as_flattened_mut()
            .iter_mut()
            .skip(1)
            .zip(solved.v.into_floats())
            .for_each(|(slot, own)| *slot = *own);
        Ok(Query {
            features,
            mean,
            prior_variance,
            unexplained: unexplained.if_less(zero, || zero, || unexplained),
        })
    }

    fn since(&self, time: T) -> Result<[T::Working; 2]> {
        let last = self.state.as_ref().first().map_or(T::ZERO, |last| last[0]);
        Ok(self.drift.over(T::Working::lift(time.finite()?) - Lift::lift(last)))
    }

    /// The mean and both standard deviations at this `time` and at `x`.
    pub fn predict(&self, time: T, x: &impl AsInput<P::Input>) -> Result<Prediction<T>> {
        let (Query { mut features, mean, unexplained, .. }, [kept, new]) =
            (self.query(x.values())?, self.since(time)?);
        let (std, points) = (T::Working::lift(self.drift.std), self.basis.len + 1);
        let features = features.as_flattened_mut().get_mut(..points).unwrap_or_default();
        features.iter_mut().take(1).for_each(|offset| *offset = (kept * std).float());
        let known = Adapted::<T, CAPACITY> { rows: self.state.as_ref().get(1..).unwrap_or_default(), points };
        let ([sum], variance) = known.forward(features);
        let deviations = self.basis.deviations(x.values(), variance + new * std.square() + unexplained)?;
        self.basis
            .scaled([mean + sum * Lift::lift(self.basis.prior.outputs()[0].scale)], deviations)
            .map(|[answer]| answer)
    }

    /// The state as bytes, like [`Adaptive::save`](super::Adaptive::save).
    pub fn save(&self, fingerprint: u32, stamp: u64) -> Saved<'_> {
        Saved::of_drifting(self.state.as_ref(), fingerprint, stamp)
    }
}

impl<'a> Saved<'a> {
    /// For generated code, whose state outlives the [`Drifting`] that borrows it.
    #[doc(hidden)]
    pub fn of_drifting<T: Float>(state: &'a [Sum<T>], fingerprint: u32, stamp: u64) -> Self {
        Self::new(form::<T>(fingerprint), stamp, state.as_flattened())
    }
}

fn form<T>(fingerprint: u32) -> saved::Form {
    saved::Form::new::<T>(saved::Kind::Drifting, fingerprint, 0, 1)
}

impl<T: Float, P: Prior<Float = T>, S: AsRef<[Sum<T>]> + AsMut<[Sum<T>]>, const CAPACITY: usize>
    Drifting<'_, P, S, CAPACITY>
{
    /// Adds the reading `y`, which was taken at this `time` and at `x`.
    pub fn observe(&mut self, time: T, x: &impl AsInput<P::Input>, y: T) -> Result {
        self.learn(time, x.values(), y, None, T::ZERO)
    }

    /// The same, for a reading whose own `noise` may be known.
    pub fn observe_with_noise(
        &mut self,
        time: T,
        x: &impl AsInput<P::Input>,
        y: T,
        noise: Option<T>,
    ) -> Result {
        self.learn(time, x.values(), y, noise, T::ZERO)
    }

    /// Like [`Exact::observe_watched`](super::Exact::observe_watched), but a change moves only the offset. The curve stays.
    pub fn observe_watched(
        &mut self,
        watch: &mut Watch<T>,
        time: T,
        x: &impl AsInput<P::Input>,
        y: T,
    ) -> Result<Verdict> {
        let expected = self.predict(time, x)?;
        watch.screen(&[expected], &[y], |has_changed| {
            self.learn(
                time,
                x.values(),
                y,
                None,
                if has_changed { T::of(4.0) * (y - expected.mean) } else { T::ZERO },
            )
        })
    }

    /// The offset may also have taken a `jump` of about this size. All that can fail comes before the first write.
    #[inline(never)]
    fn learn(&mut self, time: T, x: &[T], y: T, noise: Option<T>, jump: T) -> Result {
        noise.map_or(Ok(()), |noise| Range::NonNegative.check("noise", [noise]))?;
        let (Query { mut features, mean, prior_variance, unexplained }, [kept, new]) =
            (self.query(x)?, self.since(time)?);
        let (scale, std) =
            (T::Working::lift(self.basis.prior.outputs()[0].scale), T::Working::lift(self.drift.std));
        // What the points cannot hold is noise to them, so a reading from far outside their range does no harm.
        let noise =
            noise.map_or_else(|| self.basis.noise(x), |noise| Ok(Lift::lift(noise)))?.square() + unexplained;
        let (residual, weight) = ((T::Working::lift(y.finite()?) - mean) / scale, noise.recip());
        let is_above_rounding = noise > prior_variance * Number::of(20.0 * T::EPSILON);
        if !(is_above_rounding && rounding::spares_mean::<T>(residual.square(), weight)) {
            return Err(Error::Imprecise { point: self.basis.len });
        }

        let (points, one, state) = (self.basis.len + 1, T::Working::of(1.0), self.state.as_mut());
        let Some([last, precision, row @ ..]) = state.get_mut(..2 + points) else {
            return Err(Error::Damaged);
        };
        let variance = kept.square() / (one + Lift::lift(precision[0]))
            + new
            + (T::Working::lift(jump) / (scale * std)).square();
        (*last, *precision) = ([time, T::ZERO], [(variance.recip() - one).float(), T::ZERO]);
        row.as_flattened_mut().iter_mut().for_each(|entry| *entry = (kept * Lift::lift(*entry)).float());
        let features = features.as_flattened_mut().get_mut(..points).unwrap_or_default();
        features.iter_mut().take(1).for_each(|offset| *offset = self.drift.std);
        absorb(state, features, [residual.float()], weight);
        Ok(())
    }

    /// Forgets the curve and the offset.
    pub fn clear(&mut self) {
        self.state.as_mut().fill([T::ZERO; 2]);
    }

    /// Takes the state that was [saved](Self::save), like [`Adaptive::restore`](super::Adaptive::restore).
    pub fn restore<E>(
        &mut self,
        fingerprint: u32,
        mut read: impl FnMut(usize, &mut [u8]) -> core::result::Result<(), E>,
    ) -> Result<u64> {
        let read = &mut |offset, into: &mut [u8]| read(offset, into).is_ok();
        saved::restore_sums(form::<T>(fingerprint), self.state.as_mut(), read)
    }
}

impl<P: Prior, S, const CAPACITY: usize> core::fmt::Debug for Drifting<'_, P, S, CAPACITY> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Drifting").field("points", &self.basis.len).field("drift", &self.drift).finish()
    }
}

/// A [`Drifting`] GP as an export has it, where the time is the input at the place `TIME`.
#[derive(Debug)]
pub struct Timed<G, const TIME: usize>(pub Result<G>);

impl<T, P, S, const D: usize, const CAPACITY: usize, const TIME: usize> Form<D, 1>
    for Timed<Drifting<'_, P, S, CAPACITY>, TIME>
where
    T: Float,
    P: Prior<Float = T, Input = [T; D]>,
    S: AsRef<[Sum<T>]>,
{
    type Float = T;

    fn means(&self, x: &[T; D]) -> Result<[T; 1]> {
        self.predictions(x).map(|[answer]| [answer.mean])
    }

    #[inline(always)]
    fn predictions(&self, x: &[T; D]) -> Result<[Prediction<T>; 1]> {
        Ok([self.0.as_ref().map_err(|error| *error)?.predict(input(x, TIME), x)?])
    }
}
