//! The same server over standard input and output: one message a line, answered in turn.

use std::io::{self, BufRead, BufReader, Read, Write};

use rmcp::model::ErrorData;
use uuid::Uuid;

use super::message::Message;
use super::methods::Sender;
use super::{Server, message};
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::grants::Grants;
use crate::schema::json;
use crate::words::call_error::{CallError, Stop};
use crate::words::error::{Error, Result};
use crate::words::unreadable::Unreadable;

type Line = Result<Vec<u8>, Unreadable>;

impl<A: App> Server<A> {
    /// Serves until the input ends. Grants that are bound to a tenant get that tenant's tools.
    pub(crate) async fn serve_stdio(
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
            // The person is looked up for each message, so that one who is suspended is cut off.
            let reply = match self.runtime.find_user(user.clone()).await {
                Ok(Some(user)) => self.reply_as(caller(user, &grants), line).await,
                Ok(None) => return Err(Error::other("the person is gone")),
                Err(error) => self.failure(error, line),
            };
            let Some(reply) = reply else { continue };
            // A line break can only be white space between the tokens of an output's raw JSON.
            writeln!(output, "{}", reply.replace('\n', " "))?;
            output.flush()?;
        }
        Ok(())
    }

    async fn reply_as(&self, caller: Caller<A>, line: Line) -> Option<String> {
        let voice = self.runtime.lines.voice(&caller.locales());
        let sender = Sender { caller, place: None, bearer: None, begun: None, memory: Vec::new() };
        let replied = async { self.reply_to(json::text(&line?)?, None, sender).await };
        match replied.await {
            Ok(reply) => reply.map(|(_, reply)| reply),
            Err(cause) => {
                let error = CallError::new(Stop::Unreadable(cause), voice, Uuid::now_v7());
                Some(message::not_taken(&error))
            }
        }
    }

    /// The client waits for an answer with its request's id.
    fn failure(&self, error: Error, line: Line) -> Option<String> {
        let id = Uuid::now_v7();
        let error =
            CallError::new(self.runtime.judge(error, id), self.runtime.lines.voice(&[]), id);
        let line = line.ok()?;
        let request = Message::read(json::text(&line).ok()?).ok()?;
        Some(message::reply(
            Some(request.id?),
            Err(ErrorData::internal_error(error.message(), None)),
        ))
    }
}

fn caller<A: App>(user: A::User, grants: &Grants) -> Caller<A> {
    let caller = Caller::token(user, grants.clone());
    match grants.tenant().map(str::parse) {
        Some(Ok(key)) => caller.in_tenant(key),
        _ => caller,
    }
}

/// A line that is too long is passed over, and never held.
fn next_line(input: &mut impl BufRead, limit: usize) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    input.by_ref().take((limit as u64).saturating_add(1)).read_until(b'\n', &mut line)?;
    if line.len() > limit && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Err(Unreadable::TooLarge { limit })));
    }
    Ok((!line.is_empty()).then_some(Ok(line)))
}
