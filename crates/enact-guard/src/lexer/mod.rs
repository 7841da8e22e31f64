//! Splits a statement into tokens, using the lexing rules of one reading.
//!
//! The lexer has to be exact about only two things: where quotes and comments start and end, and
//! where a keyword could start. It does not recognize operators, and emits each of their bytes as a
//! separate token.

mod comment;
mod quote;

use crate::reading::{
    BACKTICKS, BRACKETS, DOLLAR_QUOTES, HASH_COMMENTS, MYSQL, Reading, SQL_SERVER, SQLITE,
};
use crate::token::{DOT, Token};

/// The result of lexing a statement in one reading.
pub(crate) struct Lexed<'a> {
    /// The tokens of the statement. If a flaw makes the rest of the text uncertain, the tokens end
    /// at that flaw.
    pub(crate) tokens: Vec<Token<'a>>,
    pub(crate) flaw: Option<Flaw>,
}

/// A reason why the lexer's tokens may differ from those that the server sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    OpenQuote,
    OpenComment,
    ExecutableComment,
    BareExponent,
    ByteOrderMark,
    LetterAfterNumber,
    NonAsciiWord,
    OddLineBreak,
}

struct Lexer<'a, 'r> {
    sql: &'a str,
    at: usize,
    reading: &'r Reading,
    /// The letter directly before the string that is being lexed, such as the `E` of `E'…'`.
    string_prefix: Option<u8>,
    lexed: Lexed<'a>,
}

pub(crate) fn lex<'a>(sql: &'a str, reading: &Reading) -> Lexed<'a> {
    let lexed = Lexed { tokens: Vec::with_capacity((sql.len() / 3).min(1024)), flaw: None };
    let mut lexer = Lexer { sql, at: 0, reading, string_prefix: None, lexed };
    if let Err(flaw) = lexer.run() {
        lexer.lexed.flaw = Some(flaw);
    }
    lexer.lexed
}

impl<'a> Lexer<'a, '_> {
    fn run(&mut self) -> Result<(), Flaw> {
        loop {
            self.skip_while(is_space);
            match self.rest() {
                [] => return Ok(()),
                [b'-', b'-', ..] if self.dashes_start_a_comment() => self.line_comment(),
                [b'#', ..] if self.reading.has(HASH_COMMENTS) => self.line_comment(),
                [b'/', b'*', ..] => self.block_comment()?,
                // Only SQLite treats a byte order mark between tokens as white space.
                [0xEF, 0xBB, 0xBF, ..] if self.reading.has(SQLITE) => {
                    self.note(Flaw::ByteOrderMark);
                    self.at += 3;
                }
                &[first, ..] => {
                    let token = self.token(first)?;
                    self.lexed.tokens.push(token);
                }
            }
        }
    }

    fn token(&mut self, first: u8) -> Result<Token<'a>, Flaw> {
        Ok(match first {
            b'\'' => self.string()?,
            b'"' => self.quoted_name(b'"')?,
            b'`' if self.reading.has(BACKTICKS) => self.quoted_name(b'`')?,
            b'[' if self.reading.has(BRACKETS) => self.quoted_name(b']')?,
            b'0'..=b'9' => self.number()?,
            b'$' | b'@' | b':' | b'#' => self.after_sigil(first)?,
            // On MySQL, `\N` means NULL, and a keyword may follow it with no space between.
            b'\\' if self.byte(1) == b'N' && self.reading.has(MYSQL) => self.take(2, Token::Value),
            _ if starts_a_word(first) => self.word(),
            _ => self.take(1, Token::Symbol(first)),
        })
    }

    fn word(&mut self) -> Token<'a> {
        let start = self.at;
        self.skip_while(continues_a_word);
        if matches!(self.byte(0), b'@' | b'#') && self.reading.has(SQL_SERVER) {
            self.skip_while(|byte| continues_a_word(byte) || matches!(byte, b'@' | b'#'));
        }
        let word = &self.sql[start..self.at];
        if !word.is_ascii() && self.reading.has(SQL_SERVER) {
            self.note(Flaw::NonAsciiWord);
        }
        Token::Word(word)
    }

    /// Lexes a number, and consumes only the characters that every engine would count as part of
    /// it. Consuming more could hide a keyword, as in `1.e5INTO`.
    fn number(&mut self) -> Result<Token<'a>, Flaw> {
        if matches!(self.rest(), [b'0', b'x' | b'X', ..]) && self.reading.has(SQL_SERVER) {
            self.at += 2;
            self.skip_while(|byte| byte.is_ascii_hexdigit());
        } else {
            self.skip_digits_after(0);
            let has_point = self.byte(0) == b'.' || self.lexed.tokens.last() == Some(&DOT);
            if self.byte(0) == b'.' {
                self.skip_digits_after(1);
            }
            if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
                self.rest()
            {
                self.skip_digits_after(2);
            } else if has_point
                && matches!(self.byte(0), b'e' | b'E')
                && !continues_a_word(self.byte(1))
                && self.reading.has(MYSQL)
            {
                // Older MySQL servers discard `1.e-` and carry on, so for them the dashes in `1.e--
                // x` do not start a comment.
                return Err(Flaw::BareExponent);
            }
        }
        // On SQL Server, a backslash continues a hexadecimal number on the next line.
        if (starts_a_word(self.byte(0)) || self.byte(0) == b'\\') && self.reading.has(SQL_SERVER) {
            self.note(Flaw::LetterAfterNumber);
        }
        Ok(Token::Value)
    }

    /// Lexes a token that starts with `$`, `@`, `:` or `#`. Depending on the reading, that is a
    /// dollar-quoted string, a placeholder, a name or a lone symbol.
    fn after_sigil(&mut self, sigil: u8) -> Result<Token<'a>, Flaw> {
        if let Some(tag) = self.dollar_tag().filter(|_| self.reading.has(DOLLAR_QUOTES)) {
            return self.dollar_quoted(tag);
        }
        let digits = self.rest()[1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let after = self.byte(1 + digits);
        // Every engine ends a plain `$1` at the same place, so avoid asking the reading about a
        // switch, which would add more readings to try.
        if sigil == b'$' && digits > 0 && !continues_a_word(after) && !b"(.\\".contains(&after) {
            return Ok(self.take(1 + digits, Token::Value));
        }
        Ok(match (sigil, self.byte(1)) {
            (_, next) if (next == b'(' || continues_a_word(next)) && self.reading.has(SQLITE) => {
                self.sqlite_placeholder()
            }
            (b'@' | b'#', _) if self.reading.has(SQL_SERVER) => self.word(),
            // On SQL Server, `$1` is an amount of money, which can continue as any number can.
            (b'$', b'0'..=b'9') if !self.reading.has(SQL_SERVER) => {
                self.take(1 + digits, Token::Value)
            }
            _ => self.take(1, Token::Symbol(sigil)),
        })
    }

    /// Lexes an SQLite placeholder. In the form `$name(…)`, a quote between the parentheses does
    /// not open a string.
    ///
    /// SQLite also allows `::` in the name. This lexer starts a second placeholder at the `::`,
    /// which is harmless because that one ends at the same place.
    fn sqlite_placeholder(&mut self) -> Token<'a> {
        self.at += 1;
        self.skip_while(continues_a_word);
        if self.byte(0) == b'(' {
            self.skip_while(|byte| !is_space(byte) && byte != b')');
            self.at += usize::from(self.byte(0) == b')');
        }
        Token::Value
    }

    fn rest(&self) -> &'a [u8] {
        self.sql.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// Returns the byte that is `offset` positions ahead, or NUL if that is past the end.
    fn byte(&self, offset: usize) -> u8 {
        self.sql.as_bytes().get(self.at + offset).copied().unwrap_or(0)
    }

    fn take(&mut self, length: usize, token: Token<'a>) -> Token<'a> {
        self.at += length;
        token
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|&&byte| wanted(byte)).count();
    }

    fn skip_digits_after(&mut self, length: usize) {
        self.at += length;
        self.skip_while(|byte| byte.is_ascii_digit());
    }

    /// Records a flaw that does not stop the lexer. Only the first such flaw is kept.
    fn note(&mut self, flaw: Flaw) {
        self.lexed.flaw.get_or_insert(flaw);
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn starts_a_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

fn continues_a_word(byte: u8) -> bool {
    starts_a_word(byte) || byte.is_ascii_digit() || byte == b'$'
}
