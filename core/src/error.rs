//! What can go wrong, and the ranges that parameters must lie in.

use core::fmt;

use crate::blob::Fault;
use crate::number::{Number, Real};

/// A result whose error is an [`Error`].
pub type Result<T = ()> = core::result::Result<T, Error>;

/// Why a call failed. A failed call changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The parts of a GP do not fit together, because its memory was never set up or has been overwritten.
    Damaged,
    /// The storage, or a buffer that the caller passed, has no room left.
    Full,
    /// A value is NaN or infinite, or overflows the number type on its way through the kernel.
    NonFinite,
    /// A parameter is outside its valid range.
    InvalidParameter {
        /// The parameter, as the constructor calls it.
        name: &'static str,
        /// What it must be.
        range: Range,
    },
    /// An input is outside the domain of a warp or a kernel.
    OutsideDomain {
        /// The function that has no value there.
        of: &'static str,
        /// What its argument must be.
        domain: Range,
    },
    /// The covariance stops being positive definite at a reading: with this little noise, the earlier
    /// readings already determine it.
    NotPositiveDefinite {
        /// The reading's index, from 0.
        point: usize,
    },
    /// With this reading, rounding would no longer be small beside the error bars. Use `f64`, allow more
    /// noise, or take an offset off the inputs.
    Imprecise {
        /// The reading's index, from 0.
        point: usize,
    },
    /// The noise is so small beside the kernel's standard deviation that rounding would swamp the error bars. In
    /// `f32` the least is 0.8% of it.
    NoiseTooSmall {
        /// What to do about it.
        remedy: &'static str,
    },
    /// The model was exported for its mean alone, and has no factor to work out a variance from.
    NoFactor,
    /// A binary posterior or saved state failed its checks.
    Blob(Fault),
    /// The origin cannot be shifted, because the kernel, the noise or a mean changes along an input.
    DependsOnPosition {
        /// That input's index, from 0.
        input: usize,
    },
}

impl Error {
    pub(crate) const NO_SUCH_INPUT: Self = Self::InvalidParameter { name: "input", range: Range::InputIndex };
    pub(crate) const NO_SUCH_OUTPUT: Self =
        Self::InvalidParameter { name: "output", range: Range::OutputIndex };
}

/// The values that a parameter or an input may take. Every range excludes NaN and the infinities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Range {
    /// Any finite value.
    Finite,
    /// Above 0.
    Positive,
    /// 0 or above.
    NonNegative,
    /// 1 or above.
    AtLeastOne,
    /// From 0 to 1, both included.
    ClosedUnit,
    /// Between 0 and 1, both excluded.
    OpenUnit,
    /// Above 0, up to and including 1.
    UpToOne,
    /// Above 0, up to and including 100.
    UpToHundred,
    /// Exactly 0 or 1.
    ZeroOrOne,
    /// Each value above the one before it.
    Increasing,
    /// A symmetric matrix with no negative eigenvalue.
    SemiDefinite,
    /// At least −1/(2ℓ²), for the longest length-scale ℓ of an `rbf`.
    WithinRbf,
    /// The index of an input.
    InputIndex,
    /// The index of an output.
    OutputIndex,
    /// The index of a reading.
    ReadingIndex,
    /// A list of the length that the other arguments call for.
    MatchingLength,
    /// The index of an input along which the model is monotone.
    MonotoneInput,
}

impl Range {
    /// Whether a value is in the range. The ranges that relate several values ask only that it be finite.
    #[inline(always)]
    pub fn contains<T: Real>(self, value: T) -> bool {
        value.is_finite() && self.admits(value)
    }

    /// The same, for a value that is known to be finite.
    #[inline(always)]
    pub(crate) fn admits<T: Number + PartialOrd>(self, value: T) -> bool {
        let (zero, one) = (T::of(0.0), T::of(1.0));
        match self {
            Self::Positive => value > zero,
            Self::NonNegative => value >= zero,
            Self::AtLeastOne => value >= one,
            Self::ClosedUnit => value >= zero && value <= one,
            Self::OpenUnit => value > zero && value < one,
            Self::UpToOne => value > zero && value <= one,
            Self::UpToHundred => value > zero && value <= T::of(100.0),
            Self::ZeroOrOne => value == zero || value == one,
            _ => true,
        }
    }

    /// Refuses the parameter `name` unless each of its values is in the range.
    pub fn check<T: Real>(self, name: &'static str, values: impl AsRef<[T]>) -> Result {
        let values = values.as_ref();
        let ordered = self != Self::Increasing || values.is_sorted_by(|low, high| low < high);
        self.require(name, ordered && values.iter().all(|&value| self.contains(value)))
    }

    /// Refuses the parameter `name`, citing this range, unless `holds`.
    pub fn require(self, name: &'static str, holds: bool) -> Result {
        if holds { Ok(()) } else { Err(Error::InvalidParameter { name, range: self }) }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Finite => "finite",
            Self::Positive => "positive (> 0) and finite",
            Self::NonNegative => "non-negative (>= 0) and finite",
            Self::AtLeastOne => "at least 1",
            Self::ClosedUnit => "in [0, 1]",
            Self::OpenUnit => "in (0, 1)",
            Self::UpToOne => "in (0, 1]",
            Self::UpToHundred => "in (0, 100]",
            Self::ZeroOrOne => "0 or 1",
            Self::Increasing => "strictly increasing",
            Self::SemiDefinite => "symmetric and positive semi-definite",
            Self::WithinRbf => "at least -1/(2 lengthscale^2), for the longest lengthscale of the rbf",
            Self::InputIndex => "the index of an input",
            Self::OutputIndex => "the index of an output",
            Self::MonotoneInput => "the index of an input along which the model is monotone",
            Self::ReadingIndex => "the index of a reading",
            Self::MatchingLength => "of the length that the other arguments call for",
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotABlob => "are not a blob or saved state, as with erased flash",
            Self::Misaligned => "do not start on a multiple of 8 bytes",
            Self::Truncated => "are fewer than their header says",
            Self::Corrupt => "have a wrong checksum or size",
            Self::Version => "are from a newer release",
            Self::Mismatched => "were made for another model or number format",
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => f.write_str("the storage is full"),
            Self::NonFinite => f.write_str("a value is not finite, or overflows in the kernel"),
            Self::InvalidParameter { name, range } => write!(f, "`{name}` must be {range}"),
            Self::OutsideDomain { of, domain } => {
                write!(f, "outside the domain of `{of}`, whose argument must be {domain}")
            }
            Self::NotPositiveDefinite { point } => {
                write!(f, "the covariance is not positive definite at point {point}; allow more noise")
            }
            Self::Blob(fault) => write!(f, "the stored bytes {fault}"),
            Self::NoiseTooSmall { remedy } => write!(f, "the noise is too small beside the kernel; {remedy}"),
            Self::Damaged => f.write_str("the GP's memory was never set up, or has been overwritten"),
            Self::DependsOnPosition { input } => {
                write!(
                    f,
                    "the model depends on position along input {input}, so its origin cannot be shifted"
                )
            }
            Self::NoFactor => f.write_str("the model was exported for its mean alone"),
            Self::Imprecise { point } => {
                write!(
                    f,
                    "the number type is too narrow at point {point}; use f64, more noise or smaller inputs"
                )
            }
        }
    }
}

impl core::error::Error for Error {}
