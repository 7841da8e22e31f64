//! Evaluations, which check that a real model picks the right tools for what people say.

mod case;
mod recording;
mod report;

use std::path::PathBuf;

pub use self::case::Case;
use self::recording::{RecordedCase, Recording};
pub use self::report::{Confusion, Report};
use super::TestApp;
use crate::base::environment::variable;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::surfaces::agent::ModelChoice;
use crate::surfaces::agent::test_turn::{ObservedReply, TestTurn};

/// The environment variable that makes evaluations ask the real model.
const RECORD_VARIABLE: &str = "ENACT_RECORD";

/// A table of things that a person might say to an agent, each with the tool calls that should
/// follow.
///
/// Run the test once with `ENACT_RECORD=1`. The agent's own model then answers, and its replies are
/// written to a file, which you commit. Without the variable, the test replays that file, so it
/// needs neither a network nor an API key.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let directory = tempfile::tempdir()?; std::env::set_current_dir(&directory)?;
/// use enact::testing::{Case, Evaluation, ScriptedModel};
/// use enact::{Caller, agent::Agent};
/// use serde_json::json;
///
/// // A real test gives the agent the `Provider` that the app uses.
/// let model = ScriptedModel::new();
/// model.calls("add-note", json!({ "text": "Buy milk" })).says("Done.").says("Hello.");
/// let app = start_with(move |builder| {
///     builder.agent(Agent::new("helper", model.clone()).toolset("default"))
/// })
/// .await;
///
/// let evaluation = Evaluation::new("helper", "tests/helper.json")
///     .case(Case::new("Note: Buy milk").calls("add-note", json!({ "text": "Buy milk" })))
///     .case(Case::new("Good morning!"));
/// # evaluation.record(&app, Caller::session(USER)).await?;
///
/// evaluation.run(&app, Caller::session(USER)).await?.assert_passed();
/// # Ok(()) }
/// ```
///
/// Each case is one turn with no history. The cases run in order, and their calls really run
/// against the test's database, in a replay too. A turn ends at its first confirmation card or
/// form, and the call that is waiting there counts as made.
#[doc(alias = "eval", alias = "cassette", alias = "vcr")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Evaluation {
    agent: String,
    path: PathBuf,
    cases: Vec<Case>,
}

impl Evaluation {
    /// Creates an evaluation of the named agent, whose replies are recorded in the JSON file at
    /// `path`.
    pub fn new(agent: &str, path: impl Into<PathBuf>) -> Self {
        Self { agent: agent.to_owned(), path: path.into(), cases: Vec::new() }
    }

    /// Adds a case.
    pub fn case(mut self, case: Case) -> Self {
        self.cases.push(case);
        self
    }

    /// Calls [`record`](Self::record) if the environment variable `ENACT_RECORD` is `1` or `true`,
    /// and [`replay`](Self::replay) if it is `0`, `false` or not set.
    ///
    /// # Errors
    ///
    /// Fails as those methods do, or if the variable has any other value.
    pub async fn run<A: App>(&self, app: &TestApp<A>, caller: Caller<A>) -> Result<Report> {
        let setting = variable(RECORD_VARIABLE).map(|value| value.to_ascii_lowercase());
        match setting.as_deref() {
            Some("1" | "true") => self.record(app, caller).await,
            Some("0" | "false") | None => self.replay(app, caller).await,
            Some(other) => Err(Error::other(format!(
                "{RECORD_VARIABLE} is {other:?}. Set it to 1, or unset it"
            ))),
        }
    }

    /// Runs the cases against the agent's own model, and replaces the file with the model's
    /// replies.
    ///
    /// # Errors
    ///
    /// Fails if the agent does not accept the caller, if the model fails or refuses to answer, or
    /// if the file cannot be written. A model that fails leaves the file as it was. A wrong call is
    /// not an error, and is listed in the [`Report`].
    pub async fn record<A: App>(&self, app: &TestApp<A>, caller: Caller<A>) -> Result<Report> {
        let mut recording = Recording::new();
        let mut report = Report::new();

        for case in &self.cases {
            let at = app.actions().runtime.clock.now();
            let turn = self.turn_for(case, app, &caller).await?;
            let prompt_digest = turn.prompt_digest().await?;

            let replies = turn.run().await.map_err(|error| {
                Error::other(format!("the model did not answer {:?}: {error}", case.message))
            })?;
            report.add(case, &replies);
            recording.cases.push(RecordedCase::new(&case.message, at, prompt_digest, &replies));
        }

        recording.write(&self.path)?;
        Ok(report)
    }

    /// Runs the cases against the recorded replies, without asking any model.
    ///
    /// Before each case, this sets the app's clock to the time of the recording, so that
    /// instructions which mention the date are the same as they were.
    ///
    /// # Errors
    ///
    /// Fails if the file is missing or out of date. It is out of date once you change a case's
    /// message, the agent's instructions or any tool's name, description or schema, because the
    /// model might now answer differently. You can change the expected calls freely.
    pub async fn replay<A: App>(&self, app: &TestApp<A>, caller: Caller<A>) -> Result<Report> {
        let recording = Recording::read(&self.path)?;
        let messages = recording.cases.iter().map(|recorded| &recorded.message);
        if !messages.eq(self.cases.iter().map(|case| &case.message)) {
            return Err(self.out_of_date("the cases have changed"));
        }

        let mut report = Report::new();
        for (case, recorded) in self.cases.iter().zip(&recording.cases) {
            app.set_time(recorded.at);
            let turn = self.turn_for(case, app, &caller).await?;
            report.add(case, &self.replay_case(turn, recorded).await?);
        }
        Ok(report)
    }

    async fn replay_case<A: App>(
        &self,
        mut turn: TestTurn<A>,
        recorded: &RecordedCase,
    ) -> Result<Vec<ObservedReply>> {
        if turn.prompt_digest().await? != recorded.prompt_digest {
            return Err(self.out_of_date("the agent's instructions or tools have changed"));
        }

        turn.replace_model(ModelChoice::new(recorded.to_model()));
        turn.run().await.map_err(|error| {
            self.out_of_date(&format!("the turn for {:?} has failed ({error})", recorded.message))
        })
    }

    async fn turn_for<A: App>(
        &self,
        case: &Case,
        app: &TestApp<A>,
        caller: &Caller<A>,
    ) -> Result<TestTurn<A>> {
        TestTurn::new(app.actions(), &self.agent, caller.clone(), &case.message).await
    }

    fn out_of_date(&self, cause: &str) -> Error {
        Error::other(format!(
            "{} is out of date, because {cause}. Run the test with {RECORD_VARIABLE}=1",
            self.path.display()
        ))
    }
}
