//! Places the knots.
//!
//! Each input gets its knots from fits along it alone, on every line of the lattice. Stretches that miss are halved
//! until none does, and the knots are then spread so that all miss by about the same, which takes far fewer.

use super::corners::corners;
use super::lattice::{Goal, Lattice, Layer};
use super::plan::Plan;
use super::source::{Source, sorted, thinned};
use super::spline::{Grid, Knot, Spline, stretch_of};
use crate::spread::grid;
use crate::{Error, Result};

/// What rounding a level to its 16 bits and raising 2 to it takes of the tolerance.
const LEVEL_ROUNDING: f64 = 0.13;
/// Enough to halve a stretch down to the last bit of a double.
pub const MOST_ROUNDS: usize = 120;
const SPREADINGS: usize = 24;
const MOST_PRUNED: usize = 200;

pub struct Fitter<'a> {
    pub source: &'a Source<'a>,
    pub plan: Plan,
    pub lattice: Lattice,
    pub knots: Vec<Vec<Knot>>,
    /// The share of its bounds that is left for rounding in a mean, and for that of the inputs in a level.
    pub rounding: [f64; 2],
    /// Whether so many pieces along each input are worth going on with.
    has_room: &'a (dyn Fn(&[usize]) -> bool + Sync),
}

impl<'a> Fitter<'a> {
    pub fn new(source: &'a Source, has_room: &'a (dyn Fn(&[usize]) -> bool + Sync)) -> Result<Self> {
        let (plan, inputs) = (Plan::new(source.inputs()), 0..source.inputs());
        let corners = inputs.clone().map(|input| match source.reach[input].is_binary {
            true => Ok(vec![]),
            false => corners(source, input),
        });
        let corners: Vec<Vec<Knot>> = corners.collect::<Result<_>>()?;
        let mut lattice = Lattice::new(source, &corners, plan.limit - LEVEL_ROUNDING, plan.most_places);
        let first_knots = |(corners, reach): (&Vec<Knot>, &kriglet::form::table::Reach<f64>)| {
            let [low, high] = reach.ends.map(|at| Knot { at, repeats: 1, is_fixed: true });
            let carried = |corner: &Knot| Knot { at: source.format.precision.carried(corner.at), ..*corner };
            [low].into_iter().chain(corners.iter().map(carried)).chain([high]).collect()
        };
        let knots: Vec<Vec<Knot>> = corners.iter().zip(&source.reach).map(first_knots).collect();
        let seeds = |input: usize| {
            let ([low, high], settings) =
                (source.reach[input].ends, thinned(&source.settings[input], plan.seeds));
            if source.reach[input].is_binary {
                return vec![low, high];
            }
            // The error bars swell between readings, and a corner has two sides.
            let between = settings.windows(2).map(|pair| pair[0].midpoint(pair[1]));
            let corners = knots[input]
                .iter()
                .flat_map(|knot| [knot.at, if knot.repeats >= 3 { knot.at.next_down() } else { knot.at }]);
            let all = between.chain(settings.iter().copied()).chain(corners).chain(grid(
                low,
                high,
                plan.seeds.min(200) + 1,
            ));
            sorted(all.filter(|x| (low..=high).contains(x)))
        };
        lattice.add(source, &inputs.map(seeds).collect::<Vec<_>>())?;
        Ok(Self { source, rounding: [0.05, 0.0], plan, lattice, knots, has_room })
    }

    /// The shares of their goals' room that a mean and a level may use, with so much left for rounding.
    pub fn shares(&self, [mean, level]: [f64; 2]) -> [f64; 2] {
        [self.plan.limit - mean, 1.0 - level / (self.plan.limit - LEVEL_ROUNDING)]
    }

    /// By how many times a layer's value misses.
    pub fn miss(&self, layer: &Layer, goal: &Goal, value: f64) -> f64 {
        goal.miss(value) / self.shares(self.rounding)[usize::from(layer.degree == 2)]
    }

    /// At each point of the lattice, how many times too wide its stretch along one input is, with these knots.
    pub fn loads(&self, input: usize, knots: &[Knot]) -> Grid<f64> {
        let (spline, shape) = (Spline::new(knots), self.lattice.shape());
        let mut loads = Grid { values: vec![0.0f64; shape.iter().product()], shape };
        for degree in [3, 2] {
            let (basis, mut worst) =
                (spline.basis(degree, &self.lattice.axes[input]), vec![0.0f64; loads.values.len()]);
            for layer in self.lattice.layers.iter().filter(|layer| layer.degree == degree) {
                let misses = layer.goals.along(input, |goals| {
                    let fitted =
                        basis.fit(&goals.iter().map(|goal| (goal.value, goal.weight())).collect::<Vec<_>>());
                    let values = basis.values(&fitted.iter().map(|fitted| fitted.0).collect::<Vec<_>>());
                    goals.iter().zip(values).map(|(goal, value)| self.miss(layer, goal, value)).collect()
                });
                worst.iter_mut().zip(misses.values).for_each(|(worst, miss)| *worst = worst.max(miss));
            }
            // An error falls as this power of a stretch's width.
            let root = |miss: f64| if degree == 3 { miss.sqrt().sqrt() } else { miss.cbrt() };
            for (load, miss) in loads.values.iter_mut().zip(worst) {
                *load = load.max(root(miss / self.plan.line_share));
            }
        }
        loads
    }

    /// The greatest load in each stretch.
    fn stretch_loads(&mut self, input: usize, knots: &[Knot]) -> Result<Vec<f64>> {
        self.lattice.resolve(self.source, input, knots, self.plan.density)?;
        let (loads, mut worst) = (self.loads(input, knots), vec![0.0f64; knots.len() - 1]);
        let stride: usize = loads.shape[input + 1..].iter().product();
        for (run, &x) in loads.values.chunks(stride).zip(self.lattice.axes[input].iter().cycle()) {
            let worst = &mut worst[stretch_of(knots, x)];
            *worst = run.iter().fold(*worst, |worst, &load| worst.max(load));
        }
        Ok(worst)
    }

    fn free_knot(&self, at: f64) -> Knot {
        Knot { at: self.source.format.precision.carried(at), repeats: self.plan.repeats, is_fixed: false }
    }

    /// The knots with these stretches halved. One that is far narrower than a neighbour is being dragged off by that,
    /// so the neighbour is halved in its place.
    pub fn halved(
        &self,
        input: usize,
        knots: &[Knot],
        stretches: impl Iterator<Item = usize>,
    ) -> Result<Vec<Knot>> {
        let width = |stretch: usize| knots.get(stretch + 1).map_or(0.0, |end| end.at - knots[stretch].at);
        let culprit = |own: usize| {
            let joined = [(own.saturating_sub(1), own), (own + 1, own + 1)]
                .into_iter()
                .filter(|&(_, knot)| knots[knot].repeats < 4);
            let wider = joined.map(|(other, _)| other).filter(|&other| width(other) > 4.5 * width(own));
            wider.max_by(|&a, &b| width(a).total_cmp(&width(b))).unwrap_or(own)
        };
        let middles = stretches
            .map(culprit)
            .map(|stretch| self.free_knot(knots[stretch].at.midpoint(knots[stretch + 1].at)));
        let more = in_order(knots.iter().copied().chain(middles));
        let count =
            |(other, own): (usize, &Vec<Knot>)| if other == input { more.len() } else { own.len() } - 1;
        match () {
            () if more.len() == knots.len() => Err(Error::Rounding(self.source.format.arithmetic())),
            // Spreading them may save half along each input.
            () if !(self.has_room)(
                &self.knots.iter().enumerate().map(count).map(|count| count.div_ceil(2)).collect::<Vec<_>>(),
            ) =>
            {
                Err(Error::Export(super::TOO_COSTLY.into()))
            }
            () => Ok(more),
        }
    }

    /// One round of halving, unless no stretch misses. A bad stretch spoils its neighbours, so they wait for it.
    fn refined(&mut self, input: usize, knots: &[Knot]) -> Result<Option<Vec<Knot>>> {
        let loads = self.stretch_loads(input, knots)?;
        let nearby = |stretch: usize| {
            loads[stretch.saturating_sub(2)..].iter().take(stretch.min(2) + 3).fold(0.0f64, |a, &b| a.max(b))
        };
        let misses: Vec<usize> =
            (0..loads.len()).filter(|&stretch| loads[stretch] > (0.9 * nearby(stretch)).max(1.0)).collect();
        (!misses.is_empty()).then(|| self.halved(input, knots, misses.into_iter())).transpose()
    }

    /// The knots moved, added and dropped between the fixed ones, so that each old stretch gets this share of the new.
    fn spread(&self, knots: &[Knot], shares: &[f64]) -> Vec<Knot> {
        let fixed: Vec<usize> = (0..knots.len()).filter(|&knot| knots[knot].is_fixed).collect();
        let mut spread: Vec<Knot> = fixed.iter().map(|&knot| knots[knot]).collect();
        for part in fixed.windows(2) {
            let whole: f64 = shares[part[0]..part[1]].iter().sum();
            let (count, mut stretch, mut passed) = (whole.ceil(), part[0], 0.0);
            for wanted in (1..count as usize).map(|knot| whole * knot as f64 / count) {
                while passed + shares[stretch] < wanted {
                    (passed, stretch) = (passed + shares[stretch], stretch + 1);
                }
                let (from, to) = (knots[stretch].at, knots[stretch + 1].at);
                spread.push(self.free_knot(from + (to - from) * (wanted - passed) / shares[stretch]));
            }
        }
        in_order(spread)
    }

    /// The fewest knots along one input that spreading finds.
    fn fewest(&mut self, input: usize) -> Result<Vec<Knot>> {
        let (mut best, mut knots) = (self.knots[input].clone(), self.knots[input].clone());
        for round in 0..SPREADINGS {
            // Each round makes the lattice a little finer.
            if 2 * self.lattice.shape().iter().product::<usize>() > self.plan.most_places {
                break;
            }
            let loads = self.stretch_loads(input, &knots)?;
            let misses = loads.iter().filter(|&&load| load > 1.0).count();
            // A few misses are cheaper to mend than to spread away.
            if round >= 3 && knots.len() + misses < best.len() && (misses == 0 || round % 3 == 2) {
                let mut mended = knots.clone();
                while mended.len() < best.len() {
                    match self.refined(input, &mended)? {
                        Some(finer) => mended = finer,
                        None => best = mended.clone(),
                    }
                }
            }
            // Later rounds move less, and are quicker to narrow a stretch than to widen it.
            let pace = if round < 4 { 0.8 } else { 0.3 };
            let share = |&load: &f64| (load / 0.95).clamp(0.4, 2.0).powf(if load > 1.0 { 0.8 } else { pace });
            knots = self.spread(&knots, &loads.iter().map(share).collect::<Vec<_>>());
        }
        Ok(best)
    }

    /// Drops each knot that its neighbours can close in on. Every try fits the whole line, which only a curve can afford.
    fn pruned(&mut self, mut knots: Vec<Knot>) -> Result<Vec<Knot>> {
        let mut place = 1;
        while place + 1 < knots.len() {
            let mut tries = [0.0, 0.2, 0.4].into_iter().filter(|_| !knots[place].is_fixed);
            let fewer = loop {
                let Some(closing) = tries.next() else { break None };
                let moved = |(index, &knot): (usize, &Knot)| match index.abs_diff(place) {
                    away @ 1..=2 if !knot.is_fixed => {
                        let nearer = knots[if index < place { index + 1 } else { index - 1 }].at;
                        Some(self.free_knot(knot.at + (nearer - knot.at) * closing / away as f64))
                    }
                    away => (away > 0).then_some(knot),
                };
                let fewer = in_order(knots.iter().enumerate().filter_map(moved));
                if self.stretch_loads(0, &fewer)?.iter().all(|&load| load <= 1.0) {
                    break Some(fewer);
                }
            };
            match fewer {
                Some(fewer) => knots = fewer,
                None => place += 1,
            }
        }
        Ok(knots)
    }

    /// Chooses the knots along every input.
    pub fn place(&mut self) -> Result<()> {
        const TRIES: usize = 3;
        let cells = |knots: &[Vec<Knot>]| knots.iter().map(Vec::len).product::<usize>();
        let mut best: Option<Vec<Vec<Knot>>> = None;
        // The whole fit is mended by halving, which is wasteful. Stricter lines may spare it that.
        for _ in 0..TRIES {
            self.place_along_each()?;
            let placed = self.knots.clone();
            self.fit()?;
            let is_settled = 20 * cells(&self.knots) <= 21 * cells(&placed);
            let mended = std::mem::replace(&mut self.knots, placed);
            best = best.into_iter().chain([mended]).min_by_key(|knots| cells(knots));
            if is_settled {
                break;
            }
            self.plan.line_share *= 0.87;
        }
        self.knots = best.expect("there is at least one try");
        Ok(())
    }

    fn place_along_each(&mut self) -> Result<()> {
        let inputs: Vec<usize> =
            (0..self.source.inputs()).filter(|&input| !self.source.reach[input].is_binary).collect();
        for _ in 0..MOST_ROUNDS {
            let mut is_done = true;
            for &input in &inputs {
                if let Some(finer) = self.refined(input, &self.knots[input].clone())? {
                    (self.knots[input], is_done) = (finer, false);
                }
            }
            if is_done {
                break;
            }
        }
        for input in inputs {
            self.knots[input] = self.fewest(input)?;
        }
        if self.knots.len() == 1 && self.knots[0].len() <= MOST_PRUNED {
            self.knots[0] = self.pruned(self.knots[0].clone())?;
        }
        Ok(())
    }
}

/// Of knots at one place, the first is kept.
fn in_order(knots: impl IntoIterator<Item = Knot>) -> Vec<Knot> {
    let mut knots: Vec<Knot> = knots.into_iter().collect();
    knots.sort_by(|a, b| (a.at + 0.0).total_cmp(&(b.at + 0.0)));
    knots.dedup_by_key(|knot| knot.at);
    knots
}
