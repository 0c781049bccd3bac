//! Reverse-mode differentiation, which adds the gradient to the graph as more nodes.

use kriglet::number::{Number, chain};

use super::graph::{GRAPH, Node, Trace};
use super::op::Op;

/// The gradient of Σ seed · output with respect to each variable, or `None` where it is always zero.
pub fn gradient(seeded: &[(Trace, Trace)], variables: &[Trace]) -> Vec<Option<Trace>> {
    let nodes = GRAPH.with_borrow(|graph| graph.nodes.clone());
    let mut varies = vec![false; nodes.len()];
    variables.iter().for_each(|variable| varies[variable.id] = true);
    for (id, (node, _)) in nodes.iter().enumerate() {
        if let Node::Apply(_, arguments) | Node::Whole(_, arguments, _) = node {
            varies[id] |= arguments.iter().any(|&argument| varies[argument]);
        }
    }

    let mut adjoints: Vec<Option<Trace>> = vec![None; nodes.len()];
    let add = |sum: &mut Option<Trace>, term: Trace| *sum = Some(sum.map_or(term, |sum| sum + term));
    seeded.iter().for_each(|&(output, seed)| add(&mut adjoints[output.id], seed));
    for (node, result) in nodes.iter().rev() {
        if let (Node::Whole(_, _, steps), Some(adjoint)) = (node, adjoints[result.id]) {
            add(&mut adjoints[*steps], adjoint);
        }
        let (Node::Apply(op, ids), Some(adjoint)) = (node, adjoints[result.id]) else { continue };
        let arguments: Vec<Trace> = ids.iter().map(|&id| nodes[id].1).collect();
        for (id, share) in ids.iter().zip(pull_back(*op, &arguments, *result, adjoint)) {
            if let (true, Some(share)) = (varies[*id], share) {
                add(&mut adjoints[*id], share);
            }
        }
    }
    variables.iter().map(|variable| adjoints[variable.id]).collect()
}

/// Each argument's share of the adjoint `g`.
fn pull_back(op: Op, arguments: &[Trace], result: Trace, g: Trace) -> Vec<Option<Trace>> {
    let (a, zero) = (arguments[0], Trace::of(0.0));
    let b = || arguments[1];
    // A branch that was not taken has a zero adjoint, and may hold anything.
    let if_used = |share: Trace| zero.if_less(g.abs(), || share, || zero);
    let shares = match op {
        Op::Add => vec![g, g],
        Op::Sub => vec![g, -g],
        Op::Mul if a.id == b().id => vec![(g + g) * a],
        Op::Mul => vec![g * b(), g * a],
        Op::Div => vec![if_used(g / b()), if_used(-(g / b()) * result)],
        Op::Neg => vec![-g],
        Op::IfLess => {
            return vec![
                None,
                None,
                Some(a.if_less(b(), || g, || zero)),
                Some(a.if_less(b(), || zero, || g)),
            ];
        }
        Op::Abs => vec![chain::abs(g, a)],
        Op::Sqrt => vec![chain::sqrt(g, result)],
        Op::Recip => vec![chain::recip(g, result)],
        Op::Exp2 => vec![chain::exp2(g, result)],
        Op::Exp2Neg => vec![chain::exp2_neg(g, result)],
        Op::Log2 => vec![chain::log2(g, a)],
        Op::SinTurns => vec![chain::sin_turns(g, a)],
        Op::CosTurns => vec![chain::cos_turns(g, a)],
        // The gap only restates the sine, so the whole slope goes to the sine.
        Op::Arcsine => vec![chain::arcsine(g, b())],
        Op::Erfc => vec![chain::erfc(g, a)],
        Op::Squarable => vec![chain::squarable(g, a, result)],
        Op::MulAdd | Op::MulMul | Op::SquaredDifferenceAdd => unreachable!("only programs fuse operations"),
    };
    shares.into_iter().map(Some).collect()
}
