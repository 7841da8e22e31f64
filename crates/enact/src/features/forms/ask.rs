//! The API with which an action asks the user for input that a model's call left out or got wrong.

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::base::error::Result;
use crate::base::translations::sentence::Sentence;
use crate::core::action::Action;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::cx::Cx;
use crate::core::declare::Declare;
use crate::core::effect::{Effect, Read, Write};

/// An action's [`Ask::form`] function, with the action's type erased.
pub(crate) type FormMaker<A> = for<'a> fn(&'a Cx<A>) -> BoxFuture<'a, Result<Form>>;

/// A Read or Write action that shows the user a form when a model's call leaves out a required
/// field or gets a field wrong.
///
/// Implement this trait, and call [`Declare::ask`](crate::Declare::ask) in the action's `declare`
/// method. Enact builds the form from the input's schema, so an empty `impl` is enough.
///
/// Only a copilot, or an MCP client that supports forms, shows the form. Elsewhere the model is
/// told that its input is invalid. The same happens if the form would have to include a field that
/// it cannot show, such as a password.
///
/// ```
/// # use example_notes::*;
/// use enact::prelude::*;
///
/// /// Find notes that contain some text.
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct FindNotes {
///     text: String,
/// }
///
/// impl Action<Notes> for FindNotes {
///     type Effect = Read;
///     type Output = Vec<String>;
///
///     fn declare(action: Declare<Notes, Self>) -> Declare<Notes, Self> {
///         action.expose_all().ask()
///     }
///
///     // `authorize` and `handle` are the same as for any other action.
/// #   async fn authorize(cx: &Cx<Notes>) -> Result<()> { allow_if(cx.user()?.verified) }
/// #   async fn handle(self, cx: &Cx<Notes>) -> Result<Vec<String>> {
/// #       let sql = "select text from notes where instr(text, $1) > 0";
/// #       Ok(sqlx::query_scalar(sql).bind(self.text).fetch_all(cx.db()).await?)
/// #   }
/// }
///
/// impl Ask<Notes> for FindNotes {
///     async fn form(_: &Cx<Notes>) -> Result<Form> {
///         Ok(Form::new().message("What are you looking for?").label("text", "Search for"))
///     }
/// }
///
/// # #[tokio::main] async fn main() {
/// let app = start_with(|builder| builder.add::<FindNotes>()).await;
/// # }
/// ```
#[doc(alias = "elicitation", alias = "elicit")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no form",
    note = "implement `Ask<{A}>` for it; an empty `impl` is enough"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Ask<A: App>: Action<A> {
    /// Returns the parts of the form that the input's schema cannot express, such as labels and
    /// choices.
    ///
    /// Enact calls this method after [`authorize`](Action::authorize), both when it builds the form
    /// and when it checks the user's answer.
    ///
    /// # Errors
    ///
    /// If this method returns an error while Enact is building the form, the call ends with that
    /// error. While Enact is checking an answer, an unexpected or temporary failure leaves the
    /// answer unchecked so that it can be sent again, and any other error ends the call.
    fn form(cx: &Cx<A>) -> impl Future<Output = Result<Form>> + Send {
        async { Ok(Form::new()) }
    }
}

/// The message, labels, choices and initial values that an action adds to the form that Enact
/// builds from its input's schema.
///
/// Return a `Form` from [`Ask::form`]. Each `field` argument must be the name of a top-level field
/// of the input.
///
/// ```
/// let form = enact::Form::new()
///     .message("Say more about the task.")
///     .choices("project", [(1, "Website"), (2, "Billing")])
///     .multi_line("notes")
///     .review("title");
/// ```
#[doc(alias = "elicitation")]
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Form {
    pub(crate) message: Option<Sentence>,
    pub(crate) fields: Vec<(&'static str, FieldSettings)>,
}

/// The settings that a [`Form`] has for one field.
#[derive(Clone, Debug, Default)]
pub(crate) struct FieldSettings {
    pub(crate) label: Option<Sentence>,
    /// The allowed values, each with its label.
    pub(crate) choices: Option<Vec<(String, Sentence)>>,
    /// The initial value that [`Form::prefill`] sets.
    pub(crate) default: Option<Value>,
    pub(crate) multi_line: bool,
    /// Whether the form includes the field even if the model's value is valid.
    pub(crate) review: bool,
}

impl Form {
    /// Creates a form that adds nothing to what the input's schema says.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the message that is shown above the fields.
    pub fn message(self, message: impl Into<Sentence>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// Sets a field's label. The default is the field's title in the schema, or else its name
    /// written as words.
    pub fn label(self, field: &'static str, label: impl Into<Sentence>) -> Self {
        self.update_field(field, |settings| settings.label = Some(label.into()))
    }

    /// Sets the only values that the form accepts for a field, or for the items of a list. Each
    /// choice is a value and its label.
    ///
    /// The choices do not restrict a call that shows no form. Put a restriction that must always
    /// apply in [`Action::rules`].
    #[doc(alias = "options", alias = "select")]
    pub fn choices(
        self,
        field: &'static str,
        choices: impl IntoIterator<Item = (impl ToString, impl Into<Sentence>)>,
    ) -> Self {
        let choices = choices.into_iter().map(|(value, label)| (value.to_string(), label.into()));
        self.update_field(field, |settings| settings.choices = Some(choices.collect()))
    }

    /// Sets a field's initial value. If the model gave a valid value for the field, the form shows
    /// the model's value instead.
    #[doc(alias = "default_value")]
    pub fn prefill(self, field: &'static str, value: impl Into<Value>) -> Self {
        self.update_field(field, |settings| settings.default = Some(value.into()))
    }

    /// Gives a text field room for several lines.
    #[doc(alias = "textarea")]
    pub fn multi_line(self, field: &'static str) -> Self {
        self.update_field(field, |settings| settings.multi_line = true)
    }

    /// Includes a field in every form that is shown, even if the model's value for it is valid, so
    /// that the user can review the value.
    pub fn review(self, field: &'static str) -> Self {
        self.update_field(field, |settings| settings.review = true)
    }

    /// Changes a field's settings, and creates them first if the field has none.
    fn update_field(
        mut self,
        field: &'static str,
        update: impl FnOnce(&mut FieldSettings),
    ) -> Self {
        match self.fields.iter_mut().find(|(name, _)| *name == field) {
            Some((_, settings)) => update(settings),
            None => {
                let mut settings = FieldSettings::default();
                update(&mut settings);
                self.fields.push((field, settings));
            }
        }
        self
    }
}

/// An effect whose actions may ask the user for input with a form. These effects are [`Read`] and
/// [`Write`].
#[diagnostic::on_unimplemented(
    message = "a `{Self}` action never asks with a form",
    label = "not for this effect",
    note = "its card shows all that will run, so its input is whole before anyone sees it"
)]
pub trait Asks: Effect {}

impl Asks for Read {}
impl Asks for Write {}

impl<A: App, T: Action<A>> Declare<A, T> {
    /// Shows the user a form when a model's call of this action leaves out a required field or gets
    /// a field wrong. The action must implement [`Ask`], whose documentation says where forms are
    /// shown.
    #[doc(alias = "elicitation", alias = "form")]
    pub fn ask(mut self) -> Self
    where
        T: Ask<A, Effect: Asks>,
    {
        self.hooks.feature_data.insert::<FormMaker<A>>(|cx| Box::pin(T::form(cx)));
        self
    }
}

/// Returns the function that builds an action's form, if the action declares [`Declare::ask`].
pub(crate) fn form_of<A: App>(entry: &CatalogEntry<A>) -> Option<FormMaker<A>> {
    entry.hooks.feature_data.get().copied()
}
