//! Random functions from a prior or a posterior.

use rand_core::Rng;

use super::posterior::Scratch;
use super::{Posterior, factor};
use crate::field::Field;
use crate::kernel::{Kernel, Point};
use crate::mean::Mean;
use crate::number::Float;
use crate::vector::{Input, Shape, dot};
use crate::warp::normal_quantile;
use crate::{Error, Range, Result};

impl<T, K, F, M, const PAIRS: usize> Posterior<'_, K, F, M, PAIRS>
where
    T: Float,
    K: Kernel<Input: Input<Item = T>>,
    F: Field<K::Input>,
    M: Mean<K::Input>,
{
    /// The numbers that [`sample`](Self::sample) keeps for each input, besides its row of their factor.
    const KEPT: usize = size_of::<Point<K>>() / size_of::<T>() + 2 * PAIRS + 2;

    /// The length of the scratch space that [`sample`](Self::sample) needs for this many inputs.
    pub const fn sample_scratch(&self, inputs: usize) -> usize {
        inputs * Self::KEPT + inputs * (inputs + 1) / 2
    }

    /// Draws one random function, without noise, and writes its value at each input. A GP with no readings
    /// gives a draw from the prior.
    ///
    /// Fails with [`Error::Full`] if `scratch` is shorter than [`sample_scratch`](Self::sample_scratch).
    pub fn sample(
        &self,
        inputs: &[K::Input],
        rng: &mut impl Rng,
        scratch: &mut [T],
        values: &mut [T],
    ) -> Result {
        Range::MatchingLength.require("values", values.len() == inputs.len())?;
        let width = size_of::<Point<K>>() / size_of::<T>();
        let scratch = scratch.get_mut(..self.sample_scratch(inputs.len())).ok_or(Error::Full)?;
        let (draws, rest) = scratch.split_at_mut_checked(inputs.len()).ok_or(Error::Full)?;
        let (normals, rows) = rest.split_at_mut_checked(inputs.len()).ok_or(Error::Full)?;
        normals.fill_with(|| standard_normal(rng));
        // Each row holds an input's point, its L⁻¹k, and its row of the factor of the inputs' covariance.
        let row_len = |row: usize| width + 2 * PAIRS + row + 1;
        let rounding = T::of(4.0 * T::EPSILON) * T::count(inputs.len() + factor::blocks(self.len));
        let mut used = 0;
        for (index, (x, draw)) in inputs.iter().zip(&mut *draws).enumerate() {
            let (mut earlier, rest) = rows.split_at_mut_checked(used).ok_or(Error::Full)?;
            let mut row = rest.get_mut(..row_len(index)).ok_or(Error::Full)?;
            used += row.len();

            let mut solved = Scratch::<T, PAIRS>::new();
            let query = self.solve(x, &mut solved)?;
            let solved = solved.as_flattened();
            let mut kept = row.split_off_mut(..width + 2 * PAIRS).ok_or(Error::Full)?.iter_mut();
            let mut keep = |value: T| kept.next().into_iter().for_each(|slot| *slot = value);
            K::Shape::visit(&query.point, &mut keep);
            solved.iter().copied().for_each(keep);

            for column in 0..index {
                let mut other = earlier.split_off_mut(..row_len(column)).ok_or(Error::Full)?.iter();
                let point = K::Shape::map(&query.point, &mut |_: T| other.next().copied().unwrap_or(T::ZERO));
                let (other_solved, other_row) =
                    other.as_slice().split_at_checked(2 * PAIRS).ok_or(Error::Full)?;
                let (&pivot, other_row) = other_row.split_last().ok_or(Error::Full)?;
                let covariance = self.kernel.pair::<T>(&query.point, &point) - dot(&solved, &other_solved);
                let entry =
                    if pivot > T::ZERO { (covariance - dot(&row, &other_row)) / pivot } else { T::ZERO };
                row.get_mut(column).into_iter().for_each(|slot| *slot = entry);
            }
            let (pivot, entries) = row.split_last_mut().ok_or(Error::Full)?;
            // Close inputs leave a pivot that is all rounding. Adding that much keeps later rows stable.
            let jitter = rounding * self.kernel.diagonal::<T>(&query.point);
            *pivot =
                (query.variance - dot(&entries, &entries) + jitter).clip(jitter, T::of(f64::INFINITY)).sqrt();
            *draw = (query.means[0] + self.outputs[0].scale * dot(&row, &normals)).finite()?;
        }
        values.iter_mut().zip(draws).for_each(|(value, draw)| *value = *draw);
        Ok(())
    }
}

/// A standard normal number, by inverting a uniform one of 23 bits that is never 0 or 1.
fn standard_normal<T: Float>(rng: &mut impl Rng) -> T {
    normal_quantile((T::count((rng.next_u32() >> 9) as usize) + T::of(0.5)) * T::of(1.0 / (1 << 23) as f64))
}
