//! Points that cover a data set.

use kriglet::vector::squared_distance;

/// `count` cluster centres of the rows: Lloyd's iterations from a farthest-point start, with no randomness.
pub fn centres(rows: &[Vec<f64>], count: usize) -> Vec<Vec<f64>> {
    const ITERATIONS: usize = 10;
    let mut centres = vec![rows[0].clone()];
    let mut gaps = vec![f64::MAX; rows.len()];
    while centres.len() < count {
        let newest = &centres[centres.len() - 1];
        gaps.iter_mut().zip(rows).for_each(|(gap, row)| *gap = gap.min(squared_distance(row, newest)));
        centres.push(rows[least(gaps.iter().map(|gap| -gap))].clone());
    }
    for _ in 0..ITERATIONS {
        let mut members = vec![0.0; count];
        let before = centres.clone();
        for row in rows {
            let nearest = least(before.iter().map(|centre| squared_distance(row, centre)));
            members[nearest] += 1.0;
            centres[nearest]
                .iter_mut()
                .zip(row)
                .for_each(|(mean, x)| *mean += (x - *mean) / members[nearest]);
        }
    }
    centres
}

/// The position of the first of the least values.
pub fn least(values: impl Iterator<Item = f64>) -> usize {
    values.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(position, _)| position)
}

/// The upper median of the finite values, or NaN if there are none.
pub fn median(values: &[f64]) -> f64 {
    let mut finite: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    let middle = finite.len() / 2;
    if finite.is_empty() { f64::NAN } else { *finite.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// `count` even steps from `from` to `to`.
pub fn grid(from: f64, to: f64, count: usize) -> Vec<f64> {
    (0..count)
        .map(
            |step| if step + 1 == count { to } else { from + (to - from) * step as f64 / (count - 1) as f64 },
        )
        .collect()
}
