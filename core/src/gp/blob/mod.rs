//! One unit's calibration in binary form, read in place by firmware that every unit shares.
//!
//! `docs/formats.md` gives the layout.

mod sum;

pub use sum::{SumSizes, Unit};

use crate::{Error, Result};

/// What every blob starts with.
pub const MAGIC: [u8; 4] = *b"KRGB";
/// A blob's address must be a multiple of this.
pub const ALIGNMENT: usize = 8;
/// The checksum, which follows the magic, covers all from here on.
pub const CHECKED_FROM: usize = 8;
/// The size of all that comes before the body.
pub const HEADER_BYTES: usize = CHECKED_FROM + size_of::<Words>() + LABEL_BYTES + 1;
/// The longest label.
pub const LABEL_BYTES: usize = 35;
/// A label as text.
pub type Label = heapless::String<LABEL_BYTES>;
/// The flag for a blob that adds to the golden model's mean.
pub const ON_TOP: u32 = 1;
/// The flag for a blob that can give standard deviations.
pub const HAS_DEVIATIONS: u32 = 2;

pub(crate) const CORRUPT: Error = Error::Blob(Fault::Corrupt);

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
pub(crate) struct Checksum(u32);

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

/// What a blob's body holds, which is also the version of its format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// A kernel sum.
    Sum = 1,
    /// A [table](crate::form::table).
    Table = 2,
}

type Words = [u32; 5];

/// What lies between the checksum and the label.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// A [`Version`].
    pub version: u32,
    /// The size of the whole blob.
    pub size: u32,
    /// Identifies the golden model and its number formats.
    pub fingerprint: u32,
    /// The points of a kernel sum, or 0.
    pub points: u32,
    /// [`ON_TOP`] and [`HAS_DEVIATIONS`].
    pub flags: u32,
}

impl Header {
    /// Its words, in order.
    pub fn words(self) -> Words {
        [self.version, self.size, self.fingerprint, self.points, self.flags]
    }
}

/// A blob that is whole.
#[derive(Clone, Copy, Debug)]
pub struct Blob<'a> {
    front: &'a [u8; HEADER_BYTES],
    pub(crate) body: &'a [u8],
}

impl<'a> Blob<'a> {
    /// Checks the bytes. Those after the blob's end are ignored, so a whole page of flash will do.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        const TRUNCATED: Error = Error::Blob(Fault::Truncated);
        let (magic, rest) = bytes.split_first_chunk::<4>().ok_or(TRUNCATED)?;
        if *magic != MAGIC {
            return Err(Error::Blob(Fault::NotABlob));
        }
        if !bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) {
            return Err(Error::Blob(Fault::Misaligned));
        }
        let blob = Self { front: bytes.first_chunk().ok_or(TRUNCATED)?, body: &[] };
        let Header { version, size, .. } = blob.header();
        let whole = bytes.get(..size as usize).ok_or(TRUNCATED)?;
        let (checked, body) = whole.get(CHECKED_FROM..).zip(whole.get(HEADER_BYTES..)).ok_or(CORRUPT)?;
        let is_known = [Version::Sum as u32, Version::Table as u32].contains(&version);
        admit(rest.first_chunk() == Some(&checksum(checked).to_le_bytes()), is_known, true)?;
        if blob.front.last() == Some(&0) { Ok(Self { body, ..blob }) } else { Err(CORRUPT) }
    }

    #[inline(always)]
    fn header(&self) -> Header {
        let &[_, _, version, size, fingerprint, points, flags, ..] =
            bytemuck::must_cast_ref::<_, [[u8; 4]; HEADER_BYTES / 4]>(self.front);
        let word = u32::from_le_bytes;
        Header {
            version: word(version),
            size: word(size),
            fingerprint: word(fingerprint),
            points: word(points),
            flags: word(flags),
        }
    }

    /// The blob, if it is of this version and was made for the golden model with this `fingerprint`.
    pub fn require(self, version: Version, fingerprint: u32) -> Result<Self> {
        let is_for_this = self.header().version == version as u32 && self.header().fingerprint == fingerprint;
        admit(true, true, is_for_this).map(|()| self)
    }

    /// A copy of the label as text, which can outlast the blob.
    pub fn label_text(&self) -> Result<Label> {
        str::from_utf8(self.label()).ok().and_then(|text| text.try_into().ok()).ok_or(CORRUPT)
    }

    /// The label, such as a serial number. In the blob a zero byte follows it.
    pub fn label(&self) -> &'a [u8] {
        let label: &[u8; LABEL_BYTES + 1] = self.front.last_chunk().unwrap_or(&[0; _]);
        label.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}
