//! Defines the readings of a statement, and chooses which of them have to be tried.
//!
//! A reading is one way to split a statement into tokens. It is a set of on/off switches, such as
//! "`#` starts a comment".

use std::cell::Cell;

use crate::Dialect;

/// A bit set of lexing options, made from the constants below.
pub(crate) type Switches = u16;

/// When this switch is on, `$tag$ … $tag$` is a string.
pub(crate) const DOLLAR_QUOTES: Switches = 1;
/// When this switch is on, `/*` inside a block comment opens a nested comment.
pub(crate) const NESTED_COMMENTS: Switches = 1 << 1;
/// When this switch is on, `#` starts a line comment.
pub(crate) const HASH_COMMENTS: Switches = 1 << 2;
/// When this switch is on, `[name]` is a quoted name.
pub(crate) const BRACKETS: Switches = 1 << 3;
/// When this switch is on, `--` starts a comment even with no space after it.
pub(crate) const TIGHT_DASHES: Switches = 1 << 4;
/// When this switch is on, a carriage return by itself ends a line comment.
pub(crate) const CR_ENDS_COMMENT: Switches = 1 << 5;
/// When this switch is on, a backslash is an escape character inside `'…'`.
pub(crate) const SINGLE_ESCAPES: Switches = 1 << 6;
/// When this switch is on, a backslash is an escape character inside `"…"`.
pub(crate) const DOUBLE_ESCAPES: Switches = 1 << 7;
/// When this switch is on, backticks quote a name.
pub(crate) const BACKTICKS: Switches = 1 << 8;
/// When this switch is on, `]]` inside a bracketed name stands for `]`.
pub(crate) const DOUBLED_BRACKETS: Switches = 1 << 9;
/// When this switch is on, the server runs the inside of `/*! … */` as code.
pub(crate) const EXECUTABLE_COMMENTS: Switches = 1 << 10;

// Each of these four switches turns on all the remaining lexing rules that only one engine has.
pub(crate) const SQLITE: Switches = 1 << 11;
pub(crate) const POSTGRES: Switches = 1 << 12;
pub(crate) const MYSQL: Switches = 1 << 13;
pub(crate) const SQL_SERVER: Switches = 1 << 14;

/// The switches that `Guard::check` tries both on and off for every dialect, whatever the engine
/// does today.
const DOUBTED: Switches =
    DOLLAR_QUOTES | NESTED_COMMENTS | HASH_COMMENTS | BRACKETS | TIGHT_DASHES | CR_ENDS_COMMENT;

const AS_POSTGRES: Switches =
    POSTGRES | DOLLAR_QUOTES | NESTED_COMMENTS | TIGHT_DASHES | CR_ENDS_COMMENT;
const AS_MYSQL: Switches =
    MYSQL | HASH_COMMENTS | BACKTICKS | DOUBLED_BRACKETS | EXECUTABLE_COMMENTS;

/// The readings that each engine can really have. The first entry for an engine has its default
/// settings.
const ENGINES: [(Dialect, Family); 5] = [
    (Dialect::Sqlite, Family { usual: SQLITE | BRACKETS | BACKTICKS | TIGHT_DASHES, free: 0 }),
    // PostgreSQL's `standard_conforming_strings` setting changes `SINGLE_ESCAPES`.
    (Dialect::Postgres, Family { usual: AS_POSTGRES, free: SINGLE_ESCAPES }),
    // MySQL's `ANSI_QUOTES` mode changes `DOUBLE_ESCAPES`, and MariaDB's `MSSQL` mode changes
    // `BRACKETS`.
    (
        Dialect::MySql,
        Family {
            usual: AS_MYSQL | SINGLE_ESCAPES | DOUBLE_ESCAPES,
            free: DOUBLE_ESCAPES | BRACKETS,
        },
    ),
    // MySQL in the `NO_BACKSLASH_ESCAPES` mode, where a backslash never escapes.
    (Dialect::MySql, Family { usual: AS_MYSQL, free: BRACKETS }),
    (
        Dialect::SqlServer,
        Family {
            usual: SQL_SERVER | BRACKETS | DOUBLED_BRACKETS | NESTED_COMMENTS | TIGHT_DASHES,
            free: CR_ENDS_COMMENT,
        },
    ),
];

/// One way to split a statement into tokens. It records each switch that the code asks it about, so
/// that [`visit_distinct`] can skip readings that differ only in other switches.
pub(crate) struct Reading {
    switches: Switches,
    asked: Cell<Switches>,
}

/// A group of readings: the one with the switches in `usual`, and every reading that differs from
/// it only in the switches in `free`.
#[derive(Clone, Copy)]
pub(crate) struct Family {
    usual: Switches,
    free: Switches,
}

impl Reading {
    pub(crate) fn new(switches: Switches) -> Self {
        Self { switches, asked: Cell::new(0) }
    }

    /// Returns `true` if the switch is on, and records that the result depended on this switch.
    ///
    /// Call this only where the switch changes the outcome, because each switch that is asked about
    /// can double the number of readings that have to be tried.
    pub(crate) fn has(&self, switch: Switches) -> bool {
        self.asked.set(self.asked.get() | switch);
        self.switches & switch != 0
    }

    pub(crate) fn was_asked_about(&self, switches: Switches) -> bool {
        self.asked.get() & switches != 0
    }
}

/// Returns the readings that a server of this dialect can really have, under any of its settings.
pub(crate) fn real(dialect: Dialect) -> impl Iterator<Item = Family> {
    let applies = move |engine| engine == dialect || dialect == Dialect::Unknown;
    ENGINES.into_iter().filter_map(move |(engine, family)| applies(engine).then_some(family))
}

/// Returns the [`real`] readings of this dialect, and also those that a proxy, a fork or a later
/// version of the engine might have.
pub(crate) fn conceivable(dialect: Dialect) -> impl Iterator<Item = Family> {
    real(dialect).map(|Family { usual, free }| {
        let certain = if usual & SQL_SERVER == 0 { 0 } else { BRACKETS };
        Family { usual: usual | EXECUTABLE_COMMENTS, free: (free | DOUBTED) & !certain }
    })
}

/// Calls `visit` on enough readings to cover every reading in `families`, and stops at the first
/// error.
///
/// `visit` can tell readings apart only through [`Reading::has`]. If a reading agrees with an
/// already visited reading on every switch that `visit` asked about, it would give the same result,
/// so it is skipped. For most statements, `visit` asks about no switch that varies, and the
/// statement is lexed only once.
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
            // Divide the remaining readings of this family into smaller families. Each one holds
            // the readings whose first difference from `usual`, among the switches that were asked
            // about, is `switch`.
            while asked & free != 0 {
                let switch = 1 << (asked & free).trailing_zeros();
                free &= !switch;
                pending.push(Family { usual: usual ^ switch, free });
            }
        }
    }
    Ok(())
}

/// Returns every reading without skipping any, so that tests can compare the results with those of
/// [`visit_distinct`].
#[cfg(any(test, fuzzing))]
pub(crate) fn every(families: impl Iterator<Item = Family>) -> impl Iterator<Item = Reading> {
    families.flat_map(|Family { usual, free }| {
        let flips = (0..=free).filter(move |flipped| flipped & !free == 0);
        flips.map(move |flipped| Reading::new(usual ^ flipped))
    })
}
