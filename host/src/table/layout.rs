//! Finds a table's header and its rows, and splits it into columns.
//!
//! The separator is the one that splits the most rows into whole values. The later rows then give the table's
//! [`Shape`], and that gives each row a [`Role`]. The body starts at the first reading, or at the doubtful rows and
//! slips just above it. The header is the nearest row above that which spans the columns, or the one before if that
//! gives units. Every other line is counted in a note, as are the body's comments, repeated headers and totals.

mod records;
mod shape;

use super::cells::{Cells, Kind};
use super::{Dialect, Table, left_out};
use crate::{Error, Result, limits};
use records::{Record, SAMPLE, records};
use shape::{Role, Shape};

pub fn split(text: &str, source: &str) -> Result<Table> {
    columns(text, source).map_err(|error| match error {
        Error::Input(problem) => Error::Input(format!("{source}: {problem}")),
        error => error,
    })
}

fn columns(text: &str, source: &str) -> Result<Table> {
    if text.contains('\0') {
        return Err(Error::Input("this is not a text table; save it as CSV, in UTF-8".into()));
    }
    let separator = records::separator(text);
    let sample: Vec<Record> = records(text, separator).take(SAMPLE).collect::<Result<_>>()?;
    if let Some(names) = records::lone_header(text) {
        let (columns, dialect) = (names.iter().map(|_| Cells::default()).collect(), Dialect::default());
        return Ok(Table {
            source: source.into(),
            names,
            has_header: true,
            columns,
            lines: vec![],
            dialect,
            notes: vec![],
        });
    }
    let no_numbers = || Error::Input("there are no rows of numbers".into());
    let shape = Shape::of(&sample).ok_or_else(no_numbers)?;
    let above = &sample[..body_start(&sample, &shape).ok_or_else(no_numbers)?];
    let mut table = empty_table(source, above, &shape);
    table.fill(records(text, separator).skip(above.len()), &shape)?;
    table.settle_columns();
    Ok(table)
}

fn body_start(sample: &[Record], shape: &Shape) -> Option<usize> {
    let roles: Vec<Role> = sample.iter().map(|(_, cells)| shape.role(cells)).collect();
    let first = |wanted| roles.iter().position(|&role| role == wanted);
    let reading = first(Role::Reading).or(first(Role::Doubtful))?;
    // With no words above it, a mixed row is the header.
    let is_slip =
        |row: usize| roles[row] == Role::Mixed && first(Role::Words).is_some_and(|words| words < row);
    let upwards = (0..reading).rev().filter(|&row| roles[row] != Role::Comment);
    Some(upwards.take_while(|&row| roles[row] == Role::Doubtful || is_slip(row)).last().unwrap_or(reading))
}

fn header(above: &[Record], shape: &Shape) -> Option<Record> {
    let spanning: Vec<&Record> =
        above.iter().filter(|(_, cells)| shape.is_spanned_by(cells) && !records::is_comment(cells)).collect();
    match spanning[..] {
        [.., names, (line, units)]
            if *line == names.0 + 1
                && names.1.len() >= units.len()
                && shape.width() > 1
                && shape.is_units(units) =>
        {
            Some(names.clone())
        }
        [.., names] => Some(names.clone()),
        [] => commented_names(above.last()?, shape.width()),
    }
}

/// The header that NumPy writes as a comment.
fn commented_names((line, cells): &Record, width: usize) -> Option<Record> {
    let mut names = cells.clone();
    // A column of row numbers is often called `#`.
    if cells[0] == "#" && cells.len() == width {
        return Some((*line, names));
    }
    names[0] = cells[0].strip_prefix('#')?.trim().to_owned();
    names.retain(|name| !name.is_empty());
    (names.len() == width).then_some((*line, names))
}

/// A table with its names, and a note of the other lines `above` its body.
fn empty_table(source: &str, above: &[Record], shape: &Shape) -> Table {
    let header = header(above, shape);
    let (has_header, header_line) = (header.is_some(), header.as_ref().map(|header| header.0));
    let others: Vec<usize> =
        above.iter().map(|record| record.0).filter(|&line| Some(line) != header_line).collect();
    let reason = match has_header {
        true => "above the numbers, besides the header",
        false => "above the numbers, since no row there names every column",
    };
    let names = header.map_or_else(|| vec![String::new(); shape.width()], |(_, names)| names);
    let (columns, notes) =
        (names.iter().map(|_| Cells::default()).collect(), Vec::from_iter(left_out(&others, reason)));
    Table {
        source: source.into(),
        names,
        has_header,
        columns,
        lines: vec![],
        dialect: Dialect::default(),
        notes,
    }
}

/// Whether a row is labelled as the sums or the averages under a spreadsheet's columns are.
fn is_total(cells: &[String]) -> bool {
    const LABELS: [&str; 5] = ["total", "totals", "grand total", "sum", "average"];
    cells.iter().any(|cell| LABELS.iter().any(|label| cell.trim_end_matches(':').eq_ignore_ascii_case(label)))
}

impl Table {
    fn fill(&mut self, body: impl Iterator<Item = Result<Record>>, shape: &Shape) -> Result<()> {
        let (mut comments, mut repeats, mut totals) = (Vec::new(), Vec::new(), Vec::new());
        for record in body {
            match record? {
                (line, cells) if cells == self.names => repeats.push(line),
                (line, cells) if shape.is_comment(&cells) => comments.push(line),
                record if is_total(&record.1) => totals.push(record),
                // Above another row, such a word is only a label.
                record => totals.drain(..).chain([record]).try_for_each(|record| self.push(record))?,
            }
        }
        self.notes.extend(left_out(&comments, "as a comment"));
        self.notes.extend(left_out(&repeats, "as a repeat of the header"));
        self.notes.extend(left_out(&totals.iter().map(|total| total.0).collect::<Vec<_>>(), "as a total"));
        Ok(())
    }

    fn push(&mut self, (line, cells): Record) -> Result<()> {
        let (found, named) = (cells.len(), self.columns.len());
        if found > named {
            return Err(Error::Input(format!(
                "line {line} has {found} cells, but the table has {named} columns; look for a stray separator"
            )));
        }
        self.lines.push(line);
        let padded = cells.iter().map(String::as_str).chain(std::iter::repeat(""));
        self.columns.iter_mut().zip(padded).for_each(|(column, cell)| column.push(cell));
        limits::ROWS.check(self.lines.len())
    }

    /// Leaves out row numbers, which pandas writes with no name, and gives every other column a name.
    fn settle_columns(&mut self) {
        let is_nameless =
            self.has_header && self.names.len() > 1 && ["", "#", "Unnamed: 0"].contains(&&*self.names[0]);
        if is_nameless && self.columns[0].kind() != Kind::Date {
            self.notes
                .push("the first column has no name, so it is taken for row numbers and left out".into());
            self.names.remove(0);
            self.columns.remove(0);
        }
        for (index, (name, column)) in self.names.iter_mut().zip(&self.columns).enumerate() {
            if name.is_empty() {
                *name = format!("x{index}");
            }
            self.notes.extend(
                column.measured_in().map(|unit| format!("column `{name}` is read as numbers in {unit}")),
            );
        }
    }
}
