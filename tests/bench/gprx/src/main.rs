//! Times gprx on a table, and prints what `host/benches/speed.rs` prints.

use std::error::Error;

use gprx::kernel::{ConstantKernel, KernelSpec, MaternArdKernel, MaternNu};
use gprx::{GaussianLikelihood, Gpr};

#[path = "../../timing.rs"]
mod timing;

fn main() -> Result<(), Box<dyn Error>> {
    let text = std::fs::read_to_string(std::env::args().nth(1).ok_or("give a table")?)?;
    let rows: Vec<Vec<f64>> = text
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(str::parse).collect())
        .collect::<Result<_, _>>()?;
    let (count, inputs) = (rows.len(), rows[0].len() - 1);
    let columns: Vec<f64> = (0..=inputs).flat_map(|column| rows.iter().map(move |row| row[column])).collect();
    let (x, y) = columns.split_at(count * inputs);

    let kernel = KernelSpec::from(ConstantKernel::new(1.0)?)
        * KernelSpec::from(MaternArdKernel::new(&vec![1.0; inputs], MaternNu::FiveHalves)?);
    let noise = GaussianLikelihood::new(0.1)?;
    let (fit, fitted) = timing::least(|| {
        Gpr::new(kernel.clone(), noise).fit(x, count, inputs, y).map_err(|(_, error)| error)
    });
    let mut fitted = fitted?;
    let (likelihood, predict) =
        (-fitted.neg_log_marginal_likelihood()?, timing::least(|| fitted.predict(x, count, inputs)).0);
    let (mut at, mut slopes) = (vec![0.0; fitted.num_params()], vec![0.0; fitted.num_params()]);
    fitted.get_params(&mut at)?;
    let (gradient, _) = timing::least(|| {
        at[0] += 1e-6;
        fitted.value_and_gradient_into(&at, &mut slopes)
    });
    timing::print(gradient, fit, predict, likelihood);
    Ok(())
}
