//! Lists, starts, renames and selects the conversations that one user has with one copilot.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Map, Value};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use uuid::Uuid;

use super::conversation::Conversation;
use crate::base::clock::time_from_millis;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::refusal::Refusal;
use crate::base::error::violation::FieldError;
use crate::base::error::{Error, Result};
use crate::base::text::control_characters::plain;
use crate::base::text::shorten::shortened;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::conversations::contents::Contents;
use crate::features::conversations::list::{ConversationList, ListedConversation};
use crate::features::conversations::store::Owner;
use crate::surfaces::agent::exchange::Exchange;

/// Titles are encrypted, so a search has to read all of a user's. This limit keeps that quick.
const MAX_CONVERSATIONS: u64 = 1_000;
const MAX_TITLE_CHARACTERS: usize = 200;
/// The length to which the first message is shortened to make a title.
const AUTOMATIC_TITLE_CHARACTERS: usize = 60;

/// A conversation as the list's routes describe it.
#[derive(Serialize)]
pub(super) struct ListItem {
    id: String,
    title: String,
    /// Whether this is the conversation of the requests that name none.
    default: bool,
    updated_at: DateTime<Utc>,
}

/// The title that a conversation's first message gives it.
pub(super) struct AutomaticTitle {
    pub(super) text: String,
    /// The title that the message gave before the user edited it.
    pub(super) replaces: Option<String>,
}

impl<A: App> Conversation<A> {
    /// Turns from the default conversation to the one that has this id. Fails with "not found"
    /// unless that conversation has the same user, tenant, agent and subject.
    pub(super) async fn select(&mut self, id: &str) -> Result<()> {
        if id == self.default_id {
            return Ok(());
        }

        // MySQL would find an id that differs in case or has trailing spaces.
        let is_well_formed =
            id.len() <= 64 && id.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
        if !is_well_formed || self.list_in(&self.reader()).find(id).await?.is_none() {
            return Err(Error::not_found_because("the user has no such conversation"));
        }

        id.clone_into(&mut self.owner.id);
        if let Some(conversation) = &mut self.toolbox.attachments_in {
            id.clone_into(conversation);
        }
        Ok(())
    }

    /// Returns the conversations whose titles contain every word of `search`.
    pub(super) async fn list(&self, search: &str) -> Result<Vec<ListItem>> {
        if search.chars().nth(MAX_TITLE_CHARACTERS).is_some() {
            return Err(too_long("search"));
        }
        let search = folded(search);

        let mut items = Vec::new();
        for listed in self.list_in(&self.reader()).all().await? {
            let item = self.to_item(listed).await?;
            let title = folded(&item.title);
            if search.split_whitespace().all(|word| title.contains(word)) {
                items.push(item);
            }
        }
        Ok(items)
    }

    /// Starts a conversation that has no messages yet.
    pub(super) async fn create(&self, body: &Map<String, Value>) -> Result<ListItem> {
        let title = title_in(body)?;
        let db = Db::autocommit(&self.toolbox.runtime.database, Access::Write);

        if self.list_in(&self.reader()).count().await? >= MAX_CONVERSATIONS {
            let sentence = Sentence::built_in("enact-too-many-conversations");
            return Err(Refusal::of(sentence.with("limit", MAX_CONVERSATIONS)).into());
        }

        let owner = Owner { id: Uuid::now_v7().simple().to_string(), ..self.owner.clone() };
        let used_at = self.now();
        self.list_in(&db).add(&owner, title.as_deref(), used_at).await?;
        self.to_item(ListedConversation { id: owner.id, title, used_at }).await
    }

    pub(super) async fn rename(&self, body: &Map<String, Value>) -> Result<ListItem> {
        let required = || invalid("title", "required", Sentence::built_in("enact-field-required"));
        let title = title_in(body)?.ok_or_else(required)?;

        let db = Db::autocommit(&self.toolbox.runtime.database, Access::Write);
        self.list_in(&db).rename(&self.owner.id, &title).await?;

        let renamed = self.list_in(&self.reader()).find(&self.owner.id).await?;
        self.to_item(renamed.ok_or_else(Error::not_found)?).await
    }

    /// Sets an automatic title, unless the user has chosen one of their own.
    pub(super) async fn apply_title(&self, db: &Db<A::Db>, title: &AutomaticTitle) -> Result<()> {
        let list = self.list_in(db);
        let current = list.find(&self.owner.id).await?.and_then(|listed| listed.title);

        if current.is_none() || current == title.replaces {
            list.rename(&self.owner.id, &title.text).await?;
        }
        Ok(())
    }

    fn list_in<'a>(&'a self, db: &'a Db<A::Db>) -> ConversationList<'a, A::Db> {
        ConversationList::of(&self.toolbox.runtime, db, &self.default_id)
    }

    async fn to_item(&self, listed: ListedConversation) -> Result<ListItem> {
        let ListedConversation { id, mut title, used_at } = listed;
        let is_default = id == self.default_id;

        // The default conversation may have begun before the app stored any titles.
        if title.is_none() && is_default {
            let db = self.reader();
            let first = match Contents::of(&self.toolbox.runtime, &db, &id).first_exchange().await {
                Err(error) if error.is_a_refusal() => None,
                first => first?,
            };
            title = first
                .and_then(|json| Exchange::from_json(&json).ok())
                .map(|it| automatic_title(&it));
        }

        let untitled = || self.toolbox.localizer.message("enact-conversation-untitled");
        let title = title.unwrap_or_else(untitled);
        Ok(ListItem { id, title, default: is_default, updated_at: time_from_millis(used_at) })
    }
}

/// Makes a title from a conversation's first message, or from the name of its file if it has no
/// text.
pub(super) fn automatic_title(first: &Exchange) -> String {
    let text = match first.attachments.first() {
        Some(file) if first.user_text.trim().is_empty() => &file.name,
        _ => &first.user_text,
    };
    shortened(&one_line(text), AUTOMATIC_TITLE_CHARACTERS)
}

/// Returns the title in a request's body, or `None` if the title is missing or blank.
fn title_in(body: &Map<String, Value>) -> Result<Option<String>> {
    let title = text_in(body, "title")?.map(one_line).filter(|title| !title.is_empty());
    match title {
        Some(title) if title.chars().nth(MAX_TITLE_CHARACTERS).is_some() => Err(too_long("title")),
        title => Ok(title),
    }
}

/// Returns the text in one of the `fields` of a body or a query string. Fails if the value is not
/// text.
pub(super) fn text_in<'a>(fields: &'a Map<String, Value>, name: &str) -> Result<Option<&'a str>> {
    match fields.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => Err(invalid(
            name,
            "type",
            Sentence::built_in("enact-field-type").with("type", "string"),
        )),
    }
}

fn one_line(text: &str) -> String {
    plain(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Removes the differences that a search ignores, which are case, accents and the curly quotes that
/// phones type.
fn folded(text: &str) -> String {
    let letters = text.nfkd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_uppercase);

    // Unicode does not treat a stroke through a letter as an accent.
    let simplify = |c| match c {
        'Ł' => 'L',
        'Ø' => 'O',
        'Đ' => 'D',
        '‘' | '’' | 'ʼ' => '\'',
        '“' | '”' | '„' => '"',
        c => c,
    };
    letters.map(simplify).collect()
}

fn too_long(field: &str) -> Error {
    let sentence = Sentence::built_in("enact-field-max-length").with("limit", MAX_TITLE_CHARACTERS);
    invalid(field, "maxLength", sentence)
}

fn invalid(field: &str, rule: &'static str, sentence: Sentence) -> Error {
    ErrorCause::Invalid(vec![FieldError::new(vec![field.to_owned()], rule, sentence)]).into()
}
