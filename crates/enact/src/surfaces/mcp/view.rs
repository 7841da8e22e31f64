//! The MCP Apps view that draws a table inside the client. The view is the server's only resource.

use rmcp::model::{ErrorCode, ErrorData, MetaObject, ServerCapabilities};
use serde_json::{Map, Value, json};

use super::message::{Lifecycle, Params};

const URI: &str = "ui://enact/table.html";
const MEDIA_TYPE: &str = "text/html;profile=mcp-app";
const PAGE: &str = concat!(
    "<!doctype html>\n<html>\n<meta charset=\"utf-8\">\n<title>Table</title>\n<style>\n",
    include_str!("../../../assets/table.css"),
    "</style>\n<body><main></main><script>\n",
    include_str!("../../../assets/table.js"),
    include_str!("../../../assets/view.js"),
    "</script></body>\n</html>\n",
);

/// Adds resources and the MCP Apps extension to the server's capabilities.
pub(super) fn add_capabilities(capabilities: &mut ServerCapabilities) {
    capabilities.resources = Some(Default::default());
    capabilities.extensions = Some([("io.modelcontextprotocol/ui".to_owned(), Map::new())].into());
}

/// Returns the `_meta` that links a tool to the view, for a tool whose output is a table.
pub(super) fn tool_meta() -> MetaObject {
    let mut meta = MetaObject::default();
    meta.insert("ui".to_owned(), json!({ "resourceUri": URI }));
    meta
}

/// Returns the result of a `resources/…` method, or `None` if the view does not handle `method`.
pub(super) fn handle_resource_method(
    method: &str,
    params: &Params<'_>,
    lifecycle: Lifecycle,
) -> Option<Result<Value, ErrorData>> {
    Some(Ok(match method {
        "resources/list" => {
            let description = "Draws a tool's table and its chart.";
            json!({ "resources": [{ "uri": URI, "name": "table", "description": description, "mimeType": MEDIA_TYPE }] })
        }
        "resources/templates/list" => json!({ "resourceTemplates": [] }),
        "resources/read" if params.uri.as_deref() == Some(URI) => {
            let meta = json!({ "ui": { "prefersBorder": true } });
            json!({ "contents": [{ "uri": URI, "mimeType": MEDIA_TYPE, "text": PAGE, "_meta": meta }] })
        }
        "resources/read" => {
            let code = match lifecycle {
                Lifecycle::Handshake => ErrorCode::RESOURCE_NOT_FOUND,
                Lifecycle::Stateless => ErrorCode::INVALID_PARAMS,
            };
            return Some(Err(ErrorData::new(
                code,
                "Resource not found",
                Some(json!({ "uri": params.uri })),
            )));
        }
        _ => return None,
    }))
}
