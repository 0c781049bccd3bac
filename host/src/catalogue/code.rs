//! Rust source for the core objects that an expression stands for.

use kriglet::number::Float;

use crate::trace::Trace;

/// Stands for `f32` or `f64` in a type, until the source is rendered.
const FLOAT: &str = "{float}";

/// The two ways to spell a core object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// For a `const` or a `static`, through the constructors that do not check.
    Constant,
    /// As a person would write it, through the constructors that check, with `?`.
    Checked,
}

/// A value and its type.
#[derive(Clone, Debug)]
pub struct Code {
    ty: String,
    value: Value,
}

#[derive(Clone, Debug)]
enum Value {
    Number(f64),
    Text(String),
    Array(Vec<Code>),
    /// A tuple or a tuple struct, by its path.
    Tuple(&'static str, Vec<Code>),
    Operator(&'static str, char, Vec<Code>),
    New {
        path: &'static str,
        turbofish: String,
        method: &'static str,
        fallible: bool,
        arguments: Vec<Code>,
    },
    ByStyle(Box<[Code; 2]>),
}

/// The shortest literal that gives exactly this number as a `T`.
pub fn literal<T: Float>(value: f64) -> String {
    format!("{:?}", T::of(value))
}

impl Code {
    pub fn number(value: Trace) -> Self {
        Self { ty: FLOAT.into(), value: Value::Number(value.value()) }
    }

    pub fn numbers(values: &[Trace]) -> Self {
        Self {
            ty: Self::vector(values.len()),
            value: Value::Array(values.iter().copied().map(Self::number).collect()),
        }
    }

    /// The type of a vector of floats.
    pub fn vector(length: usize) -> String {
        format!("[{FLOAT}; {length}]")
    }

    pub fn float() -> &'static str {
        FLOAT
    }

    pub fn text(ty: impl Into<String>, value: impl ToString) -> Self {
        Self { ty: ty.into(), value: Value::Text(value.to_string()) }
    }

    pub fn unit(path: &str) -> Self {
        Self::text(path, path)
    }

    /// Items of one type, at least one.
    pub fn array(items: Vec<Self>) -> Self {
        Self { ty: format!("[{}; {}]", items[0].ty, items.len()), value: Value::Array(items) }
    }

    /// One item for each input: arrays of neighbours that share a type, paired end to end.
    pub fn per_input(items: &[Self]) -> Self {
        let runs = items.chunk_by(|a, b| a.ty == b.ty).map(|run| Self::array(run.to_vec()));
        let pair = |a: Self, b: Self| Self {
            ty: format!("({}, {})", a.ty, b.ty),
            value: Value::Tuple("", vec![a, b]),
        };
        runs.reduce(pair).expect("there is at least one input")
    }

    /// A tuple struct that is generic over the types of its fields.
    pub fn tuple(path: &'static str, fields: Vec<Self>) -> Self {
        Self { ty: generic(path, fields.iter().map(Self::ty)), value: Value::Tuple(path, fields) }
    }

    pub fn operator(path: &'static str, symbol: char, a: Self, b: Self) -> Self {
        Self { ty: generic(path, [a.ty(), b.ty()]), value: Value::Operator(path, symbol, vec![a, b]) }
    }

    /// `path::new(arguments)?`, of type `path<generics>`.
    pub fn new(path: &'static str, generics: &[&str], arguments: Vec<Self>) -> Self {
        // Rust cannot always infer an input type that no argument has.
        let unstated =
            generics[0].starts_with('[') && arguments.iter().all(|argument| argument.ty != generics[0]);
        let turbofish = if unstated {
            format!("::<{}{}>", generics[0], ", _".repeat(generics.len() - 1))
        } else {
            String::new()
        };
        let value = Value::New { path, turbofish, method: "new", fallible: true, arguments };
        Self { ty: generic(path, generics.iter().copied()), value }
    }

    /// The same, where the checked constructor has another name or cannot fail.
    pub fn through(mut self, name: &'static str, can_fail: bool) -> Self {
        if let Value::New { method, fallible, .. } = &mut self.value {
            (*method, *fallible) = (name, can_fail);
        }
        self
    }

    /// The same, where the checked constructor takes other arguments.
    pub fn checked_as(self, checked: Self) -> Self {
        Self { ty: self.ty.clone(), value: Value::ByStyle(Box::new([self, checked])) }
    }

    pub fn ty(&self) -> &str {
        &self.ty
    }

    pub fn render_type<T: Float>(&self) -> String {
        self.ty.replace(FLOAT, if size_of::<T>() == size_of::<f32>() { "f32" } else { "f64" })
    }

    /// The value, broken into lines as rustfmt would, for a statement at the left margin.
    pub fn render<T: Float>(&self, style: Style) -> String {
        const WIDTH: usize = 72;
        let list = |open: &str, items: &[Self], close: &str| {
            let items: Vec<String> = items.iter().map(|item| item.render::<T>(style)).collect();
            let line = format!("{open}{}{close}", items.join(", "));
            if line.len() <= WIDTH && !line.contains('\n') {
                return line;
            }
            let per_line = if items.iter().all(|item| item.parse::<f64>().is_ok()) { 4 } else { 1 };
            let lines = items
                .chunks(per_line)
                .map(|line| format!("    {},\n", line.join(", ").replace('\n', "\n    ")));
            format!("{open}\n{}{close}", lines.collect::<String>())
        };
        match (&self.value, style) {
            (Value::Number(value), _) => literal::<T>(*value),
            (Value::Text(text), _) => text.clone(),
            (Value::Array(items), _) => list("[", items, "]"),
            (Value::Tuple(path, items), _) | (Value::Operator(path, _, items), Style::Constant) => {
                list(&format!("{path}("), items, ")")
            }
            (Value::Operator(_, symbol, operands), Style::Checked) => {
                let operand = |(position, operand): (usize, &Self)| match operand.value {
                    Value::Operator(_, inner, _)
                        if (inner, *symbol) == ('+', '*') || (inner == *symbol && position > 0) =>
                    {
                        format!("({})", operand.render::<T>(style))
                    }
                    _ => operand.render::<T>(style),
                };
                operands.iter().enumerate().map(operand).collect::<Vec<_>>().join(&format!(" {symbol} "))
            }
            (Value::New { path, arguments, .. }, Style::Constant) => {
                list(&format!("{path}::unchecked("), arguments, ")")
            }
            (Value::New { path, turbofish, method, fallible, arguments }, Style::Checked) => {
                let turbofish =
                    turbofish.replace(FLOAT, if size_of::<T>() == size_of::<f32>() { "f32" } else { "f64" });
                list(&format!("{path}{turbofish}::{method}("), arguments, if *fallible { ")?" } else { ")" })
            }
            (Value::ByStyle(both), _) => both[usize::from(style == Style::Checked)].render::<T>(style),
        }
    }
}

fn generic<'a>(path: &str, arguments: impl IntoIterator<Item = &'a str>) -> String {
    format!("{path}<{}>", arguments.into_iter().collect::<Vec<_>>().join(", "))
}
