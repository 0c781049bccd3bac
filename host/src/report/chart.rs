//! Charts as SVG. All text goes through the markup's escaping.

use maud::{Html, html};

use crate::catalogue::Axis;
use crate::expr::rounded;

/// Told apart with any kind of colour blindness.
pub const PALETTE: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
pub const GREY: &str = "#555";

const SIZE: [f64; 2] = [540.0, 330.0];
/// The plot's left, right, bottom and top.
const FRAME: [f64; 4] = [68.0, 526.0, 284.0, 50.0];
/// A heat map has at most this many cells along a side.
const CELLS: usize = 48;

enum Mark {
    Line(Vec<[f64; 2]>),
    Dots(Vec<[f64; 2]>),
    /// Dots that do not stretch the y axis, and sit on its edge if they are beyond it.
    Strays(Vec<[f64; 2]>),
    /// The outline of an area.
    Band(Vec<[f64; 2]>),
    /// A stretch of the x axis.
    Span([f64; 2]),
    /// Each cell's corners, and its value as a share of the largest.
    Heat(Vec<([[f64; 2]; 2], f64)>),
}

pub struct Chart {
    title: String,
    labels: [String; 2],
    logarithmic: [bool; 2],
    marks: Vec<(String, &'static str, Mark)>,
}

/// Maps values to pixels.
struct Scale {
    range: [f64; 2],
    pixels: [f64; 2],
    logarithmic: bool,
}

impl Scale {
    fn new(values: impl Iterator<Item = f64>, pixels: [f64; 2], logarithmic: bool, padding: f64) -> Self {
        let values: Vec<f64> = values
            .map(|value| if logarithmic { value.log10() } else { value })
            .filter(|value| value.is_finite())
            .collect();
        let Axis { low, high, .. } = Axis::new(if values.is_empty() { vec![0.0] } else { values });
        let margin = if high - low > 1e-12 * high.abs() {
            padding * (high - low)
        } else if logarithmic || low == 0.0 {
            0.5
        } else {
            0.1 * low.abs()
        };
        Self { range: [low - margin, high + margin], pixels, logarithmic }
    }

    fn pixel(&self, value: f64) -> f64 {
        let share = (if self.logarithmic { value.log10() } else { value } - self.range[0])
            / (self.range[1] - self.range[0]);
        (10.0 * (self.pixels[0] + share.clamp(0.0, 1.0) * (self.pixels[1] - self.pixels[0]))).round() / 10.0
    }

    /// Round values within the range, with their labels.
    fn ticks(&self) -> Vec<(f64, String)> {
        let [low, high] = self.range;
        if self.logarithmic && high - low > 0.9 {
            let (steps, stride) = (
                if high - low > 2.5 { &[1.0][..] } else { &[1.0, 2.0, 5.0] },
                ((high - low) / 6.0).ceil() as usize,
            );
            let values = (low.floor() as i32..=high.ceil() as i32)
                .step_by(stride)
                .flat_map(|decade| steps.iter().map(move |step| step * 10f64.powi(decade)));
            return values
                .filter(|value| (low..=high).contains(&value.log10()))
                .map(|value| (value, rounded(value, 2)))
                .collect();
        }
        let [low, high] = self.range.map(|end| if self.logarithmic { 10f64.powf(end) } else { end });
        let digits = |step: f64| (high.abs().max(low.abs()) / step).log10().floor() as usize + 2;
        let wanted = (high - low) / if digits(high - low) > 5 { 4.0 } else { 7.0 };
        let decade = 10f64.powf(wanted.log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .into_iter()
            .map(|times| times * decade)
            .find(|&step| step >= wanted)
            .unwrap_or(decade);
        let values = (0..12).map(|index| ((low / step).ceil() + f64::from(index)) * step + 0.0);
        values.take_while(|&value| value <= high).map(|value| (value, rounded(value, digits(step)))).collect()
    }
}

fn sorted(x: &[f64], y: &[f64]) -> Vec<[f64; 2]> {
    let mut points: Vec<[f64; 2]> =
        x.iter().zip(y).map(|(&x, &y)| [x, y]).filter(|[x, y]| (x + y).is_finite()).collect();
    points.sort_by(|a, b| a[0].total_cmp(&b[0]));
    points
}

fn shortened(text: &str, most: usize) -> String {
    let kept: String = text.chars().take(most).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().count() > most { kept + "…" } else { kept }
}

impl Chart {
    pub fn new(title: &str, x: &str, y: &str) -> Self {
        Self {
            title: shortened(title, 76),
            labels: [shortened(x, 60), shortened(y, 34)],
            logarithmic: [false; 2],
            marks: vec![],
        }
    }

    pub fn logarithmic(self, x: bool, y: bool) -> Self {
        Self { logarithmic: [x, y], ..self }
    }

    fn with(mut self, name: &str, colour: &'static str, mark: Mark) -> Self {
        self.marks.push((shortened(name, 24), colour, mark));
        self
    }

    /// A mark with a name gets a place in the legend.
    pub fn line(self, name: &str, colour: &'static str, x: &[f64], y: &[f64]) -> Self {
        self.with(name, colour, Mark::Line(sorted(x, y)))
    }

    pub fn dots(self, name: &str, colour: &'static str, x: &[f64], y: &[f64]) -> Self {
        self.with(name, colour, Mark::Dots(sorted(x, y)))
    }

    pub fn strays(self, name: &str, colour: &'static str, x: &[f64], y: &[f64]) -> Self {
        if x.is_empty() { self } else { self.with(name, colour, Mark::Strays(sorted(x, y))) }
    }

    pub fn band(self, name: &str, colour: &'static str, x: &[f64], low: &[f64], high: &[f64]) -> Self {
        self.with(
            name,
            colour,
            Mark::Band(sorted(x, low).into_iter().chain(sorted(x, high).into_iter().rev()).collect()),
        )
    }

    pub fn span(self, name: &str, from: f64, to: f64) -> Self {
        self.with(name, "#999", Mark::Span([from, to]))
    }

    /// A square matrix whose rows and columns are both at `x`.
    pub fn heat(self, x: &[f64], matrix: &[Vec<f64>]) -> Self {
        let mut order: Vec<usize> = (0..x.len()).collect();
        order.sort_by(|&a, &b| x[a].total_cmp(&x[b]));
        let shown: Vec<usize> = order.into_iter().step_by(x.len().div_ceil(CELLS)).collect();
        let edges = |cell: usize| {
            [shown[cell.saturating_sub(1)], shown[(cell + 1).min(shown.len() - 1)]]
                .map(|other| x[other].midpoint(x[shown[cell]]))
        };
        let largest =
            matrix.iter().flatten().fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let cells = (0..shown.len() * shown.len()).map(|cell| (cell / shown.len(), cell % shown.len()));
        let cells = cells.map(|(i, j)| {
            ([0, 1].map(|end| [edges(i)[end], edges(j)[end]]), matrix[shown[i]][shown[j]] / largest)
        });
        self.with(&format!("{} at darkest", rounded(largest, 3)), PALETTE[0], Mark::Heat(cells.collect()))
    }

    pub fn svg(&self) -> Html {
        let [left, right, bottom, top] = FRAME;
        let corners = self.marks.iter().flat_map(|(_, _, mark)| match mark {
            Mark::Line(points) | Mark::Dots(points) | Mark::Band(points) => points.clone(),
            Mark::Strays(points) => points.iter().map(|point| [point[0], f64::NAN]).collect(),
            Mark::Span(ends) => ends.map(|x| [x, f64::NAN]).into(),
            Mark::Heat(cells) => cells.iter().flat_map(|cell| cell.0).collect(),
        });
        let padding = if matches!(self.marks[..], [(_, _, Mark::Heat(_))]) { 0.0 } else { 0.03 };
        let [x, y] = [(0, [left, right]), (1, [bottom, top])].map(|(axis, pixels)| {
            Scale::new(corners.clone().map(|corner| corner[axis]), pixels, self.logarithmic[axis], padding)
        });
        let pixels = |points: &[[f64; 2]], form: fn(f64, f64) -> String| {
            points.iter().map(|point| form(x.pixel(point[0]), y.pixel(point[1]))).collect::<String>()
        };
        let outline = |points: &[[f64; 2]]| pixels(points, |x, y| format!("{x},{y} "));
        let legend = self.marks.iter().filter(|mark| !mark.0.is_empty()).scan(left, |at, mark| {
            *at += 30.0 + 6.8 * mark.0.chars().count() as f64;
            Some((*at - 30.0 - 6.8 * mark.0.chars().count() as f64, mark))
        });
        html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (SIZE[0]) " " (SIZE[1]) } width=(SIZE[0]) role="img"
                font-family="system-ui, sans-serif" font-size="12" fill="#222" {
                title { (self.title) }
                rect width="100%" height="100%" fill="white" {}
                text x=(left) y="18" font-size=(if self.title.len() > 56 { 11 } else { 14 }) font-weight="600" { (self.title) }
                @for (value, label) in x.ticks() {
                    path d={ "M" (x.pixel(value)) " " (top) "V" (bottom) } stroke="#eee" {}
                    text x=(x.pixel(value)) y=(bottom + 16.0) text-anchor="middle" { (label) }
                }
                @for (value, label) in y.ticks() {
                    path d={ "M" (left) " " (y.pixel(value)) "H" (right) } stroke="#eee" {}
                    text x=(left - 6.0) y=(y.pixel(value) + 4.0) text-anchor="end" { (label) }
                }
                @for (_, colour, mark) in &self.marks {
                    @match mark {
                        Mark::Line(points) => polyline points=(outline(points)) fill="none" stroke=(colour) stroke-width="1.6" stroke-linejoin="round" {},
                        Mark::Band(points) => polygon points=(outline(points)) fill=(colour) opacity="0.2" {},
                        Mark::Dots(points) | Mark::Strays(points) => path d=(pixels(points, |x, y| format!("M{x} {y}h0"))) stroke=(colour) stroke-linecap="round"
                            stroke-width=(match points.len() { 0..20 => 7, 20..500 => 4, _ => 2 }) opacity="0.65" {},
                        Mark::Span([from, to]) => path d={ "M" (x.pixel(*from)) " " (top) "H" (x.pixel(*to)) "V" (bottom) "H" (x.pixel(*from)) } fill=(colour) opacity="0.15" {},
                        Mark::Heat(cells) => g shape-rendering="crispEdges" {
                            @for ([from, to], share) in cells.iter().filter(|cell| cell.1.abs() >= 0.005) {
                                path d={ "M" (x.pixel(from[0])) " " (y.pixel(from[1])) "H" (x.pixel(to[0])) "V" (y.pixel(to[1])) "H" (x.pixel(from[0])) }
                                    fill=(PALETTE[usize::from(*share < 0.0)]) opacity=(format!("{:.2}", share.abs())) {}
                            }
                        },
                    }
                }
                rect x=(left) y=(top) width=(right - left) height=(bottom - top) fill="none" stroke="#999" {}
                @for (at, (name, colour, mark)) in legend {
                    rect x=(at) y="30" width="12" height="10" fill=(colour) opacity=(if matches!(mark, Mark::Band(_) | Mark::Span(_)) { 0.3 } else { 1.0 }) {}
                    text x=(at + 16.0) y="39" { (name) }
                }
                text x=(left.midpoint(right)) y=(bottom + 36.0) text-anchor="middle" { (self.labels[0]) }
                text transform={ "translate(13 " (top.midpoint(bottom)) ") rotate(-90)" } text-anchor="middle" { (self.labels[1]) }
            }
        }
    }
}
