//! The sizes past which input is refused at once. Each is far above real use.

use crate::{Error, Result};

/// A stated limit.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// What is counted.
    pub what: &'static str,
    /// The most that is allowed.
    pub most: usize,
}

impl Limit {
    /// Fails if `count` is past the limit.
    pub fn check(self, count: usize) -> Result<()> {
        if count <= self.most { Ok(()) } else { Err(Error::TooLarge(self)) }
    }
}

macro_rules! limits {
    ($($name:ident = $most:expr, $what:literal;)*) => {$(
        #[doc = concat!("The most ", $what, ".")]
        pub const $name: Limit = Limit { what: $what, most: $most };
    )*};
}

limits! {
    FILE_BYTES = 1 << 30, "bytes in a file";
    ROWS = 10_000_000, "rows in a table";
    COLUMNS = 1_000, "columns in a table";
    INPUTS = 100, "inputs to a model";
    OUTPUTS = 32, "outputs of a model";
    CLASSIFIER_POINTS = 256, "points in a classifier";
    BLANK_INPUTS = 16, "inputs to a model with no readings";
    FAMILY_ROWS = 5_000, "rows in the sweeps of a family";
    EXACT_POINTS = 10_000, "points in one covariance matrix";
    INDUCING_POINTS = 2_000, "inducing points";
    STARTS = 1_000, "starts of a fit";
    WINDOW = 512, "readings in a window";
    ADAPTED_POINTS = 512, "inducing points that adapt";
    EXPRESSION_BYTES = 1 << 20, "bytes in an expression";
    EXPRESSION_DEPTH = 48, "levels of brackets in an expression";
    EXPRESSION_TERMS = 100, "sums and products in an expression";
    WEIGHTS = 20_000, "weights in a network or a latent GP";
}
