//! A posterior in binary form, read in place: one unit's calibration for firmware that every unit shares.
//!
//! `docs/formats.md` gives the layout.

use super::prior::same_kernel_and_noise;
use super::{Evidence, Output, Posterior, Prediction, Prior, Weights, factor};
use crate::kernel::Point;
use crate::mean::Linear;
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

const CORRUPT: Error = Error::Blob(Fault::Corrupt);

/// Why a blob or saved state was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Fault {
    /// It does not start as it should, as with erased flash.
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

/// CRC-32 as zip computes it.
pub fn checksum(bytes: &[u8]) -> u32 {
    Checksum::new().over(bytes).finish()
}

/// A [`checksum`] of bytes that come in chunks. A bit at a time: it runs seldom, and a table would cost flash.
#[derive(Clone, Copy)]
pub(super) struct Checksum(u32);

impl Checksum {
    pub fn new() -> Self {
        Self(!0)
    }

    #[inline(never)]
    pub fn over(self, bytes: &[u8]) -> Self {
        let bit = |crc: u32, _| (crc >> 1) ^ (0xEDB8_8320 * (crc & 1));
        Self(bytes.iter().fold(self.0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), bit)))
    }

    pub fn finish(self) -> u32 {
        !self.0
    }
}

/// The guard on blobs and on saved state. The checksum comes first, since damage could pass for the other two.
pub(super) fn admit(is_whole: bool, is_this_version: bool, is_for_this_model: bool) -> Result {
    match () {
        () if !is_whole => Err(CORRUPT),
        () if !is_this_version => Err(Error::Blob(Fault::Version)),
        () if !is_for_this_model => Err(Error::Blob(Fault::Mismatched)),
        () => Ok(()),
    }
}

/// The golden model's kernel and noise, with a unit's own means.
struct OwnMeans<'a, P, T: Float, const D: usize, const OUTPUTS: usize>(
    &'a P,
    [Output<T, Linear<[T; D]>>; OUTPUTS],
);

impl<T, P, const D: usize, const OUTPUTS: usize> Prior<OUTPUTS> for OwnMeans<'_, P, T, D, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
{
    same_kernel_and_noise!(P, |self| self.0);
    type Mean = Linear<[T; D]>;

    #[inline(always)]
    fn outputs(&self) -> &[Output<T, Self::Mean>; OUTPUTS] {
        &self.1
    }
}

/// A unit's own posterior.
type Own<'a, P, T, const D: usize, const PAIRS: usize, const OUTPUTS: usize> =
    Posterior<'a, OwnMeans<'a, P, T, D, OUTPUTS>, Weights<'a, T, OUTPUTS>, PAIRS, OUTPUTS>;

/// One unit's calibration, borrowed from a blob that has passed its checks.
///
/// Each call takes the golden model again, and the unit does not keep it. The optimiser can then see that
/// there is only the one, and fold its constants into the code.
#[derive(Clone, Copy, Debug)]
pub struct Unit<'a, T, const PAIRS: usize> {
    flags: u32,
    len: usize,
    label: &'a [u8],
    numbers: &'a [T],
}

impl<'a, T: Float, const PAIRS: usize> Unit<'a, T, PAIRS> {
    /// Checks a blob against the golden model's `fingerprint`. Bytes after its end are ignored, so a whole
    /// page of flash will do.
    pub fn open(bytes: &'a [u8], fingerprint: u32) -> Result<Self> {
        let [_, crc, version, size, made_for, ..] = header(bytes)?;
        let checked = bytes.get(8..size as usize).ok_or(Error::Blob(Fault::Truncated))?;
        admit(checksum(checked) == crc, version == VERSION, made_for == fingerprint)?;
        Self::reopen(bytes)
    }

    /// For generated code, on bytes that [`open`](Self::open) has accepted.
    #[doc(hidden)]
    pub fn reopen(bytes: &'a [u8]) -> Result<Self> {
        let [_, _, _, size, _, len, flags] = header(bytes)?;
        let (header, body) =
            bytes.get(..size as usize).and_then(<[u8]>::split_first_chunk::<HEADER_BYTES>).ok_or(CORRUPT)?;
        let ([label @ .., 0], Ok(numbers)) =
            (&header[HEADER_BYTES - LABEL_BYTES - 1..], bytemuck::try_cast_slice(body))
        else {
            return Err(CORRUPT);
        };
        if len as usize > 2 * PAIRS {
            return Err(Error::Blob(Fault::Mismatched));
        }
        Ok(Self { flags, len: len as usize, label, numbers })
    }

    /// The label, such as a serial number. In the blob a zero byte follows it.
    pub fn label(&self) -> &'a [u8] {
        self.label.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// The mean of each output at `x`.
    #[inline(always)]
    pub fn mean_each<P, E, const D: usize, const GOLDEN: usize, const OUTPUTS: usize>(
        &self,
        golden: &Posterior<'_, P, E, GOLDEN, OUTPUTS>,
        x: &[T; D],
    ) -> Result<[T; OUTPUTS]>
    where
        P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
        E: Evidence<T, OUTPUTS>,
    {
        self.answer(golden, x, |own| own.mean_each(x), |mean| mean)
    }

    /// The mean and both standard deviations of each output at `x`.
    #[inline(always)]
    pub fn predict_each<P, E, const D: usize, const GOLDEN: usize, const OUTPUTS: usize>(
        &self,
        golden: &Posterior<'_, P, E, GOLDEN, OUTPUTS>,
        x: &[T; D],
    ) -> Result<[Prediction<T>; OUTPUTS]>
    where
        P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
        E: Evidence<T, OUTPUTS>,
    {
        self.answer(golden, x, |own| own.predict_each(x), |answer| &mut answer.mean)
    }

    /// Asks the unit's own posterior, and adds the golden mean if the unit is on top of it.
    #[inline(always)]
    fn answer<A, P, E, const D: usize, const GOLDEN: usize, const OUTPUTS: usize>(
        &self,
        golden: &Posterior<'_, P, E, GOLDEN, OUTPUTS>,
        x: &[T; D],
        ask: impl FnOnce(&Own<'_, P, T, D, PAIRS, OUTPUTS>) -> Result<[A; OUTPUTS]>,
        mean_of: impl Fn(&mut A) -> &mut T,
    ) -> Result<[A; OUTPUTS]>
    where
        P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
        E: Evidence<T, OUTPUTS>,
    {
        let (mut numbers, paired) = (self.numbers, self.len.next_multiple_of(2));
        let mut take = |count: usize| numbers.split_off(..count).ok_or(CORRUPT);
        let mut outputs =
            [Output { mean: Linear::unchecked(T::ZERO, [T::ZERO; D]), scale: T::ZERO }; OUTPUTS];
        for (output, golden) in outputs.iter_mut().zip(golden.prior.outputs()) {
            let (&intercept, slope) = take(1 + D)?.split_first().ok_or(CORRUPT)?;
            *output = Output {
                mean: Linear::unchecked(intercept, *slope.first_chunk().ok_or(CORRUPT)?),
                scale: golden.scale,
            };
        }
        let points = take(paired * (size_of::<Point<P::Kernel>>() / size_of::<T>()))?.as_chunks().0;
        let weights = take(paired * OUTPUTS)?.as_chunks().0.as_chunks().0;
        let factor =
            take(if self.flags & HAS_FACTOR == 0 { 0 } else { factor::len(factor::blocks(self.len)) })?;
        let (prior, factor) = (OwnMeans(&golden.prior, outputs), bytemuck::must_cast_slice(factor));
        let mut answers =
            ask(&Posterior::from_parts(prior, self.len, points, factor, Weights::new(weights, ())))?;
        if self.flags & ON_TOP != 0 {
            for (mean, beneath) in answers.iter_mut().map(mean_of).zip(golden.mean_each(x)?) {
                *mean = (*mean + beneath).finite()?;
            }
        }
        Ok(answers)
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
