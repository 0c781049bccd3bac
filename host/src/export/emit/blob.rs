//! Writes one unit's calibration in the format of [`kriglet::blob`].

use faer::Mat;
use kriglet::blob::{
    self, CHECKED_FROM, HAS_DEVIATIONS, HEADER_BYTES, Header, LABEL_BYTES, MAGIC, ON_TOP, Version,
};
use kriglet::form::table::write_array;
use kriglet::number::Float;

use super::fingerprint;
use crate::export::agreement::{Probes, TOLERANCE};
use crate::export::form::sum::{self, Arrays, Sum, with_float};
use crate::export::form::table::Table;
use crate::export::form::{ChipForm, Replayed};
use crate::export::{Arithmetic, Calibration, Chip, Export, File, Remedy};
use crate::expr::Expr;
use crate::gp::{Prior, Spec};
use crate::{Advice, Error, Model, Note, Result};

/// The most readings that a blob with a kernel sum may hold. Firmware keeps room for them on its stack.
pub fn most_points(golden: &Model) -> usize {
    golden.points().clamp(64, 256).next_multiple_of(4)
}

/// The most that a unit's blob may take. Its few readings may leave more ripples in its error bars than the golden
/// model has, so a table gets room to spare.
pub fn most_bytes(golden: &Export) -> usize {
    let of_sum = |sum: &Sum| {
        let planes = sum.prior.outputs * (1 + golden.model.used_inputs()) * sum.format.precision.word_bytes();
        planes + Sum { is_halved: false, ..sum.clone() }.bytes_for(most_points(golden.model()))
    };
    let of_table = |table: &Table| 2 * table.constant_bytes() + (1024 << table.columns.len());
    let body = golden.chosen.sum().map_or(0, of_sum).max(golden.chosen.table().map_or(0, of_table));
    (HEADER_BYTES + body).max(golden.unit_bytes)
}

/// What follows the header, with what the header says of it.
struct Body {
    version: Version,
    fingerprint: u32,
    points: usize,
    is_on_top: bool,
    bytes: Vec<u8>,
    form: Box<dyn ChipForm>,
    error: f64,
    /// Whether it agrees only in the library's integers, and not in the floats of C source.
    needs_library: bool,
}

/// The unit in the golden firmware's form. Where that is a table and cannot hold the unit, a kernel sum may.
pub fn encode(unit: &Model, golden: &Export, label: &str) -> Result<Calibration> {
    if label.len() > LABEL_BYTES || label.contains('\0') {
        return Err(Error::Export(format!("the label must be at most {LABEL_BYTES} bytes of text")));
    }
    let as_sum = || golden.chosen.sum().map(|sum| sum_body(unit, golden.model(), sum));
    let (body, note) = match golden.chosen.table().map(|table| table_body(unit, golden, table)) {
        Some(Ok(body)) => (body, None),
        Some(Err(reason)) => {
            let refusal = format!("the golden firmware's table cannot hold this unit: {reason}");
            match as_sum() {
                Some(Ok(body)) => (
                    body,
                    Some(format!("{refusal}; this blob is a kernel sum, which `unit_open_table` refuses")),
                ),
                Some(Err(also)) => return Err(Error::Export(format!("{refusal}; and {also}"))),
                None => return Err(Error::Export(refusal)),
            }
        }
        None => (as_sum().expect("an export with no table has a sum")?, None),
    };
    let header = Header {
        version: body.version as u32,
        size: (HEADER_BYTES + body.bytes.len()) as u32,
        fingerprint: body.fingerprint,
        points: body.points as u32,
        flags: if body.is_on_top { ON_TOP } else { 0 }
            | if golden.options.mean_only { 0 } else { HAS_DEVIATIONS },
    };
    let mut checked: Vec<u8> =
        header.words().into_iter().flat_map(u32::to_le_bytes).chain(label.bytes()).collect();
    checked.resize(HEADER_BYTES - CHECKED_FROM, 0);
    checked.extend(body.bytes);
    let bytes = [&MAGIC[..], &blob::checksum(&checked).to_le_bytes(), &checked].concat();
    Ok(Calibration {
        file: File { name: format!("{}.blob", golden.options.name), bytes },
        description: body.form.describe(),
        agreement: golden.coarsening.describe(body.error),
        error: body.error,
        note: note.map(Into::into).or(body.needs_library.then(|| {
            Note::advising(
                "this blob agrees in the library, but not in C source",
                Advice::WriteBlobsFor(Chip::M7),
            )
        })),
    })
}

/// The golden curve and the unit's correction, as one table.
fn table_body(unit: &Model, golden: &Export, table: &Table) -> Result<Body> {
    const ARRAY_LENGTHS: usize = 1024;
    let own = Table::new(
        unit,
        &table.format,
        &golden.coarsening,
        most_bytes(golden) - HEADER_BYTES - ARRAY_LENGTHS,
    )?;
    let mut bytes = Vec::new();
    own.form.arrays.bytes().into_iter().for_each(|array| write_array(array, |part| bytes.extend(part)));
    let fingerprint = fingerprint::of_table(golden.model(), &table.format);
    Ok(Body {
        version: Version::Table,
        fingerprint,
        points: 0,
        is_on_top: false,
        bytes,
        form: Box::new(own.form),
        error: own.error,
        needs_library: false,
    })
}

fn sum_body(unit: &Model, golden: &Model, beneath: &Sum) -> Result<Body> {
    let (basis, most) = (unit.own_basis(), most_points(golden));
    if basis.x.nrows() > most {
        return Err(Error::Export(format!(
            "the unit has {} readings, and the golden firmware has room for {most}",
            basis.x.nrows()
        )));
    }
    // On top of the golden curve, the unit's own part has a mean of zero.
    let mut spec = Spec { noise: beneath.spec.noise.clone(), ..unit.spec() };
    spec.outputs.iter_mut().filter(|_| unit.is_on_top()).for_each(|(mean, _)| *mean = Expr::name("zero"));
    let prior = Prior::new(&spec, beneath.prior.frame.clone())?;
    let own = Sum {
        prior,
        spec,
        basis,
        remedy: Remedy::default(),
        is_fixed: false,
        is_halved: false,
        ..beneath.clone()
    };
    let own = beneath
        .remedy
        .trend_left
        .map_or_else(|| Ok(own.clone()), |share| sum::take_trend_out(&own, share))?;

    let (probes, golden_answers) = (Probes::new(unit, &unit.posterior)?, beneath.warped_replay()?);
    let error_of = |sum: &Sum, own: Result<Box<Replayed>>| {
        let own = own.ok()?;
        let whole: &Replayed = &|row| {
            let mut answers = own(row)?;
            for (answer, golden) in
                answers.iter_mut().zip(if unit.is_on_top() { golden_answers(row)? } else { vec![] })
            {
                answer.mean += golden.mean;
            }
            sum.unwarped(answers)
        };
        probes.worst(whole, &sum.format, TOLERANCE)
    };
    let is_in_floats = matches!(own.format.arithmetic(), Arithmetic::F32 | Arithmetic::F64);
    let checked = |sum: Sum| {
        let error = error_of(&sum, sum.warped_replay())?;
        Some((!is_in_floats && error_of(&sum, sum.warped_replay_in_floats()).is_none(), error, sum))
    };
    let agreeing = sum::with_calmer_weights(own).filter_map(checked);
    let Some((needs_library, error, sum)) = agreeing.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
    else {
        let float = beneath.format.precision.inner();
        return Err(Error::Export(format!(
            "the golden firmware's number formats ({float}) cannot hold this unit: it would not agree with the host"
        )));
    };
    let (bytes, fingerprint) =
        (with_float!(sum, T => numbers::<T>(&sum))?, fingerprint::of_sum(golden, beneath)[0]);
    Ok(Body {
        version: Version::Sum,
        fingerprint,
        points: sum.points(),
        is_on_top: unit.is_on_top(),
        bytes,
        form: Box::new(sum),
        error,
        needs_library,
    })
}

fn numbers<T: Float>(sum: &Sum) -> Result<Vec<u8>> {
    let Arrays { points, weights, factor } = sum.arrays::<T>()?;
    let planes = sum::mean_planes(sum, |corners| Mat::zeros(corners.nrows(), sum.prior.outputs));
    let means =
        planes.into_iter().flat_map(|(intercept, slopes)| [intercept].into_iter().chain(slopes)).map(T::of);
    let numbers: Vec<T> = means.chain(points.into_iter().chain(weights).flatten()).collect();
    // Every host that Rust supports well is little-endian, as the chips are.
    Ok([bytemuck::cast_slice(&numbers), bytemuck::cast_slice::<_, u8>(&factor)].concat())
}
