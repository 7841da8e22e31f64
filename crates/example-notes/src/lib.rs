//! The small app that Enact's doc examples and compile-fail tests are written against.
//!
//! Enact's code is generic over the app, so it is compiled once for each `App` type. If each
//! example declared its own app, the examples would take many minutes and gigabytes to compile.

#[allow(missing_docs, reason = "the compile-fail tests include this file as it is")]
mod app;

use std::pin::Pin;

use enact::Builder;
use enact::testing::TestApp;

pub use crate::app::{CountNotes, Notes, User};

/// Add a note.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
pub struct AddNote {
    #[allow(missing_docs, reason = "a doc comment would become part of the schema")]
    #[schemars(length(min = 1, max = 120))]
    pub text: String,
}

impl enact::Action<Notes> for AddNote {
    type Effect = enact::Write;
    type Output = ();

    fn declare(action: enact::Declare<Notes, Self>) -> enact::Declare<Notes, Self> {
        action.expose_all().touches(["notes"])
    }

    async fn authorize(cx: &enact::Cx<Notes>) -> enact::Result<()> {
        enact::allow_if(cx.user()?.verified)
    }

    async fn handle(self, cx: &enact::Cx<Notes, enact::Write>) -> enact::Result<()> {
        let insert = sqlx::query("insert into notes (text) values ($1)").bind(self.text);
        insert.execute(cx.db()).await?;
        Ok(())
    }
}

/// A user who may run both `AddNote` and `CountNotes`.
pub const USER: User = User { id: 1, verified: true };

/// Starts the app with `AddNote`, `CountNotes` and an empty `notes` table.
pub async fn start() -> TestApp<Notes> {
    start_with(|builder| builder).await
}

/// Like `start`, after `configure` has changed the builder.
pub async fn start_with(
    configure: impl Fn(Builder<Notes>) -> Builder<Notes> + Send + Sync + 'static,
) -> TestApp<Notes> {
    start_boxed(Box::new(configure)).await
}

/// Takes and returns boxes, so that it is compiled here and not again in each example.
fn start_boxed(
    configure: Box<dyn Fn(Builder<Notes>) -> Builder<Notes> + Send + Sync>,
) -> Pin<Box<dyn Future<Output = TestApp<Notes>>>> {
    Box::pin(async move {
        let app = TestApp::start(move |database| {
            configure(enact::Actions::builder(Notes, database).add::<AddNote>().add::<CountNotes>())
        })
        .await;

        let create = sqlx::query("create table notes (id integer primary key, text text not null)");
        create.execute(app.pool()).await.expect("a new table");
        app
    })
}
