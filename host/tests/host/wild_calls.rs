//! Random calls with wild values, on every entry of the catalogue. In `f32` and in integers, each call agrees with
//! `f64` or is refused and changes nothing.

use kriglet::kernel::Mlp;
use kriglet::number::Float;
use kriglet::vector::Shape;
use kriglet::{Gp, Kernel, Prediction, WhenFull};
use kriglet_host::export::{TOLERANCE, disagreement};
use kriglet_host::expr::Expr;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::entries::{ENTRIES, OnPairs, name, whole_kernel};
use crate::in_integers::NoFpu;
use crate::laws::Filler;
use crate::support::{Noise, rows, seeded, widened};

type Storage<T> = kriglet::storage![T, capacity = 12, inputs = 2, width = 48];
type Reading = ([f64; 2], f64, f64);

#[derive(Clone, Debug)]
enum Call {
    Observe([f32; 2], f32, Option<f32>),
    Predict([f32; 2]),
    Remove(usize),
    Shift([f32; 2]),
    WhenFull(WhenFull),
    /// Takes the state that a GP with another prior saved.
    Restore(Vec<([f32; 2], f32)>),
}

fn wild() -> impl Strategy<Value = f32> + Clone {
    let edges = vec![0.0, 1.0, f32::MIN_POSITIVE, 1.7695e9, 1e20, f32::MAX, f32::INFINITY, f32::NAN];
    let size = prop_oneof![
        3 => (0.0..6.0f32).prop_map(|power| 10f32.powf(power)),
        2 => (-37.0..38.0f32).prop_map(|power| 10f32.powf(power)),
        1 => prop::sample::select(edges),
    ];
    (size, any::<bool>()).prop_map(|(size, is_negative)| if is_negative { -size } else { size })
}

fn call() -> impl Strategy<Value = Call> {
    let x = || [(); 2].map(|()| prop_oneof![8 => 0.0..1.0f32, 3 => -4.0..4.0f32, 1 => wild()]);
    let y = || prop_oneof![6 => -0.1..0.1f32, 6 => -2.0..2.0f32, 1 => wild()];
    let noise = prop::option::weighted(0.1, prop_oneof![0.01..1.0f32, wild()]);
    let policies = vec![WhenFull::Refuse, WhenFull::DropOldest, WhenFull::DropLeastInformative];
    prop_oneof![
        24 => (x(), y(), noise).prop_map(|(x, y, noise)| Call::Observe(x, y, noise)),
        4 => x().prop_map(Call::Predict),
        4 => (wild(), x()).prop_map(|(far, [_, near])| Call::Predict([far, near])),
        2 => (0..14usize).prop_map(Call::Remove),
        1 => x().prop_map(Call::Shift),
        3 => prop::sample::select(policies).prop_map(Call::WhenFull),
        1 => prop::collection::vec((x(), y()), 0..12).prop_map(Call::Restore),
    ]
}

/// The bytes that a GP which finds all inputs alike, and expects next to nothing, saves for these readings.
fn saved<T: Float>(readings: &[([T; 2], T)], noise: f32) -> Vec<u8> {
    let (kernel, mut storage) = (kriglet::kernel::Constant::new(T::of(1e-9)).unwrap(), Storage::<T>::new());
    let mut gp = Gp::new(kernel, Noise(T::of(noise.into())), &mut storage).unwrap();
    let taken = readings.iter().filter(|(x, y)| gp.observe(x, *y).is_ok()).count();
    assert_eq!(taken, gp.len());
    let mut image = vec![0; gp.save(0, 0).size()];
    gp.save(0, 0).read(0, &mut image);
    image
}

/// How far `answer` is from that of `f64` on the same readings. A query is itself rounded on its way through the
/// kernel, so what its last few bits change does not count.
fn error(
    kernel: &kriglet_host::gp::Kernel,
    (readings, noise): (&[Reading], f32),
    x: [f64; 2],
    answer: &Prediction<f64>,
) -> kriglet::Result<f64> {
    let mut storage = Storage::<f64>::new();
    let mut exact = Gp::new(OnPairs(kernel.replayed::<f64>()), Noise(noise.into()), &mut storage)?;
    readings.iter().try_for_each(|(x, y, noise)| exact.observe_with_noise(x, *y, *noise))?;
    let expected = exact.predict(&x)?;
    let nudged = |input: usize| {
        let answers = [-4.0, 4.0].into_iter().filter_map(|bits| {
            let mut x = x;
            x[input] *= 1.0 + bits * f64::from(f32::EPSILON);
            exact.predict(&x).ok()
        });
        answers.map(|nudged| disagreement(&nudged, &expected, false)).fold(0.0, f64::max)
    };
    Ok(disagreement(answer, &expected, false) - nudged(0) - nudged(1))
}

/// The manual's two exceptions. The powers of `fbm` cancel a hundred times beyond a reading, and `gibbs` holds a
/// length-scale at a bound that depends on the number type.
fn is_promised<K: Kernel<Input = [f64; 2]>>(
    text: &str,
    kernel: &K,
    readings: &[Reading],
    x: [f64; 2],
) -> bool {
    let is_near = |(at, ..): &Reading| x.iter().zip(at).all(|(x, at)| x.abs() <= 100.0 * at.abs());
    let is_below_the_bound = |(at, ..): &Reading| {
        let mut largest = 0.0f64;
        kernel
            .point::<f64>(at)
            .iter()
            .for_each(|point| K::Shape::visit(point, |value: f64| largest = largest.max(value)));
        largest < 1e14
    };
    (!text.contains("fbm") || readings.iter().all(is_near))
        && (!text.contains("gibbs") || readings.iter().all(is_below_the_bound))
}

/// Makes the calls in `T`, and gives how many answers with readings behind them were checked.
fn follow<T: Float>(text: &str, noise: f32, calls: &[Call]) -> Result<usize, TestCaseError> {
    let expr = text.parse::<Expr>().unwrap().map(&mut |&value| f64::from(value as f32));
    let kernel = kriglet_host::gp::Kernel::new(&expr, &rows(&[[0.0; 2]])).unwrap();
    let of = |value: f32| T::of(value.into());
    let has_levels = name(text) == "multi_fidelity";
    let input = |[first, second]: [f32; 2]| match has_levels {
        true => [f32::from(second > 0.5), first].map(of),
        false => [first, second].map(of),
    };
    let (mut storage, mut checked) = (Storage::<T>::new(), 0);
    let mut gp = Gp::new(OnPairs(kernel.replayed::<T>()), Noise(of(noise)), &mut storage)?;
    for (step, call) in calls.iter().enumerate() {
        let held = |gp: &kriglet::Exact<_, _>| -> Vec<Reading> {
            let wide = |at: &kriglet::Reading<T, [T; 2]>| {
                ([at.x[0].into(), at.x[1].into()], at.y[0].into(), at.noise.into())
            };
            gp.readings().map(wide).collect()
        };
        let (before, mut queries) = (held(&gp), vec![input([0.4, 0.6])]);
        let outcome = match *call {
            Call::Observe(x, y, noise) => gp.observe_each(&input(x), &[of(y)], noise.map(of)),
            Call::Remove(index) => gp.remove(index),
            Call::Shift(by) => gp.shift_origin(&by.map(of)),
            Call::Predict(x) => {
                queries.push(input(x));
                Ok(())
            }
            Call::WhenFull(when_full) => {
                gp = gp.when_full(when_full);
                Ok(())
            }
            Call::Restore(ref readings) => {
                let image =
                    saved(&readings.iter().map(|&(x, y)| (input(x), of(y))).collect::<Vec<_>>(), noise);
                gp.restore(0, |at, into| std::io::Read::read_exact(&mut &image[at..], into)).map(drop)
            }
        };
        let after = held(&gp);
        prop_assert!(
            outcome.is_ok() || after == before,
            "{text}: call {step} gave {outcome:?}, but changed the GP"
        );
        queries.extend(after.last().map(|reading| reading.0.map(T::of)));
        for x in queries {
            if let (answer @ Ok(_), true) = (
                gp.predict(&x),
                is_promised(text, &OnPairs(kernel.replayed::<f64>()), &after, x.map(Into::into)),
            ) {
                let error = error(&kernel, (&after, noise), x.map(Into::into), &widened(answer));
                // Integers reach further than `f64`, and a length-scale that `f32` holds at 1e-18 can vanish there.
                if matches!(error, Err(kriglet::Error::NonFinite | kriglet::Error::Imprecise { .. })) {
                    continue;
                }
                let number = std::any::type_name::<T>();
                prop_assert!(
                    error.is_ok_and(|error| error <= TOLERANCE),
                    "{text} in {number}: {error:?} std at {x:?} after call {step}, {answer:?} from {after:?}"
                );
                checked += usize::from(!after.is_empty());
            }
        }
    }
    Ok(checked)
}

#[test]
fn every_call_on_every_kernel_agrees_with_f64_or_is_refused() {
    let noise = (-2.5..0.0f32).prop_map(|power| 10f32.powf(power));
    let cases = (prop::collection::vec(0.0..1.0f64, 61), noise, prop::collection::vec(call(), 1..50));
    let failures = ENTRIES.iter().filter_map(|&(kind, template, _)| {
        let checked = std::cell::Cell::new(0);
        let outcome = TestRunner::new(seeded(24)).run(&cases, |(knobs, noise, calls)| {
            let whole = whole_kernel(kind, template);
            let text = Filler { knobs: knobs.iter().cycle(), inputs: 2 }.fill(&whole, 0);
            checked.set(
                checked.get()
                    + follow::<f32>(&text, noise, &calls)?.min(follow::<NoFpu>(&text, noise, &calls)?),
            );
            Ok(())
        });
        let too_few =
            (checked.get() < 100).then(|| format!("{template} gave only {} answers", checked.get()));
        outcome.err().map(|error| error.to_string()).or(too_few)
    });
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn a_window_that_outruns_its_kernel_agrees_or_withholds_its_answers() {
    let mut storage = <kriglet::storage![f32, capacity = 32, inputs = 1]>::new();
    let mut window =
        Gp::new(Mlp::new([1.0], 1.0).unwrap(), 0.01, &mut storage).unwrap().when_full(WhenFull::DropOldest);
    let mut answered = 0;
    for x in (0..4000u16).map(|step| f32::from(step) / 10.0) {
        window.observe(&[x], x.sin()).unwrap();
        let answer @ Ok(_) = window.predict(&[x]) else { continue };
        let mut storage = <kriglet::storage![f64, capacity = 32, inputs = 1]>::new();
        let mut exact = Gp::new(Mlp::new([1.0], 1.0).unwrap(), 0.01, &mut storage).unwrap();
        exact.observe_all(window.readings().map(|at| ([at.x[0].into()], at.y[0].into()))).unwrap();
        let error = disagreement(&widened(answer), &exact.predict(&[x.into()]).unwrap(), false);
        assert!(error <= TOLERANCE, "{error} std at {x}");
        answered += 1;
    }
    assert!(answered >= 32, "it must answer near the origin, where the kernel can follow: {answered}");
}
