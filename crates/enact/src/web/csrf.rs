//! The two checks against cross-site request forgery: the request's origin, and a signed token.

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

pub(super) struct Csrf {
    origins: CsrfLayer,
    signer: Signer,
    needs_a_token: bool,
    secure: bool,
}

/// Why a request may be forged.
pub(super) enum CsrfError {
    CrossSite,
    /// It has no token that is good for this person.
    Token,
}

/// A token that ties a session's calls to one person. [`Actions::csrf_token`](crate::Actions::csrf_token)
/// makes one.
///
/// As part of a response it sets the `XSRF-TOKEN` cookie, whose value scripts send back as
/// `X-XSRF-TOKEN`. It displays as that value, for a form's `_token` field.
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

    /// A nonce, so that no two pages hold the same secret, and its signature with the person's key.
    pub(super) fn token_for(&self, user_key: &str) -> Result<CsrfToken> {
        let nonce = random::<NONCE_BYTES>()?;
        let signature = self.signer.sign(&[&nonce, user_key.as_bytes()].concat());
        let value = BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &signature].concat());
        Ok(CsrfToken { value, secure: self.secure })
    }

    /// A token is a credential that no browser sends by itself, so its calls need neither check.
    pub(super) async fn check<A: App>(
        &self,
        request: &Parts,
        caller: &Caller<A>,
        in_form: Option<&str>,
    ) -> Result<(), CsrfError> {
        if request.method.is_safe() || caller.kind == CallerKind::Token {
            return Ok(());
        }
        if !self.is_same_site(request).await {
            return Err(CsrfError::CrossSite);
        }
        let Some(user) = caller.user().filter(|_| self.needs_a_token) else { return Ok(()) };
        let token = request.headers.get(HEADER).and_then(|value| value.to_str().ok()).or(in_form);
        let user_key = A::user_key(user).to_string();
        token.filter(|token| self.is_for(token, &user_key)).map(drop).ok_or(CsrfError::Token)
    }

    fn is_for(&self, token: &str, user_key: &str) -> bool {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).unwrap_or_default();
        let signed = bytes.split_at_checked(NONCE_BYTES);
        signed.is_some_and(|(nonce, signature)| {
            self.signer.verify(&[nonce, user_key.as_bytes()].concat(), signature)
        })
    }

    /// tower-http offers its check only as a layer, so it is put around a service that says yes.
    async fn is_same_site(&self, request: &Parts) -> bool {
        let mut head = Request::new(());
        *head.method_mut() = request.method.clone();
        *head.uri_mut() = request.uri.clone();
        *head.headers_mut() = request.headers.clone();
        let yes = service_fn(|_| std::future::ready(Ok::<_, Infallible>(Response::new(()))));
        self.origins.layer(yes).oneshot(head).await.is_ok_and(|answer| answer.status().is_success())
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
