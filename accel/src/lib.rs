//! Step 5 of docs/format.md, for a public key that is met again and again.
//!
//! A signature `R | S` holds if `[S]B - [k]A` encodes to `R`. With a table of multiples for both
//! `B` and `-A`, that sum takes at most 64 additions and no doubling. All field and curve arithmetic
//! is curve25519-dalek's. Everything here is public data, so its time may depend on the input.

mod multiples;

use std::sync::LazyLock;

use curve25519_dalek::constants::ED25519_BASEPOINT_POINT;
use curve25519_dalek::edwards::CompressedEdwardsY;
use curve25519_dalek::traits::Identity;
use curve25519_dalek::{EdwardsPoint, Scalar};
use pyo3::prelude::*;
use sha2::{Digest, Sha512};

use multiples::Multiples;

static BASE: LazyLock<Multiples> = LazyLock::new(|| Multiples::of(ED25519_BASEPOINT_POINT));

/// One public key's table. It never changes, so threads share it with no lock.
#[pyclass(frozen, module = "answerseal_accel")]
struct Table {
    public: Vec<u8>,
    /// The multiples of `-A`, or `None` for a key under which no signature holds.
    negated: Option<Multiples>,
}

#[pymethods]
impl Table {
    #[new]
    fn new(py: Python<'_>, public: &[u8]) -> Self {
        let negated = py.detach(|| usable(public).map(|point| Multiples::of(-point)));
        let public = public.to_vec();
        Self { public, negated }
    }

    /// Whether `signed`, a signature and then its message, holds by libsodium's strict rules.
    fn holds(&self, py: Python<'_>, signed: &[u8]) -> bool {
        py.detach(|| self.verdict(signed) == Some(true))
    }
}

impl Table {
    /// `None` where the key is unusable, the signature is short, or `S` is not below the order.
    fn verdict(&self, signed: &[u8]) -> Option<bool> {
        let negated = self.negated.as_ref()?;
        let (r, rest) = signed.split_first_chunk::<32>()?;
        let (s, message) = rest.split_first_chunk::<32>()?;
        let s = Scalar::from_canonical_bytes(*s).into_option()?;
        let hash = Sha512::new()
            .chain_update(r)
            .chain_update(&self.public)
            .chain_update(message);
        let k = Scalar::from_bytes_mod_order_wide(&hash.finalize().into());

        let mut sum = EdwardsPoint::identity();
        BASE.add_to(&mut sum, &s);
        negated.add_to(&mut sum, &k);
        // Only a canonical `R` equals an encoding, and then `sum` is `R`'s point.
        Some(sum.compress().as_bytes() == r && !sum.is_small_order())
    }
}

/// The key's point, if it is canonically encoded, on the curve and not of small order.
fn usable(public: &[u8]) -> Option<EdwardsPoint> {
    let encoded = CompressedEdwardsY::from_slice(public).ok()?;
    let point = encoded.decompress_rfc8032()?;
    (!point.is_small_order()).then_some(point)
}

#[pymodule]
fn answerseal_accel(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // Built now, because a fork during a later first use would leave its lock held in the child.
    LazyLock::force(&BASE);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Table>()
}
