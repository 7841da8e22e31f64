// The small app of `notes.rs`, started on a fresh database, for doc examples that run.

include!("notes.rs");

/// Add a note.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
pub struct AddNote {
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
pub async fn start() -> enact::testing::TestApp<Notes> {
    start_with(|builder| builder).await
}

/// Like `start`, after `configure` has changed the builder.
pub async fn start_with(
    configure: impl Fn(enact::Builder<Notes>) -> enact::Builder<Notes> + Send + Sync + 'static,
) -> enact::testing::TestApp<Notes> {
    let app = enact::testing::TestApp::start(move |database| {
        configure(enact::Actions::builder(Notes, database).add::<AddNote>().add::<CountNotes>())
    })
    .await;

    let create = sqlx::query("create table notes (id integer primary key, text text not null)");
    create.execute(app.pool()).await.expect("a new table");
    app
}
