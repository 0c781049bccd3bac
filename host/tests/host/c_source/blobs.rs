//! Units' blobs in C source.

use kriglet_host::Model;
use kriglet_host::export::{self, Chip, Export, Form, Options};

use super::desktop::assert_holds;
use super::{WARNINGS, source, written};
use crate::support::{fixed, predict, repository, rows, synthetic};

/// A blob as a C array.
pub fn array(name: &str, bytes: &[u8], attribute: &str) -> String {
    let bytes = format!("{bytes:?}");
    format!("_Alignas(8) const unsigned char {name}[] {attribute} = {{{}}};\n", &bytes[1..bytes.len() - 1])
}

/// The blob of this name opens, and gives the unit's own answer at `x`.
pub fn opens(name: &str, unit: &Model, x: &[f64]) -> String {
    let kriglet::Prediction { mean, std, .. } = predict(unit, &rows(&[x]))[0];
    format!(
        "!model_unit_open(&unit, {name}, sizeof {name}) && !model_unit_predict(&unit, x, &out) && \
         !model_unit_mean(&unit, x, &mean) && mean == out.mean && \
         fabs(out.mean - {mean:e}) < {0:e} && fabs(out.std - {std:e}) < {0:e}",
        0.05 * std
    )
}

/// Cuts a blob short, flips each of its bits, and then changes its bytes with the checksum made right again.
const DAMAGE: &str = r#"
    #include <stdlib.h>
    #include <string.h>
    #include "model.h"
    model_unit unit; model_prediction out; float mean;
    static int survives(const unsigned char *blob, size_t size, const float *x) {
        unsigned char *copy = malloc(size);
        int is_right = 1;
        for (size_t i = 0; i < size; i += 1 + i / 80) {
            memcpy(copy, blob, size);
            is_right &= model_unit_open(&unit, copy, i) == -5;
            copy[i] ^= 1 << i % 8;
            is_right &= model_unit_open(&unit, copy, size) < 0 && model_unit_mean(&unit, x, &mean) == -3;
        }
        for (uint32_t step = 0; step < 3000; step++) {
            uint32_t crc = ~0u, random = step * 2654435761u;
            memcpy(copy, blob, size);
            copy[8 + (step % 2 ? step / 2 % 160 : random >> 8) % (size - 8)] = random >> 24;
            for (size_t bit = 64; bit < 8 * size; bit++) crc = crc >> 1 ^ 0xEDB88320 * ((crc ^ copy[bit / 8] >> bit % 8) & 1);
            memcpy(copy + 4, &(uint32_t){~crc}, 4);
            float at[] = {x[0] * (step % 7) - 0.4f, 0.3f * (step % 5)};
            if (!model_unit_open(&unit, copy, size) && model_unit_predict(&unit, at, &out) >= 0) is_right &= isfinite(out.mean + out.std);
        }
        free(copy);
        return is_right;
    }
"#;

#[test]
#[ignore = "needs GCC"]
fn each_form_reads_its_units_and_survives_damaged_ones() {
    for (inputs, noise, chip) in
        [(1, 0.05, Chip::M4F), (1, 0.05, Chip::M0), (2, 0.2, Chip::M0), (1, 1e-4, Chip::M4F)]
    {
        let sweep =
            |count, gain: f64| synthetic(count, inputs, 2, move |x| (gain * (4.0 * x[0]).sin(), noise));
        let (golden, x) = (fixed(&sweep(30, 1.0), "rbf(0.5)", noise), &[0.4, 0.5][..inputs]);
        let units = [false, true].map(|on_top| golden.like(&sweep(9, 1.0 + noise), on_top).unwrap());
        let (mut preamble, mut checks) = (format!("{DAMAGE}float x[] = {{0.4f, 0.5f}};\n"), [vec![], vec![]]);
        for (form, checks) in [Form::Sum, Form::Table].into_iter().zip(&mut checks) {
            for (on_top, unit) in units.iter().enumerate() {
                let (name, options) =
                    (format!("{form:?}{on_top}"), Options { form, chip, ..Options::default() });
                let blob = export::blob(unit, options, "SN-7").unwrap();
                assert_eq!(blob.note, None);
                preamble += &array(&name, &blob.file.bytes, "");
                checks.push(opens(&name, unit, x) + " && !strcmp(unit.label, \"SN-7\")");
            }
            checks.push(format!("survives({form:?}1, sizeof {form:?}1, x)"));
        }
        let [sums, tables] = checks;
        let refuses =
            |open: &str, blob: &str| vec![format!("model_unit_{open}(&unit, {blob}, sizeof {blob}) == -8")];
        let misplaced = ["model_unit_open(&unit, x, 8) == -3 && model_unit_open(&unit, (char *)memcpy(page + 4, Sum0, 99), 99) == -4".into()];
        preamble += "_Alignas(8) char page[128];";

        let folder = written(&Export::new(&golden, source(Form::Sum, chip)).unwrap());
        assert_holds(
            &folder,
            "model.c",
            &preamble,
            &[&sums[..2], &refuses("open", "Table0"), &misplaced].concat(),
        );
        let folder = written(&Export::new(&golden, source(Form::Table, chip)).unwrap());
        assert_holds(
            &folder,
            "model.c",
            &preamble,
            &[&sums[..], &tables, &refuses("open_table", "Sum0")].concat(),
        );
        folder.run(&format!("gcc -std=c99 {WARNINGS} -DMODEL_WITH_SUM=0 -c model.c"));
        assert_holds(&folder, "model.o", &preamble, &[&tables[..2], &refuses("open", "Sum0")].concat());
    }
}

#[test]
#[ignore = "needs GCC"]
fn a_default_export_opens_the_blobs_of_every_version() {
    let path = repository("tests/formats/v1/unit.json");
    let mut file: serde_json::Value = serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
    file["model"] = file["model"]["golden"]["model"].take();
    let (golden, unit) = (Model::from_json(&file.to_string()).unwrap(), Model::load(path).unwrap());
    let blob = |version| std::fs::read(repository(&format!("tests/formats/{version}/unit.blob"))).unwrap();
    let preamble =
        format!("{DAMAGE}float x[] = {{1}};{}{}", array("v1", &blob("v1"), ""), array("v2", &blob("v2"), ""));
    let folder = written(&Export::new(&golden, source(Form::Auto, Chip::M4F)).unwrap());
    assert_holds(&folder, "model.c", &preamble, &["v1", "v2"].map(|name| opens(name, &unit, &[1.0])));
}
