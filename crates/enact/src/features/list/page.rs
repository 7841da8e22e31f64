//! [`Page`], the usual output of an action that lists records.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Cursor;

/// One page of a list, with the cursor of the next page. [`List`](crate::List) has an example.
///
/// Its JSON is `{"items": […], "next_cursor": "…"}`. To give the items another name, or to add a
/// field such as a total, return a struct of your own that has the field
/// `next_cursor: Option<Cursor>`. Models, the command line and the npm package treat it in the same
/// way.
#[doc(alias = "pagination")]
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "{T}Page", description = "One page of a list.")]
#[non_exhaustive]
pub struct Page<T> {
    /// The items on this page.
    pub items: Vec<T>,
    /// The `cursor` that gives the next page. The last page has none.
    pub next_cursor: Option<Cursor>,
}

impl<T> Page<T> {
    /// Creates a page from its items and the cursor of the next page.
    pub fn new(items: Vec<T>, next_cursor: Option<Cursor>) -> Self {
        Self { items, next_cursor }
    }

    /// Converts each item, for example from a database row to the type that callers may see.
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page::new(self.items.into_iter().map(convert).collect(), self.next_cursor)
    }
}
