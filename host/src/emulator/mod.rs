//! Runs an exported model as real firmware under QEMU, and compares its answers with the host's.

mod calls;
mod instruction;
mod meter;
mod qemu;
mod stream;

use std::time::Duration;

use kriglet::Prediction;
use kriglet::deployed::c::Status;
use object::{Object as _, ObjectSymbol};

pub use meter::Cost;
pub use qemu::{Firmware, memory_map};

use crate::export::toolchain::Project;
use crate::export::{Export, Footprint, Form, Learning, Reference, TOLERANCE};
use crate::table::{Dataset, Rows};
use crate::{Error, Model, Result};
use calls::{Call, Reply};
use stream::Stream;

/// The time that a run gets unless it is given another.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// What the emulated chip did.
#[derive(Clone, Debug)]
pub struct Run {
    /// For each query, the chip's answer beside the host's.
    pub answers: Vec<Compared>,
    /// The object file that it ran.
    pub object: Vec<u8>,
    /// The model's size.
    pub footprint: Footprint,
    /// The stack that these queries were seen to take.
    pub stack_bytes: usize,
    /// The work of one prediction.
    pub cost: Cost,
    /// The work of taking one reading, if the model learns.
    pub reading_cost: Option<Cost>,
    /// The work of one step of a window that tunes itself.
    pub refining_cost: Option<Cost>,
    /// What such a window has learned of each output: the fields of [`kriglet::Learned`] in order.
    pub learned: Vec<Vec<f64>>,
    /// The rows of the readings that the chip refused, from 0. The host leaves them out too.
    pub refused: Vec<usize>,
    /// The rows of the readings that came after so long a gap that the window had to be emptied.
    pub gaps: Vec<usize>,
}

/// One query's answers.
#[derive(Clone, Debug)]
pub struct Compared {
    /// For each output. An export of the mean alone has NaN for its standard deviations. A classifier's means are the
    /// probabilities of its classes.
    pub chip: Vec<Prediction<f64>>,
    /// For each output.
    pub host: Vec<Prediction<f64>>,
    /// Whether the chip found the query beyond the training range.
    pub outside: bool,
    /// The largest error, as a share of the host's `std`. For a classifier, [`TOLERANCE`] stands for all that is allowed.
    pub error: f64,
    /// Whether the query is within one span of the range of the readings, where agreement is promised.
    pub promised: bool,
}

impl Run {
    /// Fails if the chip disagrees with the host anywhere that it is promised not to.
    pub fn check(&self) -> Result<()> {
        let wrong =
            self.answers.iter().enumerate().filter(|(_, answer)| answer.promised && answer.error > TOLERANCE);
        let cause = self.reading_cost.map_or(
            "",
            |_| ": rounding grows with how badly the readings fit the model, as after a large step change",
        );
        match wrong.max_by(|a, b| a.1.error.total_cmp(&b.1.error)) {
            None => Ok(()),
            Some((row, answer)) => Err(Error::Firmware(format!(
                "the chip is {:.2} std from the host at query {}{cause}",
                answer.error,
                row + 1
            ))),
        }
    }
}

/// `count` of the model's own readings, spread along its first input.
pub fn usual_queries(model: &Model, count: usize) -> Rows {
    let readings = model.readings().inputs;
    spread(&readings, model.first_input(), 0, count)
}

/// The same for an inverse, with each reading's output in place of the input `along`.
pub fn usual_inverse_queries(model: &Model, along: usize, count: usize) -> Result<Rows> {
    let Dataset { inputs, targets, .. } = model.readings();
    let mut columns = inputs.columns().to_vec();
    columns[along].clone_from(&targets.columns()[0]);
    let rows =
        Rows::from_columns(inputs.names(), columns)?.renamed(&inputs.names()[along], &targets.names()[0])?;
    Ok(spread(&rows, along, 0, count))
}

/// `count` of the `readings` that an export has learned from: for a window, of the last that it can hold.
pub fn queries_after(export: &Export, readings: &Dataset, count: usize) -> Result<Rows> {
    let first = match export.options().learning {
        Some(Learning::Window { size, .. } | Learning::SelfTuning { size }) => {
            readings.inputs.len().saturating_sub(size)
        }
        Some(Learning::Drift) => readings.inputs.len().saturating_sub(count),
        _ => 0,
    };
    let rows = spread(&readings.inputs, 0, first, count);
    // A reading outside the domain of a warp is refused, and makes no query.
    let answers = export.model().reference(&rows)?;
    Ok(rows.select(&(0..rows.len()).filter(|&row| answers[row].is_ok()).collect::<Vec<_>>()))
}

fn spread(readings: &Rows, column: usize, first_row: usize, count: usize) -> Rows {
    let (along, mut order) = (&readings.columns()[column], (first_row..readings.len()).collect::<Vec<_>>());
    order.sort_by(|&a, &b| along[a].total_cmp(&along[b]));
    let mut rows: Vec<usize> =
        (0..count).map(|index| order[index * (order.len() - 1) / (count - 1).max(1)]).collect();
    rows.dedup();
    readings.select(&rows)
}

/// Links the export's object, which is the one in its C library, with a program that calls it. Also gives the
/// addresses of the functions that predict and, if there are any, that observe and that refine.
fn link(export: &Export, object: &[u8]) -> Result<(Firmware, Vec<u64>)> {
    let (options, entries) = (export.options(), export.entries());
    let project = Project::open(options.chip, options.float_abi)?;
    project.write("linked.o", object)?;
    project.write(
        "lib.rs",
        b"#![no_std]\n#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }",
    )?;
    project.write("memory.x", memory_map(options.chip).as_bytes())?;
    let (learns, is_window) =
        (options.learning.is_some(), matches!(options.learning, Some(Learning::Window { .. })));
    let tunes_itself = matches!(options.learning, Some(Learning::SelfTuning { .. }));
    let of_state = |function: &str, is_there: bool| match is_there {
        true => format!("{}_state_{function}", options.name),
        false => "absent".into(),
    };
    let functions = [
        ("predict", entries[0].clone()),
        ("observe", of_state("observe", learns)),
        ("refine", of_state("refine", tunes_itself)),
        ("learned", of_state("learned", tunes_itself)),
        ("init", of_state("init", learns)),
        ("shift", of_state("shift_origin", is_window)),
        ("clear", of_state("clear", is_window)),
        ("leaving", of_state("leaving", is_window)),
    ];
    let names = functions.iter().map(|(entry, function)| format!("--defsym=entry_{entry}={function}"));
    let scripts = ["-Tmemory.x", "-Tlink.x", "-Tdefmt.x", "linked.o"].map(String::from);
    // Arm's runtime includes the memory map by itself.
    let arguments = scripts.into_iter().skip(usize::from(!options.chip.is_riscv())).chain(names);
    let arguments: Vec<String> = arguments.map(|argument| format!("-Clink-arg={argument}")).collect();
    project.build("runner.rs", &["--bin=runner", "--features=runner"], &arguments)?;
    let elf = project.read(&format!("target/{}/debug/runner", options.chip.target(options.float_abi).0))?;
    let address = |(_, name): &(_, String)| {
        let address =
            object::File::parse(&*elf).ok().and_then(|file| Some(file.symbol_by_name(name)?.address() & !1));
        address.ok_or_else(|| Error::Tool(format!("the firmware has no `{name}`")))
    };
    let addresses = functions[..1 + usize::from(learns) + usize::from(tunes_itself)]
        .iter()
        .map(address)
        .collect::<Result<_>>()?;
    Ok((Firmware::new(elf, options.chip), addresses))
}

/// Builds firmware from the export, runs the queries through it, and meters it.
pub fn run(export: &Export, queries: &Rows, timeout: Duration) -> Result<Run> {
    run_after(export, None, queries, timeout)
}

/// Like [`run`], after a model that learns has taken these `readings` on the chip. The host fits afresh to the same.
pub fn run_after(
    export: &Export,
    readings: Option<&Dataset>,
    queries: &Rows,
    timeout: Duration,
) -> Result<Run> {
    const PAINTED_CALLS: usize = 64;
    let model = export.model();
    qemu::check_installed(export.options().chip)?;
    let at_query = |row, cause| queries.locate(Error::Row { row, cause });
    let answers_of = |host: &dyn Reference| -> Result<Vec<_>> {
        let held = |mut answers: Vec<_>| {
            model.hold(&mut answers);
            answers
        };
        export.special_answers(queries).unwrap_or_else(|| {
            let answers = host.reference_at(model.framed(queries)?.as_ref()).into_iter().enumerate();
            answers.map(|(row, host)| host.map(held).map_err(|cause| at_query(row, cause))).collect()
        })
    };
    // A query that the host refuses is reported before the long wait.
    answers_of(model)?;
    let inverted = export.inverse().map(|along| model.in_place_of(queries, along)).transpose()?;
    let (stream, rows, object) = (
        Stream::new(export, readings)?.refined(export, if readings.is_some() { 8 } else { 0 }, u8::MAX),
        model.full_rows(inverted.as_ref().unwrap_or(queries))?,
        export.compile()?,
    );
    let (firmware, entries) = link(export, &object.bytes)?;

    let asked = rows.iter().map(|row| Call::Predict(stream.passed(row)));
    let calls: Vec<Call> = stream.calls.iter().cloned().chain(asked).collect();
    let log = firmware.run(&calls::encode(export, &calls, PAINTED_CALLS), timeout)?;
    let mut replies: Vec<Reply> = log.iter().filter_map(|line| calls::decode(export, line)).collect();
    if replies.len() != calls.len() {
        return Err(Error::Firmware(format!(
            "the firmware answered {} of {} calls",
            replies.len(),
            calls.len()
        )));
    }
    let chip = replies.split_off(stream.calls.len());
    let stream::Outcome { host, refused, gaps, learned } = stream.outcome(export, readings, &replies)?;

    let range = |input: &crate::model::Input| {
        let later =
            readings.and_then(|readings| readings.inputs().column(&input.name).ok()).unwrap_or_default();
        let (low, high) =
            later.iter().fold((input.low, input.high), |(low, high), &x| (low.min(x), high.max(x)));
        2.0 * low - high..=2.0 * high - low
    };
    let mut ranges: Vec<_> = model.inputs().iter().map(range).collect();
    let time = model
        .summary()
        .drift
        .filter(|_| export.options().learning == Some(Learning::Drift))
        .map(|drift| drift.input);
    export.inverse().or(time).into_iter().for_each(|unbounded| ranges[unbounded] = f64::MIN..=f64::MAX);
    let compare =
        |(row, (Reply { status, predictions: chip, .. }, host)): (usize, (Reply, Vec<Prediction<f64>>))| {
            let error = export.disagreement(&chip, &host);
            let promised = rows[row].iter().zip(&ranges).all(|(x, range)| range.contains(x));
            match status {
                0.. => {
                    Ok(Compared { chip, host, outside: status == Status::Outside as i32, error, promised })
                }
                _ => Err(Error::Firmware(format!(
                    "the chip refused a query, with status {status}: {}",
                    at_query(row, kriglet::Error::NonFinite)
                ))),
            }
        };
    let answers = chip
        .into_iter()
        .zip(host.as_ref().map_or_else(|| answers_of(model), |host| answers_of(&**host))?)
        .enumerate()
        .map(compare)
        .collect::<Result<_>>()?;
    let stack_bytes = log.iter().find_map(|line| line.strip_prefix("stack ")?.parse().ok()).unwrap_or(0);
    let costs = firmware.meter(&calls::encode(export, &metered_calls(export)?, 0), &entries, timeout)?;
    Ok(Run {
        answers,
        object: object.bytes,
        footprint: object.footprint,
        stack_bytes,
        cost: costs[0],
        reading_cost: costs.get(1).copied(),
        refining_cost: costs.get(2).copied(),
        learned,
        refused,
        gaps,
    })
}

/// Varied queries, after enough of the model's own readings to fill any window and then move it on.
fn metered_calls(export: &Export) -> Result<Vec<Call>> {
    let own = export.model().readings();
    let own = if export.options().learning.is_some() { own.complete()? } else { own };
    let points = if export.form() == Form::Table { 1 } else { export.points().max(export.state_points()) };
    let count = export.state_points().saturating_sub(export.model().points()) + meter::METERED_READINGS;
    let again = own.select(&(0..count).map(|row| row % own.inputs().len()).collect::<Vec<_>>());
    let stream = Stream::new(export, export.options().learning.map(|_| &again))?.refined(export, 1, 4);
    // Tracing is slow, so a large model is metered at fewer points. Its time then hardly depends on them.
    let count = (100_000 / (points * if export.options().mean_only { 40 } else { 40 + points })).clamp(1, 24);
    let asked = export.varied_rows(count).iter().map(|row| Call::Predict(stream.passed(row)));
    Ok(stream.calls.iter().cloned().chain(asked).collect())
}
