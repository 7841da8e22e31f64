//! Parses header values of the form `value; name=parameter`, such as `Content-Type`.
//!
//! The `mime` crate is not used because it rejects white space and empty parameters that HTTP
//! allows and that clients send. It also cannot parse `Content-Disposition`.

/// The most parameters that a header may have. Even a long file name is split over only a few
/// dozen.
const MAX_PARAMETERS: usize = 64;

/// A header's main value and its parameters.
pub(super) struct ParameterizedValue<'a> {
    /// The text before the first semicolon.
    pub(super) value: &'a str,
    parameters: Vec<(&'a str, String)>,
}

impl<'a> ParameterizedValue<'a> {
    /// Parses a header. Returns `None` if a quoted string is not closed, or if there are too many
    /// parameters.
    pub(super) fn parse(header: &'a str) -> Option<Self> {
        let (value, mut rest) = header.split_once(';').unwrap_or((header, ""));
        let mut parameters = Vec::new();

        while let Some(end_of_name) = rest.find(['=', ';']) {
            let (name, after_name) = rest.split_at(end_of_name);
            let Some(after_equals) = after_name.strip_prefix('=') else {
                rest = &after_name[1..];
                continue;
            };
            if parameters.len() == MAX_PARAMETERS {
                return None;
            }

            let (parameter, after_parameter) = split_parameter(after_equals.trim_ascii_start())?;
            parameters.push((name.trim_ascii(), parameter));
            rest = after_parameter;
        }

        Some(Self { value: value.trim_ascii(), parameters })
    }

    /// Returns the first parameter with this name, ignoring ASCII case.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let found = self.parameters.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, parameter)| parameter.as_str())
    }

    /// Returns whether a parameter is repeated with a different value, in which case two parsers
    /// could disagree about its value.
    pub(super) fn is_ambiguous(&self, name: &str) -> bool {
        let first = self.get(name).unwrap_or_default();
        self.parameters.iter().any(|(key, parameter)| {
            key.eq_ignore_ascii_case(name) && !parameter.eq_ignore_ascii_case(first)
        })
    }
}

/// Splits `text` into the parameter value at its start, without quotes, and the text after it.
fn split_parameter(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (token, rest) = text.split_once(';').unwrap_or((text, ""));
        return Some((token.trim_ascii_end().to_owned(), rest));
    };

    let mut parameter = String::new();
    let mut characters = quoted.char_indices().peekable();
    while let Some((position, character)) = characters.next() {
        match character {
            // Some clients do not escape quotes, so a quote closes the string only if it is at the
            // end of the parameter.
            '"' if is_at_a_boundary(&quoted[position + 1..]) => {
                return Some((parameter, &quoted[position + 1..]));
            }
            // Browsers do not escape the backslashes in a Windows path, so a backslash is an escape
            // only before a quote or another backslash.
            '\\' => {
                let escaped = characters.next_if(|(_, next)| matches!(next, '"' | '\\'));
                parameter.push(escaped.map_or('\\', |(_, next)| next));
            }
            _ => parameter.push(character),
        }
    }
    None
}

/// Returns whether `rest`, after any white space, is empty or starts with a semicolon.
fn is_at_a_boundary(rest: &str) -> bool {
    matches!(rest.trim_ascii_start().chars().next(), None | Some(';'))
}
