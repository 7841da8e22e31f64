//! Tests the warnings about code through which one tenant could reach another tenant's rows.

use axum::extract::State;
use axum::routing::get as on_get;
use enact::dataset::{Dimension, Measure, Outline};
use enact::prelude::*;
use enact::{Builder, CallError, Caller, EffectKind, Grants};
use tracing::Level;

use crate::desk::*;
use crate::input::builder;
use crate::log::Log;
use crate::requests::get;
use crate::{inputs, open_action, open_dataset};

struct Shared<const MEANT: bool>;

impl<const MEANT: bool> Record for Shared<MEANT> {
    type Key = i64;

    fn source() -> Source {
        let source = Source::shared("projects").open_to_members();
        if MEANT { source.for_all_tenants() } else { source }
    }
}

fn warnings(builder: Builder<Desk>) -> Vec<String> {
    let findings = builder.check().into_iter().filter(|finding| !finding.is_error());
    findings.map(|finding| finding.to_string()).collect()
}

macro_rules! does_nothing {
    ($($name:ident: $effect:ty),*) => {$(
        open_action! {
            $name: $effect => (), |action| action,
            async fn handle(self, _: &Cx<Desk, $effect>) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

#[tokio::test]
async fn check_warns_of_a_dataset_over_a_shared_source_unless_that_is_meant() {
    fn over(source: Source) -> Outline<Desk> {
        let outline = Outline::new("Projects.", source).dimension(Dimension::date("day", "day"));
        outline.measure(Measure::count("projects"))
    }
    open_dataset!(Everyones, |it| it, over(Shared::<false>::source()));
    open_dataset!(Meant, |it| it, over(Shared::<true>::source()));
    open_dataset!(Own, |it| it, over(Project::source()));

    let all = builder().dataset::<Everyones>().dataset::<Meant>().dataset::<Own>();
    let [warning] = warnings(all).try_into().unwrap();
    assert!(warning.contains("`everyones`: its source is shared, so it counts every"), "{warning}");
}

#[tokio::test]
async fn check_warns_of_a_shared_id_in_an_action_that_writes_unless_that_is_meant() {
    inputs! {
        struct Rename { project: Id<Shared<false>> }
        struct Show { project: Id<Shared<false>> }
        struct Pick { project: Id<Shared<true>> }
    }
    does_nothing!(Rename: Write, Show: Read, Pick: Write);

    let [warning] =
        warnings(builder().add::<Rename>().add::<Show>().add::<Pick>()).try_into().unwrap();
    assert!(
        warning.contains("`rename`: it writes, and an `Id<Shared>` can name any row"),
        "{warning}"
    );
}

#[tokio::test]
async fn a_rule_that_searches_every_tenants_rows_is_logged_once() {
    inputs! { struct Name {} }
    open_action! {
        Name: Write => (), |action| action,
        async fn rules(&self, _: &Cx<Desk>) -> Result<Vec<Rule>> {
            Ok(vec![
                Rule::unique::<Shared<false>>("name", "name", "new"),
                Rule::exists::<Shared<true>>("name", "name", "site"),
                Rule::exists::<Project>("name", "name", "site"),
            ])
        }

        async fn handle(self, _: &Cx<Desk, Write>) -> Result<()> {
            Ok(())
        }
    }

    let desk = start_with(|builder| builder.add::<Name>()).await;
    let log = Log::at(Level::WARN);
    desk.run(Name {}).await.unwrap();
    desk.run(Name {}).await.unwrap();
    let log = log.take();
    assert_eq!(log.matches("rule searches all of").count(), 1, "{log}");
    assert!(log.contains("`name`: its `unique` rule searches all of `projects`"), "{log}");
}

#[tokio::test]
async fn a_handler_that_takes_a_tokens_caller_and_never_looks_at_its_grants_is_logged() {
    async fn runs(State(it): State<Actions<Desk>>, caller: Caller<Desk>) -> Result<(), CallError> {
        it.run(caller, ListNotes).await.map(drop)
    }
    let desk = start().await;
    let router = axum::Router::new()
        .route("/{team}/export", on_get(async |it: Caller<Desk>| it.user().unwrap().id.to_string()))
        .route("/{team}/checks", on_get(async |it: Caller<Desk>| format!("{:?}", it.grants())))
        .route("/{team}/runs", on_get(runs))
        .with_state(desk.actions().clone());
    let token = desk.token(&EDITOR, Grants::of([EffectKind::Read])).await;

    let log = Log::at(Level::WARN);
    desk.signed_in(EDITOR, get("/acme/export")).to(&router).await;
    for path in ["/acme/checks", "/acme/runs"] {
        assert_eq!(get(path).bearer(&token).to(&router).await.status, 200);
    }
    assert!(!log.take().contains("took a `Caller`"));
    get("/acme/export").bearer(&token).to(&router).await;
    log.assert_has(&["The handler of `/{team}/export` took a `Caller` from a token"]);
}
