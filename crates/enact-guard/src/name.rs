//! Parses table names, and decides when two names are certain to mean the same table.

use std::fmt;

use crate::Dialect;
use crate::lexer::lex;
use crate::reading::{BACKTICKS, BRACKETS, DOUBLED_BRACKETS, Reading};
use crate::token::{Cursor, DOT, Token};

/// A table's name in one or more parts, such as `cache` or `"other".cache`.
#[derive(Clone, Debug)]
pub(crate) struct TableName(Vec<Part>);

#[derive(Clone, Debug)]
struct Part {
    text: String,
    quoted: bool,
}

impl TableName {
    /// Parses a name that was passed to `Guard::writable`. If the text is not a valid SQL name as
    /// it stands, such as `Page Cache`, it is treated as one quoted name.
    pub(crate) fn listed(text: &str) -> Self {
        let lexed = lex(text, &Reading::new(BRACKETS | DOUBLED_BRACKETS | BACKTICKS));
        let mut cursor = Cursor::new(&lexed.tokens);
        Self::eat(&mut cursor)
            .filter(|_| cursor.is_at_end() && lexed.flaw.is_none())
            .unwrap_or_else(|| Self(vec![Part { text: text.trim().to_owned(), quoted: true }]))
    }

    /// Parses the name at the cursor, and moves the cursor past it.
    pub(crate) fn eat(cursor: &mut Cursor<'_>) -> Option<Self> {
        let mut parts = vec![Part::eat(cursor)?];
        while cursor.eat_token(DOT) {
            parts.push(Part::eat(cursor)?);
        }
        Some(Self(parts))
    }

    /// Returns `true` if both names are certain to mean the same table. That is not so for `cache`
    /// and `main.cache`, because the schema of an unqualified name depends on the session.
    pub(crate) fn is_surely(&self, other: &Self, dialect: Dialect) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(ours, theirs)| ours.is_surely(theirs, dialect))
    }

    /// Returns the last part of the name, without quotes.
    pub(crate) fn unqualified(&self) -> &str {
        self.0.last().map_or("", |part| &part.text)
    }
}

impl Part {
    fn eat(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (length, text, quoted) = match *cursor.rest() {
            [Token::Word(word), ..] => (1, word.to_owned(), false),
            [Token::Quoted(quoted), ..] => (1, unquote(quoted), true),
            // This is a quoted name in a reading that does not recognize these quotes. No engine
            // would run the statement that way, so treat it as the same name.
            [Token::Symbol(b'['), Token::Word(word), Token::Symbol(b']'), ..]
            | [Token::Symbol(b'`'), Token::Word(word), Token::Symbol(b'`'), ..] => {
                (3, word.to_owned(), true)
            }
            _ => return None,
        };
        *cursor = cursor.skip(length);
        Some(Self { text, quoted })
    }

    fn is_surely(&self, other: &Self, dialect: Dialect) -> bool {
        match dialect {
            Dialect::Sqlite => self.text.eq_ignore_ascii_case(&other.text),
            Dialect::Postgres => self.folded().eq(other.folded()),
            // On these engines, the file system or the collation decides whether case matters, so
            // require an exact match.
            Dialect::MySql | Dialect::SqlServer => self.text == other.text,
            Dialect::Unknown => self.text == other.text && self.folded().eq(other.folded()),
        }
    }

    /// Returns the name as PostgreSQL stores it, which is in lower case unless it was quoted.
    fn folded(&self) -> impl Iterator<Item = u8> {
        self.text.bytes().map(|byte| if self.quoted { byte } else { byte.to_ascii_lowercase() })
    }
}

fn unquote(quoted: &str) -> String {
    let (inside, close) = quoted[1..].split_at(quoted.len() - 2);
    inside.replace(&close.repeat(2), close)
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, part) in self.0.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "." }, part.text)?;
        }
        Ok(())
    }
}
