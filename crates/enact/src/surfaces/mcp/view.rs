//! The MCP Apps view that draws a table inside the client. It is the server's one resource.

use rmcp::model::{ErrorCode, ErrorData, MetaObject, ServerCapabilities};
use serde_json::{Map, Value, json};

use super::message::{Generation, Params};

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

pub(super) fn announce(capabilities: &mut ServerCapabilities) {
    capabilities.resources = Some(Default::default());
    capabilities.extensions = Some([("io.modelcontextprotocol/ui".to_owned(), Map::new())].into());
}

/// For the description of a tool that answers with a table.
pub(super) fn link() -> MetaObject {
    let mut meta = MetaObject::default();
    meta.insert("ui".to_owned(), json!({ "resourceUri": URI }));
    meta
}

/// The result of a method about resources.
pub(super) fn answer(
    method: &str,
    params: &Params<'_>,
    generation: Generation,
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
            let code = match generation {
                Generation::Initializing => ErrorCode::RESOURCE_NOT_FOUND,
                Generation::Stateless => ErrorCode::INVALID_PARAMS,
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
