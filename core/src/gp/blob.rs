//! A posterior in binary form, read in place: one unit's calibration for firmware that every unit shares.
//!
//! All fields are little-endian. The blob must start on a multiple of [`ALIGNMENT`].
//!
//! | offset | bytes | field |
//! |---|---|---|
//! | 0 | 4 | `KRGB` |
//! | 4 | 4 | CRC-32 (as in zip) of everything from offset 8 to the end |
//! | 8 | 4 | format version |
//! | 12 | 4 | size of the whole blob |
//! | 16 | 4 | fingerprint of the model and the number formats that it was made for |
//! | 20 | 4 | number of points |
//! | 24 | 4 | flags: 1 if it adds to the golden model's mean, 2 if it has a factor |
//! | 28 | 36 | label, in UTF-8, ended and padded by zeros |
//! | 64 | | each output's intercept and slopes, then the points, the weights and the [factor](super::factor) |

use super::{Output, Posterior, Prediction, factor};
use crate::field::Field;
use crate::kernel::{Kernel, Point, Scalar};
use crate::mean::{Linear, Mean};
use crate::number::Float;
use crate::{Error, Result};

/// What every blob starts with.
pub const MAGIC: [u8; 4] = *b"KRGB";
/// The version of the format.
pub const VERSION: u32 = 1;
/// A blob's address must be a multiple of this.
pub const ALIGNMENT: usize = 8;
/// The size of the header.
pub const HEADER_BYTES: usize = 64;
/// The longest label.
pub const LABEL_BYTES: usize = 35;
/// The flag for a blob that adds to the golden model's mean.
pub const ON_TOP: u32 = 1;
/// The flag for a blob that can give standard deviations.
pub const HAS_FACTOR: u32 = 2;

/// Why a blob was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Fault {
    /// It does not start as a blob does, as with erased flash.
    NotABlob,
    /// Its address is not a multiple of [`ALIGNMENT`].
    Misaligned,
    /// It is shorter than its header says.
    Truncated,
    /// Its checksum or its sizes are wrong.
    Corrupt,
    /// It is in a newer format.
    Version,
    /// It was made for another model, or for other number formats.
    Mismatched,
}

/// CRC-32 as zip computes it. A bit at a time: it runs once, at boot, and a table would cost flash.
pub fn checksum(bytes: &[u8]) -> u32 {
    let bit = |crc: u32, _| (crc >> 1) ^ (0xEDB8_8320 * (crc & 1));
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), bit))
}

/// One unit's calibration, borrowed from a blob that has passed its checks.
#[derive(Debug)]
pub struct Unit<'a, K: Kernel, F, M, const GOLDEN: usize, const BLOCKS: usize, const OUTPUTS: usize> {
    golden: &'a Posterior<'a, K, F, M, GOLDEN, OUTPUTS>,
    on_top: bool,
    label: &'a [u8],
    outputs: [Output<Scalar<K>, Linear<K::Input>>; OUTPUTS],
    len: usize,
    points: &'a [[Scalar<K>; 4]],
    weights: &'a [[[Scalar<K>; 4]; OUTPUTS]],
    factor: &'a [Scalar<K>],
}

impl<'a, T, K, F, M, const D: usize, const GOLDEN: usize, const BLOCKS: usize, const OUTPUTS: usize>
    Unit<'a, K, F, M, GOLDEN, BLOCKS, OUTPUTS>
where
    T: Float,
    K: Kernel<Input = [T; D]>,
    F: Field<[T; D]>,
    M: Mean<[T; D]>,
{
    /// Checks a blob against the golden model with this `fingerprint`. Bytes after its end are ignored, so a
    /// whole page of flash will do.
    pub fn open(
        golden: &'a Posterior<'a, K, F, M, GOLDEN, OUTPUTS>,
        fingerprint: u32,
        bytes: &'a [u8],
    ) -> Result<Self> {
        let [_, crc, version, size, made_for, ..] = header(bytes)?;
        let checked = bytes.get(8..size as usize).ok_or(Error::Blob(Fault::Truncated))?;
        match () {
            () if checksum(checked) != crc => Err(Error::Blob(Fault::Corrupt)),
            () if version != VERSION => Err(Error::Blob(Fault::Version)),
            () if made_for != fingerprint => Err(Error::Blob(Fault::Mismatched)),
            () => Self::reopen(golden, bytes),
        }
    }

    /// For generated code, on bytes that [`open`](Self::open) has accepted.
    #[doc(hidden)]
    #[inline(always)]
    pub fn reopen(golden: &'a Posterior<'a, K, F, M, GOLDEN, OUTPUTS>, bytes: &'a [u8]) -> Result<Self> {
        const CORRUPT: Error = Error::Blob(Fault::Corrupt);
        let [_, _, _, size, _, len, flags] = header(bytes)?;
        let (len, body) = (len as usize, bytes.get(HEADER_BYTES..size as usize).ok_or(CORRUPT)?);
        if len > 4 * BLOCKS {
            return Err(Error::Blob(Fault::Mismatched));
        }
        let (mut numbers, blocks): (&[T], _) =
            (bytemuck::try_cast_slice(body).map_err(|_| CORRUPT)?, factor::blocks(len));
        let mut take = |count: usize| numbers.split_off(..count).ok_or(CORRUPT);
        let mut outputs = golden
            .outputs
            .each_ref()
            .map(|output| Output { mean: Linear::unchecked(T::ZERO, [T::ZERO; D]), scale: output.scale });
        for output in &mut outputs {
            let (&intercept, slope) = take(1 + D)?.split_first().ok_or(CORRUPT)?;
            output.mean = Linear::unchecked(intercept, *slope.first_chunk().ok_or(CORRUPT)?);
        }
        let points = take(4 * blocks * (size_of::<Point<K>>() / size_of::<T>()))?.as_chunks().0;
        let weights = take(4 * blocks * OUTPUTS)?.as_chunks().0.as_chunks().0;
        let factor = take(if flags & HAS_FACTOR == 0 { 0 } else { factor::len(blocks) })?;
        let label = bytes
            .get(HEADER_BYTES - LABEL_BYTES - 1..HEADER_BYTES)
            .filter(|label| label.last() == Some(&0) && numbers.is_empty());
        Ok(Self {
            golden,
            on_top: flags & ON_TOP != 0,
            label: label.ok_or(CORRUPT)?,
            outputs,
            len,
            points,
            weights,
            factor,
        })
    }

    /// The label, such as a serial number. In the blob a zero byte follows it.
    pub fn label(&self) -> &'a [u8] {
        self.label.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// The mean of each output at `x`.
    #[inline(always)]
    pub fn mean_each(&self, x: &[T; D]) -> Result<[T; OUTPUTS]> {
        let mut means = self.posterior().mean_each(x)?;
        self.add_golden(x, means.iter_mut()).map(|()| means)
    }

    /// The mean and both standard deviations of each output at `x`.
    #[inline(always)]
    pub fn predict_each(&self, x: &[T; D]) -> Result<[Prediction<T>; OUTPUTS]> {
        let mut answers = self.posterior().predict_each(x)?;
        self.add_golden(x, answers.iter_mut().map(|answer| &mut answer.mean)).map(|()| answers)
    }

    #[inline(always)]
    fn posterior(&self) -> Posterior<'_, K, F, Linear<[T; D]>, BLOCKS, OUTPUTS> {
        Posterior::from_parts(
            (self.golden.kernel, self.golden.noise),
            &self.outputs,
            self.len,
            self.points,
            self.weights,
            self.factor,
        )
    }

    #[inline(always)]
    fn add_golden<'m>(&self, x: &[T; D], means: impl Iterator<Item = &'m mut T>) -> Result {
        if self.on_top {
            for (mean, golden) in means.zip(self.golden.mean_each(x)?) {
                *mean = (*mean + golden).finite()?;
            }
        }
        Ok(())
    }
}

/// The seven words before the label.
fn header(bytes: &[u8]) -> Result<[u32; 7]> {
    let words: &[[u8; 4]; 7] = bytes.as_chunks().0.first_chunk().ok_or(Error::Blob(Fault::Truncated))?;
    match words[0] {
        MAGIC if bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) => Ok(words.map(u32::from_le_bytes)),
        MAGIC => Err(Error::Blob(Fault::Misaligned)),
        _ => Err(Error::Blob(Fault::NotABlob)),
    }
}
