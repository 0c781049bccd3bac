CC = arm-none-eabi-gcc
CFLAGS = -mthumb -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard -O2 -Wall -Wextra -Igp
LDFLAGS = --specs=rdimon.specs -Wl,--gc-sections,--undefined=vectors,--section-start=.vectors=0,-z,noexecstack

run: scale.elf
	qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel $<

scale.elf: main.c startup.c gp/libzero.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

gp/libzero.a: zero.json
	kriglet export $< --lang c -o gp --name zero --chip m4f

zero.json: zero.csv
	kriglet fit $< -o $@ --kernel matern32

.PHONY: run
