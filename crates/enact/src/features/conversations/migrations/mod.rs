//! The changes to the tables of conversations since the first release, whose core migration creates
//! them. Each has a list of its own, so that an app gets only what it uses.

use crate::db::migrations::{Migration, Migrations};

/// The changes that every app needs.
pub(crate) const CONVERSATIONS: Migrations = Migrations::of_feature("conversations", &[]);

/// The columns with which a user can have several conversations.
pub(super) const LISTS: Migrations = Migrations::of_feature(
    "conversation_lists",
    &[Migration {
        sqlite: include_str!("lists.1.sql"),
        postgres: include_str!("lists.1.sql"),
        mysql: include_str!("lists.1.mysql.sql"),
        oldest_compatible: 1,
    }],
);

/// The table of attached files.
pub(super) const ATTACHMENTS: Migrations = Migrations::of_feature(
    "conversation_attachments",
    &[Migration {
        sqlite: include_str!("attachments.1.sql"),
        postgres: include_str!("attachments.1.sql"),
        mysql: include_str!("attachments.1.mysql.sql"),
        oldest_compatible: 1,
    }],
);
