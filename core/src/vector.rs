//! Lists whose length is part of the type on a chip, and known only at run time on the host.

use bytemuck::Pod;

use crate::number::{Lift, Number, Real};
use crate::{Range, Result};

/// A closure that is always inlined, which a formula's closures must be to stay fast at every `opt-level`.
macro_rules! inlined {
    (|| $body:expr) => {
        $crate::vector::once(#[inline(always)] || $body)
    };
    ($($closure:tt)*) => {
        $crate::vector::always(#[inline(always)] $($closure)*)
    };
}
pub(crate) use inlined;

/// A list of inputs, parameters or layers. In firmware this is always an array.
pub trait Vector: AsRef<[Self::Item]> {
    /// What the list holds.
    type Item;
    /// A list of the same length that holds numbers of type `N`.
    type With<N: Number>: AsRef<[N]> + AsMut<[N]> + Clone;
    /// Room for that many numbers in a [`Storage`](crate::Storage), where the type fixes the length.
    type Words<T: Pod>: Pod;
    /// The length, where the type fixes it.
    const LEN: Option<usize>;

    /// A list of this length from an iterator of this length.
    fn collect<N: Number>(items: impl Iterator<Item = N>) -> Self::With<N>;

    /// Like [`collect`](Self::collect), unless an item is an error.
    fn try_collect<N: Number>(items: impl Iterator<Item = Result<N>>) -> Result<Self::With<N>>;

    /// A list of this length, which is `len`, from each item's index. It compiles to straight code, where an
    /// iterator of integer arithmetic may be too large for the compiler to see through.
    #[inline(always)]
    fn from_fn<N: Number>(len: usize, item: impl FnMut(usize) -> N) -> Self::With<N> {
        Self::collect((0..len).map(item))
    }

    /// The number of items.
    fn count(&self) -> usize {
        self.as_ref().len()
    }
}

impl<T, const D: usize> Vector for [T; D] {
    type Item = T;
    type With<N: Number> = [N; D];
    type Words<W: Pod> = [W; D];
    const LEN: Option<usize> = Some(D);

    #[inline(always)]
    fn collect<N: Number>(items: impl Iterator<Item = N>) -> [N; D] {
        let mut list = [N::of(0.0); D];
        for (slot, item) in list.iter_mut().zip(items) {
            *slot = item;
        }
        list
    }

    #[inline(always)]
    fn from_fn<N: Number>(_: usize, mut item: impl FnMut(usize) -> N) -> [N; D] {
        let mut list = [N::of(0.0); D];
        unrolled(D, inlined!(|index| put(&mut list, index, item(index))));
        list
    }

    #[inline(always)]
    fn try_collect<N: Number>(items: impl Iterator<Item = Result<N>>) -> Result<[N; D]> {
        let mut list = [N::of(0.0); D];
        for (slot, item) in list.iter_mut().zip(items) {
            *slot = item?;
        }
        Ok(list)
    }
}

/// A vector of reals, such as `[f32; 2]`: the input of a kernel, or one parameter for each input.
#[diagnostic::on_unimplemented(
    message = "expected an array with one float for each input, not `{Self}`",
    label = "not an array of floats",
    note = "with one input, write `[2.0]` in place of `2.0`"
)]
pub trait Input: Vector<Item: Real> + AsInput<Self> + Sized {
    /// The values as numbers of type `N`.
    #[inline(always)]
    fn lifted<N: Lift<Self::Item>>(&self) -> impl Iterator<Item = N> {
        self.as_ref().iter().map(|&value| N::lift(value))
    }
}

#[diagnostic::do_not_recommend]
impl<X: Vector<Item: Real> + AsInput<X>> Input for X {}

/// One value for each input, where an `X` is wanted: the array itself, or nalgebra's `SVector` of the same length.
#[diagnostic::on_unimplemented(
    message = "expected an array with one value for each input, not `{Self}`",
    label = "not an array of the right length",
    note = "with one input, write `[2.0]` in place of `2.0`"
)]
pub trait AsInput<X: Vector> {
    /// The values, in order.
    fn values(&self) -> &[X::Item];

    /// The same as an `X`.
    fn into_input(self) -> X;
}

#[diagnostic::do_not_recommend]
impl<T, const D: usize> AsInput<Self> for [T; D] {
    fn values(&self) -> &[T] {
        self
    }

    fn into_input(self) -> Self {
        self
    }
}

#[cfg(feature = "nalgebra")]
#[diagnostic::do_not_recommend]
impl<T: nalgebra::Scalar, const D: usize> AsInput<[T; D]> for nalgebra::SVector<T, D> {
    fn values(&self) -> &[T] {
        self.as_slice()
    }

    fn into_input(self) -> [T; D] {
        self.into()
    }
}

/// The layout of what a kernel keeps about one point: nothing, [`One`] number, a [`Vector`], or a pair
/// of layouts. Storage sees it as a flat run of numbers, in this order.
pub trait Shape {
    /// The layout filled with numbers of type `N`.
    type Of<N: Number>: Clone;
    /// Room for as many numbers in a [`Storage`](crate::Storage).
    type Words<T: Pod>: Pod;

    /// Applies `f` to each number, in order.
    fn map<A: Number, B: Number>(values: &Self::Of<A>, f: &mut impl FnMut(A) -> B) -> Self::Of<B>;

    /// Applies `f` to each number and the one in its place in `others`.
    fn zip<N: Number>(
        values: &Self::Of<N>,
        others: &Self::Of<N>,
        f: &mut impl FnMut(N, N) -> N,
    ) -> Self::Of<N>;

    /// Shows each number to `f`, in order.
    #[inline(always)]
    fn visit<N: Number>(values: &Self::Of<N>, mut f: impl FnMut(N)) {
        let mut show = inlined!(|value: N| {
            f(value);
            value
        });
        Self::map(values, &mut show);
    }

    /// How many numbers there are.
    #[inline(always)]
    fn width<N: Number>(values: &Self::Of<N>) -> usize {
        let mut width = 0;
        Self::visit(values, |_| width += 1);
        width
    }
}

/// The [`Shape`] of a single number.
#[derive(Clone, Copy, Debug)]
pub struct One;

impl Shape for One {
    type Of<N: Number> = N;
    type Words<T: Pod> = T;

    #[inline(always)]
    fn map<A: Number, B: Number>(value: &A, f: &mut impl FnMut(A) -> B) -> B {
        f(*value)
    }

    #[inline(always)]
    fn zip<N: Number>(value: &N, other: &N, f: &mut impl FnMut(N, N) -> N) -> N {
        f(*value, *other)
    }
}

impl Shape for () {
    type Of<N: Number> = ();
    type Words<T: Pod> = ();

    #[inline(always)]
    fn map<A: Number, B: Number>((): &(), _: &mut impl FnMut(A) -> B) {}

    #[inline(always)]
    fn zip<N: Number>((): &(), (): &(), _: &mut impl FnMut(N, N) -> N) {}
}

impl<X: Vector> Shape for X {
    type Of<N: Number> = X::With<N>;
    type Words<T: Pod> = X::Words<T>;

    #[inline(always)]
    fn map<A: Number, B: Number>(values: &X::With<A>, f: &mut impl FnMut(A) -> B) -> X::With<B> {
        X::from_fn(values.as_ref().len(), inlined!(|index| f(input(values, index))))
    }

    #[inline(always)]
    fn zip<N: Number>(values: &X::With<N>, others: &X::With<N>, f: &mut impl FnMut(N, N) -> N) -> X::With<N> {
        X::collect(each(values).zip(each(others)).map(|(value, other)| f(value, other)))
    }
}

/// Two runs of numbers, end to end.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Joined<A, B>(A, B);

impl<P: Shape, Q: Shape> Shape for (P, Q) {
    type Of<N: Number> = (P::Of<N>, Q::Of<N>);
    type Words<T: Pod> = Joined<P::Words<T>, Q::Words<T>>;

    #[inline(always)]
    fn map<A: Number, B: Number>((p, q): &Self::Of<A>, f: &mut impl FnMut(A) -> B) -> Self::Of<B> {
        (P::map(p, f), Q::map(q, f))
    }

    #[inline(always)]
    fn zip<N: Number>(
        values: &Self::Of<N>,
        others: &Self::Of<N>,
        f: &mut impl FnMut(N, N) -> N,
    ) -> Self::Of<N> {
        (P::zip(&values.0, &others.0, f), Q::zip(&values.1, &others.1, f))
    }
}

/// Calls `step` with each index below `count`. The first eight calls are spelled out, at any `opt-level`.
#[inline(always)]
pub(crate) fn unrolled(count: usize, mut step: impl FnMut(usize)) {
    macro_rules! steps {
        ($($index:literal)*) => {$(if $index < count { step($index) })*};
    }
    steps!(0 1 2 3 4 5 6 7);
    for index in 8..count {
        step(index);
    }
}

/// Σ `term` over the items that two lists have at each index.
#[inline(always)]
pub fn sum_over<N: Number>(a: &[N], b: &[N], term: impl Fn(N, N) -> N) -> N {
    let mut total = None;
    unrolled(
        a.len().min(b.len()),
        #[inline(always)]
        |index| {
            let term = term(input(&a, index), input(&b, index));
            total = Some(match total {
                Some(total) => total + term,
                None => term,
            });
        },
    );
    total.unwrap_or(N::of(0.0))
}

/// `f` of each input and the parameter for it.
#[inline(always)]
pub(crate) fn with_parameters<X: Input, N: Lift<X::Item>>(
    x: &X::With<N>,
    parameters: &X,
    f: impl Fn(N, N) -> N,
) -> X::With<N> {
    X::from_fn(parameters.count(), inlined!(|index| f(input(x, index), N::lift(input(parameters, index)))))
}

/// The closure itself. Rust lets `#[inline(always)]` stand on a closure only where that is an argument.
pub(crate) fn always<F>(closure: F) -> F {
    closure
}

/// The same for a closure that is called once. Rust would call any other kind through a shim that is not inlined.
pub(crate) fn once<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

/// Each input times `factor`.
#[inline(always)]
pub(crate) fn times<X: Vector, N: Number>(x: &X::With<N>, factor: N) -> X::With<N> {
    <X as Shape>::map(x, &mut inlined!(|x: N| x * factor))
}

/// The numbers in a list.
pub fn each<'a, N: Copy + 'a>(list: &'a impl AsRef<[N]>) -> impl Iterator<Item = N> {
    list.as_ref().iter().copied()
}

/// A sum that starts from its first term, because a compiler may not drop an added zero.
#[inline(always)]
pub fn sum<N: Number>(mut terms: impl Iterator<Item = N>) -> N {
    let mut total = terms.next().unwrap_or(N::of(0.0));
    for term in terms {
        total = total + term;
    }
    total
}

/// a·b.
#[inline(always)]
pub fn dot<N: Number>(a: &impl AsRef<[N]>, b: &impl AsRef<[N]>) -> N {
    N::dot(a.as_ref(), b.as_ref())
}

/// ‖a − b‖².
#[inline(always)]
pub fn squared_distance<N: Number>(a: &impl AsRef<[N]>, b: &impl AsRef<[N]>) -> N {
    N::squared_distance(a.as_ref(), b.as_ref())
}

/// ‖a − b‖, with no square root for a single input.
#[inline(always)]
pub fn distance<N: Number>(a: &impl AsRef<[N]>, b: &impl AsRef<[N]>) -> N {
    match (a.as_ref(), b.as_ref()) {
        (&[a], &[b]) => (a - b).abs(),
        _ => squared_distance(a, b).sqrt(),
    }
}

/// intercept + slope·x.
#[inline(always)]
pub(crate) fn affine<X: Input, N: Lift<X::Item>>(intercept: X::Item, slope: &X, x: &X::With<N>) -> N {
    N::lift(intercept) + dot(&with_parameters(x, slope, inlined!(|_: N, slope: N| slope)), x)
}

/// Whether a list of one parameter for each input has a zero for this input.
pub(crate) fn is_zero_at<X: Input>(parameters: &X, input: usize) -> bool {
    parameters.as_ref().get(input) == Some(&Number::of(0.0))
}

/// The input at an index that a constructor has checked with [`check_index`].
#[inline(always)]
pub(crate) fn input<N: Number>(x: &impl AsRef<[N]>, index: usize) -> N {
    x.as_ref().get(index).copied().unwrap_or(N::of(f64::NAN))
}

/// The item at an index that is known to be in range. Unlike `[]`, it leaves no panic for the optimiser to remove.
#[inline(always)]
pub(crate) fn item<T: Copy, const N: usize>(items: &[T; N], index: usize) -> T {
    const { assert!(N > 0) };
    *items.get(index).unwrap_or(&items[0])
}

/// Likewise, writes an item.
#[inline(always)]
pub(crate) fn put<T>(items: &mut [T], index: usize, value: T) {
    if let Some(slot) = items.get_mut(index) {
        *slot = value;
    }
}

pub(crate) fn check_index<X: Vector>(name: &'static str, index: usize) -> Result {
    Range::InputIndex.require(name, X::LEN.is_none_or(|inputs| index < inputs))
}

pub(crate) fn check_length<X: Vector>(name: &'static str, length: usize) -> Result {
    Range::MatchingLength.require(name, X::LEN.is_none_or(|inputs| length == inputs))
}
