//! The result of an evaluation.

use std::cmp::Reverse;
use std::fmt;

use super::case::Case;
use crate::base::text::control_characters::plain;
use crate::base::text::shorten::shortened;
use crate::surfaces::agent::test_turn::{ObservedCall, ObservedReply};

/// The length to which each of the model's calls is shortened in a report.
const MAX_QUOTED_CHARACTERS: usize = 300;

/// The result of an [`Evaluation`](super::Evaluation). Its `Display` text explains each case that
/// failed, and lists the tools that the model confused.
///
/// ```text
/// 1 of 2 cases passed.
///
/// "Get rid of task 7"
///   It did not call delete-task with {"task":7}.
///   It made a call to update-task that was not expected.
///   It called: update-task {"task":7,"status":"done"}
///
/// Confused tools:
///   update-task instead of delete-task: 1
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Report {
    passed: usize,
    /// The message of each case that failed, with the lines that explain why.
    failures: Vec<(String, Vec<String>)>,
    confusions: Vec<Confusion>,
}

/// Two tools that a model has confused. This usually means that their descriptions should say more
/// clearly how they differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Confusion {
    /// The name of the tool that the model should have called, but never did.
    pub expected: String,
    /// The name of the tool that it called instead.
    pub called: String,
    /// How often that happened.
    pub count: usize,
}

impl Report {
    /// Returns the number of cases that passed.
    pub fn passed(&self) -> usize {
        self.passed
    }

    /// Returns the number of cases that failed.
    pub fn failed(&self) -> usize {
        self.failures.len()
    }

    /// Returns the tools that the model confused, with the most frequent confusion first.
    pub fn confusions(&self) -> &[Confusion] {
        &self.confusions
    }

    /// Asserts that there is at least one case, and that every case passed.
    ///
    /// # Panics
    ///
    /// Panics with the report's text otherwise.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed > 0 && self.failures.is_empty(), "{self}");
    }

    pub(super) fn new() -> Self {
        Self { passed: 0, failures: Vec::new(), confusions: Vec::new() }
    }

    /// Judges the model's `replies` to one case.
    pub(super) fn add(&mut self, case: &Case, replies: &[ObservedReply]) {
        let calls: Vec<_> = replies.iter().flat_map(|reply| &reply.calls).collect();
        let differences = case.compare(&calls);
        if differences.problems.is_empty() {
            self.passed += 1;
            return;
        }

        let mut lines = differences.problems;
        lines.extend(calls.iter().map(|call| describe(call)));
        if let Some(last) = replies.last().filter(|reply| !reply.text.is_empty()) {
            lines.push(format!("It said: {}", quoted(&last.text)));
        }
        self.failures.push((case.message.clone(), lines));

        for (expected, called) in differences.confusions {
            let mut known = self.confusions.iter_mut();
            match known.find(|it| it.expected == expected && it.called == called) {
                Some(confusion) => confusion.count += 1,
                None => self.confusions.push(Confusion { expected, called, count: 1 }),
            }
        }
        self.confusions.sort_by_key(|confusion| Reverse(confusion.count));
    }
}

fn describe(call: &ObservedCall) -> String {
    let line = format!("It called: {} {}", call.name, quoted(&call.arguments_text));
    match &call.problem {
        Some(problem) => format!("{line} ({})", quoted(problem)),
        None => line,
    }
}

/// Makes a model's text safe to print on one line of a terminal.
fn quoted(text: &str) -> String {
    shortened(&plain(text), MAX_QUOTED_CHARACTERS)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} cases passed.", self.passed, self.passed + self.failed())?;

        for (message, lines) in &self.failures {
            write!(f, "\n\n{message:?}")?;
            lines.iter().try_for_each(|line| write!(f, "\n  {line}"))?;
        }

        if !self.confusions.is_empty() {
            f.write_str("\n\nConfused tools:")?;
        }
        for Confusion { expected, called, count } in &self.confusions {
            write!(f, "\n  {called} instead of {expected}: {count}")?;
        }
        Ok(())
    }
}
