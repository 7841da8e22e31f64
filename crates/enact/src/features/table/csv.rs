//! Writes a table as CSV that is safe to open in a spreadsheet and to print in a terminal.

use std::io;

use csv::{QuoteStyle, WriterBuilder};

use super::cell::Cell;
use super::column::ColumnType;
use super::data::{LocalizedColumn, TableData};
use crate::base::translations::localizer::Localizer;

pub(crate) const MEDIA_TYPE: &str = "text/csv; charset=utf-8";

/// Without a byte-order mark, Excel reads a CSV file in the system's legacy encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

impl TableData {
    /// Returns the table as CSV. Any other rows and totals come last.
    pub(crate) fn to_csv(&self, localizer: &Localizer) -> io::Result<String> {
        let summary = self.labelled_summary_rows(localizer);
        Ok([header(&self.columns)?, rows(&self.rows)?, rows(&summary)?].concat())
    }
}

/// Returns the start of a CSV file, which is a line with the columns' titles.
pub(crate) fn header(columns: &[LocalizedColumn]) -> io::Result<String> {
    let title = |column: &LocalizedColumn| match column.kind {
        // The SI symbol for seconds is the same in every language.
        ColumnType::Duration => format!("{} (s)", column.label),
        _ => column.title(),
    };
    let titles = columns.iter().map(title).map(Cell::Text).collect();
    Ok(BYTE_ORDER_MARK.to_owned() + &rows(&[titles])?)
}

/// Returns one line of CSV for each row.
pub(crate) fn rows(rows: &[Vec<Cell>]) -> io::Result<String> {
    // Numbers are quoted too, because Gnumeric takes the minus sign in `"text",-1` for the separator.
    let mut csv = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(Vec::new());

    for row in rows {
        csv.write_record(row.iter().map(|cell| match cell {
            Cell::Null => String::new(),
            Cell::Boolean(value) => value.to_string(),
            Cell::Number(digits) => digits.clone(),
            Cell::Text(text) => escape_text(text),
        }))?;
    }

    let bytes = csv.into_inner().map_err(csv::IntoInnerError::into_error)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// Inserts an apostrophe wherever a spreadsheet formula could start, and replaces every control
/// character other than a line feed with a space.
///
/// A spreadsheet that is set to split at semicolons does not recognize this file's quotes. For such
/// a spreadsheet, a cell also starts after a semicolon or a line feed.
fn escape_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut at_cell_start = true;

    for c in text.replace("\r\n", "\n").chars() {
        let c = if c.is_control() && c != '\n' { ' ' } else { c };
        if at_cell_start && matches!(c, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') {
            escaped.push('\'');
        }
        escaped.push(c);

        at_cell_start = matches!(c, ';' | '\n') || at_cell_start && (c.is_whitespace() || c == '"');
    }

    escaped
}
