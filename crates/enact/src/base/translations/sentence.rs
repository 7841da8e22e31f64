use std::borrow::Cow;
use std::fmt;

/// Words for a person or a model, which the app can translate.
///
/// The `line` is the id of a [Fluent](https://projectfluent.org) message. Where the caller's
/// language has that line (see [`Builder::lines`](crate::Builder::lines)) it is used, with the
/// values given to [`with`](Self::with). Otherwise the text is used as it stands.
///
/// ```
/// let max = 5;
/// enact::Sentence::new("too-many-projects", format!("A team has {max} projects at most."))
///     .with("max", max);
/// ```
#[derive(Clone, Debug)]
pub struct Sentence {
    pub(crate) id: Cow<'static, str>,
    pub(crate) text: Cow<'static, str>,
    pub(crate) values: Vec<(&'static str, String)>,
}

impl Sentence {
    /// A sentence with the id `line`, which reads `text` where no translation has that id.
    pub fn new(line: impl Into<Cow<'static, str>>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { id: line.into(), text: text.into(), values: Vec::new() }
    }

    /// Gives translations the variable `$name`. A number chooses its plural form.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.values.push((name, value.to_string()));
        self
    }

    /// One of Enact's own lines.
    pub(crate) fn built_in(line: &'static str) -> Self {
        Self::new(line, line)
    }
}

/// Text that reads the same in every language.
impl From<&'static str> for Sentence {
    fn from(text: &'static str) -> Self {
        Self::new("", text)
    }
}

/// Text that reads the same in every language.
impl From<String> for Sentence {
    fn from(text: String) -> Self {
        Self::new("", text)
    }
}
