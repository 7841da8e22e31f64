//! The stdio transport, which serves MCP over standard input and output. Each line is one message
//! or batch, and the lines are handled one at a time.

use std::io::{self, BufRead, BufReader, Read, Write};

use rmcp::model::ErrorData;
use uuid::Uuid;

use super::batch::{self, Element};
use super::message::Message;
use super::methods::MessageContext;
use super::{Server, message};
use crate::base::error::call_error::{CallError, ErrorCause};
use crate::base::error::unreadable::Unreadable;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::caller::Caller;
use crate::core::grants::Grants;
use crate::schema::json;
use crate::terminal::credential::CredentialArgs;
use crate::terminal::output::{CommandResult, Streams};

/// The bytes of one line of input, or the reason why the line cannot be read.
type Line = Result<Vec<u8>, Unreadable>;
/// The text of one message, or the reason why the message cannot be read.
type Text<'a> = Result<&'a str, Unreadable>;

/// Runs the `mcp` command, which serves tools as the user and with the grants that its flags name.
pub(crate) async fn execute<A: App>(
    credential: CredentialArgs,
    builder: Builder<A>,
    streams: &mut Streams<'_>,
) -> Result<CommandResult, CommandResult> {
    let actions = builder.build().map_err(CommandResult::failure)?;
    let (user, grants) = credential.resolve(&actions).await?;

    let server = actions.mcp_server();
    let served =
        server.serve_stdio(A::user_key(&user), grants, streams.input, streams.output).await;
    actions.finish().await;
    served.map(|()| CommandResult::nothing()).map_err(CommandResult::failure)
}

impl<A: App> Server<A> {
    /// Replies to messages until the input ends. If the grants are bound to a tenant, the client
    /// gets that tenant's tools.
    async fn serve_stdio(
        &self,
        user: A::UserKey,
        grants: Grants,
        input: &mut (dyn Read + Send),
        output: &mut (dyn Write + Send),
    ) -> Result<()> {
        let mut input = BufReader::new(input);
        while let Some(line) = next_line(&mut input, self.runtime.limits.body_bytes)? {
            if line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()) {
                continue;
            }

            let reply = match line.as_deref().map_err(Clone::clone).and_then(json::text) {
                Ok(text) => self.reply_to_line(&user, &grants, text).await?,
                Err(cause) => self.reply_as_user(&user, &grants, Err(cause)).await?,
            };
            let Some(reply) = reply else { continue };

            // A reply must fit on one line. Replacing a line break is safe, because one can occur
            // only as white space between the tokens of an action's raw JSON output.
            writeln!(output, "{}", reply.replace('\n', " "))?;
            output.flush()?;
        }
        Ok(())
    }

    /// Returns the reply to a line, which has either one message or a batch.
    async fn reply_to_line(
        &self,
        user: &A::UserKey,
        grants: &Grants,
        text: &str,
    ) -> Result<Option<String>> {
        let elements = match batch::split(text, None) {
            None => return self.reply_as_user(user, grants, Ok(text)).await,
            Some(Err(error)) => return Ok(Some(message::reply(None, Err(error)))),
            Some(Ok(elements)) => elements,
        };

        let mut replies = Vec::new();
        for element in elements {
            replies.extend(match element {
                Element::Request { text, .. } => self.reply_as_user(user, grants, Ok(text)).await?,
                Element::Invalid(reply) => Some(reply),
            });
        }
        Ok(batch::join(&replies))
    }

    /// Looks up the user and replies to one message. The look-up is repeated for each message, so
    /// that a user who has been suspended loses access.
    async fn reply_as_user(
        &self,
        user: &A::UserKey,
        grants: &Grants,
        text: Text<'_>,
    ) -> Result<Option<String>> {
        match self.runtime.find_user(user.clone()).await {
            Ok(Some(user)) => Ok(self.reply_as_caller(token_caller(user, grants), text).await),
            Ok(None) => Err(Error::other("the person is gone")),
            Err(error) => Ok(self.internal_error_reply(error, text)),
        }
    }

    async fn reply_as_caller(&self, caller: Caller<A>, text: Text<'_>) -> Option<String> {
        let localizer = self.runtime.translations.localizer(&caller.locales());
        let context = MessageContext {
            caller,
            endpoint: None,
            bearer: None,
            can_step_up: false,
            auth_transaction: None,
            memory: Vec::new(),
        };
        let replied = async { self.reply_to(text?, None, context).await };
        match replied.await {
            Ok(reply) => reply.map(|reply| reply.text),
            Err(cause) => {
                let error =
                    CallError::new(ErrorCause::Unreadable(cause), localizer, Uuid::now_v7());
                Some(message::rejection_reply(&error))
            }
        }
    }

    /// Builds the reply to a request for which the user look-up failed. The reply has the request's
    /// id, because the client is waiting for a response with that id.
    fn internal_error_reply(&self, error: Error, text: Text<'_>) -> Option<String> {
        let id = Uuid::now_v7();
        let error = CallError::new(
            self.runtime.classify_error(error, id),
            self.runtime.translations.localizer(&[]),
            id,
        );

        let request = Message::parse(text.ok()?).ok()?;
        Some(message::reply(
            Some(request.id?),
            Err(ErrorData::internal_error(error.message(), None)),
        ))
    }
}

/// Returns a caller with these grants, in the tenant to which the grants are bound.
fn token_caller<A: App>(user: A::User, grants: &Grants) -> Caller<A> {
    let caller = Caller::token(user, grants.clone());
    match grants.tenant().map(str::parse) {
        Some(Ok(key)) => caller.in_tenant(key),
        _ => caller,
    }
}

/// Reads the next line, or returns `None` at the end of the input. A line that is longer than
/// `limit` is skipped without being buffered in full, and is returned as an error.
fn next_line(input: &mut impl BufRead, limit: usize) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    input.by_ref().take((limit as u64).saturating_add(1)).read_until(b'\n', &mut line)?;
    if line.len() > limit && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Err(Unreadable::TooLarge { limit })));
    }
    Ok((!line.is_empty()).then_some(Ok(line)))
}
