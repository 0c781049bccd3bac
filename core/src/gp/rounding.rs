//! Whether rounding stays small beside the error bars. A GP refuses a reading that would break one of these.
//!
//! They are estimates, with constants set so that `f32` stays within 5% of `std` from `f64` in the host's
//! property tests. In `f32` they allow a noise down to about 0.8% of the prior's standard deviation.

use super::factor::Entry;
use crate::kernel::{Kernel, Point};
use crate::number::{Float, Lift, Number};
use crate::vector::{Input, Shape, Vector};

/// The most that rounding may be expected to move a mean, in standard deviations.
const TOLERANCE: f64 = 0.04;

/// The least variance that an error bar may have, where the prior has this one. A variance is the difference of two numbers
/// of the prior's size, so it is off by a few epsilons of that.
#[inline(always)]
pub fn least_variance<T: Float>(prior: T::Working) -> T::Working {
    prior * Number::of(500.0 * T::EPSILON) + Number::of(T::Entry::LEAST_VARIANCE)
}

/// Large weights of opposite sign cancel in the mean, and leave their rounding errors behind. Those add up like
/// 2ε √(k(x, x) `strain`), where `strain` stands for Σ wᵢ² k(xᵢ, xᵢ), and `sharpness` is the prior's variance over
/// the error bar's.
#[inline(always)]
pub fn spares_mean<T: Float>(strain: T::Working, sharpness: T::Working) -> bool {
    strain * sharpness <= Number::of((0.5 * TOLERANCE / T::EPSILON) * (0.5 * TOLERANCE / T::EPSILON))
}

/// What a reading adds to the strain, if it is one standard deviation from what the earlier ones expect. Its own weight
/// is `reciprocal`, 1/√pivot. Those of the others change by up to several times as much, but never past 1/√`noise`.
#[inline(always)]
pub fn strain_of_a_surprise<N: Number>(reciprocal: N, noise: N, variance: N) -> N {
    let weight = reciprocal.square() * N::of(64.0);
    // A row is rounded to its whole length, so a reading counts even where the prior has no variance.
    (variance + noise) * N::of(1.0).if_less(weight * noise, || noise.recip(), || weight)
}

/// Far from zero, as with a timestamp, the last bit of an input can be a real distance to the kernel. The
/// kernel is asked how much the function changes over many such bits, which it can still resolve.
#[inline(always)]
pub fn spares_input<T: Float, K: Kernel<Input: Input<Item = T>>>(
    kernel: &K,
    (x, point, variance): (&[T], &Point<K>, T::Working),
    tightest: T::Working,
) -> bool {
    const BITS: f64 = 256.0;
    let allowed = T::Working::of((TOLERANCE * BITS) * (TOLERANCE * BITS)) * tightest;
    let (allowed, point) =
        (allowed.if_less(variance, || allowed, || variance), K::Shape::map(point, &mut T::Working::lift));
    let is_calm = |factor: T::Working| {
        let moved = kernel.point::<T::Working>(&K::Input::collect(x.iter().map(|&x| factor * Lift::lift(x))));
        moved.map(|moved| {
            let covariance: T::Working = kernel.pair(&point, &moved);
            variance + kernel.diagonal(&moved) - covariance - covariance <= allowed
        })
    };
    // Either side will do, because a field may have a step on the other, or the domain its end.
    let (mut factor, mut is_hemmed_in) = (T::Working::of(1.0 + BITS * T::EPSILON), true);
    loop {
        match is_calm(core::hint::black_box(factor)) {
            Ok(true) => return true,
            outcome => is_hemmed_in &= outcome.is_err(),
        }
        if factor < Number::of(1.0) {
            return is_hemmed_in;
        }
        factor = Number::of(1.0 - BITS * T::EPSILON);
    }
}
