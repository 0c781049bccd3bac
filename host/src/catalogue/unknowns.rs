//! The values that a fit learns, and what is believed about them beforehand.
//!
//! The optimiser sees only coordinates without units, of order one. Each is mapped to a value in the data's
//! units through the data's own centre and spread, so that changing units changes no fit.

use kriglet::number::Number;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::trace::Trace;

/// One coordinate of the optimiser.
#[derive(Clone, Debug)]
pub struct Unknown {
    /// As reported to the user, such as `rbf.lengthscale[speed]`.
    pub name: String,
    /// What it stands for in any model, so that one fit can start from another.
    pub role: Option<String>,
    pub start: f64,
    /// Whether the start was typed.
    pub typed: bool,
    pub belief: Belief,
}

/// Where a coordinate is expected to be.
#[derive(Clone, Copy, Debug)]
pub struct Belief {
    /// The start, unless one is typed, and the centre of the prior.
    pub usual: f64,
    pub low: f64,
    pub high: f64,
    /// The prior's standard deviation.
    pub spread: f64,
    /// Whether the prior always counts. Otherwise it counts only in the search.
    pub regularised: bool,
    /// How the coordinate moves when the whole model starts at another length-scale.
    pub per_log_scale: f64,
    /// Whether the likelihood jumps as it moves, so that it must be scanned.
    pub stepwise: bool,
    /// Whether the likelihood has corners along it, which stall a descent for every other coordinate too.
    pub kinked: bool,
}

impl Belief {
    /// The logarithm of a size, which the data can be left to settle.
    pub const fn size(usual: f64, low: f64, high: f64) -> Self {
        Self {
            usual,
            low,
            high,
            spread: 3.0,
            regularised: false,
            per_log_scale: 0.0,
            stepwise: false,
            kinked: false,
        }
    }

    /// A departure from a stationary model, which is held back unless the data insists.
    pub const fn shape(usual: f64, spread: f64, reach: f64) -> Self {
        Self { spread, regularised: true, ..Self::size(usual, usual - reach, usual + reach) }
    }

    pub const fn with_scale(self, per_log_scale: f64) -> Self {
        Self { per_log_scale, ..self }
    }

    pub const LENGTH: Self = Self::size(0.0, -9.0, 9.0).with_scale(1.0);
    pub const VARIANCE: Self = Self { spread: 5.0, ..Self::size(0.0, -20.0, 14.0) };
    pub const NOISE: Self = Self { spread: 5.0, ..Self::size(-2.0, -13.0, 3.0) };
    pub const SIZE: Self = Self::size(0.0, -12.0, 12.0);
    pub const PLACE: Self = Self::shape(0.0, 2.0, 8.0);
}

/// How to learn one value, which is `base + unit · θ` or `base + unit · exp(rate · θ)`.
#[derive(Clone)]
pub struct Guess {
    base: Trace,
    unit: f64,
    rate: Option<f64>,
    pub belief: Belief,
    /// The value when it is left out and nothing is learned.
    pub default: Option<f64>,
    /// What the core sees less of, because its inputs are measured from an origin.
    pub origin: Trace,
    pub role: Option<String>,
}

impl Guess {
    pub fn real(centre: Trace, unit: f64, belief: Belief) -> Self {
        Self { base: centre, unit, rate: None, belief, default: None, origin: Trace::of(0.0), role: None }
    }

    pub fn positive(unit: f64, belief: Belief) -> Self {
        Self::above(0.0, unit, belief)
    }

    pub fn above(floor: f64, unit: f64, belief: Belief) -> Self {
        Self { rate: Some(1.0), ..Self::real(Trace::of(floor), unit, belief) }
    }

    pub fn at_rate(self, rate: f64) -> Self {
        Self { rate: Some(rate), ..self }
    }

    pub fn or(self, default: f64) -> Self {
        Self { default: Some(default), ..self }
    }

    pub fn less(self, origin: Trace) -> Self {
        Self { origin, ..self }
    }

    pub fn in_role(self, role: impl Into<String>) -> Self {
        Self { role: Some(role.into()), ..self }
    }

    /// The coordinate of a value, if it has one. A typed zero has no logarithm, and so stays as it is.
    fn coordinate(&self, value: f64) -> Option<f64> {
        let scaled = (value - self.base.value()) / self.unit;
        Some(self.rate.map_or(scaled, |rate| scaled.ln() / rate)).filter(|coordinate| coordinate.is_finite())
    }
}

/// All that one model learns.
pub struct Unknowns {
    pub list: Vec<Unknown>,
    pub traces: Vec<Trace>,
    /// Minus the log prior, less its constant, as terms to be summed.
    pub penalties: Vec<Trace>,
    /// Whether every prior counts, or only those that regularise.
    all_priors: bool,
    pub rng: Xoshiro256PlusPlus,
}

impl Unknowns {
    pub fn new(all_priors: bool, seed: u64) -> Self {
        Self {
            list: vec![],
            traces: vec![],
            penalties: vec![],
            all_priors,
            rng: SeedableRng::seed_from_u64(seed),
        }
    }

    /// A learned value, which starts at `start` if that is given.
    pub fn learn(&mut self, name: &str, start: Option<f64>, guess: &Guess) -> Trace {
        let coordinate = match start.map(|value| (value, guess.coordinate(value))) {
            Some((value, None)) => return Trace::of(value),
            typed => typed.and_then(|(_, coordinate)| coordinate),
        };
        let theta = self.coordinate(name, coordinate, guess.belief, guess.role.clone());
        let scaled = Trace::of(guess.unit) * guess.rate.map_or(theta, |rate| (Trace::of(rate) * theta).exp());
        guess.base + scaled
    }

    pub fn coordinate(
        &mut self,
        name: &str,
        start: Option<f64>,
        mut belief: Belief,
        role: Option<String>,
    ) -> Trace {
        let (typed, start) = (start.is_some(), start.unwrap_or(belief.usual));
        (belief.low, belief.high) = (belief.low.min(start), belief.high.max(start));
        let theta = Trace::parameter(start);
        if belief.regularised || self.all_priors {
            self.hold_near_zero(theta - Trace::of(belief.usual), belief.spread);
        }
        let earlier = self.list.iter().filter(|other| other.name.split(" #").next() == Some(name)).count();
        let name = if earlier == 0 { name.to_owned() } else { format!("{name} #{}", earlier + 1) };
        self.list.push(Unknown { name, role, start, typed, belief });
        self.traces.push(theta);
        theta
    }

    /// Adds a normal prior on any function of the coordinates.
    pub fn hold_near_zero(&mut self, value: Trace, spread: f64) {
        self.penalties.push(Trace::of(0.5 / (spread * spread)) * value.square());
    }
}
