//! Assembles tool calls from the deltas of a Chat Completions stream.
//!
//! OpenAI sends a call's index, id and name once, and then its arguments in pieces under the same
//! index. Compatible servers depart from that in many ways:
//!
//! - The index is missing, is the same for every call, starts anywhere, or changes within a call.
//! - The id is missing, is the same for every call, or changes within a call.
//! - The name comes late, in pieces, or again with every delta.
//! - The arguments are an object, start with a placeholder `{}`, grow from the start with each
//!   delta, or are sent whole once more at the end.
//! - The whole call is sent again under another index.
//!
//! Whatever cannot be put together stays in the reply as an invalid call. It does not run, and the
//! model reads why.

use serde_json::{Deserializer, Value};

use super::json::{arguments, is_json, pick, size_of_fields, text};
use super::output::{Call, Output};
use crate::base::error::Result;
use crate::base::text::shorten::shortened;
use crate::surfaces::agent::model::{MAX_CALLS, ToolSpec, UNREADABLE};
use crate::surfaces::agent::model_request::too_many_calls;

/// The fields in which Gemini's compatible endpoint and gateways put a call's signature.
const OPAQUE_FIELDS: [&str; 3] = ["extra_content", "provider_specific_fields", "thought_signature"];

/// The names under which servers send a call's arguments. Only the first is standard.
const ARGUMENT_FIELDS: [&str; 4] = ["arguments", "parameters", "args", "input"];

/// The length limit for a call's id and name, which no real value reaches. A limit is needed
/// because both are copied when a call turns out to be several calls.
const MAX_NAME_CHARACTERS: usize = 1_000;

/// The tool calls of one reply, while their deltas are still arriving.
pub(super) struct ToolCallDeltas<'a> {
    tools: &'a [ToolSpec],
    calls: Vec<PartialCall>,
}

/// One delta, or the deltas of one call so far.
struct PartialCall {
    /// The index that the server gave the call. It is only compared, so its size does not matter.
    index: Option<i64>,
    call: Call,
    /// The offsets in the arguments at which the name was sent again, where another call may begin.
    renamed_at: Vec<usize>,
    /// The offset of the last piece of the arguments, as long as each has repeated the one before.
    cumulative_from: Option<usize>,
}

impl<'a> ToolCallDeltas<'a> {
    pub(super) fn new(tools: &'a [ToolSpec]) -> Self {
        Self { tools, calls: Vec::new() }
    }

    pub(super) fn read(&mut self, delta: &Value, output: &mut Output<'_>) -> Result<()> {
        let delta = PartialCall::parse(delta);
        if delta.call.size() == 0 {
            return Ok(());
        }

        match self.continued_by(&delta).and_then(|position| self.calls.get_mut(position)) {
            Some(call) => output.count(call.extend(delta)),
            None => {
                output.count(delta.call.size())?;
                self.calls.push(delta);
                if self.calls.len() > MAX_CALLS { Err(too_many_calls()) } else { Ok(()) }
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(super) fn finish(self) -> Result<Vec<Call>> {
        let mut joined: Vec<PartialCall> = Vec::new();
        for partial in self.calls {
            match joined.last_mut() {
                Some(head) if head.is_completed_by(&partial) => drop(head.extend(partial)),
                Some(head) if head.may_be_the_start_of(&partial) => {
                    UNREADABLE.clone_into(&mut head.call.arguments);
                    joined.push(partial);
                }
                _ => joined.push(partial),
            }
        }

        let mut calls: Vec<Call> = Vec::new();
        for call in joined.into_iter().flat_map(PartialCall::into_calls) {
            let is_the_same = |earlier: &Call| {
                (&earlier.id, &earlier.name, &earlier.arguments)
                    == (&call.id, &call.name, &call.arguments)
            };
            if call.id.is_empty() || call.lacks_arguments() || !calls.iter().any(is_the_same) {
                calls.push(call);
            }
            if calls.len() > MAX_CALLS {
                return Err(too_many_calls());
            }
        }
        Ok(calls)
    }

    /// Returns the position of the call that `delta` continues, or `None` if `delta` begins a new
    /// call.
    fn continued_by(&self, delta: &PartialCall) -> Option<usize> {
        let Call { id, name, arguments, .. } = &delta.call;
        let has_index = |known: &PartialCall| delta.index.is_none() || known.index == delta.index;
        let has_id = |known: &PartialCall| !id.is_empty() && known.call.id == *id;
        let newest = |test: &dyn Fn(&PartialCall) -> bool| self.calls.iter().rposition(test);

        let position = newest(&|known| has_index(known) && has_id(known))
            // With a name, a known id under a new index is a new call whose id was reused.
            .or_else(|| newest(&has_id).filter(|_| name.is_empty()))
            .or_else(|| newest(&has_index))?;
        let known = &self.calls.get(position)?.call;

        let has_another_id = !id.is_empty() && !known.id.is_empty() && known.id != *id;
        let is_mid_arguments = !arguments.is_empty() && !arguments.trim_start().starts_with('{');
        let is_continued = if name.is_empty() {
            // A new id and nothing else announces a call whose name comes later.
            !(has_another_id && arguments.is_empty())
        } else if has_another_id {
            known.name == *name && is_mid_arguments
        } else {
            known.name.is_empty() || known.name == *name || self.is_rest_of_name(known, name)
        };
        is_continued.then_some(position)
    }

    fn is_rest_of_name(&self, known: &Call, piece: &str) -> bool {
        let mut rests = self.tools.iter().filter_map(|tool| tool.name.strip_prefix(&known.name));
        known.arguments.is_empty() && rests.any(|rest| rest.starts_with(piece))
    }
}

impl PartialCall {
    fn parse(delta: &Value) -> Self {
        let function = if delta["function"].is_object() { &delta["function"] } else { delta };
        let places = ARGUMENT_FIELDS.iter().flat_map(|name| [&function[*name], &delta[*name]]);
        let mut arguments = places.map(arguments).find(|it| !it.is_empty()).unwrap_or_default();

        // A delta in a form that is not known must not vanish, so it becomes an invalid call.
        let is_object_or_null = |value: &Value| value.is_object() || value.is_null();
        let is_unknown = !is_object_or_null(delta)
            || !is_object_or_null(&delta["function"])
            || !delta["custom"].is_null();
        if is_unknown && arguments.is_empty() {
            arguments = delta.to_string();
        }

        let id = match &delta["id"] {
            Value::Number(number) => number.to_string(),
            id => shortened(text(id), MAX_NAME_CHARACTERS),
        };
        let name = shortened(text(&function["name"]), MAX_NAME_CHARACTERS);
        let index = &delta["index"];
        Self {
            index: index.as_i64().or_else(|| index.as_str()?.parse().ok()),
            call: Call { id, name, arguments, fields: pick(delta, &OPAQUE_FIELDS) },
            renamed_at: Vec::new(),
            cumulative_from: Some(0),
        }
    }

    /// Returns whether `next` only brings the arguments that this call still lacks, under an index
    /// or an id that has changed.
    fn is_completed_by(&self, next: &Self) -> bool {
        let (call, rest) = (&self.call, &next.call);
        if rest.name.is_empty() {
            let is_open = call.lacks_arguments() || !is_json(&call.arguments);
            is_open && (rest.id.is_empty() || next.index == self.index)
        } else {
            let is_the_same_call = !call.id.is_empty() && call.id == rest.id;
            is_the_same_call && self.is_empty_and_named_like(next)
        }
    }

    /// Returns whether this could be either a call without arguments, or the start of `next` under
    /// another id. A call that is ambiguous in this way must not run.
    fn may_be_the_start_of(&self, next: &Self) -> bool {
        self.index == next.index && self.is_empty_and_named_like(next)
    }

    fn is_empty_and_named_like(&self, next: &Self) -> bool {
        self.call.arguments.is_empty()
            && self.call.name == next.call.name
            && !next.call.lacks_arguments()
    }

    /// Adds a delta to this call. Returns how many bytes that added.
    fn extend(&mut self, delta: Self) -> usize {
        let (call, delta) = (&mut self.call, delta.call);
        let mut added = delta.arguments.len() + size_of_fields(&delta.fields);

        if call.id.is_empty() {
            added += delta.id.len();
            call.id = delta.id;
        }
        if call.name != delta.name {
            added += delta.name.len();
            call.name.push_str(&delta.name);
        } else if !delta.name.is_empty() && self.renamed_at.last() != Some(&call.arguments.len()) {
            self.renamed_at.push(call.arguments.len());
        }
        call.fields.extend(delta.fields);

        if !delta.arguments.is_empty() {
            let previous = self.cumulative_from.and_then(|from| call.arguments.get(from..));
            let repeats_previous = previous.is_some_and(|it| delta.arguments.starts_with(it));
            self.cumulative_from = repeats_previous.then_some(call.arguments.len());
            call.arguments.push_str(&delta.arguments);
        }
        added
    }

    /// Returns the finished calls. There is usually one, but there are several if the server gave
    /// them the same index, id and name.
    fn into_calls(self) -> Vec<Call> {
        let Call { id, name, arguments, mut fields } = self.call;
        let all = arguments.as_str();
        // A signature belongs to the first call.
        let mut with_arguments = |text: &str| Call {
            id: id.clone(),
            name: name.clone(),
            arguments: text.to_owned(),
            fields: std::mem::take(&mut fields),
        };

        let Some(mut objects) = split_objects(all).filter(|objects| objects.len() > 1) else {
            let last_piece = self.cumulative_from.and_then(|from| all.get(from..));
            let whole = last_piece.filter(|piece| !is_json(all) && is_json(piece));
            return vec![with_arguments(whole.unwrap_or(all))];
        };
        let each_is_named =
            objects.iter().skip(1).all(|object| self.renamed_at.contains(&object.offset));

        // Without an id, a name that comes again begins another call, which may have no arguments.
        let is_placeholder = |object: &Object<'_>| object.value == serde_json::json!({});
        let are_separate_calls = each_is_named && id.is_empty();
        if !are_separate_calls && objects.iter().any(|object| !is_placeholder(object)) {
            objects.retain(|object| !is_placeholder(object));
        }
        if !each_is_named || !id.is_empty() || self.index.is_some() {
            objects.dedup_by(|later, earlier| later.value == earlier.value);
        }

        if objects.len() == 1 || each_is_named {
            objects.iter().map(|object| with_arguments(object.text)).collect()
        } else {
            vec![with_arguments(all)]
        }
    }
}

/// One JSON object within a call's arguments.
struct Object<'a> {
    offset: usize,
    text: &'a str,
    value: Value,
}

/// Divides text into the JSON objects that it consists of. Returns `None` if it holds anything
/// else, or more of them than a reply can have calls.
fn split_objects(text: &str) -> Option<Vec<Object<'_>>> {
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let mut objects = Vec::new();
    loop {
        let offset = values.byte_offset();
        let Some(value) = values.next() else { return Some(objects) };
        let value = match value.ok()? {
            // A gateway that repeats the arguments at the end may encode them once more.
            Value::String(encoded) => serde_json::from_str(&encoded).ok()?,
            value => value,
        };
        if !value.is_object() || objects.len() == MAX_CALLS {
            return None;
        }
        objects.push(Object { offset, text: text.get(offset..values.byte_offset())?, value });
    }
}
