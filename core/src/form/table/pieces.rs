//! A table's numbers, as constants or in a blob.

use super::arithmetic::Arithmetic;
use super::shape::{Shape, each};
use crate::Result;
use crate::blob::{ALIGNMENT, CORRUPT, Checksum};
use crate::number::Ranked;
use crate::vector::item;

/// The [rank](Ranked::rank) of an input.
pub type Rank<A> = <<A as Arithmetic>::Float as Ranked>::Rank;

/// The pieces along one input.
#[derive(Clone, Copy, Debug)]
pub struct Axis<'a, A: Arithmetic> {
    /// Where each piece after the first starts.
    pub edges: &'a [Rank<A>],
    /// The words of each piece.
    pub words: &'a [A::Word],
}

/// One output.
#[derive(Clone, Copy, Debug)]
pub struct Channel<'a, A: Arithmetic> {
    /// The coefficients of the mean.
    pub means: &'a [A::Word],
    /// The coefficients of the [levels](super::level) of `std` and `latent_std`. A table of the mean alone has none.
    pub levels: &'a [[i16; 2]],
    /// The level that those count from, the level beyond the table's reach, and what each octave further adds to that.
    pub offsets: &'a [i32; 3],
}

/// All of a table that depends on the readings.
#[derive(Clone, Copy, Debug)]
pub struct Pieces<'a, A: Arithmetic, const D: usize, const OUTPUTS: usize> {
    /// For each input.
    pub axes: [Axis<'a, A>; D],
    /// For each output.
    pub channels: [Channel<'a, A>; OUTPUTS],
}

impl<'a, A: Arithmetic> Axis<'a, A> {
    /// The number of pieces.
    #[inline(always)]
    pub fn pieces(&self) -> usize {
        self.edges.len() + 1
    }

    /// The piece that holds a rank.
    #[inline(always)]
    pub(super) fn find(&self, rank: Rank<A>) -> usize {
        self.edges.partition_point(|&edge| edge <= rank)
    }

    /// Its arrays, in the order of a blob.
    pub fn arrays(&self) -> [&'a [u8]; 2] {
        [bytemuck::must_cast_slice(self.edges), bytemuck::must_cast_slice(self.words)]
    }
}

impl<'a, A: Arithmetic> Channel<'a, A> {
    /// Its arrays, in the order of a blob.
    pub fn arrays(&self) -> [&'a [u8]; 3] {
        let offsets: &[i32] = self.offsets;
        [
            bytemuck::must_cast_slice(self.means),
            bytemuck::must_cast_slice(self.levels),
            bytemuck::must_cast_slice(offsets),
        ]
    }
}

/// Shows `write` an array as a blob holds it: its size in bytes as a `u64`, and then its bytes, padded to a multiple of 8.
pub fn write_array(array: &[u8], mut write: impl FnMut(&[u8])) {
    write(&(array.len() as u64).to_le_bytes());
    write(array);
    write([0; ALIGNMENT].get(..array.len().wrapping_neg() % ALIGNMENT).unwrap_or_default());
}

fn read_array<'a, T: bytemuck::Pod>(bytes: &mut &'a [u8]) -> Result<&'a [T]> {
    let (size, rest) = bytes.split_first_chunk().ok_or(CORRUPT)?;
    let size = usize::try_from(u64::from_le_bytes(*size)).or(Err(CORRUPT))?;
    let (array, rest) = rest.split_at_checked(size).ok_or(CORRUPT)?;
    *bytes = rest.get(size.wrapping_neg() % ALIGNMENT..).ok_or(CORRUPT)?;
    bytemuck::try_cast_slice(array).or(Err(CORRUPT))
}

impl<'a, A: Arithmetic, const D: usize, const OUTPUTS: usize> Pieces<'a, A, D, OUTPUTS> {
    /// Borrows them from the body of a blob, and checks that their sizes go together.
    pub(crate) fn read<S: Shape<D>>(mut body: &'a [u8]) -> Result<Self> {
        let mut axes = [Axis::<A> { edges: &[], words: &[] }; D];
        for axis in &mut axes {
            *axis = Axis { edges: read_array(&mut body)?, words: read_array(&mut body)? };
        }
        let mut channels = [Channel::<A> { means: &[], levels: &[], offsets: &[0; 3] }; OUTPUTS];
        for channel in &mut channels {
            let (means, levels) = (read_array(&mut body)?, read_array(&mut body)?);
            *channel =
                Channel { means, levels, offsets: read_array(&mut body)?.first_chunk().ok_or(CORRUPT)? };
        }
        let [means, levels] = S::lengths(each(|input| item(&axes, input).pieces()));
        let is_whole = axes.iter().all(|axis| axis.words.len() == axis.pieces() * S::PIECE_WORDS)
            && channels.iter().all(|own| own.means.len() == means && [0, levels].contains(&own.levels.len()));
        if is_whole { Ok(Self { axes, channels }) } else { Err(CORRUPT) }
    }

    /// The checksum of every array, as it now stands in memory.
    pub fn checksum(&self) -> u32 {
        let arrays =
            self.axes.iter().flat_map(Axis::arrays).chain(self.channels.iter().flat_map(Channel::arrays));
        arrays.fold(Checksum::new(), |sum, array| sum.over(core::hint::black_box(array))).finish()
    }
}
