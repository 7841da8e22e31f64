//! Replaces an action with a test's own function, and records the calls that the function receives.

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

/// A handle for inspecting the calls to an action that a test has replaced with [`TestApp::fake`].
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await;
/// use enact::Caller;
///
/// let fake = app.fake::<AddNote>(|_| Ok(()));
/// app.actions().run(Caller::session(USER), AddNote { text: "Tea".into() }).await?;
///
/// let calls = fake.take_calls();
/// assert_eq!(calls[0].input().text, "Tea");
/// assert_eq!(calls[0].actor(), Some("1"));
/// # Ok(()) }
/// ```
#[doc(alias = "mock")]
#[doc(alias = "spy")]
#[derive(Debug)]
pub struct Fake<T>(Arc<Mutex<Vec<FakeCall<T>>>>);

/// One recorded call to a faked action. [`Fake::take_calls`] returns these.
#[derive(Debug)]
pub struct FakeCall<T> {
    input: T,
    origin: Origin,
}

impl<A: App> TestApp<A> {
    /// Replaces the action `T` with the function `answer`, for all later calls on every surface.
    ///
    /// The value or error that `answer` returns becomes the call's result. A fake skips all of the
    /// action's checks except schema validation. That would be unsafe in a running app, so only a
    /// `TestApp` can have fakes. [`Fake`] has an example.
    #[doc(alias = "mock")]
    #[doc(alias = "stub")]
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
    /// Removes and returns the calls that the fake has received so far, oldest first.
    pub fn take_calls(&self) -> Vec<FakeCall<T>> {
        std::mem::take(&mut self.0.lock())
    }
}

impl<T> FakeCall<T> {
    /// Returns the call's input.
    pub fn input(&self) -> &T {
        &self.input
    }

    /// Returns the primary key of the user who made the call, as text, or `None` if the call had no
    /// user.
    #[doc(alias = "user_id")]
    pub fn actor(&self) -> Option<&str> {
        self.origin.actor.as_deref()
    }

    /// Returns the surface on which the call arrived.
    pub fn surface(&self) -> Surface {
        self.origin.surface
    }

    /// Returns whether a model made this call, or made an outer call that led to this one.
    pub fn is_model_driven(&self) -> bool {
        self.origin.model_driven
    }
}
