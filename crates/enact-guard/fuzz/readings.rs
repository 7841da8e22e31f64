//! No text makes the guard panic, and none gets another answer when every reading is lexed.

#![no_main]

use enact_guard::Dialect::{MySql, Postgres, SqlServer, Sqlite, Unknown};
use enact_guard::Guard;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, text)) = bytes.split_first() else { return };
    let dialect = [Sqlite, Postgres, MySql, SqlServer, Unknown][usize::from(choice % 5)];
    let start = ["", "SELECT ", "WITH a AS (", "UPDATE cache "][usize::from(choice / 5 % 4)];
    let text = String::from_utf8_lossy(text);
    let sql = format!("{start}{text}");

    let guard = Guard::new(dialect).writable("cache").writable(&text);
    guard.assert_no_reading_is_missed(&sql);
    assert!(!guard.check(&sql).to_string().contains(['\n', '\r']));
});
