//! The firmware of `kriglet run`. It reads queries from the host, calls the model's C function on each, and
//! logs the answers and the stack that they took.
//!
//! The model is opaque to it: the file starts with the sizes of a query and of an answer.
#![no_std]
#![no_main]

use cortex_m_rt::{ExceptionFrame, entry, exception};
use semihosting::io::Read;
use semihosting::process::exit;
use {cortex_m as _, defmt_semihosting as _};

/// Painting the stack takes longer than most predictions, so one coat serves this many.
const BATCH: usize = 16;
/// Room for the most inputs and outputs that a model can have, as doubles.
const WORDS: usize = 100;
const PAINT: u32 = 0xC0DE_FACE;

#[repr(C, align(8))]
#[derive(Clone, Copy)]
struct Buffer([u8; 8 * WORDS]);

/// All that is unsafe here. SAFETY: the host links `model_entry` to a function of this form and sends sizes
/// that fit it, and nothing else uses the memory between the end of the statics and the stack pointer.
mod machine {
    use super::{Buffer, PAINT};

    unsafe extern "C" {
        fn model_entry(x: *const Buffer, out: *mut Buffer) -> i32;
    }

    /// The runtime does this itself only where the ABI is hard-float.
    #[cfg(feature = "fpu")]
    pub fn enable_fpu() {
        const FULL_ACCESS: u32 = 0xF << 20;
        unsafe { (*cortex_m::peripheral::SCB::PTR).cpacr.write(FULL_ACCESS) };
        cortex_m::asm::isb();
    }

    /// Answers the queries, and gives the deepest that the stack went under the model.
    #[inline(never)]
    pub fn answer(queries: &[Buffer], answers: &mut [(i32, Buffer)]) -> usize {
        let top: usize;
        unsafe { core::arch::asm!("mov {}, sp", out(reg) top, options(nomem, nostack, preserves_flags)) };
        // Plain loops, because a call would put its own frame in the paint.
        let mut word = cortex_m_rt::heap_start();
        while word.addr() < top {
            unsafe { word.write_volatile(PAINT) };
            word = word.wrapping_add(1);
        }
        for (x, (status, out)) in queries.iter().zip(answers) {
            *status = unsafe { model_entry(x, out) };
        }
        let mut word = cortex_m_rt::heap_start();
        while word.addr() < top && unsafe { word.read_volatile() } == PAINT {
            word = word.wrapping_add(1);
        }
        top - word.addr()
    }
}

#[entry]
fn main() -> ! {
    #[cfg(feature = "fpu")]
    machine::enable_fpu();
    let (Ok(mut file), mut header) = (semihosting::fs::File::open(c"queries.bin"), [[0; 4]; 3]) else {
        defmt::panic!("the queries cannot be opened");
    };
    let mut read = |into: &mut [u8]| defmt::assert!(file.read_exact(into).is_ok(), "the queries end early");
    read(header.as_flattened_mut());
    let [count, query_bytes, answer_bytes] = header.map(|word| u32::from_le_bytes(word) as usize);

    let (mut queries, mut answers) = ([Buffer([0; 8 * WORDS]); BATCH], [(0, Buffer([0; 8 * WORDS])); BATCH]);
    for first in (0..count).step_by(BATCH) {
        let queries = &mut queries[..BATCH.min(count - first)];
        queries.iter_mut().for_each(|query| read(&mut query.0[..query_bytes]));
        defmt::info!("stack {=usize}", machine::answer(queries, &mut answers));
        for (status, out) in &answers[..queries.len()] {
            defmt::info!("answer {=i32} {=[u8]}", status, out.0[..answer_bytes]);
        }
    }
    exit(0)
}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    defmt::error!("hard fault at {=u32:#x}", frame.pc());
    exit(1)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    defmt::error!("panic");
    exit(1)
}
