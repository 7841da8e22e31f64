//! Records how many tokens agents use, and limits that with budgets.
//!
//! Only the cleanup is in a build that has no agents. Such a build can share a database with one
//! that has them, and must be able to erase a user from it.

#[cfg(feature = "agents")]
pub(crate) mod budget;
mod cleanup;
#[cfg(all(feature = "agents", feature = "cli"))]
pub(crate) mod command;
#[cfg(feature = "agents")]
pub(crate) mod query;
#[cfg(feature = "agents")]
pub(crate) mod recording;
#[cfg(feature = "agents")]
mod store;
mod table;

use crate::core::app::App;
use crate::core::builder::Builder;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(cleanup::CleanupExtension);
    #[cfg(feature = "agents")]
    builder.extensions.install(recording::RecordingExtension::<A>::off());
}
