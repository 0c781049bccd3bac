//! Tracks a gyroscope's bias over time with a sliding window. It skips glitches, starts again after a knock, and
//! restarts its clock before that runs out of digits.
#![no_std]
#![no_main]

use defmt::{info, warn};
use kriglet::kernel::Matern52;
use kriglet::{Gp, Verdict, Watch, WhenFull};
use rand_xoshiro::{Xoshiro128PlusPlus, rand_core::SeedableRng};

type Storage = kriglet::storage![kernel = Matern52<[f32; 1]>, capacity = 32];

const NOISE: f32 = 0.05;
const SECONDS_BETWEEN_READINGS: u32 = 10;
const HOUR: u32 = 3600;

/// The true bias in degrees a second, with a knock in the third hour.
fn bias(seconds: u32) -> f32 {
    0.4 * libm::sinf(seconds as f32 / 900.0) + if seconds >= 9000 { 0.8 } else { 0.0 }
}

fn track(storage: &mut Storage) -> kriglet::Result {
    let kernel = Matern52::new([2500.0])?;
    let mut gp = Gp::new(kernel, NOISE, storage)?.when_full(WhenFull::DropOldest);
    info!("{} with {}", gp, kernel);
    let (mut watch, mut rng, mut origin) = (Watch::new(4.5, 3), Xoshiro128PlusPlus::seed_from_u64(1), 0);

    for seconds in (1..=4 * HOUR / SECONDS_BETWEEN_READINGS).map(|step| step * SECONDS_BETWEEN_READINGS) {
        let glitch = if seconds == 5000 { 3.0 } else { 0.0 };
        let (time, reading) =
            ([(seconds - origin) as f32], bias(seconds) + glitch + examples::noise(&mut rng, NOISE));
        match gp.observe_watched(&mut watch, &time, &[reading])? {
            Verdict::Normal => {}
            Verdict::Outlier => warn!("{} s: skipped a reading", seconds),
            Verdict::Changed => warn!("{} s: the bias has jumped", seconds),
        }
        if seconds - origin == HOUR {
            let now = gp.posterior().slopes(&time)?;
            info!("{} s: {}, changing by {} an hour", seconds, now.prediction, now.mean[0] * HOUR as f32);
            assert!((now.prediction.mean - bias(seconds)).abs() < 3.0 * now.prediction.latent_std);
            gp.shift_origin(&time)?;
            origin = seconds;
        }
    }
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    examples::finish(track(cortex_m::singleton!(: Storage = Storage::new()).unwrap()))
}
