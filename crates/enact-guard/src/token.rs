//! Defines the tokens of a statement, and a cursor that moves over them. Tokens leave out white
//! space, comments and the contents of strings.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    /// A keyword or an unquoted name.
    Word(&'a str),
    /// A quoted name, with its quotes.
    Quoted(&'a str),
    String,
    /// A number, or a placeholder such as `$1` that is lexed as one token.
    Value,
    Symbol(u8),
}

pub(crate) const OPEN: Token<'static> = Token::Symbol(b'(');
pub(crate) const CLOSE: Token<'static> = Token::Symbol(b')');
pub(crate) const COMMA: Token<'static> = Token::Symbol(b',');
pub(crate) const DOT: Token<'static> = Token::Symbol(b'.');
pub(crate) const SEMICOLON: Token<'static> = Token::Symbol(b';');

impl Token<'_> {
    #[inline]
    pub(crate) fn is(self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    #[inline]
    pub(crate) fn is_any(self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }

    pub(crate) fn is_symbol(self, symbols: &[u8]) -> bool {
        matches!(self, Self::Symbol(symbol) if symbols.contains(&symbol))
    }
}

/// A position in a statement's tokens. Looking before the first token or after the last one gives a
/// semicolon, so callers need no bounds checks.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    tokens: &'a [Token<'a>],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(tokens: &'a [Token<'a>]) -> Self {
        Self { tokens, at: 0 }
    }

    pub(crate) fn token(self) -> Token<'a> {
        self.peek(0)
    }

    /// Returns the token that is `offset` positions ahead, or behind if `offset` is negative.
    pub(crate) fn peek(self, offset: isize) -> Token<'a> {
        let token = self.at.checked_add_signed(offset).and_then(|at| self.tokens.get(at));
        token.copied().unwrap_or(SEMICOLON)
    }

    pub(crate) fn rest(self) -> &'a [Token<'a>] {
        self.tokens.get(self.at..).unwrap_or_default()
    }

    pub(crate) fn whole(self) -> &'a [Token<'a>] {
        self.tokens
    }

    pub(crate) fn is_at_end(self) -> bool {
        self.rest().is_empty()
    }

    pub(crate) fn is_before(self, other: Self) -> bool {
        self.at < other.at
    }

    #[must_use]
    pub(crate) fn skip(self, count: usize) -> Self {
        Self { at: self.at + count, ..self }
    }

    /// Moves past the keywords of `phrase` if they all come next in that order, and returns whether
    /// they did.
    pub(crate) fn eat(&mut self, phrase: &[&str]) -> bool {
        let found = phrase.iter().zip(0..).all(|(keyword, offset)| self.peek(offset).is(keyword));
        self.advance_if(found, phrase.len())
    }

    /// Moves past the next token if it is one of `keywords`, and returns whether it was.
    pub(crate) fn eat_any(&mut self, keywords: &[&str]) -> bool {
        self.advance_if(self.token().is_any(keywords), 1)
    }

    pub(crate) fn eat_token(&mut self, token: Token<'_>) -> bool {
        self.advance_if(self.token() == token, 1)
    }

    /// Iterates over this position and every later one.
    pub(crate) fn onward(self) -> impl Iterator<Item = Self> {
        (self.at..self.tokens.len()).map(move |at| Self { at, ..self })
    }

    /// Iterates over this position and every later one, but skips the contents of parentheses that
    /// open at or after this position.
    pub(crate) fn outermost(self) -> impl Iterator<Item = Self> {
        let mut depth = 0_usize;
        self.onward().filter(move |place| {
            depth = depth.saturating_sub(usize::from(place.token() == CLOSE));
            let outside = depth == 0;
            depth += usize::from(place.token() == OPEN);
            outside
        })
    }

    /// Returns `true` if this word follows a `[` or a backtick that the current reading does not
    /// treat as a quote. No engine starts a statement or a clause in that position.
    pub(crate) fn is_in_foreign_quotes(self) -> bool {
        self.peek(-1).is_symbol(b"[`")
    }

    fn advance_if(&mut self, found: bool, count: usize) -> bool {
        self.at += if found { count } else { 0 };
        found
    }
}

/// Splits the tokens into statements at each semicolon. A semicolon at the very end does not start
/// another statement.
pub(crate) fn statements<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = Cursor<'a>> {
    let tokens = tokens.strip_suffix(&[SEMICOLON]).unwrap_or(tokens);
    tokens.split(|token| *token == SEMICOLON).map(Cursor::new)
}
