//! Multiplying a fixed point by looking its multiples up and adding them.

use curve25519_dalek::traits::Identity;
use curve25519_dalek::{EdwardsPoint, Scalar};

const ROWS: usize = 32;
const COLUMNS: usize = 128;

/// The multiples of a point `P`, in 640 KiB. Row `i` holds `[d * 256^i]P` for `d` from 1 to 128.
pub struct Multiples(Vec<EdwardsPoint>);

impl Multiples {
    pub fn of(point: EdwardsPoint) -> Self {
        let mut points = Vec::with_capacity(ROWS * COLUMNS);
        let mut unit = point;
        for _ in 0..ROWS {
            let mut multiple = EdwardsPoint::identity();
            for _ in 0..COLUMNS {
                multiple += unit;
                points.push(multiple);
            }
            unit = multiple + multiple;
        }
        Self(points)
    }

    /// Adds `[scalar]P` to `sum`, with one row for each byte of the scalar.
    ///
    /// A digit above 128 is taken as `digit - 256`, which carries one into the next row. A scalar is
    /// below 2^253, so nothing is carried out of the last row.
    pub fn add_to(&self, sum: &mut EdwardsPoint, scalar: &Scalar) {
        let mut carry = 0;
        for (row, &byte) in self.0.chunks_exact(COLUMNS).zip(scalar.as_bytes()) {
            let digit = usize::from(byte) + carry;
            match digit {
                1..=128 => *sum += &row[digit - 1],
                129..=255 => *sum -= &row[255 - digit],
                _ => {} // 0, or 256, which is all carry
            }
            carry = usize::from(digit > 128);
        }
    }
}
