//! Language tags, and the parsing of the `Accept-Language` header.

use std::fmt;
use std::str::FromStr;

use unic_langid::LanguageIdentifier;

/// A parsed language tag, such as `en` or `pt-BR`.
///
/// A locale contains only letters, digits and hyphens, so it cannot be used for path traversal.
/// Parsing any text that is not a language tag fails with [`InvalidLocale`].
///
/// ```
/// use enact::Locale;
///
/// assert_eq!("pt_br".parse::<Locale>().unwrap().to_string(), "pt-BR");
/// assert!("../en".parse::<Locale>().is_err());
/// ```
#[doc(alias = "language", alias = "i18n")]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Locale(pub(crate) LanguageIdentifier);

impl Locale {
    /// Returns the languages in an `Accept-Language` header, most preferred first. This reads at
    /// most 16 entries, and skips malformed ones.
    pub(crate) fn accepted(header: &str) -> Vec<Self> {
        let mut weighted: Vec<(f32, Self)> = (header.split(',').take(16))
            .filter_map(|entry| {
                let (tag, weight) = entry.split_once(';').unwrap_or((entry, "q=1"));
                let weight: f32 =
                    weight.trim().strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse().ok()?;
                (weight > 0.0).then_some((weight, tag.parse().ok()?))
            })
            .collect();
        weighted.sort_by(|a, b| b.0.total_cmp(&a.0));
        weighted.into_iter().map(|(_, locale)| locale).collect()
    }
}

impl FromStr for Locale {
    type Err = InvalidLocale;

    fn from_str(tag: &str) -> Result<Self, InvalidLocale> {
        tag.trim().parse().map(Self).map_err(|_| InvalidLocale(()))
    }
}

impl fmt::Display for Locale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The error for text that cannot be parsed as a [`Locale`], because it is not a language tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidLocale(());

impl fmt::Display for InvalidLocale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a locale is a language tag, such as `en` or `pt-BR`")
    }
}

impl std::error::Error for InvalidLocale {}
