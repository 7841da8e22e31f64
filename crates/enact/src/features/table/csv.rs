//! A table as CSV that is safe to open in a spreadsheet and to print.

use std::io;

use csv::{QuoteStyle, WriterBuilder};

use super::cell::Cell;
use super::data::TableData;

/// Without it, Excel reads the file in the system's legacy encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

impl TableData {
    pub(crate) fn to_csv(&self) -> io::Result<String> {
        // After `"text",-1`, Gnumeric takes the minus sign for the separator.
        let mut csv = WriterBuilder::new()
            .quote_style(QuoteStyle::Always)
            .from_writer(Vec::from(BYTE_ORDER_MARK));
        csv.write_record(self.columns.iter().map(|column| inert(&column.title())))?;
        for row in &self.rows {
            csv.write_record(row.iter().map(|cell| match cell {
                Cell::Null => String::new(),
                Cell::Boolean(value) => value.to_string(),
                Cell::Number(digits) => digits.clone(),
                Cell::Text(text) => inert(text),
            }))?;
        }
        let bytes = csv.into_inner().map_err(csv::IntoInnerError::into_error)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }
}

/// `text` with an apostrophe wherever a formula could start, and no control character but a line
/// feed.
///
/// A spreadsheet that is set to split at semicolons does not see this file's quotes as quotes. So
/// for it a cell also starts after a semicolon or a line feed.
fn inert(text: &str) -> String {
    let (mut inert, mut at_a_start) = (String::with_capacity(text.len()), true);
    for c in text.replace("\r\n", "\n").chars() {
        let c = if c.is_control() && c != '\n' { ' ' } else { c };
        if at_a_start && matches!(c, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') {
            inert.push('\'');
        }
        inert.push(c);
        at_a_start = matches!(c, ';' | '\n') || at_a_start && (c.is_whitespace() || c == '"');
    }
    inert
}
