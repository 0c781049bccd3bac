//! The `kriglet` command: it parses, calls the library and prints.

mod arguments;
mod choices;
mod export;
mod findings;
mod fit;
mod output;
mod query;
mod run;
mod wording;

use std::io::{self, Write};
use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use output::Failure;

fn main() -> ExitCode {
    let Arguments { command, dialect } = Arguments::parse();
    let (out, dialect) = (&mut io::BufWriter::new(io::stdout().lock()), dialect.into());
    let outcome = match command {
        Command::Fit(arguments) => fit::fit(*arguments, dialect, out),
        Command::Predict(arguments) => query::predict(arguments, dialect, out),
        Command::Export(arguments) => export::export(arguments, out),
        Command::Run(arguments) => run::run(arguments, dialect, out),
        Command::Report(arguments) => query::report(arguments, out),
        Command::Gram(arguments) => query::gram(arguments, dialect, out),
        Command::Sample(arguments) => query::sample(arguments, dialect, out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "kriglet", &mut script);
            out.write_all(&script).map_err(Failure::from)
        }
    };
    match outcome.and(out.flush().map_err(Failure::from)) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading has all that they wanted.
        Err(Failure::Printing(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(failure) => {
            let _ = writeln!(io::stderr(), "error: {failure}");
            ExitCode::from(if matches!(failure, Failure::BadUnit(_)) { 3 } else { 1 })
        }
    }
}
