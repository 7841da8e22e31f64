//! Steps 6 to 10: from what the caller sent to what the action made of it.

use std::collections::{BTreeMap, BTreeSet};

use sea_query::{Expr, LockType};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::access_checks::{Authorized, CallState};
use crate::base::error::call_error::ErrorCause;
use crate::base::error::unreadable::Unreadable;
use crate::base::error::violation::FieldError;
use crate::base::error::{AccessError, Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::card::ShownCard;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::type_erased::{HandlerOutput, Parsed, Translation};
use crate::core::cx::Cx;
use crate::core::effect::Write;
use crate::core::follow_up::{FollowUps, InheritedRights};
use crate::core::id::{self, RecordIds};
use crate::core::rule::Rule;
use crate::core::tenant;
use crate::db::handle::Db;
use crate::schema::input::{self, Input, InputSchema};

/// What every step from here on works with. It is boxed, since each passes it on.
struct Work<'e, A: App> {
    entry: &'e CatalogEntry<A>,
    cx: Cx<A>,
    /// The call's own handle, which the guard does not hold to reading.
    db: Db<A::Db>,
    fixed: Vec<(String, String)>,
    /// The records that were looked up.
    named: Vec<RecordIds>,
    /// The named records must stay as the card shows them until the handler has them.
    locks: bool,
    /// It is a declared follow-up of a call that a person has confirmed.
    inherits_a_confirmation: bool,
}

enum Typed<A: App> {
    Own(Box<dyn Parsed<A>>),
    FromModel(Box<dyn Translation<A>>),
}

pub(super) struct Valid<'e, A: App>(Box<Work<'e, A>>, Typed<A>, Vec<RecordIds>);
pub(super) struct Found<'e, A: App>(Box<Work<'e, A>>, Box<dyn Parsed<A>>);
pub(super) struct WithinRules<'e, A: App>(Box<Work<'e, A>>, Box<dyn Parsed<A>>);
pub(super) struct Allowed<'e, A: App>(Box<Work<'e, A>>, Box<dyn Parsed<A>>);
/// It needs no card, or the person has confirmed the card with this digest.
pub(super) struct Confirmed<'e, A: App>(Allowed<'e, A>, Option<String>);

/// Steps 6 and 7, against the schema that this caller was offered. For a `keyed` call, it also
/// gives the input's digest.
pub(super) fn parse_and_validate<'e, A: App>(
    authorized: Authorized<'e, A>,
    state: &CallState<A>,
    input: Result<Input, Unreadable>,
    fixed: Vec<(String, String)>,
    keyed: bool,
) -> Result<(Valid<'e, A>, Option<String>)> {
    let (entry, cx) = authorized.into_parts();
    let db = cx.db().duplicate();
    let inherits_a_confirmation =
        state.inherited_rights(entry).is_some_and(|inherited| inherited.confirmed);
    let work = Box::new(Work {
        entry,
        cx,
        db,
        fixed,
        named: Vec::new(),
        locks: false,
        inherits_a_confirmation,
    });
    let translate = entry.translate.filter(|_| state.entry_point.is_for_models());
    let normalize = if translate.is_some() { |_: &mut _| {} } else { entry.code.normalize };
    let valid = work.admit(
        entry.schema_at(&state.entry_point),
        input.map_err(ErrorCause::Unreadable)?,
        normalize,
    )?;
    let digest = keyed.then(|| valid.digest());
    let (typed, ids) = work.parse(|| match translate {
        Some(translate) => translate(valid).map(Typed::FromModel),
        None => (entry.code.parse)(valid).map(Typed::Own),
    })?;
    Ok((Valid(work, typed, ids), digest))
}

impl<'e, A: App> Valid<'e, A> {
    pub(super) fn cx(&self) -> &Cx<A> {
        &self.0.cx
    }

    /// The same input, with the person, tenant and membership that a later round of checks found.
    pub(super) fn authorized_by(mut self, authorized: Authorized<'e, A>) -> Self {
        self.0.cx = authorized.into_parts().1;
        self
    }

    /// Step 8. A model's own input type is then translated, and the result takes steps 6 to 8.
    pub(super) async fn look_up_ids(self, db: Db<A::Db>, confirmed: bool) -> Result<Found<'e, A>> {
        let Self(mut work, typed, ids) = self;
        work.locks = confirmed && work.entry.runs_in_transaction();
        work.db = db.duplicate();
        work.cx = work.cx.with_db(db);
        if !ids.is_empty() {
            Box::pin(work.look_up(ids)).await?;
        }
        let parsed = match typed {
            Typed::Own(parsed) => parsed,
            Typed::FromModel(translation) => Box::pin(work.translate(translation)).await?,
        };
        Ok(Found(work, parsed))
    }
}

impl<'e, A: App> Found<'e, A> {
    /// Step 9, first half.
    pub(super) async fn rules(self) -> Result<WithinRules<'e, A>> {
        let Self(work, parsed) = self;
        let mut field_errors = Vec::new();
        for rule in work.cx.scope(async { parsed.rules(&work.cx).await }).await? {
            work.warn_if_unscoped(&rule);
            if field_errors.len() < work.cx.limits().violations
                && !Box::pin(rule.holds(&work.cx)).await?
            {
                let path = rule.field.split('.').map(str::to_owned).collect();
                field_errors.push(FieldError::new(path, rule.name(), rule.sentence));
            }
        }
        if field_errors.is_empty() {
            Ok(WithinRules(work, parsed))
        } else {
            Err(ErrorCause::Invalid(field_errors).into())
        }
    }
}

impl<'e, A: App> WithinRules<'e, A> {
    /// Step 9, second half.
    pub(super) async fn authorize_input(self) -> Result<Allowed<'e, A>> {
        let Self(work, parsed) = self;
        let is_unwritten = |error: &Error| error.downcast_ref() == Some(&AccessError::Unwritten);
        match work.cx.scope(async { parsed.authorize_input(&work.cx).await }).await {
            Err(error) if !is_unwritten(&error) || work.entry.declaration.authorizes_input => {
                Err(error)
            }
            _ => Ok(Allowed(work, parsed)),
        }
    }
}

impl<'e, A: App> Allowed<'e, A> {
    /// The card that is due, which only a model's call can have.
    pub(super) async fn card(&self) -> Result<Option<ShownCard>> {
        let Self(work, parsed) = self;
        let is_needed = work.cx.is_model_driven() && !work.inherits_a_confirmation;
        let maker = work.entry.hooks.card.as_ref().filter(|_| is_needed);
        let Some(maker) = maker else { return Ok(None) };
        let card = maker.make(&**parsed, &work.cx).await?;
        card.map(|card| card.show(&work.records(), &work.cx)).transpose()
    }

    /// Step 10, first half: the card that is due now is the one that the person confirmed.
    pub(super) async fn confirm(self, confirmation: Option<String>) -> Result<Confirmed<'e, A>> {
        let due = self.card().await?.map(|card| card.digest);
        let code = match confirmation {
            _ if due == confirmation => return Ok(Confirmed(self, due)),
            Some(_) => "card-changed",
            None => "needs-confirmation",
        };
        Err(self.0.cx.localizer().refusal(code).into())
    }
}

impl<A: App> Confirmed<'_, A> {
    /// The records that the input names, as the journal keeps them.
    pub(super) fn records(&self) -> String {
        self.0.0.records()
    }

    pub(super) fn had_a_card(&self) -> bool {
        self.1.is_some()
    }

    /// For a handler that holds no transaction: builds the card once more, in the write transaction
    /// that claims the call.
    pub(super) async fn still_in(self, db: Db<A::Db>) -> Result<Self> {
        let Self(Allowed(mut work, parsed), Some(digest)) = self else { return Ok(self) };
        (work.cx, work.db) = (work.cx.with_db(db.duplicate()), db);
        work.lock(&work.named).await?;
        Allowed(work, parsed).confirm(Some(digest)).await
    }

    pub(super) fn for_operation(self, id: Uuid) -> Self {
        self.0.0.cx.set_operation_id(id);
        self
    }

    /// Step 10, second half.
    pub(super) async fn handle(self, db: Db<A::Db>) -> Result<HandlerOutput> {
        let Self(Allowed(work, parsed), card) = self;
        if !work.entry.follow_ups.is_empty() {
            let inherited =
                InheritedRights { confirmed: card.is_some() || work.inherits_a_confirmation };
            work.cx.set_follow_ups(FollowUps { names: work.entry.follow_ups.clone(), inherited });
        }
        parsed.handle(&work.cx.with_db(db.duplicate()), db).await
    }
}

impl<A: App> Work<'_, A> {
    fn admit(
        &self,
        schema: &InputSchema,
        input: Input,
        normalize: fn(&mut Map<String, Value>),
    ) -> Result<input::Valid, ErrorCause> {
        schema.strip_and_validate(input, &self.fixed, normalize, self.cx.limits())
    }

    /// The input as its type, and the ids in it.
    fn parse<T>(
        &self,
        parse: impl FnOnce() -> Result<T, ErrorCause>,
    ) -> Result<(T, Vec<RecordIds>), ErrorCause> {
        let (parsed, ids) = id::watch(parse);
        let limit = self.cx.limits().ids;
        if ids.iter().map(|seen| seen.keys.len()).sum::<usize>() > limit {
            let sentence = Sentence::built_in("enact-field-max-ids").with("limit", limit);
            return Err(ErrorCause::Invalid(vec![FieldError::new(Vec::new(), "maxIds", sentence)]));
        }
        Ok((parsed?, ids))
    }

    async fn translate(&mut self, of: Box<dyn Translation<A>>) -> Result<Box<dyn Parsed<A>>> {
        let CatalogEntry { input: schema, code, .. } = self.entry;
        let input = self.cx.scope(of.run(&self.cx)).await?;
        let valid = self.admit(schema, input, code.normalize)?;
        let (parsed, ids) = self.parse(|| (code.parse)(valid))?;
        self.look_up(ids).await?;
        Ok(parsed)
    }

    /// One query for each record type.
    async fn look_up(&mut self, ids: Vec<RecordIds>) -> Result<()> {
        if self.locks {
            // First, since on MySQL the first read fixes what all later ones see.
            self.lock(&ids).await?;
        }
        for seen in &ids {
            if !seen.are_all_in_scope(&self.cx).await? {
                return Err(id::out_of_scope((seen.source)().table));
            }
        }
        self.named.extend(ids);
        Ok(())
    }

    /// Shared tables are left alone, since an app may have no right to change or to lock them.
    async fn lock(&self, ids: &[RecordIds]) -> Result<()> {
        let cx = self.cx.with_db::<Write>(self.db.duplicate());
        for seen in ids
            .iter()
            .filter(|seen| tenant::parameter::<A>().is_none() || (seen.source)().is_per_tenant())
        {
            cx.db().rows(seen.rows(&cx).expr(Expr::cust("1")).lock(LockType::Update)).await?;
        }
        Ok(())
    }

    /// Rules are made while a call runs, so `check` cannot see them.
    fn warn_if_unscoped(&self, rule: &Rule) {
        if let Some(table) = rule.unscoped_table().filter(|_| self.entry.tenant_scoped) {
            self.cx.runtime().warnings.once(format!(
                "`{}`: its `{}` rule searches all of `{table}`, so it tells a caller about other \
                 tenants' rows. Make the source `per_tenant`, or if this is meant, add \
                 `for_all_tenants` to it.",
                self.entry.name,
                rule.name()
            ));
        }
    }

    fn records(&self) -> String {
        let mut records = BTreeMap::<&str, BTreeSet<&String>>::new();
        for RecordIds { source, keys, .. } in &self.named {
            records.entry(source().table).or_default().extend(keys.keys());
        }
        json!(records).to_string()
    }
}
