//! Builds a `Desk` that is expected not to start.

use enact::{Actions, Builder, Database, Environment};

use crate::desk::{Desk, KEY};

/// Asserts that an app with these actions and settings does not start, for the expected reason.
#[track_caller]
pub fn assert_does_not_start(more: impl FnOnce(Builder<Desk>) -> Builder<Desk>, expected: &str) {
    let database = Database::open("sqlite://never-opened.db").unwrap();
    let builder = Actions::builder(Desk::default(), database)
        .key(KEY.parse().unwrap())
        .environment(Environment::Development);

    let error = more(builder).build().expect_err("the app should not have started").to_string();
    assert!(error.contains(expected), "{error}");
}

/// Asserts that an app does not start if it has the action `probe`, with these settings and fields.
#[macro_export]
macro_rules! assert_bad_action {
    ($expected:expr, [$($setting:tt)*], $effect:ident ($($field:tt)*) -> $output:ty) => {{
        /// A probe.
        #[enact::action(authorize = $crate::desk::anyone, $($setting)*)]
        #[allow(unused_variables)]
        async fn probe(_: &Cx<Desk, $effect>, $($field)*) -> Result<$output> {
            Err(Error::denied())
        }
        $crate::start_up::assert_does_not_start(|it| it.add::<Probe>(), $expected);
    }};
}
