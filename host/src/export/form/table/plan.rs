//! How thorough the making of a table is, which depends on the number of inputs.

pub struct Plan {
    /// The repeats of an ordinary knot. A curve's pieces have their own coefficients, so a second costs it nothing.
    pub repeats: usize,
    /// The fewest gaps of the lattice in each stretch.
    pub density: f64,
    /// The readings' values that the lattice starts with, along each input.
    pub seeds: usize,
    /// What a fit along one input may miss by, as a share of what the whole may.
    pub line_share: f64,
    /// The places in each stretch, along each input, that the finished table is checked at.
    pub checks: usize,
    /// The share of the tolerance that may be used there. The rest is for the places in between.
    pub limit: f64,
    pub most_places: usize,
}

impl Plan {
    pub const fn new(inputs: usize) -> Self {
        match inputs {
            1 => Self {
                repeats: 2,
                density: 8.0,
                seeds: 3_000,
                line_share: 1.15,
                checks: 64,
                limit: 0.96,
                most_places: 200_000,
            },
            2 => Self {
                repeats: 1,
                density: 4.0,
                seeds: 24,
                line_share: 1.0,
                checks: 8,
                limit: 0.94,
                most_places: 2_000_000,
            },
            _ => Self {
                repeats: 1,
                density: 3.0,
                seeds: 5,
                line_share: 0.8,
                checks: 4,
                limit: 0.9,
                most_places: 400_000,
            },
        }
    }
}
