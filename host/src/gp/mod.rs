//! Gram matrices and GPs of any size, computed by the core's kernel code.

mod adapt;
mod average;
mod batch;
mod covariance;
mod dense;
mod filter;
mod frame;
mod posterior;
mod prior;
mod replay;

pub(crate) use adapt::{Information, JITTER};
pub(crate) use average::{Average, mixed};
pub(crate) use batch::{BOUNDLESS, Batch};
pub(crate) use covariance::{Adjoints, Against, Points};
pub(crate) use dense::{cholesky, factor_and_inverse, invert_lower, lower_part, product, square_of_lower};
pub(crate) use filter::Filter;
pub(crate) use frame::{Frame, LOG_ODDS_STD};
pub(crate) use posterior::{Answers, Posterior, WeightedPoints};
pub(crate) use prior::{Learner, Prior, Spec};
pub(crate) use replay::{Replay, ReplayedPrior};

use faer::Mat;
use kriglet::number::Float;

use crate::catalogue::{Axis, List};
use crate::expr::Expr;
use crate::table::Rows;
use crate::{Error, Result, limits};

/// A kernel with all its values given, on named inputs.
///
/// ```
/// use kriglet_host::{gp::Kernel, table::Rows};
///
/// let points = Rows::new(&["t"], &[[0.0], [1.0]])?;
/// let gram = Kernel::new(&"2 * rbf(lengthscale=1)".parse()?, &points)?.gram(&points)?;
/// assert!((gram[0][1] - 2.0 * (-0.5f64).exp()).abs() < 1e-15);
/// # Ok::<(), kriglet_host::Error>(())
/// ```
pub struct Kernel {
    prior: Prior,
}

impl Kernel {
    /// Builds the kernel for inputs like `near`. It works anywhere, and keeps most digits there.
    pub fn new(expr: &Expr, near: &Rows) -> Result<Self> {
        limits::INPUTS.check(near.names().len())?;
        let used = near
            .columns()
            .iter()
            .map(|column| Frame::origin(&Axis::new(column.clone())))
            .enumerate()
            .collect();
        Ok(Self {
            prior: Prior::new(
                &Spec::of_kernel(expr),
                Frame { columns: near.names().to_vec(), used, knees: vec![], is_log_odds: false },
            )?,
        })
    }

    fn matrix(&self, rows: &Rows) -> Result<Mat<f64>> {
        limits::EXACT_POINTS.check(rows.len())?;
        let points = self.prior.points(&[], self.prior.frame.select(rows)?.as_ref()).checked()?;
        let mut gram = Mat::zeros(rows.len(), rows.len());
        self.prior.lower_gram(&[], &points, gram.as_mut());
        let overflow = gram.col_iter().position(|column| !column.is_all_finite());
        overflow.map_or(Ok(gram), |row| Err(Error::Row { row, cause: kriglet::Error::NonFinite }))
    }

    /// The covariance of each pair of rows.
    pub fn gram(&self, rows: &Rows) -> Result<Vec<Vec<f64>>> {
        let lower = self.matrix(rows)?;
        Ok((0..rows.len()).map(|i| (0..rows.len()).map(|j| lower[(i.max(j), i.min(j))]).collect()).collect())
    }

    /// The same matrix as the chip computes it in `T`, with the core's primitives for that type.
    pub fn gram_in<T: Float>(&self, rows: &Rows) -> Result<Vec<Vec<T>>> {
        let (x, kernel) = (self.prior.frame.select(rows)?, Replay::<T>::new(&self.prior));
        let inputs: Vec<List<T>> =
            x.row_iter().map(|row| List(row.iter().map(|&x| T::of(x)).collect())).collect();
        let row = |(row, a)| {
            inputs
                .iter()
                .map(|b| kriglet::Kernel::covariance(&kernel, a, b))
                .collect::<Result<_, _>>()
                .map_err(|cause| Error::Row { row, cause })
        };
        inputs.iter().enumerate().map(row).collect()
    }

    /// The kernel as a core one in `T`, for tests of the core's own GPs. It measures inputs from an origin near `near`.
    #[doc(hidden)]
    pub fn replayed<T: Float>(&self) -> impl kriglet::Kernel<Input: kriglet::vector::Input<Item = T>> + Copy {
        Replay::<T>::new(&self.prior)
    }

    /// Random functions from the prior, each as its values at the rows.
    pub fn sample(&self, rows: &Rows, count: usize, seed: u64) -> Result<Vec<Vec<f64>>> {
        let gram = self.matrix(rows)?;
        let variances: Vec<f64> = gram.diagonal().column_vector().iter().copied().collect();
        dense::draw(&gram, &variances, count, seed)
    }
}
