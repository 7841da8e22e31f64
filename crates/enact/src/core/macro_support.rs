//! Functions that the code which `#[enact::action]` generates calls. They are not public API.

use std::future::{Ready, ready};

use crate::base::error::Result;

/// What an app's function for a setting such as `authorize` may return: a `Result<T>`, or a future
/// of one.
///
/// `Kind` only keeps the two implementations from overlapping.
#[diagnostic::on_unimplemented(
    message = "this function must return `Result<{T}>`, but it returns `{Self}`",
    label = "this must return `enact::Result<{T}>`",
    note = "the function may be `async`. To deny a call unless a condition holds, return `allow_if(condition)`"
)]
pub trait HookResult<T, Kind> {
    /// The future that gives the result.
    type Future: Future<Output = Result<T>>;

    /// Converts the return value into a future.
    fn into_future(self) -> Self::Future;
}

/// The `Kind` of a function that is not async.
#[derive(Debug)]
pub enum NotAsync {}

/// The `Kind` of an async function.
#[derive(Debug)]
pub enum Async {}

#[diagnostic::do_not_recommend]
impl<T> HookResult<T, NotAsync> for Result<T> {
    type Future = Ready<Self>;

    fn into_future(self) -> Ready<Self> {
        ready(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T, F: Future<Output = Result<T>>> HookResult<T, Async> for F {
    type Future = Self;

    fn into_future(self) -> Self {
        self
    }
}

/// Returns a future for the result of a function that may or may not be async.
pub fn finish<T, Kind, R: HookResult<T, Kind>>(returned: R) -> R::Future {
    returned.into_future()
}

/// Joins the lines of a doc comment, without the space that follows each `///`.
pub fn doc_comment(lines: &[&str]) -> String {
    let lines: Vec<&str> =
        lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    lines.join("\n")
}
