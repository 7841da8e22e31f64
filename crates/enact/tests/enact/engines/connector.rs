//! Test fixtures for OAuth: a desk that has OAuth enabled, and a client that connects to it.

use std::collections::HashMap;

use enact::http::Http;
use enact::mcp::{Mcp, OAuth};
use serde_json::{Value, json};
use url::form_urlencoded::{Serializer, parse};

use super::desk::*;
use crate::requests::{TestRequest, TestResponse, get, post, rpc};

pub const ACMES: &str = "/mcp/t/acme";
pub const REDIRECT: &str = "https://client.test/callback";
/// The example PKCE verifier from RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
pub const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/// Parameters that override the default ones. A parameter with an empty value is left out.
pub type Changes<'a> = &'a [(&'a str, &'a str)];

pub struct Connector<'a> {
    pub desk: &'a Running,
    pub id: String,
    /// The client secret, which is empty for a public client.
    pub secret: String,
    pub user: User,
    pub host: &'a str,
}

#[derive(Debug)]
pub struct Pair {
    pub access: String,
    pub refresh: String,
}

pub async fn with_oauth() -> Running {
    with_mcp(Mcp::new().oauth(OAuth::new())).await
}

pub async fn with_mcp(mcp: Mcp) -> Running {
    let http = Http::new().sign_in_page("/login");
    start_with(move |builder| builder.name("Desk").http(http.clone()).mcp(mcp.clone())).await
}

pub fn registration(metadata: Value) -> TestRequest {
    post("/oauth/register").json(metadata)
}

/// Sends `tools/list`, and returns the HTTP status and the names of the tools.
pub async fn tools(desk: &Running, path: &str, token: &str) -> (u16, String) {
    let answer = rpc(path, "tools/list", json!({})).bearer(token).to(&desk.router).await;
    (
        answer.status,
        if answer.status == 200 { answer.tool_names().join(" ") } else { String::new() },
    )
}

pub async fn opens(desk: &Running, pair: &Pair) -> bool {
    tools(desk, ACMES, &pair.access).await.1.contains("list-notes")
}

fn encoded(usual: Changes<'_>, changes: Changes<'_>) -> String {
    let kept = usual.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    Serializer::new(String::new())
        .extend_pairs(kept.chain(changes).filter(|it| !it.1.is_empty()))
        .finish()
}

/// Returns the query parameters of the redirect back to the client.
#[track_caller]
pub fn sent_back(answer: &TestResponse) -> HashMap<String, String> {
    let (_, query) =
        answer.header("location").split_once('?').unwrap_or_else(|| panic!("{answer:?}"));
    parse(query.as_bytes()).into_owned().collect()
}

#[track_caller]
pub fn pair_of(answer: TestResponse) -> Pair {
    let token =
        |name: &str| answer.json[name].as_str().unwrap_or_else(|| panic!("{answer:?}")).to_owned();
    Pair { access: token("access_token"), refresh: token("refresh_token") }
}

pub fn error_of(answer: &TestResponse) -> (u16, &str) {
    (answer.status, answer.json["error"].as_str().unwrap_or(""))
}

impl<'a> Connector<'a> {
    pub async fn register(desk: &'a Running) -> Self {
        Self::register_as(desk, json!({ "client_name": "Helper", "redirect_uris": [REDIRECT] }))
            .await
    }

    pub async fn register_as(desk: &'a Running, metadata: Value) -> Self {
        let registered = registration(metadata).to(&desk.router).await;
        assert_eq!(registered.status, 201, "{registered:?}");
        let secret = registered.json["client_secret"].as_str().unwrap_or_default().to_owned();
        Self { secret, ..Self::known_as(desk, registered.json["client_id"].as_str().unwrap()) }
    }

    pub async fn register_with_a_secret(desk: &'a Running) -> Self {
        let metadata = json!({ "redirect_uris": [REDIRECT], "token_endpoint_auth_method": "client_secret_post" });
        Self::register_as(desk, metadata).await
    }

    pub fn known_as(desk: &'a Running, id: &str) -> Self {
        Self { desk, id: id.to_owned(), secret: String::new(), user: EDITOR, host: "localhost" }
    }

    pub fn authorization(&self, changes: Changes<'_>) -> TestRequest {
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", REDIRECT),
            ("state", "a b&c"),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("resource", "http://localhost/mcp/t/acme"),
        ];
        get(&format!("/oauth/authorize?{}", encoded(&usual, changes))).header("host", self.host)
    }

    pub async fn ask(&self, changes: Changes<'_>) -> TestResponse {
        self.desk.signed_in(self.user, self.authorization(changes)).to(&self.desk.router).await
    }

    /// Builds the request that a browser sends when the user submits the consent page.
    pub fn form(&self, page: &TestResponse, decision: &str) -> TestRequest {
        self.form_with(page, &[("decision", decision)])
    }

    pub fn form_with(&self, page: &TestResponse, filled_in: Changes<'_>) -> TestRequest {
        let field = |name: &str| {
            let value = page.text.split(&format!(r#"name="{name}" value=""#)).nth(1);
            value.unwrap_or_else(|| panic!("{page:?}")).split('"').next().unwrap()
        };
        let fields = [("_token", field("_token")), ("request", field("request"))];
        let form = post("/oauth/authorize").form(encoded(&fields, filled_in));
        form.header("cookie", &format!("user={}", self.user.id)).header("host", self.host)
    }

    /// Presses a button of the consent page. Unlike a script, a browser sends the form to the URL
    /// that the page names, and asks for HTML.
    pub fn pressing(&self, page: &TestResponse, filled_in: Changes<'_>) -> TestRequest {
        let action = page.text.split(r#" action=""#).nth(1).unwrap().split('"').next().unwrap();
        let form = self.form_with(page, filled_in).path(&action.replace("&#38;", "&"));
        form.header("accept", "text/html")
    }

    pub async fn press(&self, page: &TestResponse, decision: &str) -> TestResponse {
        self.pressing(page, &[("decision", decision)]).to(&self.desk.router).await
    }

    pub async fn answer(&self, page: &TestResponse, decision: &str) -> TestResponse {
        self.form(page, decision).to(&self.desk.router).await
    }

    pub async fn code(&self, changes: Changes<'_>) -> String {
        sent_back(&self.answer(&self.ask(changes).await, "allow").await)["code"].clone()
    }

    pub fn exchanging(&self, code: &str, changes: Changes<'_>) -> TestRequest {
        let usual =
            [("grant_type", "authorization_code"), ("code", code), ("code_verifier", VERIFIER)];
        self.request("/oauth/token", &usual, changes)
    }

    pub async fn exchange(&self, code: &str, changes: Changes<'_>) -> TestResponse {
        self.exchanging(code, changes).to(&self.desk.router).await
    }

    pub async fn connect(&self, changes: Changes<'_>) -> Pair {
        pair_of(self.exchange(&self.code(changes).await, &[]).await)
    }

    pub fn refreshing(&self, pair: &Pair, changes: Changes<'_>) -> TestRequest {
        let usual = [("grant_type", "refresh_token"), ("refresh_token", &pair.refresh)];
        self.request("/oauth/token", &usual, changes)
    }

    pub async fn refresh(&self, pair: &Pair, changes: Changes<'_>) -> TestResponse {
        self.refreshing(pair, changes).to(&self.desk.router).await
    }

    pub async fn revoke(&self, token: &str) -> TestResponse {
        self.request("/oauth/revoke", &[("token", token)], &[]).to(&self.desk.router).await
    }

    fn request(&self, path: &str, usual: Changes<'_>, changes: Changes<'_>) -> TestRequest {
        let credentials = [("client_id", self.id.as_str()), ("client_secret", &self.secret)];
        let form = encoded(&[usual, &credentials].concat(), changes);
        post(path).header("host", self.host).form(form)
    }
}
