//! What the host makes of the values that a self-tuning chip has learned.

use faer::{Mat, MatRef};

use crate::export::agreement::Reference;
use crate::expr::Expr;
use crate::gp::{Answers, Batch, Frame, Posterior, Prior, Spec};
use crate::model::Input;
use crate::{Model, Result};

/// An exact GP for each output, with the fields of its [`kriglet::Learned`] in order.
pub struct Tuned {
    inputs: Vec<Input>,
    outputs: Vec<(Posterior, Vec<f64>)>,
}

/// The rows in length-scales.
fn warped(inputs: &[Input], learned: &[f64], x: MatRef<'_, f64>) -> Mat<f64> {
    let (lengths, bends) = learned[3..].split_at(inputs.len());
    Mat::from_fn(x.nrows(), x.ncols(), |row, at| {
        let [middle, per_span] = inputs[at].extent();
        kriglet::parts::bent((x[(row, at)] - middle) * per_span, bends[at]) / (per_span * lengths[at])
    })
}

impl Tuned {
    pub fn new(blank: &Model, readings: &Batch, learned: &[Vec<f64>]) -> Result<Self> {
        let of_output = |(output, learned): (usize, &Vec<f64>)| {
            let (mean, kernel) = (
                Expr::call("constant", [Expr::number(learned[0])]),
                Expr::call("matern52", [Expr::number(1.0)]),
            );
            let spec = Spec {
                kernel,
                noise: Expr::number(learned[2] / learned[1]),
                outputs: vec![(mean, learned[1])],
            };
            let batch = Batch {
                x: warped(blank.inputs(), learned, readings.x.as_ref()),
                y: readings.y.subcols(output, 1).to_owned(),
                noise: None,
            };
            Ok((
                Posterior::exact(&Prior::new(&spec, blank.frame().clone())?, &[], &batch, None)?.0,
                learned.clone(),
            ))
        };
        Ok(Self {
            inputs: blank.inputs().to_vec(),
            outputs: learned.iter().enumerate().map(of_output).collect::<Result<_>>()?,
        })
    }
}

impl Reference for Tuned {
    fn frame(&self) -> &Frame {
        self.outputs[0].0.frame()
    }

    fn reference_at(&self, x: MatRef<'_, f64>) -> Vec<Answers> {
        let each: Vec<_> = self
            .outputs
            .iter()
            .map(|(gp, learned)| gp.predict(warped(&self.inputs, learned, x).as_ref(), None))
            .collect();
        (0..x.nrows()).map(|row| each.iter().map(|answers| Ok(answers[row].clone()?[0])).collect()).collect()
    }
}
