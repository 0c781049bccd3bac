//! Draws the pictures of the kernel guide. Each picture's alternative text is the command that makes it.

use anyhow::Result;
use xshell::{Shell, cmd};

pub fn draw(shell: &Shell) -> Result<()> {
    let guide = shell.read_file("docs/kernels.md")?;
    let pictures = guide.lines().filter_map(|line| {
        line.strip_prefix("<img src=\"")?.strip_suffix("\">")?.split_once("\" width=\"400\" alt=\"kriglet ")
    });
    for (file, command) in pictures {
        // The words in single quotes are one argument.
        let words = command.split('\'').enumerate().flat_map(|(index, part)| {
            if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
        });
        let _in_docs = shell.push_dir("docs");
        cmd!(shell, "cargo run --quiet --package kriglet-host --")
            .args(words)
            .quiet()
            .args(["--count", "3", "--picture", file])
            .ignore_stdout()
            .run()?;
    }
    Ok(())
}
