//! Predicts in a timer's interrupt while the main loop learns, with two states and a pointer to the one that is whole.
#![no_std]
#![no_main]

use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use cortex_m::peripheral::syst::SystClkSource;
use defmt::info;
use kriglet::{SelfTuning, Setup};

type State = SelfTuning<f32, 1, 16>;

static mut STATES: [State; 2] = [State::EMPTY; 2];
/// The state that the interrupt reads. The main loop writes only to the other.
static PUBLISHED: AtomicPtr<State> = AtomicPtr::new(core::ptr::null_mut());
/// The bits of what the main loop found for each state, before it published that.
static EXPECTED: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
static TICKS: AtomicU32 = AtomicU32::new(0);
static WRONG: AtomicU32 = AtomicU32::new(0);

fn state(which: usize) -> *mut State {
    (&raw mut STATES).cast::<State>().wrapping_add(which)
}

fn answer(state: &State) -> kriglet::Result<u32> {
    Ok(state.predict(&[0.5])?[0].mean.to_bits())
}

#[cortex_m_rt::exception]
fn SysTick() {
    let published = PUBLISHED.load(Ordering::Acquire);
    // SAFETY: the main loop does not write to the published state, and cannot run before this handler ends.
    let Some(whole) = (unsafe { published.as_ref() }) else { return };
    let expected = EXPECTED[usize::from(published == state(1))].load(Ordering::Relaxed);
    WRONG.fetch_add(u32::from(answer(whole) != Ok(expected)), Ordering::Relaxed);
    TICKS.fetch_add(1, Ordering::Relaxed);
}

fn learn() -> kriglet::Result {
    let mut readings = 0;
    while TICKS.load(Ordering::Relaxed) < 500 || readings < 100 {
        let spare = readings % 2;
        // SAFETY: these are two different states, and the interrupt only reads the one that is published.
        let (next, last) = unsafe { (&mut *state(spare), &*state(1 - spare)) };
        match readings {
            0 => next.start(Setup { inputs: [[0.0, 1.0]], outputs: [[-1.0, 1.0]], bends: false })?,
            _ => next.clone_from(last),
        }
        let x = (readings * 7 % 16) as f32 / 15.0;
        next.observe(&[x], &[libm::sinf(4.0 * x + readings as f32 / 50.0)])?;
        next.refine()?;
        EXPECTED[spare].store(answer(next)?, Ordering::Relaxed);
        PUBLISHED.store(state(spare), Ordering::Release);
        readings += 1;
    }
    info!(
        "{} readings, {} interrupts and {} wrong answers",
        readings,
        TICKS.load(Ordering::Relaxed),
        WRONG.load(Ordering::Relaxed)
    );
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(25_000);
    timer.enable_interrupt();
    timer.enable_counter();
    examples::finish(learn())
}
