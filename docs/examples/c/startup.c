/* Just enough to start on QEMU's mps2-an386. On a board, use its vendor's startup code and linker script. */
#include <stdint.h>

void _start(void);

static void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; /* Turn the FPU on. */
    _start();
}

__attribute__((section(".vectors"))) void (*const vectors[])(void) = {(void (*)(void))0x20010000, reset};
