//! Faults or hangs, so that a test can see the emulator report it.
#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    if semihosting::sys::arm_compat::sys_open(
        c"queries.bin",
        semihosting::sys::arm_compat::OpenMode::RDONLY_BINARY,
    )
    .is_ok_and(|file| {
        semihosting::sys::arm_compat::sys_flen(semihosting::fd::AsFd::as_fd(&file))
            .is_ok_and(|bytes| bytes > 0)
    }) {
        cortex_m::asm::udf()
    }
    loop {
        cortex_m::asm::nop();
    }
}

#[cortex_m_rt::exception]
unsafe fn HardFault(_: &cortex_m_rt::ExceptionFrame) -> ! {
    semihosting::println!("hard fault");
    semihosting::process::exit(1)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    semihosting::process::exit(1)
}
