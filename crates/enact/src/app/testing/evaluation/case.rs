//! One case of an evaluation, and the comparison of its expected calls with those that the model
//! made.

use serde_json::Value;

use crate::surfaces::agent::test_turn::ObservedCall;

/// One message to an agent, and the tool calls that should follow it. See
/// [`Evaluation`](super::Evaluation) for an example.
///
/// A case passes if the model makes the expected calls in order, and each of them completes or
/// waits for a person. The model may also call Reads, as it must to look up an id. Any other call
/// to a tool that can change something fails the case, so a case with no expected calls checks that
/// the model changes nothing.
#[derive(Clone, Debug)]
#[must_use]
pub struct Case {
    pub(super) message: String,
    /// The name and the required arguments of each expected call.
    expected: Vec<(String, Value)>,
}

/// How the calls of one turn differ from those that were expected.
#[derive(Default)]
pub(super) struct Differences {
    /// One sentence for each difference.
    pub(super) problems: Vec<String>,
    /// The name of each expected tool that was never called, with the tool that was called instead.
    pub(super) confusions: Vec<(String, String)>,
}

impl Case {
    /// Creates a case in which the person says `message`, and no call is expected yet.
    pub fn new(message: &str) -> Self {
        Self { message: message.to_owned(), expected: Vec::new() }
    }

    /// Expects a call to `tool`, after the calls that are already expected.
    ///
    /// The call must have every field in `arguments` with the same value, and may have more fields.
    /// Pass `json!({})` to accept any arguments.
    pub fn calls(mut self, tool: &str, arguments: Value) -> Self {
        self.expected.push((tool.to_owned(), arguments));
        self
    }

    pub(super) fn compare(&self, made: &[&ObservedCall]) -> Differences {
        let mut differences = Differences::default();
        let is_expected_tool = |name: &str| self.expected.iter().any(|(tool, _)| tool == name);

        // A tool that can change something is the likelier substitute, since a Read may be only a
        // look-up.
        let mut substitutes: Vec<_> =
            made.iter().filter(|it| !is_expected_tool(&it.name)).collect();
        substitutes.sort_by_key(|call| !call.can_change_things);
        let mut substitutes = substitutes.into_iter();

        let mut matched: Vec<usize> = Vec::new();
        for (tool, arguments) in &self.expected {
            let is_a_match = |index: &usize| {
                let call = made[*index];
                call.name == *tool
                    && call.problem.is_none()
                    && contains(&call.arguments.clone().into(), arguments)
            };

            let start = matched.last().map_or(0, |index| index + 1);
            match (start..made.len()).find(is_a_match) {
                Some(index) => matched.push(index),
                None => {
                    differences.problems.push(format!("It did not call {tool} with {arguments}."))
                }
            }

            if !made.iter().any(|call| call.name == *tool) {
                let substitute = substitutes.next().map(|call| (tool.clone(), call.name.clone()));
                differences.confusions.extend(substitute);
            }
        }

        // A refused attempt at an expected tool is not a fault, because the model can correct it.
        for (index, call) in made.iter().enumerate() {
            let is_an_attempt = call.problem.is_some() && is_expected_tool(&call.name);
            if call.can_change_things && !is_an_attempt && !matched.contains(&index) {
                differences
                    .problems
                    .push(format!("It made a call to {} that was not expected.", call.name));
            }
        }
        differences
    }
}

/// Returns whether `actual` equals `expected`, apart from the fields of objects that `expected`
/// lacks.
fn contains(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, value)| contains(&actual[name], value))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(a, b)| contains(a, b))
        }
        // Enact reads `3`, `3.0` and `"3"` from a model as the same number.
        (Value::Number(_) | Value::String(_), Value::Number(number)) => {
            let parsed = actual.as_str().and_then(|text| text.parse().ok());
            let found = actual.as_number().or(parsed.as_ref());
            found.is_some_and(|it| {
                it == number || (it.is_f64() != number.is_f64() && it.as_f64() == number.as_f64())
            })
        }
        _ => actual == expected,
    }
}
