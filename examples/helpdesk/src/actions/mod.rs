//! The helpdesk's actions. Each one declares its exposure and authorization, and calls
//! [`services`](crate::services) to do the work.

mod close_tickets;
mod read_tickets;
mod response_times;
mod send_reply;
mod support;

use enact::{Cx, Result};

pub use self::close_tickets::CloseTickets;
pub use self::read_tickets::{ListTickets, ShowTicket, Thread};
pub use self::response_times::ResponseTimes;
pub use self::send_reply::SendReply;
pub use self::support::{OpenTicket, SearchArticles};
use crate::app::Helpdesk;

/// Allows the organisation's own agents, and no anonymous visitor.
fn staff(cx: &Cx<Helpdesk>) -> Result<()> {
    cx.membership().copied()
}
