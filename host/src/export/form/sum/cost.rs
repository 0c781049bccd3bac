//! What a kernel sum takes of a chip, from the primitives in its formulas. The weights are fitted to `kriglet run`.

use super::Sum;
use crate::export::form::Estimate;
use crate::export::{Arithmetic, Chip};
use crate::trace::Op;

/// A primitive's work, in multiplications.
fn work(op: &Op) -> f64 {
    match op {
        Op::Neg | Op::Abs => 0.3,
        Op::Add | Op::Sub | Op::Mul => 1.0,
        Op::MulAdd | Op::MulMul | Op::IfLess | Op::Squarable => 2.0,
        Op::SquaredDifferenceAdd => 3.0,
        Op::Div | Op::Recip | Op::Sqrt => 8.0,
        Op::Exp2 | Op::Exp2Neg => 15.0,
        Op::Log2 | Op::SinTurns | Op::CosTurns | Op::Arcsine => 25.0,
        Op::Erfc => 60.0,
    }
}

pub fn estimate(sum: &Sum, count: usize, chip: Chip) -> Estimate {
    // The cycles of a multiplication and of an entry of the factor in 32 and in 16 bits, the bytes of the fixed code, and those of a primitive.
    let [multiplication, entry, halved, code, primitive] = match (sum.format.arithmetic(), chip) {
        // C source in the compiler's software floats.
        (Arithmetic::F32, Chip::M0) => [85.0, 75.0, 26.0, 6500.0, 24.0],
        (Arithmetic::F32, Chip::M3 | Chip::Rv32) => [50.0, 12.0, 7.0, 4200.0, 24.0],
        (Arithmetic::F32, Chip::M33NoDsp | Chip::Rv32F) => [2.6, 7.0, 5.5, 2400.0, 24.0],
        (Arithmetic::F32, _) => [2.2, 3.0, 1.7, 2000.0, 24.0],
        (Arithmetic::Integers, Chip::M0) => [22.0, 27.0, 14.0, 5200.0, 60.0],
        (Arithmetic::Integers, _) => [9.0, 11.0, 7.0, 4400.0, 50.0],
        (Arithmetic::F64, Chip::M7) => [6.5, 6.5, 0.0, 3300.0, 24.0],
        (Arithmetic::F64, Chip::M0) => [240.0, 500.0, 0.0, 11_000.0, 30.0],
        (Arithmetic::F64, _) => [110.0, 230.0, 0.0, 8000.0, 30.0],
        (Arithmetic::WideIntegers, Chip::M0) => [60.0, 100.0, 0.0, 9000.0, 200.0],
        (Arithmetic::WideIntegers, _) => [14.0, 19.0, 0.0, 7000.0, 150.0],
    };
    let ([once, for_each], points) = (sum.prior.work(), count as f64);
    let [query, pair] = [&once, &for_each].map(|ops| ops.iter().map(work).sum::<f64>());
    let entry = if sum.is_halved { halved } else { entry };
    let solve = if sum.format.mean_only { 0.0 } else { entry * points * (points + 12.0) / 2.0 };
    // A network is a table and a loop: two bytes and a half for each weight, where its primitives would be code.
    let (weights, units) = crate::catalogue::short::size(&sum.spec.kernel);
    let spelled_out = once.len().saturating_sub(3 * weights / 2 + 10 * units) + for_each.len();
    let code = code * if sum.format.mean_only { 0.5 } else { 1.0 }
        + primitive * spelled_out as f64
        + 2.5 * weights as f64;
    Estimate {
        flash_bytes: sum.bytes_for(count) + code as usize,
        cycles: (multiplication * (110.0 + query + points * (pair + 2.0 * sum.prior.outputs as f64)) + solve)
            as u64,
    }
}
