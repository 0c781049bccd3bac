//! Reads the arguments of one call, learning those that a fit is free to choose.

use std::ops::RangeInclusive;

use kriglet::number::Number;

use super::erased::List;
use super::unknowns::Guess;
use super::{Built, Code, Scope};
use crate::error::suggest;
use crate::expr::{Expr, Form};
use crate::trace::Trace;
use crate::{Error, Result};

/// Each reader notes its argument for the resolved expression, and queues its code for [`Call::code`].
#[derive(Clone)]
pub struct Call {
    pub name: &'static str,
    pub scope: Scope,
    expr: Expr<Trace>,
    parameters: &'static [&'static str],
    given: Vec<Option<Expr<Trace>>>,
    resolved: Vec<Option<Expr<Trace>>>,
    pub codes: Vec<Code>,
}

impl Call {
    pub fn new(
        name: &'static str,
        parameters: &'static [&'static str],
        expr: &Expr<Trace>,
        scope: Scope,
    ) -> Result<Self> {
        let mut given = vec![None; parameters.len()];
        for (position, (key, value)) in
            expr.as_call().map_or(&[][..], |(_, arguments)| arguments).iter().enumerate()
        {
            let index = match key {
                None if position < parameters.len() => position,
                None => {
                    return Err(
                        value.error(format!("too many arguments for `{name}({})`", parameters.join(", ")))
                    );
                }
                Some(key) => parameters.iter().position(|parameter| parameter == key).ok_or_else(|| {
                    value.error(format!(
                        "`{name}` has no parameter `{key}`{}",
                        suggest(key, parameters.iter().copied())
                    ))
                })?,
            };
            if given[index].replace(value.clone()).is_some() {
                return Err(value.error(format!("`{}` is given twice", parameters[index])));
            }
        }
        Ok(Self {
            name,
            scope,
            expr: expr.clone(),
            parameters,
            resolved: vec![None; given.len()],
            given,
            codes: vec![],
        })
    }

    fn index(&self, parameter: &str) -> Option<usize> {
        self.parameters.iter().position(|&own| own == parameter)
    }

    pub fn typed(&self, parameter: &str) -> Option<&Expr<Trace>> {
        self.given[self.index(parameter)?].as_ref()
    }

    /// Whether none of these was typed.
    pub fn lacks(&self, parameters: &[&str]) -> bool {
        parameters.iter().all(|parameter| self.typed(parameter).is_none())
    }

    pub fn has_arguments(&self) -> bool {
        self.given.iter().any(Option::is_some)
    }

    /// Replaces an argument.
    pub fn retype(&mut self, parameter: &str, value: Expr<Trace>) {
        let index = self.index(parameter).expect("the entry has this parameter");
        self.given[index] = Some(value);
    }

    pub fn as_typed(&self) -> Expr<Trace> {
        Expr { spot: self.expr.spot.clone(), ..self.spelled(self.given.clone()) }
    }

    pub fn required(&self, parameter: &str) -> Result<Expr<Trace>> {
        self.typed(parameter).cloned().ok_or_else(|| self.missing(parameter))
    }

    /// The argument as typed, or else the entry `default`, whose values a fit then learns.
    pub fn typed_or(&self, parameter: &str, default: &str) -> Result<Expr<Trace>> {
        self.required(parameter)
            .or_else(|missing| if self.scope.learning { Ok(Expr::name(default)) } else { Err(missing) })
    }

    pub fn error(&self, parameter: &str, message: impl AsRef<str>) -> Error {
        self.typed(parameter).unwrap_or(&self.expr).error(format!("{}: {}", self.name, message.as_ref()))
    }

    fn missing(&self, parameter: &str) -> Error {
        self.error(
            parameter,
            format!(
                "`{parameter}` needs a value; the form is `{}({})`",
                self.name,
                self.parameters.join(", ")
            ),
        )
    }

    /// A refusal by the core, pointed at the argument that it names.
    pub fn refused(&self, cause: kriglet::Error) -> Error {
        let parameter = if let kriglet::Error::InvalidParameter { name, .. } = cause { name } else { "" };
        self.error(parameter, cause.to_string())
    }

    pub fn note(&mut self, parameter: &str, expr: Expr<Trace>) {
        let index = self.index(parameter).expect("the entry has this parameter");
        self.resolved[index] = Some(expr);
    }

    /// Takes a nested kernel, field or warp as an argument.
    pub fn part<T>(&mut self, parameter: &str, part: Built<T>) -> T {
        self.note(parameter, part.expr);
        self.codes.push(part.code);
        part.value
    }

    /// `path::new` on the arguments read so far, in the order in which they were read.
    pub fn code(&self, path: &'static str, generics: &[&str]) -> Code {
        Code::new(path, generics, self.codes.clone())
    }

    /// [`code`](Self::code) for a type that is generic over its input alone.
    pub fn code_on_input(&self, path: &'static str) -> Code {
        self.code(path, &[&self.scope.input_type()])
    }

    pub fn resolved(&self) -> Expr<Trace> {
        self.spelled(self.resolved.clone())
    }

    /// Nested parts read best by position, and values by name.
    fn spelled(&self, arguments: Vec<Option<Expr<Trace>>>) -> Expr<Trace> {
        let mut positional = true;
        let argument = |(&parameter, value): (&&str, Option<Expr<Trace>>)| {
            positional &=
                value.is_some() && ["kernel", "warp", "field", "envelope", "low", "gap"].contains(&parameter);
            Some(((!positional).then(|| parameter.to_owned()), value?))
        };
        Form::Call(self.name.to_owned(), self.parameters.iter().zip(arguments).filter_map(argument).collect())
            .into()
    }

    /// One value as the user sees it, and as the core does.
    fn value(
        &self,
        parameter: &str,
        label: &str,
        typed: Option<&Expr<Trace>>,
        guess: &Guess,
    ) -> Result<(Expr<Trace>, Trace)> {
        let (start, pinned) = match typed.map(Expr::unpinned) {
            Some((Expr { form: Form::Number(value), .. }, pinned)) => (Some(*value), pinned),
            Some((other, _)) => {
                return Err(other.error(format!("{}: `{parameter}` needs a number here", self.name)));
            }
            None => {
                (guess.default.filter(|_| !self.scope.learning || self.has_arguments()).map(Trace::of), false)
            }
        };
        let value = if pinned || !self.scope.learning {
            start.ok_or_else(|| self.missing(parameter))?
        } else {
            let name = format!("{} {}.{parameter}{label}", self.scope.role, self.name);
            self.scope.unknowns.borrow_mut().learn(name.trim_start(), start.map(Trace::value), guess)
        };
        Ok((Expr::number(value), (value - guess.origin).settled()))
    }

    /// The items of a list, each pinned if the list is. Anything else is not a list.
    pub fn items(expr: &Expr<Trace>) -> Option<Vec<Expr<Trace>>> {
        let (Expr { form: Form::List(items), .. }, pinned) = expr.unpinned() else { return None };
        Some(items.iter().map(|item| if pinned { item.clone().pinned() } else { item.clone() }).collect())
    }

    /// One item for each input, from a list of them or from a single item that serves all.
    pub fn for_each_input(&self, parameter: &str, expr: &Expr<Trace>) -> Result<Vec<Expr<Trace>>> {
        let (inputs, columns) = (self.scope.inputs(), self.scope.columns.len());
        match Self::items(expr) {
            None => Ok(vec![expr.clone(); inputs]),
            Some(items) if items.len() == inputs => Ok(items),
            Some(items) if items.len() == columns => {
                Ok(self.scope.slots.iter().map(|slot| items[slot.number].clone()).collect())
            }
            Some(items) => {
                let (name, count) = (self.name, items.len());
                Err(expr.error(format!(
                    "{name}: `{parameter}` lists {count} values, but there are {columns} inputs"
                )))
            }
        }
    }

    fn label(&self, input: usize) -> String {
        if self.scope.inputs() > 1 { format!("[{}]", self.scope.slots[input].name) } else { String::new() }
    }

    /// A single number. For a curve it may be a list, with a number for each input.
    pub fn number(&mut self, parameter: &str, guess: Guess) -> Result<Trace> {
        let (typed, label) = match (self.typed(parameter), self.scope.curve_of) {
            (Some(expr), Some(input)) => {
                (Some(self.for_each_input(parameter, expr)?.swap_remove(input)), self.label(input))
            }
            (typed, input) => (typed.cloned(), input.map(|input| self.label(input)).unwrap_or_default()),
        };
        let (expr, value) = self.value(parameter, &label, typed.as_ref(), &guess)?;
        Ok(self.part(parameter, Built { value, code: Code::number(value), expr }))
    }

    /// A number for each input, which the caller notes.
    pub fn vector(
        &self,
        parameter: &str,
        typed: Option<&Expr<Trace>>,
        guess: impl Fn(&Scope, usize) -> Guess,
    ) -> Result<Built<List>> {
        let typed = typed.map(|expr| self.for_each_input(parameter, expr)).transpose()?;
        let value = |input| {
            self.value(
                parameter,
                &self.label(input),
                typed.as_ref().map(|typed| &typed[input]),
                &guess(&self.scope, input),
            )
        };
        let (mut exprs, values): (Vec<_>, Vec<_>) =
            (0..self.scope.inputs()).map(value).collect::<Result<_>>()?;
        let expr = if exprs.len() == 1 { exprs.remove(0) } else { Expr::list(exprs) };
        Ok(Built { code: Code::numbers(&values), value: List(values), expr })
    }

    /// A number for each input.
    pub fn per_input(&mut self, parameter: &str, guess: impl Fn(&Scope, usize) -> Guess) -> Result<List> {
        let vector = self.vector(parameter, self.typed(parameter), guess)?;
        Ok(self.part(parameter, vector))
    }

    /// The items typed for a list whose length is free, where one number is a list of one.
    pub fn typed_list(&self, parameter: &str) -> Option<Vec<Expr<Trace>>> {
        self.typed(parameter).map(|expr| Self::items(expr).unwrap_or_else(|| vec![expr.clone()]))
    }

    /// The numbers typed for such a list.
    pub fn typed_numbers(&self, parameter: &str) -> Result<Option<Vec<f64>>> {
        let number = |item: Expr<Trace>| match item.unpinned().0.form {
            Form::Number(value) => Ok(value.value()),
            _ => Err(item.error(format!("{}: `{parameter}` needs a number here", self.name))),
        };
        self.typed_list(parameter).map(|items| items.into_iter().map(number).collect()).transpose()
    }

    /// A list of as many numbers as were typed, or else `count`.
    pub fn numbers(&mut self, parameter: &str, count: usize, guess: impl Fn(usize) -> Guess) -> Result<List> {
        let typed = self.typed_list(parameter);
        let value = |index| {
            self.value(
                parameter,
                &format!("[{index}]"),
                typed.as_ref().map(|typed| &typed[index]),
                &guess(index),
            )
        };
        let (exprs, values): (Vec<_>, Vec<_>) =
            (0..typed.as_ref().map_or(count, Vec::len)).map(value).collect::<Result<_>>()?;
        Ok(self.part(
            parameter,
            Built { code: Code::numbers(&values), value: List(values), expr: Expr::list(exprs) },
        ))
    }

    pub fn as_whole(&self, parameter: &str, value: f64, range: RangeInclusive<usize>) -> Result<usize> {
        Some(value as usize).filter(|whole| *whole as f64 == value && range.contains(whole)).ok_or_else(
            || {
                self.error(
                    parameter,
                    format!("`{parameter}` must be a whole number from {} to {}", range.start(), range.end()),
                )
            },
        )
    }

    /// A count, which is never learned. A fit takes `usual` if it is left out. The caller adds its code.
    pub fn whole(
        &mut self,
        parameter: &str,
        usual: Option<usize>,
        range: RangeInclusive<usize>,
    ) -> Result<usize> {
        let whole = match self.typed_numbers(parameter)?.as_deref() {
            Some(&[value]) => self.as_whole(parameter, value, range)?,
            Some(_) => return Err(self.error(parameter, format!("`{parameter}` takes one number"))),
            None => usual.ok_or_else(|| self.missing(parameter))?,
        };
        self.note(parameter, Expr::number(Trace::of(whole as f64)));
        Ok(whole)
    }

    /// `value` in a fit, where values may be left out.
    pub fn in_a_fit<T>(&self, value: T) -> Option<T> {
        self.scope.learning.then_some(value)
    }

    /// One of some names.
    pub fn choice(
        &mut self,
        parameter: &str,
        choices: &[&'static str],
        usual: Option<&'static str>,
    ) -> Result<&'static str> {
        let chosen = match self.typed(parameter).map(|expr| expr.unpinned().0.as_call()) {
            None => usual.ok_or_else(|| self.missing(parameter))?,
            Some(typed) => choices
                .iter()
                .find(|&&choice| typed.is_some_and(|typed| typed.0 == choice && typed.1.is_empty()))
                .ok_or_else(|| {
                    self.error(parameter, format!("`{parameter}` must be one of `{}`", choices.join("`, `")))
                })?,
        };
        self.note(parameter, Expr::name(chosen));
        Ok(chosen)
    }

    /// The input that a name or a number stands for, or `None` for an ignored column.
    pub fn input(&self, parameter: &str, expr: &Expr<Trace>) -> Result<Option<usize>> {
        let columns = &self.scope.columns;
        let number = match &expr.unpinned().0.form {
            Form::Number(value) => self.as_whole(parameter, value.value(), 0..=columns.len() - 1)?,
            Form::Name(name) => crate::table::find(columns, name).map_err(|message| expr.error(message))?,
            _ => {
                return Err(expr.error(format!(
                    "{}: `{parameter}` takes a column's name, or its number from 0",
                    self.name
                )));
            }
        };
        Ok(self.scope.slots.iter().position(|slot| slot.number == number))
    }

    pub fn input_number(&self, input: usize) -> Expr<Trace> {
        Expr::number(Trace::of(self.scope.slots[input].number as f64))
    }

    /// The input named by `along`. The caller adds its code.
    pub fn along(&mut self, default: Option<usize>) -> Result<usize> {
        let input = match self.typed("along") {
            Some(expr) => {
                self.input("along", expr)?.ok_or_else(|| self.error("along", "that column is constant"))?
            }
            None => default.ok_or_else(|| self.missing("along"))?,
        };
        self.note("along", self.input_number(input));
        Ok(input)
    }
}
