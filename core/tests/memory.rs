//! Goes through all of the core's portable `unsafe`, at sizes on each side of a block's edge. `cargo ci` runs this under
//! Miri, which stops at any read of unwritten memory or past an array's end.

use std::mem::MaybeUninit;

use kriglet::kernel::{Gibbs, Rbf};
use kriglet::{Adaptive, Gp, WeightRoom, WhenFull, adaptive_state};

macro_rules! fills_and_answers {
    ($($float:ty, $capacity:literal;)*) => {$({
        let kernel = 2.0 * Rbf::new([1.0]).unwrap() + Gibbs::new(1.0).unwrap();
        let mut storage = <kriglet::storage![$float, capacity = $capacity]>::new();
        let mut gp = Gp::new(kernel, 0.1, &mut storage).unwrap().when_full(WhenFull::DropOldest);
        for step in 0..=$capacity {
            gp.observe(&[step as $float], 1.0).unwrap();
        }
        let (x, mut saved) = ([$capacity as $float], heapless::Vec::<u8, 160>::new());
        gp.save(1, 2).append_to(&mut saved).unwrap();
        gp.restore(1, |at, into| std::io::Read::read_exact(&mut &saved[at..], into)).unwrap();

        let mut state = [[0.0; 2]; adaptive_state($capacity, 1)];
        let mut adaptive = Adaptive::new(gp.inducing(), 0.9, &mut state).unwrap();
        adaptive.observe(&x, 1.0).unwrap();
        let means = [
            gp.with_weights(&mut WeightRoom::new()).mean(&x).unwrap(),
            gp.posterior().slopes(&x).unwrap().prediction.mean,
            gp.posterior().joint(&[[0.5], x]).unwrap().mean[1],
            adaptive.posterior().slopes(&x).unwrap().prediction.mean,
        ];
        assert!(means.iter().all(|mean| (mean - 1.0).abs() < 0.02), "{means:?}");
    })*};
}

#[test]
fn every_capacity_stays_within_its_memory() {
    fills_and_answers! { f32, 1; f32, 4; f32, 5; f64, 2; f64, 3; }
}

#[test]
#[allow(unsafe_code, reason = "it stands in for C")]
fn memory_that_was_never_set_up_is_noticed_and_mended() {
    type Storage = kriglet::storage![kernel = Rbf<[f64; 1]>, capacity = 3];
    let mut memory = MaybeUninit::<Storage>::uninit();
    // SAFETY: every field is made of plain numbers, and nothing relies on them until `is_intact` allows it.
    let storage = unsafe {
        memory.as_mut_ptr().write_bytes(0xFF, 1);
        memory.assume_init_mut()
    };
    assert!(!storage.is_intact());
    let mut gp = Gp::new(Rbf::new([1.0]).unwrap(), 0.1, storage).unwrap();
    gp.observe(&[0.0], 1.01).unwrap();
    assert!((gp.mean(&[0.0]).unwrap() - 1.0).abs() < 1e-9 && storage.is_intact());
}
