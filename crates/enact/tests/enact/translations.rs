//! Tests translations, and how Enact chooses a caller's language.

use std::collections::BTreeSet;

use enact::Locale;
use serde_json::json;

use crate::desk::*;
use crate::requests::post;

#[test]
fn arabic_has_every_message_that_english_has() {
    let ids = |lines: &'static str| -> BTreeSet<_> {
        let messages = lines.lines().filter(|line| line.starts_with("enact-"));
        messages.map(|line| line.split(' ').next()).collect()
    };
    let english = ids(include_str!("../../src/base/translations/en.ftl"));
    assert!(english.len() > 40);
    assert_eq!(ids(include_str!("../../src/base/translations/ar.ftl")), english);
}

#[tokio::test]
async fn the_language_is_the_users_or_else_the_requests_or_else_the_apps() {
    let desk = start_with(|builder| {
        let builder = builder.lines("de", "enact-not-found = Nicht gefunden.");
        builder.lines("fr", "\u{feff}enact-not-found = Introuvable.\r\n").default_locale("fr")
    })
    .await;
    for (user, accepted, message) in [
        (OUTSIDER, "de", "غير موجود."),
        (EDITOR, "ja, en;q=0.5, de-AT;q=0.8", "Nicht gefunden."),
        (EDITOR, "../../de", "Introuvable."),
    ] {
        let request = post("/actions/nothing").header("accept-language", accepted);
        assert_eq!(desk.signed_in(user, request).to(&desk.router).await.json["message"], message);
    }
}

#[tokio::test]
async fn an_app_can_reword_its_own_messages_and_those_for_models() {
    let lines = "full = No room.\nenact-model-refused = Stopped: { $reason }";
    let desk = start_with(move |builder| builder.lines("en", lines)).await;
    let reply = desk.mcp(EDITOR).call("add-note", json!({ "words": "refuse with 402" })).await;
    assert_eq!(reply.model_reads(), "Stopped: No room.");
}

#[test]
fn a_locale_is_never_used_as_a_file_path() {
    for path in ["../en", "en/US", "en\\US", "/"] {
        assert!(path.parse::<Locale>().is_err(), "{path}");
    }
}
