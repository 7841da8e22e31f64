//! Stores the tables that a conversation has shown, and refreshes them on request.
//!
//! The stream, the refresh route and the database call such a table a "view".

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::error::{Error, Result};
use crate::base::text::json_text::JsonText;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::effect::EffectKind;
use crate::core::pipeline::{self, Call, CompletedCall};
use crate::core::runtime::{Runtime, log_failure};
use crate::core::surface::EntryPoint;
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::conversations::contents::{Contents, conversation_of_view};
use crate::features::table::data::TableData;
use crate::schema::InputOrigin;
use crate::schema::input::Input;
use crate::surfaces::agent::exchange::StoredCall;
use crate::surfaces::agent::part::{Part, View};
use crate::surfaces::agent::toolbox::Toolbox;

/// The version of the stored JSON format.
const VERSION: u32 = 1;

/// A table that a tool call returned. It is stored as encrypted JSON in `enact_views`, so **the
/// serialized names of its fields must not change**.
#[derive(Deserialize, Serialize)]
pub(super) struct StoredTable {
    version: u32,
    /// The id of the tool call, which a refresh request also uses to name the table.
    pub(super) call: String,
    pub(super) action: String,
    /// When the call returned the table.
    at: DateTime<Utc>,
    table: JsonText,
    /// The input with which to run the call again. This is `None` if the call used fixed input or
    /// values from a form, because a refresh could not supply those.
    input: Option<Map<String, Value>>,
    /// The result of the user's latest refresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    refreshed: Option<RefreshedTable>,
}

#[derive(Deserialize, Serialize)]
struct RefreshedTable {
    at: DateTime<Utc>,
    table: JsonText,
}

impl StoredTable {
    pub(super) fn new<A: App>(
        toolbox: &Toolbox<A>,
        entry: &CatalogEntry<A>,
        call: &StoredCall,
        done: &CompletedCall,
        had_a_form: bool,
    ) -> Self {
        let had_fixed_input =
            toolbox.fixed.iter().any(|(field, _)| entry.input.shape.declares(field));
        let mut input = toolbox
            .parse_arguments(&call.arguments)
            .ok()
            .filter(|_| !had_a_form && !had_fixed_input);

        // A refresh uses the values that the call resolved, such as a dataset's dates, so that a
        // relative period does not move forward.
        if let Some(input) = &mut input {
            input.extend(
                done.resolved_input
                    .iter()
                    .map(|(field, value)| ((*field).to_owned(), value.as_str().into())),
            );
        }

        Self {
            version: VERSION,
            call: call.id.clone(),
            action: call.name.clone(),
            at: toolbox.runtime.clock.now(),
            table: done.json.clone(),
            input,
            refreshed: None,
        }
    }

    /// Parses a stored table. Fails if the JSON is not valid or has another version.
    pub(super) fn from_json(body: &str) -> Result<Self> {
        let view = serde_json::from_str::<Self>(body).ok().filter(|it| it.version == VERSION);
        view.ok_or_else(|| {
            Error::other(format!("a stored table is not of version {VERSION}. Upgrade this app"))
        })
    }

    /// Returns the part that shows this table, with only the columns that the action declares now.
    /// With `as_refreshed`, the part has the result of the latest refresh, if there has been one.
    pub(super) fn part<A: App>(
        &self,
        toolbox: &Toolbox<A>,
        entry: &CatalogEntry<A>,
        as_refreshed: bool,
    ) -> Result<Part> {
        let (at, table) = match &self.refreshed {
            Some(refreshed) if as_refreshed => (refreshed.at, &refreshed.table),
            _ => (self.at, &self.table),
        };
        let table = TableData::from_json(table)?
            .retain_columns(entry.output.columns.as_deref().unwrap_or_default());

        let can_be_refreshed = toolbox.caller.user().is_some()
            && self.refresh_input(&toolbox.runtime, entry, toolbox.tenant_key.is_some()).is_some();
        let reference = can_be_refreshed.then(|| self.call.clone());

        Ok(Part::DataView {
            id: self.call.clone(),
            data: View { action: self.action.clone(), table, at, reference },
        })
    }

    /// Returns the input with which to refresh this table, or `None` if the table cannot be
    /// refreshed.
    fn refresh_input<A: App>(
        &self,
        runtime: &Runtime<A>,
        entry: &CatalogEntry<A>,
        in_a_tenant: bool,
    ) -> Option<&Map<String, Value>> {
        let is_served =
            entry.is_served(&EntryPoint::GeneratedRoute, in_a_tenant, runtime.catalog.switches);
        self.input
            .as_ref()
            .filter(|_| is_served && entry.output.is_table() && !entry.declaration.without_refresh)
    }
}

/// Runs a stored table's call again with the same input, as a call to the action's generated HTTP
/// route, and stores the result beside the original.
///
/// The caller gets the same "not found" error whether the table does not exist, belongs to someone
/// else or cannot be refreshed.
pub(super) async fn refresh<A: App>(
    runtime: &Arc<Runtime<A>>,
    caller: Caller<A>,
    reference: &str,
) -> Result<CompletedCall> {
    let user_key = caller.session_user_key().filter(|_| !reference.contains('\0'));
    let user_key = user_key.ok_or_else(Error::not_found)?;

    let cx =
        pipeline::enter(runtime, EntryPoint::AppCode, caller.clone(), EffectKind::Read).await?;
    let conversation = conversation_of_view(cx.db(), reference, user_key, cx.tenant_key()).await?;
    let conversation = conversation.ok_or_else(Error::not_found)?;

    let body = Contents::of(runtime, cx.db(), &conversation).view(reference).await?;
    let mut view = StoredTable::from_json(&body.ok_or_else(Error::not_found)?)?;
    let entry = runtime.catalog.named(&view.action).ok_or_else(Error::not_found)?;
    let input =
        view.refresh_input(runtime, entry, cx.tenant().is_ok()).ok_or_else(Error::not_found)?;

    let call = Call::new(
        EntryPoint::GeneratedRoute,
        caller,
        Ok(Input::new(input.clone(), InputOrigin::Model)),
    );
    drop(cx);
    let done = pipeline::run(runtime, Some(entry), call).await?;

    // If this write fails, a reload shows the earlier table with its own time, which is still true.
    view.refreshed = Some(RefreshedTable { at: runtime.clock.now(), table: done.json.clone() });
    let db = Db::autocommit(&runtime.database, Access::Write);
    let contents = Contents::of(runtime, &db, &conversation);
    if let Err(error) = contents.update_view(&view.call, &serde_json::to_string(&view)?).await {
        log_failure(&error, done.request_id);
    }
    Ok(done)
}
