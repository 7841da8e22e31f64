//! Tests input parsing and schema validation, using an action that returns its own input.

mod cases;
mod fields;
mod properties;
mod unions;

use enact::prelude::*;
use enact::testing::{Client, TestApp};
use enact::{Builder, Caller, Surface};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::desk::{Desk, EDITOR, every_ability};

pub trait Input: DeserializeOwned + Serialize + JsonSchema + Send + Sync + 'static {}

impl<T: DeserializeOwned + Serialize + JsonSchema + Send + Sync + 'static> Input for T {}

/// Answer with the input.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Echo<T>(T);

/// The input as its type holds it.
#[derive(Serialize, JsonSchema)]
pub struct Echoed<T> {
    input: T,
}

thread_local! {
    /// The input that `normalize` last received on this thread.
    pub static NORMALISED: std::cell::Cell<Value> = const { std::cell::Cell::new(Value::Null) };
}

impl<T: Input> Action<Desk> for Echo<T> {
    type Effect = Read;
    type Output = Echoed<T>;

    fn declare(action: Declare<Desk, Self>) -> Declare<Desk, Self> {
        action.expose_all().account_level()
    }

    async fn authorize(_: &Cx<Desk>) -> Result<()> {
        Ok(())
    }

    fn normalize(input: &mut serde_json::Map<String, Value>) {
        NORMALISED.set(input.clone().into());
    }

    async fn handle(self, _: &Cx<Desk>) -> Result<Echoed<T>> {
        Ok(Echoed { input: self.0 })
    }
}

pub struct Echoing {
    app: TestApp<Desk>,
}

pub async fn echo<T: Input>() -> Echoing {
    let describe = |database| {
        Actions::builder(Desk::default(), database).add::<Echo<T>>().harmless_keys(["new_password"])
    };
    Echoing { app: TestApp::start(describe).await }
}

/// Returns a builder whose database is never opened.
pub fn builder() -> Builder<Desk> {
    let database = Database::open("sqlite:///no/such/directory/app.db").unwrap();
    let builder = Actions::builder(Desk::default(), database);
    builder.key(crate::desk::KEY.parse().unwrap()).environment(enact::Environment::Development)
}

/// Returns the start-up error of an app that has an action with the input `T`.
pub fn start_up_error<T: Input>() -> String {
    builder().add::<Echo<T>>().build().unwrap_err().to_string()
}

impl Echoing {
    pub fn on(&self, surface: Surface) -> Client<Desk> {
        self.app.on(surface, Caller::token(EDITOR, every_ability()))
    }

    /// Returns the input as the action received it, or the validation errors if it was rejected.
    pub async fn send(&self, surface: Surface, input: Value) -> Result<Value, String> {
        let reply = self.on(surface).call("echo", input).await;
        match reply.outcome() {
            Ok(()) => Ok(reply.output()["input"].clone()),
            Err(_) => Err(reply.model_reads().replace("Not done. Invalid input: ", "")),
        }
    }

    pub async fn model(&self, input: Value) -> Result<Value, String> {
        self.send(Surface::Mcp, input).await
    }

    pub async fn user(&self, input: Value) -> Result<Value, String> {
        self.send(Surface::Http, input).await
    }

    pub fn schema(&self) -> Value {
        self.on(Surface::Mcp).schema("echo")
    }
}

/// Declares types that can be used as an action's input.
#[macro_export]
macro_rules! inputs {
    ($($item:item)*) => {
        $(#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)] $item)*
    };
}
