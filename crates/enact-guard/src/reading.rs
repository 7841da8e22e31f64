//! The ways in which a statement may be lexed, and which of them need trying.

use std::cell::Cell;

use crate::Dialect;

/// A set of the switches below.
pub(crate) type Switches = u16;

/// `$tag$ … $tag$` is a string.
pub(crate) const DOLLAR_QUOTES: Switches = 1;
pub(crate) const NESTED_COMMENTS: Switches = 1 << 1;
pub(crate) const HASH_COMMENTS: Switches = 1 << 2;
/// `[name]` is a quoted name.
pub(crate) const BRACKETS: Switches = 1 << 3;
/// `--` starts a comment even with no space after it.
pub(crate) const TIGHT_DASHES: Switches = 1 << 4;
pub(crate) const CR_ENDS_COMMENT: Switches = 1 << 5;
/// A backslash escapes inside `'…'`.
pub(crate) const SINGLE_ESCAPES: Switches = 1 << 6;
/// A backslash escapes inside `"…"`.
pub(crate) const DOUBLE_ESCAPES: Switches = 1 << 7;
pub(crate) const BACKTICKS: Switches = 1 << 8;
/// `]]` inside a bracketed name stands for `]`.
pub(crate) const DOUBLED_BRACKETS: Switches = 1 << 9;
/// `/*! … */` holds code.
pub(crate) const EXECUTABLE_COMMENTS: Switches = 1 << 10;

// Each of these stands for all that is peculiar to one engine.
pub(crate) const SQLITE: Switches = 1 << 11;
pub(crate) const POSTGRES: Switches = 1 << 12;
pub(crate) const MYSQL: Switches = 1 << 13;
pub(crate) const SQL_SERVER: Switches = 1 << 14;

/// What every dialect is read with and without, whatever its engine does today.
const DOUBTED: Switches =
    DOLLAR_QUOTES | NESTED_COMMENTS | HASH_COMMENTS | BRACKETS | TIGHT_DASHES | CR_ENDS_COMMENT;

const AS_POSTGRES: Switches =
    POSTGRES | DOLLAR_QUOTES | NESTED_COMMENTS | TIGHT_DASHES | CR_ENDS_COMMENT;
const AS_MYSQL: Switches =
    MYSQL | HASH_COMMENTS | BACKTICKS | DOUBLED_BRACKETS | EXECUTABLE_COMMENTS;

/// How the engines really lex, each with its defaults first.
const ENGINES: [(Dialect, Family); 5] = [
    (Dialect::Sqlite, Family { usual: SQLITE | BRACKETS | BACKTICKS | TIGHT_DASHES, free: 0 }),
    // `standard_conforming_strings` frees the one switch.
    (Dialect::Postgres, Family { usual: AS_POSTGRES, free: SINGLE_ESCAPES }),
    // `ANSI_QUOTES` frees the first, and MariaDB's `MSSQL` mode the second.
    (
        Dialect::MySql,
        Family {
            usual: AS_MYSQL | SINGLE_ESCAPES | DOUBLE_ESCAPES,
            free: DOUBLE_ESCAPES | BRACKETS,
        },
    ),
    // `NO_BACKSLASH_ESCAPES`.
    (Dialect::MySql, Family { usual: AS_MYSQL, free: BRACKETS }),
    (
        Dialect::SqlServer,
        Family {
            usual: SQL_SERVER | BRACKETS | DOUBLED_BRACKETS | NESTED_COMMENTS | TIGHT_DASHES,
            free: CR_ENDS_COMMENT,
        },
    ),
];

/// One way to lex. It notes each switch that it is asked about.
pub(crate) struct Reading {
    switches: Switches,
    asked: Cell<Switches>,
}

/// The readings that differ from `usual` only in switches that are `free`.
#[derive(Clone, Copy)]
pub(crate) struct Family {
    usual: Switches,
    free: Switches,
}

impl Reading {
    pub(crate) fn new(switches: Switches) -> Self {
        Self { switches, asked: Cell::new(0) }
    }

    /// Ask only where the answer matters: each switch asked about can double the work.
    pub(crate) fn has(&self, switch: Switches) -> bool {
        self.asked.set(self.asked.get() | switch);
        self.switches & switch != 0
    }

    pub(crate) fn was_asked_about(&self, switches: Switches) -> bool {
        self.asked.get() & switches != 0
    }
}

/// The readings that a server of this dialect can really have.
pub(crate) fn real(dialect: Dialect) -> impl Iterator<Item = Family> {
    let applies = move |engine| engine == dialect || dialect == Dialect::Unknown;
    ENGINES.into_iter().filter_map(move |(engine, family)| applies(engine).then_some(family))
}

/// The real readings and those that a proxy, a fork or a later version might have.
pub(crate) fn conceivable(dialect: Dialect) -> impl Iterator<Item = Family> {
    real(dialect).map(|Family { usual, free }| {
        let certain = if usual & SQL_SERVER == 0 { 0 } else { BRACKETS };
        Family { usual: usual | EXECUTABLE_COMMENTS, free: (free | DOUBTED) & !certain }
    })
}

/// Visits enough readings to stand for them all, and stops at the first error.
///
/// `visit` can tell readings apart only through [`Reading::has`]. So a reading that agrees with a
/// visited one on every switch that was asked about would go the same way, and is left out. Most
/// statements ask about nothing that varies, and are lexed once.
pub(crate) fn visit_distinct<E>(
    families: impl Iterator<Item = Family>,
    mut visit: impl FnMut(&Reading) -> Result<(), E>,
) -> Result<(), E> {
    let mut visited: Vec<Reading> = Vec::new();
    let mut pending = Vec::new();
    for family in families {
        pending.push(family);
        while let Some(Family { usual, mut free }) = pending.pop() {
            let alike = visited.iter().find(|seen| !seen.was_asked_about(seen.switches ^ usual));
            let asked = if let Some(alike) = alike {
                alike.asked.get()
            } else {
                let reading = Reading::new(usual);
                visit(&reading)?;
                visited.push_mut(reading).asked.get()
            };
            // Split the rest of the family by the first of those switches on which it differs.
            while asked & free != 0 {
                let switch = 1 << (asked & free).trailing_zeros();
                free &= !switch;
                pending.push(Family { usual: usual ^ switch, free });
            }
        }
    }
    Ok(())
}

/// Every reading, to hold [`visit_distinct`] to its word.
#[cfg(any(test, fuzzing))]
pub(crate) fn every(families: impl Iterator<Item = Family>) -> impl Iterator<Item = Reading> {
    families.flat_map(|Family { usual, free }| {
        let flips = (0..=free).filter(move |flipped| flipped & !free == 0);
        flips.map(move |flipped| Reading::new(usual ^ flipped))
    })
}
