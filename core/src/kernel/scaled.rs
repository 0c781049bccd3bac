//! An amplitude that varies with the input.

use super::{Inputs, Kernel, Point, Scalar};
use crate::field::Field;
use crate::number::{Lift, Number};
use crate::vector::One;
use crate::{Range, Result, operators};

/// a(x) a(y) k(x, y): for curves whose swings are large in one place and small in another.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Scaled<K, F> {
    kernel: K,
    amplitude: F,
}

impl<K: Kernel, F: Field<K::Input>> Scaled<K, F> {
    /// Takes any kernel and any field.
    pub fn new(kernel: K, amplitude: F) -> Result<Self> {
        amplitude.check("amplitude", Range::Positive)?;
        Ok(Self { kernel, amplitude })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(kernel: K, amplitude: F) -> Self {
        Self { kernel, amplitude }
    }
}

impl<K: Kernel, F: Field<K::Input>> Kernel for Scaled<K, F> {
    type Input = K::Input;
    type Shape = (K::Shape, One);

    fn is_stationary_along(&self, input: usize) -> bool {
        self.kernel.is_stationary_along(input) && self.amplitude.is_constant_along(input)
    }

    fn least_variance(&self) -> Result<Scalar<K>> {
        self.kernel.least_variance().and(Ok(Number::of(0.0)))
    }

    #[inline(always)]
    fn point<N: Lift<Scalar<K>>>(&self, x: &Inputs<K, N>) -> Result<Point<Self, N>> {
        Ok((self.kernel.point(x)?, self.amplitude.at(x)?))
    }

    fn is_delicate(&self, a: &Point<Self>) -> bool {
        self.kernel.is_delicate(&a.0)
    }

    #[inline(always)]
    fn pair<N: Lift<Scalar<K>>>(&self, a: &Point<Self, N>, b: &Point<Self, N>) -> N {
        a.1 * b.1 * self.kernel.pair(&a.0, &b.0)
    }

    #[inline(always)]
    fn diagonal<N: Lift<Scalar<K>>>(&self, a: &Point<Self, N>) -> N {
        a.1.square() * self.kernel.diagonal(&a.0)
    }
}

operators!([K, F] Scaled<K, F>);
