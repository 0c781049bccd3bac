//! The C source on emulated chips.

use kriglet_host::emulator;
use kriglet_host::export::{self, Chip, Export, Form, Options};

use super::blobs::{array, opens};
use super::{WARNINGS, sample, source, written};
use crate::agreement::run_as_replayed;
use crate::c_library::program;
use crate::support::{Folder, assert_mentions, fixed, rows, synthetic};

#[test]
#[ignore = "needs QEMU, and GCC for Arm and for RISC-V"]
fn arm_and_risc_v_give_the_bits_that_the_host_replays_within_the_stated_stack() {
    for (name, chips) in [
        ("a curve", &[Chip::M0, Chip::M4F, Chip::Rv32][..]),
        ("a surface", &[Chip::M0, Chip::M4F]),
        ("a sum", &[Chip::M0, Chip::M4F]),
        ("a sum in 16 bits", &[Chip::M4F, Chip::Rv32]),
        ("a network in 16 bits", &[Chip::M33, Chip::Rv32F]),
    ] {
        for &chip in chips {
            let (model, what) = (&sample(name).model, format!("{name} on the {chip}"));
            let export = Export::new(model, Options { chip, ..sample(name).options.clone() }).unwrap();
            let run = run_as_replayed(&export, &emulator::usual_queries(model, 12), &what);
            run.check().unwrap();
            let header = written(&export).read("model.h");
            let stated =
                header.lines().find_map(|line| line.strip_prefix("#define MODEL_STACK_BYTES ")?.parse().ok());
            assert!(run.footprint.ram_bytes == 0, "{what}: {}", run.footprint);
            assert!(
                run.stack_bytes <= run.footprint.stack_bytes.min(stated.unwrap()),
                "{what}: {}",
                run.stack_bytes
            );
        }
    }
}

#[test]
#[ignore = "needs QEMU and arm-none-eabi-gcc"]
fn the_command_runs_it() {
    let folder = Folder::new();
    sample("a curve").model.save(folder.path("model.json")).unwrap();
    assert_mentions(
        folder.run("kriglet run model.json --lang c-source --chip m0"),
        &["pieces in integers", "cycles"],
    );
}

/// Prints through the UART, which simavr shows, and stops the simulator by sleeping with interrupts off.
const AVR: &str = r#"
    #include <avr/io.h>
    #include <avr/pgmspace.h>
    #include <avr/sleep.h>
    #include "model.h"
    static void say(char letter) { UCSR0B = 1 << TXEN0; loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = letter; }
    void meter_emit(uint32_t check) { say('0' + check); }
    int checks(void);
    int main(void) {
        for (const char *text = checks() ? " failed\n" : "passed\n"; *text; text++) say(*text);
        sleep_mode();
    }
    #define main checks
    static model_unit unit; static model_prediction out; static model_gradients slopes; static float mean;
"#;

#[test]
#[ignore = "needs avr-gcc and simavr"]
fn an_avr_with_its_16_bit_int_keeps_the_tables_in_flash_and_gives_the_same_bits() {
    for (form, inputs, kernel, noise) in [
        (Form::Table, 1, "matern52(0.5)", 0.05),
        (Form::Table, 2, "rbf(0.7)", 0.2),
        (Form::Sum, 2, "mlp(2, 1) + periodic(1, 2) + gibbs(log_linear(0, 0.2))", 0.3),
    ] {
        let sweep =
            |count, gain: f64| synthetic(count, inputs, 2, move |x| (gain * (4.0 * x[0]).sin(), noise));
        let (golden, x) = (fixed(&sweep(22, 1.0), kernel, noise), &[0.375, 0.5][..inputs]);
        let (export, unit) = (
            Export::new(&golden, source(form, Chip::M0)).unwrap(),
            golden.like(&sweep(7, 1.1), true).unwrap(),
        );
        let [below, here, above] = [-0.01, 0.0, 0.01].map(|step| {
            export.replay(&rows(&[&[x[0] + step, 0.5][..inputs]])).unwrap().remove(0).unwrap()[0]
        });
        let checks = [
            "model_self_test() == 0".into(),
            format!("!model_predict(x, &out) && out.mean == {:e}f && out.std == {:e}f", here.mean, here.std),
            format!(
                "!model_slopes(x, &slopes) && fabs(slopes.mean[0] - {}) < 0.02",
                (above.mean - below.mean) / 0.02
            ),
            "model_choose(&(model_candidates){x, 1, MODEL_HIGHEST, 0}, MODEL_IMPROVEMENT, 1) == 0".into(),
            opens("blob", &unit, x) + " && pgm_read_byte(unit.label) == 'S'",
        ];
        let open = if form == Form::Table { "#define model_unit_open model_unit_open_table\n" } else { "" };
        let blob = export::blob(&unit, source(form, Chip::M0), "SN-7").unwrap().file.bytes;
        let preamble =
            format!("{AVR}{open}static float x[] = {{0.375f, 0.5f}};\n{}", array("blob", &blob, "PROGMEM"));
        let (folder, avr) =
            (written(&export), "avr-gcc -mmcu=atmega328p -Os -ffunction-sections -fdata-sections");
        folder.run(&format!("{avr} -std=c99 {WARNINGS} -c model.c"));
        folder
            .write("main.c", program(&preamble, &checks))
            .run(&format!("{avr} -Wl,--gc-sections main.c model.o -o main.elf"));
        let sizes = folder.run("avr-size main.elf");
        let data: usize = sizes.split_whitespace().nth(7).unwrap().parse().unwrap();
        assert!(data < 128, "{kernel}: {sizes}");
        let run = folder.command("timeout 60 simavr -m atmega328p -f 16000000 main.elf").output().unwrap();
        assert_mentions(String::from_utf8_lossy(&[run.stdout, run.stderr].concat()), &["passed"]);
    }
}
