//! The forms in which a [`Posterior`](super::Posterior) holds what its readings say.

use super::Formats;
use super::factor::{self, Solution};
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

    /// k(x, x) − v·v from the covariances k, where the factor is in a form that serves nothing else.
    #[doc(hidden)]
    #[inline(always)]
    fn unexplained(&self, _factor: &[T::Entry], _k: &mut [T], _variance: T) -> Option<T::Working> {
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

/// How an export's or a blob's numbers are packed. In generated code it is a type alone, so that this is constant.
pub trait Packing {
    /// The formats of the points and the weights.
    #[inline(always)]
    fn formats(&self) -> Formats<'_> {
        Formats::FLOATS
    }

    /// See [`Evidence::unexplained`].
    #[inline(always)]
    fn unexplained<T: Float>(&self, _factor: &[T::Entry], _k: &mut [T], _variance: T) -> Option<T::Working> {
        None
    }
}

impl Packing for () {}

/// A factor that is read in place as it was [published](Float::Published), as a blob's is.
#[derive(Clone, Copy, Debug)]
pub struct AsPublished;

impl Packing for AsPublished {
    #[inline(always)]
    fn unexplained<T: Float>(&self, factor: &[T::Entry], k: &mut [T], variance: T) -> Option<T::Working> {
        Some(factor::unexplained::<T, T::Published>(bytemuck::must_cast_slice(factor), k, variance))
    }
}

/// A factor in [16 bits](factor::halved), with points that are packed as `L` says.
#[derive(Clone, Copy, Debug)]
pub struct Halved<L>(pub L);

impl<L: Packing> Packing for Halved<L> {
    #[inline(always)]
    fn formats(&self) -> Formats<'_> {
        self.0.formats()
    }

    #[inline(always)]
    fn unexplained<T: Float>(&self, factor: &[T::Entry], k: &mut [T], variance: T) -> Option<T::Working> {
        Some(factor::halved::unexplained(bytemuck::must_cast_slice(factor), k, variance))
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

impl<T: Float, const OUTPUTS: usize, L: Packing> Evidence<T, OUTPUTS> for Weights<'_, T, OUTPUTS, L> {
    #[inline(always)]
    fn formats(&self) -> Formats<'_> {
        self.1.formats()
    }

    #[inline(always)]
    fn weights(&self) -> Option<&[[[T; 2]; OUTPUTS]]> {
        Some(self.0)
    }

    #[inline(always)]
    fn unexplained(&self, factor: &[T::Entry], k: &mut [T], variance: T) -> Option<T::Working> {
        self.1.unexplained(factor, k, variance)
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
