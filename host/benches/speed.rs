//! Times the library on a table, for `tests/bench/host.py`: `cargo bench --bench speed -- TABLE [KERNEL]`.
//! With a kernel, only its gradient is timed.

use kriglet_host::fit::{Likelihood, Options};
use kriglet_host::table::{Dialect, Selection, Table};
use kriglet_host::{Model, Result};

#[path = "../../tests/bench/timing.rs"]
mod timing;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let (Some(table), kernel) = (arguments.next(), arguments.next()) else { return Ok(()) };
    let data = Table::read(table, Dialect::default())?.dataset(&Selection::default())?;
    // The peers have a mean of zero.
    let options = Options {
        kernel: Some(kernel.as_deref().unwrap_or("matern52").parse()?),
        mean: Some("zero".parse()?),
        ..Options::default()
    };

    let likelihood = Likelihood::new(&data, &options)?;
    let (start, mut function) = (likelihood.start(), likelihood.function());
    let (gradient, outcome) = timing::least(|| function(&start));
    outcome?;
    if kernel.is_some() {
        println!(r#"{{"gradient": {gradient}, "parameters": {}}}"#, start.len());
        return Ok(());
    }
    let (fit, model) = timing::least(|| Model::fit(&data, &options));
    let model = model?;
    timing::print(
        gradient,
        fit,
        timing::least(|| model.predict(data.inputs())).0,
        model.summary().log_marginal_likelihood,
    );
    Ok(())
}
