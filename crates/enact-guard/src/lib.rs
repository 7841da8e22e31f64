//! Checks whether an SQL statement only reads, before you send it to the database.
//!
//! ```
//! use enact_guard::{Dialect, Guard, Verdict};
//!
//! // Statements may change the table `cache`, and no other table.
//! let guard = Guard::new(Dialect::Postgres).writable("cache");
//!
//! // A query passes. Keywords and semicolons inside a string do not confuse the guard.
//! let query = "SELECT title FROM notes WHERE title = 'delete; me'";
//! assert!(guard.check(query).passes());
//!
//! // A change to the writable table passes too.
//! let clean_up = "DELETE FROM cache WHERE expires_at < now()";
//! assert!(guard.check(clean_up).passes());
//!
//! // The guard finds a write that is hidden inside a query.
//! let hidden = "WITH gone AS (DELETE FROM notes RETURNING id) SELECT * FROM gone";
//! assert_eq!(guard.check(hidden).to_string(), "writes notes");
//!
//! // Where this string ends depends on a server setting, so the guard cannot check it.
//! let unclear = r"SELECT * FROM notes WHERE title LIKE $1 ESCAPE '\'";
//! assert!(matches!(guard.check(unclear), Verdict::Unchecked(_)));
//! ```
//!
//! Create a [`Guard`] for your database's [`Dialect`], and call [`Guard::check`] on each statement.
//! Send the statement only if the resulting [`Verdict`] [passes](Verdict::passes).
//!
//! # Readings
//!
//! Database engines disagree about where a quoted string or a comment ends, and one engine's rules
//! can change with its settings. The guard therefore splits a statement into tokens in every way
//! that the statement's dialect allows. Each of those ways is called a **reading**, and a statement
//! passes only if it passes in every reading.
//!
//! A check does no I/O, takes time that is linear in the statement's length, and never panics.
//!
//! # Limits
//!
//! The guard sees only the text of a statement. It cannot see what a function, a view or a trigger
//! does, so run the queries that pass in a read-only transaction, where the database stops such
//! writes. The connection's character set must be UTF-8.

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
