//! Starts QEMU on a firmware image, and decodes its log.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use defmt_decoder::{DecodeError, Table};
use wait_timeout::ChildExt;

use super::meter::{self, Cost};
use crate::error::at;
use crate::export::{Chip, toolchain};
use crate::{Error, Refusal, Result};

fn program(chip: Chip) -> &'static str {
    if chip.is_riscv() { "qemu-system-riscv32" } else { "qemu-system-arm" }
}

pub fn check_installed(chip: Chip) -> Result<()> {
    let install = match std::env::consts::OS {
        "macos" => "brew install qemu",
        "windows" => "winget install SoftwareFreedomConservancy.QEMU",
        _ if chip.is_riscv() => "sudo apt-get install --no-install-recommends qemu-system-misc",
        _ => "sudo apt-get install --no-install-recommends qemu-system-arm",
    };
    toolchain::run(Command::new(program(chip)).arg("--version"), &format!("install it with\n  {install}"))
        .map(drop)
}

fn board(chip: Chip) -> &'static [&'static str] {
    match chip {
        Chip::M0 => {
            &["microbit", "-global", "nrf51-soc.sram-size=4194304", "-global", "nrf51-soc.flash-size=4194304"]
        }
        Chip::M3 => &["mps2-an385"],
        Chip::M4F => &["mps2-an386"],
        Chip::M7 => &["mps2-an500"],
        Chip::M33 => &["mps2-an505"],
        Chip::M33NoDsp => &["mps2-an505", "-global", "iotkit.CPU0_DSP=false"],
        Chip::Rv32 | Chip::Rv32F => &["virt", "-bios", "none"],
    }
}

/// The `memory.x` of the board on which a chip is emulated.
pub fn memory_map(chip: Chip) -> String {
    let (flash, ram, size): (u32, u32, _) = match chip {
        Chip::M33 | Chip::M33NoDsp => (0x1000_0000, 0x3800_0000, "2M"),
        Chip::Rv32 | Chip::Rv32F => (0x8000_0000, 0x8040_0000, "4M"),
        _ => (0, 0x2000_0000, "4M"),
    };
    // The RISC-V runtime asks where each kind of section goes.
    let regions = [
        ("TEXT", "FLASH"),
        ("RODATA", "FLASH"),
        ("DATA", "RAM"),
        ("BSS", "RAM"),
        ("HEAP", "RAM"),
        ("STACK", "RAM"),
    ];
    let aliases =
        regions.map(|(kind, region)| format!("REGION_ALIAS(\"REGION_{kind}\", {region});\n")).concat();
    format!(
        "MEMORY {{\n  FLASH : ORIGIN = {flash:#x}, LENGTH = 4M\n  RAM : ORIGIN = {ram:#x}, LENGTH = {size}\n}}\n{aliases}"
    )
}

/// An image for an emulated chip, which exits through semihosting.
pub struct Firmware {
    elf: Vec<u8>,
    chip: Chip,
}

impl Firmware {
    /// Takes the bytes of an ELF file.
    pub fn new(elf: Vec<u8>, chip: Chip) -> Self {
        Self { elf, chip }
    }

    /// Runs it with `input` as the file `queries.bin`, and gives the lines that it logged, through defmt or
    /// as text. A fault, an exit code other than 0 and running out of time are all failures.
    pub fn run(&self, input: &[u8], timeout: Duration) -> Result<Vec<String>> {
        let complaints = |errors: &mut dyn BufRead| {
            errors.lines().map_while(std::io::Result::ok).take(5).collect::<Vec<_>>()
        };
        Ok(self.execute(input, &[], timeout, complaints, |complaints| complaints.join("\n"))?.0)
    }

    /// The cost of a call of the function at each of the `entries`, from QEMU's trace.
    pub(super) fn meter(&self, input: &[u8], entries: &[u64], timeout: Duration) -> Result<Vec<Cost>> {
        let image = object::File::parse(&*self.elf)
            .map_err(|error| Error::Tool(format!("the firmware cannot be read: {error}")))?;
        let read = |trace: &mut dyn BufRead| meter::read(trace, &image, self.chip, entries);
        let cost = self.execute(input, &["-d", meter::LOGGED], timeout, read, |_| String::new())?.1;
        cost.ok_or_else(|| {
            Error::Tool("this QEMU's trace cannot be read, so instructions cannot be counted".into())
        })
    }

    /// `read` takes QEMU's standard error as it comes.
    fn execute<T: Send>(
        &self,
        input: &[u8],
        flags: &[&str],
        timeout: Duration,
        read: impl FnOnce(&mut dyn BufRead) -> T + Send,
        explain: impl Fn(&T) -> String,
    ) -> Result<(Vec<String>, T)> {
        let scratch = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;
        let (folder, log) = (scratch.path(), scratch.path().join("log"));
        let start = || {
            std::fs::write(folder.join("firmware.elf"), &self.elf)?;
            std::fs::write(folder.join("queries.bin"), input)?;
            let mut command = Command::new(program(self.chip));
            command
                .arg("-machine")
                .args(board(self.chip))
                .args(["-display", "none", "-monitor", "none", "-serial", "none"]);
            command
                .args([
                    "-chardev",
                    "stdio,id=log",
                    "-semihosting-config",
                    "enable=on,target=native,chardev=log",
                    "-kernel",
                    "firmware.elf",
                ])
                .args(flags);
            command
                .current_dir(folder)
                .stdin(Stdio::null())
                .stdout(std::fs::File::create(&log)?)
                .stderr(Stdio::piped())
                .spawn()
        };
        let mut qemu =
            start().map_err(|error| check_installed(self.chip).err().unwrap_or_else(|| at(folder)(error)))?;
        let mut errors = BufReader::with_capacity(1 << 16, qemu.stderr.take().expect("it was piped"));
        let (status, seen) = std::thread::scope(|scope| {
            let reader = scope.spawn(move || {
                let seen = read(&mut errors);
                std::io::copy(&mut errors, &mut std::io::sink()).map(|_| seen)
            });
            let status = qemu.wait_timeout(timeout);
            let _ = qemu.kill().and_then(|()| qemu.wait());
            (status, reader.join().expect("reading does not panic"))
        });
        let (status, seen) = (status.map_err(at(folder))?, seen.map_err(at(folder))?);
        let lines = self.decode(&std::fs::read(&log).map_err(at(&log))?);
        let last = lines[lines.len().saturating_sub(5)..].join("\n");
        match status {
            Some(status) if status.success() => Ok((lines, seen)),
            Some(_) => Err(Error::Firmware(
                format!("the firmware failed on the {}:\n{last}\n{}", self.chip, explain(&seen))
                    .trim_end()
                    .into(),
            )),
            None => Err(Refusal::TimedOut(timeout).into()),
        }
    }

    fn decode(&self, log: &[u8]) -> Vec<String> {
        let Ok(Some(table)) = Table::parse(&self.elf) else {
            return String::from_utf8_lossy(log).lines().map(str::to_owned).collect();
        };
        let (mut decoder, mut lines) = (table.new_stream_decoder(), Vec::new());
        // Fed frame by frame, because the decoder moves all that it holds after each one.
        for frame in log.split_inclusive(|&byte| byte == 0) {
            decoder.received(frame);
            match decoder.decode() {
                Ok(frame) => lines.push(frame.display_message().to_string()),
                Err(DecodeError::Malformed) => lines.push("(a damaged log frame)".into()),
                Err(DecodeError::UnexpectedEof) => {}
            }
        }
        lines
    }
}
