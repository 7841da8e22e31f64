//! A page for development: what each door offers to whom, and a call tried as anyone.

mod access;
mod trial;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::Request;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use http::{Method, StatusCode, header};
use parking_lot::Mutex;

use self::trial::{Choice, Trial};
use crate::app::check;
use crate::app::listing::{self, Listed, Surfaces};
use crate::base::crypto::app_key::AppKey;
use crate::base::crypto::secret::new_secret;
use crate::base::environment::Environment;
use crate::base::error::setup_error::SetupError;
use crate::base::error::{Error, Result};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::effect::EffectKind;
use crate::core::event::Event;
use crate::core::extension::Extension;
use crate::core::extension::RuntimeAdditions;
use crate::core::finding::Finding;
use crate::core::journal::JournalEntry;
use crate::core::runtime::{Listener, catch_panics};
use crate::core::tenant;
use crate::web::body::{Format, Incoming};
use crate::web::routes::{Owner, Placement, RouteSource, ServedPath};

const PATH: &str = "/_enact";
const RECENT: u32 = 20;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(ConsoleExtension);
    builder.add_routes(RouteSource { paths, router: None });
}

fn paths<A: App>(_: &CheckedApp<A>) -> Vec<ServedPath> {
    let owner = Owner::new("the console", Placement::Development);
    vec![ServedPath::new(owner, PATH.to_owned(), &[Method::GET, Method::POST])]
}

struct ConsoleExtension;

impl<A: App> Extension<A> for ConsoleExtension {
    fn prepare(
        &self,
        app: &CheckedApp<A>,
        _: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        // The console can act as any user, so in production it does not exist.
        if app.environment == Environment::Development {
            let console = Console::new(app);
            additions.listeners.push(console.listener());
            additions.state.insert(Arc::new(console));
        }
        Ok(())
    }
}

/// What is kept for the page from start-up on.
pub(crate) struct Console {
    listing: Vec<Listed>,
    findings: Vec<Finding>,
    toolsets: BTreeSet<String>,
    /// Newest first.
    events: Arc<Mutex<VecDeque<Event>>>,
}

#[derive(Template)]
#[template(path = "console.html")]
struct Page<'a> {
    app: &'a str,
    console: &'a Console,
    tenant_name: Option<&'a str>,
    choice: &'a Choice,
    /// Or why there can be none. It is missing until a person is chosen.
    trial: Option<Result<Trial, String>>,
    events: VecDeque<Event>,
    journal: Vec<JournalEntry>,
    nonce: &'a str,
}

impl Page<'_> {
    const SCRIPT: &'static str = include_str!("../../../assets/table.js");
    const STYLES: &'static str = concat!(
        include_str!("../../../assets/console.css"),
        include_str!("../../../assets/table.css")
    );
    const EFFECTS: [EffectKind; 4] = EffectKind::ALL;
}

impl<A: App> Actions<A> {
    /// A page for development at `/_enact`: where each action is open, the tools that a person's
    /// model is offered, a form to try a call, what `check` finds, and recent calls.
    ///
    /// It can act as anyone. So in production there is no such route, and in development it answers
    /// only a browser on the same machine. It needs the peer's address, which [`serve`](Self::serve)
    /// gives it, and so does axum's `into_make_service_with_connect_info`.
    pub fn console<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let Some(console) = self.runtime.state.get::<Arc<Console>>().cloned() else {
            return Router::new();
        };
        let actions = self.clone();
        let serve = move |request: Request| async move {
            let shown = catch_panics(console.show(&actions, request)).await;
            shown.unwrap_or_else(|error| {
                (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response()
            })
        };
        Router::new().route(PATH, get(serve.clone()).post(serve))
    }
}

impl Console {
    fn new<A: App>(checked: &CheckedApp<A>) -> Self {
        let mut listing = listing::listing(checked);
        // The page is on that origin, and the table is wide enough.
        let origin = checked.http_settings().public_url.as_deref().unwrap_or_default();
        for Surfaces { http, mounts, mcp, .. } in listing.iter_mut().map(|it| &mut it.surfaces) {
            for url in http.at.iter_mut().chain(mounts).chain(&mut mcp.at) {
                *url = url.trim_start_matches(origin).to_owned();
            }
        }
        let toolsets = listing.iter().flat_map(|it| it.surfaces.agent.at.clone()).collect();
        Self {
            listing,
            findings: check::findings(checked, false),
            toolsets,
            events: Arc::default(),
        }
    }

    /// Returns a listener that collects the most recent events for the page.
    fn listener(&self) -> Listener {
        let events = self.events.clone();
        Box::new(move |event| {
            let mut events = events.lock();
            events.push_front(event);
            events.truncate(RECENT as usize);
            Box::pin(async {})
        })
    }

    async fn show<A: App>(&self, actions: &Actions<A>, request: Request) -> Result<Response> {
        let ((request, body), runtime) = (request.into_parts(), &actions.runtime);
        if let Err(why) = access::admit(&request) {
            return Ok((StatusCode::FORBIDDEN, why).into_response());
        }
        let runs = request.method == Method::POST;
        let choice = match runs {
            true => {
                let form = Incoming::new(body, &Format::UrlEncoded, &runtime.limits)
                    .receive(&runtime.limits)
                    .await;
                Choice::read(&form.map_err(|cause| Error::other(cause.code()))?)
            }
            false => Choice::read(request.uri.query().unwrap_or_default().as_bytes()),
        };
        let trial = match choice.person.is_empty() {
            true => None,
            false => Some(Trial::of(runtime, &choice, runs).await),
        };
        let nonce = &new_secret("")?;
        let events = self.events.lock().clone();
        let journal = actions.journal().newest(RECENT).await?;
        let page = Page {
            app: &runtime.name,
            console: self,
            tenant_name: tenant::parameter::<A>(),
            choice: &choice,
            trial,
            events,
            journal,
            nonce,
        };
        let policy = format!(
            "default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; form-action 'self'; \
             base-uri 'none'; frame-ancestors 'none'"
        );
        let headers = [
            (header::CONTENT_SECURITY_POLICY, policy.as_str()),
            (header::CACHE_CONTROL, "no-store"),
        ];
        Ok((headers, Html(page.render()?)).into_response())
    }
}
