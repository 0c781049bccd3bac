//! Columns of numbers.

use std::io::Write;
use std::ops::RangeInclusive;

use super::find;
use crate::expr::exact;
use crate::{Error, Result};

/// How a column's numbers were written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Written {
    Numbers,
    Dates,
    /// As text, which is numbered from 0 in this order.
    Labels(Vec<String>),
}

/// Named columns of finite numbers, all of one length. Only a target may have NaN, where a row lacks it.
#[derive(Clone, Debug)]
pub struct Rows {
    pub(super) names: Vec<String>,
    pub(super) columns: Vec<Vec<f64>>,
    pub(super) written: Vec<Written>,
    /// The file, and each row's line in it.
    pub(super) origin: Option<(String, Vec<usize>)>,
    pub(super) notes: Vec<String>,
}

impl Rows {
    /// Takes the values row by row.
    pub fn new(names: &[impl AsRef<str>], rows: &[impl AsRef<[f64]>]) -> Result<Self> {
        if let Some(row) = rows.iter().position(|row| row.as_ref().len() != names.len()) {
            return Err(Error::Input(format!(
                "row {} does not have {} values, one for each name",
                row + 1,
                names.len()
            )));
        }
        Self::from_columns(
            names,
            (0..names.len()).map(|column| rows.iter().map(|row| row.as_ref()[column]).collect()).collect(),
        )
    }

    /// Takes the values column by column.
    pub fn from_columns(names: &[impl AsRef<str>], columns: Vec<Vec<f64>>) -> Result<Self> {
        if names.is_empty()
            || columns.len() != names.len()
            || columns.iter().any(|column| column.is_empty() || column.len() != columns[0].len())
        {
            return Err(Error::Input(
                "there must be a column for each name, all with the same rows, and at least one".into(),
            ));
        }
        if let Some(row) =
            columns.iter().find_map(|column| column.iter().position(|value| !value.is_finite()))
        {
            return Err(Error::Row { row, cause: kriglet::Error::NonFinite });
        }
        let names: Vec<String> = names.iter().map(|name| name.as_ref().to_owned()).collect();
        Ok(Self { written: vec![Written::Numbers; names.len()], names, columns, origin: None, notes: vec![] })
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The values, column by column.
    pub fn columns(&self) -> &[Vec<f64>] {
        &self.columns
    }

    /// The column with this name.
    pub fn column(&self, name: &str) -> Result<&[f64]> {
        Ok(&self.columns[find(&self.names, name).map_err(Error::Input)?])
    }

    /// The number of rows, which is never zero.
    #[allow(clippy::len_without_is_empty, reason = "there is always a row")]
    pub fn len(&self) -> usize {
        self.columns[0].len()
    }

    /// One row's values as text that reads back exactly. Dates stay dates, and labels stay labels.
    pub fn cells(&self, row: usize) -> impl Iterator<Item = String> {
        self.columns.iter().zip(&self.written).map(move |(column, written)| {
            let value = column[row];
            let text = match written {
                Written::Numbers => None,
                Written::Dates => jiff::Timestamp::from_microsecond((value * 1e6).round() as i64)
                    .ok()
                    .map(|time| time.to_string()),
                Written::Labels(labels) => {
                    labels.get(value as usize).filter(|_| value == value.abs().round()).cloned()
                }
            };
            text.unwrap_or_else(|| exact(value))
        })
    }

    /// The labels that a column's values 0, 1 and so on stand for, if it was text.
    pub fn labels(&self, column: usize) -> &[String] {
        match &self.written[column] {
            Written::Labels(labels) => labels,
            _ => &[],
        }
    }

    /// Says that a column's values 0, 1 and so on stand for these labels. A target with labels is one of classes.
    pub fn with_labels(mut self, column: usize, labels: &[impl AsRef<str>]) -> Result<Self> {
        let is_place = |&value: &f64| value == value.abs().round() && value < labels.len() as f64;
        if !self.columns.get(column).is_some_and(|values| values.iter().all(is_place)) {
            return Err(Error::Input(format!(
                "column {column} must hold places among its {} labels",
                labels.len()
            )));
        }
        self.written[column] =
            Written::Labels(labels.iter().map(|label| label.as_ref().to_owned()).collect());
        Ok(self)
    }

    /// The same, with another name for one column.
    pub(crate) fn renamed(mut self, from: &str, to: &str) -> Result<Self> {
        let column = find(&self.names, from).map_err(Error::Input)?;
        self.names[column] = to.to_owned();
        Ok(self)
    }

    /// Numbers a column's labels by their places among these. Plain numbers are taken to be such places already.
    pub(crate) fn relabel(&mut self, column: usize, labels: &[String]) -> Result<()> {
        let plain = |label: &String| label.trim_start_matches('\'').to_lowercase();
        let place = |own: &String| labels.iter().position(|label| plain(label) == plain(own));
        let places: Vec<Option<usize>> = self.labels(column).iter().map(place).collect();
        if !places.is_empty() {
            let renumbered = |(row, &own): (usize, &f64)| match places.get(own as usize) {
                Some(&Some(place)) => Ok(place as f64),
                _ => Err(Error::Input(format!(
                    "{}: the model knows `{}` only as `{}`",
                    self.describe(row),
                    self.names[column],
                    labels.join("`, `")
                ))),
            };
            self.columns[column] =
                self.columns[column].iter().enumerate().map(renumbered).collect::<Result<_>>()?;
        }
        self.written[column] = Written::Labels(labels.to_vec());
        Ok(())
    }

    /// Targets, which are NaN where a row lacks one.
    pub(crate) fn with_gaps(names: &[impl AsRef<str>], columns: Vec<Vec<f64>>) -> Result<Self> {
        let filled = |column: &Vec<f64>| column.iter().map(|&y| if y.is_nan() { 0.0 } else { y }).collect();
        let checked = Self::from_columns(names, columns.iter().map(filled).collect())?;
        match columns.iter().position(|column| column.iter().all(|y| y.is_nan())) {
            Some(empty) => Err(Error::Input(format!("`{}` has no readings", checked.names[empty]))),
            None => Ok(Self { columns, ..checked }),
        }
    }

    /// Only these columns.
    pub(crate) fn only(&self, columns: &[usize]) -> Self {
        Self {
            names: columns.iter().map(|&column| self.names[column].clone()).collect(),
            columns: columns.iter().map(|&column| self.columns[column].clone()).collect(),
            written: columns.iter().map(|&column| self.written[column].clone()).collect(),
            origin: self.origin.clone(),
            notes: vec![],
        }
    }

    /// What was left out of the file, for the user to see.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Turns an error about a row into one that names its file, its line and its values.
    pub fn locate(&self, error: Error) -> Error {
        let Error::Row { row, cause } = error else { return error };
        Error::Input(format!("{}: {cause}", self.describe(row)))
    }

    /// Fails if a column that should hold seconds from 1970, near `seconds`, holds a spreadsheet's day numbers.
    pub(crate) fn refuse_day_numbers(&self, name: &str, seconds: RangeInclusive<f64>) -> Result<()> {
        const DAY: f64 = 86_400.0;
        const DAY_NUMBER_OF_1970: f64 = 25_569.0;
        const DECADE: f64 = 3_653.0 * DAY;
        let near = seconds.start() - DECADE..=seconds.end() + DECADE;
        let is_day_number = |value: &f64| near.contains(&((value - DAY_NUMBER_OF_1970) * DAY));
        match self.column(name) {
            Ok(column @ [_, ..]) if *seconds.start() > DECADE && column.iter().all(is_day_number) => {
                Err(Error::Input(format!(
                    "{}: `{name}` looks like a spreadsheet's day number, and the model takes dates or seconds \
                     from 1970; format the column as dates and save it again",
                    self.describe(0)
                )))
            }
            _ => Ok(()),
        }
    }

    /// A row's file, line and values.
    pub fn describe(&self, row: usize) -> String {
        let place = self.origin.as_ref().map_or_else(
            || format!("row {}", row + 1),
            |(source, lines)| format!("{source}, line {}", lines[row]),
        );
        format!("{place} ({})", self.values(row))
    }

    /// A row's first few values, with their names.
    pub(crate) fn values(&self, row: usize) -> String {
        let values =
            self.names.iter().zip(self.cells(row)).take(8).map(|(name, cell)| format!("{name} = {cell}"));
        values.collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let columns =
            self.columns.iter().map(|column| rows.iter().map(|&row| column[row]).collect()).collect();
        let origin = self
            .origin
            .as_ref()
            .map(|(source, lines)| (source.clone(), rows.iter().map(|&row| lines[row]).collect()));
        Self { names: self.names.clone(), columns, written: self.written.clone(), origin, notes: vec![] }
    }

    /// Moves the columns from `first` on into rows of their own.
    pub(crate) fn split_off(&mut self, first: usize) -> Self {
        let (names, columns, written) =
            (self.names.split_off(first), self.columns.split_off(first), self.written.split_off(first));
        Self { names, columns, written, origin: self.origin.clone(), notes: vec![] }
    }
}

/// Writes CSV. A name or a label that a spreadsheet would run as a formula gets an apostrophe, which keeps it text.
pub fn write_csv<R: IntoIterator<Item = String>>(
    out: impl Write,
    names: &[String],
    rows: impl Iterator<Item = R>,
) -> std::io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let unwrap = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => std::io::Error::other(format!("{other:?}")),
    };
    let inert = |text: String| {
        if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text }
    };
    let is_number = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit() || b"-.e".contains(&byte));
    if !names.is_empty() {
        writer.write_record(names.iter().cloned().map(inert)).map_err(unwrap)?;
    }
    for row in rows {
        let cells = row.into_iter().map(|cell| if is_number(&cell) { cell } else { inert(cell) });
        writer.write_record(cells).map_err(unwrap)?;
    }
    writer.flush()
}
