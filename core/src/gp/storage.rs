//! The memory of a [`Gp`](super::Gp).

use core::fmt;

use bytemuck::Pod;
use heapless::{Vec, VecView};

use super::factor;
use super::saved::Saved;
use super::{Posterior, Prior, Whitened};
use crate::kernel::{Kernel, Words};
use crate::machine;
use crate::number::Float;
use crate::vector::Input;

/// One observation. `X` is its input, such as `[f32; 2]`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Reading<T, X, const OUTPUTS: usize = 1> {
    /// Where it was taken.
    pub x: X,
    /// What was read, for each output.
    pub y: [T; OUTPUTS],
    /// Its standard deviation, in the kernel's units.
    pub noise: T,
}

/// Room for `CAPACITY` readings, and for all that a GP works out from them. Name it with
/// [`storage!`](crate::storage), which fills in the other parameters.
///
/// Its `new` is `const`, and a `static` of it lands in `.bss`, where it takes no flash.
#[repr(C)]
pub struct Storage<
    T: Float,
    const CAPACITY: usize,
    const D: usize,
    const OUTPUTS: usize,
    Slot,
    const PAIRS: usize,
    const FACTOR: usize,
> {
    tally: Tally<T>,
    readings: Vec<Reading<T, [T; D], OUTPUTS>, CAPACITY, u32>,
    points: [[Slot; 2]; PAIRS],
    whitened: [[T; OUTPUTS]; CAPACITY],
    factor: [T::Entry; FACTOR],
}

/// A [`Storage`] borrowed with no sizes in its type, as heapless's `VecView` is to its `Vec`.
pub struct StorageView<'s, T: Float, X, const OUTPUTS: usize> {
    /// The totals.
    pub tally: &'s mut Tally<T>,
    /// The readings, oldest first.
    pub readings: &'s mut VecView<Reading<T, X, OUTPUTS>, u32>,
    /// What the kernel keeps about each reading, for two readings at a time.
    pub points: &'s mut [[T; 2]],
    /// L⁻¹(y − mean), for the factor L. Its length is the capacity.
    pub whitened: &'s mut [[T; OUTPUTS]],
    /// The [factor].
    pub factor: &'s mut [T::Entry],
}

/// What a GP knows of its readings as a whole.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tally<T> {
    /// The rows of the factor. That is the number of readings, except while they are being fitted again.
    pub(super) len: u32,
    /// How small the error bars get: the largest ratio of the prior's variance at a reading to an answer's variance there.
    pub(super) sharpness: T,
    /// How large the weights get. Large ones cancel in the mean, and leave their rounding errors behind.
    pub(super) strain: T,
}

impl<T: Float> Tally<T> {
    /// No readings.
    pub const EMPTY: Self = Self { len: 0, sharpness: T::ZERO, strain: T::ZERO };
}

/// The place for one reading in a [`Storage`], if it can hold what the kernel `K` keeps about that reading.
#[diagnostic::on_unimplemented(
    message = "this storage was made for another kernel than `{K}`",
    label = "made for another kernel",
    note = "name the kernel's type, as in `storage![kernel = MyKernel, capacity = 32]`"
)]
pub trait Holds<K>: Pod {}

/// A place of exactly the size that one kind of kernel needs.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Exactly<W>(W);

/// Equality of types as a trait, so that a mismatch is reported with the message of [`Holds`].
pub trait Is<T> {}
impl<T> Is<T> for T {}

#[diagnostic::do_not_recommend]
impl<K: Kernel<Input: Input<Item: Float>>, W: Pod> Holds<K> for Exactly<W> where Words<K>: Is<W> {}
#[diagnostic::do_not_recommend]
impl<K, T: Float, const WIDTH: usize> Holds<K> for [T; WIDTH] {}

/// Stops the build if a kernel needs more numbers for each reading than the storage has, and says how many.
pub(super) const fn check_width(needed: usize, width: usize) {
    let mut message = *b"`storage!` must name the kernel, or else have `width =    `";
    let [.., hundreds, tens, units, _] = &mut message;
    *hundreds = if needed < 100 { b' ' } else { b'0' + (needed / 100 % 10) as u8 };
    *tens = if needed < 10 { b' ' } else { b'0' + (needed / 10 % 10) as u8 };
    *units = b'0' + (needed % 10) as u8;
    if let Ok(message) = str::from_utf8(&message) {
        assert!(needed <= width, "{}", message);
    }
}

/// The posterior of a GP's first `len` readings.
#[inline(always)]
pub(super) fn posterior<'a, P: Prior<OUTPUTS>, const CAPACITY: usize, const OUTPUTS: usize>(
    prior: P,
    len: usize,
    points: &'a [[P::Float; 2]],
    whitened: &'a [[P::Float; OUTPUTS]],
    factor: &'a [<P::Float as Float>::Entry],
) -> Posterior<'a, P, Whitened<'a, P::Float, OUTPUTS>, CAPACITY, OUTPUTS> {
    let whitened = whitened.get(..len).unwrap_or(whitened);
    Posterior::from_parts(prior, whitened.len(), points, factor, Whitened(whitened))
}

impl<
    T: Float,
    const CAPACITY: usize,
    const D: usize,
    const OUTPUTS: usize,
    Slot: Pod,
    const PAIRS: usize,
    const FACTOR: usize,
> Storage<T, CAPACITY, D, OUTPUTS, Slot, PAIRS, FACTOR>
{
    /// Empty storage.
    #[allow(clippy::new_without_default, reason = "`Default` is not const, and would build it on the stack")]
    pub const fn new() -> Self {
        const {
            let is_sized = PAIRS == CAPACITY.div_ceil(2) && FACTOR == factor::len(factor::blocks(CAPACITY));
            assert!(is_sized, "name this type with `storage!`")
        };
        Self {
            tally: Tally::EMPTY,
            readings: Vec::new(),
            points: bytemuck::zeroed(),
            whitened: bytemuck::zeroed(),
            factor: bytemuck::zeroed(),
        }
    }

    /// Whether its counts make sense. In Rust they always do. Check this first if C owns the memory, which may never
    /// have been set up, and call nothing but [`clear`](Self::clear) if it is false.
    pub fn is_intact(&self) -> bool {
        let len = machine::stated_len(&self.readings);
        len == self.tally.len && len as usize <= CAPACITY
    }

    /// Forgets every reading, whatever the memory held.
    pub fn clear(&mut self) {
        self.tally = Tally::EMPTY;
        machine::forget_items(&mut self.readings);
    }

    /// Becomes a copy of `other`, with nothing on the stack.
    pub fn copy_from(&mut self, other: &Self) {
        self.clear();
        if self.readings.extend_from_slice(&other.readings).is_ok() {
            self.tally = other.tally;
            self.points.copy_from_slice(&other.points);
            self.whitened.copy_from_slice(&other.whitened);
            self.factor.copy_from_slice(&other.factor);
        }
    }

    /// What a GP with this prior has learned here, for a reader that may not change it.
    #[inline(always)]
    pub fn posterior<P: Prior<OUTPUTS, Float = T, Input = [T; D]>>(
        &self,
        prior: P,
    ) -> Posterior<'_, P, Whitened<'_, T, OUTPUTS>, CAPACITY, OUTPUTS> {
        let points = bytemuck::try_cast_slice(&self.points).unwrap_or_default();
        posterior(prior, self.tally.len as usize, points, &self.whitened, &self.factor)
    }

    /// Like [`Gp::save`](super::Exact::save), for a reader that may not change it.
    pub fn save(&self, fingerprint: u32, stamp: u64) -> Saved<'_> {
        Saved::of_readings(&self.readings, fingerprint, stamp)
    }

    #[inline(always)]
    pub(super) fn as_mut_view(&mut self) -> StorageView<'_, T, [T; D], OUTPUTS> {
        let Self { tally, readings, points, whitened, factor } = self;
        let points = bytemuck::try_cast_slice_mut(points).unwrap_or_default();
        StorageView { tally, readings, points, whitened, factor }
    }
}

impl<T: Float, const CAPACITY: usize, const D: usize, const O: usize, S, const P: usize, const F: usize>
    fmt::Debug for Storage<T, CAPACITY, D, O, S, P, F>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").field("len", &self.tally.len).field("capacity", &CAPACITY).finish()
    }
}

/// The size of a [`Storage`] whose kernel keeps `width` numbers about each reading.
pub const fn storage_bytes<T: Float>(capacity: usize, inputs: usize, outputs: usize, width: usize) -> usize {
    let readings = capacity * (inputs + outputs + 1);
    let worked_out =
        capacity.next_multiple_of(2) * width + capacity * outputs + factor::len(factor::blocks(capacity));
    // The list's own length takes one more number's room.
    size_of::<Tally<T>>() + (1 + readings + worked_out) * size_of::<T>()
}

/// The type of a [`Storage`] for `capacity` readings.
///
/// | form | use it |
/// |---|---|
/// | `storage![f32, capacity = 32]` | in a `let`, where Rust works the rest out from the GP |
/// | `storage![kernel = MyKernel, capacity = 32]` | in a `static` or a struct |
/// | `storage![f32, capacity = 32, inputs = 1]` | for storage that different kernels take turns in |
///
/// The last two take `outputs = 3` for several outputs. The last has room for `inputs + 2` numbers about each reading.
/// If a kernel needs more, the build fails and gives the `width = …` to add before `outputs`.
///
/// ```
/// use kriglet::{Gp, kernel::Matern52};
///
/// type Memory = kriglet::storage![kernel = Matern52<[f32; 1]>, capacity = 64];
/// assert!(size_of::<Memory>() <= 10 * 1024);
///
/// let mut storage = <kriglet::storage![f32, capacity = 64]>::new();
/// let gp = Gp::new(Matern52::new([2.0])?, 0.05, &mut storage)?;
/// assert_eq!(gp.capacity(), 64);
/// # Ok::<(), kriglet::Error>(())
/// ```
#[macro_export]
macro_rules! storage {
    (kernel = $kernel:ty, capacity = $capacity:expr $(, outputs = $outputs:expr)? $(,)?) => {
        $crate::storage![@
            $crate::kernel::Scalar<$kernel>,
            $capacity,
            { <<$kernel as $crate::Kernel>::Input as $crate::vector::Vector>::LEN.unwrap() },
            { [$($outputs,)? 1][0] },
            $crate::parts::Exactly<$crate::kernel::Words<$kernel>>
        ]
    };
    (@ $float:ty, $capacity:expr, $inputs:tt, $outputs:tt, $slot:ty) => {
        $crate::Storage<
            $float,
            { $capacity },
            $inputs,
            $outputs,
            $slot,
            { usize::div_ceil($capacity, 2) },
            { $crate::factor::len($crate::factor::blocks($capacity)) },
        >
    };
    ($float:ty, capacity = $capacity:expr $(,)?) => {
        $crate::storage![@ $float, $capacity, _, _, $crate::parts::Exactly<_>]
    };
    ($float:ty, capacity = $capacity:expr, outputs = $outputs:expr $(,)?) => {
        $crate::storage![@ $float, $capacity, _, { $outputs }, $crate::parts::Exactly<_>]
    };
    ($float:ty, capacity = $capacity:expr, inputs = $inputs:expr
        $(, width = $width:expr)? $(, outputs = $outputs:expr)? $(,)?) => {
        $crate::storage![@
            $float, $capacity, { $inputs }, { [$($outputs,)? 1][0] }, [$float; [$($width,)? $inputs + 2][0]]
        ]
    };
}
