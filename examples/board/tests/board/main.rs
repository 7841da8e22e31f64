//! The board as its users meet it: a binary, a database and a port.

mod actions;
mod process;
mod program;
