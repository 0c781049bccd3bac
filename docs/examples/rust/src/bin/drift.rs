//! Tracks a gyroscope's bias, which depends on temperature and also wanders in time. It keeps the curve through a month
//! with the power off, skips glitches, and follows a knock.
#![no_std]
#![no_main]

use defmt::{info, warn};
use kriglet::kernel::Matern52;
use kriglet::{Drift, Drifting, Gp, Verdict, Watch, drifting_state};
use rand_xoshiro::{Xoshiro128PlusPlus, rand_core::SeedableRng};

const NOISE: f32 = 0.01;
const POINTS: usize = 12;
const MINUTE: f32 = 60.0;
const MONTH: f32 = 30.0 * 24.0 * 60.0 * MINUTE;

/// The part of the true bias that lasts, in degrees a second.
fn curve(celsius: f32) -> f32 {
    0.4 + 0.015 * (celsius - 25.0) + 3e-4 * (celsius - 25.0) * (celsius - 25.0)
}

fn track() -> kriglet::Result {
    // The curve is held at points across the temperatures that will occur. The readings here only mark their places.
    let (kernel, mut storage) = (Matern52::new([80.0])?, <kriglet::storage![f32, capacity = POINTS]>::new());
    let mut points = Gp::new(0.25 * kernel, NOISE, &mut storage)?;
    for point in 0..POINTS {
        points.observe_with_noise(&[6.0 * point as f32 - 15.0], 0.0, 0.005)?;
    }
    info!("{} with {}", points, kernel);
    let drift = Drift::walk(0.002, 10.0 * MINUTE);
    let mut gp = Drifting::new(points.inducing(), drift, [[0.0; 2]; drifting_state(POINTS)])?;

    let (mut watch, mut rng, mut offset) = (Watch::new(4.5, 3), Xoshiro128PlusPlus::seed_from_u64(1), 0.0);
    for step in 0..1000 {
        let seconds = 10.0 * MINUTE * step as f32 + if step >= 800 { MONTH } else { 0.0 };
        // It is cold once at the start, and then not again.
        let celsius =
            if step < 8 { 4.0 * step as f32 - 10.0 } else { 30.0 + 12.0 * libm::sinf(step as f32 / 9.0) };
        offset += examples::noise(&mut rng, 0.002) + if step == 600 { 0.3 } else { 0.0 };
        let reading =
            curve(celsius) + offset + examples::noise(&mut rng, NOISE) + if step == 300 { 3.0 } else { 0.0 };
        match gp.observe_watched(&mut watch, seconds, &[celsius], reading)? {
            Verdict::Normal => {}
            Verdict::Outlier => warn!("reading {}: skipped", step),
            Verdict::Changed => warn!("reading {}: the bias has jumped", step),
        }
    }
    let cold = gp.predict(10_000.0 * MINUTE + MONTH, &[-10.0])?;
    info!("in the cold: {}, where the truth is {}", cold, curve(-10.0) + offset);
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    examples::finish(track())
}
