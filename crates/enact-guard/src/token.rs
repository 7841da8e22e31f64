//! What is left of a statement once space, comments and the insides of strings are gone.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    /// A keyword or a bare name.
    Word(&'a str),
    /// A quoted name, with its quotes.
    Quoted(&'a str),
    String,
    /// A number, or a placeholder that is lexed as one piece.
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

/// A place in a statement. To look past either end is to see a semicolon.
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

    /// The token so many places ahead, or behind.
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

    /// Steps over these keywords if they all come next, in this order.
    pub(crate) fn eat(&mut self, phrase: &[&str]) -> bool {
        let found = phrase.iter().zip(0..).all(|(keyword, offset)| self.peek(offset).is(keyword));
        self.advance_if(found, phrase.len())
    }

    /// Steps over one of these keywords.
    pub(crate) fn eat_any(&mut self, keywords: &[&str]) -> bool {
        self.advance_if(self.token().is_any(keywords), 1)
    }

    pub(crate) fn eat_token(&mut self, token: Token<'_>) -> bool {
        self.advance_if(self.token() == token, 1)
    }

    /// This place and each later one.
    pub(crate) fn onward(self) -> impl Iterator<Item = Self> {
        (self.at..self.tokens.len()).map(move |at| Self { at, ..self })
    }

    /// The same, without what is inside parentheses that open from here on.
    pub(crate) fn outermost(self) -> impl Iterator<Item = Self> {
        let mut depth = 0_usize;
        self.onward().filter(move |place| {
            depth = depth.saturating_sub(usize::from(place.token() == CLOSE));
            let outside = depth == 0;
            depth += usize::from(place.token() == OPEN);
            outside
        })
    }

    /// Whether this word is in `[…]` or backticks that the reading does not take for quotes. No
    /// engine starts a statement or a clause there.
    pub(crate) fn is_in_foreign_quotes(self) -> bool {
        self.peek(-1).is_symbol(b"[`")
    }

    fn advance_if(&mut self, found: bool, count: usize) -> bool {
        self.at += if found { count } else { 0 };
        found
    }
}

/// The stretches between semicolons. A final semicolon starts none.
pub(crate) fn statements<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = Cursor<'a>> {
    let tokens = tokens.strip_suffix(&[SEMICOLON]).unwrap_or(tokens);
    tokens.split(|token| *token == SEMICOLON).map(Cursor::new)
}
