//! The recording number, and the graph that it writes to.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::{Add, Div, Mul, Neg, Sub};

use kriglet::number::{Lift, Number, Real, layers};
use kriglet::vector::sum_over;
use kriglet::{Error, Range};

use super::op::Op;

/// A node's position in the graph. Arguments always come before their users.
pub type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits of an `f64`.
    Constant(u64),
    Variable(Id),
    Apply(Op, Vec<Id>),
    /// A call with its arguments, and the node that stands for it in floats.
    Whole(Whole, Vec<Id>, Id),
}

/// A call that integers or generated C carry out in a way of their own, and SIMD in plain steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Whole {
    Dot,
    SquaredDistance,
    Required(Range),
    Tanh,
    /// Its arguments are a [`Neuron`].
    Neuron,
}

/// The arguments of [`Number::neuron`].
pub struct Neuron<'a, N> {
    pub weights: &'a [N],
    pub x: &'a [N],
    pub bias: N,
    pub step: Option<N>,
}

impl<'a, N: Copy> Neuron<'a, N> {
    /// From a list of the bias, any step, the weights and x.
    pub fn new(arguments: &'a [N]) -> Self {
        let (scalars, lists) = arguments.split_at(2 - arguments.len() % 2);
        let (weights, x) = lists.split_at(lists.len() / 2);
        Self { weights, x, bias: scalars[0], step: scalars.get(1).copied() }
    }

    pub fn value(mut self) -> N
    where
        N: Number,
    {
        N::neuron(&mut self.weights, |weight| weight, self.x, (self.bias, self.step))
            .expect("there is a weight for each input")
    }
}

/// The most changeable thing that a value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Constants,
    Parameters,
    Inputs,
}

/// A number that records each operation on it. It also carries its value at the starting parameters, so
/// that the core's constructors can check it.
#[derive(Clone, Copy, Debug)]
pub struct Trace {
    pub(super) id: Id,
    value: f64,
    source: Source,
}

/// A condition on an input, which can be tested only when the program runs.
#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub value: Trace,
    pub range: Range,
    pub error: Error,
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<(Node, Trace)>,
    known: HashMap<Node, Trace>,
    guards: Vec<Guard>,
}

thread_local! {
    // The core's `Number::of` has no argument through which a graph could be passed.
    pub(super) static GRAPH: RefCell<Graph> = RefCell::default();
}

/// Runs `work` on an empty graph. Traces mean nothing once it returns; programs live on.
pub fn record<R>(work: impl FnOnce() -> R) -> R {
    let outer = GRAPH.take();
    let result = work();
    GRAPH.set(outer);
    result
}

/// The guards met since the last call.
pub fn take_guards() -> Vec<Guard> {
    GRAPH.with_borrow_mut(|graph| std::mem::take(&mut graph.guards))
}

/// For each of the `variables`, the number of its group, if it has one: a list of them that a distance or a dot product
/// has taken whole.
pub fn groups(variables: &[Trace]) -> Vec<Option<usize>> {
    GRAPH.with_borrow(|graph| {
        let is_variable = |id: &Id| variables.iter().any(|variable| variable.id == *id);
        let second_lists = graph.nodes.iter().filter_map(|(node, _)| match node {
            Node::Whole(Whole::Dot | Whole::SquaredDistance, both, _) => Some(&both[both.len() / 2..]),
            _ => None,
        });
        let mut lists: Vec<&[Id]> = second_lists.filter(|list| list.iter().all(is_variable)).collect();
        lists.sort();
        lists.dedup();
        variables.iter().map(|variable| lists.iter().position(|list| list.contains(&variable.id))).collect()
    })
}

impl Trace {
    fn standing_for(self, whole: Whole, arguments: &[Self]) -> Self {
        let ids = arguments.iter().map(|argument| argument.id).collect();
        Self::intern(|_| Node::Whole(whole, ids, self.id), self.value, self.source)
    }

    /// x if this is −x.
    pub fn negated(self) -> Option<Self> {
        GRAPH.with_borrow(|graph| match &graph.nodes[self.id].0 {
            Node::Apply(Op::Neg, arguments) => Some(graph.nodes[arguments[0]].1),
            _ => None,
        })
    }

    /// A learned value, which starts at `start`.
    pub fn parameter(start: f64) -> Self {
        Self::intern(Node::Variable, start, Source::Parameters)
    }

    /// Values that are known only when a program runs.
    pub fn inputs(count: usize) -> Vec<Self> {
        (0..count).map(|_| Self::intern(Node::Variable, f64::NAN, Source::Inputs)).collect()
    }

    /// The value at the starting parameters.
    pub fn value(self) -> f64 {
        self.value
    }

    /// A plain constant if nothing in it is learned. Arithmetic that the host does for an export must not
    /// be replayed in the chip's precision.
    pub fn settled(self) -> Self {
        if self.source == Source::Constants { Self::of(self.value) } else { self }
    }

    fn intern(node: impl FnOnce(Id) -> Node, value: f64, source: Source) -> Self {
        GRAPH.with_borrow_mut(|Graph { nodes, known, .. }| {
            let id = nodes.len();
            *known.entry(node(id)).or_insert_with_key(|node| {
                let trace = Self { id, value, source };
                nodes.push((node.clone(), trace));
                trace
            })
        })
    }

    fn apply(op: Op, arguments: &[Self]) -> Self {
        let source = arguments.iter().map(|argument| argument.source).max().unwrap_or(Source::Constants);
        let ids = arguments.iter().map(|argument| argument.id).collect();
        Self::intern(|_| Node::Apply(op, ids), op.apply(|index| arguments[index].value), source)
    }
}

macro_rules! recorded {
    ($($name:ident($($other:ident)?) => $op:ident),*) => {$(
        fn $name(self $(, $other: Self)?) -> Self {
            Self::apply(Op::$op, &[self $(, $other)?])
        }
    )*};
}

macro_rules! operators {
    ($($operator:ident::$name:ident($($other:ident)?)),*) => {$(
        impl $operator for Trace {
            type Output = Self;
            recorded!($name($($other)?) => $operator);
        }
    )*};
}

operators!(Add::add(other), Sub::sub(other), Mul::mul(other), Div::div(other), Neg::neg());

impl Number for Trace {
    recorded!(
        abs() => Abs, sqrt() => Sqrt, recip() => Recip, exp2() => Exp2, exp2_neg() => Exp2Neg, log2() => Log2,
        sin_turns() => SinTurns, cos_turns() => CosTurns, arcsine(gap) => Arcsine, erfc() => Erfc,
        squarable() => Squarable
    );

    fn of(value: f64) -> Self {
        Self::intern(|_| Node::Constant(value.to_bits()), value, Source::Constants)
    }

    fn if_less(self, bound: Self, less: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        Self::apply(Op::IfLess, &[self, bound, less(), otherwise()])
    }

    fn dot(a: &[Self], b: &[Self]) -> Self {
        sum_over(a, b, Self::mul).standing_for(Whole::Dot, &[a, b].concat())
    }

    fn squared_distance(a: &[Self], b: &[Self]) -> Self {
        sum_over(a, b, |a, b| (a - b).square()).standing_for(Whole::SquaredDistance, &[a, b].concat())
    }

    fn tanh(self) -> Self {
        layers::tanh(self).standing_for(Whole::Tanh, &[self])
    }

    fn neuron<W: Copy>(
        weights: &mut &[W],
        lift: impl Fn(W) -> Self,
        x: &[Self],
        (bias, step): (Self, Option<Self>),
    ) -> Option<Self> {
        let own = weights.get(..x.len())?.iter().map(|&weight| lift(weight));
        let arguments: Vec<Self> =
            [bias].into_iter().chain(step).chain(own).chain(x.iter().copied()).collect();
        Some(layers::neuron(weights, lift, x, (bias, step))?.standing_for(Whole::Neuron, &arguments))
    }

    fn require(self, range: Range, error: Error) -> kriglet::Result<Self> {
        if self.source == Source::Inputs {
            GRAPH.with_borrow_mut(|graph| graph.guards.push(Guard { value: self, range, error }));
        } else {
            self.value.require(range, error)?;
        }
        Ok(if range == Range::Finite { self } else { self.standing_for(Whole::Required(range), &[self]) })
    }
}

impl Lift<Self> for Trace {
    fn lift(parameter: Self) -> Self {
        parameter
    }

    fn call<const D: usize, const E: usize>(
        x: [Self; D],
        function: impl Fn(&[Self; D]) -> [Self; E],
    ) -> [Self; E] {
        function(&x)
    }
}

impl Real for Trace {
    const EPSILON: f64 = f64::EPSILON;

    fn is_finite(self) -> bool {
        self.value.is_finite()
    }
}

impl PartialEq for Trace {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl PartialOrd for Trace {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.value.partial_cmp(&other.value)
    }
}
