//! Stand-ins that answer in an action's place, past every gate. Only the testing kit installs one.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Sent;
use super::access_checks::Visit;
use crate::base::error::Result;
use crate::base::error::call_error::Stop;
use crate::base::translations::localizer::Voice;
use crate::core::app::App;
use crate::core::catalog::Entry;
use crate::core::catalog::type_erased::Handled;
use crate::core::surface::Surface;
use crate::schema::input::Valid;

type Answer = dyn Fn(Valid, Origin, &Voice) -> Result<Handled> + Send + Sync;

#[derive(Default)]
pub(crate) struct Fakes(Mutex<HashMap<TypeId, Fake>>);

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

    pub(super) fn of<A: App>(&self, entry: &Entry<A>) -> Option<Fake> {
        self.0.lock().get(&entry.type_id).cloned()
    }
}

impl Fake {
    /// The input is still made into its type, since that is what the fake is given.
    pub(super) fn answer<A: App>(
        &self,
        entry: &Entry<A>,
        visit: &Visit<A>,
        sent: Sent<A>,
    ) -> Result<Handled> {
        let input = (sent.input)(&visit.runtime.limits).map_err(Stop::Unreadable)?;
        let valid =
            entry.input.admit(input, &sent.fixed, entry.code.normalize, &visit.runtime.limits)?;
        let origin = Origin {
            surface: visit.caller.surface,
            model_driven: visit.bounds.model_driven(),
            actor: visit.actor(),
        };
        (self.0)(valid, origin, &visit.voice)
    }
}
