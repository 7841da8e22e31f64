//! Notes for anyone with a token, over HTTP, the command line and MCP. See `README.md`.

use std::env;
use std::process::ExitCode;

use enact::MinimalApp;
use enact::clap::Parser;
use enact::cli::Command;
use enact::prelude::*;
use sqlx::Sqlite;
use tokio::net::TcpListener;

// In this app, a user is only a name. An app with a table of users, or with tenants, implements the
// `App` trait for a type of its own.
type Hello = MinimalApp<Sqlite>;

/// Allows any call that has a user.
fn any_user(cx: &Cx<Hello>) -> Result<()> {
    allow_if(cx.caller().user().is_some())
}

// An action is a function. Its doc comment is the description that models read, and the parameters
// after `cx` are its input. `Write` makes it run in a transaction.
/// Add a note.
#[enact::action(expose_all, authorize = any_user)]
async fn add_note(cx: &Cx<Hello, Write>, text: String) -> Result<()> {
    let insert = sqlx::query("insert into notes values ($1, $2)");
    insert.bind(cx.user()?).bind(text).execute(cx.db()).await?;

    Ok(())
}

// Without `Write`, an action can only read.
/// List your notes.
#[enact::action(expose_all, authorize = any_user)]
async fn list_notes(cx: &Cx<Hello>) -> Result<Vec<String>> {
    let select = sqlx::query_scalar("select text from notes where author = $1");

    Ok(select.bind(cx.user()?).fetch_all(cx.db()).await?)
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let database = Database::open("sqlite://hello.db")?;
    sqlx::query("create table if not exists notes (author, text)").execute(database.pool()).await?;

    // `#[enact::action]` has turned each function into a struct, which is named after the function.
    let builder = Actions::builder(Hello::new(), database).add::<AddNote>().add::<ListNotes>();

    // With arguments, the program runs one of Enact's commands, such as `run` or `token create`.
    if env::args().len() > 1 {
        return Ok(Command::parse().run(builder).await);
    }

    // Without arguments, it serves the actions over HTTP and MCP until it is stopped.
    let actions = builder.build()?;
    let router = actions.http().merge(actions.mcp());

    let port = env::var("PORT").unwrap_or_else(|_| "3000".to_owned());
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("Listening on http://{}", listener.local_addr()?);

    actions.serve(listener, router).await?;
    Ok(ExitCode::SUCCESS)
}
