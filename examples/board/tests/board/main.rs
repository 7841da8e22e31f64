//! End-to-end tests, which run the board's binary against a real database and port.

#![allow(clippy::duplicate_mod, reason = "one suite is compiled for each engine")]

mod browser;
mod large_moves;
mod mail;
mod model;
mod nodes;
mod operations;
mod process;
mod program;
mod tour;

#[path = "."]
mod sqlite {
    mod actions;
    mod approvals;
    mod copilot;
    mod history;
    mod isolation;
    mod jobs;
    mod page;
    mod reminder;
    mod rest;
    mod scopes;

    use board::app;
    use board::settings::Settings;
    use enact::testing::TestApp;

    fn seeded() -> crate::program::Board {
        crate::program::Board::seeded()
    }

    /// Starts a seeded board inside the test's process, where the test can set its clock.
    async fn in_process(settings: Settings) -> TestApp<board::app::Board> {
        let app = TestApp::start(move |database| board::builder(database, &settings)).await;
        board::seed::seed(app.actions().database()).await.unwrap();
        app
    }
}

#[path = "."]
mod postgres {
    mod actions;
    mod approvals;
    mod copilot;
    mod history;
    mod isolation;
    mod jobs;
    mod page;
    mod reminder;
    mod rest;
    mod scopes;

    use board::postgres::app;
    use board::settings::Settings;
    use enact::testing::TestApp;

    fn seeded() -> crate::program::Board {
        crate::program::Board::seeded_on(&test_servers::POSTGRES)
    }

    /// Starts a seeded board inside the test's process, where the test can set its clock.
    async fn in_process(settings: Settings) -> TestApp<board::postgres::app::Board> {
        let describe = move |database| board::postgres::builder(database, &settings);
        let app = TestApp::start_on(&test_servers::POSTGRES.url("postgres"), describe).await;
        board::postgres::seed::seed(app.actions().database()).await.unwrap();
        app
    }
}
