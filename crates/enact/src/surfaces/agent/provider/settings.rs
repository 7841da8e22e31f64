//! A provider's settings, and the API, key and endpoint that follow from them.

use std::env;
use std::time::Duration;

use reqwest::Url;

use crate::base::error::{Error, Result};

/// How much a model reasons before it answers. See
/// [`Provider::reasoning_effort`](super::Provider::reasoning_effort).
///
/// Each model supports only some of these levels. Its provider rejects the others with an error,
/// which Enact logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReasoningEffort {
    /// The level `none`, which turns reasoning off.
    None,
    /// The level `minimal`.
    Minimal,
    /// The level `low`.
    Low,
    /// The level `medium`.
    Medium,
    /// The level `high`.
    High,
    /// The level `xhigh`.
    ExtraHigh,
    /// The level `max`.
    Max,
}

impl ReasoningEffort {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::ExtraHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

/// The format in which requests are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Api {
    ChatCompletions,
    Responses,
    Anthropic,
    Gemini,
}

/// Where the API key comes from.
#[derive(Clone)]
pub(super) enum Key {
    Given(String),
    /// The name of an environment variable, which is read for each request.
    Variable(&'static str),
}

/// The values that were set with the methods of [`Provider`](super::Provider).
#[derive(Clone)]
pub(super) struct Settings {
    /// `None` stands for one of OpenAI's two APIs, depending on the URL.
    pub(super) api: Option<Api>,
    pub(super) model: String,
    pub(super) url: String,
    pub(super) key: Key,
    pub(super) max_tokens: Option<u32>,
    pub(super) temperature: Option<f64>,
    pub(super) reasoning_effort: Option<ReasoningEffort>,
    pub(super) read_timeout: Option<Duration>,
    /// The types of file that the model accepts. `None` stands for those that the API documents.
    pub(super) media_types: Option<Vec<String>>,
}

impl Settings {
    pub(super) fn api(&self) -> Api {
        match self.api {
            Some(api) => api,
            None if self.is_at_openai() => Api::Responses,
            None => Api::ChatCompletions,
        }
    }

    pub(super) fn key(&self) -> Result<String> {
        let key = match &self.key {
            Key::Given(key) => key.clone(),
            Key::Variable(name) => {
                env::var(name).ok().filter(|key| !key.trim().is_empty()).ok_or_else(|| {
                    Error::other(format!(
                        "the model has no API key. Set {name}, or call `Provider::key`"
                    ))
                })?
            }
        };
        Ok(key.trim().to_owned())
    }

    /// Appends `path` to the base URL, and keeps any query string that the URL has.
    pub(super) fn endpoint(&self, path: &str) -> Result<Url> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            Error::other(
                "the model's base URL is not valid. It must start with http:// or https://",
            )
        })?;

        // People often paste the whole endpoint from their server's documentation.
        let base = url.path().trim_end_matches('/');
        let base = base.strip_suffix(path).unwrap_or(base).to_owned();
        url.set_path(&format!("{base}{path}"));
        Ok(url)
    }

    fn is_at_openai(&self) -> bool {
        let Ok(url) = Url::parse(&self.url) else { return false };
        // Regional endpoints, such as eu.api.openai.com, are OpenAI's too.
        url.host_str()
            .is_some_and(|host| host == "api.openai.com" || host.ends_with(".api.openai.com"))
    }
}
