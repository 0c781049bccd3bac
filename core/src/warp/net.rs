//! Small tanh networks, for deep kernel learning.

use core::hint::black_box;
use core::marker::PhantomData;

use super::Warp;
use crate::number::{Lift, Number};
use crate::vector::{Input, Vector, affine, each};
use crate::{Error, Range, Result};

/// A layer of up to this many weights is straight code. A larger one is a loop, which all layers share.
const SPELLED_OUT: usize = 32;

/// One affine layer: weights · x + bias.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Dense<W, B> {
    weights: W,
    bias: B,
}

impl<W: Vector<Item: Input<Item = B::Item>>, B: Input> Dense<W, B> {
    /// Takes a row of weights and a bias for each output.
    pub fn new(weights: W, bias: B) -> Result<Self> {
        Range::MatchingLength.require("bias", bias.count() == weights.count())?;
        Range::Finite.check("bias", &bias)?;
        weights.as_ref().iter().try_for_each(|row| Range::Finite.check("weights", row))?;
        Ok(Self { weights, bias })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(weights: W, bias: B) -> Self {
        Self { weights, bias }
    }
}

#[cfg(feature = "nalgebra")]
impl<T: crate::number::Real + 'static, const IN: usize, const OUT: usize> Dense<[[T; IN]; OUT], [T; OUT]> {
    /// The layer `weights * x + bias`.
    pub fn from_matrix(
        weights: nalgebra::SMatrix<T, OUT, IN>,
        bias: nalgebra::SVector<T, OUT>,
    ) -> Result<Self> {
        Self::new(weights.transpose().into(), bias.into())
    }
}

impl<X: Input, W: Vector<Item = X>, B: Input<Item = X::Item>> Warp<X> for Dense<W, B> {
    type Output = B;

    #[inline]
    fn apply<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<B::With<N>> {
        let (rows, bias) = (self.weights.as_ref(), each(&self.bias));
        if rows.len() * x.as_ref().len() <= SPELLED_OUT {
            return B::try_collect(
                rows.iter().zip(bias).map(|(row, bias)| affine::<X, N>(bias, row, x).finite()),
            );
        }
        // With their number hidden, the rows stay a loop.
        let rows = black_box(rows).iter().zip(bias);
        B::try_collect(rows.map(|(row, bias)| looped_row(row.as_ref(), bias, x.as_ref())))
    }
}

#[inline(never)]
fn looped_row<T: Copy, N: Lift<T>>(mut weights: &[T], bias: T, x: &[N]) -> Result<N> {
    N::neuron(&mut weights, N::lift, x, (N::lift(bias), None)).ok_or(Error::NonFinite)?.finite()
}

#[inline(never)]
fn squash<N: Number>(values: &mut [N]) {
    black_box(values).iter_mut().for_each(|value| *value = value.tanh());
}

/// A hidden layer, then tanh, then the rest of the network: a last [`Dense`] layer, another `Net`, or a [`Net16`].
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Net<Hidden, Rest>(pub Hidden, pub Rest);

impl<X: Input, Hidden: Warp<X>, Rest: Warp<Hidden::Output>> Warp<X> for Net<Hidden, Rest> {
    type Output = Rest::Output;

    #[inline(always)]
    fn apply<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<<Rest::Output as Vector>::With<N>> {
        let mut hidden = self.0.apply::<N>(x)?;
        squash(hidden.as_mut());
        self.1.apply::<N>(&hidden)
    }

    fn check(&self) -> Result {
        self.0.check().and(self.1.check())
    }
}

/// A whole network as one loop over a table of 16-bit weights, which takes half the flash.
///
/// Each layer is step · (weights · x) + bias, and tanh comes between the layers.
///
/// ```
/// use kriglet::warp::{Net16, Warp};
///
/// // Two inputs, a hidden layer of one unit, and one output.
/// let net = Net16::<[f32; 1], _, _, _>::new([(1, 0.25), (1, 0.5)], [4, -2, 6], [0.0, 1.0])?;
/// let [y] = Warp::<[f32; 2]>::apply::<f32>(&net, &[1.0, 1.0])?;
/// assert!((y - (3.0 * 0.5f32.tanh() + 1.0)).abs() < 1e-6);
/// # Ok::<(), kriglet::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Net16<Output, L, W, B> {
    layers: L,
    weights: W,
    bias: B,
    output: PhantomData<Output>,
}

impl<Output: Vector, L: Vector<Item = (u16, B::Item)>, W: Vector<Item = i16>, B: Input>
    Net16<Output, L, W, B>
{
    /// Takes each layer's number of units and its step, then each unit's weights in turn, and each unit's bias.
    pub fn new(layers: L, weights: W, bias: B) -> Result<Self> {
        let widths = || each(&layers).map(|(width, _)| usize::from(width));
        let has_outputs =
            widths().last().is_some_and(|last| Output::LEN.is_none_or(|outputs| outputs == last));
        Range::MatchingLength.require("layers", has_outputs)?;
        Range::MatchingLength.require("bias", bias.count() == widths().sum::<usize>())?;
        each(&layers).try_for_each(|(_, step)| Range::Finite.check("step", [step]))?;
        Range::Finite.check("bias", &bias)?;
        Ok(Self::unchecked(layers, weights, bias))
    }

    #[doc(hidden)]
    pub const fn unchecked(layers: L, weights: W, bias: B) -> Self {
        Self { layers, weights, bias, output: PhantomData }
    }
}

impl<X: Input, Output, L, W, B> Warp<X> for Net16<Output, L, W, B>
where
    Output: Input<Item = X::Item>,
    L: Vector<Item = (u16, X::Item)>,
    W: Vector<Item = i16>,
    B: Input<Item = X::Item>,
{
    type Output = Output;

    #[inline(always)]
    fn apply<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Output::With<N>> {
        let mut units = B::from_fn(self.bias.count(), |_| N::of(0.0));
        let table = (self.layers.as_ref(), self.weights.as_ref(), self.bias.as_ref());
        let outputs = through_layers(table, x.as_ref(), units.as_mut()).ok_or(Error::NonFinite)?;
        Ok(Output::collect(each(&outputs)))
    }

    fn check(&self) -> Result {
        let widths = || each(&self.layers).map(|(width, _)| usize::from(width));
        let weights_for =
            |inputs| [inputs].into_iter().chain(widths()).zip(widths()).map(|(a, b)| a * b).sum::<usize>();
        Range::MatchingLength
            .require("weights", X::LEN.is_none_or(|inputs| weights_for(inputs) == self.weights.count()))
    }
}

/// The layers, the weights and the biases of a [`Net16`].
type Table<'a, T> = (&'a [(u16, T)], &'a [i16], &'a [T]);

/// Fills in the `units` layer by layer, and gives the last layer's unless one overflows.
#[inline(always)]
fn through_layers<'a, T: Copy, N: Lift<T>>(
    table: Table<'_, T>,
    mut x: &'a [N],
    units: &'a mut [N],
) -> Option<&'a [N]> {
    let ((layers, mut weights, bias), mut units) = black_box((table, units));
    let mut bias = bias.iter();
    for &(width, step) in layers {
        let own = units.split_off_mut(..usize::from(width))?;
        for unit in &mut *own {
            let bias_and_step = (N::lift(*bias.next()?), Some(N::lift(step)));
            let sum = N::neuron(&mut weights, N::whole, x, bias_and_step)?.finite().ok()?;
            *unit = if units.is_empty() { sum } else { sum.tanh() };
        }
        x = own;
    }
    Some(x)
}
