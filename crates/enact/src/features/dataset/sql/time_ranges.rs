//! Limits rows to ranges of time, in a way that lets the database use an index on the time column.

use chrono::{DateTime, Utc};
use enact_guard::Dialect;
use sea_query::{Expr, ExprTrait, Func, JoinType, Query, SelectStatement, Value};
use serde_json::json;

use super::dialect::SqlDialect;
use super::{INNER, SLOT, TIME, constant, inner, never, select_from};
use crate::features::dataset::definition::dimension::{Dimension, DimensionType};
use crate::features::dataset::time::timeline::Segment;

/// Writes conditions on the inner layer's column [`TIME`].
#[derive(Clone, Copy)]
pub(crate) struct TimeColumn {
    dialect: Dialect,
    holds_dates: bool,
}

impl TimeColumn {
    pub(crate) fn of(dimension: &Dimension, dialect: SqlDialect) -> Self {
        Self { dialect: dialect.0, holds_dates: dimension.value_type == DimensionType::Dates }
    }

    /// Returns a `SELECT` from those `rows` whose time is in one of the segments, with that
    /// segment's slot as a column.
    pub(crate) fn assign_slots(
        self,
        rows: SelectStatement,
        segments: &[Segment],
    ) -> SelectStatement {
        match (self.dialect, segments) {
            // There may be no segments, because a time zone can skip a whole day.
            (_, []) => select_from(rows).expr_as(constant(0), SLOT).and_where(never()).take(),
            (Dialect::Sqlite, _) => self.assign_slots_by_text(rows, segments),
            _ => select_from(rows)
                .expr_as(self.slot_search(segments), SLOT)
                .and_where(self.is_within(segments))
                .take(),
        }
    }

    /// Returns the condition that the time is in one of the segments.
    pub(crate) fn is_within(self, segments: &[Segment]) -> Expr {
        if self.dialect == Dialect::Sqlite {
            return self.is_within_by_text(segments).unwrap_or_else(never);
        }

        let runs = segments.chunk_by(|one, next| one.to == next.from).filter_map(|run| {
            Some(is_between(self.bound(run.first()?.from), self.bound(run.last()?.to)))
        });
        runs.reduce(Expr::or).unwrap_or_else(never)
    }

    /// Converts one end of a segment to the value with which the column is compared.
    fn bound(self, at: DateTime<Utc>) -> Value {
        match self.dialect {
            _ if self.holds_dates => at.date_naive().into(),
            // A value with a time zone would be sent as a `TIMESTAMP`, which covers only the years
            // 1970 to 2038.
            Dialect::MySql => at.naive_utc().into(),
            _ => at.into(),
        }
    }

    /// Returns a `CASE` expression that finds a row's slot by binary search, so that a thousand
    /// segments need only ten comparisons for each row.
    fn slot_search(self, segments: &[Segment]) -> Expr {
        match segments.split_at(segments.len() / 2) {
            ([], [only]) => constant(only.slot),
            (earlier, later @ [middle, ..]) => {
                let is_earlier = inner(TIME).lt(self.bound(middle.from));
                Expr::case(is_earlier, self.slot_search(earlier))
                    .finally(self.slot_search(later))
                    .into()
            }
            _ => Expr::null(),
        }
    }

    /// Does the work of [`assign_slots`](Self::assign_slots) on SQLite, which stores times as text.
    ///
    /// The rows are joined to a list of text ranges. Each range is one scan of the index, and no time
    /// has to be parsed.
    fn assign_slots_by_text(self, rows: SelectStatement, segments: &[Segment]) -> SelectStatement {
        let ranges = segments.iter().flat_map(|segment| {
            self.text_ranges(segment).into_iter().map(|(from, to)| json!([segment.slot, from, to]))
        });
        let ranges: serde_json::Value = ranges.collect();

        // The list is bound as one JSON value, because it can be longer than SQLite's limit on
        // parameters. `DISTINCT` keeps SQLite from merging this subquery into the join, where it would
        // parse the JSON again for each row.
        let mut list = Query::select();
        list.distinct().from_function(Func::cust("json_each").arg(ranges.to_string()), "items");
        for (index, name) in [SLOT, "from", "to"].into_iter().enumerate() {
            list.expr_as(Expr::cust(format!("json_extract(items.value, '$[{index}]')")), name);
        }

        // A cross join makes SQLite keep the ranges in the outer loop.
        let within = is_between(Expr::col(("ranges", "from")), Expr::col(("ranges", "to")));
        Query::select()
            .expr_as(Expr::col(("ranges", SLOT)), SLOT)
            .from_subquery(list, "ranges")
            .join_subquery(JoinType::CrossJoin, rows, INNER, within)
            .take()
    }

    /// Does the work of [`is_within`](Self::is_within) on SQLite. Returns `None` if there are no
    /// segments.
    fn is_within_by_text(self, segments: &[Segment]) -> Option<Expr> {
        let ranges: Vec<_> = segments.iter().flat_map(|it| self.text_ranges(it)).collect();
        let earliest = ranges.iter().map(|(from, _)| from).min()?;
        let latest = ranges.iter().map(|(_, to)| to).max()?;

        // One range around all the others lets SQLite read the index in order. The `CASE` keeps it
        // from scanning each of the exact ranges instead, and then sorting.
        let exact = ranges.iter().map(|(from, to)| is_between(from, to)).reduce(Expr::or)?;
        Some(is_between(earliest, latest).and(Expr::case(exact, constant(1)).eq(constant(1))))
    }

    /// Returns the ranges of text that cover a segment on SQLite, where either a space or a `T` can
    /// separate the date from the time.
    ///
    /// Within one date, every time after a space sorts before every time after a `T`, so a segment
    /// needs more than one range.
    fn text_ranges(self, Segment { from, to, .. }: &Segment) -> Vec<(String, String)> {
        let (first, last) = (from.date_naive(), to.date_naive());
        let [with_space, with_t] = [' ', 'T'].map(|mark| {
            (format!("{first}{mark}{}", from.time()), format!("{last}{mark}{}", to.time()))
        });

        if self.holds_dates {
            vec![(first.to_string(), last.to_string())]
        } else if first == last {
            vec![with_space, with_t]
        } else {
            vec![
                (with_space.0, format!("{first}T")),
                (with_t.0, with_space.1),
                (format!("{last}T"), with_t.1),
            ]
        }
    }
}

/// Returns the condition that the time is at least `from`, and before `to`.
fn is_between(from: impl Into<Expr>, to: impl Into<Expr>) -> Expr {
    inner(TIME).gte(from).and(inner(TIME).lt(to))
}
