//! Runs an exported model as real firmware under QEMU, and compares its answers with the host's.

mod meter;
mod qemu;

use std::time::Duration;

use kriglet::Prediction;
use object::{Object as _, ObjectSymbol};

pub use meter::Cost;
pub use qemu::{Firmware, memory_map};

use crate::export::toolchain::Project;
use crate::export::{Export, Footprint, Precision, TOLERANCE, disagreement};
use crate::table::Rows;
use crate::{Error, Model, Result};

/// The time that a run gets unless it is given another.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// What the emulated chip did.
#[derive(Clone, Debug)]
pub struct Run {
    /// For each query, the chip's answer beside the host's.
    pub answers: Vec<Compared>,
    /// The model's size.
    pub footprint: Footprint,
    /// The stack that these queries were seen to take.
    pub stack_bytes: usize,
    /// The work of one prediction.
    pub cost: Cost,
}

/// One query's answers.
#[derive(Clone, Debug)]
pub struct Compared {
    /// For each output. An export of the mean alone has NaN for its standard deviations.
    pub chip: Vec<Prediction<f64>>,
    /// For each output.
    pub host: Vec<Prediction<f64>>,
    /// Whether the chip found the query beyond the training range.
    pub outside: bool,
    /// The largest error, as a share of the host's `std`.
    pub error: f64,
    /// Whether the query is within one span of the training range, where agreement is promised.
    pub promised: bool,
}

impl Run {
    /// Fails if the chip disagrees with the host anywhere that it is promised not to.
    pub fn check(&self) -> Result<()> {
        match self.answers.iter().enumerate().find(|(_, answer)| answer.promised && answer.error > TOLERANCE)
        {
            None => Ok(()),
            Some((row, answer)) => Err(Error::Firmware(format!(
                "the chip is {:.2} std from the host at query {}",
                answer.error,
                row + 1
            ))),
        }
    }
}

/// `count` of the model's own readings, spread along its first input.
pub fn usual_queries(model: &Model, count: usize) -> Rows {
    let readings = model.readings().inputs;
    let (along, mut order) =
        (&readings.columns()[model.first_input()], (0..readings.len()).collect::<Vec<_>>());
    order.sort_by(|&a, &b| along[a].total_cmp(&along[b]));
    let mut rows: Vec<usize> =
        (0..count).map(|index| order[index * (order.len() - 1) / (count - 1).max(1)]).collect();
    rows.dedup();
    readings.select(&rows)
}

/// Links the export's object, which is the one in its C library, with a program that feeds it queries.
fn link(export: &Export, object: &[u8]) -> Result<(Firmware, u64)> {
    let options = export.options();
    let entry = format!("{}_{}", options.name, if options.mean_only { "mean" } else { "predict" });
    let project = Project::open(options.chip, options.float_abi)?;
    project.write("linked.o", object)?;
    project.write(
        "lib.rs",
        b"#![no_std]\n#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }",
    )?;
    project.write("memory.x", memory_map(options.chip).as_bytes())?;
    let arguments = ["-Tlink.x", "-Tdefmt.x", "linked.o", &format!("--defsym=model_entry={entry}")];
    project.build(
        "runner.rs",
        &["--bin=runner", "--features=runner"],
        &arguments.map(|argument| format!("-Clink-arg={argument}")),
    )?;
    let elf = project.read(&format!("target/{}/debug/runner", options.chip.target(options.float_abi).0))?;
    let address =
        object::File::parse(&*elf).ok().and_then(|file| Some(file.symbol_by_name(&entry)?.address() & !1));
    Ok((
        Firmware::new(elf, options.chip),
        address.ok_or_else(|| Error::Tool(format!("the firmware has no `{entry}`")))?,
    ))
}

/// The file that the firmware reads.
fn encode(export: &Export, rows: &[Vec<f64>]) -> Vec<u8> {
    let doubles = export.precision() == Precision::DoubleInterface;
    let (width, values) = (if doubles { 8 } else { 4 }, if export.options().mean_only { 1 } else { 3 });
    let sizes = [rows.len(), width * export.origins().len(), width * values * export.model().outputs().len()];
    let passed = rows.iter().flat_map(|row| row.iter().zip(export.origins()).map(|(x, origin)| x - origin));
    let bytes = passed
        .flat_map(|x| if doubles { x.to_le_bytes().to_vec() } else { (x as f32).to_le_bytes().to_vec() });
    sizes.into_iter().flat_map(|size| (size as u32).to_le_bytes()).chain(bytes).collect()
}

/// What the C function returned, and what it wrote.
type Reply = (i32, Vec<Prediction<f64>>);

/// The reply in a log line, `answer STATUS [BYTE, …]`.
fn decode(export: &Export, line: &str) -> Option<Reply> {
    let (status, bytes) = line.strip_prefix("answer ")?.split_once(' ')?;
    let bytes: Vec<u8> = serde_json::from_str(bytes).ok()?;
    let values: Vec<f64> = match export.precision() {
        Precision::DoubleInterface => {
            bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
        }
        _ => bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
    };
    let predictions = match export.options().mean_only {
        true => values.iter().map(|&mean| Prediction { mean, std: f64::NAN, latent_std: f64::NAN }).collect(),
        false => values
            .as_chunks()
            .0
            .iter()
            .map(|&[mean, std, latent_std]| Prediction { mean, std, latent_std })
            .collect(),
    };
    Some((status.parse().ok()?, predictions))
}

/// Every input column of the queries, with the ignored ones filled in.
fn full_rows(model: &Model, queries: &Rows) -> Result<Vec<Vec<f64>>> {
    let columns = model
        .inputs()
        .iter()
        .map(|input| Ok(if input.ignored { None } else { Some(queries.column(&input.name)?) }))
        .collect::<Result<Vec<_>>>()?;
    let row = |row: usize| {
        columns
            .iter()
            .zip(model.inputs())
            .map(|(column, input)| column.map_or(input.low, |column| column[row]))
            .collect()
    };
    Ok((0..queries.len()).map(row).collect())
}

/// Builds firmware from the export, runs the queries through it, and meters it.
pub fn run(export: &Export, queries: &Rows, timeout: Duration) -> Result<Run> {
    let (model, mean_only) = (export.model(), export.options().mean_only);
    qemu::check_installed()?;
    let refused = |row, cause| queries.locate(Error::Row { row, cause });
    let host = model
        .reference(queries)?
        .into_iter()
        .enumerate()
        .map(|(row, host)| host.map_err(|cause| refused(row, cause)));
    let (host, rows, object) =
        (host.collect::<Result<Vec<_>>>()?, full_rows(model, queries)?, export.compile()?);
    let (firmware, entry) = link(export, &object.bytes)?;

    let log = firmware.run(&encode(export, &rows), timeout)?;
    let chip: Vec<_> = log.iter().filter_map(|line| decode(export, line)).collect();
    if chip.len() != rows.len() {
        return Err(Error::Firmware(format!(
            "the firmware answered {} of {} queries",
            chip.len(),
            rows.len()
        )));
    }
    let compare = |(row, ((status, chip), host)): (usize, (Reply, Vec<Prediction<f64>>))| {
        let error = chip
            .iter()
            .zip(&host)
            .map(|(chip, host)| disagreement(chip, host, mean_only))
            .fold(0.0, f64::max);
        let promised = rows[row]
            .iter()
            .zip(model.inputs())
            .all(|(x, input)| (2.0 * input.low - input.high..=2.0 * input.high - input.low).contains(x));
        match status {
            0.. => Ok(Compared { chip, host, outside: status == 1, error, promised }),
            _ => Err(Error::Firmware(format!(
                "the chip refused a query, with status {status}: {}",
                refused(row, kriglet::Error::NonFinite)
            ))),
        }
    };
    let answers = chip.into_iter().zip(host).enumerate().map(compare).collect::<Result<_>>()?;
    let stack_bytes =
        log.iter().filter_map(|line| line.strip_prefix("stack ")?.parse().ok()).max().unwrap_or(0);

    // Tracing is slow, so a large model is metered at fewer points. Its time then hardly depends on them.
    let count =
        (100_000 / (export.points() * if mean_only { 40 } else { 40 + export.points() })).clamp(1, 24);
    let cost = firmware.meter(&encode(export, export.varied_rows(count)), entry, timeout)?;
    Ok(Run { answers, footprint: object.footprint, stack_bytes, cost })
}
