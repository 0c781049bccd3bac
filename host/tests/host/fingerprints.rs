//! What tells one model's blobs and saved state from another's.

use kriglet_host::export::{self, Chip, Export, Form, Learning, Leaving};
use kriglet_host::{Model, fit::Options};

use crate::support::{assert_mentions, fit, repository, sum_on, synthetic, with_noise};

#[test]
fn a_blob_is_for_one_choice_of_inducing_points() {
    let [data, own] =
        [(40, 1), (5, 2)].map(|(rows, seed)| synthetic(rows, 1, seed, |x| ((4.0 * x[0]).sin(), 0.1)));
    let goldens = [None, Some(6), Some(8)]
        .map(|points| fit(&data, &Options { fixed: true, points, ..with_noise("matern52(0.5)", "0.1") }));
    for form in [Form::Table, Form::Sum] {
        let options = export::Options { form, ..Default::default() };
        for (made_for, golden) in goldens.iter().enumerate() {
            let blob =
                export::blob(&golden.like(&own, true).unwrap(), options.clone(), "").unwrap().file.bytes;
            let fingerprint = format!("{:#010x}", u32::from_le_bytes(*blob[16..].first_chunk().unwrap()));
            let accepts =
                |golden| Export::new(golden, options.clone()).unwrap().rust().contains(&fingerprint);
            assert_eq!(goldens.each_ref().map(accepts), [0, 1, 2].map(|other| other == made_for));
        }
    }
}

/// The second of each pair is what version 0.1.0 wrote into its firmware for this model.
#[test]
fn firmware_accepts_the_state_that_the_first_release_saved() {
    let model = Model::load(repository("tests/formats/v1/compressed.json")).unwrap();
    for (learning, released) in [
        (Learning::Window { size: 8, drop: Leaving::Oldest }, [", 0x24b76fad];", ", 0x2760702a];"]),
        (Learning::Adapt { forgetting: 1.0 }, [", 0x28e727f2];", ", 0x8523b2d5];"]),
    ] {
        assert_mentions(
            Export::new(&model, export::Options { learning: Some(learning), ..sum_on(Chip::M4F) })
                .unwrap()
                .rust(),
            &released,
        );
    }
}
