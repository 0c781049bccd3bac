//! A recursive-descent parser for expressions.

use std::sync::Arc;

use super::{Argument, Expr, Form, Spot};
use crate::limits::{EXPRESSION_BYTES, EXPRESSION_DEPTH, EXPRESSION_TERMS};
use crate::{Error, Result};

pub fn parse(text: &str) -> Result<Expr> {
    EXPRESSION_BYTES.check(text.len())?;
    let mut parser = Parser { text: text.into(), at: 0, depth: 0, terms: 0 };
    let expr = parser.sum()?;
    match parser.peek() {
        None => Ok(expr),
        Some('-' | '/') => Err(parser.error("kernels combine only with `+` and `*`")),
        Some(_) => Err(parser.error("expected `+`, `*` or the end of the expression")),
    }
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn starts_word(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

/// Whether a name can be typed without quotes.
pub fn is_word(name: &str) -> bool {
    name.starts_with(starts_word) && name.chars().all(is_word_character)
}

struct Parser {
    text: Arc<str>,
    at: usize,
    depth: usize,
    terms: usize,
}

impl Parser {
    fn sum(&mut self) -> Result<Expr> {
        self.depth += 1;
        EXPRESSION_DEPTH.check(self.depth)?;
        let sum = self.chain('+', Form::Sum, |parser| parser.chain('*', Form::Product, Self::atom));
        self.depth -= 1;
        sum
    }

    fn chain(
        &mut self,
        operator: char,
        form: fn(Vec<Expr>) -> Form<f64>,
        operand: fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        self.peek();
        let start = self.at;
        let mut operands = vec![operand(self)?];
        while self.eat(operator) {
            self.terms += 1;
            EXPRESSION_TERMS.check(self.terms)?;
            operands.push(operand(self)?);
        }
        Ok(if operands.len() == 1 { operands.remove(0) } else { self.since(start, form(operands)) })
    }

    fn atom(&mut self) -> Result<Expr> {
        let (next, start) = (self.peek(), self.at);
        let form = match next {
            Some('(') => {
                self.at += 1;
                let inner = self.sum()?;
                return if self.eat(')') { Ok(inner) } else { Err(self.error("expected `)`")) };
            }
            Some('[') => Form::List(self.items(']', Self::sum)?),
            Some(quote @ ('"' | '\'')) => Form::Name(self.quoted(quote)?),
            Some('0'..='9' | '.' | '-' | '+') => Form::Number(self.number()?),
            Some(c) if starts_word(c) => {
                let name = self.take_while(is_word_character);
                let end = self.at;
                if self.peek() == Some('(') {
                    Form::Call(name, self.items(')', Self::argument)?)
                } else {
                    self.at = end;
                    Form::Name(name)
                }
            }
            _ => return Err(self.error("expected a name, a number or a bracket")),
        };
        Ok(self.since(start, form))
    }

    fn argument(&mut self) -> Result<Argument<f64>> {
        let first = self.sum()?;
        match first.form {
            Form::Name(key) if is_word(&key) && self.eat('=') => Ok((Some(key), self.sum()?)),
            _ => Ok((None, first)),
        }
    }

    /// Items between the opening bracket, which is next, and `close`.
    fn items<T>(&mut self, close: char, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(',') && self.peek() != Some(close) {
                return Err(self.error(&format!("expected `,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn number(&mut self) -> Result<f64> {
        let (start, mut previous) = (self.at, 'e');
        let text = self.take_while(|c| {
            let signs_an_exponent = matches!((previous, c), ('e' | 'E', '+' | '-'));
            previous = c;
            c.is_ascii_alphanumeric() || c == '.' || signs_an_exponent
        });
        let value = text.parse().ok().filter(|value: &f64| value.is_finite());
        value.ok_or_else(|| {
            self.since(start, Form::Name(String::new())).error(format!("`{text}` is not a finite number"))
        })
    }

    /// Text in quotes, in which a doubled quote stands for one.
    fn quoted(&mut self, quote: char) -> Result<String> {
        let mut pieces = Vec::new();
        while self.text[self.at..].starts_with(quote) {
            self.at += 1;
            pieces.push(self.take_while(|c| c != quote));
            if !self.eat(quote) {
                return Err(self.error(&format!("expected a closing {quote}")));
            }
        }
        Ok(pieces.join(&quote.to_string()))
    }

    fn take_while(&mut self, mut keep: impl FnMut(char) -> bool) -> String {
        let taken: String = self.text[self.at..].chars().take_while(|&c| keep(c)).collect();
        self.at += taken.len();
        taken
    }

    /// The next character after any spaces.
    fn peek(&mut self) -> Option<char> {
        self.take_while(char::is_whitespace);
        self.text[self.at..].chars().next()
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn since(&self, start: usize, form: Form<f64>) -> Expr {
        let end = start + self.text[start..self.at].trim_end().len();
        Expr { form, spot: Some(Spot { text: self.text.clone(), bytes: start..end }) }
    }

    fn error(&self, message: &str) -> Error {
        self.since(self.at, Form::Name(String::new())).error(message)
    }
}
