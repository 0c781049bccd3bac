//! Counts instructions in QEMU's trace, and weights them into cycles.
//!
//! The counts are exact. The cycles are a model, from typical timings at zero wait states, that has not been
//! checked on hardware. The M7 and the M33 take the M4's weights. RISC-V cores differ too much for more than a guess.

use std::collections::HashMap;
use std::io::BufRead;

use crate::export::Chip;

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

#[derive(Default)]
struct Instruction {
    name: String,
    operands: String,
}

impl Instruction {
    fn is(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.name.starts_with(prefix))
    }

    fn registers(&self) -> impl Iterator<Item = &str> {
        self.operands.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
    }

    fn cycles(&self, chip: Chip) -> u64 {
        let listed = self.operands.split_once('{').map_or("", |(_, list)| list).split(',');
        match chip {
            Chip::Rv32 if self.is(&["div", "rem"]) => 32,
            Chip::Rv32 => 1 + u64::from(self.is(&["lw", "lh", "lb", "mulh"])),
            _ if self.is(&["ldm", "stm", "push", "pop", "vldm", "vstm", "vpush", "vpop"]) => {
                1 + listed.map(|register| if register.trim().starts_with('d') { 2 } else { 1 }).sum::<u64>()
                    + u64::from(chip == Chip::M0 && self.operands.contains("pc"))
            }
            Chip::M0 => 1 + u64::from(self.is(&["ldr", "str"]) || self.name == "bl"),
            _ if self.is(&["ldrd", "strd"])
                || (self.is(&["vldr", "vstr"]) && self.operands.starts_with('d')) =>
            {
                3
            }
            _ if self.is(&["ldr", "str", "vldr", "vstr", "tbb", "tbh"])
                || (self.is(&["vmov"]) && self.operands.matches(',').count() > 1) =>
            {
                2
            }
            _ if self.is(&["sdiv", "udiv"]) => 7,
            _ if self.is(&["vdiv", "vsqrt"]) => 14,
            _ if self.is(&["vfm", "vfnm", "vml", "vnml"]) => 3,
            Chip::M3 if self.is(&["mla", "mls"]) => 2,
            Chip::M3 if self.is(&["smull", "umull"]) => 4,
            Chip::M3 if self.is(&["smlal", "umlal"]) => 6,
            _ => 1,
        }
    }

    /// The cycle gained by a buffered store or a pipelined load, or lost waiting for the FPU's result.
    fn overlap(&self, next: &Self) -> i64 {
        let (result, is_load) =
            (self.registers().next(), |this: &Self| this.is(&["ldr", "vldr"]) && !this.is(&["ldrd"]));
        let uses = |skip: usize| next.registers().skip(skip).any(|register| Some(register) == result);
        match () {
            () if self.is(&["str"]) && !self.is(&["strd"]) => {
                -i64::from(self.registers().count() == 2 || self.operands.contains(", #"))
            }
            () if is_load(self) && is_load(next) => -i64::from(!uses(1)),
            () if self.is(&[
                "vadd", "vsub", "vmul", "vnmul", "vdiv", "vsqrt", "vcvt", "vfm", "vfnm", "vml", "vnml",
            ]) =>
            {
                i64::from(uses(usize::from(!next.is(&["vstr", "vcmp"]))))
            }
            () => 0,
        }
    }
}

/// A line such as `0x00000400:  f8d0 1004  ldr.w    r1, [r0, #4]`, as its address, size and instruction.
fn disassembly(line: &str) -> Option<(u64, u64, Instruction)> {
    let (address, rest) = line.strip_prefix("0x")?.split_once(':')?;
    let (encoding, text) = rest.trim_start().split_once("  ")?;
    let (name, operands) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let instruction = Instruction { name: name.into(), operands: operands.trim().into() };
    Some((u64::from_str_radix(address, 16).ok()?, if encoding.len() > 4 { 4 } else { 2 }, instruction))
}

/// The cost of the calls of the function at each of the `entries`, if the trace has some of each.
pub fn read(trace: &mut dyn BufRead, chip: Chip, entries: &[u64]) -> Option<Vec<Cost>> {
    let refill = if chip == Chip::M0 { 1 } else { 2 };
    let (mut blocks, mut translated, mut previous) = (HashMap::new(), None::<Block>, Instruction::default());
    let (mut calls, mut last, mut returns_to) = (Vec::<(u64, [u64; 2])>::new(), Block::default(), None);
    let mut line = String::new();
    while trace.read_line(&mut line).is_ok_and(|read| read > 0) {
        if let Some((address, size, instruction)) = disassembly(&line) {
            let overlap = if translated.is_some() && !matches!(chip, Chip::M0 | Chip::Rv32) {
                previous.overlap(&instruction)
            } else {
                0
            };
            let block = translated.get_or_insert(Block { start: address, ..Block::default() });
            (block.end, block.instructions) = (address + size, block.instructions + 1);
            block.cycles = (block.cycles + instruction.cycles(chip)).saturating_add_signed(overlap);
            previous = instruction;
        } else if line.starts_with("Trace") {
            if let Some(block) = translated.take() {
                blocks.insert(line.clone(), block);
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
