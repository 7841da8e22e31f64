//! The card that a person confirms before a model's call runs.

use std::any::Any;
use std::fmt::Display;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::action::Action;
use super::app::App;
use super::cx::Cx;
use super::effect::{Effect, EffectKind};
use crate::base::error::{Error, Result};
use crate::base::text::control_characters::plain;
use crate::base::translations::sentence::Sentence;

const MOST_ROWS: usize = 8;
const MOST_CHARACTERS_IN_A_ROW: usize = 200;

/// An action that a person confirms before an agent's call of it runs.
///
/// A Destructive or External action needs this to be in a toolset. A Write opts in with
/// [`Declare::confirm`](crate::Declare::confirm). People's own calls never show a card.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no card for a person to confirm",
    note = "implement `Confirm<{A}>` for it"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Confirm<A: App>: Action<A> {
    /// What the call will do, from its input and the records that it names.
    ///
    /// It is built again just before the handler, which runs only if the two are the same. So keep
    /// the clock out of it, and put in all that the person's decision rests on.
    fn card(&self, cx: &Cx<A>) -> impl Future<Output = Result<Card>> + Send;

    /// For a Write, whether this input needs a card. The other effects always do.
    fn is_due(&self, cx: &Cx<A>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(true) }
    }
}

/// What a person sees of a call before they confirm it. All of it is plain text.
///
/// Nothing on a card is ever cut. A row or an item of over 200 characters refuses the call.
///
/// ```
/// # let (to, body) = ("ops@example.com", "The week in numbers.");
/// enact::Card::new("Send this report?").row("To", to).text(body).button("Send");
/// ```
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

/// A card in the person's language, as the browser gets it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ShownCard {
    pub(crate) title: String,
    pub(crate) summary: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) text: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) list: Vec<String>,
    pub(crate) labels: Buttons,
    /// The primary key of the tenant in which the card was made.
    #[serde(skip)]
    pub(crate) tenant_key: Option<String>,
    /// What a confirmation is of. It is the same in every language.
    #[serde(skip)]
    pub(crate) digest: String,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Row {
    pub(crate) label: String,
    pub(crate) value: String,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Buttons {
    pub(crate) approve: String,
    pub(crate) decline: String,
}

impl Card {
    /// A card with one fixed sentence, which holds no input.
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

    /// Adds one of up to 8 short rows.
    pub fn row(mut self, label: impl Into<Sentence>, value: impl Display) -> Self {
        self.rows.push((label.into(), value.to_string()));
        self
    }

    /// A long text that keeps its line breaks, such as the body of a mail.
    pub fn text(self, text: impl Display) -> Self {
        Self { text: Some(text.to_string()), ..self }
    }

    /// Adds to the list of what a batch acts on.
    pub fn list(mut self, items: impl IntoIterator<Item = impl Display>) -> Self {
        self.list.extend(items.into_iter().map(|item| item.to_string()));
        self
    }

    /// Something that is not shown, and must not change before the call runs, such as a version.
    pub fn fingerprint(mut self, value: impl Display) -> Self {
        self.fingerprint.push(value.to_string());
        self
    }

    /// The label of the button that confirms.
    pub fn button(self, label: impl Into<Sentence>) -> Self {
        Self { button: label.into(), ..self }
    }

    /// `records` are those that the input names.
    pub(crate) fn show<A: App>(self, records: &str, cx: &Cx<A>) -> Result<ShownCard> {
        let localizer = cx.localizer();
        let Self { title, rows, text, list, fingerprint, button } = self;
        if rows.len() > MOST_ROWS {
            return Err(Error::other(format!(
                "a card has {MOST_ROWS} rows at most. Put the rest in its `list`"
            )));
        }
        let mut short = rows.iter().map(|(_, value)| value).chain(&list);
        if short.any(|value| value.chars().nth(MOST_CHARACTERS_IN_A_ROW).is_some()) {
            return Err(localizer.refusal("card-too-long").into());
        }
        let meaning = |it: &Sentence| json!([it.id, it.text, it.values]);
        let labelled: Vec<_> =
            rows.iter().map(|(label, value)| json!([meaning(label), value])).collect();
        let whole =
            json!([meaning(&title), labelled, text, list, fingerprint, meaning(&button), records]);
        let say = |sentence| plain(&localizer.translate(sentence));
        Ok(ShownCard {
            title: say(&title),
            summary: rows
                .iter()
                .map(|(label, value)| Row { label: say(label), value: plain(value) })
                .collect(),
            text: text.map(|text| text.lines().map(plain).collect::<Vec<_>>().join("\n")),
            list: list.iter().map(|item| plain(item)).collect(),
            labels: Buttons {
                approve: say(&button),
                decline: localizer.message("enact-card-decline"),
            },
            tenant_key: cx.tenant_key(),
            digest: hex::encode(Sha256::digest(whole.to_string())),
        })
    }
}

type Build<A> =
    for<'a> fn(&'a (dyn Any + Send + Sync), &'a Cx<A>) -> BoxFuture<'a, Result<Option<Card>>>;

/// An action's [`Confirm`], with its type erased.
pub(crate) struct CardMaker<A: App>(Build<A>);

impl<A: App> CardMaker<A> {
    pub(crate) const fn of<T: Confirm<A>>() -> Self {
        Self(|input, cx| {
            Box::pin(async move {
                let input: &T =
                    input.downcast_ref().ok_or_else(|| Error::other("not this action's input"))?;
                let is_due = T::Effect::KIND != EffectKind::Write || input.is_due(cx).await?;
                if is_due { input.card(cx).await.map(Some) } else { Ok(None) }
            })
        })
    }

    pub(crate) async fn make(
        &self,
        input: &(dyn Any + Send + Sync),
        cx: &Cx<A>,
    ) -> Result<Option<Card>> {
        cx.scope(async { (self.0)(input, cx).await }).await
    }
}
