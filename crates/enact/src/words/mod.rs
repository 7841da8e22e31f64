//! The lowest layer: sentences, outcomes and the small checked types that the rest is written in.

pub(crate) mod app_key;
pub(crate) mod call_error;
pub(crate) mod clock;
pub(crate) mod environment;
pub(crate) mod error;
pub(crate) mod json_text;
pub(crate) mod key_pattern;
pub(crate) mod key_trouble;
pub(crate) mod limits;
pub(crate) mod lines;
pub(crate) mod link;
pub(crate) mod locale;
pub(crate) mod refusal;
pub(crate) mod sealer;
pub(crate) mod secret;
pub(crate) mod sentence;
pub(crate) mod setup_error;
pub(crate) mod shorten;
pub(crate) mod steering;
pub(crate) mod suggestion;
pub(crate) mod unreadable;
pub(crate) mod violation;
