//! Prints the table that a Read returns, either for the terminal or as CSV.

use std::io::Write;

use chrono::{Datelike, NaiveDate};
use comfy_table::CellAlignment;
use futures_util::TryStreamExt;

use crate::base::limits::Limits;
use crate::base::translations::localizer::Localizer;
use crate::core::download::Download;
use crate::core::pipeline::CompletedCall;
use crate::features::table::cell::Cell;
use crate::features::table::column::ColumnType;
use crate::features::table::data::{LocalizedColumn, TableData};
use crate::terminal::output::{CommandResult, escape_newlines, grid, send_bytes};

/// The units in which a duration is shown, each with its length in seconds.
const DURATION_UNITS: [(&str, u64); 4] = [("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1)];

/// The way in which a table is printed.
pub(super) enum Format {
    Drawn,
    Csv,
    /// As this CSV file, to which the action has written all the table's pages.
    Export(Download),
}

/// Prints the call's table, and says on standard error if it is incomplete or misleading.
///
/// CSV is not escaped for the terminal, because escapes would change the file. This is safe because
/// the CSV has no control character other than the line feed.
pub(super) async fn print(
    completed: &CompletedCall,
    format: Format,
    output: &mut (dyn Write + Send),
    limits: &Limits,
) -> Result<CommandResult, CommandResult> {
    let data = TableData::from_json(&completed.json).map_err(CommandResult::failure)?;

    let mut printed = match format {
        Format::Drawn => draw(&data, &completed.localizer),
        Format::Csv => {
            let stdout = data.to_csv(&completed.localizer).map_err(CommandResult::failure)?;
            CommandResult { stdout, ..CommandResult::nothing() }
        }
        Format::Export(file) => {
            let mut chunks = file.into_chunks(limits.call_time);
            while let Some(chunk) = chunks.try_next().await.map_err(CommandResult::failure)? {
                send_bytes(&chunk, output)?;
            }
            CommandResult::nothing()
        }
    };

    for filter in &data.unmatched {
        printed = printed.and_message(&filter.message);
    }
    if data.truncated {
        printed =
            printed.and_message(&format!("There are more rows than these {}.", data.rows.len()));
    }
    if let Some(Some(cursor)) = &data.next_cursor {
        printed = printed.and_hint(&super::next_page_hint(cursor));
    }
    Ok(printed)
}

/// Draws the table below its caption, with numeric columns aligned to the right.
fn draw(data: &TableData, localizer: &Localizer) -> CommandResult {
    let titles = data.columns.iter().map(|column| escape_newlines(&column.title()));
    let summary = data.labelled_summary_rows(localizer);
    let rows = data.rows.iter().chain(&summary).map(|cells| {
        cells.iter().zip(&data.columns).map(|(cell, column)| format_cell(cell, column))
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
fn format_cell(cell: &Cell, column: &LocalizedColumn) -> String {
    match cell {
        Cell::Null => String::new(),
        Cell::Boolean(value) => value.to_string(),
        Cell::Text(text) => format_bucket(text, column).unwrap_or_else(|| escape_newlines(text)),
        Cell::Number(digits) => match (column.kind, digits.parse::<f64>()) {
            (ColumnType::Percent, Ok(fraction)) => format!("{:.1}%", fraction * 100.0),
            (ColumnType::Duration, Ok(seconds)) => format_duration(seconds),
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

/// Names a month, a quarter or a year as such, given its first day. Returns `None` for other text.
fn format_bucket(text: &str, column: &LocalizedColumn) -> Option<String> {
    let (grain, day) = (column.grain.as_deref()?, text.parse::<NaiveDate>().ok()?);
    match grain {
        "month" => Some(day.format("%Y-%m").to_string()),
        "quarter" => Some(format!("{}-Q{}", day.year(), day.month0() / 3 + 1)),
        "year" => Some(day.year().to_string()),
        _ => None,
    }
}

/// Formats a number of seconds in its two largest units, such as `2d 3h`.
fn format_duration(seconds: f64) -> String {
    let mut rest = seconds.abs().round() as u64;
    if rest < 60 {
        // Adding zero turns a negative zero into a plain one.
        return format!("{}s", (seconds * 10.0).round() / 10.0 + 0.0);
    }

    let mut amounts = Vec::new();
    let largest = DURATION_UNITS.iter().take_while(|(_, length)| *length > rest).count();
    for (symbol, length) in DURATION_UNITS.into_iter().skip(largest).take(2) {
        if rest >= length {
            amounts.push(format!("{}{symbol}", rest / length));
        }
        rest %= length;
    }

    let sign = if seconds < 0.0 { "-" } else { "" };
    format!("{sign}{}", amounts.join(" "))
}
