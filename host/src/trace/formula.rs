//! The part of a graph that some outputs need, just as the core's formulas wrote it.

use kriglet::Error;
use kriglet::number::Number;

use super::graph::{Id, Neuron, Node, Trace, Whole};
use super::op::Op;

/// It calls the same primitives as the core does, on the same values, so any number type gives the same bits.
#[derive(Clone, Debug, Default)]
pub struct Formula {
    /// The variables come before these.
    steps: Vec<Node>,
    outputs: Vec<Id>,
}

impl Formula {
    pub(super) fn new(nodes: &[Node], variables: impl Iterator<Item = Trace>, outputs: &[Trace]) -> Self {
        let (mut is_needed, mut places) = (vec![false; nodes.len()], vec![0; nodes.len()]);
        outputs.iter().for_each(|output| is_needed[output.id] = true);
        for (id, node) in nodes.iter().enumerate().rev() {
            if let (Node::Apply(_, arguments) | Node::Whole(_, arguments, _), true) = (node, is_needed[id]) {
                arguments.iter().for_each(|&argument| is_needed[argument] = true);
            }
        }
        let first = variables.enumerate().map(|(place, variable)| places[variable.id] = place).count();
        let mut steps = Vec::new();
        for (id, node) in nodes.iter().enumerate().filter(|&(id, _)| is_needed[id]) {
            let placed = |ids: &[Id]| ids.iter().map(|&id| places[id]).collect();
            steps.push(match node {
                Node::Variable(_) => continue,
                Node::Constant(bits) => Node::Constant(*bits),
                Node::Apply(op, ids) => Node::Apply(*op, placed(ids)),
                Node::Whole(whole, ids, _) => Node::Whole(*whole, placed(ids), 0),
            });
            places[id] = first + steps.len() - 1;
        }
        Self { steps, outputs: outputs.iter().map(|output| places[output.id]).collect() }
    }

    /// The outputs, in the arithmetic of `N`.
    pub fn run<N: Number>(&self, uniform: &[N], varying: &[N]) -> Vec<N> {
        let values = self.values(uniform, varying);
        self.outputs.iter().map(|&output| values[output]).collect()
    }

    /// The way that each comparison goes, and the sign under each |x|.
    pub fn branches(&self, uniform: &[f64], varying: &[f64]) -> Vec<bool> {
        let values = self.values(uniform, varying);
        let branch = |step: &Node| match step {
            Node::Apply(Op::IfLess, ids) => Some(values[ids[0]] < values[ids[1]]),
            Node::Apply(Op::Abs, ids) => Some(values[ids[0]] < 0.0),
            _ => None,
        };
        self.steps.iter().filter_map(branch).collect()
    }

    fn values<N: Number>(&self, uniform: &[N], varying: &[N]) -> Vec<N> {
        let mut values = Vec::with_capacity(2 * (uniform.len() + varying.len() + self.steps.len()));
        values.extend(uniform.iter().chain(varying));
        for step in &self.steps {
            let place = values.len();
            let value = match step {
                Node::Variable(_) => unreachable!("variables are not steps"),
                Node::Constant(bits) => N::of(f64::from_bits(*bits)),
                Node::Apply(op, ids) => op.apply(|argument| values[ids[argument]]),
                Node::Whole(whole, ids, _) => {
                    ids.iter().for_each(|&id| values.push(values[id]));
                    let (a, b) = values[place..].split_at(ids.len().div_ceil(2));
                    match whole {
                        Whole::Dot => N::dot(a, b),
                        Whole::SquaredDistance => N::squared_distance(a, b),
                        Whole::Tanh => a[0].tanh(),
                        Whole::Neuron => Neuron::new(&values[place..]).value(),
                        // A value out of range is its guard's to report.
                        Whole::Required(range) => a[0].require(*range, Error::NonFinite).unwrap_or(a[0]),
                    }
                }
            };
            values.truncate(place);
            values.push(value);
        }
        values
    }
}
