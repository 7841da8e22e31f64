//! Picks a cell of a result, and lists the sales behind it.

use std::cmp::Reverse;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::answers::Answer;
use super::dimensions::{Dimension, Key, time_dimension};
use super::figures::sales_for;
use super::measures::Measure;
use super::question::{Case, FigureColumn, Shows};
use super::random::one_in;
use super::rows::Sale;

pub struct DrillDown {
    /// The position of the cell's row on the first page, or `None` for the totals.
    pub row: Option<usize>,
    pub column: Option<FigureColumn>,
    /// The rows of every page.
    pub expected: Vec<Value>,
}

impl DrillDown {
    pub fn of_a_random_cell(rng: &mut Rng, answer: &Answer) -> Self {
        let column = if one_in(rng, 4) { None } else { rng.choice(Self::columns(answer.case)) };

        let page = answer.page(0, answer.case.question.limit);
        let mut positions: Vec<usize> = (0..page.len()).collect();
        rng.shuffle(&mut positions);

        let behind = |row: Option<usize>| {
            let group = row.map(|row| &answer.selection.groups[page[row].keys]);
            let group = group.unwrap_or(&answer.selection.whole);
            let bucket = row.and_then(|row| page[row].bucket);

            let measure = column.as_ref().map_or(Measure::named("sales"), |it| it.measure);
            let is_previous = column.as_ref().is_some_and(|it| it.shows == Shows::Previous);
            let period = if is_previous { &group.previous } else { &group.current };

            let mut sales = sales_for(measure, period, bucket);
            sales.retain(|sale| measure.covers(sale));
            sales
        };

        // Most cells of a result with a grain are empty, so this usually looks for one that is not.
        let row = match rng.u8(..8) {
            0 => None,
            1 => positions.first().copied(),
            _ => positions.iter().copied().find(|row| !behind(Some(*row)).is_empty()),
        };

        let mut sales = behind(row);
        sales.sort_by_cached_key(|sale| {
            let time = answer.case.time_of(sale).filter(|_| answer.selection.has_period);
            Reverse((time, sale.id))
        });

        let expected = sales.into_iter().map(|sale| listed_row(answer.case, sale)).collect();
        Self { row, column, expected }
    }

    /// Returns the columns that can be opened.
    pub fn columns(case: &Case) -> Vec<FigureColumn> {
        let mut columns = case.figure_columns();
        columns.retain(|column| column.shows != Shows::Change);
        columns
    }

    /// Builds the query as a web page would, from nothing but the first page of Enact's result.
    pub fn query(&self, result: &Value) -> Value {
        let offer = &result["drill_down"];
        let mut cell = Map::new();

        if let Some(row) = self.row {
            let keys = offer["row"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let values = keys.map(|key| result["rows"][row][key].clone()).collect();
            cell.insert("row".to_owned(), values);
        }
        if let Some(column) = &self.column {
            cell.insert("column".to_owned(), json!(column.key));
        }

        let mut query = offer["query"].clone();
        query["drill_down"] = if cell.is_empty() { json!(true) } else { cell.into() };
        query
    }
}

fn listed_row(case: &Case, sale: &Sale) -> Value {
    let cell = |name: &str| match time_dimension(name) {
        Some(read) => json!(read(sale).map(|time| case.calendar().show(time))),
        None => json!(Dimension::named(name).key(sale).map(Key::to_json)),
    };

    let columns = case.dataset.drill_down_columns();
    columns.into_iter().map(|name| (name, cell(name))).collect()
}
