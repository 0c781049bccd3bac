//! The trials that each entry of the catalogue names, which put it through every test.

use std::sync::LazyLock;

use kriglet::kernel::Point;
use kriglet::number::{Float, Lift};
use kriglet::vector::{Input, Vector};
use kriglet_host::catalogue::Kind::{self, Envelope, Field, Kernel, Warp};
use kriglet_host::catalogue::{Listing, entries};

/// The kind, a template for random instances, and the form that is fitted.
pub static ENTRIES: LazyLock<Vec<(Kind, &str, &str)>> = LazyLock::new(|| {
    let trials =
        |Listing { kind, trials, .. }| trials.iter().map(move |&(template, form)| (kind, template, form));
    entries().into_iter().flat_map(trials).collect()
});

pub fn name(template: &str) -> &str {
    template.split('(').next().unwrap()
}

/// An entry's template, as that of a whole kernel.
pub fn whole_kernel(kind: Kind, template: &str) -> String {
    match kind {
        Kernel => template.to_owned(),
        Envelope => format!("locally_stationary($S, {template})"),
        Field => format!("scaled(gibbs({template}), {template})"),
        Warp => format!("warped($S, {template})"),
    }
}

/// Each entry as the whole kernel to fit, on two inputs.
pub fn fitted_kernels() -> impl Iterator<Item = String> {
    ENTRIES.iter().map(|&(kind, _, form)| match kind {
        Kernel => form.to_owned(),
        Envelope => format!("locally_stationary(matern32, {form})"),
        Field => format!("scaled(matern32, {form})"),
        Warp => format!("warped(matern32, {form})"),
    })
}

/// Readings of two inputs that suit the kernel: a level as the second input where it needs one.
pub fn readings_for(kernel: &str, count: usize) -> kriglet_host::table::Dataset {
    let data = crate::support::synthetic(count, 2, 5, |x| {
        ((5.0 * x[0] * x[0]).sin() * (0.5 + x[1].round()) + x[1], 0.1)
    });
    let repeated: Vec<usize> = (0..count).chain([0]).collect();
    crate::support::transformed(
        &data.select(&repeated),
        |input, x| if input == 1 && kernel.starts_with("multi_fidelity") { x.round() } else { x },
        |y| y,
    )
}

/// A kernel of the host's, on the arrays that a GP by hand takes.
pub struct OnPairs<K>(pub K);

impl<T: Float, K: kriglet::Kernel<Input: Input<Item = T>>> kriglet::Kernel for OnPairs<K> {
    type Input = [T; 2];
    type Shape = K::Shape;

    fn point<N: Lift<T>>(&self, x: &[N; 2]) -> kriglet::Result<Point<K, N>> {
        self.0.point::<N>(&K::Input::collect(x.iter().copied()))
    }

    fn pair<N: Lift<T>>(&self, a: &Point<K, N>, b: &Point<K, N>) -> N {
        self.0.pair(a, b)
    }

    fn diagonal<N: Lift<T>>(&self, a: &Point<K, N>) -> N {
        self.0.diagonal(a)
    }

    fn is_stationary_along(&self, input: usize) -> bool {
        self.0.is_stationary_along(input)
    }
}
