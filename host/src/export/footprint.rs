//! What a compiled model takes of a chip.

use std::collections::HashMap;
use std::fmt;

use object::SectionKind::{self, Data, ReadOnlyData, ReadOnlyString, Text, UninitializedData};
use object::{Object, ObjectSection};
use serde::Serialize;

use crate::{Error, Result};

/// The most stack that a routine from outside the model takes: the firmware's own soft-float or `memcpy`.
const ROUTINE_STACK: usize = 192;

/// The size of a model's `mean` and `predict`, or of its state's `init`, `observe` and `predict`, with all that they call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Footprint {
    /// Code and constants, as linked.
    pub flash_bytes: usize,
    /// Static RAM, with one state if the model goes on learning.
    pub ram_bytes: usize,
    /// The deepest that any call can go, from the compiler's own frame sizes.
    pub stack_bytes: usize,
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} bytes of flash, {} of static RAM and at most {} of stack",
            self.flash_bytes, self.ram_bytes, self.stack_bytes
        )
    }
}

impl Footprint {
    /// From an image with nothing but the `entries` linked in, and from the model's assembly.
    pub(super) fn new(image: &[u8], assembly: &str, entries: &[String]) -> Result<Self> {
        let image = object::File::parse(image)
            .map_err(|error| Error::Tool(format!("the linker's output cannot be read: {error}")))?;
        let total = |kinds: &[SectionKind]| {
            let sections = image.sections().filter(|section| {
                kinds.contains(&section.kind()) || kinds.contains(&Text) && section.name() == Ok(".ARM.exidx")
            });
            sections.map(|section| (section.size() as usize).next_multiple_of(8)).sum()
        };
        let functions = frames(assembly);
        Ok(Self {
            flash_bytes: total(&[Text, ReadOnlyData, ReadOnlyString, Data]),
            ram_bytes: total(&[Data, UninitializedData]),
            stack_bytes: entries.iter().map(|entry| depth(&functions, entry)).max().unwrap_or(0),
        })
    }
}

/// Each function's frame, from its unwinding directives or on RISC-V its instructions, and the functions that it calls.
fn frames(assembly: &str) -> HashMap<&str, (usize, Vec<&str>)> {
    let (mut functions, mut current, mut built) = (HashMap::new(), "", 0);
    for line in assembly.lines() {
        if let Some(label) = line.strip_suffix(':').filter(|label| !label.starts_with(".L")) {
            current = label;
        }
        let (frame, calls): &mut (usize, Vec<&str>) = functions.entry(current).or_default();
        match line.trim().split_once('\t').unwrap_or_default() {
            (".save", registers) => *frame += 4 * registers.split(',').count(),
            (".vsave", registers) => *frame += 8 * registers.split(',').count(),
            (".pad", bytes) => *frame += bytes.trim_start_matches('#').parse().unwrap_or(0),
            // The compiler may fold a pad into a store, and then writes no directive for it.
            (_, store) if store.ends_with("]!") => {
                let bytes = store.trim_end_matches("]!").split_once("[sp, #-");
                *frame += bytes.and_then(|(_, bytes)| bytes.parse().ok()).unwrap_or(0);
            }
            ("addi", step) if step.starts_with("sp, sp, -") => *frame += last_number(step).unsigned_abs(),
            // A large frame's size is built in a register first.
            ("lui", value) => built = last_number(value) << 12,
            ("li", value) => built = last_number(value),
            ("slli", shift) => built = built.wrapping_shl(last_number(shift) as u32),
            ("addi", value) => built = built.wrapping_add(last_number(value)),
            ("sub", step) if step.starts_with("sp, sp, ") && !step.contains('#') => {
                *frame += built.unsigned_abs()
            }
            ("bl" | "b" | "b.w" | "call" | "tail", target) if !target.starts_with(".L") => calls.push(target),
            _ => {}
        }
    }
    functions
}

fn last_number(operands: &str) -> isize {
    operands.rsplit(' ').next().and_then(|number| number.parse().ok()).unwrap_or(0)
}

/// Nothing in the core recurses, so this ends.
fn depth(functions: &HashMap<&str, (usize, Vec<&str>)>, name: &str) -> usize {
    functions.get(name).map_or(ROUTINE_STACK, |(frame, calls)| {
        let mut calls = calls.clone();
        calls.sort_unstable();
        calls.dedup();
        frame + calls.iter().map(|callee| depth(functions, callee)).max().unwrap_or(0)
    })
}
