//! Mean functions: what a GP predicts far from its readings.

use crate::number::{Lift, Real};
use crate::vector::{Input, affine, is_zero_at};
use crate::{Range, Result};

/// The prior mean of a GP. A plain number is one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the mean on inputs of type `{X}`",
    label = "not a mean",
    note = "give a number of the same float type as the inputs, or `mean::Linear::new(intercept, [slope])?`"
)]
pub trait Mean<X: Input> {
    /// The mean at `x`.
    fn at<N: Lift<X::Item>>(&self, x: &X::With<N>) -> N;

    /// Whether it is sure not to change along this input.
    fn is_constant_along(&self, _input: usize) -> bool {
        false
    }

    /// Checks a mean that had no constructor to check it.
    fn check(&self) -> Result {
        Ok(())
    }
}

macro_rules! plain_mean {
    ($($float:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<X: Input<Item = $float>> Mean<X> for $float {
            #[inline(always)]
            fn at<N: Lift<$float>>(&self, _: &X::With<N>) -> N {
                N::lift(*self)
            }

            fn is_constant_along(&self, _: usize) -> bool {
                true
            }

            fn check(&self) -> Result {
                Range::Finite.check("mean", [*self])
            }
        }
    )*};
}

plain_mean!(f32, f64);

/// A mean of zero.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Zero;

impl<X: Input> Mean<X> for Zero {
    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, _: &X::With<N>) -> N {
        N::of(0.0)
    }

    fn is_constant_along(&self, _: usize) -> bool {
        true
    }
}

/// The same mean everywhere, for code that is generic over the float type. Elsewhere a plain number does.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Constant<T>(T);

impl<T: Real> Constant<T> {
    /// Fails unless `level` is finite.
    pub fn new(level: T) -> Result<Self> {
        Range::Finite.check("level", [level])?;
        Ok(Self(level))
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(level: T) -> Self {
        Self(level)
    }
}

impl<X: Input> Mean<X> for Constant<X::Item> {
    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, _: &X::With<N>) -> N {
        N::lift(self.0)
    }

    fn is_constant_along(&self, _: usize) -> bool {
        true
    }
}

/// intercept + slope·x.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Linear<X: Input> {
    intercept: X::Item,
    slope: X,
}

impl<X: Input> Linear<X> {
    /// Fails unless the values are finite.
    pub fn new(intercept: X::Item, slope: X) -> Result<Self> {
        Range::Finite.check("intercept", [intercept])?;
        Range::Finite.check("slope", &slope)?;
        Ok(Self { intercept, slope })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(intercept: X::Item, slope: X) -> Self {
        Self { intercept, slope }
    }
}

impl<X: Input> Mean<X> for Linear<X> {
    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, x: &X::With<N>) -> N {
        affine(self.intercept, &self.slope, x)
    }

    fn is_constant_along(&self, input: usize) -> bool {
        is_zero_at(&self.slope, input)
    }
}
