//! Tests every combination of effect, surface, exposure, credential and tenant against a separate
//! statement of the access rules.

use std::marker::PhantomData;

use enact::prelude::*;
use enact::{Builder, Caller, Effect, EffectKind, Grants, Surface};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::desk::*;
use crate::requests::{TestRequest, post, rpc, tool_call};

#[derive(Clone, Copy, Debug, PartialEq)]
enum EntryPoint {
    Route,
    Mcp,
    Toolset(&'static str),
    InProcess(Surface),
}

const ENTRY_POINTS: [EntryPoint; 7] = [
    EntryPoint::Route,
    EntryPoint::Mcp,
    EntryPoint::Toolset("default"),
    EntryPoint::Toolset("support"),
    EntryPoint::InProcess(Surface::Console),
    EntryPoint::InProcess(Surface::Queue),
    EntryPoint::InProcess(Surface::System),
];

/// Each exposure that an action can declare, and the entry points that it exposes the action on.
const EXPOSURES: [(&str, &[EntryPoint]); 6] = [
    ("nothing", &[]),
    ("web", &[EntryPoint::Route]),
    ("everything", &[EntryPoint::Route, EntryPoint::Toolset("default"), EntryPoint::Mcp]),
    ("support", &[EntryPoint::Toolset("support")]),
    ("web-and-default", &[EntryPoint::Route, EntryPoint::Toolset("default")]),
    ("mcp", &[EntryPoint::Mcp]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Credential {
    Anonymous,
    Session,
    Wildcard,
    Only(EffectKind),
    Named,
    BoundToAcme,
}

/// The tenants that a call can name. The user is a member of the first two.
const TENANTS: [Option<&str>; 5] =
    [Some("acme"), Some("globex"), Some("initech"), Some("nowhere"), None];

struct Case {
    name: String,
    effect: EffectKind,
    exposed_on: &'static [EntryPoint],
    account_level: bool,
}

impl Case {
    fn runs(&self, entry_point: EntryPoint, credential: Credential, tenant: Option<&str>) -> bool {
        let exposed = matches!(entry_point, EntryPoint::InProcess(_))
            || self.exposed_on.contains(&entry_point);
        let from_a_model = matches!(entry_point, EntryPoint::Mcp | EntryPoint::Toolset(_));
        let fit_for_models = matches!(self.effect, EffectKind::Read | EffectKind::Write);
        let granted = match credential {
            Credential::Anonymous => false,
            Credential::Session | Credential::Wildcard => entry_point != EntryPoint::Mcp,
            Credential::Only(effect) => effect == self.effect,
            Credential::Named => true,
            Credential::BoundToAcme => !self.account_level && tenant == Some("acme"),
        };
        let is_a_member = matches!(tenant, Some("acme" | "globex"));
        let in_its_place = match (self.account_level, entry_point) {
            (false, _) => is_a_member,
            (true, EntryPoint::Route | EntryPoint::Mcp) => tenant.is_none(),
            // Code or a copilot that runs in a tenant may also run account-level actions.
            (true, _) => tenant.is_none() || is_a_member,
        };
        exposed && (fit_for_models || !from_a_model) && granted && in_its_place
    }
}

/// Write down that it ran.
#[derive(Deserialize, JsonSchema)]
#[schemars(bound = "", rename = "Probe")]
struct Probe<E, const EXPOSURE: usize, const ACCOUNT: bool> {
    #[serde(skip)]
    effect: PhantomData<E>,
}

fn name(effect: EffectKind, exposure: usize, account_level: bool) -> String {
    format!("p-{effect}-{}-{account_level}", EXPOSURES[exposure].0)
}

macro_rules! probes {
    ($($effect:ident $exposure:literal |$action:ident| $declared:expr;)*) => {
        $(impl<const ACCOUNT: bool> Action<Desk> for Probe<$effect, $exposure, ACCOUNT> {
            type Effect = $effect;
            type Output = ();

            fn declare(action: Declare<Desk, Self>) -> Declare<Desk, Self> {
                let action = action.name(name($effect::KIND, $exposure, ACCOUNT));
                let $action = if ACCOUNT { action.account_level() } else { action };
                $declared
            }

            async fn authorize(_: &Cx<Desk>) -> Result<()> {
                Ok(())
            }

            async fn handle(self, cx: &Cx<Desk, $effect>) -> Result<()> {
                cx.app().log("ran");
                Ok(())
            }
        })*

        fn add_probes(builder: Builder<Desk>) -> Builder<Desk> {
            builder$(.add::<Probe<$effect, $exposure, true>>().add::<Probe<$effect, $exposure, false>>())*
        }

        const PROBES: &[(EffectKind, usize)] = &[$(($effect::KIND, $exposure)),*];
    };
}

// The other combinations of effect and exposure do not compile.
probes! {
    Read 0 |it| it;
    Read 1 |it| it.expose_web();
    Read 2 |it| it.expose_all();
    Read 3 |it| it.toolset("support");
    Read 4 |it| it.expose_web().toolset("default");
    Read 5 |it| it.expose_mcp();
    Write 0 |it| it;
    Write 1 |it| it.expose_web();
    Write 2 |it| it.expose_all();
    Write 3 |it| it.toolset("support");
    Write 4 |it| it.expose_web().toolset("default");
    Write 5 |it| it.expose_mcp();
    Destructive 0 |it| it;
    Destructive 1 |it| it.expose_web();
    Destructive 2 |it| it.expose_all();
    External 0 |it| it;
    External 1 |it| it.expose_web();
    External 2 |it| it.expose_all();
}

fn cases() -> Vec<Case> {
    let both = |&(effect, exposure): &(EffectKind, usize)| {
        [false, true].map(|account_level| Case {
            name: name(effect, exposure, account_level),
            effect,
            exposed_on: EXPOSURES[exposure].1,
            account_level,
        })
    };
    PROBES.iter().flat_map(both).collect()
}

/// A caller with one credential, at one entry point, in one tenant.
struct TestCaller<'a> {
    desk: &'a Running,
    entry_point: EntryPoint,
    credential: Credential,
    token: Option<&'a str>,
    tenant: Option<&'a str>,
}

impl Credential {
    fn grants(self) -> Option<Grants> {
        match self {
            Self::Anonymous | Self::Session => None,
            Self::Wildcard => Some(Grants::all()),
            Self::Only(effect) => Some(Grants::of([effect])),
            Self::Named => Some(every_ability()),
            Self::BoundToAcme => Some(every_ability().bound_to(ACME)),
        }
    }
}

impl TestCaller<'_> {
    /// Calls an action, and returns whether it succeeded and everything that the caller received.
    async fn call(&self, name: &str) -> (bool, String) {
        let request = match self.entry_point {
            EntryPoint::Route => {
                let prefix = self.tenant.map_or(String::new(), |slug| format!("/teams/{slug}"));
                post(&format!("{prefix}/actions/{name}"))
            }
            EntryPoint::Mcp => tool_call(&self.mcp_path(), name, json!({})),
            _ => {
                let reply = self.client().call(name, json!({})).await;
                let seen = format!("{:?} {}", reply.outcome(), reply.model_reads());
                return (reply.outcome().is_ok(), seen);
            }
        };
        let answer = self.sign(request).to(&self.desk.router).await;
        let done = match self.entry_point {
            EntryPoint::Mcp => answer.json["result"]["isError"] == false,
            _ => answer.status == 200,
        };
        (done, format!("{:?}", answer.visible()))
    }

    async fn tools(&self) -> Vec<String> {
        let mut tools = match self.entry_point {
            EntryPoint::Mcp if self.token.is_none() => Vec::new(),
            EntryPoint::Mcp => {
                let list = self.sign(rpc(&self.mcp_path(), "tools/list", json!({})));
                list.to(&self.desk.router).await.tool_names().into_iter().map(Into::into).collect()
            }
            _ => self.client().tools().await,
        };
        tools.retain(|name| name.starts_with("p-"));
        tools
    }

    fn mcp_path(&self) -> String {
        self.tenant.map_or("/mcp".to_owned(), |slug| format!("/mcp/t/{slug}"))
    }

    fn sign(&self, request: TestRequest) -> TestRequest {
        match (self.credential, self.token) {
            (_, Some(token)) => request.bearer(token),
            (Credential::Session, _) => self.desk.signed_in(EDITOR, request),
            _ => request,
        }
    }

    fn client(&self) -> enact::testing::Client<Desk> {
        let caller = match (self.credential, self.credential.grants()) {
            (_, Some(grants)) => Caller::token(EDITOR, grants),
            (Credential::Session, _) => Caller::session(EDITOR),
            _ => Caller::guest(),
        };
        let caller = self.tenant.into_iter().fold(caller, Caller::in_tenant_named);
        match self.entry_point {
            EntryPoint::Toolset(name) => self.desk.in_toolset(name, caller),
            EntryPoint::InProcess(surface) => self.desk.on(surface, caller),
            EntryPoint::Route | EntryPoint::Mcp => self.desk.on(Surface::Http, caller),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_caller_reaches_only_what_the_rules_allow_and_gets_the_same_not_found_for_the_rest() {
    use Credential::*;

    let (desk, cases) = (start_with(add_probes).await, cases());
    let only = [Read::KIND, Write::KIND, Destructive::KIND, External::KIND].map(Only);
    let mut ran = 0;
    for credential in [Anonymous, Session, Wildcard, Named, BoundToAcme].into_iter().chain(only) {
        let token = match credential.grants() {
            Some(grants) => Some(desk.token(&EDITOR, grants).await),
            None => None,
        };
        for entry_point in ENTRY_POINTS {
            let at = |tenant| TestCaller {
                desk: &desk,
                entry_point,
                credential,
                token: token.as_deref(),
                tenant,
            };
            // The response must be the same for every tenant, so that it also hides which tenants
            // exist.
            let (_, nonexistent) = at(Some("nowhere")).call("no-such-action").await;
            for tenant in TENANTS {
                let mut reached = Vec::new();
                for case in &cases {
                    let context =
                        format!("{} by {credential:?} at {entry_point:?} in {tenant:?}", case.name);
                    let expected = case.runs(entry_point, credential, tenant);
                    let (done, seen) = at(tenant).call(&case.name).await;
                    let runs = desk.take_log().iter().filter(|line| *line == "ran").count();
                    assert_eq!((done, runs), (expected, expected.into()), "{context}: {seen}");
                    match expected {
                        true => reached.push(case.name.clone()),
                        false => assert_eq!(seen, nonexistent, "{context}"),
                    }
                }
                reached.sort();
                assert_eq!(
                    at(tenant).tools().await,
                    reached,
                    "{credential:?} {entry_point:?} {tenant:?}"
                );
                ran += reached.len();
            }
        }
    }
    assert!(ran > 500, "only {ran} calls were expected to run");
}

#[tokio::test]
async fn each_switch_disables_its_own_surface_for_every_action() {
    let surfaces = [Surface::Http, Surface::Agent, Surface::Mcp];
    for off in surfaces {
        let desk = start_with(move |builder| {
            (builder.serve_generated_routes(off != Surface::Http))
                .serve_agents(off != Surface::Agent)
                .serve_mcp(off != Surface::Mcp)
        })
        .await;
        for surface in surfaces {
            let client = desk.on(surface, Caller::token(EDITOR, every_ability()).in_tenant(ACME));
            let done = client.call("list-notes", json!({})).await.outcome().is_ok();
            assert_eq!((done, client.tools().await.is_empty()), (surface != off, surface == off));
        }
    }
}
