//! Straight-line code for the part of a graph that some outputs need.

use super::formula::Formula;
use super::graph::{GRAPH, Id, Node, Trace};
use super::op::Op;

/// Where a value is kept while a program runs.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Register {
    pub index: usize,
    /// Whether it differs from lane to lane.
    pub varying: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub op: Op,
    pub result: Register,
    pub arguments: [Register; 4],
}

/// A function from uniform inputs, which a whole tile shares, and varying inputs to outputs.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The same function, for one set of inputs at a time.
    pub formula: Formula,
    pub(super) constants: Vec<(Register, f64)>,
    pub(super) uniform: Vec<Register>,
    pub(super) varying: Vec<Register>,
    pub(super) instructions: Vec<Instruction>,
    pub(super) outputs: Vec<Register>,
    /// Whether each register is a varying one.
    pub(super) registers: Vec<bool>,
}

impl Program {
    /// Compiles `outputs`, which may depend on no variables but those listed.
    pub fn new(uniform: &[Trace], varying: &[Trace], outputs: &[Trace]) -> Self {
        let mut nodes: Vec<Node> =
            GRAPH.with_borrow(|graph| graph.nodes.iter().map(|(node, _)| node.clone()).collect());
        let formula = Formula::new(&nodes, uniform.iter().chain(varying).copied(), outputs);
        let outputs = &in_plain_steps(&mut nodes, outputs);
        let uses = count_uses(&nodes, outputs);
        fuse(&mut nodes, &uses);
        let mut uses = count_uses(&nodes, outputs);

        let mut program = Self { formula, ..Self::default() };
        let mut homes: Vec<Option<Register>> = vec![None; nodes.len()];
        let mut declare = |variables: &[Trace], varying| -> Vec<Register> {
            variables
                .iter()
                .map(|variable| *homes[variable.id].insert(program.new_register(varying)))
                .collect()
        };
        (program.uniform, program.varying) = (declare(uniform, false), declare(varying, true));

        // Reusing a register as soon as its value is dead keeps a tile's working set in the first cache.
        let mut free: Vec<Register> = Vec::new();
        for (id, node) in nodes.iter().enumerate() {
            match node {
                _ if uses[id] == 0 => {}
                Node::Variable(_) | Node::Whole(..) => {}
                Node::Constant(bits) => {
                    let register = *homes[id].insert(program.new_register(false));
                    program.constants.push((register, f64::from_bits(*bits)));
                }
                Node::Apply(op, ids) => {
                    let mut arguments = [Register::default(); 4];
                    for (register, &argument) in arguments.iter_mut().zip(ids) {
                        *register = homes[argument].expect("every variable in use is listed");
                        uses[argument] -= 1;
                        if uses[argument] == 0
                            && register.varying
                            && matches!(nodes[argument], Node::Apply(..))
                        {
                            free.push(*register);
                        }
                    }
                    let varying = arguments.iter().any(|argument| argument.varying);
                    let result = varying
                        .then(|| free.pop())
                        .flatten()
                        .unwrap_or_else(|| program.new_register(varying));
                    homes[id] = Some(result);
                    program.instructions.push(Instruction { op: *op, result, arguments });
                }
            }
        }
        program.outputs =
            outputs.iter().map(|&output| homes[output].expect("every variable in use is listed")).collect();
        program
    }

    fn new_register(&mut self, varying: bool) -> Register {
        self.registers.push(varying);
        Register { index: self.registers.len() - 1, varying }
    }

    /// The primitives that it runs, each with whether that is for every lane.
    pub fn work(&self) -> impl Iterator<Item = (Op, bool)> {
        self.instructions.iter().map(|instruction| (instruction.op, instruction.result.varying))
    }
}

/// Points each use of a whole call at its plain steps, and gives the outputs likewise.
fn in_plain_steps(nodes: &mut [Node], outputs: &[Trace]) -> Vec<Id> {
    let mut plain: Vec<Id> = (0..nodes.len()).collect();
    for (id, node) in nodes.iter_mut().enumerate() {
        match node {
            Node::Apply(_, arguments) => {
                arguments.iter_mut().for_each(|argument| *argument = plain[*argument])
            }
            Node::Whole(_, _, steps) => plain[id] = plain[*steps],
            _ => {}
        }
    }
    outputs.iter().map(|output| plain[output.id]).collect()
}

fn count_uses(nodes: &[Node], outputs: &[Id]) -> Vec<usize> {
    let mut uses = vec![0; nodes.len()];
    outputs.iter().for_each(|&output| uses[output] += 1);
    for (id, node) in nodes.iter().enumerate().rev() {
        if let (Node::Apply(_, arguments), 1..) = (node, uses[id]) {
            arguments.iter().for_each(|&argument| uses[argument] += 1);
        }
    }
    uses
}

/// Folds a negation or a product into the one operation that uses it. Each step saved is a pass over the tile
/// saved. It goes backwards, so that a product is offered to a sum before it takes in a product of its own.
fn fuse(nodes: &mut [Node], uses: &[usize]) {
    let mut taken = vec![false; nodes.len()];
    for id in (0..nodes.len()).rev() {
        let arguments = |id: Id, wanted: Op| match &nodes[id] {
            Node::Apply(op, arguments) if *op == wanted => {
                Some((arguments[0], arguments[arguments.len() - 1]))
            }
            _ => None,
        };
        let (sum, product) = (arguments(id, Op::Add), arguments(id, Op::Mul));
        let Some((left, right)) = sum.or(product).filter(|_| !taken[id]) else { continue };
        let fused = [(right, left), (left, right)].into_iter().find_map(|(inner, rest)| {
            if let (Some(_), Some((negated, _))) = (sum, arguments(inner, Op::Neg)) {
                return Some((inner, Node::Apply(Op::Sub, vec![rest, negated])));
            }
            let (a, b) = arguments(inner, Op::Mul).filter(|_| uses[inner] == 1)?;
            let node = match arguments(a, Op::Sub).filter(|_| a == b && uses[a] == 2) {
                _ if sum.is_none() => Node::Apply(Op::MulMul, vec![a, b, rest]),
                Some((x, y)) => Node::Apply(Op::SquaredDifferenceAdd, vec![x, y, rest]),
                None => Node::Apply(Op::MulAdd, vec![a, b, rest]),
            };
            Some((inner, node))
        });
        if let Some((inner, fused)) = fused {
            (nodes[id], taken[inner]) = (fused, true);
        }
    }
}
