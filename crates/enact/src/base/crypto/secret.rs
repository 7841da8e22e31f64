//! Generates random secrets, and the hashes under which Enact stores them.

use std::io;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::base::error::Result;

/// Returns `prefix` followed by 256 random bits in URL-safe Base64.
pub(crate) fn new_secret(prefix: &str) -> Result<String> {
    Ok(prefix.to_owned() + &BASE64_URL_SAFE_NO_PAD.encode(random::<32>()?))
}

/// Returns the SHA-256 hash of a secret in hexadecimal. A fast hash is enough, because a secret has
/// 256 random bits.
pub(crate) fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

/// Returns random bytes from the operating system's generator.
pub(crate) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}
