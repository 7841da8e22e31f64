use std::fmt;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::effect::Write;
use crate::core::id;
use crate::schema::input::{InputSchema, Valid};

type Run<A> = Box<dyn Fn(Valid, Cx<A, Write>) -> BoxFuture<'static, Result<String>> + Send + Sync>;

/// A tool that is not an action, such as a search of the app's help pages.
///
/// Its input is cut and validated, and its type's doc comment describes it. None of an action's other
/// steps apply, and it has no transaction or journal entry. The actions that it runs are
/// model-driven. What it returns, the model reads as data.
///
/// ```
/// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
/// /// Count the words in a text.
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct CountWords {
///     text: String,
/// }
///
/// enact::agent::Tool::<Notes>::new("count-words", async |input: CountWords, _| {
///     Ok(input.text.split_whitespace().count().to_string())
/// });
/// ```
#[must_use]
pub struct Tool<A: App> {
    pub(super) name: String,
    /// Or what is wrong with it.
    pub(super) input: Result<InputSchema, String>,
    pub(super) run: Run<A>,
}

impl<A: App> Tool<A> {
    /// A tool with a name like an action's.
    pub fn new<I, F>(
        name: impl Into<String>,
        run: impl Fn(I, Cx<A, Write>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<String>> + Send + 'static,
    {
        let input =
            match id::watch(|| InputSchema::of::<I>(&[])) {
                (Ok(input), _) if input.description.is_none() => {
                    Err("it has no description. Give its input's type a doc comment.".to_owned())
                }
                (input, records) if records.is_empty() => input,
                _ => Err("it takes an `Id`, which only an action looks up. Make it an action."
                    .to_owned()),
            };
        let run: Run<A> = Box::new(move |valid, cx| {
            let running = valid.deserialize().map(|input| run(input, cx));
            Box::pin(async move { running?.await })
        });
        Self { name: name.into(), input, run }
    }
}

impl<A: App> fmt::Debug for Tool<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("name", &self.name).finish_non_exhaustive()
    }
}
