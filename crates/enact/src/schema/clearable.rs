use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::mark;

/// What [`Clearable::Keep`] serialises to. As null it would clear the field in a nested call.
const KEPT: &str = "$enact::keep";

/// An optional field that tells "leave it" (absent) from "clear it" (null).
///
/// The field needs `#[serde(default)]`. An empty string clears it too, except from a model, for
/// which it is a placeholder and means absent.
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
/// assert_eq!(Clearable::Keep.apply(stored.clone()), stored);
/// assert_eq!(Clearable::Clear.apply(stored), None);
/// ```
///
/// To serialise such an input for anything but Enact, add
/// `#[serde(skip_serializing_if = "Clearable::is_keep")]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clearable<T> {
    /// The field was absent.
    #[default]
    Keep,
    /// The field was null.
    Clear,
    /// The field had this value.
    Set(T),
}

impl<T> Clearable<T> {
    /// What a field that is now `current` should become.
    pub fn apply(self, current: Option<T>) -> Option<T> {
        match self {
            Self::Keep => current,
            Self::Clear => None,
            Self::Set(value) => Some(value),
        }
    }

    /// Whether the field was absent.
    pub fn is_keep(&self) -> bool {
        matches!(self, Self::Keep)
    }
}

pub(super) fn is_kept(value: &Value) -> bool {
    value.get(KEPT).is_some()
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
                marker.serialize_entry(KEPT, &true)?;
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
