//! Warps: changes of input for a [`Warped`](crate::kernel::Warped) kernel.
//!
//! Most are a [`Curve`], which bends one input. An array with a curve for each input is a warp, as in
//! `[Log::new(0.0)?; 2]`, and so is a pair of such lists, end to end, as in `([log], [probit])`. Networks
//! and GP layers mix the inputs, and any closure from one array to another is a warp too.

mod affine;
mod beta;
mod extended;
mod latent_gp;
mod net;
mod power;
mod probit;
mod sinusoidal;

pub use affine::{Rescale, Shift};
pub use beta::{BetaCdf, Kumaraswamy};
pub use extended::Extended;
pub use latent_gp::{GpLayer, LatentGp};
pub use net::{Dense, Net, Net16};
pub use power::{BoxCox, Log};
pub use probit::Probit;
pub(crate) use probit::normal_quantile;
pub use sinusoidal::Sinusoidal;

use crate::number::{Lift, Real};
use crate::vector::{Input, Vector, check_length, each};
use crate::{Error, Result};

/// A function from one input vector to another.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a warp of inputs of type `{X}`",
    label = "not a warp",
    note = "curves go in an array with one for each input, as in `[Log::new(0.0)?]`"
)]
pub trait Warp<X: Input> {
    /// The input of the kernel underneath.
    type Output: Input<Item = X::Item>;

    /// g(x). Fails outside the warp's domain.
    fn apply<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<<Self::Output as Vector>::With<N>>;

    /// Checks that the warp suits the number of inputs, where its type does not say.
    fn check(&self) -> Result {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Real, const D: usize, const E: usize, F: Fn(&[T; D]) -> [T; E]> Warp<[T; D]> for F {
    type Output = [T; E];

    #[inline(always)]
    fn apply<N: Lift<T>>(&self, x: &[N; D]) -> Result<[N; E]> {
        Self::Output::try_collect(each(&N::call(*x, self)).map(N::finite))
    }
}

/// A function of a single input.
pub trait Curve<T: Real> {
    /// g(x). Fails outside the curve's domain.
    fn at<N: Lift<T>>(&self, x: N) -> Result<N>;
}

/// A curve for each input: an array of curves of one type, or a pair of such lists, end to end.
#[allow(clippy::len_without_is_empty, reason = "a kernel has at least one input")]
pub trait Curves<T: Real> {
    /// The number of curves.
    fn len(&self) -> usize;

    /// The curve for the given input, at `x`.
    fn at<N: Lift<T>>(&self, input: usize, x: N) -> Result<N>;

    /// Each curve at its own input.
    #[inline(always)]
    fn at_each<X: Input, N: Lift<T>>(&self, x: &X::With<N>) -> Result<X::With<N>> {
        X::try_collect(each(x).enumerate().map(|(input, x)| self.at::<N>(input, x)))
    }
}

impl<T: Real, V: Vector<Item: Curve<T>>> Curves<T> for V {
    fn len(&self) -> usize {
        self.count()
    }

    #[inline(always)]
    fn at<N: Lift<T>>(&self, input: usize, x: N) -> Result<N> {
        self.as_ref().get(input).ok_or(Error::NO_SUCH_INPUT)?.at(x)
    }
}

impl<T: Real, A: Curves<T>, B: Curves<T>> Curves<T> for (A, B) {
    fn len(&self) -> usize {
        self.0.len() + self.1.len()
    }

    #[inline(always)]
    fn at<N: Lift<T>>(&self, input: usize, x: N) -> Result<N> {
        match input.checked_sub(self.0.len()) {
            None => self.0.at(input, x),
            Some(input) => self.1.at(input, x),
        }
    }
}

impl<T: Real, C: Curve<T>, const D: usize> Warp<[T; D]> for [C; D] {
    type Output = [T; D];

    #[inline(always)]
    fn apply<N: Lift<T>>(&self, x: &[N; D]) -> Result<[N; D]> {
        self.at_each::<[T; D], N>(x)
    }
}

impl<X: Input, A: Curves<X::Item>, B: Curves<X::Item>> Warp<X> for (A, B) {
    type Output = X;

    #[inline(always)]
    fn apply<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<X::With<N>> {
        self.at_each::<X, N>(x)
    }

    fn check(&self) -> Result {
        check_length::<X>("warp", Curves::<X::Item>::len(self))
    }
}
