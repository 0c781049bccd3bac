//! The forms in which a [`Posterior`](super::Posterior) holds what its readings say.

use super::Formats;
use super::factor::Solution;
use crate::number::{Float, Number};

/// What the readings add to each output's mean.
pub type Sums<T, const OUTPUTS: usize> = [<T as Float>::Working; OUTPUTS];

/// What turns a query's covariances k with the stored points, or v = L⁻¹k, into a mean. Only the core implements it.
pub trait Evidence<T: Float, const OUTPUTS: usize> {
    /// How the points are stored.
    #[doc(hidden)]
    #[inline(always)]
    fn formats(&self) -> Formats<'_> {
        Formats::FLOATS
    }

    /// The weights of k, in pairs, if they are known. A mean then needs no solve.
    #[doc(hidden)]
    #[inline(always)]
    fn weights(&self) -> Option<&[[[T; 2]; OUTPUTS]]> {
        None
    }

    /// What v adds to each mean, and to the variance k(x, x) − v·v.
    #[doc(hidden)]
    #[inline(always)]
    fn project(&self, _v: &Solution<'_, T>) -> Option<(Sums<T, OUTPUTS>, Option<T::Working>)> {
        None
    }

    /// Writes the weights of v for one output, where those of k are not known.
    #[doc(hidden)]
    fn whitened(&self, _output: usize, _into: &mut [T]) {}

    /// Takes from v the part that [`project`](Self::project) gives back to the variance.
    #[doc(hidden)]
    fn keep_explained(&self, _v: &mut [T]) {}

    /// Writes a random error of the weights of v, if they are uncertain. `into` starts as zeros.
    #[doc(hidden)]
    fn draw_error(&self, _normal: impl FnMut() -> T, _into: &mut [T]) {}
}

/// Gives the [`Formats`] of an export's points. In generated code it is a type alone, so that they are constants.
pub trait Layout {
    /// The formats.
    fn formats(&self) -> Formats<'_>;
}

impl Layout for () {
    #[inline(always)]
    fn formats(&self) -> Formats<'_> {
        Formats::FLOATS
    }
}

impl Layout for Formats<'_> {
    fn formats(&self) -> Formats<'_> {
        *self
    }
}

/// K⁻¹(y − mean), for means in O(n).
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a, T, const OUTPUTS: usize = 1, L = ()>(&'a [[[T; 2]; OUTPUTS]], L);

impl<'a, T, const OUTPUTS: usize, L> Weights<'a, T, OUTPUTS, L> {
    /// For generated code: for each pair of points, each output in turn.
    #[doc(hidden)]
    pub const fn new(pairs: &'a [[[T; 2]; OUTPUTS]], layout: L) -> Self {
        Self(pairs, layout)
    }
}

impl<T: Float, const OUTPUTS: usize, L: Layout> Evidence<T, OUTPUTS> for Weights<'_, T, OUTPUTS, L> {
    #[inline(always)]
    fn formats(&self) -> Formats<'_> {
        self.1.formats()
    }

    #[inline(always)]
    fn weights(&self) -> Option<&[[[T; 2]; OUTPUTS]]> {
        Some(self.0)
    }
}

/// L⁻¹(y − mean), which a new reading extends without changing.
#[derive(Clone, Copy, Debug)]
pub struct Whitened<'a, T, const OUTPUTS: usize = 1>(pub(super) &'a [[T; OUTPUTS]]);

impl<T: Float, const OUTPUTS: usize> Evidence<T, OUTPUTS> for Whitened<'_, T, OUTPUTS> {
    #[inline(always)]
    fn project(&self, v: &Solution<'_, T>) -> Option<(Sums<T, OUTPUTS>, Option<T::Working>)> {
        Some((v.dot(self.0), None))
    }

    fn whitened(&self, output: usize, into: &mut [T]) {
        for (slot, row) in into.iter_mut().zip(self.0) {
            *slot = row.get(output).copied().unwrap_or(Number::of(0.0));
        }
    }
}
