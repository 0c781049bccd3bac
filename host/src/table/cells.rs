//! Turns the text of cells into numbers, and refuses to guess where that could go wrong.

mod units;

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

use super::Dialect;
pub use units::is_unit_name;

/// A column's kind is judged from this many of its cells.
const JUDGED: usize = 1000;
/// So few different cells, each repeated, are labels even if they have a unit, as `5V` and `12V` do.
const MOST_LABELS: usize = 4;

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The order of a date that ends in its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 31/12/2024
    DayFirst,
    /// 12/31/2024
    MonthFirst,
}

/// Why a cell has no value.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    Unreadable(String),
    /// This text can be read in two ways.
    Ambiguous(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Missing,
    Number,
    /// A date, with or without a time, as seconds from 1970 in UTC.
    Date,
    /// A time of day, as seconds from midnight.
    Time,
    Text,
}

/// The cells of one column, in one allocation.
#[derive(Debug, Default)]
pub struct Cells {
    text: String,
    ends: Vec<u32>,
}

pub fn is_missing(cell: &str) -> bool {
    const SPREADSHEET_ERRORS: [&str; 6] = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
    SPREADSHEET_ERRORS.contains(&cell)
        || ["", "na", "n/a", "#n/a", "nan", "-nan", "<na>", "nat", "null", "none", "-", "--", "—", "?"]
            .iter()
            .any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn kind(cell: &str) -> Kind {
    let any_date =
        || [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().any(|order| date(cell, order).is_some());
    match () {
        () if is_missing(cell) => Kind::Missing,
        () if number(cell, DecimalMark::Point).or_else(|| number(cell, DecimalMark::Comma)).is_some() => {
            Kind::Number
        }
        () if any_date() => Kind::Date,
        () if time_of_day(cell).is_some() => Kind::Time,
        () => Kind::Text,
    }
}

/// The unit of a cell such as `21.05C`, whose own [`kind`] is text.
pub fn unit(cell: &str) -> Option<&str> {
    units::split_off(cell).filter(|(number, _)| kind(number) == Kind::Number).map(|(_, unit)| unit)
}

fn number(cell: &str, mark: DecimalMark) -> Option<f64> {
    let (decimal, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    if let (Ok(value), true) = (cell.parse(), mark == DecimalMark::Point) {
        return Some(value);
    }
    let cell = cell.replace('−', "-");
    let (whole, rest) = cell.split_at(cell.find([decimal, 'e', 'E']).unwrap_or(cell.len()));
    let groups: Vec<&str> = whole.split([other, ' ', '\'', '’', '\u{a0}', '\u{202f}']).collect();
    let lead = groups[0].trim_start_matches(['-', '+']);
    let in_threes = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    (groups.len() == 1 || in_threes).then_some(())?;
    (!rest.contains(other))
        .then(|| format!("{}{}", groups.concat(), rest.replace(decimal, ".")).parse().ok())?
}

/// The mark that some cell could not be read without, unless cells disagree.
pub fn decimal_mark(columns: &[Cells]) -> Option<DecimalMark> {
    if !columns.iter().any(|column| column.text.contains(',')) {
        return Some(DecimalMark::Point);
    }
    let cells = || columns.iter().flat_map(Cells::without_unit);
    let needed =
        |mark, other| cells().any(|cell| number(cell, mark).is_some() && number(cell, other).is_none());
    if !cells().any(|cell| cell.contains(',') && kind(cell) == Kind::Number) {
        return Some(DecimalMark::Point);
    }
    match (needed(DecimalMark::Point, DecimalMark::Comma), needed(DecimalMark::Comma, DecimalMark::Point)) {
        (true, false) => Some(DecimalMark::Point),
        (false, true) => Some(DecimalMark::Comma),
        _ => None,
    }
}

fn time_of_day(cell: &str) -> Option<Time> {
    cell.contains(':').then_some(())?;
    ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
        .iter()
        .find_map(|format| Time::strptime(format, cell).ok())
}

fn date(cell: &str, order: DateOrder) -> Option<f64> {
    let civil = || {
        let numeric =
            if order == DateOrder::DayFirst { ["%d/%m/%Y", "%d-%m-%Y"] } else { ["%m/%d/%Y", "%m-%d-%Y"] };
        let formats = [
            "%Y-%m-%d",
            "%Y/%m/%d",
            numeric[0],
            numeric[1],
            "%d.%m.%Y",
            "%d-%b-%Y",
            "%d %b %Y",
            "%d %B %Y",
            "%b %d, %Y",
            "%B %d, %Y",
        ];
        formats.iter().find_map(|format| {
            let (parsed, length) = jiff::fmt::strtime::BrokenDownTime::parse_prefix(format, cell).ok()?;
            let rest = cell[length..].trim_start_matches(['T', ',', ' ']).trim_end_matches(" UTC");
            let time = if rest.is_empty() { Time::midnight() } else { time_of_day(rest)? };
            // A year of two digits could be in any century, and in any position.
            parsed.to_date().ok().filter(|day| day.year() >= 1000).map(|day| DateTime::from_parts(day, time))
        })
    };
    let instant = cell.parse::<Timestamp>().ok().or_else(|| TimeZone::UTC.to_timestamp(civil()?).ok())?;
    Some(instant.as_duration().as_secs_f64())
}

fn bare<'a>(cell: &'a str, unit: Option<&str>) -> &'a str {
    unit.and_then(|unit| cell.strip_suffix(unit)).map_or(cell, str::trim_end)
}

impl Cells {
    pub fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len() as u32);
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.text[start as usize..end as usize])
    }

    fn without_unit(&self) -> impl Iterator<Item = &str> {
        let unit = self.measured_in();
        self.iter().map(move |cell| bare(cell, unit))
    }

    fn judged(&self) -> impl Iterator<Item = &str> {
        self.iter().filter(|cell| !is_missing(cell)).take(JUDGED)
    }

    /// The unit that four in five of the first cells end in.
    fn shared_unit(&self) -> Option<&str> {
        let mut units: Vec<Option<&str>> = self.judged().map(unit).collect();
        units.sort_unstable();
        let median = *units.get(units.len() / 2)?;
        median.filter(|_| 5 * units.iter().filter(|&&unit| unit == median).count() >= 4 * units.len())
    }

    /// That unit, unless the cells are labels.
    pub fn measured_in(&self) -> Option<&str> {
        self.shared_unit().filter(|_| {
            let (mut different, mut count) = (BTreeSet::new(), 0);
            let is_varied = self.iter().filter(|cell| !is_missing(cell)).any(|cell| {
                count += 1;
                different.insert(cell) && different.len() > MOST_LABELS
            });
            is_varied || count < 2 * different.len()
        })
    }

    /// What the first of the cells hold, for the most part. One number in five is enough to make the text
    /// a mistake to point out, and not a column to leave out.
    pub fn kind(&self) -> Kind {
        if self.measured_in().is_some() {
            return Kind::Number;
        }
        let kinds: Vec<Kind> = self.judged().map(kind).collect();
        let count = |wanted| kinds.iter().filter(|&&kind| kind == wanted).count();
        let values = [Kind::Time, Kind::Date, Kind::Number].into_iter().max_by_key(|&kind| count(kind));
        values
            .filter(|&kind| 5 * count(kind) >= kinds.len())
            .map_or(Kind::Text, |kind| if kinds.is_empty() { Kind::Missing } else { kind })
    }

    /// The values, with NaN for a missing one, or else the row that cannot be read and why.
    pub fn values(&self, dialect: Dialect) -> Result<Vec<f64>, (usize, Problem)> {
        use DateOrder::{DayFirst, MonthFirst};
        use DecimalMark::{Comma, Point};
        match self.kind() {
            Kind::Time => self.read("a time of day", |cell| {
                Some(time_of_day(cell)?.duration_since(Time::midnight()).as_secs_f64())
            }),
            Kind::Date => self.read_either(dialect.dates, [DayFirst, MonthFirst], "a date", date),
            _ => {
                let unit = self.shared_unit();
                self.read_either(
                    dialect.decimal,
                    [Point, Comma],
                    &unit.map_or("a number".into(), |unit| format!("a number in {unit}")),
                    |cell, mark| number(bare(cell, unit), mark),
                )
            }
        }
    }

    fn read(&self, what: &str, parse: impl Fn(&str) -> Option<f64>) -> Result<Vec<f64>, (usize, Problem)> {
        let value = |(row, cell): (usize, &str)| match parse(cell) {
            Some(value) if value.is_finite() => Ok(value),
            _ if is_missing(cell) => Ok(f64::NAN),
            Some(_) => Err((row, Problem::Unreadable(format!("`{cell}` is not finite")))),
            None => Err((
                row,
                Problem::Unreadable(format!(
                    "`{}` is not {what}",
                    cell.chars().take(40).collect::<String>().escape_debug()
                )),
            )),
        };
        self.iter().enumerate().map(value).collect()
    }

    /// Reads the column in the `known` way, or else in whichever of two ways suits it, unless both do and
    /// they disagree.
    fn read_either<W: Copy>(
        &self,
        known: Option<W>,
        ways: [W; 2],
        what: &str,
        parse: impl Fn(&str, W) -> Option<f64>,
    ) -> Result<Vec<f64>, (usize, Problem)> {
        let read = |way: W| self.read(what, |cell| parse(cell, way));
        if let Some(way) = known {
            return read(way);
        }
        match ways.map(read) {
            [Ok(one), Ok(other)] => {
                match self.iter().enumerate().find(|&(row, _)| one[row].to_bits() != other[row].to_bits()) {
                    Some((row, cell)) => Err((row, Problem::Ambiguous(cell.into()))),
                    None => Ok(one),
                }
            }
            [Ok(values), _] | [_, Ok(values)] => Ok(values),
            [Err(one), Err(other)] => Err(one.max(other)),
        }
    }
}
