//! One unit's calibration, in firmware whose golden model is a table.

use super::{Deployed, Outputs};
use crate::blob::{Blob, Version};
use crate::form::Form;
use crate::form::table::{Arithmetic, Pieces, Shape, Table};
use crate::number::Ranked;
use crate::{Error, Prediction, Result};

/// Answers from a blob that holds a kernel sum. As pointers, they take flash only in firmware that names them.
#[derive(Debug)]
pub struct SumReader<X, M, P> {
    /// Such a blob must carry one of these.
    pub fingerprints: [u32; 2],
    /// Checks the sizes in a blob.
    pub check: fn(Blob<'_>) -> Result,
    /// Its means.
    pub mean: fn(Blob<'_>, &X) -> Result<M>,
    /// Its predictions.
    pub predict: fn(Blob<'_>, &X) -> Result<P>,
}

/// A blob that has passed its checks. `T` is the pieces of a table, and `R` a [`SumReader`].
#[derive(Debug)]
pub struct Unit<'a, T, R> {
    blob: Blob<'a>,
    form: core::result::Result<T, &'a R>,
}

/// A unit's table. Its words come from outside the firmware, so its answers are checked.
struct Foreign<T>(T);

impl<T: Form<D, OUTPUTS, Float: Ranked>, const D: usize, const OUTPUTS: usize> Form<D, OUTPUTS>
    for Foreign<T>
{
    type Float = T::Float;

    #[inline(always)]
    fn means(&self, x: &[T::Float; D]) -> Result<[T::Float; OUTPUTS]> {
        let means = self.0.means(x)?;
        if means.iter().all(|mean| mean.has_finite_bits()) { Ok(means) } else { Err(Error::NonFinite) }
    }

    #[inline(always)]
    fn predictions(&self, x: &[T::Float; D]) -> Result<[Prediction<T::Float>; OUTPUTS]> {
        let answers = self.0.predictions(x)?;
        let is_finite = |&Prediction { mean, std, latent_std }: &Prediction<T::Float>| {
            mean.has_finite_bits() && std.has_finite_bits() && latent_std.has_finite_bits()
        };
        if answers.iter().all(is_finite) { Ok(answers) } else { Err(Error::NonFinite) }
    }
}

type Golden<'a, Io, O, A, S, const INPUTS: usize, const D: usize, const OUTPUTS: usize> =
    Deployed<'a, Io, O, Table<'a, A, S, D, OUTPUTS>, INPUTS, D, OUTPUTS>;

impl<'a, Io, A, M, P, const INPUTS: usize, const D: usize, const OUTPUTS: usize>
    Unit<'a, Pieces<'a, A, D, OUTPUTS>, SumReader<[Io; INPUTS], M, P>>
where
    Io: Ranked,
    A: Arithmetic,
{
    /// Checks a blob, which is a table of the shape `S` with this `fingerprint`, or else one that `sums` reads.
    #[inline(always)]
    pub fn open<S: Shape<D>>(
        bytes: &'a [u8],
        fingerprint: u32,
        sums: Option<&'a SumReader<[Io; INPUTS], M, P>>,
    ) -> Result<Self> {
        let blob = Blob::open(bytes)?;
        let form = match sums
            .filter(|sums| sums.fingerprints.iter().any(|&own| blob.require(Version::Sum, own).is_ok()))
        {
            Some(sums) => (sums.check)(blob).map(|()| Err(sums))?,
            None => Ok(Pieces::read::<S>(blob.require(Version::Table, fingerprint)?.body)?),
        };
        Ok(Self { blob, form })
    }

    /// The blob that it is read from.
    pub fn blob(&self) -> Blob<'a> {
        self.blob
    }

    /// This unit's expected value at `x`.
    #[inline(always)]
    pub fn mean<O, S>(
        &self,
        golden: &Golden<'_, Io, O, A, S, INPUTS, D, OUTPUTS>,
        x: &[Io; INPUTS],
    ) -> Result<M>
    where
        O: Outputs<OUTPUTS, Each<Io> = M>,
        S: Shape<D>,
    {
        match &self.form {
            Ok(pieces) => golden.with(Foreign(Table { pieces, ..golden.form })).mean(x),
            Err(sums) => (sums.mean)(self.blob, x),
        }
    }

    /// This unit's expected value at `x`, and both standard deviations.
    #[inline(always)]
    pub fn predict<O, S>(
        &self,
        golden: &Golden<'_, Io, O, A, S, INPUTS, D, OUTPUTS>,
        x: &[Io; INPUTS],
    ) -> Result<P>
    where
        O: Outputs<OUTPUTS, Each<Prediction<Io>> = P>,
        S: Shape<D>,
    {
        match &self.form {
            Ok(pieces) => golden.with(Foreign(Table { pieces, ..golden.form })).predict(x),
            Err(sums) => (sums.predict)(self.blob, x),
        }
    }
}
