//! Tests anonymous callers in a tenant.

use enact::prelude::*;
use enact::{Caller, EffectKind, Surface};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::desk::*;
use crate::open_action;

#[derive(sqlx::FromRow)]
struct Showpiece {
    name: String,
}

impl Record for Showpiece {
    type Key = i64;

    fn source() -> Source {
        Source::per_tenant("projects", "team_id").open_to_guests()
    }
}

/// Look round.
#[derive(Deserialize, JsonSchema)]
struct LookRound {
    #[serde(default)]
    shown: Vec<Id<Showpiece>>,
    #[allow(dead_code)]
    project: Option<Id<Project>>,
}

open_action! {
    LookRound: Read => Vec<String>, |action| action.expose_all().admit_guests(),
    async fn handle(self, cx: &Cx<Desk>) -> Result<Vec<String>> {
        assert!(cx.load_all(&[Id::<Showpiece>::new(10), Id::new(30)]).await.is_err());
        Ok(cx.load_all(&self.shown).await?.into_iter().map(|it| it.name).collect())
    }
}

#[tokio::test]
async fn an_anonymous_caller_reaches_only_what_the_tenant_the_action_and_the_record_all_allow() {
    let desk = start_with(|builder| builder.add::<LookRound>()).await;
    let call = async |caller: Caller<Desk>, team, name, input| {
        let called = desk.on(Surface::Agent, caller.in_tenant(team)).call(name, input).await;
        called.outcome().ok().map(|()| called.output().clone())
    };
    assert_eq!(call(Caller::guest(), ACME, "look-round", json!({})).await, None);
    let opened = [(ACME, EffectKind::Read), (GLOBEX, EffectKind::Write)];
    desk.actions().app().open_to_guests.lock().unwrap().extend(opened);
    for (caller, team, name, input, expected) in [
        (
            Caller::guest(),
            ACME,
            "look-round",
            json!({ "shown": [11, 10, 11] }),
            Some(json!(["site", "app"])),
        ),
        (Caller::guest(), ACME, "look-round", json!({}), Some(json!([]))),
        (Caller::guest(), ACME, "look-round", json!({ "shown": [30] }), None),
        (Caller::guest(), ACME, "look-round", json!({ "project": 10 }), None),
        (Caller::guest(), ACME, "list-notes", json!({}), None),
        (Caller::guest(), GLOBEX, "look-round", json!({}), None),
        (Caller::console(None), ACME, "look-round", json!({}), None),
        (Caller::session(OUTSIDER), ACME, "look-round", json!({}), None),
    ] {
        assert_eq!(call(caller, team, name, input.clone()).await, expected, "{name} {input}");
    }
}

#[tokio::test]
async fn one_anonymous_callers_idempotency_key_never_gives_another_the_stored_response() {
    /// Get a private link.
    #[derive(Deserialize, JsonSchema)]
    struct Subscribe;
    open_action! {
        Subscribe: Write => String, |action| action.account_level().admit_guests(),
        async fn handle(self, cx: &Cx<Desk, Write>) -> Result<String> {
            Ok(format!("/private/{}", cx.request_id()))
        }
    }

    let desk =
        start_with(|it| it.add::<Subscribe>().mount::<Subscribe>("/join", axum::routing::post))
            .await;
    let send = async |guest: &str| {
        let request = crate::requests::post("/join").header("idempotency-key", "k");
        request.header("x-guest", guest).to(&desk.router).await
    };
    let (first, second) = (send("first").await, send("second").await);
    assert_eq!([first.status, second.status], [200, 200]);
    assert_ne!(first.text, second.text);
    assert_eq!(send("first").await.text, first.text);

    // With an empty header, the app cannot tell one anonymous caller from another.
    assert_eq!(send("").await.status, 200);
    assert_eq!(send("").await.code(), (409, "enact-key-used"));
    assert_eq!(desk.journal().await.len(), 3);
}
