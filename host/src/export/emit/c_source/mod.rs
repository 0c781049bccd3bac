//! Writes a model as plain C source, which has the names and the statuses of the C library.
//!
//! | module | job |
//! |---|---|
//! | `formulas`, `function`, `scopes` | the kernel, the noise and the means, from the core's own formulas |
//! | `templates` | the fixed C: the primitives, the loop over points, the solve, the table lookup and blobs |
//! | `sum`, `table`, `grid`, `literal` | each form's constants |
//! | `prune` | takes out all that this model does not use |
//! | `package` | the files that let build systems take the folder |

mod formulas;
mod function;
mod grid;
mod literal;
pub mod package;
mod prune;
mod scopes;
mod sum;
mod table;

use kriglet::blob;
use kriglet::deployed::c::Status;
use kriglet::number::tuned;

use super::interface::{inert, preface, ranks};
use super::template::render;
use crate::Result;
use crate::export::form::ChipForm;
use crate::export::form::sum::Sum;
use crate::export::{Export, Footprint};
use literal::{CFloat, array, integer};

/// The largest array that an AVR's compiler takes.
const AVR_ARRAY_BYTES: usize = 32767;

const DEVIATIONS: &str = "\
It is C99 that also builds as C++, with no heap, recursion, variable-length arrays or mutable globals.
It deviates from these rules of MISRA C:2012:
  1.2   GCC and Clang are told what to inline, and on Arm get two DSP instructions; define NO_ASSEMBLY to do without
  2.3   the header defines the type of a prediction, even for a model that gives only means
  2.4   the header's enums have no tag, which a checker can take for an unused one
  2.5   the header defines each constant of the model, whether or not this file uses it
  8.7   the firmware calls the public functions, from other files
  8.9   each array stands at the top level, where it can be placed in flash
  10.1  `lowered` shifts a signed integer right, which every compiler does as a division that rounds down
  11.4  a blob's address is checked for alignment
  11.5  a blob arrives as a pointer to void, and is read in place once its checksum and sizes have passed
  12.1  cppcheck reports some uses of ?: although each operand is in brackets
  15.5  a function returns as soon as a check fails
  19.2  a union gives a float's bits, and lets a solve reuse the memory of the covariances";

fn status_name(status: Status) -> String {
    let spaced = |letter: char| letter.is_uppercase().then_some('_').into_iter().chain(letter.to_uppercase());
    format!("STATUS{}", format!("{status:?}").chars().flat_map(spaced).collect::<String>())
}

fn define(name: &str, value: impl std::fmt::Display) -> String {
    let value = value.to_string();
    if value.starts_with('-') {
        format!("#define {name} ({value})")
    } else {
        format!("#define {name} {value}")
    }
}

/// A size or an index.
fn count(name: &str, value: usize) -> String {
    define(name, format!("{value}u"))
}

fn word(name: &str, value: u32) -> String {
    define(name, format!("0x{value:08X}u"))
}

/// A template in the arithmetic of `float`.
fn section(export: &Export, template: &str, float: CFloat, values: &[(&str, String)]) -> String {
    let io = ("io", CFloat::interface(export.precision()).name().into());
    render(export, template, &[values, &float.keys(), &[io]].concat())
}

/// Each float type's helpers, and then the primitives that the formulas are written over.
fn arithmetic(export: &Export) -> Result<String> {
    let helpers =
        [(CFloat::Float, [24, 255, 18]), (CFloat::Double, [53, 2047, 150])].map(|(float, limits)| {
            let keys =
                ["digits", "last_octave", "squarable"].into_iter().zip(limits.map(|limit| limit.to_string()));
            section(export, include_str!("templates/floats.c.in"), float, &Vec::from_iter(keys))
        });
    let values = [
        ("steps", array("int32_t", "EXP2_STEPS", tuned::STEPS.map(integer), 8)),
        ("polynomials", formulas::polynomials()?),
    ];
    Ok(format!(
        "{}\n\n{}",
        helpers.join("\n\n"),
        render(export, include_str!("templates/primitives.c.in"), &values)
    ))
}

fn constants(export: &Export) -> Vec<String> {
    let model = export.model();
    let statuses = Status::ALL.iter().map(|&(status, _)| define(&status_name(status), status as i32));
    let shared = [
        count("INPUT_COUNT", model.inputs().len()),
        count("USED_COUNT", model.used_inputs()),
        count("OUTPUT_COUNT", model.outputs().len()),
        count("CHECK_COUNT", export.checks.len()),
        define("EXP2_LINEAR", tuned::STEP_LINEAR),
        define("EXP2_QUADRATIC", tuned::STEP_QUADRATIC),
        word("BLOB_MAGIC", u32::from_be_bytes(blob::MAGIC)),
        count("BLOB_STEP", blob::ALIGNMENT),
        count("CHECKED_FROM", blob::CHECKED_FROM),
        count("LABEL_START", blob::HEADER_BYTES - blob::LABEL_BYTES - 1),
        count("HEADER_SIZE", blob::HEADER_BYTES),
        count("SUM_VERSION", blob::Version::Sum as usize),
        count("TABLE_VERSION", blob::Version::Table as usize),
        count("ON_TOP", blob::ON_TOP as usize),
        count("HAS_DEVIATIONS", blob::HAS_DEVIATIONS as usize),
    ];
    let of_table = export
        .chosen
        .table()
        .map(|table| table::constants(export, table))
        .or_else(|| export.chosen.grid().map(grid::constants));
    let of_sum = export.chosen.sum().map(|own| sum::constants(export, own));
    statuses.chain(shared).chain(of_table.into_iter().chain(of_sum).flatten()).collect()
}

/// The self-test's queries, each followed by its bounds.
fn checks(export: &Export, io: CFloat) -> String {
    let numbers = export.checks.iter().flat_map(|probe| {
        let x = probe.row.iter().zip(export.origins()).map(|(x, origin)| x - origin);
        x.chain(export.accepted(probe).into_iter().flatten().flatten())
    });
    array(io.name(), "CHECKS", numbers.map(|value| io.literal(value)), 6)
}

/// The model in the language of `--kernel`, in lines that can stand in a comment.
fn statement(export: &Export) -> Vec<String> {
    const MOST_WORDS: usize = 120;
    let model = export.model();
    let average = "The model is an average of several, of which the best alone is:";
    let mut lines = vec![if model.members().is_empty() { "The model is:" } else { average }.to_owned()];
    let means = model.outputs().iter().map(|output| ("mean", &output.mean));
    for (part, expr) in [("kernel", model.kernel()), ("noise", model.noise())].into_iter().chain(means) {
        let (text, mut line) = (expr.to_string(), format!("  {part:6}"));
        let words = text.split(' ').map(|word| if word == "*" { word.into() } else { inert(word) });
        for word in words.take(MOST_WORDS).chain(text.split(' ').nth(MOST_WORDS).map(|_| "...".into())) {
            if line.len() + word.len() > 110 {
                lines.push(std::mem::replace(&mut line, " ".repeat(8)));
            }
            line = format!("{line} {word}");
        }
        lines.push(line);
    }
    lines
}

/// The text of `NAME.c`.
pub fn source(export: &Export) -> Result<String> {
    let (io, table, own) =
        (CFloat::interface(export.precision()), export.chosen.table(), export.chosen.sum());
    let sum_float = own.map_or(io, |own| CFloat::inner(own.format.precision));
    // A table must not fail to build for the sake of the sum behind it.
    let sum_is_too_much = match own.map(|own| Sum { is_halved: false, ..own.clone() }.constant_bytes()) {
        Some(AVR_ARRAY_BYTES..) => "defined(__AVR__) || (DBL_MANT_DIG < 53)",
        _ if sum_float == CFloat::Double => "DBL_MANT_DIG < 53",
        _ => "defined(__AVR__) && !defined(__AVR_HAVE_JMP_CALL__)",
    };
    let base = [("constants", constants(export).join("\n\n")), ("sum_is_too_much", sum_is_too_much.into())];
    let columns = export.model().posterior.prior.frame.used.iter().map(|used| used.0.to_string());
    let rank_type = if io == CFloat::Float { "int32_t" } else { "int64_t" };
    let pairs = |name, pairs: Vec<[f64; 2]>| {
        array(io.name(), name, pairs.into_iter().flatten().map(|value| io.literal(value)), 2)
    };
    let classes = |_| -> Result<String> {
        let values = [
            ("extents", pairs("EXTENTS", export.extents())),
            ("class_formulas", formulas::classes(io, export.model().outputs().len())?),
        ];
        Ok(section(export, include_str!("templates/classes.c.in"), io, &values))
    };
    let answers = [
        ("bounds", pairs("MEAN_BOUNDS", export.bounds().unwrap_or_default())),
        ("ranks", array(rank_type, "RANKS", ranks(export).into_iter().flatten().map(integer), 2)),
        ("used_columns", array("int16_t", "USED_COLUMNS", columns, 8)),
    ];
    let interface = [
        ("form", table.map(|_| "table").or(own.map(|_| "sum")).unwrap_or("grid").into()),
        ("sum_real", sum_float.name().into()),
        ("gain", formulas::gain(io)?),
        ("checks", checks(export, io)),
    ];
    let sections = [
        Some(render(export, include_str!("templates/base.c.in"), &base)),
        Some(arithmetic(export)?),
        Some(section(export, include_str!("templates/answers.c.in"), io, &answers)),
        Some(section(export, include_str!("templates/blob.c.in"), io, &[])),
        table.map(|table| table::code(export, table)),
        export.chosen.grid().map(|own| grid::code(export, own)),
        own.map(|own| sum::code(export, own)).transpose()?,
        Some(section(export, include_str!("templates/interface.c.in"), io, &interface)),
        export.model().classes().map(classes).transpose()?,
        export.has_units().then(|| section(export, include_str!("templates/unit.c.in"), io, &[])),
    ];
    let code = sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    let prefix = export.options.name.to_uppercase();
    let code = prune::pruned(&code, &format!("{prefix}_WITH_SUM"));
    let deviations = DEVIATIONS.replace("NO_ASSEMBLY", &format!("{prefix}_NO_ASSEMBLY"));
    let about = [preface(export, None), statement(export), deviations.lines().map(Into::into).collect()];
    Ok(format!("{}\n{code}", super::c_header::comment(&about.join(&String::new()))))
}

/// What the header says of the size, which no compiler has measured.
pub fn expected_footprint(export: &Export) -> Footprint {
    /// The saved registers and the small arrays of the deepest call, with those of the firmware's own routines.
    const FRAMES: usize = 448;
    let (model, word) = (export.model(), export.precision().word_bytes());
    let numbers = match (export.chosen.table(), export.chosen.sum()) {
        (None, Some(own)) => {
            let covariances = if export.options.mean_only { 0 } else { own.points().next_multiple_of(4) };
            covariances.max(2 * sum::RUN_PAIRS) + 4 * own.prior.width + sum::working_numbers(own)
        }
        _ => 0,
    };
    let numbers = numbers + 12 * model.used_inputs() + 8 * model.outputs().len();
    Footprint {
        flash_bytes: export.estimate().flash_bytes,
        ram_bytes: 0,
        stack_bytes: FRAMES + word * numbers,
    }
}
