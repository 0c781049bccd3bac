//! Writes a monotone model's grid as Rust.

use super::rust::{columns, lines, number};
use crate::export::form::grid::Grid;

pub fn constants(grid: &Grid) -> String {
    let (float, stored) = (grid.format.precision.inner(), &grid.stored);
    let knot =
        |[at, rate]: [f64; 2]| format!("Knot {{ at: {}, rate: {} }}", number(float, at), number(float, rate));
    let knots = |(input, own): (usize, Vec<[f64; 2]>)| {
        format!(
            "static KNOTS_{input}: [Knot<{float}>; {}] = {};\n",
            own.len(),
            lines(own.into_iter().map(knot))
        )
    };
    let rows = |items: Vec<String>| lines(items.chunks(8).map(|row| row.join(", ")));
    let levels = if grid.format.mean_only { &[][..] } else { &stored.levels };
    let [offset, unit, per_unit, far] =
        [stored.offset, stored.unit, stored.unit.recip(), stored.far].map(|value| number(float, value));
    format!(
        "use kriglet::form::grid::{{Grid, Knot}};

const GRID: Answers<Grid<'static, {float}, USED>> = Deployed::new(&RANKS, &GRID_COLUMNS, Grid {{
    knots: [{names}],
    directions: {directions:?},
    values: &VALUES,
    levels: &LEVELS,
    offset: {offset},
    unit: {unit},
    per_unit: {per_unit},
    far: {far},
}}).within(BOUNDS);
static GRID_COLUMNS: [Column<{float}>; USED] = {columns};
{knots}static VALUES: [i32; {value_count}] = {values};
static LEVELS: [[i16; 2]; {level_count}] = {levels};
",
        names = Vec::from_iter((0..grid.columns.len()).map(|input| format!("&KNOTS_{input}"))).join(", "),
        directions = stored.directions,
        columns = columns(float, grid.columns.iter().map(|&column| (column, 0.0))),
        knots = grid.knots().into_iter().enumerate().map(knots).collect::<String>(),
        value_count = stored.values.len(),
        values = rows(stored.values.iter().map(i32::to_string).collect()),
        level_count = levels.len(),
        levels = rows(levels.iter().map(|pair| format!("{pair:?}")).collect()),
    )
}
