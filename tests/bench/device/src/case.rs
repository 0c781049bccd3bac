// The smallest case, for linting. device.py names its own in the environment.
type Float = f32;
const N: usize = 2;
const D: usize = 1;
const NOISE: Float = 0.1;
static X: [[Float; D]; N] = [[0.0], [1.0]];
static Y: [Float; N] = [0.0, 1.0];
static QUERIES: [[Float; D]; 1] = [[0.5]];

fn covariance() -> Result<impl Kernel<Input = [Float; D]>> {
    kriglet::kernel::Rbf::new([1.0])
}

mod model {
    pub fn mean(x: &[f32; 1]) -> kriglet::Result<f32> {
        Ok(x[0])
    }

    pub use mean as predict;
}
