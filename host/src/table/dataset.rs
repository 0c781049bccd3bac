//! Readings: inputs, targets and any known noise.

use std::collections::{HashMap, HashSet};

use super::Rows;
use crate::{Error, Result, limits};

/// Readings to fit a model to.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(crate) inputs: Rows,
    pub(crate) targets: Rows,
    pub(crate) noise: Option<Rows>,
    /// The inputs that are text and that nobody asked for. A fit keeps only those that help.
    pub(crate) optional: Vec<usize>,
    /// How many times as much a new reading varies as these do, if they are averages, and otherwise 1.
    pub(crate) wider: f64,
}

impl Dataset {
    /// `noise`, if it is given, is one column with the standard deviation of each reading of the first target.
    pub fn new(inputs: Rows, targets: Rows, noise: Option<Rows>) -> Result<Self> {
        limits::INPUTS.check(inputs.names.len())?;
        limits::OUTPUTS.check(targets.names.len())?;
        let parts = || [&inputs, &targets].into_iter().chain(&noise);
        let names: Vec<&String> = parts().flat_map(|part| &part.names).collect();
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name))
        {
            return Err(Error::Input(format!(
                "`{name}` names two of the chosen columns; each must be a different one"
            )));
        }
        if parts().any(|part| part.len() != inputs.len())
            || noise.as_ref().is_some_and(|noise| noise.names.len() != 1)
        {
            return Err(Error::Input(
                "the inputs, the targets and one column of noise must have the same rows".into(),
            ));
        }
        if let Some((noise, row)) = noise
            .as_ref()
            .and_then(|noise| Some((noise, noise.columns[0].iter().position(|&std| std < 0.0)?)))
        {
            let cause =
                kriglet::Error::InvalidParameter { name: "noise", range: kriglet::Range::NonNegative };
            return Err(noise.locate(Error::Row { row, cause }));
        }
        Ok(Self { inputs, targets, noise, optional: vec![], wider: 1.0 })
    }

    /// The inputs.
    pub fn inputs(&self) -> &Rows {
        &self.inputs
    }

    /// The targets, which are NaN where a row lacks one.
    pub fn targets(&self) -> &Rows {
        &self.targets
    }

    /// Whether the target is a class, and not a number.
    pub fn has_classes(&self) -> bool {
        !self.targets.labels(0).is_empty()
    }

    /// The readings without rows that are copies of others, if there are any: they would pass for proof that
    /// there is no noise. Equal rows stay where a coarse target makes it likely that real repeats coincide.
    pub(crate) fn without_copies(&self) -> Option<Self> {
        const UNLIKELY: f64 = 50.0;
        let key = |rows: &Rows, row: usize| {
            rows.columns.iter().map(|column| column[row].to_bits()).collect::<Vec<_>>()
        };
        let (mut firsts, mut repeats, mut kept, mut differing) =
            (HashMap::new(), HashSet::new(), vec![], vec![]);
        for row in 0..self.inputs.len() {
            let first = *firsts.entry(key(&self.inputs, row)).or_insert(row);
            if first == row {
                kept.push(row);
            } else if key(&self.targets, first) != key(&self.targets, row)
                && repeats.insert((first, key(&self.targets, row)))
            {
                kept.push(row);
                differing.push((first, row));
            }
        }
        let copies = self.inputs.len() - kept.len();
        if copies == 0 {
            return None;
        }
        // Repeats that differ by k steps of the target coincide about once in k times.
        let coincidences = |column: &Vec<f64>| {
            let mut sorted = column.clone();
            sorted.sort_by(f64::total_cmp);
            let gaps = sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
            let step = gaps.fold(f64::INFINITY, f64::min);
            differing.iter().map(|&(a, b)| (step / (column[a] - column[b]).abs()).min(1.0)).sum::<f64>()
        };
        let expected = self.targets.columns.iter().map(coincidences).fold(f64::INFINITY, f64::min);
        (copies as f64 > UNLIKELY * expected).then(|| self.select(&kept))
    }

    /// The same columns at these rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            inputs: self.inputs.select(rows),
            targets: self.targets.select(rows),
            noise: self.noise.as_ref().map(|noise| noise.select(rows)),
            optional: self.optional.clone(),
            wider: self.wider,
        }
    }

    /// The readings with only these of the optional inputs.
    pub(crate) fn opting_for(&self, wanted: &[usize]) -> Self {
        let is_kept = |column: &usize| wanted.contains(column) || !self.optional.contains(column);
        let inputs = self.inputs.only(&(0..self.inputs.names.len()).filter(is_kept).collect::<Vec<_>>());
        Self {
            inputs,
            targets: self.targets.clone(),
            noise: self.noise.clone(),
            optional: vec![],
            wider: self.wider,
        }
    }

    /// The number of values that the targets lack.
    pub(crate) fn gaps(&self) -> usize {
        self.targets.columns.iter().flatten().filter(|y| y.is_nan()).count()
    }

    /// The number of rows that have every output.
    pub fn complete_rows(&self) -> usize {
        self.rows_with(0..self.targets.names.len()).len()
    }

    /// The rows at which each of these outputs was read.
    pub(crate) fn rows_with(&self, outputs: std::ops::Range<usize>) -> Vec<usize> {
        let columns = &self.targets.columns[outputs];
        (0..self.inputs.len()).filter(|&row| columns.iter().all(|column| !column[row].is_nan())).collect()
    }

    /// The readings of one output.
    pub(crate) fn of_output(&self, output: usize) -> Self {
        let all = self.select(&self.rows_with(output..output + 1));
        Self { targets: all.targets.only(&[output]), ..all }
    }

    /// The rows that have every output, which are all that a device can learn from.
    pub(crate) fn complete(&self) -> Result<Self> {
        match self.rows_with(0..self.targets.names.len()) {
            rows if rows.is_empty() => Err(Error::Input("no row has every one of the outputs".into())),
            rows => Ok(self.select(&rows)),
        }
    }
}
