//! Slopes against central differences, for every kernel and every kind of field and warp.

use kriglet::kernel::{self, base, envelope};
use kriglet::{Gp, Kernel, Result, field, mean, warp};

use crate::support::Random;

/// At fresh inputs and at the readings themselves, where a central difference is the average of both sides.
#[track_caller]
fn check(kernel: impl Kernel<Input = [f64; 2]>) -> Result {
    const STEP: f64 = 1e-6;
    let (mut storage, mut random) =
        (<kriglet::storage![f64, capacity = 7, inputs = 2, width = 12]>::new(), Random::new(4));
    let noise = field::LogLinear::new(-2.0, [0.5, -0.3])?;
    let mut gp = Gp::with_mean(kernel, noise, mean::Linear::new(1.0, [2.0, -3.0])?, &mut storage)?;
    let inputs: Vec<[f64; 2]> = (0..10).map(|_| [0; 2].map(|_| 0.05 + 0.9 * random.uniform())).collect();
    gp.observe_all(inputs[..7].iter().map(|&x| (x, random.normal())))?;
    for (x, input) in inputs.iter().flat_map(|x| [(x, 0), (x, 1)]) {
        let at = |step: f64| gp.predict(&std::array::from_fn(|i| x[i] + if i == input { step } else { 0.0 }));
        let (slopes, below, above) = (gp.posterior().slopes(x)?, at(-STEP)?, at(STEP)?);
        let rises = [above.mean - below.mean, above.std - below.std, above.latent_std - below.latent_std];
        for (found, rise) in [slopes.mean, slopes.std, slopes.latent_std].iter().zip(rises) {
            let expected = rise / (2.0 * STEP);
            assert!(
                (found[input] - expected).abs() < 1e-3 * expected.abs().max(1.0),
                "{slopes:?} is not {expected} at {x:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn every_kernel_has_its_slopes() -> Result {
    let (scales, rbf) = ([0.4, 0.7], kernel::Rbf::new([0.4, 0.7])?);
    check(kernel::Constant::new(2.0)? * rbf + kernel::Matern32::new(scales)?)?;
    check(kernel::Matern12::new(scales)?)?;
    check(kernel::On::new(kernel::Matern12::new([0.5])?, [1])? * kernel::Matern52::new(scales)?)?;
    check(kernel::RationalQuadratic::new(scales, 0.7)? + kernel::Periodic::new(scales, [0.6, 1.1])?)?;
    check(kernel::Linear::new(0.5, scales, [0.1, 0.2])? + kernel::Polynomial::new(3, 1.0, scales)?)?;
    check(kernel::Fbm::new(0.5)? + kernel::Fbm::new(0.8)?)?;
    check(kernel::Mlp::new([5.0, 900.0], 0.5)?)?;
    check(kernel::DeepNet::new([kernel::Relu; 2], 2.0, 0.3)?)?;
    check(kernel::NeuralTangent::new([kernel::Relu; 2], 2.0, 0.3)?)?;
    check(kernel::NeuralTangent::new([kernel::Erf; 2], 2.0, 0.3)?)?;
    check(kernel::LocallyStationary::new(rbf, envelope::Exponentials::new([0.5], [[1.0, -1.0]])?))?;
    check(kernel::LocallyStationary::rbf_gaussian(rbf, -0.2)?)
}

#[test]
fn every_field_and_warp_has_its_slopes() -> Result {
    let (rbf, cone) = (kernel::Rbf::new([0.4, 0.7])?, field::Cone::new(0.3, [0.5, 0.2], [0.5, 0.5])?);
    let knots = field::Knots::new([0.2, 0.5, 0.8], [0.3, 0.6, 0.2], 0)?;
    let dense = warp::Dense::new([[1.0, -2.0], [0.5, 1.5]], [0.1, -0.4])?;
    check(kernel::Gibbs::with_base(field::Held::new(cone, [0.2; 2], [0.7; 2])?, base::Matern12)?)?;
    check(kernel::GibbsPerInput::new(
        ([knots], [field::Steps::new([0.5], [0.3, 0.6], 1)?]),
        base::Matern52,
    )?)?;
    check(kernel::Scaled::new(
        rbf,
        field::Exp(warp::GpLayer::new(rbf, [[0.0; 2], [1.0; 2]], warp::Dense::new([[1.0, -1.0]], [0.0])?)?),
    )?)?;
    check(kernel::Warped::new(rbf, warp::Net(dense, dense))?)?;
    check(kernel::Warped::new(rbf, ([warp::Log::new(0.1)?], [warp::BoxCox::new(0.1)?]))?)?;
    check(kernel::Warped::new(rbf, ([warp::Probit], [warp::Sinusoidal::new(0.1, 0.7)?]))?)?;
    let extended = warp::Extended::new(warp::BetaCdf::new(2.0, 0.7)?, 0.3, 0.7)?;
    check(kernel::Warped::new(rbf, ([extended], [warp::Kumaraswamy::new(0.5, 2.0)?]))?)?;
    check(kernel::Warped::new(kernel::Gibbs::new(|x: &[f64; 1]| 0.3 + x[0] * x[0])?, |x: &[f64; 2]| {
        [x[0].sin() * x[1]]
    })?)
}
