//! Meters each operation of a GP that is built by hand, and then of its export, in the order of `OPS` in device.py.
#![no_std]

use core::hint::black_box;

use kriglet::deployed::converted;
use kriglet::{Adaptive, Gp, Kernel, Result, WeightRoom, WhenFull, adaptive_state};

include!(env!("CASE"));

// SAFETY: startup.c defines them so.
unsafe extern "C" {
    safe fn meter_start();
    safe fn meter_stop();
    safe fn meter_emit(bits: u32);
}

/// Out of line, so that the work sees the GP as any caller's function would: with nothing known about its values.
#[inline(never)]
fn metered<G, A>(gp: &mut G, work: impl FnOnce(&mut G) -> Result<A>) -> Result<A> {
    let gp = black_box(gp);
    meter_start();
    let answer = black_box(work(gp));
    meter_stop();
    answer
}

fn emit(value: Float) {
    meter_emit(converted::<_, f32>(value).to_bits());
}

fn operations() -> Result {
    let mut storage = <kriglet::storage![Float, capacity = N]>::new();
    let (mut gp, readings) =
        (Gp::new(covariance()?, NOISE, &mut storage)?, || X.iter().copied().zip(Y.iter().copied()));
    let mut weights = WeightRoom::new();
    metered(&mut gp, |gp| gp.observe_all(readings()).map(|()| _ = gp.with_weights(&mut weights)))?;
    for query in &QUERIES {
        emit(gp.with_weights(&mut weights).mean(query)?);
    }
    metered(&mut gp.with_weights(&mut weights), |posterior| posterior.mean(black_box(&QUERIES[0])))?;

    gp.remove(N - 1)?;
    metered(&mut gp, |gp| gp.observe(black_box(&X[N - 1]), Y[N - 1]))?;
    let mut gp = gp.when_full(WhenFull::DropOldest);
    metered(&mut gp, |gp| gp.observe(black_box(&X[0]), Y[0]))?;
    metered(&mut gp, |gp| gp.predict(black_box(&QUERIES[0])))?;
    metered(&mut gp, |gp| gp.posterior().slopes(black_box(&QUERIES[0])))?;
    let (mut scratch, mut bits) = ([0.0; QUERIES.len() * (N + D + QUERIES.len() + 8)], 1u32);
    let random = move || {
        bits = bits.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        bits
    };
    metered(&mut gp, |gp| {
        gp.posterior().draw(0, black_box(&QUERIES).iter(), random, &mut scratch).map(|values| values[0])
    })?;
    let query = QUERIES[0].map(converted);
    metered(&mut (), |()| model::mean(black_box(&query)))?;
    metered(&mut (), |()| model::predict(black_box(&query)))?;
    let mut state = [[0.0; 2]; adaptive_state(N, 1)];
    let mut adaptive = Adaptive::new(gp.inducing(), 1.0, &mut state)?;
    readings().take(4).try_for_each(|(x, y)| adaptive.observe(&x, y))?;
    metered(&mut adaptive, |adaptive| adaptive.observe(black_box(&QUERIES[0]), Y[0]))?;
    metered(&mut adaptive, |adaptive| adaptive.predict(black_box(&QUERIES[0])))?;
    for query in &QUERIES {
        let answer = gp.predict(query)?;
        emit(answer.mean);
        emit(answer.latent_std * answer.latent_std);
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    operations().is_err().into()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
