//! Compares `tools/call` with an OAuth token against the same call with an API token.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use ureq::Agent;

use super::board::Board;
use super::load::Load;

/// The example PKCE verifier from RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

pub fn run() -> Result<()> {
    let board = Board::set_up(None)?;
    let server = board.serve()?;
    let url = format!("{}/mcp/t/acme", server.url);
    let tokens = [connect(&server.url, &url)?, board.token.clone()];
    let [oauth, plain] = Load::compare(tokens.map(|token| board.tool_call(&server, &token)))?;
    println!("\n| With an OAuth token, calls a second | With a plain one | Ratio |\n|---|---|---|");
    println!("| {} | {} | {} |", oauth.rate(), plain.rate(), oauth.over(&plain));
    Ok(())
}

/// Signs in, approves a new client, and returns its access token.
fn connect(origin: &str, resource: &str) -> Result<String> {
    let agent: Agent = Agent::config_builder().proxy(None).max_redirects(0).build().into();
    let post = |path: &str| agent.post(format!("{origin}{path}"));
    let member = |text: String, name: &str| -> Result<String> {
        Ok(serde_json::from_str::<Value>(&text)?[name].as_str().context(text)?.to_owned())
    };
    let metadata = json!({ "redirect_uris": ["http://127.0.0.1/callback"] }).to_string();
    let registered = post("/oauth/register").content_type("application/json").send(metadata)?;
    let client = member(registered.into_body().read_to_string()?, "client_id")?;

    let signed_in =
        post("/login").send_form([("email", "member@acme.test"), ("password", "password")])?;
    let cookies = signed_in.headers().get_all("set-cookie").iter();
    let cookies =
        cookies.filter_map(|it| it.to_str().ok()?.split(';').next()).collect::<Vec<_>>().join("; ");
    let asked = [
        ("response_type", "code"),
        ("client_id", &client),
        ("resource", resource),
        ("code_challenge", CHALLENGE),
        ("code_challenge_method", "S256"),
    ];
    let page = agent
        .get(format!("{origin}/oauth/authorize"))
        .query_pairs(asked)
        .header("cookie", &cookies)
        .call()?;
    let page = page.into_body().read_to_string()?;
    let field = |name: &str| between(&page, &format!(r#"name="{name}" value=""#), '"');
    let form =
        [("_token", field("_token")?), ("request", field("request")?), ("decision", "allow")];
    let allowed = post("/oauth/authorize").header("cookie", &cookies).send_form(form)?;

    let code = between(allowed.headers()["location"].to_str()?, "code=", '&')?;
    let form = [
        ("grant_type", "authorization_code"),
        ("client_id", &client),
        ("code", code),
        ("code_verifier", VERIFIER),
    ];
    member(post("/oauth/token").send_form(form)?.into_body().read_to_string()?, "access_token")
}

fn between<'a>(text: &'a str, before: &str, after: char) -> Result<&'a str> {
    let found = text.split_once(before).and_then(|(_, rest)| rest.split_once(after));
    Ok(found.with_context(|| format!("no `{before}` in {text}"))?.0)
}
