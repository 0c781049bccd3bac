//! Finds a table's separator and header, and splits it into columns.

use super::cells::{Cells, Kind, kind};
use super::{Dialect, Table, left_out};
use crate::{Error, Result, limits};

/// The rows that the separator and the header are worked out from.
const SAMPLE: usize = 200;
/// In order of preference. A space stands for any run of them.
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];

/// A row's first line, and its cells without the empty ones at the end.
type Record = (usize, Vec<String>);

fn records(text: &str, separator: u8) -> impl Iterator<Item = Result<Record>> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader =
        builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut record, mut line, mut counted) = (csv::StringRecord::new(), 1, 0);
    let all = std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        if !reader.read_record(&mut record).ok()? {
            return None;
        }
        let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
        line += text[counted..start].matches('\n').count().max(text[counted..start].matches('\r').count());
        counted = start;
        if record.iter().any(|cell| hides_rows(cell, separator.into())) {
            let problem = format!(
                "line {line} opens a quote (\") that runs on over the rows below it; close it or remove it"
            );
            return Some(Err(Error::Input(problem)));
        }
        // Spaces before an opening quote hide it from the reader.
        let cells = record.iter().map(|cell| {
            cell.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell).trim()
        });
        let mut cells: Vec<&str> = cells.filter(|cell| separator != b' ' || !cell.is_empty()).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        Some(
            limits::COLUMNS
                .check(cells.len())
                .map(|()| (line, cells.into_iter().map(str::to_owned).collect())),
        )
    });
    all.filter(|record: &Result<Record>| !record.as_ref().is_ok_and(|(_, cells)| cells.is_empty()))
}

fn is_comment(cells: &[String]) -> bool {
    (cells[0].starts_with('#') && kind(&cells[0]) != Kind::Missing) || cells[0].starts_with("//")
}

/// Whether a cell that runs over several lines has parts of rows in it. A note may span lines, but this is a stray
/// quote or a ditto mark.
fn hides_rows(cell: &str, separator: char) -> bool {
    const ENDS: [char; 2] = ['\n', '\r'];
    let has_value = |line: &str| line.split(separator).any(|part| is_value(part.trim()));
    cell.contains(ENDS)
        && (cell.starts_with(separator)
            || cell.ends_with(separator)
            || cell.split(ENDS).skip(1).any(has_value))
}

fn is_value(cell: &str) -> bool {
    !matches!(kind(cell), Kind::Text | Kind::Missing)
}

/// How well a separator splits the sample into rows of values that agree on their width.
fn fitness(text: &str, separator: u8) -> f64 {
    // A row that is past the limit counts as values, so that the limit is what gets reported.
    let rows = records(text, separator)
        .take(SAMPLE)
        .map(|record| record.map_or(vec!["0".into()], |(_, cells)| cells));
    let rows: Vec<Vec<String>> = rows.filter(|cells| !is_comment(cells)).collect();
    // A value torn apart, or two left joined, shows as text with a separator and a digit in it.
    let torn = |cell: &&String| {
        kind(cell) == Kind::Text
            && cell.contains([',', ';', '\t', '|'])
            && !cell.contains(char::is_alphabetic)
    };
    let score = |cells: &Vec<String>| match (
        cells.iter().any(|cell| is_value(cell)),
        cells.iter().any(|cell| torn(&cell)),
    ) {
        (true, false) => 1.0 + 0.001 * f64::from(cells.len() > 1),
        _ => 0.0,
    };
    let width = rows.iter().filter(|cells| score(cells) > 0.0).map(Vec::len).max().unwrap_or(0);
    let named = rows.iter().any(|cells| cells.len() >= width && !cells.iter().any(|cell| is_value(cell)));
    rows.iter().map(score).sum::<f64>() + 0.5 * f64::from(named)
}

pub fn split(text: &str, source: &str) -> Result<Table> {
    let fail = |message: &str| Error::Input(format!("{source}: {message}"));
    if text.contains('\0') {
        return Err(fail("this is not a text table; save it as CSV, in UTF-8"));
    }
    let head = &text[..text.floor_char_boundary(1 << 20)];
    let separator =
        SEPARATORS[crate::spread::least(SEPARATORS.iter().map(|&separator| -fitness(head, separator)))];
    let whole_records = || {
        records(text, separator).map(|record| match record {
            Err(Error::Input(problem)) => Err(fail(&problem)),
            record => record,
        })
    };
    let sample: Vec<Record> = whole_records().take(SAMPLE).collect::<Result<_>>()?;

    // The first row of data has no text where the rows at the end of the sample have values.
    let body: Vec<&[String]> = sample
        .iter()
        .map(|(_, cells)| &cells[..])
        .filter(|cells| !is_comment(cells) && cells.iter().any(|cell| is_value(cell)))
        .collect();
    let body = &body[body.len() / 2..];
    let width =
        body.iter().map(|cells| cells.len()).max().ok_or_else(|| fail("there are no rows of numbers"))?;
    let holds_values = |column: usize| {
        2 * body.iter().filter(|cells| cells.get(column).is_some_and(|cell| is_value(cell))).count()
            > body.len()
    };
    let numeric: Vec<usize> = (0..width).filter(|&column| holds_values(column)).collect();
    let is_data = |cells: &[String]| {
        let counts_columns = cells[0].is_empty()
            && cells[1..].iter().enumerate().all(|(index, cell)| *cell == index.to_string());
        let has_text =
            numeric.iter().any(|&column| cells.get(column).is_some_and(|cell| kind(cell) == Kind::Text));
        !is_comment(cells) && !counts_columns && !has_text && cells.iter().any(|cell| is_value(cell))
    };
    let mut first = sample
        .iter()
        .position(|(_, cells)| is_data(cells))
        .ok_or_else(|| fail("there are no rows of numbers"))?;
    // Under a header, a row that has both values and text is data with a slip in it.
    let is_words = |cells: &[String]| {
        let has_text = cells.iter().any(|cell| kind(cell) == Kind::Text);
        cells.len() >= width && has_text && !is_comment(cells) && !cells.iter().any(|cell| is_value(cell))
    };
    if let Some(words) = sample[..first].iter().rposition(|(_, cells)| is_words(cells)) {
        let is_slip = |cells: &[String]| cells.len() == sample[words].1.len() && !is_comment(cells);
        first -= sample[words + 1..first].iter().rev().take_while(|(_, cells)| is_slip(cells)).count();
    }

    // Among the rows, a label such as `#10` is no comment.
    let is_labelled = |cells: &[String]| {
        !numeric.contains(&0)
            && numeric.iter().any(|&column| cells.get(column).is_some_and(|cell| is_value(cell)))
    };
    let first = first
        - sample[..first]
            .iter()
            .rev()
            .take_while(|(_, cells)| is_comment(cells) && is_labelled(cells))
            .count();

    // Above it, titles are narrow or further up, and a row of units comes just under the names.
    let above = &sample[..first];
    let is_wide = |cells: &[String]| {
        cells.len() > numeric.last().copied().unwrap_or(0)
            && cells.iter().skip(1).all(|cell| !cell.starts_with('='))
    };
    let wide: Vec<&Record> = above.iter().filter(|(_, cells)| is_wide(cells) && !is_comment(cells)).collect();
    let header = match wide[..] {
        [.., names, units]
            if units.0 == names.0 + 1
                && units.1.iter().all(|cell| is_unit(cell))
                && names.1.len() >= units.1.len()
                && width > 1 =>
        {
            Some(names.clone())
        }
        [.., names] => Some(names.clone()),
        [] => above.last().and_then(|record| commented_names(record, width)),
    };
    let others = above
        .iter()
        .map(|record| record.0)
        .filter(|&line| header.as_ref().is_none_or(|header| line != header.0));
    let reason = if header.is_some() {
        "above the numbers, besides the header"
    } else {
        "above the numbers, since no row there names every column"
    };
    let mut notes = Vec::from_iter(left_out(&others.collect::<Vec<_>>(), reason));

    let has_header = header.is_some();
    let mut names = header.map_or_else(|| vec![String::new(); width], |(_, names)| names);
    let mut columns: Vec<Cells> = names.iter().map(|_| Cells::default()).collect();
    let (mut lines, mut comments, mut repeats) = (Vec::new(), Vec::new(), Vec::new());
    for record in whole_records().skip(first) {
        let (line, cells) = record?;
        if cells == names || (is_comment(&cells) && !is_labelled(&cells)) {
            (if cells == names { &mut repeats } else { &mut comments }).push(line);
            continue;
        }
        if cells.len() > columns.len() {
            let (found, named) = (cells.len(), columns.len());
            return Err(fail(&format!(
                "line {line} has {found} cells, but the table has {named} columns; look for a stray separator"
            )));
        }
        lines.push(line);
        limits::ROWS.check(lines.len())?;
        columns
            .iter_mut()
            .enumerate()
            .for_each(|(index, column)| column.push(cells.get(index).map_or("", String::as_str)));
    }
    notes.extend(
        left_out(&comments, "as a comment")
            .into_iter()
            .chain(left_out(&repeats, "as a repeat of the header")),
    );
    // The row numbers that pandas writes have no name.
    if has_header
        && names.len() > 1
        && ["", "#", "Unnamed: 0"].contains(&&*names[0])
        && columns[0].kind() != Kind::Date
    {
        notes.push("the first column has no name, so it is taken for row numbers and left out".into());
        names.remove(0);
        columns.remove(0);
    }
    names
        .iter_mut()
        .enumerate()
        .filter(|(_, name)| name.is_empty())
        .for_each(|(index, name)| *name = format!("x{index}"));
    Ok(Table { source: source.into(), names, has_header, columns, lines, dialect: Dialect::default(), notes })
}

fn is_unit(cell: &str) -> bool {
    cell.starts_with(['(', '[']) || cell.chars().count() <= 4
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
