//! The SeaORM entities. In each table that has a row-level security policy, the database fills in
//! `organisation_id`, so those entities have no such field.
#![expect(missing_docs, reason = "the fields are the columns, and SeaORM derives the rest")]

pub mod article;
pub mod message;
pub mod organisation;
pub mod ticket;
pub mod user;

pub use self::article::Model as Article;
pub use self::message::Model as Message;
pub use self::organisation::Model as Organisation;
pub use self::ticket::Model as Ticket;
pub use self::user::Model as User;
