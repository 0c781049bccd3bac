//! Silverman's locally stationary kernels.

use super::envelope::{Envelope, Gaussian, Unchecked};
use super::{Inputs, Kernel, Point, Rbf, Scalar};
use crate::number::{Lift, Number};
use crate::vector::{Input, each};
use crate::{Range, Result, operators};

/// G(x + y) k(x − y): a stationary kernel whose power follows an [`Envelope`].
///
/// A non-negative G is not enough to make this a covariance. The envelopes here are the ones that do.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct LocallyStationary<K, G> {
    kernel: K,
    envelope: G,
}

impl<K: Kernel, G: Envelope<K::Input>> LocallyStationary<K, G> {
    /// Takes a kernel, which is usually stationary. These envelopes give a covariance with any.
    pub fn new(kernel: K, envelope: G) -> Self {
        Self { kernel, envelope }
    }

    /// For a `const` or a `static`. It trusts that the envelope suits the kernel.
    pub const fn unchecked(kernel: K, envelope: G) -> Self {
        Self { kernel, envelope }
    }
}

impl<X: Input> LocallyStationary<Rbf<X>, Gaussian<X::Item>> {
    /// An RBF under exp(rate ‖x + y‖²). Here alone the rate may be negative, down to −1/(2ℓ²) for the
    /// longest length-scale ℓ, so that the curve fades away from the origin.
    pub fn rbf_gaussian(kernel: Rbf<X>, rate: X::Item) -> Result<Self> {
        Range::Finite.check("rate", [rate])?;
        let allows = |lengthscale: X::Item| rate >= X::Item::of(-0.5) / lengthscale.square();
        Range::WithinRbf.require("rate", each(&kernel.lengthscale).all(allows))?;
        Ok(Self { kernel, envelope: Gaussian::unchecked(rate) })
    }
}

impl<K: Kernel, G> LocallyStationary<K, Unchecked<G>> {
    /// Takes any function of x + y as the envelope. Nothing checks that the result is a covariance, and
    /// most functions do not give one. A GP then fails with [`Error::NotPositiveDefinite`](crate::Error),
    /// or gives error bars that mean nothing.
    pub fn with_unchecked_envelope(kernel: K, envelope: G) -> Self
    where
        G: Fn(&K::Input) -> Scalar<K>,
    {
        Self { kernel, envelope: Unchecked(envelope) }
    }
}

impl<K: Kernel, G: Envelope<K::Input>> Kernel for LocallyStationary<K, G> {
    type Input = K::Input;
    type Shape = (K::Shape, G::Shape);

    fn least_variance(&self) -> Result<Scalar<K>> {
        self.kernel.least_variance().and(Ok(Number::of(0.0)))
    }

    #[inline(always)]
    fn point<N: Lift<Scalar<K>>>(&self, x: &Inputs<K, N>) -> Result<Point<Self, N>> {
        Ok((self.kernel.point(x)?, self.envelope.point::<N>(x)))
    }

    fn is_delicate(&self, a: &Point<Self>) -> bool {
        self.kernel.is_delicate(&a.0)
    }

    #[inline(always)]
    fn pair<N: Lift<Scalar<K>>>(&self, a: &Point<Self, N>, b: &Point<Self, N>) -> N {
        self.envelope.pair::<N>(&a.1, &b.1) * self.kernel.pair(&a.0, &b.0)
    }
}

operators!([K, G] LocallyStationary<K, G>);
