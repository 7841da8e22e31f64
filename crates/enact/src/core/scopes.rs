//! Scopes, which are named groups of actions that a credential can be granted.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::action::Action;
use super::app::App;
use super::builder::Builder;
use super::catalog::Catalog;
use super::declare::Declare;
use super::effect::EffectKind;
use super::finding::{Finding, Severity};
use super::grants::{ACTION_PREFIX, Grants, SCOPE_RULE, action_ability, is_scope_name};
use crate::base::error::Result;
use crate::base::error::refusal::Refusal;
use crate::base::text::suggestion::did_you_mean;
use crate::base::translations::sentence::Sentence;

/// The scopes that an app has defined, each with its description.
#[derive(Default)]
pub(crate) struct Scopes {
    descriptions: BTreeMap<String, Sentence>,
    /// The names that were defined more than once.
    repeated: Vec<String>,
}

impl<A: App> Builder<A> {
    /// Defines a scope, which is a named group of actions that a token or an OAuth connection can
    /// be granted. An action joins the group with [`Declare::scope`].
    ///
    /// ```
    /// # use example_notes::*;
    /// use enact::prelude::*;
    /// use enact::{Builder, Caller, Grants};
    ///
    /// /// Pin the newest note.
    /// #[enact::action(scope = "notes:pin", authorize = |cx| allow_if(cx.user()?.verified))]
    /// async fn pin_note(cx: &Cx<Notes, Write>) -> Result<()> {
    ///     # let _ = cx;
    ///     Ok(())
    /// }
    ///
    /// fn add_pinning(builder: Builder<Notes>) -> Builder<Notes> {
    ///     builder.scope("notes:pin", "Pin your notes").add::<PinNote>()
    /// }
    ///
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start_with(add_pinning).await; let actions = app.actions();
    /// // This token can pin a note, and cannot run any other Write.
    /// let caller = Caller::token(USER, Grants::parse(["notes:pin"])?);
    /// assert!(actions.run(caller.clone(), PinNote {}).await.is_ok());
    /// assert!(actions.run(caller, AddNote { text: "Tea".into() }).await.is_err());
    /// # Ok(()) }
    /// ```
    ///
    /// A name has the form `resource:verb`, with up to 64 characters from `a-z`, `0-9`, `-`, `_`,
    /// `.` and `:`. It cannot start with `action:`, `actions:` or `tenant:`. The OAuth consent page
    /// shows the description to the user.
    #[doc(alias = "permission", alias = "ability")]
    pub fn scope(mut self, name: impl Into<String>, description: impl Into<Sentence>) -> Self {
        match self.scopes.descriptions.entry(name.into()) {
            Entry::Vacant(vacant) => drop(vacant.insert(description.into())),
            Entry::Occupied(occupied) => self.scopes.repeated.push(occupied.key().clone()),
        }
        self
    }
}

impl<A: App, T: Action<A>> Declare<A, T> {
    /// Puts the action in a scope, such as `tasks:write`. A credential that has the scope may run
    /// the action without the grant for the action's effect.
    ///
    /// Define the scope with [`Builder::scope`], which has an example. An action can be in several
    /// scopes, and any one of them is enough.
    #[doc(alias = "permission", alias = "ability")]
    pub fn scope(mut self, name: impl Into<String>) -> Self {
        self.declaration.scopes.insert(name.into());
        self
    }
}

impl Scopes {
    pub(crate) fn is_empty(&self) -> bool {
        self.descriptions.is_empty()
    }

    /// Returns the name and the description of each scope, sorted by name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Sentence)> {
        self.descriptions.iter().map(|(name, description)| (name.as_str(), description))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(name, _)| name)
    }

    pub(crate) fn description(&self, name: &str) -> Option<&Sentence> {
        self.descriptions.get(name)
    }
}

impl<A: App> Catalog<A> {
    /// Returns the errors and warnings in the app's scopes, and in the actions' use of them.
    pub(super) fn check_scopes(&self) -> Vec<Finding> {
        let scopes = &self.settings.scopes;
        let mut findings = Vec::new();

        for name in &scopes.repeated {
            findings.push(Finding::fatal(format!("The scope `{name}` is defined twice.")));
        }

        for (name, description) in scopes.iter() {
            if !is_scope_name(name) {
                findings.push(Finding::fatal(format!(
                    "A scope's name is {SCOPE_RULE}. Rename `{name}`."
                )));
            }
            if description.text.trim().is_empty() {
                findings.push(Finding::fatal(format!(
                    "The scope `{name}` has no description. Say what it lets a credential do."
                )));
            }
            if !self.entries().any(|entry| entry.declaration.scopes.contains(name)) {
                let text = format!("No action is in the scope `{name}`, so it allows nothing.");
                findings.push(Finding::new(Severity::Warning, text));
            }
        }

        for entry in self.entries() {
            let declared = entry.declaration.scopes.iter();
            for name in declared.filter(|name| scopes.description(name).is_none()) {
                let hint = did_you_mean(name, scopes.names());
                let text = format!(
                    "its scope `{name}` is not defined. Define it on the builder, with \
                     `.scope(\"{name}\", \"its description\")`.{hint}"
                );
                findings.push(Finding::for_action(&entry.name, Severity::Fatal, &text));
            }
        }
        findings
    }

    /// Returns `true` if `ability` is one of the app's scopes, or names one of its actions.
    pub(crate) fn defines_ability(&self, ability: &str) -> bool {
        match ability.strip_prefix(ACTION_PREFIX) {
            Some(action) => self.named(action).is_some(),
            None => self.settings.scopes.description(ability).is_some(),
        }
    }

    /// Checks that every scope and action that `grants` name exists in this app. The refusal lists
    /// the abilities that do.
    pub(crate) fn check_abilities(&self, grants: &Grants) -> Result<()> {
        match self.unknown_ability_in(grants) {
            None => Ok(()),
            Some(unknown) => {
                let text = self.describe_unknown_ability(unknown);
                Err(Refusal::new("enact-unknown-ability", text).status(422).into())
            }
        }
    }

    /// Returns the first scope or action that `grants` name and that the app does not have.
    pub(crate) fn unknown_ability_in<'g>(&self, grants: &'g Grants) -> Option<&'g str> {
        grants.scopes().find(|ability| !self.defines_ability(ability))
    }

    /// Returns a message that says that `unknown` is not an ability, and lists those that are.
    pub(crate) fn describe_unknown_ability(&self, unknown: &str) -> String {
        let mut known: Vec<&str> = self.settings.scopes.names().collect();
        known.extend(EffectKind::ALL.map(EffectKind::ability));
        let actions: Vec<String> =
            self.entries().filter_map(|entry| action_ability(&entry.name)).collect();
        let candidates = known.iter().copied().chain(actions.iter().map(String::as_str));

        format!(
            "{unknown:?} is not one of {}, * and {ACTION_PREFIX}NAME with an action's name.{}",
            known.join(", "),
            did_you_mean(unknown, candidates),
        )
    }
}
