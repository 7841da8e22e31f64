//! Steps 6 to 10: from what the caller sent to what the action made of it.

use std::collections::{BTreeMap, BTreeSet};

use sea_query::ExprTrait;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::admit::{Authorized, Visit};
use super::not_found;
use crate::kernel::app::App;
use crate::kernel::catalog::Entry;
use crate::kernel::catalog::code::{Handled, Parsed, Translation};
use crate::kernel::cx::Cx;
use crate::kernel::id::{self, Seen};
use crate::schema::input::{self, Input, InputSchema};
use crate::storage::db::Db;
use crate::storage::engine::Calls;
use crate::words::call_error::Stop;
use crate::words::error::{Error, Result, Verdict};
use crate::words::limits::Limits;
use crate::words::sentence::Sentence;
use crate::words::unreadable::Unreadable;
use crate::words::violation::Flaw;

/// What every step from here on works with.
struct Work<'e, A: App> {
    entry: &'e Entry<A>,
    cx: Cx<A>,
    fixed: Vec<(String, String)>,
    limits: Limits,
    /// The keys that were looked up, for each table.
    records: BTreeMap<&'static str, BTreeSet<String>>,
}

enum Typed<A: App> {
    Own(Box<dyn Parsed<A>>),
    FromModel(Box<dyn Translation<A>>),
}

pub(super) struct Valid<'e, A: App>(Work<'e, A>, Typed<A>, Vec<Seen>);
pub(super) struct Found<'e, A: App>(Work<'e, A>, Box<dyn Parsed<A>>);
pub(super) struct WithinRules<'e, A: App>(Work<'e, A>, Box<dyn Parsed<A>>);
pub(super) struct Allowed<'e, A: App>(Work<'e, A>, Box<dyn Parsed<A>>);

/// Steps 6 and 7, against the schema that this caller was offered. For a `keyed` call, it also
/// gives the input's digest.
pub(super) fn cut_and_validate<'e, A: App>(
    authorized: Authorized<'e, A>,
    visit: &Visit<A>,
    input: Result<Input, Unreadable>,
    fixed: Vec<(String, String)>,
    keyed: bool,
) -> Result<(Valid<'e, A>, Option<String>)> {
    let (entry, cx) = authorized.into_parts();
    let work = Work { entry, cx, fixed, limits: visit.runtime.limits, records: BTreeMap::new() };
    let translate = entry.translate.filter(|_| visit.door.is_for_models());
    let normalize = if translate.is_some() { |_: &mut _| {} } else { entry.code.normalize };
    let valid =
        work.admit(entry.schema_at(&visit.door), input.map_err(Stop::Unreadable)?, normalize)?;
    let digest = keyed.then(|| valid.digest());
    let (typed, ids) = work.parse(|| match translate {
        Some(translate) => translate(valid).map(Typed::FromModel),
        None => (entry.code.parse)(valid).map(Typed::Own),
    })?;
    Ok((Valid(work, typed, ids), digest))
}

impl<'e, A: App> Valid<'e, A> {
    /// Step 8. A model's own input type is then translated, and the result takes steps 6 to 8.
    pub(super) async fn look_up_ids(self, db: Db<A::Db>) -> Result<Found<'e, A>> {
        let Self(mut work, typed, ids) = self;
        work.cx = work.cx.with_db(db);
        work.look_up(ids).await?;
        let parsed = match typed {
            Typed::Own(parsed) => parsed,
            Typed::FromModel(translation) => {
                let Entry { input: schema, code, .. } = work.entry;
                let input = work.cx.around(translation.run(&work.cx)).await?;
                let valid = work.admit(schema, input, code.normalize)?;
                let (parsed, ids) = work.parse(|| (code.parse)(valid))?;
                work.look_up(ids).await?;
                parsed
            }
        };
        Ok(Found(work, parsed))
    }
}

impl<'e, A: App> Found<'e, A> {
    /// Step 9, first half.
    pub(super) async fn rules(self) -> Result<WithinRules<'e, A>> {
        let Self(work, parsed) = self;
        let mut flaws = Vec::new();
        for rule in work.cx.around(async { parsed.rules(&work.cx).await }).await? {
            if flaws.len() < work.limits.violations && !rule.holds(&work.cx).await? {
                let path = rule.field.split('.').map(str::to_owned).collect();
                flaws.push(Flaw::new(path, rule.name(), rule.sentence));
            }
        }
        if flaws.is_empty() {
            Ok(WithinRules(work, parsed))
        } else {
            Err(Stop::Invalid(flaws).into())
        }
    }
}

impl<'e, A: App> WithinRules<'e, A> {
    /// Step 9, second half.
    pub(super) async fn authorize_input(self) -> Result<Allowed<'e, A>> {
        let Self(work, parsed) = self;
        let is_unwritten = |error: &Error| error.downcast_ref() == Some(&Verdict::Unwritten);
        match work.cx.around(async { parsed.authorize_input(&work.cx).await }).await {
            Err(error) if !is_unwritten(&error) || work.entry.declared.authorizes_input => {
                Err(error)
            }
            _ => Ok(Allowed(work, parsed)),
        }
    }
}

impl<A: App> Allowed<'_, A> {
    /// The records that the input names, as the journal keeps them.
    pub(super) fn records(&self) -> String {
        json!(self.0.records).to_string()
    }

    pub(super) fn for_operation(self, id: Uuid) -> Self {
        self.0.cx.set_operation_id(id);
        self
    }

    /// Step 10.
    pub(super) async fn handle(self, db: Db<A::Db>) -> Result<Handled> {
        let Self(work, parsed) = self;
        parsed.handle(&work.cx.with_db(db.duplicate()), db).await
    }
}

impl<A: App> Work<'_, A> {
    fn admit(
        &self,
        schema: &InputSchema,
        input: Input,
        normalize: fn(&mut Map<String, Value>),
    ) -> Result<input::Valid, Stop> {
        schema.admit(input, &self.fixed, normalize, &self.limits)
    }

    /// The input as its type, and the ids in it.
    fn parse<T>(&self, parse: impl FnOnce() -> Result<T, Stop>) -> Result<(T, Vec<Seen>), Stop> {
        let (parsed, ids) = id::watch(parse);
        if ids.iter().map(|seen| seen.keys.len()).sum::<usize>() > self.limits.ids {
            let sentence = Sentence::line("enact-field-max-ids").with("limit", self.limits.ids);
            return Err(Stop::Invalid(vec![Flaw::new(Vec::new(), "maxIds", sentence)]));
        }
        Ok((parsed?, ids))
    }

    /// One query for each record type.
    async fn look_up(&mut self, ids: Vec<Seen>) -> Result<()> {
        for Seen { source, keys, .. } in ids {
            let (source, named) = (source(), keys.len());
            let key = source.column(source.key_column);
            let mut count = self.cx.rows_in_scope(&source);
            count.expr(key.clone().count_distinct()).and_where(key.is_in(keys.values().cloned()));
            let row = self.cx.db().row(&count).await?.ok_or(sqlx::Error::RowNotFound)?;
            if A::Db::integer(&row, 0)? != i64::try_from(named).ok() {
                return not_found();
            }
            self.records.entry(source.table).or_default().extend(keys.into_keys());
        }
        Ok(())
    }
}
