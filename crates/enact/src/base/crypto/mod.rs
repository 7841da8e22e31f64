//! The app's key, encryption and signing with keys derived from it, and random secrets.

pub(crate) mod app_key;
pub(crate) mod cipher;
pub(crate) mod secret;
