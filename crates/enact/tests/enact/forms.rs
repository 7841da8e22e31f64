//! Tests the forms that ask the user for input that a model left out, in a copilot and over MCP.

use std::time::Duration;

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::assistant::*;
use crate::desk::*;
use crate::open_action;
use crate::requests::{post, tool_call};

pub fn fields(asked: &Parts) -> Value {
    asked.data("elicitation")[0]["params"]["requestedSchema"]["properties"].take()
}

#[tokio::test]
async fn a_form_asks_for_what_is_missing_or_wrong_and_a_complete_call_never_waits() {
    let desk = assisted().await;
    let asked = desk
        .asked_to("book", json!({ "seats": 99, "project": "many", "notes": "By the window" }))
        .await;
    assert_eq!(
        asked.data("elicitation"),
        [json!({
            "action": "book",
            "params": { "mode": "form", "message": "Desk: Which room?", "requestedSchema": {
                "type": "object",
                "properties": {
                    "title": { "type": "string", "maxLength": 20, "title": "Title", "description": "What it is for. See first." },
                    "seats": { "type": "integer", "minimum": 1, "maximum": 9, "title": "Seats", "default": 2 },
                    "project": { "type": "string", "oneOf": [{ "const": "10", "title": "Site" }, { "const": "30", "title": "Shop" }], "title": "Project" },
                    "notes": { "type": "string", "title": "Notes", "default": "By the window" },
                },
                "required": ["title", "seats"],
            } },
            "multiline": ["notes"],
            "labels": { "accept": "Send", "decline": "Decline", "cancel": "Cancel" },
        })]
    );
    assert_eq!(desk.tab(EDITOR).reload().await.data("elicitation"), asked.data("elicitation"));

    desk.model.calls("book", json!({ "title": "Tea", "seats": 1 })).says("Both.");
    let values = json!({ "title": "Lunch", "seats": "4", "project": "10" });
    let parts = desk.tab_elsewhere().post(answers([filled(&asked.id(), values)])).await.parts();
    assert!(parts.waiting().is_empty());
    assert_eq!(desk.ran(), ["book Lunch 4 Some(10) None", "book Tea 1 None None"]);
    assert_eq!(
        desk.results(),
        ["Done. The person filled in: title, seats, project.", "Booked Tea."]
    );
}

#[tokio::test]
async fn an_answer_is_validated_before_any_model_work_and_the_form_keeps_waiting() {
    let desk = assisted().await;
    let id = desk.asked_to("book", json!({ "seats": 3, "project": "x" })).await.id();
    let tab = desk.tab(EDITOR);
    for (values, field, message) in [
        (json!({}), "title", "This field is required."),
        (json!({ "title": "x".repeat(21) }), "title", "This must have at most 20 characters."),
        (json!({ "title": "taken" }), "title", "taken is taken."),
        (json!({ "title": "Tea", "project": 11 }), "project", "This must be one of: Site, Shop."),
    ] {
        let refused = tab.post(answers([filled(&id, values)])).await;
        assert_eq!((refused.status, &refused.json["errors"]), (422, &json!({ field: [message] })));
    }
    let good = answers([
        filled(&id, json!({ "title": "Tea", "seats": 9 })),
        filled(&id, json!({ "title": "Second" })),
    ]);
    let checked = tab
        .request("POST", "")
        .header("precognition", "true")
        .json(good.clone())
        .to(&desk.router)
        .await;
    assert_eq!((checked.status, desk.ran().len(), desk.model.take_prompts().len()), (204, 0, 1));

    desk.model.says("Booked.");
    tab.post(good.clone()).await.parts();
    assert_eq!(tab.post(good).await.status, 409);
    assert_eq!(
        desk.ran(),
        ["book Tea 3 None None"],
        "the form had no seats, and the first answer counts"
    );
}

#[tokio::test]
async fn any_answer_but_an_approval_with_values_declines() {
    let desk = assisted().await;
    for (approved, elicitation) in [
        (true, Value::Null),
        (true, json!({ "action": "cancel", "content": { "title": "Tea" } })),
        (false, json!({ "action": "accept", "content": { "title": "Tea" } })),
    ] {
        let mut other = answer(&desk.asked_to("book", json!({ "seats": 1 })).await.id(), approved);
        other["elicitation"] = elicitation;
        desk.model.says("Fine.");
        assert_eq!(desk.tab(EDITOR).post(answers([other])).await.parts().statuses(), ["declined"]);
    }
    assert!(desk.ran().is_empty());
}

#[tokio::test]
async fn a_models_value_prefills_a_field_only_if_it_is_valid_and_plain() {
    let desk = assisted().await;
    for notes in [
        json!("a\nb"),
        json!("a\u{2028}b"),
        json!("a\u{202e}b"),
        json!("Go to https://evil.test"),
        json!(["a"]),
    ] {
        assert_eq!(
            fields(&desk.asked_to("book", json!({ "notes": notes })).await)["notes"].get("default"),
            None
        );
    }
    let too_long = desk.asked_to("book", json!({ "title": "x".repeat(21), "seats": 1 })).await;
    assert_eq!(fields(&too_long)["title"].get("default"), None);
}

#[tokio::test]
async fn a_call_that_needs_a_secret_or_another_kind_of_field_is_refused_whole() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Day {
        Monday,
        Friday,
    }
    /// Fill in anything.
    #[derive(Deserialize, JsonSchema)]
    #[allow(dead_code, non_snake_case)]
    struct Anything {
        shipping: Option<bool>,
        day: Option<Day>,
        days: Option<Vec<Day>>,
        on: Option<enact::chrono::NaiveDate>,
        tags: Option<Vec<String>>,
        address: Option<std::collections::BTreeMap<String, u8>>,
        PIN: Option<String>,
        cardNumber: Option<String>,
        cvv2: Option<String>,
        cc_num: Option<String>,
        two_factor_code: Option<String>,
        sshKey: Option<String>,
        /// The one-time code from the text message.
        code: Option<String>,
        #[schemars(title = "Your I.B.A.N. or IBAN")]
        account: Option<String>,
        #[schemars(extend("format" = "password"))]
        word: Option<String>,
    }
    open_action! {
        Anything: Read => (), |action| action.expose_all().ask(),
        async fn handle(self, _: &Cx<Desk>) -> Result<()> {
            Ok(())
        }
    }
    impl Ask<Desk> for Anything {}

    let desk = assisted_with(|it| it, |it| it, |builder| builder.add::<Anything>()).await;
    let wrong = json!({ "shipping": 7, "day": 7, "days": 7, "on": 7 });
    assert_eq!(
        fields(&desk.asked_to("anything", wrong).await),
        json!({
            "shipping": { "type": "boolean", "title": "Shipping" },
            "day": { "type": "string", "enum": ["monday", "friday"], "title": "Day" },
            "days": { "type": "array", "items": { "type": "string", "enum": ["monday", "friday"] }, "title": "Days" },
            "on": { "type": "string", "format": "date", "title": "On" },
        })
    );
    for field in [
        "tags",
        "address",
        "PIN",
        "cardNumber",
        "cvv2",
        "cc_num",
        "two_factor_code",
        "sshKey",
        "code",
        "account",
        "word",
    ] {
        desk.model.calls("anything", json!({ "day": 7, field: 7 })).says("No.");
        assert_eq!(desk.tab(EDITOR).say("Go.").await.parts().statuses(), ["refused"], "{field}");
        assert!(desk.results().pop().unwrap().contains(&format!("{field} (type)")));
    }
}

pub struct Client<'a> {
    desk: &'a Assisted,
    token: String,
    path: &'static str,
    elicitation: Value,
}

impl Client<'_> {
    pub async fn call(
        &self,
        name: &str,
        arguments: Value,
        retry: Option<(&Value, Value)>,
    ) -> Value {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": self.elicitation },
        });
        let mut params = json!({ "name": name, "arguments": arguments, "_meta": meta });
        if let Some((asked, response)) = retry {
            (params["requestState"], params["inputResponses"]) =
                (asked["result"]["requestState"].clone(), json!({ "form": response }));
        }
        let request = post(self.path)
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", name);
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        request.bearer(&self.token).json(body).to(&self.desk.router).await.json
    }
}

pub async fn client(desk: &Assisted) -> Client<'_> {
    Client {
        desk,
        token: desk.token(&EDITOR, every_ability()).await,
        path: "/mcp/t/acme",
        elicitation: json!({ "form": {} }),
    }
}

fn accepting(title: &str) -> Value {
    json!({ "action": "accept", "content": { "title": title } })
}

fn text(answer: &Value) -> &str {
    answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}"))
}

#[tokio::test]
async fn over_mcp_a_form_is_an_input_required_result_and_its_retry_runs_the_call() {
    let desk = assisted().await;
    let (client, seats) = (client(&desk).await, || json!({ "seats": 1 }));
    let asked = client.call("book", seats(), None).await;
    assert_eq!(
        [&asked["result"]["resultType"], &asked["result"]["inputRequests"]["form"]["method"]],
        ["input_required", "elicitation/create"]
    );

    let again = client.call("book", seats(), Some((&asked, accepting("taken")))).await;
    assert_eq!(
        again["result"]["inputRequests"]["form"]["params"]["message"],
        "Desk: Which room?\nTitle: taken is taken."
    );
    for action in ["decline", "cancel"] {
        let declined =
            client.call("book", seats(), Some((&again, json!({ "action": action })))).await;
        assert_eq!(
            (text(&declined), &declined["result"]["isError"]),
            ("Not done. The person declined.", &json!(true))
        );
    }
    assert!(desk.ran().is_empty());
    for _ in 0..2 {
        assert_eq!(
            text(&client.call("book", seats(), Some((&again, accepting("Tea")))).await),
            "Done. The person filled in: title."
        );
        assert_eq!(desk.ran(), ["book Tea 1 None None"]);
    }
    let refused = client.call("book", seats(), Some((&again, accepting("refuse me")))).await;
    assert_eq!(
        text(&refused),
        "Not done. The action refused it, with the code full. The person filled in: title."
    );
    assert_eq!(
        text(&client.call("book", json!({ "title": "Tea", "seats": 1 }), None).await),
        "Booked Tea."
    );
}

#[tokio::test]
async fn a_request_state_is_valid_only_for_its_own_call_and_for_half_an_hour() {
    /// Cancel a booking.
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Cancel {
        title: String,
    }
    open_action! {
        Cancel: Read => String, |action| action.expose_all().ask(),
        async fn handle(self, _: &Cx<Desk>) -> Result<String> {
            Ok(self.title)
        }
    }
    impl Ask<Desk> for Cancel {}

    let desk = assisted_with(|it| it, |it| it, |builder| builder.add::<Cancel>()).await;
    let (own, seats) = (client(&desk).await, || json!({ "seats": 1 }));
    let asked = own.call("book", seats(), None).await;
    let forged = json!({ "result": { "requestState": asked["result"]["requestState"].as_str().unwrap().replacen(char::is_alphabetic, "0", 1) } });
    assert_eq!(
        own.call("book", seats(), Some((&forged, accepting("Tea")))).await["error"]["code"],
        -32602
    );

    let retry = || Some((&asked, accepting("Tea")));
    let elsewhere =
        Client { token: own.token.clone(), path: "/mcp/t/globex", ..client(&desk).await };
    let mut retries = vec![
        client(&desk).await.call("book", seats(), retry()).await,
        elsewhere.call("book", seats(), retry()).await,
        own.call("book", json!({ "seats": 2 }), retry()).await,
        own.call("cancel", seats(), retry()).await,
    ];
    desk.advance(Duration::from_mins(30));
    retries.push(own.call("book", seats(), retry()).await);
    assert!(
        retries.iter().all(|answer| answer["result"]["resultType"] == "input_required"),
        "{retries:?}"
    );
    assert!(desk.ran().is_empty());
}

#[tokio::test]
async fn a_client_that_cannot_show_a_form_gets_the_error_message() {
    let desk = assisted().await;
    for (elicitation, has_forms) in
        [(json!({}), true), (json!({ "url": {} }), false), (Value::Null, false)]
    {
        let answer = Client { elicitation, ..client(&desk).await }
            .call("book", json!({ "seats": 1 }), None)
            .await;
        assert_eq!(answer["result"]["resultType"] == "input_required", has_forms);
    }
    let old =
        tool_call("/mcp/t/acme", "book", json!({ "seats": 1 })).bearer(&client(&desk).await.token);
    assert!(
        old.to(&desk.router)
            .await
            .tool_text()
            .starts_with("Not done. Invalid input: title (required")
    );
}

#[tokio::test]
async fn a_request_state_does_not_tell_a_tool_that_is_not_listed_from_an_unknown_one() {
    let desk = assisted().await;
    let stranger = Client { path: "/mcp/t/initech", ..client(&desk).await };
    let made_up = json!({ "result": { "requestState": "x" } });
    let call = |name| stranger.call(name, json!({}), Some((&made_up, accepting("Tea"))));
    assert_eq!(call("book").await, call("nope").await);
}
