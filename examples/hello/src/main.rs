//! Notes for anyone with a token, over HTTP, the command line and MCP. See `README.md`.
use enact::{clap::Parser, cli::Command, prelude::*, schemars::JsonSchema, serde::Deserialize};
use sqlx::{Sqlite, query, query_scalar};

struct Hello;
impl App for Hello {
    type Db = Sqlite;
    type User = String;
    type UserKey = String;
    type Tenant = NoTenant;
    fn user_key(name: &String) -> String {
        name.clone()
    }
    async fn find_user(&self, _: &Db<Sqlite>, name: String) -> Result<Option<String>> {
        Ok(Some(name))
    }
}

/// Add a note.
#[derive(Deserialize, JsonSchema)]
struct AddNote {
    text: String,
}
impl Action<Hello> for AddNote {
    type Effect = Write;
    type Output = ();
    fn declare(action: Declare<Hello, Self>) -> Declare<Hello, Self> {
        action.expose_all()
    }
    async fn authorize(cx: &Cx<Hello>) -> Result<()> {
        cx.user().map(drop)
    }
    async fn handle(self, cx: &Cx<Hello, Write>) -> Result<()> {
        let insert = query("insert into notes values ($1, $2)").bind(cx.user()?).bind(self.text);
        Ok(insert.execute(cx.db()).await.map(drop)?)
    }
}

/// List your notes.
#[derive(Deserialize, JsonSchema)]
struct ListNotes;
impl Action<Hello> for ListNotes {
    type Effect = Read;
    type Output = Vec<String>;
    fn declare(action: Declare<Hello, Self>) -> Declare<Hello, Self> {
        action.expose_all()
    }
    async fn authorize(cx: &Cx<Hello>) -> Result<()> {
        cx.user().map(drop)
    }
    async fn handle(self, cx: &Cx<Hello>) -> Result<Vec<String>> {
        let select = query_scalar("select text from notes where author = $1").bind(cx.user()?);
        Ok(select.fetch_all(cx.db()).await?)
    }
}

#[tokio::main]
async fn main() -> Result<std::process::ExitCode> {
    let database = Database::open("sqlite://hello.db")?;
    query("create table if not exists notes (author, text)").execute(database.pool()).await?;
    let builder = Actions::builder(Hello, database).add::<AddNote>().add::<ListNotes>();
    if std::env::args().len() > 1 {
        return Ok(Command::parse().run(builder).await);
    }
    let actions = builder.build()?;
    let port = std::env::var("PORT").unwrap_or("3000".into());
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("Listening on http://{}", listener.local_addr()?);
    Ok(actions.serve(listener, actions.http().merge(actions.mcp())).await.map(|()| 0.into())?)
}
