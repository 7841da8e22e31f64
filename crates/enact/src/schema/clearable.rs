//! [`Clearable`], an optional input field that distinguishes null from a missing value.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::mark;

/// The key of the marker object that [`Clearable::Keep`] serializes to. If `Keep` serialized to
/// null, a nested call would clear the field.
const KEEP_MARKER: &str = "$enact::keep";

/// An optional input field that distinguishes a missing field, which leaves a stored value
/// unchanged, from null, which clears the value.
///
/// ```
/// use enact::Clearable;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct UpdateTask {
///     #[serde(default)]
///     notes: Clearable<String>,
/// }
///
/// let stored = Some("Call first".to_owned());
///
/// let missing: UpdateTask = serde_json::from_str("{}")?;
/// assert_eq!(missing.notes.apply(stored.clone()), stored);
///
/// let null: UpdateTask = serde_json::from_str(r#"{"notes": null}"#)?;
/// assert_eq!(null.notes.apply(stored), None);
/// # Ok::<(), serde_json::Error>(())
/// ```
///
/// The field must have `#[serde(default)]`.
///
/// An empty string also clears the value, unless a model sent it. Models use an empty string as a
/// placeholder, so from a model it counts as a missing field. A field that has `password` in its
/// name or as its format keeps an empty string as its value.
///
/// `Keep` serializes to a marker that only Enact understands. If you serialize the input for
/// anything other than Enact, add `#[serde(skip_serializing_if = "Clearable::is_keep")]` to the
/// field.
#[doc(alias = "patch", alias = "nullable", alias = "double_option", alias = "MaybeUndefined")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clearable<T> {
    /// The field was missing, so the stored value should stay as it is.
    #[default]
    Keep,
    /// The field was null, so the stored value should be cleared.
    Clear,
    /// The field had this value, which should replace the stored value.
    Set(T),
}

impl<T> Clearable<T> {
    /// Returns the value to store, given the value that is stored now.
    pub fn apply(self, current: Option<T>) -> Option<T> {
        match self {
            Self::Keep => current,
            Self::Clear => None,
            Self::Set(value) => Some(value),
        }
    }

    /// Returns `true` if the field was missing from the input.
    pub fn is_keep(&self) -> bool {
        matches!(self, Self::Keep)
    }
}

/// Returns whether `value` is a serialized [`Clearable::Keep`].
pub(super) fn is_keep_marker(value: &Value) -> bool {
    value.get(KEEP_MARKER).is_some()
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Clearable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or(Self::Clear, Self::Set))
    }
}

impl<T: Serialize> Serialize for Clearable<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Keep => {
                let mut marker = serializer.serialize_map(Some(1))?;
                marker.serialize_entry(KEEP_MARKER, &true)?;
                marker.end()
            }
            Self::Clear => serializer.serialize_none(),
            Self::Set(value) => serializer.serialize_some(value),
        }
    }
}

impl<T: JsonSchema> JsonSchema for Clearable<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Clearable_{}", T::schema_name()).into()
    }

    fn schema_id() -> Cow<'static, str> {
        format!("enact::Clearable<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Option::<T>::json_schema(generator);
        schema.insert(mark::CLEARABLE.into(), true.into());
        schema
    }
}
