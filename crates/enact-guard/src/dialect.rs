//! Defines [`Dialect`], the database engine that statements are written for, and parses its name.

use std::error::Error;
use std::fmt;
use std::str::FromStr;

/// The database engine that statements are written for.
///
/// The dialect decides which rules for quotes, comments and table names a [`Guard`](crate::Guard)
/// applies. You can parse a dialect from its name. Parsing ignores case and surrounding white
/// space, and accepts each engine's other common names.
///
/// ```
/// use enact_guard::Dialect;
///
/// assert_eq!(" MariaDB ".parse(), Ok(Dialect::MySql));
/// assert_eq!(Dialect::MySql.to_string(), "mysql");
/// ```
#[doc(alias = "Engine")]
#[doc(alias = "Backend")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// SQLite, parsed from `sqlite` or `sqlite3`.
    Sqlite,
    /// PostgreSQL, parsed from `postgres`, `postgresql`, `pg` or `pgsql`.
    Postgres,
    /// MySQL or MariaDB, parsed from `mysql` or `mariadb`.
    MySql,
    /// Microsoft SQL Server, parsed from `sqlserver`, `mssql` or `tsql`.
    SqlServer,
    /// Any one of the other four engines, when you do not know which. A statement must pass under
    /// the rules of all four, so this dialect refuses the most. It is parsed from `unknown`.
    Unknown,
}

/// The error from parsing a [`Dialect`] from text that is not the name of a dialect. Its message
/// lists the valid names.
///
/// ```
/// use enact_guard::Dialect;
///
/// let error = "oracle".parse::<Dialect>().unwrap_err();
///
/// assert!(error.to_string().ends_with("sqlite, postgres, mysql, sqlserver or unknown"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseDialectError(String);

impl FromStr for Dialect {
    type Err = ParseDialectError;

    /// Parses a dialect's name, ignoring case, spaces, hyphens and underscores.
    ///
    /// # Errors
    ///
    /// Returns [`ParseDialectError`] if the text is not one of the names that the variants of
    /// [`Dialect`] list.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.trim().to_ascii_lowercase().replace([' ', '-', '_'], "").as_str() {
            "sqlite" | "sqlite3" => Ok(Self::Sqlite),
            "postgres" | "postgresql" | "pg" | "pgsql" => Ok(Self::Postgres),
            "mysql" | "mariadb" => Ok(Self::MySql),
            "sqlserver" | "mssql" | "tsql" => Ok(Self::SqlServer),
            "unknown" => Ok(Self::Unknown),
            _ => Err(ParseDialectError(name.to_owned())),
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
            Self::MySql => "mysql",
            Self::SqlServer => "sqlserver",
            Self::Unknown => "unknown",
        })
    }
}

impl fmt::Display for ParseDialectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} is not a dialect; use sqlite, postgres, mysql, sqlserver or unknown",
            self.0
        )
    }
}

impl Error for ParseDialectError {}
