//! The helpdesk's command line.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use enact::Database;
use enact::agent::Provider;
use helpdesk::mailer::Mailer;
use helpdesk::{schema, sessions, setup, web};
use sea_orm::DatabaseConnection;
use sqlx::PgPool;
use tokio::net::TcpListener;

/// A helpdesk, with a subdomain for each organisation.
#[derive(Parser)]
struct Cli {
    /// The database URL. Its role must not be a superuser, who bypasses row-level security
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    #[arg(default_value = "postgres://helpdesk@localhost/helpdesk")]
    database: String,
    /// The name of the Anthropic model that the agents use
    #[arg(long, env = "HELPDESK_MODEL")]
    model: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve on port 3000
    Serve,
    /// Bring the helpdesk's tables up to date
    Migrate,
    /// Add two sample organisations
    Seed,
    /// Print the path of a one-time sign-in link
    SignIn { email: String },
    /// Enact's commands
    #[command(subcommand)]
    Enact(enact::cli::Command),
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let cli = Cli::parse();
    let pool = PgPool::connect_lazy(&cli.database)?;
    let db = DatabaseConnection::from(pool.clone());
    let model = Provider::anthropic(cli.model.as_deref().unwrap_or_default());
    let builder = setup::builder(Database::from_pool(pool.clone())?, Mailer::new("mail"), model);
    match cli.command {
        Command::Enact(command) => return Ok(command.run(builder).await),
        Command::Serve => {
            let actions = builder.build()?;
            let listener = TcpListener::bind("127.0.0.1:3000").await?;
            actions.serve(listener, web::router(&actions)).await?;
        }
        Command::Migrate => schema::migrate(&pool).await?,
        Command::Seed => schema::seed(&pool).await?,
        Command::SignIn { email } => {
            let link = sessions::new_link(&db, &email).await?.context("nobody has that address")?;
            println!("/sign-in?link={link}");
        }
    }
    Ok(ExitCode::SUCCESS)
}
