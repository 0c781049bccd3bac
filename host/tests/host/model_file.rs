//! The model file.

use kriglet_host::Model;
use kriglet_host::table::{Dialect, Table};
use proptest::prelude::*;

use crate::support::{assert_mentions, repository, seeded};

const RELEASED: [&str; 8] = [
    "v1/exact",
    "v1/compressed",
    "v1/unit",
    "v2/budget",
    "v2/average",
    "v3/monotone",
    "v3/classes",
    "v3/family",
];

fn released(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/formats/{name}.json"))).unwrap()
}

/// Beside each file are the answers that it gave when its format was released.
#[test]
fn files_of_every_version_open_whole_and_give_their_answers() {
    for name in RELEASED {
        let model = Model::from_json(&released(name)).unwrap();
        assert_eq!(
            model.to_json(),
            released(name).replace(&format!("\"version\": {}", &name[1..2]), "\"version\": 3")
        );
        let table =
            Table::read(repository(&format!("tests/formats/{name}.csv")), Dialect::default()).unwrap();
        if let Some(classes) = model.classes() {
            let (answers, all) =
                (model.classify(&model.queries(&table).unwrap()).unwrap(), table.all_rows().unwrap());
            for (class, label) in classes.labels.iter().enumerate() {
                let expected = all.column(&format!("p_{label}")).unwrap();
                assert!(
                    answers
                        .iter()
                        .zip(expected)
                        .all(|(answer, own)| (answer.probabilities[class] - own).abs() < 1e-9)
                );
            }
            continue;
        }
        let (answers, all) =
            (model.predict(&model.queries(&table).unwrap()).unwrap(), table.all_rows().unwrap());
        for (row, answer) in answers.iter().enumerate() {
            let found = answer.outputs.iter().flat_map(|answer| [answer.mean, answer.std, answer.latent_std]);
            let first = all.names().iter().position(|name| name.ends_with("mean")).unwrap();
            let expected = all.columns()[first..].iter().map(|column| column[row]);
            assert!(
                found
                    .zip(expected)
                    .all(|(found, expected)| (found - expected).abs() < 1e-6 * answer.outputs[0].std),
                "{name}, row {row}"
            );
        }
    }
}

#[test]
fn damaged_files_are_refused_with_the_cause() {
    let text = released("v1/exact");
    for (damaged, cause) in [
        (text[..text.len() / 2].to_owned(), "cut short"),
        (text.replace("\"version\": 1", "\"version\": 4"), "version 4"),
        (text.replace("lengthscale=[", "lengthscale=[-"), "must be positive"),
        (text.replace("matern32(", "matern33("), "did you mean `matern32`"),
        (text.replace("\"jitter\"", "\"jiter\""), "unknown field"),
        ("x,y\n1,2\n".into(), "not a valid model file"),
    ] {
        assert_mentions(Model::from_json(&damaged).unwrap_err(), &[cause]);
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn an_edited_file_is_an_error_or_a_model(
        name in prop::sample::select(&RELEASED[..]),
        line in any::<prop::sample::Index>(),
        value in prop::option::of(prop::sample::select(vec!["0", "-1", "1e308", "1e-320", "null", "[]", "true", "\"\"", "\"rbf(1)\""])),
    ) {
        let mut lines: Vec<String> = released(name).lines().map(str::to_owned).collect();
        let line = line.get_mut(&mut lines);
        *line = value.map_or(String::new(), |value| {
            format!("{}{value}{}", line.split_inclusive("\": ").next().filter(|key| key.ends_with(' ')).unwrap_or(""), if line.ends_with(',') { "," } else { "" })
        });
        if let Ok(model) = Model::from_json(&lines.join("\n")) {
            let answers = model.predict(model.readings().inputs()).unwrap_or_default();
            prop_assert!(answers.iter().flat_map(|answer| &answer.outputs).all(|answer| answer.mean.is_finite() && answer.std >= answer.latent_std));
        }
    }
}
