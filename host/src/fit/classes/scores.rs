//! How well held-out rows were classified.

use kriglet::classes::to_probabilities;
use serde::{Deserialize, Serialize};

use crate::spread::{grid, least};

/// What a classifier tells apart, and how well.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Classes {
    /// The target's column.
    pub column: String,
    /// The label of each class.
    pub labels: Vec<String>,
    /// The models that were compared.
    pub trials: Vec<Trial>,
    /// For each true class, how many of its held-out rows were taken for each class.
    pub confusion: Vec<Vec<usize>>,
    /// The held-out rows, by how probable their likeliest class was said to be.
    pub calibration: Vec<Calibration>,
}

/// One classifier's scores on held-out rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// Its kernel, in a few words.
    pub kernel: String,
    /// Its points.
    pub points: usize,
    /// The mean of minus the logarithm of the true class's probability. Lower is better.
    pub log_loss: f64,
    /// The share of rows whose likeliest class was wrong.
    pub errors: f64,
    /// Whether it is the model that was kept.
    pub chosen: bool,
}

/// Rows whose likeliest class was about as probable.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// How many there were.
    pub rows: usize,
    /// The mean of that probability.
    pub said: f64,
    /// The share of them that were of that class.
    pub right: f64,
}

/// Each held-out row's class, and a score for each class that is its log-odds up to a factor.
pub struct HeldOut(pub Vec<(usize, Vec<f64>)>);

impl HeldOut {
    fn probabilities(&self, sharpness: f64) -> impl Iterator<Item = (usize, Vec<f64>)> {
        self.0.iter().map(move |(class, scores)| {
            let mut shares: Vec<f64> = scores.iter().map(|score| sharpness * score).collect();
            to_probabilities(&mut shares, 0.0);
            (*class, shares)
        })
    }

    /// The factor that calibrates the scores. A few rows with no error are no proof that there will be none, so the
    /// rows count as if one more among them were wrong.
    pub fn sharpness(&self) -> f64 {
        let doubt = 1.0 / (self.0.len() as f64 + 2.0);
        let loss = |&log: &f64| {
            let of_row = |(class, shares): (usize, Vec<f64>)| {
                let runner_up = (0..shares.len())
                    .filter(|&other| other != class)
                    .map(|other| shares[other])
                    .fold(1e-300, f64::max);
                -(1.0 - doubt) * shares[class].max(1e-300).ln() - doubt * runner_up.ln()
            };
            self.probabilities(log.exp()).map(of_row).sum::<f64>() + 2.0 * (log + 0.3).powi(2)
        };
        let logs = grid(-3.0, 1.0, 81);
        logs[least(logs.iter().map(loss))].exp()
    }

    /// The log loss and the share of errors.
    pub fn scores(&self, sharpness: f64) -> [f64; 2] {
        let add = |[loss, errors]: [f64; 2], (class, shares): (usize, Vec<f64>)| {
            [loss - shares[class].max(1e-300).ln(), errors + f64::from(likeliest(&shares) != class)]
        };
        self.probabilities(sharpness).fold([0.0; 2], add).map(|sum| sum / self.0.len() as f64)
    }

    pub fn confusion(&self) -> Vec<Vec<usize>> {
        let classes = self.0[0].1.len();
        let mut counts = vec![vec![0; classes]; classes];
        self.0.iter().for_each(|(class, scores)| counts[*class][likeliest(scores)] += 1);
        counts
    }

    pub fn calibration(&self, sharpness: f64) -> Vec<Calibration> {
        const EDGES: [f64; 7] = [0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99];
        let mut sums = [Calibration { rows: 0, said: 0.0, right: 0.0 }; EDGES.len() + 1];
        for (class, shares) in self.probabilities(sharpness) {
            let top = likeliest(&shares);
            let sum = &mut sums[EDGES.partition_point(|&edge| edge <= shares[top])];
            (sum.rows, sum.said, sum.right) =
                (sum.rows + 1, sum.said + shares[top], sum.right + f64::from(top == class));
        }
        let mean = |Calibration { rows, said, right }| Calibration {
            rows,
            said: said / rows as f64,
            right: right / rows as f64,
        };
        sums.into_iter().filter(|sum| sum.rows > 0).map(mean).collect()
    }
}

fn likeliest(shares: &[f64]) -> usize {
    least(shares.iter().map(|share| -share))
}
