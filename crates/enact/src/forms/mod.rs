//! Forms that ask a person for what a model's call left out, in the shape of MCP's elicitation.

mod field;
mod secret;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::field::{Field, without_urls};
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::catalog::Entry;
use crate::kernel::form::Form;
use crate::kernel::pipeline::{self, Call, Done};
use crate::kernel::reading::Reading;
use crate::kernel::runtime::Runtime;
use crate::kernel::surface::Door;
use crate::schema::Dialect;
use crate::schema::input::Input;
use crate::words::call_error::{CallError, Stop};
use crate::words::error::Error;
use crate::words::lines::Voice;
use crate::words::refusal::Refusal;
use crate::words::sentence::Sentence;
use crate::words::violation::Flaw;

type Object = Map<String, Value>;

/// A form that waits for its answer. It holds none of the person's values.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Elicitation {
    pub(crate) message: String,
    fields: Object,
    required: Vec<String>,
    pub(crate) multi_line: Vec<String>,
}

/// A model's call of one action, which can be put to the pipeline more than once.
pub(crate) struct Attempt<'a, A: App> {
    pub(crate) runtime: &'a Arc<Runtime<A>>,
    pub(crate) entry: &'a Arc<Entry<A>>,
    pub(crate) door: Door,
    pub(crate) caller: &'a Caller<A>,
    pub(crate) fixed: &'a [(String, String)],
}

impl<A: App> Attempt<'_, A> {
    pub(crate) fn call(&self, arguments: Object) -> Call<A> {
        let input = Ok(Input::new(arguments, Dialect::Model));
        Call {
            fixed: self.fixed.to_vec(),
            ..Call::new(self.door.clone(), self.caller.clone(), input)
        }
    }

    /// The form that can mend arguments which met this error. If none can, the error stands.
    pub(crate) async fn form(
        &self,
        arguments: &Object,
        error: CallError,
    ) -> Result<Elicitation, CallError> {
        let Stop::Invalid(flaws) = error.stop() else { return Err(error) };
        let form = pipeline::form(self.runtime, self.entry, self.door.clone(), self.caller.clone())
            .await?;
        let Some(form) = form else { return Err(error) };
        let shape = &self.entry.offered().shape;
        if let Some((name, _)) = form.fields.iter().find(|(name, _)| !shape.declares(name)) {
            let cause = Error::other(format!(
                "the form of `{}` names `{name}`, which is not a field",
                self.entry.name
            ));
            let stop = self.runtime.judge(cause, error.request_id());
            return Err(CallError::new(stop, error.voice().clone(), error.request_id()));
        }
        self.build(&form, arguments, flaws, error.voice()).ok_or(error)
    }

    /// The arguments with the person's values in place of the form's fields, or what the person must
    /// put right. What is wrong elsewhere is not theirs to mend, and is left to the run.
    pub(crate) async fn fill(
        &self,
        form: &Elicitation,
        mut arguments: Object,
        mut values: Object,
    ) -> Result<Object, CallError> {
        let mut flaws = Vec::new();
        for (name, schema) in &form.fields {
            arguments.shift_remove(name);
            if let Some(value) = values.shift_remove(name) {
                flaws.extend(field::outside_the_choices(name, schema, &value));
                arguments.insert(name.clone(), value);
            }
        }
        let rehearsed =
            pipeline::rehearse(self.runtime, Some(self.entry), self.call(arguments.clone())).await;
        if let Err(Stop::Invalid(found)) = rehearsed.as_ref().map_err(CallError::stop) {
            let in_the_form =
                |flaw: &&Flaw| flaw.path.first().is_some_and(|it| form.fields.contains_key(it));
            let is_new =
                |flaw: &&Flaw| !flaws.iter().any(|known| known.path.first() == flaw.path.first());
            flaws.extend(
                found.iter().filter(in_the_form).filter(is_new).cloned().collect::<Vec<_>>(),
            );
        }
        if flaws.is_empty() {
            return Ok(arguments);
        }
        let request_id = self.caller.request_id.unwrap_or_default();
        Err(CallError::new(
            Stop::Invalid(flaws),
            self.runtime.lines.voice(&self.caller.locales()),
            request_id,
        ))
    }

    fn build(
        &self,
        form: &Form,
        arguments: &Object,
        flaws: &[Flaw],
        voice: &Voice,
    ) -> Option<Elicitation> {
        let schema = &self.entry.offered().advertised;
        let is_open = |name: &String| !self.fixed.iter().any(|(fixed, _)| fixed == name);
        let declared = schema.get("properties")?.as_object()?;
        let can_be_asked = |name: &String| declared.contains_key(name) && is_open(name);
        if !flaws.iter().all(|flaw| flaw.path.first().is_some_and(can_be_asked)) {
            return None;
        }
        let lead = form.message.clone().unwrap_or_else(|| Sentence::line("enact-form-lead"));
        let message = Sentence::line("enact-form-message")
            .with("app", &self.runtime.name)
            .with("message", voice.say(&lead));
        let mut asked = Elicitation {
            message: without_urls(&voice.say(&message)),
            fields: Object::new(),
            required: Vec::new(),
            multi_line: Vec::new(),
        };
        for (name, declared) in declared.iter().filter(|(name, _)| is_open(name)) {
            let additions = form.fields.iter().find(|(field, _)| field == name);
            let additions = additions.map(|(_, additions)| additions.clone()).unwrap_or_default();
            let broken = flaws.iter().filter(|flaw| flaw.path.first() == Some(name));
            let broken: Vec<&str> = broken.map(|flaw| &*flaw.rule).collect();
            if broken.is_empty() && !additions.review {
                continue;
            }
            let field =
                Field { name, declared, additions: &additions, broken, given: arguments.get(name) };
            asked.fields.insert(name.clone(), field.schema(voice)?);
            asked.multi_line.extend(additions.multi_line.then(|| name.clone()));
            let required = schema.get("required").and_then(Value::as_array);
            asked.required.extend(
                required.is_some_and(|all| all.contains(&json!(name))).then(|| name.clone()),
            );
        }
        Some(asked)
    }
}

impl Elicitation {
    /// The `params` of MCP's `elicitation/create`.
    pub(crate) fn params(&self) -> Value {
        let schema =
            json!({ "type": "object", "properties": self.fields, "required": self.required });
        json!({ "mode": "form", "message": self.message, "requestedSchema": schema })
    }

    /// The names of its fields that these arguments have.
    pub(crate) fn filled_in(&self, arguments: &Object) -> Vec<String> {
        self.fields.keys().filter(|name| arguments.contains_key(*name)).cloned().collect()
    }
}

/// The values in an `ElicitResult`, if it accepts.
pub(crate) fn accepted(result: &Value) -> Option<Object> {
    (result["action"] == "accept")
        .then(|| result["content"].as_object().cloned().unwrap_or_default())
}

/// Takes out of a call's outcome all that could repeat a value: the action's own sentence, a
/// refusal's words, and the messages of invalid input.
pub(crate) fn discreet(outcome: Result<Done, CallError>) -> Result<Done, CallError> {
    let stop = |error: &CallError| match error.stop().clone() {
        Stop::Invalid(flaws) => Stop::Invalid(
            flaws.into_iter().map(|flaw| Flaw { sentence_for_models: false, ..flaw }).collect(),
        ),
        Stop::Refused(_) => {
            let sentence = Sentence::line("enact-model-refused-form").with("code", error.code());
            Stop::Refused(Box::new(Refusal::new("", error.voice().say(&sentence))))
        }
        stop => stop,
    };
    match outcome {
        Ok(mut done) => {
            done.sentence = None;
            Ok(done)
        }
        Err(error) if error.is_unlisted() || error.may_have_acted() => Err(error),
        Err(error) => Err(CallError::new(stop(&error), error.voice().clone(), error.request_id())),
    }
}

/// What a model reads of a call whose `fields` the person filled in.
pub(crate) fn with_the_fields(reading: Reading, fields: &[String], voice: &Voice) -> Reading {
    let filled = voice.say(&Sentence::line("enact-model-filled").with("fields", fields.join(", ")));
    let (first, rest) =
        reading.text.split_at(reading.text.find('\n').unwrap_or(reading.text.len()));
    Reading { text: format!("{first} {filled}{rest}"), ..reading }
}
