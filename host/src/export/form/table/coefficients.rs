//! Fits the coefficients on the knots that are placed, along all the inputs at once.

use super::knots::{Fitter, MOST_ROUNDS};
use super::lattice::Layer;
use super::spline::{Grid, Knot, Spline, Weighted, indices, stretch_of};
use crate::{Error, Result};

impl Fitter<'_> {
    /// A layer's coefficients, and what they miss by at each point of the lattice.
    ///
    /// It fits along each input in turn, and then what is left in the same way. Each time the worst points get more
    /// weight, which takes least squares towards the least greatest error.
    fn fit_layer(&self, layer: &Layer) -> (Grid<f64>, Vec<f64>) {
        const REWEIGHINGS: usize = 6;
        let basis = |(knots, places): (&Vec<Knot>, &Vec<f64>)| Spline::new(knots).basis(layer.degree, places);
        let bases: Vec<_> = self.knots.iter().zip(&self.lattice.axes).map(basis).collect();
        let (mut left, mut total) = (layer.goals.map(|goal| (goal.value, goal.weight())), None::<Grid<f64>>);
        let mut fit_again = || {
            let fitted =
                bases.iter().enumerate().fold(left.clone(), |left: Grid<Weighted>, (input, basis)| {
                    left.along(input, |line| basis.fit(line))
                });
            let mut coefficients = fitted.map(|fitted| fitted.0);
            let earlier = total.iter().flat_map(|total| &total.values);
            coefficients.values.iter_mut().zip(earlier).for_each(|(own, earlier)| *own += earlier);
            let values = bases.iter().enumerate().fold(coefficients.clone(), |grid, (input, basis)| {
                grid.along(input, |line| basis.values(line))
            });
            let points = || layer.goals.values.iter().zip(&values.values);
            let misses: Vec<f64> = points().map(|(goal, &value)| self.miss(layer, goal, value)).collect();
            for ((left, (goal, value)), miss) in left.values.iter_mut().zip(points()).zip(&misses) {
                *left = (goal.value - value, left.1 * (0.4 + miss.min(2.0).powi(2)));
            }
            total = Some(coefficients.clone());
            (coefficients, misses)
        };
        let excess = |fit: &(Grid<f64>, Vec<f64>)| fit.1.iter().map(|miss| miss.powi(16)).sum::<f64>();
        let first = fit_again();
        (0..REWEIGHINGS)
            .map(|_| fit_again())
            .fold(first, |best, fit| if excess(&fit) < excess(&best) { fit } else { best })
    }

    /// Each layer's coefficients. Where they miss, the stretch that is most to blame is halved.
    pub fn fit(&mut self) -> Result<Vec<Grid<f64>>> {
        let inputs = 0..self.source.inputs();
        for _ in 0..MOST_ROUNDS {
            for input in inputs.clone() {
                self.lattice.resolve(self.source, input, &self.knots[input], self.plan.density)?;
            }
            let (coefficients, misses): (Vec<_>, Vec<_>) =
                self.lattice.layers.iter().map(|layer| self.fit_layer(layer)).unzip();
            let worst = |point: usize| misses.iter().map(|misses| misses[point]).fold(0.0, f64::max);
            let most = (0..misses[0].len()).map(worst).fold(0.0, f64::max);
            if most <= 1.0 {
                return Ok(coefficients);
            }
            let (shape, mut blamed) = (self.lattice.shape(), vec![vec![]; inputs.len()]);
            let loads: Vec<Grid<f64>> =
                inputs.clone().map(|input| self.loads(input, &self.knots[input])).collect();
            // The worst go first, since mending them may mend the rest.
            for point in (0..misses[0].len()).filter(|&point| worst(point) > (0.85 * most.min(2.0)).max(1.0))
            {
                let input = crate::spread::least(loads.iter().map(|loads| -loads.values[point]));
                blamed[input].push(stretch_of(
                    &self.knots[input],
                    self.lattice.axes[input][indices(&shape, point)[input]],
                ));
            }
            for (input, stretches) in
                blamed.into_iter().enumerate().filter(|(_, stretches)| !stretches.is_empty())
            {
                self.knots[input] = self.halved(input, &self.knots[input], stretches.into_iter())?;
            }
        }
        Err(Error::Export("the pieces of a table do not settle".into()))
    }
}
