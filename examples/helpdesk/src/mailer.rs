//! Outgoing mail.

use std::path::Path;

use anyhow::Result;
use lettre::{AsyncFileTransport, AsyncTransport, Message, Tokio1Executor};

/// Writes each mail to a file.
#[derive(Clone, Debug)]
pub struct Mailer(AsyncFileTransport<Tokio1Executor>);

impl Mailer {
    /// A mailer that writes to a directory, which must exist by the first mail.
    pub fn new(directory: impl AsRef<Path>) -> Self {
        Self(AsyncFileTransport::new(directory))
    }

    /// Sends plain text.
    pub async fn send(&self, from: &str, to: &str, subject: &str, body: &str) -> Result<()> {
        let mail = Message::builder().from(from.parse()?).to(to.parse()?).subject(subject);
        self.0.send(mail.body(body.to_owned())?).await?;
        Ok(())
    }
}
