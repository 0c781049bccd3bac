//! A table's arrays in one arithmetic, and the core's own code run on them.

use kriglet::Prediction;
use kriglet::form::Form;
use kriglet::form::table::{Axis, Channel, Curve, Pieces, Rank, Reach, Shape, Surface, Table, level};
use kriglet::number::{Float, Number, Ranked};

use super::spline::{Grid, Knot, Spline};
use super::words::Words;
use crate::export::form::sum::widened;

/// An array for generated code: the type of its items, the items, and how many go together.
pub struct Listing {
    pub ty: &'static str,
    pub items: Vec<String>,
    pub per_line: usize,
}

/// What is needed of a table's arrays, whatever their arithmetic.
pub trait Arrays: Send + Sync {
    /// The arithmetic's type in generated code.
    fn arithmetic(&self) -> &'static str;
    /// The pieces along each input.
    fn pieces(&self) -> Vec<usize>;
    /// Every array, in the order of a blob.
    fn bytes(&self) -> Vec<&[u8]>;
    /// For each input, its edges and its words.
    fn axes(&self) -> Vec<[Listing; 2]>;
    /// For each output, its means, its levels and its offsets.
    fn channels(&self) -> Vec<[Listing; 3]>;
    /// The chip's answers, bit for bit. A table of the mean alone gives zeros for the rest.
    fn answers(&self, x: &[f64]) -> kriglet::Result<Vec<Prediction<f64>>>;
}

struct OwnedAxis<A: Words> {
    edges: Vec<Rank<A>>,
    words: Vec<A::Word>,
}

struct OwnedChannel<A: Words> {
    means: Vec<A::Word>,
    levels: Vec<[i16; 2]>,
    offsets: [i32; 3],
}

pub struct Stored<A: Words> {
    reach: Vec<Reach<A::Float>>,
    axes: Vec<OwnedAxis<A>>,
    channels: Vec<OwnedChannel<A>>,
}

/// The words of a piece, and the coefficients of the mean and the pairs of levels, for so many pieces along each input.
pub fn lengths(pieces: &[usize]) -> [usize; 3] {
    fn of<S: Shape<D>, const D: usize>(pieces: [usize; D]) -> [usize; 3] {
        let [means, levels] = S::lengths(pieces);
        [S::PIECE_WORDS, means, levels]
    }
    match *pieces {
        [a] => of::<Curve, 1>([a]),
        [a, b] => of::<Surface, 2>([a, b]),
        _ => of::<Surface, 3>([pieces[0], pieces[1], pieces[2]]),
    }
}

/// The coefficients of the polynomial through `N` points, from the constant up.
fn through<const N: usize>(places: [f64; N], mut values: [f64; N]) -> [f64; N] {
    for order in 1..N {
        (order..N)
            .rev()
            .for_each(|i| values[i] = (values[i] - values[i - 1]) / (places[i] - places[i - order]));
    }
    for order in (0..N - 1).rev() {
        (order..N - 1).for_each(|i| values[i] -= places[order] * values[i + 1]);
    }
    values
}

/// One piece of a spline of degree `N` − 1, in powers of a position that runs between `ends`.
fn in_powers<const N: usize>(
    spline: &Spline,
    coefficients: &[f64],
    piece: usize,
    [from, to]: [f64; 2],
) -> [f64; N] {
    let shares: [f64; N] = std::array::from_fn(|step| step as f64 / (N - 1) as f64);
    through(
        shares.map(|share| from + share * (to - from)),
        shares.map(|share| spline.row(N - 1, piece, share).value(coefficients)),
    )
}

impl<A: Words> Stored<A> {
    /// `layers` has each output's mean and then any levels, and `beyond` each output's level past the reach with its growth.
    pub fn new(reach: &[Reach<f64>], knots: &[Vec<Knot>], layers: &[Grid<f64>], beyond: &[[f64; 2]]) -> Self {
        let (is_curve, splines) =
            (knots.len() == 1, knots.iter().map(|knots| Spline::new(knots)).collect::<Vec<_>>());
        // A curve has no need of pieces with no width. For each of its others, this has the positions at its ends.
        let (mut axes, mut curve) = (Vec::new(), Vec::new());
        for spline in &splines {
            let (mut edges, mut words) = (Vec::new(), Vec::new());
            for (piece, ends) in
                spline.edges.windows(2).enumerate().filter(|(_, ends)| !is_curve || ends[0] < ends[1])
            {
                let width = if ends[0] < ends[1] { ends[1] - ends[0] } else { 1.0 };
                let place =
                    A::place(if is_curve { ends[0].midpoint(ends[1]) } else { ends[0] }, width, !is_curve);
                edges.extend((piece > 0).then(|| A::Float::of(ends[0]).rank()));
                words.extend(place.words);
                match is_curve {
                    true => {
                        curve.push((piece, [ends[0], ends[1]].map(|end| (end - place.origin) * place.scale)))
                    }
                    false => words.extend(spline.ratios(piece).map(A::fraction)),
                }
            }
            axes.push(OwnedAxis { edges, words });
        }
        let counts = |octaves: f64| libm::ldexp(octaves, level::FRACTION_BITS as i32);
        let channel = |(layers, &[beyond, growth]): (&[Grid<f64>], &[f64; 2])| {
            let means = match is_curve {
                true => curve
                    .iter()
                    .flat_map(|&(piece, ends)| {
                        A::cubic(in_powers(&splines[0], &layers[0].values, piece, ends))
                    })
                    .collect(),
                false => layers[0].values.iter().copied().map(A::with_unit).collect(),
            };
            let all = || layers[1..].iter().flat_map(|layer| layer.values.iter().copied());
            let base = all()
                .reduce(f64::min)
                .zip(all().reduce(f64::max))
                .map_or(0.0, |(low, high)| low.midpoint(high).round());
            // A base of whole octaves costs the chip nothing. Its products round down, by a count for each input.
            let whole = level::ONE >> level::FRACTION_BITS << level::FRACTION_BITS;
            let offset = f64::from(level::ONE - whole) + knots.len() as f64;
            let levels = |layer: &Grid<f64>| {
                let from_base = layer.map(|octaves| counts(octaves - base) + offset).values;
                let powers =
                    |&(piece, ends): &(usize, _)| in_powers::<3>(&splines[0], &from_base, piece, ends);
                let values =
                    if is_curve { curve.iter().flat_map(powers).collect() } else { from_base.clone() };
                values.into_iter().map(|count| count.round() as i16).collect::<Vec<_>>()
            };
            let levels = match layers {
                [_, std, latent_std] => {
                    levels(std).into_iter().zip(levels(latent_std)).map(Into::into).collect()
                }
                _ => vec![],
            };
            let base = whole + counts(base) as i32;
            let [beyond, growth] = [counts(beyond) + f64::from(level::ONE), counts(growth)]
                .map(|count| count.ceil().clamp(0.0, level::HIGHEST.into()) as i32);
            OwnedChannel { means, levels, offsets: [base, beyond, growth] }
        };
        let channels = layers.chunks(layers.len() / beyond.len()).zip(beyond).map(channel).collect();
        let narrow = |&Reach { ends, domain, is_binary, refusal }: &Reach<f64>| Reach {
            ends: ends.map(Number::of),
            domain: domain.map(Number::of),
            is_binary,
            refusal,
        };
        Self { reach: reach.iter().map(narrow).collect(), axes, channels }
    }

    fn axis(&self, input: usize) -> Axis<'_, A> {
        Axis { edges: &self.axes[input].edges, words: &self.axes[input].words }
    }

    fn each_channel(&self) -> impl Iterator<Item = Channel<'_, A>> {
        self.channels.iter().map(|own| Channel {
            means: &own.means,
            levels: &own.levels,
            offsets: &own.offsets,
        })
    }

    fn answers_as<S: Shape<D>, const D: usize>(
        &self,
        shape: S,
        x: &[f64],
    ) -> kriglet::Result<Vec<Prediction<f64>>> {
        let (x, reach) = (
            std::array::from_fn(|input| Number::of(x[input])),
            &std::array::from_fn(|input| self.reach[input]),
        );
        let answer = |channel: Channel<'_, A>| {
            let pieces = &Pieces { axes: std::array::from_fn(|input| self.axis(input)), channels: [channel] };
            let (table, zero) = (Table { shape, reach, pieces }, A::Float::ZERO);
            Ok(widened(match channel.levels {
                [] => Prediction { mean: table.means(&x)?[0], std: zero, latent_std: zero },
                _ => table.predictions(&x)?[0],
            }))
        };
        self.each_channel().map(answer).collect()
    }
}

fn listing<T: std::fmt::Debug>(items: &[T], per_line: usize) -> Listing {
    Listing {
        ty: std::any::type_name::<T>(),
        items: items.iter().map(|item| format!("{item:?}")).collect(),
        per_line,
    }
}

impl<A: Words> Arrays for Stored<A> {
    fn arithmetic(&self) -> &'static str {
        A::NAME
    }

    fn pieces(&self) -> Vec<usize> {
        (0..self.axes.len()).map(|input| self.axis(input).pieces()).collect()
    }

    fn bytes(&self) -> Vec<&[u8]> {
        let axes = (0..self.axes.len()).flat_map(|input| self.axis(input).arrays());
        axes.chain(self.each_channel().flat_map(|channel| channel.arrays())).collect()
    }

    fn axes(&self) -> Vec<[Listing; 2]> {
        let [piece_words, ..] = lengths(&self.pieces());
        self.axes
            .iter()
            .map(|OwnedAxis { edges, words }| [listing(edges, 8), listing(words, piece_words)])
            .collect()
    }

    fn channels(&self) -> Vec<[Listing; 3]> {
        let [means, levels] = if self.axes.len() == 1 { [4, 3] } else { [8; 2] };
        let listed = |own: &OwnedChannel<A>| {
            [listing(&own.means, means), listing(&own.levels, levels), listing(&own.offsets, 3)]
        };
        self.channels.iter().map(listed).collect()
    }

    fn answers(&self, x: &[f64]) -> kriglet::Result<Vec<Prediction<f64>>> {
        match self.axes.len() {
            1 => self.answers_as::<_, 1>(Curve, x),
            2 => self.answers_as::<_, 2>(Surface, x),
            _ => self.answers_as::<_, 3>(Surface, x),
        }
    }
}
