use std::any::TypeId;
use std::sync::Arc;

use parking_lot::Mutex;

use super::TestApp;
use crate::base::error::Result;
use crate::core::action::Action;
use crate::core::app::App;
use crate::core::catalog::type_erased::HandlerOutput;
use crate::core::pipeline::fake::Origin;
use crate::core::surface::Surface;

/// The record of a faked action's calls. [`TestApp::fake`] makes one.
#[derive(Debug)]
pub struct Fake<T>(Arc<Mutex<Vec<FakeCall<T>>>>);

/// One call that a fake answered.
#[derive(Debug)]
pub struct FakeCall<T> {
    input: T,
    origin: Origin,
}

impl<A: App> TestApp<A> {
    /// Answers every call of `T` in the action's place, from now on and by any door.
    ///
    /// A fake turns every gate off: nothing is asked but that the input fits its schema. That is
    /// why only a test app can have one.
    pub fn fake<T: Action<A>>(
        &self,
        answer: impl Fn(&T) -> Result<T::Output> + Send + Sync + 'static,
    ) -> Fake<T> {
        let calls = Arc::<Mutex<Vec<FakeCall<T>>>>::default();
        let recorded = calls.clone();
        self.actions.runtime.fakes.install(
            TypeId::of::<T>(),
            Arc::new(move |valid, origin, localizer| {
                let input: T = valid.deserialize()?;
                let output = answer(&input);
                recorded.lock().push(FakeCall { input, origin });
                HandlerOutput::of::<A, T>(output?, None, localizer)
            }),
        );
        Fake(calls)
    }
}

impl<T> Fake<T> {
    /// The calls since this was last asked, oldest first.
    pub fn take_calls(&self) -> Vec<FakeCall<T>> {
        std::mem::take(&mut self.0.lock())
    }
}

impl<T> FakeCall<T> {
    /// The input.
    pub fn input(&self) -> &T {
        &self.input
    }

    /// The person's primary key.
    pub fn actor(&self) -> Option<&str> {
        self.origin.actor.as_deref()
    }

    /// Where the call arrived.
    pub fn surface(&self) -> Surface {
        self.origin.surface
    }

    /// Whether a model made the call, or one around it.
    pub fn is_model_driven(&self) -> bool {
        self.origin.model_driven
    }
}
