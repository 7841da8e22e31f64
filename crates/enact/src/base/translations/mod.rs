//! Translatable messages, and the choice of a language for each caller.

pub(crate) mod locale;
pub(crate) mod localizer;
pub(crate) mod sentence;
