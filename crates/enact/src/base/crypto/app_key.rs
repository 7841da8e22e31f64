use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::cipher::Cipher;
use super::secret::random;
use crate::base::environment::{Environment, program, variable};
use crate::base::error::setup_error::SetupError;

const DEVELOPMENT_DIRECTORY: &str = ".enact";

/// The app's one secret, from which a separate key is derived for each use.
///
/// By default it is read from `ENACT_KEY`, and earlier keys from `ENACT_PREVIOUS_KEYS`, separated
/// by commas. The `key` command prints a new one. Parse one yourself to take it from elsewhere:
///
/// ```
/// # let (new, old) = (format!("{}=", "A".repeat(43)), format!("{}=", "E".repeat(43)));
/// use enact::AppKey;
///
/// let key = new.parse::<AppKey>()?.or_earlier(old.parse()?);
/// # Ok::<(), enact::SetupError>(())
/// ```
#[derive(Clone)]
pub struct AppKey {
    current: [u8; 32],
    earlier: Vec<[u8; 32]>,
}

impl AppKey {
    /// Also accepts what `earlier` signed or sealed. Nothing new is made with it.
    #[must_use]
    pub fn or_earlier(mut self, earlier: AppKey) -> Self {
        self.earlier.push(earlier.current);
        self.earlier.extend(earlier.earlier);
        self
    }

    /// The text of a new random key.
    pub(crate) fn generate() -> io::Result<String> {
        Ok(BASE64_STANDARD.encode(random::<32>()?))
    }

    pub(crate) fn from_env(environment: Environment) -> Result<Self, SetupError> {
        let read = |from: &str, text: &str| {
            text.parse::<Self>().map_err(|error| SetupError::new(format!("{from}: {error}")))
        };
        let key = match (variable("ENACT_KEY"), environment) {
            (Some(text), _) => read("ENACT_KEY", &text)?,
            (None, Environment::Production) => {
                return Err(SetupError::new(format!(
                    "ENACT_KEY is not set, and production needs it. Make one with `{} key`.",
                    program()
                )));
            }
            (None, Environment::Development) => {
                let file = Path::new(DEVELOPMENT_DIRECTORY).join("key");
                let text = read_or_make(&file).map_err(|error| {
                    let file = file.display();
                    SetupError::new(format!("cannot keep a key in {file}: {error}. Set ENACT_KEY."))
                })?;
                read(&file.to_string_lossy(), &text)?
            }
        };
        let earlier = variable("ENACT_PREVIOUS_KEYS").unwrap_or_default();
        (earlier.split(',').filter(|text| !text.trim().is_empty()))
            .try_fold(key, |key, text| Ok(key.or_earlier(read("ENACT_PREVIOUS_KEYS", text)?)))
    }

    /// A signer whose signatures are good for `purpose` alone.
    pub(crate) fn signer(&self, purpose: &str) -> Result<Signer, SetupError> {
        let keys = self.derive(purpose)?;
        let mut keys = keys.iter().filter_map(|key| Hmac::new_from_slice(key).ok());
        Ok(Signer { current: keys.next().ok_or_else(underivable)?, earlier: keys.collect() })
    }

    /// A sealer whose values open for `purpose` alone.
    pub(crate) fn cipher(&self, purpose: &str) -> Result<Cipher, SetupError> {
        Ok(Cipher::new(&self.derive(purpose)?))
    }

    /// The keys for one purpose, the current one first.
    fn derive(&self, purpose: &str) -> Result<Vec<[u8; 32]>, SetupError> {
        let derive = |secret: &[u8; 32]| {
            let mut derived = [0; 32];
            let expanded =
                Hkdf::<Sha256>::new(None, secret).expand(purpose.as_bytes(), &mut derived);
            expanded.map(|()| derived).map_err(|_| underivable())
        };
        [&self.current].into_iter().chain(&self.earlier).map(derive).collect()
    }
}

fn underivable() -> SetupError {
    SetupError::new("cannot derive a key from the app's key")
}

impl FromStr for AppKey {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let bytes = BASE64_STANDARD.decode(text.trim_start_matches('\u{feff}').trim()).ok();
        match bytes.and_then(|bytes| bytes.try_into().ok()) {
            Some(current) => Ok(Self { current, earlier: Vec::new() }),
            None => Err(SetupError::new(format!(
                "a key is 32 bytes in Base64. Make one with `{} key`.",
                program()
            ))),
        }
    }
}

impl fmt::Debug for AppKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AppKey").finish_non_exhaustive()
    }
}

pub(crate) struct Signer {
    current: Hmac<Sha256>,
    earlier: Vec<Hmac<Sha256>>,
}

impl Signer {
    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 32] {
        self.current.clone().chain_update(message).finalize().into_bytes().into()
    }

    pub(crate) fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        let mut keys = [&self.current].into_iter().chain(&self.earlier);
        keys.any(|key| key.clone().chain_update(message).verify_slice(signature).is_ok())
    }
}

/// The file appears whole or not at all, so processes that start together agree on one key.
fn read_or_make(file: &Path) -> io::Result<String> {
    if !file.exists() {
        let directory = Path::new(DEVELOPMENT_DIRECTORY);
        fs::create_dir_all(directory)?;
        fs::write(directory.join(".gitignore"), "*\n")?;
        let mut draft = tempfile::NamedTempFile::new_in(directory)?;
        writeln!(draft, "{}", AppKey::generate()?)?;
        match draft.persist_noclobber(file) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(lost.error);
            }
            _ => {}
        }
    }
    fs::read_to_string(file)
}
