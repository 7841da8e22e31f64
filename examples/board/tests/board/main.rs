//! End-to-end tests, which run the board's binary against a real database and port.

#![allow(clippy::duplicate_mod, reason = "one suite is compiled for each engine")]

mod browser;
mod mail;
mod model;
mod nodes;
mod process;
mod program;
mod tour;

#[path = "."]
mod sqlite {
    mod actions;
    mod approvals;
    mod page;
    mod rest;
    mod scopes;

    fn seeded() -> crate::program::Board {
        crate::program::Board::seeded()
    }
}

#[path = "."]
mod postgres {
    mod actions;
    mod approvals;
    mod page;
    mod rest;
    mod scopes;

    fn seeded() -> crate::program::Board {
        crate::program::Board::seeded_on(&test_servers::POSTGRES)
    }
}
