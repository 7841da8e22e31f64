//! Small types and functions for handling text that comes from users or goes to them.

pub(crate) mod control_characters;
pub(crate) mod json_text;
pub(crate) mod key_pattern;
pub(crate) mod link;
pub(crate) mod shorten;
pub(crate) mod suggestion;
