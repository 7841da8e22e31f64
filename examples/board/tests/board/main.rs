//! The board as its users meet it: a binary, a database and a port.

#![allow(clippy::duplicate_mod, reason = "one suite is compiled for each engine")]

mod mail;
mod model;
mod nodes;
mod process;
mod program;

#[path = "."]
mod sqlite {
    mod actions;

    fn seeded() -> crate::program::Board {
        crate::program::Board::seeded()
    }
}

#[path = "."]
mod postgres {
    mod actions;

    fn seeded() -> crate::program::Board {
        crate::program::Board::seeded_on(&test_servers::POSTGRES)
    }
}
