//! The types that can be the primary key of a user, a tenant or a record.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

/// A type that Enact accepts as a primary key: `i32`, `i64`, [`Uuid`] or `String`.
///
/// You choose a key type for your users, for your tenants and for each [`Record`](crate::Record).
/// This trait is sealed, so you cannot implement it for other types.
///
/// ```
/// use enact::{Id, Record, Source};
///
/// struct Project;
///
/// impl Record for Project {
///     type Key = i64;
///
///     fn source() -> Source {
///         Source::per_tenant("projects", "team_id").open_to_members()
///     }
/// }
///
/// // The key type decides which JSON values are ids of a project.
/// assert!(serde_json::from_str::<Id<Project>>("7").is_ok());
/// assert!(serde_json::from_str::<Id<Project>>(r#""seven""#).is_err());
/// ```
#[doc(alias = "PrimaryKey")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a primary key",
    note = "a key is `i32`, `i64`, `Uuid` or `String`"
)]
#[allow(private_bounds, reason = "it seals the trait")]
pub trait Key:
    Sealed
    + Clone
    + Debug
    + Display
    + FromStr
    + Eq
    + Hash
    + Serialize
    + DeserializeOwned
    + JsonSchema
    + Send
    + Sync
    + 'static
{
}

/// The private part of [`Key`], which stops other crates from implementing that trait.
pub(crate) trait Sealed {
    /// Converts the key into a value that a SeaQuery statement can bind.
    fn to_value(&self) -> sea_query::Value;
}

macro_rules! keys {
    ($($key:ty),*) => {$(
        impl Key for $key {}

        impl Sealed for $key {
            fn to_value(&self) -> sea_query::Value {
                self.to_owned().into()
            }
        }
    )*};
}

keys!(i32, i64, Uuid, String);
