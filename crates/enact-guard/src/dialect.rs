use std::error::Error;
use std::fmt;
use std::str::FromStr;

/// The engine that statements are meant for.
///
/// Parsing ignores case and surrounding space, and knows each engine's other common names.
///
/// ```
/// use enact_guard::Dialect;
///
/// assert_eq!(" MariaDB ".parse(), Ok(Dialect::MySql));
/// assert_eq!(Dialect::MySql.to_string(), "mysql");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// SQLite.
    Sqlite,
    /// PostgreSQL.
    Postgres,
    /// MySQL or MariaDB.
    MySql,
    /// Microsoft SQL Server.
    SqlServer,
    /// Any of the others. A statement must pass the readings of them all.
    Unknown,
}

/// A name that is no [`Dialect`]'s. Its message lists those that are.
///
/// ```
/// let error = "oracle".parse::<enact_guard::Dialect>().unwrap_err();
/// assert!(error.to_string().ends_with("sqlite, postgres, mysql, sqlserver or unknown"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseDialectError(String);

impl FromStr for Dialect {
    type Err = ParseDialectError;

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
