//! What stands in for hardware under QEMU.
#![no_std]

use rand_xoshiro::rand_core::Rng;

/// Noise with this standard deviation.
pub fn noise(rng: &mut impl Rng, std: f32) -> f32 {
    std * ((0..12).map(|_| rng.next_u32() as f32 / u32::MAX as f32).sum::<f32>() - 6.0)
}
