//! What only some exports can be asked: a classifier for a class, and a monotone model for its inverse.

use super::{Deployed, Outputs, centred};
use crate::classes::{Classified, squared_excess, to_probabilities};
use crate::form::Form;
use crate::form::grid::{Found, Grid, GridFloat};
use crate::number::{Lift, Number, Ranked, Working};
use crate::{Prediction, Result};

impl<Io, O, F, const INPUTS: usize, const D: usize, const OUTPUTS: usize>
    Deployed<'_, Io, O, F, INPUTS, D, OUTPUTS>
where
    Io: Ranked,
    O: Outputs<OUTPUTS>,
    F: Form<D, OUTPUTS>,
{
    /// The probabilities at `x`, where the outputs are [log-odds](crate::classes). `extents` has the middle of each
    /// input's readings and 1 over their span, or zeros for an input that is ignored.
    #[inline(always)]
    pub fn classify<const CLASSES: usize>(
        &self,
        extents: &[[Io; 2]; INPUTS],
        x: &[Io; INPUTS],
    ) -> Result<Classified<Io, CLASSES>> {
        const { assert!(CLASSES == OUTPUTS + 1, "there is an output for each class but the first") };
        let (lift, zero) = (<Io::Working as Lift<Io>>::lift, <Io::Working as Number>::of(0.0));
        let (mut shares, mut excess) = ([zero; CLASSES], zero);
        for (share, log_odds) in shares.iter_mut().skip(1).zip(O::listed::<Io>(self.mean(x)?)) {
            *share = lift(log_odds);
        }
        if self.is_outside(x) {
            // As a loop it takes less flash, and it seldom runs.
            for (&[middle, per_span], &x) in core::hint::black_box(&extents[..]).iter().zip(x) {
                excess = excess + squared_excess(lift(x), lift(middle), lift(per_span));
            }
        }
        to_probabilities(&mut shares, excess);
        let (mut answer, mut greatest) =
            (Classified { probabilities: [Io::ZERO; CLASSES], likeliest: 0 }, Io::ZERO);
        for (class, (probability, share)) in answer.probabilities.iter_mut().zip(shares).enumerate() {
            *probability = share.float();
            if greatest.rank() < probability.rank() {
                (answer.likeliest, greatest) = (class, *probability);
            }
        }
        Ok(answer)
    }
}

impl<T: GridFloat, O: Outputs<1>, const INPUTS: usize, const D: usize>
    Deployed<'_, T, O, Grid<'_, T, D>, INPUTS, D, 1>
{
    /// [`Grid::inverse`], where `along` is a place among the inputs that firmware passes.
    #[inline(always)]
    pub fn inverse<const DEVIATIONS: bool>(
        &self,
        x: &[T; INPUTS],
        along: usize,
    ) -> Result<Found<Prediction<T>>> {
        let used = self.columns.iter().position(|column| column.index == along).unwrap_or(D);
        self.form.inverse::<DEVIATIONS>(&centred(self.columns, x), used)
    }
}
