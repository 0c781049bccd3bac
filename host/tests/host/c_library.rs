//! Exports compiled into C programs.

use kriglet_host::emulator::{Firmware, TIMEOUT};
use kriglet_host::export::Chip;
use kriglet_host::table::{Dataset, Rows};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::support::{
    Folder, assert_mentions, fit, measured, predict, repository, rows, synthetic, transformed, with_kernel,
};

pub const M4F: &str = "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard";
pub const M0: &str = "-mcpu=cortex-m0plus";

/// Links `main.c` with the libraries, and gives the image.
pub fn link(folder: &Folder, flags: &str, libraries: &str) -> Vec<u8> {
    for file in ["startup.c", "link.ld"] {
        folder.write(file, std::fs::read(repository("tests/bench").join(file)).unwrap());
    }
    let linking = "-Wl,--gc-sections,--fatal-warnings -nostartfiles --specs=nano.specs -T link.ld";
    folder.run(&format!("arm-none-eabi-gcc -mthumb {flags} -O2 -Wall -Wextra -Werror {linking} startup.c main.c {libraries} -o main.elf"));
    std::fs::read(folder.path("main.elf")).unwrap()
}

/// A program that fails unless each of the `checks` is true.
pub fn program(preamble: &str, checks: &[String]) -> String {
    let checks: String = checks
        .iter()
        .enumerate()
        .map(|(index, check)| format!("    if (!({check})) return meter_emit({index}), 1;\n"))
        .collect();
    format!(
        "#include <math.h>\n#include <stdint.h>\nvoid meter_emit(uint32_t);\n{preamble}\nint main(void) {{\n{checks}    return 0;\n}}\n"
    )
}

/// Runs such a program on an M4F, with the folder's `libmodel.a`.
pub fn assert_in_c(folder: &Folder, preamble: &str, checks: &[&str]) {
    let checks = Vec::from_iter(checks.iter().map(|&check| check.to_owned()));
    folder
        .write("main.c", program(&format!("#include <string.h>\n#include \"model.h\"\n{preamble}"), &checks));
    Firmware::new(link(folder, M4F, "libmodel.a"), Chip::M4F).run(&[], TIMEOUT).unwrap();
}

fn flash(elf: &[u8]) -> usize {
    object::File::parse(elf)
        .unwrap()
        .sections()
        .filter(|section| matches!(section.name(), Ok(".text" | ".rodata" | ".data")))
        .map(|section| section.size() as usize)
        .sum()
}

#[test]
#[ignore = "needs QEMU and arm-none-eabi-gcc"]
fn two_models_link_into_one_firmware_under_each_float_abi() {
    let (folder, copper) = (
        Folder::new(),
        fit(
            &measured("hahn1").select(&(0..60).collect::<Vec<_>>()),
            &with_kernel("warped(rbf, extended(log(fixed(0)), 1, 2000))"),
        ),
    );
    let gauge = crate::support::fixed(&synthetic(9, 1, 1, |x| (x[0], 0.01)), "warped(rbf(1), probit())", 0.1);
    copper.save(folder.path("copper.json")).unwrap();
    gauge.save(folder.path("gauge.json")).unwrap();
    let (at_300, at_half) = (
        predict(&copper, &Rows::new(&["temperature_k"], &[[300.0]]).unwrap())[0],
        predict(&gauge, &rows(&[[0.5]]))[0],
    );
    let checks = [
        format!("copper_predict((float[]){{300}}, &a) == 0 && fabsf(a.mean - {}f) < {}f", at_300.mean, 0.05 * at_300.std),
        format!("gauge_predict((float[]){{0.5f}}, &b) == 0 && fabsf(b.std - {}f) < {}f", at_half.std, 0.05 * at_half.std),
        "copper_mean((float[]){COPPER_MAX_TEMPERATURE_K}, &mean) == 0 && copper_mean((float[]){2000}, &mean) == 1".into(),
        "(mean = 7, copper_mean((float[]){NAN}, &mean)) == -1 && copper_mean(0, &mean) == -1 && gauge_mean((float[]){2}, &mean) == -2 && mean == 7".into(),
        "copper_self_test() == 0 && gauge_self_test() == 0".into(),
    ];
    folder.write("main.c", program("#include \"copper.h\"\n#include \"gauge.h\"\ncopper_prediction a; gauge_prediction b; float mean;", &checks));
    let softfp = M4F.replace("hard", "softfp");
    for (chip, export, flags) in [
        (Chip::M4F, "--float-abi hard", M4F),
        (Chip::M4F, "--float-abi softfp", &softfp),
        (Chip::M0, "--chip m0", M0),
    ] {
        for name in ["copper", "gauge"] {
            folder.run(&format!("kriglet export {name}.json --lang c -o . --name {name} {export}"));
            // The library defines its own functions and nothing else, so the firmware keeps its routines.
            let library = std::fs::read(folder.path(&format!("lib{name}.a"))).unwrap();
            let member =
                &library[library.windows(4).position(|bytes| bytes == b"\x7fELF").unwrap()..].to_vec();
            let member = object::File::parse(&**member).unwrap();
            let defined: Vec<&str> = member
                .symbols()
                .filter(|symbol| symbol.is_global() && !symbol.is_undefined())
                .map(|symbol| symbol.name().unwrap())
                .collect();
            assert!(
                defined.len() == 11 && defined.iter().all(|symbol| symbol.starts_with(name)),
                "{defined:?}"
            );
            let needed =
                member.symbols().filter(|symbol| symbol.is_undefined()).map(|symbol| symbol.name().unwrap());
            for routine in needed.filter(|name| name.contains("mem") || !name.starts_with("__")) {
                let family = routine.trim_end_matches(['4', '8']);
                assert_mentions(include_str!("../../../docs/firmware.md"), &[&format!("`{family}`")]);
            }
        }
        Firmware::new(link(&folder, flags, "libcopper.a libgauge.a"), chip).run(&[], TIMEOUT).unwrap();
    }
}

#[test]
#[ignore = "needs arm-none-eabi-gcc"]
fn newer_cores_link_the_library_of_an_older_one() {
    let folder = Folder::new();
    crate::support::fixed(&synthetic(9, 1, 1, |x| (x[0], 0.1)), "rbf(1)", 0.1)
        .save(folder.path("model.json"))
        .unwrap();
    folder.write("main.c", program("#include \"model.h\"", &["model_self_test() == 0".into()]));
    for (chip, flags) in [("m0", "-mcpu=cortex-m23"), ("m33", "-mcpu=cortex-m55 -mfloat-abi=hard")] {
        folder.run(&format!("kriglet export model.json --lang c -o . --chip {chip}"));
        assert!(flash(&link(&folder, flags, "libmodel.a")) > 500);
    }
}

#[test]
#[ignore = "needs arm-none-eabi-gcc"]
fn the_header_guards_the_abi_suits_cpp_and_states_the_linked_size() {
    let (folder, data) = (Folder::new(), synthetic(40, 3, 1, |x| (x[0] * x[1] + x[2], 0.05)));
    let names = ["*/ #error broke out \\", "a??/\n#error", "°C \u{202e}\"; int"];
    let hostile = Dataset::new(
        Rows::from_columns(&names, data.inputs().columns().to_vec()).unwrap(),
        data.targets().clone(),
        None,
    )
    .unwrap();
    fit(&hostile, &with_kernel("matern32")).save(folder.path("model.json")).unwrap();
    folder.run("kriglet export model.json --lang c -o .");
    let first = std::fs::read(folder.path("libmodel.a")).unwrap();
    folder.run("kriglet export model.json --lang c -o .");
    assert!(
        first == std::fs::read(folder.path("libmodel.a")).unwrap(),
        "the same model must give the same bytes"
    );

    folder.write("user.cpp", "#include \"model.h\"\nint use(const float *x, model_prediction *out) { return model_predict(x, out); }\n");
    folder.run(&format!(
        "arm-none-eabi-g++ -mthumb {M4F} -std=c++11 -Wall -Wextra -pedantic -Werror -c user.cpp"
    ));
    assert_mentions(folder.run("arm-none-eabi-nm user.o"), &["U model_predict\n"]);
    assert_mentions(
        folder.fail(&format!("arm-none-eabi-g++ -mthumb {} -c user.cpp", M4F.replace("hard", "softfp"))),
        &["-mfloat-abi=hard"],
    );

    let size_with = |calls: &str| {
        flash(&link(
            folder.write(
                "main.c",
                program("#include \"model.h\"\nfloat x[3]; model_prediction out;", &[calls.into()]),
            ),
            M4F,
            "libmodel.a",
        ))
    };
    let calls = "model_predict(x, &out) + model_mean(x, x)";
    let (empty, used, tested) =
        (size_with("x[0]"), size_with(calls), size_with(&format!("{calls} + model_self_test()")));
    let stated: usize = folder
        .read("model.h")
        .split_once("MODEL_FLASH_BYTES ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!(stated.abs_diff(used - empty) <= 96, "{stated} stated, {} linked", used - empty);
    assert!(tested > used + 100, "the self-test must be dropped unless it is called");
}

#[test]
#[ignore = "needs QEMU and arm-none-eabi-gcc"]
fn the_self_test_catches_damaged_flash() {
    let folder = Folder::new();
    fit(&synthetic(20, 1, 1, |x| ((6.0 * x[0]).sin(), 0.05)), &with_kernel("matern32"))
        .save(folder.path("model.json"))
        .unwrap();
    for (form, array) in [("sum", "WEIGHTS"), ("table", "MEANS_0")] {
        folder.run(&format!("kriglet export model.json --lang c -o . --form {form}"));
        let mut elf = link(
            folder.write("main.c", program("#include \"model.h\"", &["model_self_test() == -1".into()])),
            M4F,
            "libmodel.a",
        );
        let file = object::File::parse(&*elf).unwrap();
        let (weights, constants) = (
            file.symbols().find(|symbol| symbol.name().unwrap().contains(array)).unwrap(),
            file.section_by_name(".rodata").unwrap(),
        );
        let sign = (constants.file_range().unwrap().0 + weights.address() - constants.address() + 3) as usize;
        elf[sign] ^= 0x80;
        Firmware::new(elf, Chip::M4F).run(&[], TIMEOUT).unwrap();
    }
}

#[test]
#[ignore = "needs QEMU and arm-none-eabi-gcc"]
fn c_firmware_learns_decides_and_survives_a_power_loss() {
    const PREAMBLE: &str = r#"
        #include <string.h>
        #include "model.h"
        static model_state state, reborn;
        static model_watch watch = {4, 2, 0, 0};
        static model_prediction a, b;
        static model_gradients slopes;
        static unsigned char flash[MODEL_SAVED_MAX_BYTES];
        static uint64_t stamp;
        static uint32_t bits = 1;
        static float x[] = {0.5f, 9}, scratch[MODEL_SCRATCH(3)];
        static const float grid[] = {0.1f, 9, 0.5f, 9, 0.9f, 9};
        static const model_candidates highest = {grid, 3, MODEL_HIGHEST, 0}, lowest = {grid, 3, MODEL_LOWEST, 0};
        static uint32_t random_bits(void *bits) { return *(uint32_t *)bits = *(uint32_t *)bits * 1664525 + 1013904223; }
        static int read_flash(void *flash, size_t offset, void *into, size_t size) {
            return offset + size > MODEL_SAVED_MAX_BYTES || !memcpy(into, (char *)flash + offset, size);
        }
        static size_t save(void) {
            size_t size = 0, count;
            while ((count = model_state_save(&state, 77, size, flash + size, 24))) size += count;
            return size;
        }"#;
    let shared = [
        "model_slopes(x, &slopes) == 0 && fabsf(slopes.mean[0] - 3) < 0.5f && slopes.mean[1] == 0",
        "model_choose(&lowest, MODEL_BOUND, 2) == 0 && model_thompson(&highest, random_bits, &bits, scratch) == 2",
        "model_state_init(&state) == 0 && model_state_predict(&state, x, &a) == 0 && fabsf(a.mean - 1.5f) < 0.1f",
        "model_surprise(&a, a.mean + 2 * a.std) > 1.99f && isinf(model_surprise(&a, NAN))",
        "model_state_slopes(&state, x, &slopes) == 0 && slopes.prediction.mean == a.mean && fabsf(slopes.mean[0] - 3) < 0.5f",
        "model_state_choose(&state, &highest, MODEL_IMPROVEMENT, 1.5f) == 2 && model_state_choose(&state, &highest, 5, 0) == -1",
        "model_state_thompson(&state, &lowest, random_bits, &bits, scratch) == 0",
        "(reborn = state, model_state_observe(&state, x, (float[]){NAN}, 0)) == -1 && model_state_observe(&state, x, (float[]){1e20f}, 0) < 0",
        "model_state_observe(0, x, x, 0) == -1 && !memcmp(&state, &reborn, sizeof state)",
        "model_state_observe_watched(&state, &watch, x, (float[]){4}) == MODEL_OUTLIER && !memcmp(&state, &reborn, sizeof state)",
        "model_state_observe_watched(&state, &watch, x, (float[]){4}) == MODEL_CHANGED",
        "model_state_observe(&state, x, (float[]){0}, (float[]){100}) == 0 && model_state_predict(&state, x, &a) == 0 && fabsf(a.mean - 4) < 0.1f",
        "save() > 32 && memset(&reborn, 0xFF, sizeof reborn) && model_state_restore(&reborn, read_flash, flash, &stamp) == 0 && stamp == 77",
        "(flash[40] ^= 1, model_state_restore(&reborn, read_flash, flash, 0)) == -6",
        "model_state_predict(&reborn, x, &b) == 0 && fabsf(b.mean - a.mean) < 1e-5f && fabsf(b.std - a.std) < 1e-5f",
    ];
    let window = [
        "model_state_shift_origin(&state, (float[]){0.25f, 0}) == 0 && (x[0] = 0.25f, model_state_predict(&state, x, &b)) == 0 && fabsf(b.mean - a.mean) < 1e-4f",
        "model_state_leaving(&state) == -1 && model_state_remove(&state, 2) == -1 && model_state_remove(&state, 0) == 0",
        "model_state_predict(&state, x, &b) == 1 && b.std > 1",
        "memset(&state, 0xFF, sizeof state) && model_state_predict(&state, x, &b) == -6 && model_state_observe(&state, x, x, 0) == -6",
        "model_state_remove(&state, 0) == -6 && model_state_save(&state, 0, 0, flash, 24) == 0 && model_state_init(&state) == 0",
    ];
    let (folder, data) = (Folder::new(), synthetic(60, 2, 1, |x| (3.0 * x[0], 0.05)));
    folder.write_table("data.csv", &transformed(&data, |input, x| if input == 1 { 9.0 } else { x }, |y| y));
    folder.run(
        "kriglet fit data.csv -o model.json --points 6 --noise 0.05 --kernel fixed(4)*matern52(fixed(1))",
    );
    for (options, own, chip, flags) in
        [("--window 30 --chip m0", &window[..], Chip::M0, M0), ("--adapt", &[], Chip::M4F, M4F)]
    {
        folder.run(&format!("kriglet export model.json --lang c -o . {options}"));
        let checks: Vec<String> = shared.iter().chain(own).map(|check| check.to_string()).collect();
        Firmware::new(link(folder.write("main.c", program(PREAMBLE, &checks)), flags, "libmodel.a"), chip)
            .run(&[], TIMEOUT)
            .unwrap();
    }
}
