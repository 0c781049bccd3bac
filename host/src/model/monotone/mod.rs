//! A model whose mean never falls, or never rises, along some inputs.
//!
//! The GP's mean is moved to the nearest monotone one, and held on a grid. The grid is then the model: the host and every
//! chip answer from it with the same code, so the guarantee and the inverse are the same on all.

pub(crate) mod grid;
mod isotonic;
mod lattice;

use faer::MatRef;
use grid::{Asked, Grid};
pub(crate) use lattice::Lattice;

use super::{Answer, Model};
use crate::expr::rounded;
use crate::fit::Direction;
use crate::gp::Answers;
use crate::table::{self, Dataset, Rows, Table};
use crate::{Error, Result, Special};

const MOST_INPUTS: usize = 3;
/// The most that a grid's arrays take when there is no budget.
pub(crate) const USUAL_BYTES: usize = 24 << 10;

/// The size of the arrays of a grid of this shape, whose floats take `word` bytes.
pub(crate) fn bytes(shape: &[usize], mean_only: bool, word: usize) -> usize {
    2 * word * shape.iter().sum::<usize>() + shape.iter().product::<usize>() * if mean_only { 4 } else { 8 }
}

/// Refuses what no grid can hold, before any time goes into a fit.
pub(super) fn check(data: &Dataset, wanted: &[(String, Direction)]) -> Result<()> {
    let columns = wanted.iter().map(|(name, _)| table::find(data.inputs.names(), name).map_err(Error::Input));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let varies = |column: &usize| {
        data.inputs.columns()[*column].iter().any(|&x| x != data.inputs.columns()[*column][0])
    };
    let certain =
        (0..data.inputs.names().len()).filter(|column| !data.optional.contains(column)).filter(varies);
    Special::Monotone.refuse(&[
        (data.targets.names().len() > 1, "have several outputs, so fit one at a time"),
        (certain.count() > MOST_INPUTS, "be guaranteed with more than three inputs"),
        (
            columns.iter().any(|&column| !data.inputs.labels(column).is_empty()),
            "go along labels, which have no order",
        ),
        (!columns.iter().all(varies), "go along an input that never changes"),
        (
            columns.iter().enumerate().any(|(at, column)| columns[..at].contains(column)),
            "have two directions for one input",
        ),
    ])
}

impl Model {
    /// The inputs along which the mean is guaranteed to be monotone, by their places among all the inputs.
    pub fn monotone(&self) -> Vec<(usize, Direction)> {
        let directions = self.grid().into_iter().flat_map(|grid| &grid.directions);
        let named = |(used, &sign): (&(usize, f64), &i32)| {
            (sign != 0)
                .then_some((used.0, if sign > 0 { Direction::Increasing } else { Direction::Decreasing }))
        };
        self.posterior.prior.frame.used.iter().zip(directions).filter_map(named).collect()
    }

    pub(crate) fn grid(&self) -> Option<&Grid> {
        self.contents.grid.as_ref()
    }

    /// The monotone answers that this GP's grids are picked from, unless its readings contradict them.
    pub(crate) fn lattice(&self, wanted: &[(String, Direction)]) -> Result<Lattice> {
        let (used, mut directions) = (&self.posterior.prior.frame.used, vec![0; self.used_inputs()]);
        Special::Monotone
            .refuse(&[(used.len() > MOST_INPUTS, "be guaranteed with more than three inputs")])?;
        for (name, direction) in wanted {
            let column = table::find(&self.input_names(), name).map_err(Error::Input)?;
            used.iter()
                .zip(&mut directions)
                .filter(|(used, _)| used.0 == column)
                .for_each(|(_, sign)| *sign = *direction as i32);
        }
        let lattice = Lattice::new(self, directions)?;
        // The grid that judges the readings is one that nothing has made coarser.
        let (finest, readings) = (self.with_grid(lattice.grid(usize::MAX, true)?), self.readings());
        let (free, held) = (self.predict(&readings.inputs)?, finest.predict(&readings.inputs)?);
        let least_noise = 1e-4 * crate::catalogue::Axis::new(readings.targets.columns()[0].clone()).std;
        let excess = |((free, held), y): ((&Answer, &Answer), &f64)| {
            let (free, held) = (free.outputs[0], held.outputs[0]);
            let noise = free.std.max(least_noise);
            ((y - held.mean) / noise).powi(2) - ((y - free.mean) / noise).powi(2)
        };
        let excess: Vec<f64> =
            free.iter().zip(&held).zip(&readings.targets.columns()[0]).map(excess).collect();
        if excess.iter().sum::<f64>() <= 25.0 + 0.1 * excess.len() as f64 {
            return Ok(lattice);
        }
        let row = crate::spread::least(excess.iter().map(|excess| -excess));
        let claims = wanted.iter().map(|(name, direction)| direction.claim(&self.outputs()[0].name, name));
        Err(Error::Fit(format!(
            "the readings contradict that {}: at {} it reads {}, where the nearest such curve gives {} and the noise is about {}",
            claims.collect::<Vec<_>>().join(" and "),
            readings.inputs.values(row),
            rounded(readings.targets.columns()[0][row], 5),
            rounded(held[row].outputs[0].mean, 5),
            rounded(free[row].outputs[0].std, 2),
        )))
    }

    pub(crate) fn with_grid(&self, grid: Grid) -> Self {
        let mut model = self.clone();
        model.contents.grid = Some(grid);
        model
    }

    /// This GP, made monotone as is `wanted`.
    pub(super) fn made_monotone(self, wanted: &[(String, Direction)]) -> Result<Self> {
        if wanted.is_empty() {
            return Ok(self);
        }
        Ok(self.with_grid(self.lattice(wanted)?.grid(USUAL_BYTES, false)?))
    }

    /// The grid's answers, if there is one, at inputs as the GPs take them.
    pub(super) fn grid_answers(&self, x: MatRef<'_, f64>) -> Option<Vec<Answers>> {
        let origins: Vec<f64> = self.posterior.prior.frame.used.iter().map(|used| used.1).collect();
        let grid = self.grid()?.load::<f64>(&origins).expect("the grid was checked when the model was built");
        let answer = |x: faer::RowRef<'_, f64>| {
            Ok(vec![grid.answer(&Vec::from_iter(x.iter().copied()), Asked::Prediction)?])
        };
        Some(x.row_iter().map(answer).collect())
    }

    /// The place among all the inputs of the monotone one with this name.
    pub fn monotone_input(&self, name: &str) -> Result<usize> {
        let column = table::find(&self.input_names(), name).map_err(Error::Input)?;
        let is_monotone = self.monotone().iter().any(|own| own.0 == column);
        let refusal = || {
            Error::Input(format!(
                "the model was not fitted as monotone along `{name}`, so it has no inverse there"
            ))
        };
        is_monotone.then_some(column).ok_or_else(refusal)
    }

    /// Reads the columns that [`invert`](Self::invert) takes from a table: the output's, in place of the input `along`.
    pub fn inverse_queries(&self, table: &Table, along: usize) -> Result<Rows> {
        let mut names = self.columns_in(table, 0);
        let sought = self.inputs().get(along).map(|input| &input.name);
        names
            .iter_mut()
            .filter(|name| Some(&**name) == sought)
            .for_each(|name| name.clone_from(&self.outputs()[0].name));
        self.read(table, &names, None, 0..0)
    }

    /// Such rows, with the output's column under the name of the input that it stands in for.
    pub(crate) fn in_place_of(&self, queries: &Rows, along: usize) -> Result<Rows> {
        let sought = &self
            .inputs()
            .get(along)
            .ok_or_else(|| Error::Input(format!("the model has no input {along}")))?
            .name;
        self.monotone_input(sought)?;
        let others: Vec<usize> =
            (0..queries.names().len()).filter(|&column| queries.names()[column] != *sought).collect();
        queries.only(&others).renamed(&self.outputs()[0].name, sought)
    }

    /// For each row of the output and the other inputs, the value of the input `along` at which the mean is that output.
    pub fn invert(&self, queries: &Rows, along: usize) -> Result<Vec<Answer>> {
        let (rows, used) =
            (self.full_rows(&self.in_place_of(queries, along)?)?, &self.posterior.prior.frame.used);
        let grid = self
            .grid()
            .and_then(|grid| grid.load::<f64>(&vec![0.0; used.len()]))
            .expect("a monotone model has a grid");
        let asked = Asked::Inverse(used.partition_point(|used| used.0 < along));
        let answer = |(row, mut x): (usize, Vec<f64>)| {
            let found = grid.found(&Vec::from_iter(used.iter().map(|used| x[used.0])), asked);
            let found = found.map_err(|cause| queries.locate(Error::Row { row, cause }))?;
            x[along] = found.input.mean;
            let outside = x.iter().zip(self.inputs()).any(|(x, input)| !(input.low..=input.high).contains(x));
            Ok(Answer { outputs: vec![found.input], outside: outside || !found.is_reached })
        };
        rows.into_iter().enumerate().map(answer).collect()
    }
}
