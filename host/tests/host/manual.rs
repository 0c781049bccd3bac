//! The code and the commands in the manual.

use std::path::Path;

use crate::c_library::M4F;
use crate::support::{Folder, for_chips, repository, succeed, synthetic};

/// What the C fragments take for granted.
const C_PREAMBLE: &str = "#include <math.h>\n#include \"model.h\"\n\
    void raise_alarm(void), log_serial(const char *);\nextern const uint64_t calibration_page[512];\n\
    extern float temperature, reading, x[];\nextern model_prediction out;\n";

/// A page's fenced blocks, each as its language, the file that it is to be saved as if any, and its text.
fn blocks(page: &Path) -> Vec<(String, Option<String>, String)> {
    let text = std::fs::read_to_string(page).unwrap();
    let block = |block: &str| {
        let (info, text) = block.split_once('\n').unwrap();
        let mut words = info.split(' ').map(str::to_owned);
        (words.next().unwrap(), words.next(), text.to_owned())
    };
    text.split("```").skip(1).step_by(2).map(block).collect()
}

/// A folder with the files that the pages name.
fn folder() -> Folder {
    let folder = Folder::new();
    for name in
        ["hahn1", "chwirut1", "cases/battery", "cases/gyro", "cases/motors", "cases/sweeps", "cases/unit"]
    {
        let name = format!("tests/data/{name}.csv");
        folder.write(&name, std::fs::read(repository(&name)).unwrap());
    }
    let sensor =
        |count, gain: f64| synthetic(count, 1, count as u64, move |x| (gain * (3.0 * x[0]).sin(), 0.01));
    folder.write_table("golden.csv", &sensor(40, 1.0)).write_table("unit.csv", &sensor(12, 1.01));
    folder
}

/// Follows a page from top to bottom, and gives the number of things that it did.
fn follow(page: &Path) -> usize {
    let (folder, checkout, mut done) = (folder(), repository("").display().to_string().replace('\\', "/"), 0);
    for (language, file, text) in blocks(page) {
        match (&*language, file) {
            (_, Some(file)) => _ = folder.write(&file, text.replace("../kriglet/", &checkout)),
            ("sh", _) => {
                // The others are this test run itself, and the installation that `cargo ci` tries.
                let lines =
                    text.lines().filter(|line| line.starts_with("kriglet ") || line.starts_with("cargo run"));
                for line in lines.map(|line| line.split('#').next().unwrap()) {
                    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("examples");
                    // A build script is compiled by the firmware's toolchain, and the spare is older than the host asks for.
                    let spare = for_chips().filter(|_| line.starts_with("cargo"));
                    let mut command = folder.command(line);
                    command.envs(spare).args(spare.map(|_| "--ignore-rust-version"));
                    succeed(command.env("CARGO_TARGET_DIR", target));
                }
            }
            ("rust", _) => _ = folder.run_rust(&text),
            ("c", _) => {
                folder.run("kriglet fit golden.csv -o c.json --kernel matern32(0.3) --noise 0.05 --fixed");
                folder.run("kriglet export c.json --lang c -o . --window 8");
                folder.write("page.c", format!("{C_PREAMBLE}void page(void) {{\n{text}}}"));
                folder.run(&format!("arm-none-eabi-gcc -mthumb {M4F} -Wall -Werror -c page.c"));
            }
            // The repository's own firmware is built with these flags.
            ("toml", _) => {
                let flags = std::fs::read_to_string(repository(".cargo/config.toml")).unwrap();
                assert!(text.split('"').skip(1).step_by(2).all(|flag| flags.contains(flag)), "{text}");
            }
            _ => panic!("{} has a block of {language} that nothing tries", page.display()),
        }
        done += 1;
    }
    done
}

#[test]
#[ignore = "needs QEMU and arm-none-eabi-gcc, and builds programs with cargo"]
fn every_page_works_as_written() {
    let pages = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    assert!(pages.chain([repository("README.md")]).map(|page| follow(&page)).sum::<usize>() >= 20);
}
