//! A kernel on transformed inputs.

use core::marker::PhantomData;

use super::{Kernel, Point};
use crate::number::Lift;
use crate::vector::Input;
use crate::warp::Warp;
use crate::{Result, operators};

/// k(g(x), g(y)): for curves that would be stationary on another axis, such as a logarithmic one.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Warped<X, K, W> {
    kernel: K,
    warp: W,
    input: PhantomData<X>,
}

impl<X: Input, K: Kernel, W: Warp<X, Output = K::Input>> Warped<X, K, W> {
    /// Takes any kernel and any warp. Fails if a list of curves has the wrong length.
    pub fn new(kernel: K, warp: W) -> Result<Self> {
        warp.check()?;
        Ok(Self::unchecked(kernel, warp))
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(kernel: K, warp: W) -> Self {
        Self { kernel, warp, input: PhantomData }
    }
}

impl<X, K, W> Kernel for Warped<X, K, W>
where
    X: Input,
    K: Kernel<Input: Input<Item = X::Item>>,
    W: Warp<X, Output = K::Input>,
{
    type Input = X;
    type Shape = K::Shape;

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<K, N>> {
        self.kernel.point(&self.warp.apply::<N>(x)?)
    }

    super::pairs_as!(kernel);
}

operators!([X, K, W] Warped<X, K, W>);
