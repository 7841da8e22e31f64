//! Splits a statement into tokens under one reading.
//!
//! Only two things must be exact: where quotes and comments start and end, and where a keyword
//! could start. Operators come out a byte at a time.

mod comment;
mod quote;

use crate::reading::{
    BACKTICKS, BRACKETS, DOLLAR_QUOTES, HASH_COMMENTS, MYSQL, Reading, SQL_SERVER, SQLITE,
};
use crate::token::{DOT, Token};

pub(crate) struct Lexed<'a> {
    /// They stop short at a flaw that leaves the rest in doubt.
    pub(crate) tokens: Vec<Token<'a>>,
    pub(crate) flaw: Option<Flaw>,
}

/// Why the tokens may not be those that the server sees.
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
    /// The letter before the string that is being read, such as the `E` of `E'…'`.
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
                // SQLite alone takes a byte order mark for space, where a token could start.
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
            // MySQL's `\N` is NULL, and a keyword may follow with no space.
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

    /// Takes no more than every engine would, since `1.e5INTO` holds a keyword.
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
                // Older servers drop `1.e-` and go on, so that `1.e-- x` holds no comment.
                return Err(Flaw::BareExponent);
            }
        }
        // A backslash there carries a hexadecimal number over to the next line.
        if (starts_a_word(self.byte(0)) || self.byte(0) == b'\\') && self.reading.has(SQL_SERVER) {
            self.note(Flaw::LetterAfterNumber);
        }
        Ok(Token::Value)
    }

    fn after_sigil(&mut self, sigil: u8) -> Result<Token<'a>, Flaw> {
        if let Some(tag) = self.dollar_tag().filter(|_| self.reading.has(DOLLAR_QUOTES)) {
            return self.dollar_quoted(tag);
        }
        let digits = self.rest()[1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let after = self.byte(1 + digits);
        // Every engine ends a plain `$1` at the same place, so no reading need be asked.
        if sigil == b'$' && digits > 0 && !continues_a_word(after) && !b"(.\\".contains(&after) {
            return Ok(self.take(1 + digits, Token::Value));
        }
        Ok(match (sigil, self.byte(1)) {
            (_, next) if (next == b'(' || continues_a_word(next)) && self.reading.has(SQLITE) => {
                self.sqlite_placeholder()
            }
            (b'@' | b'#', _) if self.reading.has(SQL_SERVER) => self.word(),
            // To SQL Server `$1` is an amount of money, which can go on as any number can.
            (b'$', b'0'..=b'9') if !self.reading.has(SQL_SERVER) => {
                self.take(1 + digits, Token::Value)
            }
            _ => self.take(1, Token::Symbol(sigil)),
        })
    }

    /// In SQLite's `$name(…)`, a quote between the parentheses opens nothing. The name may hold
    /// `::`, which here starts a placeholder of its own that ends at the same place.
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

    /// The byte so far ahead, or NUL past the end.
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

    /// Notes a flaw after which lexing can go on.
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
