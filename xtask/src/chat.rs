//! A client that chats with the ledger's copilot as one user.

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

pub struct ChatUser<'a> {
    pub id: u32,
    pub url: &'a str,
}

/// The outcome of a request to the copilot.
pub enum ChatOutcome {
    Stream(Stream),
    /// Another turn is running, or no call is waiting for this approval.
    Conflict,
    /// The server went away before the response was complete.
    Nothing,
}

#[derive(Default)]
pub struct Stream {
    pub words: String,
    pub first_word: Option<Duration>,
    pub waiting: Option<String>,
}

impl ChatUser<'_> {
    pub fn say(&self, words: &str) -> Result<ChatOutcome> {
        self.send(json!({ "role": "user", "parts": [{ "type": "text", "text": words }] }))
    }

    pub fn approve(&self, id: &str) -> Result<ChatOutcome> {
        let answer =
            json!({ "state": "approval-responded", "approval": { "id": id, "approved": true } });
        self.send(json!({ "role": "assistant", "parts": [answer] }))
    }

    fn send(&self, message: Value) -> Result<ChatOutcome> {
        let request = ureq::post(format!("{}/teams/1/teller", self.url))
            .header("cookie", self.id.to_string());
        let settings = request
            .content_type("application/json")
            .config()
            .proxy(None)
            .http_status_as_error(false);
        let request = settings.timeout_global(Some(Duration::from_secs(60))).build();
        let (started, mut stream) = (Instant::now(), Stream::default());
        let Ok(response) = request.send(json!({ "messages": [message] }).to_string()) else {
            return Ok(ChatOutcome::Nothing);
        };
        match response.status().as_u16() {
            200 => {}
            409 => return Ok(ChatOutcome::Conflict),
            status => bail!("person {} got {status}", self.id),
        }
        for line in BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok)
        {
            let part: Value = match line.strip_prefix("data: ") {
                Some("[DONE]") => return Ok(ChatOutcome::Stream(stream)),
                frame => {
                    frame.and_then(|frame| serde_json::from_str(frame).ok()).unwrap_or_default()
                }
            };
            if part["type"] == "error" {
                bail!("the turn of person {} failed", self.id);
            }
            if let Some(piece) = part["delta"].as_str() {
                stream.first_word.get_or_insert_with(|| started.elapsed());
                stream.words += piece;
            }
            stream.waiting = stream.waiting.or(part["approvalId"].as_str().map(str::to_owned));
        }
        Ok(ChatOutcome::Nothing)
    }
}

impl ChatOutcome {
    pub fn whole(self) -> Result<Stream> {
        match self {
            Self::Stream(stream) => Ok(stream),
            _ => bail!("a turn was refused or cut off"),
        }
    }
}
