use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

/// The type of a primary key: `i32`, `i64`, [`Uuid`] or `String`. This trait is sealed.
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

pub(crate) trait Sealed {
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
