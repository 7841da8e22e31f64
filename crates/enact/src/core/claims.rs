use std::fmt;

use serde_json::{Map, Value};

use super::effect::EffectKind;
use super::grants::Grants;

/// What an identity provider's token says, for [`App::person_of`](crate::App::person_of). Its
/// signature, issuer, audience and times have been checked.
pub struct Claims(pub(crate) Map<String, Value>);

impl Claims {
    /// The provider's id for the person: the claim `sub`.
    pub fn subject(&self) -> &str {
        self.get("sub").and_then(Value::as_str).unwrap_or_default()
    }

    /// Any claim.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// Those of `actions:read` and `actions:write` that the claim `scope` or `scp` lists.
    pub fn grants(&self) -> Grants {
        let listed: Vec<&str> = match self.get("scope").or(self.get("scp")) {
            Some(Value::String(scopes)) => scopes.split(' ').collect(),
            Some(Value::Array(scopes)) => scopes.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        };
        Grants::of(
            [EffectKind::Read, EffectKind::Write]
                .into_iter()
                .filter(|it| listed.contains(&it.ability())),
        )
    }
}

impl fmt::Debug for Claims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claims").field("subject", &self.subject()).finish_non_exhaustive()
    }
}
