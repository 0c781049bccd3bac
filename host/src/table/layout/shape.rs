//! What a table's columns hold, and from that, the part that each row plays.

use super::records::{Record, is_comment, is_reading, is_value};
use crate::table::cells::{Kind, is_unit_name, kind};

/// What most of a column's cells are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Values,
    ValuesWithUnits,
    Blank,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It has the table's shape.
    Reading,
    /// It has no text where values belong, but is short, or has a label that the others lack, as a setting does.
    Doubtful,
    /// It has both text and values where values belong: a slip, or else names such as `time,1,2`.
    Mixed,
    /// It has text, and no value, where values belong.
    Words,
    Comment,
    /// Anything else, such as a narrow line of text.
    Title,
}

pub struct Shape(Vec<Column>);

impl Shape {
    /// From the later half of the rows that have values, which is clear of any preamble.
    pub fn of(sample: &[Record]) -> Option<Self> {
        let rows = sample.iter().map(|(_, cells)| cells);
        let rows: Vec<_> =
            rows.filter(|cells| !is_comment(cells) && cells.iter().any(|cell| is_reading(cell))).collect();
        let rows = &rows[rows.len() / 2..];
        let column = |index: usize| {
            let count = |holds: fn(&str) -> bool| {
                rows.iter().filter(|cells| holds(cells.get(index).map_or("", String::as_str))).count()
            };
            match () {
                () if 2 * count(is_value) > rows.len() => Column::Values,
                () if 2 * count(is_reading) > rows.len() => Column::ValuesWithUnits,
                () if 2 * count(str::is_empty) > rows.len() => Column::Blank,
                () => Column::Other,
            }
        };
        Some(Self((0..rows.iter().map(|cells| cells.len()).max()?).map(column).collect()))
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    fn holds_values(&self, column: usize) -> bool {
        matches!(self.0[column], Column::Values | Column::ValuesWithUnits)
    }

    /// A row's cells in the columns of values, each with whether it is one.
    fn where_values_belong<'a>(&self, cells: &'a [String]) -> impl Iterator<Item = (&'a str, bool)> {
        cells.iter().zip(&self.0).filter_map(|(cell, column)| match column {
            Column::Values => Some((cell.as_str(), is_value(cell))),
            Column::ValuesWithUnits => Some((cell.as_str(), is_reading(cell))),
            Column::Blank | Column::Other => None,
        })
    }

    /// Whether a row reaches every column of values. A line such as `gain = 2` only seems to.
    pub fn is_spanned_by(&self, cells: &[String]) -> bool {
        (cells.len()..self.width()).all(|column| !self.holds_values(column))
            && cells.iter().skip(1).all(|cell| !cell.starts_with('='))
    }

    /// Whether a row starts as a comment does, and not with a label such as `#10`.
    pub fn is_comment(&self, cells: &[String]) -> bool {
        is_comment(cells)
            && (self.holds_values(0) || !self.where_values_belong(cells).any(|(_, is_value)| is_value))
    }

    /// Whether a row gives units. Any short word may be one, if another is known to be.
    pub fn is_units(&self, cells: &[String]) -> bool {
        let words = || self.where_values_belong(cells).map(|(word, _)| word);
        words().any(is_unit_name) && words().all(|word| is_unit_name(word) || word.chars().count() <= 4)
    }

    pub fn role(&self, cells: &[String]) -> Role {
        let is_text = |cell: &str| kind(cell) == Kind::Text;
        let has_value = self.where_values_belong(cells).any(|(_, is_value)| is_value);
        let has_text = self.where_values_belong(cells).any(|(cell, is_value)| !is_value && is_text(cell));
        let has_label =
            cells.iter().zip(&self.0).any(|(cell, &column)| column == Column::Blank && is_text(cell));
        // pandas numbers the columns that have no names.
        let counts_columns = cells[0].is_empty()
            && self.0[0] != Column::Blank
            && cells[1..].iter().enumerate().all(|(index, cell)| *cell == index.to_string());
        let (spans, has_any_value) = (self.is_spanned_by(cells), cells.iter().any(|cell| is_reading(cell)));
        match () {
            () if self.is_comment(cells) => Role::Comment,
            () if counts_columns => Role::Words,
            () if has_text && !spans => Role::Title,
            () if has_text && has_value => Role::Mixed,
            () if has_text => Role::Words,
            () if has_any_value && spans && !has_label && !is_comment(cells) => Role::Reading,
            () if has_any_value || !cells.iter().any(|cell| is_text(cell)) => Role::Doubtful,
            // A label with its values missing.
            () if spans && self.where_values_belong(cells).next().is_some() => Role::Mixed,
            () => Role::Title,
        }
    }
}
