//! The development console. This is a web page that shows which actions each surface offers to a
//! user, and lets a developer try a call as any user.

mod access;
mod form;
mod names;
mod outcome;
mod runs;
mod tools;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::Request;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use http::{Method, StatusCode, header};
use parking_lot::Mutex;

use self::form::FormValues;
use self::names::Names;
use self::outcome::Outcome;
use self::runs::{Run, Runs};
use self::tools::Tools;
use crate::app::check;
use crate::app::listing::{self, ListedAction, Surfaces};
use crate::base::crypto::app_key::AppKey;
use crate::base::crypto::secret::{hash, new_secret};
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
use crate::web::body::{Format, UnreadBody};
use crate::web::browser::see_other;
use crate::web::routes::{Owner, Placement, RouteSource, ServedPath};

const PATH: &str = "/_enact";
/// The number of events, and of journal entries, that the page shows.
const RECENT: u32 = 20;
/// The message for the URL of a run that is too old, or that was made before a restart.
const FORGOTTEN: &str = "The console no longer has this call's outcome. Nothing was run again.";

/// Adds the console to a new builder.
pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(ConsoleExtension);
    builder.add_routes(RouteSource { paths, router: None });
}

fn paths<A: App>(_: &CheckedApp<A>) -> Vec<ServedPath> {
    let owner = Owner::new("the console", Placement::Development);
    vec![ServedPath::new(owner, PATH.to_owned(), &[Method::GET, Method::POST])]
}

/// The extension that creates the [`Console`] when the app starts in development.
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

/// The data that the page shows. The listing, the findings and the toolsets are computed once, at
/// start-up.
pub(crate) struct Console {
    listing: Vec<ListedAction>,
    findings: Vec<Finding>,
    toolsets: BTreeSet<String>,
    /// The most recent events, newest first.
    events: Arc<Mutex<VecDeque<Event>>>,
    runs: Runs,
    /// The names that the developer has typed in the form since the app started.
    typed_names: Mutex<Names>,
}

/// The values for the template `console.html`.
#[derive(Template)]
#[template(path = "console.html")]
struct Page<'a> {
    app: &'a str,
    console: &'a Console,
    tenant_name: Option<&'a str>,
    /// The values in the page's form.
    choice: &'a FormValues,
    /// The chosen user's tools, or the error that prevented listing them. This is `None` until a
    /// user is chosen.
    tools: Option<Result<Tools, String>>,
    /// The outcome of a call, or the reason why there is none. This is `None` until Run is pressed.
    outcome: Option<Result<Arc<Outcome>, String>>,
    /// The random value that this page's Run button submits.
    page_id: String,
    names: Names,
    events: VecDeque<Event>,
    journal: Vec<JournalEntry>,
    /// The nonce with which the Content Security Policy allows the page's script.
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
    /// Returns a router that serves the development console, a web page at `/_enact`.
    ///
    /// The page shows where each action is exposed, the tools that a user's model is offered, the
    /// findings of the `check` command, and recent calls. It also has a form for trying a call.
    ///
    /// The console can act as any user. In production the returned router is therefore empty, and
    /// in development it responds only to a browser on the same machine. That check needs the
    /// peer's address, which both [`serve`](Self::serve) and axum's
    /// `into_make_service_with_connect_info` provide.
    #[doc(alias = "playground")]
    #[doc(alias = "dashboard")]
    pub fn console<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let Some(console) = self.runtime.state.get::<Arc<Console>>().cloned() else {
            return Router::new();
        };

        let actions = self.clone();
        let serve = move |request: Request| async move {
            let rendered = catch_panics(console.respond(&actions, request)).await;
            rendered.unwrap_or_else(|error| {
                (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response()
            })
        };
        Router::new().route(PATH, get(serve.clone()).post(serve))
    }
}

impl Console {
    fn new<A: App>(app: &CheckedApp<A>) -> Self {
        let mut listing = listing::listing(app);

        // Show paths instead of full URLs. The page is on the same origin, and the table is already
        // wide.
        let origin = app.http_settings().public_url.as_deref().unwrap_or_default();
        for Surfaces { http, mounts, mcp, .. } in
            listing.iter_mut().map(|action| &mut action.surfaces)
        {
            for url in http.at.iter_mut().chain(mounts).chain(&mut mcp.at) {
                *url = url.trim_start_matches(origin).to_owned();
            }
        }

        let toolsets = listing.iter().flat_map(|action| action.surfaces.agent.at.clone()).collect();
        Self {
            listing,
            findings: check::findings(app, false),
            toolsets,
            events: Arc::default(),
            runs: Runs::default(),
            typed_names: Mutex::default(),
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

    /// Responds to a request. A `POST` request runs the call that its form describes, and a `GET`
    /// request never runs a call.
    async fn respond<A: App>(&self, actions: &Actions<A>, request: Request) -> Result<Response> {
        let (request, body) = request.into_parts();
        if let Err(reason) = access::check(&request) {
            return Ok((StatusCode::FORBIDDEN, reason).into_response());
        }

        if request.method == Method::POST {
            let limits = &actions.runtime.limits;
            let form = UnreadBody::new(body, &Format::UrlEncoded, limits).receive(limits).await;
            return self.run(actions, &form.map_err(|cause| Error::other(cause.code()))?).await;
        }

        let choice = FormValues::read(request.uri.query().unwrap_or_default().as_bytes());
        match choice.run.as_ref().map(|id| self.runs.find(id)) {
            Some(Some(Run { choice, outcome, .. })) => {
                self.render(actions, &choice, Some(outcome.await)).await
            }
            Some(None) => self.render(actions, &choice, Some(Err(FORGOTTEN.to_owned()))).await,
            None => self.render(actions, &choice, None).await,
        }
    }

    /// Runs the call that a submitted form describes, and redirects to the page with its outcome.
    async fn run<A: App>(&self, actions: &Actions<A>, form: &[u8]) -> Result<Response> {
        let choice = FormValues::read(form);

        // A script sends no page id. Each of its requests runs, and gets the outcome directly.
        if choice.run.is_none() {
            let outcome = Outcome::of(&actions.runtime, &choice).await.map(Arc::new);
            return self.render(actions, &choice, Some(outcome)).await;
        }

        // The id covers the whole form, so that the same page can run a call with other values.
        let id = hash(&String::from_utf8_lossy(form));
        self.runs.start_once(&id, &actions.runtime, &choice);
        Ok(see_other(&choice.outcome_url(&id)))
    }

    async fn render<A: App>(
        &self,
        actions: &Actions<A>,
        choice: &FormValues,
        outcome: Option<Result<Arc<Outcome>, String>>,
    ) -> Result<Response> {
        let runtime = &actions.runtime;
        let tools = match choice.user.is_empty() {
            true => None,
            false => Some(Tools::of(runtime, choice).await),
        };

        let events = self.events.lock().clone();
        let journal = actions.journal().newest(RECENT).await?;

        let typed = Names::typed_in(runtime, choice).await;
        self.typed_names.lock().extend(typed);
        let mut names = self.typed_names.lock().clone();
        for event in &events {
            names.add_labels(runtime, event.actor(), event.tenant()).await;
        }
        for entry in &journal {
            names.add_labels(runtime, entry.actor(), entry.tenant()).await;
        }

        let nonce = &new_secret("")?;
        let page = Page {
            app: &runtime.name,
            console: self,
            tenant_name: tenant::route_parameter::<A>(),
            choice,
            tools,
            outcome,
            page_id: new_secret("")?,
            names,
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
