//! The text that ties a user's confirmation to the card that they were shown.

use std::fmt;

/// The start of the digest of a card that is needed only because of untrusted output.
const FORCED_PREFIX: &str = "untrusted.";

/// The parts of a card's digest. Surfaces and approval requests store it as text.
///
/// The digest of a plain card is just its hash. A node that does not know the other parts finds that
/// the text differs from the hash, and refuses the call.
#[derive(Clone, Copy, Default)]
pub(crate) struct CardDigest<'a> {
    /// Whether the call needs a card whatever its action declares.
    pub(crate) is_forced: bool,
    /// The hash of the card that was built before the handler ran, if the call needed one then.
    pub(super) card: Option<&'a str>,
    /// The hash of the changes that the card shows, if it shows any.
    pub(crate) changes: Option<&'a str>,
}

impl<'a> CardDigest<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let rest = text.strip_prefix(FORCED_PREFIX);
        let is_forced = rest.is_some();
        let rest = rest.unwrap_or(text);

        match rest.split_once('.') {
            None => Self { is_forced, card: Some(rest), changes: None },
            Some(("", changes)) => Self { is_forced, card: None, changes: Some(changes) },
            Some((card, changes)) => Self { is_forced, card: Some(card), changes: Some(changes) },
        }
    }
}

impl fmt::Display for CardDigest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_forced {
            f.write_str(FORCED_PREFIX)?;
        }
        f.write_str(self.card.unwrap_or_default())?;
        self.changes.map_or(Ok(()), |changes| write!(f, ".{changes}"))
    }
}
