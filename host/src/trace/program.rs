//! Straight-line code for the part of a graph that some outputs need.

use kriglet::number::Number;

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
        let uses = count_uses(&nodes, outputs);
        fuse(&mut nodes, &uses);
        let mut uses = count_uses(&nodes, outputs);

        let mut program = Self::default();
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
                Node::Variable(_) => {}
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
            outputs.iter().map(|output| homes[output.id].expect("every variable in use is listed")).collect();
        program
    }

    fn new_register(&mut self, varying: bool) -> Register {
        self.registers.push(varying);
        Register { index: self.registers.len() - 1, varying }
    }

    /// Runs the program once, in the arithmetic of `N`.
    pub fn run<N: Number>(&self, uniform: &[N], varying: &[N]) -> Vec<N> {
        self.run_watched(uniform, varying, |_, _| ())
    }

    /// The way that each comparison goes, and the sign under each |x|.
    pub fn branches(&self, uniform: &[f64], varying: &[f64]) -> Vec<bool> {
        let mut branches = Vec::new();
        self.run_watched(uniform, varying, |op, [a, b]| match op {
            Op::IfLess => branches.push(a < b),
            Op::Abs => branches.push(a < 0.0),
            _ => {}
        });
        branches
    }

    /// The primitives that it runs, each with whether that is for every lane.
    pub fn work(&self) -> impl Iterator<Item = (Op, bool)> {
        self.instructions.iter().map(|instruction| (instruction.op, instruction.result.varying))
    }

    /// `watch` sees each primitive with its first two arguments.
    fn run_watched<N: Number>(
        &self,
        uniform: &[N],
        varying: &[N],
        mut watch: impl FnMut(Op, [N; 2]),
    ) -> Vec<N> {
        let mut values = vec![N::of(0.0); self.registers.len()];
        self.constants.iter().for_each(|&(register, value)| values[register.index] = N::of(value));
        for (register, &value) in self.uniform.iter().zip(uniform).chain(self.varying.iter().zip(varying)) {
            values[register.index] = value;
        }
        for Instruction { op, result, arguments } in &self.instructions {
            watch(*op, [0, 1].map(|argument| values[arguments[argument].index]));
            values[result.index] = op.apply(|argument| values[arguments[argument].index]);
        }
        self.outputs.iter().map(|output| values[output.index]).collect()
    }
}

fn count_uses(nodes: &[Node], outputs: &[Trace]) -> Vec<usize> {
    let mut uses = vec![0; nodes.len()];
    outputs.iter().for_each(|output| uses[output.id] += 1);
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
