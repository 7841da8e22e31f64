use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Error, Result};

const MOST_BYTES: usize = 4096;

/// Small things that the door knows about a caller: an impersonator, the time of a second factor.
///
/// ```
/// let facts = enact::Facts::new().with("impersonator", 7)?;
/// assert_eq!(facts.get::<i64>("impersonator")?, Some(7));
/// # Ok::<(), enact::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts(pub(crate) BTreeMap<String, String>);

impl Facts {
    /// No facts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a fact. It fails if the value is not JSON, or if the facts would pass 4 KiB.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Result<Self> {
        self.0.insert(name.to_owned(), serde_json::to_string(&value)?);
        if self.0.iter().map(|(name, json)| name.len() + json.len()).sum::<usize>() > MOST_BYTES {
            return Err(Error::other(format!(
                "with `{name}`, a caller's facts pass {MOST_BYTES} bytes"
            )));
        }
        Ok(self)
    }

    /// The fact of this name. It fails if the fact is there but is not a `T`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.0.get(name).map(|json| serde_json::from_str(json)).transpose()?)
    }
}
