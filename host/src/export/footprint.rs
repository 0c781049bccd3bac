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

/// Each function's frame, from its unwinding directives, and the functions that it calls.
fn frames(assembly: &str) -> HashMap<&str, (usize, Vec<&str>)> {
    let (mut functions, mut current) = (HashMap::new(), "");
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
            ("bl" | "b" | "b.w", target) if !target.starts_with(".L") => calls.push(target),
            _ => {}
        }
    }
    functions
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
