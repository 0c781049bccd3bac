//! What an export is an instance of: a [form](crate::form) that takes and gives the data's own columns and units.
//!
//! Generated code is constants of these types, and one-line calls to them.

pub mod c;
mod questions;
mod unit;

use core::marker::PhantomData;
use core::ops::Deref;

pub use unit::{SumReader, Unit};

use crate::blob::Fault;
use crate::form::{Form, Joint, Sloped};
use crate::number::{Float, Lift, Ranked, Working};
use crate::vector::{Vector, inlined, input};
use crate::{Error, Goal, Prediction, Result, Rule, Slopes};

/// One of the inputs that a form uses.
#[derive(Clone, Copy, Debug)]
pub struct Column<T> {
    /// Its place among the inputs that firmware passes.
    pub index: usize,
    /// What is taken off it, to keep its digits.
    pub centre: T,
}

/// For each input, the [ranks](Ranked::rank) of its least and its greatest value among the readings.
pub type Ranges<Io, const INPUTS: usize> = [[<Io as Ranked>::Rank; 2]; INPUTS];

/// How the answers for `N` outputs are handed over.
pub trait Outputs<const N: usize> {
    /// A `T` for each output.
    type Each<T: Copy>: Copy;

    /// From an array.
    fn each<T: Copy>(listed: [T; N]) -> Self::Each<T>;

    /// To an array.
    fn listed<T: Copy>(each: Self::Each<T>) -> [T; N];
}

/// One output, whose answer stands alone.
#[derive(Clone, Copy, Debug)]
pub struct Single;

/// Several outputs, whose answers come in an array.
#[derive(Clone, Copy, Debug)]
pub struct Several;

impl Outputs<1> for Single {
    type Each<T: Copy> = T;

    fn each<T: Copy>([only]: [T; 1]) -> T {
        only
    }

    fn listed<T: Copy>(only: T) -> [T; 1] {
        [only]
    }
}

impl<const N: usize> Outputs<N> for Several {
    type Each<T: Copy> = [T; N];

    fn each<T: Copy>(listed: [T; N]) -> [T; N] {
        listed
    }

    fn listed<T: Copy>(each: [T; N]) -> [T; N] {
        each
    }
}

/// A query, and for each output the bounds that its mean, `std` and `latent_std` must lie within.
pub type Check<Io, const INPUTS: usize, const OUTPUTS: usize> = ([Io; INPUTS], [[[Io; 2]; 3]; OUTPUTS]);

/// A form of `D` inputs, behind an interface of `INPUTS` numbers of type `Io`.
#[derive(Clone, Copy, Debug)]
pub struct Deployed<'a, Io, O, F, const INPUTS: usize, const D: usize, const OUTPUTS: usize>
where
    Io: Ranked,
    F: Form<D, OUTPUTS>,
{
    ranges: &'a Ranges<Io, INPUTS>,
    columns: &'a [Column<F::Float>; D],
    bounds: Option<&'a [[Io; 2]; OUTPUTS]>,
    /// The form itself.
    pub form: F,
    outputs: PhantomData<O>,
}

/// A value in another float type.
#[inline(always)]
pub fn converted<A: Float, B: Float>(value: A) -> B {
    use bytemuck::try_cast;
    match (try_cast::<A, f32>(value), try_cast::<A, f64>(value)) {
        _ if !cfg!(kriglet_no_double_fpu) || size_of::<A>() == size_of::<B>() => B::of(value.into()),
        (Ok(single), _) => B::of(crate::number::widened(single)),
        (_, double) => try_cast(crate::number::narrowed(double.unwrap_or_default())).unwrap_or(B::ZERO),
    }
}

/// The same, unless it is too large for that type.
#[inline(always)]
fn narrowed<T: Float, Io: Float>(value: T) -> Result<Io> {
    let narrow: Io = converted(value);
    if size_of::<Io>() < size_of::<T>() { narrow.finite() } else { Ok(narrow) }
}

#[inline(always)]
fn narrowed_prediction<T: Float, Io: Float>(wide: Prediction<T>) -> Result<Prediction<Io>> {
    Ok(Prediction {
        mean: narrowed(wide.mean)?,
        std: narrowed(wide.std)?,
        latent_std: narrowed(wide.latent_std)?,
    })
}

#[inline(always)]
fn try_each<A, B: Copy, const N: usize>(
    values: [A; N],
    blank: B,
    f: impl Fn(A) -> Result<B>,
) -> Result<[B; N]> {
    let mut all = [blank; N];
    for (slot, value) in all.iter_mut().zip(values) {
        *slot = f(value)?;
    }
    Ok(all)
}

/// What `open` gives for the first of the fingerprints that it does not find mismatched.
#[inline(always)]
pub fn with_either<T>(fingerprints: [u32; 2], mut open: impl FnMut(u32) -> Result<T>) -> Result<T> {
    // Unrolled, the loop would hold `open` twice.
    let mut outcomes = core::hint::black_box(&fingerprints[..]).iter().map(|&fingerprint| open(fingerprint));
    outcomes
        .find(|outcome| !matches!(outcome, Err(Error::Blob(Fault::Mismatched))))
        .unwrap_or(Err(Error::Blob(Fault::Mismatched)))
}

/// Whether a model that learns knows little at `x`, where it gives this `answer`.
///
/// That is so if the function's own share of `std` is as large as `ignorant`, which it is with half the prior's standard
/// deviation left. Beyond the range that it has `seen` in training, the function must be better known than the noise.
#[inline(always)]
pub fn is_unlearned<Io: Ranked, const INPUTS: usize>(
    (seen, ignorant): (&Ranges<Io, INPUTS>, Io),
    x: &[Io; INPUTS],
    answer: &Prediction<Io>,
) -> bool {
    let is_new = seen.iter().zip(x).any(|(&[low, high], x)| x.rank() < low || high < x.rank());
    let even = Io::of(core::f64::consts::FRAC_1_SQRT_2);
    let share = if is_new && even.rank() < ignorant.rank() { even } else { ignorant };
    (Io::Working::lift(share) * Lift::lift(answer.std)).float().rank() <= answer.latent_std.rank()
}

/// a − b, with no call to software doubles.
#[inline(always)]
pub fn less<T: Float>(a: T, b: T) -> T {
    if size_of::<T>() == size_of::<f32>() { a - b } else { (T::Working::lift(a) - Lift::lift(b)).float() }
}

/// A row of inputs as a form takes it.
#[inline(always)]
pub fn centred<Io: Ranked, T: Float, const D: usize>(columns: &[Column<T>; D], x: &[Io]) -> [T; D] {
    let centred = inlined!(|used: usize| {
        columns.get(used).map_or(T::ZERO, |own| less(converted(input(&x, own.index)), own.centre))
    });
    <[T; D]>::from_fn(D, centred)
}

impl<'a, Io, O, F, const INPUTS: usize, const D: usize, const OUTPUTS: usize>
    Deployed<'a, Io, O, F, INPUTS, D, OUTPUTS>
where
    Io: Ranked,
    O: Outputs<OUTPUTS>,
    F: Form<D, OUTPUTS>,
{
    /// Puts a form behind these columns.
    pub const fn new(ranges: &'a Ranges<Io, INPUTS>, columns: &'a [Column<F::Float>; D], form: F) -> Self {
        Self { ranges, columns, bounds: None, form, outputs: PhantomData }
    }

    /// Holds each output's mean between a least and a greatest value, if there are any.
    pub const fn within(mut self, bounds: Option<&'a [[Io; 2]; OUTPUTS]>) -> Self {
        self.bounds = bounds;
        self
    }

    /// The bound that an output's mean is beyond, if any.
    #[inline(always)]
    fn bound_passed(&self, output: usize, mean: Io) -> Option<Io> {
        let &[low, high] = self.bounds?.get(output)?;
        if mean.rank() < low.rank() { Some(low) } else { (high.rank() < mean.rank()).then_some(high) }
    }

    /// The answers, with the `mean` of each held within its bounds.
    #[inline(always)]
    fn held<A>(&self, mut answers: [A; OUTPUTS], mean: impl Fn(&mut A) -> &mut Io) -> [A; OUTPUTS] {
        if self.bounds.is_some() {
            for (output, mean) in answers.iter_mut().map(mean).enumerate() {
                *mean = self.bound_passed(output, *mean).unwrap_or(*mean);
            }
        }
        answers
    }

    /// Another form behind the same columns.
    #[inline(always)]
    pub fn with<G>(&self, form: G) -> Deployed<'a, Io, O, G, INPUTS, D, OUTPUTS>
    where
        G: Form<D, OUTPUTS, Float = F::Float>,
    {
        Deployed::new(self.ranges, self.columns, form).within(self.bounds)
    }

    /// The expected value at `x`.
    #[inline(always)]
    pub fn mean(&self, x: &[Io; INPUTS]) -> Result<O::Each<Io>> {
        let means = try_each(self.form.means(&centred(self.columns, x))?, Io::ZERO, narrowed)?;
        Ok(O::each(self.held(means, |mean| mean)))
    }

    /// The expected value at `x`, and both standard deviations.
    #[inline(always)]
    pub fn predict(&self, x: &[Io; INPUTS]) -> Result<O::Each<Prediction<Io>>> {
        let wide = self.form.predictions(&centred(self.columns, x))?;
        let answers = try_each(wide, Prediction::ZERO, narrowed_prediction)?;
        Ok(O::each(self.held(answers, |answer| &mut answer.mean)))
    }

    /// The prediction at `x`, with its gradients. They are zero along an input that is ignored.
    #[inline(always)]
    pub fn slopes(&self, x: &[Io; INPUTS]) -> Result<O::Each<Slopes<Io, INPUTS>>>
    where
        F: Sloped<D, OUTPUTS>,
    {
        let narrow = |wide: Slopes<F::Float, D>| {
            let mut slopes = Slopes::flat(narrowed_prediction(wide.prediction)?);
            for (used, column) in self.columns.iter().enumerate() {
                let along = |gradient: [F::Float; D]| narrowed(input(&gradient, used));
                slopes.set(column.index, [along(wide.mean)?, along(wide.std)?, along(wide.latent_std)?])?;
            }
            Ok(slopes)
        };
        let wide = self.form.gradients(&centred(self.columns, x))?;
        let mut answers = try_each(wide, Slopes::flat(Prediction::ZERO), narrow)?;
        for (output, slopes) in answers.iter_mut().enumerate() {
            if let Some(bound) = self.bound_passed(output, slopes.prediction.mean) {
                (slopes.prediction.mean, slopes.mean) = (bound, [Io::ZERO; INPUTS]);
            }
        }
        Ok(O::each(answers))
    }

    /// The place of the candidate to try next, for the sake of one output.
    #[inline(always)]
    pub fn choose<R: Float>(
        &self,
        candidates: &[[Io; INPUTS]],
        output: usize,
        goal: Goal,
        rule: Rule<R>,
    ) -> Result<usize> {
        let rule = match rule {
            Rule::Bound(width) => Rule::Bound(converted(width)),
            Rule::Improvement(best) => Rule::Improvement(converted(best)),
        };
        let answers = |x: &[Io; INPUTS]| {
            let mut answers = self.form.predictions(&centred(self.columns, x))?;
            for (output, Prediction { mean, .. }) in answers.iter_mut().enumerate() {
                *mean = self.bound_passed(output, converted(*mean)).map_or(*mean, converted);
            }
            Ok(answers)
        };
        rule.best(goal, output, candidates.iter().map(answers))
    }

    /// One random function's values at `inputs`, which are left in `scratch`.
    #[inline(always)]
    pub fn sample<'s>(
        &self,
        inputs: &[[Io; INPUTS]],
        output: usize,
        random: impl FnMut() -> u32,
        scratch: &'s mut [F::Float],
    ) -> Result<&'s [F::Float]>
    where
        F: Joint<D, OUTPUTS>,
    {
        let inputs = inputs.iter().map(|x| centred(self.columns, x));
        Ok(self.form.random_function(output, inputs, random, scratch)?)
    }

    /// Thompson sampling: the place of the best candidate under one [`sample`](Self::sample).
    #[inline(always)]
    pub fn thompson(
        &self,
        candidates: &[[Io; INPUTS]],
        output: usize,
        goal: Goal,
        random: impl FnMut() -> u32,
        scratch: &mut [F::Float],
    ) -> Result<usize>
    where
        F: Joint<D, OUTPUTS>,
    {
        goal.best(self.sample(candidates, output, random, scratch)?.iter().copied().map(Ok))
    }

    /// Whether any input is beyond the range of the readings.
    #[inline(always)]
    pub fn is_outside(&self, x: &[Io; INPUTS]) -> bool {
        fn is_beyond<Io: Ranked>((&[low, high], x): (&[Io::Rank; 2], &Io)) -> bool {
            x.rank() < low || high < x.rank()
        }
        // For many inputs, a loop takes less flash.
        #[inline(never)]
        fn any_is_beyond<Io: Ranked>(ranges: &[[Io::Rank; 2]], x: &[Io]) -> bool {
            core::hint::black_box(ranges).iter().zip(core::hint::black_box(x)).any(is_beyond)
        }
        match (&self.ranges[..], &x[..]) {
            ([range], [x]) => is_beyond((range, x)),
            ([first, second], [x, y]) => is_beyond((first, x)) || is_beyond((second, y)),
            (ranges, x) => any_is_beyond(ranges, x),
        }
    }

    /// Whether the means, and with `DEVIATIONS` the standard deviations too, are as the host found them.
    #[inline(always)]
    pub fn passes<const DEVIATIONS: bool>(&self, checks: &[Check<Io, INPUTS, OUTPUTS>]) -> bool {
        let is_within =
            |(value, [low, high]): (Io, &[Io; 2])| (low.rank()..=high.rank()).contains(&value.rank());
        // The compiler must not work the answers out for itself.
        core::hint::black_box(checks).iter().all(|(x, bounds)| match DEVIATIONS {
            true => self.predict(x).is_ok_and(|answers| {
                O::listed::<Prediction<Io>>(answers).iter().zip(bounds).all(|(answer, bounds)| {
                    [answer.mean, answer.std, answer.latent_std].into_iter().zip(bounds).all(is_within)
                })
            }),
            false => self.mean(x).is_ok_and(|means| {
                O::listed::<Io>(means).into_iter().zip(bounds.iter().map(|[mean, ..]| mean)).all(is_within)
            }),
        })
    }
}

/// A table, with the kernel sum behind it for random functions. The sum takes flash only if they are asked for.
#[derive(Clone, Copy, Debug)]
pub struct Backed<T, S> {
    /// What answers everything else.
    pub table: T,
    /// The same model as a kernel sum.
    pub sum: S,
}

impl<T, S> Deref for Backed<T, S> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.table
    }
}

impl<T, Io, O, F, const INPUTS: usize, const D: usize, const OUTPUTS: usize>
    Backed<T, Deployed<'_, Io, O, F, INPUTS, D, OUTPUTS>>
where
    Io: Ranked,
    O: Outputs<OUTPUTS>,
    F: Joint<D, OUTPUTS>,
{
    /// The sum's [`Deployed::sample`].
    #[inline(always)]
    pub fn sample<'s>(
        &self,
        inputs: &[[Io; INPUTS]],
        output: usize,
        random: impl FnMut() -> u32,
        scratch: &'s mut [F::Float],
    ) -> Result<&'s [F::Float]> {
        self.sum.sample(inputs, output, random, scratch)
    }

    /// The sum's [`Deployed::thompson`].
    #[inline(always)]
    pub fn thompson(
        &self,
        candidates: &[[Io; INPUTS]],
        output: usize,
        goal: Goal,
        random: impl FnMut() -> u32,
        scratch: &mut [F::Float],
    ) -> Result<usize> {
        self.sum.thompson(candidates, output, goal, random, scratch)
    }
}
