//! What the C functions of an export share: their statuses, and how their arguments are read.

use core::cell::Cell;
use core::mem::MaybeUninit;

use crate::blob::Fault;
use crate::{Error, Found, Goal, Result, Rule};

macro_rules! statuses {
    ($($name:ident = $code:literal, $meaning:literal;)*) => {
        /// What a C function returns. Below zero, it has changed nothing.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        pub enum Status {
            $(#[doc = $meaning] $name = $code,)*
        }

        impl Status {
            /// Every status with its meaning, as the header lists them.
            pub const ALL: &[(Self, &str)] = &[$((Self::$name, $meaning)),*];
        }
    };
}

statuses! {
    Outside = 1, "done, but x is outside the training range, or for a state outside what it has learned";
    Done = 0, "done";
    BadArgument = -1, "a pointer is null, or a value is not finite or overflows";
    OutsideDomain = -2, "x is outside the domain of a warp";
    NotABlob = -3, "the bytes are not a blob or saved state, as with erased flash";
    Misaligned = -4, "the blob does not start on a multiple of 8 bytes";
    Truncated = -5, "the bytes are fewer than their header says";
    Corrupt = -6, "the checksum or a size is wrong, or the state was never set up";
    NewerVersion = -7, "the bytes are from a newer release";
    Mismatched = -8, "the bytes were made for another model, form or number format";
    Imprecise = -9, "with this reading, or after this shift, rounding would spoil the answers";
    DependsOnPosition = -10, "the origin cannot shift, because the model depends on position";
}

impl From<Error> for Status {
    #[cold]
    #[inline(never)]
    fn from(error: Error) -> Self {
        match error {
            Error::OutsideDomain { .. } => Self::OutsideDomain,
            Error::Blob(Fault::NotABlob) => Self::NotABlob,
            Error::Blob(Fault::Misaligned) => Self::Misaligned,
            Error::Blob(Fault::Truncated) => Self::Truncated,
            Error::Blob(Fault::Corrupt) | Error::Damaged => Self::Corrupt,
            Error::Blob(Fault::Version) => Self::NewerVersion,
            Error::Blob(Fault::Mismatched) | Error::NoFactor => Self::Mismatched,
            Error::NotPositiveDefinite { .. } | Error::Imprecise { .. } | Error::NoiseTooSmall { .. } => {
                Self::Imprecise
            }
            Error::DependsOnPosition { .. } => Self::DependsOnPosition,
            Error::Full | Error::NonFinite | Error::InvalidParameter { .. } => Self::BadArgument,
        }
    }
}

/// A pointer that C passes values in. It may be null, and the answer may overwrite it.
pub type In<'a, T> = Option<&'a Cell<T>>;
/// A pointer that C wants an answer at.
pub type Out<'a, T> = Option<&'a Cell<MaybeUninit<T>>>;

/// What a pointer points to, or the error for a null one.
pub fn given<T>(pointer: Option<T>) -> Result<T> {
    pointer.ok_or(Error::NonFinite)
}

/// The number that a call gave, or the status of its error.
#[inline(always)]
pub fn code(call: impl FnOnce() -> Result<i32>) -> i32 {
    match call() {
        Ok(number) => number,
        // It is the only error of most tables, which then link no other status.
        Err(Error::NonFinite) => Status::BadArgument as i32,
        Err(error) => Status::from(error) as i32,
    }
}

/// The status of a call that gives nothing.
#[inline(always)]
pub fn done(call: impl FnOnce() -> Result) -> i32 {
    code(|| call().map(|()| Status::Done as i32))
}

/// Writes what `compute` makes of `x` to `out`.
#[inline(always)]
pub fn answer<X: Copy, T: Copy>(
    x: In<'_, X>,
    out: Out<'_, T>,
    is_outside: impl FnOnce(&X, &T) -> bool,
    compute: impl FnOnce(&X) -> Result<T>,
) -> i32 {
    code(
        #[inline(always)]
        || {
            let (x, out) = (given(x)?.get(), given(out)?);
            let answer = compute(&x)?;
            out.set(MaybeUninit::new(answer));
            Ok(if is_outside(&x, &answer) { Status::Outside } else { Status::Done } as i32)
        },
    )
}

/// Writes an inverse to `out`. It is outside if the input that it `settles_on` is, or if no input gives the wanted output.
#[inline(always)]
pub fn inverse<X: Copy, T, const INPUTS: usize>(
    x: In<'_, [X; INPUTS]>,
    along: usize,
    out: Out<'_, T>,
    is_outside: impl FnOnce(&[X; INPUTS]) -> bool,
    compute: impl FnOnce(&[X; INPUTS]) -> Result<Found<T>>,
    settles_on: impl FnOnce(&T) -> X,
) -> i32 {
    code(|| {
        let (mut x, out) = (given(x)?.get(), given(out)?);
        let Found { input, is_reached } = compute(&x)?;
        *given(x.get_mut(along))? = settles_on(&input);
        out.set(MaybeUninit::new(input));
        Ok(if !is_reached || is_outside(&x) { Status::Outside } else { Status::Done } as i32)
    })
}

/// The goal with this number in the header.
#[inline(always)]
pub fn goal(number: i32) -> Result<Goal> {
    given([Goal::Highest, Goal::Lowest].get(number as usize).copied())
}

/// The rule with this number in the header.
#[inline(always)]
pub fn rule<T: Copy>(number: i32, parameter: T) -> Result<Rule<T>> {
    given([Rule::Bound(parameter), Rule::Improvement(parameter)].get(number as usize).copied())
}

/// The pointers' worth of room that an opened unit takes in C's handle.
pub const fn unit_words(inputs: usize, outputs: usize) -> usize {
    8 + 4 * inputs + 5 * outputs
}
