//! Code that all commands share: safe output to a terminal, and flags that name a user or a tenant.

pub(crate) mod credential;
pub(crate) mod lookup;
pub(crate) mod output;
