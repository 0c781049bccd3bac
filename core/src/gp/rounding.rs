//! Whether rounding stays small beside the error bars. A GP refuses a reading that would break one of these.
//!
//! They are estimates, with constants set so that `f32` stays within 5% of `std` from `f64` in the host's
//! property tests. In `f32` they allow a noise down to about 0.8% of the prior's standard deviation.

use crate::kernel::{Kernel, Point};
use crate::number::Float;

/// The most that rounding may be expected to move a mean, in standard deviations.
const TOLERANCE: f64 = 0.04;

/// A variance is the difference of two numbers of the prior's size, so it is off by a few epsilons of that.
/// `sharpness` is the prior's variance over the error bar's.
pub fn spares_variance<T: Float>(sharpness: T) -> bool {
    sharpness <= T::of(1.0 / (500.0 * T::EPSILON))
}

/// Large weights of opposite sign cancel in the mean, and leave their rounding errors behind. Those add up
/// like 2ε √(k(x, x) `spread`), where `spread` is Σ wᵢ² k(xᵢ, xᵢ).
pub fn spares_mean<T: Float>(spread: T, sharpness: T) -> bool {
    spread * sharpness <= T::of(0.5 * TOLERANCE / T::EPSILON).square()
}

/// Far from zero, as with a timestamp, the last bit of an input can be a real distance to the kernel. The
/// kernel is asked how much the function changes over many such bits, which it can still resolve.
pub fn spares_input<T: Float, K: Kernel<Input = [T; D]>, const D: usize>(
    kernel: &K,
    x: &[T; D],
    point: &Point<K>,
    tightest: T,
) -> bool {
    const BITS: f64 = 256.0;
    let variance = kernel.diagonal::<T>(point);
    let allowed = (T::of((TOLERANCE * BITS) * (TOLERANCE * BITS)) * tightest).clip(T::ZERO, variance);
    let is_calm = |factor: T| {
        kernel.point::<T>(&x.map(|x| x * factor)).map_or(true, |moved| {
            let covariance = kernel.pair::<T>(point, &moved);
            variance + kernel.diagonal::<T>(&moved) - covariance - covariance <= allowed
        })
    };
    // Either side will do, because a field may have a step on the other.
    is_calm(T::of(1.0 + BITS * T::EPSILON)) || is_calm(T::of(1.0 - BITS * T::EPSILON))
}
