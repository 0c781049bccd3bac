//! One self-contained page about a model, and pictures of kernels.

mod chart;
mod classes;
mod curves;
mod family;
mod figures;
mod findings;
mod page;
mod verdict;

pub use page::page;

pub use crate::spread::grid;

use crate::table::Rows;
use chart::{Chart, PALETTE};

/// The one column that varies, to draw against, or else the rows' numbers.
fn abscissa(points: &Rows) -> (&str, Vec<f64>) {
    let varying: Vec<_> = points
        .names()
        .iter()
        .zip(points.columns())
        .filter(|(_, column)| column.iter().any(|&x| x != column[0]))
        .collect();
    match varying[..] {
        [(name, column)] => (name, column.clone()),
        _ => ("row", (1..=points.len()).map(|row| row as f64).collect()),
    }
}

/// An SVG picture of random functions.
pub fn samples_picture(title: &str, points: &Rows, draws: &[Vec<f64>]) -> String {
    let (name, x) = abscissa(points);
    let chart = draws
        .iter()
        .take(50)
        .zip(PALETTE.iter().cycle())
        .fold(Chart::new(title, name, ""), |chart, (draw, colour)| chart.line("", colour, &x, draw));
    chart.svg().into_string()
}

/// An SVG heat map of a covariance matrix.
pub fn gram_picture(title: &str, points: &Rows, gram: &[Vec<f64>]) -> String {
    let (name, x) = abscissa(points);
    Chart::new(title, name, name).heat(&x, gram).svg().into_string()
}
