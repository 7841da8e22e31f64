//! Builds HTTP and MCP requests, and sends them straight to a router without a socket.

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Request};
use axum::response::Response;
use serde_json::{Value, json};
use tower::ServiceExt;

pub struct TestRequest(Request<Body>);

#[derive(Debug)]
pub struct TestResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

pub fn request(method: &str, path: &str) -> TestRequest {
    let request = Request::builder().method(method).uri(path).header("host", "localhost");
    TestRequest(request.body(Body::empty()).unwrap())
}

pub fn post(path: &str) -> TestRequest {
    request("POST", path)
}

pub fn get(path: &str) -> TestRequest {
    request("GET", path)
}

/// Builds an MCP request for the older protocol versions, in which a client sends `initialize`.
pub fn rpc(path: &str, method: &str, params: Value) -> TestRequest {
    post(path)
        .header("mcp-protocol-version", "2025-11-25")
        .json(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
}

pub fn tool_call(path: &str, name: &str, arguments: Value) -> TestRequest {
    rpc(path, "tools/call", json!({ "name": name, "arguments": arguments }))
}

impl TestRequest {
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().insert(name, HeaderValue::from_str(value).unwrap());
        self
    }

    pub fn extension(mut self, value: impl Clone + Send + Sync + 'static) -> Self {
        self.0.extensions_mut().insert(value);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.headers_mut().remove(name);
        self
    }

    pub fn path(mut self, path: &str) -> Self {
        *self.0.uri_mut() = path.parse().unwrap();
        self
    }

    pub fn with_a_trailing_slash(mut self) -> Self {
        let uri = self.0.uri();
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        *self.0.uri_mut() = format!("{}/{query}", uri.path()).parse().unwrap();
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn body(mut self, content_type: &str, body: impl Into<Body>) -> Self {
        *self.0.body_mut() = body.into();
        self.header("content-type", content_type)
    }

    pub fn json(self, json: Value) -> Self {
        self.body("application/json", json.to_string())
    }

    pub fn form(self, form: impl Into<Body>) -> Self {
        self.body("application/x-www-form-urlencoded", form)
    }

    /// Sets a multipart body. Each part is given as the text that follows `form-data; ` in its
    /// header, and its content.
    pub fn multipart(self, parts: &[(&str, &[u8])]) -> Self {
        let mut body = Vec::new();
        for (disposition, content) in parts {
            let head = format!("--edge\r\nContent-Disposition: form-data; {disposition}\r\n\r\n");
            body.extend([head.as_bytes(), content, b"\r\n"].concat());
        }
        body.extend(b"--edge--\r\n");
        self.body("multipart/form-data; boundary=edge", body)
    }

    pub async fn to(self, router: &Router) -> TestResponse {
        TestResponse::of(self.begin(router).await).await
    }

    /// Sends the request, and returns the response without reading its body.
    pub async fn begin(self, router: &Router) -> Response {
        router.clone().oneshot(self.0).await.unwrap()
    }
}

impl TestResponse {
    pub async fn of(response: Response) -> Self {
        let (head, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let text = String::from_utf8(bytes.into()).unwrap();
        let json = serde_json::from_str(&text).unwrap_or_default();
        TestResponse { status: head.status.as_u16(), headers: head.headers, text, json }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Returns the HTTP status and the error code.
    pub fn code(&self) -> (u16, &str) {
        let code = self.json["code"].as_str().or(self.json["error"]["data"]["code"].as_str());
        (self.status, code.unwrap_or(""))
    }

    /// Returns everything that the client receives, except for the request id.
    pub fn visible(&self) -> (u16, HeaderMap, String) {
        let mut headers = self.headers.clone();
        assert!(headers.remove("x-request-id").is_some(), "{self:?}");
        (self.status, headers, self.text.clone())
    }

    /// Returns the text of a tool result, which is what a model reads.
    pub fn tool_text(&self) -> &str {
        let text = self.json["result"]["content"][0]["text"].as_str();
        text.unwrap_or_else(|| panic!("{self:?}"))
    }

    pub fn tool_names(&self) -> Vec<&str> {
        let tools = self.json["result"]["tools"].as_array().unwrap_or_else(|| panic!("{self:?}"));
        tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
    }
}
