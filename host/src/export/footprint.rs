//! What a compiled model takes of a chip.

use std::collections::{BTreeSet, HashMap};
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
    /// From an image with nothing but the model linked in.
    pub(super) fn new(image: &[u8], stack_bytes: usize) -> Result<Self> {
        let image = object::File::parse(image)
            .map_err(|error| Error::Tool(format!("the linker's output cannot be read: {error}")))?;
        let total = |kinds: &[SectionKind]| {
            let sections = image.sections().filter(|section| {
                kinds.contains(&section.kind()) || kinds.contains(&Text) && section.name() == Ok(".ARM.exidx")
            });
            sections.map(|section| (section.size() as usize).next_multiple_of(8)).sum()
        };
        Ok(Self {
            flash_bytes: total(&[Text, ReadOnlyData, ReadOnlyString, Data]),
            ram_bytes: total(&[Data, UninitializedData]),
            stack_bytes,
        })
    }
}

fn deepest(functions: &HashMap<&str, Function>, entries: &[String]) -> Result<usize> {
    entries.iter().try_fold(0, |deepest, entry| Ok(deepest.max(depth(functions, entry)?)))
}

/// The most stack that any of the `entries` takes, from LLVM's assembly.
pub(super) fn stack_in_assembly(assembly: &str, entries: &[String]) -> Result<usize> {
    deepest(&functions(assembly), entries)
}

/// The same from what GCC's `-fcallgraph-info=su` writes: a node with its frame for each function, and an edge for each call.
pub(super) fn stack_in_call_graph(graph: &str, entries: &[String]) -> Result<usize> {
    let mut functions: HashMap<&str, Function> = HashMap::new();
    for line in graph.lines() {
        match line.split('"').collect::<Vec<_>>()[..] {
            [start, caller, _, callee, ..] if start.starts_with("edge") => {
                let function = functions.entry(caller).or_default();
                function.calls_a_pointer |= callee == "__indirect_call";
                function.callees.insert(callee);
            }
            [_, name, _, label, ..] => {
                if let Some(frame) =
                    label.split("\\n").find_map(|part| part.split_once(" bytes")?.0.parse().ok())
                {
                    functions.entry(name).or_default().frame = frame;
                }
            }
            _ => {}
        }
    }
    // The graph leaves out the calls of soft-float routines.
    Ok(deepest(&functions, entries)? + ROUTINE_STACK)
}

/// What a function does with the stack.
#[derive(Default)]
struct Function<'a> {
    frame: usize,
    callees: BTreeSet<&'a str>,
    calls_a_pointer: bool,
    /// That is a tail call, unless the function has a jump table.
    jumps_to_a_pointer: bool,
    has_jump_table: bool,
}

/// An Arm mnemonic without its condition and its width, if it is a branch.
fn branch(mnemonic: &str) -> Option<&'static str> {
    const CONDITIONS: [&str; 17] =
        ["", "eq", "ne", "hs", "cs", "lo", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];
    let is_named = |name: &&str| {
        mnemonic.trim_end_matches(".w").strip_prefix(name).is_some_and(|rest| CONDITIONS.contains(&rest))
    };
    ["b", "bl", "bx", "blx"].into_iter().find(is_named)
}

/// Each function's frame is from its unwinding directives, or on RISC-V its instructions.
fn functions(assembly: &str) -> HashMap<&str, Function<'_>> {
    let (mut functions, mut current, mut built) = (HashMap::new(), "", 0);
    for line in assembly.lines() {
        if let Some(label) = line.strip_suffix(':').filter(|label| !label.starts_with(".L")) {
            current = label;
        }
        // Of two functions with the same code, one may be only another name.
        if let Some((name, same)) =
            line.split_once(" = ").or_else(|| line.trim().strip_prefix(".set")?.split_once(", "))
        {
            functions.entry(name.trim()).or_insert_with(Function::default).callees.insert(same.trim());
        }
        let function: &mut Function = functions.entry(current).or_default();
        function.has_jump_table |= line.contains(".LJTI");
        let (frame, (mnemonic, operands)) =
            (&mut function.frame, line.trim().split_once('\t').unwrap_or_default());
        match (branch(mnemonic).unwrap_or(mnemonic), operands) {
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
            ("bl" | "b" | "call" | "tail" | "jal" | "j", target) => {
                function.callees.extend(target.rsplit(' ').next().filter(|name| !name.starts_with(".L")));
            }
            ("blx" | "jalr", _) => function.calls_a_pointer = true,
            ("bx" | "jr", register) if register != "lr" => function.jumps_to_a_pointer = true,
            _ => {}
        }
    }
    functions
}

fn last_number(operands: &str) -> isize {
    operands.rsplit(' ').next().and_then(|number| number.parse().ok()).unwrap_or(0)
}

/// Nothing in the core recurses, so this ends.
fn depth(functions: &HashMap<&str, Function>, name: &str) -> Result<usize> {
    let Some(function) = functions.get(name) else { return Ok(ROUTINE_STACK) };
    if function.calls_a_pointer || (function.jumps_to_a_pointer && !function.has_jump_table) {
        return Err(Error::Export(format!(
            "`{name}` calls through a pointer, so its stack has no bound, which is a fault in Kriglet; please report it"
        )));
    }
    let deeper = |deepest: usize, callee: &&str| Ok(deepest.max(depth(functions, callee)?));
    function.callees.iter().try_fold(0, deeper).map(|deepest| function.frame + deepest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_is_followed_or_the_bound_fails() {
        let bound = |line: &str| {
            let assembly = format!(
                "entry:\n\t.pad\t#8\n\t{line}\ninner:\n\t.pad\t#16\nwarp..Log:\n\t.pad\t#16\nalias = inner\nunused:\n\tblx\tr1\n"
            );
            depth(&functions(&assembly), "entry").ok()
        };
        for call in [
            "bl\tinner",
            "blne\tinner",
            "bls.w\tinner",
            "tail\tinner",
            "call\tt0, inner",
            "j\tinner",
            "bl\twarp..Log",
            "bl\talias",
        ] {
            assert_eq!(bound(call), Some(24), "{call}");
        }
        for other in [
            "bx\tlr",
            "bxeq\tlr",
            "blt\t.LBB0_1",
            "b\t.LBB0_1",
            "bne\ta0, a1, .LBB0_1",
            "lui\ta0, %hi(.LJTI0_0)\n\tjr\ta0",
        ] {
            assert_eq!(bound(other), Some(8), "{other}");
        }
        for pointer in ["blx\tr3", "blxne\tr3", "bx\tr3", "jalr\ta0", "jr\ta0"] {
            assert_eq!(bound(pointer), None, "{pointer}");
        }
    }
}
