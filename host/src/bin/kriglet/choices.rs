//! The library's enums as values on the command line.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use kriglet_host::export::{Chip, FloatAbi, Form, Leaving, Precision};
use kriglet_host::fit::Folds;
use kriglet_host::table::{DateOrder, DecimalMark};

/// A function that gives the parser of each enum. Its `match` stops the build if a variant is left out.
macro_rules! choices {
    ($($parser:ident: $type:ident { $($variant:ident $name:expr, $help:literal;)* })*) => {$(
        pub fn $parser() -> impl TypedValueParser<Value = $type> {
            const ALL: &[$type] = &[$($type::$variant),*];
            let describe = |choice: &$type| match choice {
                $($type::$variant => PossibleValue::new($name).help($help),)*
            };
            let named = move |name: String| ALL.iter().copied().find(|choice| describe(choice).get_name() == name);
            PossibleValuesParser::new(ALL.iter().map(describe)).try_map(move |name| named(name).ok_or("no such choice"))
        }
    )*};
}

choices! {
    chip: Chip {
        M0 Chip::M0.name(), "Cortex-M0 and M0+";
        M3 Chip::M3.name(), "Cortex-M3, or an M4 with no FPU";
        M4F Chip::M4F.name(), "Cortex-M4F, or an M7 with a single-precision FPU";
        M7 Chip::M7.name(), "Cortex-M7 with a double-precision FPU";
        M33 Chip::M33.name(), "Cortex-M33 with an FPU and the DSP extension";
        M33NoDsp Chip::M33NoDsp.name(), "Cortex-M33 with an FPU and no DSP extension";
        Rv32 Chip::Rv32.name(), "RISC-V RV32IMC with no FPU, such as the ESP32-C3";
        Rv32F Chip::Rv32F.name(), "RISC-V RV32IMAFC with the ilp32f ABI, such as the ESP32-P4 or the CH32V307";
    }
    float_abi: FloatAbi {
        Hard "hard", "In the FPU's registers, if the chip has one";
        Softfp "softfp", "In integer registers, although the FPU does the arithmetic";
    }
    form: Form {
        Auto "auto", "The cheapest that agrees with the host";
        Table "table", "Polynomial pieces, for up to three inputs";
        Sum "sum", "The kernel, summed over the model's points";
    }
    precision: Precision {
        Single "single", "f32 throughout";
        Double "double", "f64 inside, with f32 inputs and answers";
        DoubleInterface "double-interface", "f64 throughout";
    }
    leaving: Leaving {
        Oldest "oldest", "The oldest, which follows drift";
        LeastInformative "least-informative", "The one that adds least to those before it, which keeps the inputs covered";
    }
    folds: Folds {
        Random "random", "Rows at random: for queries among the readings";
        Runs "runs", "Runs of neighbouring rows: for a fast log, whose neighbouring rows are nearly the same";
        Blocks "blocks", "Regions of the input space: for queries in gaps between the readings";
        Forward "forward", "Later rows from earlier ones: for forecasting";
    }
    decimal_mark: DecimalMark {
        Point "point", "1,234.5";
        Comma "comma", "1.234,5";
    }
    date_order: DateOrder {
        DayFirst "day-first", "31/12/2024";
        MonthFirst "month-first", "12/31/2024";
    }
}
