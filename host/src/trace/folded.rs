//! The graph with all that is constant worked out, for writing as source code.

use std::collections::HashMap;

use kriglet::number::Float;

use super::graph::{GRAPH, Id, Node, Trace, Whole};
use super::op::Op;

/// Constants are folded in the chip's own floats, and no step that rounds is dropped or moved. The bits therefore stay
/// those that a [`Formula`](super::formula::Formula) gives.
#[derive(Default)]
pub struct Folded {
    /// The only [`Whole`] calls left are the steps of a network's layers.
    pub nodes: Vec<Node>,
    /// What some of the nodes stand for: a model's values and those made from them, distances and dot products.
    pub names: HashMap<Id, String>,
    /// Where each node of the graph has gone.
    places: Vec<Id>,
    known: HashMap<Node, Id>,
}

impl Folded {
    /// Folds the graph that is being recorded. `named` has the names of constants.
    pub fn new<T: Float>(named: &[(Trace, String)]) -> Self {
        let (mut folded, named): (Self, HashMap<Id, &String>) =
            (Self::default(), named.iter().rev().map(|(trace, name)| (trace.id, name)).collect());
        let nodes = GRAPH.with_borrow(|graph| graph.nodes.clone());
        for (id, (node, _)) in nodes.iter().enumerate() {
            let placed = |ids: &[Id]| ids.iter().map(|&id| folded.places[id]).collect::<Vec<_>>();
            let (place, name) = match node {
                Node::Constant(bits) => (
                    folded.number(T::of(f64::from_bits(*bits)).into()),
                    named.get(&id).map(ToString::to_string),
                ),
                Node::Variable(_) => (folded.add(node.clone()), None),
                Node::Apply(op, ids) => folded.apply::<T>(*op, placed(ids)),
                Node::Whole(Whole::Dot, _, steps) => (folded.places[*steps], Some("dot".into())),
                Node::Whole(Whole::SquaredDistance, _, steps) => {
                    (folded.places[*steps], Some("squared_distance".into()))
                }
                Node::Whole(Whole::Required(_), _, steps) => (folded.places[*steps], None),
                Node::Whole(whole, ids, _) => (folded.add(Node::Whole(*whole, placed(ids), 0)), None),
            };
            // A formula's own 1 or 2 is the same node as a model's value that happens to equal it.
            let is_plain =
                folded.constant(place).is_some_and(|value| [0.0, 0.5, 1.0, 2.0].contains(&value.abs()));
            if let Some(name) = name.filter(|_| !is_plain) {
                folded.names.entry(place).or_insert(name);
            }
            folded.places.push(place);
        }
        folded
    }

    pub fn place(&self, trace: Trace) -> Id {
        self.places[trace.id]
    }

    pub fn constant(&self, place: Id) -> Option<f64> {
        if let Node::Constant(bits) = self.nodes[place] { Some(f64::from_bits(bits)) } else { None }
    }

    fn add(&mut self, node: Node) -> Id {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    fn number(&mut self, value: f64) -> Id {
        self.add(Node::Constant(value.to_bits()))
    }

    /// The node for this operation, and a name for it if it is a constant that is made from a named one.
    fn apply<T: Float>(&mut self, op: Op, ids: Vec<Id>) -> (Id, Option<String>) {
        let values: Vec<Option<f64>> = ids.iter().map(|&id| self.constant(id)).collect();
        if let Some(values) = values.iter().copied().collect::<Option<Vec<f64>>>() {
            let source =
                ids.iter().enumerate().rev().find_map(|(index, id)| Some((index, self.names.get(id)?)));
            let name = source.map(|(index, name)| match (op, index) {
                _ if ["per_", "root_", "derived_"].iter().any(|prefix| name.starts_with(prefix)) => {
                    format!("derived_{}", name.split_once('_').unwrap_or_default().1)
                }
                (Op::Div, 1) | (Op::Recip, _) => format!("per_{name}"),
                (Op::Sqrt, _) => format!("root_{name}"),
                _ => format!("derived_{name}"),
            });
            return (self.number(op.apply(|index| T::of(values[index])).into()), name);
        }
        let place = match (op, &values[..]) {
            (Op::Add, [Some(0.0), _]) | (Op::Mul, [Some(1.0), _] | [_, Some(0.0)]) => ids[1],
            (Op::Add | Op::Sub, [_, Some(0.0)]) | (Op::Mul | Op::Div, [_, Some(1.0)] | [Some(0.0), _]) => {
                ids[0]
            }
            (Op::Sub, [Some(0.0), _]) => self.add(Node::Apply(Op::Neg, vec![ids[1]])),
            (Op::Sub, _) if ids[0] == ids[1] => self.number(0.0),
            (Op::IfLess, [Some(a), Some(b), ..]) => ids[if a < b { 2 } else { 3 }],
            (Op::IfLess, _) if ids[0] == ids[1] || ids[2] == ids[3] => ids[3],
            _ => self.add(Node::Apply(op, ids)),
        };
        (place, None)
    }
}
