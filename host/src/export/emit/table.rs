//! Writes a table's numbers as Rust.

use kriglet::Error;
use kriglet::form::table::Reach;

use super::rust::{columns, lines, number};
use crate::export::form::table::{Listing, Table};

/// The name of the table's shape in the core.
pub fn shape(table: &Table) -> &'static str {
    if table.columns.len() == 1 { "table::Curve" } else { "table::Surface" }
}

pub fn constants(table: &Table) -> String {
    let (float, mut arrays) = (table.format.precision.inner(), String::new());
    let mut fields = |names: &[&str], index: usize, listings: &[Listing]| {
        let field = |(name, Listing { ty, items, per_line }): (&&str, &Listing)| {
            let (array, rows) = (
                format!("{}_{index}", name.to_uppercase()),
                items.chunks(*per_line).map(|row| row.join(", ")),
            );
            arrays += &format!("static {array}: [{ty}; {}] = {};\n", items.len(), lines(rows));
            format!("{name}: &{array}")
        };
        names.iter().zip(listings).map(field).collect::<Vec<_>>().join(", ")
    };
    let axes = table.arrays.axes().into_iter().enumerate();
    let axes = lines(
        axes.map(|(input, own)| format!("table::Axis {{ {} }}", fields(&["edges", "words"], input, &own))),
    );
    let channels = table.arrays.channels().into_iter().enumerate().map(|(output, own)| {
        format!("table::Channel {{ {} }}", fields(&["means", "levels", "offsets"], output, &own))
    });
    let channels = lines(channels);
    let reach = |&Reach { ends, domain, is_binary, refusal }: &Reach<f64>| {
        let [ends, domain] = [ends, domain].map(|pair| pair.map(|value| number(float, value)).join(", "));
        let refusal = match refusal {
            Error::OutsideDomain { of, domain } => {
                format!("OutsideDomain {{ of: {of:?}, domain: kriglet::Range::{domain:?} }}")
            }
            _ => "NonFinite".into(),
        };
        format!(
            "table::Reach {{ ends: [{ends}], domain: [{domain}], is_binary: {is_binary}, refusal: kriglet::Error::{refusal} }}"
        )
    };
    format!(
        "type Pieces<'a> = table::Pieces<'a, {arithmetic}, USED, OUTPUTS>;
type Table = table::Table<'static, {arithmetic}, {shape}, USED, OUTPUTS>;

const TABLE: Answers<Table> = Deployed::new(&RANKS, &TABLE_COLUMNS, table::Table {{ shape: {shape}, reach: &REACH, pieces: &PIECES }}).within(BOUNDS);
static TABLE_COLUMNS: [Column<{float}>; USED] = {columns};
static REACH: [table::Reach<{float}>; USED] = {reach};
static PIECES: Pieces = table::Pieces {{ axes: {axes}, channels: {channels} }};
// `kriglet::form::table` says how these are read.
{arrays}",
        arithmetic = table.arrays.arithmetic(),
        shape = shape(table),
        columns = columns(float, table.columns.iter().map(|&column| (column, 0.0))),
        reach = lines(table.reach.iter().map(reach)),
    )
}
