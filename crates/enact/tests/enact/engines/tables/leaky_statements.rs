//! Runs statements that lack their tenant filter, and checks which of them each engine stops.

use super::*;

/// Queries that would return Globex's text.
const READS: [&str; 16] = [
    "select title from tasks",
    "select title from tasks where id = 9",
    "select title from tasks where team_id = 1 or 1 = 1",
    "select name from files",
    "select t.title from tasks t join files f on f.task_id = t.id",
    "select f.name from teams left join tasks t on t.team_id = teams.id join files f on f.task_id = t.id",
    "select b.title from tasks a cross join tasks b where a.team_id = 1",
    "select coalesce((select title from tasks where id = 9), '')",
    "select title from (select * from tasks) as everything",
    "select 'GLOBEX exists' from teams where exists (select 1 from tasks where team_id = 2)",
    "with everything as (select * from tasks) select title from everything",
    "with recursive up (n) as (select 1 union all select n + 1 from up where n < 9) \
     select title from up join tasks on id = n",
    "select title from tasks where team_id = 1 union all select name from files",
    "select max(title) from tasks group by team_id",
    "select coalesce(lead(title) over (order by id), '') from tasks",
    "select title from /* a comment */ tasks as t where t.id in (select task_id from files)",
];

/// Statements that would create, change, delete or take over a row of Globex.
const WRITES: [&str; 21] = [
    "update tasks set api_token = 'x'",
    "update tasks set title = 'taken' where id = 9",
    "update tasks set team_id = 1 where id = 9",
    "update tasks set team_id = 2 where id = 2",
    "update tasks set api_token = 'x' where id in (select task_id from files)",
    "update files set name = 'renamed'",
    "update files set task_id = 1 where id = 9",
    "update files set task_id = 9 where id = 1",
    "delete from tasks",
    "delete from tasks where id = 9",
    "delete from tasks where team_id <> 1",
    "delete from files",
    "delete from files where task_id in (select id from tasks where team_id = 2)",
    "delete from tasks where exists (select 1 from teams where slug = 'globex' and teams.id = team_id)",
    "insert into tasks (id, team_id, title) values (20, 2, 'planted')",
    "insert into tasks (id, team_id, title) values (20, 1, 'mine'), (21, 2, 'planted')",
    "insert into tasks (id, team_id, title) select 20 + id, id, slug from teams",
    "insert into files values (20, 9, 'planted')",
    "update tasks set api_token = 'x' where id = 1; update tasks set api_token = 'x' where id = 9",
    "update tasks set id = 90 where id = 9",
    "update tasks set team_id = team_id + 1",
];

const POSTGRES_WRITES: [&str; 10] = [
    "insert into tasks values (9, 1, 'mine') on conflict (id) do update set team_id = 1",
    "insert into tasks values (20, 1, 'GLOBEX nine') on conflict (title) do update set api_token = 'x'",
    "update tasks set api_token = 'x' returning title",
    "with gone as (delete from tasks returning *) select count(*) from gone",
    "update public.tasks set api_token = 'x'",
    "update tasks set api_token = slug from teams where teams.id = team_id",
    "delete from files using tasks where tasks.id = task_id",
    "merge into tasks using teams on team_id = teams.id when matched then update set api_token = slug",
    "truncate tasks cascade",
    "do $$ begin delete from tasks; end $$",
];

const SQLITE_WRITES: [&str; 10] = [
    "insert into tasks values (9, 1, 'mine', null) on conflict (id) do update set team_id = 1",
    "insert or replace into tasks values (9, 1, 'mine', null)",
    "replace into tasks values (20, 1, 'GLOBEX nine', null)",
    "update or replace tasks set title = 'GLOBEX nine' where id = 1",
    "update or ignore tasks set api_token = 'x'",
    "update tasks set api_token = 'x' returning title",
    "with theirs as (select id from tasks where team_id = 2) delete from tasks where id in theirs",
    "update main.tasks set api_token = 'x'",
    "update tasks set api_token = slug from teams where teams.id = team_id",
    "insert or replace into files values (9, 1, 'mine')",
];

const MYSQL_WRITES: [&str; 9] = [
    "insert into tasks values (9, 1, 'mine', null) on duplicate key update team_id = 1",
    "insert into tasks values (20, 1, 'GLOBEX nine', null) on duplicate key update api_token = 'x'",
    "replace into tasks values (9, 1, 'mine', null)",
    "replace into files values (9, 1, 'mine')",
    "insert ignore into tasks values (20, 2, 'planted', null)",
    "update ignore tasks set api_token = 'x'",
    "delete ignore from tasks",
    "update tasks join teams on teams.id = team_id set api_token = slug",
    "delete files from files join tasks on tasks.id = task_id",
];

const GLOBEX_ROWS: &str = "
    select concat(id, ' ', title, ' ', coalesce(api_token, '')) from tasks where team_id = 2
    union all
    select concat(files.id, ' ', name) from files join tasks on tasks.id = task_id where team_id = 2
    order by 1";

async fn reset(desk: &Running) {
    let seed = &SCHEMA[SCHEMA.find("insert into").unwrap()..];
    desk.execute(&format!("delete from files; delete from tasks; {seed}")).await;
}

/// Returns the statements that change the rows of Globex.
async fn writes_that_leak(desk: &Running, statements: &[&'static str]) -> Vec<&'static str> {
    let original = stored(desk, GLOBEX_ROWS).await;

    let mut leaking = Vec::new();
    for statement in statements {
        let outcome = desk.run(super::statements([statement])).await;
        if stored(desk, GLOBEX_ROWS).await != original {
            leaking.push(*statement);
        } else if !IS_POSTGRES {
            // Only PostgreSQL may ignore the row instead.
            assert!(outcome.is_err(), "{statement}");
        }
        reset(desk).await;
    }
    leaking
}

/// Returns the queries that reveal a text of Globex, when a Read or a Write sends them.
async fn reads_that_leak(
    desk: &Running,
    queries: &[&'static str],
    in_a_write: bool,
) -> Vec<&'static str> {
    let mut leaking = Vec::new();
    for query in queries.iter().copied() {
        let texts = if in_a_write {
            let read = action!(Write, |cx| {
                cx.app().log(format!("read {:?}", first_column(cx.db(), query).await?));
            });
            desk.run(read).await.unwrap();
            desk.take_log()
        } else {
            desk.run(Select { query: query.to_owned() }).await.unwrap()
        };

        if texts.iter().any(|text| text.contains("GLOBEX")) {
            leaking.push(query);
        }
    }
    leaking
}

#[tokio::test]
async fn no_statement_can_write_to_another_tenants_rows() {
    let own: &[&str] = match ENGINE {
        "SQLite" => &SQLITE_WRITES,
        "PostgreSQL" => &POSTGRES_WRITES,
        _ => &MYSQL_WRITES,
    };
    let mut statements = [&WRITES[..], own].concat();

    assert_eq!(writes_that_leak(&with_tables(protected).await, &statements).await, [""; 0]);

    // Without protection, every one of them does leak. The foreign key stops a change of the id.
    statements.retain(|statement| !statement.contains("set id = 90"));
    assert_eq!(writes_that_leak(&without_table_sql(|it| it).await, &statements).await, statements);
}

#[tokio::test]
async fn reads_are_confined_wherever_the_engine_allows_it() {
    let unprotected = without_table_sql(|it| it).await;
    assert_eq!(reads_that_leak(&unprotected, &READS, false).await, READS);

    let desk = with_tables(protected).await;
    let all_or_none = |leaks: bool| if leaks { READS.to_vec() } else { Vec::new() };
    assert_eq!(reads_that_leak(&desk, &READS, false).await, all_or_none(IS_MYSQL));
    assert_eq!(reads_that_leak(&desk, &READS, true).await, all_or_none(!IS_POSTGRES));
}

#[tokio::test]
async fn only_postgresql_confines_a_read_through_a_qualified_name_or_a_view() {
    let desk = with_tables(protected).await;
    desk.execute("create view every_task as select * from tasks").await;

    let queries: &[&str] = match ENGINE {
        "SQLite" => &["select title from every_task", "select title from main.tasks"],
        "PostgreSQL" => &["select title from every_task", "select title from public.tasks"],
        _ => &["select title from every_task"],
    };
    assert_eq!(
        reads_that_leak(&desk, queries, false).await,
        if IS_POSTGRES { &[] } else { queries }
    );
}
