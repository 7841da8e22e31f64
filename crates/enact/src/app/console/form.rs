//! The values of the console's "Try a call" form, and the caller that they describe.

use url::form_urlencoded;

use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::effect::EffectKind;
use crate::core::grants::{Grants, action_ability};
use crate::core::runtime::Runtime;
use crate::core::surface::{EntryPoint, Surface};

/// The longest input that is repeated in the URL of a result. Servers reject very long URLs.
const MAX_INPUT_BYTES_IN_URL: usize = 4096;

/// The values that the developer entered in the form.
#[derive(Clone, Default)]
pub(super) struct FormValues {
    /// The name of the user to act as, from the form field `as`.
    pub(super) user: String,
    pub(super) tenant: String,
    /// The effects that the caller's token is granted.
    pub(super) effects: Vec<EffectKind>,
    /// The surface, from the form field `door`: `mcp`, `http`, or `toolset:` followed by a name.
    pub(super) surface: String,
    pub(super) action: String,
    pub(super) input: String,
    /// In a submitted form, a random value that identifies the page on which Run was pressed. In a
    /// URL, the id of the run whose outcome the page shows.
    pub(super) run: Option<String>,
}

impl FormValues {
    /// Parses a URL-encoded form. If it names no surface, as on the first visit to the page, the
    /// defaults are MCP and every grant.
    pub(super) fn read(form: &[u8]) -> Self {
        let mut choice = Self::default();
        for (name, value) in form_urlencoded::parse(form) {
            let value = value.trim().to_owned();
            match &*name {
                "as" => choice.user = value,
                "tenant" => choice.tenant = value,
                "effect" => choice
                    .effects
                    .extend(EffectKind::ALL.into_iter().find(|it| it.as_str() == value)),
                "door" => choice.surface = value,
                "action" => choice.action = value,
                "input" => choice.input = value,
                "run" => choice.run = Some(value),
                _ => {}
            }
        }

        if choice.surface.is_empty() {
            choice.surface = "mcp".to_owned();
            choice.effects = EffectKind::ALL.into();
        }
        choice
    }

    /// Returns the relative URL of the page that shows the outcome of a run. The URL repeats the
    /// form's values, so that they outlast a restart of the app.
    pub(super) fn outcome_url(&self, run_id: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("as", &self.user).append_pair("tenant", &self.tenant);
        query.append_pair("door", &self.surface);
        query.extend_pairs(self.effects.iter().map(|effect| ("effect", effect.as_str())));
        query.append_pair("action", &self.action);
        if self.input.len() <= MAX_INPUT_BYTES_IN_URL {
            query.append_pair("input", &self.input);
        }

        format!("?{}#outcome", query.append_pair("run", run_id).finish())
    }

    /// Returns the chosen caller, and the entry point through which their calls enter the pipeline.
    /// An error is a message for the page.
    pub(super) async fn caller<A: App>(
        &self,
        runtime: &Runtime<A>,
    ) -> Result<(Caller<A>, EntryPoint), String> {
        let user = runtime.find_user_named(&self.user).await.map_err(|error| error.to_string())?;
        let user = user.ok_or_else(|| format!("There is no person {:?}.", self.user))?;

        let (surface, entry_point) = self.surface_and_entry_point();

        // An MCP tool that needs approval must be granted by name, so the box for its effect names it.
        let with_approval = runtime.catalog.entries().filter(|entry| {
            entry.declaration.mcp_with_approval
                && surface == Surface::Mcp
                && self.effects.contains(&entry.effect)
        });
        let names = with_approval.filter_map(|entry| action_ability(&entry.name));

        let mut caller = Caller::token(user, Grants::of(self.effects.clone()).with_scopes(names));
        caller.surface = surface;
        if !self.tenant.is_empty() {
            caller = caller.in_tenant_named(&self.tenant);
        }
        Ok((caller, entry_point))
    }

    fn surface_and_entry_point(&self) -> (Surface, EntryPoint) {
        match self.surface.strip_prefix("toolset:") {
            Some(name) => (
                Surface::Agent,
                EntryPoint::Agent { toolsets: [name.to_owned()].into(), can_ask_user: true },
            ),
            None if self.surface == "http" => (Surface::Http, EntryPoint::GeneratedRoute),
            None => (Surface::Mcp, EntryPoint::Mcp),
        }
    }
}
