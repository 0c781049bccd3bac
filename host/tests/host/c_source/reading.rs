//! What a reviewer of the C source finds.

use std::collections::BTreeSet;

use kriglet_host::Model;
use kriglet_host::export::{Chip, Export, Form, Options};
use kriglet_host::table::{Dataset, Rows};

use super::{SAMPLES, WARNINGS, sample, source, written};
use crate::support::{assert_mentions, fit, fixed, repository, synthetic, with_kernel};

#[test]
fn it_states_the_model_and_names_its_values() {
    let model = fixed(&synthetic(12, 2, 1, |x| (x[0], 0.1)), "3 * matern52([0.3, 0.7])", 0.1);
    let text = written(&Export::new(&model, source(Form::Sum, Chip::M4F)).unwrap()).read("model.c");
    assert_mentions(
        &text,
        &["kernel 3 * matern52(", "\"x1\": trained from", "largest error against the host"],
    );
    assert_mentions(&text, &["const float per_matern52_lengthscale_1 = ", "const float variance_0 = 3.0f;"]);
    assert!(!text.contains("double") && !text.contains("arcsine"), "it holds only what this model uses");
}

#[test]
fn a_network_is_a_loop_over_a_table_and_a_branch_is_lazy() {
    for (name, layer) in [("a network in 16 bits", "short_layer("), ("a network", "dense_layer(")] {
        let text = written(&sample(name).export()).read("model.c");
        let point = text.split_once("static int point_at").unwrap().1.split_once("\n}").unwrap().0;
        assert_mentions(point, &[layer]);
        assert!(layer == "dense_layer(" || point.contains("[i] = tanh_f32(units_0[i]);"), "{point}");
    }
    let model = fixed(&synthetic(12, 3, 1, |x| (x[0], 0.1)), "mlp(1, 1)", 0.1);
    let text = written(&Export::new(&model, source(Form::Sum, Chip::M4F)).unwrap()).read("model.c");
    let (before, after) = text.split_once("float covariance(").unwrap().1.split_once("if (").unwrap();
    assert!(!before.contains("square_f32") && after.split_once("} else {").unwrap().0.contains("square_f32"));
}

#[test]
#[ignore = "needs GCC"]
fn no_name_of_a_column_or_a_model_breaks_it() {
    let data = synthetic(20, 3, 1, |x| (x[0] * x[1] + x[2], 0.3));
    let names = ["*/ #error broke out \\", "a??/\n#error /*", "°C \u{202e}\"; @real@"];
    let inputs = Rows::from_columns(&names, data.inputs().columns().to_vec()).unwrap();
    let model = fit(
        &Dataset::new(inputs, data.targets().clone(), None).unwrap(),
        &with_kernel("on(rbf, [0]) + linear"),
    );
    written(&Export::new(&model, source(Form::Sum, Chip::M4F)).unwrap())
        .run(&format!("gcc -std=c99 {WARNINGS} -c model.c"));

    // A model's name goes before each public ending, so no private name may have one.
    let endings = "mean predict prediction slopes gradients surprise choose candidates thompson self_test unit unit_open classify classified inverse";
    for sample in SAMPLES.iter() {
        let options = Options { name: "q".into(), ..sample.options.clone() };
        let text = written(&Export::new(&sample.model, options).unwrap()).read("q.c");
        let private = text.lines().filter(|line| line.starts_with("static") || line.starts_with("INLINE"));
        for name in private.filter_map(|line| line.split(['(', '[']).next()?.rsplit([' ', '*']).next()) {
            assert!(!endings.split(' ').any(|ending| name.ends_with(&format!("_{ending}"))), "{name}");
        }
    }
}

#[test]
#[ignore = "needs cppcheck"]
fn it_deviates_from_misra_only_where_it_says() {
    let every_branch =
        "mlp(1, 1) + periodic(1, 2) + fbm(0.4) + warped(gibbs(steps([0.5], [0.3, 0.6])), probit())";
    let model = fixed(&synthetic(12, 1, 1, |x| (x[0], 0.1)), every_branch, 0.3);
    let samples = ["a curve in doubles", "a volume in integers", "a surface", "a network in 16 bits"];
    let exports = samples.map(|name| sample(name).export());
    let (mut found, mut listed) = (BTreeSet::new(), BTreeSet::new());
    let [monotone, classes] = ["monotone", "classes"]
        .map(|name| Model::load(repository(&format!("tests/formats/v3/{name}.json"))).unwrap());
    let others = [(&model, Form::Sum), (&monotone, Form::Auto), (&classes, Form::Sum)];
    for export in exports
        .into_iter()
        .chain(others.map(|(model, form)| Export::new(model, source(form, Chip::M4F)).unwrap()))
    {
        let folder = written(&export);
        let cppcheck = "cppcheck --quiet --std=c99 --enable=warning,style --addon=misra -DMODEL_WITH_SUM=1";
        folder.run(&format!("{cppcheck} --template={{id}} --output-file=found model.c"));
        found.extend(
            folder.read("found").lines().filter_map(|id| Some(id.strip_prefix("misra-c2012-")?.to_owned())),
        );
        let text = folder.read("model.c");
        let rules = text.split_once("MISRA C:2012:\n").unwrap().1.split_once("*/").unwrap().0.lines();
        listed.extend(rules.filter_map(|line| Some(line.split_whitespace().next()?.to_owned())));
    }
    assert!(
        found.contains("15.5") && found.is_subset(&listed),
        "{:?} are not listed",
        found.difference(&listed)
    );
}
