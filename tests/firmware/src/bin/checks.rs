//! The core's own tests, on a chip.
#![no_std]
#![no_main]

use semihosting::{println, process::exit};

#[path = "../../../../core/tests/checks.rs"]
mod checks;

#[cortex_m_rt::entry]
fn main() -> ! {
    for (name, check) in checks::ALL {
        check();
        println!("ok {name}");
    }
    exit(0)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    println!("{info}");
    exit(1)
}
