//! The [`Action`] trait, which an app implements for each of its operations, and the traits for an
//! action's output and for a separate input type for models.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::app::App;
use super::cx::Cx;
use super::declare::Declare;
use super::effect::Effect;
use super::rule::Rule;
use crate::base::error::{AccessError, Result};
use crate::base::text::json_text::JsonText;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::schema::output::OutputSchema;

/// One operation of your app, such as adding a note, which Enact can serve on every surface.
///
/// The attribute [`#[enact::action]`](macro@crate::action) implements this trait for a function,
/// and is the shorter way to write most actions.
///
/// The type that implements this trait is the action's input. The type's doc comment is the
/// description that models read. Register the action with [`Builder::add`](crate::Builder::add).
///
/// ```
/// # use example_notes::*;
/// use enact::Caller;
/// use enact::prelude::*;
///
/// /// Save a note, and return its id.
/// #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
/// struct SaveNote {
///     #[schemars(length(max = 120))]
///     text: String,
/// }
///
/// impl Action<Notes> for SaveNote {
///     type Effect = Write;
///     type Output = i64;
///
///     fn declare(action: Declare<Notes, Self>) -> Declare<Notes, Self> {
///         action.expose_all()
///     }
///
///     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
///         allow_if(cx.user()?.verified)
///     }
///
///     async fn handle(self, cx: &Cx<Notes, Write>) -> Result<i64> {
///         let insert = sqlx::query_scalar("insert into notes (text) values ($1) returning id");
///
///         Ok(insert.bind(self.text).fetch_one(cx.db()).await?)
///     }
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start_with(|builder| builder.add::<SaveNote>()).await; let actions = app.actions();
/// let caller = Caller::session(User { id: 7, verified: true });
/// let id = actions.run(caller, SaveNote { text: "Buy milk".into() }).await?;
/// assert_eq!(id, 1);
/// # Ok(()) }
/// ```
///
/// An action must derive `Deserialize` and `JsonSchema`. It needs `Serialize` only if your own code
/// runs or queues it, or if it implements [`FromModel`].
///
/// The trait's methods are declared in the order in which Enact calls them. Only
/// [`handle`](Self::handle) may have side effects, because Enact also runs `available` and
/// `authorize` when it builds a model's list of tools, and runs all the checks in a dry run, which
/// only validates the input.
///
/// # How Enact treats errors
///
/// An error from one of this trait's methods ends the call. The table shows what the caller sees,
/// except that a refusal or a denial from [`available`](Self::available) becomes "not found".
///
/// | Error that the method returns | What the caller gets |
/// |---|---|
/// | A [`Refusal`](crate::Refusal) | The refusal's code and message |
/// | [`Error::denied`](crate::Error::denied), or the error of [`allow_if`](crate::allow_if) | A "denied" error |
/// | [`Error::not_found`](crate::Error::not_found) | The same "not found" error as for an action that does not exist |
/// | Any other error, or a panic | A failure with a fixed message. Enact logs the cause. |
#[doc(alias = "operation")]
#[doc(alias = "command")]
#[doc(alias = "endpoint")]
#[doc(alias = "tool")]
#[doc(alias = "use case")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an action of `{A}`",
    note = "write it as a function with `#[enact::action]`, or implement `Action<{A}>` for it",
    note = "if it is a dataset, add it with `.dataset::<{Self}>()`, and elsewhere, as in `mount`, name its action: `enact::dataset::Question<{A}, {Self}>`"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Action<A: App>: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// What the action does to the world: [`Read`](crate::Read), [`Write`](crate::Write),
    /// [`Destructive`](crate::Destructive) or [`External`](crate::External).
    ///
    /// The effect decides which tokens and models can call the action, and which kind of
    /// transaction the action runs in.
    type Effect: Effect;

    /// The value that a successful call returns to the caller.
    ///
    /// Enact serializes this type and nothing else, so its fields are the allowlist of the data
    /// that leaves the server.
    type Output: Output<Self::Effect>;

    /// Sets the action's name, the surfaces on which it is exposed, and its other settings.
    ///
    /// By default, the action is not exposed to HTTP clients or to models. [`Declare`] lists the
    /// settings.
    #[doc(alias = "configure")]
    #[doc(alias = "settings")]
    fn declare(action: Declare<A, Self>) -> Declare<A, Self> {
        action
    }

    /// Returns whether the action exists for this caller, for example under their plan or a feature
    /// flag. By default, it exists for every caller.
    ///
    /// With `false`, the caller gets the same "not found" error as for an action that does not
    /// exist.
    ///
    /// # Errors
    ///
    /// An unexpected error fails the call. A refusal or a denial is reported as "not found", so
    /// that the caller cannot learn that the action exists.
    #[doc(alias = "feature flag")]
    fn available(cx: &Cx<A>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(true) }
    }

    /// Checks that the caller may run the action. Enact calls this before it parses the input.
    ///
    /// For a check that depends on the input, use [`authorize_input`](Self::authorize_input).
    ///
    /// # Errors
    ///
    /// Any error ends the call. Use [`allow_if`](crate::allow_if) to deny the call, or return
    /// [`Error::not_found`](crate::Error::not_found) to hide the action from the caller.
    #[doc(alias = "permission")]
    #[doc(alias = "policy")]
    fn authorize(cx: &Cx<A>) -> impl Future<Output = Result<()>> + Send;

    /// Tidies the JSON input before validation, for example by converting an email address to lower
    /// case.
    ///
    /// Enact has already stripped unknown fields from `input` and coerced its values to the types
    /// in the schema.
    fn normalize(input: &mut Map<String, Value>) {}

    /// Returns the validation [rules](Rule) that a JSON Schema cannot express, such as "this name
    /// is unique".
    ///
    /// Enact has already checked that every [`Id`](crate::Id) in `self` names a row that the caller
    /// may use, but [`authorize_input`](Self::authorize_input) has not run yet. If a rule is
    /// broken, Enact rejects the input as invalid.
    ///
    /// # Errors
    ///
    /// An error [ends the call](Action#how-enact-treats-errors) before the handler runs.
    #[doc(alias = "validate")]
    fn rules(&self, cx: &Cx<A>) -> impl Future<Output = Result<Vec<Rule>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Checks that the caller may run the action with this particular input.
    ///
    /// If you implement this method, Enact always calls it. Also declare
    /// [`authorizes_input`](Declare::authorizes_input), because the `check` command cannot
    /// otherwise tell that the method exists.
    ///
    /// # Errors
    ///
    /// Any error ends the call before the handler runs. Use [`allow_if`](crate::allow_if) to deny
    /// the call.
    ///
    /// The default implementation returns an error that marks the method as not implemented. Enact
    /// ignores that error, unless the action declares `authorizes_input`.
    fn authorize_input(&self, cx: &Cx<A>) -> impl Future<Output = Result<()>> + Send {
        async { Err(AccessError::NotImplemented.into()) }
    }

    /// Does the action's work, after every check has passed.
    ///
    /// If the call runs past its [time limit](Declare::time_limit), Enact drops this future.
    ///
    /// # Errors
    ///
    /// An error or a panic [ends the call](Action#how-enact-treats-errors). For a Write or a
    /// Destructive action, Enact then rolls back everything that the handler wrote, unless the
    /// action is declared [`without_transaction`](Declare::without_transaction).
    #[doc(alias = "execute")]
    #[doc(alias = "handler")]
    fn handle(self, cx: &Cx<A, Self::Effect>) -> impl Future<Output = Result<Self::Output>> + Send;

    /// Returns the message that a model reads after a successful call. With `None`, the model reads
    /// `Found.` after a Read and `Done.` after any other action.
    ///
    /// Keep text that users wrote out of the message. A model reads the message as your app's own
    /// text, so it could follow instructions in it.
    #[doc(alias = "success message")]
    fn sentence(output: &Self::Output, cx: &Cx<A>) -> Option<Sentence> {
        None
    }

    /// Returns the path of the record that the action saved, such as `/notes/7`. Enact redirects a
    /// browser there after the browser has posted an HTML form.
    ///
    /// An absolute URL on the app's own host is treated as its path. Enact drops any other link,
    /// and logs a warning.
    #[doc(alias = "redirect")]
    fn link(output: &Self::Output, cx: &Cx<A>) -> Option<String> {
        None
    }
}

/// An action that has a separate input type for models, for example one that takes a name in place
/// of an id.
///
/// Declare [`model_input`](Declare::model_input) to make Enact use this trait.
///
/// ```
/// # use example_notes::*;
/// use enact::FromModel;
/// use enact::prelude::*;
///
/// /// Save a list of items as one note.
/// #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
/// struct SaveList {
///     text: String,
/// }
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Items {
///     items: Vec<String>,
/// }
///
/// impl FromModel<Notes> for SaveList {
///     type Input = Items;
///
///     async fn from_model(input: Items, _: &Cx<Notes>) -> Result<Self> {
///         Ok(Self { text: input.items.join(", ") })
///     }
/// }
///
/// impl Action<Notes> for SaveList {
///     fn declare(action: Declare<Notes, Self>) -> Declare<Notes, Self> {
///         action.expose_all().model_input()
///     }
///
///     // The rest is the same as in any action.
/// #   type Effect = Write;
/// #   type Output = String;
/// #   async fn authorize(_: &Cx<Notes>) -> Result<()> { Ok(()) }
/// #   async fn handle(self, _: &Cx<Notes, Write>) -> Result<String> { Ok(self.text) }
/// }
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start_with(|builder| builder.add::<SaveList>()).await;
/// # let input = serde_json::json!({ "items": ["Tea", "Milk"] });
/// # let response = app.in_toolset("default", enact::Caller::session(USER)).call("save-list", input).await;
/// # assert_eq!(response.output(), "Tea, Milk");
/// # Ok(()) }
/// ```
///
/// Enact strips unknown fields from the model's input, validates it and looks up its ids. Enact
/// then calls [`from_model`](Self::from_model), and also strips, validates and looks up the ids of
/// the action that it returns.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no input type for models",
    note = "implement `FromModel<{A}>` for it"
)]
pub trait FromModel<A: App>: Action<A> + Serialize {
    /// The input type whose schema models are offered.
    type Input: DeserializeOwned + JsonSchema + Send + 'static;

    /// Converts a model's input into the action's own input.
    ///
    /// # Errors
    ///
    /// An error [ends the call](Action#how-enact-treats-errors) before the handler runs. Return a
    /// [`Refusal`](crate::Refusal) to tell the model what was wrong.
    fn from_model(input: Self::Input, cx: &Cx<A>) -> impl Future<Output = Result<Self>> + Send;
}

/// A type that an action with the effect `E` can return.
///
/// Every type that implements `Serialize` and `JsonSchema` is an output. A Read can also return a
/// [`Table`](crate::table::Table) or a [`Download`](crate::Download). This trait is sealed, so you
/// cannot implement it yourself.
#[doc(alias = "response")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the output of a `{E}` action",
    note = "an output derives `Serialize` and `JsonSchema`, and only a `Read` can answer with a table or a file"
)]
#[allow(private_bounds, reason = "it seals the trait")]
pub trait Output<E: Effect>: Encode + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema + Send + 'static, E: Effect> Output<E> for T {}

/// Describes and serializes an action's output. As a private supertrait, it seals [`Output`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the output of an action",
    note = "an output derives `Serialize` and `JsonSchema`"
)]
pub(crate) trait Encode {
    /// Returns the schema of the output.
    fn schema() -> OutputSchema;

    /// Serializes the output as JSON. `localizer` translates any labels in the output.
    fn encode(&self, localizer: &Localizer) -> Result<JsonText>;

    /// Returns input fields that make a later call ask for the same data, when they replace those
    /// fields of this call's input.
    ///
    /// For example, a dataset returns the dates to which a relative period was resolved.
    fn resolved_input(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> Encode for T {
    fn schema() -> OutputSchema {
        OutputSchema::of::<T>()
    }

    fn encode(&self, _: &Localizer) -> Result<JsonText> {
        Ok(JsonText::of(self)?)
    }
}
