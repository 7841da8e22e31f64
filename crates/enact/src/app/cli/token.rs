//! The `token create`, `token list` and `token revoke` commands, which manage bearer tokens.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use clap::{Args, Subcommand};
use uuid::Uuid;

use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::tokens::{self, NewToken};
use crate::terminal::credential::CredentialArgs;
use crate::terminal::lookup::find_user;
use crate::terminal::output::{CommandResult, Exit, escape_newlines};

#[derive(Clone, Debug, Subcommand)]
pub(super) enum Token {
    /// Create a token and print it on standard output. It is shown only once
    Create(Create),
    /// Show tokens, without their secrets
    List {
        /// Show only this user's tokens
        #[arg(long = "as", value_name = "USER")]
        user: Option<String>,
    },
    /// Revoke a token, so that its next call is rejected
    Revoke {
        /// The token's id, as `token list` shows it
        id: Uuid,
    },
}

#[derive(Clone, Debug, Args)]
pub(super) struct Create {
    #[command(flatten)]
    credential: CredentialArgs,
    /// How long the token is valid, such as 90d or 12h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    expires: Option<Duration>,
    /// A name that identifies the token in `token list`
    #[arg(long)]
    name: Option<String>,
}

impl Token {
    pub(super) async fn execute<A: App>(
        self,
        actions: &Actions<A>,
    ) -> Result<CommandResult, CommandResult> {
        match self {
            Self::Create(create) => create.execute(actions).await,
            Self::List { user } => {
                let user = match user {
                    Some(name) => Some(A::user_key(&find_user(actions, &name).await?)),
                    None => None,
                };
                let tokens =
                    actions.tokens().list_of(user).await.map_err(CommandResult::failure)?;

                let header =
                    ["Id", "Name", "Person", "Abilities", "Tenant", "Expires", "Last used"];
                Ok(CommandResult::table(header, tokens.iter().map(row)))
            }
            Self::Revoke { id } => {
                match actions.tokens().revoke_of(None, id).await.map_err(CommandResult::failure)? {
                    true => Ok(CommandResult::message(Exit::Success, "Revoked.")),
                    false => Err(CommandResult::message(
                        Exit::DeniedOrNotFound,
                        &format!("There is no token {id}."),
                    )),
                }
            }
        }
    }
}

impl Create {
    async fn execute<A: App>(self, actions: &Actions<A>) -> Result<CommandResult, CommandResult> {
        let (user, grants) = self.credential.resolve(actions).await?;

        let mut new = NewToken::new(grants);
        if let Some(name) = self.name {
            new = new.named(name);
        }
        if let Some(lifetime) = self.expires {
            new = new.expires_in(lifetime);
        }

        let issued = actions.tokens().create(&user, new).await.map_err(CommandResult::failure)?;
        Ok(CommandResult::output(issued.secret()).and_message(&format!(
            "Its id is {}. The token is not shown again.",
            issued.token().id()
        )))
    }
}

/// Formats one token as a row of the `token list` table.
fn row(token: &tokens::Token) -> [String; 7] {
    let time = |at: Option<DateTime<Utc>>| {
        at.map_or_else(|| "never".to_owned(), |at| at.to_rfc3339_opts(SecondsFormat::Secs, true))
    };
    [
        token.id().to_string(),
        escape_newlines(token.name().unwrap_or("")),
        escape_newlines(token.actor()),
        token.grants().to_text(),
        escape_newlines(token.grants().tenant().unwrap_or("any")),
        time(token.expires_at()),
        time(token.last_used_at()),
    ]
}
