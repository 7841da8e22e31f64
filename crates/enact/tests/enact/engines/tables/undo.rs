//! Tests when an entry can be undone, by whom, and that undo never applies in part.

use enact::history::TrackedTable;
use enact::{CallErrorKind, EffectKind, Grants};
use serde_json::json;

use super::*;

const RENAME_ONE: &str = "update tasks set title = 'first' where id = 1";
const ORIGINAL: [&str; 3] = ["one", "two", "three"];

/// Undo anyone's call.
#[enact::action(authorize = anyone)]
async fn undo_any(cx: &Cx<Desk, Write>, entry: i64) -> Result<Undone> {
    cx.undo().of_any_user().entry(entry).await
}

/// Delete a file, which only an editor may do.
#[enact::action(authorize = |cx| allow_if(cx.membership()? == "editor"))]
async fn delete_file(cx: &Cx<Desk, Destructive>) -> Result<()> {
    raw(cx, "delete from files where id = 1").await
}

async fn desk() -> Running {
    with_tables(|builder| tracked(protected(builder)).add::<UndoAny>().add::<DeleteFile>()).await
}

async fn files(desk: &Running) -> Vec<String> {
    stored(desk, "select name from files where id < 9 order by id").await
}

#[tokio::test]
async fn undo_is_a_journalled_call_that_can_be_undone_in_turn() {
    let desk = desk().await;
    let entry = change(
        &desk,
        [
            RENAME_ONE,
            "delete from files where id = 2",
            "insert into tasks (id, team_id, title) values (4, 1, 'four')",
            "insert into files values (4, 4, 'c.txt')",
        ],
    )
    .await;

    let undone = undo(&desk, entry).await.unwrap();
    assert_eq!((undone.entries, undone.rows), (vec![entry], 4));
    assert_eq!(titles(&desk).await, ORIGINAL);
    assert_eq!(files(&desk).await, ["a.txt", "b.txt"]);
    assert_eq!(desk.journal().await, ["execute completed", "undo-entry completed"]);
    assert!(changes_of(&desk, entry).await[0].is_undone());
    assert_refused(undo(&desk, entry).await, "enact-already-undone", "already");

    // On MySQL, nothing shows whether deleting the new task has cascaded.
    let redone = undo(&desk, latest_entry(&desk).await).await;
    if IS_MYSQL {
        return assert_refused(redone, "enact-cannot-undo", "files");
    }
    assert_eq!(titles(&desk).await, ["first", "two", "three", "four"]);
}

#[tokio::test]
async fn a_cascade_is_undone_only_if_it_was_recorded() {
    let desk = desk().await;
    let undone = undo(&desk, change(&desk, ["delete from tasks where id = 1"]).await).await;
    if IS_MYSQL {
        assert_refused(undone, "enact-cannot-undo", "rows of files");
    } else {
        assert_eq!(undone.unwrap().rows, 3);
        assert_eq!(files(&desk).await, ["a.txt", "b.txt"]);
    }

    let desk = with_tables(Builder::track::<Task>).await;
    let entry = change(&desk, ["delete from tasks where id = 1"]).await;
    assert_refused(undo(&desk, entry).await, "enact-cannot-undo", "rows of files");
}

#[tokio::test]
async fn undo_names_the_rows_that_have_changed_since_and_changes_nothing() {
    let desk = desk().await;
    let entry = change(
        &desk,
        [
            "update tasks set title = concat(title, '!') where team_id = 1",
            "delete from files where id = 2",
        ],
    )
    .await;
    desk.execute(
        "update tasks set title = 'TWO!' where id = 2; delete from tasks where id = 3;
         insert into files values (2, 2, 'new.txt')",
    )
    .await;

    let response = desk.signed_in(EDITOR, crate::requests::post("/teams/acme/actions/undo-entry"));
    let response = response.json(json!({ "entry": entry })).to(&desk.router).await;
    assert_eq!(response.code(), (409, "enact-undo-conflict"));

    let error = undo(&desk, entry).await.unwrap_err();
    assert!(error.message().ends_with("tasks 2; tasks 3; files 2."), "{}", error.message());
    assert_eq!(error.details().unwrap()["rows"][0], json!({ "table": "tasks", "key": "2" }));
    assert_eq!(titles(&desk).await, ["one!", "TWO!"]);
}

#[tokio::test]
async fn undo_refuses_if_other_rows_now_stand_in_the_way() {
    let desk = desk().await;

    // Deleting the new task would cascade to a file that another call has attached.
    let added =
        change(&desk, ["insert into tasks (id, team_id, title) values (4, 1, 'four')", RENAME_ONE])
            .await;
    let attached = change(&desk, ["insert into files values (4, 4, 'later.txt')"]).await;
    assert_refused(undo(&desk, added).await, "enact-undo-conflict", "are tasks 4.");
    assert_eq!(titles(&desk).await, ["first", "two", "three", "four"]);

    // The old title is unique, and has been taken.
    undo(&desk, attached).await.unwrap();
    let taken = change(&desk, ["update tasks set title = 'one' where id = 2"]).await;
    assert_refused(undo(&desk, added).await, "enact-undo-conflict", "are tasks 1.");

    undo(&desk, taken).await.unwrap();
    undo(&desk, added).await.unwrap();
    assert_eq!(titles(&desk).await, ORIGINAL);

    // The deleted file's task is gone.
    let detached = change(&desk, ["delete from files where id = 1"]).await;
    change(&desk, ["delete from tasks where id = 1"]).await;
    assert_refused(undo(&desk, detached).await, "enact-undo-conflict", "are files 1.");
}

#[tokio::test]
async fn a_refused_undo_leaves_nothing_behind_even_if_the_handler_goes_on() {
    let desk = desk().await;
    let entry =
        change(&desk, ["insert into tasks (id, team_id, title) values (4, 1, 'four')", RENAME_ONE])
            .await;
    desk.execute("insert into files values (4, 4, 'later.txt')").await;

    desk.run(action!(Write, |cx| {
        cx.undo().entry(entry).await.unwrap_err();
    }))
    .await
    .unwrap();
    assert_eq!(titles(&desk).await, ["first", "two", "three", "four"]);
}

#[tokio::test]
async fn a_call_with_an_effect_that_cannot_be_taken_back_is_refused() {
    let desk = desk().await;
    let assert_latest_is_refused = async |reason: &str| {
        assert_refused(undo(&desk, latest_entry(&desk).await).await, "enact-cannot-undo", reason);
        desk.execute("update tasks set title = 'one' where id = 1").await;
    };

    change(&desk, [RENAME_ONE, "update counters set total = 1"]).await;
    assert_latest_is_refused("rows of counters").await;

    let nested = action!(Write, |cx| {
        raw(cx, RENAME_ONE).await?;
        cx.run(AddNote::of("nested")).await?;
    });
    desk.run(nested).await.unwrap();
    assert_latest_is_refused("rows of notes").await;

    change(&desk, ["update tasks set title = 'first', api_token = 'new' where id = 1"]).await;
    assert_latest_is_refused("earlier values of tasks 1").await;

    desk.run(action!(External, |cx| {
        raw(cx, RENAME_ONE).await?;
    }))
    .await
    .unwrap();
    assert_latest_is_refused("outside the database").await;

    let unseen = action!(Write, |cx| {
        raw(cx, RENAME_ONE).await?;
        cx.with_connection(async |_| Ok(())).await?;
    });
    desk.run(unseen).await.unwrap();
    assert_latest_is_refused("data that is not in the history").await;

    let elsewhere = action!(Write, |cx| {
        raw(cx, RENAME_ONE).await?;
        cx.run_as(in_globex(), statements(["update files set name = 'x' where id = 9"])).await?;
    });
    desk.run(elsewhere).await.unwrap();
    assert_latest_is_refused("belongs elsewhere").await;

    let spawning = action!(Write, |cx| {
        raw(cx, RENAME_ONE).await?;
        cx.spawn(async |_| {});
    });
    desk.run(spawning).await.unwrap();
    assert_latest_is_refused("data that is not in the history").await;

    change(&desk, ["delete from files where id = 1"]).await;
    desk.execute("alter table files add column size bigint").await;
    assert_latest_is_refused("earlier values of files 1").await;
}

#[tokio::test]
async fn a_secret_stops_undo_only_if_its_value_would_be_lost() {
    let desk = with_tables(|builder| {
        builder.track_table(TrackedTable::of::<File>().exclude(["name"])).track::<Task>()
    })
    .await;
    desk.execute(
        "update tasks set api_token = 'kept' where id = 1; insert into files values (3, 1, null)",
    )
    .await;

    undo(&desk, change(&desk, [RENAME_ONE, "delete from files where id = 3"]).await).await.unwrap();
    assert_eq!(stored(&desk, "select api_token from tasks where title = 'one'").await, ["kept"]);

    let entry = change(&desk, ["delete from files where id = 1"]).await;
    assert_refused(undo(&desk, entry).await, "enact-cannot-undo", "earlier values of files 1");
}

#[tokio::test]
async fn an_effect_that_was_rolled_back_does_not_stop_undo() {
    let desk = desk().await;
    let call = action!(Write, |cx| {
        raw(cx, RENAME_ONE).await?;
        cx.run(AddNote::of("refuse")).await.unwrap_err();
    });
    desk.run(call).await.unwrap();

    undo(&desk, latest_entry(&desk).await).await.unwrap();
    assert_eq!(titles(&desk).await, ORIGINAL);
}

#[tokio::test]
async fn undo_cancels_jobs_unless_one_has_started() {
    let desk = desk().await;
    let queue_and_rename = async || {
        let call = action!(Write, |cx| {
            cx.queue(AddNote::of("from a job")).await?;
            raw(cx, RENAME_ONE).await?;
        });
        desk.run(call).await.unwrap();
        latest_entry(&desk).await
    };

    assert_eq!(undo(&desk, queue_and_rename().await).await.unwrap().jobs, 1);
    desk.drain().await;
    desk.assert_notes([]).await;

    // Undoing that undo could not queue the job again.
    let redone = undo(&desk, latest_entry(&desk).await).await;
    assert_refused(redone, "enact-cannot-undo", "background jobs");

    let entry = queue_and_rename().await;
    desk.execute("update enact_jobs set claims = 1").await;
    assert_refused(undo(&desk, entry).await, "enact-cannot-undo", "already started");

    desk.drain().await;
    assert_refused(undo(&desk, entry).await, "enact-cannot-undo", "already started");
    assert_eq!(titles(&desk).await[0], "first");
}

#[tokio::test]
async fn only_a_caller_who_may_run_the_action_can_undo_it() {
    let desk = desk().await;
    let viewer = || Caller::session(VIEWER).in_tenant(ACME);
    let outcome = async |caller, entry| {
        desk.actions().run(caller, UndoAny { entry }).await.map(drop).map_err(|error| error.kind())
    };

    let renamed = change(&desk, [RENAME_ONE]).await;
    let as_own = desk.actions().run(viewer(), UndoEntry { entry: renamed }).await;
    assert_eq!(as_own.unwrap_err().kind(), CallErrorKind::NotFound);
    assert_eq!(outcome(in_globex(), renamed).await, Err(CallErrorKind::NotFound));
    assert_eq!(outcome(editor(), renamed + 100).await, Err(CallErrorKind::NotFound));
    assert_eq!(outcome(viewer(), renamed).await, Ok(()));

    desk.run(DeleteFile).await.unwrap();
    let deleted = latest_entry(&desk).await;
    let may_only_write = Caller::token(EDITOR, Grants::of([EffectKind::Write])).in_tenant(ACME);
    assert_eq!(outcome(viewer(), deleted).await, Err(CallErrorKind::Denied));
    assert_eq!(outcome(may_only_write, deleted).await, Err(CallErrorKind::NotFound));
    assert_eq!(outcome(editor(), deleted).await, Ok(()));

    // Undoing that undo would delete the file again.
    assert_eq!(outcome(viewer(), latest_entry(&desk).await).await, Err(CallErrorKind::Denied));
    assert_eq!(files(&desk).await, ["a.txt", "b.txt"]);
}

#[tokio::test]
async fn a_nested_call_is_undone_only_with_its_outer_call() {
    let desk = desk().await;
    desk.run(action!(Write, |cx| {
        cx.run(statements([RENAME_ONE])).await?;
    }))
    .await
    .unwrap();
    let outer = latest_entry(&desk).await;

    assert_refused(undo(&desk, outer - 1).await, "enact-nothing-to-undo", "no recorded change");
    undo(&desk, outer).await.unwrap();
    assert_eq!(titles(&desk).await, ORIGINAL);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_several_undos_at_once_exactly_one_succeeds() {
    let desk = desk().await;
    let entry = change(&desk, [RENAME_ONE, "delete from files where task_id = 1"]).await;

    let outcomes = futures_util::future::join_all((0..5).map(|_| undo(&desk, entry))).await;
    let mut codes: Vec<_> =
        outcomes.iter().map(|it| it.as_ref().map_or_else(CallError::code, |_| "")).collect();
    codes.sort_unstable();

    assert_eq!(
        codes,
        [
            "",
            "enact-already-undone",
            "enact-already-undone",
            "enact-already-undone",
            "enact-already-undone"
        ]
    );
    assert_eq!(files(&desk).await, ["a.txt", "b.txt"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn undo_waits_for_an_open_edit_and_then_refuses() {
    let desk = desk().await;
    let entry = change(&desk, [RENAME_ONE]).await;

    let mut edit = desk.pool().begin().await.unwrap();
    sqlx::raw_sql("update tasks set title = 'edited' where id = 1")
        .execute(&mut *edit)
        .await
        .unwrap();
    let commit_later = async {
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        edit.commit().await.unwrap();
    };

    let (undone, ()) = tokio::join!(undo(&desk, entry), commit_later);
    assert_refused(undone, "enact-undo-conflict", "tasks 1");
    assert_eq!(titles(&desk).await[0], "edited");
}

#[tokio::test]
async fn a_count_that_a_trigger_keeps_is_right_after_undo() {
    let desk =
        with_tables(|it| tracked(it).track_table(TrackedTable::named("counters", ["id"]))).await;
    for (event, sign) in [("insert", "+"), ("delete", "-")] {
        let count = format!("update counters set total = total {sign} 1");
        let trigger = format!("create trigger count_{event} after {event} on files for each row");
        desk.execute(&match ENGINE {
            "PostgreSQL" => format!(
                "create function count_{event}() returns trigger language plpgsql as \
                 'begin {count}; return null; end'; {trigger} execute function count_{event}()"
            ),
            _ => format!("{trigger} begin {count}; end"),
        })
        .await;
    }

    for statement in
        ["insert into files values (3, 1, 'c'), (4, 1, 'd')", "delete from files where id < 9"]
    {
        undo(&desk, change(&desk, [statement]).await).await.unwrap();
        assert_eq!(
            stored(&desk, "select concat(total, '') from counters").await,
            ["0"],
            "{statement}"
        );
    }
}

#[tokio::test]
async fn on_postgresql_a_value_that_json_cannot_hold_is_refused_and_never_restored_wrongly() {
    if !IS_POSTGRES {
        return;
    }

    let desk = desk().await;
    desk.execute(
        "alter table files add column meta json; update files set meta = '{ \"b\":1,  \"a\":2}';
                  update files set meta = 'null' where id = 2",
    )
    .await;

    undo(&desk, change(&desk, ["update files set name = 'x' where id < 9"]).await).await.unwrap();
    for statement in ["update files set meta = '1' where id = 1", "delete from files where id = 2"]
    {
        let entry = change(&desk, [statement]).await;
        assert_refused(undo(&desk, entry).await, "enact-cannot-undo", "earlier values of files");
    }

    // The row's copy is the same before and after, because both kinds of null become `null`.
    desk.execute("alter table tasks add column extra jsonb").await;
    let entry = change(&desk, ["update tasks set extra = 'null' where id = 1"]).await;
    assert_refused(undo(&desk, entry).await, "enact-cannot-undo", "earlier values of tasks");
}

#[tokio::test]
async fn on_postgresql_a_column_that_cannot_be_read_back_from_json_stops_only_its_own_undo() {
    if !IS_POSTGRES {
        return;
    }

    // PostgreSQL fails if it reads the JSON of `meta` or of an `hstore` back, or reads null for `secret`.
    let desk = desk().await;
    desk.execute(
        r#"create extension hstore;
           create domain "Required" as jsonb not null;
           alter table files add column meta "Required" default 'null',
               add column labels hstore default 'size => large',
               add column earlier_labels hstore[] default array['size => small'::hstore],
               add column secret "Required" default '1', add column code char(3) default 'abc'"#,
    )
    .await;

    let rename = "update files set name = 'x', code = 'xyz' where id = 1";
    undo(&desk, change(&desk, [rename]).await).await.unwrap();
    assert_eq!(stored(&desk, "select name || code from files where id = 1").await, ["a.txtabc"]);

    let entry = change(&desk, [rename]).await;
    desk.execute("update files set labels = 'size => small' where id = 1").await;
    assert_refused(undo(&desk, entry).await, "enact-undo-conflict", "files 1");

    for statement in ["update files set labels = '' where id = 2", "delete from files where id = 2"]
    {
        let entry = change(&desk, [statement]).await;
        assert_refused(undo(&desk, entry).await, "enact-cannot-undo", "earlier values of files 2");
    }
}

crate::scripted_action!(Final: Write, |action| action.forbid_undo());

#[tokio::test]
async fn an_action_can_forbid_undo_even_when_it_is_nested() {
    let desk = with_tables(|builder| tracked(builder).add::<Final>()).await;
    let outer = action!(Write, |cx| {
        cx.run(Final(action!(Write, |cx| {
            raw(cx, RENAME_ONE).await?;
        })))
        .await?;
    });
    desk.run(outer).await.unwrap();

    assert_refused(undo(&desk, latest_entry(&desk).await).await, "enact-cannot-undo", "This kind");
}

#[tokio::test]
async fn undo_leaves_alone_a_row_whose_parent_has_moved_to_another_tenant() {
    let desk = with_tables(tracked).await;
    let renamed = change(&desk, ["update files set name = 'new' where id = 1"]).await;
    let deleted = change(&desk, ["delete from files where id = 2"]).await;
    desk.execute("update tasks set team_id = 2 where id = 1").await;

    assert_refused(undo(&desk, renamed).await, "enact-undo-conflict", "files 1");
    assert_refused(undo(&desk, deleted).await, "enact-undo-conflict", "files 2");
    assert_eq!(files(&desk).await, ["new"]);
}

#[tokio::test]
async fn on_sqlite_undo_does_not_replace_a_row_that_is_in_the_way() {
    if !IS_SQLITE {
        return;
    }

    let desk = without_table_sql(|it| it.track_table(TrackedTable::named("tags", ["id"]))).await;
    desk.execute(
        "create table tags (id bigint primary key, name text unique on conflict replace);
         insert into tags values (1, 'a'), (2, 'b')",
    )
    .await;

    let deleted = change(&desk, ["delete from tags where id = 1"]).await;
    let renamed = change(&desk, ["update tags set name = 'c' where id = 2"]).await;
    desk.execute("insert into tags values (3, 'a'), (4, 'b')").await;

    assert_refused(undo(&desk, deleted).await, "enact-undo-conflict", "tags 1");
    assert_refused(undo(&desk, renamed).await, "enact-undo-conflict", "tags 2");
    assert_eq!(stored(&desk, "select name from tags order by id").await, ["c", "a", "b"]);
}

#[tokio::test]
async fn a_row_that_a_trigger_completes_after_its_insert_is_undone() {
    // A trigger on MySQL cannot write to its own table.
    if IS_MYSQL {
        return;
    }

    let desk = desk().await;
    let complete = "update files set name = 'completed' where id = new.id";
    let trigger = "create trigger assign_name after insert on files for each row";
    desk.execute(&match ENGINE {
        "PostgreSQL" => format!(
            "create function assign_name() returns trigger language plpgsql as \
             $$ begin {complete}; return null; end $$; {trigger} execute function assign_name()"
        ),
        _ => format!("{trigger} begin {complete}; end"),
    })
    .await;

    let entry = change(&desk, ["insert into files values (3, 1, null)"]).await;
    assert_eq!(changes_of(&desk, entry).await[1].after().unwrap()["name"], "completed");

    undo(&desk, entry).await.unwrap();
    assert_eq!(files(&desk).await, ["a.txt", "b.txt"]);
}

crate::scripted_action!(OnMyAccount: Write, |action| action.account_level());

#[tokio::test]
async fn nobody_can_undo_what_another_user_did_to_their_own_account() {
    let desk = with_tables(|builder| tracked(builder).add::<OnMyAccount>()).await;
    let rename = action!(Write, |cx| {
        raw(cx, RENAME_ONE).await?;
    });
    desk.actions().run(Caller::session(EDITOR), OnMyAccount(rename)).await.unwrap();
    let entry = latest_entry(&desk).await;

    for (user, first_title) in [(VIEWER, "first"), (EDITOR, "one")] {
        let undo_it = action!(Write, |cx| {
            cx.undo().of_any_user().entry(entry).await?;
        });
        desk.actions().run(Caller::session(user), OnMyAccount(undo_it)).await.ok();
        assert_eq!(titles(&desk).await[0], first_title);
    }
}

/// Rename the first task, which sometimes needs a second person.
#[enact::action(second_approval, authorize = anyone)]
async fn rename_with_care(cx: &Cx<Desk, Write>) -> Result<()> {
    raw(cx, RENAME_ONE).await
}

impl Confirm<Desk> for RenameWithCare {
    async fn card(&self, _: &Cx<Desk>) -> Result<Card> {
        Ok(Card::new("Rename the task?"))
    }
}

impl SecondApproval<Desk> for RenameWithCare {
    async fn is_required(&self, _: &Cx<Desk>) -> Result<bool> {
        Ok(false)
    }

    async fn may_approve(&self, _: &Cx<Desk>, _: Option<&User>) -> Result<bool> {
        Ok(true)
    }
}

#[tokio::test]
async fn an_action_that_can_need_a_second_person_is_final() {
    let desk = with_tables(|builder| tracked(builder).add::<RenameWithCare>()).await;
    desk.run(RenameWithCare).await.unwrap();

    let undone = undo(&desk, latest_entry(&desk).await).await;
    assert_refused(undone, "enact-cannot-undo", "This kind of change");
}
