//! Tests the SQL that SeaQuery and SeaORM generate, with bound values and with inlined values.

use sea_orm::{
    ColumnTrait, DbBackend, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
};
use sea_query::{
    Asterisk, CommonTableExpression, Expr, ExprTrait, Func, LikeExpr, LockBehavior, LockType,
    NullOrdering, OnConflict, Order, Query, SelectStatement, UnionType, WindowStatement,
    WithClause,
};

use crate::*;

mod note {
    use sea_orm::entity::prelude::*;

    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "notes")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub title: String,
        pub delete: bool,
        pub update_count: i32,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

const BACKENDS: [(Dialect, DbBackend); 3] =
    [(Sqlite, DbBackend::Sqlite), (Postgres, DbBackend::Postgres), (MySql, DbBackend::MySql)];

#[track_caller]
fn passes_as(start: &str, statement: &impl sea_orm::StatementBuilder) {
    for (dialect, backend) in BACKENDS {
        let built = backend.build(statement);
        expect(start, &[dialect], &[&built.sql, &built.to_string()]);
    }
}

fn notes() -> SelectStatement {
    Query::select().columns(["delete", "into", "it's \"a\" `b`;"]).from(("app", "notes")).take()
}

#[test]
fn the_reads_that_sea_query_builds_pass() {
    let title = || Expr::col("title");
    for select in [
        notes().and_where(title().like(LikeExpr::new(r"50\%").escape('\\'))).take(),
        notes().and_where(title().is_in(["a; DELETE", "-- /* # $$ [", "\\", "\n"])).take(),
        notes().and_where(Expr::exists(notes())).and_where(title().in_subquery(notes())).take(),
        notes().expr(Expr::val(vec![0_u8, 39, 255])).expr(Expr::val(-1.5e30)).take(),
        notes().expr(Func::cust("replace").args([title(), "a".into(), "b".into()])).take(),
        notes().expr_as(Expr::case(title().is_null(), 1).finally(2), "update").take(),
        notes().expr(title().cast_as("text")).expr(Func::count(Expr::col(Asterisk))).take(),
        notes().expr_window_as(title().max(), WindowStatement::partition_by("id"), "n").take(),
        notes().left_join("set", title().equals(("set", "title"))).group_by_col("id").take(),
        notes().order_by_with_nulls("id", Order::Desc, NullOrdering::Last).limit(5).take(),
        notes().union(UnionType::All, notes()).union(UnionType::Except, notes()).take(),
        notes().lock_with_behavior(LockType::Update, LockBehavior::SkipLocked).take(),
        Query::select().column(Asterisk).from_values([(1, "a"), (2, "b")], "v").take(),
    ] {
        passes_as("reads", &select);
        let cte = CommonTableExpression::new().table_name("a").query(select).to_owned();
        passes_as("reads", &notes().with(WithClause::new().recursive(true).cte(cte).to_owned()));
    }
}

#[test]
fn the_reads_that_sea_orm_builds_pass() {
    use note::{Column, Entity};
    let to_itself = || Entity::belongs_to(Entity).from(Column::Id).to(Column::UpdateCount).into();
    for select in [
        Entity::find_by_id(1).lock_exclusive(),
        Entity::find().filter(Column::Title.contains("delete; me")).lock_shared(),
        Entity::find().filter(Column::Id.between(1, 9)).order_by_desc(Column::Delete),
        Entity::find().filter(Column::Id.is_in::<i32, _>([])).distinct().limit(10).offset(20),
        Entity::find().select_only().column_as(Column::Id.count(), "n").group_by(Column::Delete),
        Entity::find().join_as(sea_orm::JoinType::LeftJoin, to_itself(), "parent"),
    ] {
        passes_as("reads", &select.into_query());
    }
}

#[test]
fn the_changes_that_sea_query_builds_pass_for_a_listed_table_alone() {
    for (table, start) in [("cache", "reads (and changes"), ("notes", "writes notes")] {
        let mut insert = Query::insert();
        insert.into_table(table).columns(["k", "v"]).values_panic([1.into(), "a".into()]);
        insert.on_conflict(OnConflict::column("k").update_column("v").to_owned());
        passes_as(start, insert.returning_all());
        passes_as(start, Query::update().table(table).value("v", "b"));
        passes_as(start, Query::delete().from_table(table).and_where(Expr::col("k").lt(2)));
    }
}

/// SeaQuery inlines the value as `'it\'s'`. A server with `NO_BACKSLASH_ESCAPES` would end that
/// string early.
#[test]
fn an_apostrophe_passes_unless_it_is_inlined_for_mysql() {
    for (dialect, backend) in BACKENDS {
        let built = backend.build(Query::select().expr(Expr::val("it's")));
        expect("reads", &[dialect], &[&built.sql]);
        let inlined = if dialect == MySql { "unchecked" } else { "reads" };
        expect(inlined, &[dialect], &[&built.to_string()]);
    }
}
