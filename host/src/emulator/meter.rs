//! Counts instructions in QEMU's trace, and weights them into cycles.
//!
//! The counts are exact. The cycles are a model, from typical timings at zero wait states, that has not been
//! checked on hardware. The M7 and the M33 take the M4's weights. RISC-V cores differ too much for more than a guess.

use std::collections::HashMap;
use std::io::BufRead;

use object::{Object, ObjectSection};

use super::instruction::{Instruction, Kind};
use crate::export::Chip;

/// What QEMU must log. `op` marks each instruction of a block as it is translated, and unlike `in_asm` it needs no
/// disassembler, which some builds lack.
pub const LOGGED: &str = "op,exec,nochain";

/// Allows for paths through the code that none of the metered inputs took.
const UNSEEN_PATHS: f64 = 1.1;

/// The cost of a reading comes from this many of the last.
pub const METERED_READINGS: usize = 4;

/// The work of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Cost {
    /// Instructions, on average.
    pub instructions: u64,
    /// Modelled cycles, on average.
    pub cycles: u64,
    /// An estimate of the most cycles: the most that were seen, and a tenth more.
    pub worst_cycles: u64,
}

/// Straight-line code that QEMU runs as one piece.
#[derive(Clone, Copy, Default)]
struct Block {
    start: u64,
    end: u64,
    instructions: u64,
    cycles: u64,
}

fn cycles(kind: Kind, chip: Chip) -> u64 {
    match (kind, chip) {
        (Kind::Several { words, returns }, _) => {
            1 + u64::from(words) + u64::from(returns && chip == Chip::M0)
        }
        (Kind::Load | Kind::Store { .. } | Kind::TwoSteps, _) | (Kind::Call, Chip::M0) => 2,
        (Kind::LoadDouble | Kind::Pair | Kind::FloatMultiplyAdd, _) => 3,
        (Kind::Divide, Chip::Rv32 | Chip::Rv32F) => 32,
        (Kind::Divide, _) => 7,
        (Kind::FloatDivide, _) => 14,
        (Kind::MultiplyAdd, Chip::M3) => 2,
        (Kind::LongMultiply, Chip::M3) => 4,
        (Kind::LongMultiplyAdd, Chip::M3) => 6,
        _ => 1,
    }
}

/// The cycle gained by a buffered store or a pipelined load, or lost waiting for the FPU's result.
fn overlap(this: &Instruction, next: &Instruction) -> i64 {
    let waits = this.writes & next.reads != 0;
    match (this.kind, next.kind) {
        (Kind::Store { is_buffered }, _) => -i64::from(is_buffered),
        (Kind::Load | Kind::LoadDouble, Kind::Load | Kind::LoadDouble) => -i64::from(!waits),
        (Kind::Float | Kind::FloatMultiplyAdd | Kind::FloatDivide, _) => i64::from(waits),
        _ => 0,
    }
}

/// The image's code from `start` on. A board's boot ROM is outside it, and so takes no cycles.
fn code_at<'data>(image: &object::File<'data>, start: u64) -> &'data [u8] {
    let from_start = |section: object::Section<'data, '_>| {
        let code = section.data().ok()?.get(start.checked_sub(section.address())? as usize..)?;
        (section.kind() == object::SectionKind::Text && !code.is_empty()).then_some(code)
    };
    image.sections().find_map(from_start).unwrap_or_default()
}

impl Block {
    /// The first so many `instructions` of the `code` at `start`.
    fn new(mut code: &[u8], chip: Chip, start: u64, instructions: u64) -> Self {
        let (mut block, mut previous) = (Self { start, end: start, instructions, cycles: 0 }, None);
        let decode = if chip.is_riscv() { Instruction::riscv } else { Instruction::thumb };
        for instruction in std::iter::from_fn(|| decode(&mut code)).take(instructions as usize) {
            let overlaps = chip != Chip::M0 && !chip.is_riscv();
            let overlap =
                previous.filter(|_| overlaps).map_or(0, |previous| overlap(&previous, &instruction));
            block.cycles = (block.cycles + cycles(instruction.kind, chip)).saturating_add_signed(overlap);
            (block.end, previous) = (block.end + instruction.size, Some(instruction));
        }
        block
    }
}

/// The address in a line such as `Trace 0: 0x7f10c0 [00800400/00000400/00000110/ff200000] main`.
fn address(line: &str) -> Option<u64> {
    u64::from_str_radix(line.split_once('[')?.1.split('/').nth(1)?, 16).ok()
}

/// The cost of the calls of the function at each of the `entries`, if the trace has some of each.
pub fn read(trace: &mut dyn BufRead, image: &object::File, chip: Chip, entries: &[u64]) -> Option<Vec<Cost>> {
    let refill = if chip == Chip::M0 { 1 } else { 2 };
    let (mut blocks, mut translated) = (HashMap::new(), 0);
    let (mut calls, mut last, mut returns_to) = (Vec::<(u64, [u64; 2])>::new(), Block::default(), None);
    let mut line = String::new();
    while trace.read_line(&mut line).is_ok_and(|read| read > 0) {
        if line.starts_with("OP:") {
            // QEMU starts a block again if it grows too large.
            translated = 0;
        } else if line.starts_with(" ----") {
            translated += 1;
        } else if line.starts_with("Trace") {
            if translated > 0 {
                let (start, instructions) = (address(&line)?, std::mem::take(&mut translated));
                blocks.insert(line.clone(), Block::new(code_at(image, start), chip, start, instructions));
            }
            let block = *blocks.get(&line)?;
            if entries.contains(&block.start) && returns_to.is_none() {
                returns_to = Some(last.end);
                calls.push((block.start, [0, 0]));
            }
            if let (Some(_), Some((_, [instructions, cycles]))) = (returns_to, calls.last_mut()) {
                *cycles += if block.start == last.end { 0 } else { refill };
                returns_to = returns_to.filter(|&address| address != block.start);
                if returns_to.is_some() {
                    (*instructions, *cycles) = (*instructions + block.instructions, *cycles + block.cycles);
                }
            }
            last = block;
        }
        line.clear();
    }
    let cost = |&entry: &u64| {
        let own: Vec<[u64; 2]> = calls.iter().filter(|call| call.0 == entry).map(|call| call.1).collect();
        // A window's earlier readings only fill it.
        let own = &own[if entry == entries[0] { 0 } else { own.len().saturating_sub(METERED_READINGS) }..];
        let mean = |which: usize| own.iter().map(|call| call[which]).sum::<u64>() / own.len() as u64;
        let most = own.iter().map(|call| call[1]).max()?;
        Some(Cost {
            instructions: mean(0),
            cycles: mean(1),
            worst_cycles: (most as f64 * UNSEEN_PATHS).ceil() as u64,
        })
    };
    entries.iter().map(cost).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn machine_code_takes_the_cycles_that_the_model_gives_its_assembly() {
        for (chip, assembly, halfwords, expected) in [
            (Chip::M0, "ldr r1, [sp]; ldr r2, [sp, #4]; subs r0, #1", "9900 9a01 3801", 2 + 2 + 1),
            (Chip::M3, "ldr r1, [sp]; ldr r2, [sp, #4]; subs r0, #1", "9900 9a01 3801", 2 + 1 + 1),
            (Chip::M3, "ldr r1, [r0]; ldr.w r2, [r3, r1]", "6801 f853 2001", 2 + 2),
            (Chip::M3, "str r1, [r0]; str r1, [r0, r2]; nop", "6001 5081 bf00", 1 + 2 + 1),
            (Chip::M0, "push {r4, lr}; pop {r4, pc}; bl", "b510 bd10 f7ff fffe", 3 + 4 + 2),
            (Chip::M3, "smull; umlal; mla; sdiv", "fb82 0103 fbe2 0103 fb01 3002 fb91 f0f2", 4 + 6 + 2 + 7),
            (Chip::M4F, "smull; umlal; mla; ldrd", "fb82 0103 fbe2 0103 fb01 3002 e9d2 0100", 1 + 1 + 1 + 3),
            (Chip::M4F, "vldmia sp, {s0-s3}; vpush {d8-d9}", "ec9d 0a04 ed2d 8b04", 5 + 5),
            (
                Chip::M4F,
                "vmul s0, s1, s2; vdiv s1, s0, s2; vfma s1, s2, s3",
                "ee20 0a81 eec0 0a01 eee1 0a21",
                2 + 14 + 3,
            ),
            (
                Chip::M7,
                "vsqrt d0, d1; vstr d0, [r0]; vmov r0, r1, d0",
                "eeb1 0bc1 ed80 0b00 ec51 0b10",
                15 + 3 + 2,
            ),
            (
                Chip::Rv32,
                "c.lw a0, 0(a0); mulh a0, a0, a1; div a0, a0, a1",
                "4108 1533 02b5 4533 02b5",
                2 + 2 + 32,
            ),
        ] {
            let code: Vec<u8> = halfwords
                .split(' ')
                .flat_map(|hex| u16::from_str_radix(hex, 16).unwrap().to_le_bytes())
                .collect();
            let block = Block::new(&code, chip, 0, assembly.split(';').count() as u64);
            assert_eq!((block.end, block.cycles), (code.len() as u64, expected), "{assembly}");
        }
    }
}
