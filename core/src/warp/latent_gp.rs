//! GPs as layers, held at inducing points.

use super::Warp;
use crate::kernel::{Kernel, Rbf};
use crate::number::Lift;
use crate::vector::{Input, Vector, check_length, each};
use crate::{Range, Result};

/// The mean of a GP with an RBF kernel: readout(k(x, z₁), …, k(x, zₘ)) for inducing points z.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct GpLayer<X, P, R> {
    kernel: Rbf<X>,
    points: P,
    readout: R,
}

impl<X: Input, P: Vector<Item = X>, R> GpLayer<X, P, R> {
    /// Takes the inducing points, and a [`Dense`](super::Dense) layer with a weight for each of them.
    pub fn new(kernel: Rbf<X>, points: P, readout: R) -> Result<Self> {
        points.as_ref().iter().try_for_each(|point| Range::Finite.check("points", point))?;
        Ok(Self { kernel, points, readout })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(kernel: Rbf<X>, points: P, readout: R) -> Self {
        Self { kernel, points, readout }
    }
}

impl<X, P, W, Row, B> Warp<X> for GpLayer<X, P, super::Dense<W, B>>
where
    X: Input,
    P: Vector<Item = X>,
    W: Vector<Item = Row>,
    Row: Input<Item = X::Item>,
    B: Input<Item = X::Item>,
{
    type Output = B;

    fn apply<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<B::With<N>> {
        let query = self.kernel.point::<N>(x)?;
        let covariances = self.points.as_ref().iter().map(|z| {
            let z = self.kernel.point::<N>(&X::collect(z.lifted()))?;
            Ok(self.kernel.pair::<N>(&query, &z))
        });
        self.readout.apply::<N>(&Row::try_collect(covariances)?)
    }

    fn check(&self) -> Result {
        check_length::<Row>("weights", self.points.count())
    }
}

/// x plus a [`GpLayer`]: the hidden layer of a deep GP. Outputs beyond the number of inputs are the layer's
/// alone, and inputs beyond the number of outputs reach them only through the layer.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct LatentGp<L>(pub L);

impl<X: Input, L: Warp<X>> Warp<X> for LatentGp<L> {
    type Output = L::Output;

    #[inline]
    fn apply<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<<L::Output as Vector>::With<N>> {
        let (layer, mut x) = (self.0.apply::<N>(x)?, each::<N>(x));
        Ok(L::Output::collect(each(&layer).map(|shift: N| x.next().map_or(shift, |x| x + shift))))
    }

    fn check(&self) -> Result {
        self.0.check()
    }
}
