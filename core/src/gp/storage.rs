//! The memory of a [`Gp`](super::Gp).

use super::factor;
use crate::number::Float;

/// One observation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Reading<X, T> {
    /// Where it was taken.
    pub x: X,
    /// What was read.
    pub y: T,
}

/// Room for a GP's readings and its factor. Name it with [`storage!`](crate::storage), which works out the
/// sizes.
///
/// It is built in a `const` and is all zeros, so a `static` of it lands in `.bss` and takes no flash.
pub struct Storage<
    T,
    const D: usize,
    const N: usize,
    const WIDTH: usize,
    const PAIRS: usize,
    const FACTOR: usize,
> {
    pub(super) readings: heapless::Vec<Reading<[T; D], T>, N>,
    pub(super) points: [[[T; 2]; WIDTH]; PAIRS],
    pub(super) whitened: [[T; 2]; PAIRS],
    pub(super) weights: [[T; 2]; PAIRS],
    pub(super) factor: [T; FACTOR],
}

impl<T: Float, const D: usize, const N: usize, const WIDTH: usize, const PAIRS: usize, const FACTOR: usize>
    Storage<T, D, N, WIDTH, PAIRS, FACTOR>
{
    /// Empty storage.
    #[allow(clippy::new_without_default, reason = "`Default` is not const, and would build it on the stack")]
    pub const fn new() -> Self {
        const { assert!(PAIRS == factor::pairs(N) && FACTOR == factor::len(factor::blocks(N)), "use `storage!`") };
        Self {
            readings: heapless::Vec::new(),
            points: [[[T::ZERO; 2]; WIDTH]; PAIRS],
            whitened: [[T::ZERO; 2]; PAIRS],
            weights: [[T::ZERO; 2]; PAIRS],
            factor: [T::ZERO; FACTOR],
        }
    }
}

/// The type of [`Storage`] for `capacity` readings of so many `inputs`.
///
/// `width` is how many numbers the kernel keeps for each reading. Left out, it is `inputs + 2`, which holds
/// most single kernels. A sum or product needs the total of its parts, and too little is a build error.
///
/// ```
/// type Small = kriglet::storage![f32, capacity = 64, inputs = 1];
/// type Wide = kriglet::storage![f64, capacity = 20, inputs = 3, width = 7];
/// let (small, wide) = (Small::new(), Wide::new());
/// assert!(size_of::<Small>() <= 10 * 1024);
/// ```
#[macro_export]
macro_rules! storage {
    ($float:ty, capacity = $capacity:expr, inputs = $inputs:expr) => {
        $crate::storage![$float, capacity = $capacity, inputs = $inputs, width = $inputs + 2]
    };
    ($float:ty, capacity = $capacity:expr, inputs = $inputs:expr, width = $width:expr) => {
        $crate::Storage<
            $float,
            { $inputs },
            { $capacity },
            { $width },
            { $crate::factor::pairs($capacity) },
            { $crate::factor::len($crate::factor::blocks($capacity)) },
        >
    };
}
