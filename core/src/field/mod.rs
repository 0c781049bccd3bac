//! Fields: positive functions of the input, which serve as a length-scale, an amplitude or a noise.
//!
//! A plain number is a constant field, and any closure such as `|x: &[f32; 1]| 0.5 + x[0] * x[0]` is a
//! field too.

mod bowl;
mod exponential;
mod held;
mod piecewise;

pub use bowl::{Bowl, Cone, Quadratic};
pub use exponential::{Exp, LatentGp, LogLinear, Net};
pub use held::Held;
pub use piecewise::{Knots, Steps};

use crate::number::{Lift, Real};
use crate::vector::{Input, Vector};
use crate::{Error, Range, Result};

/// A positive function of the input.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a noise, a length-scale or an amplitude on inputs of type `{X}`",
    label = "not a field",
    note = "give a number of the same float type as the inputs, a closure such as `|x: &[f32; 1]| 0.5 + x[0]`, or a type from `kriglet::field` with `?` after its constructor"
)]
pub trait Field<X: Input> {
    /// The value at `x`.
    fn at<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<N>;

    /// Whether it is sure not to change along this input.
    fn is_constant_along(&self, _input: usize) -> bool {
        false
    }

    /// Its value, if it is a plain number.
    fn plain(&self) -> Option<X::Item> {
        None
    }

    /// Checks what only the field's user knows: that it suits the input, and that a plain number, given
    /// as the parameter `name`, is in `range`.
    fn check(&self, _name: &'static str, _range: Range) -> Result {
        Ok(())
    }
}

macro_rules! constant_field {
    ($($float:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<X: Input<Item = $float>> Field<X> for $float {
            #[inline(always)]
            fn at<N: Lift<$float>>(&self, _: &X::With<N>) -> Result<N> {
                Ok(N::lift(*self))
            }

            fn is_constant_along(&self, _: usize) -> bool {
                true
            }

            fn plain(&self) -> Option<$float> {
                Some(*self)
            }

            fn check(&self, name: &'static str, range: Range) -> Result {
                range.check(name, [*self])
            }
        }
    )*};
}

constant_field!(f32, f64);

#[diagnostic::do_not_recommend]
impl<T: Real, const D: usize, F: Fn(&[T; D]) -> T> Field<[T; D]> for F {
    #[inline(always)]
    fn at<N: Lift<T>>(&self, x: &[N; D]) -> Result<N> {
        let [value] = N::call(*x, |x| [self(x)]);
        value.require(Range::Positive, Error::InvalidParameter { name: "field", range: Range::Positive })
    }
}

/// A field for each input: an array of fields of one type, or a pair of such lists, end to end, as in
/// `([cone], [0.4, 0.7])`.
#[allow(clippy::len_without_is_empty, reason = "a kernel has at least one input")]
pub trait Fields<X: Input> {
    /// The number of fields.
    fn len(&self) -> usize;

    /// The field for the given input, at `x`.
    fn at<N: Lift<X::Item>>(&self, input: usize, x: &X::With<N>) -> Result<N>;

    /// Runs [`Field::check`] on each field.
    fn check(&self, name: &'static str) -> Result;
}

impl<X: Input, V: Vector<Item: Field<X>>> Fields<X> for V {
    fn len(&self) -> usize {
        self.count()
    }

    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, input: usize, x: &X::With<N>) -> Result<N> {
        self.as_ref().get(input).ok_or(Error::NO_SUCH_INPUT)?.at(x)
    }

    fn check(&self, name: &'static str) -> Result {
        self.as_ref().iter().try_for_each(|field| field.check(name, Range::Positive))
    }
}

impl<X: Input, A: Fields<X>, B: Fields<X>> Fields<X> for (A, B) {
    fn len(&self) -> usize {
        self.0.len() + self.1.len()
    }

    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, input: usize, x: &X::With<N>) -> Result<N> {
        match input.checked_sub(self.0.len()) {
            None => self.0.at(input, x),
            Some(input) => self.1.at(input, x),
        }
    }

    fn check(&self, name: &'static str) -> Result {
        self.0.check(name).and(self.1.check(name))
    }
}
