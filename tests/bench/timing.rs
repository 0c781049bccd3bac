//! The stopwatch that Kriglet and its Rust peer share.

use std::time::Instant;

/// The least time of `work` in seconds, over a second or over two runs, and its last result.
pub fn least<T>(mut work: impl FnMut() -> T) -> (f64, T) {
    let (began, mut least, mut runs) = (Instant::now(), f64::MAX, 0);
    loop {
        let start = Instant::now();
        let result = std::hint::black_box(work());
        (least, runs) = (least.min(start.elapsed().as_secs_f64()), runs + 1);
        if least > 3.0 || (runs >= 2 && began.elapsed().as_secs_f64() > 1.0) {
            return (least, result);
        }
    }
}

pub fn print(gradient: f64, fit: f64, predict: f64, likelihood: f64) {
    println!(r#"{{"gradient": {gradient}, "fit": {fit}, "predict": {predict}, "likelihood": {likelihood}}}"#);
}
