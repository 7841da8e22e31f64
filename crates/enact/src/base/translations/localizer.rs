//! The language lines of Enact and of the app, and the choice among their languages.

use std::sync::Arc;

use fluent_bundle::concurrent::FluentBundle;
use fluent_bundle::{FluentArgs, FluentResource, FluentValue};
use fluent_langneg::{NegotiationStrategy, negotiate_languages};
use unic_langid::LanguageIdentifier;

use super::locale::Locale;
use super::sentence::Sentence;
use crate::base::error::refusal::Refusal;

const SHIPPED: [(&str, &str); 2] = [("en", include_str!("en.ftl")), ("ar", include_str!("ar.ftl"))];

/// English is loaded first and has every line of Enact's.
const ENGLISH: usize = 0;

pub(crate) struct Translations {
    languages: Vec<LanguageIdentifier>,
    bundles: Vec<FluentBundle<FluentResource>>,
    default: usize,
}

impl Translations {
    /// Enact's own lines with the app's over them, and what was wrong with the app's.
    pub(crate) fn load(own: &[(String, String)], default: &str) -> (Self, Vec<String>) {
        let mut lines = Self { languages: Vec::new(), bundles: Vec::new(), default: ENGLISH };
        let own = own.iter().map(|(tag, source)| (tag.as_str(), source.as_str()));
        let mut config_errors: Vec<String> = (SHIPPED.into_iter().chain(own))
            .filter_map(|(tag, source)| lines.add(tag, source).err())
            .collect();
        match default.parse().ok().and_then(|locale| lines.best(&[locale])) {
            Some(index) => lines.default = index,
            None => config_errors.push(format!("the default locale `{default}` has no lines")),
        }
        (lines, config_errors)
    }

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
                // A model reads isolation marks as noise.
                bundle.set_use_isolating(false);
                self.languages.push(language);
                self.bundles.push(bundle);
                self.bundles.len() - 1
            });
        self.bundles[index].add_resource_overriding(resource);
        Ok(())
    }

    fn best(&self, wanted: &[Locale]) -> Option<usize> {
        wanted.iter().find_map(|Locale(language)| {
            let matching = NegotiationStrategy::Matching;
            let found =
                *negotiate_languages(&[language], &self.languages, None, matching).first()?;
            self.languages.iter().position(|known| known == found)
        })
    }

    /// The first of the `wanted` languages that has lines, or else the app's default.
    pub(crate) fn localizer(self: &Arc<Self>, wanted: &[Locale]) -> Localizer {
        Localizer { lines: self.clone(), index: self.best(wanted).unwrap_or(self.default) }
    }
}

/// The lines of one language.
#[derive(Clone)]
pub(crate) struct Localizer {
    lines: Arc<Translations>,
    index: usize,
}

impl Localizer {
    pub(crate) fn locale(&self) -> Locale {
        Locale(self.lines.languages[self.index].clone())
    }

    /// The sentence in this language, else in its parent (`ar` for `ar-EG`), else in English.
    pub(crate) fn translate(&self, sentence: &Sentence) -> String {
        let Translations { languages, bundles, .. } = &*self.lines;
        let parent =
            LanguageIdentifier::from_parts(languages[self.index].language, None, None, &[]);
        let parent = languages.iter().position(|language| *language == parent);
        [Some(self.index), parent, Some(ENGLISH)]
            .into_iter()
            .find_map(|index| format(&bundles[index?], sentence))
            .unwrap_or_else(|| sentence.text.to_string())
    }

    pub(crate) fn message(&self, line: &'static str) -> String {
        self.translate(&Sentence::built_in(line))
    }

    /// One of Enact's own refusals, whose line is its code after `enact-`.
    pub(crate) fn refusal(&self, code: &'static str) -> Refusal {
        Refusal::new(code, self.translate(&Sentence::new(format!("enact-{code}"), code)))
    }
}

fn format(bundle: &FluentBundle<FluentResource>, sentence: &Sentence) -> Option<String> {
    let pattern = bundle.get_message(&sentence.id)?.value()?;
    let values: FluentArgs<'_> =
        sentence.values.iter().map(|(name, value)| (*name, fluent_value(value))).collect();
    let mut errors = Vec::new();
    let text = bundle.format_pattern(pattern, Some(&values), &mut errors);
    errors.is_empty().then(|| text.into_owned())
}

/// A value is a number only where Fluent would write it back unchanged, so `007` stays text.
fn fluent_value(text: &str) -> FluentValue<'_> {
    match text.parse::<f64>() {
        Ok(number) if number.abs() < 1e15 && number.to_string() == text => number.into(),
        _ => text.into(),
    }
}
