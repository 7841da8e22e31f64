//! [`Facts`], the metadata that an app attaches to a caller during authentication.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Error, Result};

/// The maximum total size of the names and the JSON values.
const MAX_BYTES: usize = 4096;

/// Metadata attached to a caller during authentication, such as the id of an impersonating admin or
/// the time of a second-factor check.
///
/// You return the metadata from [`App::facts`](crate::App::facts), and actions read it with
/// [`Caller::facts`](crate::Caller::facts). Each value is stored as JSON under a name, and the
/// names and values together can take up to 4 KiB.
///
/// ```
/// let facts = enact::Facts::new().with("impersonator", 7)?;
///
/// assert_eq!(facts.get::<i64>("impersonator")?, Some(7));
/// assert_eq!(facts.get::<bool>("second_factor")?, None);
/// # Ok::<(), enact::Error>(())
/// ```
#[doc(alias = "metadata")]
#[doc(alias = "attributes")]
#[doc(alias = "extensions")]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts(pub(crate) BTreeMap<String, String>);

impl Facts {
    /// Creates an empty set of metadata.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stores `value` under `name`, replacing any value that already has that name.
    ///
    /// # Errors
    ///
    /// Fails if the value cannot be serialized as JSON, or if all the names and values together
    /// would exceed 4 KiB.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Result<Self> {
        self.0.insert(name.to_owned(), serde_json::to_string(&value)?);

        let total_bytes: usize = self.0.iter().map(|(name, json)| name.len() + json.len()).sum();
        if total_bytes > MAX_BYTES {
            return Err(Error::other(format!(
                "with `{name}`, a caller's facts pass {MAX_BYTES} bytes"
            )));
        }

        Ok(self)
    }

    /// Returns the value that is stored under `name`, or `None` if there is no such value.
    ///
    /// # Errors
    ///
    /// Fails if the value exists but cannot be deserialized as a `T`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.0.get(name).map(|json| serde_json::from_str(json)).transpose()?)
    }
}
