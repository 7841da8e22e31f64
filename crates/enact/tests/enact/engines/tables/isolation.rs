//! Tests which code is confined to its tenant, and how missing policies and triggers are reported.

use enact::{CallErrorKind, Environment, Rule};

use super::super::sales;
use super::*;
use crate::log::Log;
use crate::scripted_action;

const ALL_TITLES: &str = "select title from tasks order by id";
const STEAL: &str = "insert into tasks (id, team_id, title) values (20, 2, 'planted')";

scripted_action!(OnMyAccount: Write, |action| action.account_level());
scripted_action!(Transfer: Write, |action| action.across_tenants());

/// Every team's tasks.
#[derive(Record)]
#[record(table = "tasks", shared, for_all_tenants, open_to_members)]
struct AnyTask;

/// Check that no team has a task with this title.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct CheckTitle {
    title: String,
}

crate::open_action! {
    CheckTitle: Read => (), |action| action,
    async fn rules(&self, _: &Cx<Desk>) -> Result<Vec<Rule>> {
        Ok(vec![Rule::unique::<AnyTask>("title", "title", self.title.clone())])
    }
    async fn handle(self, _: &Cx<Desk>) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_call_can_do_anything_to_its_own_rows() {
    let desk = with_tables(protected).await;
    change(
        &desk,
        [
            "insert into tasks (id, team_id, title) values (4, 1, 'four')",
            "insert into files values (4, 4, 'c.txt')",
            "update files set task_id = 2 where id = 4",
            "update tasks set title = 'second' where id = 2",
            // This cascades to two files, which by then belong to no task.
            "delete from tasks where id = 1",
        ],
    )
    .await;

    assert_eq!(titles(&desk).await, ["second", "three", "four"]);
    assert_eq!(stored(&desk, "select name from files order by id").await, ["c.txt", "GLOBEX.txt"]);
}

#[tokio::test]
async fn a_write_to_another_tenant_fails_the_call_even_if_the_handler_ignores_the_error() {
    let desk = with_tables(protected).await;
    let log = Log::at(tracing::Level::ERROR);

    let sly = action!(Write, |cx| {
        note(cx, "kept?").await?;
        cx.transaction(async |cx| raw(&cx, STEAL).await).await.unwrap_err();
    });
    assert_eq!(desk.run(sly).await.unwrap_err().kind(), CallErrorKind::Failed);

    desk.assert_notes([]).await;
    log.assert_has(&["action=\"write\"", "a protected table refused a write", "tasks"]);
}

#[tokio::test]
async fn every_way_of_sending_a_statement_is_confined() {
    let desk = with_tables(protected).await;

    let on_the_raw_connection = action!(Write, |cx| {
        let steal = async |connection: &mut <Engine as sqlx::Database>::Connection| {
            Ok(sqlx::raw_sql(STEAL).execute(connection).await.map(drop)?)
        };
        cx.with_connection(steal).await.unwrap_err();
    });
    assert_cause(desk.run(on_the_raw_connection).await, "a protected table refused a write");

    let without_a_transaction = action!(External, |cx| {
        raw(cx, STEAL).await?;
    });
    assert_cause(desk.run(without_a_transaction).await, "a protected table refused a write");

    let in_a_task = action!(External, |cx| {
        cx.spawn(async |cx| raw(&cx, STEAL).await).await??;
    });
    assert_cause(desk.run(in_a_task).await, "a protected table refused a write");

    let in_a_job = action!(Write, |cx| {
        cx.queue(statements([STEAL])).await?;
    });
    desk.run(in_a_job).await.unwrap();
    desk.drain().await;

    assert_eq!(stored(&desk, "select title from tasks where team_id = 2").await, ["GLOBEX nine"]);
}

#[tokio::test]
async fn a_nested_call_in_another_tenant_has_that_tenants_rows_and_then_gives_them_up() {
    let desk = with_tables(protected).await;

    for is_rolled_back in [false, true] {
        let outer = action!(Write, |cx| {
            let mut inner = statements(["update tasks set api_token = 'inner' where id = 9"]);
            inner.statements.extend(is_rolled_back.then(|| "not SQL".to_owned()));
            assert_eq!(cx.run_as(in_globex(), inner).await.is_err(), is_rolled_back);

            raw(cx, "update tasks set api_token = 'outer' where id = 1").await?;
            cx.app().log("its own write went through");
            raw(cx, STEAL).await?;
        });

        assert_cause(desk.run(outer).await, "a protected table refused a write");
        assert!(desk.take_log().contains(&"its own write went through".to_owned()));
    }
}

#[tokio::test]
async fn a_nested_read_in_another_tenant_has_that_tenants_rows() {
    if IS_MYSQL {
        return;
    }

    let desk = with_tables(protected).await;
    let outer = action!(Read, |cx| {
        // On SQLite, a query that starts with a comment sets the variables, and the others do not.
        let all_files = "select name from files order by id";
        let with_a_comment = format!("/* a comment */ {all_files}");
        assert_eq!(first_column(cx.db(), &with_a_comment).await?, ["a.txt", "b.txt"]);

        let in_the_other = cx.run_as(in_globex(), Select { query: all_files.to_owned() }).await?;
        assert_eq!(in_the_other, ["GLOBEX.txt"]);
        assert_eq!(first_column(cx.db(), &with_a_comment).await?, ["a.txt", "b.txt"]);
    });
    desk.run(outer).await.unwrap();
}

#[tokio::test]
async fn code_outside_a_tenants_call_sees_every_row() {
    let desk = with_tables(|builder| {
        let builder = builder.protect_table(Source::per_tenant("memberships", "team_id"));
        let builder = builder.protect_table(Source::per_tenant("teams", "id"));
        protected(builder).add::<OnMyAccount>().add::<Transfer>().add::<CheckTitle>()
    })
    .await;

    // These leave the pool's connections as a tenant's call leaves them.
    change(&desk, ["update tasks set api_token = 'x' where id = 1"]).await;
    desk.run(Select { query: ALL_TITLES.to_owned() }).await.unwrap();

    assert_eq!(stored(&desk, ALL_TITLES).await.len(), 4);
    desk.execute(STEAL).await;

    let see_and_move = |id: i64| {
        action!(Write, |cx| {
            assert_eq!(first_column(cx.db(), ALL_TITLES).await?.len(), 5);
            raw(cx, &format!("update tasks set team_id = 2 where id = {id}")).await?;
        })
    };
    desk.run(OnMyAccount(see_and_move(2))).await.unwrap();
    desk.run(Transfer(see_and_move(3))).await.unwrap();
    assert_eq!(titles(&desk).await, ["one"]);

    // The hooks find Globex and its membership from inside a call in Acme.
    let nested = action!(Read, |cx| {
        first_column(cx.db(), &format!("/* This needs the variables. */ {ALL_TITLES}")).await?;
        cx.run_as(in_globex(), ListNotes).await?;
    });
    desk.run(nested).await.unwrap();

    let taken = desk.run(CheckTitle { title: "GLOBEX nine".to_owned() }).await;
    assert_eq!(taken.unwrap_err().kind(), CallErrorKind::Invalid);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_calls_in_two_tenants_never_get_each_others_tenant() {
    let desk = with_tables(protected).await;

    let calls = (0..40).map(async |n| {
        let (caller, team) = if n % 2 == 0 { (editor(), 1) } else { (in_globex(), 2) };
        let insert =
            format!("insert into tasks (id, team_id, title) values (100 + {n}, {team}, 't{n}')");
        desk.actions().run(caller.clone(), statements([&insert])).await.unwrap();

        let query = format!("select title from tasks where team_id <> {team}");
        let foreign = desk.actions().run(caller, Select { query }).await.unwrap();
        assert_eq!(foreign.is_empty(), !IS_MYSQL);
    });
    futures_util::future::join_all(calls).await;
}

#[tokio::test]
async fn a_table_stays_protected_when_a_migration_rebuilds_or_alters_it() {
    let desk = with_tables(protected).await;
    change(&desk, ["update tasks set api_token = 'x' where id = 1"]).await;

    desk.execute(
        "alter table tasks drop column api_token; drop table files;
         create table files (id bigint primary key, task_id bigint not null, name varchar(50))",
    )
    .await;
    apply_table_sql(&desk).await;

    for statement in [STEAL, "insert into files values (20, 9, 'planted')"] {
        assert_cause(desk.run(statements([statement])).await, "a protected table refused a write");
    }
}

#[tokio::test]
async fn calls_and_check_fail_while_the_sql_is_missing() {
    let snapshot = tempfile::NamedTempFile::new().unwrap();
    let path = snapshot.path().to_owned();
    let desk =
        without_table_sql(move |it| tracked(protected(it)).snapshot_path(path.clone())).await;

    if !IS_SQLITE {
        let checked = desk.shell("check --update").await;
        assert_eq!(checked.code, 1);
        for problem in
            ["`tasks` is protected, but its policy", "`files` is tracked, but its policy"]
        {
            assert!(checked.stdout.contains(problem), "{}", checked.stdout);
        }
        assert_cause(desk.run(AddNote::of("early")).await, "the `table-sql` command");

        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let served = desk.actions().serve(listener, axum::Router::new()).await;
        assert!(served.unwrap_err().to_string().contains("the `table-sql` command"));
    }

    // The SQL can be run again.
    apply_table_sql(&desk).await;
    apply_table_sql(&desk).await;
    desk.run(AddNote::of("late")).await.unwrap();

    let checked = desk.shell("check --update --production").await;
    assert_eq!(checked.code, 0, "{}", checked.stdout);
    assert_eq!(checked.stdout.contains("lacks its tenant filter"), !IS_POSTGRES);
    assert_eq!(checked.stdout.contains("that cascade is not recorded"), IS_MYSQL);
}

#[tokio::test]
async fn sql_for_another_declaration_is_out_of_date() {
    if IS_SQLITE {
        return;
    }

    let desk = with_tables(protected).await;
    let node = |environment| {
        let database = desk.actions().database().clone();
        let builder = builder(Desk::default(), database).key(KEY.parse().unwrap());
        builder
            .protect_table(Source::per_tenant("tasks", "id"))
            .environment(environment)
            .build()
            .unwrap()
    };

    let in_development = node(Environment::Development).run(editor(), AddNote::of("a")).await;
    assert_cause(in_development, "its policy or trigger is out of date");

    let log = Log::at(tracing::Level::ERROR);
    node(Environment::Production).run(editor(), AddNote::of("b")).await.unwrap();
    log.assert_has(&["`tasks` is protected", "out of date"]);
}

#[tokio::test]
async fn a_misspelt_table_or_column_fails_the_calls_that_rely_on_it() {
    for (table, column, cause) in
        [("task", "team_id", "does not exist"), ("tasks", "team", "no column `team`")]
    {
        let desk =
            without_table_sql(move |it| it.protect_table(Source::per_tenant(table, column))).await;
        assert_cause(desk.run(AddNote::of("a")).await, cause);

        if !IS_MYSQL {
            assert_cause(desk.run(Select { query: ALL_TITLES.to_owned() }).await, cause);
        }
    }
}

#[tokio::test]
async fn on_postgresql_a_superuser_or_a_weakened_policy_fails_check() {
    if !IS_POSTGRES {
        return;
    }

    let snapshot = tempfile::NamedTempFile::new().unwrap();
    let path = snapshot.path().to_owned();
    let declare = move |builder| protected(builder).snapshot_path(path.clone());

    let as_superuser = start_with(declare.clone()).await;
    as_superuser.execute(SCHEMA).await;
    apply_table_sql(&as_superuser).await;
    assert_eq!(as_superuser.shell("check --update").await.code, 0);

    let checked = as_superuser.shell("check --production").await;
    assert!(checked.stdout.contains("error: The role `postgres` bypasses"), "{}", checked.stdout);
    assert_eq!(checked.code, 1);

    let desk = with_tables(declare).await;
    for weakening in [
        "alter table tasks no force row level security",
        "alter table tasks disable trigger enact_protect",
        "create policy own on tasks using (title <> 'two')",
    ] {
        assert_eq!(desk.shell("check --update").await.code, 0);
        desk.execute(weakening).await;
        assert!(desk.shell("check").await.stdout.contains("not in force"), "{weakening}");
        apply_table_sql(&desk).await;
    }

    // Beside the app's own policy, both apply.
    assert_eq!(desk.run(Select { query: ALL_TITLES.to_owned() }).await.unwrap(), ["one", "three"]);
}

#[tokio::test]
async fn a_route_key_that_passes_to_another_tenant_does_not_keep_the_old_tenants_rows() {
    for are_teams_protected in [false, true] {
        let desk = with_tables(move |builder| match are_teams_protected {
            true => protected(builder).protect_table(Source::per_tenant("teams", "id")),
            false => protected(builder),
        })
        .await;
        let count_titles = async || {
            let request = crate::requests::post("/teams/acme/actions/select");
            let request = request.json(serde_json::json!({ "query": ALL_TITLES }));
            desk.signed_in(EDITOR, request).to(&desk.router).await.json.as_array().unwrap().len()
        };

        // From the second request on, the transaction begins with the tenant of the previous one.
        let counts = [count_titles().await, count_titles().await];
        desk.execute("update teams set slug = case id when 2 then 'acme' else 'old' end").await;
        let later_counts = [count_titles().await, count_titles().await];

        assert_eq!([counts, later_counts], if IS_MYSQL { [[4; 2]; 2] } else { [[3; 2], [1; 2]] });
    }
}

#[tokio::test]
async fn another_app_on_the_same_pools_is_not_confined_by_an_earlier_call() {
    let desk = with_tables(protected).await;
    let database = desk.actions().database().clone();
    let other = builder(Desk::default(), database).add::<Execute>().key(KEY.parse().unwrap());
    let other = other.build().unwrap();

    for id in [20, 21] {
        change(&desk, ["update tasks set api_token = 'x' where id = 1"]).await;
        let insert = format!("insert into tasks (id, team_id, title) values ({id}, 2, 't{id}')");
        other.run(in_globex(), statements([&insert])).await.unwrap();
    }
}

#[tokio::test]
async fn a_read_on_a_separate_pool_is_confined_and_leaves_that_pool_as_it_was() {
    let desk = with_tables(protected).await;
    let database = desk.actions().database().clone().reads_from(desk.pool().clone());
    let node = protected(builder(Desk::default(), database)).add::<Select>();
    let node = node.key(KEY.parse().unwrap()).build().unwrap();

    for _ in 0..3 {
        let titles = node.run(editor(), Select { query: ALL_TITLES.to_owned() }).await.unwrap();
        assert_eq!(titles.len(), if IS_MYSQL { 4 } else { 3 });
        desk.execute("update tasks set api_token = 'x'").await;
    }
}

#[tokio::test]
async fn a_new_connection_is_not_affected_by_the_calls_on_other_connections() {
    let desk = with_tables(|builder| tracked(protected(builder))).await;
    let own_insert = "insert into tasks (id, team_id, title) values (4, 1, 'four')";
    change(&desk, [own_insert]).await;

    // MySQL gives this connection the very triggers that the call has just run.
    let options = desk.pool().connect_options();
    let mut connection = sqlx::ConnectOptions::connect(&*options).await.unwrap();
    sqlx::raw_sql(STEAL).execute(&mut connection).await.unwrap();

    assert_eq!(stored(&desk, "select table_name from enact_changes").await, ["tasks"]);
}

#[tokio::test]
async fn a_dataset_still_follows_a_shared_relation_into_a_protected_table() {
    let desk = with_tables(|builder| builder.protect::<Project>().dataset::<sales::Sales>()).await;
    sales::make_the_table(&desk).await;

    // Project 30 belongs to another team, whose own sale must not be counted.
    desk.execute(
        "insert into sales (team_id, sold_at, project_id)
         values (1, '2026-08-20 11:00:00', 30), (3, '2026-08-20 11:00:00', 30)",
    )
    .await;

    let question = serde_json::json!({ "measures": ["sales"], "by": ["owner"] });
    let answer = sales::ask(&desk, question).await.unwrap();
    assert_eq!(sales::cells(&answer), serde_json::json!([["1", 1]]));
}

#[tokio::test]
async fn on_postgresql_protection_and_tracking_cost_no_round_trip() {
    if !IS_POSTGRES {
        return;
    }

    let count_round_trips = async |desk: Running| {
        let send = async |action: &str, input: &serde_json::Value, key: Option<&str>| {
            let request = crate::requests::post(&format!("/teams/acme/actions/{action}"));
            let request =
                key.into_iter().fold(request, |it, key| it.header("idempotency-key", key));
            let response =
                desk.signed_in(EDITOR, request.json(input.clone())).to(&desk.router).await;
            assert!(response.status < 300, "{}", response.text);
        };
        let read = serde_json::json!({ "query": ALL_TITLES });
        let write =
            serde_json::json!(statements(["update tasks set api_token = 'x' where id = 1"]));

        // The first request checks the policies, and shows which tenant the route key names.
        send("select", &read, None).await;

        let log = Log::at(tracing::Level::DEBUG);
        let mut counts = Vec::new();
        for (action, input, key) in
            [("select", &read, None), ("execute", &write, None), ("execute", &write, Some("k"))]
        {
            send(action, input, key).await;
            counts.push(log.take().matches("sqlx::query").count());
        }
        counts
    };

    let plain = count_round_trips(without_table_sql(|it| it).await).await;
    assert!(plain.iter().all(|count| *count > 2), "{plain:?}");
    assert_eq!(count_round_trips(with_tables(|it| tracked(protected(it))).await).await, plain);
}

#[tokio::test]
async fn on_postgresql_the_policy_does_not_change_how_many_rows_the_planner_expects() {
    if !IS_POSTGRES {
        return;
    }

    let expected_rows = async |desk: Running| {
        desk.execute(
            "insert into tasks select n, n % 10, 't' || n from generate_series(10, 1005) n; analyze",
        )
        .await;
        let plan = stored(&desk, "explain select * from tasks where team_id = 5").await.concat();
        let rows = plan.split_once("rows=").unwrap().1.split_once(' ').unwrap().0;
        rows.parse::<u32>().unwrap()
    };

    let unprotected = expected_rows(without_table_sql(|it| it).await).await;
    assert!(expected_rows(with_tables(protected).await).await.abs_diff(unprotected) <= 1);
}

/// A comment on a task, or a reply to another comment.
#[derive(Record)]
#[record(table = "comments", per_tenant_when = is_about_a_task_of, open_to_members)]
struct Comment;

fn is_about_a_task_of(team: Value) -> Expr {
    let own_tasks =
        Query::select().column("id").from("tasks").and_where(Expr::col("team_id").eq(team)).take();
    Expr::col(("comments", "task_id")).in_subquery(own_tasks)
}

#[tokio::test]
async fn a_table_with_cascades_of_its_own_is_still_protected() {
    let desk = without_table_sql(|builder| protected(builder).protect::<Comment>()).await;
    desk.execute(
        "create table comments (
            id bigint primary key, task_id bigint not null, parent_id bigint, words varchar(20),
            foreign key (task_id) references tasks (id) on delete cascade on update cascade,
            foreign key (parent_id) references comments (id) on delete cascade);
         insert into comments values (1, 2, null, 'own'), (3, 3, null, 'kept'), (8, 9, null, 'GLOBEX');
         insert into comments values (2, 2, 1, 'own reply'), (9, 9, 8, 'GLOBEX reply')",
    )
    .await;
    apply_table_sql(&desk).await;

    for statement in ["delete from comments where id = 8", "delete from comments where id = 9"] {
        assert_eq!(desk.run(statements([statement])).await.is_ok(), IS_POSTGRES, "{statement}");
    }

    change(&desk, ["delete from tasks where id = 2", "update tasks set id = 4 where id = 3"]).await;
    let left = stored(&desk, "select concat(task_id, ' ', words) from comments order by id").await;
    assert_eq!(left, ["4 kept", "9 GLOBEX", "9 GLOBEX reply"]);
}

#[tokio::test]
async fn on_sqlite_a_confined_query_keeps_its_parameters() {
    if !IS_SQLITE {
        return;
    }

    // The guard would refuse the query that has two statements.
    let desk = with_tables(protected).await;
    let database = desk.actions().database().clone().unguarded_reads();
    let node = protected(builder(Desk::default(), database)).key(KEY.parse().unwrap());

    let read = action!(Read, |cx| {
        // An app's first query always uses the views, and only later ones get a `WITH` clause.
        first_column(cx.db(), ALL_TITLES).await?;

        for query in [
            "select title from tasks where id in ($1, $2)",
            "select title from TASKS where id in (?, ?);",
            "select title from tasks where id in (?2, ?1)",
            "select title from temp.tasks where id in ($1, $2)",
            "select title from tasks where id = ? and title <> ';' or id = ?",
            "select 'none' where false; select title from tasks where id in ($1, $2)",
        ] {
            let titles = sqlx::query_scalar(query).bind(3_i64).bind(9_i64).fetch_all(cx.db());
            let titles: Vec<String> = titles.await?;
            assert_eq!(titles, ["three"], "{query}");
        }
    });
    node.build().unwrap().run(editor(), read).await.unwrap();
}

#[tokio::test]
async fn on_sqlite_a_spare_value_is_never_taken_for_the_tenant() {
    if !IS_SQLITE {
        return;
    }

    let desk = with_tables(protected).await;
    let read = action!(Read, |cx| {
        // An app's first query always uses the views, and only later ones get a `WITH` clause.
        first_column(cx.db(), ALL_TITLES).await?;

        // With one value, the tenant is the second parameter. With two, Globex's key is there.
        let titles = || sqlx::query_scalar::<_, String>("select title from tasks where id > $1");
        assert_eq!(titles().bind(2_i64).fetch_all(cx.db()).await?, ["three"]);
        assert_eq!(titles().bind(2_i64).bind(GLOBEX).fetch_all(cx.db()).await?, ["three"]);
    });
    desk.run(read).await.unwrap();
}

#[tokio::test]
async fn on_sqlite_a_placeholder_without_a_value_does_not_get_the_tenant() {
    if !IS_SQLITE {
        return;
    }

    let desk = with_tables(protected).await;
    let read = action!(Read, |cx| {
        // An app's first query always uses the views, and only later ones get a `WITH` clause.
        first_column(cx.db(), ALL_TITLES).await?;

        for query in
            ["select title from tasks where id = $1", "select title from tasks where id = ?"]
        {
            let titles = sqlx::query_scalar::<_, String>(query).fetch_all(cx.db()).await?;
            assert!(titles.is_empty(), "{query}");
        }
    });
    desk.run(read).await.unwrap();
}
