//! Tests the guard through its public API.

mod builders;
mod differential;
mod ordinary;
mod readings;
mod sql_server;
mod statements;
mod transactions;
mod verdicts;
mod writable;

use enact_guard::Dialect::{self, MySql, Postgres, SqlServer, Sqlite, Unknown};
use enact_guard::Guard;

const EVERY_DIALECT: &[Dialect] = &[Sqlite, Postgres, MySql, SqlServer, Unknown];
const BUT_SQL_SERVER: &[Dialect] = &[Sqlite, Postgres, MySql, Unknown];

/// Asserts that each statement's verdict starts with `start`, in each dialect. The guard allows
/// writes to the table `cache`.
#[track_caller]
fn expect(start: &str, dialects: &[Dialect], statements: &[&str]) {
    let mut wrong = Vec::new();
    for &dialect in dialects {
        for sql in statements {
            let line = Guard::new(dialect).writable("cache").check(sql).to_string();
            if !format!("{line} ").starts_with(&format!("{start} ")) {
                wrong.push(format!("{dialect}: {sql:?}: {line}"));
            }
        }
    }
    assert!(wrong.is_empty(), "expected `{start}`, but\n{}", wrong.join("\n"));
}
