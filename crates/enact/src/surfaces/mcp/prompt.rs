//! [`Prompt`], the output of an action that is an MCP prompt.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::Serialize;

/// The messages with which an MCP client starts a conversation, when its user picks one of your
/// prompts, for example as a slash command.
///
/// A prompt is a Read that returns this type and declares
/// [`mcp_prompt`](crate::Declare::mcp_prompt). Its input fields are the prompt's arguments, and it
/// goes through the same checks as any other call.
///
/// ```
/// # use example_notes::*;
/// use enact::mcp::Prompt;
/// use enact::prelude::*;
///
/// /// Summarize the notes.
/// #[enact::action(mcp_prompt, authorize = |cx| allow_if(cx.user()?.verified))]
/// async fn summarize(cx: &Cx<Notes>, sentences: u8) -> Result<Prompt> {
///     let notes: Vec<String> = sqlx::query_scalar("select text from notes").fetch_all(cx.db()).await?;
///
///     Ok(Prompt::new()
///         .resource("notes://all", "text/plain", notes.join("\n"))
///         .user(format!("Summarize the attached notes in {sentences} sentences.")))
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start_with(|builder| builder.add::<Summarize>()).await; let actions = app.actions();
/// let prompt = actions.run(enact::Caller::session(USER), Summarize { sentences: 2 }).await?;
/// assert_eq!(serde_json::to_value(prompt)?["messages"][1]["role"], "user");
/// # Ok(()) }
/// ```
///
/// A model reads these messages as if the user had written them. Put text that other people wrote
/// in a [`resource`](Self::resource), and not in the instructions.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(description = "The messages of a prompt.")]
#[must_use]
pub struct Prompt {
    messages: Vec<PromptMessage>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct PromptMessage {
    role: &'static str,
    content: PromptContent,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum PromptContent {
    Text { text: String },
    Image { data: String, mime_type: String },
    Resource { resource: EmbeddedResource },
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct EmbeddedResource {
    uri: String,
    mime_type: String,
    text: String,
}

impl Prompt {
    /// Creates a prompt that has no messages yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a message from the user.
    pub fn user(self, text: impl Into<String>) -> Self {
        self.with("user", PromptContent::Text { text: text.into() })
    }

    /// Adds a message from the assistant, such as an example of a good reply.
    pub fn assistant(self, text: impl Into<String>) -> Self {
        self.with("assistant", PromptContent::Text { text: text.into() })
    }

    /// Adds a message from the user that contains an image. `content_type` is a media type such as
    /// `image/png`.
    pub fn image(self, content_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        let data = BASE64_STANDARD.encode(bytes);
        self.with("user", PromptContent::Image { data, mime_type: content_type.to_owned() })
    }

    /// Adds a message from the user that contains a document. `uri` identifies the document, and
    /// does not have to be the URI of one of your resources.
    pub fn resource(self, uri: &str, content_type: &str, text: impl Into<String>) -> Self {
        let resource = EmbeddedResource {
            uri: uri.to_owned(),
            mime_type: content_type.to_owned(),
            text: text.into(),
        };
        self.with("user", PromptContent::Resource { resource })
    }

    fn with(mut self, role: &'static str, content: PromptContent) -> Self {
        self.messages.push(PromptMessage { role, content });
        self
    }
}
