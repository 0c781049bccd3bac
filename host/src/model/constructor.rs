//! A model's kernel as Rust, for firmware that uses the core alone.

use super::{Model, Output};
use crate::Result;
use crate::gp::Prior;

impl Model {
    /// Rust that builds the kernel, the noise and the mean from the core alone, in `f32`, over the inputs that
    /// are not ignored. Several outputs have `mean_0`, `scale_0` and so on. If an input is far from zero there is
    /// an `origin`, to subtract from the inputs in `f64`. A target on a logarithmic scale has a `target` warp.
    pub fn constructor(&self) -> Result<String> {
        self.special()
            .filter(|&kind| kind != crate::Special::Drifting)
            .map_or(Ok(()), |kind| kind.refuse(&[(true, "be written as a kernel for the core alone")]))?;
        let Prior { code, frame, .. } = &self.posterior.prior;
        let statement = |name: &str, code: &crate::catalogue::Code| {
            format!("let {name} = {};\n", code.render::<f32>(crate::catalogue::Style::Checked))
        };
        let (mut text, origin) = (String::new(), frame.used.iter().map(|used| used.1).collect::<Vec<_>>());
        if origin.iter().any(|&origin| origin != 0.0) {
            text += &format!(
                "// Subtract this from each input, before rounding to f32.\nlet origin = {origin:?};\n"
            );
        }
        for (number, knee) in
            self.outputs().iter().enumerate().filter_map(|(number, output)| Some((number, output.knee?)))
        {
            let name = if self.outputs().len() == 1 { "target".into() } else { format!("target_{number}") };
            text += &format!(
                "// Observe `{name}.warp(y)`, and pass each prediction through `{name}.prediction`.\n\
                 let {name} = kriglet::form::TargetWarp::log({:?}_f32)?;\n",
                knee as f32
            );
        }
        for input in self.inputs().iter().filter(|input| !input.labels.is_empty()) {
            text += &format!("// {:?} counts from 0 through {:?}.\n", input.name, input.labels);
        }
        text += &(statement("kernel", &code.kernel) + &statement("noise", &code.noise));
        if matches!(self.outputs(), [Output { scale: 1.0, .. }]) {
            return Ok(text + &statement("mean", &code.means[0]));
        }
        text += "// Each output is its mean, plus its scale times a GP with this kernel and noise.\n";
        for (number, (mean, output)) in code.means.iter().zip(self.outputs()).enumerate() {
            text += &statement(&format!("mean_{number}"), mean);
            text += &format!("let scale_{number} = {:?}_f32;\n", output.scale as f32);
        }
        Ok(text)
    }
}
