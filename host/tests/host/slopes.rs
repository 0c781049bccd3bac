//! Slopes against central differences, for every kernel and every kind of field and warp.

use kriglet::{Gp, Kernel, Result, field, kernel, mean};

use crate::catalogue::instances;
use crate::entries::{OnPairs, name};
use crate::support::{Random, rows};

/// At fresh inputs and at the readings themselves, where a central difference is the average of both sides.
#[track_caller]
fn check(text: &str, kernel: impl Kernel<Input = [f64; 2]>) -> Result {
    const STEP: f64 = 1e-7;
    let (mut storage, mut random) =
        (<kriglet::storage![f64, capacity = 7, inputs = 2, width = 48]>::new(), Random::new(4));
    let noise = field::LogLinear::new(-2.0, [0.5, -0.3])?;
    let mut gp = Gp::with_mean(kernel, noise, mean::Linear::new(1.0, [2.0, -3.0])?, &mut storage)?;
    let mut inputs: Vec<[f64; 2]> = (0..10).map(|_| [0; 2].map(|_| 0.05 + 0.9 * random.uniform())).collect();
    let has_level = name(text) == "multi_fidelity";
    inputs.iter_mut().filter(|_| has_level).for_each(|x| x[0] = x[0].round());
    gp.observe_all(inputs[..7].iter().map(|&x| (x, random.normal())))?;
    for (x, input) in
        inputs.iter().flat_map(|x| [(x, 0), (x, 1)]).filter(|&(_, input)| input > 0 || !has_level)
    {
        let at = |step: f64| gp.predict(&std::array::from_fn(|i| x[i] + if i == input { step } else { 0.0 }));
        let (slopes, below, above) = (gp.posterior().slopes(x)?, at(-STEP)?, at(STEP)?);
        // A rough `fbm` is infinitely steep on both sides of a reading, and no difference settles there.
        let bend = above.mean + below.mean - 2.0 * slopes.prediction.mean;
        if text.contains("fbm") && inputs[..7].contains(x) && bend.abs() > 100.0 * STEP {
            continue;
        }
        let rises = [above.mean - below.mean, above.std - below.std, above.latent_std - below.latent_std];
        for (found, rise) in [slopes.mean, slopes.std, slopes.latent_std].iter().zip(rises) {
            let expected = rise / (2.0 * STEP);
            assert!(
                (found[input] - expected).abs() < 1e-3 * expected.abs().max(1.0),
                "{text}: {slopes:?} is not {expected} at {x:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn every_entry_has_its_slopes() -> Result {
    for text in (0..3).flat_map(instances) {
        let kernel = kriglet_host::gp::Kernel::new(&text.parse().unwrap(), &rows(&[[0.0; 2]])).unwrap();
        check(&text, OnPairs(kernel.replayed::<f64>()))?;
    }
    Ok(())
}

#[test]
fn closures_have_their_slopes() -> Result {
    let gibbs = kernel::Gibbs::new(|x: &[f64; 1]| 0.3 + x[0] * x[0])?;
    check("closures", kernel::Warped::new(gibbs, |x: &[f64; 2]| [x[0].sin() * x[1]])?)
}
