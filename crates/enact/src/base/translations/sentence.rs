//! The type for a message that the app can translate.

use std::borrow::Cow;
use std::fmt;

/// A translatable message for a user or a model.
///
/// A `Sentence` has the id of a [Fluent](https://projectfluent.org) message, a default text and any
/// number of [variables](Self::with). If the app has added a translation with that id for the
/// caller's language (see [`Builder::lines`](crate::Builder::lines)), Enact formats the translation
/// with the variables. Otherwise it tries the parent language (`ar` for `ar-EG`) and English, and
/// finally uses the default text unchanged.
///
/// ```
/// use enact::Sentence;
///
/// // A translation can refer to the variable:
/// //     too-many-projects = Ein Team hat höchstens { $max } Projekte.
/// let max = 5;
/// let message = Sentence::new("too-many-projects", format!("A team has {max} projects at most."))
///     .with("max", max);
///
/// // A plain string converts to a message that is never translated.
/// let untranslated: Sentence = "Done.".into();
/// ```
#[doc(alias = "message", alias = "i18n", alias = "translation")]
#[derive(Clone, Debug)]
pub struct Sentence {
    pub(crate) id: Cow<'static, str>,
    pub(crate) text: Cow<'static, str>,
    pub(crate) values: Vec<(Cow<'static, str>, String)>,
}

impl Sentence {
    /// Creates a message whose Fluent id is `line`. Enact shows `text` if no translation has that
    /// id.
    pub fn new(line: impl Into<Cow<'static, str>>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { id: line.into(), text: text.into(), values: Vec::new() }
    }

    /// Sets the variable `$name` for the message's translations. If the value is a number, a
    /// translation can use it to choose a plural form.
    #[doc(alias = "arg", alias = "variable")]
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.values.push((name.into(), value.to_string()));
        self
    }

    /// Creates one of Enact's own messages, whose text is in `en.ftl`.
    pub(crate) fn built_in(id: &'static str) -> Self {
        Self::new(id, id)
    }
}

/// Converts text to a message that is the same in every language.
impl From<&'static str> for Sentence {
    fn from(text: &'static str) -> Self {
        Self::new("", text)
    }
}

/// Converts text to a message that is the same in every language.
impl From<String> for Sentence {
    fn from(text: String) -> Self {
        Self::new("", text)
    }
}
