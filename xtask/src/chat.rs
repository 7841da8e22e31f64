//! A person at the ledger's copilot.

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

pub struct Person<'a> {
    pub id: u32,
    pub url: &'a str,
}

/// What came of a request.
pub enum Heard {
    Stream(Stream),
    /// A turn is running, or nothing waits for this answer.
    Conflict,
    /// The server went away first.
    Nothing,
}

#[derive(Default)]
pub struct Stream {
    pub words: String,
    pub first_word: Option<Duration>,
    pub waiting: Option<String>,
}

impl Person<'_> {
    pub fn say(&self, words: &str) -> Result<Heard> {
        self.send(json!({ "role": "user", "parts": [{ "type": "text", "text": words }] }))
    }

    pub fn approve(&self, id: &str) -> Result<Heard> {
        let answer =
            json!({ "state": "approval-responded", "approval": { "id": id, "approved": true } });
        self.send(json!({ "role": "assistant", "parts": [answer] }))
    }

    fn send(&self, message: Value) -> Result<Heard> {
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
            return Ok(Heard::Nothing);
        };
        match response.status().as_u16() {
            200 => {}
            409 => return Ok(Heard::Conflict),
            status => bail!("person {} got {status}", self.id),
        }
        for line in BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok)
        {
            let part: Value = match line.strip_prefix("data: ") {
                Some("[DONE]") => return Ok(Heard::Stream(stream)),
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
        Ok(Heard::Nothing)
    }
}

impl Heard {
    pub fn whole(self) -> Result<Stream> {
        match self {
            Self::Stream(stream) => Ok(stream),
            _ => bail!("a turn was refused or cut off"),
        }
    }
}
