//! A kernel sum's constants and its loops, as C.

use kriglet::factor::{self, halved};
use kriglet::number::Float;

use super::literal::{CFloat, array, integer};
use super::{count, define, formulas, section, word};
use crate::Result;
use crate::catalogue::short;
use crate::export::Export;
use crate::export::emit::{blob, fingerprint};
use crate::export::form::sum::{Arrays, Sum};

/// A mean alone works through the covariances in runs of this many pairs. Any even number gives the same bits.
pub const RUN_PAIRS: usize = 16;

pub fn constants(export: &Export, sum: &Sum) -> Vec<String> {
    let [written, released] = fingerprint::of_sum(export.model(), sum);
    vec![
        count("POINT_COUNT", sum.points()),
        count("BLOCK_COUNT", factor::blocks(sum.points())),
        count("WIDTH", sum.prior.width),
        count("SLOPE_COUNT", sum.prior.width + 1 + sum.prior.outputs),
        count("RUN_PAIRS", RUN_PAIRS),
        count("RECIPROCAL_SHIFT", halved::RECIPROCAL_SHIFT as usize),
        define("PER_SQUARE", CFloat::Float.literal(halved::PER_SQUARE)),
        count("UNIT_POINTS", blob::most_points(export.model())),
        word("SUM_FINGERPRINT", written),
        word("FIRST_SUM_FINGERPRINT", released),
    ]
}

/// A generous count of the numbers that the formulas keep on the stack.
pub fn working_numbers(sum: &Sum) -> usize {
    let [once, for_each] = sum.prior.work().map(|ops| ops.len());
    2 * short::size(&sum.spec.kernel).1 + once.min(512) / 2 + for_each
}

/// The points, the weights and the factor.
fn basis<T: Float>(
    sum: &Sum,
    float: CFloat,
    entry: &str,
    spell: impl Fn(T::Published) -> String,
) -> Result<[String; 3]> {
    let Arrays { points, weights, factor } = sum.arrays::<T>()?;
    let listed = |name, pairs: Vec<[T; 2]>| {
        array(float.name(), name, pairs.into_iter().flatten().map(|value| float.literal(value.into())), 6)
    };
    Ok([
        listed("POINTS", points),
        listed("WEIGHTS", weights),
        array(entry, "FACTOR", factor.into_iter().map(spell), 8),
    ])
}

/// The function that takes the origins off the inputs.
fn centre(sum: &Sum, float: CFloat, io: CFloat) -> String {
    let (real, t) = (float.name(), float.short_name());
    let line = |(used, (column, centre)): (usize, (usize, f64))| {
        let less = if centre == 0.0 { String::new() } else { format!(" - ({})", float.literal(centre)) };
        format!("    centred[{used}] = x[{column}]{less};\n")
    };
    let lines: String = sum.centres().enumerate().map(line).collect();
    let total: Vec<String> = (0..sum.centres().count()).map(|used| format!("centred[{used}]")).collect();
    let total = total.chunks(8).map(|terms| terms.join(" + ")).collect::<Vec<_>>().join(" +\n        ");
    format!(
        "/* The inputs as the kernel takes them, and whether they are finite. Taking an origin off keeps their digits. */
INLINE bool centre(const {} *x, {real} *centred)\n{{\n{lines}    return is_finite_{t}({total});\n}}",
        io.name()
    )
}

pub fn code(export: &Export, sum: &Sum) -> Result<String> {
    let (float, io) = (CFloat::inner(sum.format.precision), CFloat::interface(export.precision()));
    let (real, t) = (float.name(), float.short_name());
    let ([points, weights, factor], keys) = match float {
        CFloat::Float => {
            (basis::<f32>(sum, float, "int32_t", integer)?, ["int32_t", "i32", "units", "FLT_EPSILON"])
        }
        CFloat::Double => {
            (basis::<f64>(sum, float, real, |entry| float.literal(entry))?, [real, t, "value", "DBL_EPSILON"])
        }
    };
    let halved = if sum.is_halved { sum.halved_factor()? } else { vec![] };
    let each_output = |name, value: &dyn Fn(usize) -> f64| {
        array(real, name, (0..sum.prior.outputs).map(|output| float.literal(value(output))), 6)
    };
    let layer = |values: [&str; 6]| {
        let keys = ["layer", "weight", "step_parameter", "read", "stepped", "scaled"].into_iter();
        section(
            export,
            include_str!("templates/layers.c.in"),
            float,
            &Vec::from_iter(keys.zip(values.map(Into::into))),
        )
    };
    let mut values =
        Vec::from_iter(["entry", "e", "solved", "epsilon"].into_iter().zip(keys.map(String::from)));
    values.push(("point_room", if sum.prior.width == 0 { "1" } else { "WIDTH" }.into()));
    let templates = [
        include_str!("templates/solve.c.in"),
        include_str!("templates/sum.c.in"),
        include_str!("templates/sum_blob.c.in"),
    ];
    let blocks = [
        format!("/* What the kernel keeps about each reading. */\n{points}"),
        format!(
            "/* What each reading adds to each output's mean, for each unit of covariance. */\n{weights}"
        ),
        format!("/* The Cholesky factor L of the readings' covariance. */\n{factor}"),
        format!(
            "/* The same in 16 bits. */\n{}",
            array("int32_t", "HALVED_FACTOR", halved.into_iter().map(integer), 8)
        ),
        format!(
            "/* Each output's units for each unit of the kernel. */\n{}",
            each_output("SCALES", &|output| sum.spec.outputs[output].1)
        ),
        format!(
            "/* Where each output's logarithmic scale turns linear, or 0 if it has a plain one. */\n{}",
            each_output("KNEES", &|output| sum.prior.frame.knee(output).unwrap_or(0.0))
        ),
        layer(["dense_layer", real, "", &format!("{t}_at"), "total", ""]),
        layer([
            "short_layer",
            "int16_t",
            &format!("{real} step, "),
            &format!("({real})i16_at"),
            "(step * total)",
            "step * ",
        ]),
        centre(sum, float, io),
        formulas::of_sum(sum)?,
        section(export, &templates.join("\n"), float, &values),
    ];
    Ok(blocks.join("\n\n"))
}
