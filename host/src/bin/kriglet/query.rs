//! The commands that only read a model or a kernel: `predict`, `report`, `gram` and `sample`.

use std::io::Write;
use std::path::Path;

use kriglet_host::export::Form;
use kriglet_host::expr::exact;
use kriglet_host::gp::Kernel;
use kriglet_host::table::{Dialect, Rows, Table, write_csv};
use kriglet_host::{Model, Result, files, report};

use crate::arguments::{Gram, Predict, Report, Sample};
use crate::output::{self, Outcome};

const GRID_POINTS: usize = 200;

pub fn predict(arguments: Predict, dialect: Dialect, out: &mut impl Write) -> Outcome {
    let model = Model::load(&arguments.model)?;
    let model = if arguments.form == Form::Sum { model.with_one_kernel() } else { model };
    let (table, along) = (
        Table::read(&arguments.queries, dialect)?,
        arguments.inverse.map(|name| model.monotone_input(&name)).transpose()?,
    );
    let queries =
        along.map_or_else(|| model.queries(&table), |along| model.inverse_queries(&table, along))?;
    output::note(queries.notes());
    if let Some(classes) = model.classes() {
        return classify(&model, &classes.labels, &queries, out);
    }
    let names =
        [queries.names(), &output::answer_names(&model, &["mean", "std", "latent_std"]), &["outside".into()]]
            .concat();
    let answers = along.map_or_else(|| model.predict(&queries), |along| model.invert(&queries, along))?;
    let rows = answers.into_iter().enumerate().map(|(row, answer)| {
        let values = answer
            .outputs
            .into_iter()
            .flat_map(|answer| output::fields(&answer))
            .chain([answer.outside.into()]);
        queries.cells(row).chain(values.map(exact))
    });
    Ok(write_csv(out, &names, rows)?)
}

fn classify(model: &Model, labels: &[String], queries: &Rows, out: &mut impl Write) -> Outcome {
    let answers = ["class".into()]
        .into_iter()
        .chain(labels.iter().map(|label| format!("p_{label}")))
        .chain(["outside".into()]);
    let rows = model.classify(queries)?.into_iter().enumerate().map(|(row, answer)| {
        let values = answer.probabilities.into_iter().chain([answer.outside.into()]).map(exact);
        queries.cells(row).chain([labels[answer.likeliest].clone()]).chain(values)
    });
    Ok(write_csv(out, &Vec::from_iter(queries.names().iter().cloned().chain(answers)), rows)?)
}

pub fn report(arguments: Report, out: &mut impl Write) -> Outcome {
    output::keep_inputs(&arguments.output, [arguments.model.as_ref()])?;
    output::save(&arguments.output, report::page(&Model::load(&arguments.model)?)?.as_bytes(), out)
}

fn draw<'a>(
    picture: Option<&Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
    svg: impl FnOnce() -> String,
) -> Result<()> {
    picture.map_or(Ok(()), |path| {
        output::keep_inputs(path, inputs).and_then(|()| files::write(path, svg().as_bytes()))
    })
}

pub fn gram(arguments: Gram, dialect: Dialect, out: &mut impl Write) -> Outcome {
    let (expr, points) = (arguments.expr.parse()?, Table::read(&arguments.points, dialect)?.all_rows()?);
    output::note(points.notes());
    let gram = Kernel::new(&expr, &points)?.gram(&points).map_err(|error| points.locate(error))?;
    draw(arguments.picture.as_deref(), [arguments.points.as_ref()], || {
        report::gram_picture(&arguments.expr, &points, &gram)
    })?;
    Ok(write_csv(out, &[], gram.into_iter().map(|row| row.into_iter().map(exact)))?)
}

pub fn sample(arguments: Sample, dialect: Dialect, out: &mut impl Write) -> Outcome {
    let Sample { source, from, to, seed, .. } = &arguments;
    let (table, count) = (
        arguments.points.as_ref().map(|path| Table::read(path, dialect)).transpose()?,
        arguments.count as usize,
    );
    let (points, draws) = if source.to_lowercase().ends_with(".json") || Path::new(source).is_file() {
        let model = Model::load(source)?;
        let points = table.map_or_else(
            || model.slice(model.first_input(), *from, *to, GRID_POINTS),
            |table| model.queries(&table),
        )?;
        let output = arguments.y.as_deref().map_or(Ok(0), |name| model.output_index(name))?;
        let draws = model.sample(&points, output, arguments.prior, count, *seed)?;
        (points, draws)
    } else {
        let grid = || {
            Rows::from_columns(
                &["x"],
                vec![report::grid(from.unwrap_or(0.0), to.unwrap_or(1.0), GRID_POINTS)],
            )
        };
        let points = table.map_or_else(grid, |table| table.all_rows())?;
        let draws = Kernel::new(&source.parse()?, &points)?
            .sample(&points, count, *seed)
            .map_err(|error| points.locate(error))?;
        (points, draws)
    };
    output::note(points.notes());
    let inputs = arguments.points.as_deref().into_iter().chain([Path::new(source)]);
    draw(arguments.picture.as_deref(), inputs, || report::samples_picture(source, &points, &draws))?;
    let names: Vec<String> =
        points.names().iter().cloned().chain((0..count).map(|draw| format!("sample{draw}"))).collect();
    let (points, draws) = (&points, &draws);
    Ok(write_csv(
        out,
        &names,
        (0..points.len()).map(|row| points.cells(row).chain(draws.iter().map(move |draw| exact(draw[row])))),
    )?)
}
