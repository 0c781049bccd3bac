//! Tunes the three gains of a PID controller, from a slow but safe start, and keeps the overshoot within a limit on the way.
#![no_std]
#![no_main]

use defmt::info;
use kriglet::{Goal, SelfTuning, Setup, Tuning};
use rand_xoshiro::{Xoshiro128PlusPlus, rand_core::SeedableRng};

const TRIALS: usize = 30;
const MOST_OVERSHOOT: f32 = 10.0;

/// Three gains in, and a cost and an overshoot out.
type Tuner = SelfTuning<f32, 3, TRIALS, 2>;

/// A step response of a heater with two lags and a delay: the integral of its error, and its overshoot in percent.
fn run_plant([kp, ki, kd]: [f32; 3], rng: &mut Xoshiro128PlusPlus) -> [f32; 2] {
    const STEP: f32 = 0.05;
    let ([mut element, mut temperature, mut slope, mut integral, mut cost, mut peak], mut delayed) =
        ([0.0f32; 6], [0.0; 8]);
    for step in 0..600 {
        let error = 1.0 - temperature + examples::noise(rng, 0.002);
        integral += STEP * error;
        let power = (kp * error + ki * integral - kd * slope).clamp(0.0, 8.0);
        element += STEP * (core::mem::replace(&mut delayed[step % 8], power) - element) / 3.0;
        slope = (element - temperature) / 0.6;
        temperature += STEP * slope;
        (cost, peak) = (cost + STEP * error.abs(), peak.max(-error));
    }
    [cost, 100.0 * peak]
}

fn tune(tuner: &mut Tuner) -> kriglet::Result {
    // Gains and costs go by their ratios, so it works on their logarithms.
    tuner.start(Setup {
        inputs: [[-2.0, 2.0], [-3.0, 1.0], [-3.0, 1.0]],
        outputs: [[0.0, 3.0], [0.0, 10.0]],
        bends: true,
    })?;
    let limits = [[f32::NEG_INFINITY, f32::INFINITY], [f32::NEG_INFINITY, MOST_OVERSHOOT]];
    let tuning = Tuning { goal: Goal::Lowest, limits, start: [-0.7, -2.5, -2.0] };
    let mut rng = Xoshiro128PlusPlus::seed_from_u64(1);
    for _ in 0..TRIALS {
        let next = tuner.ask(&tuning)?;
        let [cost, overshoot] = run_plant(next.map(libm::expf), &mut rng);
        info!("gains {} cost {} and overshoot by {}", next.map(libm::expf), cost, overshoot);
        tuner.tell(&next, &[libm::logf(cost), overshoot])?;
    }
    if let Some(best) = tuner.best(&tuning)? {
        info!(
            "the best gains are {}, at a cost of {}",
            best.x.map(libm::expf),
            libm::expf(best.expected[0].mean)
        );
    }
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    examples::finish(tune(cortex_m::singleton!(: Tuner = Tuner::EMPTY).unwrap()))
}
