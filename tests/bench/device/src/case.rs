// The smallest case, for linting. device.py names its own in the environment.
const N: usize = 2;
const D: usize = 1;
const NOISE: f32 = 0.1;
static X: [[f32; D]; N] = [[0.0], [1.0]];
static Y: [f32; N] = [0.0, 1.0];
static QUERIES: [[f32; D]; 1] = [[0.5]];

fn covariance() -> Result<impl Kernel<Input = [f32; D]>> {
    kriglet::kernel::Rbf::new([1.0])
}

mod model {
    pub fn mean(x: &[f32; 1]) -> kriglet::Result<f32> {
        Ok(x[0])
    }

    pub use mean as predict;
}
