//! The calls that the host asks of the emulated chip, and their replies. `firmware/runner.rs` is the other side.

use kriglet::Prediction;

use crate::export::{Export, Precision};

/// One call of a model's C functions. Inputs are as they are passed, less any origin.
#[derive(Clone, Debug)]
pub enum Call {
    Predict(Vec<f64>),
    /// The inputs, then the outputs, then any noise of the reading's own.
    Observe(Vec<f64>),
    Shift(Vec<f64>),
    Init,
    /// Up to so many steps of a window that tunes itself.
    Refine(u8),
    /// What that has learned of this output.
    Learned(u8),
}

/// What a call gave.
pub struct Reply {
    pub status: i32,
    /// The reading that a full window gave up for this one.
    pub leaving: Option<usize>,
    pub predictions: Vec<Prediction<f64>>,
    /// The same as plain numbers.
    pub values: Vec<f64>,
}

/// The file that the firmware reads. The stack is measured under `painted` of the calls, spread over all of them.
pub fn encode(export: &Export, calls: &[Call], painted: usize) -> Vec<u8> {
    let doubles = export.precision() == Precision::DoubleInterface;
    let (width, values) = (if doubles { 8 } else { 4 }, if export.options().mean_only { 1 } else { 3 });
    let (inputs, outputs) = (export.origins().len(), export.model().outputs().len());
    let answers = outputs + usize::from(export.model().classes().is_some());
    let call_bytes = 8 + width * (inputs + outputs + 1);
    let sizes = [
        calls.len(),
        export.state_bytes(),
        width * inputs,
        width * outputs,
        call_bytes,
        width * values * answers,
    ];
    let mut bytes: Vec<u8> = sizes.into_iter().flat_map(|size| (size as u32).to_le_bytes()).collect();
    for (index, call) in calls.iter().enumerate() {
        let (kind, numbers) = match call {
            Call::Predict(x) => (if export.inverse().is_some() { 5 } else { 0 }, &x[..]),
            Call::Observe(reading) => (1 + u8::from(reading.len() > inputs + outputs), &reading[..]),
            Call::Shift(by) => (3, &by[..]),
            Call::Init => (4, &[][..]),
            Call::Refine(_) => (6, &[][..]),
            Call::Learned(_) => (7, &[][..]),
        };
        let paint = painted > 0 && (calls.len() - 1 - index).is_multiple_of(calls.len().div_ceil(painted));
        let argument = match *call {
            Call::Refine(own) | Call::Learned(own) => own,
            _ => export.inverse().unwrap_or(0) as u8,
        };
        let end = bytes.len() + call_bytes;
        bytes.extend([kind, paint.into(), argument, width as u8, 0, 0, 0, 0]);
        for &number in numbers {
            if doubles {
                bytes.extend(number.to_le_bytes())
            } else {
                bytes.extend((number as f32).to_le_bytes())
            }
        }
        bytes.resize(end, 0);
    }
    bytes
}

/// The reply in a log line, `answer STATUS LEAVING [BYTE, …]`.
pub fn decode(export: &Export, line: &str) -> Option<Reply> {
    let mut fields = line.strip_prefix("answer ")?.splitn(3, ' ');
    let (status, leaving) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok());
    let bytes: Vec<u8> = serde_json::from_str(fields.next()?).ok()?;
    let mut values: Vec<f64> = match export.precision() {
        Precision::DoubleInterface => {
            bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
        }
        _ => bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
    };
    // An inverse is an input, and so comes less its origin.
    values.iter_mut().zip(export.inverse()).for_each(|(found, along)| *found += export.origins()[along]);
    let predictions = match export.options().mean_only {
        true => values.iter().map(|&mean| Prediction { mean, std: f64::NAN, latent_std: f64::NAN }).collect(),
        false => values
            .as_chunks()
            .0
            .iter()
            .map(|&[mean, std, latent_std]| Prediction { mean, std, latent_std })
            .collect(),
    };
    Some(Reply { status, leaving, predictions, values })
}
