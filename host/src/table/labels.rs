//! Columns of text that name a few categories.

use std::collections::HashMap;

use super::cells::{Cells, Kind};

/// A category has at most so many labels, with so many rows for each on average.
const MOST_LABELS: usize = 12;
const ROWS_EACH: usize = 3;

/// The labels in order of appearance, whatever their letter case, and each row's place among them.
pub fn numbered(cells: &Cells) -> (Vec<String>, Vec<f64>) {
    let (mut labels, mut places) = (Vec::new(), HashMap::new());
    let place = |cell: &str| {
        let place = *places.entry(cell.to_lowercase()).or_insert(labels.len());
        labels.extend((place == labels.len()).then(|| cell.to_owned()));
        place as f64
    };
    let values = cells.iter().map(place).collect();
    (labels, values)
}

/// Whether the column is text in which a few labels keep recurring.
pub fn is_category(cells: &Cells) -> bool {
    let are_few = |(labels, rows): (Vec<String>, Vec<f64>)| {
        (2..=MOST_LABELS.min(rows.len() / ROWS_EACH)).contains(&labels.len())
    };
    cells.kind() == Kind::Text && are_few(numbered(cells))
}
