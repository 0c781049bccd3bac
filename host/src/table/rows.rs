//! Columns of finite numbers.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::ops::RangeInclusive;

use super::find;
use crate::expr::exact;
use crate::{Error, Result, limits};

/// Named columns of finite numbers, all of one length.
#[derive(Clone, Debug)]
pub struct Rows {
    pub(super) names: Vec<String>,
    pub(super) columns: Vec<Vec<f64>>,
    /// Whether each column was written as dates.
    pub(super) times: Vec<bool>,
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
        Ok(Self { times: vec![false; names.len()], names, columns, origin: None, notes: vec![] })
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

    /// One row's values as text that reads back exactly. Dates stay dates.
    pub fn cells(&self, row: usize) -> impl Iterator<Item = String> {
        self.columns.iter().zip(&self.times).map(move |(column, &is_time)| {
            let micros = (column[row] * 1e6).round() as i64;
            jiff::Timestamp::from_microsecond(micros)
                .ok()
                .filter(|_| is_time)
                .map_or_else(|| exact(column[row]), |time| time.to_string())
        })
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
        let values: Vec<String> = self
            .names
            .iter()
            .zip(self.cells(row))
            .take(8)
            .map(|(name, cell)| format!("{name} = {cell}"))
            .collect();
        format!("{place} ({})", values.join(", "))
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let columns =
            self.columns.iter().map(|column| rows.iter().map(|&row| column[row]).collect()).collect();
        let origin = self
            .origin
            .as_ref()
            .map(|(source, lines)| (source.clone(), rows.iter().map(|&row| lines[row]).collect()));
        Self { names: self.names.clone(), columns, times: self.times.clone(), origin, notes: vec![] }
    }

    /// Moves the columns from `first` on into rows of their own.
    pub(crate) fn split_off(&mut self, first: usize) -> Self {
        let (names, columns, times) =
            (self.names.split_off(first), self.columns.split_off(first), self.times.split_off(first));
        Self { names, columns, times, origin: self.origin.clone(), notes: vec![] }
    }
}

/// Readings to fit a model to.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(crate) inputs: Rows,
    pub(crate) targets: Rows,
    pub(crate) noise: Option<Rows>,
}

impl Dataset {
    /// `noise`, if it is given, is one column with the standard deviation of each reading of the first target.
    pub fn new(inputs: Rows, targets: Rows, noise: Option<Rows>) -> Result<Self> {
        limits::INPUTS.check(inputs.names.len())?;
        limits::OUTPUTS.check(targets.names.len())?;
        let parts = || [&inputs, &targets].into_iter().chain(&noise);
        let names: Vec<&String> = parts().flat_map(|part| &part.names).collect();
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name))
        {
            return Err(Error::Input(format!(
                "`{name}` names two of the chosen columns; each must be a different one"
            )));
        }
        if parts().any(|part| part.len() != inputs.len())
            || noise.as_ref().is_some_and(|noise| noise.names.len() != 1)
        {
            return Err(Error::Input(
                "the inputs, the targets and one column of noise must have the same rows".into(),
            ));
        }
        if let Some((noise, row)) = noise
            .as_ref()
            .and_then(|noise| Some((noise, noise.columns[0].iter().position(|&std| std < 0.0)?)))
        {
            let cause =
                kriglet::Error::InvalidParameter { name: "noise", range: kriglet::Range::NonNegative };
            return Err(noise.locate(Error::Row { row, cause }));
        }
        Ok(Self { inputs, targets, noise })
    }

    /// The inputs.
    pub fn inputs(&self) -> &Rows {
        &self.inputs
    }

    /// The targets.
    pub fn targets(&self) -> &Rows {
        &self.targets
    }

    /// The readings without rows that are copies of others, if there are any: they would pass for proof that
    /// there is no noise. Equal rows stay where a coarse target makes it likely that real repeats coincide.
    pub(crate) fn without_copies(&self) -> Option<Self> {
        const UNLIKELY: f64 = 50.0;
        let key = |rows: &Rows, row: usize| {
            rows.columns.iter().map(|column| column[row].to_bits()).collect::<Vec<_>>()
        };
        let (mut firsts, mut repeats, mut kept, mut differing) =
            (HashMap::new(), HashSet::new(), vec![], vec![]);
        for row in 0..self.inputs.len() {
            let first = *firsts.entry(key(&self.inputs, row)).or_insert(row);
            if first == row {
                kept.push(row);
            } else if key(&self.targets, first) != key(&self.targets, row)
                && repeats.insert((first, key(&self.targets, row)))
            {
                kept.push(row);
                differing.push((first, row));
            }
        }
        let copies = self.inputs.len() - kept.len();
        if copies == 0 {
            return None;
        }
        // Repeats that differ by k steps of the target coincide about once in k times.
        let coincidences = |column: &Vec<f64>| {
            let mut sorted = column.clone();
            sorted.sort_by(f64::total_cmp);
            let gaps = sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
            let step = gaps.fold(f64::INFINITY, f64::min);
            differing.iter().map(|&(a, b)| (step / (column[a] - column[b]).abs()).min(1.0)).sum::<f64>()
        };
        let expected = self.targets.columns.iter().map(coincidences).fold(f64::INFINITY, f64::min);
        (copies as f64 > UNLIKELY * expected).then(|| self.select(&kept))
    }

    /// The same columns at these rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            inputs: self.inputs.select(rows),
            targets: self.targets.select(rows),
            noise: self.noise.as_ref().map(|noise| noise.select(rows)),
        }
    }
}

/// Writes CSV. A name that a spreadsheet would run as a formula gets an apostrophe, which keeps it text.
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
    if !names.is_empty() {
        let inert = |name: &String| {
            if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{name}") } else { name.clone() }
        };
        writer.write_record(names.iter().map(inert)).map_err(unwrap)?;
    }
    rows.into_iter().try_for_each(|row| writer.write_record(row)).map_err(unwrap)?;
    writer.flush()
}
