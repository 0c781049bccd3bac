//! The dense algebra that the host needs, on faer. All of it is single-threaded, so that results do not
//! depend on the number of threads; work is shared out at a higher level.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::prelude::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use kriglet::warp::{Curve, Probit};
use rand::{RngExt, SeedableRng, distr::Open01};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Error, Result};

/// The shares of each point's variance that are added in turn until a matrix can be factored.
pub const JITTERS: [f64; 5] = [0.0, 1e-12, 1e-10, 1e-8, 1e-6];

/// Up to this size, faer's triangular products spend longer on their small diagonal blocks than plain
/// products by strips spend on zeros.
const SMALL: usize = 320;
const STRIP: usize = 24;

/// Overwrites a lower triangle with its Cholesky factor, or names the row at which there is none.
pub fn cholesky(matrix: MatMut<'_, f64>) -> Result<(), usize> {
    let mut scratch =
        MemBuffer::new(cholesky_in_place_scratch::<f64>(matrix.nrows(), Par::Seq, Default::default()));
    match cholesky_in_place(
        matrix,
        Default::default(),
        Par::Seq,
        MemStack::new(&mut scratch),
        Default::default(),
    ) {
        Ok(_) => Ok(()),
        Err(LltError::NonPositivePivot { index }) => Err(index),
    }
}

/// Writes the lower triangle of L⁻¹. `inverse` must be zero above its diagonal, and stays so.
pub fn invert_lower(mut inverse: MatMut<'_, f64>, lower: MatRef<'_, f64>) {
    let size = lower.nrows();
    if size > SMALL || size <= STRIP {
        return invert_lower_triangular(inverse, lower, Par::Seq);
    }
    let mut scratch = Mat::zeros(size, STRIP);
    for start in (0..size).step_by(STRIP).rev() {
        let (end, width) = (size.min(start + STRIP), STRIP.min(size - start));
        let (mut corner, _, beneath, rest) =
            inverse.rb_mut().get_mut(start.., start..).split_at_mut(width, width);
        invert_lower_triangular(corner.rb_mut(), lower.get(start..end, start..end), Par::Seq);
        let mut scratch = scratch.get_mut(..size - end, ..width);
        matmul(scratch.rb_mut(), Accum::Replace, lower.get(end.., start..end), corner, -1.0, Par::Seq);
        multiply_by_lower(beneath, rest.as_ref(), scratch.as_ref());
    }
}

fn multiply_by_lower(mut product: MatMut<'_, f64>, lower: MatRef<'_, f64>, other: MatRef<'_, f64>) {
    for start in (0..lower.nrows()).step_by(STRIP) {
        let end = lower.nrows().min(start + STRIP);
        matmul(
            product.rb_mut().get_mut(start..end, ..),
            Accum::Replace,
            lower.get(start..end, ..end),
            other.get(..end, ..),
            1.0,
            Par::Seq,
        );
    }
}

/// A copy with zeros above the diagonal, where a factorisation leaves whatever was there.
pub fn lower_part(matrix: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| if j <= i { matrix[(i, j)] } else { 0.0 })
}

/// The Cholesky factor of a matrix, of which only the lower triangle is read, and that factor's inverse.
pub fn factor_and_inverse(mut matrix: Mat<f64>) -> Result<(Mat<f64>, Mat<f64>)> {
    cholesky(matrix.as_mut()).map_err(|point| kriglet::Error::NotPositiveDefinite { point })?;
    let mut inverse = Mat::zeros(matrix.nrows(), matrix.nrows());
    invert_lower(inverse.as_mut(), matrix.as_ref());
    Ok((lower_part(matrix.as_ref()), inverse))
}

/// Writes the lower triangle of LᵀL, and perhaps some of the upper. `lower` must be zero above its diagonal.
pub fn square_of_lower(mut square: MatMut<'_, f64>, lower: MatRef<'_, f64>) {
    use BlockStructure::{TriangularLower, TriangularUpper};
    let size = lower.nrows();
    if size > SMALL {
        return triangular::matmul(
            square,
            TriangularLower,
            Accum::Replace,
            lower.transpose(),
            TriangularUpper,
            lower,
            TriangularLower,
            1.0,
            Par::Seq,
        );
    }
    for start in (0..size).step_by(STRIP) {
        let (end, below) = (size.min(start + STRIP), lower.get(start.., ..));
        matmul(
            square.rb_mut().get_mut(start..end, ..end),
            Accum::Replace,
            below.get(.., start..end).transpose(),
            below.get(.., ..end),
            1.0,
            Par::Seq,
        );
    }
}

pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    let mut product = Mat::zeros(a.nrows(), b.ncols());
    matmul(product.as_mut(), Accum::Replace, a, b, 1.0, Par::Seq);
    product
}

/// Draws from a centred normal distribution, given the lower triangle of its covariance. Any jitter is a
/// share of `variances`.
pub fn draw(covariance: &Mat<f64>, variances: &[f64], count: usize, seed: u64) -> Result<Vec<Vec<f64>>> {
    let size = covariance.nrows();
    let factored = JITTERS[1..].iter().find_map(|jitter| {
        let mut factor = covariance.clone();
        (0..size).for_each(|i| factor[(i, i)] += jitter * variances[i] + f64::MIN_POSITIVE);
        cholesky(factor.as_mut()).ok().map(|()| factor)
    });
    let factor = factored
        .ok_or_else(|| Error::Fit("the covariance at these points is not positive semi-definite".into()))?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut one = || {
        let normals = (0..size)
            .map(|_| Curve::<f64>::at(&Probit, rng.sample::<f64, _>(Open01)))
            .collect::<Result<Vec<_>, _>>()?;
        Ok((0..size).map(|i| (0..=i).map(|j| factor[(i, j)] * normals[j]).sum()).collect())
    };
    (0..count).map(|_| one()).collect()
}
