//! A GP that is held at fixed inducing points, and absorbs readings without limit.
//!
//! With φ = L⁻¹k for the inducing points' factor L, the function is φ·w, and w starts as standard normal. Each
//! reading adds φφᵀ/σ² to the precision of w, which is kept as UᵀDU with a unit upper triangular U, beside
//! θ = U E[w]. Gentleman's update of these takes no square root, and D can only grow, so it cannot break.

use super::evidence::Sums;
use super::factor::Solution;
use super::posterior::Scratch;
use super::saved::{self, Saved};
use super::{Evidence, Exact, Posterior, Prediction, Prior, Verdict, Watch, rounding};
use crate::number::{Fast, Float, Lift, Number, Working};
use crate::vector::{AsInput, inlined};
use crate::{Error, Range, Result};

/// A running sum, and what rounding has left out of it. Alone, `f32` would stop learning after ten million readings.
pub type Sum<T> = [T; 2];

/// The length of the state of an [`Adaptive`] GP with so many inducing `points` and `outputs`.
///
/// It is a count of steps for the forgetting, and then for each point D − 1, θ and the rest of its row of U. All
/// zeros is therefore the prior.
pub const fn adaptive_state(points: usize, outputs: usize) -> usize {
    1 + points * outputs + points * (points + 1) / 2
}

/// For the host: that state, from the lower Cholesky factor R of the precision of w, and from R⁻¹ times the precision
/// times the mean of w. Each function takes a row and a column.
pub fn state_from(
    [points, outputs]: [usize; 2],
    root: impl Fn(usize, usize) -> f64 + Copy,
    whitened: impl Fn(usize, usize) -> f64 + Copy,
) -> impl Iterator<Item = f64> {
    let row = move |point: usize| {
        let pivot = root(point, point);
        let rest = (0..outputs)
            .map(move |output| whitened(point, output))
            .chain((point + 1..points).map(move |later| root(later, point)));
        [pivot * pivot - 1.0].into_iter().chain(rest.map(move |entry| entry / pivot))
    };
    [0.0].into_iter().chain((0..points).flat_map(row))
}

/// Inducing points with their factor, before any reading.
pub type Inducing<'a, P, const CAPACITY: usize, const OUTPUTS: usize = 1> =
    Posterior<'a, P, (), CAPACITY, OUTPUTS>;

impl<T: Float, const OUTPUTS: usize> Evidence<T, OUTPUTS> for () {}

/// A GP on m inducing points, which takes each reading in O(m²) and keeps none. With no forgetting it is the
/// variational posterior of all the readings at once.
pub struct Adaptive<'s, P: Prior<OUTPUTS>, const CAPACITY: usize, const OUTPUTS: usize = 1> {
    basis: Inducing<'s, P, CAPACITY, OUTPUTS>,
    forgetting: P::Float,
    state: &'s mut [Sum<P::Float>],
}

impl<T: Float, P: Prior<OUTPUTS, Float = T>, const CAPACITY: usize, const OUTPUTS: usize>
    Exact<'_, P, CAPACITY, OUTPUTS>
{
    /// This GP's inputs as inducing points. To set them up, observe any value at each, with a small noise. The values are
    /// ignored. The noise blurs the points, so the smaller it is, the more detail they can hold.
    pub fn inducing(&self) -> Inducing<'_, &P, CAPACITY, OUTPUTS> {
        Posterior::from_parts(&self.prior, self.len(), self.storage.points, self.storage.factor, ())
    }
}

impl<'s, T: Float, P: Prior<OUTPUTS, Float = T>, const CAPACITY: usize, const OUTPUTS: usize>
    Adaptive<'s, P, CAPACITY, OUTPUTS>
{
    /// Carries on from `state`, which is all zeros at first and has [`adaptive_state`] items.
    ///
    /// Each reading multiplies the weight of all earlier ones by `forgetting`. At 1 nothing fades, and at 0.999 it
    /// remembers about a thousand readings.
    #[inline(always)]
    pub fn new(
        basis: Inducing<'s, P, CAPACITY, OUTPUTS>,
        forgetting: T,
        state: &'s mut [Sum<T>],
    ) -> Result<Self> {
        Range::UpToOne.check("forgetting", [forgetting])?;
        Range::MatchingLength.require("state", state.len() == adaptive_state(basis.len, OUTPUTS))?;
        Ok(Self { basis, forgetting, state })
    }

    /// Adds a reading of every output, with its own `noise` in the kernel's units if that is known.
    pub fn observe_each(&mut self, x: &impl AsInput<P::Input>, y: &[T; OUTPUTS], noise: Option<T>) -> Result {
        noise.map_or(Ok(()), |noise| Range::NonNegative.check("noise", [noise]))?;
        let mut scratch = Scratch::<T, CAPACITY>::new();
        let solved = self.basis.solve(x.values(), None, &mut scratch)?;
        let noise =
            noise.map_or_else(|| self.basis.noise(x.values()), |noise| Ok(Lift::lift(noise)))?.square();
        let (weight, mut residuals) = (noise.recip(), solved.means);
        let mut is_sound = noise > rounding::least_variance::<T>(solved.prior_variance);
        for ((residual, y), output) in residuals.iter_mut().zip(y).zip(self.basis.prior.outputs()) {
            *residual = (T::Working::lift(y.finite()?) - *residual) / Lift::lift(output.scale);
            is_sound &= rounding::spares_mean::<T>(residual.square(), weight);
        }
        if !is_sound {
            return Err(Error::Imprecise { point: self.basis.len });
        }
        let features = solved.v.into_floats().get_mut(..self.basis.len).unwrap_or_default();
        if self.forgetting < T::of(1.0) {
            self.fade();
        }
        absorb(self.state, features, residuals.map(Working::float), weight);
        Ok(())
    }

    /// Like [`Exact::observe_watched`].
    pub fn observe_watched(
        &mut self,
        watch: &mut Watch<T>,
        x: &impl AsInput<P::Input>,
        y: &[T; OUTPUTS],
    ) -> Result<Verdict> {
        watch.screen(&self.posterior().predict_each(x)?, y, |has_changed| {
            // Try the reading before clearing anything. If it is taken now, it will also be taken by an empty state.
            self.observe_each(x, y, None)?;
            if has_changed {
                self.clear();
                self.observe_each(x, y, None)?;
            }
            Ok(())
        })
    }

    /// Makes all earlier readings count for less, by scaling the precision down. That also weakens the prior, which must be
    /// added back. Doing that for every point would take O(m³), so each call does it for a few, in rotation.
    fn fade(&mut self) {
        let (points, forgetting) = (self.basis.len, T::Working::lift(self.forgetting));
        let (period, one) = (top_up_period::<T>(forgetting, points), T::Working::of(1.0));
        let Some(([count, _], mut rows)) = self.state.split_first_mut() else { return };
        let turn = (0..period).find(|&turn| T::count(turn) == *count).unwrap_or(0);
        *count = T::count(if turn + 1 == period { 0 } else { turn + 1 });
        for later in (0..points).rev() {
            if let Some([precision, ..]) = rows.split_off_mut(..1 + OUTPUTS + later) {
                add(precision, (forgetting - one) * (one + Lift::lift(precision[0])));
            }
        }
        let mut point = turn;
        while point < points {
            let mut room = Scratch::<T, CAPACITY>::new();
            let unit = room.filled(points, T::ZERO).get_mut(..points).unwrap_or_default();
            unit.get_mut(point).into_iter().for_each(|slot| *slot = T::of(1.0));
            absorb::<T, OUTPUTS>(
                self.state,
                unit,
                [Number::of(0.0); OUTPUTS],
                (one - forgetting) * Lift::lift(T::count(period)),
            );
            point += period;
        }
    }

    /// Forgets every reading, and goes back to the prior.
    pub fn clear(&mut self) {
        self.state.fill([T::ZERO; 2]);
    }

    /// The GP as it stands, for predicting, slopes, sampling and choosing.
    #[inline(always)]
    pub fn posterior(&self) -> Posterior<'_, &P, Adapted<'_, T, CAPACITY>, CAPACITY, OUTPUTS> {
        let Posterior { prior, len, points, factor, .. } = &self.basis;
        Posterior::from_parts(prior, *len, points, factor, ()).adapted(self.state)
    }

    /// The state as bytes, like [`Exact::save`]. `fingerprint` must change when the prior or the points do.
    pub fn save(&self, fingerprint: u32, stamp: u64) -> Saved<'_> {
        self.basis.save(self.state, fingerprint, stamp)
    }

    /// Takes the state that was [saved](Self::save), like [`Exact::restore`], in O(m²).
    pub fn restore<E>(
        &mut self,
        fingerprint: u32,
        mut read: impl FnMut(usize, &mut [u8]) -> core::result::Result<(), E>,
    ) -> Result<u64> {
        let read = &mut |offset, into: &mut [u8]| read(offset, into).is_ok();
        saved::restore_sums(form::<T>(fingerprint, OUTPUTS), self.state, read)
    }
}

impl<T: Float, P: Prior<Float = T>, const CAPACITY: usize> Adaptive<'_, P, CAPACITY> {
    /// Adds the reading `y` at `x`.
    pub fn observe(&mut self, x: &impl AsInput<P::Input>, y: T) -> Result {
        self.observe_each(x, &[y], None)
    }

    /// The mean and both standard deviations at `x`, in O(m²).
    pub fn predict(&self, x: &impl AsInput<P::Input>) -> Result<Prediction<T>> {
        self.posterior().predict(x)
    }
}

impl<P: Prior<OUTPUTS>, const CAPACITY: usize, const OUTPUTS: usize> core::fmt::Debug
    for Adaptive<'_, P, CAPACITY, OUTPUTS>
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Adaptive")
            .field("points", &self.basis.len)
            .field("forgetting", &self.forgetting)
            .finish()
    }
}

/// Adds `weight` · `features` `features`ᵀ to the precision, for a reading that they must explain.
#[inline(never)]
pub(super) fn absorb<T: Float, const OUTPUTS: usize>(
    state: &mut [Sum<T>],
    mut features: &mut [T],
    mut residuals: [T; OUTPUTS],
    mut weight: T::Working,
) {
    let mut rows = state.get_mut(1..).unwrap_or_default();
    while let Some(&mut feature) = features.split_off_first_mut() {
        let Some([precision, row @ ..]) = rows.split_off_mut(..1 + OUTPUTS + features.len()) else {
            break;
        };
        if T::Working::lift(feature) == Number::of(0.0) {
            continue;
        }
        let (feature, before) = (T::Working::lift(feature), T::Working::of(1.0) + Lift::lift(precision[0]));
        let (pull, gain) = (weight * feature, weight * feature.square());
        let inverse = (before + gain).recip();
        let step = pull * inverse;
        weight = weight * before * inverse;
        add(precision, gain);
        let (feature, step): (T::Fast, T::Fast) = (feature.into(), step.into());
        let update = inlined!(|sum: &mut Sum<T>, left: &mut T| {
            let rest = T::Fast::lift(*left) - feature * Lift::lift(sum[0]);
            add(sum, step * rest);
            *left = rest.float();
        });
        let Some((means, row)) = row.split_at_mut_checked(OUTPUTS) else { break };
        means.iter_mut().zip(&mut residuals).for_each(|(mean, residual)| update(mean, residual));
        row.iter_mut().zip(&mut *features).for_each(|(entry, later)| update(entry, later));
    }
}

/// The readings between one point's turns to get its prior back. Its prior then stays within 5% of the whole, and so
/// the answers agree with exact forgetting.
fn top_up_period<T: Float>(forgetting: T::Working, points: usize) -> usize {
    let longest: T::Fast = (T::Working::of(0.05) / (T::Working::of(1.0) - forgetting)).into();
    (longest.units(0) as usize).clamp(1, points.max(1))
}

fn form<T>(fingerprint: u32, outputs: usize) -> saved::Form {
    saved::Form::new::<T>(saved::Kind::Adapted, fingerprint, 0, outputs)
}

/// Kahan's addition, which `f64` has no need of.
#[inline(always)]
fn add<T: Float, N: Working<T>>([sum, lost]: &mut Sum<T>, term: N) {
    if size_of::<T>() > size_of::<f32>() {
        return *sum = (N::lift(*sum) + term).float();
    }
    let (before, term) = (N::lift(*sum), term + Lift::lift(*lost));
    *sum = (before + term).float();
    *lost = (term - (N::lift(*sum) - before)).float();
}

/// What an [`Adaptive`] GP's readings say.
#[derive(Clone, Copy, Debug)]
pub struct Adapted<'a, T, const CAPACITY: usize> {
    pub(super) rows: &'a [Sum<T>],
    pub(super) points: usize,
}

impl<'a, T: Float, P: Prior<OUTPUTS, Float = T>, const CAPACITY: usize, const OUTPUTS: usize>
    Inducing<'a, P, CAPACITY, OUTPUTS>
{
    /// What an [`Adaptive`] GP on these points has learned in `state`, for a reader that may not change it.
    #[inline(always)]
    pub fn adapted(
        self,
        state: &'a [Sum<T>],
    ) -> Posterior<'a, P, Adapted<'a, T, CAPACITY>, CAPACITY, OUTPUTS> {
        let evidence = Adapted { rows: state.get(1..).unwrap_or_default(), points: self.len };
        Posterior::from_parts(self.prior, self.len, self.points, self.factor, evidence)
    }

    /// Like [`Adaptive::save`], for such a reader.
    pub fn save<'s>(&self, state: &'s [Sum<T>], fingerprint: u32, stamp: u64) -> Saved<'s> {
        Saved::new(form::<T>(fingerprint, OUTPUTS), stamp, state.as_flattened())
    }
}

/// A point's number, and its D, θ and row of U.
type Row<'a, T> = (usize, <T as Float>::Working, &'a [Sum<T>], &'a [Sum<T>]);

impl<T: Float, const CAPACITY: usize> Adapted<'_, T, CAPACITY> {
    fn rows(&self, outputs: usize) -> impl DoubleEndedIterator<Item = Row<'_, T>> {
        (0..self.points).filter_map(move |point| {
            let (later, all) = (self.points - point, adaptive_state(self.points, outputs));
            let (precision, rest) = self.rows.get(all - adaptive_state(later, outputs)..)?.split_first()?;
            let (means, row) = rest.get(..outputs + later - 1)?.split_at_checked(outputs)?;
            Some((point, T::Working::of(1.0) + Lift::lift(precision[0]), means, row))
        })
    }

    /// Overwrites φ with D⁻¹U⁻ᵀφ, and gives the mean and the variance of φ·w.
    #[inline(never)]
    pub(super) fn forward<const OUTPUTS: usize>(
        &self,
        features: &mut [T],
    ) -> ([T::Working; OUTPUTS], T::Working) {
        let (mut sums, mut variance) = ([T::Working::of(0.0); OUTPUTS], T::Working::of(0.0));
        for (point, precision, means, row) in self.rows(OUTPUTS) {
            let Some([own, later @ ..]) = features.get_mut(point..) else { break };
            let feature = T::Working::lift(*own);
            for (later, entry) in later.iter_mut().zip(row) {
                *later =
                    (T::Fast::lift(*later) - Into::<T::Fast>::into(feature) * Lift::lift(entry[0])).float();
            }
            sums.iter_mut().zip(means).for_each(|(sum, mean)| *sum = *sum + feature * Lift::lift(mean[0]));
            let share = feature / precision;
            (*own, variance) = (share.float(), variance + feature * share);
        }
        (sums, variance)
    }

    /// Overwrites v with U⁻¹v.
    fn backward(&self, outputs: usize, v: &mut [T]) {
        for (point, _, _, row) in self.rows(outputs).rev() {
            let Some([own, later @ ..]) = v.get_mut(point..) else { continue };
            let terms =
                later.iter().zip(row).map(|(&later, entry)| T::Working::lift(later) * Lift::lift(entry[0]));
            *own = terms.fold(T::Working::lift(*own), |left, term| left - term).float();
        }
    }
}

impl<T: Float, const CAPACITY: usize, const OUTPUTS: usize> Evidence<T, OUTPUTS>
    for Adapted<'_, T, CAPACITY>
{
    fn project(&self, v: &Solution<'_, T>) -> Option<(Sums<T, OUTPUTS>, Option<T::Working>)> {
        let mut room = Scratch::<T, CAPACITY>::new();
        let features = room.filled(self.points, T::ZERO);
        features.iter_mut().zip(v.values()).for_each(|(slot, value)| *slot = value.float());
        let (sums, variance) = self.forward(features);
        Some((sums, Some(variance)))
    }

    fn whitened(&self, output: usize, into: &mut [T]) {
        for (slot, (_, _, means, _)) in into.iter_mut().zip(self.rows(OUTPUTS)) {
            *slot = means.get(output).map_or(T::ZERO, |mean| mean[0]);
        }
        self.backward(OUTPUTS, into);
    }

    fn keep_explained(&self, v: &mut [T]) {
        let mut room = Scratch::<T, CAPACITY>::new();
        let open = room.filled(self.points, T::ZERO);
        open.iter_mut().zip(&*v).for_each(|(slot, value)| *slot = *value);
        self.forward::<OUTPUTS>(open);
        self.backward(OUTPUTS, open);
        v.iter_mut().zip(open).for_each(|(value, open)| *value = *value - *open);
    }

    fn draw_error(&self, mut normal: impl FnMut() -> T, into: &mut [T]) {
        for (slot, (_, precision, ..)) in into.iter_mut().zip(self.rows(OUTPUTS)) {
            *slot = (T::Working::lift(normal()) / precision.sqrt()).float();
        }
        self.backward(OUTPUTS, into);
    }
}
