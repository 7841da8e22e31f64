//! An idempotency key: its scope, and what the journal remembers under it.

use std::borrow::Cow;

use chrono::TimeDelta;
use sea_query::Order;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::access_checks::CallState;
use crate::base::error::Result;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::idempotency_error::IdempotencyError;
use crate::base::text::json_text::JsonText;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::caller::{Caller, CallerKind};
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::type_erased::HandlerOutput;
use crate::core::effect::EffectKind;
use crate::core::journal::EntryStatus;
use crate::core::journal::store::{self as journal_store, JournalRow};
use crate::core::surface::Surface;
use crate::db::handle::Db;

const MOST_BYTES: usize = 255;

/// A key within its scope, and the input that it came with.
pub(super) struct Key {
    pub(super) hash: String,
    input: String,
    /// The scope has one caller, so the stored reply is theirs. Guests without an id all share one.
    is_private: bool,
}

/// What an earlier call with the same key means for this one.
pub(super) enum Earlier {
    Replay(HandlerOutput),
    /// The call may run, once it has taken the key from any row that still has it.
    Free(Option<Box<Holder>>),
}

pub(super) struct Holder {
    pub(super) id: i64,
    pub(super) row: JournalRow,
    /// This call is another attempt at that row's operation.
    pub(super) is_retried: bool,
}

/// What is sealed in a row. The input's digest is in here, since a guess could be tried against it.
#[derive(Deserialize, Serialize)]
struct Memory<'a> {
    input: Cow<'a, str>,
    reply: Option<Reply<'a>>,
}

#[derive(Deserialize, Serialize)]
struct Reply<'a> {
    output: Cow<'a, JsonText>,
    sentence: Option<String>,
    link: Option<Cow<'a, str>>,
}

/// The key that counts for this call, as it was sent.
pub(super) fn accept<A: App>(
    state: &CallState<A>,
    entry: &CatalogEntry<A>,
    sent: Option<String>,
    is_dry_run: bool,
) -> Result<Option<String>, ErrorCause> {
    let is_a_key =
        |key: &str| (1..=MOST_BYTES).contains(&key.len()) && !key.contains(char::is_control);
    match sent {
        _ if entry.effect == EffectKind::Read || is_dry_run => Ok(None),
        Some(key) if is_a_key(key.trim()) => Ok(Some(key.trim().to_owned())),
        Some(_) => Err(ErrorCause::Key(IdempotencyError::Malformed)),
        // The key of a call around this one keeps this one from running twice too.
        None if entry.declaration.requires_a_key && !state.restrictions.keyed => {
            Err(ErrorCause::Key(IdempotencyError::Required))
        }
        None => Ok(None),
    }
}

impl Key {
    pub(super) fn new<A: App>(
        row: &JournalRow,
        caller: &Caller<A>,
        key: &str,
        input: String,
    ) -> Self {
        // Without a person, the surface keeps a guest from a key of the app's own.
        let nobody_at = row.user_key.is_none().then_some(&row.surface);
        // The keys of jobs and of a model's calls are Enact's own, and no guest chooses them.
        let is_a_guests = caller.kind == CallerKind::Guest && caller.surface == Surface::Http;
        let guest_id = caller.guest_id.as_deref().filter(|_| is_a_guests);
        let scoped = match guest_id {
            Some(id) => json!([row.action, { "guest": id }, row.tenant_key, key]),
            None => json!([row.action, row.user_key, nobody_at, row.tenant_key, key]),
        };
        let hash = hex::encode(Sha256::digest(scoped.to_string()));
        Self { hash, input, is_private: !is_a_guests || guest_id.is_some() }
    }

    /// What a row keeps under this key: the input's digest, and the reply once there is one.
    pub(super) fn encrypt<A: App>(
        &self,
        state: &CallState<A>,
        reply: Option<&HandlerOutput>,
    ) -> Result<String> {
        let reply = reply.map(|handled| Reply {
            output: Cow::Borrowed(&handled.json),
            sentence: handled.sentence.as_ref().map(|sentence| state.localizer.translate(sentence)),
            link: handled.link.as_deref().map(Cow::Borrowed),
        });
        let memory = serde_json::to_vec(&Memory { input: Cow::Borrowed(&self.input), reply })?;
        state.runtime.response_cipher.encrypt(&memory, &self.hash)
    }

    pub(super) async fn look_up<A: App>(
        &self,
        state: &CallState<A>,
        entry: &CatalogEntry<A>,
        db: &Db<A::Db>,
    ) -> Result<Earlier> {
        let rows = journal_store::select(db, journal_store::with_key(&self.hash), Order::Asc, 1);
        let Some((id, row)) = rows.await?.pop() else { return Ok(Earlier::Free(None)) };
        let (runtime, now) = (&state.runtime, state.runtime.clock.now().timestamp_millis());
        let is_running = row.status == EntryStatus::Started.as_str()
            && row.held_until.is_some_and(|time| now < time);
        let age = TimeDelta::milliseconds(now.saturating_sub(row.at).max(0)).to_std()?;
        if !is_running && age >= runtime.limits.key_lifetime {
            return Ok(Earlier::Free(Some(Box::new(Holder { id, row, is_retried: false }))));
        }

        // With the key that sealed it gone, all that is known is that something ran.
        let memory =
            row.sealed.as_ref().and_then(|it| runtime.response_cipher.decrypt(it, &self.hash));
        let memory = memory.ok_or(ErrorCause::Key(IdempotencyError::OutcomeUnknown))?;
        let trouble = match serde_json::from_slice(&memory)? {
            Memory { input, .. } if input != self.input => IdempotencyError::Reused,
            Memory { reply: Some(_), .. } if !self.is_private => IdempotencyError::UsedByAGuest,
            Memory { reply: Some(reply), .. } => return Ok(Earlier::Replay(reply.into())),
            _ if is_running => IdempotencyError::InProgress,
            // Another attempt shares the operation id, for which a service repeats its first answer.
            _ if entry.declaration.safe_to_retry && self.is_private => {
                return Ok(Earlier::Free(Some(Box::new(Holder { id, row, is_retried: true }))));
            }
            _ => IdempotencyError::OutcomeUnknown,
        };
        Err(ErrorCause::Key(trouble).into())
    }
}

impl From<Reply<'_>> for HandlerOutput {
    fn from(Reply { output, sentence, link }: Reply<'_>) -> Self {
        Self {
            output: None,
            json: output.into_owned(),
            sentence: sentence.map(|text| Sentence::new("", text)),
            link: link.map(Cow::into_owned),
            resolved_input: Vec::new(),
        }
    }
}
