//! Constants, sums and products.

use super::{Inputs, Kernel, Point, Scalar};
use crate::number::Lift;
use crate::vector::Input;
use crate::{Range, Result, operators};

/// k(x, y) = variance. As a factor it sets another kernel's size; as a term it stands for an unknown offset.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Constant<X: Input> {
    variance: X::Item,
}

impl<X: Input> Constant<X> {
    /// Fails if `variance` is negative.
    pub fn new(variance: X::Item) -> Result<Self> {
        Range::NonNegative.check("variance", [variance])?;
        Ok(Self { variance })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(variance: X::Item) -> Self {
        Self { variance }
    }
}

impl<X: Input> Kernel for Constant<X> {
    type Input = X;
    type Shape = ();

    fn is_stationary_along(&self, _: usize) -> bool {
        true
    }

    fn least_variance(&self) -> Result<X::Item> {
        Self::new(self.variance).map(|_| self.variance)
    }

    fn point<N: Lift<X::Item>>(&self, _: &X::With<N>) -> Result {
        Ok(())
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, (): &(), (): &()) -> N {
        N::lift(self.variance)
    }
}

operators!([X: Input] Constant<X>);

macro_rules! combination {
    ($(#[$doc:meta])* $name:ident, $operator:tt) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name<A, B>(pub A, pub B);

        impl<A: Kernel, B: Kernel<Input = A::Input>> Kernel for $name<A, B> {
            type Input = A::Input;
            type Shape = (A::Shape, B::Shape);

            fn is_stationary_along(&self, input: usize) -> bool {
                self.0.is_stationary_along(input) && self.1.is_stationary_along(input)
            }

            fn least_variance(&self) -> Result<Scalar<A>> {
                Ok(self.0.least_variance()? $operator self.1.least_variance()?)
            }

            #[inline(always)]
            fn point<N: Lift<Scalar<A>>>(&self, x: &Inputs<A, N>) -> Result<Point<Self, N>> {
                Ok((self.0.point(x)?, self.1.point(x)?))
            }

            fn is_delicate(&self, a: &Point<Self>) -> bool {
                self.0.is_delicate(&a.0) || self.1.is_delicate(&a.1)
            }

            #[inline(always)]
            fn pair<N: Lift<Scalar<A>>>(&self, a: &Point<Self, N>, b: &Point<Self, N>) -> N {
                self.0.pair::<N>(&a.0, &b.0) $operator self.1.pair(&a.1, &b.1)
            }

            #[inline(always)]
            fn diagonal<N: Lift<Scalar<A>>>(&self, a: &Point<Self, N>) -> N {
                self.0.diagonal::<N>(&a.0) $operator self.1.diagonal(&a.1)
            }
        }

        operators!([A, B] $name<A, B>);
    };
}

combination! {
    /// `a + b`: the sum of two independent functions.
    Sum, +
}

combination! {
    /// `a * b`: points are alike only where both kernels say so.
    Product, *
}
