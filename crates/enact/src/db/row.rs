//! Lets one struct with `#[derive(sqlx::FromRow)]` read rows from every engine.
//!
//! Enact's tables have the same columns on each engine, but two kinds of column need a conversion.
//! Mark those fields with `#[sqlx(try_from = "ExactText")]` or `#[sqlx(try_from = "Flag")]`.

use sqlx::error::BoxDynError;
use sqlx::{Database, Decode, Type, ValueRef};

/// Defines a trait that stands for `FromRow` on one engine. When the engine's Cargo feature is off,
/// the trait requires nothing.
macro_rules! from_engine_row {
    ($name:ident, $feature:literal, $row:ty) => {
        #[cfg(feature = $feature)]
        pub(crate) trait $name: for<'r> sqlx::FromRow<'r, $row> {}
        #[cfg(feature = $feature)]
        impl<T: for<'r> sqlx::FromRow<'r, $row>> $name for T {}

        #[cfg(not(feature = $feature))]
        pub(crate) trait $name {}
        #[cfg(not(feature = $feature))]
        impl<T> $name for T {}
    };
}

from_engine_row!(FromSqliteRow, "sqlite", sqlx::sqlite::SqliteRow);
from_engine_row!(FromPostgresRow, "postgres", sqlx::postgres::PgRow);
from_engine_row!(FromMySqlRow, "mysql", sqlx::mysql::MySqlRow);

/// A type that implements `sqlx::FromRow` for every engine in this build.
pub(crate) trait FromAnyRow: FromSqliteRow + FromPostgresRow + FromMySqlRow + Send {}

impl<T: FromSqliteRow + FromPostgresRow + FromMySqlRow + Send> FromAnyRow for T {}

/// A text column that is compared byte for byte, such as a user's or a tenant's key.
///
/// On MySQL such a column is `varbinary`, which sqlx refuses to decode as a `String`.
pub(crate) struct ExactText(Option<String>);

impl<DB: Database> Type<DB> for ExactText
where
    String: Type<DB>,
{
    fn type_info() -> DB::TypeInfo {
        String::type_info()
    }

    fn compatible(_: &DB::TypeInfo) -> bool {
        true
    }
}

impl<'r, DB: Database> Decode<'r, DB> for ExactText
where
    String: Decode<'r, DB>,
{
    fn decode(value: DB::ValueRef<'r>) -> Result<Self, BoxDynError> {
        let text = if value.is_null() { None } else { Some(String::decode(value)?) };
        Ok(Self(text))
    }
}

impl From<ExactText> for Option<String> {
    fn from(ExactText(text): ExactText) -> Self {
        text
    }
}

impl TryFrom<ExactText> for String {
    type Error = sqlx::error::UnexpectedNullError;

    fn try_from(ExactText(text): ExactText) -> Result<Self, Self::Error> {
        text.ok_or(sqlx::error::UnexpectedNullError)
    }
}

/// A boolean column. Enact stores it as a `bigint` of 0 or 1 on every engine.
#[derive(sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub(crate) struct Flag(i64);

impl From<Flag> for bool {
    fn from(Flag(number): Flag) -> Self {
        number != 0
    }
}
