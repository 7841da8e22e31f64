//! What a surface passes to the pipeline, and what it gets back.

use std::any::Any;

use uuid::Uuid;

use super::{Approved, Deferral, OnCard, TransactionHook};
use crate::base::error::Result;
use crate::base::error::unreadable::Unreadable;
use crate::base::limits::Limits;
use crate::base::text::json_text::JsonText;
use crate::base::text::link::SameHostLink;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::auth_transaction::AuthTransaction;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::type_erased::HandlerOutput;
use crate::core::download::Download;
use crate::core::effect::EffectKind;
use crate::core::fair_semaphore::Permit;
use crate::core::surface::EntryPoint;
use crate::schema::input::Input;
use crate::schema::output::OutputKind;
use crate::schema::{InputOrigin, json, paging};

/// A function that parses a call's input.
///
/// The pipeline calls it only after authorization, for two reasons. Parsed input can take far more
/// memory than its bytes, and an error about unreadable input must not reveal anything to an
/// unauthorized caller.
pub(crate) type ParseInput = Box<dyn FnOnce(&Limits) -> Result<Input, Unreadable> + Send>;

/// A request to run an action, which a surface builds from its own protocol.
pub(crate) struct Call<A: App> {
    pub(crate) entry_point: EntryPoint,
    pub(crate) caller: Caller<A>,
    pub(crate) input: ParseInput,
    /// The memory that was reserved for the input. The call releases it when it ends.
    pub(crate) memory: Vec<Permit>,
    /// Field names and values that overwrite the caller's input, such as route parameters.
    pub(crate) fixed: Vec<(String, String)>,
    /// The idempotency key, exactly as the caller sent it.
    pub(crate) key: Option<String>,
    /// The digest of the confirmation card that the user has approved. In a dry run, it asks for that
    /// card to be built again.
    pub(crate) confirmation: Option<String>,
    /// The approvals that the call has been given, if it comes from an approval request.
    pub(crate) approved: Option<Box<Approved>>,
    pub(crate) on_card: OnCard,
    /// Work that a feature does in this call's transaction.
    pub(crate) hook: Option<Box<dyn TransactionHook<A>>>,
    /// Where the call goes instead of to its handler. Only [`defer`](super::defer) sets this.
    pub(crate) deferral: Option<Box<dyn Deferral<A>>>,
    /// The read transaction in which the caller was authenticated. The call reuses its connection.
    pub(crate) auth_transaction: Option<AuthTransaction<A>>,
}

/// The result of a call that completed, from which a surface builds its response.
pub(crate) struct CompletedCall {
    pub(crate) effect: EffectKind,
    pub(crate) request_id: Uuid,
    /// Whether a model may read the output.
    pub(crate) shows_output: bool,
    /// Whether the output is one page of a list.
    pub(crate) is_paged: bool,
    /// For each unknown key that a model must be told about, the most similar field, if any.
    pub(crate) ignored_keys: Vec<Option<String>>,
    /// The handler's output as a Rust value. It is `None` for a stored response.
    pub(super) output: Option<Box<dyn Any + Send>>,
    /// The output as JSON.
    pub(crate) json: JsonText,
    /// The action's success message for a model.
    pub(crate) sentence: Option<Sentence>,
    /// The action's link for a browser, unless that link could lead to another host.
    pub(crate) link: Option<SameHostLink>,
    /// The translations for the caller's language.
    pub(crate) localizer: Localizer,
    /// Input fields that make a later repeat of the call ask for the same thing, such as the exact
    /// dates of a dataset's relative period.
    pub(crate) resolved_input: Vec<(&'static str, String)>,
}

impl<A: App> Call<A> {
    /// Creates a call whose input has already been parsed.
    pub(crate) fn new(
        entry_point: EntryPoint,
        caller: Caller<A>,
        input: Result<Input, Unreadable>,
    ) -> Self {
        Self::unparsed(entry_point, caller, Box::new(move |_| input))
    }

    /// Creates a call whose input is parsed only after the caller has been authorized.
    pub(crate) fn unparsed(entry_point: EntryPoint, caller: Caller<A>, input: ParseInput) -> Self {
        Self {
            entry_point,
            caller,
            input,
            memory: Vec::new(),
            fixed: Vec::new(),
            key: None,
            confirmation: None,
            approved: None,
            on_card: OnCard::Refuse,
            hook: None,
            deferral: None,
            auth_transaction: None,
        }
    }

    /// Creates a call whose input is the text of a JSON object. Enact parses the text after
    /// authorization, with the more lenient rules for tool arguments if `entry_point` serves models.
    pub(crate) fn from_json(entry_point: EntryPoint, caller: Caller<A>, text: String) -> Self {
        let is_from_a_model = entry_point.is_for_models();
        let parse = move |limits: &Limits| match is_from_a_model {
            true => Ok(Input::new(json::arguments(text.as_bytes(), limits)?, InputOrigin::Model)),
            false => Ok(Input::new(json::fields(text.as_bytes(), limits)?, InputOrigin::Json)),
        };
        Self::unparsed(entry_point, caller, Box::new(parse))
    }
}

impl CompletedCall {
    /// Converts a handler's output or a stored response. A link is kept only if it is a path.
    pub(crate) fn new<A: App>(
        entry: &CatalogEntry<A>,
        HandlerOutput { output, json, sentence, link, resolved_input, .. }: HandlerOutput,
        localizer: Localizer,
        request_id: Uuid,
    ) -> Result<Self> {
        let json = match entry.output.form {
            OutputKind::Unit => JsonText::of(&serde_json::Map::new())?,
            _ => json,
        };

        Ok(Self {
            effect: entry.effect,
            request_id,
            shows_output: entry.shows_output_to_models(),
            is_paged: entry.is_paged(),
            ignored_keys: Vec::new(),
            output,
            json,
            sentence,
            link: link.as_deref().and_then(SameHostLink::parse),
            resolved_input,
            localizer,
        })
    }

    /// Returns `true` if the handler did not run, and this is the stored response of an earlier
    /// call with the same idempotency key.
    pub(crate) fn is_replay(&self) -> bool {
        self.output.is_none()
    }

    /// Returns the file, if the action's output is one.
    pub(crate) fn into_download(self) -> Option<Download> {
        self.output?.downcast().ok().map(|download| *download)
    }

    /// Returns the cursor of the next page, if the output is a page and is not the last one.
    pub(crate) fn next_cursor(&self) -> Option<String> {
        self.is_paged.then(|| paging::next_cursor(&self.json))?
    }
}
