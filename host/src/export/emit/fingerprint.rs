//! Checksums of what a blob or saved state takes from the firmware, so that one from another model is refused.
//!
//! Each is of bytes that `docs/formats.md` defines, made of values from the model file. A station with another
//! processor or another compiler therefore gets the same.

use kriglet::blob::checksum;

use crate::Model;
use crate::export::form::sum::Sum;
use crate::export::format::{Arithmetic, Format, Precision};
use crate::expr::{Expr, Form};

/// The one that is written, and then the one that files of version 0.1.0 carry, which must still open.
pub type Accepted = [u32; 2];

#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn numbers(mut self, numbers: impl IntoIterator<Item = f64>) -> Self {
        // A target that a row lacks has one spelling.
        let bits = |number: f64| if number.is_nan() { u64::MAX } else { number.to_bits() };
        self.0.extend(numbers.into_iter().map(bits).flat_map(u64::to_le_bytes));
        self
    }

    fn count(self, count: usize) -> Self {
        self.numbers([count as f64])
    }

    fn text(self, text: &str) -> Self {
        let mut bytes = self.count(text.len());
        bytes.0.extend(text.bytes());
        bytes
    }

    fn expr(self, expr: &Expr) -> Self {
        let each = |bytes: Self, items: &[Expr]| items.iter().fold(bytes.count(items.len()), Self::expr);
        match &expr.form {
            Form::Number(number) => self.text("#").numbers([*number]),
            Form::Name(name) => self.text(name).count(0),
            Form::List(items) => each(self.text("["), items),
            Form::Sum(terms) => each(self.text("+"), terms),
            Form::Product(factors) => each(self.text("*"), factors),
            Form::Call(name, arguments) => arguments
                .iter()
                .fold(self.text(name).count(arguments.len()), |bytes, argument| bytes.expr(&argument.1)),
        }
    }

    /// What a reading means: the knees of the targets that have one, and the labels of the inputs that have any.
    fn meanings(self, model: &Model) -> Self {
        let knees = model
            .outputs()
            .iter()
            .enumerate()
            .filter_map(|(place, output)| Some([place as f64, output.knee?]));
        let labels = model.inputs().iter().flat_map(|input| &input.labels);
        labels.fold(self.numbers(knees.flatten()), |bytes, label| bytes.text(label))
    }

    /// The scales, these numbers, and the readings.
    fn with_readings(self, golden: &Model, numbers: impl IntoIterator<Item = f64>) -> Self {
        let readings = golden.readings();
        let columns = readings.inputs.columns().iter().chain(readings.targets.columns()).flatten().copied();
        self.numbers(golden.outputs().iter().map(|output| output.scale)).numbers(numbers).numbers(columns)
    }

    /// Likewise, and then all else that sets the golden model's curve.
    fn with_curve(self, golden: &Model, numbers: impl IntoIterator<Item = f64>) -> Self {
        let basis = &golden.posterior.basis;
        let inducing = [&basis.x, &basis.weights].into_iter().filter(|_| golden.is_compressed());
        let inducing = inducing.flat_map(|matrix| matrix.row_iter().flat_map(|row| row.iter().copied()));
        self.with_readings(golden, numbers).numbers(inducing).meanings(golden)
    }

    fn checksum(self) -> u32 {
        checksum(&self.0)
    }
}

/// Only a model with no more than version 0.1.0 knew of can have files from then.
fn accepted(model: &Model, written: u32, released: u32) -> Accepted {
    [written, if Bytes::default().meanings(model).0.is_empty() { released } else { written }]
}

/// For a kernel sum: the kernel, the noise, the means, the origins, the number types and the golden model itself.
pub fn of_sum(golden: &Model, sum: &Sum) -> Accepted {
    let trend = sum.remedy.trend_left.map(|share| (4.0 * share.log2()).round());
    let numbers: Vec<f64> = sum.prior.frame.used.iter().map(|used| used.1).chain(trend).collect();
    let (precision, width) = (sum.format.precision, sum.prior.width);
    let parts = [golden.kernel(), golden.noise()]
        .into_iter()
        .chain(golden.outputs().iter().map(|output| &output.mean));
    let written = parts.fold(Bytes::default(), Bytes::expr).count(precision.word_bytes()).count(width);
    let released = format!("{:#} {:#} {} {width}", golden.kernel(), golden.noise(), precision.inner());
    let released = Bytes(released.into_bytes()).with_readings(golden, numbers.clone());
    accepted(golden, written.with_curve(golden, numbers).checksum(), released.checksum())
}

/// For a table, which takes its reach, its origins and its arithmetic from the firmware.
pub fn of_table(golden: &Model, format: &Format) -> u32 {
    let mut numbers: Vec<f64> = golden.inputs().iter().flat_map(|input| [input.low, input.high]).collect();
    [golden.kernel(), golden.noise()]
        .into_iter()
        .for_each(|expr| _ = expr.map(&mut |&value| numbers.push(value)));
    let words = match format.arithmetic() {
        Arithmetic::F32 => 0,
        Arithmetic::Integers => 1,
        Arithmetic::F64 | Arithmetic::WideIntegers => 2,
    };
    let types = Bytes(vec![words, format.precision as u8]);
    types.with_curve(golden, numbers.into_iter().chain(format.origins.iter().copied())).checksum()
}

/// For saved state. A window's readings need only the same columns, origins and meanings, so they can outlive a new
/// fit. What has been adapted needs the very same model.
pub fn of_state(model: &Model, sum: &Sum) -> Accepted {
    let (frame, outputs) =
        (&sum.prior.frame, Vec::from_iter(model.outputs().iter().map(|output| &output.name)));
    // State that was saved in `f32` means the same to a model that is wider only for the sake of steps.
    let precision = if sum.remedy.widened_for_steps { Precision::Single } else { sum.format.precision };
    let narrow = Sum { format: Format { precision, ..sum.format.clone() }, ..sum.clone() };
    let jitter = sum.adapted.as_ref().map(|own| own.jitter).or(sum.drifting.as_ref().map(|own| own.jitter));
    let adapted = jitter.map(|jitter| (of_sum(model, &narrow), jitter));
    let written = frame
        .columns
        .iter()
        .chain(outputs.iter().copied())
        .fold(Bytes::default(), |bytes, name| bytes.text(name));
    let written = written
        .numbers(frame.used.iter().flat_map(|&(column, origin)| [column as f64, origin]))
        .meanings(model);
    let written =
        written.numbers(adapted.into_iter().flat_map(|([model, _], jitter)| [model.into(), jitter]));
    let written = written.numbers(
        model
            .summary()
            .drift
            .iter()
            .filter(|_| sum.drifting.is_some())
            .flat_map(|own| [own.std, own.lifetime]),
    );
    // What a window has learned of its kernel is in spans of these ranges.
    let ranges = model
        .inputs()
        .iter()
        .filter(|_| model.summary().blank.is_some())
        .flat_map(|input| [input.low, input.high]);
    let written = written.numbers(ranges);
    let released =
        (&frame.columns, &frame.used, outputs, adapted.map(|([_, model], jitter)| (model, jitter)));
    accepted(model, written.checksum(), checksum(format!("{released:?}").as_bytes()))
}
