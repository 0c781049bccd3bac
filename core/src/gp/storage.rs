//! The memory of a [`Gp`](super::Gp).

use super::factor;
use super::saved::{Form, Kind, Saved};
use super::{Posterior, Prior, Whitened};
use crate::number::Float;

/// One observation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Reading<'a, T> {
    /// Where it was taken.
    pub x: &'a [T],
    /// What was read, for each output.
    pub y: &'a [T],
    /// Its standard deviation, in the kernel's units.
    pub noise: T,
}

/// Room for a GP's readings and its factor. Name it with [`storage!`](crate::storage), which works out the
/// sizes.
///
/// It is built in a `const` and is all zeros, so a `static` of it lands in `.bss` and takes no flash. It holds
/// only numbers, so C can own it, and no contents make a call unsafe.
#[repr(C)]
pub struct Storage<
    T: Float,
    const PAIRS: usize,
    const WORDS: usize,
    const N: usize,
    const D: usize,
    const WIDTH: usize,
    const OUTPUTS: usize = 1,
> {
    tally: Tally<T>,
    words: [T; WORDS],
}

/// What a GP knows of its readings as a whole.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tally<T> {
    pub(super) len: u32,
    /// The largest ratio of a reading's whole variance to that of the error bar there.
    pub(super) sharpness: T,
    /// See [`rounding::spares_mean`](super::rounding::spares_mean).
    pub(super) strain: T,
}

impl<T: Float> Tally<T> {
    /// No readings.
    pub const EMPTY: Self = Self { len: 0, sharpness: T::ZERO, strain: T::ZERO };
}

/// How the words of storage are shared out.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The most readings.
    pub capacity: usize,
    /// The inputs of a reading.
    pub inputs: usize,
    /// Its outputs.
    pub outputs: usize,
    /// The numbers that the kernel may keep for each.
    pub width: usize,
}

impl Sizes {
    /// A reading is its inputs, its outputs and its noise.
    pub(super) const fn reading(self) -> usize {
        self.inputs + self.outputs + 1
    }

    /// The words for the readings, for the points and for L⁻¹y. The factor has the rest.
    const fn parts(self) -> [usize; 3] {
        let Self { capacity, outputs, width, .. } = self;
        [capacity * self.reading(), capacity.next_multiple_of(2) * width, capacity * outputs]
    }

    pub(super) fn form<T>(self, fingerprint: u32) -> Form {
        Form::new::<T>(Kind::Readings, fingerprint, self.inputs, self.outputs)
    }

    /// The first `len` readings, which `words` starts with, as bytes.
    pub(super) fn saved<T: Float>(self, words: &[T], len: usize, fingerprint: u32, stamp: u64) -> Saved<'_> {
        let readings = words.get(..len.min(self.capacity) * self.reading()).unwrap_or_default();
        Saved::new(self.form::<T>(fingerprint), stamp, readings)
    }

    /// The number of words.
    pub const fn words(self) -> usize {
        let [readings, points, whitened] = self.parts();
        readings + points + whitened + factor::len(factor::blocks(self.capacity))
    }
}

/// Storage, part by part.
pub struct Memory<'s, T: Float, const OUTPUTS: usize> {
    pub(super) sizes: Sizes,
    pub(super) tally: &'s mut Tally<T>,
    pub(super) readings: &'s mut [T],
    pub(super) points: &'s mut [[T; 2]],
    pub(super) whitened: &'s mut [[T; OUTPUTS]],
    pub(super) factor: &'s mut [T::Entry],
}

impl<'s, T: Float, const OUTPUTS: usize> Memory<'s, T, OUTPUTS> {
    /// Shares out [`Sizes::words`] words.
    #[inline(always)]
    pub fn new(sizes: Sizes, tally: &'s mut Tally<T>, mut words: &'s mut [T]) -> Self {
        let [readings, points, whitened] =
            sizes.parts().map(|count| words.split_off_mut(..count).unwrap_or_default());
        let (points, whitened) = (points.as_chunks_mut().0, whitened.as_chunks_mut().0);
        Self { sizes, tally, readings, points, whitened, factor: bytemuck::must_cast_slice_mut(words) }
    }
}

/// The posterior of a GP's first `len` readings.
#[inline(always)]
pub(super) fn posterior<'a, P: Prior<OUTPUTS>, const PAIRS: usize, const OUTPUTS: usize>(
    prior: P,
    len: usize,
    points: &'a [[P::Float; 2]],
    whitened: &'a [[P::Float; OUTPUTS]],
    factor: &'a [<P::Float as Float>::Entry],
) -> Posterior<'a, P, Whitened<'a, P::Float, OUTPUTS>, PAIRS, OUTPUTS> {
    let whitened = whitened.get(..len).unwrap_or(whitened);
    Posterior::from_parts(prior, whitened.len(), points, factor, Whitened(whitened))
}

impl<
    T: Float,
    const PAIRS: usize,
    const WORDS: usize,
    const N: usize,
    const D: usize,
    const WIDTH: usize,
    const OUTPUTS: usize,
> Storage<T, PAIRS, WORDS, N, D, WIDTH, OUTPUTS>
{
    const SIZES: Sizes = Sizes { capacity: N, inputs: D, outputs: OUTPUTS, width: WIDTH };

    /// Empty storage.
    #[allow(clippy::new_without_default, reason = "`Default` is not const, and would build it on the stack")]
    pub const fn new() -> Self {
        const { assert!(PAIRS == factor::pairs(N) && WORDS == Self::SIZES.words(), "use `storage!`") };
        Self { tally: Tally::EMPTY, words: [T::ZERO; WORDS] }
    }

    /// Becomes a copy of `other`, with nothing on the stack.
    pub fn copy_from(&mut self, other: &Self) {
        self.tally = other.tally;
        self.words.copy_from_slice(&other.words);
    }

    /// What a GP with this prior has learned here, for a reader that may not change it.
    #[inline(always)]
    pub fn posterior<P: Prior<OUTPUTS, Float = T, Input = [T; D]>>(
        &self,
        prior: P,
    ) -> Posterior<'_, P, Whitened<'_, T, OUTPUTS>, PAIRS, OUTPUTS> {
        let mut words = &self.words[..];
        let [_, points, whitened] =
            Self::SIZES.parts().map(|count| words.split_off(..count).unwrap_or_default());
        let factor = bytemuck::must_cast_slice(words);
        posterior(prior, self.tally.len as usize, points.as_chunks().0, whitened.as_chunks().0, factor)
    }

    /// Like [`Gp::save`](super::Gp::save), for a reader that may not change it.
    pub fn save(&self, fingerprint: u32, stamp: u64) -> Saved<'_> {
        Self::SIZES.saved(&self.words, self.tally.len as usize, fingerprint, stamp)
    }

    #[inline(always)]
    pub(super) fn memory(&mut self) -> Memory<'_, T, OUTPUTS> {
        Memory::new(Self::SIZES, &mut self.tally, &mut self.words)
    }
}

/// The type of [`Storage`] for `capacity` readings of so many `inputs`.
///
/// `width` is how many numbers the kernel keeps for each reading. Left out, it is `inputs + 2`, which holds
/// most single kernels. A sum or product needs the total of its parts, and too little is a build error.
///
/// ```
/// type Small = kriglet::storage![f32, capacity = 64, inputs = 1];
/// type Wide = kriglet::storage![f64, capacity = 20, inputs = 3, width = 7, outputs = 2];
/// let (small, wide) = (Small::new(), Wide::new());
/// assert!(size_of::<Small>() <= 10 * 1024);
/// ```
#[macro_export]
macro_rules! storage {
    ($float:ty, capacity = $capacity:expr, inputs = $inputs:expr) => {
        $crate::storage![$float, capacity = $capacity, inputs = $inputs, width = $inputs + 2]
    };
    ($float:ty, capacity = $capacity:expr, inputs = $inputs:expr, width = $width:expr) => {
        $crate::storage![$float, capacity = $capacity, inputs = $inputs, width = $width, outputs = 1]
    };
    ($float:ty, capacity = $capacity:expr, inputs = $inputs:expr, width = $width:expr, outputs = $outputs:expr) => {
        $crate::Storage<
            $float,
            { $crate::factor::pairs($capacity) },
            { $crate::parts::Sizes { capacity: $capacity, inputs: $inputs, outputs: $outputs, width: $width }.words() },
            { $capacity },
            { $inputs },
            { $width },
            { $outputs },
        >
    };
}
