//! The change feed, which tells open pages which of their data is out of date.
//!
//! Each completed write records in the journal the keys that it invalidates. The feed reads those
//! keys back from the journal, so it has no table of its own.

pub(crate) mod invalidate;
#[cfg(feature = "http")]
pub(crate) mod position;
#[cfg(feature = "http")]
mod reader;
#[cfg(feature = "http")]
mod route;
#[cfg(feature = "http")]
mod tail;

use futures_util::future::BoxFuture;

use crate::base::error::Result;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::cleanup::{DataOwner, Removed};
use crate::core::extension::Extension;
use crate::core::runtime::Runtime;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(FeedExtension);
    #[cfg(feature = "http")]
    route::install(builder);
}

/// Keeps open pages up to date when a user's journal entries are erased.
struct FeedExtension;

impl<A: App> Extension<A> for FeedExtension {
    fn forget<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        owner: &'a DataOwner,
        _: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            // An erased tenant has no open pages left to notify.
            if let DataOwner::User(_) = owner {
                invalidate::replace_recent_entries(runtime, owner.rows()).await?;
            }
            Ok(())
        })
    }
}
