//! What an action adds to the form that asks a person for what a model left out.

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

/// An action's [`Ask::form`], with the action's type erased.
pub(crate) type FormMaker<A> = for<'a> fn(&'a Cx<A>) -> BoxFuture<'a, Result<Form>>;

/// A Read or a Write that asks the person for what a model's call left out or got wrong.
///
/// Say [`Declare::ask`](crate::Declare::ask) to use it. The form is made from the input's schema,
/// so an empty `impl` is enough.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no form",
    note = "implement `Ask<{A}>` for it; an empty `impl` is enough"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Ask<A: App>: Action<A> {
    /// What the schema cannot say. It runs after [`authorize`](Action::authorize).
    fn form(cx: &Cx<A>) -> impl Future<Output = Result<Form>> + Send {
        async { Ok(Form::new()) }
    }
}

/// An action's additions to its form. Each names a top-level field of the input.
///
/// ```
/// enact::Form::new()
///     .message("Say more about the task.")
///     .choices("project", [(1, "Website"), (2, "Billing")])
///     .multi_line("notes")
///     .review("title");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Form {
    pub(crate) message: Option<Sentence>,
    pub(crate) fields: Vec<(&'static str, Additions)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Additions {
    pub(crate) label: Option<Sentence>,
    pub(crate) choices: Option<Vec<(String, Sentence)>>,
    pub(crate) default: Option<Value>,
    pub(crate) multi_line: bool,
    pub(crate) review: bool,
}

impl Form {
    /// No additions.
    pub fn new() -> Self {
        Self::default()
    }

    /// The sentence above the fields.
    pub fn message(self, message: impl Into<Sentence>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// A field's label. By default it is the field's name, as words.
    pub fn label(self, field: &'static str, label: impl Into<Sentence>) -> Self {
        self.with(field, |it| it.label = Some(label.into()))
    }

    /// The only values that the form takes for a field, or for a list's items, each with its label.
    pub fn choices(
        self,
        field: &'static str,
        choices: impl IntoIterator<Item = (impl ToString, impl Into<Sentence>)>,
    ) -> Self {
        let choices = choices.into_iter().map(|(value, label)| (value.to_string(), label.into()));
        self.with(field, |it| it.choices = Some(choices.collect()))
    }

    /// What a field holds at first, unless the model gave it a valid value.
    pub fn prefill(self, field: &'static str, value: impl Into<Value>) -> Self {
        self.with(field, |it| it.default = Some(value.into()))
    }

    /// The field takes several lines of text.
    pub fn multi_line(self, field: &'static str) -> Self {
        self.with(field, |it| it.multi_line = true)
    }

    /// Whenever there is a form, it has this field, even if the model's value is valid.
    pub fn review(self, field: &'static str) -> Self {
        self.with(field, |it| it.review = true)
    }

    fn with(mut self, field: &'static str, add: impl FnOnce(&mut Additions)) -> Self {
        match self.fields.iter_mut().find(|(name, _)| *name == field) {
            Some((_, additions)) => add(additions),
            None => {
                let mut additions = Additions::default();
                add(&mut additions);
                self.fields.push((field, additions));
            }
        }
        self
    }
}

/// An effect whose action may ask the person for input.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` action never asks with a form",
    label = "not for this effect",
    note = "its card shows all that will run, so its input is whole before anyone sees it"
)]
pub trait Asks: Effect {}

impl Asks for Read {}
impl Asks for Write {}

impl<A: App, T: Action<A>> Declare<A, T> {
    /// Asks the person, with a form, for what a model's call left out or got wrong.
    pub fn ask(mut self) -> Self
    where
        T: Ask<A, Effect: Asks>,
    {
        self.hooks.of_features.insert::<FormMaker<A>>(|cx| Box::pin(T::form(cx)));
        self
    }
}

/// The function that builds an action's form, if the action declares [`Declare::ask`].
pub(crate) fn form_of<A: App>(entry: &CatalogEntry<A>) -> Option<FormMaker<A>> {
    entry.hooks.of_features.get().copied()
}
