//! Small Reads and a small Write on a table of accounts. The variable `LEDGER_PROTECT` protects that
//! table and the table of legs, and `LEDGER_TRACK` tracks both.

use std::sync::atomic::{AtomicI64, Ordering};

use enact::Builder;
use enact::prelude::*;

use super::app::{Ledger, clerk, sql};

/// The benchmark gives team 1 the accounts whose ids are below this number.
const ACCOUNTS: i64 = 1000;

#[derive(Record)]
#[record(table = "accounts", per_tenant = "team_id", open_to_members)]
struct Account;

/// The two legs of an entry have the same key. That is enough to record them, but not to undo them.
#[derive(Record)]
#[record(table = "legs", keyed_by = "request_id", key = String)]
#[record(per_tenant = "team_id", open_to_members)]
struct Leg;

pub fn add(mut builder: Builder<Ledger>) -> Builder<Ledger> {
    if std::env::var_os("LEDGER_PROTECT").is_some() {
        builder = builder.protect::<Account>().protect::<Leg>();
    }
    if std::env::var_os("LEDGER_TRACK").is_some() {
        builder = builder.track::<Account>().track::<Leg>();
    }
    builder
        .add::<ListAccounts>()
        .add::<ListAccountsReplanned>()
        .add::<FirstAccount>()
        .add::<Credit>()
}

/// The id, name, notes and balance of some accounts.
type Accounts = Vec<(i64, String, String, i64)>;

/// List the team's first 20 accounts. The query has `in`, so that SQLite plans it only once.
#[enact::action(expose_web, authorize = clerk)]
async fn list_accounts(cx: &Cx<Ledger>) -> Result<Accounts> {
    const LIST: &str = sql(
        "select id, name, notes, balance from accounts where team_id in ($1) order by id limit 20",
        "select id, name, notes, balance from accounts where team_id in (?) order by id limit 20",
    );
    Ok(sqlx::query_as(LIST).bind(cx.tenant()?.0).fetch_all(cx.db()).await?)
}

/// List the same accounts, with a query that SQLite plans again on every call.
#[enact::action(expose_web, authorize = clerk)]
async fn list_accounts_replanned(cx: &Cx<Ledger>) -> Result<Accounts> {
    const LIST: &str = sql(
        "select id, name, notes, balance from accounts where team_id = $1 order by id limit 20",
        "select id, name, notes, balance from accounts where team_id = ? order by id limit 20",
    );
    Ok(sqlx::query_as(LIST).bind(cx.tenant()?.0).fetch_all(cx.db()).await?)
}

/// Show the name and balance of the account that has the id 0.
#[enact::action(expose_web, authorize = clerk)]
async fn first_account(cx: &Cx<Ledger>) -> Result<(String, i64)> {
    const SHOW: &str = sql(
        "select name, balance from accounts where team_id = $1 and id = $2",
        "select name, balance from accounts where team_id = ? and id = ?",
    );
    Ok(sqlx::query_as(SHOW).bind(cx.tenant()?.0).bind(0_i64).fetch_one(cx.db()).await?)
}

/// Add one to the balance of the next account in turn, and return how many rows have changed.
#[enact::action(expose_web, authorize = clerk)]
async fn credit(cx: &Cx<Ledger, Write>) -> Result<u64> {
    const CREDIT: &str = sql(
        "update accounts set balance = balance + 1 where team_id = $1 and id = $2",
        "update accounts set balance = balance + 1 where team_id = ? and id = ?",
    );
    static CALLS: AtomicI64 = AtomicI64::new(0);

    let account = CALLS.fetch_add(1, Ordering::Relaxed) % ACCOUNTS;
    let credit = sqlx::query(CREDIT).bind(cx.tenant()?.0).bind(account);
    Ok(credit.execute(cx.db()).await?.rows_affected())
}
