//! The steps that follow the access checks: input parsing, schema validation, the id look-up, the
//! input rules, confirmation and the handler.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use sea_query::{Expr, LockType};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::access_checks::{Authorized, CallState};
use super::hooks::TransactionHook;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::unreadable::Unreadable;
use crate::base::error::violation::FieldError;
use crate::base::error::{AccessError, Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::card::RenderedCard;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::type_erased::{HandlerOutput, Parsed, Translation};
use crate::core::cx::Cx;
use crate::core::effect::Write;
use crate::core::follow_up::{FollowUps, InheritedRights};
use crate::core::id::{self, RecordIds};
use crate::core::named_records::NamedRecords;
use crate::core::rule::Rule;
use crate::core::tenant;
use crate::db::handle::Db;
use crate::schema::input::{self, Input, InputSchema};
use crate::schema::shape::TypedId;

/// The state that every step after authorization uses. It is boxed, because each step moves it into
/// the next proof.
struct InputContext<'e, A: App> {
    entry: &'e CatalogEntry<A>,
    cx: Cx<A>,
    /// The call's own database handle. Unlike the handle in `cx`, the SQL guard does not restrict
    /// it to reading.
    db: Db<A::Db>,
    /// Field names and values that overwrite the caller's input.
    fixed: Vec<(String, String)>,
    /// The records that the input names and that have passed the id look-up.
    named_records: Vec<RecordIds>,
    /// Where each typed id is in the caller's input. This is empty if no step needs to know.
    places_of_ids: Vec<TypedId<'e>>,
    /// Whether an id that is not found is a validation error.
    reports_missing_ids: bool,
    /// Whether the id look-up locks the records. They must stay as the confirmation card shows them
    /// until the handler runs.
    locks_records: bool,
    /// Whether the action is a declared follow-up of a call that the user has confirmed.
    inherits_a_confirmation: bool,
}

/// A call's input after it has been deserialized.
enum TypedInput<A: App> {
    /// The action's own input type.
    Own(Box<dyn Parsed<A>>),
    /// The action's separate input type for models, which `FromModel` has yet to convert.
    FromModel(Box<dyn Translation<A>>),
}

/// Proof that the input has passed input parsing and schema validation. It carries the deserialized
/// input, and the typed ids that have yet to be looked up.
pub(super) struct Valid<'e, A: App>(Box<InputContext<'e, A>>, TypedInput<A>, Vec<RecordIds>);

/// Proof that the input has passed the id look-up.
pub(super) struct Found<'e, A: App>(Box<InputContext<'e, A>>, Box<dyn Parsed<A>>);

/// Proof that the input satisfies the action's `rules`.
pub(super) struct WithinRules<'e, A: App>(Box<InputContext<'e, A>>, Box<dyn Parsed<A>>);

/// Proof that `authorize_input` allows the call, which has therefore passed all the input checks.
pub(super) struct Allowed<'e, A: App>(Box<InputContext<'e, A>>, Box<dyn Parsed<A>>);

/// Proof that the call needs no confirmation card, or that the user has approved the card. It
/// carries the digest of the approved card.
pub(super) struct Confirmed<'e, A: App>(Allowed<'e, A>, Option<String>);

/// What [`parse_and_validate`] must work out about an input, which only some calls need.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub(super) digest: bool,
    pub(super) places_of_ids: bool,
}

/// What [`parse_and_validate`] has found out about an input.
pub(super) struct Parsing {
    /// The input's digest, if it was wanted.
    pub(super) digest: Option<String>,
    /// For each unknown key that a model must be told about, the most similar field, if any.
    pub(super) ignored: Vec<Option<String>>,
}

/// Takes input parsing and schema validation, using the schema that this caller was offered.
pub(super) fn parse_and_validate<'e, A: App>(
    authorized: Authorized<'e, A>,
    state: &CallState<A>,
    input: Result<Input, Unreadable>,
    fixed: Vec<(String, String)>,
    wanted: Wanted,
) -> Result<(Valid<'e, A>, Parsing)> {
    let (entry, cx) = authorized.into_parts();
    let db = cx.db().duplicate();
    let inherits_a_confirmation =
        state.inherited_rights(entry).is_some_and(|inherited| inherited.confirmed);
    let mut context = Box::new(InputContext {
        entry,
        cx,
        db,
        fixed,
        named_records: Vec::new(),
        places_of_ids: Vec::new(),
        reports_missing_ids: entry.reports_missing_ids_at(&state.entry_point),
        locks_records: false,
        inherits_a_confirmation,
    });

    // `normalize` is written for the action's own input, so a model's separate input type skips it
    // until that input has been converted.
    let translate = entry.translate.filter(|_| state.entry_point.is_for_models());
    let normalize = if translate.is_some() { |_: &mut _| {} } else { entry.code.normalize };
    let schema = entry.schema_at(&state.entry_point);
    let mut input = input.map_err(ErrorCause::Unreadable)?;
    input.unknown_keys = entry.unknown_keys_at(&state.entry_point);
    let mut valid = context.strip_and_validate(schema, input, normalize)?;

    if wanted.places_of_ids || context.reports_missing_ids {
        context.places_of_ids = valid.typed_ids(&schema.shape);
    }
    let parsing = Parsing {
        digest: wanted.digest.then(|| valid.digest()),
        ignored: mem::take(&mut valid.ignored),
    };

    let (typed, ids) = context.parse(|| match translate {
        Some(translate) => translate(valid).map(TypedInput::FromModel),
        None => (entry.code.parse)(valid).map(TypedInput::Own),
    })?;

    Ok((Valid(context, typed, ids), parsing))
}

impl<'e, A: App> Valid<'e, A> {
    pub(super) fn cx(&self) -> &Cx<A> {
        &self.0.cx
    }

    /// Returns the same input with the user, tenant and membership from a repeat of the access
    /// checks.
    pub(super) fn with_authorization(mut self, authorized: Authorized<'e, A>) -> Self {
        self.0.cx = authorized.into_parts().1;
        self
    }

    /// Takes the id look-up, on the handle `db` that the remaining steps also use.
    ///
    /// If the input has a separate type for models, this then converts it to the action's own type.
    /// The converted input goes through input parsing, schema validation and the id look-up as
    /// well.
    pub(super) async fn look_up_ids(self, db: Db<A::Db>, confirmed: bool) -> Result<Found<'e, A>> {
        let Self(mut context, typed, ids) = self;
        context.locks_records = confirmed && context.entry.runs_in_transaction();
        context.db = db.duplicate();
        context.cx = context.cx.with_db(db);

        if !ids.is_empty() {
            Box::pin(context.look_up(ids)).await?;
        }

        let parsed = match typed {
            TypedInput::Own(parsed) => parsed,
            TypedInput::FromModel(translation) => Box::pin(context.translate(translation)).await?,
        };
        Ok(Found(context, parsed))
    }
}

impl<'e, A: App> Found<'e, A> {
    /// Takes the first part of the input rules, which checks each rule that the action's `rules`
    /// method returns.
    pub(super) async fn rules(self) -> Result<WithinRules<'e, A>> {
        let Self(context, parsed) = self;
        let mut field_errors = Vec::new();
        for rule in context.cx.scope(async { parsed.rules(&context.cx).await }).await? {
            context.warn_if_unscoped(&rule);
            if field_errors.len() < context.cx.limits().violations
                && !Box::pin(rule.is_satisfied(&context.cx)).await?
            {
                let path = rule.field.split('.').map(str::to_owned).collect();
                field_errors.push(FieldError::new(path, rule.name(), rule.sentence));
            }
        }

        if field_errors.is_empty() {
            Ok(WithinRules(context, parsed))
        } else {
            Err(ErrorCause::Invalid(field_errors).into())
        }
    }
}

impl<'e, A: App> WithinRules<'e, A> {
    /// Takes the second part of the input rules, which calls the action's `authorize_input` method.
    ///
    /// An action that does not implement the method passes, unless it declares `authorizes_input`.
    pub(super) async fn authorize_input(self) -> Result<Allowed<'e, A>> {
        let Self(context, parsed) = self;
        let is_unwritten =
            |error: &Error| error.downcast_ref() == Some(&AccessError::NotImplemented);

        match context.cx.scope(async { parsed.authorize_input(&context.cx).await }).await {
            Err(error) if !is_unwritten(&error) || context.entry.declaration.authorizes_input => {
                Err(error)
            }
            _ => Ok(Allowed(context, parsed)),
        }
    }
}

impl<'e, A: App> Allowed<'e, A> {
    /// Builds the confirmation card that the call needs, if any. Only a model-driven call can need
    /// one.
    pub(super) async fn card(&self) -> Result<Option<RenderedCard>> {
        let Self(context, parsed) = self;
        let is_needed = context.cx.is_model_driven() && !context.inherits_a_confirmation;
        let card_maker = context.entry.hooks.card.as_ref().filter(|_| is_needed);
        let Some(card_maker) = card_maker else { return Ok(None) };

        let card = card_maker.build(&**parsed, &context.cx).await?;
        card.map(|card| card.render(&context.records(), &context.cx)).transpose()
    }

    /// Takes the confirmation step, which builds the card again and checks that it is the same card
    /// that the user approved. `confirmation` is the digest of the approved card.
    pub(super) async fn confirm(self, confirmation: Option<String>) -> Result<Confirmed<'e, A>> {
        let expected = self.card().await?.map(|card| card.digest);
        let code = match confirmation {
            _ if expected == confirmation => return Ok(Confirmed(self, expected)),
            Some(_) => "card-changed",
            None => "needs-confirmation",
        };
        Err(self.0.cx.localizer().refusal(code).into())
    }
}

impl<A: App> Confirmed<'_, A> {
    /// Returns the records that the input names, as the JSON that the journal stores.
    pub(super) fn records(&self) -> String {
        self.0.0.records()
    }

    /// Runs a feature's hook for the point just before the handler.
    pub(super) async fn run_before_handler(&self, hook: &dyn TransactionHook<A>) -> Result<()> {
        let InputContext { cx, db, named_records, places_of_ids, .. } = &*self.0.0;
        let records = NamedRecords { by_type: named_records, by_place: places_of_ids };

        hook.before_handler(cx, cx.with_db::<Write>(db.duplicate()).db(), records).await
    }

    pub(super) fn was_confirmed_on_card(&self) -> bool {
        self.1.is_some()
    }

    /// Locks the named records and repeats the confirmation step in `db`, if the call has a card.
    ///
    /// This is for a handler that runs without a transaction. `db` is the short write transaction
    /// that inserts the call's journal entry.
    pub(super) async fn confirm_again_in(self, db: Db<A::Db>) -> Result<Self> {
        let Self(Allowed(mut context, parsed), Some(digest)) = self else { return Ok(self) };
        context.cx = context.cx.with_db(db.duplicate());
        context.db = db;

        context.lock(&context.named_records).await?;
        Allowed(context, parsed).confirm(Some(digest)).await
    }

    /// Sets the id that the handler gets from `Cx::operation_id`.
    pub(super) fn with_operation_id(self, id: Uuid) -> Self {
        self.0.0.cx.set_operation_id(id);
        self
    }

    /// Runs the handler, and lets the calls that it makes use the action's declared follow-ups.
    pub(super) async fn handle(self, db: Db<A::Db>) -> Result<HandlerOutput> {
        let Self(Allowed(context, parsed), card) = self;
        if !context.entry.follow_ups.is_empty() {
            let inherited =
                InheritedRights { confirmed: card.is_some() || context.inherits_a_confirmation };
            context
                .cx
                .set_follow_ups(FollowUps { names: context.entry.follow_ups.clone(), inherited });
        }

        parsed.handle(&context.cx.with_db(db.duplicate()), db).await
    }
}

impl<A: App> InputContext<'_, A> {
    /// Strips unknown fields, applies the fixed fields, coerces and normalizes the input, and
    /// validates it against `schema`.
    fn strip_and_validate(
        &self,
        schema: &InputSchema,
        input: Input,
        normalize: fn(&mut Map<String, Value>),
    ) -> Result<input::Valid, ErrorCause> {
        schema.strip_and_validate(input, &self.fixed, normalize, self.cx.limits())
    }

    /// Runs `parse`, and returns its result with the typed ids that it deserialized. Fails if there
    /// are more ids than `Limits::ids` allows.
    fn parse<T>(
        &self,
        parse: impl FnOnce() -> Result<T, ErrorCause>,
    ) -> Result<(T, Vec<RecordIds>), ErrorCause> {
        let (parsed, ids) = id::collect_ids(parse);

        let limit = self.cx.limits().ids;
        if ids.iter().map(|record_ids| record_ids.keys.len()).sum::<usize>() > limit {
            let sentence = Sentence::built_in("enact-field-max-ids").with("limit", limit);
            return Err(ErrorCause::Invalid(vec![FieldError::new(Vec::new(), "maxIds", sentence)]));
        }

        Ok((parsed?, ids))
    }

    /// Converts a model's input to the action's own type, validates the result, and looks up its
    /// ids.
    async fn translate(
        &mut self,
        translation: Box<dyn Translation<A>>,
    ) -> Result<Box<dyn Parsed<A>>> {
        let CatalogEntry { input: schema, code, .. } = self.entry;
        let input = self.cx.scope(translation.run(&self.cx)).await?;

        let valid = self.strip_and_validate(schema, input, code.normalize)?;
        let (parsed, ids) = self.parse(|| (code.parse)(valid))?;

        // These ids are in fields that the model was never offered.
        self.reports_missing_ids = false;
        self.look_up(ids).await?;
        Ok(parsed)
    }

    /// Checks that the caller may use every record in `ids`, with one query for each record type.
    async fn look_up(&mut self, ids: Vec<RecordIds>) -> Result<()> {
        if self.locks_records {
            // The lock comes first because on MySQL the first read fixes the snapshot that all
            // later reads see.
            self.lock(&ids).await?;
        }

        for record_ids in &ids {
            if !record_ids.are_all_in_scope(&self.cx).await? {
                let not_found = id::out_of_scope((record_ids.source)().table);
                return Err(self.errors_on_fields(&ids).await?.unwrap_or(not_found));
            }
        }

        self.named_records.extend(ids);
        Ok(())
    }

    /// Returns a validation error for the ids that are not in scope, if this call reports them on
    /// their fields. A missing id that is in a fixed field, such as a route parameter, means that
    /// the call's target does not exist, so this then returns `None`.
    async fn errors_on_fields(&self, ids: &[RecordIds]) -> Result<Option<Error>> {
        if !self.reports_missing_ids {
            return Ok(None);
        }

        let records = NamedRecords { by_type: ids, by_place: &self.places_of_ids };
        for target in self.fixed.iter().filter_map(|(name, _)| records.in_field(name)) {
            if !target.are_all_in_scope(&self.cx).await? {
                return Ok(None);
            }
        }

        let field_errors = records.missing(&self.cx).await?;
        Ok((!field_errors.is_empty()).then(|| ErrorCause::Invalid(field_errors).into()))
    }

    /// Locks the rows in `ids` for update. In an app with tenants, this skips shared tables,
    /// because the app may have no privilege to change or lock them.
    async fn lock(&self, ids: &[RecordIds]) -> Result<()> {
        let cx = self.cx.with_db::<Write>(self.db.duplicate());
        for record_ids in ids.iter().filter(|record_ids| {
            tenant::route_parameter::<A>().is_none() || (record_ids.source)().is_per_tenant()
        }) {
            cx.db().rows(record_ids.rows(&cx).expr(Expr::cust("1")).lock(LockType::Update)).await?;
        }
        Ok(())
    }

    /// Warns if a tenant-scoped action has a rule that searches the rows of all tenants. The
    /// `check` command cannot report this, because rules are created while a call runs.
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

    /// Returns a JSON object that lists the primary keys of the named records for each table.
    fn records(&self) -> String {
        let mut records = BTreeMap::<&str, BTreeSet<&String>>::new();
        for RecordIds { source, keys, .. } in &self.named_records {
            records.entry(source().table).or_default().extend(keys.keys());
        }
        json!(records).to_string()
    }
}
