//! Kernel expressions, such as `linear + 2 * matern52(lengthscale=[1, 0.5])`: their syntax and printing.
//!
//! What the names mean is the business of [`catalogue`](crate::catalogue).

mod parse;

use std::fmt::{self, Display};
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// An expression whose numbers have type `N`.
#[derive(Clone, Debug)]
pub struct Expr<N = f64> {
    /// What it is.
    pub form: Form<N>,
    /// Where it was typed, unless it was generated.
    pub spot: Option<Spot>,
}

/// The kinds of expression.
#[derive(Clone, Debug)]
pub enum Form<N> {
    /// `1.5`
    Number(N),
    /// `relu`, `"air temperature"`, or a call whose brackets were left out.
    Name(String),
    /// `[a, b]`
    List(Vec<Expr<N>>),
    /// `name(a, key=b)`
    Call(String, Vec<Argument<N>>),
    /// `a + b`
    Sum(Vec<Expr<N>>),
    /// `a * b`
    Product(Vec<Expr<N>>),
}

/// An argument, with its name if it was given by name.
pub type Argument<N> = (Option<String>, Expr<N>);

/// A stretch of typed text.
#[derive(Clone, Debug)]
pub struct Spot {
    text: Arc<str>,
    bytes: Range<usize>,
}

impl Display for Spot {
    /// The text around the spot, over a line of carets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CONTEXT: usize = 50;
        let on_one_line =
            |text: &str| text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect::<Vec<_>>();
        let (before, rest) =
            (on_one_line(&self.text[..self.bytes.start]), on_one_line(&self.text[self.bytes.start..]));
        let before = &before[before.len().saturating_sub(CONTEXT)..];
        let marked = self.text[self.bytes.clone()].chars().count().clamp(1, CONTEXT);
        let line: String = before.iter().chain(rest.iter().take(marked + CONTEXT)).collect();
        write!(f, "  {line}\n  {}{}", " ".repeat(before.len()), "^".repeat(marked))
    }
}

impl<N> From<Form<N>> for Expr<N> {
    fn from(form: Form<N>) -> Self {
        Self { form, spot: None }
    }
}

impl<N> Expr<N> {
    /// A number.
    pub fn number(value: N) -> Self {
        Form::Number(value).into()
    }

    /// A bare name.
    pub fn name(name: &str) -> Self {
        Form::Name(name.to_owned()).into()
    }

    /// A list.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Form::List(items.into_iter().collect()).into()
    }

    /// A call with its arguments by position.
    pub fn call(name: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Form::Call(name.to_owned(), arguments.into_iter().map(|argument| (None, argument)).collect()).into()
    }

    /// `fixed(self)`, which a fit does not change.
    pub fn pinned(self) -> Self {
        Self::call("fixed", [self])
    }

    /// The name and arguments of a call, with or without brackets.
    pub fn as_call(&self) -> Option<(&str, &[Argument<N>])> {
        match &self.form {
            Form::Name(name) => Some((name, &[])),
            Form::Call(name, arguments) => Some((name, arguments)),
            _ => None,
        }
    }

    /// What is inside any `fixed(…)`, and whether there was one.
    pub fn unpinned(&self) -> (&Self, bool) {
        match self.as_call() {
            Some(("fixed", [(None, inner)])) => (inner.unpinned().0, true),
            _ => (self, false),
        }
    }

    /// The same expression with each number mapped, in reading order.
    pub fn map<M>(&self, f: &mut impl FnMut(&N) -> M) -> Expr<M> {
        let mut each = |items: &[Self]| items.iter().map(|item| item.map(f)).collect();
        let form = match &self.form {
            Form::Name(name) => Form::Name(name.clone()),
            Form::List(items) => Form::List(each(items)),
            Form::Sum(items) => Form::Sum(each(items)),
            Form::Product(items) => Form::Product(each(items)),
            Form::Number(value) => Form::Number(f(value)),
            Form::Call(name, arguments) => Form::Call(
                name.clone(),
                arguments.iter().map(|(key, value)| (key.clone(), value.map(f))).collect(),
            ),
        };
        Expr { form, spot: self.spot.clone() }
    }

    /// Whether `name` is called anywhere in the expression.
    pub fn mentions(&self, name: &str) -> bool {
        match &self.form {
            Form::Number(_) => false,
            Form::Name(own) => own == name,
            Form::List(items) | Form::Sum(items) | Form::Product(items) => {
                items.iter().any(|item| item.mentions(name))
            }
            Form::Call(own, arguments) => {
                own == name || arguments.iter().any(|(_, value)| value.mentions(name))
            }
        }
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::Expression { message: message.into(), spot: self.spot.clone() }
    }
}

impl FromStr for Expr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse::parse(text)
    }
}

/// The shortest text that reads back as exactly this number.
pub fn exact(value: f64) -> String {
    let text = format!("{value:?}");
    text.strip_suffix(".0").map_or(text.clone(), str::to_owned)
}

/// A number to so many significant digits, for people to read.
pub fn rounded(value: f64, digits: usize) -> String {
    exact(format!("{value:.*e}", digits.saturating_sub(1)).parse().unwrap_or(value))
}

/// Prints text that parses back to the same expression. The weights of networks and latent GPs are left
/// out unless the alternate form `{:#}` is asked for.
impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = f.alternate();
        let show = |expr: &Self| if whole { format!("{expr:#}") } else { expr.to_string() };
        let join = |items: Vec<String>, separator| items.join(separator);
        let operand =
            |expr: &Self, bracket: bool| if bracket { format!("({})", show(expr)) } else { show(expr) };
        f.write_str(&match &self.form {
            Form::Number(value) => exact(*value),
            Form::Name(name) if parse::is_word(name) => name.clone(),
            Form::Name(name) => format!("\"{}\"", name.replace('"', "\"\"")),
            Form::List(items) => format!("[{}]", join(items.iter().map(show).collect(), ", ")),
            Form::Sum(terms) => join(
                terms.iter().map(|term| operand(term, matches!(term.form, Form::Sum(_)))).collect(),
                " + ",
            ),
            Form::Product(factors) => {
                let nested = |factor: &Self| matches!(factor.form, Form::Sum(_) | Form::Product(_));
                join(factors.iter().map(|factor| operand(factor, nested(factor))).collect(), " * ")
            }
            Form::Call(name, arguments) => {
                let hidden = |key: &Option<String>| {
                    !whole && name != "exponentials" && key.as_deref() == Some("weights")
                };
                let shown = arguments.iter().filter(|(key, _)| !hidden(key)).map(|(key, value)| match key {
                    Some(key) => format!("{key}={}", show(value)),
                    None => show(value),
                });
                format!("{name}({})", join(shown.collect(), ", "))
            }
        })
    }
}

impl Serialize for Expr {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:#}"))
    }
}

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
