//! Decides in which branch of a function each value is worked out.

use std::collections::{HashMap, HashSet};

use crate::trace::{Folded, Id, Neuron, Node, Op, Whole};

/// The function's own body.
pub const TOP: usize = 0;
/// Below so many nested branches both sides are worked out, which keeps a long chain of comparisons flat.
const DEEPEST: usize = 4;

/// A value goes in the innermost branch that holds all its uses, so a branch that is not taken costs nothing.
pub struct Scopes {
    /// For each node, how many others take it.
    pub uses: Vec<usize>,
    pub home: Vec<usize>,
    /// The two branches of each comparison.
    pub branches: HashMap<Id, [usize; 2]>,
    /// Each scope's parent and depth.
    tree: Vec<(usize, usize)>,
}

impl Scopes {
    pub fn new(folded: &Folded, roots: impl Iterator<Item = Id>) -> Self {
        let count = folded.nodes.len();
        let mut scopes = Self {
            uses: vec![0; count],
            home: vec![TOP; count],
            branches: HashMap::new(),
            tree: vec![(TOP, 0)],
        };
        roots.for_each(|root| scopes.used(root, TOP));
        let mut layers = HashSet::new();
        for (id, node) in folded.nodes.iter().enumerate().rev() {
            let home = scopes.home[id];
            match node {
                _ if scopes.uses[id] == 0 => {}
                Node::Apply(Op::IfLess, ids) => {
                    let branches = [(); 2].map(|()| scopes.branch_of(home));
                    scopes.branches.insert(id, branches);
                    ids.iter()
                        .zip([[home; 2], branches].concat())
                        .for_each(|(&id, scope)| scopes.used(id, scope));
                }
                Node::Apply(Op::Mul, ids) if ids[0] == ids[1] => scopes.used(ids[0], home),
                // The neurons of a layer read their inputs from one array.
                Node::Whole(Whole::Neuron, ids, _) => {
                    let x = Neuron::new(ids).x;
                    if layers.insert(x) {
                        x.iter().for_each(|&id| scopes.used(id, TOP));
                    }
                }
                Node::Apply(_, ids) | Node::Whole(_, ids, _) => {
                    ids.iter().for_each(|&id| scopes.used(id, home))
                }
                Node::Constant(_) | Node::Variable(_) => {}
            }
        }
        scopes
    }

    pub fn count(&self) -> usize {
        self.tree.len()
    }

    fn branch_of(&mut self, parent: usize) -> usize {
        let depth = self.tree[parent].1;
        if depth == DEEPEST {
            return parent;
        }
        self.tree.push((parent, depth + 1));
        self.tree.len() - 1
    }

    fn used(&mut self, id: Id, mut scope: usize) {
        let mut home = if self.uses[id] == 0 { scope } else { self.home[id] };
        while home != scope {
            let deeper = if self.tree[home].1 > self.tree[scope].1 { &mut home } else { &mut scope };
            *deeper = self.tree[*deeper].0;
        }
        (self.home[id], self.uses[id]) = (home, self.uses[id] + 1);
    }
}
