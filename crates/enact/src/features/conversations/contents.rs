//! Reads and writes what a conversation holds: its turns, its tables of results and its attached
//! files. Everything that passes through this module is encrypted in the database.
//!
//! Every change that a turn makes here shares a transaction with a change to the conversation's own
//! row, so a turn that has lost its lease can write nothing.

use bytes::Bytes;
use sea_query::{Expr, ExprTrait, Order, Query, SelectStatement};

use super::encryption::{ConversationCipher, Place};
use super::store::{ATTACHMENTS, CONVERSATIONS, EXCHANGES, VIEWS};
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::runtime::Runtime;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::{equals_or_is_null, insert_into};
use crate::schema::upload::Upload;

/// The byte between the JSON that describes an attached file and the file's content. Compact JSON
/// never contains it.
const CONTENT_FOLLOWS: u8 = b'\n';

/// The contents of one conversation, as seen through one database handle.
pub(crate) struct Contents<'a, E: Engine> {
    db: &'a Db<E>,
    cipher: &'a ConversationCipher,
    /// The conversation's id.
    conversation: &'a str,
}

/// A row of one of the three tables, which have the same columns. `name` is the row's unique id.
#[derive(sqlx::FromRow)]
pub(super) struct ContentRow {
    pub(super) conversation: String,
    pub(super) name: String,
    pub(super) body: String,
}

impl<'a, E: Engine> Contents<'a, E> {
    pub(crate) fn of<A: App<Db = E>>(
        runtime: &'a Runtime<A>,
        db: &'a Db<E>,
        conversation: &'a str,
    ) -> Self {
        Self { db, cipher: runtime.state.require(), conversation }
    }

    /// Returns the JSON of the newest `limit` turns, oldest first.
    pub(crate) async fn exchanges(&self, limit: usize) -> Result<Vec<String>> {
        self.newest(EXCHANGES, limit).await
    }

    /// Returns the JSON of the first turn, if there is one.
    pub(crate) async fn first_exchange(&self) -> Result<Option<String>> {
        let mut select = self.select(EXCHANGES);
        Ok(self.texts(EXCHANGES, select.order_by("id", Order::Asc).limit(1)).await?.pop())
    }

    pub(crate) async fn add_exchange(&self, name: &str, json: &str) -> Result<()> {
        self.add(EXCHANGES, name, json.as_bytes()).await
    }

    pub(crate) async fn update_exchange(&self, name: &str, json: &str) -> Result<()> {
        self.replace(EXCHANGES, name, json).await
    }

    /// Returns the JSON of the newest `limit` tables of results, oldest first.
    pub(crate) async fn views(&self, limit: usize) -> Result<Vec<String>> {
        self.newest(VIEWS, limit).await
    }

    /// Returns the JSON of one table of results.
    pub(crate) async fn view(&self, name: &str) -> Result<Option<String>> {
        let mut select = self.select(VIEWS);
        Ok(self.texts(VIEWS, select.and_where(named(name))).await?.pop())
    }

    pub(crate) async fn add_view(&self, name: &str, json: &str) -> Result<()> {
        self.add(VIEWS, name, json.as_bytes()).await
    }

    pub(crate) async fn update_view(&self, name: &str, json: &str) -> Result<()> {
        self.replace(VIEWS, name, json).await
    }

    /// Returns the attached file that has the id `name`, if this conversation has it.
    pub(crate) async fn attachment(&self, name: &str) -> Result<Option<Upload>> {
        let mut select = self.select(ATTACHMENTS);
        let row: Option<ContentRow> = self.db.row_as(select.and_where(named(name))).await?;
        let Some(row) = row else { return Ok(None) };

        let stored = Bytes::from(self.cipher.decrypt(&row.place(ATTACHMENTS), &row.body)?);
        let end = stored.iter().position(|byte| *byte == CONTENT_FOLLOWS);
        let end = end.ok_or_else(|| Error::other("a stored attachment has no description"))?;

        let (file_name, media_type): (String, _) = serde_json::from_slice(&stored[..end])?;
        let file = Upload::new(&file_name, media_type, stored.slice(end + 1..));
        Ok(Some(file.with_reference(&row.name)))
    }

    /// Returns the ids of all the attached files.
    pub(crate) async fn attachment_ids(&self) -> Result<Vec<String>> {
        let mut select = Query::select();
        select.column("name").from(ATTACHMENTS).and_where(self.own_rows());
        Ok(self.db.column(&select).await?)
    }

    pub(crate) async fn add_attachment(&self, name: &str, file: &Upload) -> Result<()> {
        let description = serde_json::to_vec(&(file.name(), file.content_type()))?;
        let stored = [&description[..], &[CONTENT_FOLLOWS], file.bytes()].concat();
        self.add(ATTACHMENTS, name, &stored).await
    }

    pub(crate) async fn delete_attachment(&self, name: &str) -> Result<()> {
        let mut delete = Query::delete();
        delete.from_table(ATTACHMENTS).and_where(self.own_rows().and(named(name)));
        Ok(self.db.affected_rows(&delete).await.map(drop)?)
    }

    async fn add(&self, table: &'static str, name: &str, body: &[u8]) -> Result<()> {
        let place = Place { table, conversation: self.conversation, name };
        let body = self.cipher.encrypt(&place, body)?;

        let values = [self.conversation.into(), name.into(), body.into()];
        let insert = insert_into(table, ["conversation", "name", "body"], values)?;
        Ok(self.db.affected_rows(&insert).await.map(drop)?)
    }

    async fn replace(&self, table: &'static str, name: &str, json: &str) -> Result<()> {
        let place = Place { table, conversation: self.conversation, name };
        let body = self.cipher.encrypt(&place, json.as_bytes())?;

        let mut update = Query::update();
        update.table(table).value("body", body).and_where(named(name));
        Ok(self.db.affected_rows(&update).await.map(drop)?)
    }

    async fn newest(&self, table: &'static str, limit: usize) -> Result<Vec<String>> {
        let mut select = self.select(table);
        select.order_by("id", Order::Desc).limit(limit as u64);

        let mut texts = self.texts(table, &select).await?;
        texts.reverse();
        Ok(texts)
    }

    /// Runs `select`, and decrypts the body of each row.
    async fn texts(&self, table: &'static str, select: &SelectStatement) -> Result<Vec<String>> {
        let rows: Vec<ContentRow> = self.db.rows_as(select).await?;
        rows.iter().map(|row| self.cipher.decrypt_text(&row.place(table), &row.body)).collect()
    }

    fn select(&self, table: &'static str) -> SelectStatement {
        let mut select = Query::select();
        select.columns(["conversation", "name", "body"]).from(table).and_where(self.own_rows());
        select
    }

    fn own_rows(&self) -> Expr {
        Expr::col("conversation").eq(self.conversation)
    }
}

impl ContentRow {
    pub(super) fn place(&self, table: &'static str) -> Place<'_> {
        Place { table, conversation: &self.conversation, name: &self.name }
    }
}

/// Returns the id of the conversation that has the table of results `name`, if that conversation
/// belongs to this user and this tenant.
pub(crate) async fn conversation_of_view<E: Engine>(
    db: &Db<E>,
    name: &str,
    user_key: String,
    tenant_key: Option<String>,
) -> sqlx::Result<Option<String>> {
    let same_tenant = equals_or_is_null("tenant_key", tenant_key.as_deref());

    let mut select = Query::select();
    select.column("conversation").from(VIEWS);
    select.inner_join(CONVERSATIONS, Expr::col((CONVERSATIONS, "id")).equals("conversation"));
    select.and_where(named(name).and(Expr::col("user_key").eq(user_key)).and(same_tenant));
    Ok(db.column(&select).await?.pop())
}

fn named(name: &str) -> Expr {
    Expr::col("name").eq(name)
}
