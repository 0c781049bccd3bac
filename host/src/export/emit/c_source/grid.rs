//! A monotone model's grid and its lookup, as C.

use kriglet::form::grid::{FURTHEST, LARGEST, SHARE_BITS, SLACK, WHOLE};

use super::literal::{CFloat, array, integer};
use super::{count, define, section};
use crate::export::Export;
use crate::export::form::grid::Grid;

pub fn constants(Grid { format, stored, .. }: &Grid) -> Vec<String> {
    let floats = [
        ("GRID_OFFSET", stored.offset),
        ("GRID_STEP", stored.unit),
        ("GRID_PER_STEP", stored.unit.recip()),
        ("GRID_FAR", stored.far),
        ("FURTHEST_PIECES", FURTHEST),
        ("PER_SHARE", f64::from(WHOLE).recip()),
    ];
    let wholes = [
        count("SHARE_BITS", SHARE_BITS as usize),
        define("WHOLE_SHARE", WHOLE),
        define("SLACK", SLACK),
        define("BEYOND_VALUES", LARGEST + 2 * SLACK),
    ];
    floats
        .map(|(name, value)| define(name, CFloat::inner(format.precision).literal(value)))
        .into_iter()
        .chain(wholes)
        .collect()
}

pub fn code(export: &Export, grid: &Grid) -> String {
    let (float, stored) = (CFloat::inner(grid.format.precision), &grid.stored);
    let knots = grid.knots().into_iter().flatten().flatten().map(|value| float.literal(value));
    let starts =
        (0..=grid.columns.len()).map(|input| stored.shape()[..input].iter().sum::<usize>().to_string());
    let values = [
        ("knots", array(float.name(), "GRID_KNOTS", knots, 2)),
        ("starts", array("int16_t", "GRID_STARTS", starts, 4)),
        (
            "directions",
            array("int16_t", "GRID_DIRECTIONS", stored.directions.iter().copied().map(integer), 3),
        ),
        ("values", array("int32_t", "GRID_VALUES", stored.values.iter().copied().map(integer), 8)),
        ("levels", array("int16_t", "GRID_LEVELS", stored.levels.iter().flatten().copied().map(integer), 8)),
    ];
    section(export, include_str!("templates/grid.c.in"), float, &values)
}
