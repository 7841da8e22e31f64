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

/// One operation of an app. The type is its input, and the type's doc comment its description.
///
/// The methods are listed in the order in which a call meets them. All but
/// [`handle`](Self::handle) must have no effects of their own, since they also run for tool lists
/// and for calls that only check their input.
///
/// ```
/// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
/// use enact::prelude::*;
///
/// /// Add a note.
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct AddNote {
///     #[schemars(length(max = 120))]
///     text: String,
/// }
///
/// impl Action<Notes> for AddNote {
///     type Effect = Write;
///     type Output = ();
///
///     fn declare(action: Declare<Notes, Self>) -> Declare<Notes, Self> {
///         action.expose_all()
///     }
///
///     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
///         allow_if(cx.user()?.verified)
///     }
///
///     async fn handle(self, cx: &Cx<Notes, Write>) -> Result<()> {
///         sqlx::query("insert into notes (text) values ($1)").bind(self.text).execute(cx.db()).await?;
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an action of `{A}`",
    note = "implement `Action<{A}>` for it"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Action<A: App>: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// What the action does to the world, which decides who can reach it and how it runs.
    type Effect: Effect;

    /// What the action answers. It is also the allowlist: this type is serialised and nothing else.
    type Output: Output<Self::Effect>;

    /// The action's name, exposure and other settings. By default it exposes nothing.
    fn declare(action: Declare<A, Self>) -> Declare<A, Self> {
        action
    }

    /// Whether the action exists at all for this caller, as by their plan or a feature flag.
    fn available(cx: &Cx<A>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(true) }
    }

    /// Whether this caller may run the action, before any input is parsed.
    ///
    /// Answer with [`allow_if`](crate::allow_if), or with
    /// [`Error::not_found`](crate::Error::not_found) to hide the action instead.
    fn authorize(cx: &Cx<A>) -> impl Future<Output = Result<()>> + Send;

    /// Tidies the input after it is cut and coerced, and before it is validated.
    fn normalize(input: &mut Map<String, Value>) {}

    /// Rules that a schema cannot state. Every id in `self` has been looked up.
    fn rules(&self, cx: &Cx<A>) -> impl Future<Output = Result<Vec<Rule>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Whether this caller may run the action on this input.
    ///
    /// It runs whenever it is written. Say [`Declare::authorizes_input`] too, so that `check`
    /// knows.
    fn authorize_input(&self, cx: &Cx<A>) -> impl Future<Output = Result<()>> + Send {
        async { Err(AccessError::Unwritten.into()) }
    }

    /// The work. For a Write or a Destructive action, any error or panic rolls all of it back.
    ///
    /// If the call runs past its [time limit](Declare::time_limit), this future is dropped.
    fn handle(self, cx: &Cx<A, Self::Effect>) -> impl Future<Output = Result<Self::Output>> + Send;

    /// What a model reads in place of `CompletedCall.` or `Found.`.
    ///
    /// It is not framed as data, so keep text that people wrote out of it.
    fn sentence(output: &Self::Output, cx: &Cx<A>) -> Option<Sentence> {
        None
    }

    /// The path of the saved record, where a browser's form goes next. An absolute URL on the
    /// app's own host counts as its path. Any other link is dropped, with a warning in the log.
    fn link(output: &Self::Output, cx: &Cx<A>) -> Option<String> {
        None
    }
}

/// An action that models call with an input type of their own, such as a name in place of an id.
///
/// Say [`Declare::model_input`] to use it. The model's input is cut, validated and looked up;
/// then it is translated, and the result takes those steps again.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no input type for models",
    note = "implement `FromModel<{A}>` for it"
)]
pub trait FromModel<A: App>: Action<A> + Serialize {
    /// What models are offered.
    type Input: DeserializeOwned + JsonSchema + Send + 'static;

    /// The action's real input.
    fn from_model(input: Self::Input, cx: &Cx<A>) -> impl Future<Output = Result<Self>> + Send;
}

/// What an action with the effect `E` can answer: any `Serialize + JsonSchema` type, or for a
/// Read, a [`Table`](crate::table::Table). This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the output of a `{E}` action",
    note = "an output derives `Serialize` and `JsonSchema`, and only a `Read` can answer with a table"
)]
#[allow(private_bounds, reason = "it seals the trait")]
pub trait Output<E: Effect>: Encode + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema + Send + 'static, E: Effect> Output<E> for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the output of an action",
    note = "an output derives `Serialize` and `JsonSchema`"
)]
pub(crate) trait Encode {
    fn schema() -> OutputSchema;

    fn encode(&self, localizer: &Localizer) -> Result<JsonText>;

    /// Fields that, laid over the call's input, ask for the same thing on a later day.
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
