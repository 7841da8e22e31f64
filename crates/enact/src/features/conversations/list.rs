//! The SQL for the list of one user's conversations with one copilot.
//!
//! A list has the same id as its default conversation. Each of its other conversations has that id
//! in the column `list_id`.

use sea_query::{Expr, ExprTrait, Order, Query};

use super::encryption::{ConversationCipher, Place};
use super::store::{self, CONVERSATIONS, Owner};
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::runtime::Runtime;
use crate::db::engine::Engine;
use crate::db::handle::Db;

/// One list of conversations, as seen through one database handle.
pub(crate) struct ConversationList<'a, E: Engine> {
    db: &'a Db<E>,
    cipher: &'a ConversationCipher,
    id: &'a str,
}

/// One conversation in a list.
#[derive(sqlx::FromRow)]
pub(crate) struct ListedConversation {
    pub(crate) id: String,
    /// This is `None` if the conversation has no title yet, or if no key can decrypt the title.
    pub(crate) title: Option<String>,
    /// When the last turn started, or when the conversation was created if it has had no turn.
    pub(crate) used_at: i64,
}

impl<'a, E: Engine> ConversationList<'a, E> {
    pub(crate) fn of<A: App<Db = E>>(runtime: &'a Runtime<A>, db: &'a Db<E>, id: &'a str) -> Self {
        Self { db, cipher: runtime.state.require(), id }
    }

    /// Returns every conversation in the list, with the most recently used first.
    pub(crate) async fn all(&self) -> Result<Vec<ListedConversation>> {
        self.select(self.members()).await
    }

    /// Returns the conversation that has this id, if it is in this list.
    pub(crate) async fn find(&self, id: &str) -> Result<Option<ListedConversation>> {
        Ok(self.select(self.member(id)).await?.pop())
    }

    pub(crate) async fn count(&self) -> Result<u64> {
        let mut select = Query::select();
        select.expr(Expr::col("id").count()).from(CONVERSATIONS).and_where(self.members());

        let count: Option<i64> = self.db.column(&select).await?.pop();
        Ok(count.unwrap_or_default().unsigned_abs())
    }

    /// Adds a conversation that has had no turn yet.
    pub(crate) async fn add(&self, owner: &Owner, title: Option<&str>, now: i64) -> Result<()> {
        let title = title.map(|title| self.encrypt(&owner.id, title)).transpose()?;
        let values = vec![
            ("list_id", self.id.into()),
            ("title", title.into()),
            ("used_at", now.into()),
            ("turn", "".into()),
            ("held_until", 0_i64.into()),
            ("stopping", 0_i64.into()),
        ];
        Ok(store::insert(self.db, owner, values).await?)
    }

    pub(crate) async fn rename(&self, id: &str, title: &str) -> Result<()> {
        let mut update = Query::update();
        update
            .table(CONVERSATIONS)
            .value("title", self.encrypt(id, title)?)
            .and_where(self.member(id));
        Ok(self.db.affected_rows(&update).await.map(drop)?)
    }

    async fn select(&self, condition: Expr) -> Result<Vec<ListedConversation>> {
        let mut select = Query::select();
        select.columns(["id", "title", "used_at"]).from(CONVERSATIONS).and_where(condition);
        select.order_by("used_at", Order::Desc).order_by("id", Order::Desc);

        // One title that cannot be read must not hide the other conversations.
        let mut rows: Vec<ListedConversation> = self.db.rows_as(&select).await?;
        for row in &mut rows {
            let decrypt = |title: String| self.cipher.decrypt_text(&place(&row.id), &title).ok();
            row.title = row.title.take().and_then(decrypt);
        }
        Ok(rows)
    }

    fn encrypt(&self, id: &str, title: &str) -> Result<String> {
        self.cipher.encrypt(&place(id), title.as_bytes())
    }

    fn members(&self) -> Expr {
        Expr::col("list_id").eq(self.id).or(Expr::col("id").eq(self.id))
    }

    fn member(&self, id: &str) -> Expr {
        Expr::col("id").eq(id).and(self.members())
    }
}

fn place(id: &str) -> Place<'_> {
    Place { table: CONVERSATIONS, conversation: id, name: id }
}
