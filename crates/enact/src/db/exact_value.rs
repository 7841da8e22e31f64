//! A column's value in a form that loses nothing, whatever the column's type is.
//!
//! A list's cursor stores such values and binds them in a later query, and a record's ETag is
//! computed from them.

use serde::{Deserialize, Serialize};

/// The value of one column of one row. The short names keep a cursor short, and are a wire format.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) enum ExactValue {
    #[serde(rename = "n")]
    Null,
    #[serde(rename = "i")]
    Integer(i64),
    #[serde(rename = "u")]
    Unsigned(u64),
    /// The bits of an `f64`. JSON has no number for infinity.
    #[serde(rename = "f")]
    Float(u64),
    /// Text, or on MySQL also a date or a time.
    #[serde(rename = "t")]
    Text(String),
    /// The digits of one of MySQL's decimals.
    #[serde(rename = "d")]
    Decimal(String),
    #[serde(rename = "b")]
    Bytes(#[serde(with = "as_base64")] Vec<u8>),
    /// The OID of any PostgreSQL type, and a value in that type's binary format.
    #[serde(rename = "p")]
    Postgres(u32, #[serde(with = "as_base64")] Vec<u8>),
    /// A value that the engine does not compare in the order in which it sorts, such as one of
    /// MySQL's `ENUM` or `TEXT` values.
    #[serde(rename = "x")]
    Unordered(#[serde(with = "as_base64")] Vec<u8>),
}

mod as_base64 {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD_NO_PAD;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD_NO_PAD.encode(bytes))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD_NO_PAD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
