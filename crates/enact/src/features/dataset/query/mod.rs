//! A query to a dataset, from the JSON that a caller sends to a valid query in which every name has
//! been looked up.

pub(crate) mod drill_down;
mod field_errors;
pub(crate) mod filter;
pub(crate) mod input;
pub(crate) mod question;
pub(crate) mod resolved;
pub(crate) mod schema;
pub(crate) mod timeframe;
