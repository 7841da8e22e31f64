//! The `email-report` action: an External action, whose effect cannot be rolled back.
//!
//! This action is written without `#[enact::action]`, to show the code that the macro generates.

use enact::prelude::*;
use lettre::message::header::ContentType;
use lettre::{Address, Message};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Board, owner};
use crate::records::Status;

/// Email a message, with a count of the team's tasks, to one address.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct EmailReport {
    /// The address to send it to.
    #[schemars(with = "String", email, length(max = 254))]
    pub to: Address,
    /// What to say above the count.
    #[schemars(length(min = 1, max = 1000))]
    pub message: String,
}

impl Action<Board> for EmailReport {
    type Effect = External;
    type Output = ();

    // This action does not declare `safe_to_retry`, because a mail server that is given the same
    // message twice delivers it twice.
    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action
            .expose_web()
            .toolset("default")
            .scope("reports:send")
            .labels("Sending the report", "Sent the report")
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        owner(cx)
    }

    fn normalize(input: &mut serde_json::Map<String, serde_json::Value>) {
        if let Some(serde_json::Value::String(to)) = input.get_mut("to") {
            *to = to.trim().to_owned();
        }
    }

    async fn handle(self, cx: &Cx<Board, External>) -> Result<()> {
        let team = cx.tenant()?;
        let counts: Vec<(Status, i64)> = sqlx::query_as(
            "select status, count(*) from tasks where team_id = $1 group by status order by status desc",
        )
        .bind(team.id)
        .fetch_all(cx.db())
        .await?;
        let counts: String = counts.iter().map(|(status, n)| format!("{status}: {n}\n")).collect();
        let mail = Message::builder()
            .from("Board <board@localhost>".parse()?)
            .to(self.to.into())
            .subject(format!("The board of {}", team.name))
            .message_id(Some(format!("<{}@board.localhost>", cx.operation_id())))
            .header(ContentType::TEXT_PLAIN)
            .body(format!("{}\n\n{counts}", self.message))?;
        cx.app().outbox.send(mail).await
    }
}

impl Confirm<Board> for EmailReport {
    async fn card(&self, _: &Cx<Board>) -> Result<Card> {
        let card = Card::new("Send this message, with a count of the team's tasks?").button("Send");
        Ok(card.row("To", &self.to).text(&self.message))
    }
}
