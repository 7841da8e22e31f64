//! Encrypts the texts and files of conversations, and moves stored ones to the app's current key.

use sea_query::{Expr, ExprTrait, Order, Query};
use serde_json::json;

use super::contents::ContentRow;
use super::migrations;
use super::store::{ATTACHMENTS, CONVERSATIONS, EXCHANGES, VIEWS};
use crate::base::crypto::cipher::Cipher;
use crate::base::error::refusal::Refusal;
use crate::base::error::{Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::db::Access;
use crate::db::database::Database;
use crate::db::engine::Engine;
use crate::db::handle::Db;

/// The code of the refusal for a conversation that none of the app's keys can decrypt.
pub(crate) const UNREADABLE: &str = "enact-conversation-unreadable";

/// The keys for everything that is stored with a conversation.
pub(super) struct ConversationCipher(pub(super) Cipher);

/// Where a value is stored. The value cannot be decrypted in any other place, so copying it into
/// another user's conversation does not reveal it.
pub(super) struct Place<'a> {
    pub(super) table: &'static str,
    pub(super) conversation: &'a str,
    /// The unique id of the value's row.
    pub(super) name: &'a str,
}

/// A column that holds encrypted values.
struct EncryptedColumn {
    table: &'static str,
    /// The names of the columns that have the conversation's id, the row's id and the value.
    columns: [&'static str; 3],
    /// How many rows are loaded into memory at a time.
    batch_size: u64,
}

/// How many values one run has encrypted, and how many it could not read.
#[derive(Default)]
struct Counts {
    encrypted: u64,
    unreadable: u64,
}

impl<A: App> Actions<A> {
    /// Encrypts every stored copilot conversation with the app's current [key](crate::AppKey), and
    /// returns the number of turns, tables, titles and files that needed it. The
    /// `encrypt-conversations` command does the same.
    ///
    /// Enact encrypts whatever it stores, so you need this in only two cases: to encrypt the
    /// conversations that the first release stored as plain text, and before you remove an earlier
    /// key. It is safe to run while the app is in use, and safe to repeat.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start().await; let actions = app.actions();
    /// let encrypted = actions.encrypt_conversations().await?;
    ///
    /// assert_eq!(encrypted, 0);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a database statement fails. It also fails if none of the app's keys can decrypt a
    /// value, but only after it has encrypted all the others.
    #[doc(alias = "rotate", alias = "reencrypt")]
    pub async fn encrypt_conversations(&self) -> Result<u64> {
        let body = ["conversation", "name", "body"];
        let column = |table, columns, batch_size| EncryptedColumn { table, columns, batch_size };

        // The database may have titles and files although no copilot of this process uses them.
        let reader = Db::autocommit(self.database(), Access::Read);
        let mut columns = vec![column(EXCHANGES, body, 20), column(VIEWS, body, 20)];
        if migrations::LISTS.is_applied(&reader).await? {
            columns.push(column(CONVERSATIONS, ["id", "id", "title"], 200));
        }
        if migrations::ATTACHMENTS.is_applied(&reader).await? {
            columns.push(column(ATTACHMENTS, body, 1));
        }

        let mut counts = Counts::default();
        for column in columns {
            column.encrypt_all(self.database(), self.runtime.state.require(), &mut counts).await?;
        }

        match counts {
            Counts { encrypted, unreadable: 0 } => Ok(encrypted),
            Counts { encrypted, unreadable } => Err(Error::other(format!(
                "none of the app's keys can decrypt {unreadable} of the values in conversations. Add \
                 the missing key to ENACT_PREVIOUS_KEYS. Other values that were encrypted: {encrypted}"
            ))),
        }
    }
}

impl ConversationCipher {
    pub(super) fn encrypt(&self, place: &Place<'_>, value: &[u8]) -> Result<String> {
        self.0.encrypt(value, &place.context())
    }

    /// Returns a stored value. Fails with a refusal that the user can read if no key fits.
    pub(super) fn decrypt(&self, place: &Place<'_>, stored: &str) -> Result<Vec<u8>> {
        // The first release stored its JSON objects as plain text.
        if stored.starts_with('{') && [EXCHANGES, VIEWS].contains(&place.table) {
            return Ok(stored.into());
        }

        self.0.decrypt(stored, &place.context()).ok_or_else(|| {
            tracing::error!(
                target: "enact",
                conversation = place.conversation,
                "none of the app's keys can decrypt a conversation. Add the missing key to ENACT_PREVIOUS_KEYS"
            );
            Refusal::of(Sentence::built_in(UNREADABLE)).into()
        })
    }

    pub(super) fn decrypt_text(&self, place: &Place<'_>, stored: &str) -> Result<String> {
        Ok(String::from_utf8(self.decrypt(place, stored)?)?)
    }
}

impl Place<'_> {
    fn context(&self) -> String {
        json!([self.table, self.conversation, self.name]).to_string()
    }
}

impl EncryptedColumn {
    /// Encrypts each value that is stored as plain text or with an earlier key.
    async fn encrypt_all<E: Engine>(
        &self,
        database: &Database<E>,
        cipher: &ConversationCipher,
        counts: &mut Counts,
    ) -> Result<()> {
        let reader = Db::autocommit(database, Access::Read);
        let writer = Db::autocommit(database, Access::Write);

        let mut after = String::new();
        loop {
            let rows = self.rows_after(&reader, &after).await?;
            let Some(last) = rows.last() else { return Ok(()) };
            after.clone_from(&last.name);

            for row in &rows {
                let place = row.place(self.table);
                if cipher.0.is_current(&row.body, &place.context()) {
                    continue;
                }

                match cipher.decrypt(&place, &row.body) {
                    Ok(value) => {
                        let encrypted = cipher.encrypt(&place, &value)?;
                        counts.encrypted += self.replace(&writer, row, encrypted).await?;
                    }
                    Err(_) => counts.unreadable += 1,
                }
            }
        }
    }

    async fn rows_after<E: Engine>(&self, db: &Db<E>, after: &str) -> Result<Vec<ContentRow>> {
        let [conversation, name, body] = self.columns;

        let mut select = Query::select();
        select.expr_as(Expr::col(conversation), "conversation").expr_as(Expr::col(name), "name");
        select.expr_as(Expr::col(body), "body").from(self.table);
        select.and_where(Expr::col(name).gt(after).and(Expr::col(body).is_not_null()));
        Ok(db.rows_as(select.order_by(name, Order::Asc).limit(self.batch_size)).await?)
    }

    /// Replaces the value in `row`, unless a running turn has changed it since it was read. Returns
    /// the number of rows that were changed.
    async fn replace<E: Engine>(&self, db: &Db<E>, row: &ContentRow, value: String) -> Result<u64> {
        let [_, name, body] = self.columns;

        let mut update = Query::update();
        update.table(self.table).value(body, value).and_where(Expr::col(name).eq(&row.name));

        // A file never changes, and two copies of one could make the statement too large for
        // MariaDB.
        if self.table != ATTACHMENTS {
            update.and_where(Expr::col(body).eq(&row.body));
        }
        Ok(db.affected_rows(&update).await?)
    }
}
