//! The two checks against cross-site request forgery (CSRF): a check of the request's origin, and a
//! check of a signed token.

use std::convert::Infallible;
use std::fmt;

use axum::response::{IntoResponseParts, ResponseParts};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::request::Parts;
use http::{HeaderValue, Request, Response, header};
use tower::{Layer, ServiceExt, service_fn};
use tower_http::csrf::CsrfLayer;

use super::Http;
use crate::base::crypto::app_key::{AppKey, Signer};
use crate::base::crypto::secret::random;
use crate::base::error::Result;
use crate::base::error::setup_error::SetupError;
use crate::core::app::App;
use crate::core::caller::{Caller, CallerKind};

pub(super) const FORM_FIELD: &str = "_token";
const HEADER: &str = "x-xsrf-token";
const NONCE_BYTES: usize = 16;

/// Issues CSRF tokens and checks requests, according to the app's HTTP settings.
pub(super) struct Csrf {
    origins: CsrfLayer,
    signer: Signer,
    /// Whether a session needs a token. This is false if the app relies on the origin check alone.
    needs_a_token: bool,
    /// Whether the token's cookie gets the `Secure` attribute.
    secure: bool,
}

/// The CSRF check that a request failed.
pub(super) enum CsrfError {
    /// The request comes from an origin that the app does not trust.
    CrossSite,
    /// The request has no token that is valid for its user.
    Token,
}

/// A signed token that protects one user's session against cross-site request forgery.
///
/// Create one with [`Actions::csrf_token`](crate::Actions::csrf_token). As part of an axum
/// response, the token sets the `XSRF-TOKEN` cookie, whose value scripts send back in the
/// `X-XSRF-TOKEN` header. The token's `Display` output is the same value, which an HTML form sends
/// in its `_token` field.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let (actions, user) = (app.actions(), USER);
/// use axum::response::IntoResponse;
///
/// let token = actions.csrf_token(&user)?;
/// let field = format!(r#"<input type="hidden" name="_token" value="{token}">"#);
///
/// let response = (token, "Signed in.").into_response();
/// assert!(response.headers()["set-cookie"].to_str()?.starts_with("XSRF-TOKEN="));
/// # Ok(()) }
/// ```
#[doc(alias = "xsrf")]
#[derive(Clone)]
pub struct CsrfToken {
    value: String,
    secure: bool,
}

impl Csrf {
    pub(super) fn new(settings: &Http, key: &AppKey) -> Result<Self, SetupError> {
        Ok(Self {
            origins: settings.origin_check().map_err(SetupError::new)?,
            signer: key.signer("enact csrf 1")?,
            needs_a_token: !settings.origin_check_alone,
            secure: settings.is_https(),
        })
    }

    /// Creates a token for the user with this primary key.
    ///
    /// The token is a random nonce followed by a signature of the nonce and the user's key. The
    /// nonce ensures that no two pages contain the same secret.
    pub(super) fn token_for(&self, user_key: &str) -> Result<CsrfToken> {
        let nonce = random::<NONCE_BYTES>()?;
        let signature = self.signer.sign(&[&nonce, user_key.as_bytes()].concat());
        let value = BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &signature].concat());
        Ok(CsrfToken { value, secure: self.secure })
    }

    /// Checks the request's origin, and then its CSRF token. `form_token` is the form's `_token`
    /// field.
    ///
    /// A request with a safe method needs neither check. Neither does a caller with a bearer token,
    /// because a browser never sends that credential automatically.
    pub(super) async fn check<A: App>(
        &self,
        request: &Parts,
        caller: &Caller<A>,
        form_token: Option<&str>,
    ) -> Result<(), CsrfError> {
        if request.method.is_safe() || caller.kind == CallerKind::Token {
            return Ok(());
        }
        if !self.is_same_site(request).await {
            return Err(CsrfError::CrossSite);
        }

        let Some(user) = caller.user().filter(|_| self.needs_a_token) else { return Ok(()) };
        let token =
            request.headers.get(HEADER).and_then(|value| value.to_str().ok()).or(form_token);
        let user_key = A::user_key(user).to_string();
        token.filter(|token| self.is_valid_for(token, &user_key)).map(drop).ok_or(CsrfError::Token)
    }

    /// Returns whether `token` was issued for the user with this primary key.
    fn is_valid_for(&self, token: &str, user_key: &str) -> bool {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).unwrap_or_default();
        let signed = bytes.split_at_checked(NONCE_BYTES);
        signed.is_some_and(|(nonce, signature)| {
            self.signer.verify(&[nonce, user_key.as_bytes()].concat(), signature)
        })
    }

    /// Returns whether the request passes the origin check.
    ///
    /// tower-http offers this check only as a layer, so the layer is wrapped around a service that
    /// always succeeds.
    async fn is_same_site(&self, request: &Parts) -> bool {
        let mut head = Request::new(());
        *head.method_mut() = request.method.clone();
        *head.uri_mut() = request.uri.clone();
        *head.headers_mut() = request.headers.clone();

        let always_ok = service_fn(|_| std::future::ready(Ok::<_, Infallible>(Response::new(()))));
        self.origins
            .layer(always_ok)
            .oneshot(head)
            .await
            .is_ok_and(|response| response.status().is_success())
    }
}

impl IntoResponseParts for CsrfToken {
    type Error = Infallible;

    fn into_response_parts(self, mut response: ResponseParts) -> Result<ResponseParts, Infallible> {
        let secure = if self.secure { "; Secure" } else { "" };
        let cookie = format!("XSRF-TOKEN={}; Path=/; SameSite=Lax{secure}", self.value);
        if let Ok(cookie) = HeaderValue::try_from(cookie) {
            response.headers_mut().append(header::SET_COOKIE, cookie);
        }
        Ok(response)
    }
}

impl fmt::Display for CsrfToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.value)
    }
}

impl fmt::Debug for CsrfToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CsrfToken").finish_non_exhaustive()
    }
}
