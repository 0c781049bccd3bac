//! Text columns as inputs: the order of their labels, and whether they help.

use super::Model;
use crate::Result;
use crate::expr::Expr;
use crate::fit::{self, Options};
use crate::spread::median;
use crate::table::Dataset;

const ROWS: usize = 400;

/// The readings with each category's labels in the order of their typical readings, if there are any categories.
/// A kernel sees a label's place, so labels that behave alike should be neighbours.
pub fn ordered(data: &Dataset) -> Result<Option<Dataset>> {
    let mut ordered = None;
    for column in (0..data.inputs.names().len()).filter(|&column| !data.inputs.labels(column).is_empty()) {
        let typical = |(place, label): (usize, &String)| {
            let rows = data.inputs.columns()[column].iter().zip(&data.targets.columns()[0]);
            (
                median(&rows.filter(|row| *row.0 == place as f64).map(|row| *row.1).collect::<Vec<_>>()),
                label.clone(),
            )
        };
        let mut labels: Vec<(f64, String)> =
            data.inputs.labels(column).iter().enumerate().map(typical).collect();
        labels.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
        let labels: Vec<String> = labels.into_iter().map(|label| label.1).collect();
        ordered.get_or_insert_with(|| data.clone()).inputs.relabel(column, &labels)?;
    }
    Ok(ordered)
}

/// Those of the optional inputs that help a stationary model by more than chance would, taken one at a time.
pub fn helpful(data: &Dataset, seed: u64) -> Result<Vec<usize>> {
    if data.optional.is_empty() {
        return Ok(vec![]);
    }
    let options = Options {
        kernel: Some(Expr::name("matern52")),
        starts: Some(2),
        one_kernel: true,
        seed,
        ..Options::default()
    };
    let likelihood = |wanted: &[usize]| {
        let of_output = |output: usize| {
            let own = data.of_output(output);
            let own = own.select(&fit::subset_with_extremes(&own.inputs, ROWS, seed)).opting_for(wanted);
            let varies = own.inputs.columns().iter().any(|column| column.iter().any(|&x| x != column[0]));
            Ok(if varies {
                Model::learn(&own, &options)?.summary().log_marginal_likelihood
            } else {
                f64::MIN
            })
        };
        (0..data.targets.names().len()).map(of_output).sum::<Result<f64>>()
    };
    let (mut chosen, mut so_far) = (Vec::new(), likelihood(&[])?);
    loop {
        let with = |&column: &usize| {
            // The labels were ordered by the readings, which alone gains about half a nat for each.
            let (with, price) = (
                likelihood(&[&chosen[..], &[column]].concat())?,
                2.0 + data.inputs.labels(column).len() as f64,
            );
            Ok((with - price, with, column))
        };
        let others = data.optional.iter().filter(|column| !chosen.contains(column));
        let best =
            others.map(with).collect::<Result<Vec<_>>>()?.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        match best.filter(|best| best.0 > so_far) {
            Some((_, with, column)) => {
                so_far = with;
                chosen.push(column);
            }
            None => return Ok(chosen),
        }
    }
}
