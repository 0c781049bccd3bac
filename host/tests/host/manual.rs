//! The code and the commands in the manual.

use crate::support::{Folder, repository, succeed};

/// The fenced blocks of one language in a page.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository(page)).unwrap();
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

#[test]
#[ignore = "needs QEMU, and builds programs with cargo"]
fn the_readme_and_the_tutorial_work_as_written() {
    for page in ["README.md", "docs/tutorial.md"] {
        let folder = Folder::new();
        for name in ["hahn1", "chwirut1"] {
            folder.write(
                &format!("tests/data/{name}.csv"),
                std::fs::read(repository(&format!("tests/data/{name}.csv"))).unwrap(),
            );
        }
        let shell = blocks(page, "sh").concat();
        let commands: Vec<&str> = shell
            .lines()
            .filter(|line| line.starts_with("kriglet "))
            .map(|line| line.split('#').next().unwrap())
            .collect();
        assert!(!commands.is_empty());
        commands.into_iter().for_each(|command| _ = succeed(&mut folder.command(command)));
        blocks(page, "rust").into_iter().for_each(|program| _ = folder.run_rust(&program));
    }
}
