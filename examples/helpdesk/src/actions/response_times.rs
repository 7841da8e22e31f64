//! The `response-times` dataset.

use enact::dataset::{Dataset, Dimension, Measure, Outline, Question};
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};

use crate::app::Helpdesk;

/// A dataset for reports on how long tickets wait for their first reply.
#[derive(Debug)]
pub struct ResponseTimes;

impl Dataset<Helpdesk> for ResponseTimes {
    fn outline() -> Outline<Helpdesk> {
        let tickets = Source::per_tenant("response_times", "organisation_id").open_to_members();
        let agents = Source::per_tenant("users", "organisation_id").open_to_members();
        Outline::new("Tickets, and how long each waited for its first reply.", tickets)
            .dimension(Dimension::instant("opened", "opened_at"))
            .dimension(Dimension::boolean("closed", "closed"))
            .dimension(Dimension::text("agent", "email").through("author_id", agents))
            .measure(Measure::count("tickets"))
            .measure(Measure::count("unanswered").when(Expr::col("minutes").is_null()))
            .measure(Measure::avg("average_minutes", "minutes"))
            .measure(Measure::max("longest_minutes", "minutes"))
    }

    fn declare(
        action: Declare<Helpdesk, Question<Helpdesk, Self>>,
    ) -> Declare<Helpdesk, Question<Helpdesk, Self>> {
        action.expose_all()
    }

    async fn authorize(cx: &Cx<Helpdesk>) -> Result<()> {
        cx.membership().copied()
    }
}
