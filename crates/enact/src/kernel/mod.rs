//! What an app declares, who calls it, and the one pipeline between the two.

pub(crate) mod action;
pub(crate) mod app;
pub(crate) mod bounds;
pub(crate) mod caller;
pub(crate) mod card;
pub(crate) mod catalog;
pub(crate) mod claims;
pub(crate) mod cx;
pub(crate) mod declare;
pub(crate) mod effect;
pub(crate) mod event;
pub(crate) mod facts;
pub(crate) mod form;
pub(crate) mod frozen;
pub(crate) mod grants;
pub(crate) mod id;
pub(crate) mod job;
pub(crate) mod journal;
pub(crate) mod lanes;
pub(crate) mod pipeline;
pub(crate) mod reading;
pub(crate) mod rule;
pub(crate) mod runtime;
pub(crate) mod surface;
pub(crate) mod tenant;
pub(crate) mod tokens;
