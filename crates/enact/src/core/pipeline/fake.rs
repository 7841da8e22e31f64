//! Fakes, which respond in place of an action and bypass its checks. Only the `testing` module can
//! install one.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Submission;
use super::access_checks::CallState;
use crate::base::error::Result;
use crate::base::error::call_error::ErrorCause;
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::type_erased::HandlerOutput;
use crate::core::surface::Surface;
use crate::schema::input::Valid;

/// The function that produces a fake's output from the validated input.
type Answer = dyn Fn(Valid, Origin, &Localizer) -> Result<HandlerOutput> + Send + Sync;

/// The installed fakes, by the type of the action that each one replaces.
#[derive(Default)]
pub(crate) struct Fakes(Mutex<HashMap<TypeId, Fake>>);

/// A stand-in for one action.
#[derive(Clone)]
pub(super) struct Fake(Arc<Answer>);

/// Where a faked call came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) surface: Surface,
    pub(crate) model_driven: bool,
    pub(crate) actor: Option<String>,
}

impl Fakes {
    pub(crate) fn install(&self, action: TypeId, answer: Arc<Answer>) {
        self.0.lock().insert(action, Fake(answer));
    }

    pub(super) fn get<A: App>(&self, entry: &CatalogEntry<A>) -> Option<Fake> {
        self.0.lock().get(&entry.type_id).cloned()
    }
}

impl Fake {
    /// Calls the fake. The input is still parsed and validated against the schema, because the fake
    /// receives it as the action's own type.
    pub(super) fn answer<A: App>(
        &self,
        entry: &CatalogEntry<A>,
        state: &CallState<A>,
        submission: Submission<A>,
    ) -> Result<HandlerOutput> {
        let input = (submission.input)(&state.runtime.limits).map_err(ErrorCause::Unreadable)?;
        let valid = entry.input.strip_and_validate(
            input,
            &submission.fixed,
            entry.code.normalize,
            &state.runtime.limits,
        )?;

        let origin = Origin {
            surface: state.caller.surface,
            model_driven: state.restrictions.model_driven(),
            actor: state.actor(),
        };
        (self.0)(valid, origin, &state.localizer)
    }
}
