//! Defines [`Verdict`], the result of checking a statement, and the messages that explain it.

use std::fmt::{self, Write};

use crate::lexer::Flaw;
use crate::name::TableName;

/// The result of checking a statement: it reads, it writes, or it cannot be checked.
///
/// [`Guard::check`](crate::Guard::check) returns a verdict. A verdict displays as one line whose
/// first word is `reads`, `writes` or `unchecked`.
///
/// ```
/// use enact_guard::{Dialect, Guard};
///
/// let guard = Guard::new(Dialect::Sqlite);
/// let describe = |sql| guard.check(sql).to_string();
///
/// assert_eq!(describe("SELECT 1"), "reads");
/// assert_eq!(describe("DELETE FROM notes"), "writes notes");
/// assert_eq!(describe("SELECT 1; SELECT 2"), "writes (it holds more than one statement)");
/// assert!(describe("SELECT 'open").starts_with("unchecked (a quote is left open"));
/// ```
#[doc(alias = "CheckResult")]
#[doc(alias = "Outcome")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// The statement passes. It only reads, or it changes one table that is listed as
    /// [writable](crate::Guard::writable).
    Reads(Reads),
    /// The statement is refused. In at least one [reading](crate#readings) it writes, or it is not
    /// a kind of statement that the guard knows to be a read.
    Writes(Writes),
    /// The guard cannot tell what statement the server would see. Do not send the statement, but do
    /// not report it as a write either, because it may be harmless.
    Unchecked(Unchecked),
}

/// The details of a statement that passed the guard, held by [`Verdict::Reads`].
///
/// Despite the name, the statement may change a table that is listed as
/// [writable](crate::Guard::writable). [`listed_table`](Self::listed_table) says whether it does.
///
/// ```
/// use enact_guard::{Dialect, Guard, Verdict};
///
/// let guard = Guard::new(Dialect::Sqlite).writable("cache");
///
/// let Verdict::Reads(reads) = guard.check("DELETE FROM Cache") else {
///     panic!("a change to a writable table should pass");
/// };
/// assert_eq!(reads.listed_table(), Some("cache"));
/// ```
#[doc(alias = "Allowed")]
#[doc(alias = "Passed")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reads {
    pub(crate) listed_table: Option<String>,
}

/// The details of a statement that the guard refused because it may write, held by
/// [`Verdict::Writes`].
///
/// ```
/// use enact_guard::{Dialect, Guard, Verdict};
///
/// let guard = Guard::new(Dialect::MySql);
///
/// let Verdict::Writes(writes) = guard.check("UPDATE `app`.`notes` SET title = ?") else {
///     panic!("an update should be refused");
/// };
/// assert_eq!(writes.table(), Some("app.notes"));
/// ```
#[doc(alias = "Refused")]
#[doc(alias = "Rejected")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writes {
    pub(crate) table: Option<String>,
    cause: Cause,
    /// Whether the statement passed in some other reading. The message then says that only some
    /// servers would see a write.
    pub(crate) disputed: bool,
}

/// The reason why the guard could not check a statement, held by [`Verdict::Unchecked`].
///
/// It displays as that reason, followed by advice on how to rewrite the statement.
///
/// ```
/// use enact_guard::{Dialect, Guard, Verdict};
///
/// let guard = Guard::new(Dialect::Postgres);
///
/// let Verdict::Unchecked(reason) = guard.check(r"SELECT 'a_b' LIKE $1 ESCAPE '\'") else {
///     panic!("the end of this string depends on a server setting");
/// };
/// assert!(reason.to_string().contains("ESCAPE '!'"));
/// ```
#[doc(alias = "Ambiguous")]
#[doc(alias = "Undecidable")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unchecked(pub(crate) Doubt);

/// Why a statement was refused as a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The statement is an `INSERT`, `UPDATE`, `DELETE` or similar, and its table is not listed as
    /// writable.
    Change,
    /// The statement changes a writable table, but could also change a table that is not listed.
    Reach,
    /// The text holds more than one statement.
    Batch,
    /// The statement stores its result with `INTO`.
    Into,
    /// The statement is a `SET` or a `PRAGMA` that may change a setting.
    Setting,
    /// The text holds no statement.
    Empty,
    /// The statement is not of a kind that is known to only read.
    NotARead,
}

/// Why a statement could not be checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// The lexer met text that a server may split into different tokens.
    Flaw(Flaw),
    /// A quote is left open in a reading where the meaning of a backslash mattered.
    Backslash,
    /// The text holds a NUL character, at which some servers stop reading.
    Nul,
    /// The statement passes in every reading, but the readings disagree about which writable table
    /// it changes, or about whether it changes one.
    Target,
}

impl Verdict {
    /// Returns `true` if the statement may be sent to the database, which is the case only for
    /// [`Verdict::Reads`].
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard};
    ///
    /// let guard = Guard::new(Dialect::Unknown);
    ///
    /// assert!(guard.check("SELECT update_count FROM notes").passes());
    /// ```
    #[doc(alias = "is_allowed")]
    #[doc(alias = "is_ok")]
    #[must_use]
    pub fn passes(&self) -> bool {
        matches!(self, Self::Reads(_))
    }
}

impl Reads {
    /// Returns the [writable](crate::Guard::writable) table that the statement changes, or `None`
    /// if the statement only reads.
    ///
    /// The name is spelled as it was in the list of writable tables, but without quotes. If this
    /// returns a table, the statement is a single `INSERT`, `REPLACE`, `UPDATE` or `DELETE`, and
    /// you must run it in a transaction that can write.
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard, Verdict};
    ///
    /// let guard = Guard::new(Dialect::Sqlite).writable("cache");
    ///
    /// let Verdict::Reads(reads) = guard.check("SELECT * FROM cache") else {
    ///     panic!("a query should pass");
    /// };
    /// assert_eq!(reads.listed_table(), None);
    /// ```
    #[doc(alias = "writable_table")]
    #[doc(alias = "changed_table")]
    #[must_use]
    pub fn listed_table(&self) -> Option<&str> {
        self.listed_table.as_deref()
    }
}

impl Writes {
    pub(crate) fn new(cause: Cause, table: Option<&TableName>) -> Self {
        Self { table: table.map(TableName::to_string), cause, disputed: false }
    }

    /// Returns the name, without quotes, of the table that the refused statement would change.
    /// Returns `None` if the guard found no such name in the statement.
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard, Verdict};
    ///
    /// let guard = Guard::new(Dialect::Postgres);
    ///
    /// let Verdict::Writes(writes) = guard.check("VACUUM") else {
    ///     panic!("`VACUUM` is not a read");
    /// };
    /// assert_eq!(writes.table(), None);
    /// ```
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

/// Displays a table name with its control characters and line separators escaped. A quoted name can
/// hold a line break or a terminal's escape code, and a verdict must stay on one line.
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
