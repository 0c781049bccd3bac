//! Runs a program over a tile of values, with the widest SIMD that the processor has.

use std::ops::Range;

use kriglet::number::Number;

use super::chunk::{Chunk, LANES};
use super::op::Op;
use super::program::{Instruction, Program, Register};

/// The lanes in a tile: enough to hide the cost of dispatch, and few enough to stay in the first cache.
pub const TILE: usize = 128;
const CHUNKS: usize = TILE / LANES;

/// A register's first chunk, and a mask that makes every lane of a uniform register read that chunk.
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    mask: usize,
}

struct Step {
    op: Op,
    result: Place,
    arguments: [Place; 4],
}

/// A program with its working memory.
pub struct Machine<'p> {
    program: &'p Program,
    places: Vec<Place>,
    steps: Vec<Step>,
    outputs: Vec<Place>,
    memory: Vec<Chunk>,
    simd: pulp::Arch,
}

impl<'p> Machine<'p> {
    pub fn new(program: &'p Program) -> Self {
        let mut size = 0;
        let mut place = |&varying: &bool| {
            let (start, chunks) = (size, if varying { CHUNKS } else { 1 });
            size += chunks;
            Place { start, mask: chunks - 1 }
        };
        let places: Vec<Place> = program.registers.iter().map(&mut place).collect();
        let step = |&Instruction { op, result, arguments }| Step {
            op,
            result: places[result.index],
            arguments: arguments.map(|argument: Register| places[argument.index]),
        };
        let mut steps: Vec<Step> = program.instructions.iter().map(step).collect();
        let mut outputs: Vec<Place> = program.outputs.iter().map(|output| places[output.index]).collect();
        for output in outputs.iter_mut().filter(|output| output.mask == 0) {
            // Choosing between a value and itself copies it to every lane.
            let arguments = [std::mem::replace(output, place(&true)); 4];
            steps.push(Step { op: Op::IfLess, result: *output, arguments });
        }
        let mut memory = vec![Chunk::of(0.0); size];
        program
            .constants
            .iter()
            .for_each(|&(register, value)| memory[places[register.index].start] = Chunk::of(value));
        Self { program, places, steps, outputs, memory, simd: pulp::Arch::new() }
    }

    /// Sets the uniform inputs from number `first` on.
    #[inline(always)]
    pub fn set_uniform(&mut self, first: usize, values: impl IntoIterator<Item = f64>) {
        for (register, value) in self.program.uniform[first..].iter().zip(values) {
            self.memory[self.places[register.index].start] = Chunk::of(value);
        }
    }

    /// The lanes of a varying input, to fill in.
    #[inline(always)]
    pub fn input(&mut self, input: usize) -> &mut [f64] {
        let start = self.places[self.program.varying[input].index].start;
        bytemuck::cast_slice_mut(&mut self.memory[start..start + CHUNKS])
    }

    /// The given lanes of an output.
    #[inline(always)]
    pub fn output(&self, output: usize, lanes: Range<usize>) -> &[f64] {
        let start = self.outputs[output].start;
        &bytemuck::cast_slice(&self.memory[start..start + CHUNKS])[lanes]
    }

    /// Computes at least the given lanes.
    pub fn run(&mut self, lanes: Range<usize>) {
        let chunks = lanes.start / LANES..lanes.end.div_ceil(LANES);
        let (steps, memory) = (&self.steps[..], &mut self.memory[..]);
        with_simd(
            self.simd,
            #[inline(always)]
            move || {
                for step in steps {
                    // One loop for each primitive, so that the choice is made once for a whole tile.
                    macro_rules! loops {
                        ($($op:ident)*) => {
                            match step.op {
                                $(Op::$op => sweep(Op::$op, step, chunks.clone(), memory),)*
                            }
                        };
                    }
                    loops!(Add Sub Mul Div Neg MulAdd MulMul SquaredDifferenceAdd IfLess Abs Sqrt Recip Exp2 Exp2Neg Log2
                        SinTurns CosTurns Arcsine Erfc Squarable);
                }
            },
        );
    }
}

#[inline(always)]
fn sweep(op: Op, &Step { result, arguments, .. }: &Step, chunks: Range<usize>, memory: &mut [Chunk]) {
    for chunk in if result.mask == 0 { 0..1 } else { chunks } {
        let load = |argument: usize| memory[arguments[argument].start + (chunk & arguments[argument].mask)];
        memory[result.start + chunk] = op.apply(load);
    }
}

/// Compiles `work`, and all that is inlined into it, once for each instruction set. pulp takes a closure
/// directly too, but calls it through a shim that is not inlined, and the work then misses out.
#[inline(always)]
pub fn with_simd(simd: pulp::Arch, work: impl FnMut()) {
    struct Work<F>(F);
    impl<F: FnMut()> pulp::WithSimd for Work<F> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(mut self, _: S) {
            self.0();
        }
    }
    simd.dispatch(Work(work));
}

/// sum += terms, lane by lane.
#[inline(always)]
pub fn add_into(sum: &mut [f64], terms: &[f64]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// The sum of the lanes, in an order that SIMD can follow.
#[inline(always)]
pub fn total(lanes: &[f64]) -> f64 {
    let (runs, rest) = lanes.as_chunks::<8>();
    let mut sums = [0.0; 8];
    runs.iter().for_each(|run| add_into(&mut sums, run));
    sums.iter().chain(rest).sum()
}
