//! What the compiler says to a newcomer's first mistakes.

use crate::support::{Folder, assert_mentions};

const PROGRAM: &str = "#![allow(unused)]
use kriglet::{Gp, field::*, kernel::*, warp::*};
fn main() -> kriglet::Result {
    let kernel = Matern52::new([2.0])?;
    let mut storage = <kriglet::storage![f32, capacity = 32]>::new();
    let mut gp = Gp::new(kernel, 0.05, &mut storage)?;
    gp.observe(&[0.5], 1.2)
}";

/// The errors from the program with `right` replaced by `wrong`.
#[track_caller]
fn errors(command: &str, right: &str, wrong: &str) -> Vec<String> {
    assert!(PROGRAM.contains(right));
    let output = Folder::new().cargo(command, &PROGRAM.replace(right, wrong)).output().unwrap();
    let printed = format!("\n{}", String::from_utf8_lossy(&output.stderr));
    assert!(!output.status.success(), "{wrong} compiles");
    printed.split("\nerror[").skip(1).map(str::to_owned).collect()
}

#[test]
#[ignore = "builds programs with cargo"]
fn the_first_error_says_what_to_write() {
    Folder::new().run_rust(PROGRAM);
    let kernel = "Matern52::new([2.0])?";
    for (right, wrong, advice) in [
        (kernel, "Gibbs::new(LogLinear::new(0.0, 0.4)?)?", "write `[2.0]` in place of `2.0`"),
        (kernel, "Matern52::new([2.0])", "needs `?`"),
        (kernel, "Matern52::new([2.0])? * 4.0", "as in `4.0 * kernel`"),
        (kernel, "Warped::new(Rbf::new([1.0])?, Log::new(0.0)?)?", "as in `[Log::new(0.0)?]`"),
        ("0.05", "[0.05]", "give a number"),
        ("new(kernel, 0.05,", "with_mean(kernel, 0.05, 20,", "cannot be the mean"),
        ("f32, cap", "kernel = Mlp<[f32; 1]>, cap", "made for another kernel"),
        ("mut gp", "mut gp: Gp<_, 16>", "expected `16`, found `32`"),
    ] {
        assert_mentions(&errors("check", right, wrong)[0], &[advice]);
    }
}

#[test]
#[ignore = "builds programs with cargo"]
fn a_number_in_place_of_an_array_is_one_short_error() {
    for (right, wrong) in [("[2.0]", "2.0"), ("&[0.5]", "&0.5")] {
        let [error] = &errors("check", right, wrong)[..] else { panic!("{wrong} gives several errors") };
        assert_mentions(error, &["write `[2.0]` in place of `2.0`"]);
        assert!(error.lines().count() < 25, "{error}");
    }
}

#[test]
#[ignore = "builds programs with cargo"]
fn too_small_a_width_gives_the_one_that_is_needed() {
    let error = errors("build", "capacity = 32", "capacity = 32, inputs = 1, width = 0").remove(0);
    assert_mentions(error, &["must name the kernel, or else have `width =   1`"]);
}
