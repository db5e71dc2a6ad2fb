//! Weighted least squares, with each coefficient drawn towards zero.

pub struct Observation<const N: usize> {
    pub features: [f64; N],
    pub value: f64,
    pub weight: f64,
}

pub struct Fit<const N: usize> {
    coefficients: [f64; N],
    inverse: [[f64; N]; N],
}

impl<const N: usize> Fit<N> {
    /// Each penalty is above zero, so there is always one solution.
    pub fn of(observations: &[Observation<N>], penalties: [f64; N]) -> Self {
        let mut matrix: [[f64; N]; N] =
            std::array::from_fn(|row| std::array::from_fn(|column| if row == column { penalties[row] } else { 0.0 }));
        let mut moments = [0.0; N];
        for Observation { features, value, weight } in observations {
            for (row, feature) in features.iter().enumerate().filter(|(_, feature)| **feature != 0.0) {
                add(&mut matrix[row], features, weight * feature);
                moments[row] += weight * feature * value;
            }
        }
        let inverse = inverted(matrix);
        Self { coefficients: inverse.map(|row| dot(&row, &moments)), inverse }
    }

    pub fn predict(&self, features: &[f64; N]) -> f64 {
        dot(&self.coefficients, features)
    }

    /// How far off a fit without this observation would have been. A plain residual flatters the fit.
    pub fn surprise(&self, Observation { features, value, weight }: &Observation<N>) -> f64 {
        let present = features.iter().zip(&self.inverse).filter(|(feature, _)| **feature != 0.0);
        let leverage = weight * present.map(|(feature, row)| feature * dot(row, features)).sum::<f64>();
        (value - self.predict(features)) / (1.0 - leverage).max(0.01)
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(row: &mut [f64], other: &[f64], times: f64) {
    row.iter_mut().zip(other).for_each(|(own, other)| *own += other * times);
}

/// Gauss-Jordan in place. The matrix is positive definite, so no pivot is zero.
fn inverted<const N: usize>(mut matrix: [[f64; N]; N]) -> [[f64; N]; N] {
    for index in 0..N {
        let pivot = std::mem::replace(&mut matrix[index][index], 1.0);
        matrix[index] = matrix[index].map(|value| value / pivot);
        let pivot_row = matrix[index];
        for (_, row) in matrix.iter_mut().enumerate().filter(|(other, _)| *other != index) {
            let times = std::mem::take(&mut row[index]);
            add(row, &pivot_row, -times);
        }
    }
    matrix
}
