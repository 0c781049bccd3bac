//! Numbers and arrays as C spells them.

use crate::catalogue::literal;
use crate::export::Precision;

/// One of C's two float types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CFloat {
    Float,
    Double,
}

impl CFloat {
    /// The type of the constants and the arithmetic.
    pub fn inner(precision: Precision) -> Self {
        if precision == Precision::Single { Self::Float } else { Self::Double }
    }

    /// The type of the inputs and the answers.
    pub fn interface(precision: Precision) -> Self {
        if precision == Precision::DoubleInterface { Self::Double } else { Self::Float }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Float { "float" } else { "double" }
    }

    /// What the names of the functions on it have.
    pub fn short_name(self) -> &'static str {
        if self == Self::Float { "f32" } else { "f64" }
    }

    /// The shortest literal with exactly these bits. C has none for an infinity, which becomes the largest number.
    pub fn literal(self, value: f64) -> String {
        match self {
            Self::Float => literal::<f32>(value.clamp(f32::MIN.into(), f32::MAX.into())) + "f",
            Self::Double => literal::<f64>(value.clamp(f64::MIN, f64::MAX)),
        }
    }

    /// The template's keys for this type.
    pub fn keys(self) -> Vec<(&'static str, String)> {
        let (suffix, bits) = if self == Self::Float { ("f", "32") } else { ("", "64") };
        [("real", self.name()), ("t", self.short_name()), ("f", suffix), ("bits", bits)]
            .map(|(key, value)| (key, value.into()))
            .into()
    }
}

/// An integer. The least of a type is no literal in C, because its minus sign is an operator.
pub fn integer(value: impl Into<i64>) -> String {
    match value.into() {
        i64::MIN => "INT64_MIN".into(),
        value if value == i64::from(i32::MIN) => "INT32_MIN".into(),
        value => value.to_string(),
    }
}

/// A constant array in flash. C has no empty arrays, so one with no items gets a zero that nothing reads.
pub fn array(ty: &str, name: &str, items: impl IntoIterator<Item = String>, per_line: usize) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    items.extend(items.is_empty().then(|| "0".into()));
    let lines: String =
        items.chunks(per_line.clamp(1, 8)).map(|row| format!("    {},\n", row.join(", "))).collect();
    format!("static const {ty} {name}[{}] IN_FLASH = {{\n{lines}}};", items.len())
}
