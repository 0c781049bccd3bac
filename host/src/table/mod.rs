//! Tables as people save them, and the numbers that are taken from them.

mod cells;
mod dataset;
mod labels;
mod layout;
mod rows;

use std::io::Read;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

pub use cells::{DateOrder, DecimalMark};
pub use dataset::Dataset;
pub use rows::{Rows, write_csv};

use crate::error::{at, suggest};
use crate::{Error, Refusal, Result, limits};
use cells::{Cells, Kind, Problem};
use rows::Written;

/// Settles what a file leaves ambiguous. The default works it out, or fails with the option to give.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    /// Whether `1,234` is about one or about a thousand.
    pub decimal: Option<DecimalMark>,
    /// Whether `01/02/2024` is in February or in January.
    pub dates: Option<DateOrder>,
}

/// Which columns to fit. An empty list takes the default: the last column as the target, and the others as
/// the inputs.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The inputs.
    pub x: Vec<String>,
    /// The targets.
    pub y: Vec<String>,
    /// A column with each reading's standard deviation.
    pub noise: Option<String>,
    /// Whether the target's numbers are labels. Text always is.
    pub classes: bool,
    /// A column that says which unit of a product each row is from. It becomes the last input.
    pub unit: Option<String>,
}

/// Which of the columns that are taken are not just numbers that every row must have, by their places among those.
#[derive(Default)]
pub(crate) struct Roles {
    pub labelled: Vec<usize>,
    /// Classes or serial numbers.
    pub named: Vec<usize>,
    /// A row needs only one of these.
    pub targets: std::ops::Range<usize>,
}

/// The text of a table, split into named columns.
#[derive(Debug)]
pub struct Table {
    source: String,
    names: Vec<String>,
    has_header: bool,
    columns: Vec<Cells>,
    lines: Vec<usize>,
    dialect: Dialect,
    notes: Vec<String>,
}

/// Reads a whole file, or standard input for `-`, unless it is too large.
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let reader: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        let file = std::fs::File::open(path).map_err(at(path))?;
        limits::FILE_BYTES.check(file.metadata().map_err(at(path))?.len() as usize)?;
        Box::new(file)
    };
    let mut bytes = Vec::new();
    reader.take(limits::FILE_BYTES.most as u64 + 1).read_to_end(&mut bytes).map_err(at(path))?;
    limits::FILE_BYTES.check(bytes.len()).map(|()| bytes)
}

/// The position of a name, whatever its letter case, spaces and punctuation.
pub(crate) fn find(names: &[String], wanted: &str) -> Result<usize, String> {
    let plain = |name: &str| name.to_lowercase().replace([' ', '_', '-', '\'', '\u{a0}'], "");
    let matching = |same: &dyn Fn(&str) -> bool| {
        (0..names.len()).filter(|&index| same(&names[index])).collect::<Vec<_>>()
    };
    match (&matching(&|name| name == wanted)[..], &matching(&|name| plain(name) == plain(wanted))[..]) {
        (&[only], _) | (&[], &[only]) => Ok(only),
        (&[], &[]) => {
            Err(format!("there is no column `{wanted}`{}", suggest(wanted, names.iter().map(String::as_str))))
        }
        _ => Err(format!("several columns are called `{wanted}`; give each a name of its own")),
    }
}

/// How many rows these lines are, and a list of them, if there are any.
fn listed(lines: &[usize]) -> Option<(String, String)> {
    const MOST_LISTED: usize = 20;
    let listed: Vec<String> = lines.iter().take(MOST_LISTED).map(usize::to_string).collect();
    let (rows, more) =
        (if lines.len() == 1 { "row" } else { "rows" }, if lines.len() > MOST_LISTED { ", …" } else { "" });
    (!lines.is_empty()).then(|| (format!("{} {rows}", lines.len()), listed.join(", ") + more))
}

/// A note that counts and lists these lines, if there are any.
fn left_out(lines: &[usize], reason: &str) -> Option<String> {
    listed(lines).map(|(rows, lines)| format!("left out {rows} {reason}, at line {lines}"))
}

impl Table {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: impl AsRef<Path>, dialect: Dialect) -> Result<Self> {
        let path = path.as_ref();
        let source =
            if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        Self::parse(&read_bytes(path)?, &source, dialect)
    }

    /// Splits the bytes of a table. `source` names it in messages.
    pub fn parse(bytes: &[u8], source: &str, dialect: Dialect) -> Result<Self> {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        let text = detector.guess(None, Utf8Detection::Allow).decode(bytes).0;
        let mut table = layout::split(&text, source)?;
        table.dialect =
            Dialect { decimal: dialect.decimal.or_else(|| cells::decimal_mark(&table.columns)), ..dialect };
        Ok(table)
    }

    /// The number of rows, those with missing values included.
    pub fn row_count(&self) -> usize {
        self.lines.len()
    }

    /// The names of the columns. With no header they are `x0`, `x1` and so on.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether the file named its columns.
    pub fn has_header(&self) -> bool {
        self.has_header
    }

    fn position(&self, name: &str) -> Result<usize> {
        find(&self.names, name).map_err(|message| Error::Input(format!("{}: {message}", self.source)))
    }

    /// The columns that hold numbers or times, apart from `taken`. Each of the others gets a note.
    fn numeric(&self, taken: &[usize], notes: &mut Vec<String>) -> Vec<usize> {
        let usable = |&column: &usize| {
            let left_out = match self.columns[column].kind() {
                Kind::Text => "holds text",
                Kind::Missing => "is empty",
                _ => return true,
            };
            notes.push(format!("column `{}` {left_out}, and is left out", self.names[column]));
            false
        };
        (0..self.names.len()).filter(|column| !taken.contains(column)).filter(usable).collect()
    }

    /// All the numeric columns.
    pub fn all_rows(&self) -> Result<Rows> {
        let mut notes = Vec::new();
        let columns = self.numeric(&[], &mut notes);
        self.take(&columns, &Roles::default(), notes)
    }

    /// The columns with these names, and also `optional` if it is there. A file with no header must have
    /// just these columns, in order.
    pub fn rows(&self, names: &[String], optional: Option<&str>) -> Result<Rows> {
        self.rows_as(names, optional, &Roles::default())
    }

    pub(crate) fn rows_as(&self, names: &[String], optional: Option<&str>, roles: &Roles) -> Result<Rows> {
        let by_position = !self.has_header && self.names.len() == names.len();
        let position =
            |(index, name): (usize, &String)| if by_position { Ok(index) } else { self.position(name) };
        let mut columns: Vec<usize> = names.iter().enumerate().map(position).collect::<Result<_>>()?;
        let optional = optional.and_then(|name| Some((name.to_owned(), find(&self.names, name).ok()?)));
        columns.extend(optional.iter().map(|found| found.1));
        let names = names.iter().cloned().chain(optional.map(|found| found.0)).collect();
        Ok(Rows { names, ..self.take(&columns, roles, vec![])? })
    }

    /// The readings to fit.
    pub fn dataset(&self, selection: &Selection) -> Result<Dataset> {
        if self.lines.is_empty() {
            return Err(Refusal::NoRows { table: self.source.clone() }.into());
        }
        let named =
            |names: &[String]| names.iter().map(|name| self.position(name)).collect::<Result<Vec<_>>>();
        let (mut x, mut y, noise) =
            (named(&selection.x)?, named(&selection.y)?, named(selection.noise.as_slice())?);
        let (mut notes, mut categories, unit) = (Vec::new(), Vec::new(), named(selection.unit.as_slice())?);
        let is_category = |column: &usize| labels::is_category(&self.columns[*column]);
        x.retain(|column| !unit.contains(column));
        if x.is_empty() || y.is_empty() {
            let mut free: Vec<usize> = (0..self.names.len()).collect();
            free.retain(|column| ![&x, &y, &noise, &unit].iter().any(|taken| taken.contains(column)));
            if y.is_empty() {
                y.extend(free.iter().rfind(|&&column| self.columns[column].kind() != Kind::Missing));
            }
            categories = free
                .into_iter()
                .filter(|column| x.is_empty() && !y.contains(column))
                .filter(is_category)
                .collect();
            let rest = self.numeric(&[&x[..], &y, &noise, &unit, &categories].concat(), &mut notes);
            if x.is_empty() {
                x = [&rest[..], &categories].concat();
                x.sort_unstable();
                // With no other input, they are all that the target can depend on.
                categories.retain(|_| !rest.is_empty());
            }
        }
        if x.is_empty() || y.is_empty() {
            let found = [format!("the columns are `{}`", self.names.join("`, `"))]
                .into_iter()
                .chain(notes)
                .collect::<Vec<_>>();
            return Err(Error::Input(format!(
                "{}: a fit needs an input and a target, but {}",
                self.source,
                found.join("; ")
            )));
        }
        let has_classes =
            selection.classes || y.iter().any(|&column| self.columns[column].kind() == Kind::Text);
        if has_classes && y.len() > 1 {
            return Err(Error::Input(format!(
                "{}: a target of classes must be the only target",
                self.source
            )));
        }
        let places =
            |holds: &dyn Fn(&usize) -> bool| (0..x.len()).filter(|&place| holds(&x[place])).collect();
        let (labelled, optional) = (places(&is_category), places(&|column| categories.contains(column)));
        let x = [&x[..], &unit].concat();
        let named = (x.len() - unit.len()..x.len() + usize::from(has_classes)).collect();
        let roles = Roles { labelled, named, targets: x.len()..x.len() + y.len() };
        let mut inputs = self.take(&[&x[..], &y, &noise].concat(), &roles, notes)?;
        let noise = selection.noise.as_ref().map(|_| inputs.split_off(x.len() + y.len()));
        let targets = inputs.split_off(x.len());
        Ok(Dataset { optional, ..Dataset::new(inputs, targets, noise)? })
    }

    /// Converts columns to numbers, and leaves out the rows that lack one that they need.
    fn take(&self, columns: &[usize], roles: &Roles, mut notes: Vec<String>) -> Result<Rows> {
        let convert = |(place, &column): (usize, &usize)| -> Result<(Written, Vec<f64>)> {
            let cells = &self.columns[column];
            if roles.labelled.contains(&place) {
                let (labels, values) = labels::numbered(cells);
                return Ok((Written::Labels(labels), values));
            }
            if roles.named.contains(&place) {
                // A column that does not read as numbers throughout is taken as the text that it is.
                let numbers =
                    (cells.kind() == Kind::Number).then(|| cells.values(self.dialect).ok()).flatten();
                let (labels, values) = labels::sorted(cells, numbers);
                return Ok((Written::Labels(labels), values));
            }
            let values = cells.values(self.dialect).map_err(|(row, problem)| {
                let place =
                    format!("{}, line {}, column `{}`", self.source, self.lines[row], self.names[column]);
                match problem {
                    Problem::Unreadable(why) => Error::Input(format!("{place}: {why}")),
                    Problem::Ambiguous(cell) => {
                        Refusal::Ambiguous { place, cell, is_date: cells.kind() == Kind::Date }.into()
                    }
                }
            })?;
            Ok((if cells.kind() == Kind::Date { Written::Dates } else { Written::Numbers }, values))
        };
        let (written, mut values): (Vec<Written>, Vec<Vec<f64>>) =
            columns.iter().enumerate().map(convert).collect::<Result<_>>()?;
        let is_usable = |&row: &usize| {
            let has = |place: usize| !values[place][row].is_nan();
            (0..columns.len())
                .all(|place| has(place) || (roles.targets.contains(&place) && roles.targets.clone().any(has)))
        };
        let (kept, gaps): (Vec<usize>, Vec<usize>) = (0..self.lines.len()).partition(is_usable);
        if kept.is_empty() || columns.is_empty() {
            return Err(Error::Input(format!(
                "{}: no row has a number in every column that is needed",
                self.source
            )));
        }
        if !gaps.is_empty() {
            notes.extend(left_out(
                &gaps.iter().map(|&row| self.lines[row]).collect::<Vec<_>>(),
                "with a missing value",
            ));
            values.iter_mut().for_each(|column| *column = kept.iter().map(|&row| column[row]).collect());
        }
        for place in roles.targets.clone() {
            let lacking = kept.iter().zip(&values[place]).filter(|(_, y)| y.is_nan());
            let lines: Vec<usize> = lacking.map(|(&row, _)| self.lines[row]).collect();
            let name = &self.names[columns[place]];
            if lines.len() == kept.len() {
                return Err(Error::Input(format!(
                    "{}: no row has a number in `{name}` and in every input",
                    self.source
                )));
            }
            notes.extend(listed(&lines).map(|(rows, lines)| {
                format!(
                    "`{name}` is missing from {rows}, at line {lines}; the other outputs there are still used"
                )
            }));
        }
        Ok(Rows {
            names: columns.iter().map(|&column| self.names[column].clone()).collect(),
            written,
            columns: values,
            origin: Some((self.source.clone(), kept.iter().map(|&row| self.lines[row]).collect())),
            notes: self
                .notes
                .iter()
                .cloned()
                .chain(notes)
                .map(|note| format!("{}: {note}", self.source))
                .collect(),
        })
    }
}
