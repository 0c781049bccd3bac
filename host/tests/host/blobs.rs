//! Calibration unit by unit.

use kriglet::blob::{self, Fault, Unit};
use kriglet::kernel::Rbf;
use kriglet::{Error, Output, Posterior, mean};
use kriglet_host::Model;
use kriglet_host::emulator::{Firmware, TIMEOUT};
use kriglet_host::export::{self, Chip, Form, Options};
use kriglet_host::table::Dataset;
use proptest::prelude::*;

use crate::c_library::{M0, M4F, link, program};
use crate::support::{
    Folder, assert_mentions, fit, fixed, predict, repository, rows, score, seeded, succeed, sum_on,
    synthetic, with_kernel,
};

fn unit(count: usize, seed: u64, gain: f64) -> Dataset {
    synthetic(count, 1, seed, |x| (5.0 + gain * (14.0 * x[0]).sin(), 0.02))
}

fn golden() -> Model {
    fit(&unit(80, 1, 1.0), &with_kernel("matern32"))
}

#[test]
fn a_unit_keeps_the_kernel_and_gains_from_the_golden_curve() {
    let (golden, few, fresh) = (golden(), unit(6, 2, 1.02), unit(200, 3, 1.02));
    let [alone, on_top] = [false, true].map(|on_top| golden.like(&few, on_top).unwrap());
    assert_eq!(alone.kernel().to_string(), golden.kernel().to_string());
    assert!(score(&on_top, &fresh).rmse < 0.1 * score(&alone, &fresh).rmse);
    assert_eq!(
        predict(&Model::from_json(&on_top.to_json()).unwrap(), fresh.inputs()),
        predict(&on_top, fresh.inputs())
    );
}

#[test]
fn the_station_needs_no_tools_and_tells_a_bad_unit_from_a_bad_call() {
    let folder = Folder::new();
    golden().save(folder.path("golden.json")).unwrap();
    folder
        .write_table("good.csv", &unit(20, 2, 1.02))
        .write_table("bad.csv", &synthetic(20, 1, 2, |_| (5.0, 0.5)));
    let station = |line: &str| folder.command(line).env("PATH", "").output().unwrap();
    let calibrate = |name: &str| {
        station(&format!(
            "kriglet fit {name}.csv -o {name}.json --like golden.json --on-top --json --max-error 0.3"
        ))
    };
    assert_eq!(["good", "bad", "absent"].map(|name| calibrate(name).status.code()), [0, 3, 1].map(Some));
    assert_mentions(String::from_utf8_lossy(&calibrate("bad").stdout), &["\"passed\": false"]);
    assert!(!folder.path("bad.json").exists());
    let two_limits = folder.fail("kriglet fit good.csv -o two.json --like golden.json --max-error 0.3,0.3");
    assert_mentions(two_limits, &["one limit, or one for each"]);
    folder.write("gaps.csv", folder.read("good.csv") + "0.5,NaN\n").write_table("one.csv", &unit(1, 2, 1.0));
    assert_eq!(["gaps", "one"].map(|name| calibrate(name).status.code()), [Some(3); 2]);
    assert!(
        station("kriglet export good.json --lang blob -o . --label SN-1").status.success()
            && folder.path("model.blob").exists()
    );
}

#[test]
fn a_unit_that_the_golden_formats_cannot_hold_fails_at_the_station() {
    let refusal = |data: &Dataset| {
        export::blob(&golden().like(data, false).unwrap(), sum_on(Chip::M4F), "").err().unwrap()
    };
    assert_mentions(refusal(&synthetic(40, 1, 2, |_| (5.0, 1e4))), &["cannot hold this unit"]);
    assert_mentions(refusal(&unit(100, 2, 1.0)), &["100 readings", "room for 80"]);
}

#[repr(C, align(8))]
struct Page([u8; 2048]);

fn page(bytes: &[u8]) -> Page {
    let mut page = Page([0xFF; 2048]);
    page.0[..bytes.len()].copy_from_slice(bytes);
    page
}

/// The released blob of `tests/formats`, with the fingerprint that it was made for.
fn released() -> (Vec<u8>, u32) {
    let bytes = std::fs::read(repository("tests/formats/v1/unit.blob")).unwrap();
    let fingerprint = u32::from_le_bytes(*bytes[16..].first_chunk().unwrap());
    (bytes, fingerprint)
}

fn ask(bytes: &[u8], fingerprint: u32) -> kriglet::Result<(Vec<u8>, f32, f32)> {
    let (kernel, outputs) = (Rbf::new([1.0f32])?, [Output { mean: mean::Zero, scale: 1.0 }]);
    let golden =
        Posterior::<_, _, 0>::from_parts(kriglet::Parts { kernel, noise: 0.5f32, outputs }, 0, &[], &[], ());
    let unit = Unit::<f32, 64>::open(bytes, fingerprint)?;
    let [answer] = unit.predict_each(&golden, &[1.0])?;
    Ok((unit.blob().label().to_vec(), answer.mean, answer.std))
}

#[test]
fn a_version_1_blob_opens_and_is_still_what_its_model_gives() {
    let ((bytes, fingerprint), model) =
        (released(), Model::load(repository("tests/formats/v1/unit.json")).unwrap());
    let ((label, mean, std), host) =
        (ask(&page(&bytes).0, fingerprint).unwrap(), predict(&model, &rows(&[[1.0]]))[0]);
    assert!(
        label == b"SN-0042"
            && (f64::from(mean) - host.mean).abs() < 1e-3
            && (f64::from(std) - host.std).abs() < 1e-6
    );
    let written = export::blob(&model, sum_on(Chip::M4F), "SN-0042").unwrap().file.bytes;
    assert_eq!((&written[8..16], &written[20..64]), (&bytes[8..16], &bytes[20..64]));
    assert_eq!(
        written[16..20],
        [48, 209, 140, 239],
        "a fingerprint's bytes are defined, so it never changes"
    );
    assert_eq!(blob::checksum(b"123456789"), 0xCBF4_3926);
}

#[test]
fn every_truncation_and_every_flipped_bit_is_refused() {
    let (bytes, fingerprint) = released();
    assert!(
        (0..bytes.len())
            .all(|length| ask(&page(&bytes).0[..length], fingerprint) == Err(Error::Blob(Fault::Truncated)))
    );
    for bit in 0..8 * bytes.len() {
        let mut damaged = page(&bytes);
        damaged.0[bit / 8] ^= 1 << (bit % 8);
        assert!(matches!(ask(&damaged.0, fingerprint), Err(Error::Blob(_))), "bit {bit}");
    }
    assert_eq!(ask(&page(&bytes).0, !fingerprint), Err(Error::Blob(Fault::Mismatched)));
    assert_eq!(
        ask(&page(&[&[0; 4], &bytes[..]].concat()).0[4..], fingerprint),
        Err(Error::Blob(Fault::Misaligned))
    );
    assert_eq!(ask(&page(&[]).0, fingerprint), Err(Error::Blob(Fault::NotABlob)));
}

proptest! {
    #![proptest_config(seeded(20_000))]

    /// The checksum is made right again, so that the damage gets past it.
    #[test]
    fn the_reader_survives_any_contents(edits in prop::collection::vec((8..200usize, any::<u8>()), 1..6)) {
        let (bytes, fingerprint) = released();
        let mut damaged = page(&bytes);
        edits.into_iter().for_each(|(at, byte)| damaged.0[at] = byte);
        let size = u32::from_le_bytes(*damaged.0[12..].first_chunk().unwrap()) as usize;
        let checksum = blob::checksum(damaged.0.get(8..size).unwrap_or_default());
        damaged.0[4..8].copy_from_slice(&checksum.to_le_bytes());
        if let Ok((label, mean, std)) = ask(&damaged.0, fingerprint) {
            prop_assert!(label.len() <= blob::LABEL_BYTES && mean.is_finite() && std.is_finite() && std >= 0.5);
        }
    }
}

/// A folder with a golden model and two units' blobs, one of them on top, and each unit's mean and std at 0.4.
fn production_line(golden: &Model, readings: &Dataset, options: &Options) -> (Folder, [(f64, f64); 2]) {
    let folder = Folder::new();
    golden.save(folder.path("golden.json")).unwrap();
    let answers = [false, true].map(|on_top| {
        let unit = golden.like(readings, on_top).unwrap();
        folder.write(
            &format!("{on_top}.blob"),
            export::blob(&unit, options.clone(), "SN-7").unwrap().file.bytes,
        );
        predict(&unit, &rows(&[[0.4]])).iter().map(|answer| (answer.mean, answer.std)).next().unwrap()
    });
    (folder, answers)
}

#[test]
#[ignore = "needs QEMU and arm-none-eabi-gcc"]
fn c_firmware_reads_blobs_from_flash() {
    let steep = |count, gain: f64| synthetic(count, 1, 2, move |x| ((4.0 * x[0]).sin() + gain * x[0], 0.2));
    let quiet = |count, gain: f64| synthetic(count, 1, 2, move |x| (gain * (4.0 * x[0]).sin(), 1e-4));
    let lines = [
        (golden(), unit(21, 2, 1.02), Chip::M0, M0),
        (fixed(&steep(100, 300.0), "linear(1e5, 1e5) + rbf(0.3)", 0.2), steep(20, 320.0), Chip::M4F, M4F),
        (fixed(&quiet(50, 1.0), "rbf(0.3)", 1e-4), quiet(20, 1.1), Chip::M0, M0),
    ];
    // Firmware with a table also opens the kernel sums that earlier releases wrote.
    let forms = [(Form::Auto, "auto"), (Form::Sum, "auto"), (Form::Sum, "sum")];
    for ((golden, readings, chip, flags), (form, firmware)) in
        lines.iter().flat_map(|line| forms.map(|form| (line, form)))
    {
        let (folder, answers) = production_line(golden, readings, &Options { form, ..sum_on(*chip) });
        folder.run(&format!("kriglet export golden.json --lang c -o . --chip {chip} --form {firmware}"));
        let array = |name: &str| {
            let bytes = format!("{:?}", std::fs::read(folder.path(&format!("{name}.blob"))).unwrap());
            format!(
                "_Alignas(MODEL_UNIT_ALIGNMENT) const unsigned char blob_{name}[] = {{{}}};\n",
                &bytes[1..bytes.len() - 1]
            )
        };
        let opens = |(name, (mean, std)): (&str, (f64, f64))| {
            let near =
                format!("fabs(out.mean - {mean:e}) < {0:e} && fabs(out.std - {std:e}) < {0:e}", 0.05 * std);
            format!(
                "!model_unit_open(&unit, blob_{name}, sizeof blob_{name}) && unit.label[3] == '7' && !model_unit_predict(&unit, x, &out) && {near}"
            )
        };
        let refuses = "model_unit_open(&unit, blob_true, sizeof blob_true - 1) == -5 && model_unit_mean(&unit, x, x) == -3";
        let only_tables = (firmware == "auto").then(|| {
            format!(
                "model_unit_open_table(&unit, blob_true, sizeof blob_true) == {}",
                if form == Form::Sum { -8 } else { 0 }
            )
        });
        let checks: Vec<String> = ["false", "true"]
            .into_iter()
            .zip(answers)
            .map(opens)
            .chain([refuses.into(), "sizeof blob_true <= MODEL_UNIT_MAX_BYTES".into()])
            .chain(only_tables)
            .collect();
        let preamble = format!(
            "#include \"model.h\"\n{}{}model_unit unit; model_prediction out; float x[] = {{0.4f}};",
            array("false"),
            array("true")
        );
        Firmware::new(link(folder.write("main.c", program(&preamble, &checks)), flags, "libmodel.a"), *chip)
            .run(&[], TIMEOUT)
            .unwrap();
    }
}

#[test]
#[ignore = "builds a program with cargo"]
fn rust_firmware_reads_a_blob_and_refuses_another_models() {
    let (folder, [_, (mean, std)]) = production_line(&golden(), &unit(21, 2, 1.02), &Options::default());
    succeed(&mut folder.command("kriglet export golden.json --lang rust -o src"));
    let printed = folder.write("other.blob", released().0).run_rust(
        r#"mod model;
        #[repr(C, align(8))]
        struct Aligned<T: ?Sized>(T);
        static OWN: &Aligned<[u8]> = &Aligned(*include_bytes!("../true.blob"));
        static OTHER: &Aligned<[u8]> = &Aligned(*include_bytes!("../other.blob"));
        fn main() {
            assert!(model::self_test());
            println!("{:?} {}", model::Unit::open(&OTHER.0).err().unwrap(), model::Unit::open(&OWN.0).unwrap().mean(&[0.4]).unwrap());
        }"#,
    );
    assert!(
        (printed.trim().strip_prefix("Blob(Mismatched) ").unwrap().parse::<f64>().unwrap() - mean).abs()
            < 0.05 * std
    );
}

/// The table blobs have random words changed too, and their checksums made right again.
#[test]
#[ignore = "builds a program with cargo"]
fn a_default_export_opens_the_blobs_of_every_version_and_survives_damaged_ones() {
    let (folder, model) = (Folder::new(), Model::load(repository("tests/formats/v1/unit.json")).unwrap());
    let text = std::fs::read_to_string(repository("tests/formats/v1/unit.json")).unwrap();
    let mut file: serde_json::Value = serde_json::from_str(&text).unwrap();
    file["model"] = file["model"]["golden"]["model"].take();
    folder.write("golden.json", file.to_string()).run("kriglet export golden.json --lang rust -o src");
    for version in ["v1", "v2"] {
        folder.write(
            version,
            std::fs::read(repository(&format!("tests/formats/{version}/unit.blob"))).unwrap(),
        );
    }
    let printed = folder.run_rust(
        r#"mod model;
        #[repr(C, align(8))]
        struct Aligned<T>(T);
        fn main() {
            let (v1, v2) = (Aligned(*include_bytes!("../v1")), Aligned(*include_bytes!("../v2")));
            for blob in [&v1.0[..], &v2.0[..]] {
                let unit = model::Unit::open(blob).unwrap();
                let answer = unit.predict(&[1.0]).unwrap();
                assert!(unit.label() == b"SN-0042" && unit.label_text().unwrap() == "SN-0042");
                println!("{} {}", answer.mean, answer.std);
            }
            for step in 0..50_000usize {
                let mut damaged = Aligned(v2.0);
                damaged.0[8 + step % (v2.0.len() - 8)] = (step.wrapping_mul(2_654_435_761) >> 13) as u8;
                let checksum = kriglet::blob::checksum(&damaged.0[8..]);
                damaged.0[4..8].copy_from_slice(&checksum.to_le_bytes());
                if let Ok(answer) = model::Unit::open(&damaged.0).and_then(|unit| unit.predict(&[(step % 131) as f32 / 10.0 - 5.0])) {
                    assert!(answer.mean.is_finite() && answer.std.is_finite());
                }
            }
        }"#,
    );
    let (host, found) = (
        predict(&model, &rows(&[[1.0]]))[0],
        printed.split_whitespace().map(|word| word.parse::<f64>().unwrap()),
    );
    let errors: Vec<f64> =
        found.zip([host.mean, host.std].repeat(2)).map(|(found, wanted)| (found - wanted).abs()).collect();
    assert!(errors.len() == 4 && errors.iter().all(|&error| error < 0.05 * host.std), "{printed}");
}

/// A bridge in 24-bit counts, with noise of 1e-4 of its span, which tempts a fit towards an endless variance.
#[test]
fn a_quiet_pressure_sensor_gets_a_golden_table_and_blobs() {
    let bridge = |count, gain: f64| {
        let kpa = move |x: &[f64]| {
            (1e3 * gain * (x[0] + 0.012 * x[0] * x[0]) * (1.0 + 0.3 * x[1] - 0.05 * x[1] * x[1]), 0.1)
        };
        crate::support::transformed(&synthetic(count, 2, 1, kpa), |_, x| 4e6 + 6e6 * x, |y| y)
    };
    let golden = fit(&bridge(132, 1.0), &with_kernel("matern52"));
    for chip in [Chip::M4F, Chip::M0] {
        let unit = golden.like(&bridge(9, 1.02), true).unwrap();
        let blob = export::blob(&unit, Options { chip, ..Options::default() }, "").unwrap();
        assert!(
            blob.description.starts_with("a table") && blob.note.is_none() && blob.error <= export::TOLERANCE
        );
    }
}
