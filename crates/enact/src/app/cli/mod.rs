//! Enact's commands, for an app's own binary.
//!
//! ```no_run
//! # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
//! use std::process::ExitCode;
//! use clap::Parser;
//!
//! #[derive(Parser)]
//! enum Cli {
//!     /// Serve the app.
//!     Serve,
//!     #[command(flatten)]
//!     Enact(enact::cli::Command),
//! }
//!
//! #[tokio::main]
//! async fn main() -> enact::Result<ExitCode> {
//!     let database = enact::Database::open("sqlite://notes.db")?;
//!     let builder = enact::Actions::builder(Notes, database).add::<CountNotes>();
//!     match Cli::parse() {
//!         Cli::Enact(command) => Ok(command.run(builder).await),
//!         Cli::Serve => {
//!             // …
//!             Ok(ExitCode::SUCCESS)
//!         }
//!     }
//! }
//! ```

mod cleanup;
#[cfg(feature = "http")]
mod export;
mod guard;
mod inspect;
mod journal;
mod token;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::base::crypto::app_key::AppKey;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::terminal::output::{Exit, Printed, Streams};

/// One of `run`, `list`, `check`, `check-model`, `typescript`, `openapi`, `token`, `mcp`, `work`,
/// `jobs`, `journal`, `guard`, `migrate`, `prune`, `forget` and `key`.
///
/// Flatten it into the app's own subcommands, or if their names could clash, nest it under one of
/// them. In a program that has none, `parse` it.
#[derive(Clone, Debug)]
pub struct Command(Which);

#[derive(Clone, Debug, Subcommand)]
enum Which {
    /// Run an action
    Run(crate::surfaces::cli::Run),
    /// Show every action, and where it is open or why it is closed
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Hold the declarations against the rules and the snapshot
    Check {
        /// Write the snapshot
        #[arg(long)]
        update: bool,
        /// Also warn about settings that are unsafe in production
        #[arg(long)]
        production: bool,
    },
    /// Try an agent's model with a few short requests
    #[cfg(feature = "agents")]
    CheckModel(crate::surfaces::agent::check_model_command::CheckModel),
    /// Write a TypeScript definition for each route
    #[cfg(feature = "http")]
    Typescript {
        /// Write nothing, and fail if the file differs
        #[arg(long)]
        check: bool,
    },
    /// Print the routes as an OpenAPI 3.1 document
    #[cfg(feature = "http")]
    Openapi,
    /// Create, list and revoke bearer tokens
    #[command(subcommand)]
    Token(token::Token),
    /// Serve MCP over standard input and output
    #[cfg(feature = "mcp")]
    Mcp(crate::terminal::credential::Credential),
    #[command(flatten)]
    Jobs(crate::features::jobs::commands::Command),
    /// Show the audit trail
    Journal(journal::Show),
    /// Judge statements, one JSON string a line on standard input, as a Read's would be
    Guard(guard::Judge),
    /// Bring Enact's own tables up to date
    Migrate {
        /// Print the SQL for a new database, and run nothing
        #[arg(long)]
        print: bool,
    },
    /// Remove expired tokens and stored replies, and if asked, old journal entries
    Prune(cleanup::Prune),
    /// Erase all that Enact holds about a person or a tenant
    Forget(cleanup::Forget),
    /// Print a new key for ENACT_KEY
    Key,
}

impl Command {
    /// Carries the command out. Output goes to standard output, and messages to standard error.
    ///
    /// It takes the builder, since `check` must work on an app that cannot start, and `key` on one
    /// that has no key yet. `run` exits with 0 if done, 1 if refused, 2 if invalid, 3 if denied or
    /// not found, and 4 if failed.
    pub async fn run<A: App>(self, builder: Builder<A>) -> ExitCode {
        let database = builder.database.clone();
        let mut streams = Streams { input: &mut std::io::stdin(), output: &mut std::io::stdout() };
        let printed = self.execute(builder, &mut streams).await.unwrap_or_else(|stopped| stopped);
        database.close().await;
        printed.print()
    }

    pub(crate) async fn execute<A: App>(
        self,
        builder: Builder<A>,
        streams: &mut Streams<'_>,
    ) -> Result<Printed, Printed> {
        let start = |builder: Builder<A>| builder.build().map_err(Printed::failure);
        match self.0 {
            Which::Run(run) => run.execute(CheckedApp::of(builder), streams.input).await,
            Which::List { json } => inspect::list(&CheckedApp::of(builder), json),
            Which::Check { update, production } => {
                inspect::check(&CheckedApp::of(builder), update, production)
            }
            #[cfg(feature = "agents")]
            Which::CheckModel(check) => check.execute(&builder).await,
            #[cfg(feature = "http")]
            Which::Typescript { check } => export::typescript(&CheckedApp::of(builder), check),
            #[cfg(feature = "http")]
            Which::Openapi => export::openapi(&CheckedApp::of(builder)),
            Which::Token(token) => token.execute(&start(builder)?).await,
            #[cfg(feature = "mcp")]
            Which::Mcp(flags) => {
                crate::surfaces::mcp::stdio::execute(flags, builder, streams).await
            }
            Which::Jobs(jobs) => crate::features::jobs::commands::run(jobs, builder).await,
            Which::Journal(show) => show.execute(&start(builder)?, streams).await,
            Which::Guard(judge) => judge.execute(streams),
            Which::Prune(prune) => prune.execute(&start(builder)?).await,
            Which::Forget(forget) => forget.execute(&start(builder)?).await,
            Which::Migrate { print: true } => {
                Ok(Printed::output(builder.database.migrations_as_sql().trim_end()))
            }
            Which::Migrate { print: false } => {
                let migrated = builder.database.migrate().await;
                migrated
                    .map(|()| Printed::message(Exit::Done, "Enact's tables are up to date."))
                    .map_err(Printed::failure)
            }
            Which::Key => {
                AppKey::generate().map(|key| Printed::output(&key)).map_err(Printed::failure)
            }
        }
    }
}

// By hand, so that the commands and their flags are no part of the Rust API.

impl FromArgMatches for Command {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Which::from_arg_matches(matches).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}

impl CommandFactory for Command {
    fn command() -> clap::Command {
        Which::augment_subcommands(clap::Command::new("enact"))
            .subcommand_required(true)
            .arg_required_else_help(true)
    }

    fn command_for_update() -> clap::Command {
        Which::augment_subcommands_for_update(clap::Command::new("enact"))
    }
}

impl Parser for Command {}

impl Subcommand for Command {
    fn augment_subcommands(command: clap::Command) -> clap::Command {
        Which::augment_subcommands(command)
    }

    fn augment_subcommands_for_update(command: clap::Command) -> clap::Command {
        Which::augment_subcommands_for_update(command)
    }

    fn has_subcommand(name: &str) -> bool {
        Which::has_subcommand(name)
    }
}
