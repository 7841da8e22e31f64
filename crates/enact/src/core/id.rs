//! Typed ids, and the collection of all the ids in an input so that the pipeline can look them up.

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
use crate::db::engine::SqlxOperations;
use crate::db::key::{Key, Sealed};
use crate::db::source::Source;
use crate::schema::mark;

/// A type of database row that an action's input can refer to with an [`Id`].
///
/// The record's [`Source`] names its table and says which rows a call may use. Those rows are the
/// record's scope.
///
/// ```
/// use enact::{Record, Source};
///
/// struct Project;
///
/// impl Record for Project {
///     type Key = i64;
///
///     // Every member of a team may use the projects whose `team_id` is that team's key.
///     fn source() -> Source {
///         Source::per_tenant("projects", "team_id").open_to_members()
///     }
/// }
/// ```
///
/// [`Id`] has an example of an action that uses a record.
#[doc(alias = "entity")]
#[doc(alias = "model")]
#[doc(alias = "row")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` has not said how it is scoped, so an input cannot name one by `Id`",
    label = "not a `Record`",
    note = "implement `Record` for `{Self}`, with a source such as `Source::per_tenant(\"table\", \"team_id\")`"
)]
pub trait Record: 'static {
    /// The type of the primary key: `i32`, `i64`, `Uuid` or `String`.
    type Key: Key;

    /// Whether ids are sent and accepted as JSON strings. The default is `false`.
    ///
    /// Set this if your integer keys can exceed 2^53, because JavaScript rounds numbers that large.
    const IDS_AS_STRINGS: bool = false;

    /// Returns the record's table, and the conditions that decide which of its rows a call may use.
    #[doc(alias = "scope")]
    fn source() -> Source;
}

/// The primary key of a [`Record`]. When an action's input contains one, Enact checks that the
/// caller may use that row.
///
/// ```
/// # use example_notes::*;
/// use enact::prelude::*;
/// use enact::{CallErrorKind, Caller};
///
/// #[derive(sqlx::FromRow)]
/// struct Note {
///     text: String,
/// }
///
/// impl Record for Note {
///     type Key = i64;
///
///     fn source() -> Source {
///         Source::shared("notes").open_to_members()
///     }
/// }
///
/// /// Show the text of a note.
/// #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
/// struct ShowNote {
///     note: Id<Note>,
/// }
///
/// impl Action<Notes> for ShowNote {
///     type Effect = Read;
///     type Output = String;
///
///     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
///         allow_if(cx.user()?.verified)
///     }
///
///     async fn handle(self, cx: &Cx<Notes>) -> Result<String> {
///         Ok(cx.load(&self.note).await?.text)
///     }
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start_with(|builder| builder.add::<ShowNote>()).await; let actions = app.actions();
/// # actions.run(Caller::session(USER), AddNote { text: "Buy milk".into() }).await?;
/// let show = |key| actions.run(Caller::session(USER), ShowNote { note: Id::new(key) });
/// assert_eq!(show(1).await?, "Buy milk");
///
/// // There is no note 99, so the handler does not run.
/// assert_eq!(show(99).await.unwrap_err().kind(), CallErrorKind::NotFound);
/// # Ok(()) }
/// ```
///
/// Enact finds every `Id` in an input, at any depth. It looks each one up in the record's
/// [scope](Record::source) before the action's rules or handler see the id. The caller gets the
/// same "not found" error for another tenant's row as for a row that does not exist.
///
/// You can bind and decode an `Id` in sqlx in the same way as its key, and use it as a value in
/// SeaQuery and SeaORM.
#[doc(alias = "typed id")]
#[doc(alias = "foreign key")]
#[doc(alias = "reference")]
pub struct Id<T: Record>(T::Key);

impl<T: Record> Id<T> {
    /// Creates an id from a primary key, without checking that the row exists.
    ///
    /// Enact looks the row up when the id is part of a call's input.
    pub fn new(key: T::Key) -> Self {
        Self(key)
    }

    /// Returns a reference to the primary key.
    pub fn key(&self) -> &T::Key {
        &self.0
    }

    /// Converts the id into its primary key.
    pub fn into_key(self) -> T::Key {
        self.0
    }
}

/// The ids of one record type that [`collect_ids`] has collected.
pub(crate) struct RecordIds {
    /// The record type.
    pub(crate) record: TypeId,
    /// The record type's full name, which is also the value of [`mark::ID`] in the id's schema.
    pub(crate) type_name: &'static str,
    /// [`RecordIds::parse`] for this record type.
    pub(crate) parse: fn(&str) -> Option<RecordIds>,
    /// The record type's name without its module.
    pub(crate) name: &'static str,
    /// [`Record::source`] for this record type.
    pub(crate) source: fn() -> Source,
    /// The SQL value of each primary key, indexed by the key's text.
    pub(crate) keys: BTreeMap<String, sea_query::Value>,
}

impl RecordIds {
    /// Returns a `SELECT`, with no columns yet, of the rows that have these ids and are in scope.
    pub(crate) fn rows<A: App>(&self, cx: &Cx<A>) -> SelectStatement {
        let source = (self.source)();
        let has_a_listed_key = source.column(source.key_column).is_in(self.keys.values().cloned());
        cx.rows_in_scope(&source).and_where(has_a_listed_key).take()
    }

    /// Checks with one query that every id names a row that the caller may use.
    pub(crate) async fn are_all_in_scope<A: App>(&self, cx: &Cx<A>) -> sqlx::Result<bool> {
        let source = (self.source)();
        let count = self.rows(cx).expr(source.column(source.key_column).count_distinct()).take();

        let row = cx.db().row(&count).await?.ok_or(sqlx::Error::RowNotFound)?;
        Ok(A::Db::integer(&row, 0)? == i64::try_from(self.keys.len()).ok())
    }

    /// Returns a set that contains the one id written in `key`, or `None` if the text is not a
    /// valid primary key of `T`.
    pub(crate) fn parse<T: Record>(key: &str) -> Option<Self> {
        let key: T::Key = key.parse().ok().filter(|_| !key.contains('\0'))?;
        collect_ids(|| collect_id::<T>(Some(&key))).1.pop()
    }
}

/// Returns the "not found" error for a row that does not exist or that the caller may not use.
pub(crate) fn out_of_scope(table: &str) -> Error {
    Error::not_found_because(format!(
        "a row of `{table}` does not exist, or is out of this call's scope"
    ))
}

thread_local! {
    /// The ids that have been collected so far. This is `None` outside [`collect_ids`].
    static COLLECTED_IDS: RefCell<Option<Vec<RecordIds>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns its result together with every id that it serialized or deserialized. If `work`
/// generates the schema of an id, that record type is returned too, with no keys.
///
/// Collecting ids in `Deserialize` finds them wherever serde does: in lists, maps, flattened
/// structs and tagged enums, and in fields that `Serialize` would skip.
pub(crate) fn collect_ids<R>(work: impl FnOnce() -> R) -> (R, Vec<RecordIds>) {
    /// Stops the collection when it is dropped, even if `work` panics.
    struct StopWatching;
    impl Drop for StopWatching {
        fn drop(&mut self) {
            COLLECTED_IDS.take();
        }
    }

    COLLECTED_IDS.set(Some(Vec::new()));
    let _guard = StopWatching;

    (work(), COLLECTED_IDS.take().unwrap_or_default())
}

/// Adds the record type `T`, and `key` if there is one, to the ids that [`collect_ids`] is
/// collecting. Outside `collect_ids`, this does nothing.
fn collect_id<T: Record>(key: Option<&T::Key>) {
    COLLECTED_IDS.with_borrow_mut(|collected| {
        let Some(collected) = collected else { return };

        let record = TypeId::of::<T>();
        let index = collected.iter().position(|ids| ids.record == record).unwrap_or_else(|| {
            collected.push(RecordIds {
                record,
                type_name: type_name::<T>(),
                parse: RecordIds::parse::<T>,
                name: short_name::<T>(),
                source: T::source,
                keys: BTreeMap::new(),
            });
            collected.len() - 1
        });

        collected[index].keys.extend(key.map(|key| (key.to_string(), key.to_value())));
    });
}

/// Returns a type's name without its module path or its generic parameters.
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

        collect_id::<T>(Some(&key));
        Ok(Self(key))
    }
}

impl<T: Record> Serialize for Id<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        collect_id::<T>(Some(&self.0));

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
        collect_id::<T>(None);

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
