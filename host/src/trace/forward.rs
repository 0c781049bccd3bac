//! Forward-mode differentiation, which adds slopes along one direction to the graph as more nodes.

use kriglet::number::{Dual, Number};

use super::graph::{GRAPH, Neuron, Node, Trace, Whole};
use super::op::Op;

/// The slope of each output, where each variable has the slope that is `seeded` beside it. The rules are those of
/// the chip's own slopes.
pub fn slopes(seeded: impl IntoIterator<Item = (Trace, Trace)>, outputs: &[Trace]) -> Vec<Trace> {
    let last = outputs.iter().map(|output| output.id + 1).max().unwrap_or(0);
    let nodes = GRAPH.with_borrow(|graph| graph.nodes[..last].to_vec());
    let mut duals: Vec<Option<Dual<Trace>>> = vec![None; last];
    for (value, slope) in seeded.into_iter().filter(|(value, _)| value.id < last) {
        duals[value.id] = Some(Dual { value, slope });
    }
    for (id, (node, _)) in nodes.iter().enumerate() {
        let (Node::Apply(_, ids) | Node::Whole(_, ids, _)) = node else { continue };
        if ids.iter().all(|&id| duals[id].is_none()) {
            continue;
        }
        let dual = |&id: &usize| duals[id].unwrap_or_else(|| Dual::constant(nodes[id].1));
        let arguments: Vec<Dual<Trace>> = ids.iter().map(dual).collect();
        duals[id] = Some(match node {
            Node::Apply(Op::IfLess, _) => chosen(&arguments),
            Node::Apply(Op::Mul, _) if ids[0] == ids[1] => arguments[0].square(),
            Node::Apply(op, _) => op.apply(|index| arguments[index]),
            Node::Whole(Whole::Tanh, ..) => arguments[0].tanh(),
            Node::Whole(Whole::Neuron, ..) => through_neuron(&arguments),
            Node::Whole(_, _, steps) => dual(steps),
            Node::Constant(_) | Node::Variable(_) => unreachable!("they have no arguments"),
        });
    }
    outputs.iter().map(|output| duals[output.id].map_or(Trace::of(0.0), |dual| dual.slope)).collect()
}

/// A tie goes the way that the slopes lead, so the result is the slope on that side of a kink.
fn chosen(arguments: &[Dual<Trace>]) -> Dual<Trace> {
    let ([a, b, less, otherwise], zero) = (std::array::from_fn(|index| arguments[index]), Trace::of(0.0));
    let lead = zero.if_less((a - b).value.abs(), || (a - b).value, || (a - b).slope);
    Dual {
        value: lead.if_less(zero, || less.value, || otherwise.value),
        slope: lead.if_less(zero, || less.slope, || otherwise.slope),
    }
}

/// The weights are constants, so the slope is the same neuron with no bias.
fn through_neuron(arguments: &[Dual<Trace>]) -> Dual<Trace> {
    let (values, slopes): (Vec<Trace>, Vec<Trace>) =
        arguments.iter().map(|dual| (dual.value, dual.slope)).unzip();
    let sloped = Neuron { x: Neuron::new(&slopes).x, bias: Trace::of(0.0), ..Neuron::new(&values) };
    Dual { value: Neuron::new(&values).value(), slope: sloped.value() }
}
