//! What a part of an expression knows of its surroundings: its inputs, their data, and what may be learned.

use std::cell::RefCell;
use std::rc::Rc;

use kriglet::number::Number;

use super::Code;
use super::erased::AnyWarp;
use super::unknowns::{Belief, Guess, Unknowns};
use crate::Result;
use crate::trace::{Program, Trace};

/// The values of one column, and their summary.
#[derive(Clone, Debug)]
pub struct Axis {
    pub values: Vec<f64>,
    pub low: f64,
    pub high: f64,
    pub mean: f64,
    /// Never zero, so that it can serve as a unit.
    pub std: f64,
}

impl Axis {
    pub fn new(values: Vec<f64>) -> Self {
        let (low, high) =
            values.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
        let count = values.len() as f64;
        let mean = low + values.iter().map(|x| (x - low) / count).sum::<f64>();
        let share = |x: &f64| ((x - mean) / (high - low)).powi(2) / count;
        let std = if high > low { (high - low) * values.iter().map(share).sum::<f64>().sqrt() } else { 1.0 };
        Self { values, low, high, mean, std }
    }

    /// The range's width, or the unit where that is zero.
    pub fn span(&self) -> f64 {
        if self.high > self.low { self.high - self.low } else { self.std }
    }

    /// Increasing places at these shares of the data: halfway between even steps and quantiles, so that
    /// they follow the data without piling up on repeated values.
    pub fn places(&self, shares: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sorted = self.values.clone();
        sorted.sort_by(f64::total_cmp);
        let quantile = |share: f64| sorted[(share * (sorted.len() - 1) as f64).round() as usize];
        shares.map(|share| quantile(share).midpoint(self.low + share * self.span())).collect()
    }
}

/// Rows of the data, as one part of the expression sees them at the start of a fit.
#[derive(Clone, Debug)]
pub struct Sample {
    pub inputs: Vec<Axis>,
    pub target: Axis,
}

/// One input of a part.
#[derive(Clone, Debug)]
pub struct Slot {
    pub name: String,
    /// Its number as the user counts, which includes ignored columns.
    pub number: usize,
    /// The core sees the input less this.
    pub origin: f64,
    axis: Rc<Axis>,
}

#[derive(Clone)]
pub struct Scope {
    pub slots: Vec<Slot>,
    /// The names of all columns, ignored ones too.
    pub columns: Vec<String>,
    pub target: Rc<Axis>,
    pub unknowns: Rc<RefCell<Unknowns>>,
    /// Whether values are learned here, and wrappers added.
    pub learning: bool,
    /// The size that this part is expected to have, and how sure that is.
    pub unit: f64,
    pub level: Belief,
    /// What a field here stands for.
    pub role: String,
    /// The one input that a curve here bends.
    pub curve_of: Option<usize>,
    /// The wrapper that this part is directly inside, if any.
    pub inside: Option<&'static str>,
}

impl Scope {
    /// The scope of a whole model. Each of `used` is a column's number and its origin. With no `sample`,
    /// nothing is learned.
    pub fn new(
        columns: &[String],
        used: &[(usize, f64)],
        sample: Option<Sample>,
        unknowns: Unknowns,
    ) -> Self {
        let placeholder = || Axis::new(vec![0.0]);
        let learning = sample.is_some();
        let Sample { inputs, target } = sample
            .unwrap_or_else(|| Sample { inputs: vec![placeholder(); used.len()], target: placeholder() });
        let slot = |(&(number, origin), axis)| Slot {
            name: String::clone(&columns[number]),
            number,
            origin,
            axis: Rc::new(axis),
        };
        Self {
            slots: used.iter().zip(inputs).map(slot).collect(),
            columns: columns.to_vec(),
            unit: target.std * target.std,
            target: Rc::new(target),
            unknowns: Rc::new(RefCell::new(unknowns)),
            learning,
            level: Belief::VARIANCE,
            role: String::new(),
            curve_of: None,
            inside: None,
        }
    }

    pub fn inputs(&self) -> usize {
        self.slots.len()
    }

    pub fn axis(&self, input: usize) -> &Axis {
        &self.slots[input].axis
    }

    pub fn origin(&self, input: usize) -> Trace {
        Trace::of(self.slots[input].origin)
    }

    pub fn input_type(&self) -> String {
        Code::vector(self.inputs())
    }

    /// A place along an input.
    pub fn place(&self, input: usize, belief: Belief) -> Guess {
        Guess::real(Trace::of(self.axis(input).mean), self.axis(input).std, belief).less(self.origin(input))
    }

    /// The mean square of an input about zero, for kernels that depend on position.
    pub fn power(&self, input: usize) -> f64 {
        self.axis(input).mean.hypot(self.axis(input).std).powi(2)
    }

    /// The usual length-scale for an input. Distances grow with the number of inputs, and it grows with them.
    pub fn length(&self, input: usize) -> f64 {
        self.axis(input).std * (self.inputs() as f64).sqrt()
    }

    pub fn pinned_if(&self, pinned: bool) -> Self {
        Self { learning: self.learning && !pinned, ..self.clone() }
    }

    pub fn inside(&self, wrapper: Option<&'static str>) -> Self {
        Self { inside: wrapper, ..self.clone() }
    }

    /// For a field that stands for `role`, and should be about `unit`.
    pub fn sized(&self, role: impl Into<String>, unit: f64, level: Belief) -> Self {
        Self { role: role.into(), unit, level, inside: None, ..self.clone() }
    }

    /// With the inputs as the data has them.
    pub fn without_origin(&self) -> Self {
        Self {
            slots: self.slots.iter().map(|slot| Slot { origin: 0.0, ..slot.clone() }).collect(),
            ..self.clone()
        }
    }

    /// For a kernel that sees only these inputs, and counts them from 0.
    pub fn on(&self, inputs: &[usize]) -> Self {
        self.with_slots(inputs.iter().map(|&input| self.slots[input].clone()).collect())
    }

    /// For a kernel that sees a warp's outputs. They keep the inputs' names if the warp is `input_by_input`.
    pub fn after(&self, warp: &AnyWarp, input_by_input: bool) -> Result<Self> {
        let (x, unknowns) = (Trace::inputs(self.inputs()), self.unknowns.borrow());
        let outputs = warp.0(&x)?;
        let program = Program::new(&unknowns.traces, &x, &outputs);
        let start: Vec<f64> = unknowns.list.iter().map(|unknown| unknown.start).collect();
        let row = |row: usize| {
            self.slots.iter().map(|slot| slot.axis.values[row] - slot.origin).collect::<Vec<_>>()
        };
        let rows: Vec<Vec<f64>> =
            (0..self.target.values.len()).map(|index| program.formula.run(&start, &row(index))).collect();
        let slot = |output: usize| {
            let axis = Rc::new(Axis::new(rows.iter().map(|row| row[output]).collect()));
            match input_by_input {
                true => Slot { origin: 0.0, axis, ..self.slots[output].clone() },
                false => Slot { name: format!("feature{output}"), number: output, origin: 0.0, axis },
            }
        };
        let slots = (0..outputs.len()).map(slot).collect();
        Ok(if input_by_input { Self { slots, ..self.clone() } } else { self.with_slots(slots) })
    }

    fn with_slots(&self, slots: Vec<Slot>) -> Self {
        let slots: Vec<Slot> =
            slots.into_iter().enumerate().map(|(number, slot)| Slot { number, ..slot }).collect();
        Self { columns: slots.iter().map(|slot| slot.name.clone()).collect(), slots, ..self.clone() }
    }
}
