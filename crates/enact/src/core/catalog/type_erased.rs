//! An action's code with its types erased, so that the pipeline is compiled once for each app
//! instead of once for each action.

use std::any::Any;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::base::environment::Environment;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::{Error, Result};
use crate::base::text::json_text::JsonText;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::action::{Action, Encode, FromModel};
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::effect::Effect;
use crate::core::id::{RecordIds, collect_ids};
use crate::core::rule::Rule;
use crate::db::handle::Db;
use crate::schema::InputOrigin;
use crate::schema::input::{Input, InputSchema, Valid};
use crate::schema::upload::serialize_with_uploads;

/// A function that deserializes validated input into a boxed `T`.
type Parse<T> = fn(Valid) -> Result<Box<T>, ErrorCause>;

/// A function that deserializes a model's validated input into a [`Translation`], which has yet to
/// run.
pub(crate) type Translate<A> = Parse<dyn Translation<A>>;

/// The functions of an action that the pipeline calls before it has a value of the action's type.
pub(crate) struct ErasedAction<A: App> {
    pub(crate) available: for<'a> fn(&'a Cx<A>) -> BoxFuture<'a, Result<bool>>,
    pub(crate) authorize: for<'a> fn(&'a Cx<A>) -> BoxFuture<'a, Result<()>>,
    pub(crate) normalize: fn(&mut Map<String, Value>),
    pub(crate) parse: Parse<dyn Parsed<A>>,
}

/// An action's deserialized input, with the methods of `Action` that take `self`.
pub(crate) trait Parsed<A: App>: Any + Send + Sync {
    fn rules<'a>(&'a self, cx: &'a Cx<A>) -> BoxFuture<'a, Result<Vec<Rule>>>;

    fn authorize_input<'a>(&'a self, cx: &'a Cx<A>) -> BoxFuture<'a, Result<()>>;

    /// Runs the handler with a context for the action's effect, which uses `db`. The read-only
    /// context `read_cx` is the one that the checks used.
    fn handle(
        self: Box<Self>,
        read_cx: &Cx<A>,
        db: Db<A::Db>,
    ) -> BoxFuture<'_, Result<HandlerOutput>>;
}

/// A handler's output, and everything that the action derives from it.
pub(crate) struct HandlerOutput {
    /// The output as a Rust value. It is `None` for a stored response, which has only the JSON.
    pub(crate) output: Option<Box<dyn Any + Send>>,
    pub(crate) json: JsonText,
    /// The success message for a model.
    pub(crate) sentence: Option<Sentence>,
    /// The link for a browser. It has not yet been checked to stay on the app's host.
    pub(crate) link: Option<String>,
    /// Input fields that make a later repeat of the call ask for the same thing.
    pub(crate) resolved_input: Vec<(&'static str, String)>,
    /// The typed ids in the output. They are collected only in development.
    pub(crate) ids: Vec<RecordIds>,
}

/// A model's input in the action's separate input type, which `FromModel` can convert.
pub(crate) trait Translation<A: App>: Send {
    /// Calls `FromModel::from_model`, and returns the result as input for the action's own type.
    fn run(self: Box<Self>, cx: &Cx<A>) -> BoxFuture<'_, Result<Input>>;
}

/// The schema and the deserializer of an action's separate input type for models.
pub(crate) struct ModelInput<A: App> {
    pub(super) schema: fn(&[String]) -> Result<InputSchema, String>,
    pub(super) translate: Translate<A>,
}

impl<A: App> ErasedAction<A> {
    pub(super) fn of<T: Action<A>>() -> Self {
        Self {
            available: |cx| T::available(cx).boxed(),
            authorize: |cx| T::authorize(cx).boxed(),
            normalize: T::normalize,
            parse: |valid| Ok(Box::new(valid.deserialize::<T>()?)),
        }
    }
}

impl<A: App, T: Action<A>> Parsed<A> for T {
    fn rules<'a>(&'a self, cx: &'a Cx<A>) -> BoxFuture<'a, Result<Vec<Rule>>> {
        Action::rules(self, cx).boxed()
    }

    fn authorize_input<'a>(&'a self, cx: &'a Cx<A>) -> BoxFuture<'a, Result<()>> {
        Action::authorize_input(self, cx).boxed()
    }

    fn handle(
        self: Box<Self>,
        read_cx: &Cx<A>,
        db: Db<A::Db>,
    ) -> BoxFuture<'_, Result<HandlerOutput>> {
        let cx = read_cx.with_db::<T::Effect>(db.duplicate());
        let handling = async move {
            let output = Action::handle(*self, &cx).await?;
            HandlerOutput::of::<A, T>(output, Some(read_cx), read_cx.localizer())
        };
        in_scope_of(read_cx.with_db::<T::Effect>(db), handling.boxed())
    }
}

/// This is a function of its own so that it is compiled once for each effect, and not for each action.
fn in_scope_of<A: App, E: Effect>(
    cx: Cx<A, E>,
    handling: BoxFuture<'_, Result<HandlerOutput>>,
) -> BoxFuture<'_, Result<HandlerOutput>> {
    Box::pin(async move { cx.scope(handling).await })
}

impl HandlerOutput {
    /// Serializes a handler's output. Without a context, as for a fake, there is no message or
    /// link.
    pub(crate) fn of<A: App, T: Action<A>>(
        output: T::Output,
        cx: Option<&Cx<A>>,
        localizer: &Localizer,
    ) -> Result<Self> {
        let sentence = cx.and_then(|cx| T::sentence(&output, cx));
        let link = cx.and_then(|cx| T::link(&output, cx));
        let checks_ids = cx.is_some_and(|cx| cx.runtime().environment == Environment::Development);
        let (json, ids) = match checks_ids {
            true => collect_ids(|| output.encode(localizer)),
            false => (output.encode(localizer), Vec::new()),
        };
        let resolved_input = output.resolved_input();
        Ok(Self {
            json: json?,
            ids,
            sentence,
            link,
            resolved_input,
            output: Some(Box::new(output)),
        })
    }
}

/// The [`Translation`] for the action `T`.
struct UnconvertedInput<A: App, T: FromModel<A>>(T::Input);

impl<A: App> ModelInput<A> {
    pub(crate) fn of<T: FromModel<A>>() -> Self {
        Self {
            schema: InputSchema::of::<T::Input>,
            translate: |valid| Ok(Box::new(UnconvertedInput::<A, T>(valid.deserialize()?))),
        }
    }
}

impl<A: App, T: FromModel<A>> Translation<A> for UnconvertedInput<A, T> {
    fn run(self: Box<Self>, cx: &Cx<A>) -> BoxFuture<'_, Result<Input>> {
        Box::pin(async move { input_from(&T::from_model(self.0, cx).await?) })
    }
}

/// Serializes a Rust value as input, which then goes through the same checks as any other input.
pub(crate) fn input_from(value: &impl Serialize) -> Result<Input> {
    let (serialized, uploads) = serialize_with_uploads(|| serde_json::to_value(value));
    match serialized? {
        Value::Object(fields) => Ok(Input::new(fields, InputOrigin::Code).with_uploads(uploads)),
        Value::Null => Ok(Input::new(Map::new(), InputOrigin::Code)),
        _ => Err(Error::other("an action's input must serialise as an object")),
    }
}
