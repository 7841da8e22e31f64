//! The parts of a dataset's SQL that differ between PostgreSQL, MySQL and SQLite.

use chrono::{DateTime, Utc};
use enact_guard::Dialect;
use sea_query::{Expr, ExprTrait, JoinType, Query, SelectStatement, Value};

use super::dimension::DimensionType;
use super::select::{INNER, SLOT, TIME, inner, select_from};
use super::timeline::Segment;

/// Writes SQL expressions for one kind of database.
#[derive(Clone, Copy)]
pub(super) struct SqlDialect(pub(super) Dialect);

impl SqlDialect {
    /// Converts a value to text that is grouped, compared and sorted by its UTF-8 bytes, whatever
    /// the column's type or collation.
    pub(super) fn binary_text(self, value: Expr) -> Expr {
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
    pub(super) fn group_key(self, value: Expr) -> Expr {
        match self.0 {
            // On SQLite, a cast to text would cost a tenth of the query's time.
            Dialect::Sqlite => self.apply_template("_ COLLATE BINARY", value),
            _ => self.binary_text(value),
        }
    }

    /// Returns an expression for a distinct count. It separates values as
    /// [`group_key`](Self::group_key) does, but need not be text, because it is only counted.
    pub(super) fn distinct(self, value: Expr) -> Expr {
        if self.0 == Dialect::MySql {
            self.apply_template("CAST(_ AS BINARY)", value)
        } else {
            self.group_key(value)
        }
    }

    /// Casts a number to text. An aggregate's numeric type differs between databases, and its value
    /// may not fit in 64 bits.
    pub(super) fn as_text(self, number: Expr) -> Expr {
        number.cast_as(if self.0 == Dialect::MySql { "CHAR" } else { "text" })
    }

    /// Casts a number to a 64-bit float.
    pub(super) fn float(self, number: Expr) -> Expr {
        number.cast_as(if self.0 == Dialect::MySql { "DOUBLE" } else { "double precision" })
    }

    /// Rounds a row's number to `places` decimal places, in a type that can be summed exactly.
    pub(super) fn rounded(self, number: Expr, places: u8) -> Expr {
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
    pub(super) fn to_smallest_units(self, total: Expr, places: u8) -> Expr {
        match self.0 == Dialect::Sqlite || places == 0 {
            true => total,
            false => total.mul(Expr::Constant(10_i64.pow(places.into()).into())),
        }
    }

    /// Returns a `SELECT` from those `rows` whose time is in one of the segments, with that
    /// segment's slot as a column.
    pub(super) fn assign_slots(
        self,
        rows: SelectStatement,
        segments: &[Segment],
        value_type: &DimensionType,
    ) -> SelectStatement {
        let bound = |at: DateTime<Utc>| -> Value {
            match (value_type, self.0) {
                (DimensionType::Dates, _) => at.date_naive().into(),
                // A value with a time zone would be sent as a `TIMESTAMP`, which covers only the
                // years 1970 to 2038.
                (_, Dialect::MySql) => at.naive_utc().into(),
                _ => at.into(),
            }
        };

        match (self.0, segments) {
            // There may be no segments, because a time zone can skip a whole day.
            (_, []) => select_from(rows)
                .expr_as(Expr::cust("0"), SLOT)
                .and_where(Expr::cust("1 = 0"))
                .take(),
            (Dialect::Sqlite, _) => assign_slots_by_text(rows, segments, value_type),
            _ => {
                let runs = segments.chunk_by(|one, next| one.to == next.from).filter_map(|run| {
                    let (from, to) = (bound(run.first()?.from), bound(run.last()?.to));
                    Some(inner(TIME).gte(from).and(inner(TIME).lt(to)))
                });
                select_from(rows)
                    .expr_as(slot_search(segments, &bound), SLOT)
                    .and_where_option(runs.reduce(Expr::or))
                    .take()
            }
        }
    }

    /// Returns the SQL in `template`, with `value` in place of the underscore.
    fn apply_template(self, template: &str, value: Expr) -> Expr {
        let placeholder = if self.0 == Dialect::Postgres { "$1" } else { "?" };
        Expr::cust_with_expr(template.replace('_', placeholder), value)
    }
}

/// Returns a `CASE` expression that finds a row's slot by binary search, so that a thousand
/// segments need only ten comparisons for each row.
fn slot_search(segments: &[Segment], bound: &impl Fn(DateTime<Utc>) -> Value) -> Expr {
    match segments.split_at(segments.len() / 2) {
        ([], [only]) => Expr::Constant(only.slot.into()),
        (earlier, later @ [middle, ..]) => {
            let is_earlier = inner(TIME).lt(bound(middle.from));
            Expr::case(is_earlier, slot_search(earlier, bound))
                .finally(slot_search(later, bound))
                .into()
        }
        _ => Expr::null(),
    }
}

/// Does the work of [`SqlDialect::assign_slots`] on SQLite, which stores times as text.
///
/// The rows are joined to a list of text ranges. Each range is one scan of the index, and no time
/// has to be parsed.
fn assign_slots_by_text(
    rows: SelectStatement,
    segments: &[Segment],
    value_type: &DimensionType,
) -> SelectStatement {
    let ranges = segments.iter().flat_map(|segment| {
        text_ranges(segment, value_type).into_iter().map(|(from, to)| (segment.slot, from, to))
    });

    let [slot, from, to] =
        ["column1", "column2", "column3"].map(|name| Expr::col(("ranges", name)));
    let within = inner(TIME).gte(from).and(inner(TIME).lt(to));

    // A cross join makes SQLite keep the ranges in the outer loop.
    Query::select()
        .expr_as(slot, SLOT)
        .from_values(ranges, "ranges")
        .join_subquery(JoinType::CrossJoin, rows, INNER, within)
        .take()
}

/// Returns the ranges of text that cover a segment on SQLite, where either a space or a `T` can
/// separate the date from the time.
///
/// Within one date, every time after a space sorts before every time after a `T`, so a segment
/// needs more than one range.
fn text_ranges(
    Segment { from, to, .. }: &Segment,
    value_type: &DimensionType,
) -> Vec<(String, String)> {
    let (first, last) = (from.date_naive(), to.date_naive());
    let [with_space, with_t] = [' ', 'T'].map(|mark| {
        (format!("{first}{mark}{}", from.time()), format!("{last}{mark}{}", to.time()))
    });

    match value_type {
        DimensionType::Dates => vec![(first.to_string(), last.to_string())],
        _ if first == last => vec![with_space, with_t],
        _ => vec![
            (with_space.0, format!("{first}T")),
            (with_t.0, with_space.1),
            (format!("{last}T"), with_t.1),
        ],
    }
}
