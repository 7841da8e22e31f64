//! Describes the app's HTTP routes as an OpenAPI 3.1 document.

use serde_json::{Map, Value, json};

use super::{Route, routes};
use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::core::effect::EffectKind;

/// The error responses: each status, its name under `components/responses`, and its description.
const ERRORS: [(&str, &str, &str); 13] = [
    ("400", "Unreadable", "The input or the idempotency key cannot be read."),
    ("401", "Unauthenticated", "The request has no session and no valid token."),
    (
        "403",
        "Denied",
        "The caller may not do this, or with the code `csrf`, the request may be forged.",
    ),
    ("404", "NotFound", "The action, the tenant or a record is missing or hidden."),
    ("408", "TooSlow", "The body took too long to arrive."),
    (
        "409",
        "Refused",
        "The action refused, or an earlier call with this idempotency key has no known outcome.",
    ),
    ("413", "TooLarge", "The input is past a limit."),
    ("415", "UnsupportedMediaType", "The body is not JSON or a form, in UTF-8."),
    (
        "422",
        "Invalid",
        "The input is invalid, a field was refused, or the idempotency key was used for other input.",
    ),
    ("428", "KeyRequired", "The action needs an idempotency key."),
    ("500", "Failed", "Something went wrong on the server."),
    ("503", "Overloaded", "The server is too busy, and has done nothing."),
    ("4XX", "RefusedOtherwise", "The action refused with a status of its own."),
];

/// Builds the whole OpenAPI document.
pub(crate) fn openapi<A: App>(app: &CheckedApp<A>) -> Value {
    let mut paths = json!({});
    for route in routes(app) {
        paths[route.path.replace("{*", "{")][route.method.as_str().to_ascii_lowercase()] =
            operation(&route, !app.http_settings().origin_check_alone);
    }

    let error = |(_, name, description): (&str, &str, &str)| {
        (name.to_owned(), response(description, json!({ "$ref": "#/components/schemas/Error" })))
    };
    json!({
        "openapi": "3.1.0",
        "info": { "title": app.runtime.name, "version": "1" },
        "servers": [{ "url": app.http_settings().public_url.as_deref().unwrap_or("/") }],
        "paths": paths,
        "components": {
            "schemas": { "Error": error_schema() },
            "responses": Map::from_iter(ERRORS.map(error)),
            "securitySchemes": {
                "token": { "type": "http", "scheme": "bearer" },
                "session": { "type": "apiKey", "in": "cookie", "name": app.http_settings().session_cookie.as_deref().unwrap_or("session") },
                "csrf": { "type": "apiKey", "in": "header", "name": "X-XSRF-TOKEN", "description": "The value of the XSRF-TOKEN cookie." },
            },
        },
    })
}

/// Builds the Operation Object for one route. `has_csrf_tokens` says whether a session must send a
/// CSRF token.
fn operation<A: App>(route: &Route<'_, A>, has_csrf_tokens: bool) -> Value {
    let entry = route.entry;
    let input = route.input();
    let is_safe = route.method.is_safe();
    let requires_idempotency_key = entry.declaration.requires_idempotency_key;

    let mut success = response("Done.", route.output());
    if entry.output.is_table() {
        success["content"]["text/csv"] = json!({ "schema": { "type": "string" } });
    }

    let errors =
        ERRORS.into_iter().filter(|(status, ..)| *status != "428" || requires_idempotency_key);
    let errors = errors.map(|(status, name, _)| {
        (status.to_owned(), json!({ "$ref": format!("#/components/responses/{name}") }))
    });

    let session = if is_safe || !has_csrf_tokens {
        json!({ "session": [] })
    } else {
        json!({ "session": [], "csrf": [] })
    };
    let anonymous = (route.is_mounted && entry.declaration.admits_guests).then(|| json!({}));

    let mut operation = json!({
        "operationId": route.id,
        "tags": [entry.effect.as_str()],
        "parameters": parameters(route, &input),
        "security": Vec::from_iter([json!({ "token": [] }), session].into_iter().chain(anonymous)),
        "responses": Map::from_iter([("200".to_owned(), success)].into_iter().chain(errors)),
    });
    if let Some(description) = &entry.input.description {
        operation["summary"] = description.lines().next().into();
        operation["description"] = description.as_str().into();
    }

    if !is_safe {
        let media =
            if entry.input.shape.has_file() { "multipart/form-data" } else { "application/json" };
        operation["requestBody"] = json!({ "required": !required(&input).is_empty(), "content": { media: { "schema": input } } });
    }
    operation
}

/// Lists a route's parameters: those in the path, the input fields if they go in the query string,
/// and the `Idempotency-Key` header unless the action is a Read.
fn parameters<A: App>(route: &Route<'_, A>, input: &Value) -> Vec<Value> {
    let in_path = route.parameters().into_iter().map(|name| {
        let field = route.entry.input.advertised.get("properties").and_then(|fields| fields.get(name));
        json!({ "name": name, "in": "path", "required": true, "schema": field.unwrap_or(&json!({ "type": "string" })) })
    });

    let fields = input["properties"].as_object().filter(|_| route.method.is_safe());
    let in_query = fields.into_iter().flatten().map(|(name, schema)| {
        let style = if schema["type"] == "object" { "deepObject" } else { "form" };
        let is_required = required(input).iter().any(|it| it == name);
        json!({ "name": name, "in": "query", "required": is_required, "style": style, "explode": true, "schema": schema })
    });

    let key = (route.entry.effect != EffectKind::Read).then(|| {
        json!({
            "name": "Idempotency-Key",
            "in": "header",
            "required": route.entry.declaration.requires_idempotency_key,
            "description": "A repeat under the same key runs nothing, and gets the first reply.",
            "schema": { "type": "string", "minLength": 1, "maxLength": 255 },
        })
    });

    in_path.chain(in_query).chain(key).collect()
}

/// Returns the names of an object schema's required fields.
fn required(schema: &Value) -> &[Value] {
    schema["required"].as_array().map_or(&[], Vec::as_slice)
}

/// Builds a Response Object for a JSON body with this schema.
fn response(description: &str, schema: Value) -> Value {
    json!({
        "description": description,
        "headers": { "X-Request-Id": { "required": true, "schema": { "type": "string", "format": "uuid" } } },
        "content": { "application/json": { "schema": schema } },
    })
}

/// Returns the schema of the JSON body that every error has.
fn error_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "message": { "type": "string", "description": "A sentence for a person, in their language." },
            "code": { "type": "string", "description": "A stable word for programs." },
            "errors": {
                "type": "object",
                "description": "The messages for each field, by its dotted path.",
                "additionalProperties": { "type": "array", "items": { "type": "string" } },
            },
            "details": { "description": "What a refusal adds." },
            "listing": { "type": "string", "description": "The records that a refusal names." },
        },
        "required": ["message", "code"],
    })
}
