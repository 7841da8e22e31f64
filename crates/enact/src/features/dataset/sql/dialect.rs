//! The parts of a dataset's SQL that differ between PostgreSQL, MySQL and SQLite.

use enact_guard::Dialect;
use sea_query::{Expr, ExprTrait, Func};

use super::constant;

/// The number of seconds from the year 0, where MySQL's `TO_SECONDS` starts, to 1970.
const MYSQL_SECONDS_BEFORE_1970: i64 = 62_167_219_200;

/// Writes SQL expressions for one kind of database.
#[derive(Clone, Copy)]
pub(crate) struct SqlDialect(pub(crate) Dialect);

impl SqlDialect {
    /// Converts a value to text that is grouped, compared and sorted by its UTF-8 bytes, whatever
    /// the column's type or collation.
    pub(crate) fn binary_text(self, value: Expr) -> Expr {
        match self.0 {
            Dialect::Postgres => self.apply_template(r#"CAST(_ AS text) COLLATE "C""#, value),
            Dialect::MySql => {
                self.apply_template("CAST(CONVERT(_ USING utf8mb4) AS BINARY)", value)
            }
            _ => self.apply_template("CAST(_ AS TEXT) COLLATE BINARY", value),
        }
    }

    /// Returns an expression to group by, which separates any two values whose
    /// [`binary_text`](Self::binary_text) differs.
    pub(crate) fn group_key(self, value: Expr) -> Expr {
        match self.0 {
            // On SQLite, a cast to text would cost a tenth of the query's time.
            Dialect::Sqlite => self.apply_template("_ COLLATE BINARY", value),
            _ => self.binary_text(value),
        }
    }

    /// Returns an expression for a distinct count. It separates values as
    /// [`group_key`](Self::group_key) does, but need not be text, because it is only counted.
    pub(crate) fn distinct(self, value: Expr) -> Expr {
        if self.0 == Dialect::MySql {
            self.apply_template("CAST(_ AS BINARY)", value)
        } else {
            self.group_key(value)
        }
    }

    /// Converts a value to text in which a pattern can be searched for. PostgreSQL cannot do that
    /// under every collation.
    pub(crate) fn searchable_text(self, value: Expr) -> Expr {
        if self.0 == Dialect::Postgres { self.binary_text(value) } else { value }
    }

    /// Casts a number to text. An aggregate's numeric type differs between databases, and its value
    /// may not fit in 64 bits.
    pub(crate) fn as_text(self, number: Expr) -> Expr {
        number.cast_as(if self.0 == Dialect::MySql { "CHAR" } else { "text" })
    }

    /// Casts a number to a 64-bit float.
    pub(crate) fn float(self, number: Expr) -> Expr {
        number.cast_as(if self.0 == Dialect::MySql { "DOUBLE" } else { "double precision" })
    }

    /// Converts a number to the database's widest exact type, so that multiplying it cannot overflow.
    /// SQLite has only 64-bit integers, and continues with floats if they overflow.
    pub(crate) fn widest(self, number: Expr) -> Expr {
        match self.0 {
            Dialect::Postgres => number.cast_as("numeric"),
            Dialect::MySql => number.mul(Expr::cust("1.0")),
            _ => number,
        }
    }

    /// Converts a sum of counts to a 64-bit integer. PostgreSQL returns such a sum as a `numeric`,
    /// whose arithmetic is much slower.
    pub(crate) fn as_count(self, sum: Expr) -> Expr {
        if self.0 == Dialect::Postgres { sum.cast_as("bigint") } else { sum }
    }

    /// Converts a timestamp or a date to its Unix time, and drops any fraction of a second.
    /// PostgreSQL's infinite times become null.
    pub(crate) fn unix_time(self, time: Expr) -> Expr {
        match self.0 {
            Dialect::Postgres => {
                let seconds = Func::cust("date_part").arg(Expr::cust("'epoch'")).arg(time);
                let without = |value: Expr, infinity| {
                    Expr::from(Func::cust("NULLIF").arg(value).arg(Expr::cust(infinity)))
                };

                let whole_seconds = Func::cust("floor").arg(seconds).into();
                without(without(whole_seconds, "'Infinity'"), "'-Infinity'").cast_as("bigint")
            }
            Dialect::MySql => {
                Func::cust("TO_SECONDS").arg(time).sub(constant(MYSQL_SECONDS_BEFORE_1970))
            }
            _ => Func::cust("unixepoch").arg(time).into(),
        }
    }

    /// Returns the Unix time of the earliest or the latest time, as `extreme` chooses.
    pub(crate) fn extreme_time(self, time: Expr, extreme: fn(Expr) -> Expr) -> Expr {
        match self.0 {
            // SQLite's two formats for a time do not sort together as text.
            Dialect::Sqlite => extreme(self.unix_time(time)),
            _ => self.unix_time(extreme(time)),
        }
    }

    /// Rounds a row's number to `places` decimal places, in a type that can be summed exactly.
    pub(crate) fn rounded(self, number: Expr, places: u8) -> Expr {
        match self.0 {
            _ if places == 0 => number,
            // SQLite has no decimal type, so the number is scaled to an integer. It is rounded
            // twice, because 1.005 times 100 is a float slightly below 100.5.
            Dialect::Sqlite => self.apply_template(
                &format!("CAST(round(round(_ * 1e{places}, 6)) AS INTEGER)"),
                number,
            ),
            _ => self.apply_template(&format!("CAST(_ AS DECIMAL(38, {places}))"), number),
        }
    }

    /// Converts a total of [`rounded`](Self::rounded) numbers to units of the last decimal place.
    /// On SQLite, the numbers are already in those units.
    pub(crate) fn to_smallest_units(self, total: Expr, places: u8) -> Expr {
        match self.0 == Dialect::Sqlite || places == 0 {
            true => total,
            false => total.mul(constant(10_i64.pow(places.into()))),
        }
    }

    /// Returns the SQL in `template`, with `value` in place of the underscore.
    fn apply_template(self, template: &str, value: Expr) -> Expr {
        let placeholder = if self.0 == Dialect::Postgres { "$1" } else { "?" };
        Expr::cust_with_expr(template.replace('_', placeholder), value)
    }
}
