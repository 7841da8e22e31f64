//! Formats the table that a Read returns, either for the terminal or as CSV.

use comfy_table::CellAlignment;

use crate::features::table::cell::Cell;
use crate::features::table::column::ColumnType;
use crate::features::table::data::TableData;
use crate::terminal::output::{CommandResult, escape_newlines, grid};

/// Draws the table below its caption, with numeric columns aligned to the right.
pub(super) fn draw(data: &TableData) -> CommandResult {
    let titles = data.columns.iter().map(|column| escape_newlines(&column.title()));
    let rows = data.rows.iter().map(|cells| {
        cells.iter().zip(&data.columns).map(|(cell, column)| format_cell(cell, column.kind))
    });

    let mut grid = grid(titles, rows);
    for (drawn, column) in grid.column_iter_mut().zip(&data.columns) {
        if column.kind.is_numeric() {
            drawn.set_cell_alignment(CellAlignment::Right);
        }
    }

    let lines =
        data.caption.iter().map(|caption| escape_newlines(caption)).chain([grid.to_string()]);
    CommandResult::output(&lines.collect::<Vec<_>>().join("\n"))
}

/// Formats one cell. A percentage gets one decimal place. A number with more than eight decimal
/// places is rounded to four, unless its magnitude is below 0.01.
fn format_cell(cell: &Cell, kind: ColumnType) -> String {
    match cell {
        Cell::Null => String::new(),
        Cell::Boolean(value) => value.to_string(),
        Cell::Text(text) => escape_newlines(text),
        Cell::Number(digits) => match (kind, digits.parse::<f64>()) {
            (ColumnType::Percent, Ok(fraction)) => format!("{:.1}%", fraction * 100.0),
            (ColumnType::Number, Ok(number))
                if has_many_decimals(digits) && number.abs() >= 0.01 =>
            {
                format!("{number:.4}")
            }
            _ => digits.clone(),
        },
    }
}

fn has_many_decimals(digits: &str) -> bool {
    digits.split_once('.').is_some_and(|(_, fraction)| fraction.len() > 8)
}

/// Returns the table as CSV. The text is not escaped for the terminal, because escapes would change
/// the file. This is safe because the CSV has no control character other than the line feed.
pub(super) fn csv(data: &TableData) -> CommandResult {
    data.to_csv().map_or_else(CommandResult::failure, |stdout| CommandResult {
        stdout,
        ..CommandResult::nothing()
    })
}
