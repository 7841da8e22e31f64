//! Mail, sent through an SMTP server or written to a directory.

use std::path::PathBuf;

use enact::{Error, Refusal, Result};
use lettre::{AsyncFileTransport, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};

use crate::settings::Settings;

/// Where mail goes.
#[derive(Clone)]
pub struct Outbox {
    directory: PathBuf,
    smtp_url: Option<String>,
}

impl Outbox {
    /// The outbox that the settings name.
    pub fn of(settings: &Settings) -> Self {
        let smtp_url = settings.smtp_url.as_deref().map(str::trim).filter(|url| !url.is_empty());
        Self { directory: settings.mail_dir.clone(), smtp_url: smtp_url.map(str::to_owned) }
    }

    /// Fails for a server's URL that cannot be used. It connects to nothing.
    pub fn check(&self) -> Result<()> {
        self.server().map(drop)
    }

    /// Hands a message over.
    pub async fn send(&self, message: Message) -> Result<()> {
        if let Some(server) = self.server()? {
            return match server.send(message).await {
                // With a 4xx reply, the server says that it has not taken the mail, and may later.
                Err(error) if error.is_transient() => {
                    let busy =
                        Refusal::new("mail-busy", "The mail server is busy. Try again later.");
                    Err(busy.retryable().into())
                }
                sent => Ok(sent.map(drop)?),
            };
        }
        tokio::fs::create_dir_all(&self.directory).await?;
        let files = AsyncFileTransport::<Tokio1Executor>::new(&self.directory);
        Ok(files.send(message).await.map(drop)?)
    }

    fn server(&self) -> Result<Option<AsyncSmtpTransport<Tokio1Executor>>> {
        let Some(url) = &self.smtp_url else { return Ok(None) };
        let server = AsyncSmtpTransport::<Tokio1Executor>::from_url(url);
        let unusable = |error| Error::other(format!("SMTP_URL cannot be used: {error}."));
        Ok(Some(server.map_err(unusable)?.build()))
    }
}

impl Default for Outbox {
    fn default() -> Self {
        Self::of(&Settings::default())
    }
}
