//! The firmware of `kriglet run`. It reads calls from the host, makes each to the model's C functions, and
//! logs what they gave and the stack that they took.
//!
//! The model is opaque to it: the file starts with the sizes of its state, of a call and of an answer.
#![no_std]
#![no_main]

use defmt_semihosting as _;
use semihosting::io::Read;
use semihosting::process::exit;
#[cfg(target_arch = "arm")]
use {cortex_m as _, cortex_m_rt as runtime};
#[cfg(target_arch = "riscv32")]
use {riscv as _, riscv_rt as runtime};

/// Room for the most inputs and outputs that a model can have, as doubles.
const WORDS: usize = 136;
/// More stack than any model takes.
const PAINTED_BYTES: usize = 48 << 10;
const PAINT: u32 = 0xC0DE_FACE;

#[repr(C, align(8))]
#[derive(Clone, Copy)]
struct Buffer([u8; 8 * WORDS]);

/// The first byte of a call. After its eighth come the inputs, and for a reading the outputs and the noise.
mod kind {
    pub const OBSERVE: u8 = 1;
    pub const OBSERVE_WITH_NOISE: u8 = 2;
    pub const SHIFT: u8 = 3;
    pub const INIT: u8 = 4;
    /// Its third byte is the input to find.
    pub const INVERSE: u8 = 5;
    /// Its third byte is the most steps.
    pub const REFINE: u8 = 6;
    /// Its third byte is the output, and its fourth the size of a number.
    pub const LEARNED: u8 = 7;
}

#[derive(Clone, Copy)]
struct Sizes {
    state: usize,
    inputs: usize,
    outputs: usize,
}

/// All that is unsafe here. SAFETY: the host links each `entry` to a function that takes these pointers or the first
/// of them, and sends sizes that fit it. Nothing else uses the memory between the statics and the stack pointer.
mod machine {
    use core::ptr::null;

    use super::{Buffer, PAINT, PAINTED_BYTES, Sizes, kind};

    const IMPRECISE: i32 = kriglet::deployed::c::Status::Imprecise as i32;

    unsafe extern "C" {
        fn entry_predict(first: *const u8, second: *const u8, third: *const u8) -> i32;
        fn entry_observe(state: *mut u8, x: *const u8, y: *const u8, noise: *const u8) -> i32;
        fn entry_shift(state: *mut u8, by: *const u8) -> i32;
        fn entry_clear(state: *mut u8) -> i32;
        fn entry_init(state: *mut u8) -> i32;
        fn entry_refine(state: *mut u8) -> i32;
        fn entry_learned(state: *mut u8, output: usize, out: *mut u8) -> i32;
        fn entry_leaving(state: *mut u8) -> i32;
    }

    /// The runtime does this itself only where the ABI is hard-float.
    #[cfg(feature = "fpu")]
    pub fn enable_fpu() {
        const FULL_ACCESS: u32 = 0xF << 20;
        unsafe { (*cortex_m::peripheral::SCB::PTR).cpacr.write(FULL_ACCESS) };
        cortex_m::asm::isb();
    }

    /// Makes a call. Gives its status, the reading that it replaced or −1, and with `paint` the stack that it took.
    #[inline(never)]
    pub fn call(sizes: Sizes, call: &Buffer, out: &mut Buffer, paint: bool) -> (i32, i32, usize) {
        let top: usize;
        #[cfg(target_arch = "riscv32")]
        unsafe {
            core::arch::asm!("mv {}, sp", out(reg) top, options(nomem, nostack, preserves_flags))
        };
        #[cfg(target_arch = "arm")]
        unsafe {
            core::arch::asm!("mov {}, sp", out(reg) top, options(nomem, nostack, preserves_flags))
        };
        let state =
            super::runtime::heap_start().cast::<u64>().map_addr(|at| at.next_multiple_of(8)).cast::<u8>();
        let bottom = state.with_addr(if paint { top - PAINTED_BYTES } else { top }).cast::<u32>();
        // Plain loops, because a call would put its own frame in the paint.
        let mut word = bottom;
        while word.addr() < top {
            unsafe { word.write_volatile(PAINT) };
            word = word.wrapping_add(1);
        }
        let (x, out) = (call.0[8..].as_ptr(), out.0.as_mut_ptr());
        let (y, noise) = (x.wrapping_add(sizes.inputs), x.wrapping_add(sizes.inputs + sizes.outputs));
        let (leaving, status) = unsafe {
            match call.0[0] {
                kind::OBSERVE => (entry_leaving(state), entry_observe(state, x, y, null())),
                kind::OBSERVE_WITH_NOISE => (entry_leaving(state), entry_observe(state, x, y, noise)),
                // After a long gap the old readings cannot follow, and a status of 1 says that they are gone.
                kind::SHIFT => match entry_shift(state, x) {
                    IMPRECISE => (-1, 1 + entry_clear(state)),
                    status => (-1, status),
                },
                kind::INIT => (-1, entry_init(state)),
                kind::REFINE => {
                    (-1, (0..call.0[2]).map(|_| entry_refine(state)).find(|&status| status < 1).unwrap_or(1))
                }
                kind::LEARNED => (-1, entry_learned(state, call.0[2].into(), out)),
                kind::INVERSE => (-1, entry_predict(x, core::ptr::without_provenance(call.0[2].into()), out)),
                _ if sizes.state == 0 => (-1, entry_predict(x, out, null())),
                _ => (-1, entry_predict(state, x, out)),
            }
        };
        let mut word = bottom;
        while word.addr() < top && unsafe { word.read_volatile() } == PAINT {
            word = word.wrapping_add(1);
        }
        (status, leaving, top - word.addr())
    }

    /// Stands in for the functions that a model does not have.
    #[unsafe(no_mangle)]
    extern "C" fn absent() -> i32 {
        -1
    }
}

#[runtime::entry]
fn main() -> ! {
    #[cfg(feature = "fpu")]
    machine::enable_fpu();
    let (Ok(mut file), mut header) = (semihosting::fs::File::open(c"queries.bin"), [[0; 4]; 6]) else {
        defmt::panic!("the calls cannot be opened");
    };
    let mut read = |into: &mut [u8]| defmt::assert!(file.read_exact(into).is_ok(), "the calls end early");
    read(header.as_flattened_mut());
    let [count, state, inputs, outputs, call_bytes, answer_bytes] =
        header.map(|word| u32::from_le_bytes(word) as usize);

    let (mut call, mut out, mut deepest) = (Buffer([0; 8 * WORDS]), Buffer([0; 8 * WORDS]), 0);
    for _ in 0..count {
        read(&mut call.0[..call_bytes]);
        // Painting takes longer than most calls, so the second byte says which to do it for.
        let (status, leaving, stack) =
            machine::call(Sizes { state, inputs, outputs }, &call, &mut out, call.0[1] != 0);
        let answer = match call.0[0] {
            0 | kind::INVERSE => &out.0[..answer_bytes],
            kind::LEARNED => &out.0[..3 * usize::from(call.0[3]) + 2 * inputs],
            _ => &[],
        };
        defmt::info!("answer {=i32} {=i32} {=[u8]}", status, leaving, answer);
        deepest = stack.max(deepest);
    }
    defmt::info!("stack {=usize}", deepest);
    exit(0)
}

#[cfg(target_arch = "riscv32")]
#[unsafe(export_name = "ExceptionHandler")]
extern "C" fn fault(_: &runtime::TrapFrame) -> ! {
    defmt::error!("fault at {=usize:#x}", riscv::register::mepc::read());
    exit(1)
}

#[cfg(target_arch = "arm")]
#[runtime::exception]
unsafe fn HardFault(frame: &runtime::ExceptionFrame) -> ! {
    defmt::error!("hard fault at {=u32:#x}", frame.pc());
    exit(1)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    defmt::error!("panic");
    exit(1)
}
