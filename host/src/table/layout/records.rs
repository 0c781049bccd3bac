//! Finds a table's separator, and splits its text into rows of cells.

use crate::table::cells::{Kind, kind, unit};
use crate::{Error, Result, limits};

/// The rows that the separator and the header are worked out from.
pub const SAMPLE: usize = 200;
/// In order of preference. A space stands for any run of them.
const SEPARATORS: [u8; 5] = *b"\t;,| ";

/// A row's first line, and its cells without the empty ones at the end.
pub type Record = (usize, Vec<String>);

pub fn records(text: &str, separator: u8) -> impl Iterator<Item = Result<Record>> {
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
        // A log may have a space after its timestamp, and a comma and a space after each value.
        let cells =
            cells.map(|cell| if separator == b' ' { cell.trim_end_matches([',', ';']) } else { cell });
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

/// The names in a file that has one row of words and nothing else.
pub fn lone_header(text: &str) -> Option<Vec<String>> {
    // A stray quote can make one record of many lines.
    let is_blank = |c: char| c.is_whitespace() || SEPARATORS.map(char::from).contains(&c);
    if text.trim_matches(is_blank).contains(['\n', '\r']) {
        return None;
    }
    SEPARATORS.into_iter().find_map(|separator| {
        match &records(text, separator).take(2).collect::<Vec<_>>()[..] {
            [Ok((_, names))] if names.len() > 1 && names.iter().all(|name| kind(name) == Kind::Text) => {
                Some(names.clone())
            }
            _ => None,
        }
    })
}

pub fn is_comment(cells: &[String]) -> bool {
    (cells[0].starts_with('#') && kind(&cells[0]) != Kind::Missing) || cells[0].starts_with("//")
}

/// Whether a cell that runs over several lines has parts of rows in it. A note may span lines, but this is a stray
/// quote or a ditto mark.
fn hides_rows(cell: &str, separator: char) -> bool {
    const ENDS: [char; 2] = ['\n', '\r'];
    let has_value = |line: &str| line.split(separator).any(|part| is_reading(part.trim()));
    cell.contains(ENDS)
        && (cell.starts_with(separator)
            || cell.ends_with(separator)
            || cell.split(ENDS).skip(1).any(has_value))
}

pub fn is_value(cell: &str) -> bool {
    !matches!(kind(cell), Kind::Text | Kind::Missing)
}

/// A value, with or without a unit.
pub fn is_reading(cell: &str) -> bool {
    is_value(cell) || unit(cell).is_some()
}

/// Whether a cell is a value torn apart, or several left joined.
fn is_torn(cell: &str) -> bool {
    const MARKS: [char; 4] = [',', ';', '\t', '|'];
    let has_only_values = || cell.split_whitespace().all(|word| is_reading(word.trim_end_matches(MARKS)));
    kind(cell) == Kind::Text
        && !is_reading(cell)
        && ((cell.contains(MARKS) && !cell.contains(char::is_alphabetic)) || has_only_values())
}

/// How many rows of the sample a separator splits into whole values. Ties go to the one that finds a header as wide
/// as those rows, and then to the one that splits anything.
fn fitness(text: &str, separator: u8) -> f64 {
    // A row that is past the limit counts as values, so that the limit is what gets reported.
    let rows = records(text, separator)
        .take(SAMPLE)
        .map(|record| record.map_or(vec!["0".into()], |(_, cells)| cells));
    let (values, words): (Vec<Vec<String>>, Vec<_>) =
        rows.filter(|cells| !is_comment(cells)).partition(|cells| cells.iter().any(|cell| is_reading(cell)));
    let (torn, whole): (Vec<_>, Vec<_>) =
        values.iter().partition(|cells| cells.iter().any(|cell| is_torn(cell)));
    let width = whole.iter().map(|cells| cells.len()).max().unwrap_or(0);
    let is_named = words.iter().any(|cells| cells.len() >= width);
    let split = whole.iter().filter(|cells| cells.len() > 1).count();
    whole.len() as f64
        + 0.25 * torn.len() as f64
        + 0.5 * f64::from(is_named && width > 0)
        + 0.001 * split as f64
}

pub fn separator(text: &str) -> u8 {
    let head = &text[..text.floor_char_boundary(1 << 20)];
    SEPARATORS[crate::spread::least(SEPARATORS.iter().map(|&separator| -fitness(head, separator)))]
}
