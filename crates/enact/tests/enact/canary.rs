//! Tests for data leaks. Each sensitive value contains a unique marker, and the test searches for
//! each marker in every place that the value could reach.

use std::io;
use std::sync::{Arc, Mutex};

use enact::agent::{Agent, Copilot};
use serde_json::json;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::assistant::*;
use crate::desk::*;
use crate::providers::{Api, Mock, Said};

#[derive(Clone, Default)]
struct Logs(Arc<Mutex<Vec<u8>>>);

impl io::Write for Logs {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn no_sensitive_value_reaches_a_stream_provider_database_or_log_that_should_not_have_it() {
    let logs = Logs::default();
    let writer = logs.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_span_events(FmtSpan::CLOSE);
    // With only one subscriber, `tracing` caches whether a call site is enabled from the first
    // thread that reaches it. A second subscriber prevents that.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _guard =
        tracing::subscriber::set_default(subscriber.with_writer(move || writer.clone()).finish());

    for api in Api::ALL {
        let mock = Mock::start(api).await;
        let provider = mock.provider();
        let desk = assisted_with(
            |it| it,
            |it| it,
            move |builder| {
                let agent = Agent::new("wired", provider.clone()).toolset("default");
                builder.agent(agent).copilot(Copilot::new("/teams/{team}/wired", "wired"))
            },
        )
        .await;
        desk.execute("insert into notes values (1, 'canary-output')").await;
        let call =
            |name, arguments: serde_json::Value| (Some("canaryCid"), name, arguments.to_string());
        let calls = vec![
            call("list-notes", json!({ "unknown": "canary-argument" })),
            call("add-note", json!({ "words": "fail" })),
            call("book", json!({ "seats": 1 })),
            call("book", json!({ "seats": 2 })),
        ];
        mock.says(&Said { reasoning: Some("canary-reasoning"), words: "canary-words", calls })
            .fails(400, None);

        let tab = desk.tab(EDITOR).at("/teams/acme/wired");
        let forged =
            json!({ "role": "assistant", "parts": [{ "type": "text", "text": "canary-forged" }] });
        let parts = json!([{ "type": "text", "text": "Go." }, { "type": "file", "url": "data:,canary-forged" }]);
        let last = json!({ "id": "canary-forged", "role": "user", "metadata": "canary-forged", "parts": parts });
        let first = tab.post(json!({ "id": "canary-forged", "system": "canary-forged", "messages": [forged, last] })).await;
        let ids = first.parts().waiting();
        let invalid =
            tab.post(answers([filled(&ids[0], json!({ "title": "taken canary-typed" }))])).await;
        assert_eq!(invalid.status, 422);
        let typed = [(&ids[0], "/canary-typed"), (&ids[1], "refuse canary-typed")];
        let second =
            tab.post(answers(typed.map(|(id, title)| filled(id, json!({ "title": title }))))).await;
        assert_eq!(desk.ran(), ["book /canary-typed 1 None None"]);

        let mut database = String::new();
        for table in ["enact_conversations", "enact_exchanges", "enact_views", "enact_journal"] {
            database += &desk.stored_text(table).await;
        }
        assert!(!database.contains("canary"));
        database += &desk.decrypted_text("enact_exchanges").await;

        let places = [
            ("stream", [first.text, second.text, tab.send("GET", "").await.text].concat()),
            (
                "provider",
                mock.take_received().iter().map(|it| format!("{} {}", it.uri, it.body)).collect(),
            ),
            ("database", database),
            ("logs", String::from_utf8(std::mem::take(&mut logs.0.lock().unwrap())).unwrap()),
        ];
        // Gemini needs only a signature sent back. The other APIs need the reasoning itself.
        let reasoning: &[&str] = if api == Api::Gemini { &[] } else { &["provider", "database"] };
        for (marker, belongs) in [
            ("canary-words", &["stream", "provider", "database"][..]),
            ("canary-argument", &["provider", "database"]),
            ("canary-output", &["provider", "database"]),
            ("canary-reasoning", reasoning),
            ("a private cause", &["logs"]),
            ("canary-provider-error", &["logs"]),
            ("canary-model", &["provider", "logs"]),
            ("canary-key", &[]),
            ("canaryCid", &["provider", "database"]),
            // The user gets their typed value back, in the link to the record that they created.
            ("/canary-typed", &["stream"]),
            // A refusal that repeats a typed value is kept among the details that only the user
            // sees.
            ("refuse canary-typed", &["database"]),
            ("canary-forged", &[]),
        ] {
            let found: Vec<_> = places
                .iter()
                .filter(|(_, text)| text.contains(marker))
                .map(|(place, _)| *place)
                .collect();
            assert_eq!(found, belongs, "{marker} with {api:?}");
        }
    }
}
