//! The units that instruments write. A list, and not any letters, so that `10x` stays a label and `4O` a slip.

const PREFIXES: [&str; 12] = ["", "p", "n", "u", "µ", "μ", "m", "c", "h", "k", "M", "G"];
const WITH_PREFIXES: &str = "A Ah F g H Hz J l L m N Nm ohm Ohm Ω Pa bar rad s S T V Vpp Vrms W Wh";
const PLAIN: &str = "% %RH RH ° °C ºC °F C K degC degF deg dB dBm dBV ppm ppb rpm RPM psi Torr lx lux lb lbf in ft \
                     min h sec m/s m/s2 m/s^2 m/s² dps °/s LSB counts";
/// An oscilloscope heads its count of samples with `Sequence`.
const SPELLED: &str =
    "second volt ampere amp watt hertz degree celsius kelvin newton pascal percent sample sequence";

pub fn is_symbol(text: &str) -> bool {
    let is_in = |list: &str, text: &str| list.split(' ').any(|unit| unit == text);
    is_in(PLAIN, text)
        || PREFIXES
            .iter()
            .filter_map(|prefix| text.strip_prefix(prefix))
            .any(|rest| is_in(WITH_PREFIXES, rest))
}

/// Whether a cell under a column's name can be its unit.
pub fn is_unit_name(cell: &str) -> bool {
    cell.starts_with(['(', '['])
        || is_symbol(cell)
        || SPELLED.split(' ').any(|name| name.eq_ignore_ascii_case(cell.trim_end_matches('s')))
}

/// A cell as what may be its number, and its unit.
pub fn split_off(cell: &str) -> Option<(&str, &str)> {
    let (number, unit) =
        cell.split_at(cell.find(|c: char| (c.is_alphabetic() && !"eE".contains(c)) || "%°".contains(c))?);
    is_symbol(unit).then(|| (number.trim_end(), unit))
}
