//! Loads the translations of Enact and of the app, and chooses a language for each caller.

use std::sync::Arc;

use fluent_bundle::concurrent::FluentBundle;
use fluent_bundle::{FluentArgs, FluentResource, FluentValue};
use fluent_langneg::{NegotiationStrategy, negotiate_languages};
use unic_langid::LanguageIdentifier;

use super::locale::Locale;
use super::sentence::Sentence;
use crate::base::error::refusal::Refusal;

/// The language tag and the Fluent source of each language that Enact includes.
const BUILT_IN: [(&str, &str); 2] =
    [("en", include_str!("en.ftl")), ("ar", include_str!("ar.ftl"))];

/// The index of English, which is loaded first and has every one of Enact's messages.
const ENGLISH: usize = 0;

/// The Fluent messages of every language that the app supports.
pub(crate) struct Translations {
    languages: Vec<LanguageIdentifier>,
    /// The messages for each entry of `languages`, at the same index.
    bundles: Vec<FluentBundle<FluentResource>>,
    /// The index of the app's default language.
    default: usize,
}

impl Translations {
    /// Loads Enact's translations, and then the app's, which override them. Also returns the
    /// configuration errors in the app's translations.
    pub(crate) fn load(from_app: &[(String, String)], default: &str) -> (Self, Vec<String>) {
        let mut translations =
            Self { languages: Vec::new(), bundles: Vec::new(), default: ENGLISH };
        let from_app = from_app.iter().map(|(tag, source)| (tag.as_str(), source.as_str()));
        let mut config_errors: Vec<String> = (BUILT_IN.into_iter().chain(from_app))
            .filter_map(|(tag, source)| translations.add(tag, source).err())
            .collect();

        match default.parse().ok().and_then(|locale| translations.best_match(&[locale])) {
            Some(index) => translations.default = index,
            None => config_errors.push(format!("the default locale `{default}` has no lines")),
        }
        (translations, config_errors)
    }

    /// Parses Fluent source, and adds its messages to the language `tag`.
    fn add(&mut self, tag: &str, source: &str) -> Result<(), String> {
        let Locale(language) = tag.parse().map_err(|error| format!("`{tag}`: {error}"))?;
        let source = source.trim_start_matches('\u{feff}');
        let resource = FluentResource::try_new(source.to_owned()).map_err(|(_, errors)| {
            let line =
                |at: usize| source.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
            let errors =
                errors.iter().map(|error| format!("line {}: {error}", line(error.pos.start)));
            format!(
                "the lines for `{tag}` do not parse ({})",
                errors.collect::<Vec<_>>().join("; ")
            )
        })?;

        let index =
            self.languages.iter().position(|known| *known == language).unwrap_or_else(|| {
                let mut bundle = FluentBundle::new_concurrent(vec![language.clone()]);
                // Unicode isolation marks around variables would be noise to a model.
                bundle.set_use_isolating(false);
                self.languages.push(language);
                self.bundles.push(bundle);
                self.bundles.len() - 1
            });
        self.bundles[index].add_resource_overriding(resource);
        Ok(())
    }

    /// Returns the index of the language that matches the earliest possible entry of `wanted`.
    fn best_match(&self, wanted: &[Locale]) -> Option<usize> {
        wanted.iter().find_map(|Locale(language)| {
            let matching = NegotiationStrategy::Matching;
            let found =
                *negotiate_languages(&[language], &self.languages, None, matching).first()?;
            self.languages.iter().position(|known| known == found)
        })
    }

    /// Returns a localizer for the first `wanted` language that has translations, or else for the
    /// app's default language.
    pub(crate) fn localizer(self: &Arc<Self>, wanted: &[Locale]) -> Localizer {
        Localizer {
            translations: self.clone(),
            index: self.best_match(wanted).unwrap_or(self.default),
        }
    }
}

/// Translates messages into one language.
#[derive(Clone)]
pub(crate) struct Localizer {
    translations: Arc<Translations>,
    index: usize,
}

impl Localizer {
    pub(crate) fn locale(&self) -> Locale {
        Locale(self.translations.languages[self.index].clone())
    }

    /// Returns the message in this language. If there is no translation, this tries the parent
    /// language (`ar` for `ar-EG`), then English, and then the message's default text.
    pub(crate) fn translate(&self, sentence: &Sentence) -> String {
        let Translations { languages, bundles, .. } = &*self.translations;
        let parent =
            LanguageIdentifier::from_parts(languages[self.index].language, None, None, &[]);
        let parent = languages.iter().position(|language| *language == parent);

        [Some(self.index), parent, Some(ENGLISH)]
            .into_iter()
            .find_map(|index| format(&bundles[index?], sentence))
            .unwrap_or_else(|| sentence.text.to_string())
    }

    /// Translates one of Enact's own messages that has no variables.
    pub(crate) fn message(&self, id: &'static str) -> String {
        self.translate(&Sentence::built_in(id))
    }

    /// Creates a refusal whose code is the id of its message.
    pub(crate) fn refusal_of(&self, sentence: &Sentence) -> Refusal {
        Refusal::new(sentence.id.clone(), self.translate(sentence))
    }

    /// Creates one of Enact's own refusals. Its message id is `enact-` followed by the code.
    pub(crate) fn refusal(&self, code: &'static str) -> Refusal {
        Refusal::new(code, self.translate(&Sentence::new(format!("enact-{code}"), code)))
    }
}

/// Formats a message with one language's bundle. Returns `None` if the bundle lacks the message or
/// cannot format it.
fn format(bundle: &FluentBundle<FluentResource>, sentence: &Sentence) -> Option<String> {
    let pattern = bundle.get_message(&sentence.id)?.value()?;
    let values: FluentArgs<'_> =
        sentence.values.iter().map(|(name, value)| (&**name, fluent_value(value))).collect();
    let mut errors = Vec::new();
    let text = bundle.format_pattern(pattern, Some(&values), &mut errors);
    errors.is_empty().then(|| text.into_owned())
}

/// Converts a variable for Fluent. The value becomes a number only if Fluent would print it
/// unchanged, so `007` stays text.
fn fluent_value(text: &str) -> FluentValue<'_> {
    match text.parse::<f64>() {
        Ok(number) if number.abs() < 1e15 && number.to_string() == text => number.into(),
        _ => text.into(),
    }
}
