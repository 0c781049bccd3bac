//! Columns of text that name a few categories.

use std::collections::{BTreeMap, HashMap};

use kriglet::number::Ranked;

use super::cells::{Cells, Kind, is_missing};
use crate::expr::exact;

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

/// The same for classes or serial numbers: sorted, and with NaN for a row that has none. `none` is a label here, as in
/// a column of faults. Labels that are `numbers` go by their values, so that 1 and 1.0 are one.
pub fn sorted(cells: &Cells, numbers: Option<Vec<f64>>) -> (Vec<String>, Vec<f64>) {
    let key = |(row, cell): (usize, &str)| match numbers.as_ref().map(|numbers| numbers[row] + 0.0) {
        _ if is_missing(cell) && !cell.eq_ignore_ascii_case("none") => None,
        Some(number) if number.is_finite() => Some(((number.rank(), String::new()), exact(number))),
        _ => Some(((i64::MIN, cell.to_lowercase()), cell.to_owned())),
    };
    let (keys, mut labels): (Vec<_>, _) = (cells.iter().enumerate().map(key).collect(), BTreeMap::new());
    keys.iter().flatten().for_each(|(key, label)| _ = labels.entry(key).or_insert((label, 0.0)));
    labels.values_mut().enumerate().for_each(|(place, label)| label.1 = place as f64);
    let places = keys.iter().map(|key| key.as_ref().map_or(f64::NAN, |(key, _)| labels[key].1)).collect();
    (labels.values().map(|label| label.0.clone()).collect(), places)
}
