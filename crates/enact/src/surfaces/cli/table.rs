//! A Read's table, drawn for the terminal.

use comfy_table::CellAlignment;

use crate::features::table::cell::Cell;
use crate::features::table::column::Kind;
use crate::features::table::data::TableData;
use crate::terminal::output::{Printed, grid, one_line};

pub(super) fn draw(data: &TableData) -> Printed {
    let titles = data.columns.iter().map(|column| one_line(&column.title()));
    let rows = data.rows.iter().map(|cells| {
        cells.iter().zip(&data.columns).map(|(cell, column)| spelled(cell, column.kind))
    });
    let mut grid = grid(titles, rows);
    for (drawn, column) in grid.column_iter_mut().zip(&data.columns) {
        if column.kind.is_numeric() {
            drawn.set_cell_alignment(CellAlignment::Right);
        }
    }
    let lines = data.caption.iter().map(|caption| one_line(caption)).chain([grid.to_string()]);
    Printed::output(&lines.collect::<Vec<_>>().join("\n"))
}

fn spelled(cell: &Cell, kind: Kind) -> String {
    match cell {
        Cell::Null => String::new(),
        Cell::Boolean(value) => value.to_string(),
        Cell::Text(text) => one_line(text),
        Cell::Number(digits) => match (kind, digits.parse::<f64>()) {
            (Kind::Percent, Ok(fraction)) => format!("{:.1}%", fraction * 100.0),
            (Kind::Number, Ok(number)) if has_a_long_tail(digits) && number.abs() >= 0.01 => {
                format!("{number:.4}")
            }
            _ => digits.clone(),
        },
    }
}

fn has_a_long_tail(digits: &str) -> bool {
    digits.split_once('.').is_some_and(|(_, fraction)| fraction.len() > 8)
}

/// Escapes would change the file, and it has no control character but the line feed.
pub(super) fn csv(data: &TableData) -> Printed {
    data.to_csv().map_or_else(Printed::failure, |stdout| Printed { stdout, ..Printed::nothing() })
}
