use std::fmt::{self, Write};

use crate::lexer::Flaw;
use crate::name::TableName;

/// What the guard makes of a statement.
///
/// It displays as one line whose first word is `reads`, `writes` or `unchecked`.
///
/// ```
/// use enact_guard::{Dialect, Guard};
///
/// let line = |sql| Guard::new(Dialect::Sqlite).check(sql).to_string();
///
/// assert_eq!(line("SELECT 1"), "reads");
/// assert_eq!(line("DELETE FROM notes"), "writes notes");
/// assert_eq!(line("SELECT 1; SELECT 2"), "writes (it holds more than one statement)");
/// assert!(line("SELECT 'open").starts_with("unchecked (a quote is left open"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// It only reads, or it changes one table that is listed as writable.
    Reads(Reads),
    /// In some reading it writes, or is nothing that the guard knows to be a read.
    Writes(Writes),
    /// The guard cannot tell what the server would see. Refuse it, but do not call it a write.
    Unchecked(Unchecked),
}

/// A statement that passed.
///
/// ```
/// use enact_guard::{Dialect, Guard, Verdict};
///
/// let guard = Guard::new(Dialect::Sqlite).writable("cache");
/// let Verdict::Reads(reads) = guard.check("DELETE FROM Cache") else { unreachable!() };
/// assert_eq!(reads.listed_table(), Some("cache"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reads {
    pub(crate) listed_table: Option<String>,
}

/// A statement that was refused as a write.
///
/// ```
/// use enact_guard::{Dialect, Guard, Verdict};
///
/// let verdict = Guard::new(Dialect::MySql).check("UPDATE `app`.`notes` SET title = ?");
/// let Verdict::Writes(writes) = verdict else { unreachable!() };
/// assert_eq!(writes.table(), Some("app.notes"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writes {
    pub(crate) table: Option<String>,
    cause: Cause,
    /// Some other reading passed it.
    pub(crate) disputed: bool,
}

/// A statement that could not be checked. It displays as the reason, and what to do about it.
///
/// ```
/// use enact_guard::{Dialect, Guard, Verdict};
///
/// let verdict = Guard::new(Dialect::Postgres).check(r"SELECT 'a_b' LIKE $1 ESCAPE '\'");
/// let Verdict::Unchecked(reason) = verdict else { unreachable!() };
/// assert!(reason.to_string().contains("ESCAPE '!'"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unchecked(pub(crate) Doubt);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// An `INSERT`, `UPDATE`, `DELETE` or the like, of a table that is not listed.
    Change,
    /// Such a statement on a listed table, which may not be all that it changes.
    Reach,
    Batch,
    Into,
    Setting,
    Empty,
    NotARead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    Flaw(Flaw),
    Backslash,
    Nul,
    /// Every reading passes, but not all as a change to the same listed table.
    Target,
}

impl Verdict {
    /// Whether the statement may be sent.
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard};
    ///
    /// assert!(Guard::new(Dialect::Unknown).check("SELECT update_count FROM notes").passes());
    /// ```
    #[must_use]
    pub fn passes(&self) -> bool {
        matches!(self, Self::Reads(_))
    }
}

impl Reads {
    /// The writable table that the statement changes, as it was listed but without quotes.
    ///
    /// If there is one, the statement is a single `INSERT`, `REPLACE`, `UPDATE` or `DELETE`, and
    /// needs a transaction that can write.
    #[must_use]
    pub fn listed_table(&self) -> Option<&str> {
        self.listed_table.as_deref()
    }
}

impl Writes {
    pub(crate) fn new(cause: Cause, table: Option<&TableName>) -> Self {
        Self { table: table.map(TableName::to_string), cause, disputed: false }
    }

    /// The table that the statement aims at, without quotes, where it names one.
    #[must_use]
    pub fn table(&self) -> Option<&str> {
        self.table.as_deref()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reads(Reads { listed_table: None }) => f.write_str("reads"),
            Self::Reads(Reads { listed_table: Some(table) }) => {
                write!(f, "reads (and changes the listed table {})", OneLine(table))
            }
            Self::Writes(Writes { table, cause, disputed }) => {
                f.write_str("writes")?;
                if let Some(table) = table {
                    write!(f, " {}", OneLine(table))?;
                }
                match (table, cause, disputed) {
                    (_, _, true) => write!(f, " (as some servers may lex it, {cause})"),
                    (None, ..) | (_, Cause::Reach | Cause::Batch, _) => write!(f, " ({cause})"),
                    _ => Ok(()),
                }
            }
            Self::Unchecked(reason) => write!(f, "unchecked ({reason})"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Change => "it changes rows",
            Self::Reach => "it could also reach a table that is not listed",
            Self::Batch => "it holds more than one statement",
            Self::Into => "it stores its result with INTO",
            Self::Setting => "it may change a setting",
            Self::Empty => "it is empty",
            Self::NotARead => "it is not known to be a read",
        })
    }
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Doubt::Backslash => {
                "a quote is left open if the server takes a backslash one way or the other; \
                 use ESCAPE '!' with LIKE, and '' or a bound value for text with a quote in it"
            }
            Doubt::Flaw(Flaw::OpenQuote) => {
                "a quote is left open, at least as some servers may lex it; close it, and keep \
                 lone quotes out of $$ strings, [names] and comments that start with # or --x"
            }
            Doubt::Flaw(Flaw::OpenComment) => {
                "a comment is left open, at least as some servers may lex it; close it, and keep \
                 /* out of other comments"
            }
            Doubt::Flaw(Flaw::ExecutableComment) => {
                "MySQL runs a comment that starts with /*! or /*M! as code; take it out"
            }
            Doubt::Flaw(Flaw::BareExponent) => {
                "MySQL may skip a number whose exponent has no digits, as in 1.e; finish the number"
            }
            Doubt::Flaw(Flaw::ByteOrderMark) => {
                "only some servers take a byte order mark for a space; take it out"
            }
            Doubt::Flaw(Flaw::LetterAfterNumber) => {
                "SQL Server may start a keyword straight after a number; put a space there"
            }
            Doubt::Flaw(Flaw::NonAsciiWord) => {
                "SQL Server may split a word at a character that is not ASCII; quote the name"
            }
            Doubt::Flaw(Flaw::OddLineBreak) => {
                "SQL Server may end a -- comment at a line break other than CR or LF; take it out"
            }
            Doubt::Nul => "some servers stop at a NUL character; bind the value that holds it",
            Doubt::Target => {
                "servers may differ on which table it is about; take out its comments and $$ quotes"
            }
        })
    }
}

/// A quoted name can hold a line break or a terminal's escape code.
struct OneLine<'a>(&'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
                write!(f, "{}", c.escape_default())
            } else {
                f.write_char(c)
            }
        })
    }
}
