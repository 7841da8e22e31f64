//! Authenticated encryption for stored values. Only this app can read such a value, and nobody can
//! change it or move it to another row without detection.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};

use super::app_key::Signer;
use super::secret::random;
use crate::base::error::{Error, Result};

/// The version prefix of an encrypted value. The nonce and the XChaCha20-Poly1305 ciphertext follow
/// it, in URL-safe Base64.
const FORMAT: &str = "1.";
const NONCE_BYTES: usize = 24;

/// The encryption keys for one purpose, with the current key first. A cipher without keys cannot
/// encrypt or decrypt anything.
#[derive(Default)]
pub(crate) struct Cipher(Vec<XChaCha20Poly1305>);

impl Cipher {
    pub(super) fn new(keys: &[[u8; 32]]) -> Self {
        Self(keys.iter().map(|key| XChaCha20Poly1305::new(key.into())).collect())
    }

    /// Encrypts `value` with the current key. The result can be decrypted only with the same
    /// `context`, which identifies where the value is stored.
    pub(crate) fn encrypt(&self, value: &[u8], context: &str) -> Result<String> {
        self.encrypt_with_nonce(random()?, value, context)
    }

    /// Like [`encrypt`](Self::encrypt), but the same value and context always give the same result.
    ///
    /// The nonce is a keyed hash of both, so it repeats only when the whole message does. `nonces`
    /// must have a key of its own.
    pub(crate) fn encrypt_deterministically(
        &self,
        value: &[u8],
        context: &str,
        nonces: &Signer,
    ) -> Result<String> {
        let hash = nonces
            .sign(&[&(context.len() as u64).to_be_bytes(), context.as_bytes(), value].concat());
        self.encrypt_with_nonce(std::array::from_fn(|index| hash[index]), value, context)
    }

    fn encrypt_with_nonce(
        &self,
        nonce: [u8; NONCE_BYTES],
        value: &[u8],
        context: &str,
    ) -> Result<String> {
        let payload = Payload { msg: value, aad: context.as_bytes() };

        let encrypted = self.0.first().and_then(|key| key.encrypt(&nonce.into(), payload).ok());
        let encrypted = encrypted.ok_or_else(|| Error::other("a value could not be encrypted"))?;
        Ok(FORMAT.to_owned() + &BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &encrypted].concat()))
    }

    /// Decrypts a value with the current key or an earlier one. Returns `None` if no key fits, if
    /// the value was changed, or if `context` differs.
    pub(crate) fn decrypt(&self, encrypted: &str, context: &str) -> Option<Vec<u8>> {
        Self::decrypt_with_any(self.0.iter(), encrypted, context)
    }

    /// Returns whether the current key can decrypt a value, so that the value needs no earlier key.
    pub(crate) fn is_current(&self, encrypted: &str, context: &str) -> bool {
        Self::decrypt_with_any(self.0.iter().take(1), encrypted, context).is_some()
    }

    fn decrypt_with_any<'k>(
        mut keys: impl Iterator<Item = &'k XChaCha20Poly1305>,
        encrypted: &str,
        context: &str,
    ) -> Option<Vec<u8>> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(encrypted.strip_prefix(FORMAT)?).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let decrypt_with = |key: &XChaCha20Poly1305| {
            key.decrypt(nonce.into(), Payload { msg, aad: context.as_bytes() }).ok()
        };
        keys.find_map(decrypt_with)
    }
}
