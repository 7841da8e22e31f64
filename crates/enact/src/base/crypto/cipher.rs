//! Values that only this app can read, and that nobody can change or move.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};

use super::secret::random;
use crate::base::error::{Error, Result};

/// A sealed value is this, and in URL-safe Base64 a nonce and what XChaCha20-Poly1305 made.
const FORMAT: &str = "1.";
const NONCE_BYTES: usize = 24;

/// The keys for one purpose, the current one first. With none, it seals and opens nothing.
#[derive(Default)]
pub(crate) struct Cipher(Vec<XChaCha20Poly1305>);

impl Cipher {
    pub(super) fn new(keys: &[[u8; 32]]) -> Self {
        Self(keys.iter().map(|key| XChaCha20Poly1305::new(key.into())).collect())
    }

    /// Seals `value` so that it opens only at `place`.
    pub(crate) fn encrypt(&self, value: &[u8], place: &str) -> Result<String> {
        let (nonce, payload) =
            (random::<NONCE_BYTES>()?, Payload { msg: value, aad: place.as_bytes() });
        let sealed = self.0.first().and_then(|key| key.encrypt(&nonce.into(), payload).ok());
        let sealed = sealed.ok_or_else(|| Error::other("a value could not be sealed"))?;
        Ok(FORMAT.to_owned() + &BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat()))
    }

    pub(crate) fn decrypt(&self, sealed: &str, place: &str) -> Option<Vec<u8>> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed.strip_prefix(FORMAT)?).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let open = |key: &XChaCha20Poly1305| {
            key.decrypt(nonce.into(), Payload { msg, aad: place.as_bytes() }).ok()
        };
        self.0.iter().find_map(open)
    }
}
