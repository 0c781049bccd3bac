//! The core's types with their sizes and their structure hidden until run time.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use kriglet::Result;
use kriglet::field::Field;
use kriglet::kernel::envelope::Envelope;
use kriglet::kernel::{Kernel, Point};
use kriglet::mean::Mean;
use kriglet::number::{Lift, Number};
use kriglet::vector::{AsInput, Shape, Vector};
use kriglet::warp::{Curve, Warp};

use crate::trace::Trace;

/// A vector whose length is known at run time.
#[derive(Clone, Debug)]
pub struct List<T = Trace>(pub Vec<T>);

impl<T> AsRef<[T]> for List<T> {
    fn as_ref(&self) -> &[T] {
        &self.0
    }
}

impl<T> AsInput<Self> for List<T> {
    fn values(&self) -> &[T] {
        &self.0
    }

    fn into_input(self) -> Self {
        self
    }
}

impl<T> Vector for List<T> {
    type Item = T;
    type With<N: Number> = Vec<N>;
    type Words<W: bytemuck::Pod> = ();
    const LEN: Option<usize> = None;

    fn collect<N: Number>(items: impl Iterator<Item = N>) -> Vec<N> {
        items.collect()
    }

    fn try_collect<N: Number>(items: impl Iterator<Item = Result<N>>) -> Result<Vec<N>> {
        items.collect()
    }
}

/// The core's methods are generic, which a trait object cannot be. Here the number is always a trace.
fn lower<N: Lift<Trace>>(values: &[N]) -> Vec<Trace> {
    let seen = Cell::new(Trace::of(0.0));
    let one = |&value: &N| {
        N::call([value], |&[trace]| {
            seen.set(trace);
            []
        });
        seen.get()
    };
    values.iter().map(one).collect()
}

fn raise<N: Lift<Trace>>(values: Vec<Trace>) -> Vec<N> {
    values.into_iter().map(N::lift).collect()
}

/// A kernel whose points are flat lists, in the order in which the chip stores them.
trait FlatKernel {
    fn point(&self, x: &[Trace]) -> Result<Vec<Trace>>;
    fn pair(&self, a: &[Trace], b: &[Trace]) -> Trace;
    fn diagonal(&self, a: &[Trace]) -> Trace;
    fn is_stationary_along(&self, input: usize) -> bool;
}

struct Flattened<K: Kernel<Input = List>> {
    kernel: K,
    /// Any point, to give a flat list its structure back.
    like: OnceCell<Point<K>>,
}

impl<K: Kernel<Input = List>> Flattened<K> {
    fn structured(&self, flat: &[Trace]) -> Point<K> {
        let (like, mut flat) = (self.like.get().expect("points are traced before pairs"), flat.iter());
        K::Shape::map(like, &mut |_: Trace| *flat.next().expect("points of one kernel have one width"))
    }
}

impl<K: Kernel<Input = List>> FlatKernel for Flattened<K> {
    fn point(&self, x: &[Trace]) -> Result<Vec<Trace>> {
        let (point, mut flat) = (self.kernel.point::<Trace>(&x.to_vec())?, Vec::new());
        K::Shape::visit(&point, |value: Trace| flat.push(value));
        self.like.get_or_init(|| point);
        Ok(flat)
    }

    fn pair(&self, a: &[Trace], b: &[Trace]) -> Trace {
        self.kernel.pair(&self.structured(a), &self.structured(b))
    }

    fn diagonal(&self, a: &[Trace]) -> Trace {
        self.kernel.diagonal(&self.structured(a))
    }

    fn is_stationary_along(&self, input: usize) -> bool {
        self.kernel.is_stationary_along(input)
    }
}

#[derive(Clone)]
pub struct AnyKernel(Rc<dyn FlatKernel>);

impl AnyKernel {
    pub fn new(kernel: impl Kernel<Input = List> + 'static) -> Self {
        Self(Rc::new(Flattened { kernel, like: OnceCell::new() }))
    }
}

impl Kernel for AnyKernel {
    type Input = List;
    type Shape = List;

    fn point<N: Lift<Trace>>(&self, x: &Vec<N>) -> Result<Vec<N>> {
        self.0.point(&lower(x)).map(raise)
    }

    fn pair<N: Lift<Trace>>(&self, a: &Vec<N>, b: &Vec<N>) -> N {
        N::lift(self.0.pair(&lower(a), &lower(b)))
    }

    fn diagonal<N: Lift<Trace>>(&self, a: &Vec<N>) -> N {
        N::lift(self.0.diagonal(&lower(a)))
    }

    fn is_stationary_along(&self, input: usize) -> bool {
        self.0.is_stationary_along(input)
    }
}

type Function<T> = Rc<dyn Fn(&Vec<Trace>) -> Result<T>>;

/// A field or a mean function, and whether it is constant along an input.
#[derive(Clone)]
pub struct AnyField(pub Function<Trace>, Rc<dyn Fn(usize) -> bool>);

impl AnyField {
    pub fn new(field: impl Field<List> + Clone + 'static) -> Self {
        let copy = field.clone();
        Self(Rc::new(move |x| field.at(x)), Rc::new(move |input| copy.is_constant_along(input)))
    }

    pub fn mean(mean: impl Mean<List> + Clone + 'static) -> Self {
        let copy = mean.clone();
        Self(Rc::new(move |x| Ok(mean.at(x))), Rc::new(move |input| copy.is_constant_along(input)))
    }

    pub fn constant(value: Trace) -> Self {
        Self::mean(kriglet::mean::Constant::unchecked(value))
    }

    /// For a field whose values are being learned. It may start flat, but need not stay so.
    pub fn changing(self) -> Self {
        Self(self.0, Rc::new(|_| false))
    }
}

impl Field<List> for AnyField {
    fn at<N: Lift<Trace>>(&self, x: &Vec<N>) -> Result<N> {
        self.0(&lower(x)).map(N::lift)
    }

    fn is_constant_along(&self, input: usize) -> bool {
        self.1(input)
    }
}

#[derive(Clone)]
pub struct AnyWarp(pub Function<Vec<Trace>>);

impl AnyWarp {
    pub fn new(warp: impl Warp<List, Output = List> + 'static) -> Self {
        Self(Rc::new(move |x| warp.apply(x)))
    }
}

impl Warp<List> for AnyWarp {
    type Output = List;

    fn apply<N: Lift<Trace>>(&self, x: &Vec<N>) -> Result<Vec<N>> {
        self.0(&lower(x)).map(raise)
    }
}

#[derive(Clone)]
pub struct AnyCurve(Function<Trace>);

impl AnyCurve {
    pub fn new(curve: impl Curve<Trace> + 'static) -> Self {
        Self(Rc::new(move |x| curve.at(x[0])))
    }
}

impl Curve<Trace> for AnyCurve {
    fn at<N: Lift<Trace>>(&self, x: N) -> Result<N> {
        self.0(&lower(&[x])).map(N::lift)
    }
}

/// An envelope is only ever put over a kernel, so that is how it is kept.
pub type AnyEnvelope = Box<dyn FnOnce(AnyKernel) -> AnyKernel>;

pub fn envelope(envelope: impl Envelope<List> + 'static) -> AnyEnvelope {
    Box::new(|kernel| AnyKernel::new(kriglet::kernel::LocallyStationary::new(kernel, envelope)))
}
