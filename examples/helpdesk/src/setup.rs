//! Puts the helpdesk together: registers its actions and agents, and configures HTTP and MCP.

use enact::agent::{Agent, Copilot, Model};
use enact::http::Http;
use enact::mcp::{Mcp, OAuth};
use enact::{Actions, Builder, Database};
use sqlx::Postgres;

use crate::actions::*;
use crate::app::Helpdesk;
use crate::entities::Ticket;
use crate::mailer::Mailer;
use crate::sessions;

/// Returns the builder for the whole app. The server, the command line and the tests all use it.
pub fn builder(
    database: Database<Postgres>,
    mailer: Mailer,
    model: impl Model + Clone,
) -> Builder<Helpdesk> {
    let inbox = Agent::new("inbox", model.clone())
        .instructions("You help a support agent with their organisation's tickets.")
        .toolset("default");
    let ticket = Agent::new("ticket", model.clone())
        .instructions("You help a support agent to answer a ticket.")
        .toolset("ticket");
    let support = Agent::new("support", model)
        .instructions("Answer a customer from the help articles, or else offer to open a ticket.")
        .toolset("support");
    let support_chat = Copilot::new("/support/chat", "support")
        .admit_guests(|request| Some(sessions::read_cookie(&request.headers, "guest")?.into()));

    // These paths have no parameter for the organisation, so Enact calls `Tenant::route_key_of`,
    // which reads the subdomain.
    let http = Http::new().public_url("http://localhost:3000").tenant_prefix("");
    let mcp = Mcp::new().tenant_path("/mcp").host("*.localhost").oauth(OAuth::new());

    Actions::builder(Helpdesk { mailer }, database)
        .name("Helpdesk")
        .snapshot_path(concat!(env!("CARGO_MANIFEST_DIR"), "/actions.exposure.json"))
        .http(http.sign_in_page("/sign-in"))
        .mcp(mcp)
        .add::<ListTickets>()
        .add::<ShowTicket>()
        .add::<SendReply>()
        .add::<CloseTickets>()
        .add::<SearchArticles>()
        .add::<OpenTicket>()
        .dataset::<ResponseTimes>()
        .agent(inbox)
        .agent(ticket)
        .agent(support)
        .copilot(Copilot::new("/copilot", "inbox"))
        .copilot(Copilot::new("/tickets/{ticket}/copilot", "ticket").subject::<Ticket>("ticket"))
        .copilot(support_chat)
}
