//! `token create`, `token list` and `token revoke`.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use clap::{Args, Subcommand};
use uuid::Uuid;

use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::tokens::{self, NewToken};
use crate::terminal::credential::Credential;
use crate::terminal::lookup::person;
use crate::terminal::output::{Exit, Printed, one_line};

#[derive(Clone, Debug, Subcommand)]
pub(super) enum Token {
    /// Make a token. Only the token goes to standard output, and it is shown only once
    Create(Create),
    /// Show tokens, without their secrets
    List {
        /// Only this person's
        #[arg(long = "as", value_name = "USER")]
        user: Option<String>,
    },
    /// Stop a token from its next call on
    Revoke {
        /// The token's id, as `token list` shows it
        id: Uuid,
    },
}

#[derive(Clone, Debug, Args)]
pub(super) struct Create {
    #[command(flatten)]
    credential: Credential,
    /// How long it works, such as 90d or 12h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    expires: Option<Duration>,
    /// A name to know it by
    #[arg(long)]
    name: Option<String>,
}

impl Token {
    pub(super) async fn execute<A: App>(self, actions: &Actions<A>) -> Result<Printed, Printed> {
        match self {
            Self::Create(create) => create.execute(actions).await,
            Self::List { user } => {
                let user = match user {
                    Some(name) => Some(A::user_key(&person(actions, &name).await?)),
                    None => None,
                };
                let tokens = actions.tokens().list_of(user).await.map_err(Printed::failure)?;
                let header =
                    ["Id", "Name", "Person", "Abilities", "Tenant", "Expires", "Last used"];
                Ok(Printed::table(header, tokens.iter().map(row)))
            }
            Self::Revoke { id } => {
                match actions.tokens().revoke_of(None, id).await.map_err(Printed::failure)? {
                    true => Ok(Printed::message(Exit::Done, "Revoked.")),
                    false => Err(Printed::message(
                        Exit::DeniedOrNotFound,
                        &format!("There is no token {id}."),
                    )),
                }
            }
        }
    }
}

impl Create {
    async fn execute<A: App>(self, actions: &Actions<A>) -> Result<Printed, Printed> {
        let (user, grants) = self.credential.resolve(actions).await?;
        let mut new = NewToken::new(grants);
        if let Some(name) = self.name {
            new = new.named(name);
        }
        if let Some(lifetime) = self.expires {
            new = new.expires_in(lifetime);
        }
        let issued = actions.tokens().create(&user, new).await.map_err(Printed::failure)?;
        Ok(Printed::output(issued.secret()).and_message(&format!(
            "Its id is {}. The token is not shown again.",
            issued.token().id()
        )))
    }
}

fn row(token: &tokens::Token) -> [String; 7] {
    let time = |at: Option<DateTime<Utc>>| {
        at.map_or_else(|| "never".to_owned(), |at| at.to_rfc3339_opts(SecondsFormat::Secs, true))
    };
    [
        token.id().to_string(),
        one_line(token.name().unwrap_or("")),
        one_line(token.actor()),
        token.grants().abilities().collect::<Vec<_>>().join(" "),
        one_line(token.grants().tenant().unwrap_or("any")),
        time(token.expires_at()),
        time(token.last_used_at()),
    ]
}
