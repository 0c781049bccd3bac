//! Random functions from a prior or a posterior.

use core::borrow::Borrow;

use rand_core::Rng;

use super::posterior::Scratch;
use super::{Evidence, Goal, Posterior, Prior, factor};
use crate::kernel::{Kernel, Point, ShapeOf, lifted};
use crate::number::{Fast, Float, Lift, Number, Working};
use crate::vector::{Shape, put};
use crate::warp::normal_quantile;
use crate::{Error, Range, Result};

/// The scratch space that a draw needs for each input: its point, its L⁻¹k, a normal number and its value.
pub const fn sample_row(width: usize, capacity: usize) -> usize {
    width + capacity.next_multiple_of(4) + 2
}

/// The scratch space for a draw at so many inputs: a `row` for each, and the factor of their covariance.
pub const fn sample_scratch(row: usize, inputs: usize) -> usize {
    inputs.saturating_mul(row).saturating_add(inputs.saturating_mul(inputs.saturating_add(1)) / 2)
}

impl<T, P, E, const CAPACITY: usize, const OUTPUTS: usize> Posterior<'_, P, E, CAPACITY, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T>,
    E: Evidence<T, OUTPUTS>,
{
    const WIDTH: usize = size_of::<Point<P::Kernel>>() / size_of::<T>();

    /// The length of the scratch space that a draw at this many inputs needs.
    pub const fn sample_scratch(&self, inputs: usize) -> usize {
        sample_scratch(sample_row(Self::WIDTH, CAPACITY), inputs)
    }

    /// Like [`sample`](Self::sample), for one of several outputs and from any source of `random` bits. The values
    /// are left in `scratch`.
    pub fn draw<'s>(
        &self,
        output: usize,
        inputs: impl ExactSizeIterator<Item: Borrow<P::Input>>,
        mut random: impl FnMut() -> u32,
        scratch: &'s mut [T],
    ) -> Result<&'s mut [T]> {
        let (count, solved_len) = (inputs.len(), CAPACITY.next_multiple_of(4));
        let kept = Self::WIDTH + solved_len;
        let scale: T::Working =
            Lift::lift(self.prior.outputs().get(output).ok_or(Error::NO_SUCH_OUTPUT)?.scale);
        let scratch = scratch.get_mut(..self.sample_scratch(count)).ok_or(Error::Full)?;
        let (draws, rest) = scratch.split_at_mut_checked(count).ok_or(Error::Damaged)?;
        let (normals, rows) = rest.split_at_mut_checked(count).ok_or(Error::Damaged)?;
        normals.fill_with(|| standard_normal(random()));
        let mut room = Scratch::<T, CAPACITY>::new();
        let errors = room.filled(self.len, T::ZERO);
        self.evidence.draw_error(|| standard_normal(random()), errors);

        // Each row holds an input's point, its L⁻¹k, and its row of the factor of the inputs' covariance, with a
        // reciprocal on the diagonal.
        let rounding =
            T::Working::of(4.0 * T::EPSILON) * Lift::lift(T::count(count + factor::blocks(self.len)));
        let mut used = 0;
        for (index, (x, draw)) in inputs.zip(&mut *draws).enumerate() {
            let (mut earlier, rest) = rows.split_at_mut_checked(used).ok_or(Error::Damaged)?;
            let mut row = rest.get_mut(..kept + index + 1).ok_or(Error::Damaged)?;
            used += row.len();

            let mut solved = Scratch::<T, CAPACITY>::new();
            let query = self.solve(x.borrow().as_ref(), None, &mut solved)?;
            let (point, v) = (lifted::<P::Kernel, T::Working>(&query.point), query.v.into_floats());
            let mut slots = row.split_off_mut(..kept).ok_or(Error::Damaged)?.iter_mut();
            let mut keep = |value: T| slots.next().into_iter().for_each(|slot| *slot = value);
            ShapeOf::<P::Kernel>::visit(&query.point, &mut keep);
            v.iter().copied().for_each(keep);

            for column in 0..index {
                let mut other = earlier.split_off_mut(..kept + column + 1).ok_or(Error::Damaged)?.iter();
                let mut next = |_: T| Lift::lift(other.next().copied().unwrap_or(T::ZERO));
                let prior: T::Working =
                    self.prior.kernel().pair(&point, &ShapeOf::<P::Kernel>::map(&query.point, &mut next));
                let (other_v, other_row) =
                    other.as_slice().split_at_checked(solved_len).ok_or(Error::Damaged)?;
                let (&reciprocal, other_row) = other_row.split_last().ok_or(Error::Damaged)?;
                let entry = (prior - dot(v, other_v) - dot(row, other_row)) * Lift::lift(reciprocal);
                put(row, column, entry.float());
            }
            let (reciprocal, entries) = row.split_last_mut().ok_or(Error::Damaged)?;
            // If two inputs nearly coincide, the variance that is left is only rounding error. Adding a jitter of that size
            // keeps later rows from dividing by it.
            let (jitter, left) = (rounding * query.prior_variance, query.unexplained - dot(entries, entries));
            let pivot = left.if_less(Number::of(0.0), || jitter, || left + jitter).sqrt();
            *reciprocal = crate::number::recip_or_zero(pivot).float();
            let own: T::Working = Lift::lift(normals.get(index).copied().unwrap_or(T::ZERO));
            let departure = dot(entries, normals) + pivot * own + dot(v, errors);
            *draw = (*query.means.get(output).ok_or(Error::NO_SUCH_OUTPUT)? + scale * departure)
                .float()
                .finite()?;
        }
        Ok(draws)
    }
}

impl<T: Float, P: Prior<Float = T>, E: Evidence<T, 1>, const CAPACITY: usize> Posterior<'_, P, E, CAPACITY> {
    /// Draws one random function, without noise, and writes its value at each input. A GP with no readings
    /// gives a draw from the prior.
    ///
    /// Fails with [`Error::Full`] if `scratch` is shorter than [`sample_scratch`](Self::sample_scratch).
    pub fn sample(
        &self,
        inputs: &[P::Input],
        rng: &mut impl Rng,
        scratch: &mut [T],
        values: &mut [T],
    ) -> Result {
        Range::MatchingLength.require("values", values.len() == inputs.len())?;
        let draws = self.draw(0, inputs.iter(), || rng.next_u32(), scratch)?;
        values.iter_mut().zip(draws).for_each(|(value, draw)| *value = *draw);
        Ok(())
    }

    /// Thompson sampling: the place of the best candidate under one [`sample`](Self::sample).
    pub fn thompson(
        &self,
        candidates: &[P::Input],
        goal: Goal,
        rng: &mut impl Rng,
        scratch: &mut [T],
    ) -> Result<usize> {
        goal.best(self.draw(0, candidates.iter(), || rng.next_u32(), scratch)?.iter().copied().map(Ok))
    }
}

#[inline(never)]
pub(super) fn dot<T: Float>(a: &[T], b: &[T]) -> T::Working {
    let mut total = T::Fast::NO_TOTAL;
    for (&a, &b) in a.iter().zip(b) {
        T::Fast::add_product(&mut total, Lift::lift(a), Lift::lift(b));
    }
    T::Fast::total(total).into()
}

/// A standard normal number, by inverting a uniform one of 23 bits that is never 0 or 1.
#[inline(never)]
fn standard_normal<T: Float>(bits: u32) -> T {
    normal_quantile(T::Working::scaled((bits >> 8) as i32 | 1, -24)).float()
}
