//! REST routes: how an action declares them, and the checks that a declaration is usable.

use http::{Method, StatusCode};

use super::location;
use crate::core::action::Action;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::validation::parameters_of;
use crate::core::declare::Declare;
use crate::core::effect::{Effect, EffectKind, Read, Writes};
use crate::core::tenant;
use crate::schema::output::OutputKind;
use crate::web::settings::path_error;

/// An effect that a `GET` route may have, which is only [`Read`].
#[diagnostic::on_unimplemented(
    message = "a `{Self}` action cannot have a `GET` route",
    label = "not for this effect",
    note = "browsers and crawlers send `GET` requests without asking. Use `post`, `put`, `patch` or `delete`"
)]
pub trait OnGet: Effect {}

impl OnGet for Read {}

/// What an action has declared about HTTP. It is stored in the action's `feature_data`.
#[derive(Default)]
pub(crate) struct Rest {
    /// The success status, if the action has chosen one.
    status: Option<u16>,
    /// The template for the `Location` header of a 201 response.
    pub(crate) location: Option<String>,
    /// The input field that names the record whose version is the `ETag`.
    pub(crate) etag_field: Option<String>,
    pub(crate) requires_if_match: bool,
}

impl<A: App, T: Action<A>> Declare<A, T> {
    /// Serves this Read on the REST route `GET path`.
    ///
    /// ```
    /// # use example_notes::*;
    /// use axum::body::{Body, to_bytes};
    /// use axum::http::Request;
    /// use enact::prelude::*;
    /// use tower::ServiceExt;
    ///
    /// /// Repeat a word.
    /// #[enact::action(get = "/words/{word}", authorize = |cx| allow_if(cx.user()?.verified))]
    /// async fn repeat(_: &Cx<Notes>, word: String, times: u8) -> Result<String> {
    ///     Ok(word.repeat(times.into()))
    /// }
    ///
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start_with(|builder| builder.add::<Repeat>()).await;
    /// # let router: axum::Router = app.actions().http();
    /// # let token = app.token(&USER, enact::Grants::of([enact::EffectKind::Read])).await;
    /// let request = Request::get("/words/ha?times=3").header("authorization", format!("Bearer {token}"));
    /// let response = router.oneshot(request.body(Body::empty())?).await?;
    /// assert_eq!(to_bytes(response.into_body(), 100).await?, r#""hahaha""#);
    /// # Ok(()) }
    /// ```
    ///
    /// Each parameter of `path` must be the tenant's name, such as `{team}`, or an input field. The
    /// other fields come from the query string or the body. An action can have several REST routes,
    /// and they work whether or not it is exposed on any other surface.
    ///
    /// A REST route differs from the action's generated route in these ways:
    ///
    /// | | REST route | Generated route |
    /// |---|---|---|
    /// | Success status | 200, or 204 if the output is `()`. [`created`](Self::created) and [`status`](Self::status) change it. | 200 |
    /// | Unknown key | 422, unless the action declares [`ignore_unknown_keys`](Self::ignore_unknown_keys) | Stripped, by default |
    /// | Id that is not found | 404 if the id is in the path, and otherwise 422 on its field | 404, by default |
    /// | Anonymous caller | Accepted if the action declares [`admit_guests`](Self::admit_guests) | 401 |
    #[doc(alias = "rest", alias = "route")]
    pub fn get(self, path: &str) -> Self
    where
        T::Effect: OnGet,
    {
        self.route(Method::GET, path)
    }

    /// Serves the action on the REST route `POST path`. [`get`](Self::get) describes REST routes.
    pub fn post(self, path: &str) -> Self {
        self.route(Method::POST, path)
    }

    /// Serves the action on the REST route `PUT path`. [`get`](Self::get) describes REST routes.
    pub fn put(self, path: &str) -> Self {
        self.route(Method::PUT, path)
    }

    /// Serves the action on the REST route `PATCH path`. [`get`](Self::get) describes REST routes.
    pub fn patch(self, path: &str) -> Self {
        self.route(Method::PATCH, path)
    }

    /// Serves the action on the REST route `DELETE path`. [`get`](Self::get) describes REST routes.
    pub fn delete(self, path: &str) -> Self {
        self.route(Method::DELETE, path)
    }

    /// Makes the action's REST routes respond with 201, and with a `Location` header that is built
    /// from a template such as `/teams/{team}/tasks/{id}`.
    ///
    /// The template's last parameter identifies the new record. Its value is the output's top-level
    /// field of that name, or the whole output if that is only a number or a string. Every other
    /// parameter is the route's parameter of that name. If the first choice does not exist, Enact
    /// uses the other, and the tenant's parameter always comes from the route.
    ///
    /// If you nest Enact's router under a prefix, Enact adds the prefix.
    #[doc(alias = "201", alias = "location")]
    pub fn created(self, location: &str) -> Self
    where
        T::Effect: Writes,
    {
        self.rest(|rest| rest.location = Some(location.to_owned()))
    }

    /// Sets the status with which the action's REST routes respond after a successful call: 200, 202
    /// or 204. A 204 response has no body. For 201, use [`created`](Self::created).
    #[doc(alias = "accepted", alias = "no_content")]
    pub fn status(self, status: u16) -> Self {
        self.rest(|rest| rest.status = Some(status))
    }

    /// Sends an `ETag` for the record that the input field `field` names, and honours `If-Match`, so
    /// that two editors cannot overwrite each other's changes without noticing.
    ///
    /// Declare this on the action that shows the record and on each action that changes it. It
    /// applies to all the action's HTTP routes, and to no other surface.
    ///
    /// The ETag is a keyed hash of all the columns of the record's row, so it changes whenever any
    /// code changes the row. It does not cover rows in other tables. If the record includes such rows,
    /// as an invoice includes its lines, change a column such as `updated_at` together with them.
    ///
    /// An action that writes locks the row and compares it with `If-Match` just before the handler
    /// runs. If they differ, the response is 412 and nothing changes. Otherwise the response has the
    /// row's new ETag, unless the row is gone or the response is the stored one of a retried request.
    /// Such an action must run in one transaction. A dry run does not check `If-Match`.
    ///
    /// If the ETag is in `If-None-Match`, a `GET` gets 304, and any other request gets 412. The
    /// handler of a `GET` still runs, and its output is discarded.
    #[doc(alias = "if_match", alias = "optimistic locking", alias = "412")]
    pub fn etag(self, field: &str) -> Self {
        self.rest(|rest| rest.etag_field = Some(field.to_owned()))
    }

    /// Rejects an HTTP request that has no `If-Match` header, with the status 428. The action must
    /// also declare [`etag`](Self::etag).
    ///
    /// Calls on other surfaces, such as those of a model, are not affected.
    #[doc(alias = "428")]
    pub fn require_if_match(self) -> Self
    where
        T::Effect: Writes,
    {
        self.rest(|rest| rest.requires_if_match = true)
    }

    fn route(mut self, method: Method, path: &str) -> Self {
        self.declaration.rest_routes.push((method, path.to_owned()));
        // An action that has a REST route always has these settings, even if they are the defaults.
        self.rest(|_| {})
    }

    fn rest(mut self, change: impl FnOnce(&mut Rest)) -> Self {
        self.hooks.feature_data.update(change);
        self
    }
}

impl Rest {
    /// Returns what the action has declared about HTTP, if anything.
    pub(crate) fn of<A: App>(entry: &CatalogEntry<A>) -> Option<&Self> {
        entry.hooks.feature_data.get()
    }

    /// Returns the status of a successful call on one of the action's REST routes.
    pub(crate) fn success_status<A: App>(&self, entry: &CatalogEntry<A>) -> StatusCode {
        match self.status.map(StatusCode::from_u16) {
            _ if self.location.is_some() => StatusCode::CREATED,
            Some(Ok(status)) => status,
            _ if entry.output.form == OutputKind::Unit => StatusCode::NO_CONTENT,
            _ => StatusCode::OK,
        }
    }

    /// Returns a message for each mistake in the declaration.
    pub(super) fn config_errors<A: App>(&self, entry: &CatalogEntry<A>) -> Vec<String> {
        let mut errors = Vec::new();
        for (_, path) in &entry.declaration.rest_routes {
            errors.extend(path_error(path));
            errors.extend(parameter_errors(path, entry));
            errors.extend(
                self.location.as_ref().and_then(|it| location::config_error(it, path, entry)),
            );
        }

        errors.dedup();
        errors.extend(self.status_error(entry).map(str::to_owned));
        errors.extend(self.etag_error(entry));
        errors
    }

    fn status_error<A: App>(&self, entry: &CatalogEntry<A>) -> Option<&'static str> {
        Some(match (self.status, &self.location) {
            (None, None) => return None,
            _ if entry.declaration.rest_routes.is_empty() => {
                "it sets a success status, but has no REST route. Add one with `post`, `put`, `patch` or `delete`."
            }
            (None | Some(201), Some(_)) => return None,
            (Some(_), Some(_)) => "it says both `created` and `status`. Remove one of them.",
            (Some(201), None) => {
                "a 201 response needs a `Location`. Replace `status` with `created`."
            }
            (Some(202 | 204), None) if entry.output.is_file => {
                "a file is always sent with the status 200. Remove `status`."
            }
            (Some(200 | 202 | 204), None) => return None,
            (Some(_), None) => "its `status` must be 200, 202 or 204.",
        })
    }

    fn etag_error<A: App>(&self, entry: &CatalogEntry<A>) -> Option<String> {
        let Some(field) = &self.etag_field else {
            let text = "it says `require_if_match`, but has no ETag to match. Add `etag`.";
            return self.requires_if_match.then(|| text.to_owned());
        };

        if !entry.input.shape.is_required_id(field) {
            return Some(format!(
                "its `etag` names `{field}`, which is not a required `Id<T>` field of its input."
            ));
        }
        (entry.effect != EffectKind::Read && !entry.runs_in_transaction()).then(|| {
            "it says `etag`, but its handler holds no transaction, so the record could change after \
             `If-Match` was checked. Put the change in a Write of its own."
                .to_owned()
        })
    }
}

/// Returns a message for each parameter of `path` that nothing would read.
fn parameter_errors<A: App>(path: &str, entry: &CatalogEntry<A>) -> Vec<String> {
    let tenant = tenant::route_parameter::<A>();
    let unused = parameters_of(path)
        .filter(|name| Some(*name) != tenant && !entry.input.shape.declares(name));

    let error = |name| {
        format!(
            "its route `{path}` has the parameter `{{{name}}}`, but its input has no such field. Spell both alike."
        )
    };
    unused.map(error).collect()
}
