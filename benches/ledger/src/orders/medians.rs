//! Hand-written SQL for the median of a column in each month.

use sqlx::Database as _;

use super::Engine;
use super::by_hand::{Form, Year, also_without_jit, monthly};

/// Returns every form that this engine allows. Each calls its result `median_COLUMN`.
pub fn by_month(year: &Year, column: &str) -> Vec<Form> {
    let mut forms = histograms(year, column);
    forms.push(row_numbers(year, column));

    match Engine::NAME {
        "MySQL" => {
            forms.push(prepared_offsets(year, column));
            forms.push(median_function(year, column));
        }
        "PostgreSQL" => {
            forms.push(offsets(year, column));
            forms.extend(percentile_cont(year, column));
        }
        _ => forms.push(offsets(year, column)),
    }

    also_without_jit(forms)
}

/// Counts each value, and finds the middle of the running count.
fn histograms(year: &Year, column: &str) -> Vec<Form> {
    let middle = format!(
        "(min(case when 2 * so_far >= total then {column} end)
            + min(case when 2 * so_far > total then {column} end)) / 2.0 as median_{column}"
    );

    let union = year.union(|month, orders| {
        format!(
            "select {month} as m, {middle} from (
                 select {column}, sum(count(*)) over (order by {column}) as so_far,
                     sum(count(*)) over () as total
                 {orders} group by {column}) as histogram"
        )
    });
    let mut forms = vec![Form::new("histogram, UNION ALL", union)];

    let orders = year.months(1, 12);
    for (name, month) in year.month_expressions() {
        let sql = format!(
            "select m, {middle} from (
                 select m, {column}, sum(n) over (partition by m order by {column}) as so_far,
                     sum(n) over (partition by m) as total
                 from (select {month} as m, {column}, count(*) as n {orders} group by m, {column})
                     as counts) as histogram
             group by m"
        );
        forms.push(Form::new(&format!("histogram, {name}"), sql));
    }
    forms
}

fn row_numbers(year: &Year, column: &str) -> Form {
    let sql = year.union(|month, orders| {
        format!(
            "select {month} as m, avg({column}) as median_{column}
             from (select {column}, row_number() over (order by {column}) as place {orders})
                 as numbered
             cross join (select count(*) as n {orders}) as counted
             where 2 * place between n and n + 2"
        )
    });

    Form::new("ROW_NUMBER", sql)
}

/// Sorts each month, and skips to its middle.
fn offsets(year: &Year, column: &str) -> Form {
    let sql = year.union(|month, orders| {
        format!(
            "select {month} as m, avg({column}) as median_{column} from (
                 with counted as materialized (select count(*) as n {orders})
                 select {column} {orders} order by {column}
                 limit (select 2 - n % 2 from counted)
                 offset (select (n - 1) / 2 from counted)) as middle"
        )
    });

    Form::new("OFFSET", sql)
}

/// Does the same on MariaDB, where `limit` takes a parameter but not a subquery.
fn prepared_offsets(year: &Year, column: &str) -> Form {
    let statements_for = |month| {
        let orders = year.months(month, month);
        format!(
            "set @n = (select count(*) {orders});
             execute immediate \"select avg({column}) as median_{column} from (
                 select {column} {orders} order by {column} limit ? offset ?) as middle\"
             using 2 - @n % 2, (@n - 1) div 2"
        )
    };

    let statements: Vec<String> = (1..=12).map(statements_for).collect();
    Form::new("OFFSET", statements.join("; "))
}

/// MariaDB has `median` only as a window function, which repeats its result for every row.
fn median_function(year: &Year, column: &str) -> Form {
    // Without the cast, a union silently caps the result at 100,000,000.
    let median = format!("cast(median({column}) over () as decimal(20, 1)) as median_{column}");
    let sql =
        year.union(|month, orders| format!("(select {month} as m, {median} {orders} limit 1)"));

    Form::new("MEDIAN", sql)
}

fn percentile_cont(year: &Year, column: &str) -> Vec<Form> {
    let median =
        format!("percentile_cont(0.5) within group (order by {column}) as median_{column}");
    let rename = |form: Form| Form { name: format!("percentile_cont, {}", form.name), ..form };

    monthly(year, &median, "").into_iter().map(rename).collect()
}
