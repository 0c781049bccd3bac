//! The envelopes G(x + y) of a [`LocallyStationary`](super::LocallyStationary) kernel.

use crate::number::{Lift, Number, Real};
use crate::vector::{Input, Shape, Vector, affine, dot, each, item, sum};
use crate::{Range, Result};

/// A function of x + y, split like a [`Kernel`](super::Kernel) into its work for points and for pairs.
pub trait Envelope<X: Input> {
    /// The layout of what the envelope keeps about a point.
    type Shape: Shape;

    /// All that depends on one input alone.
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> <Self::Shape as Shape>::Of<N>;

    /// G(x + y).
    fn pair<N: Lift<X::Item>>(
        &self,
        a: &<Self::Shape as Shape>::Of<N>,
        b: &<Self::Shape as Shape>::Of<N>,
    ) -> N;
}

/// G(s) = Σ weightⱼ exp(rateⱼ·s).
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Exponentials<W, R> {
    weights: W,
    rates: R,
}

impl<W: Input, R: Vector<Item: Input<Item = W::Item>>> Exponentials<W, R> {
    /// Takes non-negative weights, each with a rate for every input.
    pub fn new(weights: W, rates: R) -> Result<Self> {
        Range::NonNegative.check("weights", &weights)?;
        Range::MatchingLength.require("rates", rates.count() == weights.count())?;
        rates.as_ref().iter().try_for_each(|rate| Range::Finite.check("rates", rate))?;
        Ok(Self { weights, rates })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(weights: W, rates: R) -> Self {
        Self { weights, rates }
    }
}

impl<X: Input, W: Input<Item = X::Item>, R: Vector<Item = X>> Envelope<X> for Exponentials<W, R> {
    type Shape = W;

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> W::With<N> {
        let terms = self.weights.lifted::<N>().zip(self.rates.as_ref());
        W::collect(terms.map(|(weight, rate)| weight.sqrt() * affine::<X, N>(Number::of(0.0), rate, x).exp()))
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, a: &W::With<N>, b: &W::With<N>) -> N {
        dot(a, b)
    }
}

/// G(s) = exp(rate ‖s‖²).
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Gaussian<T> {
    rate: T,
}

impl<T: Real> Gaussian<T> {
    /// Takes a rate of 0 or more. [`rbf_gaussian`](super::LocallyStationary::rbf_gaussian) allows less.
    pub fn new(rate: T) -> Result<Self> {
        Range::NonNegative.check("rate", [rate])?;
        Ok(Self { rate })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(rate: T) -> Self {
        Self { rate }
    }
}

impl<X: Input> Envelope<X> for Gaussian<X::Item> {
    type Shape = X;

    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> X::With<N> {
        x.clone()
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, a: &X::With<N>, b: &X::With<N>) -> N {
        (N::lift(self.rate) * sum(each(a).zip(each(b)).map(|(x, y): (N, N)| (x + y).square()))).exp()
    }
}

/// A caller's own envelope, from
/// [`with_unchecked_envelope`](super::LocallyStationary::with_unchecked_envelope).
#[derive(Clone, Copy, Debug)]
pub struct Unchecked<G>(pub(super) G);

impl<T: Real, const D: usize, G: Fn(&[T; D]) -> T> Envelope<[T; D]> for Unchecked<G> {
    type Shape = [T; D];

    fn point<N: Lift<T>>(&self, x: &[N; D]) -> [N; D] {
        *x
    }

    #[inline(always)]
    fn pair<N: Lift<T>>(&self, a: &[N; D], b: &[N; D]) -> N {
        N::call(core::array::from_fn(|input| item(a, input) + item(b, input)), |s| [self.0(s)])[0]
    }
}
