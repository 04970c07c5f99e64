//! A signature's scalars come from a hash, so only here can a test choose them.

#[path = "../src/multiples.rs"]
mod multiples;

use curve25519_dalek::constants::{ED25519_BASEPOINT_POINT, EIGHT_TORSION};
use curve25519_dalek::traits::Identity;
use curve25519_dalek::{EdwardsPoint, Scalar};

fn agrees_with_dalek(scalars: &[Scalar]) {
    let mixed = ED25519_BASEPOINT_POINT * Scalar::from(7u8) + EIGHT_TORSION[1];
    for point in [ED25519_BASEPOINT_POINT, mixed] {
        let table = multiples::Multiples::of(point);
        for scalar in scalars {
            let mut sum = EdwardsPoint::identity();
            table.add_to(&mut sum, scalar);
            assert_eq!(sum, point * scalar, "{scalar:?}");
        }
    }
}

#[test]
fn every_byte_in_every_row_with_a_carry_and_without() {
    let mut scalars = vec![];
    for row in 0..32 {
        for byte in 0..=255 {
            for below in [0, 255] {
                let mut bytes = [0; 32];
                bytes[..row].fill(below);
                bytes[row] = byte;
                scalars.extend(Scalar::from_canonical_bytes(bytes).into_option());
            }
        }
    }
    // The last row ends at the group's order, just above 16 * 256^31.
    assert_eq!(scalars.len(), 31 * 256 * 2 + 16 * 2 + 1);
    agrees_with_dalek(&scalars);
}

#[test]
fn runs_of_one_byte_and_the_largest_scalars() {
    let mut scalars = vec![];
    for byte in 0..=255 {
        let mut bytes = [byte; 32];
        bytes[31] = 15;
        scalars.extend([Scalar::from_bytes_mod_order(bytes), -Scalar::from(byte)]);
    }
    agrees_with_dalek(&scalars);
}
