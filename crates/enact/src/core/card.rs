//! Confirmation cards, which ask the user to approve a model's call before the call runs.

use std::any::Any;
use std::borrow::Cow;
use std::fmt::Display;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::action::Action;
use super::app::App;
use super::cx::Cx;
use super::effect::{Effect, EffectKind};
use crate::base::error::{Error, Result};
use crate::base::text::control_characters::plain;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;

/// The maximum number of rows on a card.
const MAX_ROWS: usize = 8;
/// The maximum length of a row's value or of a list item, in characters.
const MAX_ROW_CHARS: usize = 200;

/// An action that shows the user a confirmation card, and waits for their approval, before a
/// model's call to it runs.
///
/// A Destructive or External action must implement this trait to be in a
/// [toolset](crate::Declare::toolset). A Write can opt in with
/// [`Declare::confirm`](crate::Declare::confirm). A call that a user makes directly shows no
/// card, unless it needs a [second person](crate::SecondApproval).
///
/// ```
/// # use example_notes::*;
/// use enact::Caller;
/// use enact::dispatch::{DrivenBy, Outcome};
/// use enact::prelude::*;
///
/// /// Delete every note.
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct ClearNotes {}
///
/// impl Confirm<Notes> for ClearNotes {
///     async fn card(&self, cx: &Cx<Notes>) -> Result<Card> {
///         let query = sqlx::query_scalar("select count(*) from notes");
///         let count: i64 = query.fetch_one(cx.db()).await?;
///
///         Ok(Card::new("Delete all notes?").row("Notes", count).button("Delete"))
///     }
/// }
///
/// impl Action<Notes> for ClearNotes {
///     type Effect = Destructive;
///     type Output = ();
///
///     fn declare(action: Declare<Notes, Self>) -> Declare<Notes, Self> {
///         action.toolset("default")
///     }
///
///     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
///         allow_if(cx.user()?.verified)
///     }
///
///     async fn handle(self, cx: &Cx<Notes, Destructive>) -> Result<()> {
///         sqlx::query("delete from notes").execute(cx.db()).await?;
///         Ok(())
///     }
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start_with(|builder| builder.add::<ClearNotes>()).await; let actions = app.actions();
/// // A model's call does not run yet. It waits for the user to approve the card.
/// let dispatcher = actions.dispatcher(DrivenBy::Model { toolset: "default" })?;
/// let outcome = dispatcher.call(Caller::session(USER), "clear-notes", "{}").await;
///
/// let Outcome::NeedsConfirmation(pending) = outcome else { panic!("expected a card") };
/// assert_eq!(pending.card().title(), "Delete all notes?");
/// # Ok(()) }
/// ```
#[doc(alias = "approval")]
#[doc(alias = "human in the loop")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no card for a person to confirm",
    note = "implement `Confirm<{A}>` for it"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Confirm<A: App>: Action<A> {
    /// Builds the card that tells the user what the call will do, from the input and the records
    /// that the input names.
    ///
    /// After the user approves, Enact builds the card again, and runs the handler only if the two
    /// cards are the same. Therefore do not put the current time on the card, and do put on it
    /// everything that the user's decision depends on.
    ///
    /// # Errors
    ///
    /// An error [ends the call](Action#how-enact-treats-errors), and the handler does not run.
    fn card(&self, cx: &Cx<A>) -> impl Future<Output = Result<Card>> + Send;

    /// Returns whether a model's call with this input needs a card. By default, every input does.
    ///
    /// Enact calls this method only for a Write. A model's call to a Destructive or External action
    /// always needs a card.
    ///
    /// # Errors
    ///
    /// An error [ends the call](Action#how-enact-treats-errors), and the handler does not run.
    #[doc(alias = "needs_confirmation")]
    fn is_due(&self, cx: &Cx<A>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(true) }
    }
}

/// The content of a confirmation card, which the user reads before they approve a model's call.
/// [`Confirm::card`] returns one.
///
/// ```
/// use enact::Card;
///
/// # let (recipient, body, draft_version) = ("ops@example.com", "The week in numbers.", 3);
/// let card = Card::new("Send this report?")
///     .row("To", recipient)
///     .text(body)
///     .fingerprint(draft_version)
///     .button("Send");
/// ```
///
/// Everything on a card is plain text. Enact never shortens anything on it, because the user would
/// then approve something that they had not seen. If a row's value or a list item is longer than
/// 200 characters, the call ends with the refusal `card-too-long`.
#[doc(alias = "confirmation")]
#[doc(alias = "approval")]
#[doc(alias = "prompt")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Card {
    title: Sentence,
    rows: Vec<(Sentence, String)>,
    text: Option<String>,
    list: Vec<String>,
    fingerprint: Vec<String>,
    button: Sentence,
}

/// A card that has been translated into the user's language, in the form that the browser receives.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RenderedCard {
    pub(crate) title: String,
    /// The card's rows.
    pub(crate) summary: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) text: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) list: Vec<String>,
    pub(crate) labels: Buttons,
    /// The primary key of the tenant in which the card was built.
    #[serde(skip)]
    pub(crate) tenant_key: Option<String>,
    /// A hash of the card's content and of the records that the input names. A confirmation is
    /// valid only for this digest, which is the same in every language.
    #[serde(skip)]
    pub(crate) digest: String,
    /// The id of the approval request in which the card's call is stored, if it is stored.
    #[serde(skip)]
    pub(crate) request: Option<Uuid>,
    #[serde(skip)]
    pub(crate) untranslated: Box<UntranslatedCard>,
}

/// What a card shows, before it is translated. An approval request stores this, so that each reader
/// gets their own language. The field names are a stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct UntranslatedCard {
    title: UntranslatedText,
    rows: Vec<(UntranslatedText, String)>,
    text: Option<String>,
    list: Vec<String>,
    button: UntranslatedText,
}

/// The id, the default text and the variables of a [`Sentence`].
#[derive(Clone, Debug, Deserialize, Serialize)]
struct UntranslatedText(Cow<'static, str>, Cow<'static, str>, Vec<(Cow<'static, str>, String)>);

/// One row of a [`RenderedCard`].
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Row {
    pub(crate) label: String,
    pub(crate) value: String,
}

/// The labels of the two buttons of a [`RenderedCard`].
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Buttons {
    pub(crate) approve: String,
    pub(crate) decline: String,
}

impl Card {
    /// Creates a card that has this title.
    ///
    /// The title should be one fixed sentence that contains none of the call's input. Show the
    /// input with [`row`](Self::row), [`text`](Self::text) or [`list`](Self::list).
    pub fn new(title: impl Into<Sentence>) -> Self {
        Self {
            title: title.into(),
            rows: Vec::new(),
            text: None,
            list: Vec::new(),
            fingerprint: Vec::new(),
            button: Sentence::built_in("enact-card-approve"),
        }
    }

    /// Adds a row with a label and a value of up to 200 characters.
    ///
    /// A card can have up to 8 rows. If it has more, the call fails.
    pub fn row(mut self, label: impl Into<Sentence>, value: impl Display) -> Self {
        self.rows.push((label.into(), value.to_string()));
        self
    }

    /// Sets the card's long text, such as the body of an email. The text keeps its line breaks.
    pub fn text(self, text: impl Display) -> Self {
        Self { text: Some(text.to_string()), ..self }
    }

    /// Adds items to the card's list, such as the records that a bulk action will change. Each item
    /// can have up to 200 characters.
    pub fn list(mut self, items: impl IntoIterator<Item = impl Display>) -> Self {
        self.list.extend(items.into_iter().map(|item| item.to_string()));
        self
    }

    /// Adds a value that the user does not see, such as a record's version number. The call does
    /// not run if the value has changed since the card was shown.
    #[doc(alias = "version")]
    #[doc(alias = "etag")]
    pub fn fingerprint(mut self, value: impl Display) -> Self {
        self.fingerprint.push(value.to_string());
        self
    }

    /// Sets the label of the button that approves the call. In English, the default is "Confirm".
    pub fn button(self, label: impl Into<Sentence>) -> Self {
        Self { button: label.into(), ..self }
    }

    /// Checks the card's size, translates it into the caller's language and computes its digest.
    ///
    /// `records` is the JSON that lists the records which the call's input names.
    pub(crate) fn render<A: App>(self, records: &str, cx: &Cx<A>) -> Result<RenderedCard> {
        let Self { title, rows, text, list, fingerprint, button } = &self;

        if rows.len() > MAX_ROWS {
            return Err(Error::other(format!(
                "a card has {MAX_ROWS} rows at most. Put the rest in its `list`"
            )));
        }
        let mut short_values = rows.iter().map(|(_, value)| value).chain(list);
        if short_values.any(|value| value.chars().nth(MAX_ROW_CHARS).is_some()) {
            return Err(cx.localizer().refusal("card-too-long").into());
        }

        // The digest covers the untranslated messages, so that it does not depend on the language.
        let untranslated = UntranslatedCard {
            title: title.into(),
            rows: rows.iter().map(|(label, value)| (label.into(), value.clone())).collect(),
            text: text.clone(),
            list: list.clone(),
            button: button.into(),
        };
        let UntranslatedCard { title, rows, text, list, button } = &untranslated;
        let content = json!([title, rows, text, list, fingerprint, button, records]);
        let digest = hex::encode(Sha256::digest(content.to_string()));

        Ok(RenderedCard {
            tenant_key: cx.tenant_key(),
            digest,
            ..untranslated.translate(cx.localizer())
        })
    }
}

impl RenderedCard {
    /// Adds lines to the end of the card's list. This does not change the digest.
    pub(crate) fn add_lines(&mut self, lines: Vec<String>) {
        self.list.extend(lines.iter().map(|line| plain(line)));
        self.untranslated.list.extend(lines);
    }
}

impl UntranslatedCard {
    /// Translates the card for a reader. The result has no digest.
    pub(crate) fn translate(self, localizer: &Localizer) -> RenderedCard {
        let translate = |UntranslatedText(id, text, values): &UntranslatedText| {
            let sentence = Sentence { id: id.clone(), text: text.clone(), values: values.clone() };
            plain(&localizer.translate(&sentence))
        };

        RenderedCard {
            title: translate(&self.title),
            summary: (self.rows.iter())
                .map(|(label, value)| Row { label: translate(label), value: plain(value) })
                .collect(),
            text: self
                .text
                .as_ref()
                .map(|text| text.lines().map(plain).collect::<Vec<_>>().join("\n")),
            list: self.list.iter().map(|item| plain(item)).collect(),
            labels: Buttons {
                approve: translate(&self.button),
                decline: localizer.message("enact-card-decline"),
            },
            tenant_key: None,
            digest: String::new(),
            request: None,
            untranslated: Box::new(self),
        }
    }
}

impl From<&Sentence> for UntranslatedText {
    fn from(sentence: &Sentence) -> Self {
        Self(sentence.id.clone(), sentence.text.clone(), sentence.values.clone())
    }
}

/// A function that builds the card for a type-erased input, or returns `None` if the input needs no
/// card. Its last argument says whether every input needs one.
type BuildCard<A> =
    for<'a> fn(&'a (dyn Any + Send + Sync), &'a Cx<A>, bool) -> BoxFuture<'a, Result<Option<Card>>>;

/// An action's implementation of [`Confirm`], with the action's type erased.
pub(crate) struct CardBuilder<A: App>(BuildCard<A>);

impl<A: App> CardBuilder<A> {
    pub(crate) const fn of<T: Confirm<A>>() -> Self {
        Self(|input, cx, is_forced| {
            Box::pin(async move {
                let input: &T =
                    input.downcast_ref().ok_or_else(|| Error::other("not this action's input"))?;

                let is_due =
                    is_forced || T::Effect::KIND != EffectKind::Write || input.is_due(cx).await?;
                if is_due { input.card(cx).await.map(Some) } else { Ok(None) }
            })
        })
    }

    /// Builds the card for `input`, or returns `None` if the input needs no card. With
    /// `is_forced`, [`Confirm::is_due`] is not asked.
    pub(crate) async fn build(
        &self,
        input: &(dyn Any + Send + Sync),
        cx: &Cx<A>,
        is_forced: bool,
    ) -> Result<Option<Card>> {
        cx.scope(async { (self.0)(input, cx, is_forced).await }).await
    }
}
