//! Sends mail through an SMTP server, or writes it to a directory if no server is set.

use std::path::PathBuf;

use enact::{Error, Refusal, Result};
use lettre::{AsyncFileTransport, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};

use crate::settings::Settings;

/// The destination of outgoing mail: an SMTP server or a directory.
#[derive(Clone)]
pub struct Outbox {
    directory: PathBuf,
    smtp_url: Option<String>,
}

impl Outbox {
    /// Creates the outbox that the settings describe.
    pub fn of(settings: &Settings) -> Self {
        let smtp_url = settings.smtp_url.as_deref().map(str::trim).filter(|url| !url.is_empty());
        Self { directory: settings.mail_dir.clone(), smtp_url: smtp_url.map(str::to_owned) }
    }

    /// Checks that the SMTP URL is valid, if one is set. This does not connect to the server.
    pub fn check(&self) -> Result<()> {
        self.server().map(drop)
    }

    /// Sends a message to the SMTP server, or writes it to the mail directory.
    pub async fn send(&self, message: Message) -> Result<()> {
        if let Some(server) = self.server()? {
            return match server.send(message).await {
                // A 4xx reply means that the server did not accept the mail but may accept it
                // later, so the caller can safely retry.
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
