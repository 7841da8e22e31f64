//! Skips line comments and block comments, which produce no token.

use super::{Flaw, Lexer};
use crate::reading::{
    CR_ENDS_COMMENT, EXECUTABLE_COMMENTS, NESTED_COMMENTS, SQL_SERVER, TIGHT_DASHES,
};

/// The line breaks other than CR and LF at which SQL Server may end a comment: vertical tab, form
/// feed, next line, line separator and paragraph separator.
const ODD_LINE_BREAKS: [char; 5] = ['\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];

impl Lexer<'_, '_> {
    /// Returns `true` if the `--` at the current position starts a comment. MySQL requires a space
    /// or a control character after it, and otherwise sees two minus signs.
    pub(super) fn dashes_start_a_comment(&self) -> bool {
        let next = self.byte(2);
        next == b' ' || next.is_ascii_control() || self.reading.has(TIGHT_DASHES)
    }

    pub(super) fn line_comment(&mut self) {
        let start = self.at;
        loop {
            match self.rest() {
                [] | [b'\n', ..] | [b'\r', b'\n', ..] => break,
                [b'\r', ..] if self.reading.has(CR_ENDS_COMMENT) => break,
                _ => self.at += 1,
            }
        }
        let comment = &self.sql[start..self.at];
        if comment.starts_with('-')
            && comment.contains(ODD_LINE_BREAKS)
            && self.reading.has(SQL_SERVER)
        {
            self.note(Flaw::OddLineBreak);
        }
    }

    pub(super) fn block_comment(&mut self) -> Result<(), Flaw> {
        self.at += 2;
        if matches!(self.rest(), [b'!', ..] | [b'M', b'!', ..])
            && self.reading.has(EXECUTABLE_COMMENTS)
        {
            return Err(Flaw::ExecutableComment);
        }
        let mut depth = 1_usize;
        while depth > 0 {
            (self.at, depth) = match self.rest() {
                [] => return Err(Flaw::OpenComment),
                [b'*', b'/', ..] => (self.at + 2, depth - 1),
                [b'/', b'*', ..] if self.reading.has(NESTED_COMMENTS) => (self.at + 2, depth + 1),
                _ => (self.at + 1, depth),
            };
        }
        Ok(())
    }
}
