//! A table's constants and its lookup, as C.

use std::f64::consts::LN_2;

use kriglet::form::table::{FINE, Integers, Reach, level};
use kriglet::number::Ranked;

use super::literal::{CFloat, array, integer};
use super::{count, define, section, status_name, word};
use crate::export::emit::fingerprint;
use crate::export::form::table::Table;
use crate::export::{Arithmetic, Export};

pub fn constants(export: &Export, table: &Table) -> Vec<String> {
    let (float, is_in_integers) =
        (CFloat::inner(table.format.precision), table.format.arithmetic() == Arithmetic::Integers);
    vec![
        count("PIECE_WORDS", table.arrays.axes()[0][1].per_line),
        define("WHOLE", if is_in_integers { integer(1 << -FINE) } else { float.literal(1.0) }),
        define("FRACTION_UNIT", FINE),
        define("STEP_BIAS", Integers::STEP_BIAS),
        count("LEVEL_BITS", level::FRACTION_BITS as usize),
        define("HIGHEST_LEVEL", level::HIGHEST),
        define("GROWTH_PER_LEVEL", float.literal(LN_2 / f64::from(1 << level::FRACTION_BITS))),
        word("TABLE_FINGERPRINT", fingerprint::of_table(export.model(), &table.format)),
        word("TABLE_CHECKSUM", kriglet::blob::checksum(&table.arrays.bytes().concat())),
    ]
}

/// The items of an array of this C type.
fn items(ty: &str, bytes: &[u8]) -> Vec<String> {
    fn each<T: bytemuck::Pod>(bytes: &[u8], spell: impl Fn(T) -> String) -> Vec<String> {
        bytes.chunks(size_of::<T>()).map(|item| spell(bytemuck::pod_read_unaligned(item))).collect()
    }
    match ty {
        "int16_t" => each::<i16>(bytes, integer),
        "int32_t" => each::<i32>(bytes, integer),
        "int64_t" => each::<i64>(bytes, integer),
        "float" => each::<f32>(bytes, |value| CFloat::Float.literal(value.into())),
        _ => each::<f64>(bytes, |value| CFloat::Double.literal(value)),
    }
}

/// The arrays, the table that is made of them, and the function that takes their checksum.
fn arrays(table: &Table, float: CFloat, word: &str) -> Vec<String> {
    let (rank, pieces) = (if float == CFloat::Float { "int32_t" } else { "int64_t" }, table.arrays.pieces());
    let (mut bytes, mut blocks, mut checksum) = (table.arrays.bytes().into_iter(), Vec::new(), String::new());
    let mut declare = |name: &str, index: usize, ty: &str, per_line: usize| {
        let (bytes, name) =
            (bytes.next().expect("the arrays are in the order of a blob"), format!("{name}_{index}"));
        if bytes.is_empty() {
            return "NULL".into();
        }
        blocks.push(array(ty, &name, items(ty, bytes), per_line));
        checksum += &format!("    crc = checksum_over(crc, {name}, sizeof {name}, sizeof({ty}));\n");
        name
    };
    let (piece_words, mut axes, mut channels) = (table.arrays.axes()[0][1].per_line, Vec::new(), Vec::new());
    for (input, pieces) in pieces.iter().enumerate() {
        let (edges, words) = (declare("EDGES", input, rank, 8), declare("PIECES", input, word, piece_words));
        axes.push(format!("{{{edges}, {words}, {pieces}u}}"));
    }
    for output in 0..table.arrays.channels().len() {
        let kinds = [("MEANS", word, 4), ("LEVELS", "int16_t", 6), ("OFFSETS", "int32_t", 3)];
        channels.push(format!(
            "{{{}}}",
            kinds.map(|(name, ty, per_line)| declare(name, output, ty, per_line)).join(", ")
        ));
    }
    let reach = |&Reach { ends, domain, is_binary, refusal }: &Reach<f64>| {
        let rank = |end: f64| {
            if float == CFloat::Float { integer((end as f32).rank()) } else { integer(end.rank()) }
        };
        let [ends, domain] =
            [ends.map(|end| float.literal(end)), domain.map(rank)].map(|pair| pair.join(", "));
        format!("    {{{ends}, {domain}, {is_binary}, {}}},\n", status_name(refusal.into()))
    };
    let [axes, channels] = [axes, channels].map(|items| items.join(",\n     "));
    blocks.extend([
        format!("static const table TRAINED_TABLE = {{\n    {{{axes}}},\n    {{{channels}}},\n}};"),
        format!("static const reach REACHES[USED_COUNT] = {{\n{}}};", table.reach.iter().map(reach).collect::<String>()),
        format!("static uint32_t table_checksum(void)\n{{\n    uint32_t crc = UINT32_MAX;\n{checksum}    return ~crc;\n}}"),
    ]);
    blocks
}

pub fn code(export: &Export, table: &Table) -> String {
    let float = CFloat::inner(table.format.precision);
    let [word, short_word, unit, unit_parameter] = match table.format.arithmetic() {
        Arithmetic::Integers => ["int32_t", "i32", ", unit", ", int32_t unit"],
        _ => [float.name(), float.short_name(), "", ""],
    };
    let shape = if table.columns.len() == 1 {
        include_str!("templates/curve.c.in")
    } else {
        include_str!("templates/surface.c.in")
    };
    let template =
        [include_str!("templates/table.c.in"), include_str!("templates/table_blob.c.in")].join("\n");
    let values = [
        ("table_arrays", arrays(table, float, word).join("\n\n")),
        ("word", word.into()),
        ("w", short_word.into()),
        ("unit", unit.into()),
        ("unit_parameter", unit_parameter.into()),
    ];
    section(export, &template.replace("@shape@\n", shape), float, &values)
}
