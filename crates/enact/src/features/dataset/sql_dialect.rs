//! What the three engines spell differently.

use chrono::{DateTime, Utc};
use enact_guard::Dialect;
use sea_query::{Expr, ExprTrait, JoinType, Query, SelectStatement, Value};

use super::dimension::Holds;
use super::select::{INNER, SLOT, TIME, inner, over};
use super::timeline::Segment;

#[derive(Clone, Copy)]
pub(super) struct SqlDialect(pub(super) Dialect);

impl SqlDialect {
    /// Text that is grouped, compared and sorted by its UTF-8 bytes, whatever its type or collation.
    pub(super) fn exact(self, value: Expr) -> Expr {
        match self.0 {
            Dialect::Postgres => self.fill(r#"CAST(_ AS text) COLLATE "C""#, value),
            Dialect::MySql => self.fill("CAST(CONVERT(_ USING utf8mb4) AS BINARY)", value),
            _ => self.fill("CAST(_ AS TEXT) COLLATE BINARY", value),
        }
    }

    /// A value that is grouped apart from all whose [`exact`](Self::exact) text differs.
    pub(super) fn apart(self, value: Expr) -> Expr {
        match self.0 {
            // The cast would cost a tenth of the query's time.
            Dialect::Sqlite => self.fill("_ COLLATE BINARY", value),
            _ => self.exact(value),
        }
    }

    /// The same, of a value that is only counted, and so need not be text.
    pub(super) fn distinct(self, value: Expr) -> Expr {
        if self.0 == Dialect::MySql {
            self.fill("CAST(_ AS BINARY)", value)
        } else {
            self.apart(value)
        }
    }

    /// A number's digits. Its type differs between engines and may not fit 64 bits.
    pub(super) fn digits(self, number: Expr) -> Expr {
        number.cast_as(if self.0 == Dialect::MySql { "CHAR" } else { "text" })
    }

    pub(super) fn float(self, number: Expr) -> Expr {
        number.cast_as(if self.0 == Dialect::MySql { "DOUBLE" } else { "double precision" })
    }

    /// A row's number, rounded to `places`, in a form that adds up exactly.
    pub(super) fn rounded(self, number: Expr, places: u8) -> Expr {
        match self.0 {
            _ if places == 0 => number,
            // SQLite has no decimal type, and 1.005 times 100 is a float just short of 100.5.
            Dialect::Sqlite => {
                self.fill(&format!("CAST(round(round(_ * 1e{places}, 6)) AS INTEGER)"), number)
            }
            _ => self.fill(&format!("CAST(_ AS DECIMAL(38, {places}))"), number),
        }
    }

    /// A total of such numbers, in units of the last place.
    pub(super) fn in_units(self, total: Expr, places: u8) -> Expr {
        match self.0 == Dialect::Sqlite || places == 0 {
            true => total,
            false => total.mul(Expr::Constant(10_i64.pow(places.into()).into())),
        }
    }

    /// A `SELECT` from those of `rows` whose time is in a segment, with the segment's slot.
    pub(super) fn slotted(
        self,
        rows: SelectStatement,
        segments: &[Segment],
        holds: &Holds,
    ) -> SelectStatement {
        let bound = |at: DateTime<Utc>| -> Value {
            match (holds, self.0) {
                (Holds::Dates, _) => at.date_naive().into(),
                // With its zone it would be sent as a `TIMESTAMP`, which holds only 1970 to 2038.
                (_, Dialect::MySql) => at.naive_utc().into(),
                _ => at.into(),
            }
        };
        match (self.0, segments) {
            // A zone can skip a whole day.
            (_, []) => {
                over(rows).expr_as(Expr::cust("0"), SLOT).and_where(Expr::cust("1 = 0")).take()
            }
            (Dialect::Sqlite, _) => by_text(rows, segments, holds),
            _ => {
                let runs = segments.chunk_by(|one, next| one.to == next.from).filter_map(|run| {
                    let (from, to) = (bound(run.first()?.from), bound(run.last()?.to));
                    Some(inner(TIME).gte(from).and(inner(TIME).lt(to)))
                });
                over(rows)
                    .expr_as(search(segments, &bound), SLOT)
                    .and_where_option(runs.reduce(Expr::or))
                    .take()
            }
        }
    }

    fn fill(self, template: &str, value: Expr) -> Expr {
        let placeholder = if self.0 == Dialect::Postgres { "$1" } else { "?" };
        Expr::cust_with_expr(template.replace('_', placeholder), value)
    }
}

/// A binary search, so that a row meets ten comparisons among a thousand segments.
fn search(segments: &[Segment], bound: &impl Fn(DateTime<Utc>) -> Value) -> Expr {
    match segments.split_at(segments.len() / 2) {
        ([], [only]) => Expr::Constant(only.slot.into()),
        (earlier, later @ [middle, ..]) => {
            let is_earlier = inner(TIME).lt(bound(middle.from));
            Expr::case(is_earlier, search(earlier, bound)).finally(search(later, bound)).into()
        }
        _ => Expr::null(),
    }
}

/// SQLite keeps a time as text. Each range of it is one walk along the index, with nothing to parse.
fn by_text(rows: SelectStatement, segments: &[Segment], holds: &Holds) -> SelectStatement {
    let ranges = segments.iter().flat_map(|segment| {
        text_ranges(segment, holds).into_iter().map(|(from, to)| (segment.slot, from, to))
    });
    let [slot, from, to] =
        ["column1", "column2", "column3"].map(|name| Expr::col(("ranges", name)));
    let within = inner(TIME).gte(from).and(inner(TIME).lt(to));
    // A cross join keeps the ranges in the outer loop.
    Query::select()
        .expr_as(slot, SLOT)
        .from_values(ranges, "ranges")
        .join_subquery(JoinType::CrossJoin, rows, INNER, within)
        .take()
}

/// Within one date, every time that follows a space sorts before every one that follows a `T`.
fn text_ranges(Segment { from, to, .. }: &Segment, holds: &Holds) -> Vec<(String, String)> {
    let (first, last) = (from.date_naive(), to.date_naive());
    let [spaced, with_a_t] = [' ', 'T'].map(|mark| {
        (format!("{first}{mark}{}", from.time()), format!("{last}{mark}{}", to.time()))
    });
    match holds {
        Holds::Dates => vec![(first.to_string(), last.to_string())],
        _ if first == last => vec![spaced, with_a_t],
        _ => vec![
            (spaced.0, format!("{first}T")),
            (with_a_t.0, spaced.1),
            (format!("{last}T"), with_a_t.1),
        ],
    }
}
