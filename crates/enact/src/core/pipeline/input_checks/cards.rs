//! Builds the card that a model's call shows to its user: the action's own card, or one that Enact
//! makes from the input.

use heck::ToTitleCase;
use serde_json::Value;

use super::card_digest::CardDigest;
use super::{Allowed, InputContext};
use crate::base::error::Result;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::card::{Card, RenderedCard};
use crate::core::pipeline::changes::Changes;
use crate::core::pipeline::parking::input_was_not_kept;
use crate::schema::upload::Upload;

impl<A: App> Allowed<'_, A> {
    /// Builds the confirmation card that the call needs before its handler runs, if any. Only a
    /// model-driven call can need one.
    pub(crate) async fn card(&self) -> Result<Option<RenderedCard>> {
        let Self(context, parsed) = self;
        if !context.cx.is_model_driven() || context.inherits_a_confirmation {
            return Ok(None);
        }

        let is_forced = context.is_card_forced;
        let card = match &context.entry.hooks.card {
            Some(builder) => builder.build(&**parsed, &context.cx, is_forced).await?,
            None if is_forced => Some(context.card_of_input("enact-card-untrusted")?),
            None => None,
        };
        let Some(card) = card else { return Ok(None) };

        let card = card.render(&context.records(), &context.cx)?;
        let digest = CardDigest { is_forced, card: Some(&card.digest), changes: None }.to_string();
        Ok(Some(RenderedCard { digest, ..card }))
    }
}

impl<A: App> InputContext<'_, A> {
    /// Adds what the handler has changed to `card`. If the call needed no card before its handler
    /// ran, the changes go on one that Enact makes.
    pub(super) fn card_with_changes(
        &self,
        card: Option<RenderedCard>,
        changes: &Changes,
    ) -> Result<RenderedCard> {
        let earlier = card.as_ref().map(|card| CardDigest::parse(&card.digest)).unwrap_or_default();
        let digest = CardDigest { changes: Some(&changes.digest()), ..earlier }.to_string();

        let mut card = match card {
            Some(card) => card,
            None => {
                self.card_of_input("enact-card-many-rows")?.render(&self.records(), &self.cx)?
            }
        };

        let jobs = Sentence::built_in("enact-changes-jobs").with("count", changes.jobs);
        let lines = changes.summary.lines.iter().chain((changes.jobs > 0).then_some(&jobs));
        card.add_lines(lines.map(|line| self.cx.say(line)).collect());
        Ok(RenderedCard { digest, ..card })
    }

    /// Makes a card that names the action and shows all of its input.
    fn card_of_input(&self, title: &'static str) -> Result<Card> {
        let input = self.own_input().ok_or_else(input_was_not_kept)?;

        // A file field holds only the file's index, which would tell the user nothing.
        let mut shown = Value::Object(input.fields.clone());
        for pointer in self.entry.input.shape.file_pointers(&shown) {
            let Some(field) = shown.pointer_mut(&pointer) else { continue };
            let index = field.as_str().and_then(|index| index.parse::<usize>().ok());
            *field = index.and_then(|index| input.uploads.get(index)).map(Upload::name).into();
        }

        // Each value is written as JSON, so that a line break in one cannot pass for another field.
        let fields =
            shown.as_object().into_iter().flatten().map(|(name, value)| format!("{name}: {value}"));
        let mut fields: Vec<String> = fields.collect();
        fields.sort();

        let card = Card::new(Sentence::built_in(title))
            .row(Sentence::built_in("enact-card-action"), self.entry.name.to_title_case());
        Ok(if fields.is_empty() { card } else { card.text(fields.join("\n")) })
    }
}
