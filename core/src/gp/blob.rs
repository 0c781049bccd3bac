//! A posterior in binary form, read in place: one unit's calibration for firmware that every unit shares.
//!
//! `docs/formats.md` gives the layout.

use super::{Output, Posterior, Prediction, factor};
use crate::field::Field;
use crate::kernel::{Kernel, Point};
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

const CORRUPT: Error = Error::Blob(Fault::Corrupt);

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
        match () {
            () if checksum(checked) != crc => Err(CORRUPT),
            () if version != VERSION => Err(Error::Blob(Fault::Version)),
            () if made_for != fingerprint => Err(Error::Blob(Fault::Mismatched)),
            () => Self::reopen(bytes),
        }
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
    pub fn mean_each<K, F, M, const D: usize, const GOLDEN: usize, const OUTPUTS: usize>(
        &self,
        golden: &Posterior<'_, K, F, M, GOLDEN, OUTPUTS>,
        x: &[T; D],
    ) -> Result<[T; OUTPUTS]>
    where
        K: Kernel<Input = [T; D]>,
        F: Field<[T; D]>,
        M: Mean<[T; D]>,
    {
        self.answer(golden, x, |own| own.mean_each(x), |mean| mean)
    }

    /// The mean and both standard deviations of each output at `x`.
    #[inline(always)]
    pub fn predict_each<K, F, M, const D: usize, const GOLDEN: usize, const OUTPUTS: usize>(
        &self,
        golden: &Posterior<'_, K, F, M, GOLDEN, OUTPUTS>,
        x: &[T; D],
    ) -> Result<[Prediction<T>; OUTPUTS]>
    where
        K: Kernel<Input = [T; D]>,
        F: Field<[T; D]>,
        M: Mean<[T; D]>,
    {
        self.answer(golden, x, |own| own.predict_each(x), |answer| &mut answer.mean)
    }

    /// Asks the unit's own posterior, and adds the golden mean if the unit is on top of it.
    #[inline(always)]
    fn answer<A, K, F, M, const D: usize, const GOLDEN: usize, const OUTPUTS: usize>(
        &self,
        golden: &Posterior<'_, K, F, M, GOLDEN, OUTPUTS>,
        x: &[T; D],
        ask: impl FnOnce(&Posterior<'_, K, F, Linear<[T; D]>, PAIRS, OUTPUTS>) -> Result<[A; OUTPUTS]>,
        mean_of: impl Fn(&mut A) -> &mut T,
    ) -> Result<[A; OUTPUTS]>
    where
        K: Kernel<Input = [T; D]>,
        F: Field<[T; D]>,
        M: Mean<[T; D]>,
    {
        let (mut numbers, paired) = (self.numbers, self.len.next_multiple_of(2));
        let mut take = |count: usize| numbers.split_off(..count).ok_or(CORRUPT);
        let mut outputs =
            [Output { mean: Linear::unchecked(T::ZERO, [T::ZERO; D]), scale: T::ZERO }; OUTPUTS];
        for (output, golden) in outputs.iter_mut().zip(golden.outputs) {
            let (&intercept, slope) = take(1 + D)?.split_first().ok_or(CORRUPT)?;
            *output = Output {
                mean: Linear::unchecked(intercept, *slope.first_chunk().ok_or(CORRUPT)?),
                scale: golden.scale,
            };
        }
        let points = take(paired * (size_of::<Point<K>>() / size_of::<T>()))?.as_chunks().0;
        let weights = take(paired * OUTPUTS)?.as_chunks().0.as_chunks().0;
        let factor =
            take(if self.flags & HAS_FACTOR == 0 { 0 } else { factor::len(factor::blocks(self.len)) })?;
        let mut answers = ask(&Posterior::from_parts(
            (golden.kernel, golden.noise),
            &outputs,
            self.len,
            points,
            weights,
            factor,
        ))?;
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
