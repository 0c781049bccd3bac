//! Writes one unit's posterior in the format of [`kriglet::blob`].

use faer::Mat;
use kriglet::blob::{self, HAS_FACTOR, HEADER_BYTES, LABEL_BYTES, MAGIC, ON_TOP, VERSION};
use kriglet::number::Float;

use super::agreement::{Probes, TOLERANCE};
use super::layout::{Arrays, Layout, Replayed, with_float};
use super::{Export, Remedy, remedy};
use crate::expr::Expr;
use crate::gp::Prior;
use crate::{Error, Model, Result};

/// Identifies all that a blob takes from the firmware: the kernel, the noise, the scales, the origins, the
/// number types and the golden model itself. It is made of values from the model file, so that a station
/// with another processor gets the same.
pub fn fingerprint(golden: &Export) -> u32 {
    let (layout, readings) = (&golden.layout, golden.model.readings());
    let mut bytes = format!(
        "{:#} {:#} {} {}",
        golden.model.kernel(),
        golden.model.noise(),
        layout.precision.inner(),
        layout.prior.width
    )
    .into_bytes();
    let trend = layout.remedy.trend_left.map(|share| (4.0 * share.log2()).round());
    let columns = readings.inputs.columns().iter().chain(readings.targets.columns()).flatten().copied();
    let values = golden
        .model
        .outputs()
        .iter()
        .map(|output| output.scale)
        .chain(layout.prior.frame.used.iter().map(|used| used.1));
    bytes.extend(values.chain(trend).chain(columns).flat_map(f64::to_le_bytes));
    blob::checksum(&bytes)
}

/// Identifies what saved state takes from the firmware. A window's readings need only the same columns and origins,
/// so they outlive a new fit. What has been adapted needs the very same model.
pub fn state_fingerprint(export: &Export) -> u32 {
    let (frame, outputs) = (&export.layout.prior.frame, export.model.outputs());
    let outputs: Vec<&String> = outputs.iter().map(|output| &output.name).collect();
    let model = export.layout.adapted.as_ref().map(|adapted| (fingerprint(export), adapted.jitter));
    blob::checksum(format!("{:?}", (&frame.columns, &frame.used, outputs, model)).as_bytes())
}

/// The blob, and its error against the host.
pub fn encode(unit: &Model, golden: &Export, label: &str) -> Result<(Vec<u8>, f64)> {
    if label.len() > LABEL_BYTES || label.contains('\0') {
        return Err(Error::Export(format!("the label must be at most {LABEL_BYTES} bytes of text")));
    }
    let (basis, most) = (unit.own_basis(), golden.unit_points());
    if basis.x.nrows() > most {
        return Err(Error::Export(format!(
            "the unit has {} readings, and the golden firmware has room for {most}",
            basis.x.nrows()
        )));
    }
    // On top of the golden curve, the unit's own part has a mean of zero.
    let mut spec = unit.spec();
    spec.outputs.iter_mut().filter(|_| unit.is_on_top()).for_each(|(mean, _)| *mean = Expr::name("zero"));
    let own = Layout {
        prior: Prior::new(&spec, golden.layout.prior.frame.clone())?,
        spec,
        basis,
        remedy: Remedy::default(),
        is_fixed: false,
        ..golden.layout.clone()
    };
    let own = golden
        .layout
        .remedy
        .trend_left
        .map_or_else(|| Ok(own.clone()), |share| remedy::take_trend_out(&own, share))?;

    let (probes, beneath) = (Probes::new(unit)?, golden.layout.replay()?);
    let error_of = |layout: &Layout| {
        let own = layout.replay().ok()?;
        let whole: &Replayed = &|row| {
            let mut answers = own(row)?;
            for (answer, golden) in
                answers.iter_mut().zip(if unit.is_on_top() { beneath(row)? } else { vec![] })
            {
                // The interface rounds the sum as the chip does.
                answer.mean += golden.mean;
            }
            Ok(answers)
        };
        probes.worst(whole, layout.precision, layout.mean_only, TOLERANCE)
    };
    let agreeing = remedy::with_calmer_weights(own).filter_map(|layout| Some((error_of(&layout)?, layout)));
    let Some((error, layout)) = agreeing.min_by(|a, b| a.0.total_cmp(&b.0)) else {
        let float = golden.precision().inner();
        return Err(Error::Export(format!(
            "the golden firmware's number formats ({float}) cannot hold this unit: it would not agree with the host"
        )));
    };

    let body = with_float!(layout, T => body::<T>(&layout))?;
    let flags = if unit.is_on_top() { ON_TOP } else { 0 } | if layout.mean_only { 0 } else { HAS_FACTOR };
    let words = [
        VERSION,
        (HEADER_BYTES + body.len()) as u32,
        fingerprint(golden),
        layout.basis.x.nrows() as u32,
        flags,
    ];
    let mut checked: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).chain(label.bytes()).collect();
    checked.resize(HEADER_BYTES - 8, 0);
    checked.extend(body);
    Ok(([&MAGIC[..], &blob::checksum(&checked).to_le_bytes(), &checked].concat(), error))
}

fn body<T: Float>(layout: &Layout) -> Result<Vec<u8>> {
    let Arrays { points, weights, factor } = layout.arrays::<T>()?;
    let planes = remedy::mean_planes(layout, |corners| Mat::zeros(corners.nrows(), layout.prior.outputs));
    let means =
        planes.into_iter().flat_map(|(intercept, slopes)| [intercept].into_iter().chain(slopes)).map(T::of);
    let numbers: Vec<T> = means.chain(points.into_iter().chain(weights).flatten()).collect();
    // Every host that Rust supports well is little-endian, as the chips are.
    Ok([bytemuck::cast_slice(&numbers), bytemuck::cast_slice::<_, u8>(&factor)].concat())
}
