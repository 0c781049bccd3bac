//! Tunes a controller's gain by Bayesian optimisation: each trial runs the plant at the gain that the GP expects to
//! learn the most from.
#![no_std]
#![no_main]

use defmt::info;
use kriglet::kernel::Matern52;
use kriglet::{Goal, Gp, Rule};
use rand_xoshiro::{Xoshiro128PlusPlus, rand_core::SeedableRng};

const TRIALS: usize = 12;

/// The mean squared error of a step response, for a heater with a lag and a delay under PI control.
fn run_plant(gain: f32, rng: &mut Xoshiro128PlusPlus) -> f32 {
    let (mut temperature, mut integral, mut squares, mut delayed) = (0.0f32, 0.0, 0.0, [0.0; 6]);
    for step in 0..200 {
        let error = 1.0 - temperature + examples::noise(rng, 0.02);
        integral += error / 20.0;
        let power = core::mem::replace(&mut delayed[step % 6], (gain * (error + integral)).clamp(0.0, 4.0));
        temperature += (power - temperature) / 20.0;
        squares += error * error;
    }
    squares / 200.0
}

fn tune() -> kriglet::Result {
    let mut storage = <kriglet::storage![f32, capacity = TRIALS]>::new();
    // The GP works on logarithms, of the gain and of the cost beside a typical one.
    let candidates: [[f32; 1]; 41] = core::array::from_fn(|step| [step as f32 / 8.0 - 2.0]);
    let (mut gp, mut rng) =
        (Gp::new(Matern52::new([2.0])?, 0.03, &mut storage)?, Xoshiro128PlusPlus::seed_from_u64(1));
    let mut best = candidates[0];
    for _ in 0..TRIALS {
        let next = candidates
            [gp.posterior().choose(&candidates, Goal::Lowest, Rule::Improvement(gp.mean(&best)?))?];
        let gain = libm::expf(next[0]);
        let cost = run_plant(gain, &mut rng);
        info!("gain {} costs {}", gain, cost);
        gp.observe(&next, libm::logf(cost / 0.1))?;
        best = candidates[gp.posterior().choose(&candidates, Goal::Lowest, Rule::Bound(0.0))?];
    }
    info!("the best gain is {}", libm::expf(best[0]));
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    examples::finish(tune())
}
