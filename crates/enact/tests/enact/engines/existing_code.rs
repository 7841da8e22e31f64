//! Tests Enact with an app's existing code: functions that take a connection, SeaORM, and a `begin`
//! hook.

use enact::prelude::*;
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, Set};
use sqlx::Connection as _;

use super::Engine;
use super::desk::*;
use crate::action;

type Connection = <Engine as sqlx::Database>::Connection;

/// A function that was written without Enact, and opens its own transaction.
async fn old_code(connection: &mut Connection, words: &str) -> Result<()> {
    let mut own = connection.begin().await?;
    sqlx::query(sql("insert into notes values (1, $1)")).bind(words).execute(&mut *own).await?;
    Ok(own.commit().await?)
}

#[tokio::test]
async fn a_lent_connection_is_in_the_calls_transaction() {
    let desk = start().await;
    let write = |words: &'static str, allowed: bool| {
        action!(Write, |cx| {
            cx.with_connection(async |connection| old_code(connection, words).await).await?;
            assert!(cx.run(ListNotes).await?.contains(&words.to_owned()));
            allow_if(allowed)?;
        })
    };
    desk.run(write("undone", false)).await.unwrap_err();
    desk.run(write("kept", true)).await.unwrap();
    let external = action!(External, |cx| {
        cx.with_connection(async |connection| old_code(connection, "short").await).await?;
    });
    desk.run(external).await.unwrap();
    desk.assert_notes(["kept", "short"]).await;
}

#[tokio::test]
async fn a_read_leaves_nothing_behind_on_a_lent_connection() {
    let desk = start().await;
    let read = || {
        action!(Read, |cx| {
            cx.with_unguarded_connection(async |connection| old_code(connection, "sly").await)
                .await?;
        })
    };
    assert_eq!(desk.run(read()).await.unwrap_err().code(), "failed");
    desk.run(action!(Write, |cx| {
        cx.run(read()).await.ok();
    }))
    .await
    .unwrap();
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_call_whose_borrower_rolls_the_transaction_back_does_not_go_on_without_it() {
    let desk = start().await;
    let write = action!(Write, |cx| {
        note(cx, "before").await?;
        let roll_back = cx.with_connection(async |connection| {
            Ok(sqlx::raw_sql("rollback").execute(connection).await.map(drop)?)
        });
        roll_back.await.ok();
        note(cx, "after").await.ok();
    });
    desk.run(write).await.unwrap_err();
    desk.run(AddNote::of("next")).await.unwrap();
    desk.assert_notes(["next"]).await;
}

mod note {
    use sea_orm::entity::prelude::*;

    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "notes")]
    pub struct Model {
        pub team_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub words: String,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

#[tokio::test]
async fn sea_orm_runs_on_the_calls_handle_and_through_the_guard() {
    let desk = start().await;
    let write = action!(Write, |cx| {
        note::ActiveModel { team_id: Set(ACME), words: Set("it's".into()) }.insert(cx.db()).await?;
    });
    desk.run(write).await.unwrap();
    let read = action!(Read, |cx| {
        let found = || note::Entity::find().filter(note::Column::Words.contains("t's"));
        assert_eq!(found().all(cx.db()).await?[0].words, "it's");
        assert_eq!(found().count(cx.db()).await?, 1);
    });
    desk.run(read).await.unwrap();
    let sly = action!(Read, |cx| {
        note::Entity::delete_many().exec(cx.db()).await.ok();
    });
    assert_cause(desk.run(sly).await, "writes notes");
    desk.assert_notes(["it's"]).await;
}

#[tokio::test]
async fn the_begin_hook_runs_once_in_each_transaction_of_a_call() {
    let desk = start_on(|database| database.reads_may_write("notes"), |it| it).await;
    desk.actions().app().on_begin("select {user}, {team}");
    let begun = || desk.take_log().iter().filter(|line| *line == "begin 1 1").count();

    desk.run(ListNotes).await.unwrap();
    assert_eq!(begun(), 1);
    // Each of the remaining calls has one transaction for its checks, and another for its work.
    desk.run(AddNote { project: Some(Id::new(10)), ..AddNote::of("write") }).await.unwrap();
    assert_eq!(begun(), 2);
    desk.run(action!(Read, |cx| {
        note(cx, "cache").await?;
    }))
    .await
    .unwrap();
    assert_eq!(begun(), 2);
    let external = action!(External, |cx| {
        note(cx, "one").await?;
        cx.spawn(async |cx| note(&cx, "two").await).await??;
    });
    desk.run(external).await.unwrap();
    assert_eq!(begun(), 3);
}

#[tokio::test]
async fn nothing_runs_when_the_begin_hook_fails() {
    let desk = start().await;
    desk.actions().app().on_begin("select * from no_such_table");
    assert_cause(desk.run(AddNote::of("unprotected")).await, "`begin` hook failed");
    desk.assert_notes([]).await;
}
