//! How far a table goes along one input, and what lies beyond.

use crate::number::Ranked;
use crate::{Error, Result};

/// The part of one input that a table covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reach<T> {
    /// Where the first piece starts and the last one ends.
    pub ends: [T; 2],
    /// The least and the greatest value at which the model has an answer.
    pub domain: [T; 2],
    /// Whether it has an answer only at those two, as for the levels of a multi-fidelity model.
    pub is_binary: bool,
    /// The error at any other value.
    pub refusal: Error,
}

impl<T: Ranked> Reach<T> {
    /// The nearest value that the table covers, and its rank. If that is not `x`, `octaves` becomes at least the number of times
    /// that `x` has doubled since the larger end.
    #[inline(always)]
    pub(super) fn hold(&self, x: T, octaves: &mut Option<i32>) -> Result<(T, T::Rank)> {
        let (rank, [low, high]) = (x.rank(), self.ends);
        let is_covered = match self.is_binary {
            true => rank == low.rank() || rank == high.rank(),
            false => low.rank() <= rank && rank <= high.rank(),
        };
        if is_covered {
            return Ok((x, rank));
        }
        core::hint::cold_path();
        let [least, greatest] = self.domain;
        if !x.has_finite_bits() {
            return Err(Error::NonFinite);
        }
        let is_bounded = least.is_finite() || greatest.is_finite();
        if self.is_binary || is_bounded && (rank < least.rank() || greatest.rank() < rank) {
            return Err(self.refusal);
        }
        *octaves = Some(octaves.unwrap_or(0).max(x.octave() - low.octave().max(high.octave())));
        Ok(if rank < low.rank() { (low, low.rank()) } else { (high, high.rank()) })
    }
}
