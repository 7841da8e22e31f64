//! Tables that are kept with a conversation, and their refresh.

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
use crate::core::runtime::Runtime;
use crate::core::surface::EntryPoint;
use crate::features::conversations::store;
use crate::features::table::data::TableData;
use crate::schema::InputOrigin;
use crate::schema::input::Input;
use crate::surfaces::agent::exchange::StoredCall;
use crate::surfaces::agent::part::{Part, View};
use crate::surfaces::agent::toolbox::Toolbox;

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
pub(super) struct KeptView {
    version: u32,
    /// The id of its call, which is also what a refresh names it by.
    pub(super) call: String,
    pub(super) action: String,
    at: DateTime<Utc>,
    table: JsonText,
    /// None if the call had fixed input or a form's values, which a refresh could not bring.
    input: Option<Map<String, Value>>,
}

impl KeptView {
    pub(super) fn new<A: App>(
        toolbox: &Toolbox<A>,
        entry: &CatalogEntry<A>,
        call: &StoredCall,
        done: &CompletedCall,
        had_a_form: bool,
    ) -> Self {
        let had_fixed_input =
            toolbox.fixed.iter().any(|(field, _)| entry.input.shape.declares(field));
        let mut input =
            toolbox.arguments(&call.arguments).ok().filter(|_| !had_a_form && !had_fixed_input);
        if let Some(input) = &mut input {
            input.extend(
                done.resolved_input
                    .iter()
                    .map(|(field, value)| ((*field).to_owned(), value.as_str().into())),
            );
        }
        let (call, action, at) = (call.id.clone(), call.name.clone(), toolbox.runtime.clock.now());
        Self { version: VERSION, call, action, at, table: done.json.clone(), input }
    }

    pub(super) fn read(body: &str) -> Result<Self> {
        let view = serde_json::from_str::<Self>(body).ok().filter(|it| it.version == VERSION);
        view.ok_or_else(|| {
            Error::other(format!("a kept table is not of version {VERSION}. Upgrade this app"))
        })
    }

    /// Under the columns that the action declares now.
    pub(super) fn part<A: App>(
        &self,
        toolbox: &Toolbox<A>,
        entry: &CatalogEntry<A>,
    ) -> Result<Part> {
        let table =
            TableData::read(&self.table)?.only(entry.output.columns.as_deref().unwrap_or_default());
        let can_be_refreshed = toolbox.caller.user().is_some()
            && self.input_for(&toolbox.runtime, entry, toolbox.tenant_key.is_some()).is_some();
        let reference = can_be_refreshed.then(|| self.call.clone());
        Ok(Part::DataView {
            id: self.call.clone(),
            data: View { action: self.action.clone(), table, at: self.at, reference },
        })
    }

    fn input_for<A: App>(
        &self,
        runtime: &Runtime<A>,
        entry: &CatalogEntry<A>,
        in_a_tenant: bool,
    ) -> Option<&Map<String, Value>> {
        let is_served =
            entry.is_served(&EntryPoint::GeneratedRoute, in_a_tenant, runtime.catalog.switches);
        self.input.as_ref().filter(|_| {
            is_served && entry.output.is_a_table() && !entry.declaration.without_refresh
        })
    }
}

/// A new call through the web door, with a kept table's input. Whatever stands in the way of finding
/// that table is the same not found.
pub(super) async fn refresh<A: App>(
    runtime: &Arc<Runtime<A>>,
    caller: Caller<A>,
    reference: &str,
) -> Result<CompletedCall> {
    let user_key = caller.session_user_key().filter(|_| !reference.contains('\0'));
    let user_key = user_key.ok_or_else(Error::not_found)?;
    let cx =
        pipeline::enter(runtime, EntryPoint::AppCode, caller.clone(), EffectKind::Read).await?;
    let body = store::view(cx.db(), reference, user_key, cx.tenant_key()).await?;
    let view = KeptView::read(&body.ok_or_else(Error::not_found)?)?;
    let entry = runtime.catalog.named(&view.action).ok_or_else(Error::not_found)?;
    let input = view.input_for(runtime, entry, cx.tenant().is_ok()).ok_or_else(Error::not_found)?;
    let call = Call::new(
        EntryPoint::GeneratedRoute,
        caller,
        Ok(Input::new(input.clone(), InputOrigin::Model)),
    );
    Ok(pipeline::run(runtime, Some(entry), call).await?)
}
