//! Idempotency keys: their validation, their scope, and what the journal stores under each one.

use std::borrow::Cow;

use chrono::TimeDelta;
use sea_query::Order;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::CompletedCall;
use super::access_checks::CallState;
use crate::base::error::Result;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::idempotency_error::IdempotencyError;
use crate::base::text::json_text::JsonText;
use crate::base::translations::localizer::Localizer;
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

/// The length of the longest allowed idempotency key.
const MAX_KEY_BYTES: usize = 255;

/// An idempotency key within its scope, and the digest of the input that was sent with it.
pub(crate) struct Key {
    /// The SHA-256 hash of the key together with the action, the user and the tenant.
    pub(crate) hash: String,
    pub(crate) input_digest: String,
    /// Whether only one caller can use this scope, so that the stored response is certainly theirs.
    /// This is `false` for anonymous callers without a guest id, who all share one scope.
    pub(crate) is_private: bool,
}

/// What an earlier call with the same key means for this call, if it does not cause an error.
pub(super) enum KeyStatus {
    /// The earlier call completed, and this is its stored response.
    Replay(HandlerOutput),
    /// This call may run. It must first take the key from the journal row that still has it, if
    /// any.
    Free(Option<Box<PreviousAttempt>>),
}

/// The journal row of an earlier call that still has the key, but does not prevent a new call.
pub(super) struct PreviousAttempt {
    pub(super) id: i64,
    pub(super) row: JournalRow,
    /// Whether the new call is another attempt at this row's operation, and so reuses its operation
    /// id.
    pub(super) shares_operation_id: bool,
}

/// The value that is encrypted in a journal row's `sealed` column. The field names are a stored
/// format.
#[derive(Deserialize, Serialize)]
struct StoredCall<'a> {
    /// The digest of the input. It is encrypted because a reader of the table could otherwise test
    /// guesses about the input against it.
    input: Cow<'a, str>,
    /// The stored response, once the handler has succeeded.
    reply: Option<StoredResponse<'a>>,
}

/// The response that a retry or the maker of an approval request gets. The field names are a stored
/// format.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct StoredResponse<'a> {
    pub(crate) output: Cow<'a, JsonText>,
    /// The success message, already translated into the first caller's language.
    sentence: Option<String>,
    pub(crate) link: Option<Cow<'a, str>>,
}

/// Checks the idempotency key that the caller sent, and returns it without surrounding white space.
///
/// Reads and dry runs ignore the key. Any other call fails if the key is malformed, or if the
/// action requires a key and the call has none.
pub(super) fn validate_key<A: App>(
    state: &CallState<A>,
    entry: &CatalogEntry<A>,
    sent: Option<String>,
    is_dry_run: bool,
) -> Result<Option<String>, ErrorCause> {
    let is_well_formed =
        |key: &str| (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control);

    match sent {
        _ if entry.effect == EffectKind::Read || is_dry_run => Ok(None),
        Some(key) if is_well_formed(key.trim()) => Ok(Some(key.trim().to_owned())),
        Some(_) => Err(ErrorCause::Key(IdempotencyError::Malformed)),
        // If a surrounding call has a key, that key also prevents this call from running twice.
        None if entry.declaration.requires_idempotency_key
            && !state.restrictions.has_idempotency_key =>
        {
            Err(ErrorCause::Key(IdempotencyError::Required))
        }
        None => Ok(None),
    }
}

impl Key {
    /// Scopes the caller's `key` to the action, the user and the tenant of the call's journal row.
    pub(super) fn new<A: App>(
        row: &JournalRow,
        caller: &Caller<A>,
        key: &str,
        input_digest: String,
    ) -> Self {
        // In a call without a user, the surface is part of the scope. That prevents an anonymous
        // caller from using a key that the app's own code uses.
        let surface_if_no_user = row.user_key.is_none().then_some(&row.surface);

        // An anonymous caller chooses a key only over HTTP or on a custom surface. Enact generates
        // the keys of jobs and of an agent's calls.
        let is_from_anonymous_caller = caller.kind == CallerKind::Guest
            && (caller.surface == Surface::Http || caller.sends_own_keys);
        let guest_id = caller.guest_id.as_deref().filter(|_| is_from_anonymous_caller);

        let scoped = match guest_id {
            Some(id) => json!([row.action, { "guest": id }, row.tenant_key, key]),
            None => json!([row.action, row.user_key, surface_if_no_user, row.tenant_key, key]),
        };
        let hash = hex::encode(Sha256::digest(scoped.to_string()));
        Self { hash, input_digest, is_private: !is_from_anonymous_caller || guest_id.is_some() }
    }

    /// Returns the encrypted value that the journal row stores under this key. It contains the
    /// input's digest, and the response if the handler has produced its `output`.
    pub(super) fn encrypt<A: App>(
        &self,
        state: &CallState<A>,
        output: Option<&HandlerOutput>,
    ) -> Result<String> {
        let reply = output.map(|output| StoredResponse::of(output, &state.localizer));

        let stored =
            serde_json::to_vec(&StoredCall { input: Cow::Borrowed(&self.input_digest), reply })?;
        state.runtime.response_cipher.encrypt(&stored, &self.hash)
    }

    /// Finds the earlier call with this key, if any, and decides what it means for this call.
    ///
    /// Fails with an [`IdempotencyError`] if this call may neither run nor get the stored response.
    pub(super) async fn look_up<A: App>(
        &self,
        state: &CallState<A>,
        entry: &CatalogEntry<A>,
        db: &Db<A::Db>,
    ) -> Result<KeyStatus> {
        let rows = journal_store::select(db, journal_store::with_key(&self.hash), Order::Asc, 1);
        let Some((id, row)) = rows.await?.pop() else { return Ok(KeyStatus::Free(None)) };

        let runtime = &state.runtime;
        let now = runtime.clock.now().timestamp_millis();
        let is_running = row.status == EntryStatus::Started.as_str()
            && row.held_until.is_some_and(|time| now < time);
        let age = TimeDelta::milliseconds(now.saturating_sub(row.at).max(0)).to_std()?;
        if !is_running && age >= runtime.limits.key_lifetime {
            return Ok(KeyStatus::Free(Some(Box::new(PreviousAttempt {
                id,
                row,
                shares_operation_id: false,
            }))));
        }

        // If the app no longer has the encryption key, Enact knows only that some call ran.
        let stored = row
            .sealed
            .as_ref()
            .and_then(|value| runtime.response_cipher.decrypt(value, &self.hash));
        let stored = stored.ok_or(ErrorCause::Key(IdempotencyError::OutcomeUnknown))?;

        let error = match serde_json::from_slice(&stored)? {
            StoredCall { input, .. } if input != self.input_digest => IdempotencyError::Reused,
            StoredCall { reply: Some(_), .. } if !self.is_private => {
                IdempotencyError::UsedByAnonymousCaller
            }
            StoredCall { reply: Some(reply), .. } => return Ok(KeyStatus::Replay(reply.into())),
            _ if is_running => IdempotencyError::InProgress,
            // The new attempt has the same operation id, so the outside service repeats its first
            // response instead of acting twice.
            _ if entry.declaration.safe_to_retry && self.is_private => {
                return Ok(KeyStatus::Free(Some(Box::new(PreviousAttempt {
                    id,
                    row,
                    shares_operation_id: true,
                }))));
            }
            _ => IdempotencyError::OutcomeUnknown,
        };
        Err(ErrorCause::Key(error).into())
    }
}

impl<'a> StoredResponse<'a> {
    pub(super) fn of(output: &'a HandlerOutput, localizer: &Localizer) -> Self {
        Self {
            output: Cow::Borrowed(&output.json),
            sentence: output.sentence.as_ref().map(|sentence| localizer.translate(sentence)),
            link: output.link.as_deref().map(Cow::Borrowed),
        }
    }

    pub(crate) fn into_owned(self) -> StoredResponse<'static> {
        StoredResponse {
            output: Cow::Owned(self.output.into_owned()),
            sentence: self.sentence,
            link: self.link.map(|link| Cow::Owned(link.into_owned())),
        }
    }

    pub(crate) fn of_completed(call: &'a CompletedCall) -> Self {
        Self {
            output: Cow::Borrowed(&call.json),
            sentence: call.sentence.as_ref().map(|sentence| call.localizer.translate(sentence)),
            link: call.link.as_ref().map(|link| Cow::Borrowed(link.as_str())),
        }
    }
}

impl From<StoredResponse<'_>> for HandlerOutput {
    fn from(StoredResponse { output, sentence, link }: StoredResponse<'_>) -> Self {
        Self {
            output: None,
            json: output.into_owned(),
            sentence: sentence.map(|text| Sentence::new("", text)),
            link: link.map(Cow::into_owned),
            resolved_input: Vec::new(),
            ids: Vec::new(),
        }
    }
}
