//! Takes out of a C file every private definition that nothing uses, so that it is short and compiles with no warning.
//!
//! The file is a list of blocks with blank lines between them, and each name is defined above its uses.

use std::collections::HashSet;

/// A block that starts with this line is one that the firmware may switch off, with all that only such blocks use.
pub const OPTIONAL: &str = "@optional@\n";

fn without_comments(text: &str) -> String {
    let after_comment =
        |part: &'_ str| part.split_once("*/").map_or(String::new(), |(_, code)| code.to_owned());
    let mut parts = text.split("/*");
    parts.next().unwrap_or_default().to_owned() + &parts.map(after_comment).collect::<String>()
}

fn words(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The name that a block defines, if it is private. Of `#if` and `#define` lines, the first macro stands for all.
fn private_name(code: &str) -> Option<&str> {
    match code.trim_start().split(' ').next()? {
        "static" | "INLINE" => words(code.split(['(', '[', '=']).next()?).next_back(),
        "typedef" => words(code).next_back(),
        "#define" | "#if" => words(code.split_once("#define ")?.1).next(),
        _ => None,
    }
}

/// Whether each block is needed, if those that are `left_out` are not.
fn needed(blocks: &[&str], left_out: impl Fn(&str) -> bool) -> Vec<bool> {
    let mut used: HashSet<String> = HashSet::new();
    let mut is_needed = |block: &&str| {
        let code = without_comments(block);
        let is_needed = !left_out(block) && private_name(&code).is_none_or(|name| used.contains(name));
        used.extend(words(&code).filter(|_| is_needed).map(str::to_owned));
        is_needed
    };
    let mut needed: Vec<bool> = blocks.iter().rev().map(&mut is_needed).collect();
    needed.reverse();
    needed
}

/// The blocks in use. Those that only optional blocks need stand under `#if condition`.
pub fn pruned(text: &str, condition: &str) -> String {
    let blocks: Vec<&str> =
        text.split("\n\n").map(|block| block.trim_matches('\n')).filter(|block| !block.is_empty()).collect();
    let (at_all, always) = (needed(&blocks, |_| false), needed(&blocks, |block| block.starts_with(OPTIONAL)));
    let kept: Vec<(&str, bool)> = (0..blocks.len())
        .filter(|&index| at_all[index])
        .map(|index| (blocks[index].trim_start_matches(OPTIONAL), always[index]))
        .collect();
    let run = |run: &[(&str, bool)]| {
        let mut text = String::new();
        for (index, (block, _)) in run.iter().enumerate() {
            let is_constant = |block: &str| block.starts_with("#define") && !block.contains('\n');
            let gap =
                if is_constant(block) && index > 0 && is_constant(run[index - 1].0) { "\n" } else { "\n\n" };
            text += &format!("{}{block}", if index == 0 { "" } else { gap });
        }
        if run[0].1 { text } else { format!("#if {condition}\n{text}\n#endif") }
    };
    kept.chunk_by(|a, b| a.1 == b.1).map(run).collect::<Vec<_>>().join("\n\n") + "\n"
}
