//! Builds `f32` GPs by hand, from values that the compiler cannot see, and uses all their methods. It links
//! only if none of that can panic, and a test then reads its symbols.
#![no_std]
#![no_main]

use core::hint::black_box;

use kriglet::kernel::{self, base, envelope};
use kriglet::{Adaptive, Goal, Gp, Kernel, Result, Rule, Watch, WhenFull, field, mean, warp};
use rand_xoshiro::{Xoshiro128PlusPlus, rand_core::SeedableRng};

type Storage = kriglet::storage![f32, capacity = 30, inputs = 2, width = 12];

fn any() -> f32 {
    black_box(0.5)
}

#[inline(never)]
fn exercise(kernel: impl Kernel<Input = [f32; 2]>, storage: &mut Storage) -> Result {
    let noise = field::LogLinear::new(any(), [any(); 2])?;
    let mut gp = Gp::with_mean(kernel, noise, mean::Linear::new(any(), [any(); 2])?, storage)?;
    for _ in 0..black_box(3) {
        gp.observe(&[any(), any()], any())?;
    }
    gp.observe_with_noise(&[any(), any()], any(), any())?;
    black_box((gp.mean(&[any(), any()])?, gp.predict(&[any(), any()])?, gp.log_marginal_likelihood()));
    black_box(gp.posterior().slopes(&[any(), any()])?);
    let (mut rng, mut scratch, mut values) = (Xoshiro128PlusPlus::seed_from_u64(1), [0.0; 200], [0.0; 3]);
    gp.posterior().sample(
        black_box(&[[any(); 2]; 3]),
        &mut rng,
        black_box(&mut scratch),
        black_box(&mut values),
    )
}

/// The calls whose code does not depend on the kernel's, for one kernel.
#[inline(never)]
fn keep_learning(storage: &mut Storage) -> Result {
    let (x, mut watch) = (|| [any(), any()], Watch::new(any(), black_box(3)));
    let mut gp =
        Gp::new(kernel::Matern52::new(x())?, any(), storage)?.when_full(black_box(WhenFull::DropOldest));
    let read =
        |offset, into: &mut [u8]| black_box(if black_box((offset, into)).0 > 0 { Ok(()) } else { Err(()) });
    black_box((
        gp.observe_watched(&mut watch, &x(), &[any()])?,
        gp.remove(black_box(0))?,
        gp.shift_origin(&x())?,
    ));
    black_box((gp.save(1, 2).read(black_box(0), black_box(&mut [0; 9])), gp.restore(1, read)?));
    black_box(gp.with_weights(&mut kriglet::WeightRoom::new()).choose(
        black_box(&[x()]),
        Goal::Lowest,
        black_box(Rule::Bound(any())),
    )?);
    black_box((gp.posterior().joint(&[x(), x()])?, gp.posterior().jacobian(&nalgebra::Vector2::from(x()))?));
    let mut state = [[0.0; 2]; 9];
    let mut gp = Adaptive::new(gp.inducing(), any(), black_box(&mut state))?;
    black_box((gp.observe_watched(&mut watch, &x(), &[any()])?, gp.posterior().slopes(&x())?));
    black_box((gp.save(1, 2).read(black_box(0), black_box(&mut [0; 9])), gp.restore(1, read)?));
    let mut rng = Xoshiro128PlusPlus::seed_from_u64(1);
    gp.posterior().thompson(black_box(&[x()]), Goal::Highest, &mut rng, black_box(&mut [0.0; 99])).map(drop)
}

fn every_kernel(storage: &mut Storage) -> Result {
    let (two, index) = (|| [any(), any()], || black_box(0));
    keep_learning(storage)?;
    let rbf = || kernel::Rbf::new(two());
    let dense = || warp::Dense::new([two(), two()], two());
    exercise(
        kernel::Constant::new(any())? * rbf()?
            + kernel::Matern12::new(two())? * kernel::Matern32::new(two())?,
        storage,
    )?;
    exercise(
        kernel::RationalQuadratic::new(two(), any())?
            + kernel::Periodic::new(two(), two())?
            + kernel::Fbm::new(any())?,
        storage,
    )?;
    exercise(
        kernel::Linear::new(any(), two(), two())?
            + kernel::Polynomial::new(black_box(3), any(), two())?
            + kernel::Mlp::new(two(), any())?,
        storage,
    )?;
    exercise(kernel::DeepNet::new([kernel::Relu; 2], any(), any())?, storage)?;
    exercise(kernel::NeuralTangent::new([kernel::Erf; 2], any(), any())?, storage)?;
    let knots = field::Knots::new([0.0, any()], two(), index())?;
    let steps = field::Steps::new([any()], two(), index())?;
    let cone = field::Held::new(field::Cone::new(any(), two(), two())?, two(), two())?;
    exercise(
        kernel::Gibbs::with_base(cone, base::Matern52)?
            + kernel::GibbsPerInput::new(([knots], [steps]), base::Rbf)?,
        storage,
    )?;
    let latent = warp::GpLayer::new(rbf()?, [two(), two()], warp::Dense::new([two()], [any()])?)?;
    exercise(
        kernel::Scaled::new(kernel::Warped::new(rbf()?, warp::Net(dense()?, dense()?))?, field::Exp(latent))?,
        storage,
    )?;
    exercise(
        kernel::LocallyStationary::new(rbf()?, envelope::Exponentials::new(two(), [two(), two()])?),
        storage,
    )?;
    let curves = ([warp::Extended::new(warp::BetaCdf::new(any(), any())?, 0.1, any())?], [warp::Probit]);
    exercise(
        kernel::Warped::new(
            kernel::Warped::new(rbf()?, curves)?,
            ([warp::BoxCox::new(any())?], [warp::Kumaraswamy::new(any(), any())?]),
        )?,
        storage,
    )?;
    let line =
        || kernel::Warped::new(kernel::Matern52::new([any()])?, [warp::Sinusoidal::new(any(), any())?]);
    exercise(
        kernel::MultiFidelity::new(line()?, line()?, any(), index())? + kernel::On::new(line()?, [index()])?,
        storage,
    )
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut STORAGE: Storage = Storage::new();
    let _ = black_box(every_kernel(STORAGE));
    semihosting::process::exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it does not exist, so a program that could get here does not link.
    unsafe extern "C" {
        safe fn a_panic_is_reachable() -> !;
    }
    a_panic_is_reachable()
}
