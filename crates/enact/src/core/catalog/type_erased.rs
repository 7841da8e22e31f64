//! An action's own code with its types erased, so that the pipeline is compiled once for an app
//! and not once for each action.

use std::any::Any;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::base::error::call_error::ErrorCause;
use crate::base::error::{Error, Result};
use crate::base::text::json_text::JsonText;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::action::{Action, Encode, FromModel};
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::rule::Rule;
use crate::db::handle::Db;
use crate::schema::InputOrigin;
use crate::schema::input::{Input, InputSchema, Valid};

type Parse<T> = fn(Valid) -> Result<Box<T>, ErrorCause>;

/// Turns a model's valid input into the translation that is still to run.
pub(crate) type Translate<A> = Parse<dyn Translation<A>>;

pub(crate) struct ErasedAction<A: App> {
    pub(crate) available: for<'a> fn(&'a Cx<A>) -> BoxFuture<'a, Result<bool>>,
    pub(crate) authorize: for<'a> fn(&'a Cx<A>) -> BoxFuture<'a, Result<()>>,
    pub(crate) normalize: fn(&mut Map<String, Value>),
    pub(crate) parse: Parse<dyn Parsed<A>>,
}

/// An action's input as its own type.
pub(crate) trait Parsed<A: App>: Any + Send + Sync {
    fn rules<'a>(&'a self, cx: &'a Cx<A>) -> BoxFuture<'a, Result<Vec<Rule>>>;

    fn authorize_input<'a>(&'a self, cx: &'a Cx<A>) -> BoxFuture<'a, Result<()>>;

    fn handle(
        self: Box<Self>,
        checking: &Cx<A>,
        db: Db<A::Db>,
    ) -> BoxFuture<'_, Result<HandlerOutput>>;
}

/// All that an action made of its output.
pub(crate) struct HandlerOutput {
    /// A replay has only the JSON.
    pub(crate) output: Option<Box<dyn Any + Send>>,
    pub(crate) json: JsonText,
    pub(crate) sentence: Option<Sentence>,
    pub(crate) link: Option<String>,
    pub(crate) resolved_input: Vec<(&'static str, String)>,
}

pub(crate) trait Translation<A: App>: Send {
    fn run(self: Box<Self>, cx: &Cx<A>) -> BoxFuture<'_, Result<Input>>;
}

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
        checking: &Cx<A>,
        db: Db<A::Db>,
    ) -> BoxFuture<'_, Result<HandlerOutput>> {
        Box::pin(async move {
            let cx = checking.with_db::<T::Effect>(db);
            let output = cx.scope(Action::handle(*self, &cx)).await?;
            HandlerOutput::of::<A, T>(output, Some(checking), checking.localizer())
        })
    }
}

impl HandlerOutput {
    pub(crate) fn of<A: App, T: Action<A>>(
        output: T::Output,
        cx: Option<&Cx<A>>,
        localizer: &Localizer,
    ) -> Result<Self> {
        let sentence = cx.and_then(|cx| T::sentence(&output, cx));
        let link = cx.and_then(|cx| T::link(&output, cx));
        let (json, resolved_input) = (output.encode(localizer)?, output.resolved_input());
        Ok(Self { json, sentence, link, resolved_input, output: Some(Box::new(output)) })
    }
}

struct Untranslated<A: App, T: FromModel<A>>(T::Input);

impl<A: App> ModelInput<A> {
    pub(crate) fn of<T: FromModel<A>>() -> Self {
        Self {
            schema: InputSchema::of::<T::Input>,
            translate: |valid| Ok(Box::new(Untranslated::<A, T>(valid.deserialize()?))),
        }
    }
}

impl<A: App, T: FromModel<A>> Translation<A> for Untranslated<A, T> {
    fn run(self: Box<Self>, cx: &Cx<A>) -> BoxFuture<'_, Result<Input>> {
        Box::pin(async move { input_from(&T::from_model(self.0, cx).await?) })
    }
}

/// A Rust value as an input, which then takes the same steps as any other.
pub(crate) fn input_from(value: &impl Serialize) -> Result<Input> {
    match serde_json::to_value(value)? {
        Value::Object(fields) => Ok(Input::new(fields, InputOrigin::Code)),
        Value::Null => Ok(Input::new(Map::new(), InputOrigin::Code)),
        _ => Err(Error::other("an action's input must serialise as an object")),
    }
}
