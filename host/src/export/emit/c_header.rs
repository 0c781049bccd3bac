//! The header of the C library, and of the C source.

use kriglet::blob;
use kriglet::deployed::c::Status;

use super::interface::{class_names, identifiers, preface};
use super::template::render;
use crate::catalogue::literal;
use crate::export::{Chip, Export, FloatAbi, Footprint, Precision};

/// These lines as one comment.
pub fn comment(lines: &[String]) -> String {
    format!("/* {} */", lines.join("\n   ").replace("\n   \n", "\n\n"))
}

/// Stops a build whose flags do not match the library's. Other processors pass, for editors and for mocks.
fn guard(export: &Export) -> String {
    let (chip, name) = (export.options.chip, &export.options.name);
    let (abi_is_wrong, flag) = match (chip.has_fpu(), export.options.float_abi) {
        (true, FloatAbi::Hard) => ("!defined(__ARM_PCS_VFP)", "hard"),
        (true, FloatAbi::Softfp) => ("defined(__ARM_PCS_VFP) || !defined(__ARM_FP)", "softfp"),
        (false, _) => ("defined(__ARM_PCS_VFP)", "soft"),
    };
    let core_is_wrong = match chip {
        Chip::M0 => "0",
        Chip::Rv32 | Chip::Rv32F => "1",
        Chip::M3 => "__ARM_ARCH_ISA_THUMB < 2",
        Chip::M4F => "!defined(__ARM_FEATURE_DSP)",
        Chip::M7 => "!(__ARM_FP & 8)",
        Chip::M33 => "__ARM_ARCH < 8 || !defined(__ARM_FEATURE_DSP)",
        Chip::M33NoDsp => "__ARM_ARCH < 8",
    };
    let not_rv32imc = "__riscv_xlen != 32 || !defined(__riscv_mul) || !defined(__riscv_compressed)";
    let riscv_is_wrong = match chip {
        Chip::Rv32 => format!("{not_rv32imc} || !defined(__riscv_float_abi_soft)"),
        Chip::Rv32F => format!("{not_rv32imc} || !defined(__riscv_float_abi_single)"),
        _ => "1".into(),
    };
    format!(
        "#if defined(__riscv) && ({riscv_is_wrong})
#error \"lib{name}.a was built for an {chip}: RISC-V takes -march=rv32imc or more, with --chip rv32 for -mabi=ilp32 or --chip rv32f for -mabi=ilp32f\"
#elif defined(__arm__) && ({abi_is_wrong})
#error \"lib{name}.a needs -mfloat-abi={flag}: change that flag, or export again with another --chip or --float-abi\"
#elif defined(__arm__) && ({core_is_wrong})
#error \"lib{name}.a was built for an {chip}, which this core cannot run: export again with another --chip\"
#endif
"
    )
}

pub fn header(export: &Export, footprint: &Footprint) -> String {
    let (model, name) = (export.model(), &export.options.name);
    let (prefix, doubles) = (name.to_uppercase(), export.precision() == Precision::DoubleInterface);
    let mut columns = String::new();
    for (index, (input, identifier)) in
        model.inputs().iter().zip(identifiers(model.inputs().iter().map(|input| &input.name))).enumerate()
    {
        let origin = export.origins()[index];
        let passed = |value: f64| {
            if doubles { literal::<f64>(value - origin) } else { literal::<f32>(value - origin) + "f" }
        };
        let values = [
            ("INDEX", index.to_string()),
            ("MIN", passed(input.low)),
            ("MAX", passed(input.high)),
            ("ORIGIN", literal::<f64>(origin)),
        ];
        columns.extend(
            values[..if origin == 0.0 { 3 } else { 4 }]
                .iter()
                .map(|(what, value)| format!("#define {prefix}_{what}_{identifier} ({value})\n")),
        );
    }
    let is_single = export.chosen.sum().is_none_or(|sum| sum.format.precision == Precision::Single);
    let statuses = Status::ALL.iter().map(|&(status, meaning)| format!("  {:3}: {meaning}.", status as i32));
    let class = |(place, name): (usize, String)| format!("#define {prefix}_{name} {place}u\n");
    let values = [
        ("class_places", class_names(model).into_iter().enumerate().map(class).collect()),
        ("statuses", statuses.collect::<Vec<_>>().join("\n")),
        ("inner", if is_single { "float" } else { "double" }.into()),
        ("io", if doubles { "double" } else { "float" }.into()),
        ("guard", guard(export)),
        ("flash", footprint.flash_bytes.to_string()),
        ("ram", footprint.ram_bytes.to_string()),
        ("stack", footprint.stack_bytes.to_string()),
        ("columns", columns),
        ("unit_arrays", (2 * model.used_inputs() + 3 * model.outputs().len()).to_string()),
        ("alignment", blob::ALIGNMENT.to_string()),
    ];
    let preface = comment(&preface(export, (!export.options.is_c_source).then_some(footprint)));
    let state = export.options.learning.map_or("", |_| include_str!("templates/state.h.in"));
    let units = if export.has_units() { include_str!("templates/unit.h.in") } else { "" };
    let template =
        include_str!("templates/header.h.in").replace("@state@\n", state).replace("@units@\n", units);
    format!("{preface}\n{}", render(export, &template, &values))
}
