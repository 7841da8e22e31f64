//! The same server over standard input and output: one message a line, answered in turn.

use std::io::{self, BufRead, BufReader, Read, Write};

use uuid::Uuid;

use super::methods::Sender;
use super::{Server, message};
use crate::kernel::app::App;
use crate::kernel::bounds::Bounds;
use crate::kernel::caller::Caller;
use crate::kernel::grants::Grants;
use crate::kernel::runtime::contained;
use crate::schema::json;
use crate::storage::Access;
use crate::storage::db::Db;
use crate::words::call_error::{CallError, Stop};
use crate::words::error::{Error, Result};
use crate::words::unreadable::Unreadable;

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
            let sender = Sender {
                caller: self.caller(user.clone(), &grants).await?,
                place: None,
                bearer: None,
                begun: None,
            };
            let voice = self.runtime.lines.voice(&sender.caller.locales());
            let replied = async { self.reply_to(json::text(&line?)?, None, sender).await };
            let reply = match replied.await {
                Ok(Some((_, reply))) => reply,
                Ok(None) => continue,
                Err(cause) => message::not_taken(&CallError::new(
                    Stop::Unreadable(cause),
                    voice,
                    Uuid::now_v7(),
                )),
            };
            // A line break can only be white space between the tokens of an output's raw JSON.
            writeln!(output, "{}", reply.replace('\n', " "))?;
            output.flush()?;
        }
        Ok(())
    }

    /// The person is looked up for each message, so that one who is suspended is cut off.
    async fn caller(&self, user: A::UserKey, grants: &Grants) -> Result<Caller<A>> {
        let db = Db::short(&self.runtime.database, Access::Read);
        let found =
            contained(Bounds::in_force().reading().around(self.runtime.app.find_user(&db, user)))
                .await?;
        let caller = Caller::<A>::token(
            found.ok_or_else(|| Error::other("the person is gone"))?,
            grants.clone(),
        );
        Ok(match grants.tenant().map(str::parse) {
            Some(Ok(key)) => caller.in_tenant(key),
            _ => caller,
        })
    }
}

/// A line that is too long is passed over, and never held.
fn next_line(
    input: &mut impl BufRead,
    limit: usize,
) -> io::Result<Option<Result<Vec<u8>, Unreadable>>> {
    let mut line = Vec::new();
    input.by_ref().take((limit as u64).saturating_add(1)).read_until(b'\n', &mut line)?;
    if line.len() > limit && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Err(Unreadable::TooLarge { limit })));
    }
    Ok((!line.is_empty()).then_some(Ok(line)))
}
