//! What stands in for hardware under QEMU: a noisy sensor, a log and a way to stop.
#![no_std]

use cortex_m as _;
use defmt_semihosting as _;
use rand_xoshiro::rand_core::Rng;
use semihosting::process::exit;

/// Stops the program, and logs its error if it had one.
pub fn finish(outcome: kriglet::Result) -> ! {
    exit(outcome.inspect_err(|error| defmt::error!("{}", error)).is_err().into())
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    exit(1)
}

/// Noise with this standard deviation.
pub fn noise(rng: &mut impl Rng, std: f32) -> f32 {
    std * ((0..12).map(|_| rng.next_u32() as f32 / u32::MAX as f32).sum::<f32>() - 6.0)
}
