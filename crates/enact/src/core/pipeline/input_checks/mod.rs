//! The steps that follow the access checks: input parsing, schema validation, the id look-up and the
//! input rules.

mod card_digest;
mod cards;
mod confirmation;

use std::mem;

use sea_query::{Asterisk, Expr, LockType};
use serde_json::{Map, Value};

pub(super) use self::card_digest::CardDigest;
pub(super) use self::confirmation::{Confirmed, Decision, MissingApproval, Unapproved};
use super::access_checks::{Authorized, CallState};
use super::parking::{Approved, InputCopy};
use crate::base::error::call_error::ErrorCause;
use crate::base::error::unreadable::Unreadable;
use crate::base::error::violation::FieldError;
use crate::base::error::{AccessError, Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::type_erased::{Parsed, Translation};
use crate::core::cx::Cx;
use crate::core::effect::Write;
use crate::core::found_rows::FoundRows;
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
    /// Whether the call needs a card whatever its action declares.
    is_card_forced: bool,
    /// The approvals that the call has been given, if it comes from an approval request.
    approved: Option<Box<Approved>>,
    /// The validated input as the caller sent it. It is copied only if a later step needs it.
    sent_input: Option<InputCopy>,
    /// The same input after `FromModel` has converted it, if it had a separate type for models.
    converted_input: Option<InputCopy>,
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

/// What [`parse_and_validate`] must work out about an input, which only some calls need.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub(super) digest: bool,
    pub(super) places_of_ids: bool,
    /// Whether to keep a copy of the input, for an approval request, a job or a completion hook.
    pub(super) copy: bool,
    /// Whether the call needs a card whatever its action declares.
    pub(super) card: bool,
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
    approved: Option<Box<Approved>>,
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
        is_card_forced: wanted.card,
        approved,
        sent_input: None,
        converted_input: None,
    });

    // `normalize` is written for the action's own input, so a model's separate input type skips it
    // until that input has been converted. The input of an approved call is already normalized.
    let translate = entry.translate.filter(|_| state.entry_point.is_for_models());
    let skips_normalize = translate.is_some() || context.approved.is_some();
    let normalize = if skips_normalize { |_: &mut _| {} } else { entry.code.normalize };
    let schema = entry.schema_at(&state.entry_point);
    let mut input = input.map_err(ErrorCause::Unreadable)?;
    input.unknown_keys = entry.unknown_keys_at(&state.entry_point);
    let mut valid = context.strip_and_validate(schema, input, normalize)?;

    if wanted.places_of_ids || context.reports_missing_ids {
        context.places_of_ids = valid.typed_ids(&schema.shape);
    }
    context.sent_input = (wanted.copy || wanted.card).then(|| copy_of(&valid));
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

fn copy_of(valid: &input::Valid) -> InputCopy {
    InputCopy {
        fields: valid.to_fields(),
        uploads: valid.uploads().to_vec(),
        digest: valid.digest(),
    }
}

impl<'e, A: App> Valid<'e, A> {
    pub(super) fn cx(&self) -> &Cx<A> {
        &self.0.cx
    }

    /// Returns the context, and the copy of the input if one was wanted.
    pub(super) fn cx_and_input(&self) -> (&Cx<A>, Option<&InputCopy>) {
        (&self.0.cx, self.0.sent_input.as_ref())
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
    ///
    /// With `locks_records`, the records stay as they are until the handler runs, so that a card or
    /// the need for a second person cannot change in between.
    pub(super) async fn look_up_ids(
        self,
        db: Db<A::Db>,
        locks_records: bool,
    ) -> Result<Found<'e, A>> {
        let Self(mut context, typed, ids) = self;
        context.locks_records = locks_records && context.entry.runs_in_transaction();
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
        self.converted_input = self.sent_input.is_some().then(|| copy_of(&valid));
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

        let mut found = FoundRows::new(&self.entry.loaded_records);
        for record_ids in &ids {
            if !self.are_in_scope(record_ids, &mut found).await? {
                let not_found = id::out_of_scope((record_ids.source)().table);
                return Err(self.errors_on_fields(&ids).await?.unwrap_or(not_found));
            }
        }

        if !ids.is_empty() && self.cx.runtime().database.reuses_found_rows() {
            self.cx.set_found_rows(found.finish(self.cx.db()));
        }
        self.named_records.extend(ids);
        Ok(())
    }

    /// Looks up the ids of one record type. If there is only one, it is added to `found`.
    async fn are_in_scope(&self, ids: &RecordIds, found: &mut FoundRows<A::Db>) -> Result<bool> {
        let Some(key) = ids.keys.keys().next().filter(|_| ids.keys.len() == 1) else {
            return Ok(ids.are_all_in_scope(&self.cx).await?);
        };

        let (is_in_scope, row) = match found.should_fetch(ids.record) {
            true => {
                let row = self.cx.db().row(ids.rows(&self.cx).column(Asterisk)).await?;
                (row.is_some(), row)
            }
            false => (ids.are_all_in_scope(&self.cx).await?, None),
        };
        found.add(ids.record, key.clone(), row);
        Ok(is_in_scope)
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
}
