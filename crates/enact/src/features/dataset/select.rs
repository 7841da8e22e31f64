//! The one query that answers a question.
//!
//! It is built in layers, each of which selects from the one before, and engines merge them again.
//! Only the first names the app's table, so the app's conditions can mean no other.

use sea_query::{
    Asterisk, Expr, ExprTrait, Func, JoinType, Order, OverStatement, Query, SelectStatement,
    UnionType, Value, WindowStatement,
};

use super::dimension::{Dimension, Holds, Relation};
use super::formula::{Formula, Formulas, Part};
use super::measure::{Aggregate, Aspect};
use super::outline::Outline;
use super::resolved_query::{Field, Filter, ResolvedQuery, changed, off_the_calendar};
use super::sql_dialect::SqlDialect;
use super::timeline::{self, Segment};
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::db::engine::{Calls, Driver};
use crate::db::source::Source;

/// The layer that a layer selects from.
pub(super) const INNER: &str = "q";
pub(super) const TIME: &str = "t";
pub(super) const SLOT: &str = "slot";
const BUCKET: &str = "bucket";

/// A `UNION ALL` of one range for each bucket is the quickest form on every engine, since no row
/// is sorted by its bucket. Past this many, a branch takes several, or planning would cost more.
const MOST_BRANCHES: usize = 64;
/// Each branch binds the scope's values anew. SQLite takes 32,766, and its ranges need up to 9,000.
const MOST_VALUES: usize = 15_000;

struct Writer<'a, A: App> {
    resolved: &'a ResolvedQuery<'a>,
    formulas: &'a Formulas,
    source: &'a Source,
    spelling: SqlDialect,
    cx: &'a Cx<A>,
}

/// Its columns are all text: with a grain, the bucket's place; each group; each part; and with a
/// previous period, each part again.
pub(super) fn of<A: App>(
    resolved: &ResolvedQuery<'_>,
    formulas: &Formulas,
    outline: &Outline<A>,
    cx: &Cx<A>,
) -> Result<SelectStatement> {
    let writer = Writer {
        resolved,
        formulas,
        source: &outline.source,
        spelling: SqlDialect(A::Db::DIALECT),
        cx,
    };
    let rows = writer.timed(writer.rows(outline.rows_for(cx)?));
    // It is cheaper to look up a related row for each group than for each row. But two groups can
    // then turn out to have one name, and their distinct values cannot be added.
    let counts_distinct =
        formulas.parts.iter().any(|it| matches!(it.aggregate, Aggregate::Distinct(_)));
    let most = (MOST_VALUES / (A::Db::build(&rows).values() + 1)).clamp(1, MOST_BRANCHES);
    let branches = timeline::shares(resolved, most)?.into_iter().map(|segments| {
        let mut rows = writer.spelling.slotted(rows.clone(), &segments, &resolved.time.holds);
        let rows = rows.columns(writer.carried()).take();
        writer.grouped(if counts_distinct { writer.named(rows) } else { rows }, &segments)
    });
    let all = branches.reduce(|mut all, branch| all.union(UnionType::All, branch).take());
    let groups = all.ok_or_else(off_the_calendar)?;
    let groups = if counts_distinct { groups } else { writer.named(groups) };
    writer.ordered(writer.side_by_side(groups))
}

impl<A: App> Writer<'_, A> {
    /// What each row that passes the filters brings: its time, its keys and its share of each part.
    fn rows(&self, mut rows: SelectStatement) -> SelectStatement {
        let own = |dimension: &Dimension| match &dimension.relation {
            Some(relation) => self.source.column(relation.foreign_key),
            None if dimension.is_text() => {
                self.spelling.apart(self.source.column(dimension.column))
            }
            None => self.value(dimension, self.source),
        };
        rows.expr_as(own(self.resolved.time), TIME);
        for (dimension, key) in self.resolved.by.iter().zip(self.keys()) {
            rows.expr_as(own(dimension), key);
        }
        for (part, name) in self.formulas.parts.iter().zip(self.parts(Aspect::Current)) {
            rows.expr_as(self.share(part), name);
        }
        for filter in &self.resolved.filters {
            rows.and_where(self.passes(filter));
        }
        rows
    }

    /// The same rows, with the related row's time if that is the dataset's.
    fn timed(&self, rows: SelectStatement) -> SelectStatement {
        let time = self.resolved.time;
        let Some(relation) = &time.relation else { return rows };
        let mut timed = over(rows);
        let related = self.join(&mut timed, JoinType::InnerJoin, TIME, time, relation);
        timed.expr_as(related, TIME).columns(self.carried()).take()
    }

    /// The parts for each slot and keys, of the rows in these segments.
    fn grouped(&self, rows: SelectStatement, segments: &[Segment]) -> SelectStatement {
        let mut groups = over(rows);
        let slot = segments.first().map_or(0, |first| first.slot);
        match segments.iter().all(|segment| segment.slot == slot) {
            true => groups.expr_as(constant(slot), SLOT),
            false => groups.expr_as(inner(SLOT), SLOT).add_group_by([inner(SLOT)]),
        };
        for key in self.keys() {
            groups.expr_as(inner(&key), key.clone()).add_group_by([inner(&key)]);
        }
        for (part, name) in self.formulas.parts.iter().zip(self.parts(Aspect::Current)) {
            let total = match part.aggregate {
                Aggregate::Rows if part.conditions.is_empty() => Expr::col(Asterisk).count(),
                Aggregate::Rows | Aggregate::Values(_) => inner(&name).count(),
                Aggregate::Distinct(_) => inner(&name).count_distinct(),
                _ => merged(part, inner(&name)),
            };
            groups.expr_as(total, name);
        }
        groups
    }

    /// The same rows, with each key as it is shown.
    fn named(&self, rows: SelectStatement) -> SelectStatement {
        let mut named = over(rows);
        for (dimension, key) in self.resolved.by.iter().zip(self.keys()) {
            let value = match &dimension.relation {
                Some(relation) => {
                    self.join(&mut named, JoinType::LeftJoin, &key, dimension, relation)
                }
                None if dimension.is_text() => self.spelling.exact(inner(&key)),
                None => inner(&key),
            };
            named.expr_as(value, key);
        }
        let rest = [SLOT.to_owned()].into_iter().chain(self.parts(Aspect::Current));
        named.columns(rest.map(|name| (INNER, name))).take()
    }

    /// One row for each bucket and group, with the parts of both periods.
    fn side_by_side(&self, groups: SelectStatement) -> SelectStatement {
        let mut rows = over(groups);
        let bucket =
            self.resolved.grain.map(|_| (inner(SLOT).right_shift(constant(1)), BUCKET.to_owned()));
        for (value, name) in bucket.into_iter().chain(self.keys().map(|key| (inner(&key), key))) {
            rows.expr_as(value.clone(), name).add_group_by([value]);
        }
        for (period, parity) in self.periods().iter().zip(0..) {
            let names = self.parts(Aspect::Current).zip(self.parts(*period));
            for (part, (from, name)) in self.formulas.parts.iter().zip(names) {
                let share = match self.resolved.previous {
                    Some(_) => Expr::case(
                        inner(SLOT).bit_and(constant(1)).eq(constant(parity)),
                        inner(&from),
                    )
                    .into(),
                    None => inner(&from),
                };
                let total = self.spelling.in_units(merged(part, share), part.places);
                match part.when_empty() {
                    Some(_) => rows.expr_as(Func::coalesce([total, constant(0)]), name),
                    None => rows.expr_as(total, name),
                };
            }
        }
        rows
    }

    /// With a grain, whole series come first to last, and their rows are sorted once the empty
    /// buckets are among them.
    fn ordered(&self, rows: SelectStatement) -> Result<SelectStatement> {
        let ResolvedQuery { grain, by, sort, ascending, limit, .. } = self.resolved;
        let mut ordered = over(rows);
        let digits = |name: &str| self.spelling.digits(inner(name));
        ordered.exprs(grain.map(|_| digits(BUCKET)));
        ordered.exprs(by.iter().zip(self.keys()).map(|(dimension, key)| match dimension.holds {
            Holds::Booleans => digits(&key),
            _ => inner(&key),
        }));
        ordered
            .exprs(self.periods().iter().flat_map(|it| self.parts(*it)).map(|name| digits(&name)));

        let direction = if *ascending { Order::Asc } else { Order::Desc };
        let first = match (grain, *sort) {
            _ if by.is_empty() => None,
            (Some(_), _) | (_, Field::Time) => {
                let mut series = WindowStatement::new();
                series.partition_by_columns(self.keys().map(|key| (INNER, key)));
                let size = inner(&part(self.formulas.size, Aspect::Current)).sum();
                ordered.expr_window_as(size, series, "size").order_by("size", Order::Desc);
                None
            }
            (None, Field::Group(place)) => Some(inner(&key(place))),
            (None, Field::Figure(place, aspect)) => {
                Some(self.figure(self.formulas.formulas.get(place).ok_or_else(changed)?, aspect))
            }
        };
        let ties = self.keys().map(|key| (inner(&key), Order::Asc));
        for (value, order) in first.map(|value| (value, direction)).into_iter().chain(ties) {
            ordered.order_by_expr(value.clone().is_null(), Order::Asc).order_by_expr(value, order);
        }
        Ok(ordered.limit(*limit as u64 + 1).take())
    }

    /// A number that sorts as the figure does.
    fn figure(&self, formula: &Formula, aspect: Aspect) -> Expr {
        let product = |places: &[usize], period| {
            let factors =
                places.iter().map(|place| self.spelling.float(inner(&part(*place, period))));
            factors.reduce(Expr::mul).unwrap_or(constant(1))
        };
        let fraction = |period| (product(&formula.over, period), product(&formula.under, period));
        let (over, under) = match (aspect, &*formula.over, &*formula.under) {
            (Aspect::Change, ..) => {
                let ((a, b), (c, d)) = (fraction(Aspect::Current), fraction(Aspect::Previous));
                (a.mul(d).sub(c.clone().mul(b.clone())), Expr::from(Func::abs(c)).mul(b))
            }
            (period, [place], []) => return inner(&part(*place, period)),
            (period, ..) => fraction(period),
        };
        over.div(Func::cust("NULLIF").args([under, constant(0)]))
    }

    /// A dimension's value in a row of `source`.
    fn value(&self, dimension: &Dimension, source: &Source) -> Expr {
        let column = source.column(dimension.column);
        match dimension.holds {
            Holds::Instants | Holds::Dates => column,
            Holds::Text | Holds::Choices(_) => self.spelling.exact(column),
            Holds::Booleans => {
                Expr::case(column.clone(), constant(1)).case(column.not(), constant(0)).into()
            }
        }
    }

    fn share(&self, part: &Part) -> Expr {
        let value = match (part.aggregate, part.aggregate.column().map(|it| self.source.column(it)))
        {
            (_, None) => constant(1),
            (Aggregate::Distinct(_), Some(column)) => self.spelling.distinct(column),
            (_, Some(column)) => self.spelling.rounded(column, part.places),
        };
        let conditions = part.conditions.iter().map(|condition| Expr::tuple([condition.clone()]));
        match conditions.reduce(Expr::and) {
            Some(condition) => Expr::case(condition, value).into(),
            None => value,
        }
    }

    fn passes(&self, Filter { dimension, values, exclude }: &Filter<'_>) -> Expr {
        let values = values.iter().map(|text| match dimension.holds {
            Holds::Booleans => Value::from(i32::from(text == "true")),
            _ => Value::from(text),
        });
        let (own, matches) = match &dimension.relation {
            None => {
                let value = self.value(dimension, self.source);
                (value.clone(), value.is_in(values))
            }
            Some(Relation { foreign_key, source }) => {
                let mut related = self.cx.rows_in_scope(source);
                related
                    .expr(source.column(source.key_column))
                    .and_where(self.value(dimension, source).is_in(values));
                let key = self.source.column(foreign_key);
                (key.clone(), key.in_subquery(related))
            }
        };
        if *exclude { own.is_null().or(matches.not()) } else { matches }
    }

    /// Joins the rows in the relation's scope to the inner layer's `key`, and gives their value.
    fn join(
        &self,
        to: &mut SelectStatement,
        join: JoinType,
        key: &str,
        dimension: &Dimension,
        relation: &Relation,
    ) -> Expr {
        let (source, alias) = (&relation.source, format!("{key}_row"));
        let mut related = self.cx.rows_in_scope(source);
        related
            .expr_as(source.column(source.key_column), "id")
            .expr_as(self.value(dimension, source), "v");
        to.join_subquery(
            join,
            related,
            alias.clone(),
            Expr::col((alias.clone(), "id")).eq(inner(key)),
        );
        Expr::col((alias, "v"))
    }

    fn keys(&self) -> impl Iterator<Item = String> + use<A> {
        (0..self.resolved.by.len()).map(key)
    }

    fn parts(&self, period: Aspect) -> impl Iterator<Item = String> + use<A> {
        (0..self.formulas.parts.len()).map(move |place| part(place, period))
    }

    fn carried(&self) -> impl Iterator<Item = (&'static str, String)> + use<A> {
        self.keys().chain(self.parts(Aspect::Current)).map(|name| (INNER, name))
    }

    fn periods(&self) -> &'static [Aspect] {
        if self.resolved.previous.is_some() {
            &[Aspect::Current, Aspect::Previous]
        } else {
            &[Aspect::Current]
        }
    }
}

/// A part over several groups, from the part of each.
fn merged(part: &Part, each: Expr) -> Expr {
    match part.aggregate {
        Aggregate::Min(_) => each.min(),
        Aggregate::Max(_) => each.max(),
        _ => each.sum(),
    }
}

pub(super) fn over(layer: SelectStatement) -> SelectStatement {
    Query::select().from_subquery(layer, INNER).take()
}

pub(super) fn inner(column: &str) -> Expr {
    Expr::col((INNER, column.to_owned()))
}

fn key(place: usize) -> String {
    format!("k{place}")
}

fn part(place: usize, period: Aspect) -> String {
    format!("{}{place}", if period == Aspect::Previous { "was" } else { "is" })
}

fn constant(number: i32) -> Expr {
    Expr::Constant(number.into())
}
