//! Typed ids, and how the ones in an input are found.

use std::any::{TypeId, type_name};
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use sea_query::{ExprTrait, SelectStatement};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;

use super::app::App;
use super::cx::Cx;
use crate::base::error::Error;
use crate::db::engine::Calls;
use crate::db::key::{Key, Sealed};
use crate::db::source::Source;
use crate::schema::mark;

/// A kind of row that inputs name by [`Id`].
///
/// ```
/// use enact::{Record, Source};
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
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` has not said how it is scoped, so an input cannot name one by `Id`",
    label = "not a `Record`",
    note = "implement `Record` for `{Self}`, with a source such as `Source::per_tenant(\"table\", \"team_id\")`"
)]
pub trait Record: 'static {
    /// The type of the primary key.
    type Key: Key;

    /// Sends and takes ids as JSON strings, for integer keys past 2^53, which JavaScript rounds.
    const IDS_AS_STRINGS: bool = false;

    /// Where the rows are, and which of them a call may reach.
    fn source() -> Source;
}

/// The primary key of a [`Record`].
///
/// Every `Id` anywhere in an input is looked up through the record's scope before any rule or
/// handler sees it. A missing row and another tenant's row are the same not found.
///
/// It binds and decodes in sqlx as its key does, and is a value to SeaQuery and SeaORM.
pub struct Id<T: Record>(T::Key);

impl<T: Record> Id<T> {
    /// An id that has not been looked up. It is, once it is part of a call's input.
    pub fn new(key: T::Key) -> Self {
        Self(key)
    }

    /// The primary key.
    pub fn key(&self) -> &T::Key {
        &self.0
    }

    /// The primary key.
    pub fn into_key(self) -> T::Key {
        self.0
    }
}

/// The ids of one record type that were seen.
pub(crate) struct RecordIds {
    record: TypeId,
    /// The type's full name, which is also the value of [`mark::ID`] in its schema.
    pub(crate) type_name: &'static str,
    /// [`RecordIds::parse`] for this record type.
    pub(crate) parse: fn(&str) -> Option<RecordIds>,
    pub(crate) name: &'static str,
    pub(crate) source: fn() -> Source,
    /// Each key, by its text.
    pub(crate) keys: BTreeMap<String, sea_query::Value>,
}

impl RecordIds {
    /// A `SELECT`, with no columns yet, of those of these records that are in scope.
    pub(crate) fn rows<A: App>(&self, cx: &Cx<A>) -> SelectStatement {
        let source = (self.source)();
        let named = source.column(source.key_column).is_in(self.keys.values().cloned());
        cx.rows_in_scope(&source).and_where(named).take()
    }

    pub(crate) async fn are_all_in_scope<A: App>(&self, cx: &Cx<A>) -> sqlx::Result<bool> {
        let source = (self.source)();
        let count = self.rows(cx).expr(source.column(source.key_column).count_distinct()).take();
        let row = cx.db().row(&count).await?.ok_or(sqlx::Error::RowNotFound)?;
        Ok(A::Db::integer(&row, 0)? == i64::try_from(self.keys.len()).ok())
    }

    /// The one record whose key is written so, if that is a key at all.
    pub(crate) fn parse<T: Record>(key: &str) -> Option<Self> {
        let key: T::Key = key.parse().ok().filter(|_| !key.contains('\0'))?;
        watch(|| see::<T>(Some(&key))).1.pop()
    }
}

pub(crate) fn out_of_scope(table: &str) -> Error {
    Error::not_found_because(format!(
        "a row of `{table}` does not exist, or is out of this call's scope"
    ))
}

thread_local! {
    static SEEN: RefCell<Option<Vec<RecordIds>>> = const { RefCell::new(None) };
}

/// Runs `work`, and gives every id that it deserialised or described.
///
/// Watching `Deserialize` finds ids wherever serde does: in lists, maps, flattened structs and
/// tagged enums, and in fields that `Serialize` would skip.
pub(crate) fn watch<R>(work: impl FnOnce() -> R) -> (R, Vec<RecordIds>) {
    struct StopWatching;
    impl Drop for StopWatching {
        fn drop(&mut self) {
            SEEN.take();
        }
    }
    SEEN.set(Some(Vec::new()));
    let _even_on_panic = StopWatching;
    (work(), SEEN.take().unwrap_or_default())
}

fn see<T: Record>(key: Option<&T::Key>) {
    SEEN.with_borrow_mut(|all| {
        let Some(all) = all else { return };
        let record = TypeId::of::<T>();
        let index = all.iter().position(|seen| seen.record == record).unwrap_or_else(|| {
            let keys = BTreeMap::new();
            all.push(RecordIds {
                record,
                type_name: type_name::<T>(),
                parse: RecordIds::parse::<T>,
                name: short_name::<T>(),
                source: T::source,
                keys,
            });
            all.len() - 1
        });
        all[index].keys.extend(key.map(|key| (key.to_string(), key.to_value())));
    });
}

/// A type's name without its module or parameters.
pub(crate) fn short_name<T>() -> &'static str {
    let name = type_name::<T>();
    let name = name.split('<').next().unwrap_or(name);
    name.rsplit("::").next().unwrap_or(name)
}

impl<'de, T: Record> Deserialize<'de> for Id<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let key = match T::IDS_AS_STRINGS {
            true => String::deserialize(deserializer)?
                .parse()
                .map_err(|_| D::Error::custom("not an id"))?,
            false => T::Key::deserialize(deserializer)?,
        };
        see::<T>(Some(&key));
        Ok(Self(key))
    }
}

impl<T: Record> Serialize for Id<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if T::IDS_AS_STRINGS {
            serializer.collect_str(&self.0)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<T: Record> JsonSchema for Id<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("{}Id", short_name::<T>()).into()
    }

    fn schema_id() -> Cow<'static, str> {
        type_name::<Self>().into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        see::<T>(None);
        let mut schema = T::Key::json_schema(generator);
        if T::IDS_AS_STRINGS && schema.get("type").is_some_and(|name| name == "integer") {
            schema = json_schema!({ "type": "string", "pattern": "^-?[0-9]+$" });
        }
        schema.insert(mark::ID.into(), type_name::<T>().into());
        schema
    }
}

impl<DB: sqlx::Database, T: Record<Key: sqlx::Type<DB>>> sqlx::Type<DB> for Id<T> {
    fn type_info() -> DB::TypeInfo {
        T::Key::type_info()
    }

    fn compatible(column: &DB::TypeInfo) -> bool {
        T::Key::compatible(column)
    }
}

impl<'q, DB: sqlx::Database, T: Record<Key: sqlx::Encode<'q, DB>>> sqlx::Encode<'q, DB> for Id<T> {
    fn encode_by_ref(&self, buffer: &mut DB::ArgumentBuffer) -> Result<IsNull, BoxDynError> {
        self.0.encode_by_ref(buffer)
    }
}

impl<'r, DB: sqlx::Database, T: Record<Key: sqlx::Decode<'r, DB>>> sqlx::Decode<'r, DB> for Id<T> {
    fn decode(value: DB::ValueRef<'r>) -> Result<Self, BoxDynError> {
        <T::Key as sqlx::Decode<'r, DB>>::decode(value).map(Self)
    }
}

impl<T: Record> From<Id<T>> for sea_query::Value {
    fn from(id: Id<T>) -> Self {
        id.0.to_value()
    }
}

impl<T: Record> Clone for Id<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Record<Key: Copy>> Copy for Id<T> {}

impl<T: Record> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T: Record> Eq for Id<T> {}

impl<T: Record> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T: Record> fmt::Display for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl<T: Record> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id<{}>({:?})", short_name::<T>(), self.0)
    }
}
