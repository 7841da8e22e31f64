//! Tests actions that declare `lock_tenant`, which run one at a time within a tenant.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use enact::prelude::*;
use enact::{Builder, CallErrorKind, Caller};
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{Row, query_scalar};
use tokio::sync::oneshot;

use super::desk::*;
use crate::{action, open_action, scripted_action};

scripted_action!(Locked: Write, |action| action.lock_tenant());

/// Make another editor a viewer.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Demote {
    user: i64,
}

impl Action<Desk> for Demote {
    type Effect = Destructive;
    type Output = ();

    fn declare(action: Declare<Desk, Self>) -> Declare<Desk, Self> {
        action.lock_tenant()
    }

    async fn authorize(cx: &Cx<Desk>) -> Result<()> {
        cx.app().log("authorized");
        allow_if(cx.membership()? == "editor")
    }

    async fn handle(self, cx: &Cx<Desk, Destructive>) -> Result<()> {
        let demote =
            format!("update memberships set role = 'viewer' where user_id = {}", self.user);
        raw(cx, &demote).await
    }
}

/// Count one more, by reading and then writing.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Count;

open_action! {
    Count: Write => (), |action| action.lock_tenant(),
    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        let total: i64 = query_scalar("select total from counters").fetch_one(cx.db()).await?;
        raw(cx, &format!("update counters set total = {}", total + 1)).await
    }
}

fn with_the_actions(builder: Builder<Desk>) -> Builder<Desk> {
    builder.add::<Locked>().add::<Demote>().add::<Count>()
}

/// Holds the tenant's lock until `waiting` has been authorized `authorizations` times, and then
/// runs the SQL in `change` before releasing the lock.
async fn behind_the_lock<T>(
    desk: &Running,
    authorizations: usize,
    change: &'static str,
    waiting: impl Future<Output = T>,
) -> T {
    let ((locked, is_locked), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let holds = action!(Write, |cx| {
        locked.send(()).unwrap();
        told.await?;
        raw(cx, change).await?;
    });
    let release = async {
        let mut seen = 0;
        while seen < authorizations {
            seen += desk.take_log().iter().filter(|line| *line == "authorized").count();
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        go_on.send(()).unwrap();
    };
    let others = async {
        is_locked.await.unwrap();
        tokio::join!(waiting, release).0
    };
    let (held, outcome) = tokio::join!(desk.run(Locked(holds)), others);
    held.unwrap();
    outcome
}

#[tokio::test]
async fn of_two_editors_who_demote_each_other_at_once_on_two_nodes_only_one_succeeds() {
    let desk = start_with(with_the_actions).await;
    desk.execute("update memberships set role = 'editor'").await;
    let other_node = desk.another_node();
    let both = async {
        let by_the_other =
            other_node.run(Caller::session(VIEWER).in_tenant(ACME), Demote { user: 1 });
        tokio::join!(desk.run(Demote { user: 2 }), by_the_other)
    };
    let (one, other) = behind_the_lock(&desk, 2, "select 1", both).await;
    let mut outcomes = [one, other].map(|outcome| outcome.err().map(|error| error.kind()));
    outcomes.sort_by_key(Option::is_some);
    assert_eq!(outcomes, [None, Some(CallErrorKind::Denied)]);
}

#[tokio::test]
async fn the_tenant_and_the_user_are_loaded_again_under_the_lock() {
    for change in ["delete from teams", "delete from users"] {
        let desk = start_with(with_the_actions).await;
        let outcome = behind_the_lock(&desk, 1, change, desk.run(Demote { user: 2 })).await;
        assert_eq!(outcome.unwrap_err().kind(), CallErrorKind::NotFound, "{change}");
    }
}

#[tokio::test]
async fn no_update_is_lost_across_nodes_with_or_without_a_key() {
    let desk = start_on(|it| it.wait_at_most(Duration::from_secs(60)), with_the_actions).await;
    let nodes = [desk.actions().clone(), desk.another_node()];
    let count = async |n: usize| match n % 3 {
        0 => nodes[n % 2].run(editor(), Count).await.unwrap(),
        _ => nodes[n % 2].run_once(editor(), &(n / 3).to_string(), Count).await.unwrap(),
    };
    join_all((0..30).map(&count)).await;
    let row = sqlx::raw_sql("select total from counters").fetch_one(desk.pool()).await.unwrap();
    assert_eq!(row.get::<i64, _>(0), 20);
}

#[tokio::test]
async fn a_listener_that_receives_a_nested_calls_event_can_take_the_lock() {
    let node: Arc<OnceLock<Actions<Desk>>> = Arc::default();
    let for_the_listener = node.clone();
    let desk = start_with(move |builder| {
        let node = for_the_listener.clone();
        with_the_actions(builder).listen(move |event| {
            let actions = node.get().filter(|_| event.action() == "add-note").cloned();
            async move {
                let Some(actions) = actions else { return };
                let counted = actions.run(editor(), Count).await;
                actions.app().log(format!("counted: {}", counted.is_ok()));
            }
        })
    })
    .await;
    node.get_or_init(|| desk.actions().clone());
    let nests = action!(Write, |cx| {
        cx.run(AddNote::of("nested")).await?;
    });
    desk.run(Locked(nests)).await.unwrap();
    assert!(desk.take_log().contains(&"counted: true".to_owned()));
}

#[tokio::test]
async fn a_locking_action_can_be_nested_only_in_a_transaction_that_holds_the_same_lock() {
    let desk = start_with(with_the_actions).await;
    let counts_in = |team: i64| {
        action!(Write, |cx| {
            cx.run_as(Caller::session(EDITOR).in_tenant(team), Count).await?;
        })
    };
    desk.run(Locked(counts_in(ACME))).await.unwrap();
    assert_cause(desk.run(Locked(counts_in(GLOBEX))).await, "does not hold that lock");
    assert_cause(desk.run(counts_in(ACME)).await, "does not hold that lock");
}
