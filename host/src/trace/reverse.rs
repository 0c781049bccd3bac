//! Reverse-mode differentiation, which adds the gradient to the graph as more nodes.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, LN_2, LOG2_E, TAU};

use kriglet::number::Number;

use super::graph::{GRAPH, Node, Trace};
use super::op::Op;

/// The gradient of Σ seed · output with respect to each variable, or `None` where it is always zero.
pub fn gradient(seeded: &[(Trace, Trace)], variables: &[Trace]) -> Vec<Option<Trace>> {
    let nodes = GRAPH.with_borrow(|graph| graph.nodes.clone());
    let mut varies = vec![false; nodes.len()];
    variables.iter().for_each(|variable| varies[variable.id] = true);
    for (id, (node, _)) in nodes.iter().enumerate() {
        varies[id] |=
            matches!(node, Node::Apply(_, arguments) if arguments.iter().any(|&argument| varies[argument]));
    }

    let mut adjoints: Vec<Option<Trace>> = vec![None; nodes.len()];
    let add = |sum: &mut Option<Trace>, term: Trace| *sum = Some(sum.map_or(term, |sum| sum + term));
    seeded.iter().for_each(|&(output, seed)| add(&mut adjoints[output.id], seed));
    for (node, result) in nodes.iter().rev() {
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

/// Each argument's share of the adjoint `g`. An infinite slope counts as zero: the formulas meet one only
/// where the argument cannot move, such as the distance from a point to itself.
fn pull_back(op: Op, arguments: &[Trace], result: Trace, g: Trace) -> Vec<Option<Trace>> {
    let (a, zero) = (arguments[0], Trace::of(0.0));
    let b = || arguments[1];
    let over = |top: Trace, bottom: Trace| zero.if_less(bottom, || top / bottom, || zero);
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
        Op::Abs => vec![a.if_less(zero, || -g, || g)],
        Op::Sqrt => vec![over(g, result + result)],
        Op::Recip => vec![-(g * result) * result],
        Op::Exp2 => vec![g * result * Trace::of(LN_2)],
        Op::Exp2Neg => vec![g * result * Trace::of(-LN_2)],
        Op::Log2 => vec![a.if_less(Trace::of(f64::MIN_POSITIVE), || zero, || g * Trace::of(LOG2_E) / a)],
        Op::SinTurns => vec![g * Trace::of(TAU) * a.cos_turns()],
        Op::CosTurns => vec![g * Trace::of(-TAU) * a.sin_turns()],
        // The gap only restates the sine, so the whole slope goes to the sine.
        Op::Arcsine => vec![over(g * Trace::of(FRAC_2_PI), (b() * (Trace::of(2.0) - b())).sqrt())],
        Op::Erfc => vec![g * Trace::of(-FRAC_2_SQRT_PI) * (-a.square()).exp()],
        Op::Squarable => vec![zero.if_less((result - a).abs(), || zero, || g)],
        Op::MulAdd | Op::MulMul | Op::SquaredDifferenceAdd => unreachable!("only programs fuse operations"),
    };
    shares.into_iter().map(Some).collect()
}
