//! Tests the MCP tools whose calls the user approves in a browser.

use enact::Grants;

use super::*;
use crate::requests::{rpc, tool_call};

const ENDPOINT: &str = "/mcp/t/acme";

/// An MCP client of the editor.
struct Client<'a> {
    office: &'a Office,
    token: String,
}

impl<'a> Client<'a> {
    async fn with(office: &'a Office, abilities: &[&str]) -> Self {
        Self { office, token: office.token(&EDITOR, Grants::parse(abilities).unwrap()).await }
    }

    /// Calls a tool as a client without elicitation, and returns the text that its model reads.
    async fn call(&self, name: &str, arguments: Value) -> String {
        let call = tool_call(ENDPOINT, name, arguments).bearer(&self.token);
        call.to(&self.office.router).await.tool_text().to_owned()
    }

    /// Calls `shred` as a client that can open URLs. `retry` has an earlier result and the answer to it.
    async fn shred(&self, project: i64, retry: Option<(&Value, &str)>) -> Value {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "url": {} } },
        });
        let mut params =
            json!({ "name": "shred", "arguments": { "project": project }, "_meta": meta });
        if let Some((earlier, action)) = retry {
            params["requestState"] = earlier["requestState"].clone();
            params["inputResponses"] = json!({ "approval": { "action": action } });
        }

        let call = rpc(ENDPOINT, "tools/call", params).header("mcp-protocol-version", "2026-07-28");
        let call = call.header("mcp-method", "tools/call").header("mcp-name", "shred");
        call.bearer(&self.token).to(&self.office.router).await.json["result"].clone()
    }
}

fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{result}"))
}

#[tokio::test]
async fn such_a_tool_exists_only_for_a_token_that_names_it_or_its_scope() {
    let office = office().await;
    let every_effect =
        ["actions:read", "actions:write", "actions:destructive", "actions:external", "*"];

    for (abilities, expected) in [
        (&every_effect[..], &[][..]),
        (&["projects:shred"], &["shred"]),
        (&["action:wire", "action:tip"], &["tip", "wire"]),
        // These actions have a card, and are exposed everywhere else, but have not opted in.
        (&["action:drop-project", "action:send-mail"], &[]),
    ] {
        let client = Client::with(&office, abilities).await;
        let listed =
            rpc(ENDPOINT, "tools/list", json!({})).bearer(&client.token).to(&office.router).await;

        for name in ["drop-project", "send-mail", "shred", "tip", "wire"] {
            assert_eq!(listed.tool_names().contains(&name), expected.contains(&name), "{name}");

            let called =
                tool_call(ENDPOINT, name, json!({})).bearer(&client.token).to(&office.router).await;
            assert_eq!(
                called.json["error"]["message"] != "Unknown tool",
                expected.contains(&name),
                "{name}"
            );
        }
    }
}

#[tokio::test]
async fn a_client_without_url_elicitation_gets_the_link_and_its_repeat_gets_the_result() {
    let office = office().await;
    let client = Client::with(&office, &["projects:shred"]).await;
    let shred = || client.call("shred", json!({ "project": 10 }));

    let asked = shred().await;
    let [id] = office.inbox(EDITOR).await.try_into().unwrap();
    assert!(asked.starts_with("Nothing has run yet."), "{asked}");
    assert!(asked.contains(&format!(" {}\n", page_of(id))), "{asked}");
    assert_eq!(shred().await, asked);
    assert!(office.ran().is_empty());

    // Neither the token that asked nor a colleague can answer for the user.
    assert_eq!(answer_to(id, true).bearer(&client.token).to(&office.router).await.status, 403);
    assert_eq!(office.send(BOSS, answer_to(id, true)).await.status, 404);

    office.approve(EDITOR, id).await.unwrap();
    assert_eq!(office.ran(), ["shred site"]);
    assert!(shred().await.starts_with("Done. This is the outcome of the approval request"));
    assert_eq!(shred().await, "Not done. It was not found.");

    let read = get(&format!("{INBOX}/{id}")).bearer(&client.token).to(&office.router).await;
    assert!(read.status == 200 && !read.text.contains("private"), "{read:?}");

    let entry = &office.actions().journal().newest(1).await.unwrap()[0];
    assert_eq!(
        (entry.surface().as_str(), entry.actor(), entry.approver()),
        ("mcp", Some("1"), Some("1"))
    );
    assert!(entry.is_model_driven() && entry.is_confirmed() && entry.credential_id().is_some());
}

#[tokio::test]
async fn an_outcome_is_given_once_and_the_same_call_after_that_is_asked_about_again() {
    let office = office().await;
    let client = Client::with(&office, &["money:pay"]).await;
    let wire = || client.call("wire", json!({ "amount": 5 }));

    wire().await;
    office.decline(EDITOR, office.inbox(EDITOR).await[0]).await.unwrap();
    assert!(wire().await.starts_with("Not done. The request was declined"));

    for _operation in 0..2 {
        assert!(wire().await.starts_with("Nothing has run yet."));
        office.approve(EDITOR, office.inbox(EDITOR).await[0]).await.unwrap();
        assert!(wire().await.starts_with("Done."));
    }
    assert_eq!(office.ran(), ["wire 5", "wire 5"]);

    // The user is at the client, so the request waits only as long as a card does.
    wire().await;
    office.advance(Duration::from_mins(30));
    assert!(office.inbox(EDITOR).await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_with_url_elicitation_is_sent_to_the_page_and_its_retry_gets_the_result() {
    let office = office().await;
    let client = Client::with(&office, &["projects:shred"]).await;

    let asked = client.shred(10, None).await;
    let [id] = office.inbox(EDITOR).await.try_into().unwrap();
    let elicitation = &asked["inputRequests"]["approval"]["params"];
    assert_eq!([&asked["resultType"], &elicitation["mode"]], ["input_required", "url"]);
    assert_eq!(elicitation["url"], page_of(id));

    // The retry arrives while the user is still reading the page.
    let read_and_approve = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        assert!(office.ran().is_empty());
        office.approve(EDITOR, id).await.unwrap();
    };
    let (result, ()) = tokio::join!(client.shred(10, Some((&asked, "accept"))), read_and_approve);
    assert!(text_of(&result).starts_with("Done.") && result["isError"] == false, "{result}");

    // A retry whose response was lost gets the result again.
    assert_eq!(client.shred(10, Some((&asked, "accept"))).await, result);
    assert_eq!(office.ran(), ["shred site"]);

    // The state is for this call and this token only.
    assert_eq!(client.shred(11, Some((&asked, "accept"))).await["resultType"], "input_required");
    let another = Client::with(&office, &["projects:shred"]).await;
    assert_eq!(
        text_of(&another.shred(10, Some((&asked, "accept"))).await),
        "Not done. It was not found."
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_clients_response_to_the_elicitation_decides_nothing() {
    let office = office().await;
    let client = Client::with(&office, &["projects:shred"]).await;
    let asked = client.shred(10, None).await;

    let let_time_pass = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            office.advance(Duration::from_secs(20));
        }
    };
    let accepted = tokio::select! {
        result = client.shred(10, Some((&asked, "accept"))) => result,
        never = let_time_pass => never,
    };
    let declined = client.shred(10, Some((&asked, "decline"))).await;

    for result in [accepted, declined] {
        assert!(text_of(&result).starts_with("Nothing has run yet.") && result["isError"] == true);
    }
    assert_eq!((office.ran(), office.inbox(EDITOR).await.len()), (vec![], 1));
}

#[tokio::test]
async fn a_write_waits_only_when_its_card_is_due_and_runs_only_with_the_input_that_was_approved() {
    let office = office().await;
    let client = Client::with(&office, &["action:tip"]).await;
    let tip = |times: i64| client.call("tip", json!({ "times": times }));

    assert_eq!(tip(5).await, "Done.\n---\n5");
    assert!(tip(6).await.starts_with("Nothing has run yet."));
    office.approve(EDITOR, office.inbox(EDITOR).await[0]).await.unwrap();
    assert!(tip(6).await.ends_with("\n---\n6"));

    // The card would be the same, but `from_model` would now give another amount.
    tip(7).await;
    office.execute("update counters set total = 99").await;
    let request = office.approve(EDITOR, office.inbox(EDITOR).await[0]).await.unwrap();
    assert_eq!(request.error().unwrap().code(), "card-changed");
    assert_eq!(office.ran(), ["tip 5", "tip 6"]);
}

#[tokio::test]
async fn one_request_waits_first_for_the_user_and_then_for_a_second_person() {
    let office = office().await;
    let client = Client::with(&office, &["projects:shred", "money:pay"]).await;

    for (name, arguments) in
        [("shred", json!({ "project": 11 })), ("wire", json!({ "amount": 2_000 }))]
    {
        let call = || client.call(name, arguments.clone());
        call().await;
        let [id] = office.inbox(EDITOR).await.try_into().unwrap();
        assert!(office.inbox(BOSS).await.is_empty());

        // A repeat of the user's confirmation does not count as the second person's approval.
        for _repeat in 0..2 {
            let request = office.approve(EDITOR, id).await.unwrap();
            assert!(request.is_for_second_person() && request.state().as_str() == "pending");
        }
        assert!(call().await.contains("Another person must first approve"));
        assert_eq!((office.inbox(BOSS).await, office.ran()), (vec![id], vec![]));

        office.advance(DAY);
        office.approve(BOSS, id).await.unwrap();
        assert!(call().await.starts_with("Done."));
        assert_eq!(office.ran().len(), 1);

        let entry = &office.actions().journal().newest(1).await.unwrap()[0];
        assert!(entry.is_confirmed() && entry.approver() == Some("4"));
    }

    let announced = office.announced().await;
    assert_eq!(
        announced.iter().map(ApprovalRequest::is_for_second_person).collect::<Vec<_>>(),
        [false, true, false, true]
    );
}
