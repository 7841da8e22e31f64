//! Hand-written SQL for counts, sums and drill-downs. Each function returns every form that could
//! be the fastest on this engine.

use enact::prelude::*;
use sqlx::Database as _;

use super::Engine;
use super::table::{ZONE, midnight};

const FIGURES: &str = "count(*) as orders, sum(cents) as cents";

/// One way to write a query.
pub struct Form {
    pub name: String,
    pub sql: String,
}

/// The instants at which the months of 2025 start, and the one at which the year ends.
pub struct Year {
    bounds: Vec<String>,
}

impl Form {
    pub fn new(name: &str, sql: String) -> Self {
        Self { name: name.to_owned(), sql }
    }
}

impl Year {
    pub fn new() -> Result<Self> {
        let mut bounds = Vec::new();
        for month in 1..=12 {
            bounds.push(start_of_day(2025, month, 1)?);
        }
        bounds.push(start_of_day(2026, 1, 1)?);

        Ok(Self { bounds })
    }

    /// Returns a `from` clause for these months, which are numbered from 1.
    pub fn months(&self, first: usize, last: usize) -> String {
        orders_between(&self.bounds[first - 1], &self.bounds[last])
    }

    /// Joins one query for each month. `select` gets the month's number and its `from` clause.
    pub fn union(&self, select: impl Fn(usize, &str) -> String) -> String {
        let selects: Vec<_> = (1..=12).map(|it| select(it, &self.months(it, it))).collect();
        selects.join(" union all ")
    }

    /// Returns the expressions that give an order's month, each with its name.
    pub fn month_expressions(&self) -> Vec<(&'static str, String)> {
        let case = |month: usize| format!("when placed_at < {} then {month} ", self.bounds[month]);
        let cases: String = (1..=12).map(case).collect();

        let mut expressions = vec![("CASE", format!("case {cases} end"))];
        if Engine::NAME == "PostgreSQL" {
            expressions.push(("date_trunc", format!("date_trunc('month', placed_at, '{ZONE}')")));
        }
        expressions
    }
}

/// On PostgreSQL, adds a copy of each union with JIT off, because compiling its twelve branches can
/// take longer than it saves.
pub fn also_without_jit(mut forms: Vec<Form>) -> Vec<Form> {
    if Engine::NAME != "PostgreSQL" {
        return forms;
    }

    let without_jit = |form: &Form| Form {
        name: format!("{}, no JIT", form.name),
        sql: format!("set local jit = off; {}", form.sql),
    };
    let unions = forms.iter().filter(|form| form.sql.contains(" union all "));
    let copies: Vec<Form> = unions.map(without_jit).collect();

    forms.extend(copies);
    forms
}

pub fn by_month(year: &Year) -> Vec<Form> {
    also_without_jit(monthly(year, FIGURES, ""))
}

pub fn by_month_and_status(year: &Year) -> Vec<Form> {
    also_without_jit(monthly(year, &format!("status, {FIGURES}"), "status"))
}

pub fn running_total_by_month(year: &Year) -> Vec<Form> {
    let add_up = |form: Form| Form {
        sql: format!(
            "select m, sum(cents) over (order by m) / 100.0 as revenue_so_far from ({}) as months",
            form.sql
        ),
        ..form
    };

    let sums = monthly(year, "sum(cents) as cents", "");
    also_without_jit(sums.into_iter().map(add_up).collect())
}

/// Selects `columns` for each month `m`, and also groups by `dimension` unless that is empty.
pub fn monthly(year: &Year, columns: &str, dimension: &str) -> Vec<Form> {
    let (in_a_month, in_the_year) = match dimension {
        "" => (String::new(), "group by m".to_owned()),
        _ => (format!("group by {dimension}"), format!("group by m, {dimension}")),
    };

    let union =
        year.union(|month, orders| format!("select {month} as m, {columns} {orders} {in_a_month}"));
    let mut forms = vec![Form::new("UNION ALL", union)];

    let orders = year.months(1, 12);
    for (name, month) in year.month_expressions() {
        forms.push(Form::new(
            name,
            format!("select {month} as m, {columns} {orders} {in_the_year}"),
        ));
    }
    forms
}

pub fn top_products_of_june(year: &Year) -> Vec<Form> {
    let june = &year.bounds[5];
    let may_and_june = year.months(5, 6);
    let top = "order by cents desc, name limit 10";
    let compared = format!(
        "count(case when placed_at >= {june} then 1 end) as orders,
         count(case when placed_at < {june} then 1 end) as orders_before,
         sum(case when placed_at >= {june} then cents end) as cents,
         sum(case when placed_at < {june} then cents end) as cents_before"
    );

    let group_first = format!(
        "select name, totals.*
         from (select product_id, {compared} {may_and_june} group by product_id) as totals
         left join products on id = product_id and team_id = 1 {top}"
    );
    let join_first = format!(
        "select * from (
             select name, {compared} from (select * {may_and_june}) as o
             left join products on products.id = product_id and products.team_id = 1
             group by name) as totals {top}"
    );

    vec![Form::new("group, then join", group_first), Form::new("join, then group", join_first)]
}

pub fn first_week_of_june_by_status() -> Result<Vec<Form>> {
    let week = orders_between(&start_of_day(2025, 6, 2)?, &start_of_day(2025, 6, 9)?);
    Ok(vec![Form::new("GROUP BY", format!("select status, {FIGURES} {week} group by status"))])
}

pub fn latest_open_orders_of_june(year: &Year, count: usize) -> Vec<Form> {
    let open = format!("{} and status = 'open'", year.months(6, 6));
    let latest = format!("order by placed_at desc, id desc limit {count}");
    let columns = "o.id as id, placed_at, status, name, cents";
    let join = "left join products on products.id = product_id and products.team_id = 1";
    let name = "(select name from products where products.id = product_id and team_id = 1) as name";

    let join_first = format!("select {columns} from (select * {open}) as o {join} {latest}");
    let limit_first =
        format!("select {columns} from (select * {open} {latest}) as o {join} {latest}");
    let subquery = format!("select id, placed_at, status, {name}, cents {open} {latest}");

    vec![
        Form::new("join, then limit", join_first),
        Form::new("limit, then join", limit_first),
        Form::new("subquery", subquery),
    ]
}

fn orders_between(start: &str, end: &str) -> String {
    format!("from orders where team_id = 1 and placed_at >= {start} and placed_at < {end}")
}

fn start_of_day(year: i32, month: u32, day: u32) -> Result<String> {
    let literal = if Engine::NAME == "SQLite" { "'%FT%T'" } else { "'%F %T'" };
    Ok(midnight(year, month, day)?.format(literal).to_string())
}
