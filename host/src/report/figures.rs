//! The charts of a report, section by section.

use super::chart::{Chart, GREY, PALETTE};
use super::curves::Slice;
use super::findings::{Findings, Region};
use crate::{Model, Result};

/// The half-width of a 95% interval, in standard deviations.
const WIDE: f64 = 1.96;
const DRAWS: usize = 4;

impl Findings<'_> {
    fn target(&self, output: usize) -> (&str, &[f64]) {
        (&self.readings.targets.names()[output], &self.readings.targets.columns()[output])
    }

    fn outputs(&self) -> std::ops::Range<usize> {
        0..self.model.outputs().len()
    }

    /// The model and then the baseline, with what to call each.
    fn models(&self) -> impl Iterator<Item = (&Model, &'static str, &'static str)> {
        [(self.model, "This model", PALETTE[0])]
            .into_iter()
            .chain(self.baseline.as_ref().map(|baseline| (baseline, "Stationary baseline", PALETTE[1])))
    }

    fn curve(&self, chart: Chart, slice: &Slice, output: usize, colour: &'static str) -> Chart {
        let chart = chart.band(
            "95% of readings",
            colour,
            &slice.x,
            &slice.mean(output, -WIDE),
            &slice.mean(output, WIDE),
        );
        let chart = match self.inputs[..] {
            [input] => {
                let faults = self.model.summary().faults.iter().filter(|fault| fault.output == output);
                let (x, y): (Vec<f64>, Vec<f64>) =
                    faults.map(|fault| (fault.inputs[input], fault.value)).unzip();
                chart
                    .dots("readings", GREY, &self.readings.inputs.columns()[input], self.target(output).1)
                    .strays("faults", PALETTE[3], &x, &y)
            }
            _ => chart,
        };
        chart.line("mean", colour, &slice.x, &slice.mean(output, 0.0))
    }

    /// The model beside the baseline, along each of these inputs and `beyond` spans further.
    pub fn fits(&self, inputs: &[usize], beyond: f64) -> Result<Vec<Chart>> {
        let mut charts = Vec::new();
        for (output, &input) in
            self.outputs().flat_map(|output| inputs.iter().map(move |input| (output, input)))
        {
            for (model, title, colour) in self.models() {
                let (slice, column) = (Slice::new(model, input, beyond)?, &self.model.inputs()[input]);
                let chart = Chart::new(title, slice.name, self.target(output).0);
                charts.push(self.curve(
                    if beyond > 0.0 { chart.span("training range", column.low, column.high) } else { chart },
                    &slice,
                    output,
                    colour,
                ));
            }
        }
        Ok(charts)
    }

    pub fn predicted_against_actual(&self) -> Result<Vec<Chart>> {
        let mut charts = Vec::new();
        for (output, (model, title, colour)) in
            self.outputs().flat_map(|output| self.models().map(move |model| (output, model)))
        {
            let (readings, name) = (model.readings(), self.target(output).0);
            let actual = &readings.targets.columns()[output];
            let predicted: Vec<f64> = actual
                .iter()
                .zip(model.leave_one_out()?)
                .map(|(actual, errors)| actual - errors[output].0)
                .collect();
            let chart = Chart::new(
                &format!("{title}: predicted against actual"),
                &format!("{name}, as read"),
                "predicted from the others",
            );
            charts.push(chart.line("", GREY, actual, actual).dots("", colour, actual, &predicted));
        }
        Ok(charts)
    }

    pub fn residuals(&self) -> Vec<Chart> {
        let inputs = self
            .readings
            .inputs
            .names()
            .iter()
            .zip(self.readings.inputs.columns())
            .zip(self.model.inputs())
            .filter(|(_, input)| !input.ignored);
        let chart = |output: usize, name: &str, x: &[f64], ends: [f64; 2]| {
            let standard: Vec<f64> =
                self.errors.iter().map(|errors| errors[output].0 / errors[output].1).collect();
            let chart = Chart::new(
                &format!("Errors in {}", self.target(output).0),
                name,
                "error, in standard deviations",
            );
            chart
                .band("95% expected", PALETTE[0], &ends, &[-WIDE; 2], &[WIDE; 2])
                .dots("readings", GREY, x, &standard)
        };
        self.outputs()
            .flat_map(|output| {
                inputs.clone().map(move |((name, x), input)| chart(output, name, x, [input.low, input.high]))
            })
            .collect()
    }

    /// Each learned curve along the leading input, with the regions' stationary values over it.
    pub fn learned(&self, input: usize) -> Result<Vec<Chart>> {
        let slice = Slice::new(self.model, input, 0.0)?;
        let chart = |title: &str, unit: &str, curve: Vec<f64>, of_region: fn(&Region) -> f64| {
            let regions = self.regions.iter().filter(|_| input == self.inputs[0]).enumerate();
            let chart = Chart::new(title, slice.name, unit).logarithmic(false, true).line(
                "this model",
                PALETTE[0],
                &slice.x,
                &curve,
            );
            regions.fold(chart, |chart, (index, region)| {
                chart.line(
                    if index == 0 { "stationary, by region" } else { "" },
                    PALETTE[1],
                    &[region.from, region.to],
                    &[of_region(region); 2],
                )
            })
        };
        let unit = if self.model.outputs()[0].knee.is_some() {
            "on the logarithmic scale"
        } else {
            self.target(0).0
        };
        Ok(vec![
            chart("Length-scale ℓ(x)", slice.name, slice.lengthscale(), |region| region.lengthscale),
            chart("Amplitude", unit, slice.amplitude(), |region| region.amplitude),
            chart("Noise", unit, slice.noise(), |region| region.noise),
            Chart::new("Warp", slice.name, "distance, in length-scales").line(
                "",
                PALETTE[0],
                &slice.x,
                &slice.warp(),
            ),
        ])
    }

    pub fn samples(&self) -> Result<Vec<Chart>> {
        let slice = Slice::new(self.model, self.inputs[0], 0.0)?;
        let chart = |(title, prior): (&str, bool)| {
            let draws = self.model.sample(&slice.rows, 0, prior, DRAWS, 0)?;
            Ok(draws
                .iter()
                .zip(PALETTE)
                .fold(Chart::new(title, slice.name, self.target(0).0), |chart, (draw, colour)| {
                    chart.line("", colour, &slice.x, draw)
                }))
        };
        [("Prior samples", true), ("Posterior samples", false)].into_iter().map(chart).collect()
    }

    pub fn covariance(&self) -> Result<Vec<Chart>> {
        let slice = Slice::new(self.model, self.inputs[0], 0.0)?;
        let matrix = slice.covariance();
        let slices = [1, 3, 5].into_iter().zip(PALETTE).fold(
            Chart::new("Covariance slices", slice.name, "covariance"),
            |chart, (sixths, colour)| {
                let row = sixths * slice.x.len() / 6;
                chart.line(
                    &format!("with {}", crate::expr::rounded(slice.x[row], 4)),
                    colour,
                    &slice.x,
                    &matrix[row],
                )
            },
        );
        Ok(vec![Chart::new("Covariance heat map", slice.name, slice.name).heat(&slice.x, &matrix), slices])
    }

    pub fn accuracy_against_bytes(&self) -> Vec<Chart> {
        let bytes: Vec<f64> = self.tradeoffs.iter().map(|tradeoff| tradeoff.bytes as f64).collect();
        let chart = |title: &str, unit: &str, values: Vec<f64>, logarithmic| {
            Chart::new(title, "bytes of constants, in f32", unit)
                .logarithmic(true, logarithmic)
                .line("", PALETTE[0], &bytes, &values)
                .dots("", PALETTE[0], &bytes, &values)
        };
        let scores = self.tradeoffs.iter().map(|tradeoff| tradeoff.held_out);
        vec![
            chart(
                "Held-out NLPD against bytes",
                "NLPD",
                scores.clone().map(|score| score.nlpd).collect(),
                false,
            ),
            chart(
                "Held-out RMSE against bytes",
                self.target(0).0,
                scores.map(|score| score.rmse).collect(),
                true,
            ),
        ]
    }
}
