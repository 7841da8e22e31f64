//! [`Claims`], the content of a verified token from the app's identity provider.

use std::fmt;

use serde_json::{Map, Value};

use super::app::App;
use super::catalog::Catalog;
use super::effect::EffectKind;
use super::grants::Grants;

/// The claims in a token from your identity provider, which Enact passes to
/// [`App::person_of`](crate::App::person_of).
///
/// Enact has already verified the token's signature, issuer, audience and period of validity.
///
/// ```
/// # use enact::prelude::*;
/// # use enact::{Claims, Credential};
/// # struct Shop;
/// # impl App for Shop {
/// # type Db = sqlx::Sqlite; type User = i64; type UserKey = i64; type Tenant = NoTenant;
/// # fn user_key(user: &i64) -> i64 { *user }
/// # async fn find_user(&self, _: &Db<Self::Db>, id: i64) -> Result<Option<i64>> { Ok(Some(id)) }
/// async fn person_of(
///     &self,
///     db: &Db<Self::Db>,
///     claims: &Claims,
/// ) -> Result<Option<Credential<Self>>> {
///     let query = sqlx::query_scalar("select id from users where provider_id = $1");
///     let user = query.bind(claims.subject()).fetch_optional(db).await?;
///
///     Ok(user.map(|user| Credential::new(user, claims.grants())))
/// }
/// # }
/// ```
#[doc(alias = "jwt")]
#[doc(alias = "oidc")]
pub struct Claims {
    claims: Map<String, Value>,
    grants: Grants,
}

impl Claims {
    /// Wraps the claims of a verified token, and finds the abilities among its scopes.
    pub(crate) fn new<A: App>(claims: Map<String, Value>, catalog: &Catalog<A>) -> Self {
        let listed: Vec<&str> = match claims.get("scope").or(claims.get("scp")) {
            Some(Value::String(scopes)) => scopes.split(' ').collect(),
            Some(Value::Array(scopes)) => scopes.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        };

        let effects = [EffectKind::Read, EffectKind::Write]
            .into_iter()
            .filter(|effect| listed.contains(&effect.ability()));
        let has_scopes = !catalog.settings.scopes.is_empty();
        let scopes = listed.iter().filter(|scope| has_scopes && catalog.defines_ability(scope));

        let grants = Grants::of(effects).with_scopes(scopes);
        Self { claims, grants }
    }

    /// Returns the provider's id for the user, which is the `sub` claim.
    pub fn subject(&self) -> &str {
        self.get("sub").and_then(Value::as_str).unwrap_or_default()
    }

    /// Returns the claim that has this name, or `None` if the token has no such claim.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.claims.get(name)
    }

    /// Returns the grants that the token lists in its `scope` claim, or in `scp` if it has no
    /// `scope`.
    ///
    /// `actions:read` and `actions:write` always count. If your app defines
    /// [scopes](crate::Builder::scope), so do those, and `action:{name}` for each of its actions.
    /// Every other scope is ignored.
    #[doc(alias = "scopes")]
    pub fn grants(&self) -> Grants {
        self.grants.clone()
    }
}

impl fmt::Debug for Claims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claims").field("subject", &self.subject()).finish_non_exhaustive()
    }
}
