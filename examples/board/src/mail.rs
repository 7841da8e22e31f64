//! Sends mail through an SMTP server, or writes it to a directory if no server is set.

use std::path::PathBuf;

use enact::{Error, Refusal, Result};
use lettre::transport::smtp;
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
            return server.send(message).await.map(drop).map_err(classify);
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

/// Turns an error into a refusal if the mail has certainly not been sent.
///
/// Any other error stays a failure, which Enact reports as an unknown outcome. For example, the
/// connection may have dropped after the server had accepted the mail.
fn classify(error: smtp::Error) -> Error {
    // lettre has no method that tests for this kind of error, which arises only while connecting.
    let is_unreachable = error.to_string().starts_with("Connection error");

    let refusal = if is_unreachable {
        let message = "The mail server could not be reached, so the mail was not sent.";
        Refusal::new("mail-unreachable", message).retryable()
    } else if error.is_transient() {
        Refusal::new("mail-busy", "The mail server is busy. Try again later.").retryable()
    } else if error.is_permanent() {
        Refusal::new("mail-rejected", "The mail server rejected the mail, so it was not sent.")
    } else {
        return error.into();
    };

    tracing::warn!(cause = ?error.to_string(), "a mail was not sent");
    refusal.into()
}

impl Default for Outbox {
    fn default() -> Self {
        Self::of(&Settings::default())
    }
}
