//! Outgoing mail.

use std::path::Path;

use anyhow::Result;
use lettre::{AsyncFileTransport, AsyncTransport, Message, Tokio1Executor};

/// A mailer that writes each mail to a file instead of delivering it.
#[derive(Clone, Debug)]
pub struct Mailer(AsyncFileTransport<Tokio1Executor>);

impl Mailer {
    /// Creates a mailer that writes to `directory`. The directory must exist before the first mail
    /// is sent.
    pub fn new(directory: impl AsRef<Path>) -> Self {
        Self(AsyncFileTransport::new(directory))
    }

    /// Sends a plain-text mail.
    pub async fn send(&self, from: &str, to: &str, subject: &str, body: &str) -> Result<()> {
        let mail = Message::builder().from(from.parse()?).to(to.parse()?).subject(subject);
        self.0.send(mail.body(body.to_owned())?).await?;
        Ok(())
    }
}
