//! Tells whether an SQL statement only reads, before it is sent.
//!
//! ```
//! use enact_guard::{Dialect, Guard, Verdict};
//!
//! let guard = Guard::new(Dialect::Postgres).writable("cache");
//!
//! assert!(guard.check("SELECT title FROM notes WHERE title = 'delete; me'").passes());
//! assert!(guard.check("DELETE FROM cache WHERE expires_at < now()").passes());
//!
//! let hidden = "WITH gone AS (DELETE FROM notes RETURNING id) SELECT * FROM gone";
//! assert_eq!(guard.check(hidden).to_string(), "writes notes");
//!
//! // Where this string ends depends on a setting of the server.
//! let unclear = r"SELECT * FROM notes WHERE title LIKE $1 ESCAPE '\'";
//! assert!(matches!(guard.check(unclear), Verdict::Unchecked(_)));
//! ```
//!
//! Servers disagree on where a quote or a comment ends, and one server disagrees with itself
//! under another setting. So the guard lexes a statement in every way that its [`Dialect`]
//! allows, each a **reading**, and passes it only if every reading does. It does no I/O, takes
//! time linear in the statement's length, and never panics.
//!
//! The guard sees only text. What a function, a view or a trigger does is for the engine to stop,
//! so run what passes in a read-only transaction. The connection's character set must be UTF-8.

mod change;
mod dialect;
mod guard;
mod lexer;
mod name;
mod query;
mod reading;
mod setting;
mod statement;
mod token;
mod transaction;
mod tsql;
mod verdict;

pub use self::dialect::{Dialect, ParseDialectError};
pub use self::guard::Guard;
pub use self::verdict::{Reads, Unchecked, Verdict, Writes};
