//! The two fields through which an action pages a list. Every surface relies on their names.

use serde::Deserialize;
use serde_json::Value;

use super::{Object, mark};
use crate::base::text::json_text::JsonText;

/// The input field in which a caller asks for a later page.
pub(crate) const CURSOR: &str = "cursor";
/// The output field that has the cursor of the next page, or null on the last page.
pub(crate) const NEXT_CURSOR: &str = "next_cursor";

/// Returns the names of the top-level fields that are cursors, in a schema that still has its marks.
pub(super) fn cursor_fields(root: &Object) -> Vec<String> {
    let is_cursor = |schema: &Value| {
        let branches = schema["anyOf"].as_array().into_iter().flatten();
        branches.chain([schema]).any(|schema| schema.get(mark::CURSOR).is_some())
    };

    let fields = root.get("properties").and_then(Value::as_object).into_iter().flatten();
    fields.filter(|(_, schema)| is_cursor(schema)).map(|(name, _)| name.clone()).collect()
}

/// Returns the cursor in a page's JSON, or `None` on the last page.
pub(crate) fn next_cursor(page: &JsonText) -> Option<String> {
    #[derive(Deserialize)]
    struct Page {
        next_cursor: Option<String>,
    }

    serde_json::from_str::<Page>(page.get()).ok()?.next_cursor
}
