//! Lexes strings and quoted names.

use super::{Flaw, Lexer, continues_a_word};
use crate::reading::{DOUBLE_ESCAPES, DOUBLED_BRACKETS, POSTGRES, SINGLE_ESCAPES};
use crate::token::Token;

impl<'a> Lexer<'a, '_> {
    pub(super) fn string(&mut self) -> Result<Token<'a>, Flaw> {
        self.string_prefix = match self.lexed.tokens.last() {
            // PostgreSQL joins a string to a string on the line before, and applies the first
            // string's prefix to both.
            Some(Token::String) => self.string_prefix,
            Some(Token::Word(word)) if word.len() == 1 && self.sql[..self.at].ends_with(word) => {
                word.bytes().next()
            }
            _ => None,
        };
        self.skip_quoted(b'\'')?;
        Ok(Token::String)
    }

    pub(super) fn quoted_name(&mut self, close: u8) -> Result<Token<'a>, Flaw> {
        let start = self.at;
        self.skip_quoted(close)?;
        Ok(Token::Quoted(&self.sql[start..self.at]))
    }

    /// Returns the opening `$tag$` of a dollar-quoted string, if one starts at the current
    /// position.
    pub(super) fn dollar_tag(&self) -> Option<&'a str> {
        let name = self.rest().strip_prefix(b"$")?;
        let length = name.iter().position(|&byte| byte == b'$' || !continues_a_word(byte))?;
        let is_tag = name[length] == b'$' && !name[0].is_ascii_digit();
        is_tag.then(|| &self.sql[self.at..self.at + length + 2])
    }

    pub(super) fn dollar_quoted(&mut self, tag: &str) -> Result<Token<'a>, Flaw> {
        let length = self.sql[self.at + tag.len()..].find(tag).ok_or(Flaw::OpenQuote)?;
        Ok(self.take(length + 2 * tag.len(), Token::String))
    }

    fn skip_quoted(&mut self, close: u8) -> Result<(), Flaw> {
        self.at += 1;
        loop {
            self.skip_while(|byte| byte != close && byte != b'\\');
            match *self.rest() {
                [] => return Err(Flaw::OpenQuote),
                // A backslash matters only before the closing quote or another backslash. Before
                // any other byte, it cannot change where the quoted text ends.
                [b'\\', next, ..] if (next == close || next == b'\\') && self.escapes(close) => {
                    self.at += 2;
                }
                [b'\\', ..] => self.at += 1,
                [_, next, ..] if next == close && self.doubles(close) => self.at += 2,
                _ => {
                    self.at += 1;
                    return Ok(());
                }
            }
        }
    }

    fn escapes(&self, close: u8) -> bool {
        match (close, self.string_prefix) {
            (b'\'', Some(b'E' | b'e')) if self.reading.has(POSTGRES) => true,
            (b'\'', Some(b'B' | b'b' | b'X' | b'x')) if self.reading.has(POSTGRES) => false,
            (b'\'', _) => self.reading.has(SINGLE_ESCAPES),
            (b'"', _) => self.reading.has(DOUBLE_ESCAPES),
            _ => false,
        }
    }

    fn doubles(&self, close: u8) -> bool {
        close != b']' || self.reading.has(DOUBLED_BRACKETS)
    }
}
