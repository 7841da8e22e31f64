//! Tests the model clients against llama.cpp and a very small model. `cargo xtask test models`
//! installs both.
//!
//! This checks the wire format, and not the quality of the model's replies.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use enact::agent::{Model, Prompt, Reply, Tool, Words};
use enact::testing::{Case, Evaluation, ScriptedModel};

use super::*;
use crate::log::Log;

/// The environment variable that names the directory with the server, the model and the chat
/// templates.
const DIRECTORY: &str = "ENACT_TEST_LLAMA";
const CONTEXT_TOKENS: &str = "1024";

/// Templates that come with llama.cpp. The first three reject roles that do not alternate.
const TEMPLATES: [&str; 4] = [
    "mistralai-Mistral-Nemo-Instruct-2407.jinja",
    "Mistral-Small-3.2-24B-Instruct-2506.jinja",
    "mistralai-Ministral-3-14B-Reasoning-2512.jinja",
    "google-gemma-4-31B-it.jinja",
];
/// A template that also rejects roles that do not alternate, and does not support tool calls.
const TEMPLATE_WITHOUT_TOOLS: &str = "google-gemma-2-2b-it.jinja";
/// The only template with which this model can call a tool.
const OWN_TEMPLATE: &str = "tools.jinja";

struct Server(Child);

impl Server {
    /// Starts llama.cpp, with replies of at most `tokens` tokens.
    async fn start(port: u16, template: &str, tokens: u16) -> Self {
        let directory = PathBuf::from(std::env::var_os(DIRECTORY).expect(DIRECTORY));
        let mut command = Command::new(directory.join("bin/llama-server"));
        command.current_dir(directory.join("files")).stdout(Stdio::null()).stderr(Stdio::null());
        command.args(["--model", "smol.gguf", "--jinja", "--chat-template-file", template]);
        command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--parallel", "1"]);
        command.args(["--ctx-size", CONTEXT_TOKENS, "--predict", &tokens.to_string()]);
        let server = Self(command.args(["--temp", "0"]).spawn().unwrap());

        for _ in 0..1_200 {
            let health = reqwest::get(format!("http://127.0.0.1:{port}/health")).await;
            if health.is_ok_and(|response| response.status().is_success()) {
                return server;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("llama.cpp did not start with {template}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Save a note.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct SaveNote {
    text: String,
}

/// A model that follows a script until the test switches it to the real server.
#[derive(Clone)]
struct Primed {
    script: ScriptedModel,
    provider: Provider,
    is_real: Arc<AtomicBool>,
}

impl Model for Primed {
    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> enact::Result<Reply> {
        match self.is_real.load(Ordering::Relaxed) {
            true => self.provider.reply(prompt, words).await,
            false => self.script.reply(prompt, words).await,
        }
    }
}

struct Conversation {
    desk: Assisted,
    model: Primed,
    usages: Arc<Mutex<Vec<Usage>>>,
}

impl Conversation {
    async fn with(provider: Provider) -> Self {
        let model = Primed { script: ScriptedModel::new(), provider, is_real: Arc::default() };
        let usages = Arc::<Mutex<Vec<_>>>::default();

        let (its_model, recorded) = (model.clone(), usages.clone());
        let agent = move |_| {
            let tool = Tool::<Desk>::new("save-note", async |note: SaveNote, cx| {
                cx.app().log(format!("ran {}", note.text));
                Ok("Saved.".to_owned())
            });
            let recorded = recorded.clone();
            Agent::new("helper", its_model.clone()).tool(tool).max_steps(3).on_usage(move |usage| {
                recorded.lock().unwrap().push(usage);
                async {}
            })
        };
        Self { desk: assisted_with(agent, |it| it, |it| it).await, model, usages }
    }

    /// Plays a turn from the script. The turn fails where the script ends.
    async fn scripted(&self, text: &str) {
        self.model.is_real.store(false, Ordering::Relaxed);
        self.desk.tab(EDITOR).say(text).await.parts();
        self.desk.ran();
    }

    /// Plays a turn with the server, and asserts that it accepted every request.
    async fn real(&self, text: &str, about: &str) -> Parts {
        let log = Log::at(tracing::Level::WARN);
        self.usages.lock().unwrap().clear();
        self.model.is_real.store(true, Ordering::Relaxed);
        let parts = self.desk.tab(EDITOR).say(text).await.parts();

        // With another model's template, this model often returns an empty reply.
        let log = log.take();
        let usages = self.usages.lock().unwrap();
        let was_accepted = usages.iter().all(|usage| usage.input_tokens > 0)
            || log.contains("the model's reply is empty");
        assert!(!usages.is_empty() && was_accepted, "{about}: {log}");
        parts
    }

    /// Makes the real model call a tool. A model this small does so only after it has seen
    /// examples.
    async fn make_a_real_call(&self, about: &str) {
        for text in ["Buy milk", "Call the bank"] {
            self.model.script.calls("save-note", json!({ "text": text })).says("I saved the note.");
            self.scripted(&format!("Save a note: {text}")).await;
        }
        let parts = self.real("Save a note: Water the plants", about).await;
        assert_eq!(self.desk.ran(), ["Water the plants"], "{about}: {parts:?}");
        assert!(parts.types().ends_with("finish"), "{about}: {parts:?}");
    }
}

fn free_port() -> (u16, String) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    (port, format!("http://127.0.0.1:{port}/v1"))
}

#[tokio::test]
#[ignore = "needs llama.cpp, which `cargo xtask test models` installs"]
async fn a_real_model_calls_a_tool_and_reads_its_result_through_each_api_that_llama_cpp_has() {
    let (port, url) = free_port();
    let _server = Server::start(port, OWN_TEMPLATE, 60).await;

    for provider in [
        Provider::compatible(&url, "smol"),
        Provider::compatible(&url, "smol").responses_api(),
        Provider::anthropic("smol").url(&url).key("none").max_tokens(60),
    ] {
        let about = format!("{provider:?}");
        let conversation = Conversation::with(provider).await;
        conversation.make_a_real_call(&about).await;

        let last = conversation.usages.lock().unwrap().pop().unwrap();
        assert!(last.cache_read_tokens > last.input_tokens / 2, "{about}: {last:?}");
    }
}

#[tokio::test]
#[ignore = "needs llama.cpp, which `cargo xtask test models` installs"]
async fn strict_templates_accept_a_history_with_the_servers_own_calls_and_failed_turns() {
    let (port, url) = free_port();
    let conversation = Conversation::with(Provider::compatible(&url, "smol")).await;
    let server = Server::start(port, OWN_TEMPLATE, 60).await;
    conversation.make_a_real_call(OWN_TEMPLATE).await;
    drop(server);

    conversation.scripted("This fails at once.").await;
    conversation.model.script.calls("save-note", json!({ "text": "More" }));
    conversation.scripted("This fails after a call.").await;
    for template in TEMPLATES {
        let _server = Server::start(port, template, 4).await;
        conversation.real("Hello?", template).await;
    }
}

#[tokio::test]
#[ignore = "needs llama.cpp, which `cargo xtask test models` installs"]
async fn a_conversation_goes_on_past_a_small_context_window() {
    let (port, url) = free_port();
    let _server = Server::start(port, TEMPLATE_WITHOUT_TOOLS, 4).await;
    let conversation = Conversation::with(Provider::compatible(&url, "smol")).await;

    // Six failed turns of 300 tokens each do not fit in the context window.
    for _ in 0..6 {
        conversation.scripted(&"word ".repeat(300)).await;
    }
    conversation.real("Hi.", TEMPLATE_WITHOUT_TOOLS).await;
    assert!(conversation.desk.decrypted_text("enact_exchanges").await.contains("history_start"));
}

#[tokio::test]
#[ignore = "needs llama.cpp, which `cargo xtask test models` installs"]
async fn a_real_models_replies_are_recorded_and_then_replayed_without_its_server() {
    let (port, url) = free_port();
    let server = Server::start(port, OWN_TEMPLATE, 40).await;
    let conversation = Conversation::with(Provider::compatible(&url, "smol")).await;
    conversation.model.is_real.store(true, Ordering::Relaxed);

    let directory = tempfile::tempdir().unwrap();
    let evaluation = Evaluation::new("helper", directory.path().join("smol.json"))
        .case(Case::new("Save a note: Buy milk").calls("save-note", json!({})))
        .case(Case::new("Say only the word hello."));
    let recorded = evaluation.record(&conversation.desk, editor()).await.unwrap();
    drop(server);

    assert!(conversation.usages.lock().unwrap().iter().any(|usage| usage.input_tokens > 0));
    assert_eq!(evaluation.replay(&conversation.desk, editor()).await.unwrap(), recorded);
}
