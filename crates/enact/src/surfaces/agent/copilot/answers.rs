//! Matches a user's answers with the calls that are waiting on confirmation cards and forms.

use serde_json::json;

use super::conversation::Conversation;
use super::request::SentAnswer;
use crate::base::error::Result;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::base::text::control_characters::is_control_or_bidi;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::features::forms::{self, AnswerOutcome};
use crate::surfaces::agent::exchange::{CallOutcome, Exchange, ToolCallState, WaitingOn};
use crate::surfaces::agent::part::Status;
use crate::surfaces::agent::turn::Answer;

impl<A: App> Conversation<A> {
    /// Matches the answers in the request with the waiting calls, and leaves no call waiting. A
    /// call whose answer is missing or late counts as declined.
    ///
    /// Fails if no answer matches a waiting call in time, or if a form's values are not valid.
    pub(super) async fn apply_answers(
        &self,
        exchange: &mut Exchange,
        sent: &[SentAnswer],
    ) -> Result<Vec<(usize, Answer)>> {
        let mut answers = Vec::new();
        let mut any_was_sent = false;

        for (index, call) in exchange.last_calls().iter_mut().enumerate() {
            let ToolCallState::Waiting { until, on } = &call.state else { continue };
            let sent =
                sent.iter().find(|answer| answer.id == call.id).filter(|_| self.now() < *until);
            any_was_sent |= sent.is_some();

            let answer = match (on, sent.filter(|sent| sent.approved)) {
                (WaitingOn::Card(digest), Some(_)) => Answer::Confirmed(digest.clone()),
                (WaitingOn::Form(form), Some(sent))
                    if let Some(values) = forms::accepted(&sent.elicitation)
                        && let Some(entry) = self.toolbox.runtime.catalog.named(&call.name) =>
                {
                    let arguments = self
                        .toolbox
                        .parse_arguments(&call.arguments)
                        .map_err(ErrorCause::Unreadable)?;
                    let files = self.toolbox.files_named_in(&call.name, &call.arguments).await?;

                    match self
                        .toolbox
                        .attempt(entry, &files)
                        .check_answer(form, arguments, values)
                        .await?
                    {
                        AnswerOutcome::Complete(arguments) => {
                            Answer::Filled { fields: form.filled_in(&arguments), arguments }
                        }
                        AnswerOutcome::Invalid { error, .. } => return Err(error.into()),
                        AnswerOutcome::Refused(error) => {
                            call.details.accepted = Some(true);
                            call.details.record_result(&call.name, Err(&error), &self.toolbox);
                            call.state = ToolCallState::Ended(
                                self.toolbox.outcome_of(&forms::redact(Err(error))),
                            );
                            answers.push((index, Answer::Declined));
                            continue;
                        }
                    }
                }
                _ => Answer::Declined,
            };

            call.details.accepted = sent.map(|_| !matches!(answer, Answer::Declined));
            match (&answer, sent) {
                (Answer::Declined, Some(sent)) => {
                    call.state = ToolCallState::Ended(self.declined(sent.reason.as_deref()));
                }
                (Answer::Declined, None) => {
                    call.lapse(Status::Declined, self.declined(None).result, self.now());
                }
                _ => call.state = ToolCallState::NotRun,
            }
            answers.push((index, answer));
        }

        if any_was_sent {
            Ok(answers)
        } else {
            Err(ErrorCause::Rejected(Rejection::NotWaiting).into())
        }
    }

    /// Returns the outcome of a declined call, which tells the model the user's reason if they gave
    /// one.
    fn declined(&self, reason: Option<&str>) -> CallOutcome {
        let sentence = match reason {
            Some(reason) => Sentence::built_in("enact-model-declined-because")
                .with("reason", json!(reason.replace(is_control_or_bidi, " "))),
            None => Sentence::built_in("enact-model-declined"),
        };
        CallOutcome::new(Status::Declined, self.toolbox.localizer.translate(&sentence))
    }
}
