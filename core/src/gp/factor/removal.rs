//! Takes one reading out of a factor, in O(n²).
//!
//! The reading's column is rotated into the columns after it. Rotations keep each row's length, so this cannot
//! fail or overflow. A row changes only when an older reading leaves, which happens fewer than n times in its
//! life, so rounding does not build up however long a window runs.

use super::{Entry, Pivot, set_row, walk};
use crate::machine::PerPoint;
use crate::number::{Float, Lift, Working};

/// A removal under way. It takes each later row in turn, and moves it up by one.
pub(crate) struct Removal<T: Float, const CAPACITY: usize, const OUTPUTS: usize> {
    gone: usize,
    /// The rotation that each row so far has called for.
    turns: PerPoint<[T::Entry; 2], CAPACITY>,
    /// What is left of the removed reading's L⁻¹y.
    carries: [T::Working; OUTPUTS],
}

impl<T: Float, const CAPACITY: usize, const OUTPUTS: usize> Removal<T, CAPACITY, OUTPUTS> {
    /// Removes row `gone` from a factor and from L⁻¹y, whose last row is then stale.
    pub fn new(factor: &mut [T::Entry], whitened: &mut [[T; OUTPUTS]], gone: usize) -> Self {
        let carries = whitened.get(gone).copied().unwrap_or([T::ZERO; OUTPUTS]).map(Lift::lift);
        let mut removal = Self { gone, turns: PerPoint::new([Entry::ZERO; 2]), carries };
        let mut entries = PerPoint::<_, CAPACITY>::new(T::Entry::ZERO);
        for row in gone + 1..whitened.len() {
            let entries = entries.as_mut();
            let Some((&mut diagonal, &mut power)) =
                walk::<T, _>(factor, row, entries, |entry, copy| *copy = *entry)
            else {
                break;
            };
            let pivot = Pivot { diagonal, power: power.into() };
            if let Some([above, own]) = whitened.get_mut(row - 1..=row) {
                *above = removal.move_up(factor, row, entries, pivot, *own);
            }
        }
        removal
    }

    /// Writes what was row number `row` one place higher, and gives its new L⁻¹y.
    #[inline(never)]
    pub fn move_up(
        &mut self,
        factor: &mut [T::Entry],
        row: usize,
        entries: &mut [T::Entry],
        mut pivot: Pivot<T::Entry>,
        mut whitened: [T; OUTPUTS],
    ) -> [T; OUTPUTS] {
        let (Some([first, later @ ..]), Some([turns @ .., own])) =
            (entries.get_mut(self.gone..row), self.turns.as_mut().get_mut(self.gone..row))
        else {
            return whitened;
        };
        let (mut carry, mut slot) = (*first, first);
        for (entry, &turn) in later.iter_mut().zip(&*turns) {
            *slot = *entry;
            slot.rotate(&mut carry, turn);
            slot = entry;
        }
        *own = pivot.diagonal.absorb(carry);
        let [cos, sin]: [T::Working; 2] = own.map(|part| part.value(-T::Entry::ROW));
        set_row::<T, _>(factor, row - 1, entries, |entry| entry, pivot);
        for (value, carry) in whitened.iter_mut().zip(&mut self.carries) {
            let old: T::Working = Lift::lift(*value);
            (*value, *carry) = ((cos * old + sin * *carry).float(), cos * *carry - sin * old);
        }
        whitened
    }
}
