//! Fields whose logarithm is a plane, a network or a GP.

use super::Field;
use crate::number::Lift;
use crate::vector::{Input, affine, check_length, input, is_zero_at};
use crate::warp::{self, Warp};
use crate::{Range, Result};

/// exp(a + b·x): changes by the same factor over each equal step.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct LogLinear<X: Input> {
    a: X::Item,
    b: X,
}

impl<X: Input> LogLinear<X> {
    /// Takes any finite values, with a `b` for each input.
    pub fn new(a: X::Item, b: X) -> Result<Self> {
        Range::Finite.check("a", [a])?;
        Range::Finite.check("b", &b)?;
        Ok(Self { a, b })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(a: X::Item, b: X) -> Self {
        Self { a, b }
    }
}

impl<X: Input> Field<X> for LogLinear<X> {
    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<N> {
        Ok(affine::<X, N>(self.a, &self.b, x).exp())
    }

    fn is_constant_along(&self, input: usize) -> bool {
        is_zero_at(&self.b, input)
    }
}

/// The field whose logarithm is a tanh network with one output.
pub type Net<Hidden, Rest> = Exp<warp::Net<Hidden, Rest>>;
/// The field whose logarithm is a GP with one output, held at inducing points.
pub type LatentGp<X, P, R> = Exp<warp::GpLayer<X, P, R>>;

/// The exponential of a warp that has a single output.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Exp<W>(pub W);

impl<X: Input, W: Warp<X>> Field<X> for Exp<W> {
    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<N> {
        Ok(input::<N>(&self.0.apply::<N>(x)?, 0).exp())
    }

    fn check(&self, name: &'static str, _: Range) -> Result {
        self.0.check().and(check_length::<W::Output>(name, 1))
    }
}
