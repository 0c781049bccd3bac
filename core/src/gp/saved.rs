//! Learned state as bytes, to outlast a loss of power. `docs/formats.md` gives the layout.

use bytemuck::Pod;

use super::Reading;
use super::blob::{CHECKED_FROM, Checksum, Fault, admit};
use crate::number::Float;
use crate::{Error, Result};

/// What saved state starts with.
const MAGIC: u32 = u32::from_le_bytes(*b"KRGS");
/// The version of the format.
const VERSION: u32 = 1;
/// The size of the header of saved state.
pub const HEADER_BYTES: usize = 32;

pub(super) const MISMATCHED: Error = Error::Blob(Fault::Mismatched);
const TRUNCATED: Error = Error::Blob(Fault::Truncated);

type Header = [u32; HEADER_BYTES / 4];
/// Fills a buffer from an offset, unless it cannot.
pub(super) type Read<'a> = &'a mut dyn FnMut(usize, &mut [u8]) -> bool;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Readings = 1,
    Adapted = 2,
    Drifting = 3,
    SelfTuning = 4,
}

/// All that saved state must have in common with the GP that takes it.
#[derive(Clone, Copy)]
pub(super) struct Form([u32; 2]);

impl Form {
    pub fn new<T>(kind: Kind, fingerprint: u32, inputs: usize, outputs: usize) -> Self {
        Self([
            fingerprint,
            u32::from_le_bytes([kind as u8, size_of::<T>() as u8, inputs as u8, outputs as u8]),
        ])
    }
}

/// Learned state as bytes. It borrows them from the GP, and copies nothing until it is read.
#[derive(Clone, Copy, Debug)]
pub struct Saved<'a> {
    header: Header,
    body: [&'a [u8]; 2],
}

impl<'a> Saved<'a> {
    pub(super) fn new<T: Float>(Form([fingerprint, shape]): Form, stamp: u64, words: &'a [T]) -> Self {
        let header =
            [MAGIC, 0, VERSION, HEADER_BYTES as u32, fingerprint, shape, stamp as u32, (stamp >> 32) as u32];
        Self { header, body: [&[]; 2] }.and(words)
    }

    /// The same, with a second run of numbers. There is room for two.
    pub(super) fn and<T: Float>(mut self, words: &'a [T]) -> Self {
        self.body = [self.body[1], bytemuck::must_cast_slice(words)];
        self.header[3] += size_of_val(words) as u32;
        self
    }

    pub(super) fn of_readings<T: Float, const D: usize, const OUTPUTS: usize>(
        readings: &'a [Reading<T, [T; D], OUTPUTS>],
        fingerprint: u32,
        stamp: u64,
    ) -> Self {
        let form = Form::new::<T>(Kind::Readings, fingerprint, D, OUTPUTS);
        Self::new::<T>(form, stamp, bytemuck::must_cast_slice(readings))
    }

    /// Adds all the bytes to a list, such as a `heapless::Vec<u8, 512>`. Fails with [`Error::Full`], and adds none, if
    /// they do not fit.
    pub fn append_to(&self, bytes: &mut heapless::VecView<u8>) -> Result {
        let start = bytes.len();
        bytes.resize(start + self.size(), 0).or(Err(Error::Full))?;
        self.read(0, bytes.get_mut(start..).unwrap_or_default());
        Ok(())
    }

    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.header[3] as usize
    }

    /// Copies the bytes from `offset` on into `chunk`, and gives how many it copied. That is 0 at the end.
    /// The chunk that holds the checksum, in bytes 4 to 7, takes a pass over all the others.
    pub fn read(&self, offset: usize, chunk: &mut [u8]) -> usize {
        let mut header = self.header;
        if offset < CHECKED_FROM {
            header[1] = started(&header).over(self.body[0]).over(self.body[1]).finish();
        }
        let bytes = bytemuck::bytes_of(&header).iter().chain(self.body[0]).chain(self.body[1]).skip(offset);
        chunk.iter_mut().zip(bytes).map(|(slot, byte)| *slot = *byte).count()
    }
}

fn started(header: &Header) -> Checksum {
    Checksum::new().over(&bytemuck::must_cast_ref::<_, [u8; HEADER_BYTES]>(header)[CHECKED_FROM..])
}

/// Saved state that has passed its checks.
#[derive(Clone, Copy)]
pub(super) struct Checked {
    header: Header,
    pub words: usize,
}

/// Whether state that was saved in `f32` is being read into a `W` that is made of `f64`.
fn is_widened<W>(header: &Header) -> bool {
    align_of::<W>() == 8 && header[5].to_le_bytes()[1] == 4
}

/// Reads saved state through, in small chunks, and keeps none of it.
pub(super) fn check<T>(form: Form, read: Read<'_>) -> Result<Checked> {
    /// More than any chip has. It bounds the time that a damaged size can take.
    const MOST_BYTES: usize = 1 << 22;
    let mut header: Header = [0; HEADER_BYTES / 4];
    read(0, bytemuck::bytes_of_mut(&mut header)).then_some(()).ok_or(TRUNCATED)?;
    let ([magic, crc, version, size, fingerprint, shape, ..], mut sum) = (header, started(&header));
    let size = size as usize;
    if magic != MAGIC {
        return Err(Error::Blob(Fault::NotABlob));
    }
    if !(HEADER_BYTES..=MOST_BYTES).contains(&size) {
        return Err(Error::Blob(Fault::Corrupt));
    }
    let (mut buffer, mut offset) = ([0; 64], HEADER_BYTES);
    while let Some(chunk @ [_, ..]) = buffer.get_mut(..64.min(size - offset)) {
        read(offset, chunk).then_some(()).ok_or(TRUNCATED)?;
        (sum, offset) = (sum.over(chunk), offset + chunk.len());
    }
    let is_widened = is_widened::<T>(&header);
    let shape = if is_widened { shape + (4 << 8) } else { shape };
    admit(sum.finish() == crc, version == VERSION, [fingerprint, shape] == form.0)?;
    Ok(Checked { header, words: (size - HEADER_BYTES) / if is_widened { 4 } else { size_of::<T>() } })
}

/// Restores state whose size is fixed, and gives its stamp. It is left as it was, or as zeros if the bytes change midway.
pub(super) fn restore_sums<T: Float>(form: Form, sums: &mut [[T; 2]], read: Read<'_>) -> Result<u64> {
    let checked = check::<T>(form, read)?;
    if checked.words != 2 * sums.len() {
        return Err(MISMATCHED);
    }
    checked.load(sums.as_flattened_mut(), read).inspect_err(|_| sums.fill([T::ZERO; 2]))
}

/// The body of saved state, a word at a time.
pub(super) struct Words<'a> {
    read: Read<'a>,
    offset: usize,
    sum: Checksum,
    header: Header,
}

impl Words<'_> {
    /// The next number, or the next run of them.
    pub fn next<W: Pod>(&mut self) -> Result<W> {
        let mut words = W::zeroed();
        self.fill(core::slice::from_mut(&mut words)).map(|()| words)
    }

    pub fn fill<W: Pod>(&mut self, into: &mut [W]) -> Result {
        let bytes = bytemuck::must_cast_slice_mut(into);
        if !is_widened::<W>(&self.header) {
            return self.take(bytes);
        }
        bytes.as_chunks_mut().0.iter_mut().try_for_each(|double| {
            let mut single = [0; 4];
            self.take(&mut single).map(|()| *double = f64::from(f32::from_le_bytes(single)).to_le_bytes())
        })
    }

    fn take(&mut self, bytes: &mut [u8]) -> Result {
        (self.read)(self.offset, bytes).then_some(()).ok_or(TRUNCATED)?;
        (self.sum, self.offset) = (self.sum.over(bytes), self.offset + bytes.len());
        Ok(())
    }

    /// Gives the stamp, unless the words that were read differ from those that were checked.
    pub fn finish(self) -> Result<u64> {
        let [_, expected, .., low, high] = self.header;
        admit(self.sum.finish() == expected, true, true).map(|()| u64::from(high) << 32 | u64::from(low))
    }
}

impl Checked {
    pub fn words(self, read: Read<'_>) -> Words<'_> {
        Words { read, offset: HEADER_BYTES, sum: started(&self.header), header: self.header }
    }

    /// Reads it again, into place, and gives its stamp. This fails only if the bytes have changed since.
    pub fn load<W: Pod>(self, into: &mut [W], read: Read<'_>) -> Result<u64> {
        let mut words = self.words(read);
        words.fill(into)?;
        words.finish()
    }
}
