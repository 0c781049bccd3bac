//! A GP with neither its kernel nor its capacity in its type.

use super::{Adaptive, Exact, Prediction, Prior};
use crate::Result;
use crate::number::Float;

/// Any GP that learns one output from `D` inputs. A reference to a [`Gp`](crate::Gp) or to an [`Adaptive`] turns into a
/// `dyn GpView` by itself, as a reference to heapless's `Vec` does into a `VecView`.
///
/// ```
/// use kriglet::{Gp, GpView, kernel::Gibbs};
///
/// fn correct(gp: &mut dyn GpView<f32, 1>, celsius: f32, reading: f32) -> kriglet::Result<f32> {
///     gp.observe(&[celsius], reading)?;
///     Ok(reading - gp.predict(&[celsius])?.mean)
/// }
///
/// let mut storage = <kriglet::storage![f32, capacity = 8]>::new();
/// let mut gp = Gp::new(Gibbs::new(|x: &[f32; 1]| 5.0 + x[0].abs())?, 0.05, &mut storage)?;
/// assert!(correct(&mut gp, 20.0, 0.7)?.abs() < 0.01);
/// # Ok::<(), kriglet::Error>(())
/// ```
pub trait GpView<T, const D: usize>: core::fmt::Debug {
    /// Adds the reading `y` at `x`.
    fn observe(&mut self, x: &[T; D], y: T) -> Result;

    /// The mean and both standard deviations at `x`.
    fn predict(&self, x: &[T; D]) -> Result<Prediction<T>>;

    /// Forgets every reading.
    fn clear(&mut self);
}

macro_rules! viewed {
    ($($gp:ident),*) => {$(
        impl<T: Float, P: Prior<Float = T, Input = [T; D]>, const D: usize, const CAPACITY: usize> GpView<T, D>
            for $gp<'_, P, CAPACITY>
        {
            fn observe(&mut self, x: &[T; D], y: T) -> Result {
                $gp::observe(self, x, y)
            }

            fn predict(&self, x: &[T; D]) -> Result<Prediction<T>> {
                $gp::predict(self, x)
            }

            fn clear(&mut self) {
                $gp::clear(self);
            }
        }
    )*};
}

viewed!(Exact, Adaptive);
